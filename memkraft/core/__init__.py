"""What every feature stands on: the open folder, transactions, the write guard, the read gate, names and rights."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.core import gate, history, migrations, policy, resolve, scope_map, scopes, transaction
else:
    __getattr__ = lazy.members(__name__)
