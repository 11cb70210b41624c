from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from memkraft import limits
from memkraft.mixins.base import Base, Name, Names
from memkraft.services import agents, knowledge, retrieval

if TYPE_CHECKING:
    from memkraft.results import Graph, LinkScan, Note, NoteSummary, Renamed, Written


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
        return self._write(knowledge.notes.write, name, body, overwrite, properties)

    def note_append(self, name: Name, text: str) -> Written:
        """Add `text` to a note, or with `Note#Heading` to that section: as a paragraph, or a list's next item."""
        return self._write(knowledge.editing.append, name, text)

    def note_edit(self, name: Name, old: str, new: str) -> Written:
        """Replace the one place where the note holds exactly `old`. Every other byte stays."""
        return self._write(knowledge.editing.replace, name, old, new)

    def note_read(self, name: Name) -> Note:
        """A note's body and properties; with `Note#Heading`, only that section. Counts as an access."""
        return knowledge.editing.read(self._space, name)

    def note_list(
        self, *, folder: str | None = None, tier: Names = None, tags: Names = None, scope: Names = None
    ) -> list[NoteSummary]:
        """Every note and saved memory that passes the filters, by path."""
        wanted = retrieval.request.filter_of(self._space, scope=scope, tags=tags, tier=tier, folder=folder)
        return knowledge.notes.listing(self._space, wanted)

    def note_rename(self, old: Name, new: Name) -> Renamed:
        """Rename a note and rewrite the links to it, all or nothing. With no `/`, it stays in its folder."""
        return self._write(knowledge.rename.rename, old, new)

    def brief(self, name: Name) -> str:
        """One entity's note, current facts and backlinks, as markdown that is safe in a prompt."""
        return agents.entity.brief(self._space, self._name("name", name))

    def link_backlinks(self, entity: Name) -> list[str]:
        """The files that link to the entity, under any of its names."""
        return knowledge.links.backlinks(self._space, self._name("entity", entity))

    def link_forward(self, source: Name) -> list[str]:
        """The targets that a note links to, as it spells them, without headings or labels."""
        return knowledge.links.forward(self._space, self._name("source", source))

    def link_graph(self, entity: Name, *, hops: int = 1) -> Graph:
        """The neighbourhood: a hop goes along links both ways, and to what is named in the same note."""
        return knowledge.links.graph(
            self._space, self._name("entity", entity), limits.whole("hops", hops, 1, limits.HOPS)
        )

    def link_orphans(self) -> list[str]:
        """Link targets that no note or facts file has as a name."""
        return knowledge.links.orphans(self._space)

    def link_scan(self) -> LinkScan:
        """Count the files that hold links, and their distinct targets. No other call needs this first."""
        return knowledge.links.scan(self._space)
