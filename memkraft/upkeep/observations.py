"""Observations: a model's summary of related memories, which remembers what its sources said."""

from functools import partial

from memkraft.core import Transaction, Workspace, transaction
from memkraft.core.gate import Gate, read
from memkraft.errors import ExternalCommandError
from memkraft.index.rows import Filter, Row
from memkraft.markdown import frontmatter, names
from memkraft.markdown.document import Document
from memkraft.memories import nearest, saving
from memkraft.results import Observation
from memkraft.upkeep import model, survey

KIND = saving.OBSERVATION
_RELATED, _GROUP, _NEW_PER_RUN, _SOURCE_CHARS = 0.25, 8, 10, 2000
_INSTRUCTIONS = (
    "Merge these related memories into one observation of one to three sentences. State only what they "
    "support, and say so where they disagree. Reply with the observation alone. "
)


def is_observation(row: Row) -> bool:
    return (row.kind, row.category) == ("memory", KIND)


def _may_merge(row: Row) -> bool:
    """Whether a summary may rest on it. External text would lose its fence, and talk would outlive its forgetting."""
    return not (row.trust or "occasions" in row.details or names.is_private(row.path))


def _parsed(space: Workspace, row: Row) -> frontmatter.Parsed:
    return frontmatter.parse((space.document(row.path) or Document()).text)


def cited_by(space: Workspace, row: Row) -> list[str]:
    """An observation's sources, each with the version that it had."""
    return _parsed(space, row).listed("sources")


def _group(note: survey.Surveyed, free: set[Row], gate: Gate) -> list[Row]:
    """A memory with the nearest of those in its scope that no observation covers."""
    found = nearest.neighbours(gate, note.text, Filter(("memory",), shared=False))
    related = [near.row for near in found if near.row in free and near.overlap >= _RELATED]
    return list(dict.fromkeys([note.row, *related]))[:_GROUP]


def update(space: Workspace, found: list[survey.Surveyed], llm: model.Model) -> list[Observation]:
    """Refresh the stale observations, then merge memories that no observation covers."""
    saved = [note for note in found if note.row.kind == "memory"]
    done, covered = [], set()
    for row in (note.row for note in saved if is_observation(note.row)):
        cited = cited_by(space, row)
        present = space.query(lambda snapshot: [saving.present_source(snapshot, source) for source in cited])  # noqa: B023
        standing = [source for source in dict.fromkeys(present) if source and _may_merge(source)]
        covered.update([row, *standing])
        if standing and saving.changed_sources(space, cited):
            done.append(_observe(space, standing, row, llm))
    free = {note.row for note in saved if note.row not in covered and note.row.scope and _may_merge(note.row)}
    groups: list[list[Row]] = []
    for note in (note for note in saved if note.row in free and len(groups) < _NEW_PER_RUN):
        if len(group := read(space, partial(_group, note, free), (note.row.scope or "",))) > 1:
            groups.append(group)
            free.difference_update(group)
    return done + [_observe(space, group, None, llm) for group in groups]


def _observe(space: Workspace, rows: list[Row], old: Row | None, llm: model.Model) -> Observation:
    # Versions first: if a source changes while the model works, the observation is stale at once.
    versions = space.query(lambda snapshot: [saving.source_version(snapshot, row) for row in rows])
    ids, sources = [row.name for row in rows], [_parsed(space, row) for row in rows]
    exhibits = [model.exhibit(name, parsed.body[:_SOURCE_CHARS]) for name, parsed in zip(ids, sources, strict=True)]
    text = llm(f"{_INSTRUCTIONS}{model.DATA_NOTICE}\n\n{''.join(exhibits)}")
    unknown = model.citations(text, ids, "".join(exhibits))[1]
    if made_up := [name for name in unknown if names.is_memory_id(name)]:
        raise ExternalCommandError(f"The model cited {made_up[0]}, which it was not shown; nothing was saved.")
    tags = dict.fromkeys(tag for parsed in sources for tag in parsed.listed("tags") if not tag.startswith("kind:"))
    scope = (old or rows[0]).scope or "*"
    text, own_tags = space.policy.conforming(f"{text} (from {', '.join(ids)})", KIND, list(tags)[:8], scope)
    statement = saving.Statement(text, scope, kind=KIND, tags=own_tags)
    memory_id = transaction.run(space, _store, statement, versions, old)
    return {"id": memory_id, "action": "refreshed" if old else "created", "sources": ids}


def _store(tx: Transaction, statement: saving.Statement, versions: list[str], old: Row | None) -> str:
    memory = saving.draft(tx.guard, statement, tx.author)
    if not old:
        return saving.save_draft(tx, memory, [], sources=versions)["id"]
    changes = {"status": "tentative", "sources": versions} | dict.fromkeys(["evidence", "confirmed_at", "confirmed_by"])
    document = frontmatter.replace_body(tx.existing(old.path), memory.text + "\n")
    tx.edit.write(old.path, frontmatter.update(document, changes, old.path))
    return old.name
