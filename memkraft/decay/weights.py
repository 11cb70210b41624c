"""Decay weights, which scale search scores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from memkraft.core import Transaction, Workspace, resolve, transaction
from memkraft.core.gate import ANY_STATE, Gate, read
from memkraft.core.resolve import Target
from memkraft.decay.format import Decay
from memkraft.index.rows import KNOWLEDGE, Filter
from memkraft.markdown import names
from memkraft.results import DecayEntry
from memkraft.text import times

if TYPE_CHECKING:
    from memkraft.store.access import Use


def entry(
    space: Workspace, target: Target, decay: Decay, uses: dict[str, Use], buried: str | None = None
) -> DecayEntry:
    path = names.unarchived(target.row.path)
    use = uses.get(path)
    return {
        "id": target.id, "path": space.absolute(target.row.path), "decay_weight": decay.weight,
        "decay_count": decay.steps, "last_accessed": times.day_of(use.last, space.zone) if use else None,
        "tombstoned": buried is not None, "tombstoned_at": buried,
    }  # fmt: skip


def _lowered(space: Workspace, targets: list[Target], rate: float) -> list[DecayEntry]:
    weights, uses = space.decay.weights, space.access.uses()
    return [entry(space, target, weights.get(target.key, Decay()).after(rate), uses) for target in targets]


def _lower(tx: Transaction, targets: list[Target], rate: float) -> list[DecayEntry]:
    lowered = _lowered(tx.space, targets, rate)
    tx.log_decay("decay", [target.key for target in targets], rate=rate)
    return lowered


def apply(tx: Transaction, memory_id: object, rate: float) -> DecayEntry:
    target = tx.locate(memory_id)
    return _lower(tx, [target, *map(Target, target.further)], rate)[0]


def run(space: Workspace, criteria: Mapping[str, float], rate: float, *, dry_run: bool) -> list[DecayEntry]:
    if dry_run:
        return _lowered(space, _stale(space, criteria), rate)
    return transaction.run(space, lambda tx: _lower(tx, _stale(space, criteria), rate))


def _stale(space: Workspace, criteria: Mapping[str, float]) -> list[Target]:
    """The notes outside core for which every criterion holds. Age runs from the last access or change."""
    rows = read(space, lambda gate: gate.rows(Filter(KNOWLEDGE, tiers=("recall", "archival"))), (), ANY_STATE)
    uses, weights, now = space.access.uses(), space.decay.weights, space.clock()
    found = []
    for row in rows:
        count, last = uses.get(row.path, (0, 0))
        if (
            space.rights.may_write(row.scope)
            and now - max(last, space.updated(row)) >= criteria.get("older_than_days", -1e9) * times.DAY
            and weights.get(row.path, Decay()).weight > criteria.get("weight_gt", -1)
            and count < criteria.get("access_count_lt", count + 1)
        ):
            found.append(Target(row))
    return found


def listing(space: Workspace, below: float, tombstones: bool) -> list[DecayEntry]:
    known, uses = space.decay, space.access.uses()

    def query(gate: Gate) -> list[DecayEntry]:
        found = []
        # Notes that never decayed weigh 1, so a higher threshold takes them all.
        keys = [row.path for row in gate.rows(Filter(KNOWLEDGE))] if below > 1 else []
        for key in {*keys, *known.weights}:
            row = gate.row(key)
            if target := Target(row) if row else resolve.find(gate, key) if "#" in key else None:
                found.append(entry(space, target, known.weights.get(key, Decay()), uses))
        for row in gate.rows(Filter(("tombstone",))) if tombstones else []:
            when = known.tombstoned.get(names.unarchived(row.path), times.stamp(row.modified))
            found.append(entry(space, Target(row), Decay(0.0), uses, when))
        return found

    lighter = [item for item in read(space, query, (), ANY_STATE) if item["decay_weight"] < below]
    return sorted(lighter, key=lambda item: (item["decay_weight"], item["path"], item["id"]))
