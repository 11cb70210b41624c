"""The one write path: lock, read, edit, fsync, replace."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.store import access, config, records
else:
    __getattr__ = lazy.members(__name__)
