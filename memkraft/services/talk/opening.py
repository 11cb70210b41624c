"""A conversation opened at one exchange, with those around it."""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

from memkraft.services.talk import excerpts
from memkraft.services.talk.exchanges import Exchange, Reader
from memkraft.text import render

_SIDE_ROOM = 1800
_MOST_BESIDE = 4


class Opened(NamedTuple):
    text: str
    earlier: Exchange | None  # the nearest on each side that the text does not hold whole
    later: Exchange | None


def _side(reader: Reader, exchange: Exchange, step: int) -> tuple[list[str], Exchange | None]:
    """Short neighbours whole, or else an excerpt of the nearest; and where to read on."""
    shown: list[str] = []
    room = _SIDE_ROOM
    for other in islice(reader.onwards(exchange, step), _MOST_BESIDE + 1):
        text = other.whole(reader.gate.space.zone)
        room -= render.cost(text)
        if room < 0 or len(shown) == _MOST_BESIDE:
            if not shown and other.lines:
                excerpt = excerpts.pick(reader, [excerpts.weighed(other)], _SIDE_ROOM // 2)[0]
                shown.append(f"[{other.id}], in short:\n{excerpt}")
            return shown[::step], other
        shown.append(f"[{other.id}]\n{text}")
    return shown[::step], None


def opened(reader: Reader, exchange: Exchange) -> Opened:
    before, earlier = _side(reader, exchange, -1)
    after, later = _side(reader, exchange, 1)
    own = f"[{exchange.id}], the one asked for:\n{exchange.whole(reader.gate.space.zone)}"
    return Opened("\n\n".join([*before, own, *after]), earlier, later)
