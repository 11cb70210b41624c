"""Questions about the link graph, and about the files that links may name."""

from functools import lru_cache

from memkraft.core import Workspace, resolve
from memkraft.core.gate import Gate, read
from memkraft.core.links import Node
from memkraft.index.rows import Role
from memkraft.markdown import ignore, names
from memkraft.results import Graph, LinkScan

_UNWRITTEN = "\n"  # follows the key of a name that no file has, to tell it from a path


def backlinks(space: Workspace, name: str) -> list[str]:
    return [row.path for row in read(space, lambda gate: gate.links.incoming(gate.links.node(name)))]


def forward(space: Workspace, name: str) -> list[str]:
    links = read(space, lambda gate: gate.links.outgoing(row) if (row := resolve.one(gate, name)) else [])
    return sorted(spelled for spelled, _ in links)


class Web:
    """The part of the graph that has been walked, with each node as a path or an unwritten name."""

    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}
        self._sources: dict[str, list[str]] = {}  # the files that link to a node, and then itself if it is one
        self._targets: dict[str, list[tuple[str, str]]] = {}  # each of a file's links: its spelling and its node

    def _id(self, node: Node) -> str:
        self._nodes[name := node + _UNWRITTEN if isinstance(node, str) else node.path] = node
        return name

    def _learn(self, gate: Gate, node: Node) -> None:
        """Look up what one hop from the node needs."""
        rows = gate.links.incoming(node) + ([] if isinstance(node, str) else [node])
        for row in (row for row in rows if row.path not in self._targets):
            self._targets[row.path] = [(spelled, self._id(target)) for spelled, target in gate.links.outgoing(row)]
        self._sources[self._id(node)] = list(map(self._id, rows))

    def around(self, gate: Gate, name: str, hops: int) -> Graph:
        """One hop reaches what a note links to, what links to it, and what those notes name beside it."""
        frontier = [root := self._id(gate.links.node(name))]
        spelling, seen, walked = {root: name}, {root}, dict[str, list[tuple[str, str]]]()
        for _ in range(hops):
            for node in (node for node in frontier if node not in self._sources):
                self._learn(gate, self._nodes[node])
            reached = []
            for source in (source for node in frontier for source in self._sources[node] if source not in walked):
                walked[source] = self._targets[source]
                reached.append(source)
                for spelled, target in walked[source]:
                    spelling.setdefault(target, spelled)
                    reached.append(target)
            frontier = [node for node in dict.fromkeys(reached) if node not in seen]
            seen.update(frontier)
        files: dict[str, str | None] = {}
        for node in [root, *sorted(spelling.keys() - {root}), *sorted(seen - spelling.keys())]:
            path = None if node.endswith(_UNWRITTEN) else node
            label = spelling.get(node) or names.stem(node)
            spelling[node] = label = path if path and label in files else label
            files[label] = path
        edges = sorted(dict.fromkeys((one, spelling[target]) for one in sorted(walked) for _, target in walked[one]))
        nodes = sorted(files)
        return {"root": name, "hops": hops, "nodes": nodes, "edges": edges, "files": {one: files[one] for one in nodes}}


def around(gate: Gate, name: str, hops: int) -> Graph:
    """A name's neighbourhood. What was walked last is kept, until a file changes or another reader asks."""
    if gate.space.thread.uncommitted:
        return Web().around(gate, name, hops)
    webs = gate.space.kept("links", lambda: lru_cache(maxsize=1)(lambda *state: Web()), shared=True)
    return webs(gate.version(), gate.scopes, gate.home).around(gate, name, hops)


def graph(space: Workspace, name: str, hops: int) -> Graph:
    return read(space, lambda gate: around(gate, name, hops))


def orphans(space: Workspace) -> list[str]:
    def query(gate: Gate) -> list[str]:
        spelled = {key.folded: key.spelled for _, key in reversed(gate.all_keys(Role.LINK))}
        return [target for key, target in spelled.items() if not gate.links.fits(key)]

    found = read(space, query)
    files = every_file(space) if found else set()
    return sorted(target for target in found if not names_a_file(target, files))


def every_file(space: Workspace) -> set[str]:
    """Each ending of each file's path, as a key. Attachments and ignored notes count: a link to one is not broken."""
    defaults = ignore.Ignore()
    files = space.store.regular_files(skips=lambda path: "/." in f"/{path}" or defaults.skips(path, folder=True))
    if not space.rights.reads_all:  # a note that the caller does not find may be another scope's
        files = (path for path in files if not path.lower().endswith(".md"))
    return {names.link_key(path.split("/", at)[-1]) for path in files for at in range(path.count("/") + 1)}


def names_a_file(target: str, files: set[str]) -> bool:
    return names.link_key(target.rpartition("./")[2].lstrip("/")) in files


def scan(space: Workspace) -> LinkScan:
    space.index.expire()
    files, targets = read(space, lambda gate: gate.count_keys(Role.LINK))
    return {"files_scanned": files, "entities_linked": targets}
