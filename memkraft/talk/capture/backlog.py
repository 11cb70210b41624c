"""`capture conversations`: a machine's whole history at once."""

import os
import re
from collections import Counter
from contextlib import ExitStack, suppress

from memkraft.core import Guard, Workspace, migrations, transaction
from memkraft.errors import DamagedFileError, InvalidInputError, NotFoundError, quoted
from memkraft.results import CapturedConversations, Json
from memkraft.talk.capture import jobs, transcripts
from memkraft.talk.capture.conversations import Reader, keep_bookmark, last_stored, storing_in
from memkraft.talk.clients.known import CLIENTS
from memkraft.talk.messages import instant_of
from memkraft.text import times
from memkraft.transfer import common

_PROGRESS_EVERY = 25
_HEAD_BYTES = 32_768
_TRANSCRIPT = r"(?i)\.(?:nd)?jsonl?$|^opencode.*\.db$"
# The index is updated after each commit, at a cost that grows with it, so many transcripts share one.
_BATCH_CHARS = 3_000_000


def _files(paths: list[str]) -> list[str]:
    """The transcripts among and under `paths`. The oldest is first, so that a conversation comes before its forks."""
    found = []
    for path in paths:
        if not os.path.exists(path):
            raise NotFoundError(f"There is no file or folder {quoted(path)}; check the path.")
        found += [] if os.path.isdir(path) else [path]
        for parent, folders, files in os.walk(path):
            folders[:] = [name for name in folders if name not in ("subagents", "tool-results", ".git")]
            found += [os.path.join(parent, name) for name in files if re.search(_TRANSCRIPT, name)]
    regular = {os.path.realpath(path) for path in found if os.path.isfile(path)}
    return sorted(regular, key=lambda path: (_first_time(path), os.path.getmtime(path), path))


def _first_time(path: str) -> bytes:
    """The first time in the file. Its modification time will not do, since a parent may go on after its fork."""
    with suppress(OSError), open(path, "rb") as file:
        if found := re.search(rb'"timestamp": ?"([^"]*+)', file.read(_HEAD_BYTES)):
            return found[1]
    return b""


def _going_on_after(path: str, start: int) -> set[str]:
    """The ids of the file's conversations that have a turn at or after `start`."""
    if max(jobs.state(path)[::2]) < start * 1000:
        return set()
    found = set()
    for piece in transcripts.pieces(path, {}):
        if any((instant_of(message) or start) >= start for message in piece.messages):
            found.add(str(piece.about["id"]))
    return found


class _History:
    """One run of `capture conversations`."""

    def __init__(self, space: Workspace, dry_run: bool, batch: ExitStack) -> None:
        self._space = space
        known = [(one, key) for one in space.records.all() for key in one.get("bookmarks", ())]
        self._bookmarks = {key: record["bookmarks"][key] for record, key in known}
        self._owners = {key: record["id"] for record, key in known}  # the conversation whose record has each
        self._store = storing_in(space, self._count)
        self._batch = batch
        self._batch_chars = 0
        self._unsaved: dict[jobs.Job, Json] = {}  # bookmarks that wait for their batch
        self._rehearsed: set[int] = set()
        self._picked: set[str] | None = None
        self.grown: Counter[tuple[str, str]] = Counter()  # new turns, by episode and scope
        self.reader = Reader(space, self._keep, dry_run=dry_run)
        self.done = CapturedConversations(
            dry_run=dry_run,
            transcripts=0,
            episodes=[],
            added=0,
            unknown_lines=0,
            redacted=[],
            empty=[],
            skipped=[],
            paused=[],
        )

    def _count(self, added: Json) -> None:
        self.done["added"] += added["added"]
        self.done["redacted"] = list(dict.fromkeys(self.done["redacted"] + added["redacted"]))
        self.grown[added["episode_id"], added["scope"]] += added["added"]

    def _keep(self, episode: Json, share: bool) -> list[str]:
        if self._picked is not None and episode["episode_id"] not in self._picked:
            return []
        if self.done["dry_run"]:
            return self._rehearse(episode, share)
        if not self._batch_chars:
            self._batch.enter_context(transaction.batch(self._space))
        self._batch_chars += len(str(episode))
        return self._store(episode, share)

    def _rehearse(self, episode: Json, share: bool) -> list[str]:
        """Store a piece and drop it at once, to bound memory. So the turns that a fork repeats are told apart here."""
        keys = [hash((episode["scope"], str(said))) if said["id"] else 0 for said in episode["messages"]]
        fresh = [said for said, key in zip(episode["messages"], keys, strict=True) if key not in self._rehearsed]
        self._rehearsed.update(filter(None, keys))
        with transaction.rehearsal(self._space):
            return self._store(episode | {"messages": fresh}, share)

    def commit(self) -> None:
        self._batch.close()
        self._batch_chars = 0
        while self._unsaved:
            job, bookmark = self._unsaved.popitem()
            own_id = bookmark.get("seal") and bookmark.get("id")  # any other file may hold many conversations
            keep_bookmark(self._space, self._owners.get(job.key) or str(own_id or job.path), job, bookmark)

    def take(self, job: jobs.Job, picked: set[str] | None) -> None:
        """Capture one file. `picked` are the only conversations to store, if not all."""
        bookmark = self._bookmarks.get(job.key, {})
        dry_run = self.done["dry_run"]
        self._picked = picked
        if not all(map(self._space.exists, bookmark.get("files", ()))):
            bookmark = {}  # the episode was deleted or moved since
        readable = False
        for later in self.reader.advance(job, bookmark, last_stored(self._space, job, self._bookmarks)):
            if not (dry_run or later.get("is_passed_over")) and (picked is None or "seen" not in later):
                self._unsaved[job] = later
            if self._batch_chars > _BATCH_CHARS:
                self.commit()
            self.done["unknown_lines"] += later["unknown"]
            readable |= bool(later["opened"] or later.get("aside"))
        self.done["transcripts"] += 1
        if not readable:
            self.done["empty"].append(job.path)


def capture(
    space: Workspace, paths: list[str] | None, scope: object, since: object, *, share: bool, dry_run: bool
) -> CapturedConversations:
    """Capture files and folders, by default the clients' histories. `since` picks those with a turn at or after it."""
    migrations.upgrade(space)
    own_scope = None if scope is None else common.scope_of(Guard(space), scope)
    first = times.argument("since", since, space.zone)
    files = _files([path for client in CLIENTS.values() for path in client.history()] if paths is None else paths)
    with ExitStack() as batch:
        history = _History(space, dry_run, batch)
        for path in common.counted(files, space, "read", _PROGRESS_EVERY):
            try:
                picked = _going_on_after(path, first.start) if first else None
                if picked is None or picked:
                    history.take(jobs.Job(path, own_scope, share), picked)
            except (InvalidInputError, DamagedFileError, PermissionError, FileNotFoundError) as error:
                history.done["skipped"].append({"source": path, "reason": str(error)})
        history.commit()
    space.query(lambda snapshot: None)  # index the last batch now, or the next hook would have to
    grown = [{"episode_id": name, "scope": own, "added": added} for (name, own), added in (+history.grown).items()]
    return history.done | {"episodes": grown, "paused": sorted(history.reader.paused)}
