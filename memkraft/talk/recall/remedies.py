"""What was done after an error, until the command that had met it passed."""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from memkraft.core import Gate
from memkraft.index.rows import Filter, Order, Role, Trait
from memkraft.talk import commands
from memkraft.talk.recall import objections
from memkraft.talk.recall.exchanges import ACTION, Exchange, Line, Reader, run_together
from memkraft.text import render

_FILES_READ = 6
_FURTHER_EXCHANGES = 2
# After more actions than these, nobody can tell which of them helped.
_MOST_ACTIONS = 30
_ROOM = 430


class Remedy(NamedTuple):
    exchange: Exchange
    text: str


def _last_failure(exchange: Exchange, signatures: list[str]) -> tuple[int, str] | None:
    """The place of the last line that has the error, with the command that met it. What came before did not help."""
    found = None
    command = ""
    for at, line in enumerate(exchange.lines):
        if line.verb == "failed":
            command = line.target
        elif line.verb == "error output" and commands.signature(line.target) in signatures:
            found = (at, command)
    return found


def _is_same_work(failed: str, passed: str) -> bool:
    """The same program and subcommand, or the same arguments to another program, as `python3` for `python`."""
    if passed.endswith((" --help", " --version")):
        return passed == failed
    is_same_program = any(head in commands.heads(passed) for head in commands.heads(failed)[-1:])
    arguments = failed.split()[1:]
    return is_same_program or (len(arguments) > 1 and passed.split()[1:] == arguments)


def _passing(lines: list[Line], failed: str) -> int | None:
    places = [place for place, line in enumerate(lines) if line.form == ACTION][:_MOST_ACTIONS]
    return next((p for p in places if lines[p].verb == "ran" and _is_same_work(failed, lines[p].target)), None)


def _told(reader: Reader, exchange: Exchange, at: int, failed: str) -> str:
    """Empty if the command never passed, or only in a way to which the user objected."""
    exchanges = [exchange, *islice(reader.onwards(exchange, 1), _FURTHER_EXCHANGES)]
    lines = [line for one in exchanges for line in one.lines][at + 1 :]
    owners = [one for one in exchanges for _ in one.lines][at + 1 :]
    objection: list[Line] = []
    while (end := _passing(lines, failed)) is not None:
        reply = next((p for p in range(end, len(lines)) if lines[p].turn.by_user), len(lines))
        if not objections.objects(lines[reply:], owners[end]):
            return _written(lines, end, failed, objection)
        objection = owners[reply].said_by(lines[reply].turn)
        del lines[:reply], owners[:reply]
    return ""


def _written(lines: list[Line], end: int, failed: str, objection: list[Line]) -> str:
    passed = lines[end].target
    changed = dict.fromkeys(line.target for line in lines[:end] if line.verb == "changed")
    done = [render.clip(line.text, 140) for line in lines[:end] if line.verb == "ran"]
    del done[2:-2]
    done += [render.clip(f"changed: {', '.join(changed)}", 140)] if changed else []
    if passed != failed:
        done.append(render.clip(f"then this passed: {passed}", 200))
    else:
        done.append("then it passed" if done else "it passed when it was run again")
    while (room := _ROOM - sum(render.cost(line) + 5 for line in done)) < 0:
        del done[0]
    return "\n".join([*_explanation(lines, end, room, objection), *done])


def _explanation(lines: list[Line], end: int, room: int, objection: list[Line]) -> list[str]:
    """The user's objection to another way; else the sentence that best says why, up to just after it passed."""
    after = [line for line in lines[end : end + 4] if not line.turn.by_user]
    said = [line for line in [*lines[:end], *after] if line.form != ACTION]
    if room < 80 or not said:
        return []
    best = objection[:3] or [max(said, key=lambda line: not line.traits & Trait.LEAD_IN)]
    return [render.clip(f"{best[0].turn.speaker}: {run_together(best)}", room)]


def find(gate: Gate, signatures: list[str], without: Collection[int]) -> Remedy | None:
    """The last time that the error was mended, in any file but those numbered `without`."""
    numbers = {row.number for _, _, row in gate.keyed(signatures, Role.ERROR)}.difference(without)
    reader = Reader(gate)
    for row in gate.rows(Filter(("episode",), numbers=numbers), Order.NEWEST, _FILES_READ):
        for exchange in reversed(reader.of(row)):
            has_failed = any(verb == "failed" for verb, _ in exchange.actions())
            failure = _last_failure(exchange, signatures) if has_failed else None
            if failure and (text := _told(reader, exchange, *failure)):
                return Remedy(exchange, text)
    return None
