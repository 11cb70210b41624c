"""Proposals for upkeep. Each comes with the call that applies it; nothing here writes."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise, zip_longest
from typing import Any

from memkraft.core import Workspace
from memkraft.core.gate import read
from memkraft.facts import sheets
from memkraft.index.rows import Row
from memkraft.markdown import frontmatter, names
from memkraft.memories import saving
from memkraft.results import Fact, Proposal, Reflection
from memkraft.text import times, tokens
from memkraft.upkeep import observations, survey
from memkraft.upkeep.model import Model

TENTATIVE_DAYS, UNUSED_DAYS, BUSY_DAYS, BUSY_USES = 14, 90, 30, 5
_LEAST_TERMS = 4
_BOOKKEEPING = ("created", "updated", "modified", "tier", "status", "id")
_NUMBER = re.compile(r"(?<!\w)[-+−]?\d[\w.,:%]*(?<![.,:])")
_VALUES_PER_KEY, _KEYS_PER_ENTITY, _ENTITIES_PER_TERM = 20, 200, 20


def _proposal(kind: str, ids: list[str], reason: str, method: str, **args: Any) -> Proposal:
    words = ["--"] * ids[0].startswith("-") + list(args.values())
    command = f"memkraft {method.replace('_', ' ')} {shlex.join(words)}"
    return {"kind": kind, "ids": ids, "reason": reason, "call": {"method": method, "args": args}, "command": command}


def _retract(kind: str, ids: list[str], reason: str) -> Proposal:
    return _proposal(kind, ids, reason, "memory_retract", id=ids[0])


def _plain(text: str) -> str:
    """A text without what cannot change its meaning: spacing, an opening capital and a final stop."""
    tidy = names.tidy(text).rstrip(".。")
    return tidy[:1].lower() + tidy[1:]


def _statement(space: Workspace, row: Row) -> object:
    """All that a file says. A note's properties are part of that, and so is a date or number in its name."""
    parsed = frontmatter.parse(document.text if (document := space.document(row.path)) else row.path)
    if row.kind == "memory":
        return _plain(parsed.body), {}, []
    properties = {key: value for key, value in parsed.folded.items() if key not in _BOOKKEEPING}
    return _plain(parsed.body), properties, re.findall(r"\d{2}[\w-]*+", names.stem(row.path))


def _pairs(space: Workspace, notes: list[survey.Surveyed]) -> Iterator[Proposal]:
    """Files of one scope that say the same, or the same but for one number."""
    alike: dict[object, list[survey.Surveyed]] = {}
    # The one to give up is the less trusted, else the older.
    for note in sorted(notes, key=lambda n: (n.row.status != "tentative", n.row.tier == "core", n.row.created)):
        # A note of a few words is a stub or an index, and its likeness to another means nothing.
        is_statement = note.row.kind == "memory" or (note.row.kind == "note" and len(note.terms) >= _LEAST_TERMS)
        if is_statement and note.row.category not in (observations.KIND, "change"):
            subject = note.text.split(maxsplit=2)[1:2]  # "Server 1" and "Server 2" are two things
            alike.setdefault((note.row.scope, *subject, _NUMBER.sub("0", _plain(note.text))), []).append(note)
    for weak, strong in chain.from_iterable(map(pairwise, alike.values())):
        ids = [weak.row.name, strong.row.name]
        choice = f"If {ids[1]} is the one to keep, retract {ids[0]}."
        numbers = zip(_NUMBER.findall(weak.text), _NUMBER.findall(strong.text), strict=False)
        differing = [f"one has {ours} where the other has {theirs}" for ours, theirs in numbers if ours != theirs]
        if not differing and _statement(space, weak.row) == _statement(space, strong.row):
            yield _retract("duplicate", ids, f"They say the same, word for word. {choice}")
        elif len(differing) == 1 and "memory" in (weak.row.kind, strong.row.kind):
            # A reason is shown unfenced, so it quotes no external text.
            clash = "a number differs" if weak.row.trust or strong.row.trust else differing[0][:150]
            yield _retract("contradiction", ids, f"They may disagree: {clash}. {choice}")


def _says(line: str, text: str) -> bool:
    return bool((terms := tokens.term_line(text)).strip()) and terms in line


def _outdated_by(line: str, history: list[Fact]) -> Fact | None:
    """The key's current fact, if the terms in `line` have only an earlier value of it."""
    said = [fact for fact in history[-_VALUES_PER_KEY:] if _says(line, fact["value"])]
    current = [fact for fact in history if fact["current"]]
    return current[-1] if said and current and not any(_says(line, fact["value"]) for fact in current) else None


def _against_facts(space: Workspace, notes: list[survey.Surveyed]) -> Iterator[Proposal]:
    @cache
    def histories(path: str) -> list[list[Fact]]:
        with sheets.reading(space, [path]) as reader:
            return [reader.history(key) for key in list(reader.ledger.keys)[:_KEYS_PER_ENTITY]]

    counts = Counter(chain.from_iterable(note.terms for note in notes))
    entities: dict[str, list[Row]] = {}  # each under its name's rarest term
    for row in (note.row for note in notes if note.row.kind == "facts"):
        terms = tokens.content_terms(row.details["title"])
        entities.setdefault(min(terms, key=lambda term: (counts[term], term), default=""), []).append(row)
    for note in (note for note in notes if note.row.kind == "memory" and note.row.category != "change"):
        line = tokens.term_line(note.text)
        for row in (row for term in sorted(note.terms) for row in entities.get(term, [])[:_ENTITIES_PER_TERM]):
            title = row.details["title"]
            outdated = (_outdated_by(line, history) for history in histories(row.path))
            if _says(line, title) and (fact := next(filter(None, outdated), None)):
                reason = f"It disagrees with the current fact that {title}'s {fact['key']} is {fact['value'][:60]!r}."
                yield _retract("contradiction", [note.row.name, fact["id"]], reason)


def _has_backlinks(space: Workspace, row: Row) -> bool:
    return bool(read(space, lambda gate: gate.links.incoming(row)))


def _by_age(space: Workspace, notes: list[survey.Surveyed]) -> Iterator[Proposal]:
    now, uses, weights = space.clock(), space.access.uses(), space.decay.weights
    for row in (note.row for note in notes):
        count, last = uses.get(row.path, (0, 0))
        idle, ids = (now - max(last, space.updated(row))) // times.DAY, [row.name]
        if row.status == "tentative":
            if (age := (now - row.created) // times.DAY) >= TENTATIVE_DAYS:
                yield _retract(
                    "old_tentative", ids, f"Tentative for {age} days. Confirm it with evidence, or retract it."
                )
        elif row.tier != "core" and count >= BUSY_USES and now - last < BUSY_DAYS * times.DAY:
            yield _proposal("promote", ids, f"Used {count} times, and lately.", "tier_promote", memory_id=row.name)
        elif row.tier != "core" and idle >= UNUSED_DAYS and row.path not in weights and not _has_backlinks(space, row):
            yield _proposal(
                "decay", ids, f"Neither used nor changed for {idle} days.", "decay_apply", memory_id=row.name
            )


def _stale_observations(space: Workspace, notes: list[survey.Surveyed]) -> Iterator[Proposal]:
    for row in (note.row for note in notes if observations.is_observation(note.row)):
        if changed := saving.changed_sources(space, observations.cited_by(space, row)):
            reason = f"Its sources changed: {', '.join(changed)}. Reflect with a model to refresh it, or retract it."
            yield _retract("stale_observation", [row.name, *changed], reason)


def reflect(space: Workspace, scopes: tuple[str, ...], limit: int, llm: Model | None) -> Reflection:
    """Propose upkeep. The kinds take turns, so that a limit never hides a whole kind."""
    written = observations.update(space, survey.load(space, scopes), llm) if llm else []
    notes = survey.load(space, scopes)
    kinds: dict[str, list[Proposal]] = {"contradiction": []}
    finders = (_against_facts, _stale_observations, _pairs, _by_age)
    for proposal in chain.from_iterable(find(space, notes) for find in finders):
        kinds.setdefault(proposal["kind"], []).append(proposal)
    found = [proposal for turn in zip_longest(*kinds.values()) for proposal in turn if proposal]
    return {"proposals": found[:limit], "left_out": len(found[limit:]), "observations": written}
