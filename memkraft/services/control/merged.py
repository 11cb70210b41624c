"""After a merge: what was forgotten, retracted or renamed in one clone holds for the files of the other."""

from __future__ import annotations

from contextlib import suppress

from memkraft.errors import DamagedFileError
from memkraft.formats import names
from memkraft.formats.document import Document
from memkraft.index.rows import Filter, Role, Row
from memkraft.services.control import erasure, renaming, strings, traces
from memkraft.services.core import forgotten, marks, transaction
from memkraft.services.core.forgotten import Forgotten
from memkraft.services.core.gate import ANY_STATE, Gate, read
from memkraft.services.core.transaction import Transaction
from memkraft.services.core.workspace import Workspace
from memkraft.services.lifecycle import tombstones


def _has_returned(gone: Forgotten, row: Row) -> bool:
    """What was saved or added anew since then is another thing."""
    if erasure.is_captured(row):
        return bool(gone.when("talk", row.details["id"]))
    if erasure.is_talk(row):
        return row.details["started"] <= gone.when("talk", row.details["id"], row.scope or "")
    return row.name != row.path and 0 < row.created <= gone.when("memory", row.name)


def returned(space: Workspace, paths: list[str] | None = None) -> list[Row]:
    """The forgotten files among `paths`, or among all."""
    gone = forgotten.of(space)
    rows = read(space, lambda gate: gate.rows(Filter(paths=paths)), (), ANY_STATE) if gone.latest else []
    return [row for row in rows if _has_returned(gone, row)]


def holding_texts(space: Workspace, gone: Forgotten, paths: list[str] | None = None) -> dict[str, dict[str, str]]:
    """By path, the forgotten strings in a file, each with what takes its place."""
    rows = read(space, lambda gate: gate.rows(Filter(paths=paths)), (), ANY_STATE) if gone.has_texts() else []
    texts = {}
    for path in (row.path for row in rows):
        with suppress(DamagedFileError):
            text = (space.document(path) or Document()).text
            found = {one: by for one, by in gone.texts_in(text).items() if strings.stands_in(text, one)}
            if not names.unarchived(path).startswith(names.MANAGED):  # ours are named after their text
                found |= gone.texts_in(path)
            if found:
                texts[path] = found
    return texts


def erase_again(tx: Transaction, paths: list[str] | None, texts: dict[str, str]) -> None:
    gone = forgotten.of(tx.space)
    erasure.erase(tx, returned(tx.space, paths), gone)
    for text, placeholder in texts.items():
        strings.Replacement(tx, text, placeholder).run()
    if paths is None or tx.edit.has_changed_in_step():
        erasure.clear_traces(tx, gone)
    if paths is None and gone.has_texts():
        traces.drop_uses_of_absent(tx.space)


def _retract(tx: Transaction, pulled: list[str]) -> None:
    """One clone may have begun a further file of a conversation that the other retracted."""

    def query(gate: Gate) -> list[str]:
        ids = {row.details["id"] for row in gate.rows(Filter(paths=pulled)) if erasure.is_captured(row)}
        parts = [row for _, _, row in gate.keyed(ids, Role.EPISODE)]
        retracted = {row.details["id"] for row in parts if row.kind == "tombstone" and row.details["part"] == 1}
        return [row.path for row in parts if row.kind == "episode" and row.details["id"] in retracted]

    if paths := read(tx.space, query, (), ANY_STATE):
        tombstones.bury(tx, paths)


def settle(space: Workspace, pulled: list[str], differing: list[str]) -> None:
    """`differing` are the files in which the two sides differed.

    A string is erased only from the side that did not know of its mark. Whoever writes it later means to.
    """
    if not pulled:
        return
    space.index.expire()
    unshared = {path: mark for path, mark in marks.every(space, marks.FORGOTTEN).items() if path in differing}
    theirs = Forgotten(mark for path, mark in unshared.items() if path in pulled)
    found = [
        *holding_texts(space, theirs).values(),
        *holding_texts(space, Forgotten(unshared.values()), pulled).values(),
    ]
    if forgotten.of(space).latest:
        texts = {text: placeholder for one in found for text, placeholder in one.items()}
        transaction.run(space, erase_again, None if theirs.latest else pulled, texts)
    if any(names.unarchived(path).startswith(names.EPISODES) for path in pulled):
        transaction.run(space, _retract, pulled)
    renames = [mark for path, mark in marks.every(space, marks.RENAMED).items() if path in differing]
    for mark in sorted(renames, key=lambda mark: mark["at"]):
        transaction.run(space, renaming.relabel, mark["old"], mark["new"])
