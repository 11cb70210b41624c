"""An OpenAI-compatible `/v1/embeddings` server on loopback, around any embedding function."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], request["model"]))
        status, body = self.server.reply or self._refusal(request["input"]) or (200, self._vectors(request["input"]))
        wait = self.server.waits.pop(0) if self.server.waits else None
        self.send_response(429 if wait else status)
        self.send_header("Retry-After", wait or "")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body)

    def _refusal(self, texts):
        """As llama.cpp does: one text over the limit fails the whole request, with status 500."""
        if (longest := max(map(len, texts))) > self.server.limit:
            error = {
                "code": 500,
                "message": f"input ({longest} tokens) is too large to process",
                "type": "server_error",
            }
            return 500, json.dumps({"error": error}).encode()
        return None

    def _vectors(self, texts):
        data = [{"index": at, "embedding": vector} for at, vector in enumerate(self.server.embed(texts))]
        return json.dumps({"data": data[::-1]}).encode()  # `index` gives the order

    def log_message(self, *args):
        pass


@contextmanager
def serving(embed, monkeypatch):
    """The environment names the server meanwhile. Set its `reply` to (status, body) to have it misbehave."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.embed, server.requests, server.reply = embed, [], None
        server.waits = []  # the next requests are refused, each with its Retry-After
        server.limit = 100_000  # characters in one text
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("MEMKRAFT_EMBED_URL", f"{server.url}/v1")
        monkeypatch.setenv("MEMKRAFT_EMBED_MODEL", "small")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
