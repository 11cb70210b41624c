"""From a question to ranked passages."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.retrieval import (
        blend as blend,
        candidates as candidates,
        coverage as coverage,
        embedder as embedder,
        intent as intent,
        matches as matches,
        nearest as nearest,
        newest as newest,
        query as query,
        ranking as ranking,
        related as related,
        request as request,
        search as search,
        signals as signals,
        vectors as vectors,
        weights as weights,
    )
else:
    __getattr__ = lazy.members(__name__)
