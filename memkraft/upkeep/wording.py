"""Two texts side by side: do they say the same, or can they not both be right? When in doubt, neither."""

import re
import unicodedata
from difflib import SequenceMatcher

from memkraft.text import tokens

_STATEMENT_WORDS = 60
_NEGATION = (
    r"(?i)\b(?:not|no|never|cannot|nicht|nie|kein\w*|ne|pas|jamais|nunca|não|non|niet|geen|inte|ikke|не|нет|안|못)\b"
    r"|\b\w+n't\b|않|없|ない|ません|不|没"
)
_OPPOSITES = (
    "before after during|always never sometimes|on off|true false|all some none|more less fewer|above below|over under"
    "|with without|to from|and or|must may|min max|minimum maximum|most least|first last|enabled disabled"
    "|enable disable|allowed forbidden|allow deny|required optional|public private|include exclude"
    "|전에 후에|前 后 後|< > ≤ ≥|+ -"
)
_WORD = r"(?<!\w)[-+−]?\d[\w.,:%]*(?<![.,:])|[\u3040-\u9fff]|[^\W\u3040-\u9fff]++(?:['./-]\w++)*+|\S"


def words(text: str) -> list[str]:
    """Every word, number and sign in order. Only what cannot change the meaning is left out."""
    text = unicodedata.normalize("NFC", text).replace("’", "'").strip()
    text = re.sub(r"^(?:The|An?) (?=[a-z])|(?<=\w)[.!。]$|\b[Tt]he ", "", text)
    found = re.findall(_WORD, text)
    return [found[0].lower(), *found[1:]] if found and found[0].istitle() else found


def _affirmed(text: str) -> set[str]:
    """Korean and Japanese verbs change their ending when they are denied, so only the other terms are compared."""
    return {term for term in tokens.content_terms(re.sub(_NEGATION, " ", text)) if not tokens.is_cjk(term)}


def _are_opposites(first: str, second: str) -> bool:
    short, long = sorted((first.lower(), second.lower()), key=len)
    denied = long in (prefix + short for prefix in ("un", "dis", "non-"))
    return denied or any({short, long} <= set(group.split()) for group in _OPPOSITES.split("|"))


def disagreement(first: str, second: str, *, quote: bool) -> str | None:
    """Why two short statements cannot both be right, if so. `quote` allows their words in the reason."""
    ours, theirs = words(first), words(second)
    if max(len(ours), len(theirs)) > _STATEMENT_WORDS:
        return None
    changes = [change for change in SequenceMatcher(None, ours, theirs).get_opcodes() if change[0] != "equal"]
    denials = {bool(re.search(_NEGATION, " ".join(side))) for side in (ours, theirs)}
    if len(denials) == 2 and len(changes) <= 2 and _affirmed(" ".join(ours)) == _affirmed(" ".join(theirs)):
        return "one denies what the other says"
    if len(changes) != 1 or changes[0][0] != "replace":
        return None
    _, start, end, other_start, other_end = changes[0]
    mine, other = " ".join(ours[start:end]), " ".join(theirs[other_start:other_end])
    # Two other words for one thing may both hold, as two allergies do.
    are_numbers = all(re.search(r"\d", word) for word in f"{mine} {other}".split())
    if _are_opposites(mine, other) or (are_numbers and start != 1):  # not as in Server 1 and Server 2
        return f"one has {mine[:60]!r} where the other has {other[:60]!r}" if quote else "they differ in a few words"
    return None
