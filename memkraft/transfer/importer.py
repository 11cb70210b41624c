"""Bring planned files into the folder. Nothing that was written here is lost, so an import can be run again."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any, BinaryIO

from memkraft.control import projects
from memkraft.core import Guard, Transaction, Workspace, transaction
from memkraft.decay import format as decay_log
from memkraft.decay.format import Decay
from memkraft.errors import DamagedFileError, InvalidInputError, NotFoundError, quoted
from memkraft.facts.format import FactLine, Sheet
from memkraft.facts.timeline import Fact
from memkraft.markdown import names
from memkraft.markdown.document import Document
from memkraft.results import Imported
from memkraft.store.edit import Edit
from memkraft.store.folder import reporting
from memkraft.text import json_stream
from memkraft.transfer import export, instructions, legacy
from memkraft.transfer.graph import Graph
from memkraft.transfer.items import Plan, PlannedFile

# A larger plan goes to a temporary file.
_SPOOL_BYTES = 8 << 20


def run(space: Workspace, source: str | bytes | BinaryIO, scope: str | None, *, dry_run: bool) -> Imported:
    """`source` is the path of a folder or file, or the content of a file, or standard input."""
    space.rights.check_person("import")  # a record names its own path, and may set a channel's members
    if scope is None and isinstance(source, str) and (project := instructions.project_of(source)):
        scope = projects.scope_of(space, project, dry_run=dry_run)
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        plan = Plan(space, Guard(space).optional_scope(scope), spool)
        with reporting("import", source if isinstance(source, str) else "standard input"):
            _read(plan, source)
        return _carry_out(space, plan, dry_run=dry_run)


def _carry_out(space: Workspace, plan: Plan, *, dry_run: bool) -> Imported:
    done: Imported = {
        "dry_run": dry_run,
        "created": [],
        "updated": [],
        "unchanged": 0,
        "redacted": plan.guard.redacted(),
        "skipped": plan.skipped,
    }
    placed = 0
    for batch in plan.batches():
        with transaction.rehearsal(space) if dry_run else nullcontext():
            outcomes = transaction.run(space, _place_all, batch)
        for item, result, detail in outcomes:
            if result in ("kept", "refused"):
                plan.skip(item.source, detail, error=result == "refused")
            elif result == "unchanged":
                done["unchanged"] += 1
            elif result != "absent":
                done["created" if result == "created" else "updated"].append(detail)
        placed += len(batch)
        if len(batch) < plan.count:
            space.progress("imported", placed, plan.count)
    return done


def _read(plan: Plan, source: str | bytes | BinaryIO) -> None:
    root = plan.space.store.root
    if not isinstance(source, str):
        _read_records(plan, "standard input", io.BytesIO(source) if isinstance(source, bytes) else source)
    elif not os.path.exists(source):
        raise NotFoundError(f"There is no file or folder {source}; check the path.")
    elif Path(root).resolve().is_relative_to(Path(source).resolve()):
        raise InvalidInputError(
            f"The memory folder {root} is, or is inside, the source, which an import never changes; "
            "pass --dir with a new folder."
        )
    elif instructions.holds_rules(source):
        instructions.read_rules(plan, source)
    elif instructions.is_auto_memory(source):
        instructions.read_auto_memory(plan, source)
    elif os.path.isdir(source):
        legacy.read(plan, source)
    else:
        with open(source, "rb") as file:
            _read_records(plan, source, file)


def _place_all(tx: Transaction, items: list[PlannedFile]) -> list[tuple[PlannedFile, str, str]]:
    """Each item with its result: created, updated or unchanged, and the path; or kept or refused, and the reason.

    The result is absent for a rule file that has no rules and no note.
    """
    space, edit, outcomes = tx.space, tx.edit, []
    for item in items:
        try:
            placed = instructions.place(edit, item, item.origin) if item.origin else _place(space, edit, item)
        except (InvalidInputError, DamagedFileError) as error:
            placed = "refused", str(error)
        outcomes.append((item, *placed))
    if events := [line for item, result, _ in outcomes if result == "created" for line in _events(space, item)]:
        edit.write(decay_log.PATH, (edit.document(decay_log.PATH) or Document()).append("".join(events)))
    tx.afterwards += [partial(_keep_times, space, item, path) for item, result, path in outcomes if result == "created"]
    return outcomes


def _place(space: Workspace, edit: Edit, item: PlannedFile) -> tuple[str, str]:
    archive = list(takewhile(space.exists, (names.archived(item.path, n) for n in count(1))))
    stored = {path: document for path in (item.path, *archive) if (document := edit.document(path)) is not None}
    missing = {path: _missing(space, item, document) for path, document in stored.items()}
    # It may have been tombstoned or restored here since the last import.
    if same := next((path for path, lines in missing.items() if lines == []), None):
        return "unchanged", same
    if item.buried is not None or not stored:
        path = item.path if item.buried is None else names.archived(item.path, len(archive) + 1)
        edit.write(path, item.document)
        return "created", path
    if item.path not in stored:
        return "kept", f"{item.path} is tombstoned here; restore it to import into it."
    if not (lines := missing[item.path]):
        return "kept", f"{item.path} is here already, with other content, and was kept."
    edit.write(item.path, stored[item.path].append("".join(lines)))
    return "updated", item.path


def _missing(space: Workspace, item: PlannedFile, stored: Document) -> list[str] | None:
    """The entries that `stored` lacks; None if it is another file that they cannot be added to."""
    kind = names.kind_of(item.path)
    if kind == "facts":
        return list(_missing_facts(space, item, stored))
    if not item.entries:
        return [] if stored.text.startswith(item.head.text) and (item.head.raw or not stored.raw) else None
    past = [space.document(path) or Document() for path in space.past_files(item.path) if kind != "note"]
    lines = {line for document in (stored, *past) for line in document.text.split("\n")}
    lacking = [entry for entry in item.entries if not lines.issuperset(entry[:-1].split("\n"))]
    # A task with another start is another task.
    return None if kind == "task" and item.entries[0] in lacking else lacking


def _missing_facts(space: Workspace, item: PlannedFile, stored: Document) -> Iterator[str]:
    def claim(fact: Fact) -> tuple[object, ...]:
        return fact.key, fact.value, fact.start, fact.end, fact.learned, fact.op in ("retract", "restore")

    ours = [fact for facts in Sheet(item.path, stored.text, space.zone).by_key.values() for fact in facts]
    known, ended = set(map(claim, ours)), {claim(fact)[:4] for fact in ours if fact.op == "end"}
    still_open = {claim(fact)[:3]: fact for fact in ours if not fact.valid_to and fact.op in ("", "replace")}
    sheet = Sheet(item.path, "".join(item.entries), space.zone)
    theirs = sorted((fact for facts in sheet.by_key.values() for fact in facts), key=lambda fact: fact.line)
    for fact in theirs:
        if not fact.valid_to:
            still_open.pop(claim(fact)[:3], None)
    for fact in theirs:
        if claim(fact) in known or claim(fact)[:4] in ended:
            continue
        if fact.valid_to and (opened := still_open.get(claim(fact)[:3])):
            # The old package ends a fact by rewriting its line, which an earlier import took while it was open.
            recorded = max(fact, opened, key=lambda other: other.learned).recorded
            since = fact.since.text if fact.since else ""
            yield FactLine(
                fact.key, fact.value, recorded.text if recorded else "", since, fact.valid_to, op="end"
            ).line()
        else:
            yield item.entries[fact.line - 1]


def _events(space: Workspace, item: PlannedFile) -> Iterator[str]:
    """Decay events that replay to the item's weight and count."""
    if item.buried is not None:
        yield decay_log.line(item.buried, "tombstone", item.path)
    now = space.clock()
    for target, wanted in item.decay:
        reached, steps = Decay(), max(wanted.steps, 1)
        for step in range(steps):
            # Each rate is worked out from the weight so far, so that rounding does not add up.
            ratio = (wanted.weight / reached.weight) ** (1 / (steps - step)) if reached.weight else 0.5
            rate = min(max(round(1 - ratio, 9), 1e-9), 1 - 1e-9)
            reached = reached.after(rate)
            yield decay_log.line(now - steps + step, "decay", target, rate=rate)


def _keep_times(space: Workspace, item: PlannedFile, path: str) -> None:
    """A note's age runs from its last change or access, and moving house is neither."""
    if item.modified is not None:
        with suppress(OSError, OverflowError):
            os.utime(space.absolute(path), ns=(item.modified * 1000, item.modified * 1000))
    if item.use:
        space.access.record([path] * item.use.times, item.use.last)


def _records(plan: Plan, name: str, file: BinaryIO) -> Iterator[tuple[str, Any]]:
    """Each record of a JSON list or of JSON lines, after the name of its place. Damage is reported to `plan`."""
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    if not (start := buffered.peek()).strip():
        plan.skip(name, "It is empty.", error=False)
    text = io.TextIOWrapper(buffered, "utf-8-sig")
    try:
        for line, value in json_stream.values(text.read, is_list=json_stream.opens_a_list(start)):
            match value:
                case json_stream.Damage(reason):
                    plan.skip(f"{name}:{line}", f"Not valid JSON ({reason}); mend it, and import the file again.")
                case {"entities": list(entities), "relations": list(relations)}:  # from the server's `read_graph`
                    tagged = [*(("entity", one) for one in entities), *(("relation", one) for one in relations)]
                    yield from ((name, one | {"type": kind} if isinstance(one, dict) else one) for kind, one in tagged)
                case _:
                    yield f"{name}:{line}", value
    except UnicodeDecodeError:
        raise DamagedFileError(f"{name} is not valid UTF-8; save the file again as UTF-8.", code="encoding") from None
    finally:
        text.detach().detach()


def _read_records(plan: Plan, name: str, file: BinaryIO) -> None:
    graph, is_known = Graph(plan), False
    for source, record in _records(plan, name, file):
        with plan.reading(source):
            kind = record.get("type") if isinstance(record, dict) else None
            is_known = is_known or kind in ("entity", "relation", *export.TYPES)
            if kind == "entity":
                graph.add_entity(source, record)
            elif kind == "relation":
                graph.add_relation(source, record)
            elif kind in export.TYPES:
                if item := plan.without_forgotten(export.item(plan, source, record)):
                    plan.add(item)
                else:
                    plan.skip(source, "It holds something that was forgotten in this folder.", error=False)
            else:
                raise InvalidInputError(
                    f"The type is {quoted(kind)}; expected an object whose type is entity or relation, "
                    "or a line that `memkraft export` wrote."
                )
    if not is_known and (errors := [one for one in plan.skipped if one["error"]]):
        raise InvalidInputError(
            f"{name} is no MemKraft export, MCP memory server's file or rule file, so nothing was imported. For chats, "
            f"use `memkraft capture conversations`; for other text, `memkraft ingest`. {errors[0]['source']}: "
            f"{errors[0]['reason']}",
            code="unknown_kind",
        )
    graph.finish()
