"""Pure text work: tokens, secrets, and showing stored text safely."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.text import render
else:
    __getattr__ = lazy.members(__name__)
