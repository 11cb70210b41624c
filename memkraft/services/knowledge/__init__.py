"""What is known: notes, facts, links, saved memories and episodes."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.knowledge import (
        adding,
        describe,
        editing,
        episodes,
        fact_writes,
        facts,
        links,
        memories,
        notes,
        rename,
        review,
    )
else:
    __getattr__ = lazy.members(__name__)
