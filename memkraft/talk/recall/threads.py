"""Where a conversation stands: what it set out to do, how it ended, and what it left open."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from memkraft.core import Gate, resolve
from memkraft.index.rows import Filter, Order, Row
from memkraft.talk import format as episode
from memkraft.talk.recall import excerpts
from memkraft.talk.recall.exchanges import PROSE, Exchange, Reader, run_together
from memkraft.text import render

# A year-long conversation has hundreds of parts. Its state is in the last ones.
_PARTS_READ = 4
_DETAILED_ROOM = 600
_SUBSTANCE_TERMS = 14
_ITEM_CHARS = 160
_WORK = ("ran", "failed", "refused", "changed", "accepted", "to do", "interrupted")
_LEFT = r"(?i)\b(?:next steps?|remain\w*|still|left to|to-?dos?|not yet|haven['’]t|blocked|follow-ups?|pending)\b"


def newest(gate: Gate, wanted: Filter, limit: int) -> list[list[Row]]:
    """All the parts of each conversation, the one last added to first."""
    return [resolve.parts(gate, row) for row in _last_parts(gate, wanted, limit)]


def latest(gate: Gate, wanted: Filter, limit: int) -> list[Thread]:
    """As `newest`, to be quoted."""
    reader = Reader(gate)
    found: list[Thread] = []
    for row in _last_parts(gate, wanted, limit):
        found.append(Thread(reader, row, [other for other in found if other.parts[0].scope == row.scope]))
    return found


def _last_parts(gate: Gate, wanted: Filter, limit: int) -> list[Row]:
    found: dict[tuple[str, str | None], Row] = {}
    wanted = wanted._replace(kinds=("episode",))
    while len(found) < limit and (page := gate.rows(wanted, Order.NEWEST, min(limit * 2, 200))):
        for row in page:
            if len(found) < limit and (key := (row.details["id"], row.scope)) not in found:
                found[key] = row
        wanted = wanted._replace(older_than=(page[-1].created, page[-1].path))
    return list(found.values())


def _topic(exchange: Exchange) -> str:
    """The start of an exchange's request; "" if it is only a command, a greeting or "go on"."""
    text = run_together(exchange.said_by(exchange.turns[0])[:8]) if exchange.turns[0].by_user else ""
    return text if episode.has_topic(text) and not re.fullmatch(r"/\S+", text) else ""


class Thread:
    def __init__(self, reader: Reader, row: Row, later: Sequence[Thread] = ()) -> None:
        """`row` is a part of it that the gate has let in. The `later` ones may have done what it left open."""
        self._reader = reader
        self._later = later
        self.parts = reader.parts(row)
        self.id = self.parts[0].details["id"]
        self.updated = max(part.created for part in self.parts)

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return [exchange for row in self.parts[-_PARTS_READ:] for exchange in self._reader.of(row)]

    @cached_property
    def _actions(self) -> list[tuple[str, str]]:
        return [action for exchange in self.exchanges for action in exchange.actions()]

    def has_substance(self) -> bool:
        """Whether anything was done in it, or more was said than a greeting or a quick question."""
        if any(verb in _WORK for verb, _ in self._actions):
            return True
        return sum(len(exchange.terms) for exchange in self.exchanges[:20]) >= _SUBSTANCE_TERMS

    def _purpose(self, room: int) -> str:
        """The start of its first request that has a topic."""
        first = self._reader.of(self.parts[0], slice(5))
        return render.clip(next(filter(None, map(_topic, first)), self.parts[0].details.get("title", "")), room)

    def open_to_dos(self) -> list[str]:
        state = {what: verb for verb, what in self._actions if verb in ("to do", "done", "dropped")}
        left = [what for what, verb in state.items() if verb == "to do"]
        actions = (action for other in (self._later if left else ()) for action in other._actions)
        done_since = {what.casefold() for verb, what in actions if verb == "done"}
        return [what for what in left if what.casefold() not in done_since]

    def _ending(self, room: int) -> list[str]:
        """The last request with a topic, if that is not its aim, and the start of the last answer or failure."""
        last = self.exchanges[-1]
        asked = next((one for one in reversed(self.exchanges) if _topic(one)), last)
        request = render.clip(_topic(asked), room // 3)
        is_aim = len(self.parts) == 1 and not any(map(_topic, self.exchanges[: self.exchanges.index(asked)]))
        failures = [line for line in last.lines[-3:] if line.verb in ("failed", "error output", "interrupted")]
        answer = [line for line in last.said_by(last.answer) if line.form == PROSE]
        left = [line for line in answer[1:] if re.search(_LEFT, line.text)]
        ended = [excerpts.action(line) for line in failures] or [run_together([*answer[:1], *(left or answer[1:])])]
        lines = [] if is_aim or not request else [f"last asked: {request}"]
        room -= sum(map(render.cost, lines))
        return lines + [f"ended: {render.clip(' '.join(ended), room)}"] * any(ended)

    def summary(self, room: int) -> str:
        """A few plain lines, in about `room` quarter tokens: its aim, where it ended, and what is open."""
        purpose = f"set out to: {self._purpose(max(room // 4, _ITEM_CHARS * 3 // 4))}"
        to_dos = _listed("still to do", self.open_to_dos(), room * 2 // 5, "; ")
        changed = dict.fromkeys(what for verb, what in reversed(self._actions) if verb == "changed")
        files = _listed("changed", list(changed), room // 8, ", ") if room >= _DETAILED_ROOM else []
        branch = [f"branch: {render.clip(what, 80)}" for verb, what in self._actions if verb == "branch"][-1:]
        room -= sum(map(render.cost, [purpose, *to_dos, *files, *branch]))
        return "\n".join([purpose, *self._ending(max(room, _ITEM_CHARS)), *to_dos, *files, *branch])


def _listed(label: str, items: list[str], room: int, joint: str) -> list[str]:
    """One line with as many items as fit, and at least one; no line if there are none."""
    shown: list[str] = []
    for item in items:
        room -= render.cost(item) + len(joint)
        if shown and room < 0:
            break
        shown.append(render.clip(item, _ITEM_CHARS))
    more = f" (and {len(items) - len(shown)} more)" if items[len(shown) :] else ""
    return [f"{label}: {joint.join(shown)}{more}"] if items else []
