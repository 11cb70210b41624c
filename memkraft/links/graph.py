"""Questions about the link graph, and about the files that links may name."""

from memkraft.core import Workspace, resolve
from memkraft.core.gate import read
from memkraft.index.rows import Role
from memkraft.markdown import ignore, names
from memkraft.results import Graph, LinkScan


def backlinks(space: Workspace, name: str) -> list[str]:
    return [row.path for row in read(space, lambda gate: gate.links.incoming(gate.links.node(name)))]


def forward(space: Workspace, name: str) -> list[str]:
    links = read(space, lambda gate: gate.links.outgoing(row) if (row := resolve.one(gate, name)) else [])
    return sorted(spelled for spelled, _ in links)


def graph(space: Workspace, name: str, hops: int) -> Graph:
    return read(space, lambda gate: gate.links.graph(name, hops))


def orphans(space: Workspace) -> list[str]:
    found = read(space, lambda gate: gate.links.orphans())
    files = every_file(space) if found else set()
    return [target for target in found if not names_a_file(target, files)]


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
