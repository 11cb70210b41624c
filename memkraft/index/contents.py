"""The passages of one file or exchange, packed into a row of the cache and unpacked as they are needed."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from memkraft.index.rows import FactPeriods, Passage, Said
from memkraft.markdown import structure
from memkraft.text import tokens

_RUN_CHARS = 500


class Packed(NamedTuple):
    terms: str  # a line for the names and tags, then one for each passage
    roles: str
    lines: str
    texts: str
    extras: str | None  # of a facts file, each passage's periods; of an exchange, a `Talk`


class Talk(NamedTuple):
    """What an exchange has beside its lines."""

    turns: list[Said]
    traits: list[int]  # by line
    is_request: bool


def pack(name_terms: str, blocks: list[structure.Block], extras: Sequence[object], words: dict[int, str]) -> Packed:
    """`words` are, by line, further ones by which a passage is found."""
    lines, roles, texts = zip(*blocks, strict=True)
    searched = [f"{text} {words.get(line, '')}" for line, _, text in blocks] if words else texts
    return Packed(
        "\n".join([name_terms, *map(tokens.content_line, searched)]),
        "".join(roles),
        " ".join(map(str, lines)),
        "\0".join([text.replace("\0", " ") for text in texts]),
        json.dumps(extras) if extras else None,
    )


class Contents:
    """Ranking reads whole columns, which is quicker than an object for each passage. Others iterate.

    A term line is as `tokens.term_line` makes it, so `" term " in line` is a match.
    """

    def __init__(self, packed: Packed) -> None:
        self._packed = packed
        self.roles = packed.roles
        self.name_line, *self.term_lines = packed.terms.split("\n")
        self.texts = packed.texts.split("\0")

    @cached_property
    def lines(self) -> list[int]:
        return list(map(int, self._packed.lines.split()))

    @cached_property
    def facts(self) -> list[FactPeriods | None]:
        """Of a facts file."""
        return [fact and FactPeriods(*fact) for fact in json.loads(self._packed.extras or "[]")]

    @cached_property
    def talk(self) -> Talk:
        """Of an exchange."""
        turns, traits, is_request = json.loads(self._packed.extras or "")
        return Talk(list(map(Said._make, turns)), traits, is_request)

    def runs(self) -> list[range]:
        """An exchange's lines in runs of about a paragraph, each within one turn. An action stands alone."""
        starts = {turn.start for turn in self.talk.turns}
        found: list[range] = []
        size = 0
        for at, text in enumerate(self.texts):
            size += len(text)
            if at in starts or size > _RUN_CHARS or self.roles[at] == structure.REFERENCE:
                found.append(range(at, at))
                size = len(text)
            found[-1] = range(found[-1].start, at + 1)
        return found

    def text_of(self, run: range) -> str:
        """A run of lines, broken where the file breaks them."""
        joints = ("\n" if self.lines[at] != self.lines[at - 1] else " " for at in run[1:])
        return self.texts[run.start] + "".join(map(str.__add__, joints, self.texts[run.start + 1 : run.stop]))

    def only(self, run: range) -> "Contents":
        """A run of lines as one passage."""
        terms = "".join(self.term_lines[run.start : run.stop])
        line = str(self.lines[run.start])
        return Contents(Packed(f"{self.name_line}\n{terms}", structure.PROSE, line, self.text_of(run), None))

    def has_terms(self, spaced: str) -> bool:
        """Whether some line holds these terms, which are given with a space on each side."""
        return spaced in self._packed.terms

    def has_labels(self) -> bool:
        return ": " in self._packed.texts

    def size(self) -> int:
        """About how many terms it has."""
        return self._packed.terms.count(" ")

    def with_common_words(self) -> "Contents":
        """The index leaves them out, so they are worked out again from the text."""
        terms = "\n".join([self.name_line, *map(tokens.term_line, self.texts)])
        return Contents(self._packed._replace(terms=terms))

    def passage(self, at: int) -> Passage:
        return Passage(self.lines[at], self.roles[at], self.texts[at], self.term_lines[at].split())

    def __iter__(self) -> Iterator[Passage]:
        return map(self.passage, range(len(self.texts)))

    def prose(self) -> list[Passage]:
        """Without the properties, embeds and link definitions."""
        return [passage for passage in self if passage.role not in (structure.PROPERTY, structure.REFERENCE)]
