"""Text from outside as memories: conversations, an agent's output, mail, web pages and plain files."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.intake import backlog, common, conversations, ingest, jobs, transcripts
else:
    __getattr__ = lazy.members(__name__)
