"""Keep the cache fresh, and run queries on it.

Files are read into the cache only while the store is steady, so it never holds half of a change to
several files. `_mutex` guards this object's state. It is taken after the store's latch, never before.
"""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing, suppress
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from memkraft import index
from memkraft.errors import MemKraftError, StorageError, warn
from memkraft.index import schema, sweep
from memkraft.index.database import CLOSING, Database, close_abandoned
from memkraft.index.snapshot import EVERY_FILE, Snapshot
from memkraft.markdown import ignore
from memkraft.markdown.names import CACHE
from memkraft.store import journal
from memkraft.store.store import CHANGES, Store
from memkraft.store.tail import Tail

if TYPE_CHECKING:
    from memkraft.index.watch import Watcher
    from memkraft.index.workers import Workers

T = TypeVar("T")
# Below this many files and folders a sweep costs less than holding an inotify instance is worth.
WATCH_FROM = 64
# Without inotify, a sweep over more entries and seconds than these runs at most once a SWEEP_PAUSE.
CHEAP_ENTRIES, CHEAP_SWEEP, SWEEP_PAUSE = 2000, 0.02, 1.0
PROGRESS_FROM = 2000

_INDEXES: weakref.WeakSet[Index] = weakref.WeakSet()
_REGISTRY = threading.RLock()


def read_conventions(store: Store) -> ignore.Conventions:
    def read(path: str) -> str:
        try:
            document = store.document(path) if store.stamp(path) else None
        except MemKraftError:
            if path == ignore.PATH:  # read as empty, it would let in what it is meant to keep out
                raise
            return ""
        return document.text if document else ""

    return ignore.Conventions(read)


class _Haste(threading.local):
    deadline: float | None = None  # by the monotonic clock


class Index:
    def __init__(self, store: Store, cache_dir: str | None) -> None:
        self._store = store
        self.database = Database(store, cache_dir, schema.NAME, schema.prepare)
        self.vector_database = Database(store, cache_dir, "vectors-1", lambda db, _: index.vectors.prepare(db))
        self.on_progress: Callable[[int, int], None] | None = None
        self.haste = _Haste()
        self._mutex = threading.RLock()
        self._changes = Tail(store, CHANGES)
        self._watcher: Watcher | None = None
        self.may_watch = True
        self.conventions = ignore.Conventions()
        self.closed_folders: list[str] = []
        self.extracted: index.records.Extracted = {}  # by the last batch, which spares a capture doing that twice
        self._pending: set[str] = set()
        self._entries = 0
        self._failed: set[str] = set()
        self._must_sweep, self._sweep_again = True, False
        self._next_sweep = 0.0
        with _REGISTRY:
            _INDEXES.add(self)

    def read(self, query: Callable[[Snapshot], T]) -> T:
        """Run `query` on the folder as it is now. It runs again if the cache has to be rebuilt.

        `query` must not write or call `read`.
        """
        self._store.settle()
        failures = 0
        while True:
            try:
                self._refresh(in_memory=failures > 1)
                for folder in self.closed_folders[:3]:
                    warn(f"Skipped {folder}: it cannot be read; check its permissions, or list it in {ignore.PATH}.")
                with self._mutex:
                    if (db := self.database.connection) and not self._pending and not self._must_sweep:
                        db.execute("BEGIN")
                        try:
                            return query(Snapshot(db))
                        finally:
                            db.rollback()
            except sqlite3.DatabaseError as error:
                failures += 1
                if failures > 2:
                    raise StorageError(
                        f"The search cache cannot be used ({error}). It needs SQLite 3.38 or later, or one built "
                        "with JSON; otherwise free some space or set MEMKRAFT_CACHE_DIR, and try again."
                    ) from error
                with self._store.steady(), self._mutex:
                    self.database.discard()

    def vectors(self, query: Callable[[index.vectors.Vectors], T], *, opened: bool = False) -> T:
        """Run `query` as one transaction on the cache of vectors. It is kept apart, so it outlives a rebuilt index.

        Within `read`, pass `opened`: opening it there would take the latch after the mutex.
        """
        database = self.vector_database
        for failures in range(3):
            try:
                with self._mutex:
                    current = database.current("")
                if not current and not opened:
                    with self._store.steady(), self._mutex:
                        database.open("", in_memory=failures > 1)
                with self._mutex:
                    if db := database.connection:
                        with db:
                            db.execute("BEGIN")
                            return query(index.vectors.Vectors(db))
            except sqlite3.DatabaseError as error:
                # Vectors are slow to make again, so they go only if the file itself is damaged.
                if not opened and (not isinstance(error, sqlite3.OperationalError) or "no such" in str(error)):
                    with self._store.steady(), self._mutex:
                        database.discard()
        raise StorageError("The cache of vectors cannot be used; free some space or set MEMKRAFT_CACHE_DIR.")

    def scrub(self) -> None:
        """Leave nothing in any cache of text that no file holds now. Other releases' and users' caches go whole."""
        self.expire()
        self.read(lambda snapshot: None)
        own = [self.database]
        if os.path.exists(self.vector_database.path):
            keys = self.read(lambda snapshot: {index.vectors.key_of(text) for _, text in snapshot.passages(EVERY_FILE)})
            self.vectors(lambda cache: cache.drop_all_but(keys))
            own.append(self.vector_database)
        with self._store.steady(), self._mutex:
            kept: set[str] = set()
            for database in own:
                if database.compact():
                    # On Windows these paths mix both kinds of slash.
                    kept.update(os.path.normpath(database.path) + suffix for suffix in ("", "-wal", "-shm"))
                else:
                    database.close()
            for folder in {os.path.dirname(self.database.path), self._store.full(CACHE)}:
                for entry in list(os.scandir(folder)) if os.path.isdir(folder) else ():
                    if entry.name != ".gitignore" and os.path.normpath(entry.path) not in kept:
                        os.unlink(entry.path)

    def close(self) -> None:
        """The next call opens the caches again."""
        with self._mutex:
            self.database.close()
            self.vector_database.close()

    def recheck(self, paths: Iterable[str]) -> bool:
        """Between slow sweeps, queue those of `paths` that may have been edited. True if any was."""
        with self._mutex:
            db = self.database.connection
            if self._watcher or not self._next_sweep or not db:
                return False
            for path in paths:
                stored = db.execute("SELECT stamp FROM files WHERE path = ?", (path,)).fetchone()
                with suppress(OSError):
                    if stored == (sweep.stamp(path.rpartition("/")[2], os.stat(f"{self._store.root}/{path}")),):
                        continue
                self._pending.add(path)
            return bool(self._pending)

    def unforked(self) -> AbstractContextManager[object]:
        """No fork falls within it. A child would wait for ever for a lock that another thread held inside SQLite."""
        return self._mutex

    def expire(self) -> None:
        """Make the next read sweep if it cannot rely on events: before a decision that needs every file."""
        self._next_sweep = 0.0

    def _refresh(self, *, in_memory: bool) -> None:
        zone = self._store.config.zone
        with self._mutex:
            current = self.database.current(str(zone))
        if not current:
            with self._store.steady(), self._mutex:
                if not self.database.current(str(zone)):
                    self.database.open(str(zone), in_memory=in_memory)
                    self._must_sweep = True
        with self._mutex:
            self._notice_changes()
            total = len(self._pending)
        if total:
            with closing(index.workers.Workers()) as workers:
                self._catch_up(total, workers)

    def _catch_up(self, total: int, workers: Workers) -> None:
        shows_progress = total >= PROGRESS_FROM and not self.haste.deadline
        if shows_progress and self.on_progress:
            self.on_progress(0, total)
        skipped: list[str] = []
        while self._pending and self.database.connection:
            # Block by block, so that writers get a turn and a kill loses little of a long first index.
            with self._store.steady(), self._mutex:
                self._follow_writers()
                skipped += self._update_some(workers)
                finished = not self._pending
            if shows_progress and self.on_progress:
                self.on_progress(max(total - len(self._pending), 0), total)
            if finished:
                break
            if self.haste.deadline and time.monotonic() > self.haste.deadline:
                raise StorageError(f"{len(self._pending):,} files are still to be indexed.", code="busy")
        for message in skipped:
            warn(message)

    def _notice_changes(self) -> None:
        self._pending |= self._failed
        self._failed.clear()
        self._must_sweep |= self._sweep_again
        if self._watcher and not self._must_sweep:
            paths = self._watcher.drain()
            self._must_sweep = paths is None
            self._queue(paths or ())
            for folder in (path for path in paths or () if path.endswith("/")):
                self._must_sweep |= not self._walk(folder, self._watcher)
        elif time.monotonic() >= self._next_sweep or (self.may_watch and self._entries >= WATCH_FROM):
            self._must_sweep = True
        if not self._must_sweep:
            self._follow_writers()
        if self._must_sweep:
            self._sweep()

    def _walk(self, start: str, watcher: Watcher) -> bool:
        """Watch a new folder and queue its files, as a new user's first message needs. False if that failed."""
        ignored = self.conventions.ignore
        if ignored.skips(start[:-1], folder=True):
            return True
        found = dict(sweep.walk(self._store.root, ignored, self.closed_folders, watcher.add, start))
        self._queue(folder + name for folder, stamps in found.items() for name in stamps or ())
        return watcher.complete and None not in found.values()

    def _follow_writers(self) -> None:
        restarted, writes = self._changes.follow()
        self._queue(chain.from_iterable(writes))
        if restarted:
            self._sweep()

    def _queue(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(UnicodeEncodeError):
                if path.encode()[-3:].lower() == b".md":
                    self._pending.add(path)

    def _sweep(self) -> None:
        if not (db := self.database.connection):
            return
        self._must_sweep = True
        # The sweep sees every finished write, but perhaps only part of one that is under way.
        _, writes = self._changes.follow(last_only=True)
        if journal.under_way(self._store):
            self._queue(chain.from_iterable(writes))
        self._start_watching()
        self.conventions, self.closed_folders = read_conventions(self._store), []
        started, self._entries, self._sweep_again = time.monotonic(), 0, False
        sums = {row[0]: row[1:] for row in db.execute("SELECT folder, count(*), sum(stamp) FROM files GROUP BY 1")}
        listing = "SELECT path, stamp FROM files WHERE folder = ?"
        for folder, stamps in sweep.walk(
            self._store.root, self.conventions.ignore, self.closed_folders, self._watcher.add if self._watcher else None
        ):
            if stamps is None:
                self._sweep_again = True
                continue
            self._entries += len(stamps) + 1
            if sums.pop(folder, (0, 0)) != (len(stamps), sum(stamps.values())):
                for path, stamp in db.execute(listing, (folder,)):
                    if stamps.pop(path[len(folder) :], None) != stamp:
                        self._pending.add(path)
                self._pending.update(folder + name for name in stamps)
        for folder in sums:
            self._pending.update(path for path, _ in db.execute(listing, (folder,)))
        if self._watcher and not self._watcher.complete:
            self._stop_watching()
            self.may_watch = False
        ended = time.monotonic()
        self._next_sweep = (
            ended + SWEEP_PAUSE if ended - started > CHEAP_SWEEP and self._entries > CHEAP_ENTRIES else 0.0
        )
        self._must_sweep = False

    def _start_watching(self) -> None:
        # Not on the first sweep: a process that asks one question would only pay for it.
        if self._watcher:
            self._watcher.drain()
        elif self.may_watch and self._entries >= WATCH_FROM:
            try:
                self._watcher = index.watch.Watcher(self._store.root)
            except (OSError, ImportError, AttributeError):
                self.may_watch = False

    def _stop_watching(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._watcher = None

    def _update_some(self, workers: Workers) -> list[str]:
        if not (db := self.database.connection) or not self._pending:
            return []
        db.execute("BEGIN IMMEDIATE")
        try:
            update = index.update.Update(db, self._store, self._store.config.zone, self.conventions.ignore, workers)
            extracted, self.extracted = self.extracted, {}
            update.run(self._pending, extracted, hurried=bool(self.haste.deadline))
            db.execute("COMMIT")
        finally:
            db.rollback()
        self._pending.difference_update(update.done)
        self._failed |= update.failed
        if update.has_dropped_talk:
            self.database.empty_log()
        return update.warnings


_FORKING: list[Index] = []


def _before_fork() -> None:
    # SQLite's record of its own locks must not cross a fork, so no connection may.
    _REGISTRY.acquire()
    _FORKING.extend(_INDEXES)
    for opened in _FORKING:
        opened._mutex.acquire()
        opened.close()
    CLOSING.acquire()
    close_abandoned()


def _after_fork(*, child: bool) -> None:
    CLOSING.release()
    while _FORKING:
        opened = _FORKING.pop()
        if child:
            opened._stop_watching()  # parent and child would each get only some of the events
        opened._mutex.release()
    _REGISTRY.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(child=False),
        after_in_child=lambda: _after_fork(child=True),
    )
