"""The folder's live notes as sets of terms."""

import sys
from typing import NamedTuple

from memkraft.core import Workspace
from memkraft.core.gate import Admit, Gate, read
from memkraft.index.contents import Contents
from memkraft.index.rows import KNOWLEDGE, Filter, Order, Row

_PAGE = 1000


class Surveyed(NamedTuple):
    row: Row
    terms: tuple[str, ...]  # distinct, without common words
    text: str


def _surveyed(row: Row, contents: Contents) -> Surveyed:
    prose = contents.prose()
    terms = {sys.intern(term) for passage in prose for term in passage.terms}
    return Surveyed(row, tuple(terms), "\n".join(passage.text for passage in prose))


def load(space: Workspace, scopes: tuple[str, ...]) -> list[Surveyed]:
    """The notes, memories and facts files that hold or await review. Read in pages, so that other threads get turns."""
    found: list[Surveyed] = []
    last = ""

    def page(gate: Gate) -> tuple[list[Surveyed], str]:
        rows = gate.rows(Filter(KNOWLEDGE, after_path=last), Order.PATH, _PAGE)
        contents = gate.contents(rows)
        notes = [_surveyed(row, contents[row.number]) for row in rows if row.number in contents]
        return notes, rows[-1].path if rows else ""

    while True:
        notes, last = read(space, page, scopes, Admit(tentative=True))
        found += notes
        if not last:
            return found
