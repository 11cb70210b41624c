"""Changed files as the rows that the cache keeps of them. Making these needs no cache, so a worker can do it."""

import json
from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

from memkraft.errors import MemKraftError
from memkraft.index.contents import Packed
from memkraft.index.extract import Extract
from memkraft.index.rows import Details, Shelf

Extracted = dict[str, tuple[bytes, Extract]]  # by path: a file's content, and what was made of it


class Changed(NamedTuple):
    number: int
    path: str
    data: bytes | MemKraftError
    modified: int
    stamp: int = 0
    digest: int = 0
    past: Sequence[str] = ()  # the texts of a task's files in the history
    extract: Extract | None = None  # if that has been made already
    before: Details | None = None  # of a chat that has only grown, and keeps all but its last exchange


class Record(NamedTuple):
    number: int
    row: tuple[object, ...]
    keys: list[tuple[object, ...]]
    scope: str | None
    shelf: Shelf
    pieces: dict[int, Packed]  # by place
    warnings: list[str]


def of_files(files: list[Changed], zone: tzinfo) -> list[Record]:
    # Stage by stage, not file by file: each stage's tables then stay in the processor's cache.
    extracts = [file.extract or Extract.of(file.path, file.data, zone, file.past, file.before) for file in files]
    bodies = [extract.packed() for extract in extracts]
    return list(map(of_extract, files, extracts, bodies))


def of_extract(file: Changed, found: Extract, pieces: list[Packed]) -> Record:
    kind = found.kind if found.origin == found.path else "tombstone"
    standing = (found.tier, found.standing.status, found.standing.scope, found.standing.trust)
    dates = (file.modified, file.modified if found.created is None else found.created, found.day)
    details = json.dumps(found.details) if found.details else None
    place = (file.path[: file.path.rfind("/") + 1], file.stamp, file.digest, found.channel)
    row = (file.number, file.path, kind, found.name, *standing, *dates, found.category, details, *place)
    scope = found.standing.scope or ""
    # SQLite binds a plain number far more quickly than a member of an enum.
    keys: list[tuple[object, ...]] = [
        (key, int(role), scope, file.number, *at) for (key, role), at in found.keys.items()
    ]
    placed = dict(enumerate(pieces, (file.number << 16) + found.first_piece))
    return Record(file.number, row, keys, scope, Shelf.of(found.kind), placed, found.warnings())
