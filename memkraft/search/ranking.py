"""One ranking: whole files from the postings, then passages only within the best of them."""

import heapq
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

from memkraft.core import Gate
from memkraft.index.contents import Contents
from memkraft.index.rows import Row, Shelf
from memkraft.index.terms import Shelves
from memkraft.markdown import structure
from memkraft.markdown.names import RETIRED
from memkraft.results import Hit
from memkraft.search.candidates import Candidates
from memkraft.search.query import Query
from memkraft.search.request import Request
from memkraft.search.signals import Scored, Signals
from memkraft.search.weights import WEIGHTS
from memkraft.text.tokens import overlap


class Ranked(NamedTuple):
    """A passage with its score. The first four fields are its place in the ranking."""

    negated_score: float
    negated_created: int  # of equal memories, the newer comes first
    path: str
    at: int
    row: Row
    contents: Contents
    scored: Scored | None  # None if only its meaning matched
    tier: float
    decay: float
    nearness: float | None = None  # by the embedding model

    @property
    def score(self) -> float:
        return abs(self.negated_score)

    @property
    def text(self) -> str:
        return self.contents.texts[self.at]

    def with_score(self, score: float) -> "Ranked":
        return self._replace(negated_score=-round(score, 6))


def _newness(row: Row) -> int:
    return -row.created if row.kind == "memory" else 0


def newer_first(passages: list[Ranked]) -> list[Ranked]:
    """Where two memories match about equally, the newer takes the better score: it may reverse the older."""
    memories = sorted(passage for passage in passages if passage.row.kind == "memory")
    if len(memories) < 2:
        return passages
    rest = memories[WEIGHTS.first_files :]
    del memories[WEIGHTS.first_files :]
    scores = [passage.score for passage in memories]
    terms = {passage[2:4]: set(passage.contents.term_lines[passage.at].split()) for passage in memories}

    def gives_way(older: Ranked, newer: Ranked) -> bool:
        if newer.row.created <= older.row.created or newer.score < older.score * WEIGHTS.near_equal_wording:
            return False
        if (newer.tier, newer.decay) != (older.tier, older.decay):
            return False
        alike = overlap(terms[older[2:4]], terms[newer[2:4]]) >= WEIGHTS.same_wording
        return alike or newer.score >= older.score * WEIGHTS.near_equal

    ordered: list[Ranked] = []
    for passage in memories:
        place = next((at for at, above in enumerate(ordered) if gives_way(above, passage)), len(ordered))
        ordered.insert(place, passage)
    others = [passage for passage in passages if passage.row.kind != "memory"]
    return [*map(Ranked.with_score, ordered, scores), *rest, *others]


class Ranking:
    def __init__(self, gate: Gate, request: Request, parsed: Query, shelves: Shelves) -> None:
        self._gate = gate
        self._request = request
        self._shelves = shelves
        self._typed = parsed.weights.keys() - parsed.corrections
        self._weight = gate.space.decay.weight_of
        self._candidates = Candidates(gate.terms, parsed, shelves)
        self._signals = Signals(parsed, self._candidates)
        self._looked_at: list[int] = []
        self.stand_ins = self._candidates.stand_in_worth

    def withheld(self) -> int:
        """How many tentative notes match about as well as the hits so far."""
        best = islice(self._candidates.ranked(WEIGHTS.withheld_among), WEIGHTS.withheld_among)
        return self._gate.withheld(self._request.files._replace(numbers={*best, *self._looked_at}))

    def rows(self, numbers: Collection[int]) -> list[Row]:
        rows = self._gate.rows(self._request.files._replace(numbers=numbers))
        return [row for row in rows if Shelf.of(row.kind) in self._shelves]

    def unscored(self, rows: list[Row]) -> Iterator[Ranked]:
        """Every passage of these files that may be shown."""
        found = self._gate.contents(rows)
        for row in (row for row in rows if row.number in found):
            contents = found[row.number]
            showable = self._gate.showable(row, contents)
            yield from (
                self._ranked(row, contents, at) for at in range(len(contents.texts)) if not showable or showable[at]
            )

    def _ranked(self, row: Row, contents: Contents, at: int) -> Ranked:
        fact = contents.facts[at] if row.kind == "facts" and contents.facts else None
        decay = self._weight(row.path) * (self._weight(fact.id) if fact else 1)
        return Ranked(0.0, _newness(row), row.path, at, row, contents, None, self._prominence(row), decay)

    def _prominence(self, row: Row) -> float:
        is_sidelined = row.status in RETIRED or self._gate.is_template(row)
        return WEIGHTS.of_tier(row.tier) * (WEIGHTS.sidelined_factor if is_sidelined else 1)

    def _files(self) -> Iterator[Row]:
        """The files that the gate lets through, best first. Their rows are fetched only as they are needed."""
        scores = self._candidates.scores
        order = self._candidates.ranked(WEIGHTS.first_files * 8)
        ready: list[tuple[float, int, str, Row]] = []
        size = WEIGHTS.first_files * 3 // 2
        while numbers := list(islice(order, size)):
            for row in self.rows(numbers):
                scale = self._prominence(row) * self._weight(row.path)
                heapq.heappush(ready, (-scores[row.number] * scale, _newness(row), row.path, row))
            self._looked_at += numbers
            size = min(size * 2, 1024)
            # Tier and decay only lower a score, so nothing still unfetched can beat this bound.
            bound = scores[numbers[-1]] if len(self._looked_at) < len(scores) else -1.0
            while ready and -ready[0][0] > bound:
                yield heapq.heappop(ready)[3]

    def __iter__(self) -> Iterator[Ranked]:
        """Best first. The schedule does not depend on how many hits are wanted, so `top_k` only cuts one ranking."""
        files = self._files()
        wanted = WEIGHTS.first_files
        ceiling = float("inf")
        queue: list[Ranked] = []
        while (rows := list(islice(files, wanted))) or queue:
            queue += newer_first(list(self._passages(rows, ceiling)))
            heapq.heapify(queue)
            for _ in range(min(WEIGHTS.hits_between_files, len(queue))):
                passage = heapq.heappop(queue)
                ceiling = passage.score
                yield passage
            wanted = WEIGHTS.further_files

    def below_successors(self, passages: Iterator[Ranked]) -> Iterator[Ranked]:
        """A retired note waits until the note that replaced it has been shown, if that matches at all."""
        waiting: dict[int, list[Ranked]] = {}
        shown: set[int] = set()
        for passage in passages:
            successor = self._gate.successor(passage.row) if passage.row.status in RETIRED else None
            is_ahead = successor and successor.number in self._candidates.scores and successor.number not in shown
            if successor and is_ahead and self.rows([successor.number]):
                waiting.setdefault(successor.number, []).append(passage)
                continue
            released = [passage]
            for one in released:
                yield one
                shown.add(one.row.number)
                released += waiting.pop(one.row.number, [])
        yield from sorted(passage for held in waiting.values() for passage in held)

    def _scored(self, row: Row, contents: Contents) -> list[Scored]:
        scored = self._signals.passages(row, contents, self._gate.showable(row, contents))
        if self._request.prose and structure.PROSE in contents.roles:
            return [item for item in scored if contents.roles[item.at] in (structure.PROSE, structure.PROPERTY)]
        return scored[:1] if row.kind == "task" else scored

    def _passages(self, rows: list[Row], ceiling: float) -> Iterator[Ranked]:
        pool = self._gate.contents(rows)
        if self._candidates.common:
            pool = {number: contents.with_common_words() for number, contents in pool.items()}
        for row in rows:
            contents = pool[row.number]
            tier = self._prominence(row)
            weight = self._weight(row.path)
            for item in self._scored(row, contents):
                decay = self._ranked(row, contents, item.at).decay if row.kind == "facts" else weight
                score = item.score * tier * decay
                if score >= ceiling:  # from a file scored late: it takes its place just below the hits so far
                    score = ceiling * (1 - 0.001 * ceiling / score) if score else 0.0
                place = (-round(score, 6), _newness(row), row.path, item.at)
                yield Ranked(*place, row, contents, item, tier, decay)

    def hit(self, ranked: Ranked) -> "Hit":
        hit = self._gate.hit(ranked.row, ranked.contents, ranked.at, ranked.score)
        has_own_word = any(ranked.contents.has_terms(f" {term} ") for term in self._typed)
        if not (has_own_word or ranked.nearness or ranked.row.number in self._candidates.dated):
            hit["guess"] = True
        if self._request.explain:
            hit["explain"] = self._explanation(ranked)
        return hit

    def _explanation(self, ranked: Ranked) -> dict[str, Any]:
        line = ranked.contents.term_lines[ranked.at]
        scored = ranked.scored
        line_and_name = line + ranked.contents.name_line
        related = {
            term: other
            for term, stand_ins in self._candidates.stand_ins.items()
            for other in reversed(stand_ins)
            if f" {other} " in line_and_name and f" {term} " not in line
        }
        parts = scored.parts._asdict() if scored else {}
        return {
            "terms": {term: round(weight, 3) for term, weight in self._signals.weights.items() if f" {term} " in line},
            **({"related": related} if related else {}),
            **({} if ranked.nearness is None else {"meaning": round(ranked.nearness, 3)}),
            "parts": {name: round(part, 3) for name, part in parts.items() if part},
            "factors": {"form": round(scored.form, 3) if scored else 1, "tier": ranked.tier, "decay": ranked.decay},
        }
