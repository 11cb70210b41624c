"""Changing where a memory stands: confirming it, demoting it, and linking it to what it replaces."""

from typing import Any

from memkraft import limits
from memkraft.core import Transaction
from memkraft.errors import InvalidInputError, PolicyError, quoted
from memkraft.index.rows import PROSE, Row
from memkraft.markdown import frontmatter, names
from memkraft.memories import describe, saving
from memkraft.results import MemoryDetail

_EMPTY_BLOCK_LINES = 2


def _located(tx: Transaction, memory_id: object) -> Row:
    target = tx.locate(memory_id, "id")
    if target.row.kind not in PROSE:
        raise InvalidInputError(
            f"{target.id} has no status, as only notes and memories do; retract or update it instead."
        )
    return target.row


def _change(tx: Transaction, row: Row, changes: dict[str, Any]) -> MemoryDetail:
    document = tx.existing(row.path)
    own_status = frontmatter.one(frontmatter.parse(document.text).folded.get("status"))
    if "status" in changes and own_status.lower() not in ("", *names.STATUSES):
        raise InvalidInputError(f"{row.path} has its own status, {quoted(own_status)}; rename that property first.")
    if "status" in changes and row.status in names.RETIRED:
        raise InvalidInputError(f"{row.path} says that it is {row.status}; change that in its text first.")
    tx.edit.write(row.path, frontmatter.update(document, changes, row.path))
    return describe.detail(tx.space, row.path)


def confirm(tx: Transaction, memory_id: object, status: str, evidence: object) -> MemoryDetail:
    changes = saving.confirmation(tx, status, tx.guard.text("evidence", evidence, limits.QUERY_CHARS))
    row = _located(tx, memory_id)
    if not saving.may_confirm(tx.space):
        raise PolicyError(
            "Policy rule confirm.person: in this folder only a person confirms; ask the user to run `memkraft review`.",
            code="confirm.person",
        )
    tx.check_displaced(row)
    return _change(tx, row, changes)


def demote(tx: Transaction, memory_id: object) -> MemoryDetail:
    row = _located(tx, memory_id)
    return _change(tx, row, {"status": "confirmed" if row.status == "working" else "tentative"})


def supersede(tx: Transaction, memory_id: object, replaces: list[str]) -> MemoryDetail:
    row = _located(tx, memory_id)
    targets = tx.replaceable(replaces, row)
    stored = frontmatter.parse(tx.existing(row.path).text)
    for warning in saving.whole_note_warnings(tx, stored.body, targets):
        tx.warn(warning)
    ids = stored.listed("supersedes") + [target.id for target in targets]
    return _change(tx, row, {"supersedes": list(dict.fromkeys(ids))})


def set_properties(tx: Transaction, name: str, values: dict[str, Any]) -> None:
    """Set properties of a note. None removes one, and with the last one goes the empty block."""
    path = tx.locate(name).row.path
    document = frontmatter.update(tx.existing(path), values, path)
    if frontmatter.parse(document.text).body_line == _EMPTY_BLOCK_LINES:
        document = document.with_raw("".join(document.lines()[_EMPTY_BLOCK_LINES:]))
    tx.edit.write(path, document)
