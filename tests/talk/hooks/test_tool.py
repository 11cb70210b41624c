"""The hook after a tool call: an error that was mended before, or a memory that names the file or command."""

import json

import pytest
from support import put, told
from talk_kit import cited, filler, keep, talk
from transcript_kit import claude, lines, write

from memkraft import MemKraft
from memkraft.talk.hooks import events
from memkraft.talk.hooks.events import Settings
from memkraft.text import render

ERROR = "ModuleNotFoundError: No module named 'yaml'"
OUTPUT = f'Traceback (most recent call last):\n  File "/srv/shop/load.py", line 3\n{ERROR}'
FAILURE = ("U: Load the price list.", f"failed: make load\nerror output: `{ERROR}`")
MENDED = (*FAILURE, "It fails because the new venv lacks PyYAML.", "ran: pip install pyyaml", "ran: make load")


def shell(command, tool="Bash", **more):
    return {"tool_name": tool, "tool_input": {"command": command}, **more}


def file(tool, path):
    return {"tool_name": tool, "tool_input": {"file_path": path}}


def after(mk, call, session="new"):
    return told(mk, "tool", "shop", session_id=session, **call)


FAILED = {
    "claude": shell("make load", hook_event_name="PostToolUseFailure", error=f"Exit code 1\n{OUTPUT}"),
    "claude, piped": shell("make load | tail", tool_response={"stdout": OUTPUT, "stderr": ""}),
    "codex": shell("make load", hook_event_name="PostToolUse", tool_response=OUTPUT),
    "gemini": shell("make load", "run_shell_command", tool_response={"llmContent": f"Output: {OUTPUT}\nExit Code: 1"}),
    "gemini, killed": shell("make load", "run_shell_command", tool_response={"llmContent": f"{ERROR}\nExit Code: -9"}),
    "as JSON text": {"tool_name": "Bash", "tool_input": '{"command": "make load"}', "error": OUTPUT},
}


@pytest.mark.parametrize("client", FAILED)
def test_an_error_met_before_gets_what_was_done_then_once_a_conversation(mk, client):
    talk(mk, "a", 2, *MENDED)
    added = after(mk, FAILED[client])
    assert "] (2026-03-02) failed: make load\n  > made it pass: pip install pyyaml\n" in added
    assert MENDED[2] in mk.memory_get(cited(added)[0])["text"]
    assert after(mk, FAILED[client]) == ""
    assert after(mk, FAILED[client], "another") == added


def test_a_captured_error_is_known_under_another_path(mk, tmp_path, stop):
    def ran(number, command, output, failed):
        use = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": output, "is_error": failed}
        return [claude(number, "assistant", [use]), claude(number + 1, "user", [result])]

    records = [claude(1, "user", "Build the site again.")]
    records += ran(2, "hugo build", "Exit code 1\nError: theme missing in /srv/shop/themes at line 12", True)
    records += ran(4, "git submodule update", "", False) + ran(6, "hugo build", "ok", False)
    assert stop(write(tmp_path / "s1.jsonl", lines(records)), "--scope=shop") == ""
    again = shell("hugo build", error="Exit code 1\nError: theme missing in /home/ann/shop/themes at line 40")
    assert "made it pass: git submodule update" in after(mk, again)


@pytest.mark.parametrize(
    "call",
    [
        shell("make load", tool_response={"stdout": OUTPUT}),
        shell("cat old.log", tool_response=OUTPUT),
        shell("make load", "run_shell_command", tool_response={"llmContent": OUTPUT}),
        shell("make load", error=OUTPUT, is_interrupt=True),
        shell("make load", error=OUTPUT.replace("yaml", "toml")),
        shell("make load", error="Exit code 1"),
        {"tool_name": "Bash", "tool_input": {"command": 5}, "tool_response": 7, "error": {"code": 1}},
        {},
    ],
    ids=["passed", "only read", "gemini passed", "interrupted", "other error", "no error line", "odd types", "empty"],
)
def test_any_other_call_gets_nothing(mk, call):
    talk(mk, "a", 2, *MENDED)
    assert after(mk, call) == ""


@pytest.mark.parametrize(
    "attempts",
    [
        ["ran: pip install yml"],
        ["ran: make clean"],
        ["ran: make load --help"],
        ["ran: make load | tail -5", FAILURE[1]],
        ["ran: make load"],
        ["ran: make -B"],
        ["ran: make load 2>&1 | tail -5"],
        ["changed: load.py", "ran: make load"],
        ["ran: pip install pyyaml", "changed: load.py", "ran: make load"],
        [*(f"ran: chore{n}" for n in range(5)), "ran: make load"],
        ["U: Paint the door instead.", "ran: paint door", "ran: make load"],
        ["ran: make load SKIP=1", "Loaded.", "U: No! Never skip the check."],
    ],
)
def test_an_error_that_no_command_mended_gets_nothing(mk, attempts):
    talk(mk, "a", 2, *FAILURE, *attempts)
    assert after(mk, FAILED["claude"]) == ""


def test_the_remedy_is_the_newest_and_leaves_out_what_did_not_help(mk):
    talk(mk, "a", 2, *MENDED)
    talk(mk, "b", 3, *FAILURE, "ran: pip install yml", FAILURE[1], "ran: uv sync", "ran: make load")
    added = after(mk, FAILED["claude"])
    assert "made it pass: uv sync" in added
    assert "pip install" not in added


def test_a_remedy_that_two_conversations_needed_is_in_the_brief_until_a_model_has_read_them(mk):
    failure = "failed: git add app/[id].ts && git commit -m Fix\nerror output: `zsh: no matches found: app/[id].ts`"
    for day in (2, 3):
        assert "Remedies" not in mk.project_brief("shop")
        talk(mk, f"c{day}", day, "U: Commit the page.", failure, "ran: git add 'app/[id].ts' && git commit -m Fix")
    assert "app/[id].ts`\n  > passed in its place: git add 'app/[id].ts'\n" in mk.project_brief("shop") + "\n"
    mk.learn(llm=lambda prompt: "[]")
    assert "Remedies" not in mk.project_brief("shop")


def test_a_learned_memory_comes_on_its_cue_in_a_call_or_a_prompt(mk):
    talk(mk, "a", 2, "U: That file is generated, leave it.")
    item = {"text": "Change models.py and run make instead.", "quote": "is generated", "cues": ["db/schema.sql"]}
    mk.learn(llm=lambda prompt: json.dumps([item]))
    assert item["text"] in after(mk, file("Edit", "/srv/shop/db/schema.sql"))
    assert after(mk, file("Edit", "/srv/shop/models.py"), "another") == ""
    assert item["text"] in told(mk, "prompt", "shop", prompt="Widen db/schema.sql", session_id="third")


@pytest.mark.parametrize(
    ("error", "other"),
    [
        ("AssertionError: assert 12 == 14", "AssertionError: assert 401 == 200"),
        ("Error: connect ECONNREFUSED 127.0.0.1:6379", "Error: connect ECONNREFUSED 127.0.0.1:5432"),
    ],
)
def test_a_number_that_says_what_went_wrong_tells_errors_apart(mk, error, other):
    talk(mk, "a", 2, "U: Check it.", f"failed: make check\nerror output: `{error}`", "ran: reset", "ran: make check")
    assert after(mk, shell("make check", error=other)) == ""
    assert "made it pass: reset" in after(mk, shell("make check", error=error))


def test_a_long_remedy_fits_and_still_says_what_passed(mk):
    talk(mk, "a", 2, *FAILURE, filler(9, 80), f"ran: make load {'X=1 ' * 30}LAST=1")
    added = after(mk, FAILED["claude"])
    assert "passed in its place: make load X=1" in added and "LAST=1" in added
    assert render.cost(added) <= 150 * 4
    assert after(mk, shell("make docs", error=OUTPUT), "another") == ""


def test_a_conversation_hears_of_its_own_remedy_only_after_compaction(mk):
    talk(mk, "a", 2, *MENDED)
    assert after(mk, FAILED["claude"], "a") == ""
    told(mk, "session-start", "shop", session_id="a", source="compact")
    assert "pip install pyyaml" in after(mk, FAILED["claude"], "a")


def test_quote_talk_false_keeps_remedies_out(mk):
    talk(mk, "a", 2, *MENDED)
    put(mk, ".memkraft/config.json", json.dumps({"quote_talk": False}))
    assert after(MemKraft(mk.base_dir), FAILED["claude"]) == ""


SCHEMA = "Never edit gen/schema.py by hand."
NAMED = [
    (SCHEMA, file("Read", "/srv/shop/gen/schema.py"), file("Read", "/srv/shop/api/schema.py")),
    (SCHEMA, file("Edit", "C:\\shop\\gen\\schema.py"), file("Edit", "C:\\shop\\gen\\old_schema.py")),
    (SCHEMA, file("replace", "gen/schema.py"), file("read_file", "gen/schema.pyi")),
    (SCHEMA, shell("*** Begin Patch\n*** Update File: gen/schema.py\n", "apply_patch"), shell("ls gen")),
    (SCHEMA, shell("sed -n 1,40p gen/schema.py"), shell("echo schema")),
    ("The Makefile needs tabs.", file("Write", "/srv/shop/Makefile"), file("Write", "/srv/shop/tabs")),
    ("Run pytest with -x.", shell("cd api && python -m pytest -q"), shell("grep pytest setup.cfg")),
    ("Run pytest with -x.", shell("uv run python -m pytest"), shell("uv run ruff")),
    ("Run pytest with -x.", shell("timeout 60 pytest"), shell("timeout 60 make")),
    ("Never git push to main.", shell("git -C api push"), shell("git -C push status")),
    ("Never git push to main.", shell("git push origin"), shell("git commit -m 'push it'")),
    ("`npm run build` needs 8 GB.", shell("npm run build"), shell("npm run test")),
    ("`docker compose down -v` wipes the data.", shell("docker compose down"), shell("docker compose ps")),
    ("`kubectl apply` needs --server-side.", shell("kubectl -n prod apply -f x"), shell("kubectl -n prod get pods")),
    ("pytest는 -n0 옵션으로 실행한다.", shell("pytest tests"), shell("pytester")),
    ("schema.prisma는 직접 수정하지 마세요.", file("Edit", "db/schema.prisma"), file("Edit", "schema.py")),
    ("Never edit bin/deploy by hand.", file("Edit", "/srv/shop/bin/deploy"), file("Edit", "/srv/shop/hand")),
    ("CODEOWNERS must stay sorted.", file("Edit", "CODEOWNERS"), file("Edit", "sorted")),
    ("Never git push to main; run `git pull` first.", shell("git push origin"), shell("git stash push")),
    ("`npm test` needs Redis.", shell("(cd web && npm test)"), shell("pip install test && npm ci")),
    ("`gh pr merge` must squash.", shell("gh pr merge 3"), shell("gh pr view 3")),
    ("`manage.py flush` wipes it.", shell("python manage.py flush"), shell("python manage.py check")),
    ("scripts/seed.py needs Redis.", shell("python scripts/seed.py all"), shell("python scripts/sow.py all")),
    ("Sign in to gh as the bot.", shell("gh pr view 3"), shell("git push")),
    ("Start it with docker compose.", shell("docker compose up"), shell("docker build .")),
    ("Bump the version in CHANGES first.", file("Edit", "CHANGES"), file("Edit", "VERSION")),
    ("We use pnpm, not npm.", shell("npm install"), shell("make install")),
]


@pytest.mark.parametrize(("memory", "named", "other"), NAMED)
def test_a_memory_is_given_at_the_first_call_that_it_names(mk, memory, named, other):
    saved = keep(mk, memory)
    assert after(mk, other) == ""
    assert f"[{saved}] {memory}" in after(mk, named)
    assert after(mk, named) == ""


def test_a_memory_that_the_brief_had_is_given_again_at_the_action(mk):
    saved = keep(mk, SCHEMA)
    assert saved in told(mk, "session-start", "shop", session_id="new")
    assert saved in after(mk, file("Read", "gen/schema.py"))


def test_a_memory_that_names_both_command_and_file_leaves_a_place_for_another(mk):
    saved = [keep(mk, "test_pay.py charges a real card."), keep(mk, "Run pytest on test_pay.py alone.")]
    added = after(mk, shell("pytest test_pay.py"))
    assert [added.count(name) for name in saved] == [1, 1]


def test_long_memories_fit_and_the_hook_only_adds_context(mk):
    for number in range(4):
        keep(mk, f"{SCHEMA} {filler(number, 200)}")
    payload = file("Read", "gen/schema.py") | {"hook_event_name": "AfterTool"}
    printed = json.loads(events.run(mk._space, "tool", payload, Settings("agent", "shop")))
    added = printed["hookSpecificOutput"]["additionalContext"]
    assert printed == {"hookSpecificOutput": {"hookEventName": "AfterTool", "additionalContext": added}}
    assert SCHEMA in added
    assert render.cost(added) <= 150 * 4
