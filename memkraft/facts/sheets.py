"""Reading an entity's facts."""

from collections.abc import Iterator
from contextlib import contextmanager

from memkraft import results
from memkraft.core import gate, resolve
from memkraft.core.workspace import Workspace, warn_of
from memkraft.facts.format import Sheet, fact_id
from memkraft.facts.timeline import Fact, Span, Timeline
from memkraft.index.rows import OTHER_NAMES
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import names
from memkraft.markdown.document import Document, conflict
from memkraft.text import times
from memkraft.text.times import FUTURE, When

_SHEETS_KEPT = 16


def locate(space: Workspace, entity: str) -> tuple[str, str]:
    """The entity's facts file (its own, else one under another of its names) and the name to head a new one."""
    if space.exists(names.facts_path(entity)):
        return names.facts_path(entity), entity

    def under(snapshot: Snapshot, name: str) -> str | None:
        return next((row.path for _, row in resolve.ranked(snapshot, name) if row.kind == "facts"), None)

    def query(snapshot: Snapshot) -> tuple[str | None, str]:
        notes = resolve.best(resolve.ranked(snapshot, entity))
        if (found := under(snapshot, entity)) or len(notes) != 1:
            return found, entity
        # Of the note's other names, only those that no second note shares.
        stem, place = names.stem(notes[0].path), notes[0].path[:-3]
        others = [stem, place, *(key.spelled for key in snapshot.keys_of(notes[0], *OTHER_NAMES))]
        own = [name for name in others if resolve.best(resolve.ranked(snapshot, name)) == notes]
        by_path = own and ("/" in entity or entity.lower().endswith(".md"))
        return next(filter(None, (under(snapshot, name) for name in own)), None), own[0] if by_path else entity

    path, name = space.query(query)
    return path or names.facts_path(name), name


def path_of(space: Workspace, entity: str) -> str:
    return locate(space, entity)[0]


@contextmanager
def cached_sheet(space: Workspace, path: str, text: str) -> Iterator[Sheet]:
    # Taken out of the cache while in use, so that no other thread can extend it meanwhile.
    sheet = space.sheets.pop(path, None)
    if not (sheet and sheet.zone == space.zone and sheet.extend(text)):
        sheet = Sheet(text, space.zone)
    yield sheet
    for old in list(space.sheets)[:-_SHEETS_KEPT]:
        space.sheets.pop(old, None)
    space.sheets[path] = sheet


class Reader:
    """One entity's facts, as results."""

    def __init__(self, space: Workspace, path: str, sheet: Sheet) -> None:
        self.path, self.sheet = path, sheet
        self.now = sheet.now(space.clock())

    def _result(self, fact: Fact, last: Span | None, current: bool) -> results.Fact:
        valid_to = fact.valid_to
        if last and last.cause and last.cause.op == "end":
            valid_to = last.cause.valid_to
        elif last and last.cause:
            since = last.cause.since
            valid_to = times.just_before(
                since if since and since.start == last.end else times.at(last.end), self.sheet.zone
            )
        return {
            "id": fact_id(self.path, fact), "entity": self.sheet.entity or names.stem(self.path),
            "key": fact.key, "value": fact.value, "valid_from": fact.since.text if fact.since else None,
            "valid_to": valid_to, "recorded_at": fact.recorded.text if fact.recorded else None,
            "current": current, "author": fact.by, "source": fact.source, "file": self.path, "line": fact.line,
        }  # fmt: skip

    def describe(self, timeline: Timeline, facts: list[Fact]) -> list[results.Fact]:
        current = {span.fact.line for span in timeline.holding(self.now)}
        last = timeline.last_spans(facts)
        return [self._result(fact, last.get(fact.line), fact.line in current) for fact in facts]

    def values(self, key: str, as_of: When | None = None, known_at: When | None = None) -> list[results.Fact]:
        timeline = self.sheet.timeline(key, known_at.end - 1 if known_at else FUTURE)
        return self.describe(timeline, [span.fact for span in timeline.holding(as_of.end - 1 if as_of else self.now)])

    def history(self, key: str | None, known_at: When | None = None) -> list[results.Fact]:
        found: list[tuple[tuple[int, int], results.Fact]] = []
        for name in self.sheet.by_key if key is None else [key]:
            timeline = self.sheet.timeline(name, known_at.end - 1 if known_at else FUTURE)
            order = [(fact.learned, fact.start) for fact in timeline.asserted]
            found += zip(order, self.describe(timeline, timeline.asserted), strict=True)
        return [result for _, result in sorted(found, key=lambda item: (item[0], item[1]["key"]))]

    def current(self) -> list[results.Fact]:
        return [fact for key in sorted(self.sheet.by_key) for fact in self.values(key)]


@contextmanager
def reading(space: Workspace, path: str) -> Iterator[Reader]:
    text = (space.readable_document(path) or Document()).text
    with cached_sheet(space, path, text) as sheet:
        warn_of(path, [conflict(text), *sheet.problems])
        yield Reader(space, path, sheet)


def by_id(space: Workspace, wanted: str) -> tuple[results.Fact, bool]:
    """The fact with that id, and whether it is retracted."""
    path = wanted.rpartition("#")[0]
    with reading(space, path) as reader:
        if not (fact := reader.sheet.by_id(path, wanted)):
            raise resolve.unknown_fact(wanted)
        timeline = reader.sheet.timeline(fact.key)
        return reader.describe(timeline, [fact])[0], fact not in timeline.asserted


def values(space: Workspace, entity: str, key: str, as_of: When | None, known_at: When | None) -> list[results.Fact]:
    with reading(space, path_of(space, entity)) as reader:
        return reader.values(key, as_of, known_at)


def history(space: Workspace, entity: str, key: str | None, known_at: When | None) -> list[results.Fact]:
    with reading(space, path_of(space, entity)) as reader:
        return reader.history(key, known_at)


def suggestion(space: Workspace, entity: str) -> str:
    close = gate.read(space, lambda found: resolve.similar_names(found, entity, ("facts",)))
    return resolve.did_you_mean(close)


def keys(space: Workspace, entity: str) -> list[str]:
    with reading(space, path_of(space, entity)) as reader:
        return sorted(key for key in reader.sheet.by_key if reader.sheet.timeline(key).asserted)
