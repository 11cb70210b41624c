"""The calls on agents, channels and tasks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from memkraft import agents, core, limits, talk
from memkraft.core.mixin import Base, Names, Time
from memkraft.results import Agent, Cleanup, Task, TaskEvent

if TYPE_CHECKING:
    from pathlib import Path


class AgentsMixin(Base):
    def agent_save(self, agent_id: str, working_memory: dict[str, Any]) -> Path:
        """Set these keys of the agent's working memory. The key `focus` is what other agents see."""
        return self._write(agents.state.save, "agent", agent_id, working_memory)

    def agent_load(self, agent_id: str) -> dict[str, Any]:
        """The agent's working memory and `last_updated`; `{}` for an unknown agent."""
        return agents.state.load(self._space, "agent", agent_id)

    def agent_unset(self, agent_id: str, key: str) -> bool:
        """Remove a key; `handoff_from` clears the handoffs received. False if it was not there."""
        return self._write(agents.state.unset, "agent", agent_id, key)

    def agent_list(self, channel_id: str | None = None) -> list[Agent]:
        """Every agent's one-line focus and open tasks. With a channel, only who has an open task there."""
        return agents.state.listing(self._space, limits.optional_name("channel_id", channel_id))

    def agent_handoff(self, from_agent: str, to_agent: str, task_id: str | None = None, context_note: str = "") -> str:
        """Store the sender's working memory and the task's state with the receiver, and delegate the task.

        Returns the handoff as markdown. What the sender was handed earlier travels on with it.
        """
        return self._write(agents.state.hand_off, from_agent, to_agent, task_id, context_note)

    def agent_inject(
        self,
        agent_id: str,
        channel_id: str | None = None,
        task_id: str | None = None,
        max_history: int = 5,
        include_completed_tasks: bool = False,
        *,
        query: str | None = None,
        scope: Names = None,
        budget: int = 2000,
        speaker: str | None = None,
        as_of: Time = None,
        conversation: str | None = None,
    ) -> str:
        """One markdown block that tells an agent where things stand, in at most `budget` estimated tokens.

        `query` is the message to answer, `speaker` who says it, and `as_of` when. What was given to a `conversation`
        before is left out.
        """
        wanted = agents.wanted.Wanted(
            agent=limits.name("agent_id", agent_id),
            channel=limits.optional_name("channel_id", channel_id),
            task=limits.optional_name("task_id", task_id),
            max_history=limits.whole("max_history", max_history),
            completed=include_completed_tasks,
            query="" if query is None else limits.text("query", query, limits.QUERY_CHARS, blank=True),
            scopes=None if scope is None else self._space.rights.scopes_to_read(scope),
            speaker=limits.optional_name("speaker", speaker),
            as_of=self._when("as_of", as_of),
            budget=limits.whole("budget", budget),
        )
        if conversation is None:
            return agents.prompt.inject(self._space, wanted).text
        return talk.hooks.shown.inject_once(self._space, wanted, limits.name("conversation", conversation))

    def project_brief(self, scope: str, *, agent_id: str | None = None, budget: int = 2000) -> str:
        """The block that a new conversation starts with: the project's tasks, rules and newest decisions."""
        wanted = agents.wanted.Wanted(
            agent=limits.optional_name("agent_id", agent_id),
            scopes=self._space.rights.scopes_to_read([limits.name("scope", scope)]),
            budget=limits.whole("budget", budget),
        )
        return agents.project.brief(self._space, scope, wanted).block.text

    def channel_members(self, channel_id: str, people: Sequence[str] | None = None) -> list[str]:
        """Set who reads a channel, and return them. A channel reads those of which all its people are members."""
        if people is not None:
            return self._write(agents.state.set_members, channel_id, people)
        channel = core.scope_map.followed(self._space, limits.place("channel_id", channel_id))
        return agents.state.members(self._space, channel)

    def channel_save(self, channel_id: str, context_data: dict[str, Any]) -> Path:
        """Set these keys, and leave the channel's others as they are. Values are any JSON."""
        return self._write(agents.state.save, "channel", channel_id, context_data)

    def channel_load(self, channel_id: str) -> dict[str, Any]:
        """The channel's keys and `last_updated`; `{}` for an unknown channel."""
        return agents.state.load(self._space, "channel", channel_id)

    def channel_update(
        self, channel_id: str, key: str, value: Any, mode: Literal["set", "append", "merge"] = "set"
    ) -> dict[str, Any]:
        """Set one key, `append` to its list, or `merge` into its dict. Returns all keys."""
        return self._write(agents.state.update, channel_id, limits.text("key", key, blank=True), value, mode)

    def channel_unset(self, channel_id: str, key: str) -> bool:
        """Remove a key. False if it was not there."""
        return self._write(agents.state.unset, "channel", channel_id, key)

    def channel_tasks(self, channel_id: str, status: str = "all", limit: int = 5) -> list[Task]:
        """The channel's tasks, newest first."""
        channel, wanted = limits.name("channel_id", channel_id), limits.name("status", status)
        return agents.tasks.listing(self._space, wanted, None, channel, limits.whole("limit", limit))

    def task_start(
        self,
        task_id: str,
        description: str,
        channel_id: str | None = None,
        agent: str | None = None,
        delegated_by: str | None = None,
        *,
        scope: str | None = None,
    ) -> Task:
        """Open a task. Starting one that exists is an error. Without a `scope` it is its channel's, or shared."""
        return self._write(agents.tasks.start, task_id, description, channel_id, agent, delegated_by, scope)

    def task_update(self, task_id: str, status: str, progress_note: str = "") -> Task:
        """Set the status, which may be any text, and add an entry to the history."""
        return self._write(agents.tasks.update, task_id, status, progress_note)

    def task_complete(self, task_id: str, result_summary: str = "") -> Task:
        """Set the status to `completed`, with the result."""
        return self.task_update(task_id, "completed", result_summary)

    def task_delegate(self, task_id: str, from_agent: str, to_agent: str, context_note: str = "") -> Task:
        """Give the task to another agent."""
        return self._write(agents.tasks.delegate, task_id, from_agent, to_agent, context_note)

    def task_history(self, task_id: str) -> list[TaskEvent]:
        """Oldest first; `[]` for an unknown or archived task."""
        return agents.tasks.history(self._space, task_id)

    def task_chain(self, task_id: str) -> list[str]:
        """Who has held the task, from its first delegator to its present agent."""
        return agents.tasks.chain(self._space, task_id)

    def task_list(self, status: str = "active", *, scope: Names = None) -> list[Task]:
        """Tasks with that status. `active` means not completed, and `all` means all."""
        return agents.tasks.listing(self._space, limits.name("status", status), scope)

    def task_cleanup(self, max_age_days: int = 30, archive: bool = True) -> Cleanup:
        """Tombstone the tasks completed at least that many days ago. `archive=False` deletes them for good."""
        return self._write(agents.tasks.clean_up, limits.number("max_age_days", max_age_days), archive)
