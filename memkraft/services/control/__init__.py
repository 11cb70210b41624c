"""What a person controls: pausing, forgetting for good, and the names of scopes."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.control import erasure, forget, merged, moves, pauses, projects, renaming
else:
    __getattr__ = lazy.members(__name__)
