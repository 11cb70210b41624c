"""Notes: any markdown file in the folder."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.notes import editing, files, rename
else:
    __getattr__ = lazy.members(__name__)
