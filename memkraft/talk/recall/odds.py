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
    # Whatever the query. The names are those of `Trait`.
    typed = 3.9
    typed_in_chat = 1.1  # added to that: an assistant's advice is seldom what is asked for again
    answer = 3.9
    opening = -0.3
    exact = 0.8
    question = -1.2
    short_reply = -1.3
    figure = 0.3
    figure_in_chat = 1.5  # added to that
    time = 0.4
    first_person = 0.5
    second_person = -0.5
    crowding = -1.0  # times the logarithm of the number of lines in its turn
    crowding_among_people = 0.6  # added to that
    length = 0.9  # times the logarithm of its own length

    # By its exchange. A score counts as its share of the best one.
    best_exchange = 1.3  # times the square of that share
    best_outside_chat = 2.0  # added to that, since a long exchange says more by its score
    whole_query = 1.7  # times the share of the query that the exchange answers
    one_before = 0.8  # for the score of the exchange before it, which it may answer
    reply = 1.4  # added to that, where people talk among themselves
    two_before = 1.0
    one_after = 0.5
    two_after = 0.5
    file = 1.2  # times the share of the query that its file has
    early = 0.5  # divided by its place in the file: people start with their news
    second_query = 0.3
    second_query_alone = 2.1  # added to that, where it has no word of the first
    lateness = 1.6  # for the latest of those that are read
    by_tense = 1.4  # added to that if the query asks how things stand now, and taken off if it asks about the past
    date = 3.9  # it was said in the query's period
    archival = -2.5  # this and the next are chosen, not fitted
    decay = 4.0  # times the logarithm of its file's weight

    # By its turn, and its own words.
    named_speaker = 2.0
    cited = 4.0  # a matching fact or memory was learned from it; chosen, not fitted
    asker = 0.4  # whoever asks said it
    asked_of_oneself = 0.3  # added to that, if the query says "I" or "my"
    line_words = 2.5  # times the root of its share of the query
    nearby_words = 1.0  # times the share that it has with the three lines before it and the one after
    time_asked = 1.9  # it says when, and the query asks that
    line_meaning = 4.0  # times the nearness of its passage, by the embedding model
    exchange_meaning = 4.0  # times that of the exchange's nearest passage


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
        Trait.ANSWER: ODDS.answer,
        Trait.TYPED: ODDS.typed + ODDS.typed_in_chat * is_chat,
        Trait.OPENING: ODDS.opening,
        Trait.SHORT_REPLY: ODDS.short_reply,
        Trait.EXACT: ODDS.exact,
        Trait.QUESTION: ODDS.question,
        Trait.TIME: ODDS.time,
        Trait.SECOND_PERSON: ODDS.second_person,
        Trait.FIGURE: ODDS.figure + ODDS.figure_in_chat * is_chat,
        Trait.FIRST_PERSON: ODDS.first_person,
    }
    return sum(worth for trait, worth in odds.items() if traits & trait)


def weighed(exchange: Exchange) -> Weighed:
    """The worth that its lines have by their kind and place, before any query is looked at."""
    is_chat, traits, texts = exchange.is_chat, exchange.traits, exchange.contents.texts
    crowding = ODDS.crowding + ODDS.crowding_among_people * exchange.is_among_people
    worth: list[float] = []
    for span in exchange.spans:
        of_turn = crowding * math.log(len(span))
        worth += [
            of_turn + _of_traits(traits[at], is_chat) + ODDS.length * math.log(len(texts[at]) + 10) for at in span
        ]
    return Weighed(exchange, worth)
