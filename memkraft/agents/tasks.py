"""Starting, changing and listing tasks."""

from memkraft import core, decay, limits
from memkraft.agents import format as context, logs
from memkraft.core import Transaction, Workspace, resolve, scope_map
from memkraft.core.gate import LIVE_STATES, Gate
from memkraft.core.rights import ALL
from memkraft.errors import InvalidInputError, NotFoundError, quoted
from memkraft.index.rows import Filter, Order, Row
from memkraft.markdown import names
from memkraft.results import Cleanup, Task, TaskEvent
from memkraft.text import times


def rows(gate: Gate, status: str, channel: str | None = None) -> list[Row]:
    """Tasks by status, where "active" means any but completed. A channel's come newest first."""
    wanted = Filter(
        kinds=("task",),
        categories=() if status in ("all", "active") else (status,),
        other_than=("completed",) if status == "active" else (),
    )
    live = gate.admitting(LIVE_STATES)
    if not channel:
        return live.rows(wanted, Order.PATH)
    ids = scope_map.every_name(gate.space, channel)
    return [row for one in ids for row in live.rows(wanted._replace(channel=one), Order.NEWEST)]


def listing(
    space: Workspace, status: str, scope: object, channel: str | None = None, limit: int | None = None
) -> list[Task]:
    scopes = space.rights.scopes_to_read(scope)
    found = core.gate.read(space, lambda gate: rows(gate, status, channel), scopes)[:limit]
    files = [logs.replayed(space, row.path) for row in found]
    return [logs.record(space, file) for file in files if file.log.events]


def find(gate: Gate, task_id: str) -> Row | None:
    """The caller's own task of that id; else the shared one; else the only one."""
    found = resolve.logs(gate, "task", task_id)
    if found[1:] and found[0].scope not in (None, gate.home):
        scopes = ", ".join(quoted(row.scope) for row in found[:5])
        message = f"There is a task {quoted(task_id)} in each of {scopes}; say which, with memory.within(scope)."
        raise InvalidInputError(message, code="ambiguous")
    return found[0] if found else None


def _read(space: Workspace, task_id: object) -> logs.Replayed | None:
    name = limits.name("task_id", task_id)
    row = core.gate.read(space, lambda gate: find(gate, name))
    return row and logs.replayed(space, row.path)


def history(space: Workspace, task_id: object) -> list[TaskEvent]:
    return logs.record(space, file)["history"] if (file := _read(space, task_id)) else []


def chain(space: Workspace, task_id: object) -> list[str]:
    return context.chain(logs.whole_task(space, file.path, file.log)) if (file := _read(space, task_id)) else []


def start(
    tx: Transaction,
    task_id: object,
    description: object,
    channel_id: object,
    agent: object,
    delegated_by: object,
    scope: object,
) -> Task:
    guard = tx.guard
    name = guard.name("task_id", task_id)
    text = guard.text("description", description, blank=True)
    channel = None if channel_id in (None, "") else guard.channel(channel_id)
    named = guard.optional_scope(scope)
    if channel and not named and scope is None and not tx.rights.may_write(channel):
        named = tx.rights.writable[0]
    own_scope = named or (channel if scope is None else None)
    tx.rights.check_write(own_scope, "A task", "scope")
    # A caller with no home finds a task by its id alone, so it must not hide one behind a shared namesake.
    rivals = {row.scope for row in core.gate.read(tx.space, lambda gate: resolve.logs(gate, "task", name))}
    if own_scope in rivals or (rivals and not tx.rights.home and (not named or None in rivals)):
        raise InvalidInputError(f"The task {quoted(name)} exists; update it, or choose another id.", code="exists")
    path = names.context_path("task", name)
    if own_scope and (tx.rights.home or not tx.rights.reads_all or tx.space.exists(path)):
        path, named = names.context_path("task", name, own_scope), own_scope
    file = logs.Appender(tx, path, name, named or (ALL if channel and not own_scope else None))
    if file.log.events:
        raise InvalidInputError(f"The task {quoted(name)} exists; choose another id.", code="exists")
    file.add(
        "active",
        text,
        op="start",
        channel=channel,
        from_=guard.optional_name("delegated_by", delegated_by),
        to=guard.optional_name("agent", agent),
    )
    return logs.task_record(tx.space, file.path, file.write(), name)


def opened(tx: Transaction, name: str) -> logs.Appender | None:
    """The task's file, if there is such a task and the caller may know of it."""
    row = core.gate.read(tx.space, lambda gate: find(gate, name))
    return file if row and (file := logs.Appender(tx, row.path, name)).log.events else None


def existing(tx: Transaction, name: str) -> logs.Appender:
    if not (file := opened(tx, name)):
        raise NotFoundError(f"There is no task {quoted(name)}; start it first, or list the tasks to find its id.")
    return file


def update(tx: Transaction, task_id: object, status: object, note: object) -> Task:
    name = tx.guard.name("task_id", task_id)
    state = tx.guard.text("status", status, limits.NAME_CHARS)
    file = existing(tx, name)
    file.add(state, tx.guard.optional("The note", note) or "")
    return logs.task_record(tx.space, file.path, file.write(), name)


def delegate(tx: Transaction, task_id: object, from_agent: object, to_agent: object, note: object) -> Task:
    name = tx.guard.name("task_id", task_id)
    sender = tx.guard.name("from_agent", from_agent)
    receiver = tx.guard.name("to_agent", to_agent)
    file = existing(tx, name)
    file.add("delegated", tx.guard.optional("context_note", note) or "", op="delegate", from_=sender, to=receiver)
    return logs.task_record(tx.space, file.path, file.write(), name)


def clean_up(tx: Transaction, max_age_days: float, archive: bool) -> Cleanup:
    tx.space.index.expire()
    every = core.gate.read(tx.space, lambda gate: rows(gate, "all"))
    every = [row for row in every if tx.rights.may_write(row.scope)]
    ages = {row.path: tx.space.clock() - row.details.get("updated", 0) for row in every if row.category == "completed"}
    old = [path for path, age in ages.items() if max(age, 0) >= max_age_days * times.DAY]
    if archive:
        decay.tombstones.bury(tx, old)
    for path in [] if archive else old:
        for part in logs.past_parts(tx.space, path, context.parse(tx.existing(path).text, path)):
            tx.edit.delete(part.path)
        tx.edit.delete(path)
    archived = len(old) if archive else 0
    return {"archived": archived, "deleted": len(old) - archived, "kept": len(every) - len(old)}
