"""Transcripts into episodes, from where the last reading stopped. A hook does this after each turn.

A bookmark moves only after its turns are stored, and a turn that is given twice is stored once.
"""

import os
import time
from collections.abc import Callable, Iterator, Mapping

from memkraft.control import pauses, projects
from memkraft.core import Rights, Workspace, forgotten, scope_map, transaction
from memkraft.errors import DamagedFileError, InvalidInputError
from memkraft.results import Json
from memkraft.talk import adding, episodes
from memkraft.talk.capture import jobs, transcripts
from memkraft.talk.capture.jobs import Job
from memkraft.talk.clients import turns
from memkraft.talk.clients.known import CLIENTS
from memkraft.talk.messages import instant_of

# Stores {episode_id, scope, source, messages}, shared with git or not, and returns the episode's files.
Store = Callable[[Json, bool], list[str]]


class Reader:
    """Takes transcripts to a store, past all that a person has said is not to be kept."""

    def __init__(self, space: Workspace, store: Store, *, dry_run: bool = False) -> None:
        self._space = space
        self._store = store
        self._dry_run = dry_run
        self._pauses = pauses.every(self._space)
        self._projects: dict[str, str] = {}  # the scope of each folder
        self.paused: set[str] = set()

    def _project(self, about: Json, job: Job) -> str:
        """The scope of the conversation's own project. It keeps the one that it started in."""
        name, folder = str(about["id"]), str(about.get("cwd") or job.cwd or os.getcwd())
        scope = None
        if about.get("client") in CLIENTS:
            scope = episodes.stored_scope(self._space, name) or self._space.records.get(name).get("scope")
        if not scope and folder not in self._projects:
            dry_run = self._dry_run or bool(job.scope)
            self._projects[folder] = projects.scope_of(self._space, folder, dry_run=dry_run)
        return scope_map.followed(self._space, scope or self._projects[folder])

    def _scope(self, about: Json, job: Job, rights: Rights) -> str:
        """The scope that a conversation is captured to."""
        if job.scope:
            renamed = scope_map.followed(self._space, job.scope)
            return renamed if rights.may_write(renamed) else job.scope
        client = CLIENTS.get(about.get("client", ""))
        if client and client.is_export:  # its talk belongs to no project, so it gets a scope of its own
            return scope_map.followed(self._space, client.name)
        return self._project(about, job)

    def advance(self, job: Job, bookmark: Json, last_stored: Json) -> Iterator[Json]:
        """Store what follows `bookmark`, piece by piece. Yields each new one, with the piece's `unknown` lines.

        A bookmark that `is_passed_over` is not to be kept, so that a later capture comes to that place again.
        `last_stored` has, by conversation, the id of a message up to which nothing is stored.
        """
        rights = Rights.of(False, None, job.within, False)
        is_passed_over = False
        for piece in transcripts.pieces(job.path, bookmark, job.session):
            about, messages = piece.about, piece.messages
            files = bookmark.get("files", [])
            if messages and self._is_passed_over(about, scope := self._scope(about, job, rights)):
                is_passed_over = True
            elif messages and rights.may_write(scope):
                name = str(about["id"])
                kept = self._outside_pauses(messages, scope, about, job)
                source = about.get("client") or os.path.basename(job.path)
                ids = [message["id"] for message in kept]
                fresh = kept[ids.index(last_stored[name]) + 1 :] if last_stored.get(name, "") in ids else kept
                episode = {"episode_id": name, "scope": scope, "source": source, "messages": fresh}
                files = self._store(episode, job.share) if kept else files
                # A bookmark holds the open commands and to-dos, which may be from turns that are not to be kept.
                if len(kept) < len(messages) or (instant_of(messages[0]) or 1) <= forgotten.of(self._space).latest:
                    about = {key: value for key, value in about.items() if key not in turns.HELD}
            opened = bool(messages or about.get("opened"))
            last = {str(about["id"]): messages[-1]["id"]} if messages and about.get("client") else bookmark.get("last")
            bookmark = about | {"files": files, "last": last or {}, "unknown": piece.unknown, "opened": opened}
            yield bookmark | {"is_passed_over": True} if is_passed_over else bookmark
            if is_passed_over and about.get("offset"):  # the rest of the file is the same conversation
                return

    def _outside_pauses(self, messages: list[Json], scope: str, about: Json, job: Job) -> list[Json]:
        """The messages that no pause covers. One of its own project holds wherever a conversation is captured to."""
        if not self._pauses:
            return messages
        scopes = {scope, self._project(about, job) if job.scope and about.get("cwd") else scope}
        covering = [pause for pause in self._pauses if any(map(pause.covers, scopes))]
        return [one for one in messages if not any(pause.lasted_at(instant_of(one) or 0) for pause in covering)]

    def _is_passed_over(self, about: Json, scope: str) -> bool:
        if any(pause.until is None and pause.covers(scope) for pause in self._pauses):
            self.paused.add(scope)
            return True
        return bool(about.get("client")) and (self._is_off(about) or episodes.is_gone(self._space, str(about["id"])))

    def _is_off(self, about: Json) -> bool:
        """Whether its client ran switched off, or did so in the conversation that it names as its parent."""
        records = self._space.records
        if records.get(name := str(about["id"])).get("is_off"):
            return True
        is_inherited = bool(about.get("parent") and records.get(str(about["parent"])).get("is_off"))
        if is_inherited and not self._dry_run:
            records.switch_off(name)
        return is_inherited


def last_stored(space: Workspace, job: Job, bookmarks: Mapping[str, Json]) -> Json:
    """By conversation, the id of the last message stored, where a reading will come past it again.

    An episode cannot show that its last turns were deleted by hand. A database is read from the start each time,
    and so is a transcript when it is first shared.
    """
    if bookmarks.get(job.key, {}).get("offset"):
        return {}
    bookmark = bookmarks.get(job.key) or bookmarks.get(job._replace(share=False).key, {})
    return bookmark.get("last", {}) if all(map(space.exists, bookmark.get("files", ()))) else {}


def keep_bookmark(space: Workspace, conversation: str, job: Job, bookmark: Json) -> None:
    with space.records.editing(conversation, active_at=max(jobs.state(job.path)[::2], default=0) / 1e9) as record:
        record.setdefault("bookmarks", {})[job.key] = bookmark


def storing_in(space: Workspace, report: Callable[[Json], None] = lambda added: None) -> Store:
    def add(tx: transaction.Transaction, episode: Json, share: bool) -> Json:
        name, scope = episode["episode_id"], episode["scope"]
        if share:
            episodes.share(tx, name, scope)
        store = adding.capture if episode["source"] in CLIENTS else adding.add
        return {**store(tx, name, episode["messages"], scope, episode["source"], private=not share), "scope": scope}

    def store(episode: Json, share: bool) -> list[str]:
        added = transaction.run(space, add, episode, share)
        report(added)
        return list(added["files"])

    return store


def catch_up(space: Workspace, store: Store, watched: dict[str, Job], seconds: float) -> None:
    """For a hook: store what the transcripts of these conversations have gained. It stops after about `seconds`."""
    deadline = time.monotonic() + seconds
    reader = Reader(space, store)
    for conversation, job in watched.items():
        state = jobs.state(job.path)
        bookmarks = space.records.get(conversation).get("bookmarks", {})
        bookmark = bookmarks.get(job.key, {})
        if not state or bookmark.get("read_at") == state:
            continue
        try:
            for bookmark in reader.advance(job, bookmarks.get(job.key, {}), last_stored(space, job, bookmarks)):
                if bookmark.get("is_passed_over"):
                    jobs.release(space, conversation)
                    break
                keep_bookmark(space, conversation, job, bookmark)
                if time.monotonic() > deadline:
                    return
            else:
                keep_bookmark(space, conversation, job, bookmark | {"read_at": state})
        except (InvalidInputError, DamagedFileError, PermissionError):
            jobs.release(space, conversation)  # it would be refused again, and hold up the others
            raise
