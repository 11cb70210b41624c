"""The real clients against a scripted model. Every claim is about what reaches the model.

tests/clients/install.sh FOLDER && MEMKRAFT_TEST_CLIENTS=FOLDER pytest --slow tests/clients/test_real_clients.py
"""

import json
import re

import machine as real
import pytest
from client_model import SUBAGENTS_BRIEF

from memkraft import MemKraft
from memkraft.talk import messages
from memkraft.talk.clients.known import CLIENTS

pytestmark = pytest.mark.slow
DECISION = "Deploys go out on Tuesdays."
SAVE = {"text": DECISION, "scope": "shop", "kind": "decision", "evidence": "The user said so."}
PREFIX = {"claude-code": "mcp__memkraft__", "gemini": "mcp_memkraft_", "opencode": "memkraft_"}


def call(client, tool, arguments):
    if client == "codex":
        return {"tool": "exec", "input": f"text(await tools.mcp__memkraft__{tool}({json.dumps(arguments)}))"}
    return {"tool": PREFIX[client] + tool, "input": arguments}


@pytest.fixture
def machine(tmp_path):
    if not (real.program("claude-code") and real.isolation()):
        pytest.skip("needs MEMKRAFT_TEST_CLIENTS, and a network namespace with loopback alone")
    return real.Machine(tmp_path)


def connect(machine, client, *flags):
    if not real.program(client):
        pytest.skip(f"{client} is not installed")
    machine.memkraft("setup", client, *flags)
    if client == "codex":
        machine.approve_codex_hooks()


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini", "opencode"])
def test_what_one_conversation_saves_opens_the_next(machine, client):
    connect(machine, client)
    first, _ = machine.ask(client, "Remember that.", call(client, "save_memory", SAVE), "Saved.")
    assert "Save one non-obvious fact" in first or client == "codex"  # Codex defers every server's tools
    assert DECISION not in first
    assert DECISION in machine.ask(client, "Hello.")[0]


def test_opencode_saves_and_recalls(machine):
    connect(machine, "opencode")
    first, _ = machine.ask("opencode", "Remember that.", call("opencode", "save_memory", SAVE), "Saved.")
    assert "Call recall_memory before you start" in first
    recall = call("opencode", "recall_memory", {"query": "deploys", "scope": "shop"})
    assert DECISION in machine.ask("opencode", "When?", recall, "Then.")[1]


@pytest.mark.parametrize(
    ("one", "other"), [("claude-code", "codex"), ("codex", "claude-code"), ("gemini", "codex"), ("opencode", "codex")]
)
def test_a_thing_merely_said_reaches_another_clients_next_conversation(machine, one, other):
    for client in (one, other):
        connect(machine, client, "--capture")
    machine.ask(one, "Our staging database is called heron. <private>My PIN is 9731.</private>", "Noted, thanks.")
    (opening,) = machine.ask(other, "Hello.")
    assert "staging database is called heron" in opening
    assert "My PIN" not in opening
    recall = call(other, "recall_memory", {"query": "staging database", "scope": "shop"})
    before, after = machine.ask(other, "What is staging called?", recall, "I know.")
    assert after.count("called heron") > before.count("called heron")
    stored = "".join(file.read_text() for file in machine.memory.glob("episodes/shop/*.local.md"))
    assert stored.count("### ") == 6
    assert messages.PREAMBLE not in stored
    assert machine.memkraft("capture", "conversations") == "Transcripts: 3\nAdded: 0\nUnknown lines: 0\n"


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini", "opencode"])
def test_a_prompt_brings_a_memory_that_the_brief_left_out(machine, client):
    connect(machine, client)
    MemKraft(machine.memory).note_write("Releases", DECISION)
    assert DECISION not in machine.ask(client, "Hello.")[0]
    assert DECISION in machine.ask(client, "When do deploys go out?")[0]


@pytest.mark.parametrize(("client", "again"), [("claude-code", ["--continue"]), ("codex", ["resume", "--last"])])
def test_a_prompt_does_not_repeat_what_the_conversation_recalled(machine, client, again):
    connect(machine, client)
    MemKraft(machine.memory).note_write("Releases", DECISION)
    machine.ask(client, "Hello.", call(client, "recall_memory", {"query": "deploys", "scope": "shop"}), "Seen.")
    (request,) = machine.ask(client, "When do deploys go out?", flags=again)
    assert DECISION in request
    assert "Related Memories" not in request


def test_a_fork_gets_the_brief_and_compaction_stores_nothing_twice(machine):
    connect(machine, "claude-code", "--capture")
    machine.ask("claude-code", "First.", "One.")
    MemKraft(machine.memory).memory_save(**SAVE)
    assert DECISION in machine.ask("claude-code", "Second.", "Two.", flags=["--continue", "--fork-session"])[0]
    machine.ask("claude-code", "/compact", flags=["--continue"])
    assert DECISION in machine.ask("claude-code", "Third.", "Three.", flags=["--continue"])[0]
    memory = MemKraft(machine.memory)
    episodes = [memory.episode_read(one["episode_id"]) for one in memory.episode_list()]
    said = [[turn["content"] for turn in episode["messages"]] for episode in episodes]
    assert said == [["Second.", "Two.", "Third.", "Three."], ["First.", "One."]]


def test_a_projects_setup_works_and_keeps_its_agents_file(machine):
    (machine.project / "AGENTS.md").write_text("Always use the zebra linter.\n")
    connect(machine, "claude-code", "--project")
    machine.trust_project()
    first, _ = machine.ask("claude-code", "Remember that.", call("claude-code", "save_memory", SAVE), "Saved.")
    assert "zebra linter" in first
    connect(machine, "codex", "--project")
    assert DECISION in machine.ask("codex", "Hello.")[0]


def test_codex_gets_the_instruction_despite_an_override_and_no_hook_before_approval(machine):
    machine.write(".codex/AGENTS.override.md", "Be brief.\n")
    MemKraft(machine.memory).memory_save(**SAVE)
    machine.memkraft("setup", "codex")
    (request,) = machine.ask("codex", "Hello.")
    assert "Never save secrets or guesses" in request
    assert DECISION not in request


def shell(client, command, *, asks_leave=False):
    if client != "codex":
        tool = {"claude-code": "Bash", "gemini": "run_shell_command", "opencode": "bash"}[client]
        return {"tool": tool, "input": {"command": command, "description": "A step"}}
    given = {"cmd": command} | (
        {"sandbox_permissions": "require_escalated", "justification": "To tidy"} if asks_leave else {}
    )
    return {"tool": "exec", "input": f"text(await tools.exec_command({json.dumps(given)}))"}


def record(machine):
    memory = MemKraft(machine.memory)
    turns = memory.episode_read(memory.episode_list()[-1]["episode_id"])["messages"]
    return [(turn["role"], text) for turn in turns for text in [turn["content"], *turn["actions"]] if text]


RUNS_FREELY = {
    "claude-code": ["--allowedTools=Bash"],
    "codex": ["-s", "danger-full-access"],
    "gemini": [],
    "opencode": [],
}


@pytest.mark.parametrize("client", RUNS_FREELY)
def test_a_failed_command_is_kept_with_its_error(machine, client):
    connect(machine, client, "--capture")
    failing = "sh -c 'echo error: no kiln >&2; exit 3'"
    machine.ask(client, "Build.", shell(client, failing), "It failed.", flags=RUNS_FREELY[client])
    kept = [text for _, text in record(machine)]
    assert kept[-3:] == [f"failed: {failing}", "error output: `error: no kiln`", "It failed."]


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_a_refusal_is_kept_with_its_reason(machine, client):
    connect(machine, client, "--capture")
    reason = "Never, it holds the certificates"
    machine.sit_at(client, "Tidy.", shell(client, "rm -rf build", asks_leave=True), "I see.", does=["refuse", reason])
    kept = record(machine)
    assert kept.index(("assistant", "refused: rm -rf build")) < kept.index(("user", reason))
    assert ("assistant", "ran: rm -rf build") not in kept


@pytest.mark.parametrize("client", ["codex"])
def test_a_refusal_that_ends_the_turn_has_its_reason_quoted(machine, client):
    connect(machine, client, "--capture")
    reason = "That folder holds the certificates"
    machine.sit_at(client, "Tidy.", shell(client, "rm -rf build", asks_leave=True), "I see.", does=["cancel", reason])
    assert ("assistant", "refused: rm -rf build") in record(machine)
    assert reason in machine.ask(client, "Hello.")[0]


@pytest.mark.parametrize(("one", "other"), [("claude-code", "codex"), ("codex", "claude-code")])
def test_an_interrupted_turn_reaches_another_clients_brief(machine, one, other):
    for client in (one, other):
        connect(machine, client, "--capture")
    machine.sit_at(one, "Empty the heron folder.", shell(one, "rm -rf heron", asks_leave=True), does=["interrupt"])
    assert "Empty the heron folder." in machine.ask(other, "Hello.")[0]


@pytest.mark.parametrize("client", RUNS_FREELY)
def test_an_error_met_before_brings_what_mended_it(machine, client):
    connect(machine, client, "--capture")
    (machine.project / "fire.sh").write_text(
        "test -f kiln.lock || { echo 'error: the kiln has no lock' >&2; exit 3; }\n"
    )
    steps = [shell(client, command) for command in ("sh fire.sh", "touch kiln.lock", "sh fire.sh")]
    machine.ask(client, "Fire it.", *steps, "Fired.", flags=RUNS_FREELY[client])
    (machine.project / "kiln.lock").unlink()
    *before, after = machine.ask(client, "Once more.", steps[0], "It failed.", flags=RUNS_FREELY[client])
    assert "This Error Before" not in "".join(before)
    assert "made it pass: touch kiln.lock" in after.partition("This Error Before")[2]


@pytest.mark.parametrize("client", RUNS_FREELY)
def test_a_memory_that_names_a_command_comes_with_that_command(machine, client):
    connect(machine, client)
    MemKraft(machine.memory).memory_save("`touch kiln.lock` also stops the cron.", scope="shop", evidence="Seen.")
    twice = [shell(client, "touch kiln.lock")] * 2
    *_, last = machine.ask(client, "Lock it.", *twice, "Locked.", flags=RUNS_FREELY[client])
    assert last.count("Saved About This File or Command") == 1


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_the_server_quotes_earlier_talk_and_is_not_listed_as_a_tool(machine, client):
    connect(machine, client, "--capture")
    hooks = machine.home / {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}[client]
    assert json.loads(hooks.read_text())["hooks"]["UserPromptSubmit"][0]["hooks"][0]["type"] == "mcp_tool"
    machine.ask(client, "Why does the heron export skip refunds?", "The heron export skips refunds since the audit.")
    machine.ask(client, "Name the newest invoice template.", "It is the blue one.")  # the brief shows this one
    first = machine.ask(client, 'Does the "heron" export\nstill skip refunds?')[0]
    assert "since the audit" in first.partition("Said in Earlier Conversations")[2]
    assert "memkraft__hook" not in first
    assert "prompt in shop" in machine.memkraft("told")


@pytest.mark.parametrize(("client", "again"), [("claude-code", ["--continue"]), ("codex", ["resume", "--last"])])
def test_a_resume_gets_only_what_is_new(machine, client, again):
    connect(machine, client, "--capture")
    MemKraft(machine.memory).memory_save(**SAVE)
    machine.ask(client, "Hello.", "Hello.")
    MemKraft(machine.memory).memory_save("Invoices are numbered by year.", scope="shop", evidence="Seen.")
    (resumed,) = machine.ask(client, "Go on.", "Done.", flags=again)
    assert resumed.count(DECISION) == resumed.count("numbered by year") == 1


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_a_brief_in_russian_arrives_whole_and_is_copied_nowhere(machine, client):
    connect(machine, client)
    memory = machine.fill_in_russian()
    (request,) = machine.ask(client, "Hello.")
    (given,) = memory.told(scope="shop")
    assert len(given["text"].encode()) > 10_000
    assert json.dumps(given["text"].strip(), ensure_ascii=False)[1:-1] in request
    assert not list(machine.folder.rglob("hook_outputs"))


@pytest.mark.parametrize("is_served", [True, False], ids=["served", "commands"])
@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_each_subagent_and_its_parent_is_told_once(machine, client, is_served):
    if not is_served:  # setup cannot learn the client's version
        (machine.folder / "bin" / CLIENTS[client].program).unlink()
    connect(machine, client)
    MemKraft(machine.memory).memory_save("`touch kiln.lock` also stops the cron.", scope="shop", evidence="Seen.")
    twice = [shell(client, "touch kiln.lock")] * 2

    def delegate(name):
        if client == "codex":
            spawn = {
                "tool": "spawn_agent",
                "namespace": "collaboration",
                "input": {"task_name": name, "message": "Go."},
            }
            return [spawn, {"tool": "wait_agent", "namespace": "collaboration", "input": {}}]
        task = {"description": name, "prompt": "Go.", "subagent_type": "general-purpose", "run_in_background": False}
        return [{"tool": "Agent", "input": task}]

    steps = [*delegate("one"), *delegate("two"), *twice, "Locked."]
    requests = machine.ask(client, "Lock it.", *steps, flags=RUNS_FREELY[client], subagent_steps=[*twice, "Done."] * 2)
    counts = {True: [], False: []}
    for request in requests:
        counts[bool(re.search(SUBAGENTS_BRIEF, request.encode()))].append(request.count("Saved About This File"))
    assert counts[True] == [0, 1, 1] * 2
    assert counts[False][-3:] == [0, 1, 1]


def test_the_edit_of_a_large_file_brings_its_memory(machine):
    connect(machine, "claude-code")
    file = machine.project / "glazes.csv"
    file.write_text("celadon\n" + "ash,clay,flint\n" * 400_000)
    MemKraft(machine.memory).memory_save("glazes.csv is generated.", scope="shop", evidence="Seen.")
    hooks = machine.home / ".claude/settings.json"
    hooks.write_text(hooks.read_text().replace("|Read|", "|"))  # or the read, which must come first, would bring it
    read = {"tool": "Read", "input": {"file_path": str(file), "limit": 1}}
    edit = {"tool": "Edit", "input": {"file_path": str(file), "old_string": "celadon", "new_string": "tenmoku"}}
    requests = machine.ask("claude-code", "Change it.", read, edit, "Changed.", flags=["--allowedTools=Edit"])
    assert file.read_text().startswith("tenmoku")
    assert [request.count("Saved About This File") for request in requests] == [0, 0, 1]


def test_an_error_behind_a_pipe_reaches_the_server(machine):
    connect(machine, "claude-code", "--capture")
    (machine.project / "fire.sh").write_text("test -f kiln.lock || { echo 'error: the kiln has no lock'; exit 3; }\n")
    steps = [shell("claude-code", command) for command in ("sh fire.sh", "touch kiln.lock", "sh fire.sh")]
    machine.ask("claude-code", "Fire it.", *steps, "Fired.", flags=RUNS_FREELY["claude-code"])
    (machine.project / "kiln.lock").unlink()
    piped = shell("claude-code", "sh fire.sh | tail -3")
    assert "This Error Before" in machine.ask("claude-code", "Again.", piped, flags=RUNS_FREELY["claude-code"])[-1]


def test_opencode_is_captured_from_the_database_that_its_variable_names(machine):
    machine.env["OPENCODE_DB"] = "work.sqlite"
    connect(machine, "opencode", "--capture")
    machine.ask("opencode", "Our staging database is called heron.", "Noted.")
    assert record(machine)[-1] == ("assistant", "Noted.")


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_what_is_learned_after_one_conversation_opens_the_next(machine, client):
    connect(machine, client, "--learn")
    learned = [{"text": "Fire the kiln with propane only.", "quote": "never wood in the kiln", "always": True}]
    # The scripted model stays up until the client's own run of it has been stored.
    script = 'folder=$1; shift; "$@"; for _ in $(seq 600); do ls "$folder"/memories/*/*.md && break; sleep 0.1; done'
    words = [real.program(client), *real.ASK[client], "Propane, never wood in the kiln."]
    command = ["sh", "-c", script, "sh", str(machine.memory), *words]
    requests = machine._run(command, ["Fine.", json.dumps(learned)], is_model_run=True)
    assert "user: Propane, never wood in the kiln." in requests[-1]
    assert len(MemKraft(machine.memory).episode_list()) == 1
    assert learned[0]["text"] in machine.ask(client, "Hello.")[0]
