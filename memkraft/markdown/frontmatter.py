"""Read a note's frontmatter, and change one property without touching any other byte.

Each top-level key is parsed on its own, so one bad line cannot hide `status` or `trust`.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from memkraft import limits
from memkraft.errors import DamagedFileError
from memkraft.markdown import yaml_subset
from memkraft.markdown.document import Document, Problem

_OPEN = re.compile(r"---[ \t\xa0]*+\n")
_CLOSE = re.compile(r"^(?:---|\.\.\.)[ \t\xa0]*+$", re.MULTILINE)
_WORD = r"\w(?:[\w./@+-]|:(?=\w))*+"
_SIMPLE = re.compile(rf"(\w++): (?:({_WORD})|\[({_WORD}(?:, {_WORD})*+)\])")


class Entry(NamedTuple):
    """A top-level key, on the lines `start:end` of the file (from 0)."""

    key: str
    value: Any
    start: int
    end: int


class Parsed(NamedTuple):
    entries: list[Entry]
    body: str
    body_line: int  # lines before the body; 0 when there is no block
    problems: list[Problem]

    @property
    def properties(self) -> dict[str, Any]:
        return {entry.key: entry.value for entry in self.entries}

    @property
    def folded(self) -> dict[str, Any]:
        """The properties under lower-case keys: `Tier` is `tier`."""
        return {entry.key.lower(): entry.value for entry in self.entries}

    def listed(self, *keys: str) -> list[str]:
        """The items under these keys. A merge can leave a key twice, and then both lines count."""
        items = (item for entry in self.entries if entry.key.lower() in keys for item in many(entry.value))
        return list(dict.fromkeys(items))


def parse(text: str) -> Parsed:
    opened = _OPEN.match(text)
    if not opened:
        return Parsed([], text, 0, [])
    if closed := _CLOSE.search(text, opened.end()):
        lines = text[opened.end() : closed.start()].split("\n")[:-1]
        entries, problems = _simple_entries(lines) or _json_entries(lines) or _entries(lines)
        if entries or not problems:
            return Parsed(entries, text[closed.end() + 1 :], len(lines) + 2, problems)
        # Two horizontal rules around prose, or an indented block: not ours to edit, but its `trust` counts.
        return Parsed(_entries([line.lstrip() for line in lines])[0], text, 0, problems[:1])
    entries, _ = _entries(text[opened.end() :].partition("\n\n")[0].split("\n"))
    return Parsed(entries, text, 0, [Problem(1, "frontmatter", "'---' is never closed; add a closing '---'")])


def _simple_entries(lines: list[str]) -> tuple[list[Entry], list[Problem]] | None:
    """A short cut for the usual block, where each line is a key with a word or a list of words."""
    entries = []
    for at, line in enumerate(lines, 1):
        if not (match := _SIMPLE.fullmatch(line)):
            return None
        value = yaml_subset.plain(match[2]) if match[2] else list(map(yaml_subset.plain, match[3].split(", ")))
        entries.append(Entry(match[1], value, at, at + 1))
    return entries, []


def _as_json(lines: list[str]) -> dict[str, Any] | None:
    """Obsidian also takes one JSON object between the rules."""
    if lines and lines[0].lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return dict(limits.json_value("The properties", json.loads("\n".join(lines))))
    return None


def _json_entries(lines: list[str]) -> tuple[list[Entry], list[Problem]] | None:
    if not (found := _as_json(lines)):
        return None
    places = {line.partition(":")[0].strip(' \t{"'): at for at, line in enumerate(lines, 1)}
    return [Entry(key, value, places.get(key, 1), places.get(key, 1) + 1) for key, value in found.items()], []


def _entries(lines: list[str]) -> tuple[list[Entry], list[Problem]]:
    starts = [
        at
        for at, line in enumerate(lines)
        if line[:1] not in ("", " ", "\t", "#", "]", "}") and line[:2] not in ("-", "- ", "-\t")
    ]
    entries, problems = [], []
    stray = next((at for at, line in enumerate(lines) if not yaml_subset.is_filler(line)), None)
    if stray is not None and stray not in starts[:1]:
        problems.append(Problem(stray + 2, "frontmatter", "expected 'key: value' at the start of the line"))
    for start, stop in zip(starts, [*starts[1:], len(lines)], strict=False):
        if not (key := yaml_subset.KEY.match(lines[start])):
            problems.append(Problem(start + 2, "frontmatter", "expected 'key: value'; mend or remove the line"))
            continue
        name, first = yaml_subset.key_text(key[1]), lines[start][key.end() :]
        try:
            value = yaml_subset.value(first, lines[start + 1 : stop])
            if name.lower() in ("tags", "tag"):
                value = _with_hashed_tags(value, first, lines[start + 1 : stop])
        except ValueError as error:
            value = first.strip()
            problems.append(Problem(start + 2, "frontmatter", f"property {name[:40]!r}: {error}"))
        while yaml_subset.is_filler(lines[stop - 1]):
            stop -= 1
        entries.append(Entry(name, value, start + 1, stop + 1))
    return entries, problems


def _with_hashed_tags(value: Any, first: str, below: list[str]) -> Any:
    """To YAML `#clay` is a comment, but nobody means that."""
    if value is None and re.match(r"#\w", first):
        return first.strip()
    hashed = [found[1] for line in below if (found := re.match(r"\s*+- ++(#\w\S*+)", line))]
    return [*filter(None, value), *hashed] if hashed and isinstance(value, list) else value


def one(value: Any) -> str:
    """A property as one piece of text."""
    while isinstance(value, list):
        value = value[0] if value else None
    return "" if value is None else str(value).strip()


def many(value: Any) -> list[str]:
    """A property as a list: `a, b` and `[a, b]` are the same."""
    if value is None:
        return []
    items = value if isinstance(value, list) else str(value).split(",")
    return [text for item in items if (text := one(item))]


def block(properties: Mapping[str, Any]) -> str:
    lines = [f"{yaml_subset.dump(key)}: {yaml_subset.dump(value)}\n" for key, value in properties.items()]
    return "---\n" + "".join(lines) + "---\n" if lines else ""


def update(document: Document, changes: Mapping[str, Any], path: str) -> Document:
    """Set properties; None removes one. The key's spelling and a comment after its value survive."""
    for key, value in changes.items():
        document = _set(document, key, value, path)
    return document


def _set(document: Document, key: str, value: Any, path: str) -> Document:
    parsed = parse(document.text)
    if not parsed.body_line:
        if parsed.problems:
            line, code, message = parsed.problems[0]
            raise DamagedFileError(f"{path}:{line}: {message}. The file was not changed.", code=code)
        added = "" if value is None else block({key: value})
        return document.with_raw(document.native(added) + document.raw)
    lines = document.lines()
    named = [entry for entry in parsed.entries if entry.key.lower() == key.lower()]
    if found := _as_json(lines[1 : parsed.body_line - 1]):
        key = named[-1].key if named else key
        found = {name: held for name, held in (found | {key: value}).items() if name != key or value is not None}
        written = json.dumps(found, indent=2, ensure_ascii=False) + "\n" if found else ""
        return document.with_raw("".join([lines[0], document.native(written), *lines[parsed.body_line - 1 :]]))
    if not named and value is not None:
        lines.insert(parsed.body_line - 1, document.native(block({key: value})[4:-4]))
    for entry in reversed(named):
        if value is None or entry is not named[-1]:
            del lines[entry.start : entry.end]
        elif repr(entry.value) != repr(value):  # 1 equals True
            lines[entry.start : entry.end] = [_rewritten(lines[entry.start], value)]
    return document.with_raw("".join(lines))


def _rewritten(line: str, value: Any) -> str:
    content = line.rstrip("\r\n")
    key = yaml_subset.KEY.match(content)
    assert key, "only lines that parsed as entries are rewritten"
    head, old = key[0] if key[0][-1].isspace() else key[0] + " ", content[key.end() :]
    new = yaml_subset.dump(value)
    if new == value and old[:1] in ("'", '"'):
        new = old[0] + new + old[0]
    spelled = re.match(r"""(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|[^\s#]|(?<=\S)#|\s++(?!#))*+""", old)
    comment = old[spelled.end() :] if spelled and not re.match(r"#\w", old) else ""
    return head + new + (" " if comment[:1] == "#" else "") + comment + line[len(content) :]


def replace_body(document: Document, body: str) -> Document:
    head = document.with_raw("".join(document.lines()[: parse(document.text).body_line]))
    return head.append(body) if head.raw else document.with_raw(document.native(body))
