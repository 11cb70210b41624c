"""An observation remembers what its sources said, so that it is known when one of them has changed."""

from __future__ import annotations

from memkraft.formats.standing import RETIRED
from memkraft.index.rows import Role, Row
from memkraft.index.snapshot import Snapshot
from memkraft.services.core import resolve
from memkraft.services.core.supersession import Supersession
from memkraft.services.core.workspace import Workspace

OBSERVATION = "observation"


def version(snapshot: Snapshot, row: Row) -> str:
    """`id@digest`: a memory, and what it says now."""
    return "@".join([row.name, *(key.folded[:8] for key in snapshot.keys_of(row, Role.CONTENT))])


def present(snapshot: Snapshot, cited: str) -> Row | None:
    """The live memory that stands for a source: itself, or the newest that replaces it."""
    name, replaced = cited.partition("@")[0], Supersession(snapshot)
    row = resolve.one(snapshot, name) or resolve.one(snapshot, name, tombstones=True)
    standing = [row, *(other for other in replaced.above(row) if other.status != "tentative")] if row else []
    return next((other for other in standing if other.kind == "memory" and not replaced.replacement(other)), None)


def stale(space: Workspace, cited: list[str]) -> list[str]:
    """The ids of the sources that were edited, replaced or retracted since they were cited."""

    def has_changed(snapshot: Snapshot, source: str) -> bool:
        row = present(snapshot, source)
        return not row or row.status in RETIRED or version(snapshot, row) != source

    return space.query(lambda snapshot: [source.partition("@")[0] for source in cited if has_changed(snapshot, source)])
