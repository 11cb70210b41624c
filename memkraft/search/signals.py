"""The second stage of a search: where the terms stand in a file, and what each signal adds to a passage."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from typing import NamedTuple

from memkraft.index.contents import Contents
from memkraft.index.rows import Row
from memkraft.markdown import names, structure
from memkraft.search.candidates import Candidates
from memkraft.search.query import Query
from memkraft.search.weights import WEIGHTS, saturated
from memkraft.text import periods, times, tokens

Label = tuple[str, ...]


class Matches:
    """One file, by passage: `own` is what its own terms score, `related` their stand-ins, and `near` its neighbours."""

    def __init__(self, contents: Contents, showable: list[bool] | None) -> None:
        """Passages that are not `showable` match nothing."""
        self.contents = contents
        self.showable = showable
        self.roles = contents.roles
        self.texts = contents.texts
        self.lines = contents.term_lines
        if showable:
            self.lines = [line if may_show else "" for line, may_show in zip(self.lines, showable, strict=True)]
        self.own: defaultdict[int, float] = defaultdict(float)
        self.near: defaultdict[int, float] = defaultdict(float)
        self.related: defaultdict[int, float] = defaultdict(float)
        self.in_name = self.stand_ins_in_name = 0.0
        self.labels = self._labels() if contents.has_labels() else {}
        self.speakers = self._speakers() if len(self.labels) > 3 else {}

    def _labels(self) -> dict[int, Label]:
        """The terms of each passage's leading `Label:`."""
        found = {}
        for at, text in enumerate(self.texts):
            if (colon := text.find(": ", 0, 40)) > 0 and text.count(" ", 0, colon) < 3 and self.lines[at]:
                found[at] = tuple(tokens.terms(text[:colon]))
        return found

    def _speakers(self) -> dict[int, Label]:
        """In a transcript labels recur, and each stands until the next."""
        counts = Counter(
            label
            for at, label in self.labels.items()
            if self.texts[at][0].isalnum() and self.roles[at] == structure.PROSE
        )
        found = {}
        speaker = None
        for at, role in enumerate(self.roles):
            if counts[self.labels.get(at, ())] > 1:
                speaker = self.labels[at]
            speaker = speaker if role == structure.PROSE else None
            if speaker:
                found[at] = speaker
        return found

    def is_question(self, at: int) -> bool:
        return "?" in self.texts[at][-60:]

    def _gains(self, term: str, weight: float, average_length: float) -> dict[int, float]:
        spaced = f" {term} "
        gains = {}
        for at, line in enumerate(self.lines):
            if spaced in line:
                # Who is speaking is not what is being said.
                is_speaker = term in self.labels.get(at, ()) and term in self.speakers.get(at, ())
                if count := line.count(spaced) - is_speaker:
                    gains[at] = weight * saturated(count, line.count(" ") / average_length)
        return gains

    def add_stand_ins(self, term: str, stand_ins: dict[str, float], average_length: float) -> None:
        """A passage or name without the term itself gains by its best stand-in."""
        present = {other: weight for other, weight in stand_ins.items() if self.contents.has_terms(f" {other} ")}
        spaced = f" {term} "
        name_line = self.contents.name_line
        if present and spaced not in name_line:
            self.stand_ins_in_name += max(weight * (f" {other} " in name_line) for other, weight in present.items())
        best: dict[int, float] = {}
        for other, weight in present.items():
            for at, gain in self._gains(other, weight, average_length).items():
                best[at] = max(gain, best.get(at, 0.0))
        for at, gain in best.items():
            if spaced not in self.lines[at]:
                self.related[at] += gain

    def add(self, term: str, weight: float, average_length: float) -> None:
        if not self.contents.has_terms(f" {term} "):
            return
        self.in_name += weight * (f" {term} " in self.contents.name_line)
        for at, gain in self._gains(term, weight, average_length).items():
            self.own[at] += gain
            if self.roles[at] == structure.PROSE:
                self.near[at + 1] += gain * (WEIGHTS.next_passage + (WEIGHTS.answer if self.is_question(at) else 0))
                self.near[at + 2] += gain * WEIGHTS.second_next_passage
                self.near[at - 1] += gain * WEIGHTS.previous_passage


_ASKER = {"user", "me", "human"}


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
            is_labelled = by_named_speaker or not self.weights.keys().isdisjoint(file.labels.get(at, ()))
            parts = Parts(
                words=file.own.get(at, 0.0),
                related=file.related.get(at, 0.0) + WEIGHTS.name * file.stand_ins_in_name,
                phrase=sum([gain for terms, gain in phrases if terms in file.lines[at]]),
                sentence=self._sentence(file.lines[at]) if self._is_long else 0.0,
                neighbours=file.near.get(at, 0.0),
                heading=self._heading(file, at, headings),
                label=WEIGHTS.label * is_labelled,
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

    def _worth_showing(self, file: Matches) -> list[int]:
        """The passages that match, or that answer a matching question or heading."""
        named = file.in_name or file.stand_ins_in_name
        shown = {*file.own, *file.related}
        if file.showable:  # an entity's name stands for each of its facts
            return [at for at, may_show in enumerate(file.showable) if may_show and (named or at in shown)]
        for at in file.own:
            if file.roles[at + 1 : at + 2] == structure.PROSE and (file.roles[at].isdigit() or file.is_question(at)):
                shown.add(at + 1)
        for at, speaker in file.speakers.items():
            if not self.weights.keys().isdisjoint(speaker):
                shown.add(at)
        opening = file.roles.find(structure.PROSE)
        if not shown or (named and opening >= 0 and all(file.roles[at] != structure.PROSE for at in shown)):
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
        if file.roles[at] != structure.PROSE:
            return 0.0
        return WEIGHTS.heading * file.own.get(headings[bisect_left(headings, at) - 1], 0.0)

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
        tells_time = self._query.asks_time and not tokens.time_terms().isdisjoint(file.lines[at].split())
        if tells_time or (self._query.asks_why and " because " in file.texts[at]):
            form *= WEIGHTS.fits_question_factor
        return form
