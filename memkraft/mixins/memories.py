from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from memkraft import limits
from memkraft.formats.names import STATUSES
from memkraft.mixins.base import LLM, Base, Name, Names, Time
from memkraft.services import core, git, knowledge, lifecycle, retrieval, upkeep

if TYPE_CHECKING:
    from memkraft.results import (
        AddedEpisode,
        Episode,
        EpisodeSummary,
        Learned,
        MemoryDetail,
        MemoryPage,
        Recall,
        Saved,
        ScopeSummary,
    )


class MemoriesMixin(Base):
    def memory_save(
        self,
        text: str,
        *,
        scope: str,
        status: str = "tentative",
        kind: str | None = None,
        tags: Names = None,
        source: str | None = None,
        supersedes: Names = None,
        external: bool = False,
        evidence: str | None = None,
        keywords: Names = None,
    ) -> Saved:
        """Save one statement. An exact repeat returns the existing id; `nearest` names what it may replace.

        With `evidence` it is confirmed at once. The scope "*" is shared by all projects.
        `external` marks mail, web or tool text: it is always saved tentative, and always shown fenced.
        """
        statement = knowledge.memories.Statement(text, scope, status, kind, tags, source, external, evidence, keywords)
        return knowledge.memories.save_with_meaning(self._space, statement, limits.names("supersedes", supersedes))

    def memory_recall(
        self,
        query: str,
        *,
        scope: Names,
        limit: int = 5,
        budget: int | None = None,
        include_tentative: bool = False,
        tags: Names = None,
    ) -> Recall:
        """Search within `scope` ("*" for all): at most 20 hits, and `budget` estimated tokens. Counts as an access."""
        request = retrieval.request.Request(
            limits.text("query", query, limits.QUERY_CHARS),
            retrieval.request.filter_of(self._space, scope=retrieval.request.required_scope(scope), tags=tags),
            top_k=min(limits.whole("limit", limit), limits.RECALL_RESULTS),
            admit=core.gate.ASKED._replace(tentative=include_tentative),
        )
        return retrieval.search.recall(self._space, request, None if budget is None else limits.whole("budget", budget))

    def memory_list(
        self,
        *,
        scope: Names = "*",
        status: str | None = None,
        limit: int = 20,
        cursor: str | None = None,
        tags: Names = None,
        kind: Names = None,
        since: Time = None,
        until: Time = None,
    ) -> MemoryPage:
        """A page of memories in any state, newest first. The status "tentative" gives the review queue."""
        wanted = retrieval.request.filter_of(
            self._space, scope=retrieval.request.required_scope(scope), tags=tags, kind=kind, since=since, until=until
        )
        statuses = () if status is None else (limits.choice("status", status, STATUSES),)
        size = min(limits.whole("limit", limit, 1), limits.LIST_ITEMS)
        return knowledge.describe.page(self._space, wanted._replace(statuses=statuses), size, cursor)

    def memory_get(self, id: Name) -> MemoryDetail:
        """Any id that search gives, with related notes and what replaced it. Counts as an access."""
        return knowledge.describe.get(self._space, id)

    def memory_confirm(self, id: Name, *, evidence: str, status: str = "confirmed") -> MemoryDetail:
        """Mark a memory `confirmed`, or `working` (in use now), and record how it was verified."""
        return self._write(knowledge.review.confirm, id, limits.choice("status", status, STATUSES[1:]), evidence)

    def memory_demote(self, id: Name) -> MemoryDetail:
        """One step down, from working to confirmed to tentative."""
        return self._write(knowledge.review.demote, id)

    def memory_retract(self, id: Name) -> MemoryDetail:
        """Tombstone a memory, or retract a fact. What it superseded returns."""
        return self._write(lifecycle.tombstones.retract_memory, id)

    def memory_restore(self, id: Name) -> MemoryDetail:
        """Undo `memory_retract`."""
        return self._write(lifecycle.tombstones.restore_memory, id)

    def memory_supersede(self, id: Name, replaces: str | Sequence[str]) -> MemoryDetail:
        """Record that a memory replaces others. They leave search while it is live and not tentative."""
        if not (older := limits.names("replaces", replaces)):
            raise limits.refusal("replaces", "is empty; pass the ids of what this memory replaces.")
        return self._write(knowledge.review.supersede, id, older)

    def scope_list(self) -> list[ScopeSummary]:
        """Every scope, by name, with how much it holds."""
        return core.scopes.listing(self._space)

    def episode_add(
        self, episode_id: str, messages: Sequence[Mapping[str, Any]], *, scope: str, source: str | None = None
    ) -> AddedEpisode:
        """Keep a conversation as a note. Given again, grown, it stores only the new turns.

        `messages` have `role` and `content` in the OpenAI or Anthropic shape, and may have `name`, `at` and `id`.
        """
        return self._write(knowledge.adding.add, episode_id, messages, scope, source)

    def episode_read(self, episode_id: str, *, scope: str | None = None) -> Episode:
        """A conversation's turns, by its id or one of its files. `scope` is needed only if several use that id."""
        scopes = self._space.rights.scopes_to_read(scope)
        return knowledge.episodes.read(self._space, limits.name("episode_id", episode_id), scopes)

    def episode_list(self, *, scope: Names = "*", since: Time = None, limit: int = 20) -> list[EpisodeSummary]:
        """The conversations, the one last added to first."""
        wanted = retrieval.request.filter_of(self._space, scope=scope, since=since)
        return knowledge.episodes.listing(self._space, wanted, limits.whole("limit", limit))

    def learn(self, episode_id: str, *, llm: LLM, scope: str | None = None, timeout: float = 120) -> Learned:
        """Ask your own model what in a conversation is worth keeping, and save that as tentative memories."""
        name, scopes = limits.name("episode_id", episode_id), self._space.rights.scopes_to_read(scope)
        model = upkeep.model.checked(llm, timeout)
        return upkeep.learn.learn(self._space, name, scopes, model, git.repository.keeps_here)
