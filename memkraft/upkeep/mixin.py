"""The calls that check and tidy the folder."""

from memkraft import limits, search, upkeep
from memkraft.core.mixin import LLM, Base, Names
from memkraft.results import Answer, Checkup, Reflection, Status


class UpkeepMixin(Base):
    def reflect(self, *, scope: Names = "*", limit: int = 50, llm: LLM = None, timeout: float = 120) -> Reflection:
        """Propose upkeep, each proposal with the call that applies it. Without `llm`, nothing changes.

        With `llm`, also merge related memories into tentative observations, and refresh stale ones.
        """
        model = None if llm is None else upkeep.model.checked(llm, timeout)
        return upkeep.reflect.reflect(
            self._space, self._space.rights.scopes_to_read(scope), limits.whole("limit", limit), model
        )

    def ask(
        self, question: str, *, scope: Names = "*", llm: LLM = None, budget: int = 2000, timeout: float = 120
    ) -> Answer:
        """Answer from memory with your own model: a function, or a command that reads the prompt on standard input.

        With no model it returns the evidence; with no evidence it does not call the model.
        """
        request = search.request.Request(
            limits.text("question", question, limits.QUERY_CHARS), search.request.filter_of(self._space, scope=scope)
        )
        model = None if llm is None else upkeep.model.checked(llm, timeout)
        return upkeep.model.ask(self._space, request, model, limits.whole("budget", budget, 50))

    def doctor(self, *, fix: bool = False) -> Checkup:
        """What is wrong in the folder, by file and line. `fix` makes the repairs that drop nothing."""
        return upkeep.doctor.check(self._space, fix=fix)

    def status(self) -> Status:
        """What the folder holds, in counts."""
        return upkeep.doctor.status(self._space)
