"""The transcripts that hooks have been told of.

A hook may come before the last lines are written, and none comes after an interruption. So each transcript is watched
for a day, and any later hook stores what it has gained.
"""

import os
import time
from typing import NamedTuple

from memkraft.core import Workspace
from memkraft.store.folder import make_folders

_WATCHED_SECONDS = 86_400


class Job(NamedTuple):
    """One transcript to capture. Without a `scope` it goes to its project's, if that is among `within`."""

    path: str
    scope: str | None = None
    share: bool = False
    within: tuple[str, ...] = ()
    cwd: str = ""  # for a transcript that names no folder
    session: str = ""  # the conversation, where `path` is a database of many

    @property
    def key(self) -> str:
        return repr((self.path, self.scope, self.share, *self.within, *filter(None, [self.session])))


def is_database(path: str) -> bool:
    """Whether a transcript is an SQLite file. A variable may give that any name."""
    if path.endswith((".db", ".jsonl")) or not os.path.isfile(path):
        return path.endswith(".db")
    with open(path, "rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def state(path: str) -> list[int]:
    """A value that changes whenever a transcript does. A database's new rows are in its log at first."""
    infos = [os.stat(file) for file in (path, f"{path}-wal") if os.path.isfile(file)]
    return [number for info in infos for number in (info.st_mtime_ns, info.st_size)]


def watch(space: Workspace, conversation: str, job: Job) -> None:
    make_folders(space.store.root)
    with space.records.editing(conversation) as record:
        record["watched"] = job._asdict()


def watched(space: Workspace, first: str = "") -> dict[str, Job]:
    """The jobs of the conversations that were active lately, by conversation, starting with `first`."""
    recent = sorted(space.records.all(since=time.time() - _WATCHED_SECONDS), key=lambda one: one.get("id") != first)
    return {record["id"]: Job(**record["watched"]) for record in recent if record.keys() >= {"id", "watched"}}


def release(space: Workspace, conversation: str) -> None:
    with space.records.editing(conversation) as record:
        record.pop("watched", None)


def stop_watching(space: Workspace) -> None:
    """Let no later hook capture a conversation that an earlier one saw."""
    for known in [record for record in space.records.all() if record.keys() & {"watched", "start"}]:
        with space.records.editing(known.get("id", "")) as record:
            record.pop("watched", None)
            record.pop("start", None)
