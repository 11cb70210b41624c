"""A rule file's note follows that file for as long as nobody edits the note's text.

The note's `exact` property says which file it came from, with digests of that file and of the text as it came in.
"""

from __future__ import annotations

import os
from itertools import count
from pathlib import PureWindowsPath
from typing import Any

from memkraft.formats import frontmatter, names
from memkraft.formats.document import Document
from memkraft.services.core.workspace import Workspace
from memkraft.services.transfer.items import Origin, PlannedFile
from memkraft.store.edit import Edit

_MARK = "exact"


def place(space: Workspace, edit: Edit, item: PlannedFile, origin: Origin) -> tuple[str, str]:
    """The result and its detail, as the importer reports them."""
    digests = {"digest": names.digest(item.head.text), "text_digest": _text_digest(item.head)}
    note = frontmatter.update(item.head, {_MARK: {"imported_from": origin.file, **digests}}, item.path)
    apart = f"{item.path[:-3]}--{names.digest(origin.file)}.md"
    for path in (apart, item.path, *origin.former_paths):
        live = edit.document(path)
        stored = live or edit.document(names.archived(path))
        if stored and _is_from(_mark(stored), origin, digests["digest"]):
            break
    else:
        if not origin.has_rules:
            return "absent", item.path
        is_taken = edit.read(item.path) is not None or edit.read(names.archived(item.path)) is not None
        path = apart if is_taken else item.path
        edit.write(path, note)
        return "created", path
    mark = _mark(stored)
    if mark.get("digest") == digests["digest"] or (not mark and _text_digest(stored) == digests["text_digest"]):
        return "unchanged", path
    if not live:
        return "kept", f"{path} is tombstoned here; restore it to import into it."
    # An earlier release left no mark, but gave the note its file's time.
    is_edited = mark.get("text_digest") != _text_digest(live) if mark else _is_newer(space.absolute(path), item)
    if is_edited:
        return "kept", f"{path} has changes of its own, and was kept; delete it to import the file as it is now."
    if not mark:  # it may have been edited all the same
        free = (names.archived(path, number) for number in count(1))
        edit.write(next(other for other in free if edit.read(other) is None), live)
    given = frontmatter.parse(note.text).folded
    own = {key: value for key, value in frontmatter.parse(live.text).properties.items() if key.lower() not in given}
    edit.write(path, frontmatter.update(note, own, path))
    return "updated", path


def _text_digest(document: Document) -> str:
    return names.digest(frontmatter.parse(document.text).body.strip())


def _mark(document: Document) -> dict[str, Any]:
    mark = frontmatter.parse(document.text).folded.get(_MARK)
    return mark if isinstance(mark, dict) else {}


def _is_from(mark: dict[str, Any], origin: Origin, digest: str) -> bool:
    """Whether a note is this file's. Its project may have been moved, or cloned to another machine."""
    if not mark or mark.get("imported_from") == origin.file or mark.get("digest") == digest:
        return True
    other = str(mark.get("imported_from"))
    # This kind of path splits at either slash.
    return not os.path.exists(other) and PureWindowsPath(other).parts[-2:] == PureWindowsPath(origin.file).parts[-2:]


def _is_newer(file: str, item: PlannedFile) -> bool:
    return os.stat(file).st_mtime_ns // 1000 > (item.modified or 0)
