"""The old package's facts, and its JSON channels, agents and tasks, as our timestamped lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from memkraft import limits
from memkraft.errors import DamagedFileError, quoted, warn
from memkraft.formats import entries, frontmatter, names, times
from memkraft.formats.context import UPDATED
from memkraft.formats.document import Document
from memkraft.formats.facts import FactLine, Sheet
from memkraft.formats.timeline import Fact
from memkraft.services.transfer.items import Plan, PlannedFile

# A task's entry: its time, status, note and attributes.
Event = tuple[int, str, str, dict[str, str]]


def facts(plan: Plan, source: str, text: str) -> tuple[str, ...]:
    """Lines that replay to the old package's answers.

    There, of the facts that cover a date the one recorded last won, and of equals the earlier line.
    So equals go in reverse, and an open fact overrides what was recorded before it (`op:replace`).
    """
    sheet = Sheet(text, plan.zone)
    stated = [fact for lines in sheet.by_key.values() for fact in lines if fact.recorded]
    _report_others(plan, source, sheet, {fact.line for fact in stated})
    lines: list[str] = []
    earlier: dict[str, Fact] = {}
    for fact in sorted(stated, key=lambda fact: (fact.learned, -fact.line)):
        rival = earlier.get(fact.key)
        if rival and rival.learned == fact.learned and rival.value != fact.value and _hides(fact, rival):
            warn(
                f"{source}:{fact.line}: this line and line {rival.line} were recorded in the same minute, and the "
                "old package answered with this one. That answer is kept; add the fact again if it is out of date."
            )
        with plan.reading(f"{source}:{fact.line}"):
            key = plan.guard.text("key", fact.key, limits.NAME_CHARS)
            value = plan.guard.text("value", fact.value, blank=True, key=key)
            recorded, since = (when.text if when else "" for when in (fact.recorded, fact.since))
            op = "replace" if rival and not fact.valid_to else ""
            lines.append(FactLine(key, value, recorded, since, fact.valid_to or "", op=op).line())
            earlier[fact.key] = fact
    return tuple(lines)


def _hides(fact: Fact, rival: Fact) -> bool:
    return fact.start <= rival.start and fact.end >= rival.end


def _report_others(plan: Plan, source: str, sheet: Sheet, stated: set[int]) -> None:
    problems = {problem.line: problem.message for problem in sheet.problems}
    parsed = frontmatter.parse(sheet.text)
    for number, line in enumerate(parsed.body.split("\n"), parsed.body_line + 1):
        if number in problems:
            plan.skip(f"{source}:{number}", f"{problems[number]}.")
        elif line.strip() and number not in stated and not line.lower().startswith("# entity:"):
            plan.skip(f"{source}:{number}", "Not a fact line; the old package ignored it too.", error=False)


def context(plan: Plan, source: str, kind: str, name: str, data: dict[str, Any], modified: int) -> PlannedFile:
    """`name` is the file's path under its folder, which is how the old package kept an id."""
    data = plan.guard.json(f"The {kind}", data)
    archived = kind == "task" and name.startswith("archive/") and data.get("task_id") != name
    name = plan.guard.name(f"The {kind}'s id", name.removeprefix("archive/") if archived else name)
    if kind == "task":
        lines, at = [], times.PAST
        for when, status, note, attributes in _task_events(plan, data, modified):
            at = max(when, at + 1)
            lines.append(entries.write(status, note, {"at": times.stamp(at), **attributes}))
    else:
        at = _instant(plan, data.pop(UPDATED, None), modified)
        # A microsecond apart, which keeps the keys in order; the last has the file's own time.
        stamps = [times.stamp(at - back) for back in reversed(range(len(data)))]
        lines = [entries.write(key, data[key], {"at": stamp}) for key, stamp in zip(data, stamps, strict=True)]
        lines = lines or [entries.write(UPDATED, "", {"at": times.stamp(at), "op": "unset"})]
    head = Document(entries.heading(kind.title(), name))
    return PlannedFile(source, names.context_path(kind, name), head, tuple(lines), modified, at if archived else None)


def _instant(plan: Plan, value: object, default: int) -> int:
    if value is None or value == "":
        return default
    when = times.read(value, plan.zone) if isinstance(value, str) else None
    if not when or not times.DAY < when.start < 2**57:
        raise DamagedFileError(f"{quoted(value)} is not a time; write it like 2026-03-01T09:30:00.")
    return when.start


def _text(record: dict[str, Any], key: str) -> str:
    value = record.get(key)
    return "" if value is None else value if isinstance(value, str) else entries.to_json(value)


def _task_events(plan: Plan, task: dict[str, Any], modified: int) -> Iterator[Event]:
    history = task.get("history", [])
    if not isinstance(history, list) or not all(isinstance(entry, dict) for entry in history):
        raise DamagedFileError("The task's history is not a list of objects; mend the file.")
    if not history and "description" not in task:
        raise DamagedFileError("The task has neither a description nor a history; mend the file.")
    opening = history[0] if history and _text(history[0], "note").startswith("Task started") else {}
    holders = _first_holders(task, history, _text(opening, "note"))
    at = _instant(plan, task.get("created") or (history and history[0].get("timestamp")) or None, modified)
    status = "active"
    yield at, status, _text(task, "description"), {"op": "start", "channel": _text(task, "channel_id"), **holders}
    for entry in history[bool(opening) :]:
        at, note = _instant(plan, entry.get("timestamp"), at), _text(entry, "note")
        if entry.get("event") == "delegation":
            holders = {"from": _text(entry, "from_agent"), "to": _text(entry, "to_agent")}
            note = note.removeprefix(f"Delegated from {holders['from']} to {holders['to']}").removeprefix(": ")
            yield at, "delegated", note, {"op": "delegate", **holders}
        else:
            status = _text(entry, "status") or status
            yield at, status, note, {}
    # The record can be ahead of its history, where someone edited it.
    if _text(task, "agent") not in ("", holders["to"]):
        yield at, "delegated", "", {"op": "delegate", "from": _text(task, "delegated_by"), "to": _text(task, "agent")}
    if _text(task, "status") not in ("", status):
        yield _instant(plan, task.get("completed"), at), _text(task, "status"), _text(task, "result_summary"), {}


def _first_holders(task: dict[str, Any], history: list[dict[str, Any]], opening: str) -> dict[str, str]:
    """Who gave the task to whom. A delegation overwrote both in the record, but its history still tells."""
    first = next((entry for entry in history if entry.get("event") == "delegation"), None)
    if first is None:
        return {"from": _text(task, "delegated_by"), "to": _text(task, "agent")}
    giver = re.fullmatch(r" \(delegated by (.+)\)", opening.removeprefix(f"Task started: {_text(task, 'description')}"))
    return {"from": giver[1] if giver else "", "to": _text(first, "from_agent")}
