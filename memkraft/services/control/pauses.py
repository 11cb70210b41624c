"""When nothing is captured and no hook adds anything. The marks are private: a pause is this machine's."""

from typing import TYPE_CHECKING, NamedTuple

from memkraft.disk.folder import read_object
from memkraft.formats import names
from memkraft.services import core
from memkraft.services.core import marks
from memkraft.services.core.workspace import Workspace

if TYPE_CHECKING:
    from memkraft.services.core.transaction import Transaction

ALL = "*"


class Pause(NamedTuple):
    path: str
    scope: str
    since: int
    until: int | None

    def covers(self, scope: str) -> bool:
        return self.scope == ALL or names.fold(self.scope) == names.fold(scope)

    def lasted_at(self, instant: int) -> bool:
        return self.since <= instant <= (self.until or instant)


def every(space: Workspace) -> list[Pause]:
    """Past ones too, since what was said in them is never captured."""
    return [
        Pause(path, core.projects.followed(space, mark["scope"], mark["since"]), mark["since"], mark["until"])
        for path, mark in marks.every(space, marks.PAUSED).items()
    ]


def current(space: Workspace) -> list[Pause]:
    return [pause for pause in every(space) if pause.until is None]


def is_paused(space: Workspace, scope: str) -> bool:
    return any(pause.covers(scope) for pause in current(space))


def _named(tx: "Transaction", given: object) -> str:
    tx.rights.check_person("pause or resume")
    return ALL if given is None else core.projects.followed(tx.space, names.tidy(tx.guard.name("scope", given)))


def pause(tx: "Transaction", given: object) -> None:
    scope = _named(tx, given)
    if all(names.fold(one.scope) != names.fold(scope) for one in current(tx.space)):
        marks.put(tx, marks.PAUSED, None, {"scope": scope, "since": tx.space.clock(), "until": None}, private=True)


def use_scope(tx: "Transaction", folder: str, given: object, before: str) -> str:
    """As `projects.use`. A pause goes by the name, so the new one gets those of `before`."""
    top = core.projects.use(tx, folder, given)
    scope = names.tidy(str(given))
    for one in every(tx.space) if names.fold(scope) != names.fold(before) else ():
        if names.fold(one.scope) == names.fold(before):
            marks.put(tx, marks.PAUSED, None, {"scope": scope, "since": one.since, "until": one.until}, private=True)
    return top


def resume(tx: "Transaction", given: object) -> None:
    """With no scope it ends every pause."""
    scope = _named(tx, given)
    for one in current(tx.space):
        if scope == ALL or names.fold(one.scope) == names.fold(scope):
            tx.edit.delete(one.path)
            marks.put(
                tx,
                marks.PAUSED,
                None,
                {"scope": one.scope, "since": one.since, "until": tx.space.clock()},
                private=True,
            )


def unheard(space: Workspace, conversation: str) -> marks.Fields:
    """When a conversation's client ran switched off.

    `runs` are those periods, of which the last may have no end yet. `seen` is the time of the last hook in that run.
    """
    has_any = conversation and space.store.stamp(names.MARKS + marks.UNHEARD)
    path = marks.path_of(marks.UNHEARD, names.digest(conversation, 16), private=True) if has_any else ""
    return {"runs": [], "seen": 0} | ((read_object(space.store, path) if path else None) or {})


def is_switched_off(space: Workspace, conversation: str) -> bool:
    return any(until is None for _, until in unheard(space, conversation)["runs"])
