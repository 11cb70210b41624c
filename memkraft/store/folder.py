"""Reading and writing inside one folder, and never outside it."""

import errno
import json
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from memkraft import limits
from memkraft.errors import DamagedFileError, InvalidInputError, MemKraftError, StorageError, quoted
from memkraft.markdown.document import Document, decode
from memkraft.markdown.names import ARCHIVE, EPISODES, LOCAL, fold, ignore_rules, is_log
from memkraft.store import system

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)


def storage_error(action: str, path: str, error: OSError) -> StorageError:
    remedy = {
        errno.ENOSPC: "Free some space and try again",
        errno.EDQUOT: "Free some space and try again",
        errno.ENOTDIR: "A file stands where a folder is needed; move it or choose another name",
        errno.EEXIST: "A file stands where a folder is needed; move it or choose another name",
    }.get(error.errno or 0, "Check the permissions and the disk, and try again")
    return StorageError(f"Could not {action} {path}: {error.strerror or error}. Nothing changed. {remedy}.")


@contextmanager
def reporting(action: str, path: str) -> Iterator[None]:
    """Raise a failure of the file system within the block as a StorageError."""
    try:
        yield
    except MemKraftError:
        raise
    except OSError as error:
        raise storage_error(action, path, error) from error


def read_file(full: str, path: str, *, any_size: bool = False) -> tuple[bytes, os.stat_result] | None:
    """A regular file's bytes and its state before they were read; None if it is not there."""
    try:
        fd = os.open(full, os.O_RDONLY | system.OPEN_FLAGS | system.NO_FOLLOW)
        try:
            info = os.fstat(fd)
            if not stat.S_ISREG(info.st_mode):
                return None
            if info.st_size > limits.FILE_BYTES and not (any_size or is_log(path)):
                raise DamagedFileError(
                    f"{path}:1: has {info.st_size:,} bytes and the limit is {limits.FILE_BYTES:,}; split it.",
                    code="too_large",
                )
            data = os.read(fd, info.st_size + 1)
            while len(data) != info.st_size and (more := os.read(fd, 1 << 20)):
                data += more
            return data, info
        finally:
            os.close(fd)
    except OSError as error:
        # Windows refuses to open a folder at all.
        if error.errno in _ABSENT or (isinstance(error, PermissionError) and os.name == "nt" and os.path.isdir(full)):
            return None
        raise storage_error("read", path, error) from error


def holds(full: str, pattern: bytes) -> bool:
    """Whether a file of any size matches. False if it cannot be read."""
    import mmap

    with (
        suppress(OSError, ValueError),
        open(full, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return bool(re.search(pattern, data))
    return False


def _new_mode(full: str) -> int:
    """The permissions of what is made at `full`: the owner's alone, and the group's too where the group may write."""
    around = os.stat(os.path.dirname(full) or ".").st_mode
    return 0o770 if around & stat.S_IWGRP and not around & stat.S_ISVTX else 0o700


def make_folders(path: str, made: list[str] | None = None) -> None:
    """`made` collects the new ones, outermost first."""
    if os.path.isdir(path):
        return
    make_folders(os.path.dirname(path), made)
    try:
        os.mkdir(path, _new_mode(path))
    except FileExistsError:
        if not os.path.isdir(path):
            raise
    else:
        system.hand_over(path, os.path.dirname(path))
        if made is not None:
            made.append(path)


def write_file(
    full: str, data: bytes, *, flags: int = os.O_CREAT | os.O_EXCL, sync: bool = True, mode: int | None = None
) -> None:
    mode = mode or _new_mode(full) & 0o666
    fd = os.open(full, os.O_WRONLY | flags | system.OPEN_FLAGS | system.NO_FOLLOW, mode)
    try:
        if flags & os.O_CREAT:
            system.hand_over(fd, os.path.dirname(full))
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(fd, rest) :]
        if sync:
            system.sync_file(fd)
    finally:
        os.close(fd)


@contextmanager
def replacing(full: str, *, sync: bool = True, mode: int | None = None) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `full` when the block ends. If the block raises, nothing changes."""
    aside = os.path.join(os.path.dirname(full), f".{os.urandom(6).hex()}.tmp")
    mode = mode or _new_mode(full) & 0o666
    try:
        with open(aside, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            system.hand_over(file.fileno(), os.path.dirname(full))
            yield file
            if sync:
                file.flush()
                system.sync_file(file.fileno())
        system.replace(aside, full)
    except BaseException:
        with suppress(OSError):
            os.unlink(aside)
        raise


def replace_file(full: str, data: bytes, *, sync: bool = True, mode: int | None = None) -> None:
    with replacing(full, sync=sync, mode=mode) as file:
        file.write(data)


class Folder:
    """Paths are relative to `root`, with `/` between segments."""

    def __init__(self, root: str) -> None:
        self.root = root

    def full(self, path: str) -> str:
        """The absolute path, refused if a dot segment or a symbolic link could lead it outside."""
        try:
            os.fsencode(path)
        except UnicodeEncodeError:
            raise InvalidInputError(f"This locale cannot spell the file name {path!a}; set PYTHONUTF8=1.") from None
        full = self.root
        for part in path.split("/"):
            full = os.path.join(full, part)
            unsafe = part in ("", ".", "..") or "\0" in part or os.path.basename(part) != part
            if unsafe or os.path.islink(full):
                reason = "is not a plain path inside the folder" if unsafe else "is or lies behind a symbolic link"
                raise InvalidInputError(
                    f"{quoted(path)} {reason}; MemKraft uses only real files under {self.root}.", code="outside"
                )
        return full

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.full(path))

    def as_on_disk(self, path: str) -> str:
        """`path` with its folders spelled as those that exist, since `People` and `people` are one on macOS."""
        *folders, leaf = path.split("/")
        known = ""
        for part in folders:
            with suppress(OSError, ValueError):
                listed = os.listdir(f"{self.root}/{known}")
                part = part if part in listed else next((name for name in listed if fold(name) == fold(part)), part)
            known += part + "/"
        return known + leaf

    def read(self, path: str) -> bytes | None:
        found = read_file(self.full(path), path)
        return found[0] if found else None

    def document(self, path: str) -> Document | None:
        data = self.read(path)
        return None if data is None else decode(data, path)

    def files_in(self, folder: str) -> list[str]:
        """The paths directly within a folder, in order, less the hidden ones."""
        listed = os.listdir(self.full(folder)) if os.path.isdir(f"{self.root}/{folder}") else []
        return [f"{folder}/{name}" for name in sorted(listed) if not name.startswith(".")]

    def walk(
        self, folder: str = "", skips: Callable[[str], bool] = lambda path: False
    ) -> Iterator[tuple[str, os.DirEntry[str] | OSError]]:
        """Each entry at any depth below `folder` ("" or ending in "/"), or the error of a folder that cannot be listed.

        It enters no link, and no folder that it `skips`.
        """
        try:
            with os.scandir(os.path.join(self.root, folder)) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield folder, error
            return
        for entry in entries:
            yield folder + entry.name, entry
            if entry.is_dir(follow_symlinks=False) and not skips(folder + entry.name):
                yield from self.walk(f"{folder}{entry.name}/", skips)

    def regular_files(self, folder: str = "", skips: Callable[[str], bool] = lambda path: False) -> Iterator[str]:
        """The paths of the files that `walk` finds."""
        found = self.walk(folder, skips)
        return (path for path, one in found if not isinstance(one, OSError) and one.is_file(follow_symlinks=False))

    def stamp(self, path: str) -> tuple[int, ...] | None:
        """A value that changes when the file does."""
        try:
            return system.stamp(os.stat(f"{self.root}/{path}"))
        except OSError:
            return None

    def ignoring(self, path: str) -> None:
        """Make the folder of a private file that is written outside a transaction, with the rule that ignores it."""
        file, rules = ignore_rules(path)
        if not self.exists(file):
            make_folders(os.path.dirname(self.full(file)))
            write_file(self.full(file), "\n".join(["/.gitignore", *rules, ""]).encode(), flags=os.O_CREAT)

    def private(self, path: str) -> str:
        """Make a folder that git ignores by itself, so that using it leaves `git status` clean."""
        full = self.full(path)
        marker = os.path.join(full, ".gitignore")
        with suppress(OSError):
            if path == LOCAL and os.stat(full).st_mode & stat.S_IROTH:
                self._close_talk()
        if not (os.path.lexists(marker) and os.lstat(marker).st_size):
            make_folders(os.path.abspath(full))
            write_file(marker, b"*\n", flags=os.O_CREAT, sync=False)
        return full

    def _close_talk(self) -> None:
        """Close the folders that hold talk, which releases up to 0.3.0 left open to every user."""
        for full in filter(os.path.isdir, (self.full(path.rstrip("/")) for path in (EPISODES, ARCHIVE, LOCAL))):
            os.chmod(full, os.stat(full).st_mode & (_new_mode(full) | stat.S_ISGID))


def read_object(folder: Folder, path: str) -> dict[str, Any] | None:
    """A settings file as a dict, or None if there is none."""
    document = folder.document(path)
    return None if document is None else parse_object(document.text, path)


def parse_object(text: str, path: str) -> dict[str, Any]:
    """A settings file's text as a dict. A damaged one never reads as empty."""
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        where, reason = getattr(error, "lineno", 1), getattr(error, "msg", "too deep or too large")
        raise DamagedFileError(f"{path}:{where}: not valid JSON ({reason}); mend the file.", code="json") from None
    if not isinstance(found, dict):
        raise DamagedFileError(f"{path}:1: expected a JSON object; mend the file.", code="json")
    return found
