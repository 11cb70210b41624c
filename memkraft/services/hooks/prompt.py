"""The memories that bear so clearly on a prompt that they are worth adding unasked. Usually there are none."""

from __future__ import annotations

from memkraft import limits
from memkraft.clients import typed
from memkraft.formats import messages
from memkraft.index.rows import Filter
from memkraft.services.core.gate import UNASKED
from memkraft.services.core.workspace import Workspace
from memkraft.services.hooks.shown import Shown
from memkraft.services.retrieval import search
from memkraft.services.retrieval.request import Request
from memkraft.text import budget, citing

_MOST = 3
_TOKENS = 370  # with the opening line, under 400


def related(space: Workspace, prompt: str, scopes: tuple[str, ...], shown: Shown) -> str:
    asked = messages.without_hidden(typed.words(prompt))[: limits.QUERY_CHARS]
    if not asked.strip():
        return ""
    request = Request(asked, Filter(scopes=scopes), _MOST * 3, UNASKED, prose=True, clearly_related=True)
    by_id = {hit["id"]: hit for hit in reversed(search.run(space, request).hits)}
    best = sorted(by_id.values(), key=lambda hit: -hit["score"])[:_MOST]
    bullets = [citing.bullet(hit, rank, terse=True) for rank, hit in enumerate(best) if not shown.has(hit["id"])]
    block = budget.assemble([budget.Section("Related Memories", bullets)], _TOKENS)
    shown.add(block.ids)
    return f"{messages.PREAMBLE}\n\n{block.text}" if block.text else ""
