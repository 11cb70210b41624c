"""Where a query's terms stand in one file, and who is speaking there."""

from __future__ import annotations

from collections import Counter, defaultdict

from memkraft.formats import markdown
from memkraft.index.contents import Contents
from memkraft.services.retrieval.weights import WEIGHTS, saturated
from memkraft.text import tokens

Label = tuple[str, ...]
_NEIGHBOURS = (
    (1, WEIGHTS.next_passage),
    (2, WEIGHTS.second_next_passage),
    (-1, WEIGHTS.previous_passage),
    (-2, WEIGHTS.second_previous_passage),
)


class Matches:
    """By passage: `own` is what its own terms score, `related` their stand-ins, and `near` its neighbours."""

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
            if self.texts[at][0].isalnum() and self.roles[at] == markdown.PROSE
        )
        found = {}
        speaker = None
        for at, role in enumerate(self.roles):
            if counts[self.labels.get(at, ())] > 1:
                speaker = self.labels[at]
            speaker = speaker if role == markdown.PROSE else None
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
        gains = self._gains(term, weight, average_length)
        for at, gain in gains.items():
            self.own[at] += gain
            if self.roles[at] == markdown.PROSE:
                for step, share in _NEIGHBOURS:
                    share += WEIGHTS.answer * (step == 1 and self.is_question(at))
                    self.near[at + step] += gain * share * (WEIGHTS.repeated_neighbour if at + step in gains else 1)
