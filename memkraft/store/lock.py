"""An exclusive lock across threads and processes. The system frees it when its holder dies."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable

from memkraft import limits
from memkraft.errors import StorageError
from memkraft.store import system

_LOCKS: weakref.WeakSet[FolderLock] = weakref.WeakSet()


class FolderLock:
    """Re-entrant within a thread. `prepare` makes the lock file's folder and returns the file's path.

    `git clean` can remove a lock file that is held. So the folder `anchor`, which stays, is locked as well.
    """

    def __init__(self, prepare: Callable[[], str], anchor: str | None = None) -> None:
        self._prepare, self._anchor = prepare, anchor
        self._forget()
        _LOCKS.add(self)

    def _forget(self) -> None:
        self._threads = threading.RLock()
        self._depth = 0
        self._descriptors: list[int] = []
        self._path = ""

    def acquire(self, seconds: float | None = None) -> bool:
        """Take the lock, or raise after `seconds`. True if this thread did not hold it already."""
        seconds = limits.LOCK_SECONDS if seconds is None else seconds
        deadline = time.monotonic() + seconds
        if not self._threads.acquire(timeout=seconds):
            raise _busy(seconds)
        try:
            while not self._depth and not self._lock_files(deadline, seconds):
                self._close()
        except BaseException:
            self._close()
            self._threads.release()
            raise
        self._depth += 1
        return self._depth == 1

    def _lock_files(self, deadline: float, seconds: float) -> bool:
        """False if the lock file was removed while we waited: a lock on it would exclude nobody."""
        self._path = self._prepare()
        self._descriptors.append(system.open_lock(self._path))
        self._wait_for(self._descriptors[0], deadline, seconds)
        if self._anchor and (folder := system.open_folder(self._anchor)) is not None:
            self._descriptors.append(folder)
            try:
                self._wait_for(folder, deadline, seconds)
            except StorageError:
                raise
            except OSError:  # network file systems lock only files; `intact` covers those
                os.close(self._descriptors.pop())
        return self.intact()

    def _wait_for(self, descriptor: int, deadline: float, seconds: float) -> None:
        pause = 0.0002
        while not system.try_lock(descriptor):
            if time.monotonic() > deadline:
                raise _busy(seconds)
            time.sleep(pause)
            pause = min(pause * 1.5, 0.002)

    def intact(self) -> bool:
        """For the holder: whether the file that it locked is still the one that others would lock."""
        try:
            return os.path.samestat(os.fstat(self._descriptors[0]), os.stat(self._path))
        except FileNotFoundError:
            return False

    def release(self) -> None:
        self._depth -= 1
        try:
            if not self._depth:
                try:
                    for descriptor in self._descriptors:
                        system.unlock(descriptor)
                finally:
                    self._close()
        finally:
            self._threads.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def _close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())


def _busy(seconds: float) -> StorageError:
    return StorageError(
        f"Another writer still held the memory folder's lock after {seconds:g} s. "
        "Try again, or end that process; its lock ends with it.",
        code="busy",
    )


def _after_fork() -> None:
    # A child that kept its copy of the descriptor would hold the lock after its parent died.
    for lock in _LOCKS:
        lock._close()
        lock._forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
