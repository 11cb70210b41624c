"""The calls on the graph of links."""

from memkraft import limits, links
from memkraft.core.mixin import Base, Name
from memkraft.results import Graph, LinkScan


class LinksMixin(Base):
    def link_backlinks(self, entity: Name) -> list[str]:
        """The files that link to the entity, under any of its names."""
        return links.graph.backlinks(self._space, self._name("entity", entity))

    def link_forward(self, source: Name) -> list[str]:
        """The targets that a note links to, as it spells them, without headings or labels."""
        return links.graph.forward(self._space, self._name("source", source))

    def link_graph(self, entity: Name, *, hops: int = 1) -> Graph:
        """The neighbourhood: a hop goes along links both ways, and to what is named in the same note."""
        return links.graph.graph(self._space, self._name("entity", entity), limits.whole("hops", hops, 1, limits.HOPS))

    def link_orphans(self) -> list[str]:
        """Link targets that no note or facts file has as a name."""
        return links.graph.orphans(self._space)

    def link_scan(self) -> LinkScan:
        """Count the files that hold links, and their distinct targets. No other call needs this first."""
        return links.graph.scan(self._space)
