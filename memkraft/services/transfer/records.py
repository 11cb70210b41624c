"""The records in a file of JSON lines, or in a JSON list. It is read piece by piece, as an export can be large."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count, islice
from typing import Any, BinaryIO

from memkraft import limits
from memkraft.errors import DamagedFileError
from memkraft.services.transfer.items import Plan

_PIECE_BYTES = 1 << 21
# An exported file's text is in its record twice, and escapes make it longer.
_RECORD_CHARS = 4 * limits.FILE_BYTES
_GRAPH = re.compile(r'\s*\{\s*"(?:entities|relations)"')
_BETWEEN = re.compile(r"[\s,]*")


def read(plan: Plan, name: str, file: BinaryIO) -> Iterator[tuple[str, Any]]:
    """Each record, after the name of its place. What is not JSON is reported to `plan`."""
    pieces = _pieces(name, file)
    text = next(pieces, "")
    more = "".join(pieces if _GRAPH.match(text) else islice(pieces, 1))
    text += more
    if not text.strip():
        plan.skip(name, "It is empty.", error=False)
    if (whole := _as_one_value(text)) is not None:
        yield from ((f"{name}, record {number}", record) for number, record in enumerate(whole, 1))
        text = "\n" * text.count("\n")  # whatever follows keeps its line number
    elif more and (opening := re.match(r"\s*\[", text)):
        yield from _in_list(plan, name, text[opening.end() :], pieces)
        return
    yield from _in_lines(plan, name, _lines(chain([text], pieces)))


def _pieces(name: str, file: BinaryIO) -> Iterator[str]:
    data = file.read(_PIECE_BYTES)
    decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
    line = 1
    while data:
        following = file.read(_PIECE_BYTES)
        try:
            text = decoder.decode(data, final=not following)
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            message = f"{name}:{line}: not valid {error.encoding.upper()}; save the file again as UTF-8."
            raise DamagedFileError(message, code="encoding") from None
        yield text
        line += text.count("\n")
        data = following


def _lines(pieces: Iterator[str]) -> Iterator[str]:
    rest = ""
    for piece in pieces:
        *whole, rest = (rest + piece).split("\n")
        yield from whole
    yield rest


def _fault(error: Exception) -> str:
    return f"Not valid JSON ({getattr(error, 'msg', 'too deep or too large')})"


def _in_lines(plan: Plan, name: str, lines: Iterator[str]) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines, 1):
        # Joining files with `cat` leaves their BOMs, and the server ends its last line with no line break.
        rest = line.strip("\ufeff \t\r\x1a")
        while rest:
            try:
                record, end = json.JSONDecoder().raw_decode(rest)
            except (ValueError, RecursionError) as error:
                plan.skip(f"{name}:{number}", f"{_fault(error)}; each line must hold one whole object.")
                break
            yield f"{name}:{number}", record
            rest = rest[end:].lstrip("\ufeff \t\r,")


def _in_list(plan: Plan, name: str, text: str, pieces: Iterator[str]) -> Iterator[tuple[str, Any]]:
    """`text` starts after the opening bracket. A record that does not parse may only be cut off by its piece's end."""
    end, numbers = 0, count(1)
    while True:
        start = gap.end() if (gap := _BETWEEN.match(text, end)) else end
        try:
            record, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            text, end = text[start:], 0
            if len(text) < _RECORD_CHARS and (piece := next(pieces, None)) is not None:
                text += piece
                continue
            if text.strip() != "]":
                plan.skip(f"{name}, record {next(numbers)}", f"{_fault(error)}; the rest of the list was not read.")
            return
        yield f"{name}, record {next(numbers)}", record


def _as_one_value(text: str) -> list[Any] | None:
    """The records in a JSON list, or in what the server's `read_graph` tool returns."""
    with suppress(ValueError, RecursionError, TypeError):
        match json.loads(text):
            case list(records):
                return records
            case {"entities": list(entities), **rest}:
                tagged: dict[str, Any] = {"entity": entities, "relation": rest.get("relations") or []}
                return [{**record, "type": kind} for kind, records in tagged.items() for record in records]
            case {"type": _} as record if "\n" in text.strip():
                return [record]
    return None
