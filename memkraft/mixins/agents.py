from __future__ import annotations

from typing import TYPE_CHECKING, Any

from memkraft import limits
from memkraft.mixins.base import Base, Names
from memkraft.services import agents

if TYPE_CHECKING:
    from pathlib import Path

    from memkraft.results import Agent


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
        return self._write(agents.handoffs.hand_off, from_agent, to_agent, task_id, context_note)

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
    ) -> str:
        """One markdown block that tells an agent where things stand, in at most `budget` estimated tokens."""
        wanted = agents.prompt.Wanted(
            agent=limits.name("agent_id", agent_id),
            channel=limits.optional_name("channel_id", channel_id),
            task=limits.optional_name("task_id", task_id),
            max_history=limits.whole("max_history", max_history),
            completed=include_completed_tasks,
            query="" if query is None else limits.text("query", query, limits.QUERY_CHARS, blank=True),
            scopes=self._space.rights.scopes_to_read(scope),
            budget=limits.whole("budget", budget),
        )
        return agents.prompt.inject(self._space, wanted)

    def project_brief(self, scope: str, *, agent_id: str | None = None, budget: int = 2000) -> str:
        """The block that a new conversation starts with: the project's tasks, rules and newest decisions."""
        wanted = agents.prompt.Wanted(
            agent=limits.optional_name("agent_id", agent_id),
            scopes=self._space.rights.scopes_to_read([limits.name("scope", scope)]),
            budget=limits.whole("budget", budget),
        )
        return agents.project.brief(self._space, scope, wanted).text
