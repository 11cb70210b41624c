"""Git as the replication engine: syncing the folder, a note's history, and commits as memories."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.git import commits, history, repository, sync
else:
    __getattr__ = lazy.members(__name__)
