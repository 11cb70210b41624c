"""Clients' transcripts into episodes."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.talk.capture import backlog, conversations, jobs, transcripts
else:
    __getattr__ = lazy.members(__name__)
