"""Transcripts into episodes, from where the last reading stopped. A hook does this after each turn.

A bookmark moves only after its turns are stored, and a turn that is given twice is stored once.
"""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from memkraft.clients import talk
from memkraft.clients.known import CLIENTS
from memkraft.clients.record import Json
from memkraft.errors import DamagedFileError, InvalidInputError
from memkraft.services.control.silence import Silence, instant_of
from memkraft.services.core import forgotten, projects, transaction
from memkraft.services.core.rights import Rights
from memkraft.services.core.workspace import Workspace
from memkraft.services.intake import jobs, silent_runs, transcripts
from memkraft.services.intake.jobs import Job
from memkraft.services.knowledge import episodes
from memkraft.store.bookmarks import TRANSCRIPTS, Bookmarks

# Stores {episode_id, scope, source, messages}, shared with git or not, and returns the episode's files.
Store = Callable[[Json, bool], list[str]]


class Destination(NamedTuple):
    """Where turns go. With a gateway, `space` is a local folder that has only bookmarks and marks."""

    space: Workspace
    store: Store
    dry_run: bool = False


class Reader:
    """Takes transcripts to a destination, past all that a person has said is not to be kept."""

    def __init__(self, destination: Destination, silent: Job | None = None) -> None:
        """`silent` is the transcript of a hook that runs in a pause, or with its client switched off."""
        self._space = destination.space
        self._destination = destination
        self._silent = silent
        self._silence = Silence(self._space, destination.dry_run)
        self._has_overheard = False
        self._projects: dict[str, str] = {}  # the scope of each folder
        self.folders: defaultdict[str, set[str]] = defaultdict(set)  # by scope
        self.paused: set[str] = set()

    def _started_in(self, about: Json) -> str | None:
        name = str(about["id"])
        if about.get("client") not in CLIENTS:
            return None
        return episodes.stored_scope(self._space, name) or projects.of_conversation(self._space, name)

    def _own_project(self, about: Json) -> str | None:
        """A pause of that holds wherever the conversation is captured to."""
        if not self._silence.has_pauses():
            return None
        folder = about.get("cwd")
        return self._started_in(about) or (folder and projects.scope_of(self._space, str(folder), dry_run=True))

    def _scope(self, about: Json, job: Job, rights: Rights) -> str:
        """A conversation keeps the scope that it started in."""
        if job.scope:
            renamed = projects.followed(self._space, job.scope)
            return renamed if rights.may_write(renamed) else job.scope
        client = CLIENTS.get(about.get("client", ""))
        if client and client.is_export:  # its talk belongs to no project, so it gets a scope of its own
            return projects.followed(self._space, client.name)
        folder = str(about.get("cwd") or job.cwd or os.getcwd())
        known = self._started_in(about)
        if not known and folder not in self._projects:
            self._projects[folder] = projects.scope_of(self._space, folder, dry_run=self._destination.dry_run)
        scope = known or self._projects[folder]
        self.folders[scope].add(folder)
        return scope

    def advance(self, job: Job, mark: Json) -> Iterator[Json]:
        """Store what follows `mark`, piece by piece. Yields each new mark, with the piece's count of `unknown` lines.

        A mark that `is_passed_over` is not to be kept, so that a later capture comes to that place again.
        """
        rights = Rights.of(False, None, job.within, False)
        is_passed_over = False
        last_stored = self._last_stored(job, mark)
        may_be_new_fork = not (mark.get("opened") and (mark.get("offset") or job.session))
        # A silent hook keeps up with its own transcript, so that little is left for a later one.
        if (may_be_new_fork or self._silent) and not self._has_overheard:
            silent_runs.overhear(self._space, self._silence, dry_run=self._destination.dry_run)
            self._has_overheard = True
        for piece in transcripts.pieces(job.path, mark, job.session):
            about, messages = piece.about, piece.messages
            files = mark.get("files", [])
            if messages and self._is_passed_over(about, scope := self._scope(about, job, rights), job):
                is_passed_over = True
            elif messages and rights.may_write(scope):
                name = str(about["id"])
                scopes = {scope, self._own_project(about) or scope} if job.scope else {scope}
                kept = self._silence.heard(name, scopes, messages, is_silent_now=job == self._silent)
                source = about.get("client") or os.path.basename(job.path)
                fresh = _after(kept, last_stored.get(name))
                episode = {"episode_id": name, "scope": scope, "source": source, "messages": fresh}
                files = self._destination.store(episode, job.share) if kept else files
                about = self._without_erased(about, messages, len(kept) < len(messages))
            opened = bool(messages or about.get("opened"))
            last = {str(about["id"]): messages[-1]["id"]} if messages and about.get("client") else mark.get("last", {})
            mark = about | {"files": files, "last": last, "unknown": piece.unknown, "opened": opened}
            yield mark | {"is_passed_over": True} if is_passed_over else mark
            if is_passed_over and about.get("offset"):  # the rest of the file is the same conversation
                return

    def _last_stored(self, job: Job, mark: Json) -> Json:
        """By conversation, the id of the last message stored, where this reading comes past it again.

        An episode cannot show that its last turns were deleted by hand. A database is read from the start each time,
        and so is a transcript when it is first shared.
        """
        if mark.get("offset"):
            return {}
        if job.share and not mark:
            mark = Bookmarks(self._space.store.root, TRANSCRIPTS).get(job._replace(share=False).key)
        return mark.get("last", {}) if all(map(self._space.exists, mark.get("files", ()))) else {}

    def _is_passed_over(self, about: Json, scope: str, job: Job) -> bool:
        if self._silence.is_paused(scope) and job != self._silent:
            self.paused.add(scope)
            return True
        return bool(about.get("client")) and episodes.is_gone(self._space, str(about["id"]))

    def _without_erased(self, about: Json, messages: list[Json], has_left_out: bool) -> Json:
        """A bookmark holds the open commands and to-dos, which may be from turns that are not to be kept."""
        gone = forgotten.of(self._space)
        if has_left_out or (gone.latest and (instant_of(messages[0]) or 0) <= gone.latest):
            about = {key: value for key, value in about.items() if key not in talk.HELD}
        return about | {key: gone.scrubbed(about[key]) for key in talk.HELD if key in about}


def _after(messages: list[Json], message_id: str | None) -> list[Json]:
    """All of them, if none has that id."""
    ids = [message["id"] for message in messages]
    return messages[ids.index(message_id) + 1 :] if message_id and message_id in ids else messages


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


def catch_up(destination: Destination, job: Job | None, seconds: float, *, is_silent: bool = False) -> None:
    """For a hook: its own transcript, then the others that have grown. It stops after about `seconds`."""
    root = destination.space.store.root
    marks = Bookmarks(root, TRANSCRIPTS)
    deadline = time.monotonic() + seconds
    own = [jobs.watch(root, job)] if job else []
    reader = Reader(destination, own[0] if is_silent else None)
    for each in {one.key: one for one in [*own, *([] if is_silent else jobs.watched(root))]}.values():
        state = jobs.state(each.path)
        mark = marks.get(each.key)
        if not state or mark.get("read_at") == state:
            jobs.release(root, each)
            continue
        try:
            for mark in reader.advance(each, marks.get(each.key)):
                if mark.get("is_passed_over"):
                    jobs.release(root, each, at_once=True)
                    break
                marks.put(each.key, mark | {"read_at": None})
                if time.monotonic() > deadline:
                    return
            else:
                marks.put(each.key, mark | {"read_at": state})
        except (InvalidInputError, DamagedFileError, PermissionError):
            jobs.release(root, each, at_once=True)  # it would be refused again, and hold up the others
            raise
