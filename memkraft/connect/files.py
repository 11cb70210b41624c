"""Reading the user's settings files, and replacing them without risk."""

import json
import os
import re
import shutil
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from memkraft.connect import json_edit
from memkraft.errors import DamagedFileError, StorageError
from memkraft.markdown.document import Document, decode
from memkraft.store import system
from memkraft.store.folder import write_file
from memkraft.talk.clients.known import CLIENTS


class Change(NamedTuple):
    """What `path` holds and should hold. A text that is left empty stands for no file."""

    what: str
    path: Path
    old: Document
    new: str
    preview: str = ""  # our part alone: the lines around it may hold other servers' tokens

    @property
    def action(self) -> str:
        if self.new == self.old.raw:
            return "keep"
        return "delete" if not self.new else "update" if self.old.raw else "create"


def read(path: Path) -> Document:
    try:
        return decode(path.read_bytes(), str(path))
    except FileNotFoundError:
        return Document()


def as_planned(changes: Sequence[Change], path: Path) -> Document:
    """What `path` will hold after `changes`. One file may take several of them."""
    earlier = [change for change in changes if os.path.realpath(change.path) == os.path.realpath(path)]
    return earlier[-1].old.with_raw(earlier[-1].new) if earlier else read(path)


def _one_for_each_file(changes: Sequence[Change]) -> list[Change]:
    merged: dict[str, Change] = {}
    for change in changes:
        target = os.path.realpath(change.path)
        merged[target] = merged.get(target, change)._replace(new=change.new)
    return [change for change in merged.values() if change.action != "keep"]


def damaged(path: Path, problem: str, line: int = 1) -> DamagedFileError:
    return DamagedFileError(f"{path}:{line}: {problem}; mend the file and run setup again. Nothing was changed.")


def parsed(path: Path, text: str) -> dict[str, Any]:
    language = path.suffix[1:].upper()
    # For a client that reads no comments, such a file is broken.
    if any(path.match(pattern) for client in CLIENTS.values() for pattern in client.commented_files):
        text = json_edit.plain(text)
    try:
        found = tomllib.loads(text) if language == "TOML" else json.loads(text if text.strip() else "{}")
    except (ValueError, RecursionError) as error:
        line = re.search(r"line (\d+)", str(error))
        raise damaged(path, f"not valid {language} ({error})", int(line[1]) if line else 1) from None
    if not isinstance(found, dict):
        raise damaged(path, "expected a JSON object")
    return found


def part(path: Path, holder: dict[str, Any], key: str, kind: type) -> Any:
    """The dict or list under `key`; an empty one if the key is not there."""
    if not isinstance(found := holder.get(key, kind()), kind):
        raise damaged(path, f"{key} should be {'a list' if kind is list else 'a table of names'}")
    return found


def spliced(document: Document, span: tuple[int, int] | None, block: str) -> str:
    """Put `block` in place of `span`, or at the end. Taking out a block that was added undoes that byte for byte."""
    text, newline = document.raw, document.newline
    if span is None:
        return text + (newline if text and block else "") + document.native(block)
    before, after = text[: span[0]], text[span[1] :]
    if not block and (not after or before.endswith(newline * 2)):
        before = before.removesuffix(newline)
    return before + document.native(block) + after


def apply(changes: Sequence[Change]) -> None:
    """Every file is written aside before any is replaced, so a full disk or a read-only file changes nothing."""
    staged: list[tuple[Change, Path, Path]] = []
    try:
        for change in _one_for_each_file(changes):
            target = Path(os.path.realpath(change.path))  # a link into a dotfiles repository stays a link
            staged.append((change, target, target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")))
            _stage(*staged[-1])
        for change, _, _ in staged:
            if read(change.path) != change.old:
                raise StorageError(f"{change.path} changed meanwhile; run setup again. Nothing was changed.")
        for change, target, aside in staged:
            if change.action == "delete" and not change.path.is_symlink():
                target.unlink()
            else:
                system.replace(str(aside), str(target))
    finally:
        for _, _, aside in staged:
            with suppress(OSError):
                aside.unlink()


def _stage(change: Change, target: Path, aside: Path) -> None:
    if target.exists() and not os.access(target, os.W_OK):
        raise StorageError(f"{change.path} is read-only; make it writable and run setup again. Nothing was changed.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # Settings can hold other servers' tokens, so the copy is private until it gets the file's own mode.
    aside.touch(0o600 if target.exists() else 0o666, exist_ok=False)
    text = change.new or ("{}\n" if change.path.suffix.startswith(".json") else "")
    write_file(str(aside), change.old.with_raw(text).encode(), flags=0)
    if target.exists():
        shutil.copymode(target, aside)
