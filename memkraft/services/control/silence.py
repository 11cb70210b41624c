"""Keeps what was said during a pause, or with the client switched off, from being captured then or later."""

from __future__ import annotations

from datetime import UTC
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

from memkraft.formats import names, times
from memkraft.services.control import pauses
from memkraft.services.core import marks, transaction
from memkraft.services.core.forgotten import digest
from memkraft.services.core.transaction import Transaction
from memkraft.services.core.workspace import Workspace

Message = dict[str, Any]
# Longer than a hook's usual wait, since a lost mark would let the talk be captured.
_LOCK_SECONDS = 3.0
# A shorter id, such as "1", comes again in other conversations. So do shorter words, such as "Go on." and "Done."
_UNIQUE_ID_CHARS = 16
_TELLING_CHARS = 60


def _change(space: Workspace, conversation: str, **changes: Any) -> None:
    def write(tx: Transaction) -> None:
        fields = pauses.unheard(space, conversation) | changes
        marks.put(tx, marks.UNHEARD, names.digest(conversation, 16), fields, private=True)

    patient = space.for_caller(space.author, space.rights)
    patient.patience = _LOCK_SECONDS
    transaction.run(patient, write)


def switch_off(space: Workspace, conversation: str) -> None:
    now = space.clock()
    runs = pauses.unheard(space, conversation)["runs"]
    opened = [] if pauses.is_switched_off(space, conversation) else [[now, None]]
    _change(space, conversation, runs=runs + opened, seen=now)


def switch_on(space: Workspace, conversation: str, *, has_spoken: bool) -> None:
    """If the new run `has_spoken` already, the old one ended with its last hook."""
    mark = pauses.unheard(space, conversation)
    end = mark["seen"] if has_spoken else space.clock()
    _change(space, conversation, runs=[[since, until or end] for since, until in mark["runs"]])


def instant_of(message: Message) -> int | None:
    at = message.get("at")
    when = times.read(at, UTC) if isinstance(at, str) else None
    return int(at * times.SECOND) if isinstance(at, int | float) else when.start if when else None


def _keys(conversation: str, messages: list[Message]) -> list[set[str]]:
    """What each message is known by: its id, and in a fork that gives new ids, its words with a neighbour's."""
    words = [(message["content"], message.get("actions")) for message in messages]
    keys = []
    for message, said in zip(messages, words, strict=True):
        name = str(message.get("id") or "")
        keys.append({digest(name) if len(name) >= _UNIQUE_ID_CHARS else digest(conversation, name, said)})
    for at, pair in enumerate(pairwise(words)):
        if sum(len(text) for text, _ in pair) >= _TELLING_CHARS:
            keys[at].add(digest(pair))
            keys[at + 1].add(digest(pair))
    return keys


class Silence:
    """For one run of capture."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._pauses = pauses.every(space)

    @cached_property
    def _passed_over(self) -> set[str]:
        """In any conversation, since a fork repeats its parent's messages."""
        return {key for mark in marks.every(self._space, marks.UNHEARD).values() for key in mark.get("turns", [])}

    def has_pauses(self) -> bool:
        return bool(self._pauses)

    def is_paused(self, scope: str) -> bool:
        return any(pause.until is None and pause.covers(scope) for pause in self._pauses)

    def heard(
        self, conversation: str, scopes: set[str], messages: list[Message], *, is_silent_now: bool
    ) -> list[Message]:
        """The messages that may be stored. `is_silent_now` is for a hook that ends a turn of a pause."""
        mark = pauses.unheard(self._space, conversation)
        covering = (pause for pause in self._pauses if any(map(pause.covers, scopes)))
        periods = [*mark["runs"], *((pause.since, pause.until) for pause in covering)]
        if not (periods or self._passed_over):
            return messages

        def is_heard(message: Message, keys: set[str]) -> bool:
            at = instant_of(message) or 0
            cut_off = 1000 if at % times.SECOND else times.SECOND  # by the client, from the true time
            is_within = any(since - cut_off < at <= (until or at) for since, until in periods)
            return not is_within and keys.isdisjoint(self._passed_over)

        are_heard = list(map(is_heard, messages, _keys(conversation, messages)))
        if is_silent_now:
            if all(are_heard):  # something was said in the pause, so the client's clock is not ours
                are_heard = [False] * len(messages)
            left_out = [message for message, is_kept in zip(messages, are_heard, strict=True) if not is_kept]
            turns = set(mark["turns"]).union(*_keys(conversation, left_out))
            _change(self._space, conversation, turns=sorted(turns))
        return list(compress(messages, are_heard))
