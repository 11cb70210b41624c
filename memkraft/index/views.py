"""Snapshots that are not the cache alone: one with an open transaction's files laid over it, and a copy in memory."""

import sqlite3
from collections.abc import Callable, Collection
from datetime import tzinfo
from typing import Any

from memkraft.index import records, schema, update
from memkraft.index.contents import Contents
from memkraft.index.extract import Extract
from memkraft.index.rows import NAMES, Filter, Key, Order, Role, Row
from memkraft.index.snapshot import Snapshot
from memkraft.markdown.ignore import Ignore

_SORT_KEYS: dict[Order, Callable[[Row], Any]] = {
    Order.PATH: lambda row: row.path,
    Order.NEWEST: lambda row: (row.created, row.path),
    Order.LAST_MODIFIED: lambda row: (-row.modified, row.path),
}


class PendingFiles:
    """A small cache of its own, in memory. Its files have negative numbers, and no postings."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._db.executescript(schema.TABLES)
        self.snapshot = Snapshot(self._db)
        self.numbers: dict[str, int] = {}  # deleted files too
        self.extracts: dict[int, Extract] = {}
        self.episodes: records.Extracted = {}

    def update(self, files: dict[str, bytes | None], now: int) -> None:
        for path, data in files.items():
            if Ignore().hides(path):
                continue
            if path in self.numbers:
                self._db.execute("DELETE FROM files WHERE id = ?", (self.numbers[path],))
                self._db.execute("DELETE FROM keys WHERE file = ?", (self.numbers[path],))
            number = self.numbers.setdefault(path, ~len(self.numbers))
            if data is not None:
                extract = self.extracts[number] = Extract.of(path, data, self._zone)
                if extract.kind == "episode":
                    self.episodes[path] = (data, extract)
                update.insert(self._db, [records.of_extract(records.Changed(number, path, data, now), extract, [])])

    def close(self) -> None:
        self._db.close()


class Overlaid(Snapshot):
    """Look-ups and lists see the pending files in place of those on disk."""

    def __init__(self, committed: Snapshot, pending: PendingFiles) -> None:
        super().__init__(committed._db)
        self._pending = pending
        self._replaced = pending.numbers

    def committed(self) -> Snapshot:
        return Snapshot(self._db)

    def files(self, wanted: Filter, order: Order = Order.PATH, limit: int = -1) -> list[Row]:
        stored = super().files(wanted, order, limit + len(self._replaced) if limit >= 0 else -1)
        rows = [row for row in stored if row.path not in self._replaced]
        rows += self._pending.snapshot.files(wanted, order, limit)
        if order in _SORT_KEYS:
            rows.sort(key=_SORT_KEYS[order], reverse=order == Order.NEWEST)
        return rows[:limit] if limit >= 0 else rows

    def count(self, wanted: Filter) -> int:
        return len(self.files(wanted, Order.ANY))

    def row(self, path: str) -> Row | None:
        return self._pending.snapshot.row(path) if path in self._replaced else super().row(path)

    def keyed(self, keys: Collection[str], *roles: Role, scopes: Collection[str] = ()) -> list[tuple[int, str, Row]]:
        stored = [entry for entry in super().keyed(keys, *roles, scopes=scopes) if entry[2].path not in self._replaced]
        return stored + self._pending.snapshot.keyed(keys, *roles, scopes=scopes)

    def speakers(self, scope: str) -> set[str]:
        return super().speakers(scope) | self._pending.snapshot.speakers(scope)

    def having(self, role: Role, scopes: Collection[str]) -> list[int]:
        return super().having(role, scopes) + self._pending.snapshot.having(role, scopes)

    def keys_of(self, row: Row, *roles: Role) -> list[Key]:
        return self._pending.snapshot.keys_of(row, *roles) if row.number < 0 else super().keys_of(row, *roles)

    def all_keys(self, *roles: Role) -> list[tuple[str, Key]]:
        stored = [entry for entry in super().all_keys(*roles) if entry[0] not in self._replaced]
        return stored + self._pending.snapshot.all_keys(*roles)

    def has_keys(self, role: Role) -> bool:
        return super().has_keys(role) or self._pending.snapshot.has_keys(role)

    def pieces(self, places: Collection[int]) -> dict[int, Contents]:
        found = super().pieces(places)
        for number in {place >> 16 for place in places if place < 0}:
            own = enumerate(self._pending.extracts[number].packed(), number << 16)
            found |= {place: Contents(packed) for place, packed in own if place in places}
        return found


class Copy(Snapshot):
    """Answers from memory the look-ups that resolving links and supersession make, and only those."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.rows = snapshot.files(Filter())
        self._keyed: dict[str, list[tuple[int, str, Row]]] = {}
        self._roles: set[int] = set()
        by_number = {row.number: row for row in self.rows}
        roles = (*NAMES, Role.SUPERSEDES, Role.OVERRIDES, Role.HOLDER, Role.RECORD)
        wanted = f"SELECT role, key, file FROM keys WHERE role IN ({','.join('?' * len(roles))})"
        for role, key, number in snapshot._db.execute(wanted, roles):
            self._keyed.setdefault(key, []).append((role, key, by_number[number]))
            self._roles.add(role)

    def keyed(self, keys: Collection[str], *roles: Role, scopes: Collection[str] = ()) -> list[tuple[int, str, Row]]:
        found = [entry for key in keys for entry in self._keyed.get(key, ()) if entry[0] in roles]
        return [entry for entry in found if entry[2].scope in (None, *scopes)] if scopes else found

    def has_keys(self, role: Role) -> bool:
        return role in self._roles
