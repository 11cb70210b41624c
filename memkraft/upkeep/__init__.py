"""Checking and tidying the folder, and asking the user's model."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.upkeep import doctor, initialise, model, reflect
else:
    __getattr__ = lazy.members(__name__)
