"""Finding the talk that bears on a question, and quoting it."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.talk.recall import briefing, excerpts, exchanges, last_word, remedies, rules, said, threads
else:
    __getattr__ = lazy.members(__name__)
