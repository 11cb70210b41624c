"""What a folder holds, in counts."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import suppress

from memkraft.formats import names
from memkraft.index.rows import Filter, Row
from memkraft.results import Status
from memkraft.services import agents
from memkraft.services.core.gate import ANY_STATE, Gate, read
from memkraft.services.core.workspace import Workspace
from memkraft.services.upkeep import doctor

_KINDS = {
    "note": "notes", "memory": "memories", "facts": "entities",
    "channel": "channels", "task": "tasks", "agent": "agents", "episode": "episodes",
}  # fmt: skip


def status(space: Workspace) -> Status:
    """Tiers count notes, memories and entities; statuses count notes and memories. Neither counts tombstones."""

    def query(gate: Gate) -> tuple[list[Row], int, int, list[Row]]:
        rows = gate.rows(Filter())
        superseded = sum(row.kind != "tombstone" and bool(gate.successor(row)) for row in rows)
        return rows, superseded, len(gate.awaiting(Filter())), agents.tasks.rows(gate, "all")

    rows, superseded, waiting, task_rows = read(space, query, (), ANY_STATE)
    listed, weights = [row for row in rows if row.kind in ("note", "memory", "facts")], space.decay.weights
    kinds, tiers = Counter(row.kind for row in rows), Counter(row.tier for row in listed)
    statuses = Counter(row.status for row in listed if row.kind != "facts")
    tasks = Counter(str(row.category) for row in task_rows)
    severities = Counter(finding["severity"] for finding in doctor.examine(space))
    return {
        "folder": space.store.root,
        "files": {plural: kinds[kind] for kind, plural in _KINDS.items()},
        "tiers": {tier: tiers[tier] for tier in names.TIERS},
        "statuses": {name: statuses[name] for name in names.STATUSES} | {"tentative": waiting},
        "marked": {
            "superseded": superseded,
            "external": sum(row.trust == "external" for row in listed),
            "decayed": sum(row.path in weights for row in listed),
            "tombstoned": kinds["tombstone"],
        },
        "tasks": dict(sorted(tasks.items())),
        "open_tasks": tasks.total() - tasks["completed"],
        "index_bytes": _index_bytes(space),
        "problems": {"errors": severities["error"], "warnings": severities["warning"]},
    }


def _index_bytes(space: Workspace) -> int:
    """The database with its log, which holds the latest changes."""
    size = 0
    for suffix in ("", "-wal"):
        with suppress(OSError):
            size += os.path.getsize(space.index.database.path + suffix)
    return size
