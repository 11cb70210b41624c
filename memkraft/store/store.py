"""The store: every change to a tracked file is committed here, and no reader sees half of one.

A writer holds the write lock from its first read to its commit, which may be long. It holds the latch only
while files are renamed into place. Readers never take the write lock; at most they wait at the latch.
The order is always the write lock, then the latch.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from memkraft import limits
from memkraft.errors import MemKraftError, StorageError
from memkraft.markdown.names import LOCAL
from memkraft.store import config, journal
from memkraft.store.edit import Edit
from memkraft.store.folder import Folder, make_folders, reporting, write_file
from memkraft.store.lock import FolderLock
from memkraft.store.tail import Tail

T = TypeVar("T")
# Names the files that each write touches, so that other processes need no sweep to see it.
CHANGES = f"{LOCAL}/changes"
_CHANGES_BYTES = 1 << 21
_WRITE_ATTEMPTS, _READ_ATTEMPTS = 200, 2


class Store(Folder):
    def __init__(self, root: str, beside: "Store | None" = None) -> None:
        """It has one latch with the store `beside` it, whose index it uses."""
        super().__init__(root)
        self._lock = FolderLock(lambda: os.path.join(Folder(root).private(LOCAL), "write.lock"), anchor=root)
        # Every release that shares the folder must lock the same file.
        self._latch: FolderLock = (
            beside._latch if beside else FolderLock(lambda: os.path.join(Folder(root).private(LOCAL), "gate.lock"))
        )
        self._changes = Tail(Folder(root), CHANGES)
        self._config: tuple[object, config.Config] | None = None

    @property
    def config(self) -> config.Config:
        stamp, cached = self.stamp(config.PATH), self._config
        if cached is None or cached[0] != stamp:
            cached = self._config = (stamp, config.load(self))
        return cached[1]

    @contextmanager
    def locked(self, seconds: float | None = None) -> Iterator[None]:
        """Exclude every other writer, and undo what a killed one left half done."""
        with ExitStack() as stack:
            with reporting("write in", self.root):
                first = self._lock.acquire(seconds)
                stack.callback(self._lock.release)
                if first and journal.under_way(self):
                    with self._latch:
                        journal.recover(self)
            yield

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """No writer runs meanwhile: for a copy of the whole folder. A read-only folder is frozen as it is."""
        with ExitStack() as stack:
            with _unless_read_only():
                if os.path.isdir(self.root):
                    stack.enter_context(self.locked())
            yield

    @contextmanager
    def steady(self) -> Iterator[None]:
        """No file changes meanwhile, though a writer may be at work."""
        deadline = time.monotonic() + limits.LOCK_SECONDS
        with ExitStack() as stack:
            with _unless_read_only():
                while os.path.isdir(self.root):
                    first = self._latch.acquire()
                    stack.callback(self._latch.release)
                    if not first or not self.stamp(journal.JOURNAL):
                        break
                    stack.close()
                    self._recover(deadline)
            yield

    def _recover(self, deadline: float) -> None:
        """A journal behind a free latch is a killed writer's. Whoever gets the write lock first undoes it."""
        try:
            with self.locked(0.05):
                journal.recover(self)
        except StorageError as error:
            if error.code != "busy" or time.monotonic() > deadline:
                raise

    @contextmanager
    def changed_by_another_program(self) -> Iterator[None]:
        """For git: readers and writers wait, as they do for a commit of ours."""
        with self.locked(), self._latch:
            make_folders(self.full(journal.SCRATCH))
            write_file(self.full(journal.JOURNAL), b"[]", flags=os.O_CREAT, sync=False)
            try:
                self._announce([])
                yield
            finally:
                journal.recover(self)

    def settle(self) -> None:
        """Before a read: refuse a newer format, and wait out or undo a change to several files."""
        _ = self.config
        if self.stamp(journal.JOURNAL):
            with self.steady():
                pass

    def consistent(self, read: Callable[[], T]) -> T:
        """Run `read` on files that all stand between the same two commits. It may run again.

        A commit writes its journal, announces itself, and only then changes files. So if there was no journal
        before the read, and no announcement during it, the read has seen no part of a change to several files.
        """
        for _ in range(_READ_ATTEMPTS):
            before = self.stamp(CHANGES)
            self.settle()
            try:
                result = read()
            except MemKraftError:
                if self.stamp(CHANGES) == before:
                    raise
            else:
                if self.stamp(CHANGES) == before:
                    return result
        with self.steady():
            return read()

    def transact(self, work: Callable[[Edit], T], patience: float | None = None) -> T:
        """Run `work` under the lock and commit its writes durably, all or none.

        `work` runs again if an editor changes one of its files meanwhile, so it must have no other effect.
        `patience` is how many seconds to wait for the lock.
        """
        _ = self.config
        if not os.path.isdir(self.root):
            work(Edit(self))  # a call that is going to be refused must not leave a new folder behind
        with self.locked(patience):
            for attempt in range(_WRITE_ATTEMPTS):
                edit = Edit(self)
                result = work(edit)
                if self.commit(edit):
                    return result
                time.sleep(attempt / 10_000)
        raise StorageError("Another program keeps rewriting the same file. Nothing changed; try again.", code="busy")

    def commit(self, edit: Edit) -> bool:
        """The caller holds the lock. False, with nothing written, if an editor changed one of the files."""
        with reporting("write in", self.root):
            changes = edit.changes()
        paths = [change.path for change in changes]
        if changes and config.PATH not in paths and not self.stamp(config.PATH):
            changes.insert(0, journal.Change(config.PATH, None, config.initial_file()))
        try:
            with reporting("write", ", ".join(paths[:3])):
                if changes:
                    journal.Replacement(self, changes).run(self._latch, lambda: self._announce(paths))
        except journal.EditedMeanwhileError:
            return False
        for folder in edit.emptied:
            with suppress(OSError):
                os.rmdir(self.full(folder))
        return True

    def forget_changes(self) -> None:
        """The log of changes names files. Its followers sweep the folder instead. The caller holds the lock."""
        self._changes.restart([])

    def _announce(self, paths: list[str]) -> None:
        if not self._lock.intact():
            raise StorageError(f"{LOCAL}/ was removed during the write. Nothing changed; try again.")
        if self._changes.append([paths]) > _CHANGES_BYTES:
            self._changes.restart([paths])


@contextmanager
def _unless_read_only() -> Iterator[None]:
    """A reader that cannot make or open a lock file goes ahead without it."""
    try:
        yield
    except (OSError, MemKraftError) as error:
        if getattr(error, "code", "") == "busy":
            raise
