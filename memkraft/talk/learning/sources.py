"""What rests on talk alone goes with that talk: when it is retracted or restored, and when it is forgotten."""

import re
from collections.abc import Callable, Collection

from memkraft import facts
from memkraft.core import Transaction
from memkraft.core.gate import ANY_STATE, Gate, read
from memkraft.facts.timeline import Fact
from memkraft.index.rows import Role, Row
from memkraft.markdown import frontmatter, names
from memkraft.text.times import When

_PROOF = ("evidence", "quote")


def _resting(tx: Transaction, turn_ids: Collection[str], scope: str | None) -> dict[Row, bool]:
    """The files of a scope, tombstones too, that rest on any of these turns; and whether they rest on no other."""

    def query(gate: Gate) -> dict[Row, bool]:
        rows = {row for _, _, row in gate.keyed(turn_ids, Role.RESTS_ON) if row.scope == scope}
        return {row: all(key.folded in turn_ids for key in gate.keys_of(row, Role.RESTS_ON)) for row in sorted(rows)}

    return read(tx.space, query, (), ANY_STATE) if turn_ids else {}


def turns_in(tx: Transaction, rows: list[Row]) -> set[str]:
    """The ids of the turns in these files."""
    talk = [row for row in rows if row.is_conversation]
    return read(tx.space, lambda gate: {key.folded for row in talk for key in gate.keys_of(row, Role.EXCHANGE)})


def _is_facts(row: Row) -> bool:
    return names.kind_of(names.unarchived(row.path)) == "facts"


def _follow_value(writer: "facts.changes.Writer", line: Fact, turn_ids: set[str], *, retracted: bool) -> None:
    """Undo or redo a line that gave a value, or that retracted one."""
    same = [other for other in writer.ledger.lines(line.key) if other.value == line.value]
    held = [other for other in writer.ledger.timeline(line.key).asserted if other.value == line.value]
    if retracted != (line.op == "retract"):
        if line.op or all(other.source in turn_ids for other in held):
            writer.retract(line.key, line.value)
    elif not held and max(same, key=lambda other: other.learned).source in turn_ids:
        writer.restore(line.key, line.value)


def _follow_end(writer: "facts.changes.Writer", line: Fact, *, retracted: bool) -> None:
    """Give a value that a line ended its own period back, or end it again."""
    timeline = writer.ledger.timeline(line.key)
    if not retracted and timeline.holding(line.end, line.value):
        writer.end(line.key, line.value, When(line.valid_to or "", line.end, line.end), None)
    for _, _, was, cause in list(timeline.spans()) if retracted else ():
        if cause and (cause.op, cause.value, cause.source) == ("end", line.value, line.source):
            writer.basis = {"source": was.source}
            again = facts.format.FactLine(was.key, was.value, "", was.since.text if was.since else "")
            writer.add(again._replace(until=was.valid_to or ""), None)


def follow(tx: Transaction, parts: list[Row], *, retracted: bool) -> list[Row]:
    """Retract or restore the facts that rest on a conversation alone. Returns the memories that do, tombstones too."""
    turn_ids = turns_in(tx, parts)
    resting = _resting(tx, turn_ids, parts[0].scope)
    for row in (row for row in resting if row.kind == "facts"):
        with facts.changes.writing(tx, facts.sheets.beside(tx.space, row.path), row.path) as writer:
            lines = [line for own in writer.sheet.by_key.values() for line in own]
            for line in (line for line in lines if line.said and line.source in turn_ids):
                writer.basis = {"source": line.source}
                if line.op == "end":
                    _follow_end(writer, line, retracted=retracted)
                else:
                    _follow_value(writer, line, turn_ids, retracted=retracted)
    return [row for row, is_alone in resting.items() if is_alone and not _is_facts(row)]


def source_of(line: str) -> str:
    """The turn that a fact's line was learned from; "" if there is none."""
    found = re.search(r"<!--.* source:(t-[0-9a-f]{10}) ", line)
    return found[1] if found else ""


def erase(tx: Transaction, is_forgotten: Callable[[str, str | None], bool]) -> list[Row]:
    """Erase what was learned from the turns that are forgotten, by id and scope. Returns the files that go whole."""

    def query(gate: Gate) -> dict[str | None, set[str]]:
        found: dict[str | None, set[str]] = {}
        for turn_id, scope in gate.owned_keys(Role.RESTS_ON):
            if is_forgotten(turn_id, scope):
                found.setdefault(scope, set()).add(turn_id)
        return found

    whole: list[Row] = []
    for scope, turn_ids in read(tx.space, query, (), ANY_STATE).items():
        for row, is_alone in _resting(tx, turn_ids, scope).items():
            document = tx.existing(row.path)
            stored = frontmatter.parse(document.text)
            if _is_facts(row):
                lines = document.raw.splitlines(keepends=True)
                document = document.with_raw("".join(line for line in lines if source_of(line) not in turn_ids))
                is_alone = not re.sub(r"(?m)^# Entity:.*", "", frontmatter.parse(document.text).body).strip()
            elif not is_alone:
                turns = stored.listed("turns")
                values = dict.fromkeys((*_PROOF, "source") if turns[0] in turn_ids else ())
                document = frontmatter.update(
                    document, values | {"turns": [one for one in turns if one not in turn_ids]}, row.path
                )
            whole += [row] if is_alone else []
            tx.edit.write(row.path, document)
    return whole
