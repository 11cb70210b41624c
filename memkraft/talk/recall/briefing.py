"""Conversations, and what the user said in them, as the bullets of a brief."""

from memkraft.core import Gate
from memkraft.index.rows import Filter, Role
from memkraft.talk.format import has_topic
from memkraft.talk.recall import rules, threads
from memkraft.talk.recall.exchanges import Reader
from memkraft.text import render, times
from memkraft.text.budget import Bullet
from memkraft.text.citing import short

_LOOKED_AT = 12
# In quarter tokens, for the newest conversation and those before it.
_ROOMS = (700, 350, 350)
_OWN_ROOM = 1600
_RULES_ROOM = 1130  # with the title, 300 tokens
_MOST_RULES = 8


def _bullet(gate: Gate, thread: threads.Thread, labels: list[str], room: int, rank: int) -> Bullet:
    when = times.clock_time(thread.updated, gate.space.zone)
    last = thread.exchanges[-1].id
    label = f"[{last}] ({', '.join([*labels, when])})"
    return Bullet(label, thread.summary(room), rank, cites=last, version=f"{last} {thread.updated}")


def _own(gate: Gate, conversation: str) -> threads.Thread | None:
    numbers = {row.number for _, _, row in gate.keyed([conversation], Role.EPISODE)}
    rows = gate.rows(Filter(("episode",), numbers=numbers), limit=1) if numbers else []
    return threads.Thread(Reader(gate), rows[0]) if rows else None


def own_thread(gate: Gate, conversation: str) -> list[Bullet]:
    thread = _own(gate, conversation)
    return [_bullet(gate, thread, [], _OWN_ROOM, 0)] if thread and thread.exchanges else []


def conversations(gate: Gate, own_id: str, most: int) -> list[Bullet]:
    """The last few with substance. A newer one that has only a topic is shown too, since it may have been cut off."""
    found = threads.latest(gate, Filter(shared=False), _LOOKED_AT)
    own = _own(gate, own_id)
    rooms = list(_ROOMS[1:] if own else _ROOMS)[:most]
    bullets: list[Bullet] = []
    # The runs of one scheduled prompt count as one.
    distinct = {
        thread.parts[0].details.get("title", thread.id): thread for thread in reversed(found) if thread.id != own_id
    }
    for thread in sorted(distinct.values(), key=found.index):
        if not rooms:
            break
        is_worth_showing = thread.has_substance() or (
            not bullets and has_topic(thread.parts[0].details.get("title", ""))
        )
        if not (thread.exchanges and is_worth_showing):
            continue
        labels = ["another conversation"] if own else []
        if own and thread.updated > own.parts[0].details["started"]:
            labels = ["another conversation, which ran alongside this one"]
        room = rooms.pop(0) if thread.has_substance() else _ROOMS[-1]
        bullets.append(_bullet(gate, thread, labels, room, len(bullets)))
    return bullets


def said_before(gate: Gate, speaker: str | None = None, room: int = _RULES_ROOM) -> list[Bullet]:
    """The rules that anyone, or only `speaker`, has stated."""
    bullets: list[Bullet] = []
    for remark in rules.standing(gate, _MOST_RULES, speaker):
        label = f"[{remark.exchange}] ({times.day_of(remark.at, gate.space.zone)}) {short(remark.speaker, 60)}:"
        bullet = Bullet(label, f'"{remark.text}"', len(bullets), cites=remark.exchange, quote=remark.text)
        if (cost := render.cost(bullet.whole())) <= room:
            bullets.append(bullet)
            room -= cost
    return bullets
