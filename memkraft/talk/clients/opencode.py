"""opencode."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain

from memkraft.errors import InvalidInputError
from memkraft.results import Json
from memkraft.talk.clients import typed
from memkraft.talk.clients.record import Client, Event, Files, bearer, home, matching
from memkraft.talk.clients.turns import FAILED, RAN, REFUSED, Turns

# The same file holds the user's credentials, and whole tool outputs. These read nothing but the talk and outcomes.
_SESSIONS = """SELECT id, directory, time_updated FROM session
    WHERE parent_id IS NULL AND time_updated >= ? AND ? IN ('', id) ORDER BY time_updated"""
# An answer that was stopped at once has no part. A damaged row gives NULL, and is counted as unknown.
_PARTS = """SELECT coalesce(part.id, message.id) AS id, coalesce(part.time_created, message.time_created) AS timestamp,
    message.time_created < (SELECT max(time_created) FROM message WHERE session_id = ?1) AS is_followed,
    part.id IS (SELECT max(id) FROM part WHERE message_id = message.id) AS is_last,
    CASE WHEN json_valid(message.data) THEN
        json_extract(message.data, '$.role', '$.summary', '$.time.completed', '$.error.name') END AS message,
    CASE WHEN part.id IS NULL THEN '[null, null, null]' WHEN json_valid(part.data) THEN
        json_extract(part.data, '$.type', '$.synthetic', '$.text') END AS part,
    CASE WHEN json_valid(part.data) THEN json_extract(part.data, '$.tool', '$.state.status', '$.state.input',
        '$.state.error', '$.state.metadata.exit', '$.state.metadata.answers') END AS call,
    CASE WHEN json_valid(part.data) THEN json_type(part.data, '$.state.metadata.exit') = 'null' END AS was_killed,
    CASE WHEN json_valid(part.data) THEN CASE WHEN json_extract(part.data, '$.state.metadata.exit') THEN
        json_extract(part.data, '$.state.output') END END AS output
    FROM message LEFT JOIN part ON message_id = message.id
    WHERE message.session_id = ?1 ORDER BY message.time_created, message.id, part.id"""
_USERS_SHELL = "The following tool was executed by the user"
_DENIED = ("The user rejected permission", "The user has specified a rule which prevents you")


def _files(folder: str, plugins: str) -> Files:
    """Name its files. It gets no AGENTS.md, which would switch off the user's CLAUDE.md."""
    plain = f"{folder}/opencode.json"
    commented = f"{folder}/opencode.jsonc"
    files = Files(plain, plugin=f"{plugins}/memkraft.js")
    return files._replace(servers=commented, former_servers=(plain,)) if os.path.exists(commented) else files


def _user_files() -> Files:
    folder = os.path.join(home("XDG_CONFIG_HOME", ".config"), "opencode")
    return _files(folder, f"{folder}/plugins")


def _databases() -> list[str]:
    """Find the database that OPENCODE_DB names, or else that of each release channel."""
    folder = os.path.join(home("XDG_DATA_HOME", ".local", "share"), "opencode")
    if named := os.environ.get("OPENCODE_DB"):
        return list(filter(os.path.isfile, [os.path.join(folder, named)]))
    return matching(folder, "opencode.db", "opencode-*.db")


def conversations(path: str, session: str, seen: int) -> Iterator[Iterable[Json]]:
    """Read the lines of one conversation, or with no `session` of all that have changed since `seen`."""
    import sqlite3
    from pathlib import Path

    try:
        with closing(sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True, timeout=2)) as db:
            db.row_factory = sqlite3.Row
            for name, folder, updated in db.execute(_SESSIONS, (seen, session)).fetchall():
                parts = map(dict, db.execute(_PARTS, (name,)).fetchall())
                yield chain([{"session": name, "cwd": folder, "seen": updated}], parts)
    except sqlite3.Error as error:
        raise InvalidInputError(f"It cannot be read as opencode's database ({error}).") from None


def _read(line: Json, talk: Turns) -> bool:
    if "session" in line:
        talk.about.update(id=line["session"], cwd=line["cwd"], seen=line["seen"])
        return True
    role, summary, completed, ending = json.loads(line["message"])
    kind, synthetic, text = json.loads(line["part"])
    talk.known_as(line["id"])
    if role != "user" and not (completed or ending or line["is_followed"]):  # an answer changes while it is written
        return True
    was_stopped = ending == "MessageAbortedError"
    if role == "user":
        talk.about["is_users_shell"] = text == _USERS_SHELL
        if kind == "text" and not synthetic:
            talk.prompt(typed.words(text))
    elif kind == "text" and not synthetic and summary is not True:
        talk.agent(text)
    elif kind == "tool" and not talk.about.get("is_users_shell"):
        _call(line, was_stopped, talk)
    if was_stopped and line["is_last"]:
        talk.interrupted()
    return True


def _call(line: Json, was_stopped: bool, talk: Turns) -> None:
    tool, status, given, error, code, answers = json.loads(line["call"])
    was_cut_short = was_stopped and (line["was_killed"] or error == "Tool execution aborted")
    if status not in ("completed", "error") or was_cut_short:
        return
    talk.call("call", tool, given)
    if str(error).startswith(_DENIED):
        talk.result("call", REFUSED)
        talk.user(error.partition("with the following feedback: ")[2])
    else:
        talk.result("call", FAILED if error or code or line["was_killed"] else RAN, line["output"] or error or "")
    if tool == "todowrite" and not error:
        talk.to_do((item["content"], item.get("status")) for item in given["todos"])
    for item, answer in zip(given["questions"], answers, strict=False) if answers else ():
        talk.answered(item["question"], answer)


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
    history=_databases,
    read=_read,
)
