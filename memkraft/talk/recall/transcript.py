"""The talk in a block: the last turns and the lines that bear on the message, in order of time and by day."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import groupby, islice

from memkraft.core import Gate
from memkraft.index.rows import Filter, Order, Row, Said, Trait
from memkraft.search.weights import WEIGHTS
from memkraft.talk.recall import excerpts
from memkraft.talk.recall.exchanges import ACTION, Exchange, Line, Reader
from memkraft.talk.recall.odds import Weighed
from memkraft.text import render
from memkraft.text.budget import Bullet

_DAY_COST = 19
_ID_COST = 13
_LEAST_LINE = 24
_LAST_TURN_CHARS = 240
_REPEAT_CHARS = 20  # a shorter line may say something new each time


def latest(reader: Reader, gate: Gate, count: int) -> list[Exchange]:
    """About the last `count` exchanges in a gate's own scopes, the latest first."""
    found: list[Exchange] = []
    for row in gate.rows(Filter(("episode",), shared=not gate.scopes), Order.NEWEST, 3):
        found += reader.of(row, slice(len(found) - count, None))[::-1] if len(found) < count else []
    return found


def last_places(gate: Gate, count: int) -> list[int]:
    """The places of the last `count` exchanges, the latest first."""
    rows = gate.rows(Filter(("episode",), shared=not gate.scopes), Order.NEWEST, count // 2)
    return list(islice((place for row in rows for place in reversed(row.places)), count))


def _day_of(exchange: Exchange) -> tuple[int, str, str, bool]:
    """What the exchanges under one date line share."""
    row = exchange.row
    return exchange.turns[0].day, row.scope or "", row.path if row.trust else "", exchange.is_chat


class Transcript:
    """Lines from any exchanges, chosen within `room` quarter tokens."""

    def __init__(self, reader: Reader, room: int, message: str, is_known: Callable[[str], bool]) -> None:
        """`message` is the one being answered. What `is_known`, by its key, has been given before."""
        self._reader = reader
        self._room = self.left = room
        self._message = message
        self._is_known = is_known
        self._excerpts: dict[Exchange, excerpts.Excerpt] = {}
        self._days: set[tuple[object, ...]] = set()
        self._said: set[tuple[str, str]] = set()
        self._taken: list[tuple[Exchange, int]] = []

    def _take(self, exchange: Exchange, at: int, most: int) -> bool:
        """Add a line, cut to `most` if need be, unless it is small talk, a repeat or too long."""
        line = exchange.lines[at]
        if line.traits & Trait.SMALL_TALK or self._is_known(_key(line, at)) or exchange.asks(self._message, line.turn):
            return False
        if (said := (line.turn.speaker, excerpts.gist(line.text))) in self._said and render.cost(
            said[1]
        ) > _REPEAT_CHARS:
            return False
        excerpt = self._excerpts.get(exchange) or excerpts.Excerpt(self._reader, exchange)
        line = excerpts.shortened(line, most)
        cost = excerpt.cost(at, line) + (_DAY_COST + _ID_COST * (not exchange.is_chat)) * (
            _day_of(exchange) not in self._days
        )
        if at in excerpt.chosen or cost > self.left:
            return False
        self._excerpts[exchange] = excerpt
        excerpt.chosen[at] = line
        self._days.add(_day_of(exchange))
        self._said.add(said)
        self._taken.append((exchange, at))
        self.left -= cost
        return True

    def _turns(self, exchanges: list[Exchange]) -> Iterator[tuple[Exchange, Said, range]]:
        """The turns with words, the latest first, without the message itself and the agent's remarks on its way."""
        for exchange in exchanges:
            for turn, span in reversed(list(zip(exchange.turns, exchange.spans, strict=True))):
                traits = exchange.traits[span.start]
                is_said = turn.by_user or exchange.is_chat or traits & Trait.ANSWER
                is_small_talk = len(span) == 1 and traits & Trait.SMALL_TALK
                if is_said and not is_small_talk and not exchange.asks(self._message, turn):
                    yield exchange, turn, span

    def add_last_turns(self, exchanges: list[Exchange], count: int, room: int) -> None:
        """Add the start of each of the last `count` turns, as far as `room` goes."""
        kept = self.left - room
        for exchange, _, span in islice(self._turns(exchanges), count):
            stop = max(self.left - _LAST_TURN_CHARS, kept)
            for at in (at for at in span if exchange.lines[at].form != ACTION):
                if self.left - stop < _LEAST_LINE * (1 if at == span.start else 3):
                    break
                self._take(exchange, at, max(self.left - stop, _LEAST_LINE * 2))

    def add_matches(self, matches: Sequence[Weighed], weakest: float) -> None:
        """Spend the room on the lines that are likeliest to help for their length, down to `weakest` below the best."""
        least = max((max(one.worth) for one in matches), default=0.0) - weakest
        lines = [
            (WEIGHTS.line_length_in_block * math.log(len(text) + WEIGHTS.line_overhead) - worth, number, at)
            for number, one in enumerate(matches)
            for at, (text, worth) in enumerate(zip(one.exchange.contents.texts, one.worth, strict=True))
            if worth >= least
        ]
        heeded: set[Exchange] = set()
        for _, number, at in sorted(lines)[: self.left // 10]:
            exchange = matches[number].exchange
            if self.left < _LEAST_LINE:
                break
            if not self._take(exchange, at, self._room // 2):
                continue
            if exchange not in heeded and not exchange.lines[at].turn.by_user:
                heeded.add(exchange)
                for other, place in excerpts.verdicts(self._reader, exchange):
                    self._take(other, place, excerpts.FRAME_CHARS)

    def _bullet(self, exchanges: list[Exchange], here: str | None) -> Bullet:
        row: Row = exchanges[0].row
        place = f", in {render.inline(row.scope)}" if row.scope and row.scope != here else ""
        day = date.fromordinal(exchanges[0].turns[0].day)
        # A chat's day is the id of its conversation.
        label = f"[{day}]" if row.details["id"] == str(day) else f"[{exchanges[0].id}] {day}"
        own = [self._excerpts[exchange] for exchange in exchanges]
        return Bullet(
            label,
            "\n".join([f"{day:%a}{render.clip(place, 60)}", *(excerpt.in_order() for excerpt in own)]),
            trust=row.trust,
            source=row.details.get("source") if row.trust else None,
            paths=tuple(exchange.row.path for exchange in exchanges),
            parts=tuple(_key(line, at) for excerpt in own for at, line in excerpt.chosen.items()),
        )

    def bullets(self, here: str | None) -> list[Bullet]:
        """One for each day and place. Talk that was not said `here` says where it was."""
        while True:
            shown = [exchange for exchange, excerpt in self._excerpts.items() if excerpt.chosen]
            shown.sort(key=lambda exchange: (_day_of(exchange), exchange.order))
            days = sorted((list(day) for _, day in groupby(shown, _day_of)), key=lambda day: day[0].at)
            found = [self._bullet(day, here) for day in days]
            if (over := sum(render.cost(bullet.whole()) for bullet in found) - self._room) <= 0:
                return found
            while over > 0 and self._taken:  # escapes and labels have taken more than was set aside
                exchange, at = self._taken.pop()
                over -= render.cost(self._excerpts[exchange].chosen.pop(at).text)


def _key(line: Line, at: int) -> str:
    return f"{line.turn.id} {at}"
