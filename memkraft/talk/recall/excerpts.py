"""Picks the telling lines of exchanges within a budget. Recall, the hooks and the brief all show these."""

import math
import re
from collections.abc import Sequence
from itertools import groupby, islice
from typing import NamedTuple

from memkraft.index.rows import Trait
from memkraft.search.weights import WEIGHTS
from memkraft.talk import commands
from memkraft.talk.recall import outdated
from memkraft.talk.recall.exchanges import ACTION, CODE, PROSE, Exchange, Line, Reader, run_together, speaker_of
from memkraft.talk.recall.odds import NEVER, Weighed, weighed
from memkraft.text import render

_SIDE_ROOM = 1800
_MOST_BESIDE = 4


_ASKS = r"(?i)\?\W*$|\b(?:if you (?:want|like|agree)|i (?:propose|suggest|recommend)|we (?:could|should))\b"
_STEPS = "before that answer:"
FRAME_CHARS = 160


def line_cost(line: Line) -> int:
    """Including the indent or the ellipsis that joins it to the line before."""
    if line.form == CODE:
        return render.cost(line.text) + 9 * (1 + line.text.count("\n"))
    return render.cost(line.text) + (5 * (1 + line.text.count(commands.LINE_BREAK)) if line.form == ACTION else 2)


def gist(text: str) -> str:
    return " ".join(text.lower().replace("*", "").replace("`", "").lstrip("-> ").split())


def shortened(line: Line, most: int) -> Line:
    """Code and commands stay whole, so that they can be copied."""
    if len(line.text) * 4 <= most or line.form == CODE or line.verb == "ran":
        return line
    return line._replace(text=render.clip(line.text, most))


def verdicts(reader: Reader, exchange: Exchange) -> list[tuple[Exchange, int]]:
    """The lines in which the user answered the agent. What they refused or objected to must not read as decided."""
    lines = exchange.lines
    found = [(exchange, at) for at, line in enumerate(lines) if line.verb == "refused"][-1:]
    for turn in exchange.turns[1:]:
        if turn.by_user and not lines[turn.start].traits & (Trait.SMALL_TALK | Trait.ACTION):
            found += [(exchange, turn.start), (exchange, turn.start - 1)]  # with what it answers
    following = reader.beside(exchange, 1) if exchange.answer else None
    if following and (reply := following.said_by(following.turns[0])):
        was_asked = any(re.search(_ASKS, line.text) for line in exchange.said_by(exchange.answer)[-2:])
        if following.objects_to(exchange) or (was_asked and reply[0].traits & Trait.TYPED and not reply[2:]):
            found.append((following, 0))
    return found[-4:]


class Excerpt:
    """The lines chosen so far of one exchange."""

    def __init__(self, reader: Reader, exchange: Exchange) -> None:
        self._reader = reader
        self._exchange = exchange
        self._outdated = outdated.of_exchange(reader, exchange)
        self.chosen: dict[int, Line] = {}  # by place; what comes from a neighbouring exchange lies outside the range

    def frame(self, one: Weighed, shown_next: Exchange | None) -> list[tuple[int, Line]]:
        """What it needs to be understood, most needed first: the match, the user's verdict, request and outcome."""
        exchange, lines = self._exchange, self._exchange.lines
        found = [(one.best, lines[one.best])]
        for other, at in verdicts(self._reader, exchange):
            if other is exchange:
                found.append((at, lines[at]))
            elif other is not shown_next:
                reply = other.said_by(other.turns[0])
                found.append((len(lines), reply[0]._replace(text=run_together(reply[:3]), form=PROSE)))
        if (opening := self._reader.opening(exchange)) is not exchange:
            found += [(-1, line) for line in opening.said_by(opening.turns[0])[:1]]
        for turn in (exchange.turns[0], exchange.answer):
            places = [at for at, line in enumerate(lines) if line.turn is turn and line.form != ACTION]
            if places and one.best not in places:
                at = max(places, key=one.worth.__getitem__)
                found.append((at, lines[at]))
        return found

    def cost(self, at: int, line: Line) -> int:
        cost = line_cost(line) - (line_cost(self.chosen[at]) if at in self.chosen else 0)
        if line.form != ACTION and all(other.turn is not line.turn for other in self.chosen.values()):
            cost += render.cost(speaker_of(line.turn) + self._outdated.get(line.turn.id, "")) + 5
        return cost

    def in_order(self) -> str:
        return self._written(sorted(self.chosen.items()))

    def _steps(self) -> range:
        """The places between the request and the final answer, if some of that answer is shown."""
        lines = self._exchange.lines
        answer = [at for at, line in self.chosen.items() if line.turn is self._exchange.answer and line.form != ACTION]
        request = self._exchange.said_by(lines[0].turn) if answer and lines[0].turn.by_user else []
        return range(len(request), min(answer, default=0))

    def text(self) -> str:
        """In order, unless the agent spoke on its way to the answer. The answer may overrule that, so it goes first."""
        chosen = sorted(self.chosen.items())
        places = self._steps()
        steps = [(at, line) for at, line in chosen if at in places]
        if all(line.form == ACTION or line.turn.by_user for _, line in steps):
            return self._written(chosen)
        outcome = [(at, line) for at, line in chosen if at not in places]
        return "\n".join([self._written(outcome), _STEPS, self._written(steps)])

    def _written(self, lines: list[tuple[int, Line]]) -> str:
        """Each turn's words follow its speaker, and code is indented, so no stored text can pose as a speaker."""
        shown: list[str] = []
        for turn, run in groupby(lines, lambda one: one[1].turn):
            own = list(run)
            shown += _said(speaker_of(turn), [(at, line) for at, line in own if line.form != ACTION])
            shown += [self._outdated[turn.id]] if turn.id in self._outdated and own[0][1].form != ACTION else []
            shown += [action(line) for _, line in own if line.form == ACTION]
        return "\n".join(shown)


def _said(speaker: str, lines: list[tuple[int, Line]]) -> list[str]:
    shown: list[str] = []
    last, is_open = -2, False
    for at, line in lines:
        if line.form == CODE:
            shown += [] if at == last + 1 and shown else ["    …" if shown else f"{speaker}:"]
            shown += [f"    {code}" for code in line.text.split("\n")]
        elif is_open:
            shown[-1] += f" {line.text}" if at == last + 1 else f" … {line.text}"
        else:
            shown.append(f"{speaker}: {line.text}")
        last, is_open = at, line.form != CODE
    return shown


def action(line: Line) -> str:
    if line.verb == "ran" and commands.LINE_BREAK in line.text:
        return "\n    ".join(["ran:", *commands.as_typed(line.target).split("\n")])
    return line.text.replace("error output: ", "error output (tool text): ", 1)


def _settled(exchange: Exchange) -> list[tuple[int, Line]]:
    """The words of the user and the agent's answers, without its remarks along the way."""
    said = (one for one in enumerate(exchange.lines) if one[1].form != ACTION and not one[1].traits & Trait.SMALL_TALK)
    return [(at, line) for at, line in said if line.turn.by_user or line.traits & Trait.ANSWER]


def pick(reader: Reader, exchanges: Sequence[Weighed], room: int, *, whole: bool = False) -> list[str]:
    """An excerpt of each exchange, together within about `room` quarter tokens. No line is shown twice.

    With `whole`, no line is cut, a long action is left out, and an exchange that fits half the room is given entire.
    """
    excerpts = [Excerpt(reader, one.exchange) for one in exchanges]
    seen: dict[str, tuple[Excerpt, int]] = {}

    def take(excerpt: Excerpt, at: int, line: Line, most: int) -> None:
        nonlocal room
        said = gist(line.text)
        if whole and line.form == ACTION and len(line.text) > most:
            return
        line = line if whole else shortened(line, most)
        cost = excerpt.cost(at, line)
        is_repeat = seen.get(said, (excerpt, at)) != (excerpt, at) and len(said) > 20
        if 0 < cost <= room and not (is_repeat and excerpt.chosen):
            excerpt.chosen[at] = line
            seen[said] = (excerpt, at)
            room -= cost

    share, half = room // max(len(excerpts), 1), room // 2
    shown_next = [*(one.exchange for one in exchanges[1:]), None]
    frames = list(map(Excerpt.frame, excerpts, exchanges, shown_next))
    for excerpt, frame in zip(excerpts, frames, strict=True):
        take(excerpt, *frame[0], FRAME_CHARS if whole else max(share * 2 // 3, 40))
    for excerpt, frame, one in zip(excerpts, frames, exchanges, strict=True):
        settled = _settled(one.exchange) if whole else []
        fits = sum(line_cost(line) for _, line in settled) <= min(half, room)
        for at, line in [*(settled if fits else ()), *frame[1:]]:
            take(excerpt, at, line, FRAME_CHARS)
    # The remaining room goes to the lines that give most worth for their length.
    least = max(max(one.worth) for one in exchanges) - WEIGHTS.quote_weakest_line if whole and exchanges else NEVER
    rest = [
        (worth - WEIGHTS.line_length * math.log(line_cost(line) + WEIGHTS.line_overhead), number, at)
        for number, one in enumerate(exchanges)
        for at, (line, worth) in enumerate(zip(one.exchange.lines, one.worth, strict=True))
        if worth > least and not line.traits & Trait.SMALL_TALK
    ]
    for _, number, at in sorted(rest, key=lambda entry: -entry[0])[: room // 8]:
        take(
            excerpts[number], at, exchanges[number].exchange.lines[at], FRAME_CHARS if whole else room + FRAME_CHARS * 4
        )
    return [excerpt.text() for excerpt in excerpts]


class Opened(NamedTuple):
    text: str
    earlier: Exchange | None  # the nearest on each side that the text does not hold whole
    later: Exchange | None


def _side(reader: Reader, exchange: Exchange, step: int) -> tuple[list[str], Exchange | None]:
    """Short neighbours whole, or else an excerpt of the nearest; and where to read on."""
    shown: list[str] = []
    room = _SIDE_ROOM
    for other in islice(reader.onwards(exchange, step), _MOST_BESIDE + 1):
        text = other.whole()
        room -= render.cost(text)
        if room < 0 or len(shown) == _MOST_BESIDE:
            if not shown and other.lines:
                excerpt = pick(reader, [weighed(other)], _SIDE_ROOM // 2)[0]
                shown.append(f"[{other.id}], in short:\n{excerpt}")
            return shown[::step], other
        shown.append(f"[{other.id}]\n{text}")
    return shown[::step], None


def opened(reader: Reader, exchange: Exchange) -> Opened:
    before, earlier = _side(reader, exchange, -1)
    after, later = _side(reader, exchange, 1)
    own = f"[{exchange.id}], the one asked for:\n{exchange.whole()}"
    return Opened("\n\n".join([*before, own, *after]), earlier, later)
