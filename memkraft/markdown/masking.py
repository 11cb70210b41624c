"""Blank out what only looks like prose: code in any form, comments and maths. Every offset stays the same."""

import re

from memkraft.markdown.structure import blank, mask_code, mask_fences

# Most notes have none of these, and looking for them is far quicker than any pattern.
_SIGNS = ("`", "~~~", "\t", "    ", "<", "%%", "$", "#+", "quote:", "exact:")
_FRONTMATTER = re.compile(r"(?ms)---[ \t\r]*+\n.*?^(?:---|\.\.\.)[ \t\r]*+$")
# These properties hold other people's words, or a program's data, exactly as they came.
_VERBATIM = re.compile(r"(?m)^(?:quote|exact):.*+(?:\n[ \t].*+)*+")
_OPENERS = r"<!--|%%|\$\$|<(?:pre|code|script|style)(?=[\s>])|#\+begin_(?:src|example|query|comment)"
_ANYWHERE, _AT_LINE_START = re.compile(rf"(?i){_OPENERS}"), re.compile(rf"(?im)^ {{0,3}}(?:{_OPENERS})")
_INLINE_MATHS = re.compile(r"\$(?<![\\\w$]\$)(?=[^\s$])[^$\n]*+(?<=[^\s\\])\$(?![\w{(])")
_QUOTATION = re.compile(r"(?: {0,3}> ?)++")
# A list item, a footnote or an admonition: what is indented under it is still prose.
_CONTAINER = re.compile(r"(?:[-*+]|\d{1,9}[.)])(?: {1,4}(?! )| |$)|(\[\^[^\]]++\]:|!!! |\?\?\?\+? )")
_MAY_HAVE_INDENTED = re.compile(r"(?m)(?:\A|^[ \t>\r]*+\n|^#.*+\n)[> ]{0,8}?(?:\t|    )")


def prose(text: str) -> str:
    """Where links and tags count."""
    if not any(map(text.__contains__, _SIGNS)):
        return text
    head = opening[0] if (opening := _FRONTMATTER.match(text)) else ""
    body = _enclosed(mask_code(_code_blocks(text[len(head) :])), _ANYWHERE)
    if "$" in body:
        body = _INLINE_MATHS.sub(lambda match: blank(match[0]), body)
    return mask_code(_VERBATIM.sub(lambda match: blank(match[0]), head)) + body


def blocks(body: str) -> str:
    """Where entries count. A value may hold any sign, so only one at the start of a line opens a block."""
    return _enclosed(_code_blocks(body), _AT_LINE_START)


def _closer(opener: str) -> str:
    if opener[0] == "#":
        return opener.replace("begin", "end")
    return "-->" if opener == "<!--" else f"</{opener[1:]}>" if opener[0] == "<" else opener


def _enclosed(text: str, openers: re.Pattern[str]) -> str:
    """An opener that is never closed hides nothing."""
    parts, done, unclosed = [], 0, set()
    for opened in openers.finditer(text):
        opener = opened[0].strip().lower()
        if opened.start() < done or opener in unclosed:
            continue
        if closed := re.compile(re.escape(_closer(opener)), re.IGNORECASE).search(text, opened.end()):
            parts += [text[done : opened.start()], blank(text[opened.start() : closed.end()])]
            done = closed.end()
        else:
            unclosed.add(opener)
    return "".join(parts) + text[done:]


def _code_blocks(text: str) -> str:
    """Unfenced code is indented four columns more than the list item that holds it, and interrupts no paragraph."""
    unfenced = mask_fences(text)
    if not ("    " in text or "\t" in text) or not _MAY_HAVE_INDENTED.search(unfenced):
        return unfenced
    lines, margins, previous = unfenced.split("\n"), [0], "blank"
    for at, line in enumerate(text.split("\n")):
        quoted = _QUOTATION.match(line)
        content = line[quoted.end() if quoted else 0 :].rstrip().expandtabs(4)
        words, is_fenced = content.lstrip(" "), line != lines[at]
        if not words or (is_fenced and "```" not in line and "~~~" not in line):
            previous = "blank"
            continue
        indent, item = len(content) - len(words), _CONTAINER.match(words)
        while indent < margins[-1] and (item or is_fenced or previous != "prose"):
            margins.pop()
        # An outliner indents bullets right under a heading.
        if indent >= margins[-1] + 4 and (previous == "blank" or (previous == "heading" and not item)):
            lines[at], previous = " " * len(line), "blank"
            continue
        if item:
            margins.append(indent + (4 if item[1] else max(item.end(), 2)))
        previous = "blank" if is_fenced else "heading" if re.match(r"#{1,6} ", words) else "prose"
    return "\n".join(lines)
