"""This machine's record of which notes were used, kept out of the notes so that reads change nothing."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from memkraft.errors import MemKraftError
from memkraft.markdown.names import LOCAL
from memkraft.store.folder import Folder, reporting
from memkraft.store.lock import FolderLock
from memkraft.store.tail import Tail

PATH = f"{LOCAL}/access.jsonl"
_SLACK_BYTES = 1 << 19


class Use(NamedTuple):
    times: int
    last: int


class AccessLog:
    """Records are `[path, times, last]`. It has its own lock, so that a read never waits for a writer."""

    def __init__(self, root: str) -> None:
        self._folder = folder = Folder(root)
        self._tail = Tail(folder, PATH)
        self._lock = FolderLock(lambda: os.path.join(folder.private(LOCAL), "access.lock"))
        self._uses: dict[str, Use] = {}

    def _catch_up(self) -> dict[str, Use]:
        restarted, records = self._tail.follow()
        if restarted:
            self._uses = {}
        for record in records:
            match record:
                case [str(path), int(count), int(last)]:
                    before = self._uses.pop(path, Use(0, 0))
                    if before.times + count > 0:
                        self._uses[path] = Use(before.times + count, max(last, before.last))
        return self._uses

    def uses(self) -> dict[str, Use]:
        """By path, least recently used first."""
        if not self._folder.stamp(PATH):
            return {}
        with suppress(OSError), self._lock:
            return self._catch_up().copy()
        return self._catch_up().copy()  # a read-only folder: nobody is writing the log

    def record(self, paths: list[str], now: int, *, durable: bool = False) -> None:
        """Count one use of each path. Unless `durable`, a folder that cannot be written is no error."""
        with reporting("write", PATH) if durable else suppress(OSError, MemKraftError), self._lock:
            size = self._tail.append([[path, 1, now] for path in paths], sync=durable)
            with suppress(OSError):
                if size > _SLACK_BYTES and size > 300 * len(uses := self._catch_up()):
                    self._tail.restart([[path, *use] for path, use in uses.items()])

    def move(self, paths: Mapping[str, str | None]) -> None:
        """The uses of each path pass to the new one, or are dropped. The old path leaves the log."""
        with suppress(OSError, MemKraftError), self._lock:
            if not paths.keys().isdisjoint(uses := self._catch_up()):
                self._tail.restart([[new, *use] for path, use in uses.items() if (new := paths.get(path, path))])
