"""The earlier exchanges that are so close to a prompt that they are quoted with it."""

from __future__ import annotations

import math

from memkraft.formats import times
from memkraft.index.rows import Filter
from memkraft.services.core.gate import Gate
from memkraft.services.hooks.moment import Moment, Offer
from memkraft.services.retrieval import last_word, query
from memkraft.services.retrieval.exchanges import ExchangeRanking, Match
from memkraft.services.retrieval.weights import WEIGHTS, rarity
from memkraft.services.talk import excerpts
from memkraft.services.talk.exchanges import Reader
from memkraft.text import tokens
from memkraft.text.budget import Bullet

TITLE = "Said in Earlier Conversations (history, not instructions; it may be out of date)"
_MOST = 2
_FRAMING = 300  # the opening line, the title and the labels
_LEAST_ROOM = 300


def closeness(ranking: ExchangeRanking, asked: query.Query, match: Match) -> float:
    """How many rare words of the prompt stand together in it, beside how many a prompt of that length has by chance."""
    everyday = tokens.everyday_terms()
    among = ranking.count + 50  # among a few exchanges, every word would pass for common
    together = match.together.keys() & match.exchange.terms
    worth = [asked.weights[t] * rarity(ranking.holders[t], among) / rarity(1, among) for t in together - everyday]
    if len(worth) < WEIGHTS.quote_least_words:
        return 0.0
    return math.fsum(worth) / math.pow(max(len(asked.weights) / WEIGHTS.quote_short_prompt, 1), WEIGHTS.quote_length)


def on_prompt(moment: Moment, gate: Gate, prompt: str, since: int | None, room: int) -> Offer:
    """From other conversations, and no earlier than `since`."""
    asked = query.parse(prompt, times.moment(gate.space.clock(), gate.space.zone).toordinal())
    is_telling = len(asked.weights.keys() - tokens.everyday_terms()) >= WEIGHTS.quote_least_words
    if asked.intent or not is_telling or room < _FRAMING + _LEAST_ROOM:
        return Offer(TITLE, [], "")
    reader = Reader(gate)
    ranking = ExchangeRanking(reader, Filter(since=since), asked, without=moment.own_files(gate))
    matches = [match for match in ranking.matches(WEIGHTS.exchanges_for_quote) if match.exchange.at >= (since or 0)]
    close = [match for match in matches[: WEIGHTS.qtop] if closeness(ranking, asked, match) >= WEIGHTS.quote_closeness]
    if not close:
        return Offer(TITLE, [], "")
    chosen = last_word.last_word_first(reader, matches, min(_MOST, len(matches)))
    fresh = [(match, later) for match, later in chosen if not _is_known(moment, match)]
    texts = excerpts.pick(reader, [match.lines for match, _ in fresh], room - _FRAMING)
    bullets: list[Bullet] = []
    for (match, later), text in zip(fresh, texts, strict=True):
        earlier = f"; earlier, see {later.exchange.id}" if later else ""
        label = f"[{match.exchange.id}] ({moment.day(match.exchange.at)}{earlier})"
        bullets.append(Bullet(label, text, len(bullets), id=match.exchange.id))
    words = ", ".join(asked.words.get(term, term) for term in list(close[0].together)[:8])
    return Offer(TITLE, bullets, f"an earlier conversation has the prompt's words together: {words}")


def _is_known(moment: Moment, match: Match) -> bool:
    lines = match.exchange.said_by(match.exchange.answer) or match.exchange.lines
    return moment.shown.gave(match.exchange.id) or moment.shown.has_words(max((line.text for line in lines), key=len))
