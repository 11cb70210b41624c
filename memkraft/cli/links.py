"""`link`: the wikilink graph, as lists and as diagrams."""

import re
from itertools import groupby

from memkraft.cli import arguments, display
from memkraft.cli.display import PLACE, count, line, paint
from memkraft.cli.kit import Call, Commands
from memkraft.results import Graph


def _linked(argument: str) -> display.Show:
    """Show the names that are linked with the note which that argument names."""

    def show(call: Call, names: list[str]) -> str:
        if not names:
            display.warn_if_unknown(call, getattr(call.args, argument))
        return display.lines("No links.")(call, names)

    return show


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


def _graph(call: Call, graph: Graph) -> str:
    if not graph["edges"]:
        display.warn_if_unknown(call, call.args.entity)
    call.json |= call.args.format == "json"
    return "" if call.json else _FORMATS[call.args.format](graph)


def register(commands: Commands) -> None:
    add = commands.group("link", "follow [[wikilinks]]").method
    add("backlinks", _linked("entity"), "list the files that link to a name", "Billing")
    add("forward", _linked("source"), "list what a note links to", "Billing", source=arguments.NAME)
    examples = ("Billing --hops 2 --format mermaid", "Billing --format dot | dot -Tsvg > billing.svg")
    parser = add("graph", _graph, "show the links around a name, in both directions", *examples)
    parser.add_argument("--format", choices=[*_FORMATS, "json"], default="text", help="names with no note are dashed")
    add("orphans", display.lines("No link points to a missing note."), "list link targets that have no note")
    counts = display.sentence("Names linked to: {entities_linked:,}. Files: {files_scanned:,}.")
    add("scan", counts, "count the links; no other command needs this first")
