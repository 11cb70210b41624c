"""Looking after a folder: doctor, status, reflect, ask and learn."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.upkeep import doctor, initialise, learn, model, reflect
else:
    __getattr__ = lazy.members(__name__)
