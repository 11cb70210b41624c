"""Appending to an entity's facts: new values, ends and retractions."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

from memkraft import limits, results
from memkraft.core import Transaction, Workspace, ledgers
from memkraft.errors import quoted
from memkraft.facts import sheets
from memkraft.facts.format import FactLine, Ledger, Sheet
from memkraft.facts.sheets import Entity, Reader
from memkraft.facts.timeline import Span
from memkraft.markdown import entries, frontmatter, names
from memkraft.markdown.document import Document
from memkraft.text import times
from memkraft.text.times import FUTURE, When


class Writer(Reader):
    """Appends to one entity's facts within a transaction."""

    def __init__(self, space: Workspace, ledger: Ledger, sheet: Sheet, document: Document) -> None:
        """`sheet` and `document` are of the file that is written."""
        super().__init__(space, ledger)
        self.sheet, self.document, self._author = sheet, document, space.author
        self.basis: dict[str, Any] = {}  # the source, time and quote of the lines to come
        self._tick(self.now)

    def _tick(self, clock: int) -> None:
        self._stamp = max(clock, self.ledger.last_stamp + 1)
        self.now = self._stamp if self._stamp <= clock + 1 else clock

    def _append(self, line: FactLine) -> None:
        self.document = self.document.append(line._replace(by=self._author, **self.basis).line())
        extended = self.sheet.extend(self.document.text, ours=True)
        assert extended, "only a line was added"
        self._stamp = max(self._stamp, self.ledger.last_stamp + 1)

    def _recorded_after(self, key: str, value: str, given: When | None) -> str:
        """A line about a value must be replayed after that value's own lines, or it would do nothing."""
        recorded = given or times.at(self._stamp)
        last = max((fact for fact in self.ledger.lines(key) if fact.value == value), key=lambda fact: fact.learned)
        return last.recorded.text if last.recorded and last.learned > recorded.start else recorded.text

    def _dated(self, line: FactLine, held: Span | None) -> FactLine:
        """The same value keeps its period; a changed one starts now."""
        since = held.fact.since if held and held.start == held.fact.start else times.at(self.now)
        if held and not line.until and held.end != FUTURE and (not held.cause or held.cause.op == "end"):
            line = line._replace(until=(held.cause or held.fact).valid_to or "")
        return line._replace(since=since.text if since else "")

    def add(self, line: FactLine, until: When | None) -> tuple[results.Fact, bool]:
        """The fact, and whether a line was added for it."""
        timeline = self.ledger.timeline(line.key)
        holding = timeline.holding(self.now, line.value)
        news = line.since or line.until or line.recorded or line.source or line.op or self.basis
        is_own = holding and self.ledger.sheets[holding[0].fact.file].scope == self.sheet.scope
        if is_own and not news and (timeline.multi or not line.multi):
            return self.describe(timeline, [holding[0].fact])[0], False
        is_over = until and until.end <= self.now
        if not (line.since or is_over) and timeline.asserted and (holding or not self.basis):
            line = self._dated(line, holding[0] if holding else None)
        # Every line says `multi`, so that retracting the first does not end the others.
        line = line._replace(multi=line.multi or timeline.multi)
        self._append(line._replace(recorded=line.recorded or times.stamp(self._stamp)))
        return self.describe(self.ledger.timeline(line.key), self.sheet.by_key[line.key][-1:])[0], True

    def end(self, key: str, value: str | None, last: When | None, recorded: When | None) -> int:
        timeline, end = self.ledger.timeline(key), last.end if last else self.now
        later = [span for span in timeline.spans() if span.end > end and value in (None, span.fact.value)]
        ending = {
            span.fact.value: span.fact
            for span in later
            if span.start < end or (value is not None and span.fact.start < end)
        }
        early = [span.fact for span in later if not ending or (value is None and span.start <= self.now < span.end)]
        if last and (fact := next((fact for fact in early if fact.since and fact.start >= end), None)):
            raise limits.refusal(
                "invalid_at",
                f"{quoted(last.text)} is before {quoted(fact.value)} starts, on "
                f"{fact.since and fact.since.text}; pass a later date, name another value, or retract this one.",
            )
        for fact in ending.values():
            until = last.text if last else times.stamp(end)
            since, when = (fact.since.text if fact.since else "", self._recorded_after(key, fact.value, recorded))
            self._append(FactLine(key, fact.value, when, since, until, exclusive=not last, op="end"))
            self._tick(self.now)
        return len(ending)

    def retract(self, key: str, value: str) -> int:
        count = sum(fact.value == value for fact in self.ledger.timeline(key).asserted)
        if count:
            self._append(FactLine(key, value, self._recorded_after(key, value, None), op="retract"))
        return count

    def restore(self, key: str, value: str) -> None:
        self._append(FactLine(key, value, self._recorded_after(key, value, None), op="restore"))


@contextmanager
def writing(tx: Transaction, entity: Entity, path: str | None = None) -> Iterator[Writer]:
    """Append to the file at `path`, or else to the entity's file in the caller's own scope."""
    scope = tx.guard.optional_scope(None)
    path = path or f"{names.own_folder(scope)}{names.FACTS}{entity.stem}.md"
    document = tx.edit.document(path) or Document()
    if not document.raw.strip():
        head = frontmatter.block({"scope": scope} if scope else {})
        document = document.append(head + entries.heading("Entity", names.tidy(entity.name)))
    document = document.append("")
    others = ledgers.opened(tx.space, set(entity.paths) - {path})
    with ledgers.sheet_of(tx.space, path, document.text) as sheet, others as ledger:
        tx.rights.check_write(sheet.scope, f"The facts of {quoted(entity.name)}")
        writer = Writer(tx.space, Ledger([*ledger.sheets.values(), sheet]), sheet, document)
        yield writer
    if writer.document is not document:
        tx.edit.write(path, writer.document)


def as_text(value: object) -> str:
    """Numbers, booleans, dates, lists and dicts become text."""
    if isinstance(value, list | tuple | dict):
        value = entries.to_json(limits.json_value("value", value))
    elif value is not None:
        value = str(value if isinstance(value, date) else limits.json_value("value", value))
    return limits.text("value", value, blank=True)


def add(
    tx: Transaction,
    entity: object,
    key: object,
    value: object,
    *,
    since: When | None,
    until: When | None,
    recorded: When | None,
    source: object,
    multi: bool,
    replace_later: bool,
) -> results.AddedFact:
    name, field = tx.guard.name("entity", entity), tx.guard.text("key", key, limits.NAME_CHARS)
    if since and until and until.end <= since.start:
        raise limits.refusal("valid_to", f"{quoted(until.text)} is before valid_from {quoted(since.text)}; swap them.")
    line = FactLine(
        field,
        tx.guard.text("value", as_text(value), blank=True, key=field),
        recorded.text if recorded else "",
        since.text if since else "",
        until.text if until else "",
        op="replace" if replace_later else "",
        multi=multi,
        source=tx.guard.optional("source", source, 4096),
    )
    with writing(tx, sheets.locate(tx.space, name)) as writer:
        fact, added = writer.add(line, until)
    return {**fact, "added": added, "redacted": tx.guard.redacted()}


def end(tx: Transaction, entity: str, key: str, value: object, last: When | None, recorded: When | None) -> int:
    with writing(tx, sheets.locate(tx.space, entity)) as writer:
        return writer.end(key, None if value is None else as_text(value), last, recorded)


def retract(tx: Transaction, entity: str, key: str, value: object) -> int:
    with writing(tx, sheets.locate(tx.space, entity)) as writer:
        return writer.retract(key, as_text(value))
