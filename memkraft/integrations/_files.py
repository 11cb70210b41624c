"""A tree of text files, kept as notes. Any path and any text come back as they were given."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import Any

from memkraft import InvalidInputError, MemKraft, NotFoundError, limits
from memkraft.core.guard import refuse_secret
from memkraft.errors import quoted
from memkraft.integrations._common import EXACT, Stored, Subfolder
from memkraft.markdown import names

ROOT = "/memories"
Parts = tuple[str, ...]


def parts_of(path: str) -> Parts:
    parts = tuple(part for part in limits.name("path", path).split("/") if part not in ("", "."))
    if not path.startswith("/") or parts[:1] != (ROOT[1:],) or ".." in parts:
        raise InvalidInputError(f"The path must lie under {ROOT} and hold no '..', unlike {quoted(path)}.")
    return parts[1:]


def shown(parts: Parts) -> str:
    return "/".join((ROOT, *parts))


def _folder_of(parts: Parts) -> str:
    # A "/" makes id_file add a hash: a folder named like a note would take that note's place.
    return "".join(names.id_file(part + "/" if part.endswith(".md") else part) + "/" for part in parts)


@lru_cache(maxsize=4096)
def _note_of(parts: Parts) -> str:
    """`a.md` is kept as it is, and `a.txt` as `a.txt.md`. So `a` and `a.txt.md` need a hash."""
    name = parts[-1]
    stem = name.removesuffix(".md")
    is_usual = name.endswith(".md") != ("." in stem)
    return _folder_of(parts[:-1]) + names.id_file(stem if is_usual else name + "/") + ".md"


def _to_body(text: str) -> str:
    """A note ends in a newline, reads CRLF as LF, and may hold no git conflict. One added character keeps each."""
    spaced = re.sub(r"(?m)^(?= *+<{7})", " ", text + "\n")
    return re.sub(r"\r(?= *+\n)", "\r ", spaced)


def _to_text(body: str) -> str:
    if "<<<<<<<" in body:
        body = re.sub(r"(?m)^ (?= *+<{7})", "", body)
    return re.sub(r"\r (?= *+\n)", "\r", body).removesuffix("\n")


class Files:
    """A directory exists for as long as it holds a file."""

    def __init__(self, memory: MemKraft, folder: str, scope: str | None) -> None:
        self._memory = memory
        self._notes = Subfolder(memory, folder, scope)

    def _file(self, parts: Parts) -> str:
        return self._notes.start + _note_of(parts)

    def _parts_of_note(self, file: str) -> Parts | None:
        """None for a note that a person has put here under a name that no path leads to."""
        inside = file.removeprefix(self._notes.start)
        if "--" not in inside:
            *folders, stem = inside[:-3].split("/")
            parts = (*folders, stem if "." in stem else stem + ".md")
        elif (note := self._notes.peek(file)) and EXACT in note.properties:
            parts = parts_of(note.exact(path=str)["path"])
        else:
            return None
        return parts if parts and _note_of(parts) == inside else None

    def _note(self, parts: Parts) -> Stored | None:
        return self._notes.peek(self._file(parts)) if parts else None

    def below(self, parts: Parts) -> dict[Parts, str]:
        """Each file under a directory, with its note's absolute path."""
        notes = self._notes.notes(_folder_of(parts))
        return {found: note["path"] for note in notes if (found := self._parts_of_note(note["file"]))}

    def read(self, parts: Parts) -> str | None:
        note = self._notes.read(self._file(parts)) if parts else None
        return _to_text(note.body) if note else None

    def to_edit(self, parts: Parts) -> str:
        if not (note := self._note(parts)):
            raise NotFoundError(f"The file {shown(parts)} does not exist. View {ROOT} to see the files.")
        return _to_text(note.body)

    def write(self, parts: Parts, text: str, properties: dict[str, Any] | None = None) -> None:
        self._notes.write(self._file(parts), _to_body(text), (properties or {}) | {EXACT: {"path": shown(parts)}})

    def check_free(self, parts: Parts) -> None:
        refuse_secret("The path", shown(parts))
        may_be_directory = os.path.isdir(self._memory.base_dir / self._notes.start / _folder_of(parts))
        if not parts or self._note(parts) or (may_be_directory and self.below(parts)):
            raise InvalidInputError(f"{shown(parts)} already exists. Edit it, delete it first, or choose another path.")
        for end in range(1, len(parts)):
            if self._note(parts[:end]):
                raise InvalidInputError(f"{shown(parts[:end])} is a file, so nothing can be put under it.")

    def _file_or_below(self, parts: Parts) -> list[Parts]:
        if not parts:
            raise InvalidInputError(f"{ROOT} itself cannot be deleted or renamed; name something in it.")
        found = [parts] if self._note(parts) else list(self.below(parts))
        if not found:
            raise NotFoundError(f"The path {shown(parts)} does not exist. View {ROOT} to see the files.")
        return found

    def delete(self, parts: Parts) -> None:
        for file in self._file_or_below(parts):
            self._memory.decay_tombstone(self._file(file))

    def move(self, old: Parts, new: Parts) -> None:
        """A copy and a tombstone, since `note_rename` would rewrite links in notes outside the subfolder."""
        files = self._file_or_below(old)
        self.check_free(new)
        if new[: len(old)] == old:
            raise InvalidInputError(f"{shown(old)} cannot be moved into itself.")
        for file in files:
            if note := self._note(file):
                self.write(new + file[len(old) :], _to_text(note.body), note.properties)
                self._memory.decay_tombstone(note.file)
