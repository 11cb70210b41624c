"""What the cache knows of terms: counts and posting lists. It gives file numbers, and never a row or a text."""

import json
import re
from array import array
from collections.abc import Iterable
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

    pieces: int  # files, with an episode counted as its exchanges
    words: int
    passages: int


class Terms:
    def __init__(self, snapshot: Snapshot, scopes: tuple[str, ...]) -> None:
        """Only what is shared and what is in `scopes` counts. None at all stands for every scope."""
        self._db = snapshot._db
        self._scopes = scopes
        self._block_lists: dict[Shelves, str] = {}

    def totals(self, shelves: Shelves) -> Totals:
        query = f"SELECT total(pieces), total(words), total(passages) FROM blocks WHERE id {IN_LIST}"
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
        """The files, or exchanges of talk, that hold a term."""
        query = f"SELECT entries FROM postings WHERE block {IN_LIST} AND term = ?"
        found = self._db.execute(query, (self._blocks(shelves), term))
        return PostingList(b"".join([entry[0] for entry in found]))

    def common_postings(self, words: list[str], shelves: Shelves) -> dict[str, PostingList]:
        """The postings that common words would have, from the text itself.

        They are half of all words, and only a query of nothing else needs them, so the index leaves them out.
        """
        found = {word: array("Q") for word in words}
        # The word comes first in its pattern, as that is what the matcher can skip to quickly.
        patterns = {word: re.compile(word if tokens.is_cjk(word) else rf"{word}\b(?<!\w{word})") for word in words}
        everything = (
            "SELECT bodies.id, substr(terms, 1, instr(terms, char(10))), texts, kind, scope "
            "FROM bodies JOIN files ON files.id = bodies.id >> 16"
        )
        for place, names, texts, kind, scope in self._db.execute(everything):
            if Shelf.of(kind) not in shelves or (scope and self._scopes and scope not in self._scopes):
                continue
            text = (names + texts).lower().replace("'", "")
            code = place << 16 | schema.length_class(text.count(" ") // 2) << 8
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
