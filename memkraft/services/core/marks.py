"""What is settled about the memory itself: projects, pauses, and what was dismissed or forgotten.

No mark holds stored text. Each is a small file of its own. One that git has never changes, so clones merge without
conflict. A private one stays on this machine.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from memkraft.disk import system
from memkraft.disk.folder import read_object, storage_error, write_file
from memkraft.errors import DamagedFileError
from memkraft.formats import names
from memkraft.services.core.workspace import Workspace

if TYPE_CHECKING:
    from memkraft.services.core.transaction import Transaction

Fields = dict[str, Any]
DISMISSED = "dismissed"
FORGOTTEN = "forgotten"
PAUSED = "paused"
PROJECTS = "projects"
RENAMED = "renamed"
UNHEARD = "unheard"
_NEEDED = {
    FORGOTTEN: {"at"},
    PAUSED: {"scope", "since", "until"},
    PROJECTS: {"scope", "at"},
    RENAMED: {"old", "new", "at"},
}


def path_of(kind: str, name: str, *, private: bool) -> str:
    return f"{names.MARKS}{kind}/{name}{names.PRIVATE_MARK if private else '.json'}"


def listed(space: Workspace, kind: str) -> set[str]:
    """The names of the marks of one kind."""
    return {name.partition(".")[0] for name in _files(space, kind)}


def _files(space: Workspace, kind: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return sorted(name for name in os.listdir(space.absolute(names.MARKS + kind)) if name.endswith(".json"))
    return []


def every(space: Workspace, kind: str) -> dict[str, Fields]:
    """By path. A damaged one raises, since capture must not go on as if it were not there."""
    paths = (f"{names.MARKS}{kind}/{name}" for name in _files(space, kind))
    found = {path: fields for path in paths if (fields := read_object(space.store, path)) is not None}
    for path, fields in found.items():
        if missing := _NEEDED.get(kind, set()) - fields.keys():
            raise DamagedFileError(f"{path}:1: {min(missing)!r} is missing; mend the file.", code="json")
    return found


def put(tx: Transaction, kind: str, name: str | None, fields: Fields, *, private: bool = False) -> None:
    """With no name it is named by its fields. Two clones that make the same mark write the same bytes."""
    data = encoded(fields)
    tx.edit.write(path_of(kind, name or names.digest(data.decode(), 16), private=private), data)


def put_at_once(space: Workspace, kind: str, name: str, fields: Fields) -> None:
    """A private mark, without the write lock. A hook cannot wait for that, and its mark must not be lost."""
    path = path_of(kind, name, private=True)
    aside = f"{space.absolute(path)}.{os.urandom(4).hex()}"
    try:
        space.store.private(names.MARKS + kind)
        write_file(aside, encoded(fields))
        system.replace(aside, space.absolute(path))
    except OSError as error:
        raise storage_error("write", path, error) from error


def encoded(fields: Fields) -> bytes:
    return f"{json.dumps(fields, sort_keys=True)}\n".encode()
