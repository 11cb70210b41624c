"""The one write path (lock, read, edit, flush, replace), and what differs between systems."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.store import access, git, records, web
else:
    __getattr__ = lazy.members(__name__)
