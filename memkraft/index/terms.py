"""What the cache knows of terms: counts and posting lists. It gives file numbers, and never a row or a text."""

import json
import re
from array import array
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from memkraft.index import schema
from memkraft.index.postings import PostingList
from memkraft.index.rows import Shelf
from memkraft.index.schema import IN_LIST
from memkraft.index.snapshot import Snapshot
from memkraft.text import tokens

Shelves = tuple[Shelf, ...]


class Totals(NamedTuple):
    """Of the files that search covers."""

    files: int
    words: int
    passages: int
    pieces: int  # files, with an episode counted as its exchanges


class Terms:
    def __init__(self, snapshot: Snapshot, scopes: tuple[str, ...]) -> None:
        """Only what is shared and what is in `scopes` counts. None at all stands for every scope."""
        self._db = snapshot._db
        self._scopes = scopes
        self._block_lists: dict[Shelves, str] = {}

    def totals(self, shelves: Shelves) -> Totals:
        query = f"SELECT total(files), total(words), total(passages), total(pieces) FROM blocks WHERE id {IN_LIST}"
        return Totals._make(map(int, self._db.execute(query, (self._blocks(shelves),)).fetchone()))

    def _blocks(self, shelves: Shelves) -> str:
        """The ids of the blocks that count, as JSON."""
        if shelves not in self._block_lists:
            query, lists = f"SELECT json_group_array(id) FROM blocks WHERE shelf {IN_LIST}", [json.dumps(shelves)]
            if self._scopes:
                query, lists = f"{query} AND scope {IN_LIST}", [*lists, json.dumps(["", *self._scopes])]
            self._block_lists[shelves] = self._db.execute(query, lists).fetchone()[0]
        return self._block_lists[shelves]

    def postings(self, term: str, shelves: Shelves) -> PostingList:
        """The files that hold a term."""
        others = self._stored(term, tuple(shelf for shelf in shelves if shelf != Shelf.EPISODES))
        return PostingList(others + self._in_episodes(term) if Shelf.EPISODES in shelves else others)

    def _in_episodes(self, term: str) -> bytes:
        found = self.in_exchanges(term)
        counts: Counter[int] = Counter()
        for number, code in zip(found.numbers, found.codes, strict=True):
            counts[number] += code & 255
        lengths = self._episode_lengths
        entries = (number << 32 | lengths[number] << 8 | min(count, 255) for number, count in counts.items())
        return array("Q", entries).tobytes()

    @cached_property
    def _episode_lengths(self) -> dict[int, int]:
        found = self._db.execute("SELECT id, words FROM files WHERE exchanges > 0")
        return {number: schema.length_class(words) for number, words in found}

    def in_exchanges(self, term: str) -> PostingList:
        """The exchanges that hold a term."""
        return PostingList(self._stored(term, (Shelf.EPISODES,)))

    def _stored(self, term: str, shelves: Shelves) -> bytes:
        query = f"SELECT entries FROM postings WHERE block {IN_LIST} AND term = ?"
        found = self._db.execute(query, (self._blocks(shelves), term))
        return b"".join([entry[0] for entry in found])

    def common_postings(self, words: list[str], shelves: Shelves) -> dict[str, PostingList]:
        """The postings that common words would have, from the text itself.

        They are half of all words, and only a query of nothing else needs them, so the index leaves them out.
        """
        found = {word: array("Q") for word in words}
        # The word comes first in its pattern, as that is what the matcher can skip to quickly.
        patterns = {word: re.compile(word if tokens.is_cjk(word) else rf"{word}\b(?<!\w{word})") for word in words}
        everything = (
            "SELECT id, substr(terms, 1, instr(terms, char(10))), texts, kind, scope FROM bodies JOIN files USING (id)"
        )
        for number, names, texts, kind, scope in self._db.execute(everything):
            if Shelf.of(kind) not in shelves or (scope and self._scopes and scope not in self._scopes):
                continue
            text = (names + texts).lower().replace("'", "")
            code = number << 32 | schema.length_class(text.count(" ") // 2) << 8
            for word, pattern in patterns.items():
                if count := len(pattern.findall(text)):
                    found[word].append(code | min(count, 255))
        return {word: PostingList(entries.tobytes()) for word, entries in found.items()}

    def frequencies(self, terms: Iterable[str], shelves: Shelves) -> dict[str, int]:
        """In how many files, or exchanges of talk, each term stands. Unknown terms are left out."""
        return dict(
            self._db.execute(
                f"SELECT term, sum(holders) FROM postings WHERE block {IN_LIST} AND term {IN_LIST} GROUP BY term",
                (self._blocks(shelves), json.dumps(list(terms))),
            )
        )
