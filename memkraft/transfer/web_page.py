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
_ENDED_BY_SIBLING = frozenset({"p", "li", "tr", "td", "th", "dt", "dd"})
# Without their marks, 10<sup>3</sup> would read as 103, and a struck price as part of the new one.
_MARKS = {"sup": "^", "sub": "_", "del": "~~", "s": "~~", "strike": "~~"}
_MOST_SPANNED = 50
_BREAKS = dict.fromkeys(("br", "li", "tr", "dt", "dd"), 1) | dict.fromkeys(
    "p div section article header footer main nav aside blockquote ul ol dl table form figure hr pre "  # noqa: SIM905
    "address details summary h1 h2 h3 h4 h5 h6".split(),
    2,
)


def to_text(page: str) -> str:
    """Scripts, styles, comments and hidden elements are left out: they are where planted instructions hide."""
    writer, title = _Writer(), ""
    for name, closing, attributes, text in _tokens(page):
        if name == "title" and not writer.hidden:
            title = title or " ".join(text.split())
        elif not name:
            writer.text(text)
        elif closing:
            writer.close(name)
        elif name not in _RAW:
            writer.open(name, attributes)
    body = "".join(writer.parts).strip()
    return body if not title or body.partition("\n")[0].lstrip("# ") == title else f"# {title}\n\n{body}".strip()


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
    address: str  # follows its text
    mark: str
    first_part: int


class _Row:
    """Where a table's row stands, so that each value stays in its column."""

    def __init__(self) -> None:
        self.column, self.written = 0, 0
        self.taken: Counter[int] = Counter()  # for how many more rows a cell from above fills each column

    def start(self) -> None:
        self.column, self.written = 0, 0
        self.taken -= Counter(self.taken.keys())

    def cell(self, attributes: dict[str, str]) -> int:
        """Place the next cell, and return its column."""
        while self.taken[self.column]:
            self.column += 1
        across, down = (_span(attributes.get(name, "")) for name in ("colspan", "rowspan"))
        first, self.column = self.column, self.column + across
        if down > 1:
            self.taken.update(dict.fromkeys(range(first, min(self.column, _MOST_SPANNED)), down))
        return first


def _span(given: str) -> int:
    return min(int(given), _MOST_SPANNED) if re.fullmatch(r"[1-9][0-9]{0,5}", given) else 1


class _Writer:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.hidden = 0
        self._open: list[_Element] = []
        self._counts: Counter[str] = Counter()
        self._breaks, self._lead = 0, ""
        self._rows = [_Row()]  # of each open table

    def text(self, text: str) -> None:
        if self.hidden or not text:
            return
        shown = text if self._counts["pre"] else " ".join(text.split())
        if text[0].isspace() and not self._counts["pre"]:
            self._space()
        if shown:
            self.parts += ["\n" * self._breaks + self._lead, shown]
            self._breaks, self._lead = 0, ""
            if text[-1].isspace() and not self._counts["pre"]:
                self._space()

    def _space(self) -> None:
        if not self._breaks:
            self._lead = self._lead or " "

    def _break(self, lines: int, name: str) -> None:
        if not lines or self.hidden:
            return
        in_cell = self._counts["td"] + self._counts["th"] >= max(self._counts["table"], 1)
        # A table of one column only lays out the page, and its paragraphs stay paragraphs.
        if in_cell and name not in ("tr", "table") and (self._rows[-1].written or name in ("p", "div", "br")):
            self._space()
        else:
            self._breaks = max(self._breaks, lines)
            self._lead = self._lead if self._lead.startswith(("-", "#")) else ""

    def _cell(self, attributes: dict[str, str]) -> None:
        row = self._rows[-1]
        column = row.cell(attributes)
        if column:
            bars = " ".join("|" * (column - row.written))
            lead = self._lead.rstrip()
            self._lead = f"{lead} {bars} " if lead or not self._breaks else f"{bars} "
            row.written = column

    def open(self, name: str, attributes: dict[str, str]) -> None:
        ended = ("td", "th") if name in ("td", "th", "tr") else (name,) if name in _ENDED_BY_SIBLING else ()
        for sibling in (*ended, *(("tr",) if name == "tr" else ())):
            if self._open and self._open[-1].name == sibling:
                self.close(sibling)
        style = attributes.get("style", "")
        hides = name in _UNSEEN or "hidden" in attributes or bool(_INVISIBLE.search(style))
        if name not in _VOID:
            address = attributes.get("href", "") if name == "a" else ""
            address = address if re.match(r"(?i)https?://\S+$", address) else ""
            mark = "~~" if "line-through" in style else _MARKS.get(name, "")
            self._open.append(_Element(name, hides, address, mark, len(self.parts)))
            self._counts[name] += 1
            self.hidden += hides
        if name == "table":
            self._rows.append(_Row())
        if self.hidden or hides:
            return
        self._break(min(self._breaks + 1, 2) if name == "br" else _BREAKS.get(name, 0), name)
        if (name == "li" or re.fullmatch(r"h[1-6]", name)) and "|" not in self._lead:
            self._lead = "- " if name == "li" else "#" * int(name[1]) + " "
        elif name == "tr":
            self._rows[-1].start()
        elif name in ("td", "th"):
            self._cell(attributes)
        elif name == "img":
            self.text(f" {attributes.get('alt', '')} ")

    def _mark(self, element: _Element) -> None:
        first = element.first_part + 1
        if not element.mark or first >= len(self.parts) or self.parts[first].startswith(element.mark):
            return
        is_simple = first == len(self.parts) - 1 and re.fullmatch(r"-?\w++|\[.*\]", self.parts[first])
        opener, closer = ("~~", "~~") if element.mark == "~~" else (f"{element.mark}(", ")")
        if is_simple and element.mark != "~~":
            opener, closer = element.mark, ""
        self.parts[first] = opener + self.parts[first]
        self.parts[-1] += closer

    def close(self, name: str) -> None:
        """Close the nearest element of that name, and whatever was left open inside it."""
        while self._counts[name]:
            inner = self._open.pop()
            self._mark(inner)
            if inner.address and self.parts and inner.address not in self.parts[-1]:
                self.text(f" ({inner.address})")
            self._break(_BREAKS.get(inner.name, 0), inner.name)
            if inner.name in _BREAKS and self._breaks and not self.hidden and "|" not in self._lead:
                self._lead = ""
            if inner.name == "table":
                self._rows.pop()
            self._counts[inner.name] -= 1
            self.hidden -= inner.hides
            if inner.name == name:
                return
