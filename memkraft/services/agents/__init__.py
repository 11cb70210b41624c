"""Channels, tasks, handoffs, and the blocks that go into prompts."""

from memkraft import lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memkraft.services.agents import (
        entity as entity,
        handoffs as handoffs,
        logs as logs,
        project as project,
        prompt as prompt,
        sections as sections,
        state as state,
        task_past as task_past,
        tasks as tasks,
    )
else:
    __getattr__ = lazy.members(__name__)
