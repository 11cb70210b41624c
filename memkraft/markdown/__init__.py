"""Markdown as text: documents, frontmatter, entries, links and names. No I/O."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.markdown import document, scanner, standing, structure
else:
    __getattr__ = lazy.members(__name__)
