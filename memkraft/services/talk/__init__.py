"""Conversations by exchanges: what one holds, which of its lines tell most, and where a conversation stands."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.talk import briefing, exchanges, opening, remedies, rules, threads
else:
    __getattr__ = lazy.members(__name__)
