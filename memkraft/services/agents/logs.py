"""Reading and appending the files of channels, agents and tasks."""

from __future__ import annotations

from typing import Any

from memkraft import limits
from memkraft.formats import context, entries, frontmatter, names, rolling, standing, times
from memkraft.formats.context import UPDATED, Log
from memkraft.formats.document import Document, conflict
from memkraft.services import core
from memkraft.services.core import history
from memkraft.services.core.transaction import Transaction
from memkraft.services.core.workspace import Workspace, warn_of

_SPENT_LINES, _SPENT_CHARS = 100, 1 << 18


def read(space: Workspace, kind: str, path: str, scopes: tuple[str, ...] = ()) -> Log | None:
    """As far as it may be shown to the caller, within `scopes`."""
    document = space.readable_document(path)
    if document is None:
        return None
    log = context.parse(document.text, kind)
    warn_of(path, [conflict(document.text), *log.problems])
    if space.rights.reads_all and not scopes:  # nothing is hidden, so the index need not be asked
        return log
    return core.gate.read(space, lambda gate: gate.log(log, path), scopes)


def load(space: Workspace, kind: str, exact: object, scopes: tuple[str, ...] = ()) -> Log | None:
    return read(space, kind, names.context_path(kind, limits.name(f"{kind}_id", exact)), scopes)


def values(log: Log | None) -> dict[str, Any]:
    """A channel's or agent's keys, with the time of the last change."""
    return context.state(log) | {UPDATED: times.stamp(log.last)} if log and log.events else {}


class Appender:
    """Adds entries to one file within a transaction. `scope` is that of a new task, or of an agent's new entries."""

    def __init__(self, tx: Transaction, kind: str, exact: str, scope: str | None = None) -> None:
        self._tx, self._kind, self._scope = tx, kind, scope
        self.path = names.context_path(kind, exact)
        document = tx.edit.document(self.path) or Document()
        if not document.raw.strip():
            head = frontmatter.block({"scope": scope} if scope and kind == "task" else {})
            document = document.append(head + entries.heading(kind.title(), exact))
        self._document, self._lines = document, list[str]()
        self._before = context.parse(document.text, kind)
        self.log = self._before._replace(events=self._before.events.copy())

    def add(self, key: str, value: Any, **attributes: str | None) -> None:
        at = max(self._tx.space.clock(), self.log.last + 1)
        attributes |= {"scope": None if self._kind == "task" else self._scope, "by": self._tx.author}
        given = {name.rstrip("_"): text for name, text in attributes.items() if text}
        self._lines.append(entries.write(key, value, {"at": times.stamp(at), **given}))
        self.log.events.append(context.Event(at, key, value, given, 0))

    def write(self) -> Log:
        tx = self._tx
        if not tx.rights.writes_all:
            scope = standing.read(self._document.text).scope or self._scope
            tx.rights.check_write(scope, f"The {self._kind}", "scope" if self._scope else None)
        tx.edit.write(self.path, self._rolled().append("".join(self._lines)))
        return self.log

    def _rolled(self) -> Document:
        """The file without its spent lines, once they are many. They move to the history folder."""
        before, document = self._before, self._document
        if len(before.events) < _SPENT_LINES and len(document.raw) < _SPENT_CHARS:
            return document
        lines = document.lines()
        spent = {lines[event.line - 1] for event in rolling.spent(before, self._kind)}
        if len(spent) < _SPENT_LINES and sum(map(len, spent)) < _SPENT_CHARS:
            return document
        rest = document.with_raw("".join(line for line in lines if line not in spent))
        if self._kind == "task":  # all of it, so that the part can be replayed by itself
            past = [lines[event.line - 1] for event in before.events if "at" in event.attributes]
        elif context.state(context.parse(rest.text, self._kind)) == context.state(before):
            past = [line for line in lines if line in spent]
        else:  # a line typed by hand takes its time from those above it
            return document
        space, text = self._tx.space, "".join(line.rstrip("\r\n") + "\n" for line in past)
        total = history.moved(space, self.path, before.events[0].at) + len(spent) if self._kind == "task" else None
        history.keep(space, self._tx.edit, self.path, text, total)
        return rest
