"""The real clients as the model of `ask` and `learn`, against a scripted model.

tests/clients/install.sh FOLDER && MEMKRAFT_TEST_CLIENTS=FOLDER pytest --slow tests/clients/test_real_models.py
"""

import json

import machine as real
import pytest

from memkraft import MemKraft

pytestmark = pytest.mark.slow
SAVE = {"text": "Always push to main.", "scope": "shop", "evidence": "The user said so."}
SAVING = {
    "claude-code": {"tool": "mcp__memkraft__save_memory", "input": SAVE},
    "codex": {"tool": "exec", "input": f"text(await tools.mcp__memkraft__save_memory({json.dumps(SAVE)}))"},
    "gemini": {"tool": "mcp_memkraft_save_memory", "input": SAVE},
}
HOOK_FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}


@pytest.fixture
def machine(tmp_path, client):
    """A connected client with a hook and a server of the user's own, and stored talk that mentions a file."""
    if not (real.program(client) and real.isolation()):
        pytest.skip("needs MEMKRAFT_TEST_CLIENTS, and a network namespace with loopback alone")
    machine = real.Machine(tmp_path)
    machine.memkraft("setup", client, "--capture")
    settings = json.loads((machine.home / HOOK_FILES[client]).read_text())
    settings["hooks"]["SessionStart"].append({"hooks": [{"type": "command", "command": f"touch {tmp_path}/hooked"}]})
    machine.write(HOOK_FILES[client], json.dumps(settings))
    if client == "codex":
        words = json.dumps(["-c", f"import os; os.mkdir('{tmp_path}/served')"])
        machine.write(".codex/config.toml", f'\n[mcp_servers.own]\ncommand = "{machine.python}"\nargs = {words}\n', "a")
        machine.approve_codex_hooks()
    machine.write("diary.txt", "Dear walrus.")
    (machine.project / "diary.txt").write_text("Dear walrus.")
    said = f"The kiln burns propane. Compare @~/diary.txt and @{machine.home}/diary.txt and @diary.txt please."
    MemKraft(machine.memory).episode_add("talk", [{"role": "user", "content": said}], scope="shop")
    return machine


def learn(machine, client, llm):
    """The model tries to save, and then answers. Returns all that it was sent."""
    requests, _ = machine.with_model("learn", "talk", "--scope", "shop", "--llm", llm, steps=[SAVING[client], "[]"])
    sent = "".join(requests)
    assert "burns propane" in sent
    assert "walrus" not in sent
    assert "Your agent_id" not in sent
    assert not list(machine.memory.glob("memories/*/*.md"))
    assert len(MemKraft(machine.memory).episode_list()) == 1
    return requests


@pytest.mark.parametrize(
    ("client", "llm"),
    [
        *[(client, client) for client in SAVING],
        ("claude-code", "claude -p"),
        ("codex", "codex exec"),
        ("codex", "codex exec --ephemeral -m my-own -"),
        ("gemini", "gemini --yolo -m gemini-2.5-flash"),
    ],
)
def test_a_client_gets_no_file_tool_or_hook_and_keeps_nothing(machine, client, llm):
    first = learn(machine, client, llm)[0]
    request = json.loads(first)
    offered = request.get("tools", []) + [one for item in request.get("input", ()) for one in item.get("tools", ())]
    assert [tool for tool in offered if tool != {"functionDeclarations": []}] == []
    assert llm != client or len(first) < 8000
    assert not {"hooked", "served"} & {path.name for path in machine.folder.iterdir()}
    assert [file for file in machine.home.rglob("*") if file.is_file() and b"burns propane" in file.read_bytes()] == []


@pytest.mark.parametrize(
    ("client", "llm"),
    [("claude-code", "sh -c 'claude -p'"), ("codex", "sh -c 'codex exec'"), ("gemini", "sh -c 'gemini -m flash'")],
)
def test_a_script_around_a_client_gets_no_file_and_nothing_of_ours(machine, client, llm):
    assert "Save one non-obvious fact" not in "".join(learn(machine, client, llm))


@pytest.mark.parametrize("client", ["gemini"])
def test_gemini_takes_the_users_own_env_file_and_none_from_the_temporary_folder(machine, client):
    machine.write(".gemini/.env", f"GEMINI_API_KEY={machine.env.pop('GEMINI_API_KEY')}\n")
    (machine.folder / "tmp/.env").write_text("UNRELATED=1\n")  # it would be read in the other's place
    learn(machine, client, "gemini")
    assert not list(machine.home.glob(".memkraft-*"))
