"""An exchange: one request of the user's, and all that the agent said and did until the next."""

import re
from collections.abc import Iterator
from datetime import tzinfo
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from memkraft import limits
from memkraft.core import Gate, resolve
from memkraft.index.contents import Contents
from memkraft.index.rows import Row, Said
from memkraft.markdown import structure
from memkraft.text import times
from memkraft.text.sentences import sentences

PROSE, CODE, ACTION = range(3)
_BLOCK_CHARS = 200
_FENCE = r"\s*+(?:```|~~~)"
_HEADING = r"^#{1,6} ++(.{1,200}?):?$"
_THANKS = r"(?i)(?:(?:ok|okay|great|perfect|many)\W++)?(?:thanks|thank you|thx|ty|cheers|고마워|감사합니다)\W*+"
_SAYS_NOTHING = rf"{_FENCE}|[-|:\s]*+$"  # in prose: a rule, or the line under a table's head


class Line(NamedTuple):
    """What is shown whole or not at all: a sentence, a few lines of code, or an action."""

    text: str
    form: int
    turn: Said
    passage: int

    @property
    def verb(self) -> str:
        return self.text.partition(": ")[0] if self.form == ACTION else ""

    @property
    def target(self) -> str:
        """Of an action: the command, file or error."""
        return self.text.partition(": ")[2]


def run_together(lines: list[Line]) -> str:
    """On one line. A line of code that began a line of its own could pose as a speaker."""
    return " ".join(line.text for line in lines).replace("\n", " ")


def _code(lines: list[str]) -> list[str]:
    """A short block stays together, and so does a command that goes on over several lines."""
    whole = "\n".join(line for line in lines if line.strip() and not re.match(_FENCE, line))
    pieces = [whole] if len(whole) <= _BLOCK_CHARS else re.split(r"(?<!\\)\n", whole)
    return [piece for piece in pieces if piece]


def _prose(lines: list[str]) -> list[str]:
    """A heading becomes a label, since an excerpt runs its lines together."""
    lines = [re.sub(_HEADING, r"\1:", line) for line in lines if not re.match(_SAYS_NOTHING, line)]
    return [sentence for line in lines for sentence in sentences(line)]


class Exchange:
    def __init__(self, row: Row, contents: Contents, number: int, turns: list[Said], end: int) -> None:
        """`number` counts from 1 within the file. `end` is the passage after its last."""
        self.row = row
        self.contents = contents
        self.number = number
        self.turns = turns
        self.passages = range(turns[0].start, end)
        self.id = turns[0].exchange
        self.at = turns[0].at

    @property
    def place(self) -> int:
        """Its file's number and its own, packed as the index's postings pack them."""
        return self.row.number << 16 | self.number

    @cached_property
    def order(self) -> tuple[int, int, int]:
        """By time; and by position, since turns that were stored without a time all have the same one."""
        return self.at, self.row.details["part"], self.number

    @cached_property
    def terms(self) -> set[str]:
        return set("".join(self.contents.term_lines[self.passages.start : self.passages.stop]).split())

    @cached_property
    def lines(self) -> list[Line]:
        ends = [*(turn.start for turn in self.turns[1:]), self.passages.stop]
        return [line for turn, end in zip(self.turns, ends, strict=True) for line in self._lines_of(turn, end)]

    def _lines_of(self, turn: Said, end: int) -> Iterator[Line]:
        roles = self.contents.roles
        texts = self.contents.texts
        said = [
            (at, line)
            for at in range(turn.start, end)
            if roles[at] == structure.PROSE
            for line in texts[at].removeprefix(f"{turn.speaker}: " if at == turn.start else "").split("\n")
        ]
        marked = zip(said, structure.fenced([line for _, line in said]), strict=True)
        for (at, is_code), run in groupby(marked, lambda one: (one[0][0], one[1])):
            lines = [line for (_, line), _ in run]
            pieces = _code(lines) if is_code else _prose(lines)
            yield from (Line(piece, CODE if is_code else PROSE, turn, at) for piece in pieces)
        yield from (Line(texts[at], ACTION, turn, at) for at in range(turn.start, end) if roles[at] != structure.PROSE)

    def whole(self, zone: tzinfo) -> str:
        """Laid out as its file has it."""
        ends = [*(turn.start for turn in self.turns[1:]), self.passages.stop]
        shown: list[str] = []
        for turn, end in zip(self.turns, ends, strict=True):
            spoken = [at for at in range(turn.start, end) if self.contents.roles[at] == structure.PROSE]
            if spoken or not shown:
                shown.append(f"{turn.speaker}, {times.moment(turn.at, zone):%Y-%m-%d %H:%M}")
            text = "\n".join(self.contents.texts[at] for at in spoken).removeprefix(f"{turn.speaker}: ")
            shown += [f"> {line}" for line in text.split("\n") if line]
            shown += [f"- {action}" for action in self.contents.texts[turn.start + len(spoken) : end]]
        return "\n".join(shown)

    def actions(self) -> Iterator[tuple[str, str]]:
        """Each as its verb and the rest."""
        for at in self.passages:
            if self.contents.roles[at] != structure.PROSE:
                verb, _, what = self.contents.texts[at].partition(": ")
                yield verb, what

    @cached_property
    def answers(self) -> list[Said]:
        """The agent's last words before each time that the user spoke again, and at the end."""
        spoken = [turn for turn in self.turns if self.contents.roles[turn.start] == structure.PROSE]
        return [list(turns)[-1] for by_user, turns in groupby(spoken, lambda turn: turn.by_user) if not by_user]

    @cached_property
    def answer(self) -> Said | None:
        """The last of those, unless it only returns the user's thanks."""
        if self.answers[1:] and self.answers[-1] is self.turns[-1] and (before := self.turns[-2]).by_user:
            words = self.contents.texts[before.start].removeprefix(f"{before.speaker}: ")
            if re.fullmatch(_THANKS, words) and len(self.said_by(self.turns[-1])) <= 2:
                return self.answers[-2]
        return self.answers[-1] if self.answers else None

    def said_by(self, turn: Said | None) -> list[Line]:
        return [line for line in self.lines if line.turn is turn and line.form != ACTION]

    def is_typed(self, turn: Said) -> bool:
        """Whether the user wrote the turn out, rather than pasted a log or called up a template."""
        return turn.by_user and sum(len(line.text) for line in self.said_by(turn)) < limits.LONG_PROMPT_CHARS


def _split(row: Row, contents: Contents) -> list[Exchange]:
    turns = contents.turns
    starts = [at for at, turn in enumerate(turns) if turn.exchange]
    return [
        Exchange(row, contents, number, turns[start:end], turns[end].start if turns[end:] else len(contents.texts))
        for number, (start, end) in enumerate(pairwise([*starts, len(turns)]), 1)
    ]


class Reader:
    """Gives exchanges through a gate. Each file is read once, so an exchange is always the same object."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self._read: dict[int, list[Exchange]] = {}

    def of(self, row: Row) -> list[Exchange]:
        if row.number not in self._read:
            contents = self.gate.contents([row]).get(row.number)
            self._read[row.number] = _split(row, contents) if contents else []
        return self._read[row.number]

    def named(self, row: Row, exchange_id: str) -> Exchange | None:
        return next((exchange for exchange in self.of(row) if exchange.id == exchange_id), None)

    def parts(self, row: Row) -> list[Row]:
        """The files of its conversation that may be shown with it. A person may have edited the state of only one."""

        def may_join(part: Row) -> bool:
            if part.trust not in (None, row.trust):
                return False
            return self.gate.is_current(part) or (part.status == row.status and not self.gate.is_current(row))

        return list(filter(may_join, resolve.parts(self.gate, row)))

    def onwards(self, exchange: Exchange, step: int) -> Iterator[Exchange]:
        """The conversation's later exchanges, or with a `step` of -1 its earlier ones, nearest first."""
        own = self.of(exchange.row)[::step]
        yield from own[own.index(exchange) + 1 :]
        parts = self.parts(exchange.row)[::step]
        for row in parts[parts.index(exchange.row) + 1 :]:
            yield from self.of(row)[::step]

    def beside(self, exchange: Exchange, step: int) -> Exchange | None:
        return next(self.onwards(exchange, step), None)

    def opening(self, exchange: Exchange) -> Exchange:
        """The exchange that holds its request. A long answer goes on in the next file."""
        if exchange.turns[0].is_request:
            return exchange
        return next((one for one in self.onwards(exchange, -1) if one.turns[0].is_request), exchange)
