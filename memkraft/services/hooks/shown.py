"""What a conversation has in its context, so that the hooks repeat none of it."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from memkraft.formats.messages import PREAMBLE
from memkraft.store.bookmarks import STARTS, Bookmarks
from memkraft.text.citing import cite

_FOLDER = "shown"
_COMPACTED = rb'"(?:subtype": ?"compact_boundary|type": ?"compacted"|text": ?"<state_snapshot>).*+'
# More than any model's context holds.
_RECENT_BYTES = 8 * 1024 * 1024
_KEPT_SECONDS = 30 * 86_400


class Shown:
    """`session` is the client's id for the conversation. What its own tool calls showed stands in `transcript`."""

    def __init__(self, root: str, session: str, transcript: str) -> None:
        self._root = root
        self._transcript = transcript
        self._key = f"{session} {transcript}".strip()  # a subagent has its parent's session, and a context of its own
        self._marks = Bookmarks(root, _FOLDER)
        self._mark = self._marks.get(self._key)
        self._ids = set(self._mark.get("ids", []))

    @property
    def start_record(self) -> dict[str, Any] | None:
        """What `start` was given. None if no hook has seen this conversation start."""
        return self._mark.get("start")

    @property
    def was_compacted(self) -> bool:
        return "emptied_at" in self._mark

    def _size(self) -> int:
        return os.path.getsize(self._transcript) if os.path.isfile(self._transcript) else 0

    def start(self, record: dict[str, Any]) -> None:
        for marks in (self._marks, Bookmarks(self._root, STARTS)):
            marks.drop_older_than(time.time() - _KEPT_SECONDS)
        self._keep(start=record)

    def empty(self) -> None:
        """The context was compacted or cleared."""
        self._ids.clear()
        self._keep(emptied_at=self._size(), briefed=False)

    def brief(self, ids: Iterable[str]) -> None:
        self._ids.update(ids)
        self._keep(briefed=True, briefed_at=self._size())

    def has_brief(self) -> bool:
        """By our own record, or for a fork by its transcript."""
        return bool(self._mark.get("briefed", not self._mark and f"{PREAMBLE} Your agent_id".encode() in self._context))

    def lost_brief(self) -> bool:
        """For a client that runs no hook when it compacts."""
        since = self._read_from(self._mark.get("briefed_at", 0))
        return self._mark.get("briefed") is False or bool(self._mark and re.search(_COMPACTED, since))

    def gave(self, name: str) -> bool:
        return name in self._ids

    def has(self, name: str) -> bool:
        """Whether a hook or a tool has shown what has this id."""
        return name in self._ids or cite(name).encode(errors="replace") in self._context

    def has_words(self, text: str) -> bool:
        """A fork holds its parent's talk, which is stored under the parent's id."""
        # JSON writes these characters as they are.
        plain = max(re.findall(r"[A-Za-z0-9 ,.]{40,}", text), key=len, default="")
        return bool(plain) and plain.encode() in self._context

    def add(self, ids: list[str]) -> None:
        if ids:
            self._ids.update(ids)
            self._keep()

    def _keep(self, **changes: Any) -> None:
        self._mark |= changes | {"ids": sorted(self._ids)}
        if self._key:
            self._marks.put(self._key, self._mark)

    def _read_from(self, offset: int) -> bytes:
        with suppress(OSError):
            # A database holds other conversations too.
            if os.path.isfile(self._transcript) and not self._transcript.endswith(".db"):
                with open(self._transcript, "rb") as file:
                    file.seek(max(offset, self._size() - _RECENT_BYTES))
                    return file.read(_RECENT_BYTES)
        return b""

    @cached_property
    def _context(self) -> bytes:
        """The transcript since its last compaction. It is read only once there is something to show."""
        return re.split(_COMPACTED, self._read_from(self._mark.get("emptied_at", 0)))[-1]


def forget_all(root: str) -> None:
    """With the records of their starts goes the server's leave to capture those conversations."""
    Bookmarks(root, _FOLDER).drop_older_than(math.inf)
