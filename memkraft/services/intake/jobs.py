"""The transcripts that hooks have been told of.

A hook may come before the last lines are written, and none comes after an interruption. So each transcript is watched
for a day, and any later hook stores what it has gained.
"""

from __future__ import annotations

import math
import os
import time
from typing import NamedTuple

from memkraft.store.bookmarks import SILENT, Bookmarks

_FOLDER = "transcripts-waiting"
WATCHED_SECONDS = 86_400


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
    return path.endswith(".db")


def state(path: str) -> list[int]:
    """Changes whenever a transcript does. A database's new rows are in its log at first."""
    infos = [os.stat(file) for file in (path, f"{path}-wal") if os.path.isfile(file)]
    return [number for info in infos for number in (info.st_mtime_ns, info.st_size)]


def watch(root: str, job: Job) -> Job:
    """Returns the job as later hooks know it."""
    job = job if is_database(job.path) else job._replace(session="")
    os.makedirs(root, exist_ok=True)
    Bookmarks(root, _FOLDER).put(job.key, job._asdict())
    return job


def watched(root: str) -> list[Job]:
    records = Bookmarks(root, _FOLDER).all()
    return [Job(**record) for record in records if {"path"} <= record.keys() <= set(Job._fields)]


def release(root: str, job: Job, *, at_once: bool = False) -> None:
    Bookmarks(root, _FOLDER).drop(job.key, math.inf if at_once else time.time() - WATCHED_SECONDS)


def stop_watching(root: str) -> None:
    Bookmarks(root, _FOLDER).drop_older_than(math.inf)


def note_silent(root: str, job: Job) -> None:
    """Its client is paused or switched off."""
    marks = Bookmarks(root, SILENT)
    marks.put(job.key, marks.get(job.key) | {"job": job._asdict(), "at": time.time()})
