"""The talk in a recall: the best exchanges as hits, the last word first, each with its telling lines."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from memkraft.core import Gate
from memkraft.results import Hit
from memkraft.search.query import Query
from memkraft.search.ranking import Ranked, Ranking
from memkraft.search.request import Request
from memkraft.search.weights import WEIGHTS
from memkraft.talk.recall import excerpts
from memkraft.talk.recall.exchanges import Reader
from memkraft.talk.recall.last_word import last_word_first
from memkraft.talk.recall.matches import ExchangeRanking, Match
from memkraft.text import render

if TYPE_CHECKING:
    from memkraft.search.vectors import Meaning

_LABEL_COST = 70
_LEAST_EXCERPT = 60  # a speaker and the start of the line that matches


class Said:
    def __init__(self, gate: Gate, request: Request, query: Query, meaning: Meaning | None) -> None:
        self._reader = Reader(gate)
        self._request = request
        self._query = query
        ranking = ExchangeRanking(self._reader, request.files, query)
        matches = ranking.matches(max(WEIGHTS.exchanges_read, request.top_k * 2), meaning)
        self._matches = {(match.exchange.row.path, match.passage): match for match in matches}

    def is_between_people(self) -> bool:
        """Talk with no agent in it has no requests and outcomes, and is better ranked turn by turn."""
        turns = [turn for match in islice(self._matches.values(), 1) for turn in match.exchange.contents.turns]
        return all(turn.by_user for turn in turns) and len({turn.speaker for turn in turns}) > 1

    def best_first(self) -> Iterator[Ranked]:
        """Each exchange as its best passage, by which it takes its place among the knowledge."""
        for (path, at), match in self._matches.items():
            exchange = match.exchange
            nearness = match.nearness or None
            yield Ranked(-round(match.score, 6), 0, path, at, exchange.row, exchange.contents, None, 1, 1, nearness)

    def hits(self, chosen: list[Ranked], knowledge: Ranking) -> list[Hit]:
        """Talk keeps the places that it has among the `chosen`, and gets the room that the knowledge leaves."""
        known = [one for one in chosen if one.row.kind != "episode"]
        talk = [(one.path, one.at) for one in chosen if one.row.kind == "episode"]
        ranked = {place: self._matches[place] for place in [*talk, *self._matches]}
        matches = last_word_first(self._reader, list(ranked.values()), len(chosen) - len(known))
        room = self._request.room - sum(render.cost(one.text) for one in known) - _LABEL_COST * len(chosen)
        least = len(matches) * max(self._request.room // (2 * self._request.top_k), _LEAST_EXCERPT)
        texts = excerpts.pick(self._reader, [match.lines for match, _ in matches], max(room, least))
        said = (self._hit(*pair, text) for pair, text in zip(matches, texts, strict=True))
        hits = [next(said) if one.row.kind == "episode" else knowledge.hit(one) for one in chosen]
        for hit, one in zip(hits, chosen, strict=True):
            hit["score"] = one.score
        return hits

    def _hit(self, match: Match, later: list[Match], excerpt: str) -> Hit:
        exchange = match.exchange
        hit = self._reader.gate.hit(exchange.row, exchange.contents, match.passage, match.score)
        hit["excerpt"] = excerpt
        if later:
            hit["later"] = later[0].exchange.id
        if not match.nearness and exchange.terms.isdisjoint(self._query.weights):
            hit["guess"] = True
        return hit
