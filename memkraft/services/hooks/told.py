"""The log of what the hooks gave: to which conversation, and why. It stays on this machine."""

import json
import os
from contextlib import suppress
from typing import TypedDict

from memkraft.disk import system
from memkraft.disk.folder import write_file
from memkraft.formats import names
from memkraft.services.core.workspace import Workspace

_MOST_BYTES = 512 * 1024


class Told(TypedDict):
    at: str
    scope: str
    conversation: str
    agent: str
    hook: str
    why: str
    text: str


def record(space: Workspace, entry: Told) -> None:
    """A log that cannot be written must not cost the model its context."""
    path = space.store.full(names.TOLD)
    with suppress(OSError):
        if not os.path.isdir(space.store.root):
            return
        space.store.private(names.LOCAL)
        with open(path, "ab") as file:
            file.write(json.dumps(entry).encode() + b"\n")
        if os.path.getsize(path) > _MOST_BYTES:
            with open(path, "rb") as file:
                newer = file.read()[-_MOST_BYTES // 2 :].partition(b"\n")[2]
            write_file(aside := f"{path}.{os.urandom(4).hex()}", newer, sync=False)
            system.replace(aside, path)


def lately(space: Workspace, scope: str | None, limit: int) -> list[Told]:
    """The newest first."""
    found: list[Told] = []
    with suppress(FileNotFoundError), open(space.store.full(names.TOLD), "rb") as file:
        for line in file:
            with suppress(ValueError):  # a line that a crash cut short
                found.append(json.loads(line))
    whole = [entry for entry in found if isinstance(entry, dict) and entry.keys() >= Told.__annotations__.keys()]
    scopes = space.rights.scopes_to_read(scope)
    return [entry for entry in reversed(whole) if not scopes or names.fold(entry["scope"]) in scopes][:limit]
