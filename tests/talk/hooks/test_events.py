import io
import json

import pytest
from support import put, run_cli

from memkraft.cli import main
from memkraft.talk import messages
from memkraft.text import render


def context(mk, event, *flags, **payload):
    done = run_cli("hook", event, "--dir", mk.base_dir, *flags, stdin=json.dumps(payload))
    assert done.returncode == 0, done.stderr
    output = json.loads(done.stdout)["hookSpecificOutput"]
    assert output["hookEventName"] == event.title().replace("-", "")
    return output["additionalContext"]


def keep(mk, text, scope, **more):
    return mk.memory_save(text, scope=scope, **{"status": "confirmed"} | more)["id"]


def test_a_session_gets_its_task_and_its_projects_verified_memories(mk):
    mk.task_start("t1", "Repair the export", agent="claude-code")
    mk.task_start("t2", "Paint the door")
    old = keep(mk, "Deploys go out on Mondays.", "shop")
    new = keep(mk, "Deploys go out on Tuesdays.", "shop", supersedes=old)
    left_out = [old, keep(mk, "A guess.", "shop", status="tentative"), keep(mk, "Clay dries slowly.", "pottery")]
    text = context(mk, "session-start", source="compact", cwd="/src/shop")
    assert new in text and not any(name in text for name in left_out)
    assert text.count("Repair the export") == text.count("Paint the door") == 1


def test_a_subagent_gets_its_own_memory_and_its_parents_task(mk):
    mk.task_start("t1", "Repair the export", agent="claude-code")
    mk.agent_save("reviewer", {"warning": "the fixtures lie"})
    text = context(mk, "subagent-start", agent_type="reviewer")
    assert "agent_id is reviewer" in text and "the fixtures lie" in text and "**Task:** Repair the export" in text


def test_the_context_is_confined_and_fits_the_host(mk):
    for number in range(30):
        put(mk, f"core-{number}.md", "---\ntier: core\n---\n" + "kiln " * 500)
        put(mk, f"memories/a/{number}.md", f"---\nid: m-{number:010x}\nscope: a\n---\n" + "glaze " * 500)
    keep(mk, "The zebra is in shop.", "shop")
    text = context(mk, "session-start", "--read-scope", "a", cwd="/src/shop")
    assert "kiln" in text and "glaze" in text and "zebra" not in text and len(text) < 10_000


@pytest.fixture
def hook(mk, tmp_path, monkeypatch, capsys):
    """One conversation's hooks, in this process. Returns the context that was added."""

    def run(event, *flags, **payload):
        usual = {"session_id": "s", "transcript_path": str(tmp_path / "s.jsonl"), "cwd": "/src/shop"}
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(usual | payload).encode())))
        assert main(["hook", event, "--dir", str(mk.base_dir), *flags]) == 0
        output, errors = capsys.readouterr()
        assert not errors
        return output and json.loads(output)["hookSpecificOutput"]["additionalContext"]

    return run


QUESTION = "When do deploys go out?"


def test_a_prompt_gets_a_related_memory_once_until_compaction(mk, hook):
    hook("session-start")
    wanted = keep(mk, "Deploys go out on Tuesdays. " + "Really. " * 400, "shop")
    other = keep(mk, "Deploys go out on Mondays.", "blog")
    assert hook("prompt", prompt="thanks, continue") == hook("prompt", prompt="") == ""
    added = hook("prompt", prompt=QUESTION)
    assert added.startswith(messages.PREAMBLE)
    assert (wanted in added, other in added) == (True, False)
    assert render.cost(added) <= 400 * 4
    assert hook("prompt", prompt=QUESTION) == ""
    after_a_brief = f"<hook_context>{'Kilns, glazes and clay. ' * 9}</hook_context>\n\n{QUESTION}"
    assert wanted in hook("prompt", prompt=after_a_brief, session_id="another")
    assert wanted not in hook("session-start", "--scope=empty", source="compact")
    assert wanted in hook("prompt", prompt=QUESTION)


def test_a_prompt_repeats_nothing_from_the_brief_or_the_conversations_own_calls(mk, hook, tmp_path):
    shown = keep(mk, "Refunds need approval.", "shop")
    assert shown in hook("session-start")
    assert hook("prompt", prompt="Do refunds need approval?") == ""
    saved = keep(mk, "Deploys go out on Tuesdays.", "shop")
    with open(tmp_path / "s.jsonl", "w") as transcript:
        print(json.dumps({"content": f"Saved [{saved}] (confirmed)"}), file=transcript, flush=True)
        assert hook("prompt", prompt=QUESTION) == ""
        print(json.dumps({"type": "system", "subtype": "compact_boundary"}), file=transcript, flush=True)
        assert saved in hook("prompt", prompt=QUESTION)


def test_a_prompt_is_confined_and_the_models_own_run_gets_nothing(mk, hook, monkeypatch):
    keep(mk, "Deploys go out on Tuesdays.", "shop")
    assert hook("prompt", "--read-scope=blog", prompt=QUESTION) == ""
    monkeypatch.setenv(messages.MODEL_RUN, "1")
    assert hook("prompt", prompt=QUESTION) == hook("session-start") == ""


@pytest.mark.parametrize("stdin", ["", "{", '{"cwd": 5}'])
def test_bad_input_still_gets_context(mk, stdin):
    done = run_cli("hook", "session-start", "--dir", mk.base_dir, stdin=stdin)
    assert done.returncode == 0 and "additionalContext" in done.stdout and not mk.base_dir.exists()


@pytest.mark.parametrize("words", [["no-such-event"], ["session-start", "--bogus"], ["session-start"]])
def test_a_failing_hook_never_blocks(mk, words):
    put(mk, ".memkraft/config.json", "{")
    done = run_cli("hook", *words, "--dir", mk.base_dir)
    assert (done.returncode, done.stdout) == (0, "") and done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_long_first_index_is_left_to_later_hooks(mk, monkeypatch, capsys):
    monkeypatch.setattr("memkraft.talk.hooks.events.TURN_SECONDS", 0)
    for number in range(5000):
        put(mk, f"{number}.md", "Deploys go out on Tuesdays." if number == 7 else "Clay dries slowly.")
    results = []
    while not (results and results[-1].out) and len(results) < 20:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps({"prompt": QUESTION}).encode())))
        assert main(["hook", "prompt", "--dir", str(mk.base_dir)]) == 0
        results.append(capsys.readouterr())
    assert "still to be indexed" in results[0].err
    assert "Tuesdays" in results[-1].out
