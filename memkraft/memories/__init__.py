"""Saved memories: one statement each, with a scope and a status."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.memories import describe, review, saving
else:
    __getattr__ = lazy.members(__name__)
