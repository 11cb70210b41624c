"""The workers of a large build. They make the records, while this process reads the files and writes the cache."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import tzinfo

from memkraft import index
from memkraft.index import records
from memkraft.index.records import Changed, Record

# Reading and writing are over a third of the work, so further workers would only wait.
_MOST = 2


def _useful_count() -> int:
    # In a frozen or embedding program, `sys.executable` is that program.
    is_python = os.path.basename(sys.executable or "").lower().startswith("python") and not hasattr(sys, "frozen")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST) if is_python and cores > 1 else 0


class Workers:
    """Until they are started, and wherever they fail, the work is done in this process."""

    def __init__(self) -> None:
        self._all: list[index.worker.Worker] = []

    def start(self) -> None:
        if self._all:
            return
        with suppress(OSError, RuntimeError):
            for _ in range(_useful_count()):
                self._all.append(index.worker.Worker())

    def records(self, shares: Iterable[list[Changed]], zone: tzinfo) -> Iterator[list[Record]]:
        """In order. A worker has one share at a time, so that it and this process never both wait to write."""
        if not self._all:
            yield from (records.of_files(share, zone) for share in shares)
            return
        idle = list(self._all)
        busy: deque[tuple[index.worker.Worker, list[Changed]]] = deque()
        for share in shares:
            worker, earlier = (idle.pop(), []) if idle else busy.popleft()
            finished = (worker.take() or records.of_files(earlier, zone)) if earlier else []
            worker.give(share, zone)
            busy.append((worker, share))
            yield finished
        for worker, share in busy:
            yield worker.take() or records.of_files(share, zone)

    def close(self) -> None:
        while self._all:
            self._all.pop().end()
