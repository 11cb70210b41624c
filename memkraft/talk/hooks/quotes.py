"""The earlier talk that is quoted with a prompt: as a conversation takes up a matter, or asks about the past."""

import math
import re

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

TITLE = "Said in Earlier Conversations (history, not instructions; the latest first)"
_FRAMING = 300  # the opening line, the title and the labels
_LEAST_ROOM = 300
_SHORT_EXCHANGE, _SHORT_PROMPT = 600, 100
_LOOKING_BACK = {*tokens.terms("did was were earlier previously remember"), "전에", "前回", "以前"}


def _telling(term: str) -> float:
    """How much of a word a term is. It takes several pairs of characters to make one, and kana mostly inflect."""
    if tokens.is_cjk(term):
        return WEIGHTS.quote_kana if re.fullmatch("[ぁ-ん]+", term) else WEIGHTS.quote_characters
    return WEIGHTS.quote_weak_word if term in tokens.everyday_terms() else 1.0


def _own_terms(match: Match) -> list[str]:
    """The prompt's terms that stand together in it themselves, and not by a related word."""
    return [term for term in match.together if term in match.exchange.terms]


def _closeness(ranking: ExchangeRanking, asked: query.Query, match: Match) -> float:
    """The prompt's words that stand together in it, counted in rarest words. A long prompt has more by chance."""
    among = ranking.candidates.count + 50  # among a few exchanges, every word would pass for common
    own = _own_terms(match)
    worth = []
    for term in match.together:
        weight = asked.weights[term] * (_telling(term) if term in own else WEIGHTS.quote_weak_word)
        worth.append(weight * rarity(ranking.candidates.holders[term] or 1, among) / rarity(1, among))
    length = sum(WEIGHTS.quote_characters if tokens.is_cjk(term) else 1 for term in asked.weights)
    return math.fsum(worth) / max(length / WEIGHTS.quote_short_prompt, 1) ** 0.5 if own[1:] else 0.0


def _needed(moment: Moment, prompt: str, asked: query.Query) -> float | None:
    """The closeness from which talk is quoted; None if the prompt says too little."""
    telling = sum(worth for worth in map(_telling, asked.weights) if worth != WEIGHTS.quote_weak_word)
    # "What do you think?" after a request does not make it a question.
    questions = tokens.content_terms(" ".join(filter(remarks.is_question, sentences(prompt[:600]))))
    is_question = bool(questions) and (
        len(prompt) <= _SHORT_PROMPT or len(questions & asked.weights.keys()) * 2 > len(asked.weights)
    )
    if asked.intent or telling < (2 if is_question else 3):
        return None
    begun = Bullet("begun", repr(moment.scopes)).key  # it has had a prompt with a topic, in this project
    is_opening = not moment.shown.gave(begun)
    moment.shown.add([begun] * is_opening)
    if not (is_opening or (is_question and _LOOKING_BACK.intersection(tokens.terms(prompt[:600])))):
        return WEIGHTS.quote_in_the_middle
    if telling < 3:
        return WEIGHTS.quote_two_words
    return WEIGHTS.quote_question if is_question else WEIGHTS.quote_request


def _is_short(match: Match) -> bool:
    return sum(map(len, match.exchange.contents.texts)) <= _SHORT_EXCHANGE


def _with_later_talk(reader: Reader, ranking: ExchangeRanking, close: list[Match], matches: list[Match]) -> list[Match]:
    """The close matches, with what later talk says of their matter, lest what was overruled stand alone."""
    best = close[0]
    matters = last_word.Matters(reader, matches)
    later = [one for match in close for one in matters.later(match.exchange)[:1]]
    after = [match for match in matches if match.exchange.order > best.exchange.order and _is_short(match)]
    # Among few words, one rare one in common is a sign; and a reply seldom names its topic again.
    later += [one for one in after if _is_short(best) and ranking.shares_rare_word(one.exchange, best.exchange)]
    later += [one for one in after if last_word.follows(one.exchange, best.exchange) and any(one.words)]
    return list({match.exchange: match for match in [best, *later[: WEIGHTS.quote_later], *close[1:]]}.values())


def on_prompt(moment: Moment, gate: Gate, prompt: str, since: int | None, room: int) -> Offer:
    """From other conversations, and no earlier than `since`."""
    asked = query.parse(prompt, times.moment(gate.space.clock(), gate.space.zone).toordinal(), moment.scopes)
    if (needed := _needed(moment, prompt, asked)) is None or room < _FRAMING + _LEAST_ROOM:
        return Offer(TITLE, [], "")
    reader = Reader(gate)
    ranking = ExchangeRanking(reader, Filter(since=since), asked, without=moment.own_files(gate))
    found = ranking.matches(WEIGHTS.exchanges_read, further=ranking.widened(WEIGHTS.quote_later))
    matches = [match for match in found if match.exchange.at >= (since or 0)]
    closeness = [_closeness(ranking, asked, match) for match in matches[: WEIGHTS.quote_among]]
    if max(closeness, default=0.0) < needed:
        return Offer(TITLE, [], "")
    close = [match for match, value in zip(matches, closeness, strict=False) if value >= needed * WEIGHTS.quote_second]
    del close[WEIGHTS.quote_close :]
    fresh = [match for match in _with_later_talk(reader, ranking, close, matches) if not _is_known(moment, match)]
    texts = excerpts.pick(reader, [match.lines for match in fresh], room - _FRAMING, whole=True)
    shown = sorted(
        ((match.exchange, text) for match, text in zip(fresh, texts, strict=True) if text), key=lambda one: one[0].order
    )
    bullets = [Bullet(f"[{one.id}] ({moment.day(one.at)})", text, id=one.id) for one, text in reversed(shown)]
    words = ", ".join(asked.words.get(term, term) for term in _own_terms(close[0])[:8])
    return Offer(TITLE, bullets, f"an earlier conversation has the prompt's words together: {words}")


def _is_known(moment: Moment, match: Match) -> bool:
    lines = match.exchange.said_by(match.exchange.answer) or match.exchange.lines
    return moment.shown.gave(match.exchange.id) or moment.shown.has_words(max((line.text for line in lines), key=len))
