"""Answers a question about a time or a state with the newest memories, tasks and conversations that fit it."""

from datetime import date
from itertools import zip_longest

from memkraft.core import Gate, Workspace
from memkraft.index.rows import PROSE, Filter, Order, Row
from memkraft.markdown import structure
from memkraft.results import Hit
from memkraft.search.intent import Intent
from memkraft.search.request import Request
from memkraft.talk.recall import threads
from memkraft.talk.recall.exchanges import Reader
from memkraft.text import times
from memkraft.text.periods import Period

_CONVERSATIONS_READ = 10
_THREAD_ROOM = 1600


def _bounds(space: Workspace, period: Period | None) -> tuple[int, int]:
    days = [times.read(date.fromordinal(day).isoformat(), space.zone) for day in period or ()]
    return (days[0].start, days[1].end) if days and days[0] and days[1] else (times.PAST, times.FUTURE)


def _talk(gate: Gate, files: Filter, intent: Intent, most: int) -> list[threads.Thread]:
    """The last conversations. Asked what is left, those with open to-dos, and the last two."""
    if intent.kinds or intent.tasks == "completed":
        return []
    found = threads.latest(gate, files, max(most, _CONVERSATIONS_READ))
    found = [thread for thread in found if thread.exchanges]
    telling = [thread for thread in found if thread.has_substance() or thread is found[0]]
    if intent.tasks:
        telling = [thread for thread in telling if thread.open_to_dos() or thread in telling[:2]]
    return telling[:most]


def _tasks(gate: Gate, files: Filter, status: str | None) -> list[Row]:
    """An open task is wanted however long ago it was touched. The others go by their last change."""
    rows = gate.rows(files._replace(kinds=("task",), since=None, until=None))
    rows = [row for row in rows if status in (None, "completed" if row.category == "completed" else "active")]
    if status != "active":
        rows = [row for row in rows if (files.since or 0) <= gate.space.updated(row) < (files.until or 0)]
    return sorted(rows, key=gate.space.updated, reverse=True)


def _sources(files: Filter, intent: Intent) -> list[Filter]:
    if intent.kinds:
        return [files._replace(kinds=PROSE, categories=intent.kinds)]
    if intent.tasks:
        return []
    commits = files._replace(kinds=("memory",), categories=("change",))
    return [files._replace(kinds=PROSE, other_than=("change",)), commits]


def answer(gate: Gate, request: Request, intent: Intent, period: Period | None) -> tuple[list[Hit], int]:
    """The hits, and how many were withheld. The kinds take turns, so that a busy day of one hides no other."""
    gate = gate.admitting(gate.admit._replace(templates=False))
    since, until = _bounds(gate.space, period)
    files = request.files._replace(since=since, until=until)
    sources = _sources(files, intent)
    groups = [] if intent.kinds else [_tasks(gate, files, intent.tasks)]
    groups += [gate.rows(wanted, Order.NEWEST, request.top_k) for wanted in sources]
    talk = {thread.parts[-1]: thread for thread in _talk(gate, files, intent, request.top_k)}
    groups.insert(2, list(talk))
    rows = [row for turn in zip_longest(*groups) for row in turn if row][: request.top_k]
    contents = gate.contents(row for row in rows if row not in talk)
    rows = sorted((row for row in rows if row in talk or row.number in contents), key=gate.space.updated, reverse=True)
    hits = []
    for place, row in enumerate(rows, 1):
        if row in talk:
            hit = Reader(gate).hit(talk[row].exchanges[-1], 0, 0)
            if room := min(request.room // len(rows), _THREAD_ROOM):
                hit["excerpt"] = talk[row].summary(room)
        else:
            hit = gate.hit(row, contents[row.number], max(contents[row.number].roles.find(structure.PROSE), 0), 0)
        hit["score"] = round(1 / place, 6)
        if request.explain:
            hit["explain"] = {"terms": {}, "parts": {"newest": hit["score"]}, "factors": {}}
        hits.append(hit)
    return hits, sum(map(gate.withheld, sources)) if request.counted else 0
