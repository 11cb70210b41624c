"""A disposable SQLite cache of the folder that follows hand edits."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.index import (
        contents as contents,
        copy as copy,
        database as database,
        extract as extract,
        index as index,
        pending as pending,
        postings as postings,
        rows as rows,
        schema as schema,
        snapshot as snapshot,
        sweep as sweep,
        terms as terms,
        update as update,
        vectors as vectors,
        watch as watch,
    )
else:
    __getattr__ = lazy.members(__name__)
