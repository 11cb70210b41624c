"""The standing rules that people stated in conversations. The brief quotes them."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING

from memkraft import limits
from memkraft.core import Gate, marks
from memkraft.errors import quoted
from memkraft.index.rows import PROSE, Filter, Remark, Role, Row, Shelf
from memkraft.markdown import names
from memkraft.text import tokens

if TYPE_CHECKING:
    from memkraft.core import Transaction

_FILES_READ = 60
_SAVED_SHARE = 0.6  # of a rule's words
_FRAMING = "always never ever remember now future going forward prefer please"


def _spelled(text: str) -> str:
    """The text without its case and punctuation."""
    return " ".join(re.findall(r"\w+", names.fold(text)))


def is_saved(gate: Gate, rule: str, said_at: int) -> bool:
    """Whether a memory or note has most of the rule's words. One that is older must have the rule word for word."""
    words = tokens.content_terms(rule) - tokens.content_terms(_FRAMING)
    needed = len(words) * _SAVED_SHARE
    postings = (gate.terms.postings(word, (Shelf.KNOWLEDGE,)) for word in words)
    holders = Counter(number for found in postings for number in found.numbers)
    likely = [number for number, count in holders.most_common(200) if count >= needed]
    rows = {row.number: row for row in gate.rows(Filter(PROSE, numbers=likely, other_than=("change",)), limit=20)}
    for number, contents in gate.contents(rows.values()).items():
        if any(_spelled(rule) in _spelled(text) for text in contents.texts):
            return True
        has_words = any(len(words.intersection(terms.split())) >= needed for terms in contents.term_lines)
        if has_words and gate.space.updated(rows[number]) >= said_at:
            return True
    return False


def unread(gate: Gate, role: Role, limit: int) -> list[Row]:
    """The newest files with a rule or a remedy that no model has read. Of the others, its memories take the place."""
    return [row for row in gate.having(role, limit) if row.details.get("learned", 0) < row.details["turns"]]


def standing(gate: Gate, limit: int, speaker: str | None = None) -> list[Remark]:
    """The rules that nobody has saved or dismissed, newest first. One that was said again word for word comes once."""
    found = (Remark(*rule) for row in unread(gate, Role.RULE, _FILES_READ) for rule in row.details["rules"])
    stated = sorted((rule for rule in found if speaker in (None, rule.speaker)), key=lambda rule: rule.at)
    dismissed = marks.listed(gate.space, marks.DISMISSED) if stated else ()
    unwanted = {_spelled(rule.text) for rule in stated if rule.exchange in dismissed}
    latest = {(rule.speaker, _spelled(rule.text)): rule for rule in stated if _spelled(rule.text) not in unwanted}
    newest_first = sorted(latest.values(), key=lambda rule: -rule.at)
    return list(islice((rule for rule in newest_first if not is_saved(gate, rule.text, rule.at)), limit))


def dismiss(tx: Transaction, exchange_id: object) -> None:
    """Keep the rules of an exchange out of later briefs."""
    if not (name := tx.locate(exchange_id, "id").exchange):
        raise limits.refusal(
            "id", f"cannot be {quoted(exchange_id)}; pass the id that the brief gives, such as t-0123456789."
        )
    marks.put(tx.edit, marks.DISMISSED, {}, name=name)
