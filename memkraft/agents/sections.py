"""Keys, handoffs, tasks and hits as the bullets of a prompt."""

from datetime import UTC
from typing import Any

from memkraft.agents import format as context
from memkraft.results import Task
from memkraft.text import render, times
from memkraft.text.budget import Bullet, Section
from memkraft.text.citing import cite, short

TASK = "Task Context"
_URGENT = ("warn", "caution", "danger", "risk", "block", "constraint", "avoid", "never", "focus", "goal")


def _urgent(key: str) -> bool:
    return any(word in key.lower() for word in _URGENT)


def _when(stamp: object) -> str:
    return times.clock_time(when.start, UTC) if (when := times.read(str(stamp), UTC)) else "undated"


def keys(log: context.Log | None) -> list[Bullet]:
    """A channel's or agent's keys. Warnings and the focus stay longest, then whatever changed last."""
    if not log:
        return []
    age = {event.key: len(log.events) - at for at, event in enumerate(log.events)}
    bullets = []
    for key, value in context.without_handoffs(context.state(log)).items():
        # A list was grown by appending, so its end is its newest part.
        rank = 0 if _urgent(key) else age[key]
        from_end = isinstance(value, list) and not _urgent(key)
        bullets.append(Bullet(f"**{short(key)}:**", render.prose(value), rank, keep_end=from_end))
    return bullets


def handoffs(entries: list[dict[str, Any]], task_id: str | None, shown: set[tuple[str, str]]) -> list[Bullet]:
    """Newest first. Notes and warnings from every hop stay longer than any sender's other keys."""
    bullets = []
    for age, entry in enumerate(reversed(entries)):
        sender = short(str(entry.get("from")))
        about = entry.get("task_id")
        rank = age + len(entries) * (task_id is not None and about not in (None, task_id))
        title = f"Handoff from {sender}" + (f" on task {short(str(about))}" if about else "")
        bullets.append(
            Bullet(f"{title} [{_when(entry.get('timestamp'))}]:", str(entry.get("note") or "(no note)"), rank)
        )
        task = entry.get("task")
        memory = entry.get("working_memory")
        passed = dict(memory) if isinstance(memory, dict) else {}
        if isinstance(task, dict) and about != task_id:
            passed[f"task {about}"] = {key: value for key, value in task.items() if value}
        for key, value in passed.items():
            if (pair := (f"**{short(key)}:**", render.prose(value))) not in shown:
                shown.add(pair)
                bullets.append(
                    Bullet(f"From {sender}, {pair[0]}", pair[1], rank + 0.5 + 2 * len(entries) * (not _urgent(key)))
                )
    return bullets


def task(task: Task, chain: list[str], max_history: int, handoff_notes: set[str], earlier: int = 0) -> Section:
    """`handoff_notes` are the notes that a handoff shows already. `earlier` events are missing from `task`."""
    bullets = [
        Bullet("**Task:**", f"{task['description']} {cite(task['task_id'])}", -3),
        Bullet("**Status:**", task["status"], -2),
    ]
    if chain:
        bullets.append(Bullet("**Chain:**" if len(chain) > 1 else "**Agent:**", " → ".join(chain), -1))
    history = task["history"][-max_history:] if max_history else []
    for at, event in enumerate(history):
        note = event["note"]
        if event is task["history"][0]:
            note = note.replace(f"Task started: {task['description']}", "Task started", 1)
        elif "event" in event:
            plain = f"Delegated from {event['from_agent']} to {event['to_agent']}"
            note = plain if note[len(plain) + 2 :] in handoff_notes else note
        bullets.append(Bullet(f"[{_when(event['timestamp'])}] {short(event['status'])}:", note, len(history) - at))
    return Section(TASK, bullets, earlier + len(task["history"]) - len(history))
