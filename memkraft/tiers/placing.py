"""Tiers, and the order in which notes were last used."""

from collections.abc import Sequence
from itertools import islice

from memkraft.core import Transaction, Workspace, resolve
from memkraft.core.gate import ANY_STATE, LIVE_STATES, Gate, locate, read
from memkraft.index.rows import KNOWLEDGE, Filter, Order, Row
from memkraft.markdown import frontmatter
from memkraft.markdown.names import TIERS
from memkraft.results import Tier, TierChange, TierEntry
from memkraft.store.access import Use
from memkraft.text import times


def set_tier(tx: Transaction, memory_id: object, tier: Tier) -> TierChange:
    """A fact's id stands for its entity's file."""
    return _write(tx, tx.locate(memory_id), tier)


def shift(tx: Transaction, memory_id: object, steps: int) -> TierChange:
    """Move towards archival, or with a negative number towards core."""
    target = tx.locate(memory_id)
    return _write(tx, target, TIERS[min(max(TIERS.index(target.row.tier) + steps, 0), len(TIERS) - 1)])


def _write(tx: Transaction, target: resolve.Target, tier: Tier) -> TierChange:
    for row in target.rows:
        tx.edit.write(row.path, frontmatter.update(tx.existing(row.path), {"tier": tier}, row.path))
    return {"id": target.row.name, "path": tx.space.absolute(target.row.path), "tier": tier}


def tier_of(space: Workspace, name: str) -> Tier:
    target = read(space, lambda gate: resolve.find(gate, name))
    return target.row.tier if target else "recall"


def touch(space: Workspace, memory_id: object) -> TierEntry:
    row = locate(space, memory_id).row
    space.access.record([row.path], space.clock(), durable=True)
    return _entries(space, [row], space.access.uses())[0]


def listing(space: Workspace, tiers: Sequence[str]) -> list[TierEntry]:
    groups = read(space, lambda gate: [gate.rows(Filter(KNOWLEDGE, tiers=(tier,))) for tier in tiers], (), ANY_STATE)
    uses = space.access.uses()
    return _entries(space, [row for rows in groups for row in _by_recency(rows, uses)], uses)


def working_set(space: Workspace, limit: int) -> list[TierEntry]:
    uses = space.access.uses()
    return _entries(space, read(space, lambda gate: _working_rows(gate, uses, limit)) if limit else [], uses)


def _entries(space: Workspace, rows: list[Row], uses: dict[str, Use]) -> list[TierEntry]:
    zone, found = space.zone, [(row, uses.get(row.path)) for row in rows]
    return [
        {
            "id": row.name,
            "path": space.absolute(row.path),
            "tier": row.tier,
            "last_accessed": times.day_of(use.last, zone) if use else None,
            "access_count": use.times if use else 0,
        }
        for row, use in found
    ]


def _by_recency(rows: list[Row], uses: dict[str, Use]) -> list[Row]:
    """Last accessed first; then those never accessed, last changed first."""
    place = {path: at for at, path in enumerate(uses)} if len(rows) > 1 else {}
    return sorted(rows, key=lambda row: (-place.get(row.path, -1), -row.modified, row.path))


def _working_rows(gate: Gate, uses: dict[str, Use], limit: int) -> list[Row]:
    """Every core note, whatever its state. Then the current ones last used, and those last changed."""
    chosen = _by_recency(gate.admitting(LIVE_STATES).rows(Filter(KNOWLEDGE, tiers=("core",))), uses)
    recall = Filter(KNOWLEDGE, tiers=("recall",))
    recent = reversed(uses)
    while len(chosen) < limit and (paths := list(islice(recent, min(limit, 5000) + 8))):
        rows = {row.path: row for row in gate.rows(recall._replace(paths=paths))}
        chosen += [rows[path] for path in paths if path in rows][: limit - len(chosen)]
    if len(chosen) < limit:  # every used one is chosen by now, so `limit` rows hold enough others
        unused = [row for row in gate.rows(recall, Order.LAST_MODIFIED, limit) if row.path not in uses]
        chosen += unused[: limit - len(chosen)]
    return chosen
