"""Conversations: their format, capturing and recalling them, learning from them, and the hooks."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.talk import adding, channels, commands, episodes, format
else:
    __getattr__ = lazy.members(__name__)
