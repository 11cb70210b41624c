"""What the user should not have to say again: standing rules, reasons for refusals, and what they said twice."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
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
_COMPARED = 50  # for each word of a remark, the newest others that have it
# Dice's coefficient, from which two remarks say the same.
_SAME_INSTRUCTION = 0.55
_SAME_STATEMENT = 0.7
_SAME_PATTERN = 0.5  # as of "deploy on Tuesdays" and "deploy on Fridays"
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
_LIGHT_VERBS = tokens.content_terms("use using write need want")
_VERBS_OF_USE = tokens.content_terms("use add put include")  # in a rule, these mean much the same
_MANNERS = tokens.content_terms(remarks.MANNERS)
_NEGATED = r"(?i)\b(?:no|not|never|stop|avoid|without|instead of|rather than|\w+n['’]t|dont)\b|말|마\b|不|ない"
_CLAUSE_END = r"[,;:.!—–](?: |$)|\n| - | (?=(?:without|unless|but|because) )"
_CHANGE_OF_MIND = (
    r"(?i)\b(?:any ?more|no longer|after all|switch(?:ed|ing)(?! branch)|switch(?: back| over| away)? (?:from|to)"
    r"|chang\w+ (?:of|my|in)|(?:go|going|moved?) back|forget|scratch|ignore .*rule)\b"
)
_WAIVER = r"(?i)\b(?:don['’]?t|do not|no) (?:need|have) to\b"
_REMINDER = r"(?i)\b(?:don['’]?t|do not|never) forget\b"  # it neither denies nor changes anything
# One can run or add two things, so a rule to do so with a second leaves the first in force.
_ADDITIVE = r"(?i)\b(?:add|include|run|update|check|test|(?<!now on )write|document|mention)\b(?!.*\binstead\b)"
_VERB_OF_RULE = r"(?i)\b(?:always|never|don['’]?t|do not) (\w+)"
_BINDING = r"(?i)\b(?:always|must|should|only|prefer\w*|requir\w+|forbid\w*|ban\w*|rule)\b"
# The choice with which a rule ends, as in "run tests with jest".
_CHOICE = r"(?i)(.*) (with|in|on|via|against|as|using) \S+$"
# Of each of these, a project uses one.
_RIVALS = tuple(
    map(tokens.content_terms, ["npm pnpm yarn bun", "pip uv poetry pipenv conda", "jest vitest mocha", "tabs spaces"])
)
_COMPLAINT = r"(?i)\b(?:you (?:\w+ed|keep|did)|still|fail\w+|broken?)\b"
# Everyday requests have these words too, so they count only where the remark also differs from the rule.
_MAY_BE_CHANGE = r"(?i)\b(?:instead|actually|(?:is|it['’]?s|are) (?:fine|ok|okay)|you (?:can|may)|now)\b"


class Rule(NamedTuple):
    remark: Remark  # the last time that it was said
    conversations: int  # in how many it was said
    exchanges: frozenset[str]  # all those in which it was said


class _Statement:
    """The words of a text, and which of them it negates."""

    def __init__(self, text: str) -> None:
        self._text = re.sub(_REMINDER, "remember", text)
        self.words = tokens.content_terms(self._text) - _FILLER

    @cached_property
    def _denied(self) -> list[str]:
        """Of each clause with a negation, the text after it. Korean and Japanese put it last, so there all."""
        clauses = re.split(_CLAUSE_END, self._text)
        negations = filter(None, (re.search(_NEGATED, clause) for clause in clauses))
        return [one.string[one.end() :] if one[0][0].isascii() else one.string for one in negations]

    @cached_property
    def denials(self) -> list[set[str]]:
        return [tokens.content_terms(text) - _FILLER for text in self._denied]

    @cached_property
    def _object(self) -> set[str]:
        """What it says to run, add or the like; empty if it has no such verb."""
        verb = re.search(_ADDITIVE, self._text)
        return _first_word(self._text[verb.end() :]) if verb else set()

    @property
    def is_ban(self) -> bool:
        return bool(self.denials) and not _telling(self.words.difference(*self.denials))

    def _denies(self, other: _Statement) -> bool:
        """The first denied word must be among those shared: "never log X" agrees with "validate X"."""
        affirmed = other.words.difference(*other.denials)
        done = affirmed | _VERBS_OF_USE if affirmed & _VERBS_OF_USE else affirmed
        return any(
            _share(denied, affirmed) >= _COVERED and (_first_word(text) <= done or not text.isascii())
            for text, denied in zip(self._denied, self.denials, strict=True)
        )

    def adds_to(self, other: _Statement) -> bool:
        return not (self._object <= other.words or other._object <= self.words)

    def is_only_about(self, rule: _Statement) -> bool:
        """Whether it binds nobody, and lacks the rule's verb. It may share the rule's subject, but is no such rule."""
        verb = re.search(_VERB_OF_RULE, rule._text)
        lacks_verb = verb and not _first_word(verb[1]) <= self.words
        return bool(lacks_verb) and not (self.denials or re.search(_BINDING, self._text))

    def contradicts(self, other: _Statement) -> bool:
        return self._denies(other) or other._denies(self)


class _Said(_Statement):
    def __init__(self, remark: Remark, row: Row, is_rule: bool) -> None:
        super().__init__(remark.text)
        self.remark = remark
        self.row = row
        self.is_rule = is_rule
        self.conversation = row.details["id"]
        self._is_opening = remark.at == row.details["started"]

    @cached_property
    def setting(self) -> str:
        """What a rule makes a choice for; "" if it makes none. A later rule for the same setting replaces it."""
        if not self.is_rule or self.denials:
            return ""
        if rivals := next((rivals for rivals in _RIVALS if len(rivals & self.words) == 1), None):
            return " ".join(sorted(self.words | rivals))
        found = re.match(_CHOICE, self.remark.text)
        words = tokens.content_terms(found[1]) - _FILLER if found else set()
        return " ".join([*sorted(words), found[2].lower()]) if found and len(words) > 1 else ""

    @cached_property
    def is_lasting(self) -> bool:
        return self.is_rule or remarks.is_lasting(self.remark.text, opens_conversation=self._is_opening)

    @cached_property
    def instructions(self) -> list[set[str]]:
        """The words of each clause that tells the agent how to work. A conversation's opening task is none."""
        is_task = self._is_opening and not self.is_lasting
        clauses = remarks.instructions(self.remark.text)
        clauses = [clause for clause in clauses if not (is_task and self.remark.text.startswith(clause))]
        found = [tokens.content_terms(clause) - _FILLER for clause in clauses]
        return [self.words, *found] if self.is_rule or (found and self.is_lasting) else found

    def says_the_same(self, other: _Said) -> bool:
        """Two statements must be closer than two instructions, since chat repeats itself by chance."""
        is_close = tokens.overlap(self.words, other.words) >= _SAME_STATEMENT
        shared = _telling(self.words & other.words)
        if is_close and (len(shared) > 1 or shared & _MANNERS) and self.is_lasting and other.is_lasting:
            return True
        return any(
            len(both := ours & theirs) > 1 and _telling(both) and tokens.overlap(ours, theirs) >= _SAME_INSTRUCTION
            for ours in self.instructions
            for theirs in other.instructions
        )

    def repeats(self, other: _Said) -> bool:
        if len(self.words & other.words) < 2 or bool(self.denials) != bool(other.denials) or self.adds_to(other):
            return False
        return self.says_the_same(other) and not self.reverses(other)

    def reverses(self, earlier: _Said) -> bool:
        """It contradicts the earlier one, or puts another thing in its place, or announces a change of mind on it."""
        if self.remark.at <= earlier.remark.at:
            return False
        if self.setting and self.setting == earlier.setting:
            return self.words != earlier.words
        if (shared := _share(earlier.words, self.words)) < _COVERED / 2:
            return False
        is_change = bool(re.search(_CHANGE_OF_MIND, self._text))
        if not (is_change or self.is_rule) and re.search(_COMPLAINT, self.remark.text):
            return False
        may_be_change = is_change or self.is_rule or bool(re.search(_MAY_BE_CHANGE, self.remark.text))
        if self.contradicts(earlier):
            return may_be_change or bool(re.search(_WAIVER, self._text)) or self.says_the_same(earlier)
        if self.words <= earlier.words:
            return False
        is_alike = shared < 1 and tokens.overlap(self.words, earlier.words) >= _SAME_PATTERN
        is_swap = is_alike and not re.search(_ADDITIVE, self._text)
        return is_change or (may_be_change and is_swap and not (self.is_ban or earlier.is_ban))


def _first_word(text: str) -> set[str]:
    """The terms of the first word that says something; none if no word does."""
    return next(filter(None, (tokens.content_terms(word) - _FILLER - _LIGHT_VERBS for word in text.split())), set())


def _telling(words: set[str]) -> set[str]:
    return (words - _CHORES - tokens.everyday_terms()) | (words & _MANNERS)


def _share(words: set[str], within: set[str]) -> float:
    """How much of the telling `words`, or of all if none is telling, is `within` the others."""
    matter = _telling(words) or words
    return len(matter & within) / (len(matter) or 1)


def is_covered(gate: Gate, text: str, said_at: int) -> bool:
    """Whether a current memory or note says as much in one passage.

    One that is older than the rule must agree with all of it, since the rule may be what changes it.
    """
    rule = _Statement(text)
    needed = len(rule.words) * _COVERED
    postings = (gate.terms.postings(word, (Shelf.KNOWLEDGE,)) for word in rule.words)
    holders = Counter(number for found in postings for number in found.numbers)
    likely = [number for number, count in holders.most_common(200) if count >= needed]
    rows = {row.number: row for row in gate.rows(Filter(PROSE, numbers=likely, other_than=("change",)), limit=20)}
    for number, contents in gate.contents(rows.values()).items():
        is_newer = gate.space.updated(rows[number]) >= said_at
        for passage, terms in zip(contents.texts, contents.term_lines, strict=True):
            shared = rule.words.intersection(terms.split())
            share = _share(rule.words, shared)
            if len(shared) < needed or not share:
                continue
            stated = _Statement(passage)
            if not stated.is_only_about(rule) and (is_newer or (share == 1 and not rule.contradicts(stated))):
                return True
    return False


def _unreversed(said: list[_Said]) -> Iterator[Rule]:
    """`said` is the newest first. Remarks that say the same make one rule."""
    by_word: defaultdict[tuple[str | None, str], list[_Said]] = defaultdict(list)
    for one in said:
        may_overrule = one.is_rule or re.search(_MAY_BE_CHANGE, one.remark.text)
        for word in filter(None, [one.setting, *(_telling(one.words) or (one.words if may_overrule else ()))]):
            by_word[one.row.scope, word].append(one)
    grouped: set[_Said] = set()
    for one in said:
        if one in grouped:
            continue
        sharing = [by_word[one.row.scope, word] for word in (one.setting, *one.words)]
        near = {other for others in sharing for other in others[:_COMPARED]} - grouped - {one}
        same = [one, *filter(one.repeats, near)]
        grouped.update(same)
        conversations = len({other.conversation for other in same})
        best = max(same, key=lambda other: (other.is_rule, other.remark.at))
        is_standing = conversations > 1 or best.is_rule
        if is_standing and not any(other.reverses(one) for others in sharing for other in others):
            yield Rule(best.remark, conversations, frozenset(other.remark.exchange for other in same))


def _all_said(gate: Gate) -> list[_Said]:
    """The newest first."""
    said = [_Said(*found, is_rule=True) for found in gate.remarks(Role.RULE, _RULES_READ)]
    said += [_Said(*found, is_rule=False) for found in gate.remarks(Role.REMARK, _REMARKS_READ)]
    return sorted(said, key=lambda one: -one.remark.at)


def has_reversed_rule(gate: Gate, excerpts: dict[str, str]) -> bool:
    """Whether the excerpts, which go by exchange, show a rule and leave out its reversal."""
    stated = (_Said(*found, is_rule=True) for found in gate.remarks(Role.RULE, _RULES_READ))
    shown = [rule for rule in stated if rule.remark.text in excerpts.get(rule.remark.exchange, "")]
    said = _all_said(gate) if shown else []
    reversals = (
        {one.remark.exchange for one in said if one.row.scope == rule.row.scope and one.reverses(rule)}
        for rule in shown
    )
    return any(exchanges and exchanges.isdisjoint(excerpts) for exchanges in reversals)


def standing(gate: Gate, limit: int) -> list[Rule]:
    """Those said most often first, then rules before reasons, then the newest."""
    said = _all_said(gate)
    dismissed = marks.listed(gate.space, marks.DISMISSED)
    found = [rule for rule in _unreversed(said) if rule.exchanges.isdisjoint(dismissed)]
    found.sort(key=lambda rule: (-min(rule.conversations, 3), bool(rule.remark.refused), -rule.remark.at))
    unsaved = (rule for rule in found if not is_covered(gate, rule.remark.text, rule.remark.at))
    return list(islice(unsaved, limit))


def dismiss(tx: Transaction, exchange_id: object) -> None:
    """No brief quotes what the user said in that exchange again, nor the same said elsewhere."""
    if not (name := tx.locate(exchange_id, "id").exchange):
        raise limits.refusal(
            "id", f"cannot be {quoted(exchange_id)}; pass the id that the brief gives, such as t-0123456789."
        )
    marks.put(tx, marks.DISMISSED, name, {})
