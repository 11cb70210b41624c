"""A disposable SQLite cache of the folder that follows hand edits."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.index import database, records, talk, terms, update, vectors, views, watch, worker, workers
else:
    __getattr__ = lazy.members(__name__)
