import json
import os
import shutil
import tracemalloc

import pytest
from git_support import command, refusal
from support import ROOT, put, run_cli, snapshot

from memkraft import DamagedFileError, InvalidInputError, MemKraft
from memkraft.text import json_stream
from memkraft.transfer import importer, items

FIXTURES = ROOT / "tests/fixtures/import"
GRAPH = FIXTURES / "mcp-memory.jsonl"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FIXTURES / "memkraft-4.5.0", tmp_path / "old")


def edit(file, before, after):
    text = file.read_text(encoding="utf-8")
    assert before in text
    file.write_text(text.replace(before, after), encoding="utf-8")


@pytest.mark.parametrize("version", ["0.8.0", "4.5.0"])
def test_an_old_folder_gives_the_answers_it_gave(mk, version):
    source = FIXTURES / f"memkraft-{version}"
    before = snapshot(source)
    done = command(mk, "import", source)
    assert {item["source"] for item in done["skipped"]} == {
        f".memkraft/links/{n}.json" for n in ("forward", "backlinks")
    }
    assert snapshot(source) == before
    for key, days in json.loads((FIXTURES / f"answers-{version}.json").read_text()).items():
        assert {day: (mk.fact_at("Billing Service", key, as_of=day) or {}).get("value") for day in days} == days
    assert mk.fact_at("C++", "standard")["value"] == "20"

    def stored(path):
        return json.loads((source / ".memkraft" / path).read_text().replace("Z", ""))

    def zoneless(record):
        return json.loads(json.dumps(record).replace('Z"', '"'))

    assert zoneless(mk.task_list("all")) == [
        stored("tasks/audit.json"),
        stored("tasks/migrate.json") | {"scope": "Team-Chat"},
    ]
    assert mk.task_chain("migrate") == ["planner", "builder", "tester", "reviewer"]
    for name in ("Team-Chat", "ops/alerts"):
        assert zoneless(mk.channel_load(name)) == stored(f"channels/{name}.json")
    assert zoneless(mk.agent_load("reviewer")) == stored("agents/reviewer.json")


def test_tiers_decay_tombstones_and_ages_are_kept(mk, old):
    os.utime(old / "entities/old-queue.md", (1_600_000_000, 1_600_000_000))
    command(mk, "import", old)
    assert [mk.tier_of(name) for name in ("Billing Service", "Kiln", "ledger-plan")] == ["core", "archival", "core"]
    assert [item["access_count"] for item in mk.tier_list() if item["id"] == "decisions/ledger-plan.md"] == [2]
    assert [(item["decay_weight"], item["decay_count"]) for item in mk.decay_list()] == [(0.35, 2)]
    assert mk.search("cron")[0]["updated_at"].startswith("2020-09-13")
    assert mk.link_backlinks("Billing Service") == ["decisions/ledger-plan.md"]
    assert not mk.search("fax") and mk.memory_get("context/tasks/old.md")["tombstoned"]
    mk.decay_restore("fax-line")
    assert (mk.base_dir / "inbox/fax-line.md").read_text() == "# Fax Line\n\nOrders came by fax.\n"


@pytest.mark.parametrize("source", [FIXTURES / "memkraft-0.8.0", GRAPH])
def test_a_dry_run_writes_nothing_and_a_repeat_changes_nothing(mk, source):
    rehearsed = command(mk, "import", source, "--dry-run")
    assert not mk.base_dir.exists()
    assert command(mk, "import", source) == rehearsed | {"dry_run": False}
    before = snapshot(mk.base_dir)
    assert command(mk, "import", source)["unchanged"] == len(rehearsed["created"])
    assert snapshot(mk.base_dir) == before


def test_a_repeat_undoes_nothing_that_was_done_here(mk, old):
    command(mk, "import", old)
    mk.decay_restore("fax-line"), mk.decay_restore("old-queue"), mk.decay_tombstone("Kiln")
    mk.note_write("ledger-plan", "Two ledgers.", overwrite=True)
    mk.fact_retract("Billing Service", "db", "SQLite"), mk.channel_unset("Team-Chat", "topic")
    before = snapshot(mk.base_dir)
    assert "decisions/ledger-plan.md" in [item["source"] for item in command(mk, "import", old)["skipped"]]
    assert snapshot(mk.base_dir) == before


def test_a_repeat_brings_what_the_source_gained(mk, old):
    command(mk, "import", old)
    edit(
        old / "facts/billing-service.md",
        "[2025-03-01..) recorded:2025-03-01",
        "[2025-03-01..2025-12-31] recorded:2026-01-05",
    )
    edit(
        old / ".memkraft/tasks/migrate.json",
        '"reviewer"\n    }',
        '"reviewer"\n    }, {"status": "blocked", "note": "Later"}',
    )
    assert len(command(mk, "import", old)["updated"]) == 2
    assert mk.fact_at("Billing Service", "db", as_of="2026-01-01") is None
    assert mk.fact_at("Billing Service", "db", as_of="2025-12-31")["value"] == "Postgres"
    assert mk.task_history("migrate")[-1]["note"] == "Later"
    assert command(mk, "import", old)["updated"] == []


def test_damage_is_reported_and_the_rest_comes_in_redacted(mk, old):
    (old / ".memkraft/agents/tester.json").write_text('{"focus": "cut sho')
    (old / ".memkraft/tasks/audit.json").write_text('{"history": 3}')
    (old / "entities/latin.md").write_bytes(b"caf\xe9")
    edit(old / "facts/billing-service.md", "[2025-06-01..)", "[banana..)")
    edit(old / "facts/c.md", "standard: 20", "password: hunter2hunter2")
    edit(old / "entities/old-queue.md", "cron", TOKEN)
    edit(old / ".memkraft/channels/Team-Chat.json", "billing", TOKEN)
    done = command(mk, "import", old, status=1)
    assert {item["source"] for item in done["skipped"] if item["error"]} == {
        ".memkraft/agents/tester.json", ".memkraft/tasks/audit.json", "entities/latin.md", "facts/billing-service.md:5",
    }  # fmt: skip
    assert mk.fact_at("Billing Service", "db")["value"] == "Postgres"
    assert not any(secret in str(snapshot(mk.base_dir)) for secret in (TOKEN, "hunter2"))


def test_the_policy_holds_for_imported_notes(mk):
    put(mk, ".memkraft/policy.json", '{"require_tags": true}')
    done = command(mk, "import", GRAPH, status=1)
    assert not done["created"] and "tags.required" in done["skipped"][0]["reason"]


def test_a_folder_is_not_imported_into_itself(mk, old):
    before = snapshot(old)
    assert "--dir" in refusal(MemKraft(old), "import", old)["message"]
    assert refusal(mk, "import", old / "gone")["code"] == "not_found"
    assert snapshot(old) == before


def test_a_graph_becomes_notes_and_links(mk):
    command(mk, "import", GRAPH, "--scope", "app")
    assert mk.note_read("Billing_Service")["properties"] == {"type": "project", "scope": "app"}
    assert mk.search("Postgres")[0]["snippet"] == "- Runs on Postgres"
    assert mk.link_backlinks("C#") == mk.link_backlinks("ops/alerts") == ["entities/Billing_Service.md"]
    assert mk.link_backlinks("가마") == ["entities/Ghost.md"] and mk.link_orphans() == []


def test_a_graph_as_people_save_it(mk, tmp_path):
    lines = GRAPH.read_text(encoding="utf-8").split("\n")
    records = list(map(json.loads, lines))
    forms = [
        "\r\n\r\n".join(lines).encode("utf-8-sig"), json.dumps(records, indent=2).encode(),
        json.dumps({"entities": records[:4], "relations": records[4:]}).encode(), GRAPH.read_bytes() * 2,
    ]  # fmt: skip
    command(mk, "import", GRAPH)
    for form in forms:
        (tmp_path / "saved").write_bytes(form)
        assert command(mk, "import", tmp_path / "saved")["unchanged"] == 5


def test_bad_lines_are_reported_and_odd_names_stay_apart_and_inside(mk, tmp_path):
    names = ["Apple", "apple", "../../x", "CON", "x" * 300, "a.md", "[b]|c"]
    records = [{"type": "entity", "name": name, "observations": ["```", f"Fact {n}"]} for n, name in enumerate(names)]
    records += [{"type": "relation", "from": "Apple", "to": name, "relationType": "knows"} for name in names[1:]]
    bad = ["{oops", "[1]", '{"type": "entity"}', '{"type": "note", "file": "../out.md", "content": "x"}']
    (tmp_path / "graph").write_text("\n".join([*bad, *map(json.dumps, records)]))
    done = command(mk, "import", tmp_path / "graph", status=1)
    assert [item["source"][-2:] for item in done["skipped"]] == [":1", ":2", ":3", ":4"]
    assert len({path.lower() for path in done["created"]}) == len(mk.note_list(folder="entities")) == len(names)
    assert len(mk.link_forward("entities/Apple.md")) == len(names) - 1 and mk.link_orphans() == []


@pytest.mark.slow
def test_an_export_imports_as_the_same_memory(mk, old, tmp_path):
    command(mk, "import", old)
    saved = mk.memory_save("Line\u2028separator, 가마", scope="app", tags=["a"], external=True)
    mk.fact_retract("Billing Service", "db", "SQLite")
    mk.decay_apply(mk.fact_add("Kiln", "fuel", "gas\nor wood", multi=True)["id"])
    printed = run_cli("--dir", mk.base_dir, "export").stdout
    records = {record["id"]: record for record in map(json.loads, printed.splitlines())}
    assert (records[saved["id"]]["type"], records[saved["id"]]["trust"]) == ("memory", "external")
    assert records["context/tasks/audit.md"]["data"]["result_summary"] == "All match"
    assert command(mk, "export", tmp_path / "all.jsonl")["records"] == len(records)
    assert saved["id"] not in [record["id"] for record in command(mk, "export", "--scope", "other")]

    copy = MemKraft(tmp_path / "copy")
    command(copy, "import", tmp_path / "all.jsonl")
    assert run_cli("--dir", copy.base_dir, "export").stdout == printed
    assert command(copy, "import", tmp_path / "all.jsonl")["unchanged"] == len(records)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK_CHARS", 4099)
    monkeypatch.setattr(items, "_BATCH_BYTES", 50_000)
    monkeypatch.setattr(importer, "_SPOOL_BYTES", 50_000)


def exported(number, **more):
    return {"type": "note", "file": f"n{number}.md", "content": f"Kiln {number} é 가.\n" + "clay " * 4000, **more}


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("shape", ["lines", "list", "tombstones"])
@pytest.mark.slow
def test_a_large_export_is_never_all_in_memory(mk, tmp_path, small_pieces, shape, dry_run):
    given = [exported(n, tombstoned_at="2025-01-01" if shape == "tombstones" else None) for n in range(200)]
    lines = [json.dumps(record, ensure_ascii=False) for record in given]
    file = tmp_path / "export.json"
    file.write_text("[" + ",".join(lines) + "]\n" if shape == "list" else "\n".join(lines), "utf-8")
    MemKraft(tmp_path / "warm").import_from(lines[0].encode())  # so that loading modules is not counted
    tracemalloc.start()
    try:
        done = mk.import_from(file, dry_run=dry_run)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(done["created"]), done["skipped"]) == (200, [])
    assert peak < file.stat().st_size / 2
    if not dry_run:
        assert {record["content"] for record in mk.export()} == {record["content"] for record in given}


def test_a_large_dry_run_sees_a_repeat_that_lies_far_apart(mk, small_pieces):
    source = "\n".join(json.dumps(exported(n)) for n in [*range(9), 0]).encode()
    rehearsed = mk.import_from(source, dry_run=True)
    assert rehearsed | {"dry_run": False} == mk.import_from(source)
    assert rehearsed["unchanged"] == 1


def test_damage_in_a_large_file_is_named(mk, small_pieces):
    with pytest.raises(DamagedFileError, match="not valid UTF-8"):
        mk.import_from("".join(json.dumps(exported(n)) + "\n" for n in range(2)).encode() + b"\xe9")
    assert mk.note_list() == []
    done = mk.import_from(json.dumps([exported(n) for n in range(3)]).encode()[:-100])
    assert (len(done["created"]), [item["source"] for item in done["skipped"]]) == (2, ["standard input:1"])


def test_an_export_never_replaces_a_note(mk):
    mk.note_write("Plan", "Ship on Monday.")
    assert "part of the memory" in refusal(mk, "export", mk.base_dir / "Plan.md")["message"]


@pytest.mark.slow
def test_an_export_says_what_it_could_not_read(mk):
    assert refusal(mk, "export")["code"] == "not_found"
    put(mk, "good.md", "Fine."), put(mk, "latin.md", b"caf\xe9")
    for _ in ("with a new cache", "with an old one"):
        run = run_cli("--dir", mk.base_dir, "export")
        assert json.loads(run.stdout)["id"] == "good.md" and "latin.md" in run.stderr


def test_an_instruction_file_becomes_a_note_without_our_own_block(mk, tmp_path):
    block = "<!-- memkraft:begin -->\nCall recall_memory.\n<!-- memkraft:end -->\n"
    for project, rule in (("shop", "Run the linter first."), ("blog", "Write in short sentences.")):
        (tmp_path / project).mkdir()
        (tmp_path / project / "CLAUDE.md").write_text(f"# Rules\n\n{rule}\n\n{block}")
        assert mk.import_from(tmp_path / project / "CLAUDE.md", scope=project)["created"] == [
            f"imported/{project}/CLAUDE.md"
        ]
    assert [hit["scope"] for hit in mk.search("linter")] == ["shop"]
    assert mk.search("recall_memory") == []
    assert mk.import_from(tmp_path / "shop" / "CLAUDE.md", scope="shop")["unchanged"] == 1


@pytest.mark.parametrize("own_line", ["", "- Staging is called heron.\n"])
def test_claude_codes_memory_comes_in_without_its_index(mk, tmp_path, own_line):
    folder = tmp_path / "projects" / "-srv-my-shop" / "memory"
    folder.mkdir(parents=True)
    (folder.parent / "s.jsonl").write_text('{"type": "attachment", "sessionId": "s", "cwd": "/srv/my-shop"}\n')
    head = "---\nname: {}\ndescription: {}\nmetadata:\n  type: {}\n---\n\n"
    (folder / "feedback_tabs.md").write_text(head.format("tabs", "Indentation", "feedback") + "Use tabs.\n")
    (folder / "deploys.md").write_text(head.format("deploys", "Releases", "project") + "On Tuesdays. See [[tabs]].\n")
    index = "# Memory\n\n- [Tabs](feedback_tabs.md) — use tabs\n- [Deploys](deploys.md) — Tuesdays\n"
    (folder / "MEMORY.md").write_text(index + own_line, "utf-8")
    assert len(mk.import_from(folder)["created"]) == 2 + bool(own_line)
    assert [(hit["file"], hit["scope"]) for hit in mk.search("Tuesdays")] == [
        ("imported/my-shop/deploys.md", "my-shop")
    ]
    assert len(mk.search("heron")) == bool(own_line)
    assert mk.search("indentation")[0]["file"] == "imported/my-shop/feedback_tabs.md"
    assert "Use tabs." in mk.project_brief("my-shop")
    assert mk.link_orphans() == []
    assert mk.import_from(folder)["created"] == []


def test_claude_codes_memory_goes_to_the_scope_that_a_hook_would_use(mk, tmp_path):
    folder = tmp_path / "projects" / "-srv-shop--claude-worktrees-fix" / "memory"
    folder.mkdir(parents=True)
    line = {"type": "attachment", "sessionId": "s", "cwd": "/srv/shop/.claude/worktrees/fix"}
    (folder.parent / "s.jsonl").write_text(json.dumps(line) + "\n")
    (folder / "deploys.md").write_text("On Tuesdays.\n")
    (folder / "MEMORY.md").write_text("- [Deploys](deploys.md)\n")
    assert mk.import_from(folder)["created"] == ["imported/shop/deploys.md"]


def test_claude_codes_memory_of_an_unknown_project_is_shared_only_on_request(mk, tmp_path):
    folder = tmp_path / "projects" / "-srv-shop" / "memory"
    folder.mkdir(parents=True)
    (folder / "MEMORY.md").write_text("Deploy on Tuesdays.\n")
    with pytest.raises(InvalidInputError, match="scope is required"):
        mk.import_from(folder)
    assert not mk.base_dir.exists()
    mk.import_from(folder, scope="*")
    assert [hit["scope"] for hit in mk.search("Tuesdays")] == [None]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([{"memory": f"Fact {n}", "user_id": "u"} for n in range(300)], indent=1),
        json.dumps({"results": [{"memory": f"Fact {n}"} for n in range(300)]}, indent=1),
        '{"type": "message", "text": "Hi"}\n' * 300,
        "name,value\n" * 300,
    ],
    ids=["list", "object", "lines", "table"],
)
def test_a_file_of_an_unknown_kind_gets_one_refusal(mk, content):
    with pytest.raises(InvalidInputError) as raised:
        mk.import_from(content.encode())
    assert raised.value.code == "unknown_kind" and len(str(raised.value)) < 500 and not mk.base_dir.exists()
