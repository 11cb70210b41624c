"""This machine's notes on learning: how many calls ran by themselves today, and the last failure."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from memkraft.core import Workspace
from memkraft.errors import MemKraftError
from memkraft.markdown import names
from memkraft.store.folder import read_object, replace_file
from memkraft.text import times


def load(space: Workspace) -> dict[str, Any]:
    with suppress(MemKraftError):
        return read_object(space.store, names.LEARNING) or {}
    return {}


def keep(space: Workspace, **changes: Any) -> None:
    space.store.private(names.LOCAL)
    replace_file(space.store.full(names.LEARNING), json.dumps(load(space) | changes).encode(), sync=False, mode=0o600)


@contextmanager
def noting_failure(space: Workspace) -> Iterator[None]:
    """Keep the error that the block raises, until a later one ends well."""
    try:
        yield
    except MemKraftError as error:
        with suppress(OSError, MemKraftError):
            keep(space, failure=f"{times.clock_time(space.clock(), space.zone)}: {error}")
        raise
    if load(space).get("failure"):
        keep(space, failure=None)
