"""Files, locks, flushing, git and HTTP on each system. Nothing here knows what a memory is."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.disk import git, web
else:
    __getattr__ = lazy.members(__name__)
