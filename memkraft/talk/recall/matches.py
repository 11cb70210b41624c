"""Ranks talk: the best exchanges by their words are read with their neighbours, and each line is weighed."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from memkraft.index.rows import Filter, Role, Row, Said, Trait
from memkraft.index.vectors import key_of
from memkraft.search.query import Query
from memkraft.search.weights import WEIGHTS
from memkraft.talk.recall import odds
from memkraft.talk.recall.candidates import TALK, Candidates, Shares, Words, best
from memkraft.talk.recall.exchanges import Exchange, Reader
from memkraft.talk.recall.odds import ODDS, Weighed
from memkraft.text import tokens

if TYPE_CHECKING:
    from memkraft.search.vectors import Meaning

_NO_WORDS: Words = frozenset()


class Match(NamedTuple):
    lines: Weighed
    words: list[Words]  # by line
    shares: Shares
    nearness: float = 0.0  # of its nearest passage, by the embedding model

    @property
    def exchange(self) -> Exchange:
        return self.lines.exchange

    @property
    def score(self) -> float:
        """The logarithm of the odds that one of its lines is needed."""
        best = max(self.lines.worth)
        return max(best + math.log(sum([math.exp(one - best) for one in self.lines.worth])), 0.001)

    @property
    def line(self) -> int:
        """The one with most of the query's words. Where a question has as many as its answer, the answer."""

        def merit(at: int) -> tuple[float, bool, float]:
            return self.shares[self.words[at]], not self.exchange.traits[at] & Trait.QUESTION, self.lines.worth[at]

        return max(range(len(self.words)), key=merit)

    @property
    def has_worked(self) -> bool | None:
        return _has_worked(self.exchange, self.words)

    @property
    def together(self) -> dict[str, float]:
        """By term, the shares of the query in the three lines in a row that have most of it."""
        runs = (own.union(*self.words[at + 1 : at + 3]) for at, own in enumerate(self.words) if own)
        return self.shares.by_term(max(runs, key=self.shares.__getitem__, default=_NO_WORDS))


def _has_worked(exchange: Exchange, words: list[Words]) -> bool | None:
    """Whether a command with words of the query ran without failing. None if it has no such command."""
    actions = (at for at, traits in enumerate(exchange.traits) if traits & Trait.ACTION and words[at])
    verbs = {exchange.contents.texts[at].partition(": ")[0] for at in actions}
    return "ran" in verbs if verbs & {"ran", "failed"} else None


class ExchangeRanking:
    def __init__(
        self, reader: Reader, files: Filter, query: Query, without: Collection[int] = (), asker: str | None = None
    ) -> None:
        """`without` are the numbers of files to leave out, and `asker` is who "I" is."""
        self._reader = reader
        self._gate = reader.gate
        self._files = files._replace(kinds=("episode",))
        self._query = query
        self._asker = asker
        self._rows: dict[int, Row] = {}
        self._looked_up = set(without)
        self.candidates = Candidates(self._gate.terms, query)
        self._answering = frozenset(self.candidates.shares.answers)
        self._second: dict[int, float] = {}
        self._cited: set[str] = set()
        self._speakers: dict[tuple[str, bool], float] = {}

    def _admitted(self, places: Collection[int]) -> list[int]:
        """Those of the places whose files may be shown."""
        if numbers := {place >> 16 for place in places} - self._looked_up:
            self._rows |= {row.number: row for row in self._gate.rows(self._files._replace(numbers=numbers))}
            self._looked_up |= numbers
        return [place for place in places if place >> 16 in self._rows]

    def _best(self, scores: dict[int, float], count: int) -> list[int]:
        """The best that may be shown. A narrow filter makes it look further."""
        size = count
        while len(places := self._admitted(best(scores, size))) < count and size < len(scores):
            size *= 8
        return places[:count]

    def _by_meaning(self, meaning: Meaning, count: int) -> list[int]:
        size = count * 4
        while True:
            closest = meaning.closest(size)
            admitted = set(self._admitted([place for place, _ in closest]))
            places = {key: place for place, key in closest if place in admitted}
            if len(places) >= count or size >= len(meaning):
                break
            size *= 8
        nearness = meaning.nearness(list(places)[: count * 4])
        nearest = sorted(nearness, key=nearness.__getitem__, reverse=True)[:count]
        return [places[key] for key in nearest if nearness[key] >= WEIGHTS.least_nearness]

    def leave_out(self, question: str) -> None:
        """Drop the message that is being answered, if it has been stored. It is the best match, and no answer."""
        scores = self.candidates.scores
        for exchange in self._reader.at(self._rows, self._best(scores, WEIGHTS.own_question_among)):
            if exchange.asks(question, exchange.turns[-1]) and exchange.place == exchange.row.places[-1]:
                del scores[exchange.place]

    def _pool(self, size: int) -> list[int]:
        """The best places. Each gains by the matches beside it, since a reply seldom names its topic."""
        scores = self.candidates.with_labels()
        gained: dict[int, float] = {}
        for place in self._best(scores, size):
            for step, share in WEIGHTS.neighbours_in_talk:
                gained[place + step] = gained.get(place + step, 0.0) + scores[place] * share
        return best({place: gain + scores.get(place, 0.0) for place, gain in gained.items()}, size)

    def _of_exchange(self, exchange: Exchange, top: float) -> float:
        """What all the lines of an exchange gain: by its own words and its neighbours', its day and its standing."""
        score, place, row = self.candidates.scores.get, exchange.place, exchange.row
        own = score(place, 0.0) / top
        worth = (
            (ODDS.best_exchange + ODDS.best_outside_chat * (not exchange.is_chat)) * own**2
            + ODDS.early * (1 / (1 + (place & 0xFFFF)))
            + ODDS.whole_query * min(score(place, 0.0) / (self.candidates.shares.whole or 1), 1)
            + (ODDS.one_before + ODDS.reply * exchange.is_among_people) * (score(place - 1, 0.0) / top)
            + ODDS.two_before * (score(place - 2, 0.0) / top)
            + ODDS.one_after * (score(place + 1, 0.0) / top)
            + ODDS.two_after * (score(place + 2, 0.0) / top)
            + ODDS.second_query * self._second.get(place, 0.0)
            + ODDS.second_query_alone * (self._second.get(place, 0.0) * (not own))
            + ODDS.file * self.candidates.of_file(row.number)
        )
        if period := self._query.period:
            day = exchange.turns[0].day
            distance = max(day - period[1], (period[0] - day) * WEIGHTS.days_too_early, 0)
            worth = worth + ODDS.date * max(1 - distance / (WEIGHTS.date_slack_days * 2), 0)
        return worth

    def _of_speaker(self, turn: Said) -> float:
        if (key := (turn.speaker, turn.by_user)) not in self._speakers:
            names = self.candidates.names
            is_named = bool(names) and not names.keys().isdisjoint(tokens.content_terms(turn.speaker))
            is_asker = turn.by_user and self._asker in (None, turn.speaker)
            self._speakers[key] = (
                ODDS.named_speaker * is_named
                + ODDS.asked_of_oneself * (is_asker and self._query.personal)
                + ODDS.asker * (turn.speaker == self._asker)
            )
        return self._speakers[key]

    def _match(self, exchange: Exchange, whole: float, lateness: float, meaning: Meaning | None) -> Match:
        shares, traits = self.candidates.shares, exchange.traits
        words = [self._answering.intersection(terms.split()) for terms in exchange.contents.term_lines]
        worth = odds.weighed(exchange).worth
        # A later failure is no better for being later.
        whole += self._standing(exchange.row) + (lateness if _has_worked(exchange, words) is not False else 0)
        of_time = ODDS.time_asked * self._query.asks_time
        for turn, span in zip(exchange.turns, exchange.spans, strict=True):
            of_turn = whole + self._of_speaker(turn) + ODDS.cited * (turn.id in self._cited)
            for at in span:
                nearby = _NO_WORDS.union(*words[max(at - 3, 0) : at + 2])
                by_words = ODDS.line_words * math.sqrt(shares[words[at]]) + ODDS.nearby_words * shares[nearby]
                worth[at] = worth[at] + of_turn + by_words + of_time * bool(traits[at] & Trait.TIME)
        nearness = _add_meaning(exchange, worth, meaning) if meaning else 0.0
        return Match(Weighed(exchange, worth), words, shares, nearness)

    def cited(self, turn_ids: list[str]) -> list[int]:
        """Favour the turns that matching facts and memories were learned from, and return their places."""
        self._cited = set(turn_ids)
        found = self._gate.keyed(turn_ids, Role.EXCHANGE) if turn_ids else []
        exchanges = (self._reader.named(row, turn_id) for _, turn_id, row in found if row.kind == "episode")
        return [exchange.place for exchange in exchanges if exchange]

    def widened(self, count: int) -> list[int]:
        """Ask again with the rare words around the best matches, and return the best `count` new places."""
        words: set[str] = set()
        for exchange in self._reader.at(self._rows, self._best(self.candidates.scores, WEIGHTS.second_query_from)):
            lines = [terms.split() for terms in exchange.contents.term_lines]
            words.update(max(lines, key=lambda terms: self.candidates.shares[self._answering.intersection(terms)]))
        self._second = self.candidates.second(words)
        return self._best(
            {place: share for place, share in self._second.items() if place not in self.candidates.scores}, count
        )

    def shares_rare_word(self, first: Exchange, second: Exchange) -> bool:
        """Whether both have a word, beside the query's, that hardly any other exchange has."""
        shared = (first.terms & second.terms) - self._query.weights.keys() - tokens.everyday_terms()
        return any(count <= WEIGHTS.rare_holders for count in self._gate.terms.frequencies(shared, TALK).values())

    def matches(self, pool: int, meaning: Meaning | None = None, further: Collection[int] = ()) -> list[Match]:
        """About `pool` exchanges that may bear on the query, ranked by their best line. `further` places fill up."""
        places = [*self._pool(pool), *(self._by_meaning(meaning, pool // 2) if meaning else ())]
        places += self._admitted(further)[: max(pool - len(places), pool // 4)]
        found = sorted(self._reader.at(self._rows, dict.fromkeys(places)), key=lambda one: one.order, reverse=True)
        top = max([self.candidates.scores.get(one.place, 0.0) for one in found], default=0.0) or 1.0
        lateness = ODDS.lateness + ODDS.by_tense * self._query.tense
        matches = [
            self._match(exchange, self._of_exchange(exchange, top), lateness * (1 - later / len(found)), meaning)
            for later, exchange in enumerate(found)
        ]
        return sorted(matches, key=lambda match: match.score, reverse=True)

    def _standing(self, row: Row) -> float:
        """What is archival or decayed yields its room."""
        weight = self._gate.space.decay.weight_of(row.path)
        return ODDS.archival * (row.tier == "archival") + ODDS.decay * math.log(max(weight, 1e-9))


def _add_meaning(exchange: Exchange, worth: list[float], meaning: Meaning) -> float:
    """Raise each line by the nearness of its passage to the query, and return that of the nearest."""
    keys = {run: key_of(exchange.contents.text_of(run)) for run in exchange.contents.runs()}
    near = meaning.nearness(list(keys.values()))
    nearest = max(near.values(), default=0.0)
    for run, key in keys.items():
        for at in run:
            worth[at] = worth[at] + ODDS.line_meaning * near.get(key, nearest / 2) + ODDS.exchange_meaning * nearest
    return nearest
