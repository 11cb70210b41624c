"""The first stage of reading talk: a BM25 score for every exchange that holds a word of the query."""

import heapq
from collections import defaultdict
from functools import partial
from itertools import compress

from memkraft.index.episodes import DAY, SPEAKER
from memkraft.index.postings import PostingList
from memkraft.index.rows import Shelf
from memkraft.index.terms import Terms
from memkraft.search import related
from memkraft.search.candidates import Gains, summed
from memkraft.search.query import Query
from memkraft.search.weights import WEIGHTS, rarity
from memkraft.text import tokens

TALK = (Shelf.EPISODES,)
Words = frozenset[str]  # those of a line that answer the query


def best(scores: dict[int, float], count: int) -> list[int]:
    """The highest first. Among many thousands, finding the lowest score that counts is quicker than using a key."""
    least = min(heapq.nlargest(count, scores.values()), default=0.0)
    high = compress(scores, map(least.__le__, scores.values()))
    return sorted(high, key=scores.__getitem__, reverse=True)[:count]


class Shares(dict[Words, float]):
    """For a set of words, the share of the whole query that they answer; worked out once."""

    def __init__(self) -> None:
        # By each word that may stand in a line: the terms of the query that it answers, and its worth for each.
        self.answers: defaultdict[str, dict[str, float]] = defaultdict(dict)
        self.whole = 0.0

    def by_term(self, words: Words) -> dict[str, float]:
        """Each term of the query counts once, with its best word."""
        found: dict[str, float] = {}
        for word in words:
            for term, worth in self.answers[word].items():
                found[term] = max(worth / self.whole, found.get(term, 0.0))
        return found

    def __missing__(self, words: Words) -> float:
        share = self[words] = sum(sorted(self.by_term(words).values()))
        return share


class Candidates:
    """`scores` are by place. Rarity is counted within the reader's scopes, so one project's talk sways no other's."""

    def __init__(self, terms: Terms, query: Query) -> None:
        self._terms = terms
        self._query = query
        self.count, words, _ = terms.totals(TALK)
        self._length = max(words / max(self.count, 1), 1)
        counts = terms.frequencies([*query.weights, *(SPEAKER + term for term in query.weights)], TALK)
        self.holders = {term: counts.get(term, 0) for term in query.weights}
        # The terms that name someone who speaks, with the number of exchanges in which they do.
        self.names = {term: counts[SPEAKER + term] for term in query.weights if SPEAKER + term in counts}
        self.scores: dict[int, float] = {}
        self.shares = Shares()
        self._files: list[tuple[float, set[int]]] = []
        stand_ins = related.of(query, self.holders, partial(terms.frequencies, shelves=TALK), WEIGHTS.plenty_in_talk)
        if not counts:  # hours of talk hold some far neighbour of any word
            stand_ins = [one for one in stand_ins if one.worth >= WEIGHTS.related_alone * max(len(self.holders), 2)]
        for term in query.weights:
            self._add(term, [one for one in stand_ins if one.term == term and term not in self.names])

    def _add(self, term: str, stand_ins: list[related.StandIn]) -> None:
        """Score one term of the query. In an exchange without it, its best stand-in counts."""
        weight = self._query.weights[term] * (WEIGHTS.everyday_in_talk if term in tokens.everyday_terms() else 1)
        own = self.holders[term] + self.names.get(term, 0)
        options = [(one.other, one.worth * WEIGHTS.related_in_talk) for one in reversed(stand_ins)]
        gains: dict[int, float] = {}
        files: set[int] = set()
        most = 0.0
        for word, share in [*options, *([(term, 1.0)] if self.holders[term] else [])]:
            found = self._terms.postings(word, TALK)
            worth = weight * share * rarity(max(len(found), own), self.count)
            gains.update(zip(found.places(), map(Gains(worth, self._length).__getitem__, found.codes), strict=True))
            self.shares.answers[word][term] = worth
            most, files = max(most, worth), set(found.numbers)
        self.shares.whole += most
        self._files.append((most, files))
        self.scores = summed(self.scores, gains)

    def second(self, words: set[str]) -> dict[int, float]:
        """By place, the share that it has of the rarest of these words, which stand in the best matches."""
        holders = self._terms.frequencies(words - self.shares.answers.keys(), TALK)
        most = max(self.count * WEIGHTS.second_query_share, WEIGHTS.second_query_holders)
        rare = [word for word, count in holders.items() if 1 < count <= most and len(word) > 1]
        scores: dict[int, float] = {}
        for word in sorted(rare, key=lambda word: (holders[word], word))[: WEIGHTS.second_query_terms]:
            found = self._terms.postings(word, TALK)
            scores = summed(scores, dict.fromkeys(found.places(), rarity(len(found), self.count)))
        whole = rarity(2, self.count) * 2
        return {place: min(score / whole, 1.0) for place, score in scores.items()}

    def of_file(self, number: int) -> float:
        """The share of the query that a file has anywhere."""
        return sum([worth for worth, files in self._files if number in files]) / (self.shares.whole or 1)

    def _labelled(self, labels: list[str], gain: float) -> dict[int, float]:
        lists: list[PostingList] = [self._terms.postings(label, TALK) for label in labels]
        return dict.fromkeys((place for found in lists for place in found.places()), gain)

    def with_labels(self) -> dict[int, float]:
        """The scores, raised where someone who is named speaks, and on the days that are asked about."""
        first, last = self._query.period or (0, -1)
        days = [f"{DAY}{day}" for day in range(first, last + 1)] if last - first < WEIGHTS.mentioned_days else []
        scores = self.scores
        for labels, gain in (
            ([SPEAKER + name for name in self.names], WEIGHTS.named_in_talk),
            (days, WEIGHTS.day_in_talk),
        ):
            scores = summed(scores.copy(), self._labelled(labels, gain)) if labels else scores
        return scores
