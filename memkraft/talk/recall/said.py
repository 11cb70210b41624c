"""The talk in a search or a recall: the best exchanges as hits. A recall puts the last word first, with excerpts."""

from collections.abc import Iterator
from itertools import starmap

from memkraft import search
from memkraft.core import Gate
from memkraft.index.contents import Contents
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

_LABEL_COST = 70
_LEAST_EXCERPT = 60  # a speaker and the start of the line that matches


class Said:
    def __init__(self, gate: Gate, request: Request, query: Query, meaning: "search.vectors.Meaning | None") -> None:
        self._reader = Reader(gate)
        self._request = request
        self._query = query
        self._line_of: dict[Contents, tuple[Match, int]] = {}
        ranking = ExchangeRanking(self._reader, request.files, query)
        matches = ranking.matches(max(WEIGHTS.exchanges_read, request.top_k * 2), meaning)
        self._matches = {match.exchange.place: match for match in matches if self._is_about_it(match, ranking)}

    def _is_about_it(self, match: Match, ranking: ExchangeRanking) -> bool:
        """With no word of the query, only a reply to a match is about it, or what is asked for by day or name."""
        scores, place = ranking.candidates.scores, match.exchange.place
        is_labelled = self._query.period or (ranking.candidates.names and not scores)
        return bool(place in scores or place - 1 in scores or match.nearness or is_labelled)

    def _lines(self, match: Match) -> list[tuple[float, int]]:
        """The score and place of its best line; and for a search, of each other passage that matches."""
        best, worth = match.line, match.lines.worth
        runs = [] if self._request.room else [run for run in match.exchange.contents.runs() if best not in run]
        others = [max(run, key=worth.__getitem__) for run in runs if any(match.words[at] for at in run)]
        return [(match.score, best), *((max(worth[at], 0.001), at) for at in others)]

    def best_first(self) -> Iterator[Ranked]:
        """The passages by which the talk takes its place among the knowledge."""
        found = [(score, place, at) for place, match in self._matches.items() for score, at in self._lines(match)]
        for score, place, at in sorted(found, key=lambda one: -one[0]):
            match = self._matches[place]
            row, passage = match.exchange.row, match.exchange.passage(at)
            self._line_of[passage] = (match, at)
            yield Ranked(-round(score, 6), 0, row.path, 0, row, passage, None, 1, 1, match.nearness or None)

    def hits(self, chosen: list[Ranked], knowledge: Ranking) -> list[Hit]:
        """Talk keeps the places that it has among the `chosen`."""
        lines = [self._line_of[one.contents] for one in chosen if one.row.kind == "episode"]
        best = [match for match, _ in lines]
        said = self._with_excerpts(best, chosen) if self._request.room else starmap(self._hit, lines)
        hits = [next(said) if one.row.kind == "episode" else knowledge.hit(one) for one in chosen]
        for hit, one in zip(hits, chosen, strict=True):
            hit["score"] = one.score
        return hits

    def _with_excerpts(self, best: list[Match], chosen: list[Ranked]) -> Iterator[Hit]:
        """Talk gets the room that the knowledge leaves."""
        ranked = {match.exchange: match for match in [*best, *self._matches.values()]}
        placed = last_word_first(self._reader, list(ranked.values()), len(best))
        known = sum(render.cost(one.text) for one in chosen if one.row.kind != "episode")
        room = self._request.room - known - _LABEL_COST * len(chosen)
        least = len(placed) * max(self._request.room // (2 * self._request.top_k), _LEAST_EXCERPT)
        texts = excerpts.pick(self._reader, [match.lines for match, _ in placed], max(room, least))
        for (match, later), text in zip(placed, texts, strict=True):
            hit = self._hit(match, match.line)
            hit["excerpt"] = text
            if later:
                hit["later"] = later[0].exchange.id
            yield hit

    def _hit(self, match: Match, at: int) -> Hit:
        hit = self._reader.hit(match.exchange, at, match.score)
        if not (match.nearness or self._query.period) and match.exchange.terms.isdisjoint(self._query.weights):
            hit["guess"] = True
        if self._request.explain:
            shares = {term: round(share, 3) for term, share in match.shares.by_term(match.words[at]).items()}
            hit["explain"] = {"terms": shares, "parts": {"talk": round(match.score, 3)}, "factors": {}}
        return hit
