"""Bring the cache's rows for some paths in line with the files."""

from __future__ import annotations

import gc
import json
import os
import sqlite3
import time
import zlib
from contextlib import suppress
from datetime import tzinfo
from typing import NamedTuple

from memkraft.disk.folder import Folder, read_file
from memkraft.errors import InvalidInputError, MemKraftError, StorageError
from memkraft.formats import names
from memkraft.formats.document import Document
from memkraft.formats.ignore import Ignore
from memkraft.index import schema, sweep
from memkraft.index.extract import Extract
from memkraft.index.postings import PostingChanges
from memkraft.index.rows import Shelf

_BATCH_BYTES = 6_000_000
# A hook looks at the clock only between batches.
_HURRIED_BYTES = 500_000
# So few files are never split over two batches, as they may be one write.
_INDIVISIBLE = 256
_TOUCH = "UPDATE files SET stamp = ?1, modified = ?2, created = iif(day IS NULL, ?2, created) WHERE id = ?3"


class Changed(NamedTuple):
    number: int
    path: str
    data: bytes | MemKraftError
    modified: int
    stamp: int
    digest: int


class Update:
    """One transaction's worth of updates."""

    def __init__(self, db: sqlite3.Connection, folder: Folder, zone: tzinfo, ignore: Ignore) -> None:
        self._db, self._folder, self._zone, self._ignore = db, folder, zone, ignore
        self._last: int = db.execute("SELECT coalesce(max(id), 0) FROM files").fetchone()[0]
        self._postings = PostingChanges(db)
        self._inside = {""}
        self.failed: set[str] = set()
        self.warnings: list[str] = []

    def run(self, paths: set[str], *, hurried: bool = False) -> list[str]:
        """Update some of `paths`, as many as fill a block or a bounded amount of memory, and return those."""
        done, changed, size, first = [], [], 0, self._last
        for path in sorted(paths):  # in order, so that neighbouring rows go to the same pages
            done.append(path)
            if file := self._compare(path):
                changed.append(file)
                size += len(file.data) if isinstance(file.data, bytes) else 0
            filled = self._last > first and (self._last + 1) % schema.BLOCK == 0
            if len(paths) > _INDIVISIBLE and (filled or size > (_HURRIED_BYTES if hurried else _BATCH_BYTES)):
                break
        # A large batch makes many objects and no cycles; collecting meanwhile costs a tenth of its time.
        pause = len(changed) > _INDIVISIBLE and gc.isenabled()
        try:
            if pause:
                gc.disable()
            self._write(sorted(changed, key=lambda file: file.number))
        finally:
            if pause:
                gc.enable()
        return done

    def _write(self, changed: list[Changed]) -> None:
        # Stage by stage, not file by file: each stage's tables then stay in the processor's cache.
        extracts = [self._read(file) for file in changed]
        bodies = [
            (file, extract.kind, body)
            for file, extract in zip(changed, extracts, strict=True)
            if (body := extract.packed())
        ]
        for file, kind, body in bodies:
            self._postings.add(file.number, Shelf.of(kind), body.terms)
        self._postings.write()
        self._db.executemany(
            "INSERT INTO bodies VALUES (?,?,?,?,?,?)", ((file.number, *body) for file, _, body in bodies)
        )
        insert(self._db, changed, extracts)

    def _compare(self, path: str) -> Changed | None:
        """The file, if its content is not what the cache has. Whatever is out of date leaves the cache."""
        old = self._db.execute("SELECT id, digest FROM files WHERE path = ?", (path,)).fetchone()
        now, found = time.time_ns(), self._load(path)
        if found and isinstance(found[0], StorageError):  # such faults often pass
            found = self._load(path)
        if found is None:
            if old:
                self._forget(old[0])
                self._db.execute("DELETE FROM files WHERE id = ?", (old[0],))
            return None
        data, info = found
        stamp = sweep.stamp(path.rpartition("/")[2], info) if sweep.settled(info, now) else sweep.UNSURE
        # A change of permissions shows in the stamp; the end of any other fault does not.
        if isinstance(data, StorageError) and not isinstance(data.__cause__, PermissionError):
            stamp = sweep.UNSURE
            self.failed.add(path)
        modified = min(max(info.st_mtime_ns // 1000, 0), 2**57)
        digest = zlib.crc32(data) << 25 | len(data) if isinstance(data, bytes) else -1
        if old and old[1] == digest:
            self._db.execute(_TOUCH, (stamp, modified, old[0]))
            return None
        if old:
            self._forget(old[0])
        else:
            self._last += 1
        return Changed(old[0] if old else self._last, path, data, modified, stamp, digest)

    def _load(self, path: str) -> tuple[bytes | MemKraftError, os.stat_result] | None:
        """The file's bytes, or why they cannot be read. None if it is no note of ours."""
        if self._ignore.hides(path):
            return None
        folder, full = path.rpartition("/")[0], f"{self._folder.root}/{path}"
        try:
            if folder not in self._inside:
                self._folder.full(folder)
                self._inside.add(folder)
            return read_file(full, path)
        except InvalidInputError:
            return None
        except MemKraftError as error:
            try:
                return None if os.path.islink(full) else (error, os.stat(full))
            except OSError:
                return None

    def _read(self, file: Changed) -> Extract:
        extract = Extract.of(file.path, file.data, self._zone, self._past(file.path))
        self.warnings += extract.warnings()
        return extract

    def _past(self, path: str) -> list[str]:
        """A task's notes stay searchable when they move to the history, which only a change to its file does."""
        with suppress(OSError, MemKraftError):
            if names.kind_of(path) == "task":
                return [(self._folder.document(part) or Document()).text for part in self._folder.past_files(path)]
        return []

    def _forget(self, number: int) -> None:
        if stored := self._db.execute(
            "SELECT terms, kind FROM bodies JOIN files USING (id) WHERE id = ?", (number,)
        ).fetchone():
            self._postings.remove(number, Shelf.of(stored[1]), stored[0])
            self._db.execute("DELETE FROM bodies WHERE id = ?", (number,))
        self._db.execute("DELETE FROM keys WHERE file = ?", (number,))


def insert(db: sqlite3.Connection, files: list[Changed], extracts: list[Extract]) -> None:
    """Add the files' rows and keys."""
    db.executemany(f"INSERT OR REPLACE INTO files VALUES ({','.join('?' * 19)})", map(_row, files, extracts))
    keys = (
        (key, role, file.number, *place)
        for file, extract in zip(files, extracts, strict=True)
        for (key, role), place in extract.keys.items()
    )
    db.executemany("INSERT INTO keys VALUES (?,?,?,?,?)", keys)


def _row(file: Changed, found: Extract) -> tuple[object, ...]:
    kind = found.kind if found.origin == found.path else "tombstone"
    standing = (found.tier, found.standing.status, found.standing.scope, found.standing.trust)
    dates = (file.modified, file.modified if found.created is None else found.created, found.day)
    details = json.dumps(found.details) if found.details else None
    place = (file.path[: file.path.rfind("/") + 1], file.stamp, file.digest, found.channel)
    return (file.number, file.path, kind, found.name, *standing, *dates, found.category, details, *place, *found.size)
