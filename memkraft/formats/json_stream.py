"""Reads the objects of a JSON list one at a time, so that the list need not fit in memory."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

_CHUNK_CHARS = 1 << 20
_BETWEEN = re.compile(r"(?:\xef\xbb\xbf)?[\s,\[\]]*+")
_WIDE_LETTERS = re.compile(rb"\xf0[\x80-\xbf]{3}")
_FIRST_KEY = re.compile(r'\{\s*+("\w++")')


def objects(read_bytes: Callable[[int], bytes], most_bytes: int, slimmed: Callable[[Any], Any]) -> Iterator[Any]:
    """Each item, or None in place of one that is damaged or too long. Reading goes on at the next like the first."""
    for item in _items(lambda size: read_bytes(size).decode("latin-1"), most_bytes):
        yield json.loads(_decoded(item), object_hook=slimmed) if item else None


def _decoded(item: bytes) -> str:
    """With its emoji escaped, since Python stores a text that has one at 4 bytes a letter."""
    escaped = _WIDE_LETTERS.sub(lambda found: json.dumps(found[0].decode(errors="replace"))[1:-1].encode(), item)
    return escaped.decode(errors="replace")


def _items(read: Callable[[int], str], most_chars: int) -> Iterator[bytes]:
    """Each item's bytes. They are scanned as Latin-1, which takes the least memory."""
    decoder = json.JSONDecoder(object_pairs_hook=len)
    text = read(_CHUNK_CHARS)
    first_key = _FIRST_KEY.search(text)
    next_item = re.compile(rf"(?<=,)\s*+\{{\s*+{first_key[1] if first_key else ''}")
    at = 0
    is_lost = False
    while True:
        if is_lost and (found := next_item.search(text, at + 1)):
            at, is_lost = found.start(), False
        # What is kept while searching may hold the start of the next item.
        at = max(len(text) - 200, at) if is_lost else _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        is_cut_off = True
        if not is_lost and at < len(text):
            try:
                end = decoder.raw_decode(text, at)[1]
            except json.JSONDecodeError as error:
                is_cut_off = error.pos > len(text) - 16 or error.msg.startswith("Unterminated string")
            except (ValueError, RecursionError):
                is_cut_off = False
            else:
                yield text[at:end].encode("latin-1")
                at = end
                continue
        left = len(text) - at
        # Twice as much each time, or a long item would be parsed again and again.
        if is_cut_off and left < most_chars and (more := read(max(left, _CHUNK_CHARS))):
            text, at = text[at:] + more, 0
        elif is_lost or not left:
            return
        else:
            is_lost = True
            yield b""
