"""The keys of channels and agents, who is doing what, and handing that over to another agent."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from memkraft import limits
from memkraft.agents import format as context, logs, sections, tasks
from memkraft.agents.format import UPDATED
from memkraft.core import Transaction, Workspace
from memkraft.core.gate import Gate, read
from memkraft.errors import InvalidInputError, quoted
from memkraft.index.rows import Filter, Row
from memkraft.markdown import entries, names
from memkraft.results import Agent
from memkraft.text import citing, render, times

if TYPE_CHECKING:
    from pathlib import Path


_REPEAT_CHARS = 200
_CLEARED_HANDOFFS = 50
_HISTORY = 5
_PASSED_ON = 10


def working_scope(tx: Transaction, agent: str) -> str | None:
    """What an agent notes while it holds a project's task belongs to that project."""
    held = read(tx.space, lambda gate: gate.held_tasks(agent))
    return held[0].details.get("scope") if held and held[0].scope else None


def _append(tx: Transaction, kind: str, exact: object, data: object, op: str | None, scope: object) -> logs.Appender:
    name = tx.guard.name(f"{kind}_id", exact)
    if not isinstance(data, dict):
        raise InvalidInputError(f"The {kind}'s data must be a dict, not {quoted(data)}; pass {{'key': value}}.")
    given = tx.guard.json(f"The {kind}'s data", data)
    given.pop(UPDATED, None)
    own_scope = tx.guard.scope(scope) if scope else working_scope(tx, name) if kind == "agent" else None
    file = logs.Appender(tx, kind, name, own_scope)
    states = [context.state(file.log.within(seen)) for seen in (None, [names.fold(own_scope or "")])]
    before = len(file.log.events)
    for key, value in given.items():
        if op or not all(
            _says_nothing_new(key, value, state) for state in states[: 1 if key == context.HANDOFFS else 2]
        ):
            file.add(key, value, op=op, cleared=None if op else _cleared(file.log, key))
    if len(file.log.events) == before:
        file.add(UPDATED, "", op="unset")
    file.write()
    return file


def _cleared(log: context.Log, key: str) -> str | None:
    """Noted when handoffs are cleared, or another agent would pass them on again."""
    if key != context.HANDOFFS:
        return None
    keys = [*context.cleared_handoffs(log), *map(context.handoff_key, context.handoffs(context.state(log)))]
    return ",".join(filter(None, keys[-_CLEARED_HANDOFFS:]))


def _says_nothing_new(key: str, value: Any, state: dict[str, Any]) -> bool:
    stored = state.get(key)
    if key == context.HANDOFFS and value and isinstance(value, list) and isinstance(stored, list):
        # A copy from an earlier load must not erase the handoffs that came since.
        return stored[: len(value)] == value
    # Agents save their whole state again and again; a long value that is unchanged is not repeated.
    written = entries.to_json(value)
    return len(written) >= _REPEAT_CHARS and written == entries.to_json(stored)


def save(tx: Transaction, kind: str, exact: object, data: object) -> Path:
    return tx.space.as_path(_append(tx, kind, exact, data, None, None).path)


def save_for_project(tx: Transaction, agent: object, data: object, scope: str | None, task_id: str | None) -> None:
    task = tasks.opened(tx, tx.guard.name("task_id", task_id)) if task_id and not scope else None
    _append(tx, "agent", agent, data, None, task.log.scope if task else scope)


def update(tx: Transaction, channel_id: object, key: str, value: Any, mode: object) -> dict[str, Any]:
    op = str(mode) if mode in ("append", "merge") else None
    if not op and mode != "set":
        tx.warn(f"The mode {quoted(mode)} is not set, append or merge; the key was set.")
    return context.state(_append(tx, "channel", channel_id, {key: value}, op, None).log)


def unset(tx: Transaction, kind: str, exact: object, key: object) -> bool:
    file = logs.Appender(tx, kind, tx.guard.name(f"{kind}_id", exact))
    gone = limits.text("key", key, blank=True)
    if gone not in context.state(file.log):
        return False
    file.add(gone, "", op="unset", cleared=_cleared(file.log, gone))
    file.write()
    return True


def load(space: Workspace, kind: str, exact: object) -> dict[str, Any]:
    return logs.values(logs.load(space, kind, exact))


def agents(gate: Gate, open_tasks: list[Row]) -> list[Agent]:
    """Every agent with working memory or one of `open_tasks`."""
    found: dict[str, Agent] = {}
    for row in gate.rows(Filter(("agent",), readable=True)):
        name = row.details["id"]
        updated = times.stamp(row.details.get("updated", 0))
        found[name] = {"agent_id": name, "focus": gate.focus(row), "tasks": [], "last_updated": updated}
    for details in (row.details for row in open_tasks):
        if name := details["agent"]:
            found.setdefault(name, {"agent_id": name, "focus": "", "tasks": [], "last_updated": None})
            found[name]["tasks"].append(details["id"])
    return [found[name] for name in sorted(found)]


def listing(space: Workspace, channel: str | None) -> list[Agent]:
    found = read(space, lambda gate: agents(gate, tasks.rows(gate, "active", channel)))
    return [agent for agent in found if agent["tasks"] or not channel]


def hand_off(tx: Transaction, from_agent: object, to_agent: object, task_id: object, context_note: object) -> str:
    sender = tx.guard.name("from_agent", from_agent)
    receiver = tx.guard.name("to_agent", to_agent)
    task_name = tx.guard.optional_name("task_id", task_id)
    note = tx.guard.optional("context_note", context_note) or ""
    task_file = tasks.opened(tx, task_name) if task_name else None
    if task_name and not task_file:
        if tx.rights.by_model:  # a model would not notice a warning, and the task would be lost between the two
            raise tasks.unknown(task_name)
        tx.warn(f"There is no task {quoted(task_name)}, so the handoff delegated nothing; start the task first.")
    scope = task_file.log.scope if task_file else working_scope(tx, sender)
    sent = (logs.load(tx.space, "agent", sender) or context.Log(sender, [], [])).within([names.fold(scope or "")])
    inbox = logs.Appender(tx, "agent", receiver, scope)
    now = times.stamp(tx.space.clock())
    memory = context.state(sent)
    earlier = _to_pass_on(memory, receiver, inbox.log)
    memory.pop(context.HANDOFFS, None)
    entry: dict[str, Any] = {"from": sender, "timestamp": now, "note": note}
    entry |= {
        key: value for key, value in (("task_id", task_name), ("working_memory", memory), ("earlier", earlier)) if value
    }
    groups = {"Working Memory": sections.keys(sent), "Earlier Handoffs": sections.handoffs(earlier, task_name, set())}
    if task_name and task_file:
        task = context.task(task_file.log, task_name)
        groups["Task Context"] = sections.task(task, context.chain(task_file.log), _HISTORY, set()).bullets
        progress = [event["note"] for event in task["history"][1:] if "event" not in event]
        entry["task"] = {"description": task["description"], "status": task["status"], "progress": progress[-_HISTORY:]}
        tasks.delegate(tx, task_name, sender, receiver, note)
    inbox.add(context.HANDOFFS, [entry], op="append")
    inbox.write()
    parts = [f"## Handoff from {citing.short(sender)}\n- **Time:** {now}\n"]
    parts += [f"- **Note:** {render.block(note)}\n"] if note else []
    parts += [
        f"\n### {title}\n" + "".join(bullet.whole() for bullet in group) for title, group in groups.items() if group
    ]
    return "".join(parts)


def _to_pass_on(memory: dict[str, Any], receiver: str, inbox: context.Log) -> list[dict[str, Any]]:
    """The latest of what the sender was handed travels on, except what the receiver has had."""
    known = {*context.cleared_handoffs(inbox), *map(context.handoff_key, context.handoffs(context.state(inbox)))}
    return [
        handoff
        for handoff in context.handoffs(memory)[-_PASSED_ON:]
        if handoff.get("to") != receiver and context.handoff_key(handoff) not in known
    ]
