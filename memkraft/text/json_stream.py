"""Reads a JSON list, or JSON lines, one value at a time, so that the file need not fit in memory."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from memkraft import limits

_CHUNK_CHARS = 1 << 20
# Joining files with `cat` leaves their BOMs between the values.
_BETWEEN = re.compile(r"[\s,\ufeff]*+")


class Damage(NamedTuple):
    """Stands for a value that cannot be read."""

    reason: str


def values(
    read: Callable[[int], str], *, is_list: bool, object_hook: Callable[[Any], Any] | None = None
) -> Iterator[tuple[int, Any]]:
    """Each value with its line. After `Damage`, lines go on with the next one, and a list ends."""
    decoder = json.JSONDecoder(object_hook=object_hook)
    text, line = read(_CHUNK_CHARS), 1
    at = text.index("[") + 1 if is_list else 0
    counted = 0
    while True:
        start = between.end() if (between := _BETWEEN.match(text, at)) else at
        line, counted = line + text.count("\n", counted, start), start
        if is_list and text.startswith("]", start):
            return
        try:
            value, at = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            may_be_cut_off = text.find("\n", getattr(error, "pos", start)) < 0
            # Twice as much each time, or a long value would be parsed again and again.
            left = len(text) - start
            if may_be_cut_off and left < limits.INPUT_BYTES and (more := read(max(left, _CHUNK_CHARS))):
                text, at, counted = text[start:] + more, 0, 0
                continue
            if left or is_list:
                yield line, Damage(f"line {line}: {getattr(error, 'msg', 'too deep or too large')}")
            if is_list or not (at := text.find("\n", start) + 1):
                return
        else:
            yield line, value
            del value  # or two would be held while the next is read


def opens_a_list(start: bytes) -> bool:
    return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*+\[", start))
