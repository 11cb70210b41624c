"""What every feature stands on: the open folder, transactions, the write guard, the read gate, names and rights."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.core import gate, history, ledgers, migrations, policy, resolve, scope_map, scopes, transaction
    from memkraft.core.gate import Gate as Gate
    from memkraft.core.guard import Guard as Guard
    from memkraft.core.rights import Rights as Rights
    from memkraft.core.transaction import Transaction as Transaction
    from memkraft.core.workspace import Workspace as Workspace
else:
    __getattr__ = lazy.members(
        __name__,
        Gate="memkraft.core.gate",
        Guard="memkraft.core.guard",
        Rights="memkraft.core.rights",
        Transaction="memkraft.core.transaction",
        Workspace="memkraft.core.workspace",
    )
