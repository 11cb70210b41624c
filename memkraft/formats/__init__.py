"""The file formats, as pure functions over text. Nothing here does I/O."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.formats import commands, context, document, episode, facts, markdown, scanner, standing
else:
    __getattr__ = lazy.members(__name__)
