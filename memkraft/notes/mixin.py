"""The calls on notes."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from memkraft import notes, search
from memkraft.core.mixin import Base, Name, Names, Tiers
from memkraft.results import Note, NoteSummary, Renamed, Written

Method = TypeVar("Method", bound=Callable[..., Any])


def _taking_any_property(method: Method) -> Method:
    """Lets a property be called `name` or `body` once that argument is given by position. Python would refuse."""

    @wraps(method)
    def call(*args: Any, **keywords: Any) -> Any:
        taken = ("self", "name", "body")[: len(args)]
        # The names of properties are stripped before they are written.
        return method(*args, **{f"{key} " if key in taken else key: value for key, value in keywords.items()})

    return cast("Method", call)


class NotesMixin(Base):
    @_taking_any_property
    def note_write(self, name: Name, body: str, *, overwrite: bool = False, **properties: Any) -> Written:
        """Create a note; `/` in the name makes folders. `overwrite` replaces an existing note's body."""
        return self._write(notes.files.write, name, body, overwrite, properties)

    def note_append(self, name: Name, text: str) -> Written:
        """Add `text` to a note, or with `Note#Heading` to that section: as a paragraph, or a list's next item."""
        return self._write(notes.editing.append, name, text)

    def note_edit(self, name: Name, old: str, new: str) -> Written:
        """Replace the one place where the note holds exactly `old`. Every other byte stays."""
        return self._write(notes.editing.replace, name, old, new)

    def note_read(self, name: Name) -> Note:
        """A note's body and properties; with `Note#Heading`, only that section. Counts as an access."""
        return notes.editing.read(self._space, name)

    def note_list(
        self, *, folder: str | None = None, tier: Tiers = None, tags: Names = None, scope: Names = None
    ) -> list[NoteSummary]:
        """Every note and saved memory that passes the filters, by path."""
        wanted = search.request.filter_of(self._space, scope=scope, tags=tags, tier=tier, folder=folder)
        return notes.files.listing(self._space, wanted)

    def note_rename(self, old: Name, new: Name) -> Renamed:
        """Rename a note and rewrite the links to it, all or nothing. With no `/`, it stays in its folder."""
        return self._write(notes.rename.rename, old, new)
