"""Reading and appending the files of channels, agents and tasks, with the events that have moved to the history."""

from operator import itemgetter
from typing import Any, NamedTuple

from memkraft import core, limits
from memkraft.agents import format as context
from memkraft.agents.format import Log
from memkraft.core import Gate, Transaction, history, resolve, scope_map
from memkraft.core.workspace import Workspace, warn_of
from memkraft.markdown import entries, frontmatter, names
from memkraft.markdown.document import Document, conflict
from memkraft.results import Task, TaskEvent
from memkraft.text import times

_SPENT_LINES = 100
_SPENT_CHARS = 1 << 18


def _parsed(space: Workspace, path: str) -> Log:
    text = (space.document(path) or Document()).text
    log = context.parse(text, path)
    return log._replace(problems=list(filter(None, [conflict(text), *log.problems])))


def read(space: Workspace, path: str) -> Log:
    log = _parsed(space, path)
    warn_of(path, log.problems)
    return log


def keys(gate: Gate, kind: str, exact: str) -> Log:
    """A channel's or agent's entries, from each scope that the gate lets through."""
    ids = scope_map.every_name(gate.space, exact) if kind == "channel" else [exact]
    files = [read(gate.space, row.path) for one in ids for row in resolve.logs(gate, kind, one)]
    events = sorted((event for log in files for event in log.events), key=lambda event: event.at)
    return Log(None, events, []).within(gate.scopes)


def load(space: Workspace, kind: str, exact: object, scopes: tuple[str, ...] = ()) -> Log:
    name = limits.name(f"{kind}_id", exact)
    return core.gate.read(space, lambda gate: keys(gate, kind, name), scopes)


class Appender:
    """Adds entries to one file within a transaction. A new file belongs to `scope`."""

    def __init__(self, tx: Transaction, path: str, exact: str, scope: str | None = None) -> None:
        self._tx = tx
        self._kind = names.kind_of(path)
        self.path = path
        document = tx.edit.document(path) or Document()
        if not document.raw.strip():
            head = frontmatter.block({"scope": scope} if scope else {})
            document = document.append(head + entries.heading(self._kind.title(), exact))
        self._document = document
        self._lines = list[str]()
        self._before = context.parse(document.text, path)
        self.log = self._before._replace(events=self._before.events.copy())

    @classmethod
    def of_keys(cls, tx: Transaction, kind: str, exact: str, scope: str | None) -> "Appender":
        """For a channel's or agent's entries in one scope. A channel's own scope needs no file apart."""
        own = None if scope == "*" or (kind == "channel" and scope == exact) else scope
        return cls(tx, names.context_path(kind, exact, own), exact, own)

    def add(self, key: str, value: Any, after: int = 0, **attributes: str | None) -> None:
        """`after` is the time of the last entry in other files that this one is to follow."""
        at = max(self._tx.space.clock(), self.log.last + 1, after + 1)
        given = {name.rstrip("_"): text for name, text in (attributes | {"by": self._tx.author}).items() if text}
        self._lines.append(entries.write(key, value, {"at": times.stamp(at), **given}))
        self.log.events.append(context.Event(at, key, value, given, 0, self.log.scope or ""))
        if given.get("op") == "start" and not self.log.names_scope:
            self.log = self.log._replace(scope=given.get("channel"))

    def write(self) -> Log:
        self._tx.rights.check_write(self.log.scope, f"The {self._kind}")
        self._tx.edit.write(self.path, self._rolled().append("".join(self._lines)))
        return self.log

    def _rolled(self) -> Document:
        """The file without its spent lines, once they are many. They move to the history folder."""
        before = self._before
        document = self._document
        if len(before.events) < _SPENT_LINES and len(document.raw) < _SPENT_CHARS:
            return document
        lines = document.lines()
        spent = {lines[event.line - 1] for event in context.spent(before, self._kind)}
        if len(spent) < _SPENT_LINES and sum(map(len, spent)) < _SPENT_CHARS:
            return document
        rest = document.with_raw("".join(line for line in lines if line not in spent))
        if self._kind == "task":  # all of it, so that the part can be replayed by itself
            past = [lines[event.line - 1] for event in before.events if "at" in event.attributes]
        elif context.state(context.parse(rest.text, self.path)) == context.state(before):
            past = [line for line in lines if line in spent]
        else:  # a line typed by hand takes its time from those above it
            return document
        space = self._tx.space
        text = "".join(line.rstrip("\r\n") + "\n" for line in past)
        total = history.moved(space, self.path, before.events[0].at) + len(spent) if self._kind == "task" else None
        history.keep(space, self._tx.edit, self.path, text, total)
        return rest


class Replayed(NamedTuple):
    """A task's file, or one part of its history."""

    path: str
    log: Log
    task: Task
    told: dict[Any, TaskEvent]  # by each event's identity


def _replayed(path: str, log: Log) -> Replayed:
    task = context.task(log, log.name or names.stem(path))
    told = {event.identity: item for event, item in zip(log.events, task["history"], strict=True)}
    return Replayed(path, log, task, told)


def replayed(space: Workspace, path: str) -> Replayed:
    """Replay a file, unless it is as it was the last time."""
    found = space.cached(path, lambda: _replayed(path, _parsed(space, path)))
    warn_of(path, found.log.problems)
    return found


def past_parts(space: Workspace, path: str, log: Log) -> list[Replayed]:
    """The parts of a task's history. Each begins with its start, which tells it from an earlier task's with that id."""
    parts = [replayed(space, file) for file in space.past_files(path)]
    return [part for part in parts if log.events and log.events[0].identity in part.told]


def record(space: Workspace, own: Replayed) -> Task:
    """A task with its whole history, as a copy that the caller may change."""
    events = own.task["history"]
    if parts := past_parts(space, own.path, own.log):
        told: dict[object, TaskEvent] = {}
        for part in reversed(parts):
            told |= part.told
        recent = [item for event, item in zip(own.log.events, events, strict=True) if event.identity not in told]
        events = sorted([*told.values(), *recent], key=itemgetter("timestamp"))
    return {**own.task, "history": [item.copy() for item in events]}


def task_record(space: Workspace, path: str, log: Log, task_id: str) -> Task:
    return record(space, _replayed(path, log._replace(name=task_id)))


def whole_task(space: Workspace, path: str, log: Log) -> Log:
    """A task's log, with the events that have moved to the history."""
    past = {event.identity: event for part in past_parts(space, path, log) for event in part.log.events}
    recent = [event for event in log.events if event.identity not in past]
    return log._replace(events=sorted([*past.values(), *recent], key=lambda event: event.at))
