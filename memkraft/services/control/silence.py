"""Keeps what was said during a pause, or with the client switched off, from being captured then or later."""

from __future__ import annotations

from datetime import UTC
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

from memkraft.disk.folder import read_object
from memkraft.formats import names, times
from memkraft.services.control import pauses
from memkraft.services.core import marks
from memkraft.services.core.forgotten import digest
from memkraft.services.core.workspace import Workspace

Message = dict[str, Any]
Period = tuple[int, int | None]
# A shorter id, such as "1", comes again in other conversations. So do shorter words, such as "Go on." and "Done."
_UNIQUE_ID_CHARS = 16
_TELLING_CHARS = 60


def _change(space: Workspace, conversation: str, **changes: Any) -> None:
    marks.put_at_once(
        space, marks.UNHEARD, names.digest(conversation, 16), pauses.unheard(space, conversation) | changes
    )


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


def _is_within(message: Message, periods: list[Period]) -> bool:
    at = instant_of(message) or 0
    cut_off = 1000 if at % times.SECOND else times.SECOND  # by the client, from the true time
    return any(since - cut_off < at <= (until or at) for since, until in periods)


class Silence:
    """For one run of capture."""

    def __init__(self, space: Workspace, dry_run: bool) -> None:
        self._space = space
        self._dry_run = dry_run
        self._pauses = pauses.every(space)

    @cached_property
    def _passed_over(self) -> set[str]:
        """In any conversation, since a fork repeats its parent's messages."""
        return {key for mark in marks.every(self._space, marks.UNHEARD).values() for key in mark.get("turns", [])}

    def has_pauses(self) -> bool:
        return bool(self._pauses)

    def is_paused(self, scope: str) -> bool:
        return any(pause.until is None and pause.covers(scope) for pause in self._pauses)

    def _periods(self, conversation: str, scopes: set[str]) -> list[Period]:
        covering = (pause for pause in self._pauses if any(map(pause.covers, scopes)))
        return [*pauses.unheard(self._space, conversation)["runs"], *((pause.since, pause.until) for pause in covering)]

    def _pass_over(self, conversation: str, messages: list[Message]) -> None:
        """In a mark apart from its runs, since another conversation's hook may be the one to write it."""
        keys = set().union(*_keys(conversation, messages))
        if not (keys <= self._passed_over or self._dry_run):
            name = f"{names.digest(conversation, 16)}-turns"
            mark = read_object(self._space.store, marks.path_of(marks.UNHEARD, name, private=True)) or {}
            marks.put_at_once(self._space, marks.UNHEARD, name, {"turns": sorted(keys.union(mark.get("turns", [])))})
        self._passed_over.update(keys)

    def overhear(self, conversation: str, scopes: set[str], messages: list[Message]) -> None:
        """Note which of the messages were said in silence, so that their copies in a fork are known."""
        periods = self._periods(conversation, scopes)
        self._pass_over(conversation, [message for message in messages if _is_within(message, periods)])

    def heard(
        self, conversation: str, scopes: set[str], messages: list[Message], *, is_silent_now: bool
    ) -> list[Message]:
        """The messages that may be stored. `is_silent_now` is for a hook that ends a turn of a pause."""
        periods = self._periods(conversation, scopes)
        if not (periods or self._passed_over):
            return messages
        are_heard = [
            not _is_within(message, periods) and keys.isdisjoint(self._passed_over)
            for message, keys in zip(messages, _keys(conversation, messages), strict=True)
        ]
        if is_silent_now:
            if all(are_heard):  # something was said in the pause, so the client's clock is not ours
                are_heard = [False] * len(messages)
            self._pass_over(
                conversation, [one for one, is_kept in zip(messages, are_heard, strict=True) if not is_kept]
            )
        return list(compress(messages, are_heard))
