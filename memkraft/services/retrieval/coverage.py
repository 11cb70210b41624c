"""How much of a question a passage answers, from 0 to 1. Unlike a score, it compares across rankings."""

from __future__ import annotations

from memkraft.index.rows import Shelf
from memkraft.index.terms import Terms
from memkraft.services.retrieval.query import Query
from memkraft.services.retrieval.ranking import Ranked
from memkraft.services.retrieval.weights import WEIGHTS, rarity
from memkraft.text import tokens


class Coverage:
    def __init__(self, terms: Terms, query: Query, stand_ins: dict[str, dict[str, float]]) -> None:
        holders = terms.frequencies(query.weights, tuple(Shelf))
        files = terms.totals(tuple(Shelf)).files
        # A word that no file has is as much a part of the question as the rarest.
        self._worth = {
            term: weight * rarity(holders.get(term, 1), files + 10) for term, weight in query.weights.items()
        }
        self._topic = query.weights
        self._stand_ins = stand_ins

    def _matches(self, passage: Ranked) -> dict[str, float]:
        """For each term of the question: 1 if the passage has it, otherwise the worth of its best stand-in."""
        terms = passage.contents.name_line + passage.contents.term_lines[passage.at]
        options = {term: {term: 1.0} | self._stand_ins.get(term, {}) for term in self._worth}
        return {
            term: max(worth * (f" {other} " in terms) for other, worth in near.items())
            for term, near in options.items()
        }

    def of(self, passage: Ranked) -> float:
        covered = sum(self._worth[term] * match for term, match in self._matches(passage).items())
        return max(covered / (sum(self._worth.values()) or 1), passage.nearness or 0.0)

    def is_clearly_related(self, passage: Ranked) -> bool:
        """It answers much of a short prompt, or has several words in common with a long one."""
        if (passage.nearness or 0.0) >= WEIGHTS.clear_nearness:
            return True
        matches = self._matches(passage)
        telling = {term: WEIGHTS.everyday_word if term in tokens.everyday_terms() else 1.0 for term in matches}
        words = sum(self._topic[term] * telling[term] * match for term, match in matches.items())
        worth = {term: self._worth[term] * telling[term] for term in matches}
        covered = sum(worth[term] * match for term, match in matches.items()) / (sum(worth.values()) or 1)
        own = set(passage.contents.term_lines[passage.at].split())
        if words >= WEIGHTS.clear_shared_words and max(covered, words / (len(own) or 1)) >= WEIGHTS.clear_share:
            return True
        return words >= WEIGHTS.clear_least_words and covered >= WEIGHTS.clear_coverage
