"""Replay one key's fact lines into what held when. docs/format.md states the rules."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from memkraft.text.times import FUTURE, PAST, When


class Fact(NamedTuple):
    """One parsed line. It speaks of the period `start:end`."""

    key: str
    value: str
    since: When | None
    start: int
    end: int
    valid_to: str | None
    recorded: When | None
    learned: int
    op: str
    multi: bool
    by: str | None
    source: str | None
    file: str
    line: int
    said: When | None = None
    quote: str = ""
    words: str = ""


class Span(NamedTuple):
    """A stretch of time in which `fact` holds. `cause` is the line that ended it, if one did."""

    start: int
    end: int
    fact: Fact
    cause: Fact | None


_END = attrgetter("end")
_RECORD_ORDER = attrgetter("learned", "line")


def replay(lines: list[Fact]) -> Timeline:
    live: dict[str, list[Fact]] = {}
    retracted: dict[str, list[list[Fact]]] = {}
    ordered = sorted(lines, key=_RECORD_ORDER)
    for fact in ordered:
        if fact.op == "retract":
            if fact.value in live:
                retracted.setdefault(fact.value, []).append(live.pop(fact.value))
        elif fact.op != "restore":
            live.setdefault(fact.value, []).append(fact)
        elif retracted.get(fact.value):
            live.setdefault(fact.value, []).extend(retracted[fact.value].pop())
    timeline = Timeline()
    for fact in sorted((fact for facts in live.values() for fact in facts), key=_RECORD_ORDER):
        timeline.follow(fact)
    timeline.learned = ordered[-1].learned if ordered else PAST
    return timeline


class Timeline:
    """Lanes of sorted, disjoint spans: one lane for the key, or one per value once it is `multi`."""

    def __init__(self) -> None:
        self.asserted: list[Fact] = []
        self.multi = False
        self.learned = PAST
        self._lanes: dict[str | None, list[Span]] = {}

    def follow(self, fact: Fact) -> bool:
        """Apply the next line. False, with nothing changed, if the line calls for a new replay."""
        if fact.learned < self.learned or fact.op in ("retract", "restore"):
            return False
        self.learned = fact.learned
        if fact.multi and not self.multi:
            self.multi = True
            for span in self._lanes.pop(None, []):
                self._lanes.setdefault(span.fact.value, []).append(span)
        lane = self._lanes.setdefault(fact.value if self.multi else None, [])
        if fact.op == "end":
            _close(lane, fact)
        else:
            self.asserted.append(fact)
            _assert(lane, fact)
        return True

    def spans(self) -> Iterator[Span]:
        for lane in self._lanes.values():
            yield from lane

    def holding(self, instant: int, value: str | None = None) -> list[Span]:
        """What holds at `instant`, oldest record first."""
        lanes = [self._lanes.get(value, [])] if self.multi and value is not None else self._lanes.values()
        found = [span for lane in lanes if (span := _at(lane, instant)) and value in (None, span.fact.value)]
        return sorted(found, key=lambda span: _RECORD_ORDER(span.fact))

    def last_spans(self, facts: list[Fact]) -> dict[Fact, Span]:
        """The last stretch in which each of `facts` holds. One that never holds is left out."""
        wanted = set(facts)
        found: dict[Fact, Span] = {}
        for name in {fact.value if self.multi else None for fact in facts}:
            for span in reversed(self._lanes.get(name, [])):
                if span.fact in wanted and span.fact not in found:
                    found[span.fact] = span
                    if len(found) == len(wanted):
                        break
        return found


def _at(lane: list[Span], instant: int) -> Span | None:
    at = bisect_right(lane, instant, key=_END)
    return lane[at] if at < len(lane) and lane[at].start <= instant else None


def _assert(lane: list[Span], fact: Fact) -> None:
    start, end, cause = fact.start, fact.end, None
    if end == FUTURE and fact.op != "replace":
        # Two clones can each write a key's "first" value. Of undated values the newer record wins.
        if not fact.since and (held := _at(lane, fact.learned)):
            undated = held.fact.start == held.fact.learned
            if held.fact.start != PAST and (undated or not fact.recorded):
                start = fact.learned
        later_than = start + 1
        if fact.since and len(fact.since.text) == 10:
            later_than = fact.since.end
        for at in range(bisect_right(lane, start, key=_END), len(lane)):
            if lane[at].fact.start >= later_than:
                end, cause = lane[at].start, lane[at].fact
                break
    if start < end:
        _paint(lane, Span(start, end, fact, cause))


def _paint(lane: list[Span], new: Span) -> None:
    first = last = bisect_right(lane, new.start, key=_END)
    while last < len(lane) and lane[last].start < new.end:
        last += 1
    kept = [new]
    if first < last and lane[first].start < new.start:
        kept.insert(0, lane[first]._replace(end=new.start, cause=new.fact))
    if first < last and lane[last - 1].end > new.end:
        kept.append(lane[last - 1]._replace(start=new.end))
    lane[first:last] = kept


def _close(lane: list[Span], ending: Fact) -> None:
    first = bisect_right(lane, ending.end, key=_END)
    kept = []
    for span in lane[first:]:
        fact = span.fact
        if fact.value != ending.value or (fact.start >= ending.end and fact.start != ending.start):
            kept.append(span)
        elif span.start < ending.end:
            kept.append(span._replace(end=ending.end, cause=ending))
    lane[first:] = kept
