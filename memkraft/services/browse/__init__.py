"""What the page shows, as plain JSON values."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.browse import data
else:
    __getattr__ = lazy.members(__name__)
