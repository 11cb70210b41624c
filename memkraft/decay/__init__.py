"""Decay and tombstones, both of which can be undone."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.decay import tombstones, weights
else:
    __getattr__ = lazy.members(__name__)
