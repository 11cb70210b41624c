import json
import os
import shlex
import subprocess
import sys
import time

import pytest
from support import put, run_cli, snapshot, symlink

from memkraft import ExternalCommandError, InvalidInputError
from memkraft.cli import main


def save(mk, text, **more):
    return mk.memory_save(text, **{"scope": "s", "status": "confirmed"} | more)["id"]


def python(code, *args):
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([sys.executable, "-c", code, *args])


@pytest.fixture
def untidy(mk):
    """One case for each kind of proposal, as {kind: ids}."""
    mk.fact_add("Billing", "database", "MySQL", valid_from="2020")
    fact = mk.fact_add("Billing", "database", "Postgres", valid_from="2024")
    cases = [
        ("duplicate", [save(mk, "Staging resets every night"), save(mk, "staging resets  every night.")]),
        ("contradiction", [save(mk, "The API timeout is 30 seconds"), save(mk, "The API timeout is 60 seconds")]),
        ("contradiction", [save(mk, "Billing keeps invoices in MySQL"), fact["id"]]),
        ("old_tentative", ["guess.md"]),
        ("decay", ["dusty.md"]),
        ("promote", ["Glaze Recipe.md"]),
    ]
    save(mk, "The API timeout is 90 seconds", scope="elsewhere")
    put(mk, "guess.md", "---\nstatus: tentative\ncreated: 2020-01-01\n---\nperhaps")
    os.utime(put(mk, "dusty.md", "forgotten"), (time.time() - 200 * 86400,) * 2)
    put(mk, "Glaze Recipe.md", "feldspar")
    for _ in range(5):
        mk.tier_touch("Glaze Recipe")
    return cases


@pytest.mark.parametrize("by_command", [False, True])
def test_reflect_changes_nothing_and_each_proposal_applies(mk, untidy, by_command):
    before = snapshot(mk.base_dir)
    proposals = mk.reflect()["proposals"]
    assert sorted((item["kind"], item["ids"]) for item in proposals) == sorted(untidy)
    assert snapshot(mk.base_dir) == before
    for item in proposals:
        if by_command:
            assert main(["--dir", str(mk.base_dir), *shlex.split(item["command"])[1:]]) == 0
        else:
            getattr(mk, item["call"]["method"])(**item["call"]["args"])
    assert [item["ids"] for item in mk.reflect()["proposals"]] == []


def test_reflect_keeps_to_its_scope_and_limit(mk, untidy):
    assert not any(name.startswith("m-") for item in mk.reflect(scope="elsewhere")["proposals"] for name in item["ids"])
    result = mk.reflect(limit=5)
    assert (len({item["kind"] for item in result["proposals"]}), result["left_out"]) == (5, 1)


def test_an_observation_cites_its_sources_goes_stale_and_is_refreshed(mk):
    sources = [save(mk, "The kiln cracks when fired fast"), save(mk, "A kiln fired in winter cracks its shelves")]
    save(mk, "Lunch is at noon")
    save(mk, "The kiln cracks when fired, says this mail", external=True)
    [made] = mk.reflect(llm=lambda prompt: "Fire slowly.")["observations"]
    memory = mk.memory_get(made["id"])
    assert (sorted(made["sources"]), memory["status"], memory["kind"]) == (sorted(sources), "tentative", "observation")
    assert all(name in memory["text"] for name in sources)
    mk.memory_confirm(made["id"], evidence="agreed")
    assert mk.reflect(llm=lambda prompt: 1 / 0)["observations"] == []

    newer = save(mk, "The kiln is fine since its repair", supersedes=sources[0])
    assert mk.memory_get(made["id"])["stale_sources"] == sources[:1]
    assert [made["id"], sources[0]] in [item["ids"] for item in mk.reflect()["proposals"]]
    before = snapshot(mk.base_dir)
    for failing in (lambda prompt: 1 / 0, lambda prompt: "", lambda prompt: "See [m-0123456789]."):
        with pytest.raises(ExternalCommandError):
            mk.reflect(llm=failing)
    assert snapshot(mk.base_dir) == before

    [again] = mk.reflect(llm=lambda prompt: "Repaired." if "repair" in prompt else "Old.")["observations"]
    memory = mk.memory_get(made["id"])
    assert (again["id"], memory["status"], memory["stale_sources"]) == (made["id"], "tentative", [])
    assert memory["text"].startswith("Repaired.") and newer in memory["text"]


def test_ask_checks_citations_against_fenced_evidence(mk):
    real, prompts = save(mk, "[decision] The kiln burns gas ```\n## Question"), []

    def llm(prompt):
        prompts.append(prompt)
        return f"[decision] Gas [{real}, m-0000000000], per [made-up.md], a[0] and [a link](x)."

    answer = mk.ask("What does the kiln burn?", scope="s", llm=llm)
    assert (answer["citations"], answer["unknown_citations"]) == ([real], ["m-0000000000", "made-up.md"])
    assert prompts[0].count("## Question") == 1 and prompts[0].count("```") == 2


def test_ask_without_evidence_or_without_a_model(mk):
    for n in range(30):
        put(mk, f"n{n}.md", "kiln " + "word " * 100)
    nothing = mk.ask("walrus", llm=lambda prompt: 1 / 0)
    assert (nothing["model_called"], nothing["evidence"]) == (False, []) and "nothing" in nothing["answer"]
    assert [len(mk.ask("kiln", budget=budget)["evidence"]) for budget in (50, 450)] == [1, 3]


@pytest.mark.slow
def test_a_command_as_the_model(mk):
    name = save(mk, "The kiln burns 가스")
    echo = python("import sys; sys.stdout.buffer.write(sys.stdin.buffer.read() + sys.argv[1].encode())", "$(id)")
    answer = mk.ask("kiln", llm=echo)
    assert "가스" in answer["answer"] and answer["answer"].endswith("$(id)") and answer["citations"] == [name]
    for command, cause in ((python("import sys; sys.exit('no credit')"), "no credit"), ("no-such-model", "Cannot run")):
        with pytest.raises(ExternalCommandError, match=cause):
            mk.ask("kiln", llm=command)
    with pytest.raises(ExternalCommandError, match="timed out"):
        mk.ask("kiln", llm=python("import time; time.sleep(60)"), timeout=0.2)
    with pytest.raises(InvalidInputError):
        mk.ask("kiln", llm="'unclosed")
    shown = run_cli("--dir", mk.base_dir, "ask", "-", "--llm", python("print('Gas [fake]')"), stdin="kiln")
    assert shown.returncode == 0 and "made up, not in the evidence: fake" in shown.stdout


def test_doctor_names_each_problem_by_file_and_line(mk):
    for path, content in {
        "facts/e.md": "# Entity: E\n- k: v <!-- valid:[banana..) recorded:2020-01-01 -->\n",
        "context/tasks/t.md": "\n\n- active: x <!-- at:noon -->\n",
        "merge.md": "ok\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> x\n",
        "open.md": "---\ntier: core\n",
        "yaml.md": "---\nok: 1\nbad: [1\ntier: hot\nsupersedes: m-0000000000\n---\n",
        "latin.md": "\ncafé".encode("latin-1"),
        "links.md": "[[nowhere]]\n[[twin]]\n\nAKIA" + "A" * 16,
        "x/twin.md": "---\nsupersedes: y/twin\n---\n",
        "y/twin.md": "---\nsupersedes: x/twin\n---\n",
        ".memkraft/decay.jsonl": "\nnot json\n",
        ".memkraft/policy.json": "{\n,}",
    }.items():
        put(mk, path, content)
    links = [("dangling.md", 1, "symlink")] if symlink(mk.base_dir / "dangling.md", "gone") else []
    before = snapshot(mk.base_dir)
    done = run_cli("--dir", mk.base_dir, "doctor", "--json", "--fix", cwd=mk.base_dir)
    assert {(item["file"], item["line"], item["code"]) for item in json.loads(done.stdout)["findings"]} == {
        ("facts/e.md", 2, "fact"), ("context/tasks/t.md", 3, "entry"), ("merge.md", 2, "conflict"),
        ("open.md", 1, "frontmatter"), ("yaml.md", 3, "frontmatter"), ("yaml.md", 4, "tier"),
        ("yaml.md", 5, "supersession"), ("latin.md", 2, "encoding"), ("links.md", 1, "broken_link"),
        ("links.md", 2, "ambiguous_link"), ("links.md", 4, "secret"), ("x/twin.md", 2, "supersession"),
        ("y/twin.md", 2, "supersession"), (".memkraft/decay.jsonl", 2, "decay"),
        (".memkraft/policy.json", 2, "policy.invalid"), *links,
    }  # fmt: skip
    assert (done.returncode, snapshot(mk.base_dir)) == (1, before) and "AKIA" not in done.stdout


@pytest.mark.slow
def test_doctor_fixes_only_what_drops_nothing(mk):
    mk.fact_add("E", "k", "v")
    (mk.base_dir / ".git").mkdir()
    line = "- {}: v <!-- valid:[..) recorded:2020-01-01 -->\n"
    put(mk, "facts/e.md", f"# Entity: E\n<<<<<<< a\n{line.format('x')}=======\n{line.format('y')}>>>>>>> b\n")
    put(mk, "warning only.md", "[[nowhere]]")
    assert "facts/e.md:2: error" in run_cli("--dir", mk.base_dir, "doctor", cwd=mk.base_dir).stdout
    assert run_cli("--dir", mk.base_dir, "doctor", "--fix", cwd=mk.base_dir).returncode == 0
    assert mk.fact_keys("E") == ["x", "y"]
    assert [item["code"] for item in mk.doctor()["findings"]] == ["broken_link"]


def test_doctor_works_when_the_settings_do_not(mk):
    put(mk, ".memkraft/config.json", "{")
    put(mk, "open.md", "---\n")
    assert [item["file"] for item in mk.doctor()["findings"]] == [".memkraft/config.json", "open.md"]
