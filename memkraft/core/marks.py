"""Marks: what is settled about the memory itself, such as a project's scope, a pause, or what was forgotten.

No mark holds stored text. Each is a small file of its own. One that git has never changes, so clones merge without
conflict. A private one stays on this machine.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from memkraft.errors import DamagedFileError
from memkraft.markdown import names
from memkraft.store.edit import Edit
from memkraft.store.folder import parse_object

if TYPE_CHECKING:
    from memkraft.core.workspace import Workspace

Fields = dict[str, Any]
DISMISSED = "dismissed"
FORGOTTEN = "forgotten"
PAUSED = "paused"
SCOPES = "scopes"
_NEEDED = {FORGOTTEN: {"at"}, PAUSED: {"scope", "since", "until"}, SCOPES: {"keys", "scope", "at"}}


def path_of(kind: str, name: str, *, private: bool) -> str:
    return f"{names.MARKS}{kind}/{name}{names.PRIVATE_MARK if private else '.json'}"


def listed(space: Workspace, kind: str) -> set[str]:
    """The names of the marks of one kind."""
    return {path.rpartition("/")[2].partition(".")[0] for path in space.files_in(names.MARKS + kind)}


def every(space: Workspace, kind: str) -> dict[str, Fields]:
    """The marks of one kind, by path. A damaged one raises, since capture must not go on as if it were not there."""
    documents = {path: space.document(path) for path in space.files_in(names.MARKS + kind) if path.endswith(".json")}
    found = {path: parse_object(document.text, path) for path, document in documents.items() if document}
    for path, fields in found.items():
        if missing := _NEEDED.get(kind, set()) - fields.keys():
            raise DamagedFileError(f"{path}:1: {min(missing)!r} is missing; mend the file.", code="json")
    return found


def put(edit: Edit, kind: str, fields: Fields, *, private: bool = False, name: str = "") -> None:
    """Write a mark, by default named by its fields. Two clones that make the same mark write the same bytes."""
    data = encoded(fields)
    edit.write(path_of(kind, name or names.digest(data.decode(), 16), private=private), data)


def encoded(fields: Fields) -> bytes:
    return f"{json.dumps(fields, sort_keys=True)}\n".encode()
