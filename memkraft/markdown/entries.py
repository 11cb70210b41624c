"""The line that facts, channels, tasks and agents share: `- key: value <!-- name:value flag -->`.

A key or value that would not read back from that form is written as JSON, and the line gets the
flag `json`. Each entry is one line, so git's `union` merge keeps entries whole.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from memkraft import limits

_BULLET = re.compile(r"[ \t]*+[-*+][ \t]++")
_ATTRIBUTE = re.compile(r'([^\s:]++)(?::[ ]?+("(?:[^"\\]|\\.)*+"|[\[(][^\])]{0,130}+[\])](?!\S)|\S*+))?')
_DECODER = json.JSONDecoder()


class Entry(NamedTuple):
    key: str
    value: Any
    attributes: dict[str, str]


def to_json(value: Any) -> str:
    """JSON on one line that can neither open nor close a comment."""
    text = json.dumps(value, ensure_ascii=False).replace("<!--", "\\u003c!--").replace("-->", "--\\u003e")
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def _plain(text: Any) -> bool:
    return (
        isinstance(text, str)
        and text == text.strip() != ""
        and text.isprintable()
        and "<!--" not in text
        and "-->" not in text
    )


def write(key: str, value: Any, attributes: Mapping[str, str | bool | None]) -> str:
    plain_key = _plain(key) and ": " not in key and key[0] != '"' and key[-1] != ":"
    as_json = not (plain_key and (value == "" or _plain(value)))
    parts = []
    for name, given in {**attributes, "json": as_json}.items():
        if given is True:
            parts.append(name)
        elif given:
            bare = name == "valid" or (_plain(given) and " " not in given and given[0] not in '"[(')
            parts.append(f"{name}:{given if bare else to_json(given)}")
    content = f"{key if plain_key else to_json(key)}: {to_json(value) if as_json else value}"
    return f"- {content.rstrip()} <!-- {' '.join(parts)} -->\n"


def _with_plain_spaces(line: str) -> str:
    """What MemKraft writes has a no-break space escaped, so a bare one was typed, in place of a space."""
    return line if line.isascii() else line.replace("\u00a0", " ").replace("\u202f", " ")


def read(line: str) -> Entry | None:
    """The entry on a line, or None if it is no `key: value` bullet. ValueError if it is a broken one."""
    line = _with_plain_spaces(line)
    bullet = _BULLET.match(line)
    if not bullet:
        return None
    content, attributes = line[bullet.end() :].rstrip(), {}
    if "<!--" in content:
        content, _, comment = content.rpartition("<!--")
        if "-->" not in comment:
            raise ValueError("the comment is never closed with '-->'")
        content = content.rstrip()
        for name, given in _ATTRIBUTE.findall(comment.partition("-->")[0]):
            attributes[name.lower()] = _decode(given)[0] if given[:1] == '"' else given
    if "json" in attributes and content[:1] == '"':
        key, rest = _decode(content)
        colon, value = rest[:1], rest[1:]
    else:
        key, colon, value = (content + " ").partition(": ")
        if not colon and attributes:
            key, colon, value = content.partition(":")
        key = key.strip()
        colon = colon if key else ""
    if not colon:
        if attributes.keys() & {"valid", "recorded", "at"}:
            raise ValueError("expected '- key: value' before the comment")
        return None
    if "json" not in attributes:
        return Entry(key, value.strip(), attributes)
    decoded, rest = _decode(value.strip())
    if rest:
        raise ValueError("text follows the JSON value")
    return Entry(key, decoded, attributes)


def _decode(text: str) -> tuple[Any, str]:
    try:
        found, end = _DECODER.raw_decode(text)
    except (ValueError, RecursionError):
        raise ValueError("the quoted text or JSON does not parse") from None
    # Looser than what callers may write: a handoff wraps all of an agent's values in one line.
    return limits.json_value("the line", found, limits.FILE_BYTES, limits.NESTING * 2), text[end:]


def heading(label: str, name: str) -> str:
    return f"# {label}: {name if _plain(name) and name[0] != chr(34) else to_json(name)}\n\n"


def heading_name(text: str, label: str) -> str | None:
    """The name in the `# Label: name` heading of a file."""
    match = re.search(rf"(?mi)^# {label}:(.*)", text)
    name = _with_plain_spaces(match[1]).strip() if match else ""
    if name[:1] == '"':
        try:
            return str(_decode(name)[0])
        except ValueError:
            return name
    return name or None
