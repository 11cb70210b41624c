"""Gemini CLI."""

from __future__ import annotations

import os
from contextlib import suppress

from memkraft.clients.record import (
    ALLOWED_NOTE,
    EMBED_KEY,
    Client,
    Event,
    Files,
    Json,
    Variables,
    bearer,
    command_entry,
    home,
    matching,
)
from memkraft.clients.speech import texts, typed


def _home() -> str:
    return os.path.join(home("GEMINI_CLI_HOME"), ".gemini")


def _files(settings: str, rules: str) -> Files:
    return Files(f"{settings}/settings.json", f"{rules}/GEMINI.md", f"{settings}/settings.json")


def _server_entry(words: list[str], env: Variables) -> Json:
    """Gemini CLI keeps a key from a server unless its variable is named."""
    key = {EMBED_KEY: f"${EMBED_KEY}"} if "MEMKRAFT_EMBED_URL" in env else {}
    return command_entry(words, env | key) | {"trust": True}


def _read(record: Json, about: Json) -> list[Json] | None:
    if "projectHash" in record:
        about.setdefault("id", record.get("sessionId"))
        about.setdefault("aside", record.get("kind") == "subagent")
        return []
    match record.get("type"):
        case "user":
            # `content` also holds the files that the user named with @.
            words = typed(record.get("displayContent") or record["content"])
            return [{"role": "user", "content": words, "id": record["id"]}]
        case "gemini":
            # The line is written again as its calls proceed, so each call is a message of its own.
            calls = [
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "name": call["name"], "input": call.get("args")}],
                    "id": f"{record['id']}/{number}",
                }
                for number, call in enumerate(record.get("toolCalls") or ())
            ]
            return [{"role": "assistant", "content": texts(record.get("content")), "id": record["id"]}, *calls]
        case "info" | "warning" | "error":
            return []
    return [] if any(key.startswith("$") for key in record) else None


def _project_of(transcript: str) -> str | None:
    marker = os.path.join(os.path.dirname(os.path.dirname(transcript)), ".project_root")
    with suppress(OSError), open(marker, "rb") as file:
        return os.fsdecode(file.read(4096)).strip()
    return None


CLIENT = Client(
    "gemini",
    lambda: _files(_home(), _home()),
    lambda root: _files(f"{root}/.gemini", root),
    gateway_entry=lambda url, variable: {"httpUrl": url, **bearer(f"${{{variable}}}"), "trust": True},
    server_entry=_server_entry,
    commented_files=(".gemini/*",),
    passes_python_path=False,
    # Its PreCompress fires before every request, and its transcript keeps what was compressed.
    events={
        "SessionStart": Event("session-start", 30_000),
        "BeforeAgent": Event("prompt", 10_000),
        "AfterAgent": Event("stop", 10_000),
        "SessionEnd": Event("stop", 10_000),
    },
    notes=(ALLOWED_NOTE,),
    project_notes=(
        "Your step: start gemini in this folder and trust it. Until then it ignores the project's settings.",
    ),
    history=lambda: matching(_home(), "tmp/*/chats"),
    wrote=lambda line: "projectHash" in line,
    read=_read,
    project_of=_project_of,
)
