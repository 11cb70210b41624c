"""One record for each coding client: its files, events, payloads and transcripts."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.talk.clients import known
else:
    __getattr__ = lazy.members(__name__)
