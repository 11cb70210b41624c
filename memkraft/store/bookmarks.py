"""Small records that one hook leaves for the next. They are a cache: one that is lost or damaged reads as empty."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from memkraft.disk import system
from memkraft.disk.folder import Folder, write_file
from memkraft.formats import names

CLAIMS = "projects"
SILENT = "transcripts-silent"
STARTS = "starts"
TRANSCRIPTS = "transcripts"


class Bookmarks:
    """One file for each key, in `folder` inside the memory's local folder. With no memory yet, nothing is kept."""

    def __init__(self, root: str, folder: str) -> None:
        self._root = Folder(root)
        self._folder = self._root.full(f"{names.LOCAL}/{folder}")

    def _file(self, key: str) -> str:
        # Importing hashlib would slow every prompt. Two keys may share a checksum, so a file also holds its key.
        return os.path.join(self._folder, f"{zlib.crc32(ascii(key).encode()):08x}")

    def get(self, key: str) -> dict[str, Any]:
        held, record = _read(self._file(key))
        return record if held == key else {}

    def put(self, key: str, record: dict[str, Any]) -> None:
        aside = f"{self._file(key)}.{os.urandom(4).hex()}"
        with suppress(OSError):
            if os.path.isdir(self._root.root):
                self._root.private(names.LOCAL)
                os.makedirs(self._folder, exist_ok=True)
                write_file(aside, json.dumps([key, record]).encode(), sync=False)
                system.replace(aside, self._file(key))

    def drop(self, key: str, older_than: float) -> None:
        with suppress(OSError):
            if os.path.getmtime(self._file(key)) < older_than:
                os.unlink(self._file(key))

    def all(self) -> list[dict[str, Any]]:
        return [record for entry in self._entries() if "." not in entry.name and (record := _read(entry.path)[1])]

    def drop_those(self, is_unwanted: Callable[[str, dict[str, Any]], bool]) -> None:
        """A damaged one goes too, since nobody can tell what it holds."""
        for entry in self._entries():
            key, record = _read(entry.path)
            if not key or is_unwanted(key, record):
                with suppress(FileNotFoundError):
                    os.unlink(entry.path)

    def drop_older_than(self, seconds_since_1970: float) -> None:
        for entry in self._entries():
            with suppress(OSError):
                if entry.stat().st_mtime < seconds_since_1970:
                    os.unlink(entry.path)

    def _entries(self) -> list[os.DirEntry[str]]:
        with suppress(OSError):
            return list(os.scandir(self._folder))
        return []


def _read(path: str) -> tuple[str, dict[str, Any]]:
    with suppress(OSError, ValueError), open(path, "rb") as file:
        match json.load(file):
            case [str(key), dict(record)]:
                return key, record
    return "", {}
