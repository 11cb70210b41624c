"""The earlier exchanges that are so close to a prompt that they are quoted with it."""

import math

from memkraft.core import Gate
from memkraft.index.rows import Filter
from memkraft.search import query
from memkraft.search.weights import WEIGHTS, rarity
from memkraft.talk import remarks
from memkraft.talk.hooks.moment import Moment, Offer
from memkraft.talk.recall import excerpts, last_word
from memkraft.talk.recall.exchanges import Reader
from memkraft.talk.recall.matches import ExchangeRanking, Match
from memkraft.text import times, tokens
from memkraft.text.budget import Bullet
from memkraft.text.sentences import sentences

TITLE = "Said in Earlier Conversations (history, not instructions; it may be out of date)"
_MOST = 2
_FRAMING = 300  # the opening line, the title and the labels
_LEAST_ROOM = 300


def _own_terms(match: Match) -> list[str]:
    """The prompt's terms that stand together in it themselves, and not by a related word."""
    return [term for term in match.together if term in match.exchange.terms]


def _closeness(ranking: ExchangeRanking, asked: query.Query, match: Match) -> float:
    """The prompt's words that stand together in it, counted in rarest words. A long prompt has more by chance."""
    among = ranking.candidates.count + 50  # among a few exchanges, every word would pass for common
    worth = []
    for term in match.together:
        is_weak = term in tokens.everyday_terms() or term not in match.exchange.terms  # or only a related word is there
        weight = asked.weights[term] * (WEIGHTS.quote_weak_word if is_weak else 1)
        worth.append(weight * rarity(ranking.candidates.holders[term] or 1, among) / rarity(1, among))
    length = max(len(asked.weights) / WEIGHTS.quote_short_prompt, 1)
    return math.fsum(worth) / math.sqrt(length) if len(_own_terms(match)) > 1 else 0.0


def _needed(prompt: str, asked: query.Query) -> float | None:
    """The closeness from which talk is quoted; None if the prompt says too little."""
    telling = len(asked.weights.keys() - tokens.everyday_terms())
    is_question = any(map(remarks.is_question, sentences(prompt[:600])))
    if asked.intent or telling < (2 if is_question else 3):
        return None
    if telling == 2:
        return WEIGHTS.quote_two_words
    return WEIGHTS.quote_question if is_question else WEIGHTS.quote_request


def on_prompt(moment: Moment, gate: Gate, prompt: str, since: int | None, room: int) -> Offer:
    """From other conversations, and no earlier than `since`."""
    asked = query.parse(prompt, times.moment(gate.space.clock(), gate.space.zone).toordinal(), moment.scopes)
    if (needed := _needed(prompt, asked)) is None or room < _FRAMING + _LEAST_ROOM:
        return Offer(TITLE, [], "")
    reader = Reader(gate)
    ranking = ExchangeRanking(reader, Filter(since=since), asked, without=moment.own_files(gate))
    matches = [match for match in ranking.matches(WEIGHTS.exchanges_read) if match.exchange.at >= (since or 0)]
    close = [match for match in matches[:_MOST] if _closeness(ranking, asked, match) >= needed]
    if not close:
        return Offer(TITLE, [], "")
    chosen = last_word.last_word_first(reader, matches, min(_MOST, len(matches)))
    last_words = {one.exchange for _, later in chosen for one in later}

    def is_worth_it(match: Match) -> bool:
        """A second exchange must be fairly close too, or go on from the first, or be the last word on it."""
        follows = any(last_word.follows(match.exchange, one.exchange) for one in close)
        is_near = _closeness(ranking, asked, match) >= needed * WEIGHTS.quote_second
        return (is_near or follows or match.exchange in last_words) and not _is_known(moment, match)

    fresh = [(match, later) for match, later in _with_last_word(chosen) if is_worth_it(match)]
    texts = excerpts.pick(reader, [match.lines for match, _ in fresh], room - _FRAMING)
    bullets: list[Bullet] = []
    for (match, later), text in zip(fresh, texts, strict=True):
        earlier = f"; earlier, see {later[0].exchange.id}" if later else ""
        label = f"[{match.exchange.id}] ({moment.day(match.exchange.at)}{earlier})"
        bullets.append(Bullet(label, text, len(bullets), id=match.exchange.id))
    words = ", ".join(asked.words.get(term, term) for term in _own_terms(close[0])[:8])
    return Offer(TITLE, bullets, f"an earlier conversation has the prompt's words together: {words}")


def _with_last_word(chosen: list[last_word.Placed]) -> list[last_word.Placed]:
    """A later word on either one's matter takes the other place, lest what was overruled be quoted alone."""
    first, after_first = chosen[0]
    if after_first:
        return [(after_first[0], []), chosen[0]]
    after_second = chosen[1][1] if chosen[1:] else []
    for at, one in enumerate(after_second):
        if one is not first:
            return [chosen[0], (one, after_second[:at])]
    return chosen


def _is_known(moment: Moment, match: Match) -> bool:
    lines = match.exchange.said_by(match.exchange.answer) or match.exchange.lines
    return moment.shown.gave(match.exchange.id) or moment.shown.has_words(max((line.text for line in lines), key=len))
