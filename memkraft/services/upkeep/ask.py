"""Answer a question from memory, and check the answer's citations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memkraft.services.core.workspace import Workspace
from memkraft.services.retrieval import search
from memkraft.services.retrieval.request import Request
from memkraft.services.upkeep import model
from memkraft.text import citing, render

if TYPE_CHECKING:
    from memkraft.results import Answer, Hit

NO_EVIDENCE = "Memory holds nothing on that."
_INSTRUCTIONS = (
    "Answer the question from the evidence alone. After each claim, cite the id of its evidence in square "
    "brackets, exactly as it is given. If the evidence does not answer the question, say so. "
)


def _exhibit(hit: Hit) -> str:
    about = citing.about(hit)
    if hit["trust"] == "external":
        about += f" {render.external_notice(hit['source'])}"
    return model.exhibit(hit["id"], citing.words(hit), about)


def _within(hits: list[Hit], room: int) -> list[Hit]:
    kept: list[Hit] = []
    for hit in hits:
        if not kept and (over := render.cost(_exhibit(hit)) - room) > 0:  # part of the best one beats nothing
            hit = {**hit, "snippet": render.clip(hit["snippet"], render.cost(hit["snippet"]) - over)}
        room -= render.cost(_exhibit(hit))
        if room < 0 or not hit["snippet"]:
            break
        kept.append(hit)
    return kept


def ask(space: Workspace, request: Request, llm: model.Model | None, budget: int) -> Answer:
    found = search.run(space, request._replace(top_k=40, counted=True))
    evidence = _within(found.hits, budget * 4)
    answer, cited, unknown = None if evidence else NO_EVIDENCE, list[str](), list[str]()
    space.record_access(hit["file"] for hit in evidence)
    if evidence and llm:
        exhibits = "".join(map(_exhibit, evidence))
        question = render.inline(request.text)
        answer = llm(f"{_INSTRUCTIONS}{model.DATA_NOTICE}\n\n## Evidence\n\n{exhibits}## Question\n\n{question}\n")
        cited, unknown = model.citations(
            answer, [hit["id"] for hit in evidence], "\n".join(h["snippet"] for h in evidence)
        )
    return {
        "answer": answer, "evidence": evidence, "citations": cited, "unknown_citations": unknown,
        "withheld_tentative": found.withheld, "model_called": bool(evidence and llm),
    }  # fmt: skip
