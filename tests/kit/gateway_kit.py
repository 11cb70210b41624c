"""A gateway on loopback, and a plain HTTP client for it."""

import http.client
import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlencode

from support import child_env

from memkraft.gateway import create_app, tokens
from memkraft.gateway.home import Home
from memkraft.gateway.server import Server

CALLERS = {
    "ann": ("ann", "red", False),
    "reader": ("ann", "red", True),
    "ben": ("ben", "red", False),
    "cy": ("cy", "blue", False),
    "red": ("red", None, False),  # named like a team that it is not in
}


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def rule(self):
        return self.json["error"]["rule"]


class Hub:
    """A gateway folder with a token for each of CALLERS. `port` is set by whoever serves it."""

    def __init__(self, folder, **settings):
        self.folder, self.home, self.port = folder, Home(folder), None
        self.home.init()
        self.configure(**settings)
        self.tokens = {
            name: tokens.issue(self.home, identity, team, read_only=read_only)[0]
            for name, (identity, team, read_only) in CALLERS.items()
        }

    def configure(self, **settings):
        with self.home.lock:
            self.home.save("gateway.json", settings)

    def send(self, method, path, who="ann", body=None, headers=None):
        """`who` is one of CALLERS, a token, or None."""
        assert self.port, "nothing serves this folder yet"
        given = {"Authorization": f"Bearer {self.tokens.get(who, who)}"} if who else {}
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, data, given | (headers or {}))
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def get(self, route, who="ann", bank="personal", **query):
        return self.send("GET", f"/v1/banks/{bank}/{route}?{urlencode(query, doseq=True)}", who)

    def post(self, route, who="ann", bank="personal", **body):
        return self.send("POST", f"/v1/banks/{bank}/{route}", who, body)

    def save(self, text, who="ann", bank="personal", **more):
        return self.post("memories", who, bank, **{"text": f"[fact] {text}", "scope": "p", "tags": ["topic:t"], **more})

    def rpc(self, method, params=None, who="ann"):
        return self.send("POST", "/mcp", who, {"jsonrpc": "2.0", "id": 0, "method": method, "params": params or {}})

    def tool(self, name, who="ann", **arguments):
        """The text of a tool's result, and whether it is an error."""
        result = self.rpc("tools/call", {"name": name, "arguments": arguments}, who).json["result"]
        return result["content"][0]["text"], result["isError"]

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def audit(self):
        return [json.loads(line) for line in (self.folder / "audit.jsonl").read_text().splitlines()]


@contextmanager
def in_thread(hub, wrap=lambda app: app):
    server = Server(wrap(create_app(hub.folder)), "127.0.0.1", 0, hub.home.settings)
    hub.port, server.timeout = server.port, 0.01
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield hub
    finally:
        server.stop()
        thread.join()


@contextmanager
def _running(command, **options):
    with subprocess.Popen([sys.executable, "-m", *command], env=child_env(), text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def in_process(hub):
    """`memkraft gateway serve`, as a user runs it."""
    command = ["memkraft", "gateway", "serve", str(hub.folder), "--port", "0"]
    with _running(command, stdout=subprocess.PIPE) as process:
        hub.port = int(process.stdout.readline().split()[2].rpartition(":")[2])
        yield process


@contextmanager
def under_gunicorn(hub, workers=3):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        hub.port = listener.getsockname()[1]
        options = ["--workers", str(workers), "--threads", "8", "--bind", f"fd://{listener.fileno()}"]
        app = f"memkraft.gateway:create_app({str(hub.folder)!r})"
        with _running(["gunicorn", *options, "--log-level", "error", app], pass_fds=[listener.fileno()]) as process:
            yield process
