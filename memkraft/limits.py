"""Stated limits, set above real use, and the argument checks that enforce them."""

import math
import os
from collections.abc import Collection
from typing import Any, TypeVar, cast

from memkraft.errors import InvalidInputError, quoted

Word = TypeVar("Word", bound=str)
FILE_BYTES = 16 * 1024 * 1024
INPUT_BYTES = 4 * FILE_BYTES  # of a file to ingest: most of a large mail is attachments
NOTE_CHARS = 4_000_000
VALUE_CHARS = 1_000_000
NAME_CHARS = 1_000
QUERY_CHARS = 10_000
# A prompt of this length may hold a template or a pasted log, whose lines come again in others.
LONG_PROMPT_CHARS = 600
LIST_ITEMS = 1_000
NESTING = 64
HOPS = 20
RECALL_RESULTS = 20
LOCK_SECONDS = 60.0


def refusal(what: str, problem: str, code: str | None = None) -> InvalidInputError:
    """The error for the argument named `what`."""
    return InvalidInputError(f"{what} {problem}", code=code, argument=what)


def text(what: str, value: object, limit: int = VALUE_CHARS, *, blank: bool = False) -> str:
    if not isinstance(value, str):
        raise refusal(what, f"must be text, not {quoted(value)}; pass a string.")
    if len(value) > limit:
        raise refusal(
            what, f"has {len(value):,} characters and the limit is {limit:,}; shorten or split it.", code="too_large"
        )
    if not blank and not value.strip():
        raise refusal(what, f"is blank ({quoted(value)}); give it some text.")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise refusal(
                what, f"{quoted(value)} is not valid Unicode; decode it with the right encoding first."
            ) from None
    return value


def name(what: str, value: object) -> str:
    return text(what, value, NAME_CHARS)


def scope(what: str, value: object) -> str:
    """A scope's name, or "*". A file's properties lose the spaces at their ends, so such a name would mean another."""
    if (found := name(what, value)) != found.strip():
        raise refusal(what, f"cannot be {quoted(found)}; leave out the space at its end or start.")
    return found


def place(what: str, value: object) -> str:
    """The name of one scope, channel or member."""
    if (found := scope(what, value)) == "*":
        raise refusal(what, "cannot be '*', which stands for all; name one.")
    return found


def message_id(what: str, value: object) -> str:
    """Chat services number their messages, so a whole number is an id too."""
    return name(what, str(value) if type(value) is int else value)


def optional_name(what: str, value: object) -> str | None:
    return None if value is None or value == "" else name(what, value)


def names(what: str, value: object) -> list[str]:
    """None, one name or several, as a list without repeats."""
    if value is None:
        return []
    if not isinstance(value, list | tuple | set | frozenset):
        return [name(what, value)]
    if len(value) > LIST_ITEMS:
        raise refusal(what, f"has {len(value):,} items and the limit is {LIST_ITEMS:,}; pass fewer.", code="too_large")
    found = [name(what, item) for item in value]
    return sorted(found) if isinstance(value, set | frozenset) else list(dict.fromkeys(found))


def path(what: str, value: object) -> str:
    """A path on this machine, with `~` expanded."""
    given = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(given, str) or not given or "\0" in given:
        raise refusal(what, f"cannot be {quoted(value)}; pass a path.")
    return os.path.expanduser(given)


def folder(what: str, value: object) -> str:
    """The absolute path of a folder that exists."""
    if not os.path.isdir(found := os.path.abspath(path(what, value))):
        raise refusal(what, f"{quoted(found)} is no folder; check the path.")
    return found


def words(what: str, value: object) -> list[str]:
    """As `names`, for tags, keywords, kinds and tiers: in one string, commas separate them."""
    parts = (
        [part for part in text(what, value, blank=True).split(",") if part.strip()] if isinstance(value, str) else value
    )
    return list(dict.fromkeys(word.strip() for word in names(what, parts)))


def whole(what: str, value: object, low: int = 0, high: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < low or (high and value > high):
        wanted = f"from {low} to {high:,}" if high else f"of {low} or more"
        raise refusal(what, f"cannot be {quoted(value)}; pass a whole number {wanted}.")
    return min(value, 2**31)


def number(what: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e12:
        raise refusal(what, f"cannot be {quoted(value)}; pass a number of 0 or more.")
    return value


def choice(what: str, value: object, allowed: Collection[Word]) -> Word:
    if not isinstance(value, str) or value.strip().lower() not in allowed:
        raise refusal(what, f"cannot be {quoted(value)}; use one of: {', '.join(allowed)}.")
    return cast(Word, value.strip().lower())


def json_value(what: str, value: object, chars: int = VALUE_CHARS, nesting: int = NESTING) -> Any:
    """A copy of `value` that is sure to read back equal from JSON."""
    room = chars

    def copy(item: object, depth: int) -> Any:
        nonlocal room
        room -= len(item) + 1 if isinstance(item, str) else 1
        if depth > nesting or room < -1:
            raise refusal(
                what, f"is over {chars:,} characters or {nesting} levels deep; store less in it.", code="too_large"
            )
        if isinstance(item, str):
            return text(what, item, chars, blank=True)
        if isinstance(item, int) and item.bit_length() > 10_000:
            raise refusal(what, "holds a number too long for JSON; store it as text.")
        if item is None or isinstance(item, int) or (isinstance(item, float) and math.isfinite(item)):
            return item
        if isinstance(item, list | tuple):
            return [copy(part, depth + 1) for part in item]
        if isinstance(item, dict) and all(isinstance(key, str) for key in item):
            return {copy(key, depth): copy(part, depth + 1) for key, part in item.items()}
        raise refusal(
            what,
            f"holds {quoted(item)}, which is not JSON; "
            "use text, finite numbers, booleans, None, lists and dicts with text keys.",
        )

    return copy(value, 0)
