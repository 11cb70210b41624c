"""doctor, reflect and ask."""

from typing import cast

from memkraft.cli import display, search
from memkraft.cli.kit import Call, Commands
from memkraft.connect import registered
from memkraft.results import Answer, Checkup, Finding, Json, Proposal, Reflection
from memkraft.text import render


def _finding(item: Finding) -> str:
    place = display.paint(display.line(f"{item['file']}:{item['line']}"), display.PLACE)
    return f"{place}: {item['severity']}: {display.line(item['message'])}" + " (--fix mends this)" * item["fixable"]


def _checkup(call: Call, checkup: Checkup) -> str:
    found, fixed = checkup["findings"], checkup["fixed"]
    # The library knows nothing of the clients on this machine.
    found += [
        {"file": path, "line": line, "severity": "error", "code": "registration", "message": text, "fixable": False}
        for path, line, text in registered.dead_registrations()
    ]
    errors = checkup["errors"] = sum(item["severity"] == "error" for item in found)
    call.status = 1 if errors else 0
    summary = f"{display.count(errors, 'error')}, {display.count(len(found) - errors, 'warning')}."
    lines = [f"fixed {display.line(item['file'])}:{item['line']} ({item['code']})" for item in fixed]
    connected = [
        {"name": name, "memory": place if isinstance(place, str) else place.url}
        for place, name in registered.connected()
    ]
    cast(Json, checkup)["connected"] = connected
    lines += [display.line(f"Connected: {one['name']}, to {one['memory']}") for one in connected]
    return "\n".join([*lines, *map(_finding, found), summary if found else display.nothing(call, "No problems found.")])


def _proposal(call: Call, proposal: Proposal) -> str:
    kind = display.paint(proposal["kind"].replace("_", " "), display.BOLD)
    command = display.command(call) + display.line(proposal["command"].removeprefix("memkraft"))
    ids = display.line(", ".join(proposal["ids"]))
    return f"{kind}: {ids}\n{display.passage(proposal['reason'])}\n    $ {command}\n"


def _reflection(call: Call, result: Reflection) -> str:
    lines = [
        f"{item['action']} observation {item['id']} from {', '.join(item['sources'])}\n"
        for item in result["observations"]
    ]
    lines = [*map(render.printable, lines), *(_proposal(call, proposal) for proposal in result["proposals"])]
    if result["left_out"]:
        lines.append(f"{result['left_out']:,} more left out; raise --limit to see them.")
    return "\n".join(lines) or display.nothing(call, "Nothing to propose.")


def _answer(call: Call, result: Answer) -> str:
    parts = [render.printable(result["answer"])] if result["answer"] else []
    if unknown := result["unknown_citations"]:
        parts.append(f"Warning: these citations are made up, not in the evidence: {display.line(', '.join(unknown))}")
    if result["model_called"] and not result["citations"]:
        parts.append("Warning: the answer cites no evidence.")
    if shown := [hit for hit in result["evidence"] if hit["id"] in result["citations"] or not result["model_called"]]:
        title = "Cited:" if result["model_called"] else "Evidence (pass --llm for an answer):"
        parts.append(f"{title}\n{search.listing(shown, call.args.question)}")
    if withheld := result["withheld_tentative"]:
        parts.append(f"{withheld:,} tentative withheld; see `memkraft review`.")
    return "\n\n".join(parts)


def register(commands: Commands) -> None:
    add = commands.method
    add("doctor", _checkup, "report problems by file and line", "", "--fix")
    add("reflect", _reflection, "propose upkeep; with --llm, also write observations", "", "--llm claude-code")
    add("ask", _answer, "answer with your own model, with checked citations", "'Why not MySQL?' --llm claude-code")
