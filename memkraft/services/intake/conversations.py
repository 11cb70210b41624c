"""Transcripts into episodes: a machine's whole history at once, or one turn at a time from a hook.

A bookmark moves only after its turns are stored, and a turn that is given twice is stored once.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TypedDict

from memkraft.clients.known import CLIENTS
from memkraft.clients.record import Json
from memkraft.errors import DamagedFileError, InvalidInputError, NotFoundError, quoted
from memkraft.formats import times
from memkraft.services.core import projects, transaction
from memkraft.services.core.guard import Guard
from memkraft.services.core.rights import Rights
from memkraft.services.core.workspace import Workspace
from memkraft.services.intake import common, jobs, transcripts
from memkraft.services.intake.jobs import Job
from memkraft.services.knowledge import episodes
from memkraft.store.bookmarks import Bookmarks

# Stores {episode_id, scope, source, messages}, shared with git or not, and returns the episode's files.
Store = Callable[[Json, bool], list[str]]
_READ = "transcripts"
_PROGRESS_EVERY = 25
# The index is updated after each commit, at a cost that grows with it, so many transcripts share one.
_BATCH_CHARS = 2_000_000


class Captured(TypedDict):
    dry_run: bool
    transcripts: int
    episodes: list[Json]  # the episode_id, scope and turns `added` of each that grew
    added: int
    unknown_lines: int
    redacted: list[str]
    empty: list[str]  # files with no readable turn
    skipped: list[dict[str, str]]


def _episode(piece: transcripts.Piece, job: Job) -> Json:
    cwd = str(piece.about.get("cwd") or job.cwd)
    client = CLIENTS.get(piece.about.get("client", ""))
    if client and client.is_export:
        cwd = client.name  # its talk belongs to no project, so it gets a scope of its own
    if not (job.scope or cwd):
        raise InvalidInputError("It does not say which project it belongs to; pass --scope.")
    # A transcript from another system names a folder that cannot be looked up here.
    scope = job.scope or (projects.scope_of(cwd) if os.path.isabs(cwd) else common.last_segment(cwd))
    source = piece.about.get("client") or os.path.basename(job.path)
    return {"episode_id": str(piece.about["id"]), "scope": scope, "source": source, "messages": piece.messages}


def _advance(job: Job, mark: Json, store: Store) -> Iterator[Json]:
    """Store what follows `mark`, piece by piece. Yields each new mark, with the piece's count of `unknown` lines."""
    rights = Rights.of(False, None, job.within, False)
    for piece in transcripts.pieces(job.path, mark, job.session):
        files = mark.get("files", [])
        if piece.messages and rights.may_write((episode := _episode(piece, job))["scope"]):
            files = store(episode, job.share)
        opened = bool(piece.messages or piece.about.get("opened"))
        mark = piece.about | {"files": files, "unknown": piece.unknown, "opened": opened}
        yield mark


def storing_in(space: Workspace, report: Callable[[Json], None] = lambda added: None) -> Store:
    def add(tx: transaction.Transaction, episode: Json, share: bool) -> Json:
        name, scope = episode["episode_id"], episode["scope"]
        if share:
            episodes.share(tx, name, scope)
        added = episodes.add(tx, name, episode["messages"], scope, episode["source"], private=not share)
        return {**added, "scope": scope}

    def store(episode: Json, share: bool) -> list[str]:
        added = transaction.run(space, add, episode, share)
        report(added)
        return list(added["files"])

    return store


def catch_up(root: str, job: Job | None, store: Store, seconds: float) -> None:
    """For a hook: its own transcript, then the others that have grown. It stops after about `seconds`."""
    marks = Bookmarks(root, _READ)
    deadline = time.monotonic() + seconds
    own = [jobs.watch(root, job)] if job else []
    for each in {one.key: one for one in [*own, *jobs.watched(root)]}.values():
        state = jobs.state(each.path)
        mark = marks.get(each.key)
        if not state or mark.get("read_at") == state:
            jobs.release(root, each)
            continue
        try:
            for mark in _advance(each, marks.get(each.key), store):
                marks.put(each.key, mark | {"read_at": None})
                if time.monotonic() > deadline:
                    return
            marks.put(each.key, mark | {"read_at": state})
        except (InvalidInputError, DamagedFileError, PermissionError):
            jobs.release(root, each, at_once=True)  # it would be refused again, and hold up the others
            raise


def _files(paths: list[str]) -> list[str]:
    """Oldest first, so that a conversation comes before its forks."""
    found = []
    for path in paths:
        if not os.path.exists(path):
            raise NotFoundError(f"There is no file or folder {quoted(path)}; check the path.")
        found += [] if os.path.isdir(path) else [path]
        for parent, folders, files in os.walk(path):
            folders[:] = [name for name in folders if name not in ("subagents", "tool-results", ".git")]
            found += [
                os.path.join(parent, name) for name in files if re.search(r"(?i)\.(?:nd)?jsonl?$|^opencode\.db$", name)
            ]
    regular = {os.path.realpath(path) for path in found if os.path.isfile(path)}
    return sorted(regular, key=lambda path: (os.path.getmtime(path), path))


def _going_on_after(space: Workspace, path: str, start: int) -> set[str]:
    """The ids of the file's conversations that have a turn at or after `start`."""
    if max(jobs.state(path)[::2]) < start * 1000:
        return set()
    found = set()
    for piece in transcripts.pieces(path, {}):
        for at in (message["at"] for message in piece.messages):
            when = times.read(at, space.zone) if isinstance(at, str) else None
            instant = at * times.SECOND if isinstance(at, int | float) else when.start if when else start
            if instant >= start:
                found.add(str(piece.about["id"]))
                break
    return found


class _History:
    """One run of `capture conversations`."""

    def __init__(self, space: Workspace, dry_run: bool, batch: ExitStack) -> None:
        self._space = space
        self._marks = Bookmarks(space.store.root, _READ)
        self._store = storing_in(space, self._count)
        self._batch = batch
        self._batch_chars = 0
        self._marks_to_put: dict[str, Json] = {}
        self._rehearsed: set[int] = set()
        self.done = Captured(
            dry_run=dry_run, transcripts=0, episodes=[], added=0, unknown_lines=0, redacted=[], empty=[], skipped=[]
        )

    def _count(self, added: Json) -> None:
        done, grown = self.done, {"episode_id": added["episode_id"], "scope": added["scope"], "added": added["added"]}
        done["added"] += added["added"]
        done["redacted"] = list(dict.fromkeys(done["redacted"] + added["redacted"]))
        if done["episodes"] and done["episodes"][-1] | {"added": added["added"]} == grown:
            done["episodes"][-1]["added"] += added["added"]
        elif added["added"]:
            done["episodes"].append(grown)

    def _rehearse(self, episode: Json, share: bool) -> list[str]:
        """Each piece is forgotten at once, to bound memory. So the turns that a fork repeats are told apart here."""
        keys = [hash((episode["scope"], str(said))) if said["id"] else 0 for said in episode["messages"]]
        fresh = [said for said, key in zip(episode["messages"], keys, strict=True) if key not in self._rehearsed]
        self._rehearsed.update(filter(None, keys))
        with transaction.rehearsal(self._space):
            return self._store(episode | {"messages": fresh}, share)

    def _store_in_batch(self, episode: Json, share: bool) -> list[str]:
        if not self._batch_chars:
            self._batch.enter_context(transaction.batch(self._space))
        self._batch_chars += len(str(episode))
        return self._store(episode, share)

    def commit(self) -> None:
        self._batch.close()
        self._batch_chars = 0
        while self._marks_to_put:
            self._marks.put(*self._marks_to_put.popitem())

    def take(self, job: Job, picked: set[str] | None) -> None:
        """`picked` are the only conversations to store, if not all."""
        mark = self._marks.get(job.key)
        dry_run = self.done["dry_run"]
        keep = self._rehearse if dry_run else self._store_in_batch

        def store(episode: Json, share: bool) -> list[str]:
            return keep(episode, share) if picked is None or episode["episode_id"] in picked else []

        if not all(map(self._space.exists, mark.get("files", ()))):
            mark = {}  # the episode was deleted or moved since
        readable = False
        for later in _advance(job, mark, store):
            if not dry_run and (picked is None or "seen" not in later):
                self._marks_to_put[job.key] = later
            if self._batch_chars > _BATCH_CHARS:
                self.commit()
            self.done["unknown_lines"] += later["unknown"]
            readable |= bool(later["opened"] or later.get("aside"))
        self.done["transcripts"] += 1
        if not readable:
            self.done["empty"].append(job.path)


def capture(space: Workspace, paths: list[str], wanted: Job, since: object, dry_run: bool) -> Captured:
    """`since` picks whole conversations: those with a turn at or after it."""
    scope = None if wanted.scope is None else common.scope_of(Guard(space), wanted.scope)
    first = times.argument("since", since, space.zone)
    files = _files(paths)
    with ExitStack() as batch:
        history = _History(space, dry_run, batch)
        for number, path in enumerate(files, 1):
            try:
                picked = _going_on_after(space, path, first.start) if first else None
                if picked is None or picked:
                    history.take(wanted._replace(path=path, scope=scope), picked)
            except (InvalidInputError, DamagedFileError, PermissionError, FileNotFoundError) as error:
                history.done["skipped"].append({"source": path, "reason": str(error)})
            if len(files) >= _PROGRESS_EVERY and (number % _PROGRESS_EVERY == 0 or number == len(files)):
                space.progress("read", number, len(files))
        history.commit()
    space.query(lambda snapshot: None)  # index the last batch now, or the next hook would have to
    return history.done
