"""The one map to scopes: from the keys by which a project is known, and from a scope's former names.

Each entry is a mark. Of those with the same key, the one that a person made last counts; failing that, this machine's.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from memkraft.core import marks, migrations
from memkraft.markdown import names
from memkraft.store.edit import Edit
from memkraft.store.folder import replace_file

if TYPE_CHECKING:
    from memkraft.core.workspace import Workspace

# How a key starts. Only the first two are the same on every machine, so git gets no others.
FORMER_NAME, REPOSITORY, CHECKOUT, WORK_TREE, FOLDER = "name ", "repository ", "checkout ", "work tree ", "folder "


class Entry(NamedTuple):
    keys: tuple[str, ...]
    scope: str
    at: int = 0  # when a person chose it; 0 if it follows from a folder's name
    path: str = ""  # of its mark; "" while it has none

    @property
    def precedence(self) -> tuple[int, bool]:
        return self.at, not self.path or names.is_private(self.path)

    def fields(self) -> marks.Fields:
        return {"keys": list(self.keys), "scope": self.scope, "at": self.at}


def _unsaved(space: Workspace) -> list[Entry]:
    """The entries that could not be written yet, as in a dry run or before the folder exists."""
    return space.kept("unsaved scopes", list)


def entries(space: Workspace) -> list[Entry]:
    """Every entry, the one that counts most last."""

    def load() -> list[Entry]:
        found = marks.every(space, marks.SCOPES).items()
        return [Entry(tuple(mark["keys"]), mark["scope"], mark["at"], path) for path, mark in found]

    migrations.upgrade(space)
    return sorted([*space.cached(names.MARKS + marks.SCOPES, load), *_unsaved(space)], key=lambda one: one.precedence)


def find(space: Workspace, keys: Iterable[str]) -> Entry | None:
    """The entry that counts for something with these keys."""
    wanted = set(keys)
    return next((entry for entry in reversed(entries(space)) if not wanted.isdisjoint(entry.keys)), None)


def followed(space: Workspace, scope: str) -> str:
    """The name that a scope has now."""
    entry = find(space, [FORMER_NAME + scope])
    return entry.scope if entry else scope


def leading_to(space: Workspace, scope: str) -> list[Entry]:
    return [entry for entry in entries(space) if entry.scope == scope]


def known_as(space: Workspace, scope: str, *kinds: str) -> list[str]:
    """What follows the kind, in each key of these kinds that leads to `scope`."""
    keys = {key for entry in leading_to(space, scope) for key in entry.keys}
    return sorted(key.removeprefix(kind) for key in keys for kind in kinds if key.startswith(kind))


def former_names(space: Workspace, scope: str) -> list[str]:
    """The names that a scope once had. Some turn keys and paths were made from them."""
    return [name for name in known_as(space, scope, FORMER_NAME) if name != scope]


def every_name(space: Workspace, scope: str) -> list[str]:
    """The name that a scope has now, and the former ones that still lead to it."""
    now = followed(space, scope)
    return [now, *(name for name in former_names(space, now) if followed(space, name) == now)]


def _private_name(entry: Entry) -> str:
    """A private entry is named by its last key, which is its folder, so that a newer one takes its place."""
    return names.digest(entry.keys[-1], 16)


def note(space: Workspace, entry: Entry, *, dry_run: bool) -> None:
    """Keep a private entry without the write lock, for which a hook cannot wait."""
    with suppress(OSError):
        if not dry_run and os.path.isdir(space.store.root):
            path = marks.path_of(marks.SCOPES, _private_name(entry), private=True)
            space.store.ignoring(path)
            replace_file(space.absolute(path), marks.encoded(entry.fields()), sync=False)
            return
    _unsaved(space).append(entry)


def put(edit: Edit, entry: Entry, *, is_shared: bool) -> None:
    """Write an entry for this machine. If it `is_shared`, git gets the keys that hold on any machine."""
    portable = tuple(key for key in entry.keys if key.startswith((FORMER_NAME, REPOSITORY)))
    if is_shared and portable:
        marks.put(edit, marks.SCOPES, entry._replace(keys=portable).fields())
    if not is_shared or portable != entry.keys:
        marks.put(edit, marks.SCOPES, entry.fields(), private=True, name=_private_name(entry))


def publish(space: Workspace, edit: Edit, scope: str, *, is_shared: bool) -> None:
    """Write the entries of a scope that has been written in. Git gets them only with something else of that scope."""
    for entry in leading_to(space, scope):
        if not entry.path or (is_shared and names.is_private(entry.path)):
            put(edit, entry, is_shared=is_shared)
        if not entry.path and not space.is_rehearsing and os.path.isdir(space.store.root):
            _unsaved(space).remove(entry)


def rename(space: Workspace, edit: Edit, old: str, new: str, *, is_shared: bool) -> None:
    """Lead all that led to `old` to `new`, and the old name too."""
    now = space.clock()
    own_names = [Entry((FORMER_NAME + name,), new) for name in (old, new)]
    counting = [entry for entry in leading_to(space, old) if find(space, entry.keys) == entry]
    for entry in [*counting, *own_names]:
        put(edit, Entry(entry.keys, new, now), is_shared=is_shared)
