"""One open memory folder, as one caller sees it.

Every read goes through here. Inside a transaction it sees what that transaction has written so far;
outside one it sees only whole commits, and waits for no writer.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, Self, TypeVar

from memkraft import core, index, store
from memkraft.core import known
from memkraft.core.rights import EVERYTHING, Rights
from memkraft.decay import format as decay_log
from memkraft.errors import warn
from memkraft.index.rows import Row
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import names
from memkraft.markdown.document import Document, Problem, decode
from memkraft.store import config
from memkraft.store.edit import Edit
from memkraft.store.store import Store

if TYPE_CHECKING:
    from pathlib import Path


T = TypeVar("T")
Progress = Callable[[str, int, int], None]
# Files whose times lie this close to that of the folder's settings came with them, in a clone or a copy.
_ARRIVAL_MICROSECONDS = 120_000_000
_MOST_CACHED = 5000
_WRITTEN_BY_A_CLONE = ".git/refs/remotes/origin/HEAD"


def warn_of(path: str, problems: Iterable[Problem | None]) -> None:
    for problem in [problem for problem in problems if problem][:3]:
        warn(f"{path}:{problem.line}: {problem.message}.")


class Uncommitted:
    """What one thread's open transaction has written, and what is to happen once it is on disk."""

    def __init__(self, edit: Edit) -> None:
        self.edit = edit
        self.is_rehearsal = False  # it is never committed
        self.afterwards: list[Callable[[], object]] = []
        self.files: index.views.PendingFiles | None = None


class _ThreadState(threading.local):
    uncommitted: Uncommitted | None = None


class Workspace:
    def __init__(self, root: str, cache_dir: str | None = None) -> None:
        self._known = known.of(root, cache_dir)
        self.store = Store(root, self._known.store)
        self.index = self._known.index
        self.clock: Callable[[], int] = lambda: time.time_ns() // 1000
        self.progress: Progress = lambda what, done, total: None
        self.patience: float | None = None  # seconds to wait for the write lock, if not the usual
        self.thread = _ThreadState()
        self.sheets = self._known.sheets
        self._cached = self._known.parsed
        self._kept: dict[str, Any] = {}
        self.embed: Callable[[list[str]], Any] | None = None
        self.author: str | None = None
        self._rights = EVERYTHING

    def within(self, scope: str, asker: str | None = None) -> Self:
        """The same folder, for this caller sealed in one scope."""
        rights = self.rights.within(core.scope_map.followed(self, scope))
        return self.for_caller(self.author, rights._replace(asker=asker))

    def for_caller(self, author: str | None, rights: Rights) -> Self:
        """The same folder, index and caches, for another author or other rights."""
        other = copy(self)
        other.author, other._rights = author, rights
        return other

    @contextmanager
    def hurried(self, seconds: float) -> Iterator[Self]:
        """For a hook: wait for no writer, and leave a long indexing after `seconds`. What was indexed stays so."""
        other = self.for_caller(self.author, self.rights)
        other.patience = 0.05
        self.index.haste.deadline = time.monotonic() + seconds
        try:
            yield other
        finally:
            self.index.haste.deadline = None

    @property
    def rights(self) -> Rights:
        """The caller's rights. Its home follows a rename."""
        rights = self._rights
        home = rights.home and core.scope_map.followed(self, rights.home)
        return rights if home == rights.home else rights._replace(home=home)

    @property
    def zone(self) -> tzinfo:
        return self.store.config.zone

    @property
    def access(self) -> store.access.AccessLog:
        return self.kept("access", lambda: store.access.AccessLog(self.store.root), shared=True)

    @property
    def records(self) -> store.records.Records:
        return self.kept("records", lambda: store.records.Records(self.store.root))

    @property
    def is_rehearsing(self) -> bool:
        return bool(self.thread.uncommitted and self.thread.uncommitted.is_rehearsal)

    @property
    def decay(self) -> decay_log.State:
        def parse() -> decay_log.State:
            found = decay_log.parse((self.document(decay_log.PATH) or Document()).text, self.past_decay)
            warn_of(decay_log.PATH, found.problems)
            return found

        return self.cached(decay_log.PATH, parse)

    def past_decay(self) -> str:
        return "\n".join((self.document(path) or Document()).text for path in self.past_files(decay_log.PATH))

    def past_files(self, path: str) -> list[str]:
        """The files that hold the lines that have left a log, oldest first."""
        return self.files_in(names.history_folder(path))

    def files_in(self, folder: str) -> list[str]:
        """The paths directly within a folder, in order."""
        if not (changed := self._changed_in(folder)):
            return self.store.files_in(folder)
        return sorted(
            path for path in {*changed, *self.store.files_in(folder)} if "/." not in path[1:] and self.exists(path)
        )

    def _changed_in(self, folder: str) -> list[str]:
        return self.thread.uncommitted.edit.changed_in(folder) if self.thread.uncommitted else []

    @property
    def policy(self) -> core.policy.Policy:
        return self.cached(core.policy.PATH, lambda: core.policy.load(self.store))

    def query(self, query: Callable[[Snapshot], T]) -> T:
        """Run `query` on the index. It may run again, and must neither write nor query."""
        if uncommitted := self.thread.uncommitted:
            if recent := uncommitted.edit.take_recent():
                zone = self.zone
                with self.index.unforked():
                    uncommitted.files = uncommitted.files or index.views.PendingFiles(zone)
                    uncommitted.files.update(recent, self.clock())
            if files := uncommitted.files:
                return self.index.read(lambda snapshot: query(index.views.Overlaid(snapshot, files)))
        return self.index.read(query)

    def consistently(self, read: Callable[[], T]) -> T:
        """For a read of several files, or of the index and then a file. It may run again."""
        return read() if self.thread.uncommitted else self.store.consistent(read)

    def _edit_of(self, path: str) -> Edit | None:
        uncommitted = self.thread.uncommitted
        return uncommitted.edit if uncommitted and uncommitted.edit.has_changed(path) else None

    def document(self, path: str) -> Document | None:
        if edit := self._edit_of(path):
            data = edit.read(path)
            return None if data is None else decode(data, path)
        return self.store.document(path)

    def exists(self, path: str) -> bool:
        edit = self._edit_of(path)
        return edit.read(path) is not None if edit else self.store.stamp(path) is not None

    def record_access(self, paths: Iterable[str]) -> None:
        if distinct := list(dict.fromkeys(paths)):
            self.access.record(distinct, self.clock())

    def updated(self, row: Row) -> int:
        """When a file last changed. Git and most copies do not keep file times, so its own dates count first."""
        stated = row.details.get("updated", row.created)
        if row.kind != "note" or stated == row.modified:
            return stated
        # Editors seldom update a note's dates, so a file time from any other day than its arrival is believed.
        return min(stated, row.modified) if row.modified in self.arrival() else row.modified

    def is_clone(self) -> bool:
        return bool(self.store.stamp(_WRITTEN_BY_A_CLONE))

    def arrival(self) -> range:
        """The file times from around the moment at which the folder was cloned, copied or begun."""
        # A pull may write the settings again, and a fetch the other file, so the earlier one counts.
        written = [stamp[0] // 1000 for stamp in map(self.store.stamp, (_WRITTEN_BY_A_CLONE, config.PATH)) if stamp]
        if not written:
            return range(0)
        return range(min(written) - _ARRIVAL_MICROSECONDS, min(written) + _ARRIVAL_MICROSECONDS)

    def absolute(self, path: str) -> str:
        return os.path.join(self.store.root, *path.split("/"))

    def as_path(self, path: str) -> Path:
        from pathlib import Path  # slow to import, and most calls need none

        return Path(self.absolute(path))

    def kept(self, name: str, make: Callable[[], T], *, shared: bool = False) -> T:
        """One object for all callers and threads, made when it is first needed. All instances have a `shared` one."""
        kept = self._known.objects if shared else self._kept
        if name not in kept:
            kept.setdefault(name, make())
        result: T = kept[name]
        return result

    def cached(self, path: str, parse: Callable[[], T]) -> T:
        """The result of `parse`, kept until the file or folder at `path` changes."""
        if self._edit_of(path) or (path.startswith(names.MARKS) and self._changed_in(path)):
            return parse()
        stamp = self.store.stamp(path)
        kept = self._cached.get(path)
        if kept is None or kept[0] != stamp:
            # A second change within one tick of the file clock could leave the stamp as it is.
            young = stamp and abs(time.time_ns() - stamp[0]) < 30_000_000
            if len(self._cached) > _MOST_CACHED:
                self._cached.clear()
            kept = self._cached[path] = ("unsure" if young else stamp, parse())
        result: T = kept[1]
        return result
