"""What the page shows, as plain JSON values, and the few writes that only it makes."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.view.browse import corrections, data
else:
    __getattr__ = lazy.members(__name__)
