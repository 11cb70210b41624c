"""Proposals for upkeep. Each comes with the call that applies it; nothing here writes."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

from memkraft.core import Workspace
from memkraft.core.gate import read
from memkraft.facts import sheets
from memkraft.index.rows import Row
from memkraft.markdown import frontmatter, names
from memkraft.results import Fact, Proposal, Reflection
from memkraft.text import times, tokens
from memkraft.upkeep import mentions, observations, survey, wording
from memkraft.upkeep.model import Model
from memkraft.upkeep.survey import Surveyed

SAME_TERMS, ALIKE = 0.8, 0.5
TENTATIVE_DAYS, UNUSED_DAYS, BUSY_DAYS, BUSY_USES = 14, 90, 30, 5
_LEAST_TERMS = 4
_BOOKKEEPING = ("created", "updated", "modified", "tier", "status", "id")
_COMMANDS = {
    "memory_retract": "memory retract",
    "decay_apply": "decay apply",
    "tier_promote": "tier promote",
    "note_append": "note append",
}


def _proposal(kind: str, ids: list[str], reason: str, method: str, **args: Any) -> Proposal:
    words = ["--"] * ids[0].startswith("-") + list(args.values())
    command = f"memkraft {_COMMANDS[method]} {shlex.join(words)}"
    return {"kind": kind, "ids": ids, "reason": reason, "call": {"method": method, "args": args}, "command": command}


def _retract(kind: str, ids: list[str], reason: str) -> Proposal:
    return _proposal(kind, ids, reason, "memory_retract", id=ids[0])


def _born(row: Row) -> str:
    return times.stamp(row.created)


def _statement(space: Workspace, row: Row) -> object:
    """All that a file says. A note's properties are part of that, and so is a date or number in its name."""
    parsed = frontmatter.parse(document.text if (document := space.document(row.path)) else row.path)
    if row.kind == "memory":
        return wording.words(parsed.body), {}, []
    properties = {key: value for key, value in parsed.folded.items() if key not in _BOOKKEEPING}
    return wording.words(parsed.body), properties, re.findall(r"\d{2}[\w-]*+", names.stem(row.path))


def _pairs(space: Workspace, notes: list[Surveyed]) -> Iterator[Proposal]:
    proposed: set[str] = set()
    prose = [
        note
        for note in notes
        if note.row.kind != "facts" and note.row.details.get("kind") not in ("observation", "change")
    ]
    # A note of a few words is a stub or an index, and its likeness to another means nothing.
    prose = [note for note in prose if note.row.kind == "memory" or len(note.terms) >= _LEAST_TERMS]
    for first, second, score in survey.alike(prose, ALIKE):
        # The one to give up is the less trusted, else the older.
        weak, strong = sorted(
            (first, second), key=lambda n: (n.row.status != "tentative", n.row.tier == "core", _born(n.row))
        )
        ids = [weak.row.name, strong.row.name]
        if not proposed.isdisjoint(ids):
            continue
        choice = f"If {ids[1]} is the one to keep, retract {ids[0]}."
        has_memory = "memory" in (weak.row.kind, strong.row.kind)
        quote = not (weak.row.trust or strong.row.trust)  # a reason is shown unfenced
        if score >= SAME_TERMS and _statement(space, weak.row) == _statement(space, strong.row):
            proposed.add(ids[0])
            yield _retract("duplicate", ids, f"They say the same, word for word. {choice}")
        elif has_memory and (clash := wording.disagreement(weak.text, strong.text, quote=quote)):
            proposed.add(ids[0])
            yield _retract("contradiction", ids, f"They seem to disagree: {clash}. {choice}")


def _says(line: str, text: str) -> bool:
    return bool((terms := tokens.term_line(text)).strip()) and terms in line


def _outdated_by(text: str, history: list[Fact]) -> Fact | None:
    """The current fact that `text` gives another value for."""
    line, current = tokens.term_line(text), [fact for fact in history if fact["current"]]
    if not current or any(_says(line, fact["value"]) for fact in current):
        return None
    key = tokens.term_line(re.sub("[_-]", " ", current[0]["key"]))
    states = key.strip() and (f"{key}is " in line or f"{key}are " in line or f"{current[0]['key']}: " in text)
    return current[-1] if states or any(_says(line, fact["value"]) for fact in history[-20:]) else None


def _against_facts(space: Workspace, notes: list[Surveyed], counts: dict[str, int]) -> Iterator[Proposal]:
    entities: defaultdict[str, list[tuple[str, Row]]] = defaultdict(list)
    for row in (note.row for note in notes if note.row.kind == "facts"):
        if terms := tokens.content_terms(row.details["title"]):
            entities[min(terms, key=lambda term: (counts[term], term))].append((row.details["title"], row))
    keys: dict[str, list[list[Fact]]] = {}
    for note in (note for note in notes if note.row.kind == "memory" and note.row.details.get("kind") != "change"):
        for title, row in sorted(chain.from_iterable(entities.get(term, [])[:20] for term in note.terms)):
            if not _says(tokens.term_line(note.text), title):
                continue
            if row.path not in keys:
                with sheets.reading(space, [row.path]) as reader:
                    keys[row.path] = [reader.history(key) for key in list(reader.ledger.keys)[:200]]
            if fact := next(filter(None, (_outdated_by(note.text, history) for history in keys[row.path])), None):
                reason = f"It disagrees with the current fact that {title}'s {fact['key']} is {fact['value'][:60]!r}."
                yield _retract("contradiction", [note.row.name, fact["id"]], reason)


def _has_backlinks(space: Workspace, row: Row) -> bool:
    return bool(read(space, lambda gate: gate.links.incoming(row)))


def _by_age(space: Workspace, notes: list[Surveyed]) -> Iterator[Proposal]:
    now, uses, weights = space.clock(), space.access.uses(), space.decay.weights
    for row in (note.row for note in notes):
        count, last = uses.get(row.path, (0, 0))
        idle, ids = (now - max(last, space.updated(row))) // times.DAY, [row.name]
        if row.status == "tentative":
            born = times.read(_born(row), space.zone)
            if (age := (now - (born.start if born else row.modified)) // times.DAY) >= TENTATIVE_DAYS:
                yield _retract(
                    "old_tentative", ids, f"Tentative for {age} days. Confirm it with evidence, or retract it."
                )
        elif row.tier != "core" and count >= BUSY_USES and now - last < BUSY_DAYS * times.DAY:
            yield _proposal("promote", ids, f"Used {count} times, and lately.", "tier_promote", memory_id=row.name)
        elif row.tier != "core" and idle >= UNUSED_DAYS and row.path not in weights and not _has_backlinks(space, row):
            yield _proposal(
                "decay", ids, f"Neither used nor changed for {idle} days.", "decay_apply", memory_id=row.name
            )


def _stale_observations(space: Workspace, notes: list[Surveyed]) -> Iterator[Proposal]:
    for row in (
        note.row for note in notes if note.row.kind == "memory" and note.row.details.get("kind") == observations.KIND
    ):
        if changed := observations.stale_sources(space, row):
            reason = f"Its sources changed: {', '.join(changed)}. Reflect with a model to refresh it, or retract it."
            yield _retract("stale_observation", [row.name, *changed], reason)


def _mentions(space: Workspace, notes: list[Surveyed], counts: dict[str, int]) -> Iterator[Proposal]:
    for source, name, target in mentions.unlinked(space, notes, counts):
        ids, reason = [source.name, target.name], f"It mentions {name!r} and does not link to it."
        yield _proposal("unlinked_mention", ids, reason, "note_append", name=source.name, text=f"See [[{name}]].")


def proposals(space: Workspace, notes: list[Surveyed]) -> list[Proposal]:
    """The kinds take turns, so that a limit never hides a whole kind."""
    counts = survey.frequencies(notes)
    kinds: dict[str, list[Proposal]] = {"contradiction": []}
    for proposal in chain(
        _against_facts(space, notes, counts), _stale_observations(space, notes), _pairs(space, notes),
        _by_age(space, notes), _mentions(space, notes, counts),
    ):  # fmt: skip
        kinds.setdefault(proposal["kind"], []).append(proposal)
    return [proposal for turn in zip_longest(*kinds.values()) for proposal in turn if proposal]


def reflect(space: Workspace, scopes: tuple[str, ...], limit: int, llm: Model | None) -> Reflection:
    written = observations.update(space, survey.load(space, scopes), llm) if llm else []
    found = proposals(space, survey.load(space, scopes))
    return {"proposals": found[:limit], "left_out": len(found[limit:]), "observations": written}
