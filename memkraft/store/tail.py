"""A machine-local log of JSON lines that processes append to and follow."""

import json
import os
from contextlib import suppress
from typing import Any

from memkraft.store.folder import Folder, replace_file, write_file


class Tail:
    """The first line is random, so that a follower can tell when the log has been started afresh."""

    def __init__(self, folder: Folder, path: str) -> None:
        self._folder, self._path = folder, path
        self._stamp: tuple[int, ...] | None = None
        self._first = b""
        self._offset = 0

    def append(self, records: list[Any], *, sync: bool = False) -> int:
        """Add records, under the caller's lock, and return the log's size."""
        full = self._folder.full(self._path)
        if not os.path.exists(full):
            self.restart([])
        # The leading line break ends whatever a killed writer left unfinished.
        write_file(full, b"\n" + _lines(records), flags=os.O_APPEND, sync=sync)
        return os.stat(full).st_size

    def restart(self, records: list[Any]) -> None:
        data = b"#" + os.urandom(8).hex().encode() + b"\n" + _lines(records)
        replace_file(self._folder.full(self._path), data, sync=bool(records))

    def follow(self, *, last_only: bool = False) -> tuple[bool, list[Any]]:
        """Whether earlier records were dropped, and the records added since the last call."""
        stamp = self._folder.stamp(self._path)
        if stamp == self._stamp:
            return False, []
        known, data = self._first, b""
        try:
            with open(self._folder.full(self._path), "rb") as file:
                self._first = file.readline()
                if self._first == known:
                    file.seek(self._offset)
                start, data = file.tell(), file.read()
                data = data[: data.rfind(b"\n") + 1]
                self._offset = start + len(data)
        except OSError:
            self._first = b""
        self._stamp = stamp
        if last_only:
            data = data[data.rfind(b"\n", 0, -1) + 1 :]
        records = []
        for line in filter(None, data.split(b"\n")):
            with suppress(ValueError):
                records.append(json.loads(line))
        return known not in (b"", self._first), records


def _lines(records: list[Any]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()
