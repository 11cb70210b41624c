"""Tiers, which say how prominent a note is."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.tiers import placing
else:
    __getattr__ = lazy.members(__name__)
