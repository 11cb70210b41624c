"""Whether the user's words turn down what the agent has just said or done."""

import re

from memkraft.talk.recall.exchanges import Exchange, Line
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


def objects(said: list[Line], earlier: Exchange) -> bool:
    """`said` is the turn that comes after the agent's in `earlier`."""
    if not (said and said[0].turn.by_user):
        return False
    if not (ban := re.match(_OPENING + _BAN, said[0].text)):
        return bool(re.match(_OPENING + _OBJECTION, said[0].text))
    matter = tokens.content_terms(" ".join(line.text for line in earlier.lines if line.verb != "branch"))
    return bool(re.search(_POINTS_BACK, ban[1]) or matter & tokens.content_terms(ban[1]))
