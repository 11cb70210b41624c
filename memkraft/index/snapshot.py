"""The queries for files and keys. A `Snapshot` answers from one state of it, whatever is written meanwhile."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator

from memkraft.index.contents import Contents, Packed
from memkraft.index.rows import Filter, Key, Order, Role, Row
from memkraft.index.schema import IN_LIST, LABELLED, NAME, ROW_COLUMNS
from memkraft.markdown import structure
from memkraft.markdown.names import UNREADABLE

_ORDERS = {
    Order.ANY: "",
    Order.PATH: "ORDER BY path",
    Order.NEWEST: "ORDER BY created DESC, path DESC",
    Order.LAST_MODIFIED: "ORDER BY modified DESC, path",
}
_HAS_EVERY_TAG = (
    "NOT EXISTS (SELECT 1 FROM json_each(?) AS tag WHERE NOT EXISTS (SELECT 1 FROM keys INDEXED BY by_file "
    f"WHERE file = files.id AND role = {Role.TAG:d} AND instr(keys.key || '/', tag.value || '/') = 1))"
)
_IS_LIKE_A_MEMORY = "(scope NOT NULL OR trust NOT NULL OR status IN ('tentative', 'working'))"
_REVIEWABLE = f"(+kind = 'memory' OR (+kind = 'note' AND {_IS_LIKE_A_MEMORY}))"
_WORDED = (structure.PROSE, structure.ENTRY, structure.CODE)
_LEAST_PASSAGE_CHARS = 12
EVERY_FILE = range(1 << 32)
_KEYED_FILES = "keys CROSS JOIN files ON files.id = file"


def _leaves_out_plain_notes(wanted: Filter) -> bool:
    by_status = wanted.statuses and "confirmed" not in wanted.statuses
    return bool(by_status or wanted.categories or wanted.reviewable or not wanted.shared or wanted.readable is False)


def _in_scopes(wanted: Filter) -> str:
    """A condition that SQLite answers from the partial index `by_scope`, whose own condition each side must repeat."""
    named = f"scope {IN_LIST}"
    return f"(scope IS NULL AND {LABELLED} OR {named} AND {LABELLED})" if wanted.shared else named


def _conditions(wanted: Filter) -> tuple[str, list[object]]:
    clauses = ["1"]
    values = list[object]()

    def add(clause: str, *given: object) -> None:
        clauses.append(clause)
        values.extend(given)

    def one_of(column: str, allowed: Collection[object]) -> None:
        if allowed:
            add(f"{column} IN ({','.join('?' * len(allowed))})", *allowed)

    # A unary plus keeps SQLite off a column's index, where another one is better.
    pinpointed = wanted.numbers is not None or wanted.paths is not None or wanted.channel
    by_kind = wanted.kinds and "note" not in wanted.kinds and not pinpointed
    is_labelled = (by_kind or _leaves_out_plain_notes(wanted)) and not pinpointed
    by_scope = is_labelled and wanted.scopes
    one_of("kind" if by_scope else "kind != 'note' AND kind" if by_kind else "+kind", wanted.kinds)
    one_of("tier" if len(wanted.tiers) == 1 and not pinpointed else "+tier", wanted.tiers)
    one_of("status", wanted.statuses)
    for column, listed in (("files.id", wanted.numbers), ("path", wanted.paths)):
        if listed is not None:
            add(f"{column} {IN_LIST}", json.dumps(list(listed)))
    for clause, texts in (
        (_in_scopes(wanted) if by_scope else f"(+scope IS NULL OR +scope {IN_LIST})", wanted.scopes),
        (f"category {IN_LIST}", wanted.categories),
        (f"coalesce(category, '') NOT {IN_LIST}", wanted.other_than),
        (f"status NOT {IN_LIST}", wanted.other_statuses),
        (_HAS_EVERY_TAG, wanted.tags),
    ):
        if texts:
            add(clause, json.dumps(texts))
    for clause, value in (
        ("channel = ?", wanted.channel),
        ("created >= ?", wanted.since),
        ("created < ?", wanted.until),
        ("path > ?", wanted.after_path or None),
    ):
        if value is not None:
            add(clause, value)
    if wanted.folder:
        add("substr(path, 1, ?) = ?", len(wanted.folder), wanted.folder)
    if wanted.older_than:
        add("(created, path) < (?, ?)", *wanted.older_than)
    if wanted.readable is not None:
        add("scope IS NOT ?" if wanted.readable else "scope = ?", UNREADABLE)
    if wanted.damaged:
        add("json_extract(details, '$.problems') NOT NULL")
    if wanted.reviewable:
        add(_REVIEWABLE)
    if wanted.trusted:
        add("trust IS NULL")
    if not wanted.shared:
        add("scope NOT NULL")
    if by_scope or (is_labelled and not by_kind):
        add(LABELLED)
    return " AND ".join(clauses), values


def _roles(roles: Iterable[Role]) -> str:
    return f"role IN ({','.join(f'{role:d}' for role in roles)})"


class Snapshot:
    home: str | None = None  # no scope's names come first in it

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def committed(self) -> "Snapshot":
        """Without the files of an open transaction."""
        return self

    def files(self, wanted: Filter, order: Order = Order.PATH, limit: int = -1) -> list[Row]:
        where, values = _conditions(wanted)
        query = f"SELECT {ROW_COLUMNS} FROM files WHERE {where} {_ORDERS[order]} LIMIT ?"
        return list(map(Row._make, self._db.execute(query, [*values, limit])))

    def count(self, wanted: Filter) -> int:
        where, values = _conditions(wanted)
        return int(self._db.execute(f"SELECT count(*) FROM files WHERE {where}", values).fetchone()[0])

    def row(self, path: str) -> Row | None:
        found = self._db.execute(f"SELECT {ROW_COLUMNS} FROM files WHERE path = ?", (path,)).fetchone()
        return Row._make(found) if found else None

    def keyed(self, keys: Collection[str], *roles: Role, scopes: Collection[str] = ()) -> list[tuple[int, str, Row]]:
        """The role, key and file of each entry under one of `keys` in one of `roles`; shared, or in any `scopes`."""
        query = f"SELECT role, key, {ROW_COLUMNS} FROM {_KEYED_FILES} WHERE {_roles(roles)} AND key {IN_LIST}"
        lists = [json.dumps(list(keys))]
        if scopes:
            query, lists = f"{query} AND owner {IN_LIST}", [*lists, json.dumps(["", *scopes])]
        return [(entry[0], entry[1], Row._make(entry[2:])) for entry in self._db.execute(query, lists)]

    def speakers(self, scope: str) -> set[str]:
        """The people who have spoken in a scope."""
        query = "SELECT DISTINCT spelled FROM keys WHERE role = ? AND key = ?"
        return {name for (listed,) in self._db.execute(query, (Role.SPEAKERS, scope)) for name in json.loads(listed)}

    def keys_of(self, row: Row, *roles: Role) -> list[Key]:
        found = self._db.execute(
            "SELECT key, coalesce(spelled, key), line FROM keys INDEXED BY by_file "
            f"WHERE file = ? AND {_roles(roles)} ORDER BY role, key",
            (row.number,),
        )
        return list(map(Key._make, found))

    def all_keys(self, *roles: Role) -> list[tuple[str, Key]]:
        """Every such key outside tombstones, with its file's path."""
        found = self._db.execute(
            "SELECT path, key, coalesce(spelled, key), line FROM keys JOIN files ON files.id = file "
            f"WHERE {_roles(roles)} AND kind != 'tombstone' ORDER BY path, line"
        )
        return [(entry[0], Key._make(entry[1:])) for entry in found]

    def owned_keys(self, role: Role) -> list[tuple[str, str | None]]:
        """Every such key, with the scope of the files that have it."""
        return self._db.execute("SELECT DISTINCT key, nullif(owner, '') FROM keys WHERE role = ?", (role,)).fetchall()

    def has_keys(self, role: Role) -> bool:
        return bool(self._db.execute("SELECT 1 FROM keys WHERE role = ? LIMIT 1", (role,)).fetchone())

    def count_keys(self, role: Role, scopes: Collection[str]) -> tuple[int, int]:
        """How many files have such a key, and how many distinct keys they have."""
        query = f"SELECT count(DISTINCT file), count(DISTINCT key) FROM keys WHERE role = ? AND (? OR owner {IN_LIST})"
        files, keys = self._db.execute(query, (role, not scopes, json.dumps(["", *scopes]))).fetchone()
        return files, keys

    def names_from(self, prefix: str, wanted: Filter, limit: int) -> list[str]:
        """The file names, titles and aliases that start with `prefix`."""
        where, values = _conditions(wanted)
        found = self._db.execute(
            f"SELECT coalesce(spelled, key) FROM {_KEYED_FILES} "
            f"WHERE {_roles([Role.STEM, Role.TITLE, Role.ALIAS])} AND key BETWEEN ? AND ? AND {where} LIMIT ?",
            (prefix, prefix + "\U0010ffff", *values, limit),
        )
        return [entry[0] for entry in found]

    def by_scope(self, wanted: Filter) -> list[tuple[Row, int]]:
        """For each scope, kind, status and category among the files: the newest of them, and how many they are."""
        where, values = _conditions(wanted)
        found = self._db.execute(
            f"SELECT count(*), max(created), {ROW_COLUMNS} FROM files WHERE {where} "
            "GROUP BY scope, kind, status, category",
            values,
        )
        return [(Row._make(entry[2:]), entry[0]) for entry in found]

    def having(self, role: Role, scopes: Collection[str]) -> list[int]:
        """The numbers of the files with a key that is their own scope; shared, or in any `scopes`."""
        query = f"SELECT file FROM keys WHERE role = {role:d}" + (f" AND key {IN_LIST}" if scopes else "")
        return [number for (number,) in self._db.execute(query, [json.dumps(["", *scopes])] if scopes else [])]

    def conversations(self, wanted: Filter) -> dict[str | None, int]:
        where, values = _conditions(wanted)
        query = (
            "SELECT scope, count(DISTINCT key) FROM files CROSS JOIN keys INDEXED BY by_file ON files.id = file "
            f"WHERE role = {Role.EPISODE:d} AND {where} GROUP BY scope"
        )
        return dict(self._db.execute(query, values))

    def pieces(self, places: Collection[int]) -> dict[int, Contents]:
        """By place. A place that holds nothing to search is left out."""
        found = self._db.execute(f"SELECT * FROM bodies WHERE id {IN_LIST}", (json.dumps(list(places)),))
        return {entry[0]: Contents(Packed._make(entry[1:])) for entry in found}

    def contents(self, rows: Iterable[Row]) -> dict[int, Contents]:
        """By file number, for files of one piece."""
        return {place >> 16: found for place, found in self.pieces([row.number << 16 for row in rows]).items()}

    def passages(self, files: range) -> Iterator[tuple[int, str]]:
        """The place and text of each passage of these files that is worth a vector.

        Headings, actions and bare links say too little on their own.
        """
        query = (
            "SELECT kind, bodies.* FROM bodies JOIN files ON files.id = bodies.id >> 16 WHERE bodies.id BETWEEN ? AND ?"
        )
        for kind, place, *packed in self._db.execute(query, (files.start << 16, (files.stop << 16) - 1)):
            found = Contents(Packed._make(packed))
            runs = found.runs() if kind == "episode" else [range(at, at + 1) for at in range(len(found.texts))]
            said = [found.text_of(run) for run in runs if found.roles[run[0]] in _WORDED]
            telling = (text for text in said[1:] if len(text) >= _LEAST_PASSAGE_CHARS and "[[" not in text[:6])
            yield from ((place, text) for text in [*said[:1], *telling])

    def version(self) -> int:
        """It changes whenever the content of any file does."""
        return int(self._db.execute("SELECT version FROM state").fetchone()[0])

    def signatures(self, size: int) -> dict[int, str]:
        """For each run of `size` file numbers, a value that changes when the text of one of those files does."""
        query = (
            "SELECT id / ?, ? || count(*) || ' ' || sum((digest % 1000000007) * (id % 1009 + 1)) FROM files "
            "WHERE kind != 'tombstone' GROUP BY 1"
        )
        return dict(self._db.execute(query, (size, NAME)))
