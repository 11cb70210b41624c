"""After a merge: what was forgotten, retracted or renamed in one clone holds for the files of the other."""

from memkraft.control import erasure, renaming
from memkraft.core import Transaction, Workspace, forgotten, marks, migrations, scope_map, transaction
from memkraft.core.gate import ANY_STATE, Gate, read
from memkraft.decay import tombstones
from memkraft.index.rows import Filter, Role, Row
from memkraft.markdown import names


def _has_returned(gone: forgotten.Forgotten, row: Row) -> bool:
    """Whether a file is one that was forgotten. What was saved or added anew since then is another thing."""
    scope_forgotten = gone.when("scope", scope=row.scope) if row.scope else 0
    has_own_date = row.kind == "memory" and row.category != "change"  # a merge gives a file a new time
    if max(row.created, 0 if has_own_date else row.modified) <= scope_forgotten:
        return True
    if erasure.is_captured(row):
        return bool(gone.when("talk", row.details["id"])) or row.details["started"] <= scope_forgotten
    if row.is_conversation:
        return row.details["started"] <= gone.when("talk", row.details["id"], scope=row.scope or "")
    return row.name != row.path and 0 < row.created <= gone.when("memory", row.name)


def returned(space: Workspace, paths: list[str] | None = None) -> list[Row]:
    """The forgotten files among `paths`, or among all."""
    gone = forgotten.of(space)
    rows = read(space, lambda gate: gate.rows(Filter(paths=paths)), (), ANY_STATE) if gone.latest else []
    return [row for row in rows if _has_returned(gone, row)]


def erase_again(tx: Transaction, paths: list[str] | None) -> None:
    """Erase the forgotten files among `paths`, or among all."""
    gone = forgotten.of(tx.space)
    erasure.erase(tx, returned(tx.space, paths), gone)
    if paths is None or tx.edit.has_changed_in_step():
        erasure.clear_traces(tx, gone)


def _retract(tx: Transaction, pulled: list[str]) -> None:
    """Retract the further files that one clone began of a conversation that the other retracted."""

    def query(gate: Gate) -> list[str]:
        ids = {row.details["id"] for row in gate.rows(Filter(paths=pulled)) if erasure.is_captured(row)}
        parts = [row for _, _, row in gate.keyed(ids, Role.EPISODE)]
        retracted = {row.details["id"] for row in parts if row.kind == "tombstone" and row.details["part"] == 1}
        return [row.path for row in parts if row.kind == "episode" and row.details["id"] in retracted]

    if paths := read(tx.space, query, (), ANY_STATE):
        tombstones.bury(tx, paths)


def settle(space: Workspace, pulled: list[str], differing: list[str]) -> None:
    """Apply each side's marks to the other's files. `differing` are the files in which the two sides differed."""
    if not pulled:
        return
    space.index.expire()
    migrations.upgrade(space, after_merge=True)
    if forgotten.of(space).latest:
        has_new_mark = any(path.startswith(names.MARKS + marks.FORGOTTEN) for path in pulled)
        transaction.run(space, erase_again, None if has_new_mark else pulled)
    if any(names.unarchived(path).startswith(names.EPISODES) for path in pulled):
        transaction.run(space, _retract, pulled)
    for entry in (entry for entry in scope_map.entries(space) if entry.path in differing):
        old = entry.keys[0].removeprefix(scope_map.FORMER_NAME)
        if (new := scope_map.followed(space, old)) != old:
            transaction.run(space, renaming.relabel, old, new)
