"""The folder's live notes as sets of terms, and the names that may stand in each."""

import sys
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from memkraft.core import Workspace
from memkraft.core.gate import Admit, Gate, read
from memkraft.index.contents import Contents
from memkraft.index.rows import KNOWLEDGE, Filter, Order, Role, Row
from memkraft.text import tokens

_PAGE = 1000
_NAMES_PER_TERM = 20


class Surveyed(NamedTuple):
    row: Row
    terms: tuple[str, ...]  # distinct, without common words
    text: str
    names: list[str]  # the file name, titles and aliases, as written


def _surveyed(gate: Gate, row: Row, contents: Contents) -> Surveyed:
    prose = contents.prose()
    terms = {sys.intern(term) for passage in prose for term in passage.terms}
    keys = [] if row.kind == "memory" else gate.keys_of(row, Role.STEM, Role.TITLE, Role.ALIAS)
    return Surveyed(row, tuple(terms), "\n".join(passage.text for passage in prose), [key.spelled for key in keys])


def load(space: Workspace, scopes: tuple[str, ...]) -> list[Surveyed]:
    """The notes, memories and facts files that hold or await review. Read in pages, so that other threads get turns."""
    found: list[Surveyed] = []
    last = ""

    def page(gate: Gate) -> tuple[list[Surveyed], str]:
        rows = gate.rows(Filter(KNOWLEDGE, after_path=last), Order.PATH, _PAGE)
        contents = gate.contents(rows)
        notes = [_surveyed(gate, row, contents[row.number]) for row in rows if row.number in contents]
        return notes, rows[-1].path if rows else ""

    while True:
        notes, last = read(space, page, scopes, Admit(tentative=True))
        found += notes
        if not last:
            return found


class Names:
    """Files' names, each filed under its rarest term, so that a note is searched for only a few of them."""

    def __init__(self, named: Iterable[tuple[str, Row]], notes: list[Surveyed], most_notes: int) -> None:
        """A name is left out if more than `most_notes` have even that term."""
        counts = Counter(chain.from_iterable(note.terms for note in notes))
        self._filed: dict[str, list[tuple[str, Row]]] = {}
        for name, row in named:
            term = min(tokens.content_terms(name), key=lambda term: (counts[term], term), default="")
            if counts[term] <= most_notes:
                self._filed.setdefault(term, []).append((name, row))

    def near(self, note: Surveyed) -> list[tuple[str, Row]]:
        """The names of other files that may stand in the note."""
        terms = sorted(self._filed.keys() & note.terms)
        return [(name, row) for term in terms for name, row in self._filed[term][:_NAMES_PER_TERM] if row != note.row]
