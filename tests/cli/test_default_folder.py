"""Which memory `setup` and the other commands use when no folder is named."""

import json
import os

import pytest

from memkraft import MemKraft
from memkraft.cli import main
from memkraft.connect import targets
from memkraft.talk.clients.known import CLIENTS

SAVE = ("save", "Deploys go out on Tuesdays.", "--evidence", "Decided", "--scope", "shop")
CONNECTED = [name for name, client in CLIENTS.items() if client.user_files]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    (tmp_path / "shop/src").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    for target in (targets.Program, targets.Gateway):
        monkeypatch.setattr(target, "call", lambda *_: "")

    def run(*words, status=0):
        code = main(list(map(str, words)))
        output = "".join(capsys.readouterr())
        assert code == status, output
        return output

    return run


def saved(folder):
    return len(list(folder.glob("memories/shop/*.md")))


def test_until_a_client_is_set_up_the_folder_is_here(run, tmp_path):
    run(*SAVE)
    assert saved(tmp_path / "shop/memory") == 1


@pytest.mark.parametrize("flags", [(), ("--project",)])
def test_setup_puts_the_memory_in_the_home_folder_and_commands_follow(run, private_home, flags):
    run("setup", "claude-code", *flags), run(*SAVE), run("pause")
    home = private_home / "memkraft-memory"
    assert saved(home) == 1 and MemKraft(home).status()["paused"] == ["*"]
    run("setup", "claude-code", "--remove", *flags), run("forget", "--scope", "shop", "--yes")
    assert saved(home) == 0 and not os.path.exists("memory")
    assert MemKraft().base_dir.name == "memory"


@pytest.mark.parametrize("client", CONNECTED)
def test_a_folder_that_was_named_once_is_kept_and_shared(run, tmp_path, client):
    folder = tmp_path / "my notes"
    run("--dir", folder, "setup", client), run(*SAVE)
    assert saved(folder) == 1
    assert str(folder) in run("setup", client) and str(folder) in run("setup", "codex")


def test_a_projects_folder_holds_below_it_and_nowhere_else(run, tmp_path, monkeypatch):
    run("--dir", "notes", "setup", "codex", "--project")
    assert "memkraft-memory" in run("setup", "cursor", "--dry-run")
    for place in ("shop/src", ""):
        monkeypatch.chdir(tmp_path / place)
        run(*SAVE)
    assert saved(tmp_path / "shop/notes") == saved(tmp_path / "memory") == 1


@pytest.mark.parametrize("other", ["client", "here", "plugin"])
def test_two_memories_are_both_named_and_neither_is_used(run, tmp_path, private_home, other):
    second = {"client": tmp_path / "two", "here": tmp_path / "shop/memory", "plugin": private_home / "memkraft-memory"}
    run("--dir", tmp_path / "one", "setup", "codex")
    if other == "client":
        run("--dir", second[other], "setup", "cursor")
    elif other == "here":
        MemKraft().init()
    else:
        (private_home / ".claude").mkdir()
        (private_home / ".claude/settings.json").write_text('{"enabledPlugins": {"memkraft@memkraft": true}}')
    for words in (SAVE, ["pause"], ["forget", "--scope", "shop", "--yes"]):
        said = run(*words, status=1)
        assert str(tmp_path / "one") in said and str(second[other]) in said
    run("--dir", second[other], *SAVE)
    assert (saved(tmp_path / "one"), saved(second[other])) == (0, 1)


def test_a_teammates_folder_is_not_ours(run, tmp_path):
    entry = {"command": "memkraft", "args": ["mcp", "--dir", str(tmp_path / "home/ann/memory")]}
    (tmp_path / "shop/.mcp.json").write_text(json.dumps({"mcpServers": {"memkraft": entry}}))
    run(*SAVE), run("setup", "claude-code", "--project")
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("client", [name for name in CONNECTED if CLIENTS[name].gateway_entry])
def test_with_a_gateway_a_pause_reaches_its_hooks_and_no_folder_stands_in(run, client):
    gateway = ("--url", "http://127.0.0.1:9/mcp", "--token-env", "TEAM_TOKEN")
    run("setup", client, *gateway), run("pause")
    assert "Resumed" in run("resume", *gateway)
    assert gateway[1] in run(*SAVE, status=1) and not os.path.exists("memory")
