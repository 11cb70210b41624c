"""Questions that name no topic, only a time or a state: "what did we do last time", "what is still open"."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from memkraft.text import tokens

_TO_DO = tokens.content_terms("todo todos to-dos to-do")
_OPEN = _TO_DO | tokens.content_terms(
    "open pending unfinished outstanding remaining left ongoing progress blocked stuck next"
)
_DONE = tokens.content_terms("finished completed shipped closed accomplished")
_RECENT = tokens.content_terms(
    "last latest recent recently lately new newest previous previously earlier stop leave off"
)
_ACTIVITY = tokens.content_terms(
    "happen change work talk discuss go going say save time session conversation chat thing stuff task item step "
    "still yet currently now far need anything everything show list tell give remind summarize catch us status stand "
    "update make get please continue pick else"
)
_KINDS = {
    term: kind
    for kind, words in {
        "decision": "decision decide",
        "lesson": "lesson learn",
        "preference": "preference prefer",
    }.items()
    for term in tokens.content_terms(words)
}
# Korean, Chinese and Japanese have no spaces to go by, so these are the starts of words, with English for each.
_UNSPACED = {
    "recent": "최근|요즘|지난번|저번|마지막|어디까지|最近|上次|前回",
    "open": "남은|남았|남아|미완료|안 끝|진행 ?중|할 ?일|还没|未完成|剩下|待办|残って|残り|未完了",
    "decide": "결정|决定|決定|決め",
    "what work": "뭐|뭘|무엇|무슨|어떤|바뀌|바뀐|변경|작업|했|한 ?일|일|있|우리|아직"
    "|什么|还|变化|做|我们|有|的|了|任务|工作|何|変わ|変更|作業|タスク",
}


class Intent(NamedTuple):
    tasks: str | None  # "active" or "completed", if it asks for tasks alone
    kinds: tuple[str, ...]  # of memories, if it asks for those alone


def _in_english(text: str) -> str:
    for english, starts in _UNSPACED.items():
        text = re.sub(f"(?:{starts})[가-힣ぁ-ん]*", f" {english} ", text)
    # What remains of a particle, once the period before it has been taken out.
    return re.sub(r"(?<!\S)(?:에는?|엔|은|는|동안|[ぁ-ん]+)(?![가-힣])", " ", text)


def _plainly(text: str, scopes: Iterable[str]) -> str:
    """A phrase such as "in shop" names no topic, where that is the project being searched."""
    for scope in (scope for scope in scopes if scope in text):
        text = re.sub(rf"(?:^|\b(?:in|on|for) ){re.escape(scope)}(?![\w-])", " ", text).strip()
    return text if text.isascii() else _in_english(text)


def read(rest: str, scopes: Iterable[str], *, names_period: bool) -> Intent | None:
    """`rest` is the query in lower case, without the words of its period. None if it has a topic."""
    rest = _plainly(rest, scopes)
    words = tokens.terms(rest)
    terms = tokens.content_terms(rest)
    if terms - _OPEN - _DONE - _RECENT - _ACTIVITY - _KINDS.keys():
        return None
    # A word or two alone, such as "open" or "last name", is something to look for.
    is_question = not {"what", "whats", "which", "where", "anything"}.isdisjoint(words)
    kinds = tuple(sorted({_KINDS[term] for term in terms & _KINDS.keys()}))
    recent = names_period or not terms.isdisjoint(_RECENT)
    is_about_work = (recent and kinds) or ((recent or terms & _OPEN) and terms & _ACTIVITY)
    if not (is_question or "task" in terms or is_about_work or terms & _TO_DO or len(terms & (_OPEN | _RECENT)) > 1):
        return None
    if kinds:
        return Intent(None, kinds)
    if terms & _OPEN and "off" not in terms:
        return Intent("active", ())
    about_us = not {"we", "i"}.isdisjoint(words)
    if terms & _DONE or ("done" in words and not about_us):
        is_negated = not {"not", "isnt", "didnt"}.isdisjoint(words)
        return Intent("active" if is_negated else "completed", ())
    # "Where do we save sessions" asks how things are done, not what was done.
    asks_habit = not {("do", "we"), ("do", "i")}.isdisjoint(pairwise(words)) and "stand" not in terms
    return Intent(None, ()) if recent or (about_us and not asks_habit) else None
