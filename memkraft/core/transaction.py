"""Every write is a function of one `Transaction`. Such functions compose by calling each other.

`run` commits all that the function wrote, or nothing. Inside a `batch` the commit waits for the block's end.
A function may run again if an editor gets in between, so anything else that it does goes in `afterwards`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Concatenate, ParamSpec, TypeVar

from memkraft import core
from memkraft.core import gate, migrations, resolve, scope_map
from memkraft.core.guard import Guard
from memkraft.core.supersession import Supersession
from memkraft.core.workspace import Uncommitted, Workspace
from memkraft.decay import format as decay_log
from memkraft.errors import InvalidInputError, NotFoundError, StorageError, quoted, warn
from memkraft.index.rows import Row
from memkraft.markdown import names
from memkraft.markdown.document import Document
from memkraft.store import config
from memkraft.store.edit import ATTRIBUTES, Edit
from memkraft.text import times

P = ParamSpec("P")
T = TypeVar("T")
# Summing up reads the whole log, so a short one is tried only once in so many lines.
_DECAY_STRIDE = 500
_LONG_DECAY_LOG = 1 << 22
_MERGE_RULES = b"/*/facts/*.md merge=union\n/*/context/*/*.md merge=union\n"
_OPEN_HERE: ContextVar[tuple[Uncommitted, ...]] = ContextVar("open_here", default=())


class Transaction:
    """One call's part in a write: the edit, the guard for its text, and who is writing.

    Queries through `space` see the names that the transaction has written so far.
    """

    def __init__(self, space: Workspace, uncommitted: Uncommitted) -> None:
        self.space = space
        self.edit = uncommitted.edit
        self.author = space.author
        self.rights = space.rights
        # No write of any kind gets past a policy file that cannot be understood.
        self.guard = Guard(space)
        self.afterwards: list[Callable[[], object]] = []

    def warn(self, message: str) -> None:
        self.afterwards.append(lambda: warn(message))

    def finish_scopes(self) -> None:
        """Write what goes with the scopes that this call has written in: their marks, format and merge rules."""
        written = self.edit.written_in_step()
        for top in {path.partition(names.SCOPES)[0] for path in written if names.folder_scope(path)}:
            if not self.space.exists(rules := f"{top}{names.SCOPES}{ATTRIBUTES}"):
                self.edit.write(rules, _MERGE_RULES)
                config.require(self.edit, config.FORMAT)
        for scope in sorted(self.guard.scopes) if written else ():
            scope_map.publish(self.space, self.edit, scope, is_shared=not all(map(names.is_private, written)))

    def locate(self, given: object, what: str = "memory_id") -> resolve.Target:
        """The live file or fact that the caller means, if the caller may write it."""
        try:
            target = gate.locate(self.space, given, what)
        except NotFoundError as error:
            if error.code == "tombstoned":  # "restore it first" is no advice for someone who may not
                name = resolve.caller_name(self.space, given, what)
                buried = gate.read(self.space, lambda found: resolve.find_anything(found, name))
                self.rights.check_write(buried.row.scope, quoted(name))
            raise
        self.rights.check_write(target.row.scope, quoted(target.id))
        return target

    def replaceable(self, wanted: list[str], replacer: Row | None) -> list[resolve.Target]:
        """What `wanted` names, for `replacer` to supersede. Refuses facts, and whatever would close a cycle."""
        if not wanted:
            return []
        targets = gate.read(self.space, lambda found: [resolve.find_anything(found, name) for name in wanted])
        barred = self.space.query(lambda index: {replacer, *Supersession(index).above(replacer)}) if replacer else set()
        for name, row in zip(wanted, (target.row for target in targets), strict=True):
            self.rights.check_write(row.scope, quoted(name))
            if names.kind_of(names.unarchived(row.path)) != "note" or row.kind == "episode":
                raise InvalidInputError(f"{quoted(name)} is not a note or memory; to change a fact, add its new value.")
            if row in barred:
                message = f"Superseding {quoted(name)} would make a cycle; retract the wrong one instead."
                raise InvalidInputError(message, code="cycle")
            self.check_displaced(row)
        return list({target.id: target for target in targets}.values())

    def check_displaced(self, row: Row) -> None:
        """Before `row` takes effect: all that it supersedes must be the caller's to write."""
        displaced = [] if self.rights.writes_all else self.space.query(lambda index: Supersession(index).displaced(row))
        if not all(self.rights.may_write(old.scope) for old in displaced):
            message = (
                f"{quoted(resolve.id_of(row))} supersedes something that this client may not write; ask its owner."
            )
            raise InvalidInputError(message, code="write_scope")

    def existing(self, path: str) -> Document:
        document = self.edit.document(path)
        if document is None:
            raise NotFoundError(f"{path} has just been removed; write it again or look in git's history.")
        return document

    def log_decay(self, op: str, targets: list[str], **more: Any) -> str:
        """Log one event for each target, and return their time."""
        document = self.edit.document(decay_log.PATH) or Document()
        at = max(self.space.clock(), decay_log.last_time(document.text) + 1)
        if targets:
            lines = "".join(decay_log.line(at, op, target, **more) for target in targets)
            self.edit.write(decay_log.PATH, self._rolled(document.append(lines), len(targets)))
        return times.stamp(at)

    def _rolled(self, log: Document, added: int) -> Document:
        """The decay log summed up, if that halves it. What it held moves to the history folder."""
        count = log.raw.count("\n")
        if count % _DECAY_STRIDE >= added and len(log.raw) < _LONG_DECAY_LOG:
            return log
        shorter = decay_log.summed_up(log.text, self.space.past_decay)
        if shorter.count("\n") * 2 > count:
            return log
        core.history.keep(self.space, self.edit, decay_log.PATH, log.text)
        return log.with_raw(log.native(shorter))


def run(space: Workspace, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **keywords: P.kwargs) -> T:
    def step(uncommitted: Uncommitted) -> T:
        transaction = Transaction(space, uncommitted)
        with uncommitted.edit.step():
            result = work(transaction, *args, **keywords)
            transaction.finish_scopes()
        if unreported := transaction.guard.unreported():
            transaction.warn(f"Redacted before writing: {', '.join(unreported)}. Keep secrets in a secret store.")
        uncommitted.afterwards += transaction.afterwards
        return result

    def attempt(edit: Edit) -> tuple[T, Uncommitted]:
        with _opened(space, edit) as uncommitted:
            return step(uncommitted), uncommitted

    if outer := _joined(space):
        return step(outer)
    migrations.upgrade(space)
    result, committed = space.store.transact(attempt, space.patience)
    _finish(committed)
    return result


@contextmanager
def batch(space: Workspace) -> Iterator[None]:
    if outer := _joined(space):
        waiting = len(outer.afterwards)
        try:
            with outer.edit.step():
                yield
        except BaseException:
            del outer.afterwards[waiting:]
            raise
        return
    migrations.upgrade(space)
    with space.store.locked(space.patience), _opened(space, Edit(space.store)) as uncommitted:
        yield
        # The caller's block cannot be run again, as a single write would be.
        if not space.store.commit(uncommitted.edit):
            message = "Another program changed a file of this batch meanwhile. Nothing was written; run it again."
            raise StorageError(message, code="edited")
        space.index.extracted = uncommitted.files.episodes if uncommitted.files else {}
    _finish(uncommitted)


@contextmanager
def rehearsal(space: Workspace) -> Iterator[None]:
    """Writes inside it see each other and are then dropped: a dry run. It takes no lock."""
    migrations.upgrade(space)
    with _opened(space, Edit(space.store)) as uncommitted:
        uncommitted.is_rehearsal = True
        yield


@contextmanager
def _opened(space: Workspace, edit: Edit) -> Iterator[Uncommitted]:
    outer = space.thread.uncommitted
    opened = space.thread.uncommitted = Uncommitted(edit)
    others = _OPEN_HERE.get()
    _OPEN_HERE.set((*others, opened))
    try:
        yield opened
    finally:
        space.thread.uncommitted = outer
        _OPEN_HERE.set(others)
        if opened.files:
            with space.index.unforked():
                opened.files.close()


def _joined(space: Workspace) -> Uncommitted | None:
    """The transaction that this thread has open. Another asyncio task's write must not share its fate."""
    outer = space.thread.uncommitted
    if outer and outer not in _OPEN_HERE.get():
        message = (
            "Another task is waiting inside batch(), and holds the lock. Nothing was written; never await in a batch."
        )
        raise StorageError(message, code="busy")
    return outer


def _finish(committed: Uncommitted) -> None:
    for action in committed.afterwards:
        action()
