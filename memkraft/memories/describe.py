"""Any id as a `Memory` record, with what is related to it; and pages of such records."""

import base64
import re
from contextlib import suppress

from memkraft import limits
from memkraft.agents import format as context
from memkraft.core import resolve
from memkraft.core.gate import LIVE_STATES, Gate, read
from memkraft.core.workspace import Workspace, warn_of
from memkraft.errors import quoted
from memkraft.facts import sheets
from memkraft.index.rows import Filter, Order, Role, Row
from memkraft.markdown import frontmatter, names, scanner
from memkraft.markdown.document import Document, conflict
from memkraft.memories import saving
from memkraft.notes import files
from memkraft.results import Memory, MemoryDetail, MemoryPage, Related
from memkraft.talk import recall
from memkraft.text import times
from memkraft.text.render import prose

_RELATED = 20
_TAKEN_UP = 3


def _present_state(space: Workspace, row: Row, kind: str, text: str) -> str:
    """What a facts or context file says now, rather than its log."""
    if kind == "facts":
        with sheets.reading(space, sheets.beside(space, row.path).paths or [row.path]) as reader:
            return "\n".join(f"{fact['key']}: {fact['value']}" for fact in reader.current())
    log = context.parse(text, row.path)
    if kind == "task":
        task = context.task(log, "")
        newest_first = (f"{event['status']}: {event['note']}" for event in task["history"][:0:-1])
        return "\n".join([f"{task['description']} (now {task['status']})", *newest_first])
    values = context.without_handoffs(context.state(log.within(read(space, lambda gate: gate.scopes))))
    return "\n".join(f"{key}: {prose(value)}" for key, value in values.items())


def _readable(space: Workspace, ids: list[str]) -> list[str]:
    """Without the ids of other scopes."""
    if space.rights.reads_all or not ids:
        return ids

    def is_readable(gate: Gate, name: str) -> bool:
        return any(resolve.ranked(gate, name, tombstones=buried) for buried in (False, True))

    return read(space, lambda gate: [name for name in ids if is_readable(gate, name)])


def _without_comments(body: str) -> str:
    return re.sub(r"(?m)^### | <!-- turn:.*-->$", "", body.strip())


def _record(space: Workspace, row: Row, successor: str | None) -> tuple[Memory, frontmatter.Parsed]:
    whole = (space.document(row.path) or Document()).text
    warn_of(row.path, [conflict(whole)])
    parsed = frontmatter.parse(whole)
    kind = names.kind_of(names.unarchived(row.path))
    given = parsed.folded

    def get(key: str) -> str | None:
        return frontmatter.one(given.get(key)) or None

    text = parsed.body.strip()
    inline_tags = scanner.hashtags(parsed.body)
    if row.is_conversation:
        text = _without_comments(text)
        inline_tags = []
    elif kind != "note":
        text = _present_state(space, row, kind, whole)
    record: Memory = {
        "id": resolve.id_of(row),
        "file": names.unarchived(row.path),
        "text": text,
        "scope": row.scope,
        "status": row.status,
        "kind": "episode" if row.is_conversation else get("kind"),
        "tags": list(dict.fromkeys(scanner.listed_tags(parsed) + inline_tags)),
        "keywords": parsed.listed("keywords"),
        "author": get("author"),
        "source": get("source"),
        "trust": row.trust,
        "tier": row.tier,
        "evidence": get("evidence"),
        "supersedes": _readable(space, parsed.listed("supersedes")),
        "superseded_by": successor,
        "tombstoned": row.kind == "tombstone",
        "created_at": get("created"),
        "updated_at": times.stamp(space.updated(row)),
    }
    return record, parsed


def _related(gate: Gate, row: Row) -> list[Related]:
    links = gate.links
    found = [("superseded_by", other) for other in gate.newer(row)]
    found += [("supersedes", other) for key in gate.keys_of(row, Role.SUPERSEDES) for other in links.fits(key.folded)]
    if row.kind != "tombstone":
        found += [("links_to", node) for _, node in links.outgoing(row) if not isinstance(node, str)]
        found += [("linked_from", other) for other in links.incoming(row)]
    shown = [(relation, other) for relation, other in found if other != row]
    return [_relation(relation, other.name, other) for relation, other in shown[:_RELATED]]


def _relation(relation: str, name: str, row: Row) -> Related:
    return {"id": name, "file": row.path, "relation": relation, "scope": row.scope, "status": row.status}


def _exchange(gate: Gate, target: resolve.Target) -> tuple[str, list[Related]] | None:
    """The talk around it, and where to read on. A tombstone has no exchanges to open."""
    reader = recall.exchanges.Reader(gate)
    if not (exchange := reader.named(target.row, target.exchange or "")):
        return None
    text, earlier, later = recall.excerpts.opened(reader, exchange)
    found = [("earlier", earlier), ("later", later)]
    found += [("taken_up_in", other) for other in recall.last_word.later_than(reader, exchange)[:_TAKEN_UP]]
    return text, [_relation(relation, other.id, other.row) for relation, other in found if other]


def _describe_talk(space: Workspace, target: resolve.Target, result: MemoryDetail) -> None:
    """One exchange with its neighbours, or else the whole conversation."""
    if target.exchange and (opened := read(space, lambda gate: _exchange(gate, target))):
        result["id"] = target.exchange
        result["text"], result["related"] = opened
        return
    parts = read(space, lambda gate: resolve.parts(gate, target.row))
    result["text"] = "\n\n".join(_without_comments(files.load(space, row)["body"]) for row in parts)
    result["trust"] = next((row.trust for row in parts if row.trust), None)
    result["updated_at"] = times.stamp(max(map(space.updated, parts)))


def detail(space: Workspace, memory_id: object, *, buried_first: bool = False) -> MemoryDetail:
    """Tombstones are described too, so that an id once cited can always be looked up."""
    name = resolve.caller_name(space, memory_id, "id")

    def query(gate: Gate) -> tuple[resolve.Target, str | None, list[Related]]:
        target = resolve.find_anything(gate, name, buried_first=buried_first)
        return target, gate.superseded_by(target.row), _related(gate, target.row)

    target, successor, related = read(space, query)
    record, parsed = _record(space, target.row, successor)
    result: MemoryDetail = {**record, "related": related, "stale_sources": []}
    if result["kind"] == saving.OBSERVATION and not result["tombstoned"]:
        result["stale_sources"] = _readable(space, saving.changed_sources(space, parsed.listed("sources")))
    if target.fact:
        _describe_fact(space, target, result)
    elif target.row.is_conversation:
        _describe_talk(space, target, result)
    return result


def _describe_fact(space: Workspace, target: resolve.Target, result: MemoryDetail) -> None:
    fact, result["tombstoned"] = sheets.by_id(space, target.id)
    period = f"{fact['valid_from'] or ''}..{fact['valid_to'] or ''}"
    result["text"] = f"{fact['entity']}: {fact['key']}: {fact['value']}" + f" (valid {period})" * (period != "..")
    result["id"] = target.id
    result["kind"] = "fact"
    result["created_at"] = fact["recorded_at"]
    result["author"] = fact["author"]
    result["source"] = fact["source"]
    if not fact["current"]:
        with sheets.reading(space, sheets.beside(space, target.row.path).paths) as reader:
            result["superseded_by"] = next((other["id"] for other in reader.values(fact["key"])[::-1]), None)


def get(space: Workspace, memory_id: object) -> MemoryDetail:
    found = space.consistently(lambda: detail(space, memory_id))
    space.record_access([] if found["tombstoned"] else [found["file"]])
    return found


def _place(cursor: object) -> tuple[int, str]:
    with suppress(ValueError):
        created, path = base64.urlsafe_b64decode(limits.text("cursor", cursor, 10_000)).decode().split(" ", 1)
        if abs(int(created)) < 2**63:
            return int(created), path
    raise limits.refusal("cursor", f"{quoted(cursor)} is no cursor; pass the next_cursor of the page before, or none.")


def page(space: Workspace, wanted: Filter, size: int, cursor: object) -> MemoryPage:
    """Newest first. A cursor is a place in that order, so saves between pages cause no repeats or gaps."""
    # External and tentative notes need a person as much as saved memories do.
    wanted = wanted._replace(reviewable=True)
    rest = wanted._replace(older_than=_place(cursor) if cursor else None)

    def query(gate: Gate) -> tuple[list[tuple[Row, str | None]], int]:
        if wanted.statuses == ("tentative",):
            rows = gate.awaiting(rest, Order.NEWEST, size + 1)
            total = len(gate.awaiting(wanted))
        else:
            rows = gate.rows(rest, Order.NEWEST, size + 1)
            total = gate.count(wanted)
        return [(row, gate.superseded_by(row)) for row in rows], total

    def records() -> MemoryPage:
        rows, total = read(space, query, wanted.scopes, LIVE_STATES)
        last = rows[size - 1][0] if rows[size:] else None
        following = last and base64.urlsafe_b64encode(f"{last.created} {last.path}".encode()).decode()
        return {"results": [_record(space, *pair)[0] for pair in rows[:size]], "next_cursor": following, "total": total}

    return space.consistently(records)
