"""Ranks talk by exchanges: BM25 from the postings, then the lines of the best ones."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

from memkraft.index.postings import PostingList
from memkraft.index.rows import Filter, Shelf
from memkraft.index.vectors import key_of
from memkraft.search import related
from memkraft.search.candidates import Gains
from memkraft.search.query import Query
from memkraft.search.weights import WEIGHTS, rarity
from memkraft.talk.recall import excerpts
from memkraft.talk.recall.excerpts import Weighed
from memkraft.talk.recall.exchanges import Exchange, Reader
from memkraft.text import times, tokens

if TYPE_CHECKING:
    from memkraft.search.vectors import Meaning

Shares = dict[str, float]  # for each term of the query that a line has, its share of the whole query


class Match(NamedTuple):
    score: float
    lines: Weighed
    shares: list[Shares]  # by line
    nearness: float = 0.0  # of its nearest passage, by the embedding model

    @property
    def exchange(self) -> Exchange:
        return self.lines.exchange

    @property
    def passage(self) -> int:
        """The one with most of the query's words. Where a question has as many as its answer, the answer."""
        lines = self.exchange.lines

        def merit(at: int) -> tuple[float, bool, float]:
            return sum(self.shares[at].values()), not lines[at].text.endswith(("?", "？")), self.lines.worth[at]

        return lines[max(range(len(lines)), key=merit)].passage

    @property
    def has_worked(self) -> bool | None:
        return _has_worked(self.exchange, self.shares)

    @property
    def together(self) -> Shares:
        """The shares of the three lines in a row that have most of the query."""
        runs = (joined(self.shares[at : at + 3]) for at, own in enumerate(self.shares) if own)
        return max(runs, key=lambda run: sum(run.values()), default={})


def _has_worked(exchange: Exchange, shares: list[Shares]) -> bool | None:
    """Whether a command with words of the query ran without failing. None if it has no such command."""
    verbs = {line.verb for line, own in zip(exchange.lines, shares, strict=True) if own}
    return "ran" in verbs if verbs & {"ran", "failed"} else None


def joined(shares: Iterable[Shares]) -> Shares:
    """Each term counts once, with its best share."""
    found: Shares = {}
    for one in shares:
        for term, share in one.items():
            found[term] = max(share, found.get(term, 0.0))
    return found


def _updated(scores: dict[int, float], newer: dict[int, float]) -> dict[int, float]:
    """It spares copying a large dict into an empty one."""
    if not scores:
        return newer
    scores.update(newer)
    return scores


def _best(scores: dict[int, float], count: int) -> list[int]:
    """The highest first. Among many thousands, finding the lowest score that counts is quicker than using a key."""
    least = min(heapq.nlargest(count, scores.values()), default=0.0)
    high = compress(scores, map(least.__le__, scores.values()))
    return sorted(high, key=scores.__getitem__, reverse=True)[:count]


class ExchangeRanking:
    """Rarity is counted within the files that may be shown, so one project's talk sways no other's."""

    def __init__(self, reader: Reader, files: Filter, query: Query, without: Collection[int] = ()) -> None:
        self._reader = reader
        self._gate = reader.gate
        self._files = files._replace(kinds=("episode",))
        self._query = query
        sizes = self._gate.sizes(self._files)
        self._exchange_counts = {number: exchanges for number, exchanges, _ in sizes if number not in without}
        self.count = sum(self._exchange_counts.values())
        words = sum([words for number, _, words in sizes if number not in without])
        self._has_all_talk = len(self._exchange_counts) == self._gate.terms.totals((Shelf.EPISODES,)).files
        self._length = max(words / max(self.count, 1), 1)
        self.scores: dict[int, float] = {}  # by place
        self.holders: dict[str, int] = {}  # how many exchanges have each term
        # By each word that may stand in a line: the terms of the query that it answers, and what it is worth for each.
        self._answers: defaultdict[str, Shares] = defaultdict(dict)
        self._whole = 1.0
        if self.count:
            self._score()

    def _postings(self, term: str) -> PostingList:
        found = self._gate.terms.in_exchanges(term)
        return found if self._has_all_talk else found.within(self._exchange_counts)

    def _score(self) -> None:
        terms = self._gate.terms
        postings = {term: self._postings(term) for term in self._query.weights}
        self.holders = {term: len(found) for term, found in postings.items()}
        stand_ins = related.of(self._query, self.holders, partial(terms.frequencies, shelves=(Shelf.EPISODES,)))
        if not any(self.holders.values()):  # hours of talk hold some far neighbour of any word
            stand_ins = [one for one in stand_ins if one.worth >= WEIGHTS.related_alone * max(len(self.holders), 2)]
        whole = 0.0
        for term, weight in self._query.weights.items():
            weight *= WEIGHTS.everyday_in_talk if term in tokens.everyday_terms() else 1
            options = [(term, weight * rarity(self.holders[term], self.count), postings[term])]
            for _, other, worth in (one for one in stand_ins if one.term == term):
                found = self._postings(other)
                commoner = max(len(found), self.holders[term])
                options.append((other, weight * worth * WEIGHTS.related_in_talk * rarity(commoner, self.count), found))
            best: dict[int, float] = {}
            for other, worth, found in options:
                gains = dict(zip(found.places(), map(Gains(worth, self._length).__getitem__, found.codes), strict=True))
                gains |= {place: best[place] for place in gains.keys() & best.keys() if best[place] > gains[place]}
                best = _updated(best, gains)
                if found:
                    self._answers[other][term] = worth
            whole += max((worth for _, worth, found in options if found), default=0.0)
            for place in best.keys() & self.scores.keys():
                best[place] += self.scores[place]
            self.scores = _updated(self.scores, best)
        self._whole = whole or 1.0

    def _shares(self, exchange: Exchange) -> list[Shares]:
        """Only a line whose passage matches is cut into terms again."""
        term_lines = exchange.contents.term_lines
        present = [(f" {word} ", self._answers[word]) for word in self._answers.keys() & exchange.terms]
        matching = {at for at in exchange.passages if any(word in term_lines[at] for word, _ in present)}
        found = []
        for line in exchange.lines:
            own = tokens.content_line(line.text) if line.passage in matching else ""
            worth = joined(answers for word, answers in present if word in own)
            found.append({term: part / self._whole for term, part in worth.items()})
        return found

    def _match(self, exchange: Exchange, by_words: float, lateness: float, meaning: Meaning | None) -> Match:
        """A line counts for its own words, for those around it, and for its exchange's score `by_words`."""
        shares = self._shares(exchange)
        whole = WEIGHTS.exchange * by_words
        if _has_worked(exchange, shares) is not False:  # a later failure is no better for being later
            whole += WEIGHTS.exchange_lateness * lateness
        if self._query.period:
            day = times.moment(exchange.at, self._gate.space.zone).toordinal()
            distance = max(day - self._query.period[1], self._query.period[0] - day, 0)
            whole += WEIGHTS.exchange_date * max(1 - distance / (WEIGHTS.date_slack_days * 2), 0)
        keys = {at: key_of(exchange.contents.texts[at]) for at in exchange.passages} if meaning else {}
        near = meaning.nearness(list(keys.values())) if meaning else {}
        nearest = max(near.values(), default=0.0)
        worth = excerpts.weighed(exchange).worth
        is_answered = any(shares[at] for at, line in enumerate(exchange.lines) if line.turn is exchange.answer)
        for at, line in enumerate(exchange.lines):
            if is_answered and not (line.turn.by_user or line.turn is exchange.answer or line.verb):
                worth[at] += WEIGHTS.along_the_way
            own = sum(shares[at].values())
            nearby = sum(joined(shares[max(at - 3, 0) : at + 2]).values()) - own
            worth[at] += whole + WEIGHTS.line_words * own + WEIGHTS.nearby_words * nearby
            if near:
                worth[at] += (
                    WEIGHTS.line_meaning * near.get(keys[line.passage], nearest / 2)
                    + WEIGHTS.exchange_meaning * nearest
                )
        scale = WEIGHTS.of_tier(exchange.row.tier) * self._gate.space.decay.weight_of(exchange.row.path)
        return Match(max(max(worth), 0.001) * scale, Weighed(exchange, worth), shares, nearest)

    def _exchanges(self, places: list[int]) -> list[Exchange]:
        rows = {row.number: row for row in self._gate.rows(self._files._replace(numbers={p >> 16 for p in places}))}
        places = [place for place in places if place >> 16 in rows]  # a superseded file has a size and no row
        # Number 0 is a file's names, for which its first exchange stands.
        return [self._reader.of(rows[place >> 16])[max(place & 0xFFFF, 1) - 1] for place in places]

    def _by_meaning(self, meaning: Meaning) -> list[Exchange]:
        count = WEIGHTS.blended_by_meaning
        while True:
            places = [place for place in meaning.closest(count) if place[0] in self._exchange_counts]
            if len(places) >= WEIGHTS.talk_by_meaning or count >= len(meaning):
                break
            count *= 8
        nearness = meaning.nearness([key for _, key in places[: WEIGHTS.blended_by_meaning]])
        nearest = heapq.nlargest(WEIGHTS.talk_by_meaning, nearness, key=nearness.__getitem__)
        keys = {key for key in nearest if nearness[key] >= WEIGHTS.least_nearness}
        rows = self._gate.rows(self._files._replace(numbers={number for number, key in places if key in keys}))
        return [
            exchange
            for row in rows
            for exchange in self._reader.of(row)
            if any(key_of(exchange.contents.texts[at]) in keys for at in exchange.passages)
        ]

    def _in_context(self, pool: int) -> dict[int, float]:
        """The best scores, as shares of the very best. Each gains by the matches just before it."""
        best = _best(self.scores, pool)
        gained: defaultdict[int, float] = defaultdict(float, dict.fromkeys(best, 0.0))
        for place in best:
            left = self._exchange_counts[place >> 16] - (place & 0xFFFF)
            for later, share in enumerate(WEIGHTS.follow_ups[:left], place + 1):
                gained[later] = max(gained[later], self.scores[place] * share)
        return {place: (self.scores.get(place, 0.0) + gain) / self.scores[best[0]] for place, gain in gained.items()}

    def _has_or_answers_words(self, place: int) -> bool:
        """With no word of the query, only what directly follows a match, or a matching title, is likely about it."""
        return place in self.scores or place - 1 in self.scores

    def matches(self, pool: int, meaning: Meaning | None = None) -> list[Match]:
        """The `pool` exchanges that score best by their words, ranked by their best line."""
        scores = self._in_context(pool)
        places = list(filter(self._has_or_answers_words, _best(scores, pool)))
        found = [*self._exchanges(places), *(self._by_meaning(meaning) if meaning and self.count else ())]
        by_time = sorted((one for one in dict.fromkeys(found) if one.lines), key=lambda one: one.order)
        matches = [
            self._match(one, scores.get(one.place, 0.0), earlier / len(by_time), meaning)
            for earlier, one in enumerate(by_time)
        ]
        return sorted(matches, key=lambda match: (match.score, match.exchange.order), reverse=True)
