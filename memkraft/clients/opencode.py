"""opencode."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain

from memkraft.clients import typed
from memkraft.clients.record import Client, Event, Files, Json, bearer, home, matching
from memkraft.clients.talk import FAILED, RAN, REFUSED, Talk
from memkraft.errors import InvalidInputError

# The same file holds the user's credentials, and whole tool outputs. These read nothing but the talk and outcomes.
_SESSIONS = """SELECT id, directory, time_updated FROM session
    WHERE parent_id IS NULL AND time_updated >= ? AND ? IN ('', id) ORDER BY time_updated"""
_PARTS = """SELECT part.id, part.time_created,
    json_extract(message.data, '$.role', '$.summary', '$.time.completed', '$.error.name'),
    message.time_created < (SELECT max(time_created) FROM message WHERE session_id = ?1),
    json_extract(part.data, '$.type', '$.synthetic', '$.text', '$.tool', '$.state.status', '$.state.input',
        '$.state.error', '$.state.metadata.exit', '$.state.metadata.answers'),
    CASE WHEN json_extract(part.data, '$.state.metadata.exit') THEN json_extract(part.data, '$.state.output') END
    FROM message JOIN part ON message_id = message.id
    WHERE message.session_id = ?1 AND json_valid(message.data) AND json_valid(part.data)
    ORDER BY message.time_created, message.id, part.id"""
_DENIED = "The user rejected permission"


def _files(folder: str, plugins: str) -> Files:
    """It passes the server's own instructions on, and a new AGENTS.md would switch off the user's CLAUDE.md."""
    plain = f"{folder}/opencode.json"
    commented = f"{folder}/opencode.jsonc"
    files = Files(plain, plugin=f"{plugins}/memkraft.js")
    return files._replace(servers=commented, former_servers=(plain,)) if os.path.exists(commented) else files


def _user_files() -> Files:
    folder = os.path.join(home("XDG_CONFIG_HOME", ".config"), "opencode")
    return _files(folder, f"{folder}/plugins")


def _conversations(path: str, session: str, seen: int) -> Iterator[Iterable[Json]]:
    import sqlite3
    from pathlib import Path

    try:
        with closing(sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True, timeout=2)) as db:
            for name, folder, updated in db.execute(_SESSIONS, (seen, session)).fetchall():
                parts = ({"timestamp": row[1], "part": row} for row in db.execute(_PARTS, (name,)).fetchall())
                yield chain([{"session": name, "cwd": folder, "seen": updated}], parts)
    except sqlite3.Error as error:
        raise InvalidInputError(f"It cannot be read as opencode's database ({error}).") from None


def _read(line: Json, talk: Talk) -> bool:
    if "session" in line:
        talk.about.update(id=line["session"], cwd=line["cwd"], seen=line["seen"])
        return True
    part_id, _, message, is_followed, part, output = line["part"]
    role, summary, completed, ending = json.loads(message)
    kind, synthetic, text, tool, status, given, error, code, answers = json.loads(part)
    talk.known_as(part_id)
    if role != "user" and not (completed or ending or is_followed):  # an answer changes while it is written
        return True
    if kind == "text" and not synthetic and role == "user":
        talk.prompt(typed.words(text))
    elif kind == "text" and not synthetic and summary is not True:
        talk.agent(text)
    elif kind == "tool" and status in ("completed", "error"):
        talk.call("call", tool, given)
        is_denied = str(error).startswith(_DENIED)
        talk.result("call", REFUSED if is_denied else FAILED if error or code else RAN, output or error or "")
        talk.user(error.partition("with the following feedback: ")[2] if is_denied else "")
        if tool == "todowrite" and not error:
            talk.to_do((item["content"], item.get("status")) for item in given["todos"])
        for item, answer in zip(given["questions"], answers, strict=False) if answers else ():
            talk.answered(item["question"], answer)
    return True


CLIENT = Client(
    "opencode",
    _user_files,
    lambda root: _files(root, f"{root}/.opencode/plugins"),
    gateway_entry=lambda url, variable: {"type": "remote", "url": url, **bearer(f"{{env:{variable}}}")},
    server_entry=lambda words, env: {"type": "local", "command": words, **({"environment": env} if env else {})},
    servers_key="mcp",
    commented_files=("opencode.json*",),
    # Our plugin knows each hook by its own name, and waits for it in milliseconds.
    events={hook: Event(hook, 10_000) for hook in ("session-start", "prompt", "tool", "stop")},
    history=lambda: matching(home("XDG_DATA_HOME", ".local", "share"), "opencode/opencode.db"),
    read=_read,
    database=_conversations,
)
