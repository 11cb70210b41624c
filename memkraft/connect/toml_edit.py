"""Replaces the server's table in Codex's config.toml, and leaves every other byte as it is."""

import json
import re
import tomllib
from typing import Any

from memkraft.connect.files import spliced
from memkraft.markdown.document import Document

SERVERS = "mcp_servers"


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_pair(*pair) for pair in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_spelled, value)) + "]"
    # JSON's strings, numbers and booleans are TOML's too, except that TOML has no raw DEL.
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def _pair(key: str, value: Any) -> str:
    return f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _spelled(key)} = {_spelled(value)}"


def _headers(text: str) -> list[tuple[int, dict[str, Any]]]:
    """Where each table starts, and its header parsed. Inside a string or array, what comes before does not parse."""
    found: list[tuple[int, dict[str, Any]]] = []
    for line in re.finditer(r"(?m)^[ \t]*\[.*\n?", text):
        try:
            tomllib.loads(text[found[-1][0] if found else 0 : line.start()])
            found.append((line.start(), tomllib.loads(line[0])))
        except tomllib.TOMLDecodeError:
            continue
    return found


def _spans(text: str, name: str) -> list[tuple[int, int]]:
    """The server's table and sub-tables, less the comments and blank lines that lead up to the next one."""
    headers, found = _headers(text), []
    for (start, header), end in zip(headers, [*(at for at, _ in headers[1:]), len(text)], strict=False):
        if name in header.get(SERVERS, ()):
            lines = text[start:end].splitlines(keepends=True)
            while lines[-1].strip()[:1] in ("", "#"):
                lines.pop()
            found.append((start, start + sum(map(len, lines))))
    return found


def put(document: Document, name: str, entry: dict[str, Any] | None) -> str:
    """None removes the table."""
    spans = _spans(document.raw, name)
    for span in reversed(spans[1:]):
        document = document.with_raw(spliced(document, span, ""))
    lines = [f"[{SERVERS}.{name}]", *(_pair(*pair) for pair in entry.items()), ""] if entry else []
    return spliced(document, spans[0] if spans else None, "\n".join(lines))


def reads_as(text: str, settings: dict[str, Any]) -> bool:
    """Whether an edit had just the effect that was meant. With no servers left, their table may go too."""
    try:
        return {SERVERS: {}} | tomllib.loads(text) == settings
    except tomllib.TOMLDecodeError:
        return False
