"""The keys of channels and agents, who is doing what, and handing that over to another agent."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from memkraft import limits
from memkraft.agents import format as context, logs, sections, tasks
from memkraft.core import Transaction, Workspace
from memkraft.core.gate import Gate, read
from memkraft.core.rights import ALL
from memkraft.errors import InvalidInputError, quoted
from memkraft.index.rows import Details, Filter, Row
from memkraft.markdown import entries, names
from memkraft.results import Agent
from memkraft.store import config
from memkraft.text import citing, render, times

if TYPE_CHECKING:
    from pathlib import Path


_REPEAT_CHARS = 200
_CLEARED_HANDOFFS = 50
_HISTORY = 5
_PASSED_ON = 10


def _working_scope(tx: Transaction, agent: str) -> str | None:
    """The caller's home; else the scope of the tasks that the agent holds. One in many channels is in none."""
    if tx.rights.home:
        return tx.guard.scope(None)
    held = read(tx.space, lambda gate: gate.held_tasks(agent))
    scopes = sorted({row.scope for row in held if row.scope and not row.details.get("is_channels")})
    if len(scopes) > 1:
        raise InvalidInputError(
            f"{quoted(agent)} holds tasks in {', '.join(map(quoted, scopes[:5]))}, so this could belong to either; "
            "say which, with memory.within(scope) or --scope.",
            code="ambiguous",
        )
    scopes = scopes or list({row.scope for row in held if row.scope})
    return scopes[0] if len(scopes) == 1 else None


def _file(tx: Transaction, kind: str, exact: object) -> logs.Appender:
    """The file in which the caller sets a channel's or agent's keys."""
    if kind == "agent":
        name = tx.guard.name("agent_id", exact)
        return logs.Appender.of_keys(tx, kind, name, _working_scope(tx, name))
    name = tx.guard.channel(exact)
    return logs.Appender.of_keys(tx, kind, name, name if tx.rights.may_write(name) else tx.rights.writable[0])


def _append(tx: Transaction, file: logs.Appender, data: object, op: str | None = None) -> None:
    kind = names.kind_of(file.path)
    if not isinstance(data, dict):
        raise InvalidInputError(f"The {kind}'s data must be a dict, not {quoted(data)}; pass {{'key': value}}.")
    given = tx.guard.json(f"The {kind}'s data", data)
    # What a load gave may come from other scopes, so of such a copy only the changes are written.
    is_copy = given.pop(context.UPDATED, None) is not None
    known = logs.load(tx.space, kind, file.log.name) if is_copy or context.HANDOFFS in given else file.log
    state, before = context.state(known), len(file.log.events)
    for key, value in given.items():
        if op or not _says_nothing_new(key, value, state, is_copy):
            file.add(key, value, known.last, op=op, cleared=None if op else _cleared(known, key))
    if len(file.log.events) == before:
        file.add(context.UPDATED, "", op="unset")
    file.write()


def _cleared(log: context.Log, key: str) -> str | None:
    """Noted when handoffs are cleared, or another agent would pass them on again."""
    if key != context.HANDOFFS:
        return None
    keys = [*context.cleared_handoffs(log), *map(context.handoff_key, context.handoffs(context.state(log)))]
    return ",".join(filter(None, keys[-_CLEARED_HANDOFFS:]))


def _says_nothing_new(key: str, value: Any, state: dict[str, Any], is_copy: bool) -> bool:
    stored = state.get(key)
    if key == context.HANDOFFS and value and isinstance(value, list) and isinstance(stored, list):
        # A copy from an earlier load must not erase the handoffs that came since.
        return stored[: len(value)] == value
    # Agents save their whole state again and again; a long value that is unchanged is not repeated.
    written = entries.to_json(value)
    return (is_copy or len(written) >= _REPEAT_CHARS) and key in state and written == entries.to_json(stored)


def save(tx: Transaction, kind: str, exact: object, data: object) -> Path:
    _append(tx, file := _file(tx, kind, exact), data)
    return tx.space.as_path(file.path)


def save_for_task(tx: Transaction, agent: object, data: object, task_id: str | None) -> None:
    """Save working memory in the scope of a task, if there is such a task."""
    name = tx.guard.name("agent_id", agent)
    task = tasks.opened(tx, tx.guard.name("task_id", task_id)) if task_id and not tx.rights.home else None
    _append(tx, logs.Appender.of_keys(tx, "agent", name, task.log.scope) if task else _file(tx, "agent", name), data)


def update(tx: Transaction, channel_id: object, key: str, value: Any, mode: object) -> dict[str, Any]:
    op = limits.choice("mode", mode, ("set", "append", "merge"))
    _append(tx, file := _file(tx, "channel", channel_id), {key: value}, None if op == "set" else op)
    return context.state(logs.load(tx.space, "channel", file.log.name) if file.log.names_scope else file.log)


def unset(tx: Transaction, kind: str, exact: object, key: object) -> bool:
    """Remove a key for the caller: in its own scope, or in all if it has none."""
    name = tx.guard.name(f"{kind}_id", exact)
    is_everywhere = kind == "agent" and not tx.rights.home
    file = logs.Appender.of_keys(tx, kind, name, None) if is_everywhere else _file(tx, kind, name)
    gone, known = limits.text("key", key, blank=True), logs.load(tx.space, kind, file.log.name or name)
    if gone not in context.state(known):
        return False
    file.add(gone, "", known.last, op="unset", cleared=_cleared(known, gone))
    file.write()
    return True


def load(space: Workspace, kind: str, exact: object) -> dict[str, Any]:
    """A channel's or agent's keys, with the time of the last change."""
    log = logs.load(space, kind, exact)
    return context.state(log) | {context.UPDATED: times.stamp(log.last)} if log.events else {}


def members(space: Workspace, channel: str) -> list[str]:
    row = read(space, lambda gate: gate.row(names.context_path("channel", channel)))
    return row.details.get("members", []) if row else []


def set_members(tx: Transaction, channel_id: object, people: object) -> list[str]:
    """Set who reads a channel. That decides what is open to it, so no confined caller may."""
    tx.rights.check_person("set a channel's members")
    channel = tx.guard.channel(channel_id)
    if not isinstance(people, list | tuple | set | frozenset):
        raise limits.refusal("people", f"cannot be {quoted(people)}; pass a list of names.")
    listed = [tx.guard.place("A member", person) for person in limits.names("people", people)]
    file = logs.Appender.of_keys(tx, "channel", channel, channel)
    if listed != file.log.members:
        file.add(context.MEMBERS, listed, file.log.membership.at if file.log.membership else 0, op=context.MEMBERS)
        file.write()
        config.require(tx.edit, config.FORMAT)
    return listed


def agents(gate: Gate, open_tasks: list[Row]) -> list[Agent]:
    """Every agent with working memory or one of `open_tasks`."""
    files: defaultdict[str, list[Details]] = defaultdict(list)
    held: defaultdict[str, list[str]] = defaultdict(list)
    for details in (row.details for row in gate.rows(Filter(("agent",), readable=True))):
        files[details["id"]].append(details)
    for details in (row.details for row in open_tasks if row.details["agent"]):
        held[details["agent"]].append(details["id"])
    found: list[Agent] = []
    for name in sorted({*files, *held}):
        focuses = [focus for details in files[name] for focus in details["focus"] if gate.covers(focus[1])]
        focus = max(focuses)[2] if focuses else ""
        updated = max((times.stamp(details.get("updated", 0)) for details in files[name]), default=None)
        found.append({"agent_id": name, "focus": focus, "tasks": held[name], "last_updated": updated})
    return found


def listing(space: Workspace, channel: str | None) -> list[Agent]:
    found = read(space, lambda gate: agents(gate, tasks.rows(gate, "active", channel)))
    return [agent for agent in found if agent["tasks"] or not channel]


def hand_off(tx: Transaction, from_agent: object, to_agent: object, task_id: object, context_note: object) -> str:
    sender = tx.guard.name("from_agent", from_agent)
    receiver = tx.guard.name("to_agent", to_agent)
    task_name = tx.guard.optional_name("task_id", task_id)
    note = tx.guard.optional("context_note", context_note) or ""
    # A model would not notice a warning, and the task would be lost between the two.
    task_file = (tasks.existing if tx.rights.by_model else tasks.opened)(tx, task_name) if task_name else None
    if task_name and not task_file:
        tx.warn(f"There is no task {quoted(task_name)}, so the handoff delegated nothing; start the task first.")
    scope = task_file.log.scope if task_file and not tx.rights.home else _working_scope(tx, sender)
    sent, received = (logs.load(tx.space, "agent", name, (scope or ALL,)) for name in (sender, receiver))
    inbox = logs.Appender.of_keys(tx, "agent", receiver, scope)
    now = times.stamp(tx.space.clock())
    memory = context.state(sent)
    earlier = _to_pass_on(memory, receiver, received)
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
    inbox.add(context.HANDOFFS, [entry], received.last, op="append")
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
