"""Facts that know when they were true, and when we learned them."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.facts import brief, changes, format, sheets
else:
    __getattr__ = lazy.members(__name__)
