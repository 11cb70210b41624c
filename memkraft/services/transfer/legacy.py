"""Read a folder written by the `memkraft` package, versions 0.8 to 4.x."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from memkraft.disk.folder import Folder, read_object
from memkraft.errors import DamagedFileError, InvalidInputError, quoted
from memkraft.formats import entries, frontmatter, names, times
from memkraft.formats.decay_log import Decay
from memkraft.formats.document import Document
from memkraft.services.intake import common
from memkraft.services.transfer import legacy_lines
from memkraft.services.transfer.items import Plan, PlannedFile
from memkraft.store import config
from memkraft.store.access import Use

_TOMBSTONES = ".memkraft/tombstones/"
_CONTEXT = re.compile(r"\.memkraft/(channel|agent|task)s/(.+)\.json")
_TIER_LINE = re.compile(r"(?im)^[ \t]*+(?:- )?\*\*Tier:(?:\*\*)? ?(core|recall|archival)\b")
_LIVE_NOTE = re.compile(r"\s*+# (.+) \(Live Note\)[ \t]*+$", re.MULTILINE)
# State that this MemKraft keeps outside the note.
_MOVED = ("decay_weight", "decay_count", "last_accessed", "access_count", "tombstoned", "tombstoned_at")
_MOST_COUNTED = 10_000


def read(plan: Plan, root: str, progress: Callable[[int, int], None]) -> None:
    folder = Folder(root)
    with plan.reading(config.PATH):
        settings = read_object(folder, config.PATH) or {}
        if {"format", "utc_offset"} <= settings.keys():
            plan.skip(root, "It is in the current format; use it with --dir, or export it and import that file.")
            return
    for batch in common.batches(list(_files(plan, root)), progress):
        for path in batch:
            with plan.reading(path):
                _read_file(plan, folder, path)


def _files(plan: Plan, root: str) -> Iterator[str]:
    def relative(full: str) -> str:
        return os.path.relpath(full, root).replace(os.sep, "/")

    def unreadable(error: OSError) -> None:
        plan.skip(relative(error.filename), f"{error.strerror}; check its permissions.")

    for parent, folders, files in os.walk(root, onerror=unreadable):
        folders.sort()
        for name in list(folders):
            full = os.path.join(parent, name)
            if os.path.islink(full) or (name[0] == "." and relative(full) != ".memkraft"):
                plan.skip(relative(full), "Hidden and linked folders are not read.", error=False)
                folders.remove(name)
        # Shorter names first: a.md was tombstoned before a.1.md.
        yield from (relative(os.path.join(parent, name)) for name in sorted(files, key=lambda name: (len(name), name)))


def _read_file(plan: Plan, folder: Folder, path: str) -> None:
    context = _CONTEXT.fullmatch(path)
    is_note = path.lower().endswith(".md") and not re.search(r"(?:^|/)\.", path.removeprefix(_TOMBSTONES))
    if path in ("RESOLVER.md", "TEMPLATES.md"):
        plan.skip(path, "The old package's template; copy it by hand if you changed it.", error=False)
    elif path.startswith((".memkraft/links/", ".memkraft/index/")):
        plan.skip(path, "A cache; the index is rebuilt from the notes.", error=False)
    elif not context and not is_note:
        plan.skip(path, "Not a note, fact file, channel, task or agent.", error=False)
    elif (document := folder.document(path)) is None:
        plan.skip(path, "Not a regular file.", error=False)
    else:
        modified = os.stat(folder.full(path)).st_mtime_ns // 1000
        if context:
            data = read_object(folder, path) or {}
            plan.add(legacy_lines.context(plan, path, context[1], context[2], data, modified))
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
        item = PlannedFile(source, names.facts_path(name), head, legacy_lines.facts(plan, source, document.text))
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
