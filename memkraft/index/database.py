"""An SQLite connection: where a cache lives, and how it is replaced when it is unusable.

A cache holds the text of notes that others on this machine may not be allowed to read. So each user has a file
of their own, which only they can open.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from memkraft.errors import InvalidInputError
from memkraft.markdown.names import CACHE, digest
from memkraft.store import system
from memkraft.store.folder import Folder, write_file

_PAGE_BYTES, _SHARED_BYTES, _PROBE_BYTES = 512, 32768, 1 << 18
_LONGEST_PAUSE = 600.0
_WAIT_SECONDS = 10
_BRIEF_WAIT_MS = 200
# A power cut may then lose the last updates, which a sweep makes again, and cannot damage the file.
FLUSHING = "NORMAL"
# An abandoned instance's connection is closed by whichever thread collects it, under no index's mutex.
CLOSING = threading.RLock()
_OPEN: set[sqlite3.Connection] = set()


def _close(connection: sqlite3.Connection) -> None:
    with CLOSING, suppress(sqlite3.Error):
        _OPEN.discard(connection)
        connection.close()


def close_abandoned() -> None:
    """Those that are still open once every index has closed its own."""
    for connection in list(_OPEN):
        _close(connection)


def _state(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


class Database:
    """Opening and discarding happen while the store is steady. `prepare` makes the tables, or checks them."""

    def __init__(
        self, folder: Folder, cache_dir: str | None, name: str, prepare: Callable[[sqlite3.Connection, str], None]
    ) -> None:
        self._folder, self._prepare, self._name = folder, prepare, f"{name}-{system.user_id()}.sqlite3"
        self._home, self._inside = folder, CACHE
        if cache_dir:
            self._home, self._inside = Folder(cache_dir), digest(os.path.realpath(folder.root), 16)
        self.path = os.path.join(self._home.root, self._inside, self._name)
        self.connection: sqlite3.Connection | None = None
        self._identity: object = None
        self._in_memory, self._retry_at, self._pause = False, 0.0, 0.0

    def _identify(self, zone: str) -> object:
        states = map(_state, (self._folder.root, self.path, self.path + "-shm"))
        return [state and state.st_ino for state in states], self._truncated(), zone

    def _truncated(self) -> bool:
        """SQLite would wait for ever on an emptied database, and crash on a shortened memory map."""
        database, shared = _state(self.path), _state(self.path + "-shm")
        mapped = self.connection is not None and shared is not None and shared.st_size < _SHARED_BYTES
        return mapped or (database is not None and database.st_size < _PAGE_BYTES)

    def current(self, zone: str) -> bool:
        """Whether the connection is open, and on the file that is at its path now, if that can be written."""
        if self.connection is None or self._identity != self._identify(zone):
            return False
        return not (self._in_memory and time.monotonic() >= self._retry_at and self._has_room())

    def _has_room(self) -> bool:
        probe = f"{self.path}.{os.urandom(4).hex()}"
        try:
            if os.path.isdir(self._folder.root):
                self._home.private(self._inside)
                write_file(probe, bytes(_PROBE_BYTES), sync=False)
                # If the cache then fails again, each try costs a whole index, so they grow rarer.
                self._pause = min(self._pause * 4 + 1, _LONGEST_PAUSE)
                return True
        except (OSError, InvalidInputError):
            pass
        finally:
            with suppress(OSError):
                os.unlink(probe)
        return False

    def open(self, zone: str, *, in_memory: bool = False) -> None:
        """Where the cache cannot be written, one in memory stands in for this process."""
        if self._truncated():
            self.discard()
        self.close()
        try:
            if not in_memory and os.path.isdir(self._folder.root):
                self._home.private(self._inside)
                if os.path.islink(self.path) or not os.path.exists(self.path):
                    self._create()
                self._connect(self.path, zone)
        except (OSError, InvalidInputError):
            self.close()
        self._in_memory, self._retry_at = self.connection is None, time.monotonic() + self._pause
        if self._in_memory:
            self._connect(":memory:", zone)
        self._identity = self._identify(zone)

    def _create(self) -> None:
        self.discard()  # a log left from a deleted database must not be applied to a new one
        folder, kind = os.path.dirname(self.path), self._name.partition("-")[0]
        for name in os.listdir(folder):
            # Release 0.1.0 left a cache that anyone could read.
            if name.startswith("index-6-") or (name.startswith(kind) and name.endswith(f"-{system.user_id()}.sqlite3")):
                with suppress(OSError):
                    os.unlink(os.path.join(folder, name))
        os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY | system.NO_FOLLOW, 0o600))

    def _connect(self, path: str, zone: str) -> None:
        db = self.connection = sqlite3.connect(
            path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        _OPEN.add(db)
        db.execute(f"PRAGMA synchronous={FLUSHING}")
        db.executescript("PRAGMA page_size=8192; PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON")
        db.execute("PRAGMA cache_size=-16000")  # a long first index keeps revisiting the pages of its keys
        db.execute("BEGIN IMMEDIATE")
        self._prepare(db, zone)
        db.execute("COMMIT")

    def compact(self) -> bool:
        """Write the file anew and empty its log, so that nothing deleted is left. False if a reader is in the way."""
        with suppress(sqlite3.Error):
            if self.connection:
                self.connection.execute("VACUUM")
                return not self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return False

    def empty_log(self) -> None:
        """The log has the earlier states of pages. It is left as it is if a reader stays in the way."""
        if db := self.connection:
            db.execute(f"PRAGMA busy_timeout={_BRIEF_WAIT_MS}")
            with suppress(sqlite3.OperationalError):
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            db.execute(f"PRAGMA busy_timeout={_WAIT_SECONDS * 1000}")

    def discard(self) -> None:
        # Once its file is gone SQLite closes without writing; Windows removes a file only once it is closed.
        for _ in range(2):
            for suffix in ("", "-wal", "-shm"):
                with suppress(OSError, InvalidInputError):
                    os.unlink(os.path.join(self._home.full(self._inside), self._name + suffix))
            self.close()

    def close(self) -> None:
        connection, self.connection = self.connection, None
        if connection:
            _close(connection)

    def __del__(self) -> None:
        self.close()
