"""The programs that people talk to agents in. All that is particular to one of them is in its `Client` record."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.clients import known
else:
    __getattr__ = lazy.members(__name__)
