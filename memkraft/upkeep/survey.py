"""The folder's live notes as sets of terms, and the pairs among them that are alike."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, combinations
from typing import NamedTuple

from memkraft.core import Workspace
from memkraft.core.gate import Admit, Gate, read
from memkraft.index.contents import Contents
from memkraft.index.rows import KNOWLEDGE, Filter, Order, Role, Row
from memkraft.text.tokens import overlap

_PAGE = 1000
_RAREST, _NEIGHBOURS = 4, 4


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


def frequencies(notes: list[Surveyed]) -> Counter[str]:
    return Counter(chain.from_iterable(note.terms for note in notes))


def alike(notes: list[Surveyed], least: float, shared_terms: int = 2) -> Iterator[tuple[Surveyed, Surveyed, float]]:
    """Pairs of one scope whose terms overlap by `least` or more.

    Only notes that have some of their rarest terms in common are compared, and each with a bounded
    number of others, so the cost is linear.
    """
    counts = frequencies(notes)
    order = {
        term: at
        for at, term in enumerate(sorted((t for t, n in counts.items() if n > 1), key=lambda t: (counts[t], t)))
    }
    buckets: defaultdict[object, list[int]] = defaultdict(list)
    for at, note in enumerate(notes):
        rarest = sorted(order[term] for term in note.terms if term in order)[:_RAREST]
        others: set[int] = set()
        for key in combinations(rarest, min(shared_terms, len(rarest))) if rarest else ():
            bucket = buckets[note.row.scope, key]
            others.update(bucket[-_NEIGHBOURS:])
            bucket.append(at)
        own = set(note.terms) if others else set()
        for other in (notes[number] for number in sorted(others)):
            score = overlap(own, set(other.terms))
            if score >= least:
                yield other, note, score
