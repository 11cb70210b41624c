"""Syncing the folder through git, a file's history, and commits as memories."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.git import commits, history, repository, sync
else:
    __getattr__ = lazy.members(__name__)
