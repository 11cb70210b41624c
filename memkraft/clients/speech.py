"""Tells what the user typed from what a client added to it."""

from __future__ import annotations

import re

from memkraft.clients.record import Json

# What a client files under the user's name, though the user never typed it.
_NOT_TYPED = (
    "local-command-stdout|local-command-stderr|local-command-caveat|bash-input|bash-stdout|bash-stderr|"
    "command-message|task-notification|ide_opened_file|ide_selection|session_context|hook_context|state_snapshot"
)
_INSERTED = re.compile(
    rf"(?ms)^\s?[ \t]*+(?:<({_NOT_TYPED})>.*?(?:</\1>|\Z))++|^\[Request interrupted by user[^\]]*+\]"
)
_SLASH_COMMAND = re.compile(r"(?s)\s*+<command-name>([^<]*+)</command-name>\s*+(?:<command-args>(.*)</command-args>)?")


def action(line: str) -> Json:
    """The tool call that reads back as this "ran: ..." or "changed: ..." line."""
    verb, _, what = line.partition(": ")
    name, field = ("shell", "command") if verb == "ran" else ("edit", "path")
    return {"type": "tool_use", "name": name, "input": {field: what}}


def texts(content: object) -> list[str]:
    blocks = content if isinstance(content, list) else [content]
    found = [block.get("text") if isinstance(block, dict) and not block.get("thought") else block for block in blocks]
    return [text for text in found if isinstance(text, str)]


def typed(content: object) -> str:
    """What the user wrote, of a message that the client may have added to."""
    text = "\n\n".join(_INSERTED.sub("", text) for text in texts(content))
    if command := _SLASH_COMMAND.match(text):
        return f"{command[1]} {command[2]}" if command[2] else ""
    return text
