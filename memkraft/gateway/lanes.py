"""Keeps one token or one stuck bank from taking what the others need: the rate limit, and lanes of threads."""

import math
import mmap
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from memkraft.errors import StorageError
from memkraft.gateway.home import RUN, Home

STUCK_SECONDS = 2.0
_NARROW = 3  # a bank's two lanes then leave room in a worker of eight threads
STRANGERS = -1
_SLOTS = 16384
_WINDOW = 60.0


class Lane:
    """One bank's reads, or its writes. `width` run at once, and up to `queue` more wait while those keep moving."""

    def __init__(self, width: int, queue: int) -> None:
        self._width, self._queue = width, queue
        self._running = self._waiting = 0
        self._last_moved = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._changed:
            self._wait_for_room()
            self._move(1)
        try:
            yield
        finally:
            with self._changed:
                self._move(-1)
                self._changed.notify()

    def _move(self, step: int) -> None:
        self._running += step
        self._last_moved = time.monotonic()

    def _wait_for_room(self) -> None:
        while self._running >= self._width:
            patience = self._last_moved + STUCK_SECONDS - time.monotonic()
            if patience <= 0 or self._waiting >= self._queue:
                raise StorageError("This bank is busy. Nothing changed; try again in a moment.", code="busy")
            self._waiting += 1
            self._changed.wait(patience)
            self._waiting -= 1


class Lanes:
    """A server with an unknown number of `threads` is taken to have few, and to limit its own queue."""

    def __init__(self, threads: int | None) -> None:
        self._width = max(threads // 8, 1) if threads else _NARROW
        self._queue = threads // 3 if threads else sys.maxsize
        self._lanes: dict[tuple[str, bool], Lane] = {}

    def of(self, bank: str, *, writes: bool) -> Lane:
        return self._lanes.setdefault((bank, writes), Lane(self._width, self._queue))


class Limiter:
    """Keeps one number a token: the time by which its allowance is whole again.

    The numbers are in a mapped file, so that all workers share them. Two workers that count at the same
    instant may count one request instead of two, which is cheaper than a lock and as good for a limit.
    """

    def __init__(self, home: Home) -> None:
        self._lock = threading.Lock()
        size = _SLOTS * 8
        try:
            with open(os.path.join(home.private(RUN), "rate"), "a+b") as file:
                file.write(bytes(max(size - file.tell(), 0)))
                file.flush()
                shared = mmap.mmap(file.fileno(), size)
        except OSError:  # a full or read-only disk: count in this process alone
            shared = mmap.mmap(-1, size)
        self._whole_at = memoryview(shared).cast("d")

    def wait(self, number: int, per_minute: int) -> int:
        """Count a request by the token of this number. 0 if it may go ahead, else the seconds until one may."""
        slot, now = number % _SLOTS, time.time()
        with self._lock:
            # No debt is over one window, even if the clock was set back.
            owed = self._whole_at[slot] = min(max(now, self._whole_at[slot]), now + _WINDOW)
            excess = (owed - now) + _WINDOW / per_minute - _WINDOW
            if excess > 0:
                return math.ceil(excess)
            self._whole_at[slot] = owed + _WINDOW / per_minute
        return 0
