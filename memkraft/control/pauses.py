"""Pauses: periods in which nothing is captured and no hook adds anything. Their marks stay on this machine."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from memkraft import limits
from memkraft.core import Workspace, marks, scope_map
from memkraft.core.rights import ALL
from memkraft.text import times

if TYPE_CHECKING:
    from memkraft.core import Transaction


class Pause(NamedTuple):
    path: str
    scope: str
    since: int
    until: int | None

    def covers(self, scope: str) -> bool:
        return self.scope in (ALL, scope)

    def lasted_at(self, instant: int) -> bool:
        """Whether a time that a client recorded falls within it. Clients cut theirs to a millisecond or a second."""
        precision = 1000 if instant % times.SECOND else times.SECOND
        return self.since - precision < instant <= (self.until or instant)

    def put(self, tx: Transaction) -> None:
        marks.put(tx.edit, marks.PAUSED, {"scope": self.scope, "since": self.since, "until": self.until}, private=True)


def every(space: Workspace) -> list[Pause]:
    """All pauses, past ones too, since what was said in them is never captured."""
    found = marks.every(space, marks.PAUSED).items()
    return [Pause(path, scope_map.followed(space, one["scope"]), one["since"], one["until"]) for path, one in found]


def current(space: Workspace) -> list[Pause]:
    return [pause for pause in every(space) if pause.until is None]


def paused_scopes(space: Workspace) -> list[str]:
    """The scopes that are paused now, of which "*" stands for all."""
    return [pause.scope for pause in current(space)]


def is_paused(space: Workspace, scope: str) -> bool:
    return any(pause.covers(scope) for pause in current(space))


def _named(tx: Transaction, given: object) -> str:
    tx.rights.check_person("pause or resume")
    return ALL if given is None else scope_map.followed(tx.space, limits.scope("scope", tx.guard.name("scope", given)))


def pause(tx: Transaction, given: object) -> list[str]:
    """Begin a pause, and return the scopes that are paused."""
    scope = _named(tx, given)
    if scope not in paused_scopes(tx.space):
        Pause("", scope, tx.space.clock(), None).put(tx)
    return paused_scopes(tx.space)


def resume(tx: Transaction, given: object) -> list[str]:
    """End a scope's pause, or with no scope every pause, and return the scopes that are still paused."""
    scope = _named(tx, given)
    for one in current(tx.space):
        if scope in (ALL, one.scope):
            tx.edit.delete(one.path)
            one._replace(until=tx.space.clock()).put(tx)
    return paused_scopes(tx.space)
