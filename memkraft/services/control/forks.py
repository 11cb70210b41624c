"""A fork may repeat its parent's turns under new ids and times. Then each of the two episodes has them."""

from __future__ import annotations

from itertools import takewhile
from typing import NamedTuple

from memkraft.formats import episode
from memkraft.index.rows import Filter, Row
from memkraft.services.control import erasure, moves
from memkraft.services.core import resolve
from memkraft.services.core.forgotten import Forgotten
from memkraft.services.core.gate import ANY_STATE, Gate, read
from memkraft.services.core.transaction import Transaction

# Two conversations may open with less than this in common by chance.
_TELLING_CHARS = 60


class Copies(NamedTuple):
    erased: list[str]  # files of forks that had nothing of their own
    in_parents: list[str]  # these stay, since the turns are their own


def _opening_alike(gate: Gate, rows: list[Row]) -> list[tuple[list[Row], bool]]:
    """The parts of each other conversation of its scope with the same first request, and whether it started later."""
    found = []
    for own in (row for row in rows if erasure.is_talk(row) and row.details["part"] == 1):
        for row in filter(erasure.is_talk, gate.rows(Filter(("episode", "tombstone")))):
            is_alike = row.scope == own.scope and row.details.get("title") == own.details.get("title")
            if is_alike and row.details["part"] == 1 and row not in rows:
                found.append((resolve.parts(gate, row), row.details["started"] >= own.details["started"]))
    return found


def _repeated(tx: Transaction, part: Row, gone: Forgotten) -> tuple[list[episode.Turn], list[episode.Turn]]:
    """The turns with which it opens that are `gone`, and the rest."""
    turns = episode.parse(erasure.body_of(tx, part))
    repeated = list(takewhile(gone.has_words, turns))
    return repeated, turns[len(repeated) :]


def erase_copies(tx: Transaction, rows: list[Row], gone: Forgotten) -> Copies:
    """Take the turns of `rows` out of their forks."""
    copies = Copies([], [])
    for parts, is_fork in read(tx.space, lambda gate: _opening_alike(gate, rows), (), ANY_STATE):
        opening, _ = _repeated(tx, parts[0], gone)
        if len(opening) < 2 or sum(len(turn.text) for turn in opening) < _TELLING_CHARS:
            continue
        if not is_fork:
            copies.in_parents.append(parts[0].path)
            continue
        for part in parts:
            repeated, own = _repeated(tx, part, gone)
            if not own:
                tx.edit.delete(part.path)
                copies.erased.append(part.path)
                continue
            if repeated:
                document = moves.document(tx, part.path)
                tx.edit.write(part.path, document.with_raw(episode.from_turn(document.raw, own[0])))
            break
    return copies
