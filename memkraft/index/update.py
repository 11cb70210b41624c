"""Bring the cache's rows for some paths in line with the files."""

import gc
import json
import os
import re
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo
from itertools import chain, islice

from memkraft.errors import InvalidInputError, MemKraftError, StorageError
from memkraft.index import schema, sweep
from memkraft.index.postings import PostingChanges
from memkraft.index.records import Changed, Extracted, Record
from memkraft.index.rows import Details, Shelf
from memkraft.index.workers import Workers
from memkraft.markdown import names
from memkraft.markdown.document import Document
from memkraft.markdown.ignore import Ignore
from memkraft.store.folder import Folder, read_file

_BATCH_BYTES = 6_000_000
# A hook looks at the clock only between batches.
_HURRIED_BYTES = 500_000
# So few files are never split over two batches, as they may be one write.
_INDIVISIBLE = 256
_SHARE_BYTES = 150_000
# For less text than this, starting workers takes longer than they save.
WORKERS_FROM_BYTES = 3_000_000
_LENGTH_BITS = 25
_KEY = rb"<!-- turn:\w+ "
_MESSAGES = rb"(?:\r?\n### .*? <!-- turn:.*-->\r?\n(?:>.*\n)++){1,50}"
_TOUCH = "UPDATE files SET stamp = ?1, modified = ?2, created = iif(day IS NULL, ?2, created) WHERE id = ?3"


class Update:
    """One transaction's worth of updates."""

    def __init__(self, db: sqlite3.Connection, folder: Folder, zone: tzinfo, ignore: Ignore, workers: Workers) -> None:
        self._db = db
        self._folder = folder
        self._zone = zone
        self._ignore = ignore
        self._workers = workers
        self._last: int = db.execute("SELECT coalesce(max(id), 0) FROM files").fetchone()[0]
        self._postings = PostingChanges(db)
        self._inside = {""}
        self._has_changes = False
        self._extracted: Extracted = {}
        self.done: list[str] = []
        self.failed: set[str] = set()
        self.warnings: list[str] = []
        self.has_dropped_talk = False  # a conversation was deleted or edited, perhaps for a secret in it

    def run(self, paths: set[str], extracted: Extracted, *, hurried: bool = False) -> None:
        """Update some of `paths`, as many as fill a block or a bounded amount of memory. Those are then `done`."""
        self._extracted = extracted
        # A large batch makes many objects and no cycles; collecting meanwhile costs a tenth of its time.
        pause = len(paths) > _INDIVISIBLE and gc.isenabled()
        try:
            if pause:
                gc.disable()
            for made in self._records(paths, hurried):
                self._write(made)
            self._postings.write()
            if self._has_changes:
                self._db.execute("UPDATE state SET version = random()")
        finally:
            if pause:
                gc.enable()

    def _records(self, paths: set[str], hurried: bool) -> Iterator[list[Record]]:
        shares = self._shares(paths, _HURRIED_BYTES if hurried else _BATCH_BYTES)
        first = list(islice(shares, 1))
        expected_bytes = sum(map(_size, chain(*first))) * len(paths) / len(self.done)
        if not hurried and len(paths) > _INDIVISIBLE and expected_bytes >= WORKERS_FROM_BYTES:
            self._workers.start()
        return self._workers.records(chain(first, shares), self._zone)

    def _shares(self, paths: set[str], most_bytes: int) -> Iterator[list[Changed]]:
        """The changed files of one batch, a few at a time."""
        share: list[Changed] = []
        size = given = 0
        first_number = self._last
        for path in sorted(paths):  # in order, so that neighbouring rows go to the same pages
            self.done.append(path)
            if file := self._compare(path):
                share.append(file)
                size += _size(file)
            fills_block = self._last > first_number and (self._last + 1) % schema.BLOCK == 0
            if len(paths) > _INDIVISIBLE and (fills_block or size > most_bytes):
                break
            if size - given > _SHARE_BYTES:
                yield share
                share = []
                given = size
        if share:
            yield share

    def _write(self, made: list[Record]) -> None:
        for record in made:
            self.warnings += record.warnings
            for place, piece in record.pieces.items():
                self._postings.add(place, record.scope, record.shelf, piece.terms)
        insert(self._db, made)

    def _compare(self, path: str) -> Changed | None:
        """The file, if its content is not what the cache has. Whatever is out of date leaves the cache."""
        old = self._db.execute("SELECT id, digest, details FROM files WHERE path = ?", (path,)).fetchone()
        now, found = time.time_ns(), self._load(path)
        if found and isinstance(found[0], StorageError):  # such faults often pass
            found = self._load(path)
        if old and path.startswith(names.EPISODES):
            self.has_dropped_talk |= not (found and _opens_with(found[0], old[1]))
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
        digest = _digest(data) if isinstance(data, bytes) else -1
        if old and old[1] == digest:
            self._db.execute(_TOUCH, (stamp, modified, old[0]))
            return None
        content, extract = self._extracted.pop(path, (None, None))
        before = _before_growing(data, *old[1:]) if old and content != data else None
        if old:
            self._forget(old[0], before["exchanges"] - 1 if before else 0)
        else:
            self._last += 1
            self._has_changes = True
        file = Changed(old[0] if old else self._last, path, data, modified, stamp, digest, self._past(path))
        return file._replace(extract=extract) if content == data else file._replace(before=before)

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

    def _past(self, path: str) -> list[str]:
        """A task's notes stay searchable when they move to the history, which only a change to its file does."""
        with suppress(OSError, MemKraftError):
            if names.kind_of(path) == "task":
                parts = self._folder.files_in(names.history_folder(path))
                return [(self._folder.document(part) or Document()).text for part in parts]
        return []

    def _forget(self, number: int, first_piece: int = 0) -> None:
        """Take a file's keys and pieces out of the cache, or only its later pieces."""
        self._has_changes = True
        kind, scope = self._db.execute("SELECT kind, scope FROM files WHERE id = ?", (number,)).fetchone()
        places = (number << 16 | first_piece, number << 16 | 0xFFFF)
        for place, terms in self._db.execute(
            "SELECT id, terms FROM bodies WHERE id BETWEEN ? AND ?", places
        ).fetchall():
            self._postings.remove(place, scope, Shelf.of(kind), terms)
        self._db.execute("DELETE FROM bodies WHERE id BETWEEN ? AND ?", places)
        if not first_piece:
            self._db.execute("DELETE FROM keys WHERE file = ?", (number,))


def _digest(data: bytes) -> int:
    return zlib.crc32(data) << _LENGTH_BITS | len(data)


def _opens_with(data: bytes | MemKraftError, digest: int) -> bool:
    return isinstance(data, bytes) and _digest(data[: digest % (1 << _LENGTH_BITS)]) == digest


def _before_growing(data: bytes | MemKraftError, digest: int, details: str | None) -> Details | None:
    """The details that a chat had, if it has gained nothing but new messages since."""
    if not (details and '"resume"' in details and isinstance(data, bytes) and _opens_with(data, digest)):
        return None
    size = digest % (1 << _LENGTH_BITS)
    is_plain = re.fullmatch(_MESSAGES, data[size:]) and all(
        data.count(key) == 1 for key in re.findall(_KEY, data[size:])
    )
    return json.loads(details) if is_plain and data[size - 1 : size] == b"\n" else None


def _size(file: Changed) -> int:
    return len(file.data) if isinstance(file.data, bytes) else 0


def insert(db: sqlite3.Connection, made: list[Record]) -> None:
    """Add the files' rows, keys and bodies."""
    db.executemany(f"INSERT OR REPLACE INTO files VALUES ({','.join('?' * 17)})", [record.row for record in made])
    db.executemany("INSERT OR REPLACE INTO keys VALUES (?,?,?,?,?,?)", [key for record in made for key in record.keys])
    bodies = [(place, *piece) for one in made for place, piece in one.pieces.items()]
    db.executemany("INSERT INTO bodies VALUES (?,?,?,?,?,?)", bodies)
