"""Edits that splice one value into or out of a JSON text, and leave every other byte as it is."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from memkraft.markdown.document import Document

Key = str | int

_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
_STRING, _COMMENT = r'"(?:[^"\\]++|\\.)*+"', r"//[^\r\n]*+|/\*(?s:.*?)\*/"
_NOT_JSON = re.compile(rf"({_STRING})|{_COMMENT}|,(?=(?>\s++|{_COMMENT})*+[]}}])")


def plain(text: str) -> str:
    """With spaces in place of comments and trailing commas, which several clients allow."""
    return _NOT_JSON.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)


def _comments(gap: str, newline: str) -> str:
    """Those in a stretch between members that is about to go."""
    return "".join(f" {comment}{newline}" for comment in re.findall(_COMMENT, gap))


class _Member(NamedTuple):
    key: Key
    start: int
    value: int
    end: int


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _members(text: str, opening: int) -> list[_Member]:
    """The members of the object or array that opens at `opening`. The text is known to be valid."""
    members: list[_Member] = []
    at = _skip(text, opening + 1)
    while text[at] not in "]}":
        key, after = _DECODER.raw_decode(text, at) if text[opening] == "{" else (len(members), at)
        value = _skip(text, after)
        members.append(_Member(key, at, value, _DECODER.raw_decode(text, value)[1]))
        at = _skip(text, members[-1].end)
    return members


def _walk(text: str, path: Sequence[Key]) -> list[_Member]:
    """The root, then the members along `path` for as far as it exists. Of repeated keys, the last counts."""
    start = _skip(text, 0)
    trail = [_Member("", start, start, len(text.rstrip()))]
    for key in path:
        member = {member.key: member for member in _members(text, trail[-1].value)}.get(key)
        if not member:
            break
        trail.append(member)
    return trail


def put(text: str, path: Sequence[Key], value: Any) -> str:
    """Set the value at `path`, making what leads to it. An index past the end of an array appends."""
    bare = plain(text)
    trail = _walk(bare, path)
    last, depth = trail[-1], len(trail)
    indented = re.search(r"\n([ \t]+)\S", text)
    unit, newline = indented[1] if indented else "  ", Document(text).newline

    def spelled(item: Any, level: int) -> str:
        return json.dumps(item, indent=unit, ensure_ascii=False).replace("\n", newline + unit * level)

    if depth > len(path):
        return text[: last.value] + spelled(value, depth - 1) + text[last.end :]
    key, *inner = path[depth - 1 :]
    for part in reversed(inner):
        value = [value] if isinstance(part, int) else {part: value}
    added = newline + unit * depth + (f"{json.dumps(key)}: " if isinstance(key, str) else "") + spelled(value, depth)
    if siblings := _members(bare, last.value):
        return text[: siblings[-1].end] + "," + added + text[siblings[-1].end :]
    inside = text[last.value + 1 : last.end - 1].rstrip()
    return text[: last.value + 1] + inside + added + newline + unit * (depth - 1) + text[last.end - 1 :]


def delete(text: str, path: Sequence[Key]) -> str:
    """Remove the value at `path`, which must exist, and the containers that this leaves empty."""
    bare, newline = plain(text), Document(text).newline
    *_, parent, member = _walk(bare, path)
    siblings = _members(bare, parent.value)
    at = siblings.index(member)
    if len(siblings) == 1:
        kept = _comments(text[parent.value : member.start] + text[member.end : parent.end], newline)
        if len(path) > 1 and not kept:
            return delete(text, path[:-1])
        return text[: parent.value + 1] + kept + text[parent.end - 1 :]
    if at:
        before = siblings[at - 1].end
        return text[:before] + _comments(text[before : member.start], newline) + text[member.end :]
    after = siblings[1].start
    return text[: member.start] + _comments(text[member.end : after], newline) + text[after:]
