"""Erasing files for good, and making the mark by which they are known again."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC

from memkraft.clients.known import CLIENTS
from memkraft.disk.folder import storage_error
from memkraft.errors import DamagedFileError
from memkraft.formats import episode, frontmatter, names, times
from memkraft.index.rows import Role, Row
from memkraft.services.control import moves, traces
from memkraft.services.core import forgotten, marks
from memkraft.services.core.forgotten import Forgotten, digest
from memkraft.services.core.gate import ANY_STATE, Gate, read
from memkraft.services.core.transaction import Transaction


def is_talk(row: Row) -> bool:
    """Also of a tombstone."""
    return "turns" in row.details


def is_captured(row: Row) -> bool:
    return is_talk(row) and row.details.get("source") in CLIENTS


def body_of(tx: Transaction, row: Row) -> str:
    """A file that cannot be read is erased all the same."""
    with suppress(DamagedFileError):
        return frontmatter.parse(moves.document(tx, row.path).text).body
    return ""


def mark_of(tx: Transaction, rows: list[Row], more: Iterable[str] = ()) -> marks.Fields:
    """`more` are the digests of further things."""
    things = set(more)
    turns: set[str] = set()
    for row in rows:
        things.add(digest("file", names.unarchived(row.path)))
        if is_talk(row):
            things |= {digest("talk", row.details["id"]), digest("talk", row.details["id"], row.scope or "")}
            turns |= forgotten.of_part(episode.parse(body_of(tx, row)), row.details["part"])
        elif row.name != row.path:
            things.add(digest("memory", row.name))
    return {"at": tx.space.clock(), "things": " ".join(sorted(things)), "turns": " ".join(sorted(turns))}


def _replacers(tx: Transaction, rows: list[Row]) -> dict[str, set[str]]:
    """By path, the names of these files that another gives as what it supersedes."""
    keys = {names.link_key(name) for row in rows for name in (row.name, names.unarchived(row.path)) if not is_talk(row)}

    def query(gate: Gate) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for _, key, row in gate.keyed(keys, Role.SUPERSEDES):
            found.setdefault(row.path, set()).add(key)
        return found

    return read(tx.space, query, (), ANY_STATE)


def erase(tx: Transaction, rows: list[Row], gone: Forgotten) -> None:
    """Delete the files, and the lines of other files that belong to them or to what else is `gone`."""
    superseding = _replacers(tx, rows)
    paths = {path for row in rows for path in (row.path, *moves.past_of(tx, row.path))}
    for path in sorted(paths):
        tx.edit.delete(path)
    for path in superseding.keys() - paths:
        document = tx.existing(path)
        listed = frontmatter.parse(document.text).listed("supersedes")
        kept = [name for name in listed if names.link_key(name.strip("[]")) not in superseding[path]]
        tx.edit.write(path, frontmatter.update(document, {"supersedes": kept or None}, path))

    def kept_in_decay(path: str, at: str) -> str | None:
        when = times.read(at, UTC)
        is_from_before = when and when.start <= gone.when("file", path)
        return None if is_from_before or path in origins else path

    origins = set(map(names.unarchived, paths))
    moves.change_decay(tx, kept_in_decay)
    moves.change_entries(tx, lambda event, line: "" if event.at <= gone.when("scope", event.scope) else line)
    moves.drop_empty_folders(tx, paths)


def clear_traces(tx: Transaction, gone: Forgotten) -> None:
    """The local ones go first: after a kill, the same call could no longer find them."""
    try:
        traces.clear_local(tx.space, gone)
    except OSError as error:
        raise storage_error("clear", names.LOCAL, error) from error
    tx.afterwards.append(lambda: traces.clear_caches(tx.space))
