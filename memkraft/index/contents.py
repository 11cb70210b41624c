"""One file's passages, packed into a row of the cache and unpacked column by column as they are needed."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from memkraft.index.rows import FactPeriods, Passage, Said
from memkraft.markdown import structure
from memkraft.text import tokens

EXCHANGE_START = "\f"  # white space, so that splitting a line into terms drops it


class Packed(NamedTuple):
    terms: str  # a line for the file's names and tags, then one for each passage
    roles: str
    lines: str
    texts: str
    extras: str | None  # for each passage of a facts file its periods, and for each turn of an episode a `Said`


def pack(name_terms: str, blocks: list[structure.Block], extras: list[FactPeriods | Said | None]) -> Packed:
    lines, roles, texts = zip(*blocks, strict=True)
    term_lines = list(map(tokens.content_line, texts))
    for extra in extras:
        if isinstance(extra, Said) and extra.exchange:
            term_lines[extra.start] = EXCHANGE_START + term_lines[extra.start]
    return Packed(
        "\n".join([name_terms, *term_lines]),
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
    def turns(self) -> list[Said]:
        """Of an episode."""
        return list(map(Said._make, json.loads(self._packed.extras or "[]")))

    def said(self, at: int) -> tuple[Said, str]:
        """The turn that holds a passage of an episode, and the id of its exchange."""
        so_far = [turn for turn in self.turns if turn.start <= at]
        return so_far[-1], next(turn.exchange for turn in reversed(so_far) if turn.exchange)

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
