"""The YAML that frontmatter uses: maps, lists, flow collections, and quoted and block scalars.

A number or date that would not print back the same (`1.10`, `01234`, `2020-03-01`) stays text.
Anchors, tags and complex keys are not interpreted. Parsers raise ValueError with the reason.
"""

import re
from typing import Any

from memkraft.limits import NESTING

KEY = re.compile(r"""("(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'|(?![-?:]\s)[^\s#'"\[{](?:[^:]|:(?=\S))*+)[ \t]*+:(?:\s++|$)""")
_WORDS: dict[str, bool | None] = {"": None, "~": None}
_WORDS |= {f(w): v for w, v in (("null", None), ("true", True), ("false", False)) for f in (str, str.title, str.upper)}
_ESCAPES = dict(zip('0abtnvfre "/\\N_LP', '\0\a\b\t\n\v\f\r\x1b "/\\\x85\xa0\u2028\u2029', strict=True))
_QUOTED = r"""(?s)"(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'"""


def key_text(spelled: str) -> str:
    return _unquote(spelled) if spelled[0] in "\"'" else spelled.strip()


def is_filler(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _is_item(text: str) -> bool:
    return text[:2] in ("-", "- ", "-\t")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def value(first: str, rest: list[str], depth: int = 0) -> Any:
    """The value that starts with `first`, after a key or dash, and goes on over the lines `rest`."""
    if depth > NESTING:
        raise ValueError(f"nested more than {NESTING} levels deep")
    if is_filler(first):
        start = next((at for at, line in enumerate(rest) if not is_filler(line)), None)
        return None if start is None else _block(rest[start:], depth + 1)
    if first[0] in "|>" and re.fullmatch(r"[|>][-+\d]{0,2}(?:\s++#.*+)?\s*+", first):
        return _block_scalar(first, rest)
    text = "\n".join([first, *rest])
    if first[0] in "\"'[{":
        found, end = _flow(text, 0, depth)
        if not all(map(is_filler, text[end:].split("\n"))):
            raise ValueError("text follows a closing quote or bracket")
        return found
    if any(KEY.match(line.strip()) for line in rest):
        raise ValueError("an indented key follows a value")
    kept = [re.split(r"(?:^|\s)#", line, maxsplit=1)[0] if "#" in line else line for line in (first, *rest)]
    return plain(_folded("\n".join(kept).strip()))


def _block(lines: list[str], depth: int) -> Any:
    indent, head = _indent(lines[0]), lines[0].strip()
    listed = _is_item(head)
    if not listed and not KEY.match(head):
        return value(head, lines[1:], depth)
    groups: list[list[str]] = []
    for line in lines:
        text = line.strip()
        if not is_filler(line) and _indent(line) <= indent and (listed or not _is_item(text)):
            groups.append([text])
        else:
            groups[-1].append(line)
    if listed:
        return [_item(first, rest, indent, depth) for first, *rest in groups]
    found = {}
    for first, *rest in groups:
        if not (key := KEY.match(first)):
            raise ValueError("expected 'key: value'")
        found[key_text(key[1])] = value(first[key.end() :], rest, depth)
    return found


def _item(first: str, rest: list[str], indent: int, depth: int) -> Any:
    if not _is_item(first):
        raise ValueError("expected a '- ' list item")
    text = first[1:].lstrip()
    if _is_item(text) or KEY.match(text):
        return value("", [" " * (indent + len(first) - len(text)) + text, *rest], depth)
    return value(text, rest, depth)


def _block_scalar(header: str, lines: list[str]) -> str:
    indent = next((_indent(line) for line in lines if line.strip()), 0)
    text = "".join(line[indent:] + "\n" for line in lines if not line.strip() or _indent(line) >= indent)
    body = text.rstrip("\n")
    ending = "" if "-" in header[:3] else text[len(body) :] if "+" in header[:3] else "\n" * bool(body)
    if header[0] == ">":
        body = re.sub(r"(?m)^(\S.*+)\n(\n*+)(?=\S)", lambda m: m[1] + (m[2] or " "), body)
    return body + ending


def _folded(text: str) -> str:
    if "\n" not in text:
        return text
    first, *middle, last = text.split("\n")
    joined = "\n".join([first.rstrip(), *map(str.strip, middle), last.lstrip()])
    return re.sub(r"\n(\n*+)", lambda m: m[1] or " ", joined)


def plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "-0123456789" and len(text) < 4000:
        for kind in (int, float):
            try:
                if dump(kind(text)) == text and text != "-inf":
                    return kind(text)
            except ValueError:
                continue
    return text


def _unquote(spelled: str) -> str:
    if spelled[0] == "'":
        return _folded(spelled[1:-1]).replace("''", "'")

    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) == 1:
            return _ESCAPES.get(code, match[0])
        return chr(point) if (point := int(code[1:], 16)) <= 0x10FFFF else match[0]

    inner = re.sub(r"\\(?:\n[ \t]*+|(.))", lambda m: m[0] if m[1] else "", spelled[1:-1])
    text = re.sub(r"\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)", unescape, _folded(inner))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _skip(text: str, at: int) -> int:
    gap = re.compile(r"(?:\s++(?:#.*+)?)*+").match(text, at)
    return gap.end() if gap else at


def _flow(text: str, at: int, depth: int) -> tuple[Any, int]:
    """One flow value at `at`, and where it ends."""
    if depth > NESTING:
        raise ValueError(f"nested more than {NESTING} levels deep")
    opener = text[at : at + 1]
    if opener in ("'", '"'):
        if not (quoted := re.compile(_QUOTED).match(text, at)):
            raise ValueError("a quote is never closed")
        return _unquote(quoted[0]), quoted.end()
    if opener not in ("[", "{"):
        word = re.compile(r"(?:[^,\[\]{}:\s]|:(?=[^\s,\[\]{}])|\s(?!#))*+").match(text, at)
        return (plain(_folded(word[0].strip())), word.end()) if word else (None, at)
    closer = "]" if opener == "[" else "}"
    items: list[Any] = []
    pairs: dict[str, Any] = {}
    at = _skip(text, at + 1)
    while not text.startswith(closer, at):
        item, at = _flow(text, at, depth + 1)
        at, paired = _skip(text, at), None
        if keyed := text.startswith(":", at):
            paired, at = _flow(text, _skip(text, at + 1), depth + 1)
            at = _skip(text, at)
        if (keyed or opener == "{") and isinstance(item, list | dict):
            raise ValueError("a list or map is used as a key; put the value in quotes")
        if opener == "{":
            pairs[str(item)] = paired
        items.append({str(item): paired} if keyed else item)
        if text.startswith(",", at):
            at = _skip(text, at + 1)
        elif not text.startswith(closer, at):
            raise ValueError(f"expected ',' or '{closer}'")
    return (items if opener == "[" else pairs), at + 1


def dump(item: Any) -> str:
    """A JSON value as one line that this parser and full YAML parsers read alike."""
    if isinstance(item, list):
        return "[" + ", ".join(dump(part) for part in item) + "]"
    if isinstance(item, dict):
        return "{" + ", ".join(f"{dump(k)}: {dump(v)}" for k, v in item.items()) + "}"
    if not isinstance(item, str):
        spelled = "null" if item is None else repr(item).lower()
        # YAML 1.1 takes an exponent for a number only after a decimal point.
        return spelled.replace("e", ".0e") if isinstance(item, float) and "." not in spelled else spelled
    bare = re.fullmatch(r"\d{4}-\d\d-\d\d(?:T[\d:.]+Z)?|[^\W\d](?:[\w./@+()-]| (?=\S)|:(?=\w))*+", item)
    if bare and item.isprintable() and item.lower() not in ("null", "true", "false", "yes", "no", "on", "off"):
        return item
    escaped = item.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + "".join(c if c.isprintable() else _code(c) for c in escaped) + '"'


def _code(char: str) -> str:
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"
