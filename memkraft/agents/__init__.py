"""Channels, tasks, handoffs, and the blocks that go into prompts."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.agents import format, knowledge, logs, people, project, prompt, sections, state, tasks, wanted
else:
    __getattr__ = lazy.members(__name__)
