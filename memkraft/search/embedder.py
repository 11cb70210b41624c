"""The user's embedding model: a function, or an OpenAI-compatible server. Nothing else is ever called."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

from memkraft import store
from memkraft.errors import ExternalCommandError
from memkraft.index.vectors import Vector
from memkraft.text import render, secrets

Embed = Callable[[list[str]], Any]
_REPLY_BYTES, _MOST_DIMENSIONS, _SERVER_SECONDS = 64 << 20, 16_384, 120
_REASON_CHARS = 200
# What servers answer to a text that they cannot take. llama.cpp answers 500.
_REFUSING = (400, 413, 422, 500)


class Refused(ExternalCommandError):
    """A failure that the texts may have caused, so that other texts may pass."""


class Server:
    """An OpenAI-compatible server, as a function from texts to vectors."""

    def __init__(self, url: str, model: str, key: str, query_prefix: str = "", passage_prefix: str = "") -> None:
        self.url = url
        self.model = model
        self.key = key
        self.query_prefix = query_prefix
        self.passage_prefix = passage_prefix

    def __call__(self, texts: list[str], patience: float = _SERVER_SECONDS) -> list[Any]:
        import urllib.parse  # slow to import, and most programs use no server

        parts = urllib.parse.urlsplit(self.url.rstrip("/"))
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("$MEMKRAFT_EMBED_URL is not an address like http://localhost:11434/v1")
        path = parts.path if parts.path.endswith("/embeddings") else (parts.path or "/v1") + "/embeddings"
        if not self.key.isascii() or not self.key.isprintable():
            raise ValueError("$MEMKRAFT_EMBED_KEY holds characters that no key has")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self.key}"} if self.key else {})
        body = json.dumps({"model": self.model, "input": texts}).encode()
        with store.web.post(parts._replace(path=path).geturl(), body, headers, _SERVER_SECONDS, patience) as reply:
            answer = reply.read(_REPLY_BYTES)
        if reply.status != 200:
            said = answer[:2000].decode(errors="replace") or reply.reason
            reason = f"HTTP {reply.status} for the model {self.model!r}: {said.replace(self.key or '...', '...')}"
            raise (Refused if reply.status in _REFUSING else ValueError)(reason)
        try:
            items = sorted(json.loads(answer)["data"], key=lambda item: item.get("index", 0))
            return [item["embedding"] for item in items]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ValueError("it did not answer as /v1/embeddings does") from None


def name_of(embed: Embed) -> str:
    """The name that a model's vectors are kept under. A function has none, and is known by its answers."""
    if not isinstance(embed, Server):
        return ""
    return f"{embed.url} {embed.model}" + (f" {embed.passage_prefix}" if embed.passage_prefix else "")


def prefix(embed: Embed, *, query: bool = False) -> str:
    if not isinstance(embed, Server):
        return ""
    return embed.query_prefix if query else embed.passage_prefix


def _checked(answer: Any, count: int) -> list[Vector]:
    rows: list[Sequence[float]] = [list(map(float, row)) for row in answer]
    sizes = {len(row) for row in rows}
    if len(rows) != count or len(sizes) != 1 or not 0 < min(sizes) <= _MOST_DIMENSIONS:
        raise ValueError(f"it gave {len(rows)} vectors for {count} texts; each text needs one, all of one length")
    if not all(math.isfinite(sum(row)) for row in rows):
        raise ValueError("a vector holds something that is not a finite number")
    return list(map(Vector.of, rows))


def call(embed: Embed, texts: list[str], seconds: float | None) -> list[Vector]:
    """Embed the texts, or raise ExternalCommandError. With `seconds`, a slower model is left to finish alone."""

    def run() -> list[Vector]:
        may_be_refusal = not isinstance(embed, Server)  # a function has no status to tell by
        try:
            answer = embed(texts, seconds or _SERVER_SECONDS) if isinstance(embed, Server) else embed(texts)
            may_be_refusal = False
            return _checked(answer, len(texts))
        except Exception as error:  # it may be the user's code
            reason = render.clip(" ".join(secrets.redact(str(error) or repr(error))[0].split()), _REASON_CHARS)
            is_outage = isinstance(error, ConnectionError | TimeoutError)
            kind = Refused if isinstance(error, Refused) or (may_be_refusal and not is_outage) else ExternalCommandError
            raise kind(f"The embedding model failed: {reason.rstrip('.')}.") from error

    late = ExternalCommandError("The embedding model took over the time that it had.", code="timeout")
    return run() if seconds is None else store.system.within(seconds, run, late)
