"""A query as weighted terms, adjacent pairs and a period. It is text, never syntax."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from memkraft.search import intent
from memkraft.search.weights import WEIGHTS
from memkraft.text import periods, tokens


class Query(NamedTuple):
    weights: dict[str, float]
    pairs: list[tuple[str, str]]  # terms that follow each other
    period: periods.Period | None
    asks_time: bool
    asks_why: bool
    tense: int  # -1 if it asks about the past, 1 if about how things stand now, and otherwise 0
    personal: bool  # it says I or my, or is keywords, which leave those out
    intent: intent.Intent | None  # if it asks only about a time or a state
    words: dict[str, str]  # the topic's terms that have a word of their own, with that word
    corrections: frozenset[str] = frozenset()  # the terms that stand for a possible typo


MAX_TERMS = 128
_COMMON_TERMS = 8
_INTENT_TERMS = 24
_PAST = {"did", "was", "were", "had", "has", "have"}
_PRESENT = {"now", "current", "latest", "still", "지금", "현재", "现在"}
_KOREAN_I = {"내", "나", "제", "저"}  # as terms they would match every word that starts so
_VAGUE = "kind type sort thing way get go make take like different various something anything please tell"


def parse(text: str, today: int, scopes: Iterable[str] = ()) -> Query:
    """Words such as "last week" are read from the day `today`, an ordinal. `scopes` are those searched."""
    # The index also has the parts of `getUser`. A query must not, or its letter case would change the answer.
    text = text.replace("İ", "I").lower()
    terms = tokens.terms(text)
    topic = [term for term in terms if term not in tokens.COMMON and term not in _KOREAN_I] or terms[:_COMMON_TERMS]
    period, time_words, rest = periods.asked(text, today)
    weak = set(tokens.terms(f"{_VAGUE} {time_words}"))
    endings = set() if text.isascii() else _korean_endings(text)
    weights: dict[str, float] = {}
    for term in topic:
        is_fragment = term in endings or (len(term) == 1 and tokens.is_cjk(term))
        if len(weights) < MAX_TERMS:
            weights[term] = WEIGHTS.vague_word if term in weak else WEIGHTS.word_fragment if is_fragment else 1.0
    asks_time = terms[:1] == ["when"] or terms[:2] == ["how", "long"]
    words = {tokens.word_term(word): word for word in tokens.spaced_words(text)}
    return Query(
        weights,
        sorted(set(pairwise(topic[:MAX_TERMS]))),
        period,
        asks_time,
        tense=(not _PRESENT.isdisjoint(terms)) or -(not _PAST.isdisjoint(terms)),
        asks_why="why" in terms[:2],
        personal=not {"i", "my", "me"}.isdisjoint(terms) or tokens.COMMON.isdisjoint(terms),
        intent=intent.read(rest, scopes, names_period=bool(period)) if len(terms) < _INTENT_TERMS else None,
        words={term: word for term, word in words.items() if weights.get(term) == 1.0 and term not in tokens.COMMON},
    )


def _korean_endings(text: str) -> set[str]:
    """The last pair of a longer Korean word is mostly a particle or a verb ending."""
    runs = ["".join(run) for korean, run in groupby(text, lambda char: "가" <= char <= "힣") if korean]
    inner = {run[at : at + 2] for run in runs for at in range(max(len(run) - 2, 1))}
    return {run[-2:] for run in runs} - inner


def with_corrections(query: Query, text: str, holders: Callable[[Iterable[str]], dict[str, int]]) -> Query:
    """Add the words that the query's may be typos of. `holders` says in how many files each known term stands."""
    weights = dict(query.weights)
    known = holders(weights)
    words = [word for word in map(tokens.unaccented_lower, tokens.words(text)) if 3 < len(word) < 30]
    for word in words[:20]:
        term = tokens.word_term(word)
        near = holders(set(_near_misses(word)) - tokens.COMMON - {term}) if term in query.weights else {}
        for other in sorted(near, key=lambda other: (-near[other], other))[:3]:
            # A word that is in the index may still be a typo, but only of a much commoner one.
            if near[other] > WEIGHTS.typo_odds * known.get(term, 0):
                weights.setdefault(other, WEIGHTS.also_correction if term in known else WEIGHTS.correction)
    return query._replace(weights=weights, corrections=frozenset(weights.keys() - query.weights.keys()))


def _near_misses(word: str) -> Iterator[str]:
    """The terms of every word one typing slip away: a letter dropped, added, changed, or two swapped."""
    letters = set(word)
    for first, last in ("az", "ая", "αω"):
        if any(first <= letter <= last for letter in word):
            letters.update(map(chr, range(ord(first), ord(last) + 1)))
    for at in range(len(word) + 1):
        head = word[:at]
        tail = word[at:]
        spellings = [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
        spellings += [head + letter + rest for letter in letters for rest in (tail, tail[1:])]
        yield from map(tokens.word_term, spellings)
