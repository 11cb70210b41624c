"""Codex."""

from __future__ import annotations

import os

from memkraft.clients.record import (
    EMBED_KEY,
    USUAL_EVENTS,
    Client,
    Event,
    Files,
    Json,
    Variables,
    command_entry,
    home,
    matching,
)
from memkraft.clients.speech import action, texts

_OTHER_LINES = {"event_msg", "response_item", "turn_context", "world_state", "token_usage_record", "compacted"}


def _files(settings: str, rules: str) -> Files:
    usual = f"{rules}/AGENTS.md"
    override = f"{rules}/AGENTS.override.md"
    files = Files(f"{settings}/config.toml", usual, f"{settings}/hooks.json")
    is_overridden = os.path.isfile(override) and os.path.getsize(override)
    return files._replace(instruction=override, former_instruction=usual) if is_overridden else files


def _server_entry(words: list[str], env: Variables) -> Json:
    """Codex keeps a key from a server unless its variable is named."""
    return command_entry(words, env) | ({"env_vars": [EMBED_KEY]} if "MEMKRAFT_EMBED_URL" in env else {})


def _read(record: Json, about: Json) -> list[Json] | None:
    kind = record.get("type")
    payload = record.get("payload") or {}
    if kind == "session_meta":
        # A fork may repeat its parent's line after its own.
        about.setdefault("id", payload.get("id"))
        about.setdefault("cwd", payload.get("cwd"))
        about.setdefault("aside", bool(payload.get("parent_thread_id")) or "subagent" in str(payload.get("source")))
        about.setdefault("has_items", payload.get("history_mode") == "paginated")
        return []
    match kind, payload.get("type"):
        case "event_msg", "item_completed":
            return _item(payload["item"])
        # Earlier releases write no items.
        case "event_msg", "user_message" | "agent_message" as event if not about.get("has_items"):
            return [{"role": "user" if event == "user_message" else "assistant", "content": payload["message"]}]
        case "response_item", "function_call" | "custom_tool_call" if not about.get("has_items"):
            return [{"role": "assistant", "content": [payload], "id": payload.get("call_id")}]
    return [] if kind in _OTHER_LINES else None


def _item(item: Json) -> list[Json]:
    content: object
    match item:
        case {"type": "UserMessage" | "AgentMessage"}:
            content = texts(item["content"])
        case {"type": "CommandExecution", "command": [_, "-lc" | "-c" | "-Command", command] | str(command)}:
            content = [action(f"ran: {command}")]
        case {"type": "CommandExecution", "command": words}:
            content = [action(f"ran: {' '.join(words)}")]
        case {"type": "FileChange", "changes": changes}:
            content = [action(f"changed: {path}") for path in changes]
        case _:
            return []
    return [
        {"role": "user" if item["type"] == "UserMessage" else "assistant", "content": content, "id": item.get("id")}
    ]


CLIENT = Client(
    "codex",
    lambda: _files(home("CODEX_HOME", ".codex"), home("CODEX_HOME", ".codex")),
    lambda root: _files(f"{root}/.codex", root),
    gateway_entry=lambda url, variable: {"url": url, "bearer_token_env_var": variable},
    server_entry=_server_entry,
    servers_key="mcp_servers",
    events=USUAL_EVENTS | {"SessionEnd": Event("stop", 3)},  # the longest that it allows
    notes=("Your step: in Codex, open /hooks and approve MemKraft's. Until then it skips them without a word.",),
    project_notes=(
        "Your step: start codex in this folder and trust it. Until then Codex ignores the project's settings.",
    ),
    history=lambda: matching(home("CODEX_HOME", ".codex"), "sessions", "archived_sessions"),
    wrote=lambda line: "payload" in line and "type" in line,
    read=_read,
)
