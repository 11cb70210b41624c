"""Sentences, and whether a person wrote them."""

import re
from collections.abc import Iterator
from itertools import pairwise

_LINE_CHARS = 400
_SENTENCE_END = (
    r"""(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\d\.)(["')*]*+)\s++(?=[^a-z])|(?<=[a-z]{2}[.?!])\s++|(?<=[。！？])"""
)
_PLAIN_WORD = r"(?<!\S)\W?[^\W\d_][^\W\dA-Z_]*+(?:['’-]\w++)?\W{0,2}(?!\S)"


def sentences(line: str) -> Iterator[str]:
    """Of one line of prose. A code span is never cut, so that it can be copied."""
    masked = re.sub(r"`[^`]++`", lambda span: "X" * len(span[0]), line) if "`" in line else line
    ends = [found.end() for found in re.finditer(_SENTENCE_END, masked)]
    for start, end in pairwise([0, *ends, len(line)]):
        while end - start > _LINE_CHARS:
            cut = masked.rfind(" ", start + _LINE_CHARS // 2, start + _LINE_CHARS) + 1 or start + _LINE_CHARS
            yield line[start:cut].strip()
            start = cut
        if sentence := line[start:end].strip():
            yield sentence


def is_worded(text: str) -> bool:
    """Whether it is mostly plain words, as a line of a log or of code is not."""
    return len(re.findall(_PLAIN_WORD, text)) * 2 >= len(text.split()) or (not text.isascii() and text[0].isalpha())
