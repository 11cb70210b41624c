"""What a person controls: which scope a project has, pausing, and forgetting for good."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.control import erasure, forget, merged, moves, pauses, projects, renaming
else:
    __getattr__ = lazy.members(__name__)
