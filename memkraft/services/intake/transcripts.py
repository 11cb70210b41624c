"""Reads a transcript from where the last reading stopped, in pieces of bounded size."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from memkraft import limits
from memkraft.clients import CLIENTS, speech
from memkraft.clients.record import Json
from memkraft.errors import InvalidInputError
from memkraft.formats import messages, names, times
from memkraft.formats.document import decode

_LINE_BYTES = limits.FILE_BYTES
_PIECE_CHARS, _PIECE_BYTES = 200_000, 8 * 1024 * 1024
_OPENING_LINES = 50
_TIME_KEYS = ("at", "timestamp", "created_at", "create_time")


class Piece(NamedTuple):
    """Messages of one conversation. `about` has its `id`, `client` and `cwd`, and the `offset` to go on from."""

    about: Json
    messages: list[Json]
    unknown: int = 0  # lines that were skipped


def pieces(path: str, about: Json) -> Iterator[Piece]:
    """`about` is that of the last piece stored, or empty. Only a client's JSON lines can be read from an offset."""
    with open(path, "rb") as file:
        was_added_to = about.get("seal") and about["seal"] == _seal(file, about["offset"])
        if not was_added_to:
            file.seek(0)
            about = {"client": _client(record for record, _ in islice(_lines(file), _OPENING_LINES))}
        if about["client"] and not path.lower().endswith(".json"):
            file.seek(about.get("offset", 0))
            for piece in _converted(path, _lines(file), dict(about)):
                yield piece._replace(about=piece.about | {"seal": _seal(file, piece.about.get("offset", 0))})
            return
        if file.seek(0, os.SEEK_END) > limits.INPUT_BYTES:
            raise InvalidInputError(
                f"It is no client's transcript, and is over {limits.INPUT_BYTES:,} bytes; split it."
            )
        file.seek(0)
        records = _document(decode(file.read(), path).text)
    if client := _client(records):
        yield from _converted(path, ((record, 0) for record in records), {"client": client})
    else:
        yield from _lists(path, records)


def _seal(file: BinaryIO, offset: int) -> str:
    """A digest of the bytes just before `offset`."""
    back, start = file.tell(), max(offset - 1024, 0)
    file.seek(start)
    before = file.read(offset - start)
    file.seek(back)
    return names.digest(before.hex()) if offset else ""


def _parsed(text: str | bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def _lines(file: BinaryIO) -> Iterator[tuple[Any, int]]:
    """Each line's value, None if it has none, and where it ends. A half-written last line is left for later."""
    while line := file.readline(_LINE_BYTES):
        record = _parsed(line)
        while len(line) == _LINE_BYTES and not line.endswith(b"\n"):
            line = file.readline(_LINE_BYTES)
        if line.strip() and (record is not None or line.endswith(b"\n")):
            yield record, file.tell()


def _document(text: str) -> list[Any]:
    """The values in a JSON list, or in JSON lines. Gemini CLI's earlier files are a header that holds its messages."""
    match _parsed(text):
        case {"projectHash": _, "messages": list(records)} as header:
            return [header, *records]
        case list(records):
            return records
        case dict(record):
            return [record]
    *lines, last = [line.strip("\ufeff \t\r\x1a") for line in text.split("\n")]
    records = [_parsed(line) for line in lines if line] + list(filter(None, [_parsed(last)]))
    is_one_value = lines[:1] in (["["], ["{"]) or not any(isinstance(record, dict | list) for record in records)
    is_first_line_unfinished = not lines and last.startswith("{")
    if text.strip() and is_one_value and not is_first_line_unfinished:
        try:
            json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"It is not valid JSON ({error}).") from None
    return records


def _client(records: Iterable[Any]) -> str | None:
    for record in records:
        if not isinstance(record, dict):
            continue
        if "role" in record or ("messages" in record and "projectHash" not in record):
            return None
        if name := next((client.name for client in CLIENTS.values() if client.wrote(record)), None):
            return name
    return None


def _kept(given: object, place: int) -> Json | None:
    """A message with only what an episode keeps of it, so that nothing else is held or sent anywhere."""
    if not (read := messages.read(given, place)):
        return None
    content = [{"type": "text", "text": read.text}, *(speech.action(line[:1000]) for line in read.actions)]
    return {"role": read.role, "name": read.speaker, "content": content, "at": read.at, "id": read.id}


def _line_messages(record: Any, about: Json) -> list[Json] | None:
    try:
        found = CLIENTS[about["client"]].read(record, about)
        stamp = record.get("timestamp")
        at = stamp if isinstance(stamp, str) and times.read(stamp, UTC) else None
        # A line's number is as stable as an id, since a transcript only grows.
        place = f"{about.get('id')}:{about['line']}:{at}"
        kept = [_kept(message | {"at": at, "id": message.get("id") or place}, 0) for message in found or ()]
    except (AttributeError, KeyError, TypeError, InvalidInputError):  # a shape that we have not seen
        return None
    return None if found is None else list(filter(None, kept))


def _converted(path: str, records: Iterable[tuple[Any, int]], about: Json) -> Iterator[Piece]:
    found: list[Json] = []
    unknown, size, start = 0, 0, about.get("offset", 0)
    for record, end in records:
        about |= {"offset": end, "line": about.get("line", 0) + 1}
        kept = _line_messages(record, about)
        unknown += kept is None
        if kept and not about.get("opened"):
            # `ask` and `learn` may run this very client as the user's model.
            about["aside"] = about.get("aside") or messages.DATA_NOTICE in kept[0]["content"][0]["text"]
            about["opened"] = True
        if about.get("aside"):
            yield Piece(about, [])
            return
        found += kept or ()
        size += len(str(kept or ""))
        if size > _PIECE_CHARS or end - start > _PIECE_BYTES:
            yield Piece(_completed(path, about), found, unknown)
            found, unknown, size, start = [], 0, 0, end
    yield Piece(_completed(path, about), found, unknown)


def _completed(path: str, about: Json) -> Json:
    if not about.get("cwd") and (folder := CLIENTS[about["client"]].project_of(path)):
        about["cwd"] = folder
    unnamed = {"id": _stem(path)} if about.get("opened") and not about.get("id") else {}
    return about | unnamed


def _stem(path: str) -> str:
    return re.sub(r"(?i)\.(?:nd)?jsonl?$", "", os.path.basename(path))


def _lists(path: str, records: list[Any]) -> Iterator[Piece]:
    """One list of messages, or several, each perhaps as {"messages": [...]}. They may lack ids, so each goes whole."""
    inner = [record.get("messages") if isinstance(record, dict) else record for record in records]
    loose = [record for record, held in zip(records, inner, strict=True) if not isinstance(held, list)]
    for listed in [loose, *(held for held in inner if isinstance(held, list))]:
        found, unknown = list[Json](), 0
        for place, given in enumerate(listed):
            try:
                if kept := _kept(given, place):
                    found.append(kept | {"at": _time_of(given)})
                elif "role" not in given or not given.keys() & {"content", "tool_calls"}:
                    unknown += 1
            except InvalidInputError:
                unknown += 1
        # Many files are called messages.json, so the opening is part of the name.
        opening = [message["content"] for message in found[:1]]
        yield Piece({"id": f"{_stem(path)}-{names.digest(repr(opening), 6)}"}, found, unknown)


def _time_of(message: Json) -> object:
    at = next((message[key] for key in _TIME_KEYS if message.get(key)), None)
    is_milliseconds = isinstance(at, int | float) and 1e11 <= at < 1e14
    return at / 1000 if at and is_milliseconds else at
