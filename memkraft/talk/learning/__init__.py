"""Turning talk into facts and memories. The user's model does the reading, and this code keeps the books."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.talk.learning import background, journal, pieces, run, sources
else:
    __getattr__ = lazy.members(__name__)
