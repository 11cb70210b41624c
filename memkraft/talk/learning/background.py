"""Learning that nobody waits for: after a conversation, or beside a chat. It needs no daemon."""

import os
import subprocess
import sys
from contextlib import suppress

import memkraft
from memkraft import control
from memkraft.core import Workspace
from memkraft.errors import MemKraftError
from memkraft.index.rows import CHAT
from memkraft.markdown import names
from memkraft.store.lock import FolderLock
from memkraft.talk import learning
from memkraft.text import times

DAILY_CALLS = 40
_IDLE = 30 * 60 * times.SECOND  # after so long, a conversation counts as over
_GATHERED_TURNS = 20  # of a chat that goes on
_PROGRAM = "import sys; sys.path.insert(0, sys.argv.pop(1)); from memkraft.cli import main; sys.exit(main())"


def start(space: Workspace, llm: str, scope: str, ended: str) -> None:
    """Start a process that outlives the hook, and runs `run_if_due`. `ended` is a conversation that is over, if any."""
    words = [f"--dir={space.store.root}", "learn", f"--llm={llm}", f"--scope={scope}", f"--after={ended}"]
    source = os.path.dirname(os.path.dirname(memkraft.__file__))
    quiet = subprocess.DEVNULL
    subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM, source, *words],
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        cwd=space.store.root,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _read_due(space: Workspace, model: "learning.run.Model", scope: str, ended: str) -> None:
    now, today = space.clock(), times.day_of(space.clock(), space.zone)

    def is_due(parts: "learning.pieces.Parts") -> bool:
        gathered = learning.pieces.turns_unread(parts)
        is_over = parts[0].details["id"] == ended or max(row.created for row in parts) < now - _IDLE
        return parts[0].scope == scope and (is_over or (parts[0].category == CHAT and gathered >= _GATHERED_TURNS))

    notes = learning.journal.load(space)
    calls = notes.get("calls", 0) if notes.get("day") == today else 0
    due = learning.run.unread_pieces(space, (scope,), is_due) if calls < DAILY_CALLS else []
    for piece in due[: DAILY_CALLS - calls]:
        if control.pauses.is_paused(space, scope):
            return
        calls += 1
        learning.journal.keep(space, day=today, calls=calls)
        learning.run.read_piece(space, piece, model)


def run_if_due(space: Workspace, model: "learning.run.Model", scope: str, ended: str = "", wait: float = 0) -> None:
    """Read a scope's finished talk, within the daily limit. It waits so many seconds for a run that is under way.

    A failure is kept for `status`, and the next run goes on from there.
    """
    lock = FolderLock(lambda: os.path.join(space.store.private(names.LOCAL), "learning.lock"))
    with suppress(MemKraftError):
        lock.acquire(wait)
        try:
            _read_due(space, model, scope, ended)
        finally:
            lock.release()
