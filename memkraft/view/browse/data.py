"""The page's questions about the folder and its notes. A snapshot holds all the answers, in the same form."""

import os
import re
from collections import defaultdict
from collections.abc import Callable

from memkraft.core import Workspace, resolve
from memkraft.core.gate import ANY_STATE, Gate, read
from memkraft.core.links import Node
from memkraft.errors import NotFoundError, quoted
from memkraft.index.rows import LIVE, NAMES, PROSE, Filter, Key, Order, Role, Row
from memkraft.links import graph
from memkraft.markdown import frontmatter, names
from memkraft.results import Json
from memkraft.talk.recall.exchanges import Reader
from memkraft.view.browse import boards, recent
from memkraft.view.browse.part import Part

NOTE_CHARS = 200_000
PAGE_CHARS = 40_000_000
MOST_NODES = 400
RECENT_IN_A_SNAPSHOT = 300
FILES_BESIDE = 4  # of a conversation, on each side of the one that is opened. A year-long one has hundreds.
_EVERY = 10**9
_RENAMES_TRIED = 100


def ask(space: Workspace, gather: Callable[[Part], Json], scopes: tuple[str, ...] = ()) -> Json:
    """Return what `gather` finds in one state of the index, with the notes that it refers to."""

    def query(gate: Gate) -> Json:
        part = Part(gate)
        return _with_notes(part, gather(part))

    return read(space, query, scopes, ANY_STATE)


def snapshot(space: Workspace, *, private: bool) -> Json:
    """Return all that a page without a server shows. Private talk is left out without `private`."""

    def query(gate: Gate) -> tuple[Part, Json, list[Row], list[tuple[str, Key]]]:
        part = Part(gate, private=private)
        answer = {
            "built": part.local(space.clock()),
            "summary": summary(part),
            "tasks": boards.tasks(part, _EVERY),
            "review": boards.review(part, _EVERY, part.place),
            "recent": recent.entries(part, RECENT_IN_A_SNAPSHOT),
        }
        for row in part.rows(Filter(("episode",))):
            _outline(part, row)
        for row in part.rows(Filter(("facts",))):
            part.replayed_with(row)
        # Reading every file takes long, so it is done on a copy, while others use the index.
        part.gate, rows = gate.detached()
        return part, answer, list(filter(part.shows, rows)), gate.all_keys(Role.LINK, Role.FILE_LINK)

    part, answer, rows, links = read(space, query, (), ANY_STATE)
    outgoing: defaultdict[str, list[Key]] = defaultdict(list)
    for source, key in links:
        outgoing[source].append(key)
    for row in [row for row in rows if row.kind != "tombstone"] + boards.restorable(rows):
        _detailed(part, row)
        part.link(row, part.gate.links.resolved(row.path, outgoing[row.path]))
    return _with_notes(part, answer)


def standing(part: Part, path: str) -> Json:
    """Describe the file or tombstone at `path` as it is now, for an action to check and change."""
    if not (row := _file(part, path)):
        raise NotFoundError(f"There is no note at {quoted(path)} any more.")
    note = part.notes[part.whole(row)]
    # With its leading slash, the name fits this file and no namesake.
    return {**note, "name": f"/{note['path']}", "row": row, "parsed": frontmatter.parse(part.text(row))}


def _with_notes(part: Part, answer: Json) -> Json:
    """Add the notes to an answer, cutting the longest until a browser can hold the page."""
    room = NOTE_CHARS
    lengths = [len(note.get("text", "")) for note in part.notes]
    while sum(min(length, room) for length in lengths) > PAGE_CHARS:
        room = room * 3 // 4
    for note, length in zip(part.notes, lengths, strict=True):
        if length > room:
            note["text"] = note["text"][:room]
            note["cut"] = length - room
    return {**answer, "notes": part.notes, "entities": part.entities, "scopes": list(part.scopes.items())}


def summary(part: Part) -> Json:
    counts = {
        "facts": part.gate.count(Filter(("facts",))),
        "tasks": part.gate.count(Filter(("task",), other_than=("completed",), readable=True)),
        "review": len(part.gate.awaiting(Filter())),
    }
    name = os.path.basename(part.space.store.root)
    return {"name": name, "zone": str(part.space.zone), "counts": counts, "stamp": str(part.gate.version())}


def _detailed(part: Part, row: Row) -> int:
    """Add a file with all that the reading pane shows, but for its links."""
    place = part.whole(row)
    if row.kind == "facts":
        part.entity(row)
    elif row.kind in ("agent", "channel"):
        part.notes[place]["memory"] = boards.working_memory(part, row)
    elif row.kind == "task" and row.category:
        part.notes[place]["task"] = boards.task(part, row)
    return place


def _outline(part: Part, row: Row) -> list[Row]:
    """Add a conversation file's requests, the files shown with it, and the next on each side. Returns those shown."""
    files, note = part.files_of(row), part.notes[part.place(row)]
    start, end = max(files.index(row) - FILES_BESIDE, 0), files.index(row) + FILES_BESIDE + 1
    note["requests"] = [one.id for one in Reader(part.gate).of(row) if one.is_request]
    note["files"] = [part.place(other) for other in files[start:end]]
    if start:
        note["earlier"] = part.place(files[start - 1])
    if end < len(files):
        note["later"] = part.place(files[end])
    return files[start:end]


def files(part: Part, paths: list[str], limit: int) -> Json:
    """List the first of these files, with one version for them all."""
    rows = [row for path in paths if (row := part.gate.row(path))]
    versions = [part.version(row, part.text(row)) for row in rows]
    named = part.once(rows)
    results = [{"note": part.place(row)} for row in named[:limit]]
    return {"results": results, "total": len(named), "version": names.digest(" ".join(versions), 16)}


def _file(part: Part, path: str) -> Row | None:
    """Find the file at a path, else its tombstone."""
    if row := part.gate.row(path):
        return row
    buried = [row for _, row in resolve.ranked(part.gate, f"/{path}", tombstones=True)]
    return next((row for row in boards.restorable(buried) if names.unarchived(row.path) == path), None)


def _node(part: Part, path: str) -> Node | None:
    """Find a file by its path or by an id, else a name that only links know."""
    if row := _file(part, path):
        return row
    with_id = [row for _, _, row in part.gate.keyed([path], Role.ID, Role.EPISODE, Role.EXCHANGE)]
    if with_id:
        return min(with_id, key=lambda row: (row.kind == "tombstone", row.details.get("part", 0), row.path))
    key = names.link_key(path)
    return key if not part.gate.links.fits(key) and part.gate.links.incoming(key) else None


def reading(part: Part, path: str, limit: int) -> Json:
    """Gather what the reading pane shows of a note, with its first `limit` backlinks."""
    if (node := _node(part, path)) is None:
        return {}
    if isinstance(node, str):
        place = part.place(node, path)
    else:
        place = _detailed(part, node)
        for file in _outline(part, node) if node.is_conversation else ():
            _outline(part, file)
            part.whole(file)
        own_names = [key.folded for key in part.gate.keys_of(node, *NAMES)]
        spaced = [name.replace("-", " ") for name in own_names]
        for _, _, row in part.gate.keyed({*own_names, *spaced}, Role.TITLE):
            if row.kind == "facts" and row != node:
                part.entity(row)
    part.link_texts()
    sources = [] if part.notes[place]["kind"] == "tombstone" else part.gate.links.incoming(node)
    backlinks = [part.place(row) for row in sources[:limit]]
    trace = f"{node.modified} {_wording(part, node)}" if isinstance(node, Row) and node.kind in PROSE else None
    return {"note": place, "backlinks": backlinks, "total": len(sources), "trace": trace}


def _wording(part: Part, row: Row) -> str:
    """Digest a note's text without its properties and links, which a rename may rewrite."""
    return names.digest(re.sub(r"\[\[[^[\]]*\]\]|\]\([^()]*\)", "", frontmatter.parse(part.text(row)).body), 16)


def renamed(part: Part, trace: str) -> Json:
    """List the notes that may be, under a new name, the one whose `reading` gave `trace`."""
    modified, _, wording = trace.partition(" ")
    # A moved file keeps its time, and a new path gets the highest number.
    likely = sorted(part.rows(Filter(PROSE)), key=lambda row: (str(row.modified) != modified, -row.number))
    return {"paths": [row.path for row in likely[:_RENAMES_TRIED] if _wording(part, row) == wording]}


def _drawing(part: Part, nodes: dict[Node, str], total: int, *, unwritten: bool = False) -> Json:
    """Add `nodes` and the links among them. With `unwritten`, also the names that they link to and no file has."""
    for node, spelled in nodes.items():
        part.place(node, spelled)
    for row in [node for node in nodes if isinstance(node, Row)]:
        links = part.gate.links.outgoing(row)
        part.link(row, [link for link in links if link[1] in nodes or (unwritten and isinstance(link[1], str))])
        if (other := _companion(part, row)) in nodes and other:
            part.notes[part.place(row)]["beside"] = part.place(other)
    return {"total": total + len(part.notes) - len(nodes)}


def _companion(part: Part, row: Row) -> Row | None:
    """Find what the graph joins a file to without a link: the note that its facts are about, or what replaced it."""
    if row.kind == "facts":
        return part.gate.links.target(names.link_key(row.details.get("title", "")), row.path)
    return part.gate.successor(row)


def overview(part: Part) -> Json:
    """Draw all of a small folder, or of a large one the last changed files, core first."""
    rows: list[Row] = []
    for tier in names.TIERS:
        rows += part.gate.rows(Filter(tiers=(tier,), kinds=LIVE), Order.LAST_MODIFIED, MOST_NODES - len(rows))
    is_whole = len(rows) < MOST_NODES
    total = part.gate.count(Filter()) - part.gate.count(Filter(("tombstone",)))
    return {**_drawing(part, dict.fromkeys(rows, ""), total, unwritten=is_whole), "isWhole": is_whole}


def around(part: Part, path: str, hops: int) -> Json:
    """Draw what `link_graph` reaches, nearest first. It goes no further out once there is more than can be drawn."""
    centre = _node(part, path)
    if centre is None or (isinstance(centre, Row) and centre.kind == "tombstone"):
        return {"total": 0}
    reached: dict[Node, str] = {centre: path}
    if isinstance(centre, Row):
        reached |= {target: spelled for spelled, target in part.gate.links.outgoing(centre)}
    reached |= dict.fromkeys(part.gate.links.incoming(centre), "")
    for hop in range(1, hops + 1):
        if len(reached) > MOST_NODES:
            return {**_drawing(part, dict(list(reached.items())[:MOST_NODES]), len(reached)), "goesOn": True}
        files = graph.around(part.gate, centre if isinstance(centre, str) else f"/{centre.path}", hop)["files"]
        rows = {row.path: row for row in part.gate.rows(Filter(paths=list(filter(None, files.values()))))}
        for label, file in files.items():
            reached.setdefault(rows[file] if file else names.link_key(label), label)
    return _drawing(part, dict(list(reached.items())[:MOST_NODES]), len(reached))


def entities(part: Part, query: str, limit: int) -> Json:
    rows = part.gate.rows(Filter(("facts",), readable=True), Order.LAST_MODIFIED)
    fitting = [row for row in rows if names.fold(query) in names.fold(row.details["title"])]
    return {"results": [{"note": part.place(row)} for row in fitting[:limit]], "total": len(fitting)}
