"""`<memory name="value">text</memory>` blocks in an agent's output."""

import html
import re
import textwrap
from typing import NamedTuple

from memkraft.markdown import structure
from memkraft.markdown.document import Problem

_TAG = re.compile(r"<(/?)memory(?=[\s>/]|\Z)", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    r"""[\s,]*+([\w-]{1,100}+)\s*+=\s*+(?:"([^"\n]{0,4096}+)"|'([^'\n]{0,4096}+)'|[“”]([^“”\n]{0,4096}+)[“”]"""
    r"""|([^\s"'“”<>]{1,4096}+))"""
)
_END = re.compile(r"\s*+(/?)>")


class MemoryBlock(NamedTuple):
    line: int
    attributes: dict[str, str]
    text: str


class ParsedBlocks(NamedTuple):
    blocks: list[MemoryBlock]
    problems: list[Problem]
    quoted: int  # opening tags inside code, which are examples


class _Opening(NamedTuple):
    line: int
    end: int
    attributes: dict[str, str] | None  # None for a tag that did not parse


def parse(text: str) -> ParsedBlocks:
    """A malformed block is reported by its line, and never swallows the blocks after it."""
    visible = structure.mask_code(text)
    blocks, problems = [], []
    opened: _Opening | None = None
    line, counted, quoted = 1, 0, 0

    def report(at: int, message: str) -> None:
        problems.append(Problem(at, "block", message))

    for tag in _TAG.finditer(text):
        line += text.count("\n", counted, tag.start())
        counted = tag.start()
        if visible[counted] != "<":
            quoted += not tag[1]
        elif not tag[1]:
            if opened and opened.attributes is not None:
                report(opened.line, "<memory> is not closed before the next one; add </memory>")
            opened = _opening(text, tag.end(), line)
            if opened.attributes is None:
                report(line, 'the tag does not parse; write it like <memory kind="decision">text</memory>')
        elif not opened:
            report(line, "</memory> closes nothing; add <memory> before the text")
        else:
            body = textwrap.dedent(text[opened.end : counted]).strip()
            if opened.attributes is not None and body:
                blocks.append(MemoryBlock(opened.line, opened.attributes, body))
            elif opened.attributes is not None:
                report(opened.line, "the block is empty; put the statement between the tags")
            opened = None
    if opened and opened.attributes is not None:
        report(opened.line, "<memory> is never closed; add </memory>")
    return ParsedBlocks(blocks, problems, quoted)


def _opening(text: str, at: int, line: int) -> _Opening:
    attributes = {}
    while match := _ATTRIBUTE.match(text, at):
        attributes[match[1].lower()] = html.unescape(match[match.lastindex or 0])
        at = match.end()
    end = _END.match(text, at)
    return _Opening(line, end.end(), attributes) if end and not end[1] else _Opening(line, at, None)
