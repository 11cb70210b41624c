"""An exchange: one message of a person's, and all that was said and done in answer."""

import json
import re
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from memkraft.core import Gate, resolve
from memkraft.index.contents import Contents
from memkraft.index.rows import CHAT, Role, Row, Said, Trait
from memkraft.markdown import structure
from memkraft.results import Hit
from memkraft.talk import format as episode, objections
from memkraft.text import render, times

PROSE, CODE, ACTION = structure.PROSE, structure.CODE, structure.REFERENCE
_NO_WORD = re.compile(r"\W+")
_PLAIN_NAME = re.compile(r"\w[\w .'’@-]*+")


class Line(NamedTuple):
    """What is shown whole or not at all: a sentence, a few lines of code, or an action."""

    text: str
    form: str
    turn: Said
    traits: int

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


@lru_cache(maxsize=1024)
def shown_name(speaker: str, by_user: bool) -> str:
    """A speaker as a prompt shows them. An agent is called one, and a name that could pose as another is quoted."""
    name = render.clip(speaker, episode.SPEAKER_CHARS)
    if name == ("user" if by_user else "assistant"):
        return name
    if name.lower() in ("user", "assistant", *episode.VERBS) or not _PLAIN_NAME.fullmatch(name):
        name = json.dumps(name, ensure_ascii=False)
    return name if by_user else f"{name} (agent)"


def speaker_of(turn: Said) -> str:
    return shown_name(turn.speaker, turn.by_user)


class Exchange:
    def __init__(self, row: Row, place: int, contents: Contents) -> None:
        self.row = row
        self.place = place
        self.contents = contents
        self.turns, self.traits, self.is_request = contents.talk
        self.id = self.turns[0].id
        self.at = self.turns[0].at
        starts = [turn.start for turn in self.turns]
        self.spans = list(map(range, starts, [*starts[1:], len(self.traits)]))  # the lines of each turn

    @property
    def order(self) -> tuple[int, int, str, int]:
        """By time; and by position, since turns that were stored without a time all have the same one."""
        return self.at, len(self.row.path), self.row.path, self.place

    @property
    def is_chat(self) -> bool:
        return self.row.category == CHAT

    @property
    def is_among_people(self) -> bool:
        """Whether someone with a name speaks in it, and no agent answers."""
        return all(turn.by_user for turn in self.turns) and self.turns[0].speaker != "user"

    @cached_property
    def terms(self) -> set[str]:
        return set("".join(self.contents.term_lines).split())

    @cached_property
    def lines(self) -> list[Line]:
        turns = [turn for turn, span in zip(self.turns, self.spans, strict=True) for _ in span]
        return list(map(Line, self.contents.texts, self.contents.roles, turns, self.traits))

    def whole(self) -> str:
        """Laid out as its file has it."""
        shown: list[str] = []
        for turn, span in zip(self.turns, self.spans, strict=True):
            spoken = range(span.start, span.start + len(self.said_by(turn)))
            if spoken or not shown:
                shown.append(f"{speaker_of(turn)}, {times.clock_time(turn.at, turn.zone)}")
            shown += [f"> {line}" for line in self.contents.text_of(spoken).split("\n")] if spoken else []
            shown += [f"- {action}" for action in self.contents.texts[spoken.stop : span.stop]]
        return "\n".join(shown)

    def actions(self) -> Iterator[tuple[str, str]]:
        """Each as its verb and the rest."""
        return ((line.verb, line.target) for line in self.lines if line.form == ACTION)

    @cached_property
    def answer(self) -> Said | None:
        """The agent's last words, unless they only return the user's thanks."""
        answers = [at for at, turn in enumerate(self.turns) if self.traits[turn.start] & Trait.ANSWER]
        if answers[1:] and self.traits[self.turns[answers[-1] - 1].start] & Trait.SMALL_TALK:
            answers = answers[:-1] if len(self.spans[answers[-1]]) <= 2 else answers
        return self.turns[answers[-1]] if answers else None

    def said_by(self, turn: Said | None) -> list[Line]:
        return [line for line in self.lines if line.turn is turn and line.form != ACTION]

    def objects_to(self, earlier: "Exchange") -> bool:
        """Whether it opens by turning down what was said or done in the exchange before it."""
        matter = " ".join(line.text for line in earlier.lines if line.verb != "branch")
        return self.turns[0].by_user and objections.objects(self.contents.texts[0], matter)

    def asks(self, message: str, turn: Said) -> bool:
        """Whether a turn is this message of a person's, with no answer after it."""
        if turn is not self.turns[-1] or not turn.by_user:
            return False
        said = "".join(self.contents.texts[turn.start :])
        return len(said) <= len(message) and _NO_WORD.sub("", said) == _NO_WORD.sub("", message)

    def passage(self, at: int) -> Contents:
        """The run of lines around one, as a passage."""
        return self.contents.only(next(run for run in self.contents.runs() if at in run))


class Former(NamedTuple):
    """A value that has been replaced. All but `instead` are terms."""

    names: list[set[str]]  # of its entity
    value: set[str]
    current: set[str]
    instead: str  # what holds now, in words


class Reader:
    """Gives exchanges through a gate. Each is read once, so an exchange is always the same object."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.former: list[Former] = []  # the values that whoever reads knows to be replaced
        self._read: dict[int, Exchange] = {}

    @cached_property
    def has_sources(self) -> bool:
        """Whether anything has been learned from talk."""
        return self.gate.has_keys(Role.RESTS_ON)

    def at(self, rows: dict[int, Row], places: Collection[int]) -> list[Exchange]:
        """The exchanges at those of the `places` that lie in the `rows`, which are given by number."""
        if unread := [place for place in places if place not in self._read and place >> 16 in rows]:
            for place, contents in self.gate.pieces(unread).items():
                self._read[place] = Exchange(rows[place >> 16], place, contents)
        return [self._read[place] for place in places if place in self._read and place >> 16 in rows]

    def of(self, row: Row, part: slice = slice(None)) -> list[Exchange]:
        return self.at({row.number: row}, row.places[part])

    def named(self, row: Row, turn_id: str) -> Exchange | None:
        return next((one for one in self.of(row) if any(turn.id == turn_id for turn in one.turns)), None)

    def hit(self, exchange: Exchange, at: int, score: float) -> Hit:
        """The passage around one line, as a search result."""
        turn = exchange.lines[at].turn
        hit = self.gate.hit(exchange.row, exchange.passage(at), 0, score)
        hit["exchange"] = exchange.id
        hit["speaker"] = turn.speaker
        hit["said_at"] = times.moment(turn.at, turn.zone).isoformat(timespec="seconds")
        hit["updated_at"] = times.stamp(turn.at)
        return hit

    def parts(self, row: Row) -> list[Row]:
        """The files of its conversation that may be shown with it. A person may have edited the state of only one."""

        def may_join(part: Row) -> bool:
            if part.trust not in (None, row.trust):
                return False
            return self.gate.is_current(part) or (part.status == row.status and not self.gate.is_current(row))

        return list(filter(may_join, resolve.parts(self.gate, row)))

    def onwards(self, exchange: Exchange, step: int) -> Iterator[Exchange]:
        """The conversation's later exchanges, or with a `step` of -1 its earlier ones, nearest first."""
        row, own = exchange.row, exchange.row.places[::step]
        for place in own[own.index(exchange.place) + 1 :]:
            yield from self.at({row.number: row}, [place])
        parts = self.parts(row)[::step]
        for part in parts[parts.index(row) + 1 :]:
            yield from self.of(part)[::step]

    def beside(self, exchange: Exchange, step: int) -> Exchange | None:
        return next(self.onwards(exchange, step), None)

    def opening(self, exchange: Exchange) -> Exchange:
        """The exchange that holds its request. A long answer goes on in the next file."""
        if exchange.is_request:
            return exchange
        return next((one for one in self.onwards(exchange, -1) if one.is_request), exchange)
