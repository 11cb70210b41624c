"""`memkraft setup`, against the temporary home folder that every test gets."""

import json
import os
import random
import shutil
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from machine import editable_install
from support import ROOT, run_cli, snapshot

from memkraft.cli import main
from memkraft.connect import json_edit, targets
from memkraft.connect.registered import dead_registrations
from memkraft.core.rights import Rights
from memkraft.talk.clients import editors
from memkraft.talk.clients.known import CLIENTS
from memkraft.tools import dispatch, protocol

THEIRS = {
    ".json": '\ufeff{\r\n\t"mcpServers": {"other": {"command": "x", "env": {"KEY": "hush"}}},\r\n\t"n": 1.10,\r\n'
    '\t"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo \\u00e9"}]}]}\r\n}',
    ".toml": '# mine\nnote = """\n[mcp_servers.memkraft]\n"""\n\n[mcp_servers.other] # keep\ncommand = "x"',
    ".md": "# My rules\r\n\r\nBe brief.\r\n",
    ".mdc": "---\nalwaysApply: false\n---\nMine.\n",
}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell, modes and links")


def files_of(client, *, project=False):
    files = CLIENTS[client].project_files(os.getcwd()) if project else CLIENTS[client].user_files()
    return files._replace(**{name: Path(path) for name, path in files._asdict().items() if isinstance(path, str)})


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return editable_install(tmp_path_factory.mktemp("python"))


@pytest.fixture
def setup(mk, tmp_path, monkeypatch, capsys, python):
    for name in ("GEMINI_CLI_HOME", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def run(*words, status=0):
        with monkeypatch.context() as patch:
            if words[0] == "gemini":  # it starts only an installed MemKraft
                patch.setattr(sys, "executable", python)
            code = main(["--dir", str(mk.base_dir), "setup", *words])
        output = "".join(capsys.readouterr())
        assert code == status, output
        return output

    return run


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def servers(path):
    text = path.read_text("utf-8-sig")
    return tomllib.loads(text)["mcp_servers"] if path.suffix == ".toml" else json_servers(json.loads(text))


def json_servers(settings):
    (key,) = settings.keys() & {"mcpServers", "mcp", "servers"}
    return settings[key]


def hooks_in(path):
    events = json.loads(path.read_text())["hooks"]
    return {event: [hook for group in groups for hook in group["hooks"]] for event, groups in events.items()}


def hook_line(path):
    return json.loads(path.read_text())["hooks"]["SessionStart"][-1]["hooks"][0]["command"]


@pytest.mark.parametrize("client", [client.name for client in CLIENTS.values() if client.user_files])
@pytest.mark.slow
def test_setup_keeps_the_rest_repeats_and_is_undone_byte_for_byte(setup, mk, private_home, client):
    where = files_of(client)
    for path in filter(None, [where.servers, where.instruction, where.hooks]):
        write(path, THEIRS[path.suffix].replace("mcpServers", CLIENTS[client].servers_key))
    before = snapshot(private_home)
    preview = setup(client, "--dry-run")
    assert "Would update" in preview and "hush" not in preview and snapshot(private_home) == before
    assert "Checked: list_memories works" in setup(client)
    assert servers(where.servers).keys() == {"other", "memkraft"}
    assert str(mk.base_dir) in servers(where.servers)["memkraft"]["command" if client == "opencode" else "args"]
    assert not where.instruction or "save_memory" in where.instruction.read_text()
    assert {change["action"] for change in json.loads(setup(client, "--json"))["changes"]} == {"keep"}
    assert dead_registrations() == []
    for _ in range(2):
        setup(client, "--remove")
        assert snapshot(private_home) == before


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini", "cursor", "vscode"])
def test_a_project_setup_leaves_home_alone_and_no_files_behind(setup, private_home, client):
    setup(client, "--project", "--write-scope", "shop")
    assert "--write-scope=shop" in servers(files_of(client, project=True).servers)["memkraft"]["args"]
    assert "writes only in 'shop'" in files_of(client, project=True).instruction.read_text()
    setup(client, "--project", "--remove")
    assert snapshot(private_home) == snapshot(".") == {}


@pytest.mark.slow
def test_a_new_setup_replaces_ours_and_keeps_what_the_user_added(setup):
    path = files_of("codex").servers
    rest = '\n# theirs\n[profiles.fast]\nmodel = "m"\n'
    ours = '[mcp_servers."memkraft"]\ncommand = "old"\ntool_timeout_sec = 5\n\n[mcp_servers.memkraft.env]\nA = "1"\n'
    write(path, ours + rest)
    setup("codex", "--read-only")
    entry = servers(path)["memkraft"]
    assert (entry["tool_timeout_sec"], entry["env"]["A"], entry["args"][-1]) == (5, "1", "--read-only")
    assert path.read_text().endswith(rest)
    setup("claude-code")
    setup("claude-code", "--read-scope", "shop")
    hooks = files_of("claude-code").hooks
    assert hooks.read_text().count("session-start") == 1 and hook_line(hooks).endswith("--read-scope=shop")


@pytest.mark.parametrize(
    ("client", "which", "text"),
    [("claude-code", "hooks", '{\n"a": }'), ("claude-code", "hooks", '{"hooks": []}'), ("cursor", "servers", "[]"),
     ("cursor", "servers", '{"mcpServers": 3}'), ("codex", "servers", "a = "), ("codex", "servers", "mcp_servers = {}"),
     ("claude-code", "hooks", "{} // mine"), ("codex", "instruction", "<!-- memkraft:begin -->\nmine")],
)  # fmt: skip
def test_a_file_that_is_not_understood_is_named_and_nothing_changes(setup, private_home, client, which, text):
    path = getattr(files_of(client), which)
    write(path, text)
    before = snapshot(private_home)
    assert f"{path}:" in setup(client, status=1)
    assert snapshot(private_home) == before


@posix
def test_links_and_modes_survive(setup, tmp_path):
    path, real = files_of("claude-code").servers, tmp_path / "dotfiles.json"
    write(real, '{"a": 1}')
    real.chmod(0o600)
    path.symlink_to(real)
    setup("claude-code")
    assert path.is_symlink() and "memkraft" in servers(real) and real.stat().st_mode & 0o777 == 0o600


def test_a_failed_check_fails_the_setup(setup, mk):
    write(mk.base_dir / ".memkraft" / "config.json", "{")
    assert "config.json:1" in setup("cursor", status=1)


@pytest.mark.slow
@posix
def test_a_checkout_registers_hooks_that_run_anywhere_until_it_is_gone(mk, tmp_path, private_home, monkeypatch):
    checkout = tmp_path / "it's a checkout"
    shutil.copytree(ROOT / "memkraft", checkout / "memkraft")
    mk.note_write("Rules", "Never deploy on Fridays.", tier="core")
    for client in ("claude-code", "codex"):
        assert run_cli("--dir", mk.base_dir, "setup", client, cwd=checkout, PYTHONPATH="").returncode == 0
    write(tmp_path / "json.py", "raise SystemExit(2)")
    monkeypatch.chdir(tmp_path)
    line = hook_line(private_home / ".claude" / "settings.json")
    done = subprocess.run(line, shell=True, input=b"{}", capture_output=True, env={"PATH": os.defpath}, check=True)
    assert b"Never deploy on Fridays." in done.stdout
    shutil.rmtree(checkout)
    dead = dead_registrations()
    named = list(dict.fromkeys(os.path.basename(file) for file, _, _ in dead))
    assert named == [".claude.json", "config.toml"]
    assert all(str(checkout) in message for _, _, message in dead)


def test_a_missing_command_is_reported_by_line(setup):
    path = files_of("claude-code", project=True).servers
    write(path, '{"mcpServers": {\n"other": {"command": "/gone/x"},\n"memkraft": {\n"command": "/gone/memkraft"}}}')
    write(files_of("cursor").servers, "{ // not JSON")
    ((file, line, message),) = dead_registrations()
    assert (file, line) == (str(path), 4) and "/gone/memkraft" in message and "claude-code --project" in message


@pytest.fixture
def url(mk):
    """A stand-in for a gateway, which takes the token `sesame`."""
    server = protocol.Server([], lambda *call: dispatch.run(*call, lambda: mk, Rights()))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            known = (self.path, self.headers["Authorization"]) == ("/mcp", "Bearer sesame")
            refusal = protocol.failure(401, 401, f"no {self.headers['Authorization']}", protocol.MODERN)
            status, reply = server.respond(body) if known else refusal
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(reply)

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


@pytest.mark.parametrize(
    ("client", "spelling"),
    [
        ("claude-code", "Bearer ${TEAM}"),
        ("cursor", "Bearer ${env:TEAM}"),
        ("codex", "'TEAM'"),
        ("vscode", "Bearer ${env:TEAM}"),
        ("opencode", "Bearer {env:TEAM}"),
        ("gemini", "Bearer ${TEAM}"),
    ],
)
def test_a_gateway_is_registered_without_its_token(setup, url, private_home, monkeypatch, client, spelling):
    words = (client, "--url", url, "--token-env", "TEAM")
    monkeypatch.delenv("TEAM", raising=False)
    assert "TEAM holds no token" in setup(*words, status=1)
    monkeypatch.setenv("TEAM", "wrong-one")
    output = setup(*words, status=1)
    assert "HTTP 401" in output and "wrong-one" not in output
    monkeypatch.setenv("TEAM", "sesame")
    assert "Checked" in setup(*words)
    entry = servers(files_of(client).servers)["memkraft"]
    assert entry["httpUrl" if client == "gemini" else "url"] == url + "/mcp" and spelling in str(entry)
    assert not any(b"sesame" in data for data in snapshot(private_home).values())


@pytest.mark.slow
def test_hooks_read_from_a_gateway(mk, url):
    mk.note_write("Rules", "Never deploy on Fridays.", tier="core")
    assert "Never deploy" in run_cli("hook", "session-start", "--url", url, MEMKRAFT_TOKEN="sesame").stdout
    refused = run_cli("hook", "session-start", "--url", url, MEMKRAFT_TOKEN="other")
    assert (refused.returncode, refused.stdout) == (0, "")


@pytest.mark.parametrize(
    "words",
    [["codex", "--url", "ftp://127.0.0.1"], ["codex", "--url", "http://me:mk_sesame@127.0.0.1"],
     ["codex", "--url", "http://127.0.0.1", "--token-env", "mk_sesame"], ["codex", "--token-env", "T"],
     ["codex", "--url", "http://127.0.0.1", "--read-only"], ["claude-desktop", "--url", "http://127.0.0.1"],
     ["codex", "--write-scope", " "], ["cursor", "--capture"], ["codex", "--share"], ["codex", "--embed-model", "m"],
     ["codex", "--capture", "--read-only"], ["codex", "--capture", "--share", "--url", "http://127.0.0.1"],
     ["codex", "--embed-model", "m", "--embed-url", "http://127.0.0.1/v1?key=sesame"],
     ["codex", "--embed-model", "m", "--embed-url", "http://127.0.0.1/v1", "--project"]],
)  # fmt: skip
def test_options_that_cannot_work_are_refused_without_echoing_a_token(setup, words):
    assert "sesame" not in setup(*words, "--dry-run", status=1)


@pytest.mark.slow
def test_our_tools_are_allowed_and_the_users_steps_are_only_printed(setup, private_home):
    settings = files_of("claude-code").hooks
    write(settings, '{"permissions": {"allow": ["Read"]}}')
    assert "allowed to run without asking" in setup("claude-code")
    assert json.loads(settings.read_text())["permissions"] == {"allow": ["Read", "mcp__memkraft"]}
    setup("claude-code", "--remove")
    before = snapshot(private_home)
    assert settings.read_text() == '{"permissions": {"allow": ["Read"]}}'
    output = setup("codex", "--project")
    assert "/hooks" in output
    assert "trust it" in output
    assert snapshot(private_home) == before


@pytest.mark.slow
def test_capture_is_announced_confined_and_stopped_by_a_plain_setup(setup, mk):
    path = files_of("codex").hooks
    output = setup("codex", "--capture", "--write-scope", "shop")
    assert f"{mk.base_dir / 'episodes'}, out of git" in output
    stops = {event: hook["command"] for event, (hook,) in hooks_in(path).items() if "hook stop" in hook["command"]}
    assert list(stops) == ["Stop", "PreCompact", "SessionEnd"]
    assert stops["Stop"].endswith("--write-scope=shop")
    assert "where git sees them" in setup("codex", "--capture", "--share")
    assert hooks_in(path)["Stop"][0]["command"].endswith("--share")
    assert "no longer captured" in setup("codex")
    assert list(hooks_in(path)) == ["SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUse"]
    assert "no longer captured" not in setup("codex")


@pytest.mark.parametrize("again", [True, False])
def test_what_the_first_release_registered_is_replaced_or_removed(setup, again):
    where = files_of("claude-code", project=True)
    theirs = {"type": "command", "command": "echo mine"}
    old = {"type": "command", "command": "/opt/bin/memkraft hook session-start --dir /m", "timeout": 30}
    narrow = "startup|resume|clear|compact"
    write(where.hooks, json.dumps({"hooks": {"SessionStart": [{"matcher": narrow, "hooks": [old, theirs]}]}}))
    write(where.instruction, "<!-- memkraft:begin -->\n## Memory\n\nOld.\n<!-- memkraft:end -->\n")
    if again:
        setup("claude-code", "--project")
        kept, ours = json.loads(where.hooks.read_text())["hooks"]["SessionStart"]
        assert (kept["hooks"], "matcher" in ours) == ([theirs], False)
        assert "\n@AGENTS.md\n" in where.instruction.read_text()
    setup("claude-code", "--project", "--remove")
    assert hooks_in(where.hooks) == {"SessionStart": [theirs]}
    assert not where.instruction.exists()


def test_the_users_own_claude_file_gets_no_import(setup):
    path = files_of("claude-code", project=True).instruction
    write(path, "Mine.\n")
    setup("claude-code", "--project")
    assert "@AGENTS.md" not in path.read_text()


@pytest.mark.slow
def test_the_instruction_moves_to_an_override_file(setup, private_home):
    setup("codex")
    override = private_home / ".codex" / "AGENTS.override.md"
    write(override, "Mine.\n")
    setup("codex")
    assert "save_memory" in override.read_text()
    assert not override.with_name("AGENTS.md").exists()
    setup("codex", "--remove")
    assert snapshot(private_home) == {".codex/AGENTS.override.md": b"Mine.\n"}


def test_an_embeddings_server_is_registered_without_its_key(setup, private_home, monkeypatch):
    monkeypatch.setenv("MEMKRAFT_EMBED_KEY", "sesame")
    monkeypatch.setenv("MEMKRAFT_EMBED_QUERY_PREFIX", "query: ")
    monkeypatch.setattr(targets.Program, "call", lambda *_: "")  # the check would call the address
    where = files_of("codex")
    setup("codex", "--embed-url", "http://127.0.0.1/v1", "--embed-model", "mini")
    entry = servers(where.servers)["memkraft"]
    assert (entry["env"]["MEMKRAFT_EMBED_URL"], entry["env"]["MEMKRAFT_EMBED_MODEL"]) == ("http://127.0.0.1/v1", "mini")
    assert entry["env_vars"] == ["MEMKRAFT_MODEL_RUN", "MEMKRAFT_EMBED_KEY"]
    assert entry["env"]["MEMKRAFT_EMBED_QUERY_PREFIX"] == "query: "
    assert all("MEMKRAFT_EMBED_MODEL=" in hook["command"] for (hook,) in hooks_in(where.hooks).values())
    assert not any(b"sesame" in data for data in snapshot(private_home).values())
    setup("codex")
    assert not any(b"EMBED_URL" in data for data in snapshot(private_home).values())


@pytest.fixture
def windows(monkeypatch):
    for module in (editors, targets):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32", executable=sys.executable))


def test_claude_desktops_packaged_build_is_found(setup, windows, private_home):
    setup("claude-desktop")
    package = private_home / "AppData/Local/Packages/Claude_abc"
    private = package / "LocalCache/Roaming/Claude/claude_desktop_config.json"
    write(private, '{"a": 1}')
    setup("claude-desktop")
    assert "memkraft" in servers(private)
    setup("claude-desktop", "--remove")
    assert list(snapshot(private_home).values()) == [b'{"a": 1}']


@pytest.mark.slow
def test_on_windows_a_hook_is_for_powershell_or_needs_no_shell(setup, windows, private_home):
    program = targets.Program([r"C:\O'Neil s\memkraft.exe", "hook", "stop", "--dir", r"C:\$m"], {})
    assert program.hook(CLIENTS["codex"])["command"] == r"& 'C:\O''Neil s\memkraft.exe' hook stop --dir 'C:\$m'"
    assert program.hook(CLIENTS["claude-code"])["args"] == program.words[1:]
    for hook in (program.hook(CLIENTS["codex"]), program.hook(CLIENTS["claude-code"])):
        write(files_of("claude-code").hooks, json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
        setup("claude-code", "--capture")
        assert "Neil" not in files_of("claude-code").hooks.read_text()
        setup("claude-code", "--remove")
        assert snapshot(private_home) == {}


@pytest.mark.parametrize(
    "text",
    [
        '// mine\n{\n  "mcp": {\n    "other": {"url": "http://127.0.0.1/*"}, // keep\n  }, /* , } */\n}\n',
        '{\n  "theme": "dark" // keep\n}\n',
        '{\n  "mcp": { // keep\n}\n}\n',
    ],
)
def test_comments_in_settings_are_kept(setup, private_home, text):
    path = private_home / "opencode" / "opencode.jsonc"
    write(path, text)
    setup("opencode")
    assert json.loads(json_edit.plain(path.read_text()))["mcp"]["memkraft"]["type"] == "local"
    setup("opencode", "--remove")
    assert path.read_text() == text


def test_json_splices_mean_what_they_say():
    rng = random.Random(3)

    def value(depth):
        if depth and rng.random() < 0.7:
            return {rng.choice(['a"', "b}", "c,", "é"]): value(depth - 1) for _ in range(rng.randrange(4))}
        return rng.choice([1.5, None, "x]: {", [], [{"a": 1}, 2]])

    for _ in range(300):
        data = {"top": {"kept": value(3)}, "last": value(2)}
        text = json.dumps(data, indent=rng.choice([None, 1, "\t"]), separators=rng.choice([(",", ":"), (" , ", " : ")]))
        added = value(2)
        edited = json_edit.put(text, ("top", "new", 0), added)
        assert json.loads(edited) == data | {"top": data["top"] | {"new": [added]}}
        assert json_edit.delete(edited, ("top", "new", 0)) == text
        assert json.loads(json_edit.delete(text, ("top", "kept"))) == {"last": data["last"]}


def test_codex_passes_the_sign_of_a_model_run_beside_the_users_own_variables(setup):
    where = files_of("codex")
    where.servers.parent.mkdir()
    where.servers.write_text('[mcp_servers.memkraft]\ncommand = "old"\nenv_vars = ["MINE", "MEMKRAFT_EMBED_KEY"]\n')
    setup("codex")
    assert servers(where.servers)["memkraft"]["env_vars"] == ["MINE", "MEMKRAFT_EMBED_KEY", "MEMKRAFT_MODEL_RUN"]
