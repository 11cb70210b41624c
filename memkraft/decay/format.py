"""`decay.jsonl`: one event a line, replayed in time order."""

import json
import re
from collections.abc import Callable
from datetime import UTC
from typing import Any, NamedTuple

from memkraft.markdown import names
from memkraft.markdown.document import Problem
from memkraft.text import times

PATH = names.DECAY
# Resets outweigh what another clone has yet to hand over. Beyond this many, they are too old for that.
KEPT_RESETS = 500


class Decay(NamedTuple):
    weight: float = 1.0
    steps: int = 0

    def after(self, rate: float) -> "Decay":
        return Decay(round(self.weight * (1 - rate), 6), self.steps + 1)


class State(NamedTuple):
    weights: dict[str, Decay]  # by path, or by a fact's id
    tombstoned: dict[str, str]  # when, by original path
    problems: list[Problem]

    def weight_of(self, key: str) -> float:
        return self.weights[key].weight if key in self.weights else 1.0


def line(at: int, op: str, target: str, **more: Any) -> str:
    return json.dumps({"at": times.stamp(at), "op": op, "id": target, **more}, ensure_ascii=False) + "\n"


def last_time(text: str) -> int:
    """The latest time that we stamped, found without parsing every line."""
    when = times.read(max(re.findall(r'"(?:at|until)": "([\dT:.-]{26}Z)"', text), default=""), UTC)
    return when.start if when else times.PAST


class _Event(NamedTuple):
    at: int
    row: str
    fields: dict[str, Any]


def _events(text: str) -> tuple[list[_Event], list[Problem]]:
    events, problems = {}, []
    for number, row in enumerate(text.split("\n"), 1):
        if not row.strip() or row in events:  # a merge may repeat a line
            continue
        try:
            fields = json.loads(row)
            if not ((when := times.read(fields["at"], UTC)) and _is_sound(fields)):
                raise ValueError
            events[row] = _Event(when.start, row, fields)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            problems.append(Problem(number, "decay", "not a decay event; mend or remove the line"))
    return sorted(events.values(), key=lambda event: (event.at, event.row)), problems


def _is_sound(fields: dict[str, Any]) -> bool:
    match fields:
        case {"op": "decay", "id": str()}:
            return bool(0 < fields["rate"] < 1)
        case {"op": "weight", "id": str()}:
            return bool(0 <= fields["weight"] <= 1 and type(fields["count"]) is int and fields["until"] > "")
        case {"op": "move", "id": str()}:
            return isinstance(fields["to"], str)
    return isinstance(fields["id"], str) and isinstance(fields["op"], str)


class _Replay:
    def __init__(self, events: list[_Event]) -> None:
        self.weights: dict[str, Decay] = {}
        self.since: dict[str, int] = {}  # the first time that each weight sums up
        self.resets: list[str] = []
        self.burials: dict[str, _Event] = {}
        summed: dict[str, str] = {}
        for event in events:
            at, row, fields = event
            op, target = fields["op"], fields["id"]
            if op == "weight":
                self.weights[target] = Decay(fields["weight"], fields["count"])
                summed[target] = max(fields["until"], summed.get(target, ""))
                self.since[target] = at
            elif op == "decay" and fields["at"] > summed.get(target, ""):
                self.weights[target] = self.weights.get(target, Decay()).after(fields["rate"])
                self.since.setdefault(target, at)
            elif op in ("move", "tombstone", "restore"):
                self.resets.append(row)
                self._reset(event)

    def _reset(self, event: _Event) -> None:
        op, target = event.fields["op"], event.fields["id"]
        # A tombstone's weight must not pass to a new note at the same path.
        held = self.weights.pop(target, None)
        self.since.pop(target, None)
        if op == "tombstone":
            self.burials[target] = event
        elif op == "move":
            new = event.fields["to"]
            self.weights.pop(new, None)
            self.since.pop(new, None)
            if held:
                self.weights[new], self.since[new] = held, event.at


def _is_merged(events: list[_Event]) -> bool:
    """Whether a merge has brought another clone's sums, or its lines from the time that the sums cover."""
    sums = [event for event in events if event.fields["op"] == "weight"]
    since, ends = {one.fields["id"]: one.at for one in sums}, {one.fields["until"] for one in sums}
    covered = (event for event in events if event.fields["at"] <= max(ends, default=""))
    late = (one.fields["op"] == "decay" or one.at > since.get(one.fields["id"], one.at) for one in covered)
    return len(ends) > 1 or len(since) < len(sums) or any(late)


def _replayed(events: list[_Event], past: Callable[[], str]) -> _Replay:
    """A sum cannot say which steps it has, so after such a merge the steps themselves are replayed."""
    if _is_merged(events) and (earlier := past()):
        steps = {event.row: event for event in [*_events(earlier)[0], *events] if event.fields["op"] != "weight"}
        events = sorted(steps.values(), key=lambda event: (event.at, event.row))
    return _Replay(events)


def parse(text: str, past: Callable[[], str] = str) -> State:
    """`past` gives the lines that have left the log."""
    events, problems = _events(text)
    replay = _replayed(events, past)
    return State(replay.weights, {path: event.fields["at"] for path, event in replay.burials.items()}, problems)


def summed_up(text: str, past: Callable[[], str] = str) -> str:
    """A log with the same state, and one line for each weight.

    That line stands at the time of the first decay that it sums up, so another clone's later restore still wins.
    """
    events, problems = _events(text)
    replay = _replayed(events, past)
    rows = text.split("\n")
    kept = [*(rows[problem.line - 1] for problem in problems), *(event.row for event in replay.burials.values())]
    lines = [row + "\n" for row in dict.fromkeys([*kept, *replay.resets[-KEPT_RESETS:]])]
    until = max((event.fields.get("until", event.fields["at"]) for event in events), key=str, default="")
    for target, decay in sorted(replay.weights.items()):
        lines.append(line(replay.since[target], "weight", target, until=until, weight=decay.weight, count=decay.steps))
    return "".join(lines)
