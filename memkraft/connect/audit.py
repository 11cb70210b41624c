"""Finds our registrations, and those that cannot start. It runs none: a project's settings are not to be trusted."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from memkraft.connect import edits, files, json_edit, toml_edit
from memkraft.connect.registered import folders_above, table
from memkraft.errors import MemKraftError
from memkraft.talk.clients.known import CLIENTS
from memkraft.talk.clients.record import Client

# The line that registers it, the command, and the PYTHONPATH that it is given.
_Use = tuple[int, str, str]


def dead_registrations() -> list[tuple[str, int, str]]:
    """The file, line and message for each of our servers and hooks, the user's or this project's, that has gone."""
    found = {}
    for client in CLIENTS.values():
        in_project = client.project_files and client.project_files(os.getcwd())
        for flag, where in ((" --project", in_project), ("", client.user_files and client.user_files())):
            for path in map(Path, filter(None, dict.fromkeys([where.servers, where.hooks]) if where else ())):
                # A file that cannot be read is the client's to complain about.
                with suppress(MemKraftError, OSError):
                    for line, command, source in _uses(path, client.servers_key):
                        if gone := _gone(command, source):
                            remedy = f"run `memkraft setup {client.name}{flag}` again, or with --remove"
                            message = f"{client.name} starts MemKraft from {gone}, which has gone; {remedy}"
                            found[str(path), line] = message
    return [(*place, message) for place, message in found.items()]


def registration(client: Client, project: str) -> Path | None:
    """The first settings file that gives the client a server or a hook of ours, when it works in `project`."""
    assert client.user_files and client.project_files, "only such clients have our plugin"
    folders = folders_above(project)
    for where in [client.user_files(), *map(client.project_files, folders)]:
        for path in map(Path, filter(None, [where.servers, where.hooks])):
            with suppress(MemKraftError, OSError):  # the client cannot read it either
                settings = files.parsed(path, files.read(path).raw)
                tables = [settings, *(table(settings, "projects", folder) for folder in folders)]
                if edits.our_hooks(settings) or any(edits.NAME in table(one, client.servers_key) for one in tables):
                    return path
    return None


def _gone(command: str, source: str) -> str | None:
    if "$" not in command and not shutil.which(os.path.expanduser(command)):
        return command
    folders = source.split(os.pathsep)
    if source and "$" not in source and not any(os.path.isdir(folder) for folder in folders):
        return source
    return None


def _uses(path: Path, servers: str) -> Iterator[_Use]:
    text = files.read(path).raw
    settings, toml = files.parsed(path, text), path.suffix == ".toml"
    # Claude Code also keeps servers for single projects in the user's file.
    for keys in [(servers,), ("projects", os.getcwd(), servers)]:
        for name in table(settings, *keys):
            entry = table(settings, *keys, name)
            command, variables = entry.get("command"), table(entry, "env") or table(entry, "environment")
            program = str(command[0] if command and isinstance(command, list) else command)
            if command and edits.NAME in f"{name} {os.path.basename(program)}":
                line = toml_edit.line_of(text, name) if toml else json_edit.line_of(text, (*keys, name, "command"))
                yield line, program, str(variables.get("PYTHONPATH", ""))
    for place, hook in [] if toml else edits.our_hooks(settings):
        with suppress(ValueError, KeyError):  # unbalanced quotes, or a hook that goes to the server
            started = (str(hook.get("command")), "") if "args" in hook else _started_by(str(hook["command"]))
            yield json_edit.line_of(text, (*place, "command")), *started


def _started_by(shell_line: str) -> tuple[str, str]:
    in_quotes = "'((?:[^']|'')*)'"
    if powershell := re.match(rf"(?:\$env:PYTHONPATH={in_quotes}; )?(?:\$env:.*?; )*& {in_quotes}", shell_line):
        return powershell[2].replace("''", "'"), (powershell[1] or "").replace("''", "'")
    variables = {}
    for word in shlex.split(shell_line):
        name, assigned, value = word.partition("=")
        if assigned and name.isidentifier():
            variables[name] = value
        elif word != "env":
            return word, variables.get("PYTHONPATH", "")
    raise ValueError(shell_line)
