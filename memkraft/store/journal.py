"""Apply a set of file changes whole or not at all. The caller holds the folder's lock.

New contents are flushed to a scratch folder and each old file is kept there under a hard link. With
more than one file, a journal lists them until all are in place. Undoing takes only renames, so it
works on a full disk, and after a kill the next holder of the lock does it.
"""

import json
import os
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import islice
from typing import NamedTuple

from memkraft.errors import MemKraftError, warn
from memkraft.markdown.names import LOCAL
from memkraft.store import system
from memkraft.store.folder import Folder, make_folders, read_file, write_file

SCRATCH = f"{LOCAL}/scratch"
JOURNAL = f"{SCRATCH}/journal"
_EDITOR_SECONDS = 0.5


class Change(NamedTuple):
    """One file's new content, and the `old` one that the edit was based on. None means no file."""

    path: str
    old: bytes | None
    new: bytes | None
    mode: int | None = None


class _Step(NamedTuple):
    """A change as the journal lists it."""

    path: str
    creates: bool
    check: list[int] | None  # of the new content
    name: str  # of its scratch files


class EditedMeanwhileError(Exception):
    """Someone who takes no lock, such as an editor, changed a file after we read it."""


def _check(data: bytes | None) -> list[int] | None:
    return None if data is None else [len(data), zlib.crc32(data)]


def _content(full: str) -> bytes | None:
    found = read_file(full, full, any_size=True)
    return found[0] if found else None


class Replacement:
    """One set of changes. Its scratch files have names of their own, so no other writer's can pass for them."""

    def __init__(self, folder: Folder, changes: list[Change]) -> None:
        self._folder, self._changes = folder, changes
        self._scratch = folder.full(SCRATCH)
        self._targets = [folder.full(change.path) for change in changes]
        token = os.urandom(6).hex()
        self._steps = [
            _Step(change.path, change.old is None, _check(change.new), f"{token}-{number}")
            for number, change in enumerate(changes)
        ]
        self._made_folders: list[str] = []

    def run(self, latch: AbstractContextManager[None], announce: Callable[[], None]) -> None:
        """Make the changes, while holding `latch`. `announce` runs just before the first one."""
        try:
            self._stage()
            with latch:
                self._apply(announce)
            with suppress(OSError, MemKraftError):
                self._keep_late_edits()
        finally:
            # If an undo failed, the journal stays with its files for the next holder of the lock.
            with suppress(OSError):
                if not os.path.exists(f"{self._scratch}/journal"):
                    _empty(self._scratch)

    def _each(self) -> Iterator[tuple[Change, str, str]]:
        """Each change, its file, and the start of its scratch files' names."""
        for change, target, step in zip(self._changes, self._targets, self._steps, strict=True):
            yield change, target, f"{self._scratch}/{step.name}"

    def _stage(self) -> None:
        make_folders(self._scratch)
        modes: dict[str, int | None] = {}
        for change, target, name in self._each():
            mode = change.mode if change.old is None else _keep_old(target, change.old, name)
            if change.new is not None:
                write_file(f"{name}.new", change.new, sync=False, mode=None if mode is None else mode | 0o600)
                if change.old is not None:
                    system.hand_over(f"{name}.new", target)
                modes[f"{name}.new"] = mode
        system.sync_files(list(modes))
        for path, mode in modes.items():
            if mode is not None:
                os.chmod(path, mode)

    def _apply(self, announce: Callable[[], None]) -> None:
        several, journal, applied = len(self._changes) > 1, f"{self._scratch}/journal", 0
        try:
            if several:
                plan = f"{self._scratch}/{self._steps[0].name}.plan"
                write_file(plan, json.dumps(self._steps).encode(), sync=False)
                system.sync_files([plan])
                system.replace(plan, journal)
                system.sync_folder(self._scratch, system.ORDERED)
            announce()
            for change, target, name in self._each():
                if change.old is None:
                    make_folders(os.path.dirname(target), self._made_folders)
                if _content(target) != change.old:
                    raise EditedMeanwhileError
                applied += 1
                if change.new is None:
                    system.remove(target)
                else:
                    system.replace(f"{name}.new", target)
            *parents, last = dict.fromkeys(map(os.path.dirname, self._targets + self._made_folders))
            for parent in parents:
                system.sync_folder(parent, system.CACHED)
            system.sync_folder(last, system.ORDERED if several else system.DURABLE)
            if several:
                os.unlink(journal)
                system.sync_folder(self._scratch)
        except BaseException:
            with suppress(OSError):
                self._roll_back(applied)
            raise

    def _roll_back(self, applied: int) -> None:
        # If the scratch folder was removed meanwhile, the old contents are still in memory.
        for change, _, name in islice(self._each(), applied):
            if change.old is not None and not os.path.exists(f"{name}.old"):
                self._folder.private(LOCAL)
                make_folders(self._scratch)
                write_file(f"{name}.old", change.old)
        _undo(self._folder, self._steps[:applied])
        with suppress(FileNotFoundError):
            _empty(self._scratch)
        for path in reversed(self._made_folders):
            os.rmdir(path)

    def _keep_late_edits(self) -> None:
        """Rescue what an editor wrote to an old file, which it had opened just before the rename."""
        for change, target, name in self._each():
            if change.old is None:
                continue
            system.wait_for_writers(f"{name}.old", _EDITOR_SECONDS)
            late = _content(f"{name}.old") or change.old
            if late == change.old:
                continue
            if change.new is not None and late.startswith(change.old):
                write_file(target, late[len(change.old) :], flags=os.O_APPEND)
            else:
                rescued = f"{LOCAL}/displaced-{zlib.crc32(late):08x}.md"
                system.replace(f"{name}.old", self._folder.full(rescued))
                warn(f"{change.path} was edited while it was being written; the editor's version is in {rescued}.")


def _keep_old(target: str, content: bytes, name: str) -> int:
    """Keep the present file as `name`.old, and return its permissions."""
    if not os.path.exists(target):
        raise EditedMeanwhileError
    if not os.access(target, os.W_OK):
        raise PermissionError(13, "the file is read-only")
    mode = stat.S_IMODE(os.stat(target).st_mode)
    try:
        os.link(target, f"{name}.old")
    except OSError:  # no hard links on this file system
        write_file(f"{name}.copy", content, mode=mode | 0o600)
        os.chmod(f"{name}.copy", mode)
        system.replace(f"{name}.copy", f"{name}.old")
    return mode


def _undo(folder: Folder, steps: list[_Step]) -> None:
    """Put back each file that still holds what we wrote. One that a person has edited since is theirs."""
    scratch, parents = folder.full(SCRATCH), set()
    for path, created, wrote, name in steps:
        target, kept = folder.full(path), f"{scratch}/{name}.old"
        if os.path.exists(f"{scratch}/{name}.new") or _check(_content(target)) != wrote:
            continue
        if os.path.exists(kept):
            make_folders(os.path.dirname(target))
            system.replace(kept, target)
        elif created:
            os.unlink(target)
        parents.add(os.path.dirname(target))
    for parent in parents:
        with suppress(OSError):
            system.sync_folder(parent)


def _empty(scratch: str) -> None:
    # The journal goes first: without its old files it could no longer be followed.
    for name in sorted(os.listdir(scratch), key=lambda name: name != "journal"):
        os.unlink(f"{scratch}/{name}")


def under_way(folder: Folder) -> bool:
    """Whether a commit is running, or was killed."""
    try:
        return bool(os.listdir(f"{folder.root}/{SCRATCH}"))
    except OSError:
        return False


def recover(folder: Folder) -> None:
    """Undo what a killed writer left half done, and remove its scratch files."""
    if not under_way(folder):
        return
    with suppress(ValueError, TypeError):
        listed = json.loads(folder.read(JOURNAL) or b"[]")
        # Release 0.1.0 lists no names: its scratch files are numbered.
        _undo(folder, [_Step._make([*step, str(number)][:4]) for number, step in enumerate(listed)])
    _empty(folder.full(SCRATCH))
