"""Search: queries, candidates, ranking and vectors."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.search import blend, embedder, finding, newest, request, vectors, weights
else:
    __getattr__ = lazy.members(__name__)
