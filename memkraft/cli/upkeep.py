"""doctor, reflect and ask."""

from argparse import ArgumentParser

from memkraft.cli import display, options, search
from memkraft.cli.kit import Call, Commands, Failed, Shown
from memkraft.connect.registered import dead_registrations
from memkraft.results import Finding, Proposal
from memkraft.text import render


def _finding(item: Finding) -> str:
    place = display.paint(display.line(f"{item['file']}:{item['line']}"), display.PLACE)
    return f"{place}: {item['severity']}: {display.line(item['message'])}" + " (--fix mends this)" * item["fixable"]


def doctor(call: Call) -> Shown:
    checkup = call.memory.doctor(fix=call.args.fix)
    found, fixed = checkup["findings"], checkup["fixed"]
    # The library knows nothing of the clients on this machine.
    found += [
        {"file": path, "line": line, "severity": "error", "code": "registration", "message": text, "fixable": False}
        for path, line, text in dead_registrations()
    ]
    errors = sum(item["severity"] == "error" for item in found)
    summary = f"{display.count(errors, 'error')}, {display.count(len(found) - errors, 'warning')}."
    lines = [f"fixed {display.line(item['file'])}:{item['line']} ({item['code']})" for item in fixed]
    lines += [*map(_finding, found), summary if found else display.nothing(call, "No problems found.")]
    data = {"findings": found, "fixed": fixed, "errors": errors, "warnings": len(found) - errors}
    shown = Shown(data, "\n".join(lines))
    if errors:
        call.show(shown)
        raise Failed
    return shown


def _proposal(call: Call, proposal: Proposal) -> str:
    kind = display.paint(proposal["kind"].replace("_", " "), display.BOLD)
    command = display.command(call) + display.line(proposal["command"].removeprefix("memkraft"))
    return (
        f"{kind}: {display.line(', '.join(proposal['ids']))}\n{display.passage(proposal['reason'])}\n    $ {command}\n"
    )


def reflect(call: Call) -> Shown:
    result = call.memory.reflect(**options.given(call))
    lines = [
        f"{item['action']} observation {item['id']} from {', '.join(item['sources'])}\n"
        for item in result["observations"]
    ]
    lines = [*map(render.printable, lines), *(_proposal(call, proposal) for proposal in result["proposals"])]
    if result["left_out"]:
        lines.append(f"{result['left_out']:,} more left out; raise --limit to see them.")
    return Shown(result, "\n".join(lines) or display.nothing(call, "Nothing to propose."))


def ask(call: Call) -> Shown:
    arguments = options.given(call, "question")
    result = call.memory.ask(**arguments)
    parts = [render.printable(result["answer"])] if result["answer"] else []
    if unknown := result["unknown_citations"]:
        parts.append(f"Warning: these citations are made up, not in the evidence: {display.line(', '.join(unknown))}")
    if result["model_called"] and not result["citations"]:
        parts.append("Warning: the answer cites no evidence.")
    if shown := [hit for hit in result["evidence"] if hit["id"] in result["citations"] or not result["model_called"]]:
        title = "Cited:" if result["model_called"] else "Evidence (pass --llm for an answer):"
        parts.append(f"{title}\n{search.listing(shown, arguments['question'])}")
    if withheld := result["withheld_tentative"]:
        parts.append(f"{withheld:,} tentative withheld; see `memkraft review`.")
    return Shown(result, "\n\n".join(parts))


def _add_model(parser: ArgumentParser) -> None:
    options.add_scopes(parser)
    parser.add_argument("--llm", metavar="MODEL", help=options.MODELS)
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="for each call of the model (default 120)")


def register(commands: Commands) -> None:
    parser = commands.add(
        "doctor", doctor, "Report problems by file and line", "memkraft doctor", "memkraft doctor --fix"
    )
    parser.add_argument("--fix", action="store_true", help="make the repairs that drop nothing")

    parser = commands.add(
        "reflect",
        reflect,
        "Propose upkeep; with --llm, also write observations",
        "memkraft reflect",
        "memkraft reflect --scope billing --llm claude-code",
    )
    parser.add_argument("--limit", type=int, metavar="N", help="the most proposals to show (default 50)")
    _add_model(parser)

    parser = commands.add(
        "ask",
        ask,
        "Answer from memory with your own model, with checked citations",
        "memkraft ask 'Which database does billing use?'",
        "memkraft ask 'Why did we leave MySQL?' --scope billing --llm claude-code",
    )
    parser.add_argument("question", help="the question, or - for standard input")
    parser.add_argument("--budget", type=int, metavar="TOKENS", help="for the evidence (default 2000)")
    _add_model(parser)
