"""What capturing, ingesting and importing share."""

import os
from collections.abc import Callable, Iterator
from typing import TypeVar

from memkraft import limits
from memkraft.core import Guard, Workspace
from memkraft.errors import InvalidInputError, NotFoundError, quoted
from memkraft.index.rows import Role, Row

T = TypeVar("T")
# One transaction's worth: large enough to share a flush, small enough for other writers to get a turn.
_BATCH = 1000


def scope_of(guard: Guard, given: object) -> str:
    """A job's scope, refused once rather than for each item."""
    if not (scope := guard.scope(given)):
        raise limits.refusal("scope", "'*' is not for bulk writes; name one scope, such as the project's name.")
    return scope


def known_memories(space: Workspace, ids: list[str]) -> dict[str, Row]:
    """Those of `ids` that the folder has. Retracted ones count, so that they stay retracted."""
    space.index.expire()
    return {key: row for _, key, row in space.query(lambda snapshot: snapshot.keyed(ids, Role.ID))}


def read_file(path: str, limit: int) -> bytes:
    """One byte more than `limit` at most, which is enough to refuse it."""
    if not os.path.exists(path):
        raise NotFoundError(f"There is no file {quoted(path)}; check the path.")
    if os.path.isdir(path):
        raise InvalidInputError(f"{quoted(path)} is a folder; name the files in it.")
    with open(path, "rb") as file:
        return file.read(limit + 1)


def batches(items: list[T], progress: Callable[[int, int], None]) -> Iterator[list[T]]:
    """`progress` hears of each finished batch, if there is more than one."""
    for start in range(0, len(items), _BATCH):
        yield items[start : start + _BATCH]
        if len(items) > _BATCH:
            progress(min(start + _BATCH, len(items)), len(items))
