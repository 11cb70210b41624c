"""The text that a reader of an HTML page would see, as markdown."""

import re
from collections import Counter
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

# `html.parser` takes quadratic time on unclosed tags in some of the Python versions that we support.
_MARKUP = re.compile(
    r"""<!--.*?(?:-->|\Z)|<[!?][^>]*+>?|<(/?)([a-z][^\s/>]*+)((?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+)>?""",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_INVISIBLE = re.compile(
    r"(?i)(?<![\w-])(?:display\s*+:\s*+none|visibility\s*+:\s*+hidden|opacity\s*+:\s*+0(?![.\d]*[1-9]))"
)
_RAW = frozenset({"script", "style", "title", "textarea", "iframe"})
_UNSEEN = frozenset({"template", "noscript", "svg", "select"})
_VOID = frozenset({"br", "hr", "img", "input", "meta", "link", "area", "base", "col", "embed", "source", "wbr"})
# The elements that a tag ends, where their own closing tag was left out.
_ENDS = {"td": "td th", "th": "td th", "tr": "td th tr", "p": "p", "li": "li", "dt": "dt", "dd": "dd"}
# Until the end, these stand for a line's end, a paragraph's end, the end of a bullet, and a space that must stay.
_LINE, _PARAGRAPH, _BULLET, _SPACE = "\1\2\3\4"
_EMPTY_BULLET = rf"[-#]{{1,6}}{_BULLET}[ \n{_LINE}{_PARAGRAPH}]*+(?=[-#]{{1,6}}{_BULLET}|$)"
_STRUCK = ("[struck: ", "]")
_BLOCKS = "p div section article header footer main nav aside blockquote ul ol dl table form figure hr pre address"
# What is written before an element's text, and after it.
_AROUND = {
    **dict.fromkeys([*_BLOCKS.split(), "details", "summary"], (_PARAGRAPH, _PARAGRAPH)),
    **dict.fromkeys(("tr", "dt", "dd"), (_LINE, _LINE)),
    **{f"h{level}": (_PARAGRAPH + "#" * level + _BULLET, _PARAGRAPH) for level in range(1, 7)},
    "li": (f"{_LINE}-{_BULLET}", _LINE),
    "br": ("\n", ""),
    # Without their signs, 10<sup>3</sup> would read as 103, and a struck price as part of the new one.
    **dict.fromkeys(("del", "s", "strike"), _STRUCK),
    "sup": ("^(", ")"),
    "sub": ("_(", ")"),
}
_MOST_SPANNED = 50


def to_text(page: str) -> str:
    """Scripts, styles, comments and hidden elements are left out: they are where planted instructions hide."""
    writer, title = _Writer(), ""
    for name, closing, attributes, text in _tokens(re.sub("[\1-\4]", "\ufffd", page)):
        if name == "title" and not writer.hidden:
            title = title or " ".join(text.split())
        elif not name:
            writer.text(text)
        elif closing:
            writer.close(name)
        elif name not in _RAW:
            writer.open(name, attributes)
    body = re.sub(_EMPTY_BULLET, "", "".join(writer.parts))
    body = re.sub(f"[ \n{_LINE}-{_BULLET}]++", _gap, body).replace(_SPACE, " ").strip()
    return body if not title or body.partition("\n")[0].lstrip("# ") == title else f"# {title}\n\n{body}".strip()


def _gap(run: re.Match[str]) -> str:
    """What a run of spaces and breaks comes to."""
    breaks = max(run[0].count("\n"), _LINE in run[0], 2 * (_PARAGRAPH in run[0]))
    return " " if _BULLET in run[0] or not breaks else "\n" * min(breaks, 2)


def _tokens(page: str) -> Iterator[tuple[str, bool, dict[str, str], str]]:
    """Each tag's name, whether it closes, and its attributes; text comes with no name."""
    at = 0
    while tag := _MARKUP.search(page, at):
        yield "", False, {}, unescape(page[at : tag.start()])
        at, name, content = tag.end(), (tag[2] or "").lower(), ""
        alone = tag[0].endswith("/>")
        if name in _RAW and not tag[1] and not alone:
            end = re.compile(f"</{name}", re.IGNORECASE).search(page, at)
            content, at = page[at : end.start() if end else len(page)], end.start() if end else len(page)
        if name:
            attributes = {key.lower(): unescape("".join(value)) for key, *value in _ATTRIBUTE.findall(tag[3])}
            yield name, bool(tag[1]), attributes, unescape(content)
            if alone and name in _UNSEEN:
                yield name, True, {}, ""
    yield "", False, {}, unescape(page[at:])


class _Element(NamedTuple):
    name: str
    hides: bool
    ending: str


class _Row:
    """Where a table's row stands, so that each value stays in its column."""

    def __init__(self) -> None:
        self.column, self.written = 0, 0
        self.taken: Counter[int] = Counter()  # for how many more rows a cell from above fills each column

    def start(self) -> None:
        self.column, self.written = 0, 0
        self.taken -= Counter(self.taken.keys())

    def cell(self, attributes: dict[str, str]) -> str:
        """Place the next cell, and return the bars that lead to its column."""
        while self.taken[self.column]:
            self.column += 1
        across, down = (_span(attributes.get(name, "")) for name in ("colspan", "rowspan"))
        bars, self.written = " | " * (self.column - self.written), self.column
        self.column += across
        self.taken.update(dict.fromkeys(range(self.written, min(self.column, _MOST_SPANNED)), down))
        return bars


def _span(given: str) -> int:
    return min(int(given), _MOST_SPANNED) if re.fullmatch(r"[1-9][0-9]{0,5}", given) else 1


class _Writer:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.hidden = 0
        self._open: list[_Element] = []
        self._counts: Counter[str] = Counter()
        self._rows = [_Row()]  # of each open table

    def text(self, text: str) -> None:
        self._write(text.replace(" ", _SPACE) if self._counts["pre"] else re.sub(r"\s+", " ", text))

    def _write(self, text: str) -> None:
        if not self.hidden:
            self.parts.append(text)

    def open(self, name: str, attributes: dict[str, str]) -> None:
        for sibling in _ENDS.get(name, "").split():
            if self._open and self._open[-1].name == sibling:
                self.close(sibling)
        style, address = attributes.get("style", ""), attributes.get("href", "")
        hides = name in _UNSEEN or "hidden" in attributes or bool(_INVISIBLE.search(style))
        is_in_cell = self._counts["td"] + self._counts["th"] >= max(self._counts["table"], 1)
        before, after = (" ", " ") if is_in_cell and name in ("p", "div", "br") else _AROUND.get(name, ("", ""))
        if "line-through" in style and name not in _VOID:
            before, after = before + _STRUCK[0], _STRUCK[1] + after
        if name == "a" and re.match(r"(?i)https?://\S+$", address):
            after += f" ({address})"
        elif name == "img":
            before += f" {' '.join(attributes.get('alt', '').split())} "
        elif name == "table":
            self._rows.append(_Row())
        elif name == "tr" and not hides:
            self._rows[-1].start()
        elif name in ("td", "th") and not (hides or self.hidden):
            before = self._rows[-1].cell(attributes) + before
        self._open.append(_Element(name, hides, after))
        self._counts[name] += 1
        self.hidden += hides
        self._write(before)
        if name in _VOID:
            self.close(name)

    def close(self, name: str) -> None:
        """Close the nearest element of that name, and whatever was left open inside it."""
        while self._counts[name]:
            inner = self._open.pop()
            self._write(inner.ending)
            if inner.name == "table":
                self._rows.pop()
            self._counts[inner.name] -= 1
            self.hidden -= inner.hides
            if inner.name == name:
                return
