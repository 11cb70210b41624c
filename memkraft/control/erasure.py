"""Erasing files for good, and making the mark by which they are known again."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC

from memkraft.control import moves
from memkraft.core import Transaction, Workspace, marks
from memkraft.core.forgotten import Forgotten, digest, exact
from memkraft.core.gate import ANY_STATE, read
from memkraft.errors import DamagedFileError, MemKraftError, warn
from memkraft.index.rows import Role, Row
from memkraft.markdown import frontmatter, names
from memkraft.store.folder import reporting
from memkraft.store.records import Record
from memkraft.talk import format as episode, learning
from memkraft.talk.clients.known import CLIENTS
from memkraft.text import times


def is_captured(row: Row) -> bool:
    return row.is_conversation and row.details.get("source") in CLIENTS


def body_of(tx: Transaction, row: Row) -> str:
    """A file's body; "" if it cannot be read, since it is erased all the same."""
    with suppress(DamagedFileError):
        return frontmatter.parse(moves.document(tx, row.path).text).body
    return ""


def mark_of(tx: Transaction, rows: list[Row], more: Iterable[str] = ()) -> marks.Fields:
    """The mark by which these files are known again. `more` are the digests of further things."""
    things = set(more)
    turns: set[str] = set()
    for row in rows:
        things.add(digest("file", names.unarchived(row.path)))
        if row.is_conversation:
            things |= {digest("talk", row.details["id"]), digest("talk", row.details["id"], exact(row.scope or ""))}
            stored = episode.parse(body_of(tx, row))
            turns.update(digest(key) for turn in stored for key in turn.identities[: 1 + is_captured(row)])
            turns.update(digest(episode.turn_id(turn), row.scope) for turn in stored)
        elif row.name != row.path:
            things.add(digest("memory", row.name))
    return {"at": tx.space.clock(), "things": " ".join(sorted(things)), "turns": " ".join(sorted(turns))}


def erase(tx: Transaction, rows: list[Row], gone: Forgotten) -> list[Row]:
    """Delete the files, and what belongs to them or to what else is `gone`. Returns every file that goes whole."""
    rows = list(dict.fromkeys([*rows, *learning.sources.erase(tx, gone.has_source)]))
    notes = [row for row in rows if not row.is_conversation]
    keys = {names.link_key(name) for row in notes for name in (row.name, names.unarchived(row.path))}
    replacers = read(tx.space, lambda gate: gate.keyed(keys, Role.SUPERSEDES), (), ANY_STATE)
    paths = {path for row in rows for path in (row.path, *moves.past_of(tx, row.path))}
    for path in sorted(paths):
        tx.edit.delete(path)
    for path in {row.path for _, _, row in replacers} - paths:
        document = tx.existing(path)
        listed = frontmatter.parse(document.text).listed("supersedes")
        kept = [name for name in listed if names.link_key(name.strip("[]")) not in keys]
        tx.edit.write(path, frontmatter.update(document, {"supersedes": kept or None}, path))

    def kept_in_decay(path: str, at: str) -> str | None:
        when = times.read(at, UTC)
        is_from_before = when and when.start <= gone.when("file", path)
        return None if is_from_before or path in origins else path

    origins = set(map(names.unarchived, paths))
    moves.change_decay(tx, kept_in_decay)
    moves.change_entries(tx, lambda event, line: "" if event.at <= gone.when("scope", scope=event.scope) else line)
    moves.drop_empty_folders(tx, paths)
    return rows


def _is_of_forgotten(record: Record, gone: Forgotten) -> bool:
    bookmarks = record.get("bookmarks", {}).values()
    ids = [record.get("id"), *(bookmark.get("id") for bookmark in bookmarks)]
    files = [path for bookmark in bookmarks for path in bookmark.get("files", ())]
    is_named = any(gone.when("talk", name) for name in ids) or any(gone.when("file", path) for path in files)
    return is_named or bool(gone.when("scope", scope=record.get("scope", "")))


def clear_traces(tx: Transaction, gone: Forgotten) -> None:
    """Clear what is left of erased text in this machine's logs, records and caches.

    All but the caches go before the commit: after a kill, the same call could no longer find them.
    """
    space = tx.space
    with reporting("clear", names.LOCAL):
        for name in (names.TOLD, names.SNAPSHOT, names.LEARNING):  # they hold excerpts, which nothing identifies
            with suppress(FileNotFoundError):
                os.unlink(space.absolute(name))
        for record in [record for record in space.records.all() if _is_of_forgotten(record, gone)]:
            space.records.erase(record)
    space.access.move({path: None for path in space.access.uses() if gone.when("file", path)})
    tx.afterwards.append(lambda: clear_caches(space))


def clear_caches(space: Workspace) -> None:
    """Scrub the caches. This comes after the commit, so it can no longer fail the call."""
    try:
        with space.store.locked():
            space.store.forget_changes()
        space.index.scrub()
    except (OSError, MemKraftError) as error:
        warn(f"It is erased, but a cache may still hold it ({error}). Run `memkraft doctor --fix`.")
