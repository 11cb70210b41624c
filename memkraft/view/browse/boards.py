"""The Tasks and Review tabs. Each shows up to `limit` entries of a kind, and says whether there are more."""

from collections.abc import Callable
from datetime import UTC
from typing import Any

from memkraft import agents
from memkraft.agents import format as context
from memkraft.core import resolve
from memkraft.index.rows import Filter, Role, Row
from memkraft.markdown import names
from memkraft.results import Json
from memkraft.text import times
from memkraft.view.browse.part import Part, table

TASK_EVENTS = 50


def local(part: Part, stamp: object) -> int | None:
    when = times.read(stamp, UTC) if isinstance(stamp, str) else None
    return part.local(when.start) if when else None


def last_logged(rows: list[Row], limit: int) -> list[Row]:
    """Pick the task or facts files with the newest entries. Their file times say nothing in a clone."""
    return sorted(rows, key=lambda row: (-row.details.get("updated", 0), row.path))[:limit]


def tasks(part: Part, limit: int) -> Json:
    open_tasks = agents.tasks.rows(part.gate, "active")
    completed = agents.tasks.rows(part.gate, "completed")
    everyone = sorted(agents.state.agents(part.gate, open_tasks), key=lambda agent: agent["agent_id"])
    return {
        "tasks": [task(part, row) for row in last_logged(open_tasks, limit) + last_logged(completed, limit)],
        "agents": [{**agent, **_agent_file(part, agent["agent_id"])} for agent in everyone[:limit]],
        "more": max(len(open_tasks), len(completed), len(everyone)) > limit,
    }


def task(part: Part, row: Row) -> Json:
    log = agents.logs.whole_task(part.space, row.path, context.parse(part.text(row), row.path))
    record = context.task(log, row.details["id"])
    events = [{**event, "at": local(part, event["timestamp"])} for event in record["history"][-TASK_EVENTS:]]
    part.scope(row.scope)
    return {**record, "history": events, "events": len(log.events), "chain": context.chain(log)}


def _agent_file(part: Part, name: str) -> Json:
    row = max(resolve.logs(part.gate, "agent", name), key=part.space.updated, default=None)
    return {"at": part.local(part.space.updated(row)), "memory": working_memory(part, row)} if row else {}


def working_memory(part: Part, row: Row) -> Json:
    """List the keys as a prompt ranks them, warnings first, and the handoffs, newest first."""
    log = agents.logs.keys(part.gate, row.kind, row.details.get("id", ""))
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
        "at": local(part, entry.get("timestamp")),
        "keys": table(passed) if isinstance(passed, dict) else [],
    }


def restorable(rows: list[Row]) -> list[Row]:
    """Pick each path's last tombstone, which is the one that a restore brings back."""
    buried = sorted((row for row in rows if row.kind == "tombstone"), key=lambda row: (len(row.path), row.path))
    return list({names.unarchived(row.path): row for row in buried}.values())


def review(part: Part, limit: int, add: Callable[[Row], int]) -> Json:
    """Group the files that need a person. `add` puts a file into `part`."""
    gate = part.gate
    waiting = gate.awaiting(Filter())
    named = {row for _, key in gate.all_keys(Role.SUPERSEDES) for row in gate.links.fits(key.folded)}
    groups = {
        "tentative": [row for row in waiting if not row.trust],
        "external": [row for row in waiting if row.trust],
        "superseded": [row for row in named if gate.successor(row)],
        "tombstoned": part.once(restorable(gate.rows(Filter(("tombstone",))))),
        "decayed": gate.rows(Filter(paths=list(part.space.decay.weights))),
        "damaged": gate.rows(Filter(damaged=True)),
    }
    shown = []
    for name, found in groups.items():
        rows = list(filter(part.shows, found))
        newest = sorted(rows, key=lambda row: (-row.created, row.path))[:limit]
        shown.append({"name": name, "total": len(rows), "notes": [add(row) for row in newest]})
    part.link_texts()
    return {"groups": shown}
