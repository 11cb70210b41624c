"""Tombstones: files moved to the archive, from where they return byte for byte."""

from itertools import count

from memkraft import decay, facts, memories
from memkraft.core import Transaction, Workspace, resolve
from memkraft.core.gate import read
from memkraft.decay.format import Decay
from memkraft.errors import InvalidInputError, NotFoundError, PolicyError, quoted
from memkraft.markdown import names
from memkraft.results import DecayEntry, MemoryDetail
from memkraft.talk import learning
from memkraft.text import times


def _free_place(tx: Transaction, path: str) -> str:
    return next(place for place in (names.archived(path, number) for number in count(1)) if not tx.space.exists(place))


def keep_version(tx: Transaction, path: str) -> None:
    """Keep a note's present text in the archive. Unlike a tombstone it is not logged, and a restore swaps it back."""
    tx.edit.write(_free_place(tx, path), tx.edit.read(path) or b"", like=path)


def bury(tx: Transaction, paths: list[str]) -> tuple[list[str], str]:
    """Move files to the archive. Returns where they went, and when."""
    places = []
    for path in paths:
        if not tx.space.exists(path):
            raise NotFoundError(f"{path} has just been removed; nothing is left to tombstone.")
        places.append(_free_place(tx, path))
        tx.edit.move(path, places[-1])
    return places, tx.log_decay("tombstone", paths)


def tombstone(tx: Transaction, memory_id: object, what: str = "memory_id") -> DecayEntry:
    """Archive a file, or all parts of a conversation. A fact's id retracts that fact and leaves its entity alone."""
    target = tx.locate(memory_id, what)
    if target.fact:
        when = _retract_fact(tx, target)
    else:
        rows = read(tx.space, lambda gate: resolve.parts(gate, target.row))
        learned = learning.sources.follow(tx, rows, retracted=True) if target.row.is_conversation else []
        paths = [row.path for row in [*rows, *learned] if row.kind != "tombstone"]
        places, when = bury(tx, paths)
        target = resolve.Target(target.row._replace(path=places[paths.index(target.row.path)]))
    return decay.weights.entry(tx.space, target, Decay(0.0), tx.space.access.uses(), when)


def _retract_fact(tx: Transaction, target: resolve.Target) -> str:
    fact, _ = facts.sheets.by_id(tx.space, target.id)
    with facts.changes.writing(tx, facts.sheets.beside(tx.space, target.row.path), target.row.path) as writer:
        same = [other for other in writer.history(fact["key"]) if other["value"] == fact["value"]]
        if any(other["valid_from"] != fact["valid_from"] for other in same):
            raise InvalidInputError(
                f"{target.fact} shares its value with another period, and a retraction withdraws both; "
                "record the right value for its period instead, or use fact_retract."
            )
        writer.retract(fact["key"], fact["value"])
    return times.stamp(writer.now)


def _restorable(index: resolve.Lookup, name: str, weights: dict[str, Decay]) -> resolve.Target:
    """A tombstone wins over a live namesake, unless that one is named exactly and has decayed."""
    live = resolve.ranked(index, name)
    decayed = live[0][1] if live and live[0][1].path in weights else None
    if decayed and live[0][0] == resolve.EXACT:
        return resolve.Target(decayed)
    target = resolve.find_anything(index, name, buried_first=True)
    return resolve.Target(decayed) if decayed and decayed.path == names.unarchived(target.row.path) else target


def restore(tx: Transaction, memory_id: object, what: str = "memory_id") -> DecayEntry:
    space = tx.space
    name, weights = resolve.caller_name(space, memory_id, what), space.decay.weights
    target = read(space, lambda gate: _restorable(gate, name, weights))
    tx.rights.check_write(target.row.scope, quoted(name))
    tx.check_displaced(target.row)
    origin = names.unarchived(target.row.path)
    is_confirmed_text = origin != target.row.path and target.row.status != "tentative"
    if is_confirmed_text and not memories.saving.may_confirm(space):
        raise PolicyError("Policy rule confirm.person: only a person restores confirmed text.", code="confirm.person")
    if target.fact:
        fact, retracted = facts.sheets.by_id(space, target.fact)
        with facts.changes.writing(tx, facts.sheets.beside(space, origin), origin) as writer:
            if retracted:
                writer.restore(fact["key"], fact["value"])
    rows = [target.row] if target.fact else read(space, lambda gate: resolve.parts(gate, target.row))
    if target.row.is_conversation and origin != target.row.path:
        when = space.decay.tombstoned.get
        learned = learning.sources.follow(tx, rows, retracted=False)
        rows += [row for row in learned if row.kind == "tombstone" and when(names.unarchived(row.path)) == when(origin)]
    # Of several tombstones of one path, the last returns.
    rows.sort(key=lambda row: (row == target.row, len(row.path), row.path))
    for own, row in {names.unarchived(row.path): row for row in rows}.items():
        if own != row.path and not target.fact:
            _bring_back(tx, row.path, name)
        if own != row.path or (target.fact or own) in weights:
            tx.log_decay("restore", [target.fact or own])
    return decay.weights.entry(
        space, target._replace(row=target.row._replace(path=origin)), Decay(), space.access.uses()
    )


def _bring_back(tx: Transaction, path: str, name: str) -> None:
    origin = names.unarchived(path)
    if tx.space.exists(origin) and origin not in tx.space.decay.tombstoned:
        keep_version(tx, origin)
        tx.edit.delete(origin)
    if tx.space.exists(origin):
        message = f"Cannot restore {quoted(name)}: another file is at {origin} now; rename that one first."
        raise InvalidInputError(message, code="exists")
    if not tx.space.exists(path):
        raise NotFoundError(f"The tombstone of {quoted(name)} has just been removed; look in git's history.")
    tx.edit.move(path, origin)


def retract_memory(tx: Transaction, memory_id: object) -> MemoryDetail:
    return memories.describe.detail(tx.space, tombstone(tx, memory_id, "id")["id"], buried_first=True)


def restore_memory(tx: Transaction, memory_id: object) -> MemoryDetail:
    return memories.describe.detail(tx.space, restore(tx, memory_id, "id")["id"])


def is_tombstoned(space: Workspace, name: str) -> bool:
    live, buried = read(space, lambda gate: (resolve.find(gate, name), resolve.is_buried(gate, name)))
    if live and live.fact:
        try:
            return facts.sheets.by_id(space, live.fact)[1]
        except NotFoundError:
            return False
    return buried and not live
