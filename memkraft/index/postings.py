"""Posting lists: the files that hold a term, and changes to them.

A posting is 64 bits: the place of a file or exchange (48), the class of its length (8) and the term's count (8).
"""

from __future__ import annotations

import sqlite3
import sys
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from memkraft.index import schema
from memkraft.index.rows import Shelf

Block = tuple[str, int, int]  # its scope, shelf and number
Lists: TypeAlias = "defaultdict[str, array[int]]"
_STRETCH_CHARS = 400_000
_NEW_BLOCK = "INSERT INTO blocks VALUES (NULL, ?, ?, ?, 0, 0, 0)"


def _lists() -> Lists:
    return defaultdict(array("Q").__copy__)


class PostingList:
    """`numbers` are the files; `codes` say, for each, how often it holds the term and how long it is."""

    def __init__(self, packed: bytes) -> None:
        self._packed = memoryview(packed)
        little = sys.byteorder == "little"
        self.numbers = self._packed.cast("I")[little::2]
        self.codes = self._packed.cast("H")[0 if little else 3 :: 4]

    def places(self) -> Iterator[int]:
        """As `numbers`, with the exchange in 16 further bits."""
        return map((16).__rrshift__, self._packed.cast("Q"))

    def __len__(self) -> int:
        return len(self.numbers)

    def occurrences(self) -> int:
        return sum(self._packed[0 if sys.byteorder == "little" else 7 :: 8])

    @staticmethod
    def count_and_length(code: int) -> tuple[int, int]:
        return code & 255, schema.class_length(code >> 8)


class PostingChanges:
    """Gathered, so that each list is written once."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._added: defaultdict[Block, Lists] = defaultdict(_lists)
        self._removed: defaultdict[Block, Lists] = defaultdict(_lists)
        self._totals: defaultdict[Block, list[int]] = defaultdict([0, 0, 0].copy)
        self._last_added = 0
        self._is_in_order = True

    def add(self, place: int, scope: str | None, shelf: Shelf, terms: str) -> None:
        self._is_in_order &= place > self._last_added
        self._last_added = place
        self._count(place, scope, shelf, terms, 1)

    def remove(self, place: int, scope: str | None, shelf: Shelf, terms: str) -> None:
        self._count(place, scope, shelf, terms, -1)

    def _count(self, place: int, scope: str | None, shelf: Shelf, terms: str, sign: int) -> None:
        block = (scope or "", int(shelf), schema.block_of(place >> 16, shelf))
        words = terms.split() if len(terms) <= _STRETCH_CHARS else []
        length = len(words) or terms.count(" ")
        base = place << 16 | schema.length_class(length) << 8
        if len(terms) > _STRETCH_CHARS:
            self._count_in_stretches(block, base, terms, sign)
        lists = (self._added if sign > 0 else self._removed)[block]
        for term, count in Counter(words).items():
            lists[term].append(base + (count if count < 255 else 255))
        for at, amount in enumerate((1, length, terms.count("\n"))):
            self._totals[block][at] += sign * amount

    def _count_in_stretches(self, block: Block, base: int, terms: str, sign: int) -> None:
        """A huge file may have millions of distinct terms. Each gets the count of the first stretch that has it."""
        start, block_id = 0, self._id_of(block)
        while start < len(terms):
            self._write_lists()
            end = terms.find(" ", start + _STRETCH_CHARS) + 1 or len(terms)
            for term, count in Counter(terms[start:end].split()).items():
                listed = base >> 16 in PostingList(self._stored(block_id, term)).places()
                if listed != (sign > 0):
                    (self._removed if listed else self._added)[block][term].append(base + min(count, 255))
            start = end
        self._write_lists()

    def _stored(self, block: int, term: str) -> bytes:
        found = self._db.execute("SELECT entries FROM postings WHERE block = ? AND term = ?", (block, term)).fetchone()
        return found[0] if found else b""

    def _id_of(self, block: Block) -> int:
        found = self._db.execute("SELECT id FROM blocks WHERE scope = ? AND shelf = ? AND number = ?", block).fetchone()
        return found[0] if found else self._db.execute(_NEW_BLOCK, block).lastrowid or 0

    def _write_lists(self) -> None:
        db = self._db
        for block in sorted(self._added.keys() | self._removed.keys()):
            lists, block_id = self._added[block], self._id_of(block)
            is_stored = db.execute("SELECT 1 FROM postings WHERE block = ? LIMIT 1", (block_id,)).fetchone()
            if is_stored or not self._is_in_order:
                lists = self._merged(block_id, lists, self._removed[block])
            rows = ((block_id, term, len(lists[term]), lists[term]) for term in sorted(lists))
            db.executemany("INSERT INTO postings VALUES (?,?,?,?)", rows)
        self._added.clear()
        self._removed.clear()

    def write(self) -> None:
        self._write_lists()
        changed = [(*totals, self._id_of(block)) for block, totals in self._totals.items()]
        added = "pieces = pieces+?, words = words+?, passages = passages+?"
        self._db.executemany(f"UPDATE blocks SET {added} WHERE id = ?", changed)
        # A forgotten scope's name must not stay behind.
        self._db.executemany("DELETE FROM blocks WHERE id = ? AND pieces = 0", [one[-1:] for one in changed])

    def _merged(self, block: int, added: Lists, removed: Lists) -> Lists:
        """Take the lists that change out of the table, and return those that are to go back in."""
        merged = _lists()
        changed = sorted(term for term in added.keys() | removed.keys() if added[term] != removed[term])
        for term in changed:
            entries = array("Q", self._stored(block, term))
            for entry in removed[term]:
                at = bisect_left(entries, entry)
                del entries[at : at + 1]
            if self._is_in_order and entries[-1:] < added[term][:1]:  # new files, as in a first index
                entries += added[term]
            else:
                for entry in added[term]:
                    entries.insert(bisect_left(entries, entry), entry)
            if entries:
                merged[term] = entries
        self._db.executemany("DELETE FROM postings WHERE block = ? AND term = ?", ((block, term) for term in changed))
        return merged
