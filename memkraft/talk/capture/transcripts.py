"""Reads any file of conversations in pieces of bounded size: a transcript from where the last reading stopped."""

import io
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from itertools import islice
from typing import IO, Any, NamedTuple

from memkraft import limits
from memkraft.core import migrations
from memkraft.errors import InvalidInputError
from memkraft.markdown import names
from memkraft.markdown.document import decode
from memkraft.results import Json
from memkraft.talk import messages
from memkraft.talk.capture.jobs import is_database
from memkraft.talk.clients import exports, opencode
from memkraft.talk.clients.known import CLIENTS
from memkraft.talk.clients.record import Client
from memkraft.talk.clients.turns import Turns
from memkraft.text import json_stream, private

FORMATS = (
    "a transcript of Claude Code, Codex or Gemini CLI, opencode's database, an export of ChatGPT or Claude.ai, "
    "or a JSON list of messages with role and content"
)
_LINE_BYTES = limits.FILE_BYTES
_PIECE_CHARS = 200_000
_PIECE_BYTES = 8 * 1024 * 1024
_OPENING_LINES = 50
_HEAD_BYTES = 1 << 16


class Piece(NamedTuple):
    """Messages of one conversation. `about` has its `id`, `client` and `cwd`, and the `offset` to go on from."""

    about: Json
    messages: list[Json]
    unknown: int = 0  # lines that were skipped


def pieces(path: str, about: Json, session: str = "") -> Iterator[Piece]:
    """A file's messages. `about` is that of the last piece stored. Of a database, `session` picks one conversation."""
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES)
        file.seek(0)
        if is_database(path):
            for lines in opencode.conversations(path, session, 0 if session else about.get("seen", 0)):
                yield from _whole(path, lines, opencode.CLIENT)
        elif head.startswith(b"PK"):
            yield from _from_archive(path, file)
        elif json_stream.opens_a_list(head) and re.search(rb'"(?:mapping|chat_messages)"\s*:', head):
            yield from _from_export(path, file)
        else:
            yield from _from_lines(path, file, about)


def _from_archive(path: str, file: IO[bytes], *, is_inner: bool = False) -> Iterator[Piece]:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(file) as archive:
            for name in sorted(archive.namelist()):
                if re.search(r"(?:^|/)conversations(?:-\d+)?\.json$", name):
                    with archive.open(name) as member:
                        yield from _from_export(path, member)
                elif name.endswith(".zip") and not is_inner:
                    with archive.open(name) as member:
                        yield from _from_archive(path, member, is_inner=True)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        if not is_inner:  # an inner one may be the user's own attachment
            raise InvalidInputError(f"It cannot be read as a zip file ({error}); download it again.") from None


def _from_export(path: str, file: IO[bytes]) -> Iterator[Piece]:
    text = io.TextIOWrapper(file, "utf-8-sig", errors="replace")
    for _, item in json_stream.values(text.read, is_list=True, object_hook=exports.slimmed):
        if isinstance(item, json_stream.Damage):
            raise InvalidInputError(f"It is not valid JSON ({item.reason}); download it again.")
        client = _client([item])
        yield from _whole(path, [item], client) if client else [Piece({}, [], 1)]
        del item  # or two would be held while the next is read


def _from_lines(path: str, file: IO[bytes], about: Json) -> Iterator[Piece]:
    """The pieces of a file of text. Only a client's JSON lines can be read from an offset."""
    was_added_to = about.get("seal") and about["seal"] == _seal(file, about["offset"])
    if not was_added_to:
        client = _client(record for record, _ in islice(_lines(file), _OPENING_LINES))
        about = {"client": client and not client.is_export and client.name}
    if about["client"] and not path.lower().endswith(".json"):
        values = _private_values(file, about.get("private_at", []))
        file.seek(about.get("offset", 0))
        for piece in _converted(path, _lines(file), deepcopy(about), values):
            yield piece._replace(about=piece.about | {"seal": _seal(file, piece.about.get("offset", 0))})
        return
    if file.seek(0, os.SEEK_END) > limits.INPUT_BYTES:
        raise InvalidInputError(f"It is no client's transcript, and is over {limits.INPUT_BYTES:,} bytes; split it.")
    file.seek(0)
    records = _document(decode(file.read(), path).text)
    if not (client := _client(records)):
        yield from _lists(path, records)
        return
    for lines in [[record] for record in records] if client.is_export else [records]:
        yield from _whole(path, lines, client)


def _private_values(file: IO[bytes], offsets: list[int]) -> private.Values:
    """Read the earlier private values again. A bookmark holds only their places, as a digest would give a PIN away."""
    values = private.Values()
    for offset in offsets:
        file.seek(offset)
        for string in re.findall(r'"(?:[^"\\]++|\\.)*+"', json.dumps(next(_lines(file), None))):
            values.note(json.loads(string))
    return values


def _seal(file: IO[bytes], offset: int) -> str:
    """A digest of the bytes just before `offset`."""
    back = file.tell()
    start = max(offset - 1024, 0)
    file.seek(start)
    before = file.read(offset - start)
    file.seek(back)
    return names.digest(before.hex()) if offset else ""


def _parsed(text: str | bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def _lines(file: IO[bytes]) -> Iterator[tuple[Any, int]]:
    """Each line's value, None if it has none, and where it ends. A half-written last line is left for later."""
    while line := file.readline(_LINE_BYTES):
        record = _parsed(line)
        while len(line) == _LINE_BYTES and not line.endswith(b"\n"):
            line = file.readline(_LINE_BYTES)
        if line.strip() and (record is not None or line.endswith(b"\n")):
            yield record, file.tell()


def _values(text: str) -> list[Any]:
    """The values in JSON lines, or in one JSON list."""
    found = [value for _, value in json_stream.values(io.StringIO(text).read, is_list=False)]
    return found[0] if len(found) == 1 and isinstance(found[0], list) else found


def _document(text: str) -> list[Any]:
    """The records of a whole file. Gemini CLI's earlier files are a header that holds its messages."""
    match records := _values(text):
        case [{"projectHash": _, "messages": list(held)} as header]:
            return [header, *held]
        case [json_stream.Damage(reason), *_] if "\n" in text or not text.startswith("{"):  # no half-written line
            raise InvalidInputError(f"It is not valid JSON ({reason}). MemKraft reads {FORMATS}.")
    return records


def message_list(text: str) -> Any:
    """The messages of one conversation, from JSON or JSON lines. One damaged line refuses them all."""
    given = _values(text)
    if damage := next((one for one in given if isinstance(one, json_stream.Damage)), None):
        raise InvalidInputError(f"MESSAGES is not JSON ({damage.reason}); pass a list or JSON lines, or `- < FILE`.")
    if client := _client(given):
        raise InvalidInputError(f"MESSAGES was written by {client.name}; give the file to `capture conversations`.")
    return given[0] if len(given) == 1 and isinstance(given[0], dict) and "messages" in given[0] else given


def _client(records: Iterable[Any]) -> Client | None:
    for record in records:
        if not isinstance(record, dict):
            continue
        if "role" in record or ("messages" in record and "projectHash" not in record):
            return None
        if client := next((client for client in CLIENTS.values() if client.wrote(record)), None):
            return client
    return None


def _whole(path: str, lines: Iterable[Any], client: Client) -> Iterator[Piece]:
    return _converted(path, ((line, 0) for line in lines), {"client": client.name})


def _converted(
    path: str, records: Iterable[tuple[Any, int]], about: Json, values: private.Values | None = None
) -> Iterator[Piece]:
    client = CLIENTS[about["client"]]
    talk = Turns(about, values or private.Values())
    size = 0
    start = about.get("offset", 0)
    for record, end in records:
        line_start = about.get("offset", 0)
        about |= {"offset": end, "line": about.get("line", 0) + 1}
        before = len(talk.messages)
        talk.read(client.read, record)
        if talk.has_private_text:
            about.setdefault("private_at", []).append(line_start)
        if talk.messages and not about.get("opened"):
            # `ask` and `learn` may run this very client as the user's model.
            about["aside"] = about.get("aside") or messages.DATA_NOTICE in talk.messages[0]["content"]
            about["opened"] = True
        if about.get("aside"):
            yield Piece(about, [])
            return
        size += sum(len(message["content"]) + 200 for message in talk.messages[before:])
        if size > _PIECE_CHARS or end - start > _PIECE_BYTES:
            yield Piece(_completed(path, client, about), talk.messages, talk.unknown)
            talk.messages = []
            talk.unknown = size = 0
            start = end
    yield Piece(_completed(path, client, about), talk.messages, talk.unknown)


def _completed(path: str, client: Client, about: Json) -> Json:
    if not about.get("cwd") and (folder := client.project_of(path)):
        about["cwd"] = folder
    unnamed = {"id": _stem(path)} if about.get("opened") and not about.get("id") else {}
    return deepcopy(about) | unnamed


def _stem(path: str) -> str:
    return re.sub(r"(?i)\.(?:nd)?jsonl?$", "", os.path.basename(path))


def _lists(path: str, records: list[Any]) -> Iterator[Piece]:
    """Read one list of messages or several, perhaps as {"messages": [...]}. They may lack ids, so each goes whole."""
    inner = [record.get("messages") if isinstance(record, dict) else record for record in records]
    loose = [record for record, held in zip(records, inner, strict=True) if not isinstance(held, list)]
    openings: Counter[str] = Counter()
    for listed in [loose, *(held for held in inner if isinstance(held, list))]:
        found = []
        unknown, values = 0, private.Values()
        for place, given in enumerate(listed):
            try:
                if message := messages.read(given, place, values):
                    found.append(_kept(message))
                else:
                    unknown += messages.is_unreadable(given)
            except InvalidInputError:
                unknown += 1
        # Many files are called messages.json, so the opening is part of the name.
        name = f"{_stem(path)}-{names.digest(repr([migrations.list_opening(message) for message in found[:1]]), 6)}"
        openings[name] += 1
        yield Piece({"id": name if openings[name] == 1 else f"{name}-{openings[name]}"}, found, unknown)


def _kept(message: messages.Message) -> Json:
    """Cut a message down to what an episode keeps, so that nothing else is held or sent anywhere."""
    fields = {"role": message.role, "name": message.speaker, "at": message.at, "id": message.id}
    return fields | {"content": message.text, "actions": [action[:1000] for action in message.actions]}
