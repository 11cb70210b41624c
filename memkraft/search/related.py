"""Other terms that may stand for a query's word: its neighbours in meaning, its other endings, and its parts."""

import os
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from memkraft.search.query import Query
from memkraft.search.weights import WEIGHTS
from memkraft.text import stem, tokens

PATH = os.path.join(os.path.dirname(__file__), "related-words.txt")
_WORDS_EXPANDED = 24
_LEAST_PART = 3

Holders = Callable[[Iterable[str]], dict[str, int]]  # in how many files each known term stands


class StandIn(NamedTuple):
    term: str  # of the query
    other: str
    worth: float  # beside the term itself, from 0 to 1


@cache
def _table() -> bytes:
    with open(PATH, "rb") as file:
        return file.read()


@lru_cache(maxsize=4096)
def neighbours(term: str) -> dict[str, int]:
    """Each with its nearness, from 0 to 9. The table's lines are sorted, so a line is found by halving."""
    table = _table()
    wanted = term.encode() + b" "
    low = 0
    high = len(table)
    while low < high:
        start = table.rfind(b"\n", 0, (low + high) // 2) + 1
        end = table.index(b"\n", start)
        if table.startswith(wanted, start):
            entries = table[start:end].decode().split()[1:]
            return {entry[:-1]: int(entry[-1]) for entry in entries}
        low, high = (end + 1, high) if table[start:end] < wanted else (low, start)
    return {}


def _parts(word: str, holders: Holders) -> dict[str, float]:
    """`getuser` as `get` and `user`. Capitals could tell, but then letter case would change the answer."""
    cuts = range(_LEAST_PART, len(word) - _LEAST_PART + 1)
    halves = [(tokens.word_term(word[:cut]), tokens.word_term(word[cut:])) for cut in cuts]
    indexed = holders({half for pair in halves for half in pair})
    for pair in sorted(halves, key=lambda pair: -sum(half in indexed for half in pair)):
        if all(half in indexed or half in tokens.COMMON for half in pair):
            return {half: WEIGHTS.word_part for half in pair if half in indexed}
    return {}


@lru_cache(maxsize=4096)
def _other_forms(word: str) -> set[str]:
    return set(map(tokens.word_term, stem.other_forms(word)))


def of(query: Query, counts: dict[str, int], holders: Holders, plenty: int) -> list[StandIn]:
    """The best stand-ins that some file has. `counts` says how many files have the query's own terms.

    A word that has `plenty` needs none.
    """
    found: list[StandIn] = []
    for term, word in list(query.words.items())[:_WORDS_EXPANDED]:
        if counts[term] >= plenty:
            continue
        near = {other: WEIGHTS.of_nearness(nearness) for other, nearness in neighbours(term).items()}
        if not near and not any(map(str.isdigit, word)):
            near = _parts(word, holders) | dict.fromkeys(holders(_other_forms(word)), WEIGHTS.other_form)
        elif near and counts[term] <= WEIGHTS.few_matches:
            # `Server` is German too, but another English word is no form of it.
            near = {form: WEIGHTS.other_form for form in holders(_other_forms(word)) if not neighbours(form)} | near
        found += [StandIn(term, other, worth) for other, worth in near.items() if other not in query.weights]
    indexed = holders({stand_in.other for stand_in in found}) if found else {}
    kept = []
    room = WEIGHTS.related_postings
    for stand_in in sorted(found, key=lambda one: (-one.worth, one.term, one.other)):
        if (files := indexed.get(stand_in.other, 0)) > 0 and (files <= room or stand_in.worth >= WEIGHTS.nearest_word):
            kept.append(stand_in)
            room -= files
    return kept
