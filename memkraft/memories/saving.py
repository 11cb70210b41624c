"""Saved memories: one statement in one note, with a scope and a status. `create` is the only way to make one."""

from __future__ import annotations

import re
from itertools import count
from typing import Any, NamedTuple

from memkraft import limits, search
from memkraft.core import Guard, Transaction, Workspace, resolve, transaction
from memkraft.core.gate import CURRENT, Gate
from memkraft.core.supersession import Supersession
from memkraft.index.extract import content_key
from memkraft.index.rows import Filter, Role, Row
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import frontmatter, names, structure
from memkraft.markdown.document import Document, conflict
from memkraft.memories import nearest
from memkraft.results import Nearest, Saved, Similar
from memkraft.text import render, times

# An observation remembers what its sources said, so that it is known when one of them has changed.
OBSERVATION = "observation"
NEAR_REPEAT = 0.6
_NEAREST, _SIMILAR, _NEAREST_CHARS = 3, 5, 400


class Statement(NamedTuple):
    """What a caller wants saved, not yet checked."""

    text: object
    scope: object
    status: object = "tentative"
    kind: object = None
    tags: object = None
    source: object = None
    external: bool = False
    evidence: object = None
    keywords: object = None


class Draft(NamedTuple):
    """A statement that has passed the guard. A scope of None is shared by all projects."""

    text: str
    scope: str | None
    status: str
    kind: str | None
    tags: list[str]
    source: str | None
    external: bool
    evidence: str | None
    keywords: list[str]
    author: str | None


def draft(guard: Guard, given: Statement, author: str | None) -> Draft:
    scope, status = guard.scope(given.scope), limits.choice("status", given.status, names.STATUSES)
    body = Document(
        guard.body("text", given.text, limits.NOTE_CHARS if given.external else limits.VALUE_CHARS)
    ).text.strip()
    if conflict(body):  # quoted markers must not make the file look unmerged
        body = re.sub(r"(?m)^(?=<{7})", " ", body)
    kind = guard.optional("kind", given.kind, limits.NAME_CHARS)
    fixed = guard.labelled(body, guard.words("tags", given.tags), kind, scope)
    evidence = (guard.optional("evidence", given.evidence, limits.QUERY_CHARS) or "").strip() or None
    if evidence and status == "tentative":
        status = "confirmed"
    return Draft(
        text=fixed.text,
        scope=scope,
        status="tentative" if given.external else status,
        kind=fixed.kind,
        tags=fixed.tags,
        source=guard.optional("source", given.source, 4096),
        external=given.external,
        evidence=evidence,
        keywords=guard.words("keywords", given.keywords),
        author=author,
    )


def derived_id(scope: str | None, origin: str) -> str:
    """The same id on every machine, so that two clones that save one thing write one file."""
    return "m-" + names.digest(f"{names.fold(scope or '')}\n{origin}")


def create(
    tx: Transaction, memory: Draft, memory_id: str, created: int | None = None, private: bool = False, **more: Any
) -> tuple[str, bool]:
    """Write a memory's file, unless it is there. Returns its path, and whether it is new.

    `more` are further properties. Given `created`, the bytes follow from the arguments alone.
    A `private` one stays out of git.
    """
    tx.rights.check_write(memory.scope, "A memory", "scope")
    folder = names.name_file(memory.scope) if memory.scope else "shared"
    path = f"{names.MEMORIES}{folder}/{names.memory_file(memory.text, memory_id)}"
    path = names.kept_private(path) if private else path
    if tx.edit.read(path) is not None:
        return path, False
    stamp = times.stamp(tx.space.clock() if created is None else created)
    properties = {
        "id": memory_id,
        "scope": memory.scope,
        "status": memory.status,
        "kind": memory.kind,
        "tags": memory.tags,
        "keywords": memory.keywords,
        "trust": "external" if memory.external else None,
        "source": memory.source,
        "author": memory.author,
        "created": stamp,
        "evidence": memory.evidence,
        **more,
    }
    head = frontmatter.block({key: value for key, value in properties.items() if value})
    tx.edit.write(path, Document(head + memory.text + "\n"))
    return path, True


def may_confirm(space: Workspace) -> bool:
    return not (space.rights.by_model and space.policy.confirm == "person")


def confirmation(tx: Transaction, status: str, evidence: str) -> dict[str, Any]:
    """The properties that say how, when and by whom a memory was verified."""
    return {
        "status": status,
        "evidence": evidence,
        "confirmed_at": times.stamp(tx.space.clock()),
        "confirmed_by": tx.author,
    }


def _surroundings(
    snapshot: Snapshot, tx: Transaction, memory: Draft, meaning: search.vectors.Meaning | None
) -> tuple[Row | None, str, list[nearest.Neighbour]]:
    """The live memory that says exactly the same in the same scope, an id that is free, and the nearest memories."""
    key = content_key(memory.scope or "", memory.text)
    same = [
        row for _, _, row in snapshot.keyed([key], Role.CONTENT) if (row.kind, row.scope) == ("memory", memory.scope)
    ]
    live = Supersession(snapshot).unreplaced([row for row in same if row.status not in names.RETIRED])
    twin = min(live, key=lambda row: row.path, default=None)
    # A text that was retracted or superseded, and is now saved again, is a new memory.
    ids = (derived_id(memory.scope, f"{key} {attempt}") for attempt in count())
    free_id = next(memory_id for memory_id in ids if not snapshot.keyed([memory_id], Role.ID))
    # A memory for one project should not replace what all projects share.
    gate = Gate(tx.space, snapshot, (memory.scope or "*",), CURRENT)
    among = Filter(("memory",), shared=not memory.scope)
    return twin, free_id, nearest.neighbours(gate, " ".join([memory.text, *memory.keywords]), among, meaning)


def save(space: Workspace, given: Statement, replaces: list[str]) -> Saved:
    """Store a statement. An embedding model helps to find the nearest, and is asked before the lock is taken."""
    meaning = None
    if space.embed:
        meaning = search.vectors.meaning_of(space, draft(Guard(space), given, None).text)  # without its secrets
    return transaction.run(space, lambda tx: save_draft(tx, draft(tx.guard, given, tx.author), replaces, meaning))


def save_draft(
    tx: Transaction, memory: Draft, replaces: list[str], meaning: search.vectors.Meaning | None = None, **more: Any
) -> Saved:
    """Store `memory`, unless it repeats a live one. `more` are further properties for a new file."""
    tx.rights.check_write(memory.scope, "A memory", "scope")
    advice = []
    if memory.status != "tentative" and not may_confirm(tx.space):
        memory = memory._replace(status="tentative")
        advice.append("In this folder only a person confirms; your evidence is kept for their review.")
    twin, memory_id, neighbours = tx.space.query(lambda snapshot: _surroundings(snapshot, tx, memory, meaning))
    replaced = tx.replaceable(replaces, twin)
    ids, tags, status, linked = [target.id for target in replaced], memory.tags, memory.status, list[str]()
    if twin:
        stored = frontmatter.parse(tx.existing(twin.path).text)
        linked = stored.listed("supersedes")
        twin_is_trusted = twin.status != "tentative" and memory.status == "tentative"
        if twin_is_trusted and not set(ids) <= set(linked):
            # Added to the trusted twin, the links would hide other memories with no confirmation.
            ids, twin, linked = [*ids, twin.name], None, []
    if twin:
        memory_id, path, tags = twin.name, twin.path, stored.listed("tags")
        status = _add_to_twin(tx, twin, memory, ids)
        if status == "tentative" and memory.status != "tentative":
            advice.append("It was saved before, and stays tentative; confirm it with evidence.")
    else:
        path, _ = create(tx, memory, memory_id, supersedes=ids, **more)
    others = [near for near in neighbours if near.row.name not in (memory_id, *ids, *linked)]
    similar = [] if twin else _similar(others)
    advice += _advice(memory, status, ids, similar)
    advice += [f"Warning: {warning}" for warning in whole_note_warnings(tx, memory.text, replaced)]
    return {
        "id": memory_id,
        "file": path,
        "created": not twin,
        "status": status,
        "scope": memory.scope or "*",
        "tags": tags,
        "supersedes": [name for name in ids if name not in linked],
        "similar": similar,
        "nearest": [_described(tx, near) for near in others if not near.row.trust][:_NEAREST],
        "redacted": tx.guard.redacted(),
        "fixes": tx.guard.fixes,
        "advice": advice,
    }


def _add_to_twin(tx: Transaction, twin: Row, memory: Draft, ids: list[str]) -> str:
    """A repeat can bring evidence, keywords and links. Returns the status that the memory now has."""
    document = tx.existing(twin.path)
    stored = frontmatter.parse(document.text)
    changes: dict[str, Any] = {}
    for key, items in (("supersedes", ids), ("keywords", memory.keywords)):
        if not set(items) <= set(stored.listed(key)):
            changes[key] = list(dict.fromkeys(stored.listed(key) + items))
    confirms_it = memory.status != "tentative" and twin.status == "tentative"
    if memory.evidence and confirms_it and not twin.trust:
        tx.check_displaced(twin)
        changes |= confirmation(tx, memory.status, memory.evidence)
    tx.edit.write(twin.path, frontmatter.update(document, changes, twin.path))
    return str(changes.get("status", twin.status))


def _similar(neighbours: list[nearest.Neighbour]) -> list[Similar]:
    close = sorted(
        (near for near in neighbours if near.overlap >= NEAR_REPEAT), key=lambda near: (-near.overlap, near.row.name)
    )
    return [
        {"id": near.row.name, "similarity": round(near.overlap, 2), "status": near.row.status}
        for near in close[:_SIMILAR]
    ]


def _described(tx: Transaction, near: nearest.Neighbour) -> Nearest:
    updated = times.stamp(tx.space.updated(near.row))
    return {"id": near.row.name, "text": render.clip(near.text, _NEAREST_CHARS), "updated_at": updated}


def _advice(memory: Draft, status: str, ids: list[str], similar: list[Similar]) -> list[str]:
    advice = []
    if similar:
        advice.append(f"It resembles {similar[0]['id']}; if it replaces that, supersede it.")
    if memory.external:
        advice.append("External text stays tentative until it is confirmed with evidence.")
    if ids and status == "tentative":
        advice.append("What it supersedes stays in search until this one is confirmed.")
    return advice


def whole_note_warnings(tx: Transaction, text: str, replaced: list[resolve.Target]) -> list[str]:
    """A short statement seldom replaces all that a long note says."""
    warnings = []
    for target in replaced:
        body = frontmatter.parse((tx.space.document(target.row.path) or Document()).text).body
        passages = sum(role == structure.PROSE for _, role, _ in structure.passages(body[:100_000]))
        if passages > 1 and len(body) > len(text) and target.row.kind != "tombstone":
            warnings.append(
                f"all of {target.id} ({passages} passages) leaves search, not just one statement. To correct "
                "a part, retract this memory and edit the note instead (note_edit, or the tool edit_note)."
            )
    return warnings


def source_version(snapshot: Snapshot, row: Row) -> str:
    """`id@digest`: a memory, and what it says now."""
    return "@".join([row.name, *(key.folded[:8] for key in snapshot.keys_of(row, Role.CONTENT))])


def present_source(snapshot: Snapshot, cited: str) -> Row | None:
    """The live memory that stands for a source: itself, or the newest that replaces it."""
    name, replaced = cited.partition("@")[0], Supersession(snapshot)
    row = resolve.one(snapshot, name) or resolve.one(snapshot, name, tombstones=True)
    standing = [row, *(other for other in replaced.above(row) if other.status != "tentative")] if row else []
    return next((other for other in standing if other.kind == "memory" and not replaced.replacement(other)), None)


def changed_sources(space: Workspace, cited: list[str]) -> list[str]:
    """The ids of the sources that were edited, replaced or retracted since they were cited."""

    def has_changed(snapshot: Snapshot, source: str) -> bool:
        row = present_source(snapshot, source)
        return not row or row.status in names.RETIRED or source_version(snapshot, row) != source

    return space.query(lambda snapshot: [source.partition("@")[0] for source in cited if has_changed(snapshot, source)])
