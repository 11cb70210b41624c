"""Picks the telling lines of exchanges within a budget. Recall, the hooks and the brief all show these."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from memkraft.talk import commands
from memkraft.talk.commands import LINE_BREAK
from memkraft.talk.recall import objections
from memkraft.talk.recall.exchanges import ACTION, CODE, PROSE, Exchange, Line, Reader, run_together
from memkraft.text import render
from memkraft.text.sentences import is_worded

_SIDE_ROOM = 1800
_MOST_BESIDE = 4


class Weights:
    """What makes a line worth showing, whatever the question. Each adds to the logarithm of its odds."""

    typed = 2.5  # the user wrote it, and did not paste it
    answer = 1.5  # it is of the agent's last words, and no remark along the way
    first_of_answer = 0.7  # an answer starts with its result
    reason = 0.7  # it says why, or what was changed
    exact = 0.8  # code, a name in backticks, or a command that worked
    lead_in = -1.0  # it only announces what follows
    left_open = 1.5  # at the end of a conversation, it says what remains or what went wrong
    crowding = -0.35  # times the logarithm of the number of lines in its turn


WEIGHTS = Weights()
NEVER = -math.inf  # the worth of a line that is not to be shown
_LEAD_IN = r"(?i)(?:(?:now|ok|okay|good|great|perfect|next|first)\W++)*+(?:let me|let's|i['’]ll|i['’]m \w+ing)|.*:\**$"
_REASON = r"(?i)\b(?:because|cause[ds]?|fix(?:ed)?|instead|the (?:issue|problem|bug)|so that|now)\b"
_ASKS = r"(?i)\?\W*$|\b(?:if you (?:want|like|agree)|i (?:propose|suggest|recommend)|we (?:could|should))\b"
_STEPS = "before that answer:"
_FRAME_CHARS = 160
_SPEAKER_COST = 14


class Weighed(NamedTuple):
    """An exchange with the worth of each of its lines."""

    exchange: Exchange
    worth: list[float]

    @property
    def best(self) -> int:
        return max(range(len(self.worth)), key=self.worth.__getitem__)


def weighed(exchange: Exchange) -> Weighed:
    """The worth that its lines have by their kind and place, before any query is looked at."""
    sizes = Counter(line.turn.start for line in exchange.lines if line.form != ACTION)
    typed = {turn.start for turn in exchange.turns if turn.by_user and exchange.is_typed(turn)}
    places: Counter[int] = Counter()
    worth = []
    for line in exchange.lines:
        if line.form == ACTION:
            worth.append(WEIGHTS.exact if line.verb == "ran" else 0.0)
            continue
        places[line.turn.start] += 1
        odds = WEIGHTS.crowding * math.log(sizes[line.turn.start])
        if line.form == CODE or "`" in line.text:
            odds += WEIGHTS.exact
        # People type a line above or below what they paste.
        is_at_edge = places[line.turn.start] in (1, sizes[line.turn.start])
        is_own = line.turn.by_user and (line.turn.start in typed or is_at_edge)
        if is_own and line.form != CODE and is_worded(line.text):
            odds += WEIGHTS.typed
        if line.turn is exchange.answer:
            odds += WEIGHTS.answer + WEIGHTS.first_of_answer / places[line.turn.start]
        if not line.turn.by_user and line.form != CODE:
            odds += explains(line)
        worth.append(odds)
    return Weighed(exchange, worth)


def explains(line: Line) -> float:
    """How likely a sentence of the agent's is to say why, rather than what comes next."""
    reason = WEIGHTS.reason if re.search(_REASON, line.text) else 0
    return reason + (WEIGHTS.lead_in if re.match(_LEAD_IN, line.text) else 0)


def _cost(line: Line) -> int:
    """Including the indent or the ellipsis that joins it to the line before."""
    if line.form == CODE:
        return render.cost(line.text) + 9 * (1 + line.text.count("\n"))
    return render.cost(line.text) + 5 * (1 + line.text.count(LINE_BREAK))


def _gist(text: str) -> str:
    return " ".join(re.sub(r"[*`]|^\W++", "", text).lower().split())


class _Excerpt:
    """The lines chosen so far of one exchange."""

    def __init__(self, reader: Reader, one: Weighed) -> None:
        self._reader = reader
        self._one = one
        self._exchange = one.exchange
        self.chosen: dict[int, Line] = {}  # by place; what comes from a neighbouring exchange lies outside the range

    def frame(self, shown_next: Exchange | None) -> list[tuple[int, Line]]:
        """What it needs to be understood, most needed first: the match, the user's verdict, request and outcome."""
        lines = self._exchange.lines
        best = self._one.best
        found = [(best, lines[best]), *self._verdicts(shown_next)]
        opening = self._reader.opening(self._exchange)
        if opening is not self._exchange:
            found += [(-1, line) for line in opening.said_by(opening.turns[0])[:1]]
        for turn in (self._exchange.turns[0], self._exchange.answer):
            places = [at for at, line in enumerate(lines) if line.turn is turn and line.form != ACTION]
            if places and best not in places:
                at = max(places, key=self._one.worth.__getitem__)
                found.append((at, lines[at]))
        return found

    def _verdicts(self, shown_next: Exchange | None) -> list[tuple[int, Line]]:
        """What the user refused or objected to must not read as decided."""
        exchange = self._exchange
        lines = exchange.lines
        found = [(at, line) for at, line in enumerate(lines) if line.verb == "refused"][-1:]
        for turn in (turn for turn in exchange.turns[1:] if turn.by_user):
            at = next((at for at, line in enumerate(lines) if line.turn is turn and line.form != ACTION), None)
            found += [] if at is None else [(at, lines[at]), (at - 1, lines[at - 1])]  # with what it answers
        following = self._reader.beside(exchange, 1)
        if following and following is not shown_next and (reply := following.said_by(following.turns[0])):
            was_asked = any(re.search(_ASKS, line.text) for line in exchange.said_by(exchange.answer)[-2:])
            if objections.objects(reply, exchange) or (was_asked and following.is_typed(reply[0].turn)):
                found.append((len(lines), reply[0]._replace(text=run_together(reply[:3]), form=PROSE)))
        return found[-4:]

    def cost(self, at: int, line: Line) -> int:
        is_new_speaker = line.form != ACTION and all(other.turn is not line.turn for other in self.chosen.values())
        paid = _cost(self.chosen[at]) if at in self.chosen else 0
        return _cost(line) + (_SPEAKER_COST if is_new_speaker else 0) - paid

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
        """Each run of words follows its speaker, and code is indented, so no stored text can pose as a speaker."""
        shown: list[str] = []
        last: tuple[int, Line] | None = None
        for at, line in lines:
            goes_on = last is not None and last[1].form != ACTION and last[1].turn.speaker == line.turn.speaker
            is_next = last is not None and last[0] == at - 1
            if line.verb == "ran" and LINE_BREAK in line.text:
                shown += ["ran:", *(f"    {code}" for code in commands.as_typed(line.target).split("\n"))]
            elif line.form == ACTION:
                shown.append(line.text.replace("error output: ", "error output (tool text): ", 1))
            elif line.form == CODE:
                if not (goes_on and is_next):
                    shown.append("    …" if goes_on else f"{line.turn.speaker}:")
                shown += [f"    {code}" for code in line.text.split("\n")]
            elif goes_on and last and last[1].form != CODE and at < len(self._exchange.lines):
                shown[-1] += f" {line.text}" if is_next else f" … {line.text}"
            else:
                shown.append(f"{line.turn.speaker}: {line.text}")
            last = (at, line)
        return "\n".join(shown)


def pick(reader: Reader, exchanges: Sequence[Weighed], room: int) -> list[str]:
    """An excerpt of each exchange, together within about `room` quarter tokens. No line is shown twice."""
    excerpts = [_Excerpt(reader, one) for one in exchanges]
    seen: dict[str, tuple[_Excerpt, int]] = {}

    def take(excerpt: _Excerpt, at: int, line: Line, most: int) -> None:
        nonlocal room
        gist = _gist(line.text)
        if line.form != CODE and line.verb != "ran":
            line = line._replace(text=render.clip(line.text, most))
        cost = excerpt.cost(at, line)
        is_repeat = seen.get(gist, (excerpt, at)) != (excerpt, at) and len(gist) > 20
        if 0 < cost <= room and not (is_repeat and excerpt.chosen):
            excerpt.chosen[at] = line
            seen[gist] = (excerpt, at)
            room -= cost

    share = room // max(len(excerpts), 1)
    shown_next = [*(one.exchange for one in exchanges[1:]), None]
    frames = list(map(_Excerpt.frame, excerpts, shown_next))
    for excerpt, frame in zip(excerpts, frames, strict=True):
        take(excerpt, *frame[0], max(share * 2 // 3, 40))
    for excerpt, frame in zip(excerpts, frames, strict=True):
        for at, line in frame[1:]:
            take(excerpt, at, line, _FRAME_CHARS)
    # The remaining room goes to the lines that give most worth for their length.
    rest = [
        (worth - math.log(_cost(line)), number, at)
        for number, one in enumerate(exchanges)
        for at, (line, worth) in enumerate(zip(one.exchange.lines, one.worth, strict=True))
        if worth > NEVER
    ]
    for _, number, at in sorted(rest, key=lambda entry: -entry[0])[: room // 8]:
        take(excerpts[number], at, exchanges[number].exchange.lines[at], room + _FRAME_CHARS * 4)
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
        text = other.whole(reader.gate.space.zone)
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
    own = f"[{exchange.id}], the one asked for:\n{exchange.whole(reader.gate.space.zone)}"
    return Opened("\n\n".join([*before, own, *after]), earlier, later)
