"""Read a folder written by the `memkraft` package, versions 0.8 to 4.x."""

import os
import re
from collections.abc import Iterator
from typing import Any

from memkraft import limits
from memkraft.agents.format import UPDATED
from memkraft.decay.format import Decay
from memkraft.errors import DamagedFileError, InvalidInputError, quoted, warn
from memkraft.facts.format import FactLine, Sheet
from memkraft.facts.timeline import Fact
from memkraft.markdown import entries, frontmatter, names
from memkraft.markdown.document import Document
from memkraft.store import config
from memkraft.store.access import Use
from memkraft.store.folder import Folder, read_object
from memkraft.text import times
from memkraft.transfer import common
from memkraft.transfer.items import Plan, PlannedFile

_TOMBSTONES = ".memkraft/tombstones/"
_CONTEXT = re.compile(r"\.memkraft/(channel|agent|task)s/(.+)\.json")
_TIER_LINE = re.compile(r"(?im)^[ \t]*+(?:- )?\*\*Tier:(?:\*\*)? ?(core|recall|archival)\b")
_LIVE_NOTE = re.compile(r"\s*+# (.+) \(Live Note\)[ \t]*+$", re.MULTILINE)
# State that this MemKraft keeps outside the note.
_MOVED = ("decay_weight", "decay_count", "last_accessed", "access_count", "tombstoned", "tombstoned_at")
_MOST_COUNTED = 10_000
# A task's entry: its time, status, note and attributes.
Event = tuple[int, str, str, dict[str, str]]


def read(plan: Plan, root: str) -> None:
    folder = Folder(root)
    with plan.reading(config.PATH):
        settings = read_object(folder, config.PATH) or {}
        if {"format", "utc_offset"} <= settings.keys():
            plan.skip(root, "It is in the current format; use it with --dir, or export it and import that file.")
            return
    for path in common.counted(_files(plan, folder), plan.space, "read"):
        with plan.reading(path):
            _read_file(plan, folder, path)


def _files(plan: Plan, folder: Folder) -> list[str]:
    """The files to read, shorter names first: a.md was tombstoned before a.1.md."""

    def is_hidden(path: str) -> bool:
        return path.rpartition("/")[2].startswith(".") and path != ".memkraft"

    found = []
    for path, entry in folder.walk(skips=is_hidden):
        if isinstance(entry, OSError):
            plan.skip(path.rstrip("/") or ".", f"{entry.strerror}; check its permissions.")
        elif not entry.is_dir():
            found.append(path)
        elif entry.is_symlink() or is_hidden(path):
            plan.skip(path, "Hidden and linked folders are not read.", error=False)
    return sorted(found, key=lambda path: (path.split("/")[:-1], len(path), path))


def _read_file(plan: Plan, folder: Folder, path: str) -> None:
    context = _CONTEXT.fullmatch(path)
    is_note = path.lower().endswith(".md") and not re.search(r"(?:^|/)\.", path.removeprefix(_TOMBSTONES))
    if path in ("RESOLVER.md", "TEMPLATES.md"):
        plan.skip(path, "The old package's template; copy it by hand if you changed it.", error=False)
    elif not context and not is_note:
        plan.skip(path, "Not a note, fact file, channel, task or agent.", error=False)
    elif (document := folder.document(path)) is None:
        plan.skip(path, "Not a regular file.", error=False)
    else:
        modified = os.stat(folder.full(path)).st_mtime_ns // 1000
        if context:
            data = read_object(folder, path) or {}
            plan.add(_context_file(plan, path, context[1], context[2], data, modified))
        else:
            plan.add(_markdown(plan, folder, path, document, modified))


def _markdown(plan: Plan, folder: Folder, source: str, document: Document, modified: int) -> PlannedFile:
    parsed = frontmatter.parse(document.text)
    given, in_archive = parsed.folded, source.startswith(_TOMBSTONES)
    entity = entries.heading_name(parsed.body, "Entity")
    if names.kind_of(source) == "facts" or (in_archive and entity and "recorded:" in parsed.body):
        name = plan.guard.name("The entity", entity or names.stem(source))
        kept = plan.guard.json("The properties", {k: v for k, v in given.items() if k not in _MOVED})
        head = Document(frontmatter.block(kept) + entries.heading("Entity", names.tidy(name)))
        item = PlannedFile(source, names.facts_path(name), head, facts(plan, source, document.text))
    elif names.kind_of(source) != "note":
        raise InvalidInputError("Its folder is one that MemKraft manages; move the note to another folder.")
    else:
        path = plan.guard.name("The file's name", _origin(folder, source, parsed.body) if in_archive else source)
        item = PlannedFile(source, path, plan.note(_note(document, parsed, source), source))
    if in_archive or given.get("tombstoned") is True:
        return item._replace(modified=modified, buried=_instant(plan, given.get("tombstoned_at")) or modified)
    weight = min(_number(given, "decay_weight", 1), 1)
    steps, uses = (int(min(_number(given, key, 0), _MOST_COUNTED)) for key in ("decay_count", "access_count"))
    # Decay stamped last_accessed too, so without a count it was no access.
    last = _instant(plan, given.get("last_accessed"))
    return item._replace(
        modified=modified,
        decay=((item.path, Decay(weight, steps)),) if weight < 1 else (),
        use=Use(max(uses, 1), last) if last and (uses or not steps) else None,
    )


def _origin(folder: Folder, source: str, body: str) -> str:
    """The old package did not record where a tombstone came from, and restored it to inbox/."""
    first = re.sub(r"\.\d+\.md$", ".md", source)
    leaf = (first if folder.exists(first) else source).removeprefix(_TOMBSTONES)
    return f"{'live-notes' if _LIVE_NOTE.match(body) else 'inbox'}/{leaf}"


def _note(document: Document, parsed: frontmatter.Parsed, source: str) -> Document:
    given = parsed.folded
    changes: dict[str, Any] = {key: None for key in _MOVED if key in given and parsed.body_line}
    if not parsed.problems:
        if "tier" not in given and (line := _TIER_LINE.search(parsed.body)):
            changes["tier"] = line[1].lower()
        if "title" not in given and (live := _LIVE_NOTE.match(parsed.body)):
            changes["title"] = live[1]
    document = frontmatter.update(document, changes, source)
    emptied = changes and re.match(r"---[ \t]*\n---", document.text) and not parsed.body.startswith("---")
    return document.with_raw("".join(document.lines()[2:])) if emptied else document


def _instant(plan: Plan, value: object) -> int | None:
    when = times.read(frontmatter.one(value), plan.zone)
    return when.start if when else None


def _number(given: dict[str, Any], key: str, default: float) -> float:
    spelled = frontmatter.one(given.get(key))
    if spelled.lower() in ("", "none"):
        return default
    if not re.fullmatch(r"\d*\.?\d+(?:e-?\d+)?", spelled):
        raise DamagedFileError(f"{key} is {quoted(spelled)}; make it a number of 0 or more.")
    return float(spelled)


def facts(plan: Plan, source: str, text: str) -> tuple[str, ...]:
    """Lines that replay to the old package's answers.

    There, of the facts that cover a date the one recorded last won, and of equals the earlier line.
    So equals go in reverse, and an open fact overrides what was recorded before it (`op:replace`).
    """
    sheet = Sheet("", text, plan.zone)
    stated = [fact for lines in sheet.by_key.values() for fact in lines if fact.recorded]
    _report_others(plan, source, sheet, {fact.line for fact in stated})
    lines: list[str] = []
    earlier: dict[str, Fact] = {}
    for fact in sorted(stated, key=lambda fact: (fact.learned, -fact.line)):
        rival = earlier.get(fact.key)
        is_tie = rival and rival.learned == fact.learned and rival.value != fact.value
        if rival and is_tie and fact.start <= rival.start and fact.end >= rival.end:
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


def _report_others(plan: Plan, source: str, sheet: Sheet, stated: set[int]) -> None:
    problems = {problem.line: problem.message for problem in sheet.problems}
    parsed = frontmatter.parse(sheet.text)
    for number, line in enumerate(parsed.body.split("\n"), parsed.body_line + 1):
        if number in problems:
            plan.skip(f"{source}:{number}", f"{problems[number]}.")
        elif line.strip() and number not in stated and not line.lower().startswith("# entity:"):
            plan.skip(f"{source}:{number}", "Not a fact line; the old package ignored it too.", error=False)


def _context_file(plan: Plan, source: str, kind: str, name: str, data: dict[str, Any], modified: int) -> PlannedFile:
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
        at = _time_or(plan, data.pop(UPDATED, None), modified)
        # A microsecond apart, which keeps the keys in order; the last has the file's own time.
        stamps = [times.stamp(at - back) for back in reversed(range(len(data)))]
        lines = [entries.write(key, data[key], {"at": stamp}) for key, stamp in zip(data, stamps, strict=True)]
        lines = lines or [entries.write(UPDATED, "", {"at": times.stamp(at), "op": "unset"})]
    head = Document(entries.heading(kind.title(), name))
    return PlannedFile(source, names.context_path(kind, name), head, tuple(lines), modified, at if archived else None)


def _time_or(plan: Plan, value: object, default: int) -> int:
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
    at = _time_or(plan, task.get("created") or (history and history[0].get("timestamp")) or None, modified)
    status = "active"
    yield at, status, _text(task, "description"), {"op": "start", "channel": _text(task, "channel_id"), **holders}
    for entry in history[bool(opening) :]:
        at, note = _time_or(plan, entry.get("timestamp"), at), _text(entry, "note")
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
        yield _time_or(plan, task.get("completed"), at), _text(task, "status"), _text(task, "result_summary"), {}


def _first_holders(task: dict[str, Any], history: list[dict[str, Any]], opening: str) -> dict[str, str]:
    """Who gave the task to whom. A delegation overwrote both in the record, but its history still tells."""
    first = next((entry for entry in history if entry.get("event") == "delegation"), None)
    if first is None:
        return {"from": _text(task, "delegated_by"), "to": _text(task, "agent")}
    giver = re.fullmatch(r" \(delegated by (.+)\)", opening.removeprefix(f"Task started: {_text(task, 'description')}"))
    return {"from": giver[1] if giver else "", "to": _text(first, "from_agent")}
