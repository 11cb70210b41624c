"""What capturing, ingesting and importing share."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar

from memkraft import limits
from memkraft.core import Guard, Workspace
from memkraft.errors import InvalidInputError, NotFoundError, quoted

T = TypeVar("T")
# One transaction's worth: large enough to share a flush, small enough for other writers to get a turn.
_BATCH = 1000


def scope_of(guard: Guard, given: object) -> str:
    """A job's scope, refused once rather than for each item."""
    if not (scope := guard.scope(given)):
        raise limits.refusal("scope", "'*' is not for bulk writes; name one scope, such as the project's name.")
    return scope


def read_file(path: str, limit: int) -> bytes:
    """One byte more than `limit` at most, which is enough to refuse it."""
    if not os.path.exists(path):
        raise NotFoundError(f"There is no file {quoted(path)}; check the path.")
    if os.path.isdir(path):
        raise InvalidInputError(f"{quoted(path)} is a folder; name the files in it.")
    with open(path, "rb") as file:
        return file.read(limit + 1)


def batches(items: Sequence[T], progress: Callable[[int, int], None], size: int = _BATCH) -> Iterator[Sequence[T]]:
    """`progress` hears of each finished batch, if there is more than one."""
    for start in range(0, len(items), size):
        yield items[start : start + size]
        if len(items) > size:
            progress(min(start + size, len(items)), len(items))


def counted(items: Sequence[T], space: Workspace, verb: str, step: int = _BATCH) -> Iterator[T]:
    """Each item, with a report of progress after every `step` of them."""
    return chain.from_iterable(batches(items, partial(space.progress, verb), step))
