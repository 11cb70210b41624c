"""Fact lines, a parsed facts file, and an entity's files read as one."""

import re
from datetime import tzinfo
from typing import NamedTuple

from memkraft.facts.timeline import Fact, Span, Timeline, replay
from memkraft.markdown import entries, frontmatter, masking, names, structure
from memkraft.markdown.document import Problem
from memkraft.text import times
from memkraft.text.times import FUTURE, PAST, When

OPS = ("", "replace", "end", "retract", "restore")
ALIAS = "alias"  # the key whose values are other names of the entity
_ATTRIBUTES = {"valid", "recorded", "op", "multi", "by", "source", "said", "quote", "words", "json"}
_TIME_WORDS = r"val\w{1,3}[_-]?\w*+|v\w{3}d|invalid\w*+|record\w*+|from|to|since|until|starts?|ends?|expires?|effective"


def _is_meant_as_time(attribute: tuple[str, str]) -> bool:
    """Read without it, a past or future value would hold now."""
    name, value = attribute
    is_dated = re.fullmatch(rf"(?:{_TIME_WORDS})[:=][\[(.]*+\d{{4}}.*|[\[(][\d-]*+\.\..*", f"{name}:{value}")
    return name not in _ATTRIBUTES and bool(is_dated)


class FactLine(NamedTuple):
    """A fact line about to be written. `until` is inclusive unless `exclusive`."""

    key: str
    value: str
    recorded: str
    since: str = ""
    until: str = ""
    exclusive: bool = False
    op: str = ""
    multi: bool = False
    by: str | None = None
    source: str | None = None
    said: str = ""  # the time of the turn that is its `source`
    quote: str = ""  # the words there that it rests on
    words: str = ""  # others by which it may be asked for

    def line(self) -> str:
        closer = "]" if self.until and not self.exclusive else ")"
        attributes: dict[str, str | bool | None] = {"valid": f"[{self.since}..{self.until}{closer}"}
        for name in ("recorded", "op", "multi", "by", "source", "said", "quote", "words"):
            attributes[name] = getattr(self, name)
        return entries.write(self.key, self.value, attributes)


def fact_id(fact: Fact) -> str:
    recorded = fact.recorded.text if fact.recorded else ""
    return f"{fact.file}#{names.digest(entries.to_json([fact.key, fact.value, recorded, fact.start]), 8)}"


class Sheet:
    """One facts file. `extend` takes appended text, so a long file is parsed only once."""

    def __init__(self, path: str, text: str, zone: tzinfo) -> None:
        self.path = path
        self.zone = zone
        self.text = text
        self.entity = entries.heading_name(text, "Entity")
        self.by_key: dict[str, list[Fact]] = {}
        self.problems: list[Problem] = []
        self.last_stamp = PAST
        self._last_record: When | None = None
        self._timelines: dict[str, Timeline] = {}
        parsed = frontmatter.parse(text)
        self.scope = frontmatter.one(parsed.folded.get("scope")) or names.folder_scope(path)
        self._next_line = parsed.body_line + 1
        self._read(parsed.body)

    def extend(self, text: str, *, ours: bool = False) -> bool:
        """Catch up with the file's new `text`. False if more changed than new bullets at its end."""
        if text == self.text:
            return True
        if not (ours or (self.text.endswith("\n") and text.startswith(self.text))):
            return False
        added = text[len(self.text) :]
        if not re.fullmatch(r"(?:- (?=.* recorded:).*+\n)++", added):
            return False
        self.text = text
        self._read(added)
        return True

    def _read(self, text: str) -> None:
        visible = masking.blocks(text).split("\n")
        # A fence that someone left open must not swallow the lines that we append.
        open_from = structure.unclosed_fence(text)
        for at, line in enumerate(text.split("\n")):
            if not visible[at].strip() and not (at > open_from and "recorded:" in line):
                continue
            number = self._next_line + at
            try:
                if entry := entries.read(line):
                    self._add(self._fact(entry, number))
                elif "valid:" in line and "recorded:" in line:
                    raise ValueError("expected '- key: value <!-- valid:[from..to] recorded:time -->'")
            except ValueError as error:
                self.problems.append(Problem(number, "fact", f"{error}; mend the line"))
        self._next_line += len(visible) - 1

    def _add(self, fact: Fact) -> None:
        self.by_key.setdefault(fact.key, []).append(fact)
        if (timeline := self._timelines.get(fact.key)) and not timeline.follow(fact):
            del self._timelines[fact.key]
        if record := fact.recorded:
            if not self._last_record or record.start > self._last_record.start:
                self._last_record = record
            if len(record.text) == 27 and record.text[-1] == "Z":
                self.last_stamp = max(self.last_stamp, record.start)

    def _time(self, text: str) -> When | None:
        found = times.read(text, self.zone)
        if text.strip() and not found:
            raise ValueError(f"{text[:40]!r} is not a date")
        return found

    def _fact(self, entry: entries.Entry, line: int) -> Fact:
        given = entry.attributes
        if not given.keys() <= _ATTRIBUTES and (wrong := next(filter(_is_meant_as_time, given.items()), None)):
            raise ValueError(
                f"{wrong[0][:20]} is not read; write valid:[2030-01-31..) or valid:[from..to], and recorded:time"
            )
        span = re.fullmatch(r"\[(.{0,60}?)\.\.(.{0,60})([\])])", given.get("valid", "[..)"))
        if not span:
            raise ValueError("expected valid:[from..to]")
        since, until = self._time(span[1]), self._time(span[2])
        start = since.start if since else PAST
        end, valid_to = FUTURE, None
        if until:
            end = until.end if span[3] == "]" else until.start
            try:
                valid_to = until.text if span[3] == "]" else times.just_before(until, self.zone)
            except OverflowError:
                raise ValueError("the end lies before the year 1") from None
        op = given.get("op", "").lower()
        if op not in OPS:
            raise ValueError(f"op:{op[:20]} is not one of {', '.join(OPS[1:])}")
        if end < start or (op == "end" and not until):
            raise ValueError("the end is missing or lies before the start")
        # A line typed with no record time counts as learned just after the lines above it.
        recorded = self._time(given.get("recorded", ""))
        learned = recorded or self._last_record
        value = entry.value if isinstance(entry.value, str) else entries.to_json(entry.value)
        return Fact(
            entry.key, value, since, start, end, valid_to, recorded, learned.start if learned else PAST,
            op, "multi" in given, given.get("by"), given.get("source"), self.path, line,
            self._time(given.get("said", "")), given.get("quote", ""), given.get("words", ""),
        )  # fmt: skip

    def timeline(self, key: str) -> Timeline:
        """The values over time of one of its keys."""
        if key not in self._timelines:
            self._timelines[key] = replay(self.by_key[key])
        return self._timelines[key]


class Ledger:
    """The files of one entity that a reader may see. Their lines are replayed together."""

    def __init__(self, sheets: list[Sheet]) -> None:
        self.sheets = {sheet.path: sheet for sheet in sheets}

    @property
    def entity(self) -> str:
        return next((sheet.entity or names.entity_of(path) for path, sheet in self.sheets.items()), "")

    @property
    def last_stamp(self) -> int:
        return max((sheet.last_stamp for sheet in self.sheets.values()), default=PAST)

    @property
    def keys(self) -> list[str]:
        return sorted({key for sheet in self.sheets.values() for key in sheet.by_key})

    def lines(self, key: str) -> list[Fact]:
        return [fact for sheet in self.sheets.values() for fact in sheet.by_key.get(key, ())]

    def timeline(self, key: str, known_at: int = FUTURE) -> Timeline:
        """The key's values over time, from the lines recorded by `known_at`."""
        holders = [sheet for sheet in self.sheets.values() if key in sheet.by_key]
        if len(holders) == 1 and known_at == FUTURE:
            return holders[0].timeline(key)
        return replay([fact for fact in self.lines(key) if fact.learned <= known_at])

    def holding(self, instant: int) -> list[Span]:
        """What holds at `instant`, under any key."""
        return [span for key in self.keys for span in self.timeline(key).holding(instant)]

    def by_id(self, wanted: str) -> Fact | None:
        lines = (fact for key in self.keys for fact in self.lines(key) if fact.op in ("", "replace"))
        return next((fact for fact in lines if fact_id(fact) == wanted), None)

    def now(self, clock: int) -> int:
        """The present. What a slightly faster clock wrote as "now" has already happened."""
        return last if clock < (last := self.last_stamp) < clock + times.DAY else clock
