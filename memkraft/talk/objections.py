"""Whether the user's words turn down what the agent has just said or done."""

import re

from memkraft.text import tokens

_OPENING = r"(?i)\W*+(?:(?:ok|okay|hm+|um+|oh|well|sorry|please)\W++)*+"
_OBJECTION = (
    r"(?:(?:no|nope|nah|not|stop|wait|actually|instead|rather|revert|undo|wrong|scratch that"
    r"|(?:let['’]?s|i|we)(?: do| would|['’]d)? ?(?:not|don['’]?t|rather)|that(?:['’]?s| is) (?:not|wrong))\b"
    r"|아니|不|いいえ|いや)"
)
# A ban may as well be a rule about something else.
_BAN = r"(?:never|don['’]?t|do not)\b(?! forget)(.*)"
_POINTS_BACK = r"(?i)\b(?:it|that|this|these|those|them|mind|bother)\b|^\W*+$"


def objects(reply: str, matter: str) -> bool:
    """`reply` is the user's turn that comes after the agent has said or done `matter`."""
    if not (ban := re.match(_OPENING + _BAN, reply[:500])):
        return bool(re.match(_OPENING + _OBJECTION, reply[:500]))
    return bool(re.search(_POINTS_BACK, ban[1]) or tokens.content_terms(matter) & tokens.content_terms(ban[1]))
