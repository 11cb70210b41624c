"""Finding the talk that bears on a question, and quoting it."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.talk.recall import (
        briefing,
        excerpts,
        exchanges,
        last_word,
        matches,
        odds,
        pitfalls,
        rules,
        said,
        threads,
        transcript,
    )
else:
    __getattr__ = lazy.members(__name__)
