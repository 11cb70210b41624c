"""What the user typed in a prompt, and which of it is stated as a standing rule."""

import re

from memkraft import limits, markdown
from memkraft.text.sentences import is_worded, sentences

_REMARK_CHARS = 300
# A terminal's prompt, a quotation, a heading, a log's level or an indented line.
_PASTED = r"\s{2}|[$❯➜>#⏺⎿│|\[{<]|\S+:\d|(?i:error|warning|fatal|traceback)\b.*:"
_CLAUSE = r"(?:^\W*+|[,;:—–] *|\b(?:and|but|so|also|please|just) |- )"
_FOR_GOOD = (
    r"\b(?:from now on|going forward|from here on|for future reference|as a rule"
    r"|(?:every|each|next) time you|whenever you|(?:don['’]?t|do not) ever)\b"
    rf"|{_CLAUSE}in (?:the )?future,(?! \w+ (?:might|may|could|will|would)\b)"
    r"|앞으로|以后|今後"
)
# "I always get this error", "always getting it" and "never mind" are no rules. "Always ping me" is one.
_NO_HABIT = (
    r"(?!(?:\w+ed|[^\Waeiou]*+[aeiou]\w*ing|\w+[^su]s"
    r"|mind|gets?|got|see|saw|seen|said|had|knew|thought|forget|been|was|did|ends?)\b)"
)
_RULE = (
    rf"{_CLAUSE}(?:(?:we|i|you)(?: should| must)? )?(?:always|never(?: ever)?),? {_NO_HABIT}\w"
    rf"|{_CLAUSE}(?:remember(?: to| that|:)|i (?:prefer|(?:don['’]?t|never) want you to)|stop \w+ing) "
    rf"|{_CLAUSE}(?:we )?(?:don['’]?t|do not) (?:use|add|commit|push|run|touch|edit|write|put|mention|install|mock) "
    rf"|{_CLAUSE}(?:we )?use \S+(?: \S+)?,? (?:not|never) \S"
    r"|(?:항상|절대).*(?:해|줘|마|요|라)\W*$|永远不要|始终|不要再|必ず|絶対に"
)
# What is only supposed: a sentence that opens so, and the items of a list that follows "if:".
_SUPPOSING = r"(?i)\W*+(?:what if|suppose|imagine|let['’]?s (?:say|assume|pretend))\b"
_CONDITIONS = r"(?i)(?<=\bif:)(?:[ \t]*+\n\s*+(?:[-*]|\d+[.)]) .*+)++"
_FOR_NOW = r"\b(?:yet|for now|right now|this time|today|for this (?!repo|project|codebase))|\b(?:it|this|that|them)\W*$"


def typed(text: str) -> list[str]:
    """Its sentences, up to where something was pasted, and after it."""
    lines = text.split("\n")
    paragraphs = re.split(r"\n\s*\n", markdown.structure.mask_fences(text) if len(lines) > 2 else text)
    own = [
        all(is_worded(line) and not re.match(_PASTED, line) for line in part.split("\n") if line) for part in paragraphs
    ]
    if not all(own):  # between pasted paragraphs, one that reads well is likely pasted too
        own = [own[0], *[False] * (len(own) - 1)]
    kept = (line for part, is_own in zip(paragraphs, own, strict=True) if is_own for line in part.split("\n"))
    return [sentence for line in kept for sentence in sentences(line) if len(sentence) <= _REMARK_CHARS]


def is_question(sentence: str) -> bool:
    """A polite request is none."""
    opening = r"(?i)(?:(?:ok|so|and|but|also)\W++)*+"
    if re.match(opening + r"(?:can|could|would|will) you\b", sentence):
        return False
    asking = r"(?:why|what|how|where|which|is|are|does|did|do (?:we|you|i)|can|should|could)\b"
    return sentence.endswith(("?", "？")) or bool(re.match(opening + asking, sentence))


def rules(text: str) -> list[str]:
    """The sentences of a prompt that plainly state a standing rule.

    A long prompt is often a template, which is full of "always", so there it must say that it is for good.
    """
    pattern = f"{_FOR_GOOD}|{_RULE}" if len(text) < limits.LONG_PROMPT_CHARS else _FOR_GOOD
    if not re.search(pattern, text[:20_000], re.I | re.M):
        return []
    meant = [one for one in typed(re.sub(_CONDITIONS, "", text[:20_000])) if not re.match(_SUPPOSING, one)]
    stated = [sentence for sentence in meant if re.search(pattern, sentence, re.I)]
    return [sentence for sentence in stated if not (is_question(sentence) or _leans_on_context(sentence))]


def _leans_on_context(sentence: str) -> bool:
    """Whether it needs its moment. "Don't commit yet" is for now, and "that's the rule from now on" says nothing."""
    is_for_now = re.search(_FOR_NOW, sentence, re.I) and not re.search(_FOR_GOOD, sentence, re.I)
    return bool(is_for_now or re.match(r"(?i)that(?:['’]s| is)", sentence))
