"""What a conversation has in its context, so that the hooks repeat none of it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from memkraft import agents
from memkraft.core import Workspace
from memkraft.talk.capture.jobs import is_database
from memkraft.talk.messages import PREAMBLE
from memkraft.text.citing import cite

_COMPACTED = rb'"(?:subtype": ?"compact_boundary|type": ?"compacted"|text": ?"<state_snapshot>).*+'
# More than any model's context holds.
_RECENT_BYTES = 8 * 1024 * 1024


class Shown:
    """One agent's context in a conversation. What its own tool calls showed stands in `transcript`."""

    def __init__(self, space: Workspace, conversation: str, transcript: str = "", subagent: str = "") -> None:
        self._records = space.records
        self._conversation = conversation
        self._transcript = transcript
        # A subagent has its parent's conversation, and either a transcript or an id of its own.
        self._reader = f"{transcript} {subagent}".strip()
        self._state = space.records.get(conversation).get("shown", {}).get(self._reader, {})
        self._ids = set(self._state.get("ids", []))

    @property
    def was_compacted(self) -> bool:
        return "emptied_at" in self._state

    def _size(self) -> int:
        return os.path.getsize(self._transcript) if os.path.isfile(self._transcript) else 0

    def empty(self) -> None:
        """Note that the context was compacted or cleared."""
        self._ids.clear()
        self._keep(emptied_at=self._size(), briefed=False)

    def brief(self, ids: Iterable[str]) -> None:
        self._ids.update(ids)
        self._keep(briefed=True, briefed_at=self._size())

    def has_brief(self) -> bool:
        """Whether the context has a brief: by our own record, or for a fork by its transcript."""
        return bool(
            self._state.get("briefed", not self._state and f"{PREAMBLE} Your agent_id".encode() in self._context)
        )

    def lost_brief(self) -> bool:
        """Whether the brief was compacted away, in a client that runs no hook then."""
        since = self._read_from(self._state.get("briefed_at", 0))
        return self._state.get("briefed") is False or bool(re.search(_COMPACTED, since))

    def gave(self, name: str) -> bool:
        return name in self._ids

    def has(self, name: str) -> bool:
        """Whether a hook or a tool has shown what has this id."""
        return name in self._ids or cite(name).encode(errors="replace") in self._context

    def has_words(self, text: str) -> bool:
        """Whether the transcript has this text. A fork has its parent's talk, which is stored under another id."""
        # JSON writes these characters as they are.
        plain = max(re.findall(r"[A-Za-z0-9 ,.]{40,}", text), key=len, default="")
        return bool(plain) and plain.encode() in self._context

    def add(self, ids: list[str]) -> None:
        if ids:
            self._ids.update(ids)
            self._keep()

    def stop_recording(self) -> None:
        self._conversation = ""

    def _keep(self, **changes: Any) -> None:
        """Store the ids and `changes`, beside what another hook of this conversation has stored meanwhile."""
        with self._records.editing(self._conversation) as record:
            self._state = record.setdefault("shown", {}).setdefault(self._reader, {})
            self._ids.update(() if "emptied_at" in changes else self._state.get("ids", ()))
            self._state |= changes | {"ids": sorted(self._ids)}

    def _read_from(self, offset: int) -> bytes:
        with suppress(OSError):
            # A database holds other conversations too.
            if os.path.isfile(self._transcript) and not is_database(self._transcript):
                with open(self._transcript, "rb") as file:
                    file.seek(max(offset, self._size() - _RECENT_BYTES))
                    return file.read(_RECENT_BYTES)
        return b""

    @cached_property
    def _context(self) -> bytes:
        """The transcript since its last compaction. It is read only once there is something to show."""
        return re.split(_COMPACTED, self._read_from(self._state.get("emptied_at", 0)))[-1]


def in_chat(space: Workspace, channel: str | None, conversation: str, agent: str) -> Shown:
    """What an agent has in one conversation of a channel: the lines that it was given, and whole turns by their id."""
    return Shown(space, repr((channel, conversation)), subagent=agent)


def inject_once(space: Workspace, wanted: "agents.wanted.Wanted", conversation: str) -> str:
    """A block without what the same agent was given in this conversation before."""
    shown = in_chat(space, wanted.channel or space.rights.home, conversation, wanted.agent or "")

    def is_known(key: str) -> bool:
        return shown.gave(key) or shown.gave(key.partition(" ")[0])  # a line's key starts with its turn's id

    block = agents.prompt.inject(space, wanted._replace(is_known=is_known))
    shown.add([key for bullet in block.bullets for key in bullet.parts or [bullet.key]])
    return block.text
