"""Channel, agent and task files: timestamped entries, replayed in time order, and which of them are spent."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from datetime import UTC
from typing import Any, NamedTuple

from memkraft.markdown import entries, frontmatter, names
from memkraft.markdown.document import Problem
from memkraft.results import Task, TaskEvent
from memkraft.text import times

HANDOFFS = "handoff_from"
MEMBERS = "members"  # the `op` of the line that lists a channel's members
UPDATED = "last_updated"
# Removals outweigh what another clone has yet to hand over. Beyond this many, they are too old for that.
KEPT_REMOVALS = 500
KEPT_TASK_EVENTS, _KEPT_DELEGATIONS = 50, 20


class Event(NamedTuple):
    at: int
    key: str
    value: Any
    attributes: dict[str, str]
    line: int
    scope: str = ""  # "" if it is shared

    @property
    def op(self) -> str:
        return self.attributes.get("op", "")

    @property
    def identity(self) -> tuple[int, str, str | None]:
        """Tells events apart wherever their lines stand."""
        return self.at, self.key, self.attributes.get("by")


class Log(NamedTuple):
    """A parsed context file. `events` are oldest first."""

    name: str | None
    events: list[Event]
    problems: list[Problem]
    scope: str | None = None  # of the whole file
    names_scope: bool = False  # the file says so itself
    membership: Event | None = None  # the last line that lists a channel's members

    @property
    def members(self) -> list[str]:
        return list(strings(self.membership.value)) if self.membership else []

    @property
    def last(self) -> int:
        return self.events[-1].at if self.events else times.PAST

    def within(self, scopes: Collection[str]) -> Log:
        """Only the shared entries and those of `scopes`. No `scopes` at all stands for every scope."""
        if not scopes:
            return self
        return self._replace(events=[event for event in self.events if not event.scope or event.scope in scopes])


def parse(text: str, path: str) -> Log:
    """Read the file that is, or was, at `path`. A channel is a scope, and its tasks are in it unless they name one."""
    kind, parsed = names.kind_of(names.origin(path)), frontmatter.parse(text)
    name = entries.heading_name(text, kind)
    named = frontmatter.one(parsed.folded.get("scope")) or names.folder_scope(path)
    scope = named or (name or names.stem(names.origin(path)) if kind == "channel" else None)
    events, problems, at, stamped = [], [], 0, set()
    for number, line in enumerate(parsed.body.split("\n"), parsed.body_line + 1):
        try:
            if not (entry := entries.read(line)):
                continue
            if "at" not in entry.attributes:
                # Typed by hand: it follows the lines above it.
                events.append(Event(at, *entry, number, entry.attributes.get("scope", scope or "")))
                continue
            if not (when := times.read(entry.attributes["at"], UTC)) or not 0 <= when.start < 2**57:
                raise ValueError(f"at:{entry.attributes['at'][:40]} is not a time")
        except ValueError as error:
            problems.append(Problem(number, "entry", f"{error}; mend the line"))
            continue
        at = max(at, when.start)
        if line not in stamped:  # a merge may repeat a line
            stamped.add(line)
            events.append(Event(when.start, *entry, number, entry.attributes.get("scope", scope or "")))
    # Clones agree whatever order a merge left the lines in.
    events.sort(key=lambda event: (event.at, (0, repr(event[1:4])) if "at" in event.attributes else (1, "")))
    if kind == "task" and not scope:
        scope = next((event.attributes.get("channel") for event in events if event.op == "start"), None)
    membership = next((event for event in reversed(events) if event.op == MEMBERS), None)
    keys = [event for event in events if event.op != MEMBERS]
    return Log(name, keys, problems, None if scope == "*" else scope, bool(named), membership)


def state(log: Log) -> dict[str, Any]:
    """The keys of a channel or agent, in the order they were first set."""
    values: dict[str, Any] = {}
    for event in log.events:
        apply(values, event.key, event.value, event.op)
    return values


def apply(values: dict[str, Any], key: str, value: Any, op: str) -> None:
    stored = values.get(key)
    if op == "unset":
        values.pop(key, None)
    elif op == "append":
        if not isinstance(stored, list):
            stored = values[key] = [] if stored is None else [stored]
        stored.extend(value if isinstance(value, list) else [value])
    elif op == "merge" and isinstance(stored, dict) and isinstance(value, dict):
        stored.update(value)
    else:
        # A copy, since later entries grow it in place.
        values[key] = value.copy() if isinstance(value, list | dict) else value


def focuses(log: Log) -> list[tuple[int, str, Any]]:
    """An agent's last focus in each scope, with its time. One that was unset is None."""
    last = {event.scope: event for event in log.events if event.key == "focus"}
    return [(event.at, scope, None if event.op == "unset" else event.value) for scope, event in last.items()]


def handoffs(values: dict[str, Any]) -> list[dict[str, Any]]:
    """The handoffs in an agent's keys, those passed on to it included, oldest first."""
    found = []
    for entry in values[HANDOFFS] if isinstance(values.get(HANDOFFS), list) else []:
        if isinstance(entry, dict) and "from" in entry:
            earlier = entry.get("earlier")
            passed_on = [item for item in earlier if isinstance(item, dict)] if isinstance(earlier, list) else []
            found += [{"to": entry["from"]} | item for item in passed_on]
            found.append({key: value for key, value in entry.items() if key != "earlier"})
    return found


def handoff_key(handoff: dict[str, Any]) -> str:
    return names.digest(f"{handoff.get('from')} {handoff.get('timestamp')}", 8)


def cleared_handoffs(log: Log) -> list[str]:
    """The keys of the handoffs that the agent has cleared lately, oldest first."""
    listed = (event.attributes["cleared"] for event in reversed(log.events) if "cleared" in event.attributes)
    return next(listed, "").split(",")


def without_handoffs(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key != HANDOFFS} if handoffs(values) else values


def latest_note(log: Log) -> str:
    """What was last said about a task. A note from before its status changed no longer describes it."""
    status = None
    for event in reversed(log.events):
        op = event.op
        status = status or (None if op == "delegate" else event.key)
        if op == "start" or (op != "delegate" and event.key != status):
            break
        if event.value and not (op == "delegate" and status == "completed"):
            return event.value if isinstance(event.value, str) else entries.to_json(event.value)
    return ""


def strings(value: Any) -> Iterator[str]:
    """Every piece of text in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)


def task(log: Log, task_id: str) -> Task:
    """A task's record. In its entries the key is the status and the value is the note."""
    record: Task = {
        "task_id": task_id,
        "description": "",
        "status": "active",
        "channel_id": "",
        "agent": "",
        "delegated_by": "",
        "created": times.stamp(log.events[0].at if log.events else 0),
        "history": [],
    }
    if log.scope:
        record["scope"] = log.scope
    for event in log.events:
        given = event.attributes
        note = event.value if isinstance(event.value, str) else entries.to_json(event.value)
        item: TaskEvent = {"timestamp": times.stamp(event.at), "status": event.key, "note": note}
        op = given.get("op")
        if op in ("start", "delegate"):
            record["agent"], record["delegated_by"] = given.get("to", ""), given.get("from", "")
        if op == "start":
            record["description"], record["channel_id"] = note, given.get("channel", "")
            item["note"] = f"Task started: {note}" + (f" (delegated by {given['from']})" if "from" in given else "")
        elif op == "delegate":
            # A delegation must not undo a status that another clone set meanwhile.
            item["status"], item["event"] = record["status"], "delegation"
            item["from_agent"], item["to_agent"] = record["delegated_by"], record["agent"]
            item["note"] = f"Delegated from {record['delegated_by']} to {record['agent']}" + (note and f": {note}")
        if op != "delegate":
            record["status"] = event.key
            record.pop("completed", None)
            record.pop("result_summary", None)
            if event.key == "completed":
                record["completed"], record["result_summary"] = item["timestamp"], note
        record["history"].append(item)
    return record


def chain(log: Log) -> list[str]:
    """Who has held a task, in order."""
    holders: list[str] = []
    for event in log.events:
        if event.op in ("start", "delegate"):
            for name in (event.attributes.get("from"), event.attributes.get("to")):
                if name and [name] != holders[-1:]:
                    holders.append(name)
    return holders


def spent(log: Log, kind: str) -> list[Event]:
    """The lines that no longer matter to the present state, oldest first.

    A merge may bring one back, and the lines that were kept then outweigh it as before. A line typed by hand has no
    time, and means nothing away from its place.
    """
    found = _spent_of_task(log.events) if kind == "task" else _spent_of_keys(log.events)
    return [event for event in found if "at" in event.attributes]


def _spent_of_task(events: list[Event]) -> list[Event]:
    delegations = [event for event in events if event.op == "delegate"]
    updates = [event for event in events if event.op not in ("start", "delegate")]
    noted = [event for event in updates if event.value]
    needed = [*events[-KEPT_TASK_EVENTS:], *delegations[-_KEPT_DELEGATIONS:], *updates[-1:], *noted[-1:], events[0]]
    kept = {event.line for event in needed}
    return [event for event in events if event.op != "start" and event.line not in kept]


def _spent_of_keys(events: list[Event]) -> list[Event]:
    replaced: set[tuple[str, str]] = set()  # by key and scope
    merged: dict[tuple[str, str], set[str]] = {}  # the fields that later merges have set
    found, removals, openers = [], 0, _openers(events)
    for event in reversed(events):
        own = (event.key, event.scope)
        is_spent = own in replaced or (event.key, "") in replaced
        if event.op == "merge" and isinstance(event.value, dict):
            is_spent = is_spent or (own in merged and merged[own] >= event.value.keys())
            merged.setdefault(own, set()).update(event.value)
        elif event.op == "append":
            merged.pop(own, None)
        else:
            replaced.add(own)
        if event.op == "unset" and not is_spent and "scope" not in event.attributes:
            removals += 1
            is_spent = removals > KEPT_REMOVALS
        if is_spent and event.line not in openers:
            found.append(event)
    return found[::-1]


def _openers(events: list[Event]) -> set[int]:
    """The line that first set each present key: it decides where the key stands among the others."""
    first: dict[str, int] = {}
    for event in events:
        if event.op == "unset":
            first.pop(event.key, None)
        else:
            first.setdefault(event.key, event.line)
    return set(first.values())
