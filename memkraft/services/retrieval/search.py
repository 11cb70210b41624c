"""Search and recall. Knowledge and talk are ranked apart, and talk then takes its place among the knowledge."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

from memkraft.formats import times
from memkraft.index.rows import Shelf
from memkraft.services import core, retrieval
from memkraft.services.core.gate import Gate, read_committed
from memkraft.services.core.workspace import Workspace
from memkraft.services.retrieval import query
from memkraft.services.retrieval.ranking import Ranked, Ranking
from memkraft.services.retrieval.request import Request
from memkraft.services.retrieval.weights import WEIGHTS
from memkraft.text import render

if TYPE_CHECKING:
    from memkraft.results import Hit, Recall


class Found(NamedTuple):
    hits: list[Hit]
    withheld: int


def run(space: Workspace, request: Request) -> Found:
    parsed = query.parse(request.text, times.moment(space.clock(), space.zone).toordinal())
    for _ in range(3):
        meaning = retrieval.vectors.meaning_of(space, request.text) if space.embed else None
        answer = partial(_answer, request=request, parsed=parsed, meaning=meaning)
        found = read_committed(space, answer, request.files.scopes, request.admit)
        if not space.index.recheck({hit["file"] for hit in found.hits}):
            break
    return found


def _answer(gate: Gate, request: Request, parsed: query.Query, meaning: retrieval.vectors.Meaning | None) -> Found:
    # Unasked, a bare "what changed?" is more likely about the conversation itself.
    if parsed.intent and (not request.clearly_related or parsed.period or parsed.intent.tasks):
        found = Found(*retrieval.newest.answer(gate, request, parsed.intent, parsed.period))
        # With no such tasks or memories, notes that use the words are still worth having.
        if found.hits or found.withheld or not (parsed.intent.kinds or parsed.intent.tasks):
            return found
    if request.fuzzy:
        parsed = query.with_corrections(parsed, request.text, partial(gate.terms.frequencies, shelves=tuple(Shelf)))
    shelves = (Shelf.KNOWLEDGE, Shelf.CONTEXT) if gate.admit.context else (Shelf.KNOWLEDGE,)
    knowledge = talk = Ranking(gate, request, parsed, shelves)
    passages = _best_first(knowledge, meaning)
    if request.clearly_related:
        coverage = retrieval.coverage.Coverage(gate.terms, parsed, knowledge.stand_ins)
        passages = filter(coverage.is_clearly_related, islice(passages, request.top_k))
    if gate.admit.talk and gate.terms.totals((Shelf.EPISODES,)).files:
        talk = Ranking(gate, request, parsed, (Shelf.EPISODES,))
        coverage = retrieval.coverage.Coverage(gate.terms, parsed, knowledge.stand_ins)
        passages = _with_talk(passages, _best_first(talk, meaning), coverage.of)
    hits = [(talk if one.row.kind == "episode" else knowledge).hit(one) for one in islice(passages, request.top_k)]
    for above, hit in pairwise(hits):  # talk, and what comes after a blend, is scored on a scale of its own
        hit["score"] = min(hit["score"], above["score"])
    return Found(hits, knowledge.withheld() if request.counted else 0)


def _best_first(ranking: Ranking, meaning: retrieval.vectors.Meaning | None) -> Iterator[Ranked]:
    return ranking.below_successors(retrieval.blend.blended(ranking, meaning) if meaning else iter(ranking))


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


def recall(space: Workspace, request: Request, budget: int | None) -> Recall:
    """A search within a budget, which counts as an access and says what it withheld."""
    found = run(space, request._replace(counted=True))
    hits = found.hits if budget is None else _within(found.hits, budget * 4)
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


def _within(hits: list[Hit], room: int) -> list[Hit]:
    kept: list[Hit] = []
    for hit in hits:
        if room <= 0 or (kept and render.cost(hit["snippet"]) > room):
            break
        kept.append({**hit, "snippet": render.clip(hit["snippet"], room)})
        room -= render.cost(hit["snippet"])
    return kept
