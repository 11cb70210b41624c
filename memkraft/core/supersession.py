"""Which notes have been replaced by others."""

from collections.abc import Iterator

from memkraft.core import resolve
from memkraft.index.rows import Role, Row
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import names


def _spellings(row: Row) -> list[str]:
    """The keys by which `supersedes` may name a file: its path, its id, and last its bare name."""
    origin = names.unarchived(row.path)
    return [names.link_key(origin), names.fold(row.name), names.fold(names.stem(origin))]


def takes_effect(row: Row) -> bool:
    return row.kind != "tombstone" and row.status not in ("tentative", *names.WITHDRAWN)


class Supersession:
    """A note is replaced when one that takes effect supersedes it, directly or down a chain."""

    def __init__(self, snapshot: Snapshot, scopes: tuple[str, ...] = ()) -> None:
        """What a memory `overrides` is replaced only for a reader who names the memory's scope among `scopes`."""
        self._snapshot = snapshot
        self._scopes = scopes
        roles = (Role.SUPERSEDES, Role.OVERRIDES) if scopes else (Role.SUPERSEDES,)
        self._roles = list(filter(snapshot.has_keys, roles))
        self._replacements: dict[int, Row | None] = {}

    def direct(self, row: Row) -> list[Row]:
        """The notes, tombstones included, that name `row` in `supersedes`."""
        if not self._roles:
            return []
        *exact, stem = _spellings(row)
        return [
            other
            for role, key, other in self._snapshot.keyed({*exact, stem}, *self._roles)
            if role == Role.SUPERSEDES or other.scope in self._scopes
            if other != row and (key in exact or resolve.best(resolve.ranked(self._snapshot, key)) == [row])
        ]

    def replacement(self, row: Row) -> Row | None:
        """The nearest note above `row` that takes effect."""
        if self._roles and row.number not in self._replacements:
            self._climb(row)
        return self._replacements.get(row.number)

    def _climb(self, start: Row) -> None:
        """Whatever is learned on the way is kept, so a long chain is walked once and not once for each note."""
        came_from: dict[int, int | None] = {start.number: None}
        queue = [start]
        for current in queue:
            for other in sorted(self.direct(current), key=lambda other: other.path):
                if other.number in came_from:
                    continue
                if found := other if takes_effect(other) else self._replacements.get(other.number):
                    number: int | None = current.number
                    while number is not None:
                        self._replacements[number] = found
                        number = came_from[number]
                    return
                came_from[other.number] = current.number
                if other.number not in self._replacements:
                    queue.append(other)
        self._replacements.update(dict.fromkeys(came_from))

    def above(self, row: Row) -> Iterator[Row]:
        seen = {row.number}
        queue = [row]
        for current in queue:
            for other in sorted(self.direct(current), key=lambda other: other.path):
                if other.number not in seen:
                    seen.add(other.number)
                    queue.append(other)
                    yield other

    def unreplaced(self, rows: list[Row]) -> list[Row]:
        """One look-up tells which of the rows anything names, and most are named by nothing."""
        if not self._roles:
            return rows
        spellings = list(map(_spellings, rows))
        named = {key for _, key, _ in self._snapshot.keyed(set().union(*spellings), *self._roles)}
        return [
            row
            for row, keys in zip(rows, spellings, strict=True)
            if named.isdisjoint(keys) or not self.replacement(row)
        ]

    def displaced(self, row: Row) -> list[Row]:
        """What `row` would push out of search, at any distance, if it took effect."""
        chain = {row: None}
        queue = [row]
        for newer in queue:
            for key in self._snapshot.keys_of(newer, Role.SUPERSEDES):
                fits = (resolve.ranked(self._snapshot, key.folded, tombstones=buried) for buried in (False, True))
                older = [old for fit in fits for old in resolve.best(fit) if old not in chain]
                chain |= dict.fromkeys(older)
                queue += older
        return self.unreplaced(queue[1:])
