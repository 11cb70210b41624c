"""The plugin's files and its launcher, with no client."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT
from transcript_kit import claude, lines, write

from memkraft import MemKraft, __version__
from memkraft.connect.registered import registration
from memkraft.talk import messages
from memkraft.talk.clients.known import CLIENTS
from memkraft.tools.table import INSTRUCTIONS, TOOLS

FOLDERS = {"claude-code": ".claude-plugin", "codex": ".codex-plugin"}
LAUNCHER = ".claude-plugin/run.sh"
SHELL = shutil.which("sh")
posix = pytest.mark.skipif(sys.platform == "win32", reason="the plugin needs a POSIX shell")


def read(name):
    return json.loads((ROOT / name).read_text())


@pytest.mark.parametrize("folder", FOLDERS.values())
def test_a_manifest_has_the_packages_version(folder):
    assert read(f"{folder}/plugin.json")["version"] == __version__


@pytest.mark.parametrize("client", FOLDERS)
def test_the_hooks_are_those_of_the_clients_record(client):
    wanted = {}
    for name, event in CLIENTS[client].events.items():
        jobs = ["welcome", event.hook] if name == "SessionStart" else [event.hook]
        commands = [f'sh "${{CLAUDE_PLUGIN_ROOT}}/{LAUNCHER}" {client} {job}' for job in jobs]
        hooks = [{"type": "command", "command": one, "timeout": event.timeout, **event.settings} for one in commands]
        wanted[name] = [{"hooks": hooks} | ({"matcher": event.matcher} if event.matcher else {})]
    assert read(read(f"{FOLDERS[client]}/plugin.json")["hooks"]) == {"hooks": wanted}


def test_codex_passes_the_server_every_variable_that_opens_a_memory():
    passed = read(read(".codex-plugin/plugin.json")["mcpServers"])["mcpServers"]["memkraft"]["env_vars"]
    wanted = ["DIR", "CACHE_DIR", "EMBED_URL", "EMBED_MODEL", "EMBED_KEY", "MODEL_RUN"]
    wanted += ["EMBED_QUERY_PREFIX", "EMBED_PASSAGE_PREFIX"]
    assert {f"MEMKRAFT_{name}" for name in wanted} <= set(passed)


def hooks_with(hook):
    return json.dumps({"hooks": {"SessionStart": [{"matcher": "startup|resume|clear|compact", "hooks": [hook]}]}})


SERVER = json.dumps({"mcpServers": {"memkraft": {"command": "/env/bin/memkraft", "args": ["mcp"]}}})
HOOKS = hooks_with({"type": "command", "command": "env PYTHONPATH=/src python -P -m memkraft hook session-start"})
REGISTRATIONS = [
    ("claude-code", "~/.claude.json", SERVER),
    ("claude-code", "~/.claude.json", '{"projects": {PROJECT: ' + SERVER + "}}"),
    ("claude-code", "~/.claude/settings.json", HOOKS),
    ("claude-code", ".mcp.json", '{"mcpServers": {"memkraft": {"type": "http", "url": "https://example.com/mcp"}}}'),
    ("claude-code", ".claude/settings.json", HOOKS),
    ("codex", "~/.codex/config.toml", '[mcp_servers.memkraft]\ncommand = "memkraft"\n'),
    ("codex", "~/.codex/hooks.json", HOOKS),
    ("codex", ".codex/config.toml", '[mcp_servers.memkraft]\nurl = "https://example.com/mcp"\n'),
    ("codex", ".codex/hooks.json", hooks_with({"command": "/env/bin/memkraft hook session-start"})),
]


@pytest.mark.parametrize(("client", "name", "text"), REGISTRATIONS)
def test_a_registration_is_found_from_inside_the_project_and_for_its_client_only(tmp_path, client, name, text):
    project = tmp_path.resolve()
    file = write(project / os.path.expanduser(name), text.replace("PROJECT", json.dumps(str(project))))
    found = {one: registration(CLIENTS[one], str(project / "src")) for one in FOLDERS}
    assert found == dict.fromkeys(FOLDERS) | {client: file}


def test_other_settings_are_no_registration(tmp_path, private_home, monkeypatch):
    write(tmp_path / ".mcp.json", "{broken")
    write(private_home / ".claude.json", '{"projects": {"/elsewhere": ' + SERVER + "}}")
    write(tmp_path / ".claude/settings.json", '{"enabledPlugins": {"memkraft@memkraft": true}}')
    assert registration(CLIENTS["claude-code"], str(tmp_path)) is None
    write(private_home / ".codex/hooks.json", HOOKS)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "another"))
    assert registration(CLIENTS["codex"], str(private_home / "shop")) is None


class Plugin:
    """Runs the launcher as Claude Code does, with one Python on the PATH."""

    def __init__(self, folder, home):
        self.project = folder / "shop"
        self.programs = folder / "bin"
        self.memory = home / "memkraft-memory"
        self.project.mkdir()
        self.programs.mkdir()
        (self.programs / "python3").symlink_to(os.path.realpath(sys.executable))
        self.env = {"HOME": str(home), "PATH": str(self.programs), "CLAUDE_PLUGIN_DATA": str(folder / "data")}
        self.env["PYTHONPYCACHEPREFIX"] = os.environ.get("PYTHONPYCACHEPREFIX", str(folder.parent / "bytecode"))

    def run(self, job, text):
        command = [SHELL, ROOT / LAUNCHER, "claude-code", job]
        return subprocess.run(command, input=text, cwd=self.project, env=self.env, capture_output=True, text=True)

    def hook(self, job, session="s1", **payload):
        place = {"session_id": session, "cwd": str(self.project), "transcript_path": f"{self.project}/{session}.jsonl"}
        done = self.run(job, json.dumps(place | payload))
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout or "{}")

    def send(self, prompt, session="s1"):
        return self.hook("prompt", session, prompt=prompt).get("systemMessage", "")

    def agree(self):
        return self.send(self.send("memkraft capture on").split("`")[-2])

    def talk(self, session, source, text):
        self.hook("session-start", session, source=source)
        write(self.project / f"{session}.jsonl", lines([claude(len(text), "user", text, session)]), "a")
        self.hook("stop", session)

    def captured(self):
        return "".join(file.read_text() for file in self.memory.glob("episodes/*/*.local.md"))

    def tools(self):
        done = self.run("mcp", '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}\n')
        return [tool["name"] for tool in json.loads(done.stdout)["result"]["tools"]]

    def replace_python(self, script):
        (self.programs / "python3").unlink()
        if script:
            write(self.programs / "python3", f"#!{SHELL}\n{script}\n").chmod(0o755)


@pytest.fixture
def plugin(tmp_path, private_home):
    return Plugin(tmp_path, private_home)


@posix
@pytest.mark.slow
def test_the_welcome_names_the_folder_and_gives_the_instruction_once(plugin):
    write(plugin.project / "json.py", "raise SystemExit(2)")
    started = plugin.hook("welcome", source="startup")
    assert str(plugin.memory) in started["systemMessage"]
    assert started["hookSpecificOutput"]["additionalContext"] == INSTRUCTIONS
    assert list(plugin.hook("welcome", source="resume")) == ["systemMessage"]


@posix
@pytest.mark.slow
def test_only_the_code_that_the_person_is_shown_turns_capture_on(plugin):
    asked = plugin.hook("prompt", prompt="MemKraft capture on\n")
    agreement = asked["systemMessage"].split("`")[-2]
    assert agreement not in json.dumps(asked["hookSpecificOutput"])
    plugin.send("memkraft capture on 000000")
    plugin.send(f"What does {agreement} do?")
    plugin.send(agreement, "another conversation")
    plugin.hook("tool", prompt=agreement)
    plugin.talk("s2", "startup", "Not yet.")
    assert not plugin.memory.exists()
    assert "Capture is on" in plugin.send(agreement)
    plugin.talk("s3", "startup", "Now.")
    assert "Now." in plugin.captured()


@posix
@pytest.mark.slow
def test_what_was_said_while_capture_was_off_stays_out(plugin):
    plugin.agree()
    plugin.talk("s2", "startup", "A heron.")
    plugin.talk("s2", "resume", "And an egret.")
    assert "Capture is off" in plugin.send("memkraft capture off", "s2")
    plugin.talk("s2", "resume", "A secret, while it is off.")
    plugin.agree()
    plugin.talk("s2", "resume", "A secret, after that one.")
    plugin.talk("s3", "fork", "A secret in a fork.")
    plugin.talk("s4", "clear", "A stork.")
    assert all(bird in plugin.captured() for bird in ("heron", "egret", "stork"))
    assert "secret" not in plugin.captured()


@posix
@pytest.mark.slow
def test_beside_a_registration_it_offers_and_adds_nothing(plugin):
    MemKraft(plugin.memory).memory_save("Deploys go out on Tuesdays.", scope="shop", evidence="Seen.")
    assert plugin.tools() == list(TOOLS)
    assert "Tuesdays" in json.dumps(plugin.hook("session-start"))
    plugin.agree()
    file = write(plugin.project / ".mcp.json", SERVER)
    assert plugin.tools() == []
    assert plugin.hook("session-start") == {}
    assert list(plugin.hook("welcome")) == ["systemMessage"]
    assert str(file) in plugin.send("memkraft capture on")
    plugin.talk("s2", "startup", "A heron.")
    assert plugin.captured() == ""


@posix
def test_it_is_silent_when_the_client_is_the_model_of_ask_or_learn(plugin):
    plugin.env[messages.MODEL_RUN] = "1"
    assert plugin.hook("welcome") == {}


@posix
@pytest.mark.parametrize("text", ["", "[]", "{broken", '{"cwd": "\\u0000", "prompt": 3, "source": []}'])
def test_bad_input_blocks_nothing(plugin, text):
    done = plugin.run("prompt", text)
    assert done.returncode == 0
    assert json.loads(done.stdout or "{}").keys() <= {"systemMessage"}


@posix
def test_a_consent_that_cannot_be_kept_is_reported(plugin):
    plugin.env["CLAUDE_PLUGIN_DATA"] = str(write(plugin.project / "a file", ""))
    assert "hook failed" in plugin.agree()


OLD_PYTHON = 'case "$4" in *print*) echo 3.9 ;; *) exit 1 ;; esac'


@posix
@pytest.mark.parametrize(("script", "found"), [(OLD_PYTHON, "python3 on PATH is 3.9"), ("", "no python3")])
def test_an_old_or_missing_python_is_named_once(plugin, script, found):
    plugin.replace_python(script)
    message = plugin.hook("welcome")["systemMessage"]
    assert "3.11 or later" in message
    assert found in message
    assert plugin.hook("session-start") == plugin.hook("prompt") == plugin.hook("stop") == {}
    server = plugin.run("mcp", "")
    assert (server.returncode, server.stdout, server.stderr) == (1, "", f"{message}\n")


@posix
def test_a_newer_python_beside_an_old_one_is_used(plugin):
    plugin.replace_python(OLD_PYTHON)
    (plugin.programs / "python3.12").symlink_to(os.path.realpath(sys.executable))
    assert plugin.tools() == list(TOOLS)


@posix
def test_a_mac_without_developer_tools_gets_one_message_and_no_dialog(plugin):
    dialog = plugin.project / "dialog"
    plugin.replace_python(f": > '{dialog}'; exit 1")
    write(plugin.programs / "xcode-select", f"#!{SHELL}\nexit 2\n").chmod(0o755)
    assert "no python3" in plugin.hook("welcome")["systemMessage"]
    assert plugin.hook("session-start") == plugin.hook("prompt") == plugin.hook("tool") == {}
    (plugin.project / "python3.12").symlink_to(os.path.realpath(sys.executable))
    plugin.env["PATH"] += f":{plugin.project}"
    assert str(plugin.memory) in plugin.hook("welcome")["systemMessage"]
    assert not dialog.exists()
