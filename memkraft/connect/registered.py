"""Reads our registrations from the clients' settings. It runs none: a project's settings are not trusted."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from memkraft.connect import edits, files, hosts
from memkraft.connect.targets import Gateway
from memkraft.errors import InvalidInputError, MemKraftError
from memkraft.talk.clients.known import CLIENTS
from memkraft.talk.clients.record import Client

# Where `setup` and the plugin keep the memory, if no folder is named.
HOME_FOLDER = "~/memkraft-memory"
# A folder's real path, or a gateway.
Place = str | Gateway


def _table(holder: Any, *keys: str) -> dict[str, Any]:
    """The dict that these keys lead to, or an empty one."""
    for key in keys:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder if isinstance(holder, dict) else {}


def _folders_above(project: str) -> list[str]:
    """The folders whose settings a client reads when it works in `project`. The home folder's are the user's."""
    start, home = Path(project).resolve(), Path.home().resolve()
    return [str(folder) for folder in (start, *start.parents) if folder != home]


def _settings(path: str | None) -> dict[str, Any]:
    with suppress(MemKraftError, OSError):  # the client cannot read it either
        return files.parsed(Path(path), files.read(Path(path)).raw) if path else {}
    return {}


def _entries(client: Client, path: str, projects: Sequence[str]) -> list[dict[str, Any]]:
    """Our server's entries in one file. Claude Code also keeps servers for single `projects` in the user's."""
    settings = _settings(path)
    holders = [settings, *(_table(settings, "projects", folder) for folder in projects)]
    return [entry for holder in holders if (entry := _table(holder, client.servers_key, edits.NAME))]


def _words(entry: dict[str, Any]) -> list[str]:
    parts = (entry[key] for key in ("command", "args") if key in entry)
    return [str(word) for part in parts for word in (part if isinstance(part, list) else [part])]


def _variable(entry: dict[str, Any], name: str) -> str:
    return str((_table(entry, "env") or _table(entry, "environment")).get(name) or "")


def registration(client: Client, project: str) -> Path | None:
    """The first settings file that gives the client a server or a hook of ours, when it works in `project`."""
    assert client.user_files and client.project_files, "only such clients have our plugin"
    folders = _folders_above(project)
    for where in [client.user_files(), *map(client.project_files, folders)]:
        for path in filter(None, [where.servers, where.hooks]):
            if _entries(client, path, folders) or edits.our_hooks(_settings(path)):
                return Path(path)
    return None


def dead_registrations() -> list[tuple[str, int, str]]:
    """The file, line and message for each of our servers, the user's or this project's, that cannot start."""
    found = {}
    for client in CLIENTS.values():
        in_project = client.project_files and client.project_files(os.getcwd())
        for flag, where in ((" --project", in_project), ("", client.user_files and client.user_files())):
            if where and (gone := next(_gone(_entries(client, where.servers, [os.getcwd()])), None)):
                above = files.read(Path(where.servers)).raw.partition(json.dumps(gone, ensure_ascii=False))[0]
                remedy = f"run `memkraft setup {client.name}{flag}` again, or with --remove"
                message = f"{client.name} starts MemKraft from {gone}, which has gone; {remedy}"
                found[where.servers] = (where.servers, above.count("\n") + 1, message)
    return [*found.values(), *(fault for name in of_hosts() for fault in hosts.faults(name))]


def _gone(entries: list[dict[str, Any]]) -> Iterator[str]:
    """The commands and the PYTHONPATHs that lead nowhere. `setup` gives the hooks the same ones."""
    for entry in entries:
        yield from (one for one in _words(entry)[:1] if "$" not in one and not shutil.which(os.path.expanduser(one)))
        source = _variable(entry, "PYTHONPATH")
        if source and "$" not in source and not any(map(os.path.isdir, source.split(os.pathsep))):
            yield source


def in_file(client: Client, path: str, projects: Sequence[str] = ()) -> Iterator[Place]:
    """Where our server points in one file."""
    for entry in _entries(client, path, projects):
        named = re.search(r"\0--dir[\0=]([^\0]+)", "\0".join(_words(entry)))
        if url := entry.get("url") or entry.get("httpUrl"):
            variable = re.search(r"(\w+)\}", str(_table(entry, "headers").get("Authorization")))
            token_env = variable[1] if variable else entry.get("bearer_token_env_var", "MEMKRAFT_TOKEN")
            yield Gateway(str(url), str(token_env))
        elif folder := named[1] if named else _variable(entry, "MEMKRAFT_DIR"):
            real = _real(os.path.expandvars(folder))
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
    plugins = _table(_settings(where.hooks), "enabledPlugins") | _table(_settings(where.servers), "plugins")
    is_on = any(name.startswith(f"{edits.NAME}@") and on and on != {"enabled": False} for name, on in plugins.items())
    return [_real(HOME_FOLDER)] if is_on else []


def of_clients(project: str | None) -> list[tuple[Place, str]]:
    """The memories of the user's clients, and of those in `project`, each with whose it is."""
    found: list[tuple[Place, str]] = []
    folders = _folders_above(project) if project else []
    for client in CLIENTS.values():
        found += [(place, client.name) for place in _of_user(client, folders)]
        for path in [client.project_files(folder).servers for folder in folders if client.project_files]:
            found += [(place, path) for place in in_file(client, path)]
    return found


def of_hosts() -> dict[str, str]:
    """The memory of each chat host that is connected."""
    own = {name: _settings(str(host.plugin() / hosts.OWN_SETTINGS)) for name, host in hosts.HOSTS.items()}
    return {name: _real(settings["dir"]) for name, settings in own.items() if "dir" in settings}


def connected() -> list[tuple[Place, str]]:
    """Each memory that a client or a chat host uses here, with whose it is."""
    return [*of_clients(os.getcwd()), *((folder, name) for name, folder in of_hosts().items())]


def for_command() -> Place | None:
    """The memory that a command means when it names none. None stands for ./memory."""
    found = dict(connected())
    if not found and _is_memory(_real(HOME_FOLDER)):
        found[_real(HOME_FOLDER)] = "the default"
    if found and _is_memory("memory"):
        found.setdefault(_real("memory"), "in this folder")
    return _the_one(found)


def for_setup(own: Place | None, project: str | None) -> str:
    """The folder that a client is given when none is named: its `own` so far, the other clients', or one at home."""
    if isinstance(own, str):
        return own
    others = _the_one({place: whose for place, whose in of_clients(project) if isinstance(place, str)})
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
