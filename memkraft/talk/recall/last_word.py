"""Which later exchanges take up the matter of an earlier one. The last word on a matter is shown first."""

import heapq
import math

from memkraft.index.rows import Filter, Shelf
from memkraft.search import query
from memkraft.search.weights import WEIGHTS, rarity
from memkraft.talk.recall import odds
from memkraft.talk.recall.exchanges import Exchange, Reader
from memkraft.talk.recall.matches import ExchangeRanking, Match
from memkraft.text import tokens

Placed = tuple[Match, list[Match]]  # with those that take up its matter, the latest first


def _telling_text(lines: odds.Weighed) -> str:
    places = heapq.nlargest(WEIGHTS.matter_lines, range(len(lines.worth)), key=lines.worth.__getitem__)
    return " ".join(line.text for at in places if (line := lines.exchange.lines[at]).verb != "branch")


def follows(exchange: Exchange, earlier: Exchange) -> bool:
    """Whether it comes so soon after that it need not name the topic again."""
    return 0 < exchange.place - earlier.place <= WEIGHTS.follow_ups


class Matters:
    """Compares exchanges by the rare words of their best lines, and by the words of the query that both have."""

    def __init__(self, reader: Reader, matches: list[Match]) -> None:
        self._matches = matches
        self._terms = {match.exchange: tokens.content_terms(_telling_text(match.lines)) for match in matches}
        self._asked = {match.exchange: match.together for match in matches}
        self._has_worked = {match.exchange: match.has_worked for match in matches}
        terms = reader.gate.terms
        holders = terms.frequencies({term for own in self._terms.values() for term in own}, (Shelf.EPISODES,))
        # Among a handful of exchanges, any word that two of them share would pass for common.
        among = terms.totals((Shelf.EPISODES,)).pieces + 50
        self._weights = {term: rarity(count, among) ** 2 for term, count in holders.items()}

    def _weight(self, terms: set[str]) -> float:
        return math.fsum(self._weights.get(term, 0.0) for term in terms)

    def _likeness(self, first: Exchange, second: Exchange) -> float:
        ours = self._terms[first]
        theirs = self._terms[second]
        cosine = self._weight(ours & theirs) / (math.sqrt(self._weight(ours) * self._weight(theirs)) or 1)
        asked = sum(min(share, self._asked[second].get(term, 0.0)) for term, share in self._asked[first].items())
        return cosine + WEIGHTS.matter_asked * asked + (WEIGHTS.matter_nearby if follows(second, first) else 0)

    def _takes_up(self, exchange: Exchange, earlier: Exchange) -> bool:
        """What one project decides overrules nothing in another, nor a command that failed one that worked."""
        if exchange.order <= earlier.order or exchange.row.scope != earlier.row.scope:
            return False
        if self._has_worked[earlier] and self._has_worked[exchange] is False:
            return False
        is_objection = exchange.place == earlier.place + 1 and exchange.objects_to(earlier)
        return is_objection or self._likeness(earlier, exchange) >= WEIGHTS.same_matter

    def later(self, earlier: Exchange) -> list[Match]:
        """Those of the matches that take up its matter, the latest first."""
        found = [match for match in self._matches if self._takes_up(match.exchange, earlier)]
        return sorted(found, key=lambda match: match.exchange.order, reverse=True)


def last_word_first(reader: Reader, matches: list[Match], count: int) -> list[Placed]:
    """The best `count` of the ranked `matches`. A later word comes before an earlier, if it gets a place."""
    if not count:
        return []
    runners_up = matches[count : count + WEIGHTS.later_looked_at]
    near_best = [match for match in runners_up if match.score >= matches[0].score * WEIGHTS.later_score]
    matters = Matters(reader, matches[:count] + near_best)
    half = count // 2
    last_words = [one for match in matches[: min(2, half)] for one in matters.later(match.exchange)[: min(2, half)]]
    added = list({one.exchange: one for one in last_words if one in near_best}.values())[:half]
    chosen = matches[: count - len(added)] + added
    ordered: dict[Exchange, Placed] = {}

    def place(match: Match) -> None:
        later = matters.later(match.exchange)
        for one in later:
            if one in chosen and one.exchange not in ordered:
                place(one)
        ordered.setdefault(match.exchange, (match, later))

    for match in chosen:
        place(match)
    return list(ordered.values())


def later_than(reader: Reader, exchange: Exchange) -> list[Exchange]:
    """Where its project's talk returns to its matter, the latest first."""
    own = odds.weighed(exchange)
    files = Filter(since=exchange.at)
    ranking = ExchangeRanking(reader, files, query.parse(_telling_text(own), 1)._replace(period=None))
    found = ranking.matches(WEIGHTS.exchanges_read)
    if all(match.exchange is not exchange for match in found):
        return []
    return [match.exchange for match in Matters(reader, found).later(exchange)]
