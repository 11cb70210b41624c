"""The first stage of a search: a BM25 score for every file that holds a query term."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import islice

from memkraft.index.postings import PostingList
from memkraft.index.terms import Shelves, Terms
from memkraft.search import related
from memkraft.search.query import Query
from memkraft.search.weights import WEIGHTS, rarity, saturated
from memkraft.text.tokens import COMMON


class Gains(dict[int, float]):
    """A term's score for each packed count and length, worked out once."""

    def __init__(self, weight: float, average: float) -> None:
        self._weight = weight
        self._average = average

    def __missing__(self, code: int) -> float:
        count, length = PostingList.count_and_length(code)
        gain = self[code] = self._weight * saturated(count, length / self._average)
        return gain


def summed(first: dict[int, float], second: dict[int, float]) -> dict[int, float]:
    """The sum by key, in the larger of the two. Only the keys that both have are visited in Python."""
    smaller, larger = sorted((first, second), key=len)
    for key in smaller.keys() & larger.keys():
        smaller[key] += larger[key]
    larger.update(smaller)
    return larger


class Candidates:
    """`scores` by file number, with `dated` files boosted.

    `weights` is what each known term is worth in a passage, and `stand_ins` what each related term is in its place.
    """

    def __init__(self, terms: Terms, query: Query, shelves: Shelves) -> None:
        self._terms = terms
        self._shelves = shelves
        self._files, words, self._passages = terms.totals(shelves)
        self._file_length = max(words / max(self._files, 1), 1)
        self.passage_length = max(words / max(self._passages, 1), 1)
        self.scores: dict[int, float] = {}
        self.weights: dict[str, float] = {}
        self.stand_ins: dict[str, dict[str, float]] = {}
        self.stand_in_worth: dict[str, dict[str, float]] = {}
        self.common = bool(query.weights) and COMMON.issuperset(query.weights)
        if self.common:
            exact = terms.common_postings(list(query.weights), shelves)
        else:
            exact = {term: terms.postings(term, shelves) for term in query.weights}
        for term, postings in exact.items():
            if postings:
                gains = self._gains(postings, query.weights[term] * rarity(len(postings), self._files))
                self.scores = summed(self.scores, gains)
                self.weights[term] = query.weights[term] * self._rarity_in_passages(postings)
        if self._files:
            self._add_stand_ins(query, exact)
        self.dated = _dated(terms, shelves, *query.period) if query.period else set()
        for number in self.dated:
            self.scores[number] = self.scores.get(number, 0.0) + WEIGHTS.date

    def _rarity_in_passages(self, postings: PostingList) -> float:
        # Occurrences stand in for the passages that hold a term, which the index does not count.
        return rarity(min(postings.occurrences(), self._passages * 0.9), self._passages)

    def _gains(self, postings: PostingList, weight: float) -> dict[int, float]:
        # The loops run in C; only the files that hold several terms are visited in Python.
        gains = Gains(weight, self._file_length)
        return dict(zip(postings.numbers, map(gains.__getitem__, postings.codes), strict=True))

    def _add_stand_ins(self, query: Query, exact: dict[str, PostingList]) -> None:
        """In a file without a query's word, its best stand-in counts: never as rarer than the word itself."""
        counts = {term: len(postings) for term, postings in exact.items()}
        near = related.of(
            query, counts, partial(self._terms.frequencies, shelves=self._shelves), WEIGHTS.plenty_of_matches
        )
        best: dict[str, dict[int, tuple[float, float]]] = {}  # by term and file: the gain, and the stand-in's worth
        scale = min(WEIGHTS.related_note_terms / self._file_length, 1.0)
        for term, other, worth in near:
            postings = self._terms.postings(other, self._shelves)
            own = exact[term]
            commoner = max(postings, own, key=len)
            self.stand_ins.setdefault(term, {})[other] = (
                scale * worth * min(map(self._rarity_in_passages, (postings, own)))
            )
            self.stand_in_worth.setdefault(term, {})[other] = worth
            by_file = best.setdefault(term, {})
            for number, gain in self._gains(postings, scale * worth * rarity(len(commoner), self._files)).items():
                by_file[number] = max((gain, worth), by_file.get(number, (0.0, 0.0)))
        covered: dict[int, float] = {}
        for by_file in best.values():
            for number, (_, worth) in by_file.items():
                covered[number] = covered.get(number, 0.0) + worth
        # Related words alone must cover a good share of the query, or every query would match.
        least = WEIGHTS.related_alone * max(sum(query.weights.values()), 2)
        admitted = {number for number, worth in covered.items() if worth >= least or number in self.scores}
        for term, by_file in best.items():
            for number in (by_file.keys() & admitted).difference(exact[term].numbers):
                self.scores[number] = self.scores.get(number, 0.0) + by_file[number][0]

    def ranked(self, likely: int) -> Iterator[int]:
        """File numbers, best first. About `likely` are sorted at once, and the rest only if they are asked for."""
        scores = self.scores
        sample = sorted(islice(scores.values(), 0, None, 16), reverse=True)
        cut = sample[likely // 16] if len(scores) > likely * 2 else 0.0
        yield from sorted([n for n, score in scores.items() if score >= cut], key=scores.__getitem__, reverse=True)
        yield from sorted([n for n, score in scores.items() if score < cut], key=scores.__getitem__, reverse=True)

    def by_words(self, number: int) -> float:
        return self.scores.get(number, 0.0) - WEIGHTS.date * (number in self.dated)


def _dated(terms: Terms, shelves: Shelves, first: int, last: int) -> set[int]:
    if last - first > 366:
        return set()
    span = range(max(first, 1), min(last + WEIGHTS.date_slack_days, date.max.toordinal()) + 1)
    days = {"@" + date.fromordinal(day).isoformat()[: 10 if last - first < 20 else 7] for day in span}
    return {number for day in days for number in terms.postings(day, shelves).numbers}
