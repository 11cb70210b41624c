"""The folder as JSON records, one for each file, and the way back."""

import json
import os
from collections.abc import Iterator
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import Any

from memkraft import agents, limits, upkeep
from memkraft.agents import format as context
from memkraft.core import Workspace, resolve
from memkraft.core.gate import ANY_STATE, read
from memkraft.decay.format import Decay
from memkraft.errors import DamagedFileError, InvalidInputError, NotFoundError, StorageError, quoted, warn
from memkraft.facts import sheets
from memkraft.facts.format import Ledger, Sheet
from memkraft.index.rows import Filter, Order, Row
from memkraft.markdown import entries, frontmatter, ignore, names
from memkraft.markdown.document import Document
from memkraft.results import Exported
from memkraft.store.folder import replacing, reporting
from memkraft.text import times
from memkraft.transfer import common
from memkraft.transfer.items import Plan, PlannedFile

TYPES = ("note", "memory", "facts", *names.CONTEXT)
_MOST_STEPS = 10_000


def records(space: Workspace, scope: object, *, private: bool) -> Iterator[dict[str, Any]]:
    """Every file as it was at one moment, tombstones included. `scope` leaves out the other scopes.

    The files that stay out of git are left out too, unless `private` asks for them.
    """
    if not os.path.isdir(space.store.root):  # or a mistyped --dir would pass for an empty backup
        raise NotFoundError(f"There is no memory folder at {space.store.root}; pass its path with --dir.")
    scopes = space.rights.scopes_to_read(scope)
    # Read under the lock and handed out after it, so that a slow pipe holds up no writer.
    with space.store.frozen():
        space.index.expire()
        rows, scopes = read(space, lambda gate: (gate.rows(Filter(), Order.PATH), gate.scopes), scopes, ANY_STATE)
        if closed := space.index.closed_folders:
            raise StorageError(f"{closed[0]} cannot be read, so the export would be incomplete; check its permissions.")
        kept = [row for row in rows if private or not names.is_private(row.path)]
        in_batches = common.batches(kept, partial(space.progress, "read"))
        files = [(row, _readable(space, row, scopes)) for batch in in_batches for row in batch]
        state = space.decay
    if left_out := len(rows) - len(kept):
        warn(
            f"Left out the private conversations and notes ({left_out:,}); for a backup, add --private or private=True."
        )
    decayed: dict[str, list[dict[str, Any]]] = {}
    for key, decay in state.weights.items():
        path = key if key.lower().endswith(".md") else key.rpartition("#")[0]
        decayed.setdefault(path, []).append({"id": key, "weight": decay.weight, "count": decay.steps})
    for row, document in files:
        if document:
            path, changed = names.unarchived(row.path), times.stamp(space.updated(row))
            yield _described(space, row, document.text) | {
                "decay": decayed.get(row.path, []), "updated_at": changed,
                "tombstoned_at": state.tombstoned.get(path, changed) if path != row.path else None,
                "content": document.raw,
            }  # fmt: skip


def lines(space: Workspace, scope: object, *, private: bool) -> Iterator[str]:
    # Escaped, the Unicode line separators cannot be taken for the end of a record.
    breaks = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    for record in records(space, scope, private=private):
        yield json.dumps(record, ensure_ascii=False).translate(breaks) + "\n"


def to_file(space: Workspace, file: str, scope: object, *, private: bool) -> Exported:
    """An earlier export stays whole until the new one is."""
    target, root = Path(file).resolve(), Path(space.store.root).resolve()
    if target.is_relative_to(root / ".memkraft") or (target.is_relative_to(root) and target.suffix.lower() == ".md"):
        raise InvalidInputError(f"{target} is part of the memory; export to another file, such as memory.jsonl.")
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise InvalidInputError(f"Cannot write {target}; name a regular file in a folder that exists, or - to print.")
    if private:
        upkeep.initialise.keep_out_of_git(str(target))
    count = 0
    with reporting("write", str(target)), replacing(str(target), mode=0o600) as output:
        for line in lines(space, scope, private=private):
            output.write(line.encode())
            count += 1
    return {"file": str(target), "records": count}


def _readable(space: Workspace, row: Row, scopes: tuple[str, ...]) -> Document | None:
    try:
        document = space.document(row.path)
        if document and scopes and names.kind_of(names.unarchived(row.path)) == "agent":
            return _within(row.path, document, scopes)
        return _with_past(space, row.path, document) if document else None
    except (DamagedFileError, StorageError) as error:
        warn(f"Left out of the export: {error}")
        return None


def _within(path: str, document: Document, scopes: tuple[str, ...]) -> Document:
    """An agent's file without the entries of other scopes, which release 0.3.0 kept in it."""
    lines = document.lines()
    events = context.parse(document.text, path).events
    hidden = {lines[event.line - 1] for event in events if event.scope and event.scope not in scopes}
    return document.with_raw("".join(line for line in lines if line not in hidden))


def _with_past(space: Workspace, path: str, document: Document) -> Document:
    """A task's history is part of its record, so the lines that have left its file go back in."""
    if names.kind_of(names.unarchived(path)) != "task":
        return document
    present, past = set(document.text.split("\n")), dict[str, None]()
    for part in agents.logs.past_parts(space, path, context.parse(document.text, path)):
        lines = (space.document(part.path) or Document()).text.split("\n")
        past |= dict.fromkeys(line + "\n" for line in lines if line and line not in present)
    return document.append("".join(past)) if past else document


def _described(space: Workspace, row: Row, text: str) -> dict[str, Any]:
    path, name = names.unarchived(row.path), resolve.id_of(row)
    kind = "memory" if name != path else names.kind_of(path)
    record: dict[str, Any] = {"type": kind, "id": name, "file": path, "tier": row.tier, "scope": row.scope}
    if kind == "facts":
        return record | {"facts": sheets.Reader(space, Ledger([Sheet(path, text, space.zone)])).history(None)}
    if kind in names.CONTEXT:
        log, exact = context.parse(text, path), row.details.get("id", names.stem(path))
        return record | {"name": exact, "data": context.task(log, exact) if kind == "task" else context.state(log)}
    parsed = frontmatter.parse(text)
    record |= {"status": row.status, "trust": row.trust}
    return record | {"properties": parsed.properties, "text": parsed.body.strip()}


def item(plan: Plan, source: str, record: dict[str, Any]) -> PlannedFile:
    """The file that an exported record stands for."""
    path = plan.guard.name("file", record.get("file"))
    if ignore.Ignore().hides(path) or path.startswith(names.ARCHIVE):
        raise InvalidInputError(f"file cannot be {quoted(path)}; it must be a .md file outside any dot-folder.")
    document = Document(limits.text("content", record.get("content"), limits.FILE_BYTES, blank=True))
    if names.kind_of(path) == "note":
        head, lines = plan.note(document, path), []
    else:
        lines = [_screened(plan, line) for line in document.text.rstrip("\n").split("\n")]
        start = next((at for at, line in enumerate(lines) if line.rstrip().endswith("-->")), len(lines))
        head, lines = Document("".join(lines[:start])), lines[start:]
    changed, buried = (times.argument(key, record.get(key), UTC) for key in ("updated_at", "tombstoned_at"))
    decay = tuple(_decay(path, record.get("decay") or []))
    return PlannedFile(source, path, head, tuple(lines), changed and changed.start, buried and buried.start, decay)


def _screened(plan: Plan, line: str) -> str:
    """A value is checked on its own, as it was when written: its key may be what marks it as a secret."""
    try:
        entry = entries.read(line)
    except ValueError:
        entry = None
    if entry is None or not entry.attributes:
        return plan.guard.body("A line", line, blank=True) + "\n"
    given = [{entry.key: entry.value}, entry.attributes]
    pair, attributes = cleaned = [plan.guard.json("A line", part) for part in given]
    if cleaned == given:
        return line + "\n"
    key, value = pair.popitem()
    return entries.write(key, value, {name: text or True for name, text in attributes.items()})


def _decay(path: str, given: object) -> Iterator[tuple[str, Decay]]:
    for entry in given if isinstance(given, list) else [given]:
        match entry:
            case {"id": str(key), "weight": float(weight) | int(weight), "count": int(count)} if (
                key.startswith(path) and 0 <= weight <= 1
            ):
                yield key, Decay(weight, min(count, _MOST_STEPS))
            case _:
                raise InvalidInputError(f"decay cannot hold {quoted(entry)}; give an id, a weight and a count.")
