"""The Recent tab. It goes by the dates in the files, since a clone or a copy gives every file a new time."""

from collections.abc import Iterator

from memkraft.agents import format as context
from memkraft.facts.format import Sheet
from memkraft.index.rows import Filter, Order, Row
from memkraft.markdown import frontmatter, names
from memkraft.results import Json
from memkraft.talk import format as episode
from memkraft.text import times
from memkraft.view.browse.boards import SCANNED_FILES, last_logged
from memkraft.view.browse.part import Part

_ENTRY_CHARS = 300


def projects(part: Part) -> Json:
    """`latest` is the one with the newest file."""
    newest = [row for row, _ in part.gate.by_scope(Filter(shared=False, readable=True))]
    scopes = {row.scope for row in newest if row.scope}
    latest = max(newest, key=lambda row: row.created, default=None)
    return {"projects": sorted(scopes, key=names.fold), "latest": latest and latest.scope}


def entries(part: Part, limit: int, *, shared: bool = True) -> Json:
    """Newest first. What has no known date comes last, and its `at` is None."""
    copying = _copying(part)
    rows = _candidates(part, Filter(shared=shared), limit + 1, copying)
    events = [(*event, row) for row in rows for event in _events(part, row, copying)]
    events.sort(key=lambda event: (-event[0], event[3].path))
    listed = []
    for at, verb, text, row in events[:limit]:
        when = None if at == times.PAST else part.local(at)
        listed.append({"at": when, "verb": verb, "text": text[:_ENTRY_CHARS], "note": part.place(row)})
    return {"entries": listed, "more": len(events) > limit}


def _copying(part: Part) -> range:
    """The file times that a clone or a copy gave. It is empty for a folder that was begun where it is."""
    span = part.space.arrival()
    # A memory, talk or task that is older than the folder's settings shows that both were made elsewhere.
    older = Filter(("memory", "episode", "task"), until=span.start)
    return span if span and (part.space.is_clone() or part.gate.count(older)) else range(0)


def _candidates(part: Part, wanted: Filter, limit: int, copying: range) -> set[Row]:
    """The files that can hold one of the last `limit` events."""
    gate = part.gate
    rows = gate.rows(wanted._replace(kinds=("memory", "episode")), Order.NEWEST, limit)
    rows += last_logged(gate.rows(wanted._replace(kinds=("facts", "task"))), limit)
    notes = wanted._replace(kinds=("note",))
    for tier in names.TIERS:
        rows += gate.rows(notes._replace(tiers=(tier,)), Order.LAST_MODIFIED, limit)
    # The index cannot sort notes by their `updated` property, so a large folder goes by the day of their making.
    if copying and gate.count(wanted) <= SCANNED_FILES:
        rows += gate.rows(notes)
    elif copying:
        rows += gate.rows(notes._replace(until=copying.start), Order.NEWEST, limit)
    return set(rows)


def _written(part: Part, row: Row, copying: range) -> int:
    if row.modified not in copying:
        return part.space.updated(row)
    is_dated = row.created != row.modified
    return min(row.details.get("updated", row.created if is_dated else times.PAST), row.modified)


def _events(part: Part, row: Row, copying: range) -> Iterator[tuple[int, str, str]]:
    """When something happened in a file, of which kind it was, and its words where the file's name does not say."""
    if row.kind == "facts":
        for lines in Sheet(row.path, part.text(row), part.space.zone).by_key.values():
            for fact in lines:
                if fact.recorded:
                    yield fact.learned, "learned", f"{fact.key}: {fact.value}" + (fact.op and f" ({fact.op})")
    elif row.kind == "task":
        log = context.parse(part.text(row), row.path)
        for event, told in zip(log.events, context.task(log, "")["history"], strict=True):
            verb = "started" if event.op == "start" else "done" if event.key == "completed" else "updated"
            yield event.at, verb, f"{told['status']}: {told['note']}".removeprefix("active: ")
    elif row.kind == "memory":
        yield row.created, "done" if row.category == "change" else "learned", ""
    elif row.kind == "episode":
        turns = episode.parse(frontmatter.parse(part.text(row)).body)
        last_of_day = {times.day_of(turn.at, part.space.zone): turn for turn in turns if turn.text}
        files = part.files_of(row)
        # A day on which it went on in a later file is listed from that one.
        for later in files[files.index(row) + 1 :][:1]:
            last_of_day.pop(times.day_of(later.details["started"], part.space.zone), None)
        for turn in last_of_day.values():
            yield turn.at, "said", f"{turn.speaker}: {turn.text}"
    else:
        yield _written(part, row, copying), "written", ""
