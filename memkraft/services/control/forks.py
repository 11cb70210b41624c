"""A fork may repeat its parent's turns under new ids and times. Then each of the two episodes has them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from memkraft.formats import episode, names, times
from memkraft.index.rows import Filter, Row
from memkraft.services.control import erasure, moves
from memkraft.services.core import resolve
from memkraft.services.core.forgotten import Forgotten
from memkraft.services.core.gate import ANY_STATE, Gate, read
from memkraft.services.core.transaction import Transaction
from memkraft.services.lifecycle import tombstones

if TYPE_CHECKING:
    from memkraft.results import MemoryDetail

# Two conversations may have less than this in common by chance.
_TELLING_CHARS = 60
# A client copies a fork's turns at once, where a model takes longer than this to answer.
_AT_ONCE = times.SECOND // 2


class Copies(NamedTuple):
    erased: list[str]  # files of forks that had nothing of their own
    left: list[str]  # files that have some of its turns, which may be their own


def _opening(row: Row) -> tuple[str | None, str]:
    return row.scope, row.details.get("title", "")


def _opening_alike(gate: Gate, rows: list[Row]) -> list[tuple[list[Row], Row]]:
    """The parts of each other conversation of a scope that has the same first request as one of `rows`.

    With them comes the earliest of those rows.
    """
    firsts = (row for row in rows if erasure.is_talk(row) and row.details["part"] == 1)
    by_opening: defaultdict[tuple[str | None, str], list[Row]] = defaultdict(list)
    for own in firsts:
        by_opening[_opening(own)].append(own)
    taken = {row.path for row in rows}
    found = []
    for row in filter(erasure.is_talk, gate.rows(Filter(("episode", "tombstone"))) if by_opening else ()):
        if row.details["part"] == 1 and row.path not in taken and (alike := by_opening.get(_opening(row))):
            found.append((resolve.parts(gate, row), min(alike, key=lambda own: own.details["started"])))
    return found


def _is_telling(turns: Iterable[episode.Turn]) -> bool:
    return sum(len(turn.text) for turn in turns) >= _TELLING_CHARS


def _copied(turns: list[episode.Turn], parent: Row, gone: Forgotten) -> list[episode.Turn]:
    """Its opening turns, if their times show them to be copies. The same question may well get the same answer."""
    repeated = list(takewhile(gone.has_words, turns))
    if len(repeated) < 2 or not _is_telling(repeated) or not all(turn.timed for turn in repeated):
        return []
    is_copy = parent.details["started"] < repeated[0].at and repeated[1].at - repeated[0].at < _AT_ONCE
    return repeated if is_copy else []


def erase_copies(tx: Transaction, rows: list[Row], gone: Forgotten) -> Copies:
    """Take the turns of `rows` out of their forks."""
    copies = Copies([], [])
    for parts, parent in read(tx.space, lambda gate: _opening_alike(gate, rows), (), ANY_STATE):
        turns = {part.path: episode.parse(erasure.body_of(tx, part)) for part in parts}
        is_captured = erasure.is_captured(parts[0]) and erasure.is_captured(parent)
        copied = _copied([turn for own in turns.values() for turn in own], parent, gone) if is_captured else []
        keys = {turn.key for turn in copied}
        for path, stored in turns.items():
            kept = [turn for turn in stored if turn.key not in keys]
            if stored and not kept:
                tx.edit.delete(path)
                copies.erased.append(path)
            elif len(kept) < len(stored):
                document = moves.document(tx, path)
                tx.edit.write(path, document.with_raw("".join(episode.from_turn(document.lines(), kept[0]))))
            if _is_telling(filter(gone.has_words, kept)):
                copies.left.append(path)
    return copies


def retract(tx: Transaction, name: object) -> MemoryDetail:
    """As `tombstones.retract_memory`, naming the forks. Their copies stay, since a retraction can be undone."""
    detail = tombstones.retract_memory(tx, name)
    if not detail["file"].startswith(names.EPISODES):
        return detail

    def buried(gate: Gate) -> list[Row]:
        return resolve.parts(gate, resolve.find_anything(gate, detail["id"], buried_first=True).row)

    rows = read(tx.space, buried, (), ANY_STATE)
    said = Forgotten([erasure.mark_of(tx, rows)])
    for (first, *_), _ in read(tx.space, lambda gate: _opening_alike(gate, rows), (), ANY_STATE):
        repeated = list(filter(said.has_words, episode.parse(erasure.body_of(tx, first))))
        if first.kind == "episode" and len(repeated) > 1 and _is_telling(repeated):
            tx.warn(f"{first.path} has some of the same turns, as a fork does; retract it too if they are to go.")
    return detail
