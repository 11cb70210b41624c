"""The one write path: lock, read, edit, fsync, replace."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.store import (
        access as access,
        bookmarks as bookmarks,
        config as config,
        edit as edit,
        journal as journal,
        store as store,
        tail as tail,
    )
else:
    __getattr__ = lazy.members(__name__)
