"""What every feature stands on: the open folder, transactions, the write guard, names and rights."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.core import (
        gate as gate,
        guard as guard,
        history as history,
        links as links,
        policy as policy,
        projects as projects,
        resolve as resolve,
        rights as rights,
        scopes as scopes,
        supersession as supersession,
        transaction as transaction,
        workspace as workspace,
    )
else:
    __getattr__ = lazy.members(__name__)
