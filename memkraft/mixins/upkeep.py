from __future__ import annotations

from typing import TYPE_CHECKING

from memkraft import limits
from memkraft.mixins.base import LLM, Base, Name, Names, Time
from memkraft.services import control, retrieval, upkeep

if TYPE_CHECKING:
    from memkraft.results import Answer, Checkup, Forgot, Reflection, RenamedScope, Status, UsedScope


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
        request = retrieval.request.Request(
            limits.text("question", question, limits.QUERY_CHARS), retrieval.request.filter_of(self._space, scope=scope)
        )
        model = None if llm is None else upkeep.model.checked(llm, timeout)
        return upkeep.model.ask(self._space, request, model, limits.whole("budget", budget, 50))

    def doctor(self, *, fix: bool = False) -> Checkup:
        """What is wrong in the folder, by file and line. `fix` makes the repairs that drop nothing."""
        return upkeep.doctor.check(self._space, fix=fix)

    def status(self) -> Status:
        """What the folder holds, in counts."""
        return upkeep.doctor.status(self._space)

    def forget(
        self,
        id: Name | None = None,
        *,
        scope: str | None = None,
        before: Time = None,
        text: str | None = None,
        dry_run: bool = False,
    ) -> Forgot:
        """Erase for good: a conversation, memory or note; a scope; the conversations `before` a day; or one string.

        It cannot be undone, so look at a `dry_run` first. `scope` also narrows `id` or `before`.
        """
        return control.forget.forget(self._space, id, scope, before, text, dry_run)

    def pause(self, scope: str | None = None) -> list[str]:
        """Stop capture, and all that the hooks add, in one project or in all. Returns the paused scopes."""
        return self._write(control.pauses.pause, scope)

    def resume(self, scope: str | None = None) -> list[str]:
        """End one project's pause, or every pause. Returns the scopes that are still paused."""
        return self._write(control.pauses.resume, scope)

    def scope_use(self, name: str, folder: Name = ".") -> UsedScope:
        """Give the project that holds `folder` this scope. What is stored stays where it is."""
        return self._write(control.renaming.use, limits.folder("folder", folder), name)

    def scope_rename(self, old: str, new: str) -> RenamedScope:
        """Move all that a scope holds to another name, merging if that exists. Later captures follow."""
        return self._write(control.renaming.rename, old, new)
