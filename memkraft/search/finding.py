"""Search and recall. Knowledge and talk are ranked apart, and talk then takes its place among the knowledge."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, pairwise
from typing import NamedTuple

from memkraft import core, search
from memkraft.core import Workspace
from memkraft.core.gate import Gate, read
from memkraft.index.rows import Shelf
from memkraft.index.terms import Terms
from memkraft.results import Hit, Recall
from memkraft.search import query
from memkraft.search.query import Query
from memkraft.search.ranking import Ranked, Ranking
from memkraft.search.request import Request
from memkraft.search.weights import WEIGHTS, rarity
from memkraft.talk import recall
from memkraft.text import render, times, tokens


class Found(NamedTuple):
    hits: list["Hit"]
    withheld: int


def run(space: Workspace, request: Request) -> Found:
    parsed = query.parse(request.text, times.moment(space.clock(), space.zone).toordinal(), request.files.scopes or ())
    for _ in range(3):
        own = partial(answer, request=request, parsed=parsed, meaning=meaning_of(space, request.text))
        found = read(space, own, request.files.scopes, request.admit)
        if not space.index.recheck({hit["file"] for hit in found.hits}):
            break
    return found


def meaning_of(space: Workspace, text: str) -> "search.vectors.Meaning | None":
    return search.vectors.meaning_of(space, text) if space.embed else None


def answer(gate: Gate, request: Request, parsed: query.Query, meaning: "search.vectors.Meaning | None") -> Found:
    gate = gate.committed()
    # Unasked, a bare "what changed?" is more likely about the conversation itself.
    if parsed.intent and (not request.clearly_related or parsed.period or parsed.intent.tasks):
        found = Found(*search.newest.answer(gate, request, parsed.intent, parsed.period))
        # With no such tasks or memories, notes that use the words are still worth having.
        if found.hits or found.withheld or not (parsed.intent.kinds or parsed.intent.tasks):
            return found
    if request.fuzzy:
        parsed = query.with_corrections(parsed, request.text, partial(gate.terms.frequencies, shelves=tuple(Shelf)))
    shelves = (Shelf.KNOWLEDGE, Shelf.CONTEXT) if gate.admit.context else (Shelf.KNOWLEDGE,)
    knowledge = Ranking(gate, request, parsed, shelves)
    passages = knowledge.below_successors(search.blend.blended(knowledge, meaning) if meaning else iter(knowledge))
    if request.clearly_related:
        coverage = Coverage(gate.terms, parsed, knowledge.stand_ins)
        passages = filter(coverage.is_clearly_related, islice(passages, request.top_k))
    if not (gate.admit.talk and gate.has_talk()):
        hits = list(map(knowledge.hit, islice(passages, request.top_k)))
    else:
        said = recall.said.Said(gate, request, parsed, meaning)
        coverage = Coverage(gate.terms, parsed, knowledge.stand_ins)
        hits = said.hits(list(islice(_with_talk(passages, said.best_first(), coverage.of), request.top_k)), knowledge)
    for above, hit in pairwise(hits):  # talk, and what comes after a blend, is scored on a scale of its own
        hit["score"] = min(hit["score"], above["score"])
    return Found(hits, knowledge.withheld() if request.counted else 0)


def _with_talk(
    known: Iterator[Ranked], said: Iterator[Ranked], coverage: Callable[[Ranked], float]
) -> Iterator[Ranked]:
    """Talk leads only where it answers more of the question than any of the best knowledge does.

    Below those, it passes a note that answers less.
    """
    best = list(islice(known, WEIGHTS.kept_for_knowledge))
    waiting = list(islice(said, WEIGHTS.talk_looked_at))
    if best:
        to_beat = max(max(map(coverage, best)) + WEIGHTS.talk_margin, WEIGHTS.talk_least_coverage)
        for turn in [turn for turn in waiting if coverage(turn) >= to_beat][: WEIGHTS.talk_leading]:
            waiting.remove(turn)
            yield turn.with_score(max(turn.score, best[0].score))
    yield from best
    rest = chain(waiting, said)
    following = next(rest, None)
    for passage in known:
        while following and coverage(following) > coverage(passage):
            yield following
            following = next(rest, None)
        yield passage
    yield from chain([following] if following else [], rest)


def for_recall(space: Workspace, request: Request, budget: int | None) -> "Recall":
    """A search within a budget, which counts as an access and says what it withheld."""
    room = request.top_k * WEIGHTS.room_for_a_hit
    found = run(space, request._replace(counted=True, room=room if budget is None else min(budget * 4 + 1, room)))
    hits = found.hits if budget is None else within(found.hits, budget * 4)
    space.record_access(hit["file"] for hit in hits)
    result: Recall = {"results": hits, "withheld_tentative": found.withheld, "left_out": len(found.hits) - len(hits)}
    hints = []
    if found.withheld:
        hints.append(f"{found.withheld} tentative (unverified) withheld; set include_tentative to see them.")
    if not any(hit["scope"] for hit in hits):
        hints += core.scopes.hints_on_unknown(space, request.files.scopes)
    if hints:
        result["hint"] = " ".join(hints)
    return result


def within(hits: "list[Hit]", room: int, shown: "Callable[[Hit], str]" = lambda hit: hit["snippet"]) -> "list[Hit]":
    """The first hits that fit `room` as they are `shown`. Part of the best one beats nothing."""
    kept: list[Hit] = []
    for hit in hits:
        if not kept and (over := render.cost(shown(hit)) - room) > 0:
            hit = {**hit, "snippet": render.clip(hit["snippet"], render.cost(hit["snippet"]) - over)}
        room -= render.cost(shown(hit))
        if room < 0 or not hit["snippet"]:
            break
        kept.append(hit)
    return kept


class Coverage:
    """How much of a question a passage answers, from 0 to 1. Unlike a score, it compares across rankings."""

    def __init__(self, terms: Terms, query: Query, stand_ins: dict[str, dict[str, float]]) -> None:
        holders = terms.frequencies(query.weights, tuple(Shelf))
        files = terms.totals(tuple(Shelf)).pieces
        # A word that no file has is as much a part of the question as the rarest.
        self._worth = {
            term: weight * rarity(holders.get(term, 1), files + 10) for term, weight in query.weights.items()
        }
        self._topic = query.weights
        self._stand_ins = stand_ins

    def _matches(self, passage: Ranked) -> dict[str, float]:
        """For each term of the question: 1 if the passage has it, otherwise the worth of its best stand-in."""
        terms = passage.contents.name_line + passage.contents.term_lines[passage.at]
        options = {term: {term: 1.0} | self._stand_ins.get(term, {}) for term in self._worth}
        return {
            term: max(worth * (f" {other} " in terms) for other, worth in near.items())
            for term, near in options.items()
        }

    def of(self, passage: Ranked) -> float:
        covered = sum(self._worth[term] * match for term, match in self._matches(passage).items())
        return max(covered / (sum(self._worth.values()) or 1), passage.nearness or 0.0)

    def is_clearly_related(self, passage: Ranked) -> bool:
        """It answers much of a short prompt, or has several words in common with a long one."""
        if (passage.nearness or 0.0) >= WEIGHTS.clear_nearness:
            return True
        matches = self._matches(passage)
        telling = {term: WEIGHTS.everyday_word if term in tokens.everyday_terms() else 1.0 for term in matches}
        found = [self._topic[term] * telling[term] * match for term, match in matches.items()]
        words = max((sum(found[at : at + WEIGHTS.clear_window]) for at in range(len(found))), default=0.0)
        worth = {term: self._worth[term] * telling[term] for term in matches}
        covered = sum(worth[term] * match for term, match in matches.items()) / (sum(worth.values()) or 1)
        own = set(passage.contents.term_lines[passage.at].split())
        if words >= WEIGHTS.clear_shared_words and max(covered, words / (len(own) or 1)) >= WEIGHTS.clear_share:
            return True
        least = WEIGHTS.clear_learned_words if "occasions" in passage.row.details else WEIGHTS.clear_least_words
        return words >= least and covered >= WEIGHTS.clear_coverage
