"""What the user should not have to say again: standing rules, reasons for refusals, and what they said twice."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from memkraft import limits
from memkraft.errors import quoted
from memkraft.formats import remarks
from memkraft.index.rows import PROSE, Filter, Remark, Role, Row, Shelf
from memkraft.services.core import marks
from memkraft.services.core.gate import Gate
from memkraft.text import tokens

if TYPE_CHECKING:
    from memkraft.services.core.transaction import Transaction

_RULES_READ = 300
_REMARKS_READ = 1000
# Dice's coefficient, from which two remarks say the same.
_SAME_INSTRUCTION = 0.55
_SAME_STATEMENT = 0.7
_COVERED = 0.6  # of a rule's words, in a memory or in a later remark
_FILLER = tokens.content_terms(
    "please ok okay yeah yes lets let maybe now always never ever remember stop actually instead anymore longer "
    "future sense forward going prefer sure thanks really again told said fine rule rather like good great"
)
# Everyone asks for these in every conversation, and nobody means them as a rule.
_CHORES = tokens.content_terms(
    "commit push pull pr branch merge rebase main lint linting format test tests build review summary summarize plan "
    "implement continue proceed ahead description readme doc docs changelog release tag issue comment repo ci pass "
    "explain investigate failing failure bug broken everything done"
)
_NEGATED = r"(?i)\b(?:no|not|never|stop|avoid|without|\w+n['’]t|dont)\b|말|마\b|不|ない"
_CHANGE_OF_MIND = (
    r"(?i)\b(?:instead|any ?more|no longer|actually|after all|switch\w*|chang\w+ (?:of|my|in)|(?:go|going|moved?) back"
    r"|forget|scratch|ignore|(?:is|it['’]?s|are) (?:fine|ok|okay)|you (?:can|may)|from now on|going forward|now)\b"
)


class Rule(NamedTuple):
    remark: Remark  # the last time that it was said
    row: Row
    conversations: int  # in how many it was said
    exchanges: frozenset[str]  # all those in which it was said


class _Said:
    def __init__(self, remark: Remark, row: Row, is_rule: bool) -> None:
        self.remark = remark
        self.row = row
        self.is_rule = is_rule
        self.conversation = row.details["id"]
        self.words = tokens.content_terms(remark.text) - _FILLER
        self.is_negated = bool(re.search(_NEGATED, remark.text))

    @cached_property
    def is_lasting(self) -> bool:
        opens = self.remark.at == self.row.details["started"]
        return self.is_rule or remarks.is_lasting(self.remark.text, opens_conversation=opens)

    @cached_property
    def instructions(self) -> list[set[str]]:
        is_task = self.remark.at == self.row.details["started"] and not self.is_lasting
        clauses = remarks.instructions(self.remark.text)
        clauses = [clause for clause in clauses if not (is_task and self.remark.text.startswith(clause))]
        found = [tokens.content_terms(clause) - _FILLER for clause in clauses]
        return [self.words, *found] if self.is_rule or (found and self.is_lasting) else found

    def says_the_same(self, other: _Said) -> bool:
        """Two statements must be closer than two instructions, since chat repeats itself by chance."""
        is_close = tokens.overlap(self.words, other.words) >= _SAME_STATEMENT
        if is_close and len(_telling(self.words & other.words)) > 1 and self.is_lasting and other.is_lasting:
            return True
        return any(
            len(both := ours & theirs) > 1 and _telling(both) and tokens.overlap(ours, theirs) >= _SAME_INSTRUCTION
            for ours in self.instructions
            for theirs in other.instructions
        )

    def reverses(self, earlier: _Said) -> bool:
        """It returns to the same matter, and has turned the negation or says that something has changed."""
        if self.remark.at <= earlier.remark.at:
            return False
        matter = _telling(earlier.words) or earlier.words
        shared = len(matter & self.words) / (len(matter) or 1)
        is_change = bool(re.search(_CHANGE_OF_MIND, self.remark.text))
        if self.is_negated != earlier.is_negated:
            return shared >= (_COVERED / 2 if is_change else _COVERED) and (
                is_change or self.is_rule or self.says_the_same(earlier)
            )
        is_restated = earlier.words <= self.words and not is_change
        return (
            shared >= _COVERED / 2
            and (is_change or self.is_rule)
            and not is_restated
            and not self.words <= earlier.words
        )


def _telling(words: set[str]) -> set[str]:
    return words - _CHORES - tokens.everyday_terms()


def is_covered(gate: Gate, text: str) -> bool:
    """Whether a current memory or note says as much in one passage, and would so be shown or found."""
    words = tokens.content_terms(text) - _FILLER
    needed = len(words) * _COVERED
    holders = Counter(number for word in words for number in gate.terms.postings(word, (Shelf.KNOWLEDGE,)).numbers)
    likely = [number for number, count in holders.most_common(200) if count >= needed]
    rows = gate.rows(Filter(PROSE, numbers=likely, other_than=("change",)), limit=20)
    return any(
        len(words.intersection(line.split())) >= needed and _telling(words) & set(line.split())
        for contents in gate.contents(rows).values()
        for line in contents.term_lines
    )


def standing(gate: Gate, limit: int) -> list[Rule]:
    """Those said most often first, then rules before reasons, then the newest."""
    said = [_Said(*found, is_rule=True) for found in gate.remarks(Role.RULE, _RULES_READ)]
    said += [_Said(*found, is_rule=False) for found in gate.remarks(Role.REMARK, _REMARKS_READ)]
    said.sort(key=lambda one: -one.remark.at)
    by_word: defaultdict[tuple[str | None, str], list[_Said]] = defaultdict(list)
    for one in said:
        for word in _telling(one.words) or (one.words if one.is_rule else ()):
            by_word[one.row.scope, word].append(one)
    found = []
    grouped: set[_Said] = set()
    for one in said:
        if one in grouped:
            continue
        near = {other for word in one.words for other in by_word[one.row.scope, word][:50]} - grouped - {one}
        alike = (other for other in near if other.is_negated == one.is_negated and len(one.words & other.words) > 1)
        same = [one, *(other for other in alike if one.says_the_same(other) and not one.reverses(other))]
        grouped.update(same)
        conversations = len({other.conversation for other in same})
        best = max(same, key=lambda other: (other.is_rule, other.remark.at))
        later = (other for word in one.words for other in by_word[one.row.scope, word])
        if (conversations > 1 or best.is_rule) and not any(other.reverses(one) for other in later):
            found.append(Rule(best.remark, best.row, conversations, frozenset(other.remark.exchange for other in same)))
    found.sort(key=lambda rule: (-min(rule.conversations, 3), bool(rule.remark.refused), -rule.remark.at))
    dismissed = marks.listed(gate.space, marks.DISMISSED)
    kept: list[Rule] = []
    for rule in found:
        if len(kept) < limit and rule.exchanges.isdisjoint(dismissed) and not is_covered(gate, rule.remark.text):
            kept.append(rule)
    return kept


def dismiss(tx: Transaction, exchange_id: object) -> None:
    """No brief quotes what the user said in that exchange again, nor the same said elsewhere."""
    if not (name := tx.locate(exchange_id, "id").exchange):
        raise limits.refusal(
            "id", f"cannot be {quoted(exchange_id)}; pass the id that the brief gives, such as t-0123456789."
        )
    marks.put(tx, marks.DISMISSED, name, {})
