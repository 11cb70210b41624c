"""The Recent tab. It goes by the dates in the files, since a clone or a copy gives every file a new time."""

from collections.abc import Iterator
from typing import NamedTuple

from memkraft.agents import format as context
from memkraft.facts.format import Sheet
from memkraft.index.rows import Filter, Order, Row
from memkraft.markdown import frontmatter, names
from memkraft.results import Json
from memkraft.talk import format as episode
from memkraft.text import times
from memkraft.view.browse.boards import last_logged
from memkraft.view.browse.part import Part

_ENTRY_CHARS = 300


class _Event(NamedTuple):
    at: int
    verb: str
    text: str = ""  # where the file's name does not say what happened
    turn: str = ""  # the id of the turn with which a conversation went on that day


def projects(part: Part) -> Json:
    """List the projects. `latest` is the one with the newest file."""
    newest = [row for row, _ in part.gate.by_scope(Filter(shared=False, readable=True))]
    scopes = {row.scope for row in newest if row.scope}
    latest = max(newest, key=lambda row: row.created, default=None)
    return {"projects": sorted(scopes, key=names.fold), "latest": latest and latest.scope}


def entries(part: Part, limit: int, *, shared: bool = True) -> Json:
    """List what happened, newest first. What has no known date comes last, and its `at` is None."""
    copying = _copying(part)
    rows = _candidates(part, Filter(shared=shared), limit + 1, copying)
    events = [(event, row) for row in rows for event in _events(part, row, copying)]
    events.sort(key=lambda pair: (-pair[0].at, pair[1].path))
    listed = []
    for (at, verb, text, turn), row in events[:limit]:
        when = None if at == times.PAST else part.local(at)
        listed.append({"at": when, "verb": verb, "text": text[:_ENTRY_CHARS], "note": part.place(row), "turn": turn})
    return {"entries": listed, "more": len(events) > limit}


def _copying(part: Part) -> range:
    """Return the span of file times that a clone or a copy gave. It is empty if the folder was begun here."""
    span = part.space.arrival()
    # A memory, talk or task that is older than the folder's settings shows that both were made elsewhere.
    older = Filter(("memory", "episode", "task"), until=span.start)
    return span if span and (part.space.is_clone() or part.gate.count(older)) else range(0)


def _candidates(part: Part, wanted: Filter, limit: int, copying: range) -> set[Row]:
    """Find the files that can hold one of the last `limit` events."""
    rows = part.rows(wanted._replace(kinds=("memory", "episode")), Order.NEWEST, limit)
    rows += last_logged(part.rows(wanted._replace(kinds=("facts", "task"))), limit)
    notes = wanted._replace(kinds=("note",))
    if copying:  # the index cannot sort notes by the dates in them
        return {*rows, *part.rows(notes)}
    for tier in names.TIERS:
        rows += part.rows(notes._replace(tiers=(tier,)), Order.LAST_MODIFIED, limit)
    return set(rows)


def _written(part: Part, row: Row, copying: range) -> int:
    if row.modified not in copying:
        return part.space.updated(row)
    is_dated = row.created != row.modified
    return min(row.details.get("updated", row.created if is_dated else times.PAST), row.modified)


def _events(part: Part, row: Row, copying: range) -> Iterator[_Event]:
    if row.kind == "facts":
        for lines in Sheet(row.path, part.text(row), part.space.zone).by_key.values():
            for fact in lines:
                if fact.recorded:
                    yield _Event(fact.learned, "learned", f"{fact.key}: {fact.value}" + (fact.op and f" ({fact.op})"))
    elif row.kind == "task":
        log = context.parse(part.text(row), row.path)
        for event, told in zip(log.events, context.task(log, "")["history"], strict=True):
            verb = "started" if event.op == "start" else "done" if event.key == "completed" else "updated"
            yield _Event(event.at, verb, f"{told['status']}: {told['note']}".removeprefix("active: "))
    elif row.kind == "memory":
        yield _Event(row.created, "done" if row.category == "change" else "learned")
    elif row.kind == "episode":
        turns = episode.parse(frontmatter.parse(part.text(row)).body)
        days: dict[str, list[episode.Turn]] = {}
        for turn in (turn for turn in turns if turn.text):
            days.setdefault(times.day_of(turn.at, part.space.zone), []).append(turn)
        files = part.files_of(row)
        # A day on which it went on in a later file is listed from that one.
        for later in files[files.index(row) + 1 :][:1]:
            days.pop(times.day_of(later.details["started"], part.space.zone), None)
        for said in days.values():
            yield _Event(said[-1].at, "said", f"{said[-1].speaker}: {said[-1].text}", episode.turn_id(said[0]))
    else:
        yield _Event(_written(part, row, copying), "written")
