"""Import, export, and text from outside: mail, web pages and an agent's memory blocks."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.transfer import common, export, importer, ingest
else:
    __getattr__ = lazy.members(__name__)
