"""Which ids a conversation has in its context, so that the hooks repeat none of them."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from memkraft.store.bookmarks import Bookmarks
from memkraft.text.citing import cite

_COMPACTED = rb'"(?:subtype": ?"compact_boundary|type": ?"compacted)".*+'
# More than any model's context holds.
_RECENT_BYTES = 8 * 1024 * 1024
_KEPT_SECONDS = 30 * 86_400


class Shown:
    """`session` is the client's id for the conversation. What its own tool calls showed stands in `transcript`."""

    def __init__(self, root: str, session: str, transcript: str) -> None:
        self._transcript = transcript
        self._key = f"{session} {transcript}".strip()  # a subagent has its parent's session, and a context of its own
        self._marks = Bookmarks(root, "shown")
        mark = self._marks.get(self._key)
        self._ids: list[str] = mark.get("ids", [])
        self._offset: int = mark.get("emptied_at", 0)

    def start(self, ids: list[str], *, emptied: bool) -> None:
        """`emptied` says that the context was compacted or cleared."""
        if emptied:
            self._ids = []
            self._offset = os.path.getsize(self._transcript) if os.path.isfile(self._transcript) else 0
        self._marks.drop_older_than(time.time() - _KEPT_SECONDS)
        self._keep(ids)

    def has(self, name: str) -> bool:
        return name in self._ids or cite(name).encode(errors="replace") in self._context

    def add(self, ids: list[str]) -> None:
        if ids:
            self._keep(ids)

    def _keep(self, ids: Iterable[str]) -> None:
        self._ids += ids
        if self._key:
            self._marks.put(self._key, {"ids": self._ids, "emptied_at": self._offset})

    @cached_property
    def _context(self) -> bytes:
        """The transcript since its last compaction. It is read only once there is something to show."""
        with suppress(OSError):
            if os.path.isfile(self._transcript):
                with open(self._transcript, "rb") as file:
                    file.seek(max(self._offset, os.path.getsize(self._transcript) - _RECENT_BYTES))
                    return re.split(_COMPACTED, file.read(_RECENT_BYTES))[-1]
        return b""
