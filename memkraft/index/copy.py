"""A copy of the index's files and names, for work on the whole folder that must not hold the index."""

from __future__ import annotations

from collections.abc import Collection

from memkraft.index.rows import NAMES, Filter, Role, Row
from memkraft.index.snapshot import Snapshot


class Copy(Snapshot):
    """Answers from memory the look-ups that resolving links and supersession make, and only those."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.rows = snapshot.files(Filter())
        self._keyed: dict[str, list[tuple[int, str, Row]]] = {}
        self._roles: set[int] = set()
        by_number = {row.number: row for row in self.rows}
        roles = (*NAMES, Role.SUPERSEDES, Role.HOLDER, Role.RECORD)
        wanted = f"SELECT role, key, file FROM keys WHERE role IN ({','.join('?' * len(roles))})"
        for role, key, number in snapshot._db.execute(wanted, roles):
            self._keyed.setdefault(key, []).append((role, key, by_number[number]))
            self._roles.add(role)

    def keyed(self, keys: Collection[str], *roles: Role) -> list[tuple[int, str, Row]]:
        return [entry for key in keys for entry in self._keyed.get(key, ()) if entry[0] in roles]

    def has_keys(self, role: Role) -> bool:
        return role in self._roles
