"""`link`: the wikilink graph, as lists and as diagrams."""

import re
from itertools import groupby

from memkraft.cli import display, options
from memkraft.cli.display import PLACE, count, line, paint
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.results import Graph


def _names(call: Call, names: list[str], empty: str) -> Shown:
    return display.bare(call, names, [line(name) for name in names], empty)


def _backlinks(call: Call) -> Shown:
    if not (files := call.memory.link_backlinks(call.args.entity)):
        display.warn_if_unknown(call, call.args.entity)
    return _names(call, files, "No backlinks.")


def _forward(call: Call) -> Shown:
    if not (targets := call.memory.link_forward(call.args.source)):
        display.warn_if_unknown(call, call.args.source)
    return _names(call, targets, "No links.")


def _orphans(call: Call) -> Shown:
    return _names(call, call.memory.link_orphans(), "No link points to a missing note.")


def _scan(call: Call) -> Shown:
    found = call.memory.link_scan(**options.given(call))
    return Shown(
        found, f"Links to {count(found['entities_linked'], 'name')} in {count(found['files_scanned'], 'file')}."
    )


def _text(graph: Graph) -> str:
    lines = []
    for source, edges in groupby(graph["edges"], lambda edge: edge[0]):
        lines.append(paint(line(source), PLACE))
        lines += [f"  → {line(target)}{'' if graph['files'][target] else ' (no note)'}" for _, target in edges]
    totals = f"{count(len(graph['nodes']), 'node')}, {count(len(graph['edges']), 'link')}"
    return "\n".join([*lines, f"{totals} within {count(graph['hops'], 'hop')} of {line(graph['root'])}."])


def _numbered(graph: Graph) -> tuple[list[tuple[str, str, bool]], list[tuple[str, str]]]:
    """Each node's id, label and whether it has a file, then the edges by id. Names only ever become labels."""
    ids = {name: f"n{number}" for number, name in enumerate(graph["nodes"])}
    by_file = {file: ids[name] for name, file in graph["files"].items() if file}
    nodes = [(node, line(name), bool(graph["files"][name])) for name, node in ids.items()]
    return nodes, [(by_file[source], ids[target]) for source, target in graph["edges"]]


def _mermaid_label(name: str) -> str:
    """Mermaid reads markdown, HTML and even `direction LR` inside quotes, so all but plain words become codes."""
    return re.sub(
        r"(?P<joint>(?<=[^\W_])[-_./](?=[^\W_]))|(?<=direction) |[^\w ]|_",
        lambda found: found["joint"] or f"#{ord(found[0])};",
        name,
    )


def _mermaid(graph: Graph) -> str:
    nodes, edges = _numbered(graph)
    lines = [f'{node}["{_mermaid_label(label)}"]{"" if exists else ":::missing"}' for node, label, exists in nodes]
    lines += [f"{source} --> {target}" for source, target in edges]
    return "\n  ".join(["graph LR", *lines, "classDef missing stroke-dasharray: 4 4"])


def _dot_label(name: str) -> str:
    """Graphviz reads backslash escapes and HTML entities inside quotes."""
    return name.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _dot(graph: Graph) -> str:
    nodes, edges = _numbered(graph)
    lines = [
        f'{node} [label="{_dot_label(label)}"{"" if exists else ", style=dashed"}];' for node, label, exists in nodes
    ]
    lines += [f"{source} -> {target};" for source, target in edges]
    return "\n  ".join(["digraph links {", "rankdir=LR;", *lines]) + "\n}"


_FORMATS = {"text": _text, "mermaid": _mermaid, "dot": _dot}


def _graph(call: Call) -> Shown:
    asked = options.given(call)
    form = asked.pop("format")
    graph = call.memory.link_graph(**asked)
    if not graph["edges"]:
        display.warn_if_unknown(call, call.args.entity)
    call.json |= form == "json"
    return Shown(graph, "" if call.json else _FORMATS[form](graph))


def register(commands: Commands) -> None:
    link = commands.group("link", "follow [[wikilinks]]", "memkraft link backlinks Billing")
    parser = link.add("backlinks", _backlinks, "list the files that link to a name", "memkraft link backlinks Billing")
    parser.add_argument("entity", metavar="NAME", help=options.ID)
    parser = link.add("forward", _forward, "list what a note links to", "memkraft link forward Billing")
    parser.add_argument("source", metavar="NAME", help=options.ID)
    add = link.add(
        "graph",
        _graph,
        "show the links around a name, in both directions",
        "memkraft link graph Billing --hops 2 --format mermaid",
        "memkraft link graph Billing --format dot | dot -Tsvg > billing.svg",
    ).add_argument
    add("entity", metavar="NAME", help=options.ID)
    add("--hops", type=int, metavar="N", help="how far to walk (default: 1)")
    add("--format", choices=[*_FORMATS, "json"], default="text", help="in diagrams, names with no note are dashed")
    link.add("orphans", _orphans, "list link targets that have no note", "memkraft link orphans")
    link.add("scan", _scan, "count the links; no other command needs this first", "memkraft link scan")
