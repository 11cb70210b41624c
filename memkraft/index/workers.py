"""The workers of a large build. They make the records, while this process reads the files and writes the cache."""

from __future__ import annotations

import gc
import os
import pickle
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import tzinfo

import memkraft
from memkraft.index import records, schema

# Reading and writing are over a third of the work, so further workers would only wait.
_MOST = 2
_PIPE_BYTES = 1 << 20  # on Linux; a whole share fits, so that its writer need not wait for the reader
_REPLY = b"\0"  # starts each reply, so that what a start-up file prints is not taken for one
_PROGRAM = (
    "import sys; sys.path.insert(0, sys.argv[1]); import memkraft; del sys.path[0]; "
    "from memkraft.index import workers; workers.serve(sys.argv[2])"
)


def _useful_count() -> int:
    # In a frozen or embedding program, `sys.executable` is that program.
    is_python = os.path.basename(sys.executable or "").lower().startswith("python") and not hasattr(sys, "frozen")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST) if is_python and cores > 1 else 0


class Workers:
    """Until they are started, and wherever they fail, the work is done in this process."""

    def __init__(self) -> None:
        self._all: list[Worker] = []

    def start(self) -> None:
        if self._all:
            return
        with suppress(OSError, RuntimeError):
            for _ in range(_useful_count()):
                self._all.append(Worker())

    def records(self, shares: Iterable[list[records.Changed]], zone: tzinfo) -> Iterator[list[records.Record]]:
        """In order. A worker has one share at a time, so that it and this process never both wait to write."""
        if not self._all:
            yield from (records.of_files(share, zone) for share in shares)
            return
        idle = list(self._all)
        busy: deque[tuple[Worker, list[records.Changed]]] = deque()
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


def serve(wanted_schema: str) -> None:
    """A worker's whole life. It does nothing if the package was upgraded after its parent started."""
    if wanted_schema != schema.NAME:
        return
    gc.disable()  # records hold no cycles
    with suppress(EOFError):
        while True:
            files, zone = pickle.load(sys.stdin.buffer)
            sys.stdout.buffer.write(_REPLY + pickle.dumps(records.of_files(files, zone)))
            sys.stdout.buffer.flush()


class Worker:
    def __init__(self) -> None:
        from subprocess import DEVNULL, PIPE, Popen  # slow to load, and the worker itself does not need it

        root = os.path.dirname(os.path.dirname(memkraft.__file__))
        command = [sys.executable, "-P", "-c", _PROGRAM, root, schema.NAME]
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, pipesize=_PIPE_BYTES)

    def give(self, files: list[records.Changed], zone: tzinfo) -> None:
        assert self._process.stdin
        files = [file._replace(extract=None) for file in files]  # sending one would cost the writing process more
        with suppress(OSError, ValueError):  # `take` finds out that it has gone
            self._process.stdin.write(pickle.dumps((files, zone)))
            self._process.stdin.flush()

    def take(self) -> list[records.Record] | None:
        """None if the worker has failed."""
        assert self._process.stdout
        with suppress(OSError, ValueError, EOFError, pickle.UnpicklingError):
            if self._process.stdout.read(1) == _REPLY:
                return list(pickle.load(self._process.stdout))
        self.end()
        return None

    def end(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()
