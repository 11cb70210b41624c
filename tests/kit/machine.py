"""A user's machine for the real clients: a temporary home, an empty environment, a made-up key and no network."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import client_model
from support import ROOT

from memkraft import MemKraft

URL = f"http://127.0.0.1:{client_model.PORT}"
PROGRAMS = {
    "claude-code": "@anthropic-ai/claude-code-linux-*/claude",
    "codex": "@openai/codex-linux-*/vendor/*/*/codex",
    "gemini": ".bin/gemini",
    "opencode": "opencode-linux-*/bin/opencode",
}
ASK = {
    "claude-code": ["-p"],
    "codex": ["exec"],
    "gemini": ["--yolo", "-m", "gemini-2.5-flash", "-p"],
    "opencode": ["run"],
}
VARIABLES = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": "made-up",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "GOOGLE_GEMINI_BASE_URL": URL,
    "GEMINI_API_KEY": "made-up",
    "MOCK_KEY": "made-up",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "npm_config_offline": "true",  # or opencode waits a minute for its registry at each start with a plugin
}
CODEX_SETTINGS = f"""model_provider = "mock"
# A plugin's first start compiles the package, which on a busy machine takes longer than Codex waits by default.
mcp_optional_startup_grace_ms = 20000

[model_providers.mock]
name = "mock"
base_url = "{URL}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"

[analytics]
enabled = false
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
}
OPENCODE_SETTINGS = {
    "model": "mock/m",
    "provider": {
        "mock": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{URL}/v1"}, "models": {"m": {}}}
    },
}


def program(client):
    folder = os.environ.get("MEMKRAFT_TEST_CLIENTS")
    return folder and min(map(str, Path(folder, "node_modules").absolute().glob(PROGRAMS[client])), default=None)


@functools.cache
def isolation():
    """The words that start a command with loopback alone; None where that cannot be done."""
    if not (shutil.which("unshare") and shutil.which("ip")):
        return None
    words = [shutil.which("unshare"), "--net", *(["--map-root-user"] if os.geteuid() else [])]
    script = "import socket; assert [name for _, name in socket.if_nameindex()] == ['lo']"
    return None if subprocess.run([*words, sys.executable, "-c", script], capture_output=True).returncode else words


def editable_install(folder):
    """A Python that imports this checkout with no PYTHONPATH, as after `pip install -e`."""
    venv.create(folder, symlinks=os.name != "nt")
    (next(folder.rglob("site-packages")) / "memkraft.pth").write_text(str(ROOT))
    return str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


class Machine:
    def __init__(self, folder):
        self.folder, self.home, self.project = folder, folder / "home", folder / "shop"
        self.memory = folder / "it's my memory"
        self.python = editable_install(folder / "python")
        tools = [os.path.dirname(found) for name in ("ip", "git", "node") if (found := shutil.which(name))]
        (folder / "bin").mkdir()
        for client in filter(program, PROGRAMS):
            (folder / "bin" / os.path.basename(program(client))).symlink_to(program(client))
        tools.insert(0, str(folder / "bin"))
        self.env = {"HOME": str(self.home), "PATH": os.pathsep.join([*tools, os.defpath]), **VARIABLES}
        (folder / "tmp").mkdir()
        self.env["TMPDIR"] = str(folder / "tmp")
        self.env |= {name: os.environ[name] for name in ("PYTHONPYCACHEPREFIX",) if name in os.environ}
        self.write(".codex/config.toml", CODEX_SETTINGS)
        self.write(".gemini/settings.json", json.dumps(GEMINI_SETTINGS))
        self.write(".gemini/trustedFolders.json", json.dumps({str(self.project): "TRUST_FOLDER"}))
        self.write(".config/opencode/opencode.json", json.dumps(OPENCODE_SETTINGS))
        subprocess.run(["git", "init", "--quiet", self.project], env=self.env, check=True)

    def write(self, name, text, mode="w"):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        with open(self.home / name, mode) as file:
            file.write(text)

    def memkraft(self, *words):
        command = [self.python, "-m", "memkraft", "--dir", self.memory, *words]
        done = subprocess.run(command, cwd=self.project, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def fill_in_russian(self):
        """Save enough for a full brief, in letters of two bytes."""
        memory = MemKraft(self.memory)
        for number in range(40):
            text = f"Правило {number}: " + "перед выкладкой проверяем миграции и предупреждаем дежурного, " * 6
            memory.memory_save(text, scope="shop", kind=("decision", "preference")[number % 2], evidence="Seen.")
        return memory

    def ask(self, client, prompt, *steps, flags=(), subagent_steps=()):
        """Have one headless turn, and return the text of each request that reached the model."""
        return self._run([program(client), *ASK[client], *flags, prompt], steps, subagent_steps=subagent_steps)

    def sit_at(self, client, prompt, *steps, does):
        """As `ask`, with a person there who `does` something when the client asks leave to run a command."""
        person = Path(__file__).with_name("user_at_keyboard.py")
        return self._run([sys.executable, str(person), client, program(client), prompt, *does], steps)

    def chat(self, client, *prompts, steps=()):
        """One conversation. Returns the requests, and what the hooks showed the person."""
        person = Path(__file__).with_name("user_in_chat.py")
        shown = self.folder / "shown.json"
        requests = self._run([sys.executable, str(person), client, program(client), str(shown), *prompts], steps)
        return requests, json.loads(shown.read_text())

    def manage(self, client, *words):
        """Run one of the client's own commands, such as `plugin list`."""
        self._run([program(client), *words], ())

    def with_model(self, *words, steps):
        """Run a command of ours that takes `--llm`. Returns every request, and what the command printed."""
        requests = self._run(
            [self.python, "-m", "memkraft", "--dir", str(self.memory), *words], steps, is_model_run=True
        )
        return requests, json.loads((self.folder / "job.json").read_text())["output"]

    def _run(self, client_command, steps, **more):
        job = self.folder / "job.json"
        script = {"steps": steps, "subagent_steps": [], "is_model_run": False} | more
        job.write_text(json.dumps({"command": client_command, **script}))
        command = [*isolation(), sys.executable, client_model.__file__, job]
        subprocess.run(command, cwd=self.project, env=self.env, check=True, timeout=180)
        done = json.loads(job.read_text())
        assert done["status"] == 0, done["output"]
        return [json.dumps(request, ensure_ascii=False) for request in done["requests"]]

    def approve_codex_hooks(self):
        """What the user does in Codex's /hooks screen."""
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.project)]}},
        ]
        command = [*isolation(), program("codex"), "app-server"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=self.project, env=self.env, text=True, **pipes) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            reply = next(message for message in map(json.loads, server.stdout) if message.get("id") == 2)
        (listed,) = reply["result"]["data"]
        assert not listed["warnings"] + listed["errors"]
        settings = (self.home / ".codex/config.toml").read_text()
        self.write(".codex/config.toml", re.sub(r"\[hooks\.state\..*\n(?:trusted_.*\n)+", "", settings))
        for hook in listed["hooks"]:
            # A plugin's hook has a second hash, of the plugin's files.
            own, _, content = hook["currentHash"].partition("/")
            approval = f'\n[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{own}"\n'
            approval += f'trusted_content_hash = "{content}"\n' if content else ""
            self.write(".codex/config.toml", approval, "a")

    def trust_project(self):
        """What the user does when Claude Code and Codex first start in the folder."""
        self.write(".claude.json", json.dumps({"projects": {str(self.project): {"hasTrustDialogAccepted": True}}}))
        self.write(
            ".codex/config.toml", f'\n[projects.{json.dumps(str(self.project))}]\ntrust_level = "trusted"\n', "a"
        )
