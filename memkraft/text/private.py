"""Leaves out what a person has put in `<private>` tags, and hides it where it is repeated later."""

import re

from memkraft.text.tokens import COMMON

# In backticks, a tag is only being talked about.
_TAG = r"(?i)(?<!`)<(/?)private(?:\s[^<>]{0,200}+)?>|<(/?)private(?:\s[^<>]{0,200}+)?>(?!`)"
# A value of this length is no part of another word by chance.
_DISTINCT_CHARS = 8


def split(text: str) -> tuple[str, str]:
    """The text outside the tags, and the lines inside them. A tag that is never closed holds the rest."""
    outside, inside = list[str](), list[str]()
    done = depth = 0
    for tag in re.finditer(_TAG, text):
        (inside if depth else outside).append(text[done : tag.start()])
        depth = max(depth + (-1 if tag[1] or tag[2] else 1), 0)
        done = tag.end()
    (inside if depth else outside).append(text[done:])
    return "".join(outside), "\n".join(inside)


class Values:
    """The private values of one conversation. They are never written anywhere."""

    def __init__(self) -> None:
        self._patterns: dict[str, str] = {}

    def note(self, text: str) -> bool:
        """Remember each private line of `text`, and its words that hold a digit or a sign. False if it has none."""
        inside = split(text)[1].lower() if "<" in text else ""
        codes = [word for word in re.findall(r"""[^\s=:,;"'`()]+""", inside) if re.search(r"\d|\w[@_#$%&*+!]\w", word)]
        for value in (found.strip(" \t\"'`.") for found in inside.splitlines() + codes):
            if len(value) > 2 and value not in COMMON and any(map(str.isalnum, value)):
                is_distinct = len(value) >= _DISTINCT_CHARS and not value.isalpha()
                pattern = re.escape(value)
                self._patterns[value] = pattern if is_distinct else f"(?<![a-z0-9]){pattern}(?![a-z0-9])"
        return bool(inside)

    def hidden(self, text: str) -> str:
        """`text` with a placeholder for each value."""
        lowered = text.lower() if self._patterns else ""
        present = sorted((value for value in self._patterns if value in lowered), key=len, reverse=True)
        pattern = "|".join(self._patterns[value] for value in present)
        return re.sub(pattern, "[REDACTED:private]", text, flags=re.IGNORECASE) if present else text
