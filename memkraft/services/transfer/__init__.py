"""Moving a whole memory in or out."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.transfer import export, importer
else:
    __getattr__ = lazy.members(__name__)
