"""Answers a question about a time or a state with the newest memories, tasks and conversations that fit it."""

from __future__ import annotations

from datetime import date
from itertools import zip_longest
from typing import TYPE_CHECKING

from memkraft.formats import markdown, times
from memkraft.index.contents import Contents
from memkraft.index.rows import PROSE, Filter, Order, Row
from memkraft.services.core.gate import Gate
from memkraft.services.core.workspace import Workspace
from memkraft.services.retrieval.intent import Intent
from memkraft.services.retrieval.request import Request
from memkraft.text.periods import Period

if TYPE_CHECKING:
    from memkraft.results import Hit


def _bounds(space: Workspace, period: Period | None) -> tuple[int, int]:
    days = [times.read(date.fromordinal(day).isoformat(), space.zone) for day in period or ()]
    return (days[0].start, days[1].end) if days and days[0] and days[1] else (times.PAST, times.FUTURE)


def _telling_passage(row: Row, contents: Contents) -> int:
    """Of a conversation, its last request; of anything else, its opening."""
    if row.kind == "episode":
        asker = contents.said[0].speaker
        openings = (at for at, text in enumerate(contents.texts) if text.startswith(f"{asker}: "))
        return max(openings, default=0)
    return max(contents.roles.find(markdown.PROSE), 0)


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
    return [files._replace(kinds=PROSE, other_than=("change",)), files._replace(kinds=("episode",)), commits]


def answer(gate: Gate, request: Request, intent: Intent, period: Period | None) -> tuple[list[Hit], int]:
    """The hits, and how many were withheld. The kinds take turns, so that a busy day of one hides no other."""
    gate = gate.admitting(gate.admit._replace(templates=False))
    since, until = _bounds(gate.space, period)
    files = request.files._replace(since=since, until=until)
    sources = _sources(files, intent)
    groups = [] if intent.kinds else [_tasks(gate, files, intent.tasks)]
    groups += [gate.rows(wanted, Order.NEWEST, request.top_k) for wanted in sources]
    rows = [row for turn in zip_longest(*groups) for row in turn if row][: request.top_k]
    contents = gate.contents(rows)
    rows = sorted((row for row in rows if row.number in contents), key=gate.space.updated, reverse=True)
    hits = []
    for place, row in enumerate(rows, 1):
        hit = gate.hit(row, contents[row.number], _telling_passage(row, contents[row.number]), round(1 / place, 6))
        if request.explain:
            hit["explain"] = {"terms": {}, "parts": {"newest": hit["score"]}, "factors": {}}
        hits.append(hit)
    return hits, sum(map(gate.withheld, sources)) if request.counted else 0
