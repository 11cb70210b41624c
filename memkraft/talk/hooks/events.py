"""One run of a hook, from what the client sent to what it is told. The command and the MCP server both call this."""

import json
import os
import re
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from memkraft import agents, control, core, limits
from memkraft.core import Rights, Workspace
from memkraft.errors import MemKraftError, StorageError
from memkraft.results import Told
from memkraft.store import system
from memkraft.talk import capture, hooks, learning, messages
from memkraft.talk.clients import calls
from memkraft.talk.hooks.moment import Addition, Moment
from memkraft.talk.hooks.shown import Shown
from memkraft.text import times
from memkraft.text.citing import short

if TYPE_CHECKING:
    from memkraft.connect.targets import Gateway

# In tokens. It stays under the 10,000 characters beyond which Claude Code shows only a preview.
BRIEF_TOKENS = 2200
# After this long, a hook that runs on every turn leaves the rest of its work to the next one.
TURN_SECONDS = 1.0
# Half of the shortest time that a client gives a hook that starts a conversation.
BRIEF_SECONDS = 5.0
# One read can outlast those, as when a file has to be downloaded. After these seconds the hook stops waiting for it.
_SHORT_LIMIT, _LONG_LIMIT = 2.5, 8.0
_NOT_READY = "The memory is still being indexed, so there is no brief yet. Call get_context for it."


class Settings(NamedTuple):
    """What the hook was registered with."""

    agent: str
    scope: str | None = None
    read_scopes: tuple[str, ...] = ()
    write_scopes: tuple[str, ...] = ()
    share: bool = False
    capture: bool = False  # for the hooks other than `stop`, which always captures
    learn: str = ""  # the model that reads each finished conversation
    read_only: bool = False  # the model has no tool that saves
    gateway: "Gateway | None" = None  # the hook's folder then has only this machine's bookmarks and marks
    is_off: bool = False  # the client runs with MEMKRAFT_OFF
    project_folder: str = ""  # where the client was started, if it says


class _Hook:
    def __init__(self, space: Workspace, hook: str, settings: Settings, payload: dict[str, Any]) -> None:
        self._space = space
        self._hook = hook
        self._settings = settings
        self._payload = payload
        self._reader = space.for_caller(space.author, Rights.of(True, settings.read_scopes, None, False))
        self.session = (self._field("session_id") or self._field("conversation_id"))[: limits.NAME_CHARS]
        self._conversation = self.session or self._field("transcript_path")
        self._record = space.records.get(self._conversation)
        self.agent = (self._field("agent_type").strip() or "subagent") if hook == "subagent-start" else settings.agent
        self._keeps_brief = calls.keeps_brief(payload, settings.agent)
        self.shown = Shown(space, self._conversation, self._field("transcript_path"), self._field("agent_id"))

    def _field(self, name: str) -> str:
        """A field of the payload; "" if it is missing or is not text."""
        value = self._payload.get(name)
        return value if isinstance(value, str) else ""

    @cached_property
    def _folder(self) -> str:
        """The folder that the client works in. Some give only a workspace; in others `cwd` follows the model's `cd`."""
        roots = self._payload.get("workspace_roots")
        root = re.sub(r"^/(?=\w:)", "", str(roots[0])) if isinstance(roots, list) and roots else ""
        cwd = self._field("cwd") or root
        started_in = self._settings.project_folder
        is_inside = started_in and (not cwd or cwd.startswith(os.path.join(started_in, "")))
        return started_in if is_inside else cwd or os.getcwd()

    @cached_property
    def _project(self) -> str:
        """The scope of the conversation's project. It keeps the one that it started in."""
        space = self._space
        if registered := self._settings.scope:
            renamed = core.scope_map.followed(space, registered)
            return renamed if self._reader.rights.or_first(renamed) == renamed else registered
        is_start = self._hook == "session-start"
        if not (is_start and self._field("source") in ("", "startup", "clear")) and "scope" in self._record:
            return core.scope_map.followed(space, self._record["scope"])
        scope = control.projects.scope_of(space, self._folder, ask_git=is_start)
        # With neither a start nor a transcript there is only an id, which a script may use again in another project.
        if is_start or self._field("transcript_path"):
            with space.records.editing(self.session) as record:
                record["scope"] = scope
        return scope

    @cached_property
    def scope(self) -> str:
        """The scope that the hook shows: its project's, or if it may not read that, the first one that it may."""
        return self._project if self._settings.scope else self._reader.rights.or_first(self._project)

    def is_silent(self) -> bool:
        """Whether a person has switched this conversation off, or paused its project."""
        if self._settings.is_off and self._conversation and not self._record.get("is_off"):
            self._space.records.switch_off(self._conversation)
        if self._settings.is_off or self._record.get("is_off"):
            return True
        is_paused = control.pauses.is_paused(self._space, self._project)
        if is_paused and self._hook == "session-start":  # the pause may end before the conversation does
            self._record_start()
        return is_paused

    @cached_property
    def _scopes(self) -> tuple[str, ...]:
        return self._reader.rights.scopes_to_read([self.scope])

    def _brief(self, task_holders: list[str], *, compacted: bool = False, update: bool = False) -> Addition:
        """The project brief. An `update` has only what is new since the conversation's last brief."""
        opening = agents.project.opening(self.agent)
        if gateway := self._settings.gateway:
            wanted_there = {"agent_id": self.agent, "scope": self.scope, "budget": BRIEF_TOKENS}
            return Addition(f"{opening}\n\n{gateway.call('get_context', wanted_there, BRIEF_SECONDS)}")
        held = core.gate.read(
            self._reader, lambda gate: [row for one in task_holders for row in gate.held_tasks(one)], self._scopes
        )
        wanted = agents.wanted.Wanted(
            self.agent,
            task=held[0].details["id"] if held else None,
            scopes=self._scopes,
            budget=BRIEF_TOKENS,
            conversation=self.session,
            compacted=compacted,
        )
        block, sections = agents.project.brief(self._reader, self.scope, wanted, self.shown.gave if update else None)
        if not task_holders:
            self.shown.brief([*block.ids, *(bullet.key for section in sections for bullet in section.bullets)])
        if update:
            text = f"{messages.PREAMBLE} New since your brief:\n\n{block.text}" if block.text else ""
            return Addition(text, "the conversation was resumed, and these are new")
        why = "a subagent started" if task_holders else "it was compacted" if compacted else "the conversation started"
        return Addition(f"{opening}\n\n{block.text}", why)

    def session_start(self) -> Addition:
        with suppress(MemKraftError, OSError):  # a brief that lacks the last turn is better than none
            self._watch()
            self._record_start()
            self._catch_up()
            self._learn(ended="")  # from the conversations whose end no hook saw
        if self._settings.gateway:
            return self._brief([])
        source = self._field("source")
        is_resumed = source in ("resume", "fork") and self._keeps_brief and self.shown.has_brief()
        if source in ("compact", "clear"):
            self.shown.empty()
        if source == "clear" and not self._keeps_brief:  # it throws this context away, so the next prompt gets it
            return Addition()
        with self._reader.hurried(BRIEF_SECONDS):
            return self._brief([], compacted=source == "compact", update=is_resumed)

    def subagent_start(self) -> Addition:
        """The brief for a subagent, with its own task or else its parent's."""
        with self._reader.hurried(BRIEF_SECONDS):
            return self._brief([self.agent, self._settings.agent])

    def prompt(self) -> Addition:
        """What bears on a prompt. A gateway is not asked, since every prompt would wait for it."""
        settings = self._settings
        if settings.gateway:
            return Addition()
        self._watch()
        with self._reader.hurried(TURN_SECONDS) as space:
            found = []
            if "start" in self._record and not self._keeps_brief and self.shown.lost_brief():
                self.shown.empty()
                found.append(self._brief([], compacted=True))
            moment = Moment(space, self._scopes, self.session, self.shown)
            found.append(hooks.prompt.related(moment, self._field("prompt"), may_save=not settings.read_only))
        given = [one for one in found if one.text]
        return Addition("\n".join(one.text for one in given), "; ".join(one.why for one in given))

    def tool(self) -> Addition:
        if self._settings.gateway:
            return Addition()
        with self._reader.hurried(TURN_SECONDS) as space:
            return hooks.tool.at_call(Moment(space, self._scopes, self.session, self.shown), self._payload)

    def _job(self) -> "capture.jobs.Job | None":
        """The capture of this conversation's transcript. A subagent's own is not captured."""
        if not (transcript := self._field("transcript_path")) or self._field("agent_id"):
            return None
        settings = self._settings
        path = os.path.realpath(os.path.expanduser(transcript))
        scope = settings.scope and self._project
        session = self.session if capture.jobs.is_database(path) else ""
        return capture.jobs.Job(path, scope, settings.share, settings.write_scopes, self._folder, session)

    def _watch(self) -> None:
        """Have later hooks capture this conversation. If a turn is interrupted, no `stop` follows it."""
        if (self._settings.capture or self._hook == "stop") and (job := self._job()):
            capture.jobs.watch(self._space, self._conversation, job)

    def _catch_up(self) -> None:
        """Capture this conversation's new turns, and then those that other conversations' hooks have missed."""
        gateway = self._settings.gateway
        if watched := capture.jobs.watched(self._space, first=self._conversation):
            with self._space.hurried(TURN_SECONDS) as space:
                store = gateway.store_episode if gateway else capture.conversations.storing_in(space)
                capture.conversations.catch_up(space, store, watched, TURN_SECONDS)

    def stop(self) -> Addition:
        if (job := self._job()) and os.path.isfile(job.path):
            self._watch()
            self._catch_up()
        if self._field("hook_event_name") == "SessionEnd":
            self._learn(ended=self.session)
        return Addition()

    def _learn(self, ended: str) -> None:
        settings = self._settings
        if settings.learn and (not settings.write_scopes or self._project in settings.write_scopes):
            learning.background.start(self._space, settings.learn, self._project, ended)

    def _record_start(self) -> None:
        job = self._job() if self._settings.capture else None
        with self._space.records.editing(self._conversation) as record:
            transcript = self._field("transcript_path")
            record["start"] = {"transcript": transcript, "scope": self._settings.scope, "job": job and job._asdict()}


# Each hook's work, its limit, and the event that it answers where the client names none.
_HOOKS = {
    "session-start": (_Hook.session_start, _LONG_LIMIT, "SessionStart"),
    "subagent-start": (_Hook.subagent_start, _LONG_LIMIT, "SubagentStart"),
    "prompt": (_Hook.prompt, _SHORT_LIMIT, "UserPromptSubmit"),
    "tool": (_Hook.tool, _SHORT_LIMIT, "PostToolUse"),
    "stop": (_Hook.stop, _LONG_LIMIT, "Stop"),
}


def run(space: Workspace, hook: str, payload: dict[str, Any], settings: Settings) -> str:
    """Do the hook's work. Returns what the model is to be told, as a client takes it from a hook; "" for nothing."""
    work, seconds, usual_event = _HOOKS[hook]
    core.migrations.upgrade(space)
    one = _Hook(space, hook, settings, payload)
    if one.is_silent():
        return ""
    try:
        text, why = system.within(seconds, lambda: work(one), StorageError("The memory is slow to read.", code="busy"))
    except MemKraftError as error:
        one.shown.stop_recording()  # work that ends late shows nobody anything
        if error.code != "busy" or not hook.endswith("-start"):
            raise
        text, why = f"{messages.PREAMBLE} Your agent_id is {short(one.agent)}. {_NOT_READY}", "the index was not ready"
    if not text:
        return ""
    if not settings.gateway:
        at = times.stamp(space.clock())
        agent = settings.agent
        line = Told(at=at, scope=one.scope, conversation=one.session, agent=agent, hook=hook, why=why, text=text)
        hooks.told.record(space, line)
    named = payload.get("hook_event_name")
    event = named if isinstance(named, str) else usual_event
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
