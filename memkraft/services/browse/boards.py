"""The Tasks, Review and Recent tabs. Each shows up to `limit` entries of a kind, and says whether there are more."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import UTC
from typing import Any

from memkraft.formats import context, episode, frontmatter, names, times
from memkraft.formats.facts import Sheet
from memkraft.index.rows import Filter, Order, Role, Row
from memkraft.services import agents
from memkraft.services.browse.part import Json, Part, table

TASK_EVENTS = 50
# The index cannot be asked for files with a bad line. In a larger folder, ordinary notes are not gone through for one.
SCANNED_FILES = 10_000
_ENTRY_CHARS = 300


def _local(part: Part, stamp: object) -> int | None:
    when = times.read(stamp, UTC) if isinstance(stamp, str) else None
    return part.local(when.start) if when else None


def tasks(part: Part, limit: int) -> Json:
    open_tasks = agents.tasks.rows(part.gate, "active")
    newest_open = sorted(open_tasks, key=lambda row: -row.modified)[:limit]
    completed = part.gate.rows(Filter(("task",), categories=("completed",)), Order.LAST_MODIFIED, limit + 1)
    everyone = sorted(agents.state.agents(part.gate, open_tasks), key=lambda agent: agent["agent_id"])
    return {
        "tasks": [task(part, row) for row in newest_open + completed[:limit]],
        "agents": [{**agent, **_agent_file(part, agent["agent_id"])} for agent in everyone[:limit]],
        "more": max(len(open_tasks), len(completed), len(everyone)) > limit,
    }


def task(part: Part, row: Row) -> Json:
    log = agents.logs.whole_task(part.space, row.path, context.parse(part.text(row), "task"))
    record = context.task(log, row.details["id"])
    events = [{**event, "at": _local(part, event["timestamp"])} for event in record["history"][-TASK_EVENTS:]]
    return {**record, "history": events, "events": len(log.events), "chain": context.chain(log)}


def _agent_file(part: Part, name: str) -> Json:
    row = part.gate.row(names.context_path("agent", name))
    return {"at": part.local(part.space.updated(row)), "memory": working_memory(part, row)} if row else {}


def working_memory(part: Part, row: Row) -> Json:
    """Keys in the order that a prompt keeps them, so warnings come first. The newest handoff comes first too."""
    log = part.gate.log(context.parse(part.text(row), row.kind), row.path)
    state = context.state(log)
    ranked = zip(agents.sections.keys(log), table(context.without_handoffs(state)), strict=True)
    return {
        "keys": [pair for _, pair in sorted(ranked, key=lambda item: item[0].rank)],
        "handoffs": [_handoff(part, entry) for entry in reversed(context.handoffs(state))],
    }


def _handoff(part: Part, entry: dict[str, Any]) -> Json:
    passed = entry.get("working_memory")
    return {
        **{key: str(entry.get(key) or "") for key in ("from", "task_id", "note")},
        "at": _local(part, entry.get("timestamp")),
        "keys": table(passed) if isinstance(passed, dict) else [],
    }


def restorable(rows: list[Row]) -> list[Row]:
    """Of each path's tombstones the last, which is the one that a restore brings back."""
    buried = sorted((row for row in rows if row.kind == "tombstone"), key=lambda row: (len(row.path), row.path))
    return list({names.unarchived(row.path): row for row in buried}.values())


def review(part: Part, limit: int, add: Callable[[Row], int]) -> Json:
    """`add` puts a file into `part` with all that its card shows."""
    gate = part.gate
    waiting = gate.awaiting(Filter())
    suspects = Filter() if gate.count(Filter()) <= SCANNED_FILES else Filter(readable=False)
    named = {row for _, key in gate.all_keys(Role.SUPERSEDES) for row in gate.links.fits(key.folded)}
    groups = {
        "tentative": [row for row in waiting if not row.trust],
        "external": [row for row in waiting if row.trust],
        "superseded": [row for row in named if gate.successor(row)],
        "tombstoned": restorable(gate.rows(Filter(("tombstone",)))),
        "decayed": gate.rows(Filter(paths=list(part.space.decay.weights))),
        "damaged": [row for row in gate.rows(suspects) if "problems" in row.details],
    }
    shown = []
    for name, rows in groups.items():
        newest = sorted(rows, key=lambda row: (-row.created, row.path))[:limit]
        shown.append({"name": name, "total": len(rows), "notes": [add(row) for row in newest]})
    return {"groups": shown}


def recent(part: Part, limit: int) -> Json:
    sources = [(Filter(("memory",)), Order.NEWEST)]
    sources += [(Filter((kind,)), Order.LAST_MODIFIED) for kind in ("facts", "task", "episode")]
    sources += [(Filter(("note",), tiers=(tier,)), Order.LAST_MODIFIED) for tier in names.TIERS]
    rows = [row for wanted, order in sources for row in part.gate.rows(wanted, order, limit + 1)]
    events = [(*event, row) for row in rows for event in _events(part, row)]
    events.sort(key=lambda event: (-event[0], event[3].path))
    return {
        "entries": [
            {"at": part.local(at), "verb": verb, "text": text[:_ENTRY_CHARS], "note": part.place(row)}
            for at, verb, text, row in events[:limit]
        ],
        "more": len(events) > limit,
    }


def _events(part: Part, row: Row) -> Iterator[tuple[int, str, str]]:
    """When something happened in a file, of which kind it was, and its words where the file's name does not say."""
    if row.kind == "facts":
        for lines in Sheet(part.text(row), part.space.zone).by_key.values():
            for fact in lines:
                if fact.recorded:
                    yield fact.learned, "learned", f"{fact.key}: {fact.value}" + (fact.op and f" ({fact.op})")
    elif row.kind == "task":
        log = context.parse(part.text(row), "task")
        for event, told in zip(log.events, context.task(log, "")["history"], strict=True):
            yield event.at, "done", f"{told['status']}: {told['note']}".removeprefix("active: ")
    elif row.kind == "memory":
        yield row.created, "done" if row.category == "change" else "learned", ""
    elif row.kind == "episode":
        turns = episode.parse(frontmatter.parse(part.text(row)).body)
        last_of_day = {times.day_of(turn.at, part.space.zone): turn for turn in turns if turn.text}
        for turn in last_of_day.values():
            yield turn.at, "said", f"{turn.speaker}: {turn.text}"
    else:
        yield part.space.updated(row), "written", ""
