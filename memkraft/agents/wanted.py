"""What a caller asks of a block."""

from collections.abc import Callable
from typing import NamedTuple

from memkraft.core import Workspace
from memkraft.text.times import When


class Wanted(NamedTuple):
    agent: str | None
    channel: str | None = None
    task: str | None = None
    max_history: int = 5
    completed: bool = False
    query: str = ""
    scopes: tuple[str, ...] | None = None  # those that the caller named
    speaker: str | None = None
    as_of: When | None = None
    budget: int = 2000
    conversation: str = ""  # the id of the one that a brief is for
    compacted: bool = False  # it has lost its own earlier turns
    is_known: Callable[[str], bool] = frozenset[str]().__contains__  # by its key, whether a line was given before

    def instant(self, space: Workspace) -> int:
        """The present, for this block. A day counts as its last moment."""
        return self.as_of.end - 1 if self.as_of else space.clock()
