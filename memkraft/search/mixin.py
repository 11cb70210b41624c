"""The calls that search."""

from memkraft import core, limits, search
from memkraft.core.mixin import Base, Name, Names, Tiers, Time
from memkraft.results import Embedded, Hit


class SearchMixin(Base):
    def search(
        self,
        query: str,
        fuzzy: bool = False,
        *,
        top_k: int = 10,
        scope: Names = None,
        tags: Names = None,
        tier: Tiers = None,
        folder: Name | None = None,
        as_of: Time = None,
        include_tentative: bool = False,
        include_superseded: bool = False,
        explain: bool = False,
    ) -> list[Hit]:
        """The best passages from notes, current facts, memories, tasks and working memory.

        `fuzzy` forgives a typo, `as_of` shows the facts of that time, `explain` adds each score's parts.
        """
        when = self._when("as_of", as_of)
        request = search.request.Request(
            limits.text("query", query, limits.QUERY_CHARS, blank=True),
            search.request.filter_of(self._space, scope=scope, tags=tags, tier=tier, folder=folder),
            top_k=limits.whole("top_k", top_k),
            fuzzy=fuzzy,
            admit=core.gate.ASKED._replace(
                tentative=include_tentative, superseded=include_superseded, as_of=when.end - 1 if when else None
            ),
            explain=explain,
        )
        return search.finding.run(self._space, request).hits

    def embed_pending(self) -> Embedded:
        """Compute the vectors that are missing. It can be stopped at any time, and goes on where it was."""
        self._space.rights.check_person("embed it")
        return search.vectors.embed_pending(self._space)
