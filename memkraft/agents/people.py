"""The facts in a block: those of the speaker, of whoever is named, of whom they link to, and those that match."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from memkraft.core import Gate, ledgers
from memkraft.facts.format import ALIAS, Ledger, fact_id
from memkraft.facts.timeline import Span
from memkraft.index.rows import Filter, Role, Row, Shelf
from memkraft.markdown import names, scanner
from memkraft.results import Hit
from memkraft.search.query import Query
from memkraft.talk.recall import outdated
from memkraft.talk.recall.exchanges import Former
from memkraft.text import render, times, tokens
from memkraft.text.budget import Bullet
from memkraft.text.citing import short

_MESSAGE_CHARS = 1000
_NAME_WORDS = 4
_NAME_CHARS = 8  # in a script whose names are not set off by spaces
_MOST_ENTITIES = 12
_MOST_FACTS = 500
_FACT_CHARS = 400
# What a fact is worth by whose it is, and by what it says. From `_WANTED` on, the message asks for it.
_NAMED, _SPEAKER, _LINKED, _WANTED = 1.5, 1.0, 0.3, 1.5
_A_WORD, _UPCOMING, _BEST_HIT = 1.2, 0.4, 1.0
_ARCHIVAL = 0.5  # a factor, for another name too


class _Shown(NamedTuple):
    worth: float
    entity: str
    text: str
    path: str
    value: str


def _possible_names(message: str) -> set[str]:
    """Every run of a few words; and of a few characters, where particles stick to a name or there are no spaces."""
    words = re.findall(r"\w[\w.@-]*(?<![.-])|\w", names.fold(message[:_MESSAGE_CHARS]))
    found = {" ".join(words[at : at + size]) for at in range(len(words)) for size in range(1, _NAME_WORDS + 1)}
    for word in (word for word in words if tokens.is_cjk(max(word))):
        found |= {word[at : at + size] for at in range(len(word)) for size in range(2, _NAME_CHARS + 1)}
    return found - tokens.COMMON


def _period(span: Span, instant: int, ledger: Ledger) -> str:
    """When a value starts and ends, in words."""
    fact = span.fact
    ends = [f"{'from' if span.start > instant else 'since'} {fact.since.text[:10]}"] if fact.since else []
    if span.end != times.FUTURE:
        ends.append(f"until {times.day_of(span.end - 1, ledger.sheets[fact.file].zone)}")
    return f" ({', '.join(ends)})" if ends else ""


def _lasting(ledger: Ledger, instant: int) -> list[Span]:
    """What holds at `instant`, or is still to come."""
    return [span for key in ledger.keys for span in ledger.timeline(key).spans() if span.end > instant]


def _statement(ledger: Ledger, span: Span, instant: int) -> str:
    return render.clip(" ".join(f"{span.fact.key}: {span.fact.value}".split()), _FACT_CHARS) + _period(
        span, instant, ledger
    )


def statements(ledger: Ledger, instant: int) -> list[str]:
    """An entity's current and upcoming facts, each with its dates."""
    return [_statement(ledger, span, instant) for span in _lasting(ledger, instant)]


class People:
    """Reads the facts that one message calls for."""

    def __init__(
        self, gate: Gate, message: str, query: Query, speaker: str | None, hits: list[Hit], shown: set[str]
    ) -> None:
        """`hits` are the facts that a search has found. The files that are `shown` already are left out."""
        self._gate = gate
        self._weights = query.weights
        self._by_hit = {hit["id"]: hit["score"] / (hits[0]["score"] or 1) for hit in reversed(hits)}
        self._read = set(shown)
        self._facts: list[_Shown] = []
        self.former: list[Former] = []
        own = self._called({names.fold(speaker)}) if speaker else []
        named = self._called(_possible_names(message))
        for row in named:
            self._add(row, _NAMED)
        for row in own:
            self._add(row, _SPEAKER + (_UPCOMING if query.personal else 0))
        self._add_linked([*own, *named])
        for row in [*filter(None, (gate.row(hit["file"]) for hit in hits)), *self._having_words()]:
            self._add(row, 0.0)

    def _called(self, possible: set[str]) -> list[Row]:
        found = self._gate.keyed(possible, Role.TITLE, Role.ALIAS, Role.STEM) if possible else []
        # A note may give other names to someone whose facts lie in a file of the same name.
        stems = {names.name_file(names.stem(row.path)) for _, _, row in found if row.kind == "note"}
        rows = [row for _, _, row in found if row.kind == "facts"]
        return [*rows, *(row for stem in sorted(stems)[:_MOST_ENTITIES] for row in self._gate.files_of(stem))]

    def _having_words(self) -> list[Row]:
        """A search finds only what holds now, and a value that is still to come may be the one asked for."""
        lists = (self._gate.terms.postings(term, (Shelf.KNOWLEDGE,)) for term in list(self._weights)[:12])
        numbers = {number for found in lists if len(found) < 100 for number in found.numbers}
        return self._gate.rows(Filter(("facts",), numbers=numbers), limit=_MOST_ENTITIES) if numbers else []

    def _add_linked(self, rows: list[Row]) -> None:
        """Add those whom their facts link to, and those whose facts link to them."""
        for fact in sorted(self._facts, reverse=True):
            if "[[" in fact.value:
                worth = _NAMED if fact.worth >= _SPEAKER + _A_WORD else _LINKED
                for row in self._called({names.link_key(link.target) for link in scanner.links(fact.value)}):
                    self._add(row, worth)
        titles = {names.fold(row.details["title"]) for row in rows}
        for _, _, row in self._gate.keyed(titles, Role.LINK) if titles else ():
            self._add(row, _LINKED)

    def _add(self, row: Row, worth: float) -> None:
        """Weigh an entity's current and upcoming facts, once."""
        gate = self._gate
        if row.kind != "facts" or row.path in self._read or len(self._facts) > _MOST_FACTS:
            return
        rows = {one.path: one for one in gate.view_of(row) if gate.is_current(one) and not one.trust}
        self._read.update([row.path, *rows])
        with ledgers.opened(gate.space, rows) as ledger:
            found = list(self._weighed(ledger, rows, worth))
            self.former += outdated.without_source(ledger, gate.instant(ledger))
        # One whose link or name matches the message is asked about, and so are their other facts.
        is_asked = worth == _LINKED and any("[[" in fact.value and fact.worth >= _WANTED for fact in found)
        self._facts += [fact._replace(worth=fact.worth + _NAMED * is_asked) for fact in found if fact.worth > 0]

    def _weighed(self, ledger: Ledger, rows: dict[str, Row], of_entity: float) -> Iterator[_Shown]:
        instant, decay = self._gate.instant(ledger), self._gate.space.decay
        for span in _lasting(ledger, instant):
            fact, name = span.fact, fact_id(span.fact)
            terms = tokens.content_terms(f"{fact.key} {fact.value} {fact.words}")
            matching = sum(self._weights[term] for term in terms & self._weights.keys())
            worth = of_entity + _A_WORD * matching + _BEST_HIT * self._by_hit.get(name, 0.0)
            worth += _UPCOMING * (worth > 0 and span.start > instant)
            worth *= decay.weight_of(fact.file) * decay.weight_of(name)
            worth *= _ARCHIVAL if rows[fact.file].tier == "archival" or fact.key == ALIAS else 1
            yield _Shown(worth, ledger.entity, _statement(ledger, span, instant), fact.file, fact.value)

    def bullets(self, room: int, spare_room: int, is_known: Callable[[str], bool]) -> list[Bullet]:
        """One for each entity. The facts that the message does not ask for get only the `spare_room`."""
        chosen: dict[str, list[_Shown]] = {}
        spent = 0
        for fact in sorted(self._facts, key=lambda fact: -fact.worth):
            cost = render.cost(fact.text) + 5 + (0 if fact.entity in chosen else render.cost(fact.entity) + 8)
            if spent + cost <= (room if fact.worth >= _WANTED else spare_room) and not is_known(_key(fact)):
                chosen.setdefault(fact.entity, []).append(fact)
                spent += cost
        return [
            Bullet(
                "",
                "\n".join([f"[[{short(entity)}]]", *(fact.text for fact in own)]),
                rank,
                paths=tuple(fact.path for fact in own),
                parts=tuple(map(_key, own)),
            )
            for rank, (entity, own) in enumerate(chosen.items())
        ]


def _key(fact: _Shown) -> str:
    return Bullet(fact.entity, fact.text).key
