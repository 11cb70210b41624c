"""What this machine knows of each conversation, beside its episode: one local file that its hooks share."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypedDict

from memkraft.markdown import names
from memkraft.store.folder import Folder, make_folders, replace_file
from memkraft.store.lock import FolderLock

FOLDER = f"{names.LOCAL}/conversations"


class Record(TypedDict, total=False):
    id: str  # the client's; failing that, the path of the transcript
    scope: str  # in which it started
    is_off: bool  # its client ran with MEMKRAFT_OFF, so none of it is ever captured
    start: dict[str, Any]  # how the hook that saw it start was registered
    watched: dict[str, Any]  # the capture job that later hooks go on with
    bookmarks: dict[str, dict[str, Any]]  # by capture job: where the reading of its transcript stopped
    shown: dict[str, dict[str, Any]]  # by agent: what the hooks have put in its context


def path_of(conversation: str) -> str:
    return f"{FOLDER}/{names.digest(conversation, 16)}.json"


class Records:
    """The records of one memory folder. With no memory yet, or none that can be written, nothing is kept."""

    def __init__(self, root: str) -> None:
        self._folder = Folder(root)
        self._lock = FolderLock(lambda: os.path.join(Folder(root).private(names.LOCAL), "conversations.lock"))

    def get(self, conversation: str) -> Record:
        return _read(self._folder.full(path_of(conversation)))

    def all(self, since: float = 0) -> Iterator[Record]:
        """The records of the conversations that were active after `since`, in seconds."""
        files = (f"{self._folder.root}/{path}" for path in self._folder.files_in(FOLDER))
        return (_read(full) for full in files if not since or os.path.getmtime(full) > since)

    @contextmanager
    def editing(self, conversation: str, active_at: float | None = None) -> Iterator[Record]:
        """Change a record under a lock, since the hooks of one conversation can overlap."""
        full = self._folder.full(path_of(conversation))
        if not (conversation and os.access(self._folder.root, os.W_OK)):
            yield {}
            return
        with self._lock:
            record = _read(full)
            record["id"] = conversation
            yield record
            make_folders(os.path.dirname(full))
            replace_file(full, json.dumps(record).encode(), sync=record.get("is_off", False), mode=0o600)
            if active_at:
                os.utime(full, (active_at, active_at))

    def switch_off(self, conversation: str) -> None:
        make_folders(self._folder.root)
        with self.editing(conversation) as record:
            record["is_off"] = True

    def erase(self, record: Record) -> None:
        """Delete a record. That its conversation is off stays known."""
        with self._lock, suppress(FileNotFoundError):
            full = self._folder.full(path_of(record.get("id", "")))
            if record.get("is_off"):
                replace_file(full, json.dumps({"id": record.get("id"), "is_off": True}).encode())
            else:
                os.unlink(full)


def _read(full: str) -> Record:
    with suppress(OSError, ValueError), open(full, "rb") as file:
        record: Record = json.load(file)
        return record if isinstance(record, dict) else {}
    return {}
