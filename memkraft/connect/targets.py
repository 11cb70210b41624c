"""What a client is pointed at, a local command or a gateway, and the least MCP client that can call either."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

import memkraft
from memkraft import store
from memkraft.errors import ExternalCommandError, InvalidInputError, quoted
from memkraft.results import Json
from memkraft.talk.clients.known import CLIENTS
from memkraft.talk.clients.record import Client
from memkraft.talk.format import ERROR, cut
from memkraft.tools.protocol import LEGACY, MESSAGE_BYTES

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# A gateway takes 1 MiB in one request, unless it is set to take more.
_POST_BYTES, _TURN_CHARS = 900_000, 120_000
_POST_SECONDS = 5


def address(option: str, url: str, example: str) -> str:
    """Check an address that an option gives. It is not echoed before it is known to hold no secret."""
    if re.search(r"[@?#]", url):
        raise InvalidInputError(f"{option} cannot hold credentials or a query; a key or token goes in a variable.")
    try:
        parts = urlsplit(url)
        fits = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        fits = False
    if not fits or not re.fullmatch(r"[!-~]+", url):
        raise InvalidInputError(f"{option} cannot be {quoted(url)}; write it like {example}.")
    return url


def _for_powershell(word: str) -> str:
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


def _posts(messages: list[Json]) -> Iterator[list[Json]]:
    batch, size = list[Json](), 0
    for message in messages:
        actions = [action for action in message["actions"] if not action.startswith(ERROR)]
        message = message | {"content": cut(message["content"], _TURN_CHARS), "actions": actions[:100]}
        length = len(_encoded(message))
        if batch and size + length > _POST_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(message)
        size += length
    if batch:
        yield batch


def _encoded(value: Json) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _request(tool: str, arguments: Json) -> Json:
    """Our servers keep no session, so a call needs no handshake."""
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def _text(reply: bytes, who: str) -> str:
    try:
        message = json.loads(reply)
    except (ValueError, RecursionError):
        message = None
    match message:
        case {"result": {"content": [{"text": str(text)}]} as result} if not result.get("isError"):
            return text
        case {"result": {"content": [{"text": problem}]}} | {"error": {"message": problem}}:
            raise ExternalCommandError(f"{who} answered: {str(problem)[:500]}")
    raise ExternalCommandError(f"{who} gave no MCP answer; check that it is a MemKraft server.")


def serves_hooks(client: Client) -> bool:
    """Whether the installed client can send a hook to the MCP server. An older one would drop all its hooks."""
    if not (client.serves_hooks_from and (program := shutil.which(client.program))):
        return False
    try:
        said = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    version = re.search(rb"(\d+)\.(\d+)\.(\d+)", said)
    return version is not None and tuple(map(int, version.groups())) >= client.serves_hooks_from


class Program(NamedTuple):
    """`memkraft` with its first arguments, spelled so that it starts in any folder and with any PATH."""

    words: list[str]
    env: dict[str, str]

    @classmethod
    def running(cls) -> Self:
        root = Path(memkraft.__file__).resolve().parent.parent
        installed = root == Path(sysconfig.get_path("purelib")).resolve()
        script = Path(sysconfig.get_path("scripts"), "memkraft.exe" if sys.platform == "win32" else "memkraft")
        env = {} if installed else {"PYTHONPATH": str(root)}
        if cache := os.environ.get("MEMKRAFT_CACHE_DIR"):
            env["MEMKRAFT_CACHE_DIR"] = os.path.abspath(os.path.expanduser(cache))
        # Without -P, a json.py or memkraft/ in the client's working folder would be imported instead.
        return cls([str(script)] if installed and script.exists() else [sys.executable, "-P", "-m", "memkraft"], env)

    def given(self, *arguments: str) -> Self:
        return self._replace(words=[*self.words, *arguments])

    def shell_line(self) -> str:
        settings = [f"{name}={value}" for name, value in self.env.items()]
        return shlex.join(["env"] * bool(settings) + settings + self.words)

    def powershell_line(self) -> str:
        settings = [f"$env:{name}={_for_powershell(value)}; " for name, value in self.env.items()]
        arguments = [word if re.fullmatch(r"[\w=-]+", word) else _for_powershell(word) for word in self.words[1:]]
        return "".join(settings) + " ".join(["&", _for_powershell(self.words[0]), *arguments])

    def hook(self, client: Client) -> Json:
        """Spell it as a hook. On Windows, Claude Code may give that to Git Bash, and the others use PowerShell."""
        if sys.platform != "win32":
            return {"type": "command", "command": self.shell_line()}
        if not client.takes_hook_arguments:
            return {"type": "command", "command": self.powershell_line()}
        if self.env:
            return {"type": "command", "command": self.powershell_line(), "shell": "powershell"}
        return {"type": "command", "command": self.words[0], "args": self.words[1:]}

    def entry(self, client: Client) -> Json:
        return client.server_entry(self.words, self.env)

    def call(self, tool: str, arguments: Json, timeout: float) -> str:
        # A client will not have this shell's settings, so the check must not lean on them.
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "MEMKRAFT_"))}
        env |= self.env
        request = _encoded(_request(tool, arguments)) + b"\n"
        try:
            done = subprocess.run(self.words, input=request, capture_output=True, env=env, timeout=timeout)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ExternalCommandError(f"The server did not run: {error}.") from None
        if done.returncode or not done.stdout:
            said = done.stderr.decode(errors="replace").strip()[-500:]
            raise ExternalCommandError(f"The server ended with status {done.returncode}: {said}")
        return _text(done.stdout.splitlines()[-1], "The server")


class Gateway(NamedTuple):
    """A gateway's address, and the variable that holds its token. The token is never stored or shown."""

    url: str
    token_env: str

    @classmethod
    def at(cls, url: str, token_env: str | None) -> Self:
        name = token_env or "MEMKRAFT_TOKEN"
        # It is not echoed: it may be the token itself.
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or not (name.isupper() or name in os.environ):
            raise InvalidInputError("--token-env takes the name of a variable, such as MEMKRAFT_TOKEN, not the token.")
        parts = urlsplit(address("--url", url, "https://memory.example.com/mcp"))
        return cls(parts._replace(path=parts.path.rstrip("/") or "/mcp").geturl(), name)

    @property
    def local(self) -> bool:
        return urlsplit(self.url).hostname in _LOOPBACK

    def entry(self, client: Client) -> Json:
        assert client.gateway_entry, "setup refuses --url for a client without one"
        return client.gateway_entry(self.url, self.token_env)

    def call(self, tool: str, arguments: Json, timeout: float) -> str:
        status, reply = self._post(self.url, _request(tool, arguments), timeout)
        return _text(reply, f"{self.url} (HTTP {status})")

    def store_episode(self, episode: Json, share: bool) -> list[str]:
        """Send captured turns to the token's personal bank, and never to a team's."""
        url = self.url.removesuffix("/mcp") + "/v1/banks/personal/episodes"
        origin = {"captured": True} if episode["source"] in CLIENTS else {}
        for messages in _posts([message | origin for message in episode["messages"]]):
            status, reply = self._post(url, episode | {"messages": messages}, _POST_SECONDS)
            if status not in (200, 201):
                raise ExternalCommandError(f"{url} (HTTP {status}) answered: {reply[:500].decode(errors='replace')}")
        return []

    def _post(self, url: str, body: Json, timeout: float) -> tuple[int, bytes]:
        import http.client

        token = os.environ.get(self.token_env, "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise ExternalCommandError(f"{self.token_env} holds no token; set it to the one the gateway gave you.")
        headers = {
            "Authorization": f"Bearer {token}", "MCP-Protocol-Version": LEGACY[0],
            "Content-Type": "application/json", "Accept": "application/json, text/event-stream",
        }  # fmt: skip
        try:
            with store.web.post(url, _encoded(body), headers, timeout, patience=timeout / 2) as response:
                return response.status, response.read(MESSAGE_BYTES).replace(token.encode(), b"...")
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", None) or type(error).__name__
            raise ExternalCommandError(f"Cannot reach {url}: {reason}.") from None
