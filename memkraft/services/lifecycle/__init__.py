"""How prominent something is: tiers, decay and tombstones."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.lifecycle import decay, tiers, tombstones
else:
    __getattr__ = lazy.members(__name__)
