"""Reading an entity's facts."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from memkraft import results
from memkraft.core import gate, ledgers, resolve
from memkraft.core.rights import SHARED_ONLY
from memkraft.core.workspace import Workspace
from memkraft.facts.format import Ledger, fact_id
from memkraft.facts.timeline import Fact, Span, Timeline
from memkraft.index.rows import OTHER_NAMES, Filter, Row
from memkraft.markdown import names
from memkraft.text import times
from memkraft.text.times import FUTURE, When


class Entity(NamedTuple):
    name: str  # to head a new file
    stem: str  # of its files
    paths: list[str]  # of those that the caller reads


def _scopes(space: Workspace) -> tuple[str, ...]:
    """Facts are read from one place: the caller's home, or else only the shared ones."""
    return (home,) if (home := space.rights.home) else SHARED_ONLY


def locate(space: Workspace, entity: str) -> Entity:
    """The entity's files, under its own name or else under another of its names."""
    space.store.settle()
    home, stem = space.rights.home, names.name_file(entity)
    own = names.facts_path(entity, home)
    # Only members open other channels to a scope. Without any, the paths are known and the index is not needed.
    if space.exists(own) and not (home and space.exists(names.context_path("channel", home))):
        paths = (path for one in {own, names.facts_path(entity)} for path in (one, names.kept_private(one)))
        return Entity(entity, stem, [path for path in paths if gate.may_read(space, path)])
    return gate.read(space, lambda found: named(found, entity), _scopes(space))


def named(found: gate.Gate, entity: str) -> Entity:
    def under(name: str) -> Row | None:
        return next((row for _, row in resolve.ranked(found, name) if row.kind == "facts"), None)

    row = next(iter(found.files_of(names.name_file(entity))), None) or under(entity)
    if not row and len(notes := resolve.best(resolve.ranked(found, entity))) == 1:
        # Of the note's other names, only those that no second note shares.
        stem, place = names.stem(notes[0].path), notes[0].path[:-3]
        others = [stem, place, *(key.spelled for key in found.keys_of(notes[0], *OTHER_NAMES))]
        own = [name for name in others if resolve.best(resolve.ranked(found, name)) == notes]
        row = next(filter(None, map(under, own)), None)
        entity = own[0] if own and ("/" in entity or entity.lower().endswith(".md")) else entity
    return of_row(found, row) if row else Entity(entity, names.name_file(entity), [])


def of_row(found: gate.Gate, row: Row) -> Entity:
    stem = names.entity_of(row.path)
    return Entity(row.details.get("title", stem), stem, [one.path for one in found.view_of(row)])


class Reader:
    """One entity's facts, as results."""

    def __init__(self, space: Workspace, ledger: Ledger) -> None:
        self.ledger = ledger
        self.now = ledger.now(space.clock())

    def _result(self, fact: Fact, last: Span | None, current: bool) -> results.Fact:
        valid_to, sheet = fact.valid_to, self.ledger.sheets[fact.file]
        if last and last.cause and last.cause.op == "end":
            valid_to = last.cause.valid_to
        elif last and last.cause:
            since = last.cause.since
            valid_to = times.just_before(since if since and since.start == last.end else times.at(last.end), sheet.zone)
        return {
            "id": fact_id(fact), "entity": self.ledger.entity, "scope": sheet.scope,
            "key": fact.key, "value": fact.value, "valid_from": fact.since.text if fact.since else None,
            "valid_to": valid_to, "recorded_at": fact.recorded.text if fact.recorded else None,
            "current": current, "author": fact.by, "source": fact.source, "file": fact.file, "line": fact.line,
        }  # fmt: skip

    def describe(self, timeline: Timeline, facts: list[Fact]) -> list[results.Fact]:
        current = {span.fact for span in timeline.holding(self.now)}
        last = timeline.last_spans(facts)
        return [self._result(fact, last.get(fact), fact in current) for fact in facts]

    def values(self, key: str, as_of: When | None = None, known_at: When | None = None) -> list[results.Fact]:
        timeline = self.ledger.timeline(key, known_at.end - 1 if known_at else FUTURE)
        return self.describe(timeline, [span.fact for span in timeline.holding(as_of.end - 1 if as_of else self.now)])

    def history(self, key: str | None, known_at: When | None = None) -> list[results.Fact]:
        found: list[tuple[tuple[int, int], results.Fact]] = []
        for name in self.ledger.keys if key is None else [key]:
            timeline = self.ledger.timeline(name, known_at.end - 1 if known_at else FUTURE)
            order = [(fact.learned, fact.start) for fact in timeline.asserted]
            found += zip(order, self.describe(timeline, timeline.asserted), strict=True)
        return [result for _, result in sorted(found, key=lambda item: (item[0], item[1]["key"]))]

    def current(self) -> list[results.Fact]:
        return [fact for key in self.ledger.keys for fact in self.values(key)]


@contextmanager
def reading(space: Workspace, paths: Iterable[str]) -> Iterator[Reader]:
    with ledgers.opened(space, paths) as ledger:
        yield Reader(space, ledger)


def beside(space: Workspace, path: str) -> Entity:
    """The entity of a facts file, as the caller sees it."""
    found = gate.read(space, lambda found: (row := found.row(path)) and of_row(found, row))
    return found or Entity("", names.entity_of(path), [])


def by_id(space: Workspace, wanted: str) -> tuple[results.Fact, bool]:
    """The fact with that id, and whether it is retracted."""
    with reading(space, beside(space, wanted.rpartition("#")[0]).paths) as reader:
        if not (fact := reader.ledger.by_id(wanted)):
            raise resolve.unknown_fact(wanted)
        timeline = reader.ledger.timeline(fact.key)
        return reader.describe(timeline, [fact])[0], fact not in timeline.asserted


def values(space: Workspace, entity: str, key: str, as_of: When | None, known_at: When | None) -> list[results.Fact]:
    with reading(space, locate(space, entity).paths) as reader:
        return reader.values(key, as_of, known_at)


def history(space: Workspace, entity: str, key: str | None, known_at: When | None) -> list[results.Fact]:
    with reading(space, locate(space, entity).paths) as reader:
        return reader.history(key, known_at)


def keys(space: Workspace, entity: str) -> list[str]:
    with reading(space, locate(space, entity).paths) as reader:
        return [key for key in reader.ledger.keys if reader.ledger.timeline(key).asserted]


def suggestion(space: Workspace, entity: str) -> str:
    close = gate.read(space, lambda found: resolve.similar_names(found, entity, ("facts",)), _scopes(space))
    return resolve.did_you_mean(close)


def scopes_with(space: Workspace, entity: str) -> list[str]:
    """The scopes in which an entity has facts."""
    rows = gate.read(space, lambda found: found.files_of(named(found, entity).stem))
    return sorted({row.scope for row in rows if row.scope})


def entities(space: Workspace) -> list[results.Entity]:
    """Everyone and everything that has a fact, by name."""
    grouped: dict[str, list[Row]] = {}
    for row in gate.read(space, lambda found: found.rows(Filter(("facts",)))):
        grouped.setdefault(names.entity_of(row.path), []).append(row)
    listed: list[results.Entity] = [
        {
            "name": min(rows, key=lambda row: row.path).details["title"],
            "aliases": sorted({alias for row in rows for alias in row.details.get("aliases", ())}),
            "keys": sorted({key for row in rows for key in row.details["keys"]}),
            "scopes": sorted({row.scope or "*" for row in rows}),
            "updated_at": times.stamp(max(map(space.updated, rows))),
        }
        for rows in grouped.values()
    ]
    return sorted((entity for entity in listed if entity["keys"]), key=lambda entity: names.fold(entity["name"]))
