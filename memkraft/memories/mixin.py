"""The calls on saved memories."""

from collections.abc import Sequence

from memkraft import core, decay, limits, memories, search
from memkraft.core.mixin import Base, Name, Names, Time
from memkraft.markdown.names import STATUSES
from memkraft.results import Confirmed, MemoryDetail, MemoryPage, MemoryStatus, Recall, Saved


class MemoriesMixin(Base):
    def memory_save(
        self,
        text: str,
        *,
        scope: str | None = None,
        status: MemoryStatus = "tentative",
        kind: str | None = None,
        tags: Names = None,
        source: str | None = None,
        supersedes: Names = None,
        external: bool = False,
        evidence: str | None = None,
        keywords: Names = None,
    ) -> Saved:
        """Save one statement. An exact repeat returns the existing id; `nearest` names what it may replace.

        With `evidence` it is confirmed at once. The scope "*" is shared by all; only `within` needs none.
        `external` marks mail, web or tool text: it is always saved tentative, and always shown fenced.
        """
        statement = memories.saving.Statement(text, scope, status, kind, tags, source, external, evidence, keywords)
        return memories.saving.save(self._space, statement, limits.names("supersedes", supersedes))

    def memory_recall(
        self,
        query: str,
        *,
        scope: Names = None,
        limit: int = 5,
        budget: int | None = None,
        include_tentative: bool = False,
        tags: Names = None,
    ) -> Recall:
        """Search within `scope` ("*" for all): at most 20 hits, and `budget` estimated tokens. Counts as an access."""
        request = search.request.Request(
            limits.text("query", query, limits.QUERY_CHARS),
            search.request.filter_of(self._space, scope=search.request.required_scope(self._space, scope), tags=tags),
            top_k=min(limits.whole("limit", limit), limits.RECALL_RESULTS),
            admit=core.gate.ASKED._replace(tentative=include_tentative),
        )
        return search.finding.for_recall(
            self._space, request, None if budget is None else limits.whole("budget", budget)
        )

    def memory_list(
        self,
        *,
        scope: Names = "*",
        status: MemoryStatus | None = None,
        limit: int = 20,
        cursor: str | None = None,
        tags: Names = None,
        kind: Names = None,
        since: Time = None,
        until: Time = None,
    ) -> MemoryPage:
        """A page of memories in any state, newest first. The status "tentative" gives the review queue."""
        wanted = search.request.filter_of(
            self._space,
            scope=search.request.required_scope(self._space, scope),
            tags=tags,
            kind=kind,
            since=since,
            until=until,
        )
        statuses = () if status is None else (limits.choice("status", status, STATUSES),)
        size = min(limits.whole("limit", limit, 1), limits.LIST_ITEMS)
        return memories.describe.page(self._space, wanted._replace(statuses=statuses), size, cursor)

    def memory_get(self, id: Name) -> MemoryDetail:
        """Any id that search gives, with related notes and what replaced it. Counts as an access."""
        return memories.describe.get(self._space, id)

    def memory_confirm(self, id: Name, *, evidence: str, status: Confirmed = "confirmed") -> MemoryDetail:
        """Mark a memory `confirmed`, or `working` (in use now), and record how it was verified."""
        return self._write(memories.review.confirm, id, limits.choice("status", status, STATUSES[1:]), evidence)

    def memory_demote(self, id: Name) -> MemoryDetail:
        """One step down, from working to confirmed to tentative."""
        return self._write(memories.review.demote, id)

    def memory_retract(self, id: Name) -> MemoryDetail:
        """Tombstone a memory, or retract a fact. What it superseded returns."""
        return self._write(decay.tombstones.retract_memory, id)

    def memory_restore(self, id: Name) -> MemoryDetail:
        """Undo `memory_retract`."""
        return self._write(decay.tombstones.restore_memory, id)

    def memory_supersede(self, id: Name, replaces: str | Sequence[str]) -> MemoryDetail:
        """Record that a memory replaces others. They leave search while it is live and not tentative."""
        if not (older := limits.names("replaces", replaces)):
            raise limits.refusal("replaces", "is empty; pass the ids of what this memory replaces.")
        return self._write(memories.review.supersede, id, older)
