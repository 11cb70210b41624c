"""What the page may ask of a folder, beyond the public methods. Asking is no access and changes no note."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from memkraft import agents
from memkraft.core import Workspace, resolve
from memkraft.core.gate import ANY_STATE, LIVE_STATES, Gate, read
from memkraft.core.links import Node
from memkraft.index.rows import LIVE, NAMES, Filter, Key, Order, Role, Row
from memkraft.markdown import names
from memkraft.results import Hit, Json
from memkraft.talk import recall
from memkraft.view.browse import boards, brief, conversations, recent, results
from memkraft.view.browse.part import Part

NOTE_CHARS = 200_000
PAGE_CHARS = 40_000_000
MOST_NODES = 400
RECENT_IN_A_SNAPSHOT = 300
_EVERY = 10**9


class Browser:
    """A live page asks for what it shows. A snapshot holds everything, in the same form."""

    def __init__(self, space: Workspace) -> None:
        self._space = space

    def _answer(self, gather: Callable[[Part], Json], scopes: tuple[str, ...] = ()) -> Json:
        def query(gate: Gate) -> Json:
            part = Part(gate)
            return _with_notes(part, gather(part))

        return read(self._space, query, scopes, ANY_STATE)

    def snapshot(self) -> Json:
        def query(gate: Gate) -> tuple[Part, Json, list[Row], list[tuple[str, Key]]]:
            part = Part(gate)
            answer = _boards(part)
            for row in gate.rows(Filter(("episode",))):
                conversations.outline(part, row)
            # Reading every file takes long, so it is done on a copy, while others use the index.
            part.gate, rows = gate.detached()
            return part, answer, rows, gate.all_keys(Role.LINK, Role.FILE_LINK)

        part, answer, rows, links = read(self._space, query, (), ANY_STATE)
        outgoing: defaultdict[str, list[Key]] = defaultdict(list)
        for source, key in links:
            outgoing[source].append(key)
        for row in [row for row in rows if row.kind != "tombstone"] + boards.restorable(rows):
            _detailed(part, row)
            part.link(row, part.gate.links.resolved(row.path, outgoing[row.path]))
        return _with_notes(part, answer)

    def summary(self) -> Json:
        return self._answer(_summary)

    def overview(self) -> Json:
        return self._answer(_overview)

    def around(self, path: str, hops: int) -> Json:
        return self._answer(lambda part: _around(part, path, hops))

    def note(self, path: str, limit: int) -> Json:
        return self._answer(lambda part: _linked(part, _note(part, path, limit)))

    def standing(self, path: str) -> Json | None:
        """The file or tombstone at `path` as it is now, for an action to check and change."""

        def query(gate: Gate) -> Json | None:
            part = Part(gate)
            row = _file(part, path)
            return row and {**part.notes[part.whole(row)], "details": row.details, "category": row.category}

        return read(self._space, query, (), ANY_STATE)

    def files(self, paths: list[str], limit: int) -> Json:
        """The first of these files by name, and one version for them all."""
        return self._answer(lambda part: _files(part, paths, limit))

    def found(self, query: str, hits: list[Hit], *, is_cut: bool) -> Json:
        return self._answer(lambda part: results.listed(part, query, hits, is_cut=is_cut))

    def entities(self, query: str, limit: int) -> Json:
        return self._answer(lambda part: _entities(part, query, limit))

    def tasks(self, limit: int) -> Json:
        return self._answer(lambda part: boards.tasks(part, limit))

    def review(self, limit: int) -> Json:
        return self._answer(lambda part: _linked(part, boards.review(part, limit, part.whole)))

    def recent(self, limit: int, project: str) -> Json:
        """With no `project`, all of them. "*" stands for what they share."""
        scopes = (project,) if project else ()
        return self._answer(lambda part: recent.entries(part, limit, shared=project in ("", "*")), scopes)

    def projects(self) -> Json:
        return self._answer(recent.projects)

    def project(self, scope: str, agent: str, budget: int, limit: int) -> Json:
        """The brief that `agent` would get, and the project's last conversations."""
        scopes = self._space.rights.scopes_to_read([scope])
        wanted = agents.prompt.Wanted(agent, scopes=scopes, budget=budget)

        def gather() -> Json:
            given = agents.project.brief(self._space, scope, wanted)
            return self._answer(lambda part: _project(part, given, agent, limit), scopes)

        # Or an item could show the words of one version, and its buttons act on the next.
        return self._space.consistently(gather)

    def told(self, scope: str, entries: Sequence[Mapping[str, object]]) -> Json:
        """The hooks' log, with local times, and each entry's conversation if that is stored."""
        scopes = self._space.rights.scopes_to_read([scope])
        return self._answer(lambda part: {"entries": [_told(part, entry) for entry in entries]}, scopes)


def _with_notes(part: Part, answer: Json) -> Json:
    """The longest notes are cut until a browser can hold the page."""
    room = NOTE_CHARS
    lengths = [len(note.get("text", "")) for note in part.notes]
    while sum(min(length, room) for length in lengths) > PAGE_CHARS:
        room = room * 3 // 4
    for note, length in zip(part.notes, lengths, strict=True):
        if length > room:
            note["text"] = note["text"][:room]
            note["cut"] = length - room
    return {**answer, "notes": part.notes, "entities": part.entities}


def _boards(part: Part) -> Json:
    return {
        "built": part.local(part.space.clock()),
        "summary": _summary(part),
        "tasks": boards.tasks(part, _EVERY),
        "review": boards.review(part, _EVERY, part.place),
        "recent": recent.entries(part, RECENT_IN_A_SNAPSHOT),
    }


def _summary(part: Part) -> Json:
    counts = {
        "facts": part.gate.count(Filter(("facts",))),
        "tasks": part.gate.count(Filter(("task",), other_than=("completed",), readable=True)),
        "review": len(part.gate.awaiting(Filter())),
    }
    name = os.path.basename(part.space.store.root)
    return {"name": name, "zone": str(part.space.zone), "counts": counts, "stamp": str(part.gate.version())}


def _linked(part: Part, answer: Json) -> Json:
    """Make the links work in every text that the answer shows."""
    for row in part.read_in_full:
        part.link(row, part.gate.links.outgoing(row))
    return answer


def _detailed(part: Part, row: Row) -> int:
    """A file with all that the reading pane shows, but for its links."""
    place = part.whole(row)
    if row.kind == "facts":
        part.entity(row)
    elif row.kind in ("agent", "channel"):
        part.notes[place]["memory"] = boards.working_memory(part, row)
    elif row.kind == "task" and row.category:
        part.notes[place]["task"] = boards.task(part, row)
    return place


def _project(part: Part, given: agents.project.Brief, agent: str, limit: int) -> Json:
    talks = recall.threads.newest(part.gate.admitting(LIVE_STATES), Filter(shared=False), limit + 1)
    return {
        "items": brief.items(part, given, agent),
        "agents": sorted(row.details["id"] for row in part.gate.rows(Filter(("agent",), readable=True))),
        "entries": [{"note": part.place(files[0]), "at": part.local(files[-1].created)} for files in talks[:limit]],
        "more": len(talks) > limit,
    }


def _told(part: Part, entry: Mapping[str, object]) -> Json:
    stored = resolve.conversation(part.gate.admitting(LIVE_STATES), str(entry["conversation"]))
    return {**entry, "at": boards.local(part, entry["at"]), "note": stored and part.place(stored.row)}


def _files(part: Part, paths: list[str], limit: int) -> Json:
    rows = [row for path in paths if (row := part.gate.row(path))]
    versions = [part.version(row, part.text(row)) for row in rows]
    named = part.once(rows)
    results = [{"note": part.place(row)} for row in named[:limit]]
    return {"results": results, "total": len(named), "version": names.digest(" ".join(versions), 16)}


def _file(part: Part, path: str) -> Row | None:
    """The file at a path, else its tombstone."""
    if row := part.gate.row(path):
        return row
    buried = [row for _, row in resolve.ranked(part.gate, f"/{path}", tombstones=True)]
    return next((row for row in boards.restorable(buried) if names.unarchived(row.path) == path), None)


def _node(part: Part, path: str) -> Node | None:
    """A file by its path or by an id, else a name that only links know."""
    if row := _file(part, path):
        return row
    with_id = [row for _, _, row in part.gate.keyed([path], Role.ID, Role.EPISODE, Role.EXCHANGE)]
    if with_id:
        return min(with_id, key=lambda row: (row.kind == "tombstone", row.details.get("part", 0), row.path))
    key = names.link_key(path)
    return key if not part.gate.links.fits(key) and part.gate.links.incoming(key) else None


def _note(part: Part, path: str, limit: int) -> Json:
    if (node := _node(part, path)) is None:
        return {}
    if isinstance(node, str):
        place = part.place(node, path)
    else:
        place = _detailed(part, node)
        if node.is_conversation:
            conversations.opened(part, node)
        own_names = [key.folded for key in part.gate.keys_of(node, *NAMES)]
        spaced = [name.replace("-", " ") for name in own_names]
        for _, _, row in part.gate.keyed({*own_names, *spaced}, Role.TITLE):
            if row.kind == "facts" and row != node:
                part.entity(row)
    sources = [] if part.notes[place]["kind"] == "tombstone" else part.gate.links.incoming(node)
    return {"note": place, "backlinks": [part.place(row) for row in sources[:limit]], "total": len(sources)}


def _drawing(part: Part, nodes: dict[Node, str], total: int, *, unwritten: bool = False) -> Json:
    """`nodes` with the links among them. With `unwritten`, the names that they link to and no file has are added."""
    for node, spelled in nodes.items():
        part.place(node, spelled)
    for row in [node for node in nodes if isinstance(node, Row)]:
        links = part.gate.links.outgoing(row)
        part.link(row, [link for link in links if link[1] in nodes or (unwritten and isinstance(link[1], str))])
        if (other := _companion(part, row)) in nodes and other:
            part.notes[part.place(row)]["beside"] = part.place(other)
    return {"total": total + len(part.notes) - len(nodes)}


def _companion(part: Part, row: Row) -> Row | None:
    """What the graph joins a file to without a link: the note that its facts are about, or what replaced it."""
    if row.kind == "facts":
        return part.gate.links.target(names.link_key(row.details.get("title", "")), row.path)
    return part.gate.successor(row)


def _overview(part: Part) -> Json:
    """All of a small folder. Of a large one, the last changed files, core first."""
    rows: list[Row] = []
    for tier in names.TIERS:
        rows += part.gate.rows(Filter(tiers=(tier,), kinds=LIVE), Order.LAST_MODIFIED, MOST_NODES - len(rows))
    is_whole = len(rows) < MOST_NODES
    total = part.gate.count(Filter()) - part.gate.count(Filter(("tombstone",)))
    return {**_drawing(part, dict.fromkeys(rows, ""), total, unwritten=is_whole), "isWhole": is_whole}


def _around(part: Part, path: str, hops: int) -> Json:
    """What `link_graph` reaches, nearest first. It goes no further out once there is more than can be drawn."""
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
        files = part.gate.links.graph(centre if isinstance(centre, str) else f"/{centre.path}", hop)["files"]
        rows = {row.path: row for row in part.gate.rows(Filter(paths=list(filter(None, files.values()))))}
        for label, file in files.items():
            reached.setdefault(rows[file] if file else names.link_key(label), label)
    return _drawing(part, dict(list(reached.items())[:MOST_NODES]), len(reached))


def _entities(part: Part, query: str, limit: int) -> Json:
    rows = part.gate.rows(Filter(("facts",), readable=True), Order.LAST_MODIFIED)
    fitting = [row for row in rows if names.fold(query) in names.fold(row.details["title"])]
    return {"results": [{"note": part.place(row)} for row in fitting[:limit]], "total": len(fitting)}
