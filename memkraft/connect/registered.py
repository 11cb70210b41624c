"""Reads from the clients' settings which memory they use. It runs nothing: a project's settings are not trusted."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from memkraft.connect import edits, files
from memkraft.connect.targets import Gateway
from memkraft.errors import InvalidInputError, MemKraftError
from memkraft.talk.clients.known import CLIENTS
from memkraft.talk.clients.record import Client

# Where `setup` and the plugin keep the memory, if no folder is named.
HOME_FOLDER = "~/memkraft-memory"
# A folder's real path, or a gateway.
Place = str | Gateway


def table(holder: Any, *keys: str) -> dict[str, Any]:
    """The dict that these keys lead to, or an empty one."""
    for key in keys:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder if isinstance(holder, dict) else {}


def folders_above(project: str) -> list[str]:
    """The folders whose settings a client reads when it works in `project`. The home folder's are the user's."""
    start, home = Path(project).resolve(), Path.home().resolve()
    return [str(folder) for folder in (start, *start.parents) if folder != home]


def _settings(path: str | None) -> dict[str, Any]:
    with suppress(MemKraftError, OSError):  # the client cannot read it either
        return files.parsed(Path(path), files.read(Path(path)).raw) if path else {}
    return {}


def in_file(client: Client, path: str, projects: Sequence[str] = ()) -> Iterator[Place]:
    """Where our server points in one file. Claude Code also keeps servers for single `projects` in the user's."""
    settings = _settings(path)
    for holder in [settings, *(table(settings, "projects", folder) for folder in projects)]:
        yield from _pointed_at(table(holder, client.servers_key, edits.NAME))


def _pointed_at(entry: dict[str, Any]) -> Iterator[Place]:
    if url := entry.get("url") or entry.get("httpUrl"):
        variable = re.search(r"(\w+)\}", str(table(entry, "headers").get("Authorization")))
        yield Gateway(str(url), variable[1] if variable else str(entry.get("bearer_token_env_var", "MEMKRAFT_TOKEN")))
        return
    words = [str(word) for key in ("command", "args") if isinstance(entry.get(key), list) for word in entry[key]]
    named = re.search(r"\0--dir[\0=]([^\0]+)", "\0".join(["", *words]))
    if folder := named[1] if named else (table(entry, "env") or table(entry, "environment")).get("MEMKRAFT_DIR"):
        real = _real(os.path.expandvars(str(folder)))
        # A teammate's settings name a folder of their own machine, and a client may have variables of its own.
        if "${" not in real and os.path.isdir(os.path.dirname(real)):
            yield real


def _real(folder: str) -> str:
    return os.path.realpath(os.path.expanduser(folder))


def _is_memory(folder: str) -> bool:
    return os.path.isdir(os.path.join(folder, ".memkraft"))


def _of_user(client: Client, projects: list[str]) -> list[Place]:
    """The memories in a client's own settings, or else the one that our plugin uses in it."""
    if not client.user_files:
        return []
    where = client.user_files()
    if places := list(in_file(client, where.servers, projects)):
        return places
    plugins = table(_settings(where.hooks), "enabledPlugins") | table(_settings(where.servers), "plugins")
    is_on = any(name.startswith(f"{edits.NAME}@") and on and on != {"enabled": False} for name, on in plugins.items())
    return [_real(HOME_FOLDER)] if is_on else []


def in_use(project: str | None) -> dict[Place, str]:
    """The memories of the user's clients, and of those in `project`, each with whose it is."""
    found: dict[Place, str] = {}
    folders = folders_above(project) if project else []
    for client in CLIENTS.values():
        found |= dict.fromkeys(_of_user(client, folders), client.name)
        for path in [client.project_files(folder).servers for folder in folders if client.project_files]:
            found |= dict.fromkeys(in_file(client, path), path)
    return found


def for_command() -> Place | None:
    """The memory that a command means when it names none. None stands for ./memory."""
    found = in_use(os.getcwd())
    if not found and _is_memory(_real(HOME_FOLDER)):
        found[_real(HOME_FOLDER)] = "the default"
    if found and _is_memory("memory"):
        found.setdefault(_real("memory"), "in this folder")
    return _the_one(found)


def for_setup(own: Place | None, project: str | None) -> str:
    """The folder that a client is given when none is named: its `own` so far, the other clients', or one at home."""
    if isinstance(own, str):
        return own
    others = _the_one({place: whose for place, whose in in_use(project).items() if isinstance(place, str)})
    return str(others or os.path.expanduser(HOME_FOLDER))


def _the_one(found: dict[Place, str]) -> Place | None:
    if len(found) > 1:
        named = (f"{place.url if isinstance(place, Gateway) else place} ({whose})" for place, whose in found.items())
        raise InvalidInputError(
            f"More than one memory is in use: {' and '.join(named)}. Nothing was changed; "
            "name the folder with --dir or MEMKRAFT_DIR.",
            code="ambiguous",
        )
    return next(iter(found), None)
