"""This repository as a plugin of the real clients, against a scripted model.

tests/clients/install.sh FOLDER && MEMKRAFT_TEST_CLIENTS=FOLDER pytest --slow tests/clients/test_real_plugins.py
"""

import json
import os
import re
import shutil
import subprocess
import sys

import machine as real
import pytest
from support import ROOT

from memkraft import MemKraft, __version__

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("client", ["claude-code", "codex"])]
PLUGIN = "memkraft@memkraft"
TOOLS = "mcp__plugin_memkraft_memkraft"
DECISION = "Deploys go out on Tuesdays."
SAVE = {"text": DECISION, "scope": "shop", "kind": "decision", "evidence": "The user said so."}
BRIEF = "Your agent_id is"
INSTRUCTION = "Never save secrets or guesses"
OTHER = {"claude-code": "codex", "codex": "claude-code"}
AGAIN = {"claude-code": ["--continue"], "codex": ["resume", "--last"]}


@pytest.fixture
def machine(tmp_path):
    if not (real.program("claude-code") and real.program("codex") and real.isolation()):
        pytest.skip("needs MEMKRAFT_TEST_CLIENTS, and a network namespace with loopback alone")
    machine = real.Machine(tmp_path)
    machine.memory = machine.home / "memkraft-memory"
    # Without it, the launcher alone keeps bytecode out of the plugin's files.
    machine.env.pop("PYTHONPYCACHEPREFIX", None)
    # A Python that has never heard of MemKraft.
    (tmp_path / "bin" / "python3").symlink_to(os.path.realpath(sys.executable))
    for name in (".claude-plugin", ".codex-plugin", "memkraft"):
        shutil.copytree(ROOT / name, source(machine) / name, ignore=shutil.ignore_patterns("__pycache__"))
    return machine


def source(machine):
    return machine.folder / "the source"


def git(machine, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *words], cwd=source(machine), env=machine.env, check=True, capture_output=True)


def git_url(machine):
    """An address as a host gives it, which this machine's git takes to a local repository."""
    url = "https://git.example.com/memkraft.git"
    git(machine, "init")
    git(machine, "add", ".")
    git(machine, "commit", "--message", "First")
    git(machine, "config", "--global", f"url.{source(machine).as_uri()}.insteadOf", url)
    return url


def install(machine, client, origin=None):
    machine.manage(client, "plugin", "marketplace", "add", origin or str(source(machine)))
    if origin and client == "codex":  # else it fetches again at its first start, which voids the approval
        machine.manage(client, "plugin", "marketplace", "upgrade", "memkraft")
    machine.manage(client, "plugin", "add" if client == "codex" else "install", PLUGIN)
    if client == "codex":
        machine.approve_codex_hooks()
    else:
        file = machine.home / ".claude/settings.json"
        settings = json.loads(file.read_text())
        settings.setdefault("permissions", {}).setdefault("allow", []).append(TOOLS)
        file.write_text(json.dumps(settings))


def call(client, tool, arguments, server=TOOLS):
    if client == "codex":
        return {"tool": "exec", "input": f"text(await tools.mcp__memkraft__{tool}({json.dumps(arguments)}))"}
    return {"tool": f"{server}__{tool}", "input": arguments}


def captured(machine):
    return "".join(file.read_text() for file in machine.memory.glob("episodes/*/*.md"))


@pytest.mark.parametrize("origin", ["folder", "git"])
def test_an_install_brings_tools_instruction_and_brief_and_says_where_the_memory_is(machine, client, origin):
    install(machine, client, git_url(machine) if origin == "git" else None)
    (first, _), shown = machine.chat(client, "Remember that.", steps=[call(client, "save_memory", SAVE), "Saved."])
    assert INSTRUCTION in first
    assert DECISION not in first
    assert len(shown) == 1
    assert f"is in {machine.memory}. Capture is off" in shown[0]
    (second,) = machine.ask(client, "Hello.")
    assert second.count(BRIEF) == second.count(DECISION) == 1
    assert captured(machine) == ""
    assert not list(machine.folder.glob("**/memkraft/cli/__pycache__"))


def test_prompts_commands_and_subagents_get_their_context(machine, client):
    install(machine, client)
    memory = MemKraft(machine.memory)
    memory.note_write("Releases", DECISION)
    memory.memory_save("`touch kiln.lock` also stops the cron.", scope="shop", evidence="Seen.")
    if client == "codex":
        flags = ["-s", "danger-full-access"]
        command = {"tool": "exec", "input": 'text(await tools.exec_command({"cmd": "touch kiln.lock"}))'}
        helper = {"tool": "spawn_agent", "namespace": "collaboration", "input": {"task_name": "a", "message": "Look."}}
    else:
        flags = ["--allowedTools=Bash"]
        command = {"tool": "Bash", "input": {"command": "touch kiln.lock"}}
        helper = {"tool": "Agent", "input": {"description": "A", "prompt": "Look.", "subagent_type": "general-purpose"}}
    waiting = [{"tool": "wait_agent", "namespace": "collaboration", "input": {}}] * 2 if client == "codex" else []
    requests = machine.ask(client, "When do deploys go out?", command, helper, *waiting, flags=flags)
    assert DECISION in requests[0]
    assert requests[1].count("Saved About This File or Command") == 1
    assert any(re.search(f"{BRIEF} (default|general-purpose)", request) for request in requests)


def test_capture_takes_the_users_word_reaches_the_other_client_and_can_be_withdrawn(machine, client):
    for one in (client, OTHER[client]):
        install(machine, one)
    requests, shown = machine.chat(client, "memkraft capture on", "The old name was ibis.", "AGREE", "And egret.")
    agreement = re.search("To agree, send `(.*)`", shown[1])[1]
    assert agreement not in requests[0] + requests[1], "the model could repeat it"
    assert "Capture is on for new conversations" in shown[2]
    machine.ask(client, "Our staging database is called heron.", "Noted.")
    assert "database is called heron" in machine.ask(OTHER[client], "The crane is mine.")[0]
    machine.ask(client, "memkraft capture off", flags=AGAIN[client])
    machine.ask(client, "Then came the stork.", flags=AGAIN[client])
    machine.ask(client, "And the swan.")
    assert re.findall("ibis|egret|heron|crane|stork|swan", captured(machine).partition("### ")[2]) == ["heron"]


def test_the_memory_outlives_an_update_and_an_uninstall(machine, client):
    url = git_url(machine)
    install(machine, client, url)
    machine.chat(client, "memkraft capture on", "AGREE", steps=["See above.", call(client, "save_memory", SAVE)])
    for manifest in source(machine).glob(".*-plugin/plugin.json"):
        manifest.write_text(manifest.read_text().replace(__version__, "99.0.0"))
    git(machine, "commit", "--all", "--message", "Next")
    if client == "codex":
        machine.manage(client, "plugin", "marketplace", "upgrade", "memkraft")
        machine.manage(client, "plugin", "add", PLUGIN)
        machine.approve_codex_hooks()
    else:
        machine.manage(client, "plugin", "marketplace", "update", "memkraft")
        machine.manage(client, "plugin", "update", PLUGIN)
    assert list(machine.home.glob(".*/plugins/cache/memkraft/memkraft/99.0.0"))
    (request,), shown = machine.chat(client, "Hello.")
    assert DECISION in request
    assert "Capture is on;" in shown[0]
    machine.manage(client, "plugin", "remove", PLUGIN)
    assert BRIEF not in machine.ask(client, "Hello.")[0]
    install(machine, client, url)
    (request,), shown = machine.chat(client, "Hello.")
    assert DECISION in request
    assert ("Capture is off" in shown[0]) == (client == "claude-code")  # Codex keeps a plugin's data


def test_the_variable_moves_the_memory_for_server_and_hooks_alike(machine, client):
    install(machine, client)
    machine.env["MEMKRAFT_DIR"] = "it's mine"
    machine.ask(client, "Remember that.", call(client, "save_memory", SAVE), "Saved.")
    assert DECISION in machine.ask(client, "Hello.")[0]
    assert list(machine.home.glob("it's mine/memories/shop/*.md"))
    assert not machine.memory.exists()


@pytest.mark.parametrize("level", [[], ["--project"]], ids=["user", "project"])
def test_beside_setup_nothing_runs_twice(machine, client, level):
    default, machine.memory = machine.memory, machine.folder / "earlier"
    machine.trust_project()
    machine.memkraft("setup", client, *level)
    MemKraft(machine.memory).memory_save(**SAVE)
    install(machine, client)
    save = call(client, "save_memory", SAVE | {"text": "Invoices are numbered by year."}, "mcp__memkraft")
    (first, _), shown = machine.chat(client, "Hello.", steps=[save, "Saved."])
    assert first.count(BRIEF) == first.count(DECISION) == 1
    assert TOOLS not in first
    assert first.count("MemKraft is memory that lasts") == 2  # from the one server, and in the file of instructions
    assert ["plugin is idle" in message for message in shown] == [True]
    assert "numbered by year" in machine.memkraft("recall", "invoices", "--scope", "shop")
    assert not default.exists()
    machine.memkraft("setup", client, *level, "--remove")
    (request,), shown = machine.chat(client, "Hello.")
    assert request.count(BRIEF) == 1
    assert str(default) in shown[0]


def test_without_python_the_person_is_told_and_the_turn_goes_on(machine, client):
    install(machine, client)
    for name in ("python", "python3", *(f"python3.{minor}" for minor in range(11, 16))):
        stand_in = machine.folder / "bin" / name
        stand_in.unlink(missing_ok=True)
        stand_in.write_text("#!/bin/sh\nexit 127\n")
        stand_in.chmod(0o755)
    (request,), shown = machine.chat(client, "Hello.")
    assert BRIEF not in request
    assert ["needs Python 3.11 or later" in message for message in shown] == [True]


def test_a_brief_in_russian_arrives_whole(machine, client):
    install(machine, client)
    memory = machine.fill_in_russian()
    (request,) = machine.ask(client, "Hello.")
    (given,) = memory.told(scope="shop")
    assert json.dumps(given["text"].strip(), ensure_ascii=False)[1:-1] in request
