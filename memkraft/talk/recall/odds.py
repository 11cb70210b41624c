"""What makes a line of talk worth showing. Each number adds to the logarithm of the odds that it is the one needed.

They were fitted together; docs/figures.md says on what.
"""

import math
from functools import cache
from typing import NamedTuple

from memkraft.index.rows import Trait
from memkraft.talk.recall.exchanges import Exchange

NEVER = -math.inf  # the worth of a line that is not to be shown


class Odds:
    typed = 2.5
    typed_in_chat = 0.0
    answer = 1.0
    last_answer = 0.5
    opening = 0.3
    action = 0.0
    exact = 0.8
    question = -0.5
    lead_in = -1.0
    figure = 0.0
    first_person = 0.0
    short_reply = -1.0
    crowding = -0.35
    length = 0.0

    exchange = 4.0
    exchange_root = 0.0
    one_before = 2.0
    two_before = 1.0
    one_after = 1.0
    two_after = 0.5
    file = 1.0
    second = 0.0
    lateness = 0.5
    date = 2.0
    named_speaker = 1.5
    named_speaker_share = 0.0
    asker = 1.0
    asker_any = 0.0
    turn_words = 0.0
    line_words = 5.0
    line_root = 0.0
    nearby_words = 2.5
    phrase = 0.0
    last_holder = 0.0
    few_holders = 0.0
    tells_time = 0.0
    figure_asked = 0.0
    line_meaning = 4.0
    exchange_meaning = 4.0


ODDS = Odds()


class Weighed(NamedTuple):
    """An exchange with the worth of each of its lines."""

    exchange: Exchange
    worth: list[float]

    @property
    def best(self) -> int:
        return max(range(len(self.worth)), key=self.worth.__getitem__)


@cache
def _of_traits(traits: int, is_chat: bool) -> float:
    odds = {
        Trait.ACTION: ODDS.action,
        Trait.ANSWER: ODDS.answer,
        Trait.TYPED: ODDS.typed + ODDS.typed_in_chat * is_chat,
        Trait.OPENING: ODDS.opening,
        Trait.SHORT_REPLY: ODDS.short_reply,
        Trait.EXACT: ODDS.exact,
        Trait.QUESTION: ODDS.question,
        Trait.LEAD_IN: ODDS.lead_in,
        Trait.FIGURE: ODDS.figure,
        Trait.FIRST_PERSON: ODDS.first_person,
    }
    return sum(worth for trait, worth in odds.items() if traits & trait)


def weighed(exchange: Exchange) -> Weighed:
    """The worth that its lines have by their kind and place, before any query is looked at."""
    is_chat, traits, texts = exchange.is_chat, exchange.traits, exchange.contents.texts
    worth: list[float] = []
    for turn, span in zip(exchange.turns, exchange.spans, strict=True):
        of_turn = ODDS.crowding * math.log(len(span)) + ODDS.last_answer * (not is_chat and turn is exchange.answer)
        worth += [
            of_turn + _of_traits(traits[at], is_chat) + ODDS.length * math.log(len(texts[at]) + 10) for at in span
        ]
    return Weighed(exchange, worth)
