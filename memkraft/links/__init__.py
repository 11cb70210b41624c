"""The graph of links between notes."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.links import graph
else:
    __getattr__ = lazy.members(__name__)
