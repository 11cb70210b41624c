"""From a question to ranked passages."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.retrieval import blend, embedder, last_word, newest, request, said, search, vectors, weights
else:
    __getattr__ = lazy.members(__name__)
