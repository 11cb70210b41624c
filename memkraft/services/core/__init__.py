"""What every feature stands on: the open folder, transactions, the write guard, names and rights."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.core import forgotten, gate, history, marks, policy, projects, resolve, scopes, transaction
else:
    __getattr__ = lazy.members(__name__)
