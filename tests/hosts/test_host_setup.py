"""`setup`, `setup --remove` and `doctor` for the chat hosts."""

import json

import pytest

from memkraft.cli import main
from memkraft.connect import json_edit
from memkraft.connect.hosts import HOSTS
from memkraft.markdown import yaml_subset

COMMENTED = """\
# My settings
model: &model
  default: big   # the good one
memory:
    # Notes of its own
    memory_enabled: true
    provider: honcho
    nudge_interval: 10

# The agent
agent:
  personalities:
    pirate: |
      memory: arr
      disabled_toolsets: none
  disabled_toolsets: [browser]
"""
JSON = '{\n  // mine\n  "session": {"dmScope": "main"},\n  "gateway": {"port": 1}\n}\n'
SETTINGS = [
    ("hermes", ""),
    ("hermes", COMMENTED),
    ("hermes", COMMENTED.replace("\n", "\r\n")),
    ("hermes", "---\nmemory: {provider: mem0}\nagent: {disabled_toolsets: []}\n"),
    ("openclaw", ""),
    ("openclaw", JSON),
]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    path = HOSTS[name].config()
    if text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return path


def read(name):
    text = HOSTS[name].config().read_text()
    if name == "openclaw":
        return json.loads(json_edit.plain(text))
    return yaml_subset.value("", text.replace("---", "").replace("&model", "").splitlines())


@pytest.mark.parametrize(("name", "text"), SETTINGS)
def test_setup_closes_the_leaks_says_so_and_is_undone(name, text, capsys):
    path = write(name, text)
    assert main(["setup", name]) == 0
    settings, said = read(name), capsys.readouterr().out
    if name == "hermes":
        closed = {"provider": "memkraft", "memory_enabled": False, "user_profile_enabled": False}
        assert settings["memory"].items() >= closed.items()
        assert settings["agent"]["disabled_toolsets"] == ["browser"] * ("browser" in text) + ["session_search"]
        assert "memory.user_profile_enabled" in said
    else:
        assert settings["session"]["dmScope"] == "per-channel-peer"
        assert settings["tools"]["sessions"]["visibility"] == "self"
        assert "allow" not in settings["plugins"]
        assert "session.dmScope" in said
    once = path.read_bytes()
    assert main(["setup", name, "--learn"]) == 0
    assert path.read_bytes() == once
    assert main(["setup", name, "--remove"]) == 0
    assert (path.read_bytes() if path.exists() else b"") == text.encode()
    assert not HOSTS[name].plugin().exists()


def test_lists_as_hermes_writes_them_are_extended():
    write("hermes", "agent:\n  disabled_toolsets:\n  - browser\n  - web\n  max_turns: 9\nmemory:\nlast: 1")
    assert main(["setup", "hermes"]) == 0
    assert read("hermes")["agent"] == {"disabled_toolsets": ["browser", "web", "session_search"], "max_turns": 9}
    assert read("hermes")["last"] == 1


def test_remove_keeps_what_the_user_has_changed_since():
    path = write("openclaw", '{"plugins": {"allow": ["telegram"]}, "tools": {"allow": ["read"]}}')
    assert main(["setup", "openclaw"]) == 0
    settings = read("openclaw")
    assert settings["tools"]["allow"] == ["read", "memkraft"]
    settings["plugins"]["allow"].append("slack")
    settings["session"]["dmScope"] = "per-peer"
    path.write_text(json.dumps(settings))
    assert main(["setup", "openclaw", "--remove"]) == 0
    kept = {"plugins": {"allow": ["telegram", "slack"]}, "tools": {"allow": ["read"]}}
    assert read("openclaw") == kept | {"session": {"dmScope": "per-peer"}}


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("hermes", "memory: [a\n", []),
        ("hermes", "memory: *shared\n", []),
        ("hermes", "memory: &shared\n  provider: x\n", []),
        ("hermes", '{"memory": {}}\n', []),
        ("hermes", "agent:\n  disabled_toolsets: web\n", []),
        ("openclaw", "{session: {}}", []),
        ("openclaw", '{"session": 1}', []),
        ("openclaw", '{"session": null}', []),
        ("openclaw", "{}", ["--project"]),
        ("hermes", COMMENTED, ["--read-only"]),
        ("hermes", COMMENTED, ["--learn", "'unclosed"]),
    ],
)
def test_what_setup_cannot_do_is_refused_and_changes_nothing(name, text, flags, private_home, capsys):
    path = write(name, text)
    assert main(["--json", "setup", name, *flags]) == 1
    assert json.loads(capsys.readouterr().out)["error"]["code"] != "internal"
    assert [file for file in private_home.rglob("*") if file.is_file()] == [path]
    assert path.read_text() == text


def test_a_dry_run_changes_nothing(private_home, capsys):
    assert main(["setup", "hermes", "--dry-run"]) == 0
    assert "session_search" in capsys.readouterr().out
    assert list(private_home.iterdir()) == []


def test_chats_get_a_folder_apart_from_the_coding_clients(private_home, capsys):
    assert main(["setup", "hermes"]) == main(["setup", "openclaw"]) == 0
    assert main(["channel", "members", "telegram:-5", "telegram:1"]) == 0
    assert list((private_home / "memkraft-chats").rglob("*.md"))
    assert main(["setup", "cursor"]) == 0
    assert main(["pause"]) == 1
    capsys.readouterr()
    assert main(["--json", "--dir", str(private_home / "memkraft-chats"), "doctor"]) == 0
    connected = {one["name"]: one["memory"] for one in json.loads(capsys.readouterr().out)["connected"]}
    chats, code = (str((private_home / name).resolve()) for name in ("memkraft-chats", "memkraft-memory"))
    assert connected == {"cursor": code, "hermes": chats, "openclaw": chats}


def test_doctor_names_a_leak_that_is_open_again(capsys):
    assert main(["setup", "hermes"]) == 0
    capsys.readouterr()
    assert main(["doctor"]) == 0
    assert "hermes" in capsys.readouterr().out
    path = HOSTS["hermes"].config()
    path.write_text(path.read_text().replace("user_profile_enabled: false", "user_profile_enabled: true"))
    assert main(["doctor"]) == 1
    assert "user_profile_enabled" in capsys.readouterr().out
    assert main(["setup", "hermes"]) == main(["doctor"]) == 0
