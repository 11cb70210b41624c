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
_END = re.compile(r"\s*+>")


class MemoryBlock(NamedTuple):
    line: int
    attributes: dict[str, str]
    text: str


class ParsedBlocks(NamedTuple):
    blocks: list[MemoryBlock]
    problems: list[Problem]
    quoted: int  # opening tags inside code, which are examples


def parse(text: str) -> ParsedBlocks:
    """A malformed block is reported by its line, and never swallows the blocks after it."""
    tags = list(_TAG.finditer(structure.mask_code(text)))
    blocks, problems, line = [], [], 1
    for before, tag, after in zip([None, *tags], tags, [*tags[1:], None], strict=False):
        line += text.count("\n", before.start() if before else 0, tag.start())
        try:
            if not tag[1]:
                blocks.append(MemoryBlock(line, *_block(text, tag, after)))
            elif not before or before[1]:
                raise ValueError("</memory> closes nothing; add <memory> before the text")
        except ValueError as error:
            problems.append(Problem(line, "block", str(error)))
    return ParsedBlocks(blocks, problems, _TAG.findall(text).count("") - sum(not tag[1] for tag in tags))


def _block(text: str, opening: re.Match[str], next_tag: re.Match[str] | None) -> tuple[dict[str, str], str]:
    """A block's attributes and text. ValueError if it is malformed."""
    attributes, at = {}, opening.end()
    while match := _ATTRIBUTE.match(text, at):
        attributes[match[1].lower()] = html.unescape(match[match.lastindex or 0])
        at = match.end()
    if not (end := _END.match(text, at)):
        raise ValueError('the tag does not parse; write it like <memory kind="decision">text</memory>')
    if not (next_tag and next_tag[1]):
        raise ValueError("<memory> is not closed; add </memory>")
    if not (body := textwrap.dedent(text[end.end() : next_tag.start()]).strip()):
        raise ValueError("the block is empty; put the statement between the tags")
    return attributes, body
