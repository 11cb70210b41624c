"""A disposable SQLite cache of the folder that follows hand edits."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.index import episodes, records, terms, update, vectors, views, watch, workers
else:
    __getattr__ = lazy.members(__name__)
