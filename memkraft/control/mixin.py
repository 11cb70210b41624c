"""The calls by which a person stays in control: scopes, pauses and forgetting."""

from memkraft import control, core, limits
from memkraft.core.mixin import Base, Name, Time
from memkraft.results import Forgot, RenamedScope, ScopeSummary, UsedScope


class ControlMixin(Base):
    def scope_list(self) -> list[ScopeSummary]:
        """Every scope, by name, with how much it holds."""
        return core.scopes.listing(self._space)

    def scope_use(self, name: str, folder: Name = ".") -> UsedScope:
        """Give the project that holds `folder` this scope. What is stored stays where it is."""
        return self._write(control.renaming.use, limits.folder("folder", folder), name)

    def scope_rename(self, old: str, new: str) -> RenamedScope:
        """Move all that a scope holds to another name, merging if that exists. Later captures follow."""
        return self._write(control.renaming.rename, old, new)

    def pause(self, scope: str | None = None) -> list[str]:
        """Stop capture, and all that the hooks add, in one project or in all. Returns the paused scopes."""
        return self._write(control.pauses.pause, scope)

    def resume(self, scope: str | None = None) -> list[str]:
        """End one project's pause, or every pause. Returns the scopes that are still paused."""
        return self._write(control.pauses.resume, scope)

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
