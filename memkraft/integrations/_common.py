"""What the adapters share: notes at exact paths in one subfolder, and writing from async code."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from memkraft import DamagedFileError, InvalidInputError, MemKraft, NotFoundError, limits
from memkraft.errors import quoted, warn
from memkraft.facade import workspace
from memkraft.formats import frontmatter, names
from memkraft.formats.document import conflict
from memkraft.integrations import _exact
from memkraft.results import NoteSummary

T = TypeVar("T")
# The property for what must come back exactly. Search leaves it out, and redaction cannot break its structure.
EXACT = "exact"
# Only a text's first block is read as properties, so after this one the text can set none.
_EMPTY_FRONTMATTER = "---\n---\n"


def missing_framework(package: str) -> ImportError:
    return ImportError(f"This MemKraft adapter needs a recent {package}; run: pip install --upgrade {package}")


class Stored(NamedTuple):
    file: str
    body: str
    properties: dict[str, Any]

    def exact(self, **fields: type) -> dict[str, Any]:
        """The adapter's own data, which must have fields of these types."""
        data = _exact.restored(self.properties.get(EXACT))
        if isinstance(data, dict) and all(isinstance(data.get(name), kind) for name, kind in fields.items()):
            return data
        raise DamagedFileError(f"{self.file}: the property {EXACT} must hold {', '.join(fields)}; mend the file.")


class Subfolder:
    """The notes under one folder. A file here means only that file, never a note with a similar name."""

    def __init__(self, memory: MemKraft, folder: str, scope: str | None) -> None:
        self.memory = memory
        self.start = limits.name("folder", folder).removesuffix("/") + "/"
        if names.note_path(self.start + "x") != (self.start + "x.md", True):
            raise limits.refusal("folder", f"cannot be {quoted(folder)}; pass a plain path inside the memory.")
        self._scope = {} if limits.optional_name("scope", scope) in (None, "*") else {"scope": scope}

    def notes(self, below: str = "") -> list[NoteSummary]:
        return self.memory.note_list(folder=self.start + below)

    def read(self, file: str) -> Stored | None:
        """Counts as an access, so that what is in use does not decay."""
        try:
            note = self.memory.note_read(file)
        except (NotFoundError, InvalidInputError):
            return self.peek(file)  # tells a missing file from one that is refused
        return Stored(file, note["body"], note["properties"]) if note["file"] == file else None

    def peek(self, file: str) -> Stored | None:
        text = workspace(self.memory).readable_text(file)
        if text is None:
            return None
        if marked := conflict(text):
            warn(f"{file}:{marked.line}: {marked.message}.")
        parsed = frontmatter.parse(text)
        return Stored(file, parsed.body, parsed.properties)

    def write(self, file: str, body: str, properties: dict[str, Any]) -> None:
        """Call it inside a batch, which takes back a note that landed elsewhere."""
        text = _EMPTY_FRONTMATTER + body
        labelled = self._scope | properties
        written = self.memory.note_write(file, text, overwrite=True, **labelled)
        if written["file"] != file:
            raise InvalidInputError(
                f"{quoted(file)} is over 20 folders deep, or differs only in capitals from a path that exists; "
                "choose another path."
            )
        if written["redacted"]:  # a folder may have redaction off, and only the write tells
            labelled[EXACT] = _exact.protected(properties[EXACT])
            self.memory.note_write(file, text, overwrite=True, **labelled)


@lru_cache(maxsize=64)
def _writer(root: str, process: int) -> ThreadPoolExecutor:
    """A thread does not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(1, "memkraft-writer")


async def in_writer_thread(memory: MemKraft, write: Callable[..., T], *args: object) -> T:
    """Run a folder's writes in the order given, so that a cancelled one cannot land on top of a later one.

    Writes that wait for the lock also leave the loop's own threads free for reads.
    """
    writer = _writer(workspace(memory).store.root, os.getpid())
    return await asyncio.get_running_loop().run_in_executor(writer, copy_context().run, write, *args)
