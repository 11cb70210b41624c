"""The live memories that a new one may repeat or replace. It runs on every save, so its cost is bounded."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from memkraft import search
from memkraft.core.gate import Admit, Gate
from memkraft.index.contents import Contents
from memkraft.index.rows import Filter, Row, Shelf
from memkraft.search.weights import WEIGHTS, rarity
from memkraft.text import tokens

_TEXT_CHARS = 4000
_POSTINGS = 1500
_FETCHED = 96
_COMPARED = 16
_ENOUGH = 3
_SHELVES = (Shelf.KNOWLEDGE,)


class Neighbour(NamedTuple):
    row: Row
    text: str
    overlap: float  # the share of words that the two have in common


def _add_meaning(scores: Counter[int], meaning: search.vectors.Meaning) -> set[int]:
    """Returns the files that are near by meaning alone. Words keep the share that they have in a search."""
    places = [(place >> 16, key) for place, key in meaning.closest(_FETCHED)]
    nearness = meaning.nearness([key for _, key in places])
    scale = max(scores.values(), default=1) / WEIGHTS.words_in_statement
    scores.update(
        {file: scale * nearness[key] for file, key in places[::-1] if nearness.get(key, 0) >= WEIGHTS.least_nearness}
    )
    return {file for file, key in places if nearness.get(key, 0) >= WEIGHTS.least_nearness}


def _shares_the_topic(words: set[str], terms: set[str], contents: Contents) -> bool:
    """Two statements of any length have a word or two in common by chance. Keywords count as words."""
    words = words - tokens.everyday_terms()
    terms = terms - tokens.everyday_terms()
    shared = words & {*terms, *contents.name_line.split()}
    return bool(shared) and len(shared) >= WEIGHTS.shared_topic * min(len(words), len(terms))


def neighbours(gate: Gate, text: str, among: Filter, meaning: search.vectors.Meaning | None = None) -> list[Neighbour]:
    """Nearest first. The rarest words are looked up first, until enough postings have been read."""
    words = tokens.content_terms(text[:_TEXT_CHARS])
    counts = gate.terms.frequencies(words, _SHELVES)
    scores: Counter[int] = Counter()
    room = _POSTINGS
    files = gate.terms.totals(_SHELVES).pieces
    for term in sorted(counts, key=lambda term: (counts[term], term)):
        if room > 0:
            scores.update(
                dict.fromkeys(gate.terms.postings(term, _SHELVES).numbers[-room:], rarity(counts[term], files))
            )
            room -= counts[term]
    by_meaning = _add_meaning(scores, meaning) if meaning else set()
    if not scores:
        return []
    gate = gate.admitting(Admit(tentative=True, commits=False))
    likely = [number for number, _ in scores.most_common(_FETCHED)]
    rows = gate.rows(among._replace(numbers=likely))
    if len(rows) < _ENOUGH and len(scores) > len(likely):  # other projects and notes took the best places
        rows = gate.rows(among._replace(numbers=list(scores)))
    rows.sort(key=lambda row: (-scores[row.number], -row.created))
    contents = gate.contents(rows[:_COMPARED])
    found = []
    for row in (row for row in rows if row.number in contents):
        prose = contents[row.number].prose()
        terms = {term for passage in prose for term in passage.terms}
        if row.number in by_meaning or _shares_the_topic(words, terms, contents[row.number]):
            found.append(Neighbour(row, "\n".join(passage.text for passage in prose), tokens.overlap(words, terms)))
    return found
