import json
import os
from datetime import date

import pytest
from support import files, put, snapshot, symlink

from memkraft import DamagedFileError, InvalidInputError, MemKraft, MemKraftWarning

FANCY = """---
# a comment
version: 1.10
zip: 01234
Tier: 'recall'   # keep me
title: "a: b"
people:
  - one
  - two: 2
nested:
  tier: inner
text: |
  tier: not a key
---
body
"""


def test_write_append_read_and_list(mk):
    mk.note_write("Plan", "- one", tags=["x"], due=date(2030, 1, 2), size=1.5, ok="yes")
    mk.note_append("plan", "- two")
    mk.note_append("plan", "A paragraph.")
    note = mk.note_read("Plan")
    assert note["body"] == "- one\n- two\n\nA paragraph.\n"
    assert note["properties"] == {"tags": ["x"], "due": "2030-01-02", "size": 1.5, "ok": "yes"}
    mk.note_write("sub/Other", "x", tier="Core")
    assert [item["id"] for item in mk.note_list()] == ["Plan.md", "sub/Other.md"]
    assert files(mk.note_list(tags="x")) == ["Plan.md"]
    assert files(mk.note_list(folder=mk.base_dir / "sub")) == files(mk.note_list(tier="core")) == ["sub/Other.md"]
    assert json.dumps(note)


def test_frontmatter_in_a_body_joins_the_one_block(mk):
    mk.note_write("a", "---\nkind: x\n---\ntext", tier="core")
    assert (mk.base_dir / "a.md").read_text() == "---\nkind: x\ntier: core\n---\ntext\n"
    mk.note_write("b", "---\nonly a rule")
    assert mk.tier_set("b", tier="core") and mk.note_read("b")["body"] == "---\nonly a rule\n"


def test_reads_create_no_folder(mk):
    assert mk.search("x") == mk.task_list() == mk.working_set() == mk.fact_history("x") == mk.link_orphans() == []
    assert (mk.agent_inject("a"), mk.channel_load("c"), mk.tier_of("x")) == ("", {}, "recall")
    assert not mk.base_dir.exists()
    mk.note_write("a", "walrus")
    assert files(mk.search("walrus")) == ["a.md"]


def test_init_adds_no_notes_and_keeps_other_rules(mk):
    put(mk, ".gitattributes", "*.png binary")
    mk.init()
    after = snapshot(mk.init())
    assert sorted(after) == [".gitattributes", ".memkraft/config.json"]
    assert after[".gitattributes"].startswith(b"*.png binary\n") and after[".gitattributes"].count(b"\n/facts/") == 1


def test_the_folder_comes_from_the_argument_then_the_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert MemKraft().base_dir == tmp_path / "memory"
    monkeypatch.setenv("MEMKRAFT_DIR", "env")
    assert (MemKraft().base_dir, MemKraft("arg").base_dir) == (tmp_path / "env", tmp_path / "arg")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_setting_the_tier_changes_only_its_value(mk, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    file, bare = put(mk, "a.md", saved(FANCY)), put(mk, "b.md", saved("# 제목\nend"))
    file.chmod(0o640)
    for name in "ab":
        mk.tier_set(name, tier="core")
    assert file.read_bytes() == saved(FANCY.replace("'recall'", "'core'"))
    assert bare.read_bytes() == saved("---\ntier: core\n---\n# 제목\nend")
    assert os.name == "nt" or file.stat().st_mode & 0o777 == 0o640
    assert mk.note_read("a")["properties"] == {
        "version": "1.10", "zip": "01234", "Tier": "core", "title": "a: b", "people": ["one", {"two": 2}],
        "nested": {"tier": "inner"}, "text": "tier: not a key\n",
    }  # fmt: skip


def test_frontmatter_that_does_not_parse_never_becomes_two_blocks(mk):
    file = put(mk, "a.md", "---\ntitle: [oops\ndate: {{date}}\nstatus: tentative\n---\nwalrus\n")
    mk.tier_set("a", tier="core")
    assert file.read_text() == "---\ntitle: [oops\ndate: {{date}}\nstatus: tentative\ntier: core\n---\nwalrus\n"
    assert mk.search("walrus") == []


@pytest.mark.filterwarnings("ignore::memkraft.MemKraftWarning")
@pytest.mark.parametrize(
    "content",
    ["한글 메모".encode("cp949"), "café".encode("latin-1"), "no bom".encode("utf-16-le"), b"---\ntier: recall\nbody",
     b"<<<<<<< HEAD\na\n=======\nb\n>>>>>>> x\n"],
)  # fmt: skip
def test_a_damaged_note_stops_no_other_and_is_never_rewritten(mk, content):
    file = put(mk, "bad.md", content)
    put(mk, "good.md", "walrus [[bad]]")
    symlink(mk.base_dir / "dangling.md", "nowhere")
    if hasattr(os, "mkfifo"):
        os.mkfifo(mk.base_dir / "pipe.md")
    (mk.base_dir / "folder.md").mkdir()
    assert (files(mk.search("walrus")), mk.link_orphans()) == (["good.md"], [])
    with pytest.raises(DamagedFileError, match=r"bad\.md:1"):
        mk.tier_set("bad", tier="core")
    mk.decay_tombstone("bad")
    mk.decay_restore("bad")
    assert file.read_bytes() == content


def test_an_unreadable_note_is_named_once(mk):
    put(mk, "bad.md", b"ok\n\xff")
    with pytest.warns(MemKraftWarning, match=r"bad\.md:2"):
        mk.search("x")


@pytest.mark.parametrize(
    "text",
    [
        "---\ntags: a, b\n---\n",
        "---\nTags: [a, b]\n---\n",
        "---\ntags:\n- a\n- '#b'\n---\n",
        "#a #B/sub ",
        "--- \ntag: a,b\n...\n",
    ],
)
def test_spellings_of_tags(mk, text):
    put(mk, "a.md", text + "walrus")
    put(mk, "b.md", "walrus #a `#b` x#b")
    assert files(mk.search("walrus", tags=["a", "b"])) == ["a.md"]


def test_an_editors_line_survives_the_next_write(mk):
    mk.note_write("a", "one")
    mk.fact_add("e", "k", "v")
    for path, line in (("a.md", "by hand\n"), ("facts/e.md", "- hand: made\n")):
        with (mk.base_dir / path).open("a") as file:
            file.write(line)
    mk.note_append("a", "two")
    mk.fact_add("e", "j", "w")
    assert (mk.note_read("a")["body"], mk.fact_keys("e")) == ("one\nby hand\n\ntwo\n", ["hand", "j", "k"])


def test_a_newer_format_is_refused_by_name(mk):
    mk.note_write("a", "x")
    put(mk, ".memkraft/config.json", '{"format": 99}')
    before = snapshot(mk.base_dir)
    for call in (lambda: mk.search("x"), lambda: mk.fact_add("e", "k", "v"), lambda: mk.channel_load("c"), mk.init):
        with pytest.raises(DamagedFileError, match="version 99"):
            call()
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize("text", ["", "{", "[]", '{"timezone": "Mars/Base"}', '{"redact_secrets": "no"}'])
def test_damaged_settings_never_read_as_empty(mk, text):
    put(mk, ".memkraft/config.json", text)
    with pytest.raises(DamagedFileError, match=r"config\.json:1"):
        mk.fact_add("e", "k", "v")


def test_ignored_files_are_neither_indexed_nor_written(mk):
    for path in (".hidden/a.md", "drafts/a.md", "x/b.tmp.md", "x/keep.tmp.md", "top.md", "x/top.md"):
        put(mk, path, "walrus")
    put(mk, ".memkraftignore", "# comment\r\ndrafts/\r\n*.tmp.md\r\n!keep.tmp.md\r\n/top.md\r\n")
    assert sorted(files(mk.search("walrus"))) == ["x/keep.tmp.md", "x/top.md"]
    with pytest.raises(InvalidInputError, match="memkraftignore"):
        mk.note_write("drafts/new", "x")


def test_brief_has_the_note_its_current_facts_and_its_backlinks(mk):
    mk.note_write("Billing", "Takes payments.\n## Facts", owner="ops")
    mk.note_write("Plan", "Move [[billing]].")
    mk.fact_add("Billing", "db", "MySQL", valid_from="2020")
    fact = mk.fact_add("Billing", "db", "Postgres", valid_from="2024")
    assert mk.brief("billing") == (
        "# billing\n\n## Note\n- [Billing.md] (recall) Takes payments.\n  > \\#\\# Facts\n\n"
        "## Properties\n- **owner:** ops\n\n"
        f"## Facts\n- [{fact['id']}] **db:** Postgres (since 2024)\n\n"
        "## Timeline\n- from 2020 until 2023-12-31 **db:** MySQL\n- from 2024 **db:** Postgres\n\n"
        "## Backlinks\n- [Plan.md]\n"
    )


@pytest.mark.parametrize(
    "text", ["---\nSummary: we met.\n\nWe ship on Friday.\n---\nrest\n", "---\n# why\nv: 1.10\nempty:\n---\nrest\n"]
)
def test_no_line_of_a_body_is_dropped(mk, text):
    mk.note_write("a", text)
    assert (mk.base_dir / "a.md").read_text() == text
    mk.note_write("a", "---\nSummary: again.\n\nMore prose.\n---\n", overwrite=True)
    assert "More prose." in mk.note_read("a")["body"]


def test_conflict_markers_are_written_only_in_a_fence(mk):
    markers = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> x\n"
    mk.note_write("a", f"```\n{markers}```")
    for call in (lambda: mk.note_write("b", markers), lambda: mk.note_append("a", markers)):
        with pytest.raises(InvalidInputError, match="code fence"):
            call()
    assert mk.tier_set("a", tier="core")


def test_prose_in_managed_folders_is_searched_and_linked(mk):
    put(mk, "facts/Octopus.md", "Has three hearts. [[Sea]]\n")
    put(mk, "context/tasks/todo.md", "- [ ] feed the hearts\n")
    assert len(mk.search("hearts")) == 2
    mk.fact_add("Octopus", "hearts", 3)
    assert sorted(hit["kind"] for hit in mk.search("hearts")) == ["fact", "facts", "task"]
    assert mk.link_backlinks("Sea") == ["facts/Octopus.md"]


def test_indented_frontmatter_still_withholds(mk):
    put(mk, "a.md", "---\n  trust: external\n  status: tentative\n---\nwalrus")
    assert mk.search("walrus") == [] and mk.search("walrus", include_tentative=True)[0]["trust"] == "external"
