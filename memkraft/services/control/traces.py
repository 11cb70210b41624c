"""What is left of erased text outside the notes: in this machine's logs and bookmarks, and in the caches."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import partial
from typing import Any

from memkraft.errors import MemKraftError, warn
from memkraft.formats import context, names
from memkraft.services.core.forgotten import Forgotten
from memkraft.services.core.workspace import Workspace
from memkraft.store.bookmarks import Bookmarks

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def _tells_of(gone: Forgotten, key: str, record: dict[str, Any]) -> bool:
    """A bookmark has a conversation's id alone, or in the path of its transcript."""
    for text in [key, *context.strings(record), *record.get("to_do", ())]:
        ids = {text, *re.findall(_UUID, text), *text.split()[:1], *re.findall(r"([^/\\]+)\.jsonl?\b", text)}
        if any(gone.when("talk", name) for name in ids):
            return True
        if gone.when("file", text) or gone.when("scope", names.fold(text)) or gone.texts_in(text):
            return True
    return False


def drop_uses_of_absent(space: Workspace) -> None:
    """A merge may have renamed a file whose name had a forgotten string. A slug of that cannot be told again."""

    def is_absent(path: str) -> bool:
        return not any(os.path.lexists(space.absolute(place)) for place in (path, names.archived(path)))

    space.access.move(dict.fromkeys(filter(is_absent, space.access.uses())))


def clear_local(space: Workspace, gone: Forgotten) -> None:
    """What the hooks gave, and a snapshot of the page, hold excerpts that could not be told again. They go whole."""
    local = space.absolute(names.LOCAL)
    for name in (names.TOLD, names.SNAPSHOT):
        with suppress(FileNotFoundError):
            os.unlink(space.absolute(name))
    for entry in list(os.scandir(local)) if os.path.isdir(local) else ():
        if entry.is_dir() and entry.name != "scratch":
            Bookmarks(space.store.root, entry.name).drop_those(partial(_tells_of, gone))
    space.access.move({path: None for path in space.access.uses() if gone.when("file", path)})


def clear_caches(space: Workspace) -> None:
    """After the commit, so it can no longer fail the call."""
    try:
        with space.store.locked():
            space.store.forget_changes()
        space.index.scrub()
    except (OSError, MemKraftError) as error:
        warn(f"It is erased, but a cache may still hold it ({error}). Run `memkraft doctor --fix`.")
