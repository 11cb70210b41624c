"""The second stage of a search: how a passage scores, one method for each signal."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

from memkraft.formats import markdown, names, times
from memkraft.index.contents import Contents
from memkraft.index.rows import Row
from memkraft.services.retrieval.candidates import Candidates
from memkraft.services.retrieval.matches import Matches
from memkraft.services.retrieval.query import Query
from memkraft.services.retrieval.weights import WEIGHTS
from memkraft.text import periods, tokens

_ASKER = {"user", "me", "human"}
_TIME_WORDS = tokens.content_terms(
    "yesterday today tomorrow ago last next since recently weekend week month year "
    "monday tuesday wednesday thursday friday saturday sunday"
)


class Parts(NamedTuple):
    """What a passage's score is the sum of."""

    words: float
    related: float
    phrase: float
    sentence: float
    neighbours: float
    heading: float
    label: float
    date: float
    name: float
    file: float


class Scored(NamedTuple):
    """Passage `at` of a file. Its score is `sum(parts) * form`."""

    score: float
    at: int
    parts: Parts
    form: float


class Signals:
    def __init__(self, query: Query, candidates: Candidates) -> None:
        self._query = query
        self._candidates = candidates
        self.weights = candidates.weights
        # A pair of characters counts double: several of them restate as much as a line of English does.
        self._is_long = sum(1 + tokens.is_cjk(term) for term in query.weights) >= WEIGHTS.long_query_terms
        self._named_speakers = self.weights.keys() | (_ASKER if query.personal else set())
        self._phrases = [
            (f" {first} {second} ", WEIGHTS.phrase * min(self.weights[first], self.weights[second]))
            for first, second in query.pairs
            if first in self.weights and second in self.weights
        ]

    def passages(self, row: Row, contents: Contents, showable: list[bool] | None) -> list[Scored]:
        """The file's matching passages, best first. Those that are not `showable` are left out."""
        file = Matches(contents, showable)
        for term, weight in self.weights.items():
            file.add(term, weight, self._candidates.passage_length)
        for term, stand_ins in self._candidates.stand_ins.items():
            file.add_stand_ins(term, stand_ins, self._candidates.passage_length)
        name = self._name(file, row)
        whole_file = WEIGHTS.file * self._candidates.by_words(row.number)
        phrases = [phrase for phrase in self._phrases if contents.has_terms(phrase[0])]
        headings = [-1, *(at for at, role in enumerate(file.roles) if role.isdigit())]
        found = []
        for at in self._worth_showing(file):
            by_named_speaker = not self._named_speakers.isdisjoint(file.speakers.get(at, ()))
            parts = Parts(
                words=file.own.get(at, 0.0),
                related=file.related.get(at, 0.0) + WEIGHTS.name * file.stand_ins_in_name,
                phrase=sum([gain for terms, gain in phrases if terms in file.lines[at]]),
                sentence=self._sentence(file.lines[at]) if self._is_long else 0.0,
                neighbours=file.near.get(at, 0.0),
                heading=self._heading(file, at, headings),
                label=self._label(file, at, by_named_speaker),
                date=self._date(row, file.texts[at]) if self._query.period else 0.0,
                name=name,
                file=whole_file,
            )
            form = self._form(file, at, by_named_speaker)
            found.append(Scored(sum(parts) * form, at, parts, form))
        found.sort(key=lambda item: -item.score)
        if showable:  # each fact or key stands alone
            return found
        crowded = ((item, place**-WEIGHTS.crowding) for place, item in enumerate(found, 1))
        return [Scored(item.score * less, item.at, item.parts, item.form * less) for item, less in crowded]

    def feedback(self, files: list[tuple[Row, Contents, list[Scored]]]) -> Feedback:
        """From the first files that were scored. A long query or a single word needs no other wordings."""
        is_wanted = not self._is_long and len(self._query.weights) > 1 and not self._candidates.common
        most = WEIGHTS.feedback_passages if is_wanted else 0
        best = sorted(
            (-item.score, row.path, item.at, contents.term_lines[item.at])
            for row, contents, scored in files
            for item in scored[:most]
        )
        pool = {row.number: contents for row, contents, _ in files}
        return Feedback([(-negated, line) for negated, _, _, line in best[:most]], pool, self.weights)

    def _worth_showing(self, file: Matches) -> list[int]:
        """The passages that match, or that answer a matching question or heading."""
        named = file.in_name or file.stand_ins_in_name
        shown = {*file.own, *file.related}
        if file.showable:  # an entity's name stands for each of its facts
            return [at for at, may_show in enumerate(file.showable) if may_show and (named or at in shown)]
        for at in file.own:
            if file.roles[at + 1 : at + 2] == markdown.PROSE and (file.roles[at].isdigit() or file.is_question(at)):
                shown.add(at + 1)
        for at, speaker in file.speakers.items():
            if not self.weights.keys().isdisjoint(speaker):
                shown.add(at)
        opening = file.roles.find(markdown.PROSE)
        if not shown or (named and opening >= 0 and all(file.roles[at] != markdown.PROSE for at in shown)):
            shown.add(max(opening, 0))  # a match by name or date shows the opening
        return sorted(shown)

    def _name(self, file: Matches, row: Row) -> float:
        score = WEIGHTS.name * file.in_name
        if file.in_name <= 0.99 * sum(self.weights.values()):
            return score
        is_query = tokens.content_terms(names.stem(row.path)) == self._query.weights.keys()
        return score * (WEIGHTS.name_is_query if is_query else WEIGHTS.name_holds_query)

    def _sentence(self, line: str) -> float:
        sentences = (self.weights.keys() & sentence.split() for sentence in line.split(tokens.SENTENCE_END))
        return WEIGHTS.sentence * max(math.fsum(map(self.weights.__getitem__, terms)) for terms in sentences)

    def _heading(self, file: Matches, at: int, headings: list[int]) -> float:
        if file.roles[at] != markdown.PROSE:
            return 0.0
        return WEIGHTS.heading * file.own.get(headings[bisect_left(headings, at) - 1], 0.0)

    def _label(self, file: Matches, at: int, by_named_speaker: bool) -> float:
        return WEIGHTS.label * (by_named_speaker or not self.weights.keys().isdisjoint(file.labels.get(at, ())))

    def _date(self, row: Row, text: str) -> float:
        """How near the day a passage was written, or a day it speaks of, is to the query's period."""
        first, last = self._query.period or (0, 0)
        distance = max(row.day - last, first - row.day, 0) if row.day else math.inf
        written_near = max(1 - distance / (WEIGHTS.date_slack_days * 2), 0)
        today = row.day or times.moment(row.modified).toordinal()
        widest = max(WEIGHTS.mentioned_days, last - first + 2)
        speaks_of_it = any(a <= last and b >= first and b - a < widest for a, b in periods.mentioned(text, today))
        return WEIGHTS.date * (written_near + WEIGHTS.mentioned_date * speaks_of_it)

    def _form(self, file: Matches, at: int, by_named_speaker: bool) -> float:
        form = WEIGHTS.of_role(file.roles[at])
        if by_named_speaker:
            form *= WEIGHTS.speaker_factor
        if file.is_question(at):
            form *= WEIGHTS.question_factor
        if self._query.asks_time and not _TIME_WORDS.isdisjoint(file.lines[at].split()):
            form *= WEIGHTS.tells_time_factor
        return form


class Feedback:
    """Words that the best passages share. A file that has them too is likely about the same thing."""

    def __init__(self, best: list[tuple[float, str]], pool: dict[int, Contents], asked: Collection[str]) -> None:
        """`best` are the score and term line of the best passages in the `pool`. With none, nothing is added."""
        counts = Counter(chain.from_iterable(set(line.split()) for _, line in best))
        shared = {term for term, count in counts.items() if count > 1}.difference(asked)
        self._shared_terms = {
            number: list(filter(shared.__contains__, contents.all_terms()))
            for number, contents in pool.items()
            if shared
        }
        holders = Counter(chain.from_iterable(map(set, self._shared_terms.values())))
        worth = {term: counts[term] * math.log((len(pool) + 1) / n) for term, n in holders.items() if n > 1}
        chosen = sorted(worth, key=lambda term: (-worth[term], term))[: WEIGHTS.feedback_terms]
        total = sum(worth[term] for term in chosen)
        self._worth = {term: WEIGHTS.feedback * best[0][0] * worth[term] / total for term in chosen}

    def of(self, number: int, contents: Contents) -> float:
        if not self._worth:
            return 0.0
        terms = self._shared_terms[number] if number in self._shared_terms else contents.all_terms()
        counts = Counter(filter(self._worth.__contains__, terms))
        return math.fsum([self._worth[term] * count / (count + WEIGHTS.saturation) for term, count in counts.items()])
