"""One run of a hook, from what the client sent to what it is told. The command and the MCP server both call this."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from memkraft.errors import MemKraftError
from memkraft.formats import messages
from memkraft.services import agents, core, hooks, intake
from memkraft.services.core.rights import Rights
from memkraft.services.core.workspace import Workspace
from memkraft.text.citing import short

# In tokens. It stays under the 10,000 characters beyond which Claude Code shows only a preview.
BRIEF_TOKENS = 2200
# After this long, a hook that runs on every turn leaves the rest of its work to the next one.
TURN_SECONDS = 1.0


class Gateway(NamedTuple):
    """Stands in for the memory folder."""

    brief: Callable[[dict[str, Any]], str]  # from the arguments of `get_context`
    store: intake.conversations.Store
    bookmarks: str  # a local folder


class Settings(NamedTuple):
    """What the hook was registered with."""

    agent: str
    scope: str | None = None
    read_scopes: tuple[str, ...] = ()
    write_scopes: tuple[str, ...] = ()
    share: bool = False
    capture: bool = False  # for the hooks other than `stop`, which always captures
    gateway: Gateway | None = None


class _Hook:
    def __init__(self, space: Workspace, settings: Settings, payload: dict[str, Any]) -> None:
        self._space = space
        self._settings = settings
        self._payload = payload
        self._reader = space.for_caller(space.author, Rights.of(True, settings.read_scopes, None, False))

    def _field(self, name: str) -> str:
        """The fields only refine the context, so one that is not text counts as missing."""
        value = self._payload.get(name)
        return value if isinstance(value, str) else ""

    def _scope(self) -> str:
        """In a project that the hook may not read, it shows the first one that it may."""
        return self._settings.scope or self._reader.rights.or_first(core.projects.scope_of(self._field("cwd") or "."))

    def _shown(self) -> hooks.shown.Shown:
        return hooks.shown.Shown(self._space.store.root, self._field("session_id"), self._field("transcript_path"))

    def _brief(self, agent: str, task_holders: list[str]) -> tuple[str, list[str]]:
        scope = self._scope()
        scopes = self._reader.rights.scopes_to_read([scope])
        opening = f"{messages.PREAMBLE} Your agent_id is {short(agent)}. Use recall_memory for more, and cite the ids."
        if gateway := self._settings.gateway:
            return f"{opening}\n\n{gateway.brief({'agent_id': agent, 'scope': scope, 'budget': BRIEF_TOKENS})}", []
        held = core.gate.read(
            self._reader, lambda gate: [r for one in task_holders for r in gate.held_tasks(one)], scopes
        )
        task = held[0].details["id"] if held else None
        wanted = agents.prompt.Wanted(agent, task=task, scopes=scopes, budget=BRIEF_TOKENS)
        block = agents.project.brief(self._reader, scope, wanted)
        return f"{opening}\n\n{block.text}", block.ids

    def session_start(self) -> str:
        with suppress(MemKraftError, OSError):  # a brief that lacks the last turn is better than none
            self._catch_up(None)
        text, ids = self._brief(self._settings.agent, [])
        if not self._settings.gateway:
            self._shown().start(ids, emptied=self._field("source") in ("compact", "clear"))
        return text

    def subagent_start(self) -> str:
        """A subagent works on its own task, or else its parent's."""
        agent = self._field("agent_type").strip() or "subagent"
        return self._brief(agent, [agent, self._settings.agent])[0]

    def prompt(self) -> str:
        """A gateway is not asked: every prompt would travel to it and wait for its answer."""
        if self._settings.gateway:
            return ""
        if self._settings.capture and (job := self._job()):  # if the turn is interrupted, no `stop` follows
            intake.jobs.watch(self._space.store.root, job)
        scopes = self._reader.rights.scopes_to_read([self._scope()])
        with self._reader.hurried(TURN_SECONDS) as space:
            return hooks.prompt.related(space, self._field("prompt"), scopes, self._shown())

    def _job(self) -> intake.jobs.Job | None:
        if not (transcript := self._field("transcript_path")):
            return None
        settings = self._settings
        path = os.path.realpath(os.path.expanduser(transcript))
        where = (self._field("cwd"), self._field("session_id"))
        return intake.jobs.Job(path, settings.scope, settings.share, settings.write_scopes, *where)

    def _catch_up(self, job: intake.jobs.Job | None) -> None:
        gateway = self._settings.gateway
        root = gateway.bookmarks if gateway else self._space.store.root
        with self._space.hurried(TURN_SECONDS) as space:
            store = gateway.store if gateway else intake.conversations.storing_in(space)
            intake.conversations.catch_up(root, job, store, TURN_SECONDS)

    def stop(self) -> str:
        if job := self._job():
            self._catch_up(job)
        return ""


# Each hook's work, and the event that it answers where the client names none.
_HOOKS = {
    "session-start": (_Hook.session_start, "SessionStart"),
    "subagent-start": (_Hook.subagent_start, "SubagentStart"),
    "prompt": (_Hook.prompt, "UserPromptSubmit"),
    "stop": (_Hook.stop, "Stop"),
}


def context(space: Workspace, hook: str, payload: dict[str, Any], settings: Settings) -> str:
    """Do the hook's work, and return what the model is to be told, if anything."""
    return _HOOKS[hook][0](_Hook(space, settings, payload))


def output(hook: str, payload: dict[str, Any], told: str) -> str:
    """`told`, as a client takes it from a hook."""
    named = payload.get("hook_event_name")
    event = named if isinstance(named, str) else _HOOKS[hook][1]
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": told}}) if told else ""
