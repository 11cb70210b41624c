"""The facts in a block: those of the speaker, of whoever is named, of whom they link to, and those that match."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from memkraft.core import Gate, ledgers
from memkraft.facts.format import ALIAS, Ledger, fact_id
from memkraft.facts.timeline import Span
from memkraft.index.rows import Filter, Role, Row, Shelf
from memkraft.markdown import names, scanner
from memkraft.results import Hit
from memkraft.search.query import Query
from memkraft.search.weights import rarity
from memkraft.talk.recall import outdated
from memkraft.talk.recall.exchanges import Former
from memkraft.text import render, times, tokens
from memkraft.text.budget import Bullet
from memkraft.text.citing import short

_MESSAGE_CHARS = 1000
_NAME_WORDS = 4
_NAME_CHARS = 8  # in a script whose names are not set off by spaces
_MOST_ENTITIES, _MOST_FACTS, _FACT_CHARS = 12, 2000, 400
# What a fact is worth by whose it is. Its match with the message adds up to `_BEST_MATCH`.
_NAMED, _SPEAKER, _LINKED, _UPCOMING, _BEST_MATCH = 1.0, 0.6, 0.2, 0.2, 3.0
_ASKED_FOR = 2.4
_ARCHIVAL = 0.5  # a factor


class _Fact(NamedTuple):
    entity: str
    span: Span
    text: str
    terms: set[str]  # of the message, that it has
    of_entity: float
    scale: float  # by its tier and decay
    is_over: bool

    @property
    def key(self) -> str:
        return Bullet(self.entity, self.text).key


def _by_key_and_time(fact: _Fact) -> tuple[str, int]:
    return fact.span.fact.key, fact.span.start


def _possible_names(message: str) -> set[str]:
    """Every run of a few words; and of a few characters, where particles stick to a name or there are no spaces."""
    words = re.findall(r"\w[\w.@-]*(?<![.-])|\w", names.fold(message[:_MESSAGE_CHARS]))
    found = {" ".join(words[at : at + size]) for at in range(len(words)) for size in range(1, _NAME_WORDS + 1)}
    for word in (word for word in words if tokens.is_cjk(max(word))):
        found |= {word[at : at + size] for at in range(len(word)) for size in range(2, _NAME_CHARS + 1)}
    return found - tokens.COMMON


def _statement(ledger: Ledger, span: Span, instant: int) -> str:
    """A fact on one line, with the days on which it starts and ends."""
    fact = span.fact
    ends = [f"{'from' if span.start > instant else 'since'} {fact.since.text[:10]}"] if fact.since else []
    if span.end != times.FUTURE:
        last = times.day_of(span.end - 1, ledger.sheets[fact.file].zone)
        ends.append(f"until {last}" if span.end > instant else f"ended {last}")
    text = render.clip(" ".join(f"{fact.key}: {fact.value}".split()), _FACT_CHARS)
    return f"{text} ({', '.join(ends)})" if ends else text


def _spans(ledger: Ledger) -> Iterator[Span]:
    return (span for key in ledger.keys for span in ledger.timeline(key).spans())


def statements(ledger: Ledger, instant: int) -> list[str]:
    """An entity's current and upcoming facts, each with its dates."""
    return [_statement(ledger, span, instant) for span in _spans(ledger) if span.end > instant]


class People:
    """Reads the facts that one message calls for."""

    def __init__(
        self, gate: Gate, message: str, query: Query, speaker: str | None, hits: list[Hit], shown: set[str]
    ) -> None:
        """`hits` are the facts that a search has found. The files that are `shown` already are left out."""
        self._gate = gate
        self._query = query
        self._read = set(shown)
        self._facts: list[_Fact] = []
        self._names: set[str] = set()  # the terms of the message that only say who is meant
        self.former: list[Former] = []
        own = self._called({names.fold(speaker)}) if speaker else []
        named = self._called(_possible_names(message))
        for row in named:
            self._add(row, _NAMED)
        for row in own:
            self._add(row, _NAMED if query.personal and not named else _SPEAKER)
        self._add_linked([*own, *named])
        for row in [*filter(None, (gate.row(hit["file"]) for hit in hits)), *self._having_words()]:
            self._add(row, 0.0)
        self._ranked = self._rank({hit["id"]: hit["score"] / (hits[0]["score"] or 1) for hit in reversed(hits)})

    def _called(self, possible: set[str]) -> list[Row]:
        found = self._gate.keyed(possible, Role.TITLE, Role.ALIAS, Role.STEM) if possible else []
        # A note may give other names to someone whose facts lie in a file of the same name.
        stems = {names.name_file(names.stem(row.path)) for _, _, row in found if row.kind == "note"}
        rows = [row for _, _, row in found if row.kind == "facts"]
        return [*rows, *(row for stem in sorted(stems)[:_MOST_ENTITIES] for row in self._gate.files_of(stem))]

    def _having_words(self) -> list[Row]:
        """A search finds only what holds now, and a value that is still to come may be the one asked for."""
        lists = (self._gate.terms.postings(term, (Shelf.KNOWLEDGE,)) for term in list(self._query.weights)[:12])
        numbers = {number for found in lists if len(found) < 100 for number in found.numbers}
        return self._gate.rows(Filter(("facts",), numbers=numbers), limit=_MOST_ENTITIES) if numbers else []

    def _add_linked(self, rows: list[Row]) -> None:
        """Add those whom their facts link to, and those whose facts link to them. A link that matches is a name."""
        for fact in sorted(self._facts, key=lambda fact: not fact.terms - self._names):
            if "[[" in fact.text and not fact.is_over:
                for row in self._called({names.link_key(link.target) for link in scanner.links(fact.text)}):
                    self._add(row, _NAMED if fact.terms - self._names else _LINKED)
        titles = {names.fold(row.details["title"]) for row in rows}
        for _, _, row in self._gate.keyed(titles, Role.LINK) if titles else ():
            start = len(self._facts)
            self._add(row, _LINKED)
            if any("[[" in fact.text and fact.terms - self._names for fact in self._facts[start:]):
                self._facts[start:] = [fact._replace(of_entity=_NAMED) for fact in self._facts[start:]]

    def _add(self, row: Row, of_entity: float) -> None:
        """Take an entity's facts, once."""
        gate = self._gate
        if row.kind != "facts" or row.path in self._read or len(self._facts) > _MOST_FACTS:
            return
        rows = {one.path: one for one in gate.view_of(row) if gate.is_current(one) and not one.trust}
        self._read.update([row.path, *rows])
        decay = gate.space.decay
        with ledgers.opened(gate.space, rows) as ledger:
            instant = gate.instant(ledger)
            self.former += outdated.without_source(ledger, instant)
            if of_entity == _NAMED:
                self._names |= tokens.content_terms(
                    " ".join([ledger.entity, *(one.value for one in ledger.lines(ALIAS))])
                )
            for span in (span for span in _spans(ledger) if span.fact.key != ALIAS):
                fact = span.fact
                terms = tokens.content_terms(f"{fact.key} {fact.value} {fact.words}") & self._query.weights.keys()
                if span.end > instant or (terms and self._is_still_wanted(ledger, span, instant)):
                    scale = decay.weight_of(fact.file) * decay.weight_of(fact_id(fact)) if decay.weights else 1.0
                    scale *= _ARCHIVAL if rows[fact.file].tier == "archival" else 1
                    worth = of_entity + _UPCOMING * (of_entity > 0 and span.start > instant)
                    text = _statement(ledger, span, instant)
                    self._facts.append(_Fact(ledger.entity, span, text, terms, worth, scale, span.end <= instant))

    def _is_still_wanted(self, ledger: Ledger, span: Span, instant: int) -> bool:
        """Whether a past value held in the period asked about; or was learned, and ended with no successor."""
        if period := self._query.period:
            first, last = (times.of_ordinal(day) for day in period)
            return span.start < last + times.DAY and span.end > first
        return bool(span.fact.said) and (not span.cause or span.cause.op == "end")

    def _rank(self, by_search: dict[str, float]) -> list[tuple[float, _Fact]]:
        """The facts with their worth, best first. A word that few of them have says most."""
        holders = Counter(term for fact in self._facts for term in fact.terms - self._names)
        weights = {
            term: self._query.weights[term] * rarity(count, len(self._facts) + 10) for term, count in holders.items()
        }
        matches = [sum(weights.get(term, 0.0) for term in fact.terms) for fact in self._facts]
        best = max([*matches, rarity(1, len(self._facts) + 10)])
        ranked = []
        for fact, match in zip(self._facts, matches, strict=True):
            found = by_search.get(fact_id(fact.span.fact), 0.0) if by_search else 0.0
            share = max(match / best, found * (0.3 if fact.of_entity else 0.8))
            if (worth := (fact.of_entity + _BEST_MATCH * share) * fact.scale) >= (
                _ASKED_FOR if fact.is_over else _LINKED
            ):
                ranked.append((worth, fact))
        return sorted(ranked, key=lambda pair: -pair[0])

    def sources(self, count: int) -> list[str]:
        """The turns that the facts that are most asked for were learned from, or ended by."""
        spans = [fact.span for worth, fact in self._ranked[:count] if worth >= _ASKED_FOR]
        lines = (span.cause if span.cause and span.cause.op == "end" else span.fact for span in spans)
        return [line.source for line in lines if line.said and line.source]

    def bullets(self, room: int, spare_room: int, is_known: Callable[[str], bool]) -> list[Bullet]:
        """One for each entity. The facts that the message does not ask for get only the `spare_room`."""
        chosen: dict[str, list[_Fact]] = {}
        spent = 0
        for worth, fact in self._ranked:
            cost = render.cost(render.inline(fact.text)) + 5
            cost += 0 if fact.entity in chosen else render.cost(short(fact.entity)) + 7
            if spent + cost <= (room if worth >= _ASKED_FOR else spare_room) and not is_known(fact.key):
                chosen.setdefault(fact.entity, []).append(fact)
                spent += cost
        return [
            Bullet(
                "",
                "\n".join([f"[[{short(entity)}]]", *(fact.text for fact in sorted(own, key=_by_key_and_time))]),
                rank,
                paths=tuple(fact.span.fact.file for fact in own),
                parts=tuple(fact.key for fact in own),
            )
            for rank, (entity, own) in enumerate(chosen.items())
        ]
