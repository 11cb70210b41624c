"""What a client's hooks do: give its model context, and keep its conversations."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.talk.hooks import events, prompt, quotes, served, shown, told, tool, topic
else:
    __getattr__ = lazy.members(__name__)
