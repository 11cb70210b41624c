"""Pass an agent's working memory, and a task, to another agent in one write."""

from __future__ import annotations

from typing import Any

from memkraft.errors import quoted
from memkraft.formats import context, names, times
from memkraft.services.agents import logs, sections, state, tasks
from memkraft.services.core.transaction import Transaction
from memkraft.text import citing, render

_HISTORY, _PASSED_ON = 5, 10


def hand_off(tx: Transaction, from_agent: object, to_agent: object, task_id: object, context_note: object) -> str:
    sender, receiver = tx.guard.name("from_agent", from_agent), tx.guard.name("to_agent", to_agent)
    task_name, note = tx.guard.optional_name("task_id", task_id), tx.guard.optional("context_note", context_note) or ""
    task_file = tasks.opened(tx, task_name) if task_name else None
    if task_name and not task_file:
        if tx.rights.by_model:  # a model would not notice a warning, and the task would be lost between the two
            raise tasks.unknown(task_name)
        tx.warn(f"There is no task {quoted(task_name)}, so the handoff delegated nothing; start the task first.")
    scope = task_file.log.scope if task_file else state.working_scope(tx, sender)
    sent = (logs.load(tx.space, "agent", sender) or context.Log(sender, [], [])).within([names.fold(scope or "")])
    inbox, now = logs.Appender(tx, "agent", receiver, scope), times.stamp(tx.space.clock())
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
