"""What the adapters share: notes at exact paths in one subfolder, and writing from async code."""

from __future__ import annotations

import asyncio
import json
import os
import re
from bisect import bisect_right
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from memkraft import DamagedFileError, InvalidInputError, MemKraft, NotFoundError, limits
from memkraft.core import gate
from memkraft.errors import quoted, warn
from memkraft.markdown import frontmatter, names
from memkraft.markdown.document import conflict
from memkraft.memory import workspace
from memkraft.notes.files import own_folder
from memkraft.results import NoteSummary
from memkraft.text import secrets

T = TypeVar("T")
# The property for what must come back exactly. Search leaves it out, and redaction cannot break its structure.
EXACT = "exact"
# Only a text's first block is read as properties, so after this one the text can set none.
_EMPTY_FRONTMATTER = "---\n---\n"
_OPAQUE = "memkraft-opaque"
_CIPHERTEXT_FIELDS = ("encrypted_content", "encrypted_index")
_BASE64 = re.compile(r"(data:[\w/+.;=-]*;base64,)?[\w+/=-]++", re.ASCII)
_BLOB_CHARS = 1000
_JSON_SCALAR = re.compile(r'"(?:[^"\\]|\\.)*+"|[\w.+-]++')
_HEX = "#"
_PIECE_CHARS = 1000


def missing_framework(package: str) -> ImportError:
    return ImportError(f"This MemKraft adapter needs a recent {package}; run: pip install --upgrade {package}")


class Stored(NamedTuple):
    file: str
    body: str
    properties: dict[str, Any]

    def exact(self, **fields: type) -> dict[str, Any]:
        """The adapter's own data, which must have fields of these types."""
        data = restored(self.properties.get(EXACT))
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
        self.start = own_folder(workspace(memory)) + self.start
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
        text = gate.readable_text(workspace(self.memory), file)
        if text is None:
            return None
        if marked := conflict(text):
            warn(f"{file}:{marked.line}: {marked.message}.")
        parsed = frontmatter.parse(text)
        return Stored(file, parsed.body, parsed.properties)

    def write(self, file: str, body: str, properties: dict[str, Any]) -> None:
        """Call it inside a batch, which takes back a note that landed elsewhere."""
        text = _EMPTY_FRONTMATTER + body
        labelled = properties | self._scope
        written = self.memory.note_write(file, text, overwrite=True, **labelled)
        if written["file"] != file:
            raise InvalidInputError(
                f"{quoted(file)} is over 20 folders deep, or differs only in capitals from a path that exists; "
                "choose another path."
            )
        if written["redacted"]:  # a folder may have redaction off, and only the write tells
            labelled[EXACT] = protected(properties[EXACT])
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


def protected(value: Any, field: str = "") -> Any:
    """`value` without its secrets where it is JSON, and with opaque text in a form that redaction leaves alone."""
    if isinstance(value, dict):
        return {name: protected(part, name) for name, part in value.items()}
    if isinstance(value, list):
        return [protected(part, field) for part in value]
    if not isinstance(value, str) or not secrets.find(value):
        return value
    if _is_opaque(field, value):
        return {_OPAQUE: [_hidden(value[at : at + _PIECE_CHARS]) for at in range(0, len(value), _PIECE_CHARS)]}
    return _redacted(value) if _is_json(value) else value


def restored(value: Any) -> Any:
    if isinstance(value, dict) and list(value) == [_OPAQUE]:
        return "".join(bytes.fromhex(piece[1:]).decode() if piece[:1] == _HEX else piece for piece in value[_OPAQUE])
    if isinstance(value, dict):
        return {name: restored(part) for name, part in value.items()}
    return list(map(restored, value)) if isinstance(value, list) else value


def _is_opaque(field: str, text: str) -> bool:
    if field in _CIPHERTEXT_FIELDS:
        return True
    encoded = _BASE64.fullmatch(text)
    is_key = secrets.find(text)[0][0] == 0 or secrets.is_secret_pair(field, text)
    if not encoded or is_key:
        return False
    return bool(encoded[1]) or field.endswith("signature") or len(text) >= _BLOB_CHARS


def _hidden(piece: str) -> str:
    return _HEX + piece.encode().hex() if piece[0] == _HEX or secrets.find(piece) else piece


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def _redacted(text: str) -> str:
    """In JSON, only the strings and numbers that hold part of a secret change."""
    if not _is_json(text):
        return secrets.redact(text)[0]
    found = secrets.find(text)
    ends = [end for _, end, _ in found]

    def replace(scalar: re.Match[str]) -> str:
        at = bisect_right(ends, scalar.start())
        if at == len(found) or found[at][0] >= scalar.end():
            return scalar[0]
        value = json.loads(scalar[0])
        # If it is a secret only by what stands around it, all of it goes.
        has_own_secret = isinstance(value, str) and secrets.find(value)
        return json.dumps(_redacted(value) if has_own_secret else f"[REDACTED:{found[at][2]}]")

    return _JSON_SCALAR.sub(replace, text)
