"""A process that turns files into records.

It is a plain interpreter, so it never imports the user's main module. It ends when its input closes, as that does if
its parent is killed.
"""

from __future__ import annotations

import gc
import os
import pickle
import sys
from contextlib import suppress
from datetime import tzinfo

import memkraft
from memkraft.index import records, schema
from memkraft.index.records import Changed, Record

_PIPE_BYTES = 1 << 20  # on Linux; a whole share fits, so that its writer need not wait for the reader
_REPLY = b"\0"  # starts each reply, so that what a start-up file prints is not taken for one
_PROGRAM = (
    "import sys; sys.path.insert(0, sys.argv[1]); import memkraft; del sys.path[0]; "
    "from memkraft.index import worker; worker.serve(sys.argv[2])"
)


def serve(wanted_schema: str) -> None:
    """A worker's whole life. It does nothing if the package was upgraded after its parent started."""
    if wanted_schema != schema.NAME:
        return
    gc.disable()  # records hold no cycles
    with suppress(EOFError):
        while True:
            files, zone = pickle.load(sys.stdin.buffer)
            sys.stdout.buffer.write(_REPLY + pickle.dumps(records.of_files(files, zone)))
            sys.stdout.buffer.flush()


class Worker:
    def __init__(self) -> None:
        from subprocess import DEVNULL, PIPE, Popen  # slow to load, and the worker itself does not need it

        root = os.path.dirname(os.path.dirname(memkraft.__file__))
        command = [sys.executable, "-P", "-c", _PROGRAM, root, schema.NAME]
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, pipesize=_PIPE_BYTES)

    def give(self, files: list[Changed], zone: tzinfo) -> None:
        assert self._process.stdin
        files = [file._replace(extract=None) for file in files]  # sending one would cost the writing process more
        with suppress(OSError, ValueError):  # `take` finds out that it has gone
            self._process.stdin.write(pickle.dumps((files, zone)))
            self._process.stdin.flush()

    def take(self) -> list[Record] | None:
        """None if the worker has failed."""
        assert self._process.stdout
        with suppress(OSError, ValueError, EOFError, pickle.UnpicklingError):
            if self._process.stdout.read(1) == _REPLY:
                return list(pickle.load(self._process.stdout))
        self.end()
        return None

    def end(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()
