"""The little markdown structure we need: code and passages. All in linear time."""

import re
from collections.abc import Iterator

PASSAGE_CHARS = 800
_MOST_LINES = 50_000
_FENCE = re.compile(r"(?:[ \t>]|[-*+] |\d{1,9}[.)] )*+(`{3,}+(?=[^`]*+$)|~{3,}+)")
_BLOCK = re.compile(r"[ \t]*+(?:(#{1,6})[ \t]|[-*+][ \t]|\d{1,9}[.)][ \t]|\||([-*_=])\2{2,}+[ \t]*+$)")
_BACKTICKS = re.compile("`+")
_BLOCK_STARTS = frozenset(" \t#-*+|_=0123456789")
# Link definitions, embeds and comments: they point elsewhere and say nothing themselves.
_REFERENCES = r"(?:(?:\[[^\[\]^\n]++\]: .*+|!\[[^\]\n]*+\](?:\]|\([^)\n]*+\))|<!--[^>]*+>)\s*+)++"

# A passage is (line, role, text). Roles: a heading's level as a digit, or:
PROSE, PROPERTY, ENTRY, REFERENCE = "p", "m", "e", "r"
CODE = "c"  # only in talk, whose actions are references
Block = tuple[int, str, str]


def fenced(lines: list[str]) -> Iterator[bool]:
    """For each line, whether it belongs to a fenced code block."""
    fence, quoted = "", False
    for line in lines:
        if quoted and not line.lstrip().startswith(">"):  # a fence ends with the quotation that holds it
            fence = ""
        if fence:
            bare = line.strip(" \t>\r")
            if bare.startswith(fence) and not bare.strip(fence[0]):
                fence = ""
            yield True
        else:
            if ("```" in line or "~~~" in line) and (opened := _FENCE.match(line)):
                fence, quoted = opened[1], line.lstrip().startswith(">")
            yield bool(fence)


def blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def mask_fences(text: str) -> str:
    """`text` with fenced code blanked out; every offset stays the same."""
    if "```" not in text and "~~~" not in text:
        return text
    lines = text.split("\n")
    return "\n".join(" " * len(line) if code else line for line, code in zip(lines, fenced(lines), strict=True))


def unclosed_fence(text: str) -> int:
    """The line, from 0, where code begins that runs to the end. Past the last line if there is none."""
    code = list(fenced([*text.split("\n"), "."])) if "```" in text or "~~~" in text else [False]
    return len(code) - [*code[::-1], False].index(False) if code[-1] else len(text)


def mask_code(text: str) -> str:
    """`text` with fenced code and code spans blanked out."""
    text = mask_fences(text)
    if "`" not in text:
        return text
    return "".join(map(_mask_spans, re.split(r"(?=\n[ \t\r]*+(?:\n|[-*+#] ))", text)))


def _mask_spans(block: str) -> str:
    """A span closes at the next run of backticks of equal length."""
    if "`" not in block:
        return block
    last = {run[0]: run.start() for run in _BACKTICKS.finditer(block)}
    parts, done, opened = [], 0, None
    for run in _BACKTICKS.finditer(block):
        if opened is None and last[run[0]] > run.start() and block[run.start() - 1 : run.start()] != "\\":
            opened = run
        elif opened and opened[0] == run[0]:
            parts += [block[done : opened.start()], blank(block[opened.start() : run.end()])]
            done, opened = run.end(), None
    return "".join(parts) + block[done:]


def passages(body: str, first_line: int = 1) -> list[Block]:
    """Headings, paragraphs, list items, table rows and code blocks, verbatim and in order."""
    # A passage costs far more memory than a short line, so a text of very many lines is cut by length alone.
    if body.count("\n") > _MOST_LINES:
        return list(split_long(body, first_line, PROSE))
    lines = body.split("\n")
    code = list(fenced(lines)) if "```" in body or "~~~" in body else [False] * len(lines)
    found: list[Block] = []
    start = -1

    def close(end: int, role: str = PROSE) -> None:
        text = lines[start] if end - start == 1 else "\n".join(lines[start:end])
        if text[:1] in "[!<" and re.fullmatch(_REFERENCES, text):
            role = REFERENCE
        if len(text) <= PASSAGE_CHARS:
            found.append((first_line + start, role, text.strip()))
        else:
            found.extend(split_long(text, first_line + start, role))

    for at, line in enumerate(lines):
        if code[at]:
            start = at if start < 0 else start
            continue
        block = _BLOCK.match(line) if line[:1] in _BLOCK_STARTS else None
        empty = not line or line.isspace() or (block and block[2])
        if start >= 0 and (empty or block or code[at - 1]):
            close(at)
            start = -1
        if not empty and start < 0:
            start = at
            if block and block[1]:
                close(at + 1, str(len(block[1])))
                start = -1
    if start >= 0:
        close(len(lines))
    return found


def split_long(text: str, line: int, role: str) -> Iterator[Block]:
    """Cut at the last sentence end that fits, else at a line end, else at a space."""
    at = 0
    while at < len(text):
        piece = text[at : at + PASSAGE_CHARS]
        if at + PASSAGE_CHARS < len(text):
            for pattern in (r"(?s).{200,}(?:[.!?][\"')]?\s|[。！？])", r"(?s).{200,}\n", r"(?s).{200,}\s"):
                if fitting := re.match(pattern, piece):
                    piece = fitting[0]
                    break
        if kept := piece.strip():
            yield line + piece.count("\n", 0, piece.index(kept)), role, kept
        line += piece.count("\n")
        at += len(piece)
