"""The reads and writes of one transaction. Nothing reaches the disk until the store commits them."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from memkraft import limits
from memkraft.errors import DamagedFileError, InvalidInputError
from memkraft.markdown import names
from memkraft.markdown.document import Document, conflict, decode
from memkraft.store import journal
from memkraft.store.folder import Folder

ATTRIBUTES = ".gitattributes"


class Edit:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._old: dict[str, bytes | None] = {}
        self._new: dict[str, bytes | None] = {}
        self._within: dict[str, list[str]] = {}  # the paths of `_new`, under each folder above them
        self._modes: dict[str, int] = {}
        self._undo: dict[str, bytes | None] = {}  # what the present step's files held before it
        self._recent: set[str] = set()
        self.emptied: list[str] = []  # folders that are to go, innermost first

    def read(self, path: str) -> bytes | None:
        if path not in self._old:
            self._old[path] = self._folder.read(path)
        return self._new.get(path, self._old[path])

    def document(self, path: str) -> Document | None:
        """A file to be edited. One with a git conflict in it waits for a person."""
        data = self.read(path)
        if data is None:
            return None
        document = decode(data, path)
        if problem := conflict(document.text):
            raise DamagedFileError(f"{path}:{problem.line}: {problem.message}. Nothing changed.", code="conflict")
        return document

    def write(self, path: str, content: Document | bytes, like: str | None = None) -> None:
        """A new file gets the permissions of the file `like`, whose text it takes over."""
        data = content if isinstance(content, bytes) else content.encode()
        if len(data) > limits.FILE_BYTES and not names.is_log(path):
            raise InvalidInputError(
                f"{path} would grow past the limit of {limits.FILE_BYTES:,} bytes; go on under another name.",
                code="too_large",
            )
        if self.read(path) is None and self._folder.exists(path) and self._old[path] is None:
            raise InvalidInputError(f"{path} exists and is not a regular file; choose another name.")
        if like and self._old.get(like) is not None:
            self._modes[path] = stat.S_IMODE(os.stat(self._folder.full(like)).st_mode)
        self._set(path, data)

    def delete(self, path: str) -> None:
        self._set(path, None)

    def _set(self, path: str, data: bytes | None) -> None:
        self._undo.setdefault(path, self.read(path))
        folder = "" if path in self._new else path
        while folder := folder.rpartition("/")[0]:
            self._within.setdefault(folder, []).append(path)
        self._new[path] = data
        self._recent.add(path)

    def written(self) -> list[str]:
        return [path for path, data in self._new.items() if data is not None]

    def written_in_step(self) -> list[str]:
        return [path for path, before in self._undo.items() if self._new[path] not in (None, before)]

    def has_changed_in_step(self) -> bool:
        return any(self._new[path] != before for path, before in self._undo.items())

    def has_changed(self, path: str) -> bool:
        return path in self._new

    def changed_in(self, folder: str) -> list[str]:
        """The paths within a folder that were written or deleted."""
        return list(self._within.get(folder, ()))

    def written_in(self, folder: str) -> list[str]:
        return [path for path in self.changed_in(folder) if self._new[path] is not None]

    def take_recent(self) -> dict[str, bytes | None]:
        """The files that have changed since this was last called. None stands for a deleted one."""
        paths, self._recent = self._recent, set()
        return {path: self._new[path] for path in paths}

    @contextmanager
    def step(self) -> Iterator[None]:
        """If the block raises, its writes are taken back and the earlier ones stay."""
        outer, self._undo = self._undo, {}
        try:
            yield
        except BaseException:
            for path, data in self._undo.items():
                self._new[path] = data
                self._recent.add(path)
            raise
        finally:
            for path, data in self._undo.items():
                outer.setdefault(path, data)
            self._undo = outer

    def move(self, source: str, target: str) -> None:
        data = self.read(source)
        assert data is not None and self.read(target) is None, "callers check both ends"
        self.write(target, data, like=source)
        self.delete(source)

    def drop_if_empty(self, folder: str) -> None:
        """A folder's name may be all that is left of what it held. Our own markers do not keep it."""
        if not self._folder.stamp(folder) or self.written_in(folder):
            return
        paths = [f"{folder}/{name}" for name in os.listdir(self._folder.full(folder))]
        left = [path for path in paths if self._new.get(path, b"") is not None and path not in self.emptied]
        if all(path.endswith(("/.gitkeep", "/.gitignore")) for path in left):
            for path in left:
                self.delete(path)
            self.emptied.append(folder)

    def changes(self) -> list[journal.Change]:
        self._keep_folders()
        self._keep_out_of_git()
        return [
            journal.Change(path, self._old[path], data, self._modes.get(path))
            for path, data in self._new.items()
            if data != self._old[path]
        ]

    def _keep_out_of_git(self) -> None:
        """A private file arrives together with the rule that ignores it, wherever it is moved."""
        for file, rules in dict(map(names.ignore_rules, filter(names.is_private, self.written()))).items():
            document = self.document(file) or Document("/.gitignore\n")
            if rules[0] not in document.text.split("\n"):
                self.write(file, document.append("\n".join([*rules, ""])))

    def _keep_folders(self) -> None:
        """Git takes a folder that lost its files for renamed, and then conflicts on new files in it.

        Two clones can empty a folder between them, so one that loses any file gets the marker.
        """
        losing = {path.rpartition("/")[0] for path, data in self._new.items() if data is None}
        losing -= {"", *self.emptied}
        for parent in losing if losing and self._folder.stamp(ATTRIBUTES) else ():
            if self.read(f"{parent}/.gitkeep") is None:
                self.write(f"{parent}/.gitkeep", b"")
