"""Claude Code."""

from __future__ import annotations

import os

from memkraft.clients.record import (
    ALLOWED_NOTE,
    USUAL_EVENTS,
    Client,
    Files,
    Json,
    bearer,
    command_entry,
    home,
    matching,
)
from memkraft.clients.speech import typed

_OTHER_LINES = {
    *("attachment", "system", "summary", "progress", "mode", "permission-mode", "last-prompt", "cost-state"),
    *("queue-operation", "file-history-snapshot", "tools-used", "custom-title", "ai-title", "atis-latch"),
    *("api-request", "api-request-blob", "api-request-shape", "api-request-route"),
}


def _user_files() -> Files:
    folder = home("CLAUDE_CONFIG_DIR", ".claude")
    servers = os.path.join(home("CLAUDE_CONFIG_DIR"), ".claude.json")
    return Files(servers, os.path.join(folder, "CLAUDE.md"), os.path.join(folder, "settings.json"))


def _project_files(root: str) -> Files:
    hides = not os.path.exists(f"{root}/.claude/CLAUDE.md")
    return Files(f"{root}/.mcp.json", f"{root}/CLAUDE.md", f"{root}/.claude/settings.json", hides_agents_file=hides)


def _read(record: Json, about: Json) -> list[Json] | None:
    kind = record.get("type")
    attachment = record.get("attachment") or {}
    if record.get("cwd"):
        about.setdefault("cwd", record["cwd"])
    if attachment.get("type") == "queued_command" and attachment.get("commandMode") == "prompt":
        kind, content = "user", attachment["prompt"]  # typed while the model was at work
    elif kind in ("user", "assistant"):
        content = record["message"]["content"]
    else:
        return [] if kind in _OTHER_LINES else None
    about.setdefault("aside", bool(record.get("isSidechain")))
    if any(record.get(mark) for mark in ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")):
        return []
    if record.get("sessionId"):
        about.setdefault("id", record["sessionId"])
    return [{"role": kind, "content": typed(content) if kind == "user" else content, "id": record.get("uuid")}]


CLIENT = Client(
    "claude-code",
    _user_files,
    _project_files,
    gateway_entry=lambda url, variable: {"type": "http", "url": url, **bearer(f"${{{variable}}}")},
    server_entry=lambda words, env: {"type": "stdio", **command_entry(words, env)},
    needs_permission=True,
    takes_hook_arguments=True,
    events=USUAL_EVENTS,
    notes=(ALLOWED_NOTE,),
    project_notes=("Your step: start claude in this folder, trust the folder and approve the memkraft server.",),
    history=lambda: matching(home("CLAUDE_CONFIG_DIR", ".claude"), "projects/*/*.jsonl"),
    wrote=lambda line: "projectHash" not in line and ("sessionId" in line or {"type", "message"} <= line.keys()),
    read=_read,
)
