"""Remedies as bullets: for an error that has just been met, and for those that keep coming back."""

import json
from collections.abc import Collection

from memkraft.core import Gate
from memkraft.index.rows import Filter, Role, Row
from memkraft.talk import commands
from memkraft.talk.recall import rules
from memkraft.talk.remedies import Remedy
from memkraft.text import render, times
from memkraft.text.budget import Bullet

_FILES_READ = 200
_MOST_PITFALLS = 4
_ERROR_CHARS, _COMMAND_CHARS = 100, 240


def _remedies(gate: Gate, rows: list[Row]) -> list[tuple[str, Row, Remedy]]:
    """Those in these files with their signatures, the newest first."""
    found = [
        (key.folded, row, Remedy(*json.loads(key.spelled))) for row in rows for key in gate.keys_of(row, Role.ERROR)
    ]
    return sorted(found, key=lambda one: -one[2].at)


def _bullet(gate: Gate, remedies: list[Remedy], opening: str, name: str) -> Bullet:
    lines = [
        f"{'passed in its place' if one.replaces else 'made it pass'}: {render.clip(step, _COMMAND_CHARS)}"
        for one in remedies
        for step in one.steps
    ]
    label = f"[{remedies[-1].turn}] ({times.day_of(remedies[-1].at, gate.space.zone)})"
    return Bullet(label, "\n".join(dict.fromkeys([opening, *lines])), id=name)


def _work(command: str) -> list[list[str]]:
    return [head[:2] for head in commands.heads(command)[:1]]


def for_error(gate: Gate, command: str, signatures: list[str], without: Collection[int]) -> list[Bullet]:
    """The last remedy for a command's error, in any file but those numbered `without`."""
    numbers = {row.number for _, _, row in gate.keyed(signatures, Role.ERROR)}.difference(without)
    found = _remedies(gate, gate.rows(Filter(("episode",), numbers=numbers), limit=_FILES_READ)) if numbers else []
    # What passed in place of one command cannot stand in for another.
    work = _work(command)
    own = [
        one
        for signature, _, one in found
        if signature in signatures and (not one.replaces or _work(one.failed) == work)
    ][:1]
    return [
        _bullet(gate, [one], f"failed: {render.clip(one.failed, _ERROR_CHARS)}", f"error {signatures[0]}")
        for one in own
    ]


def recurring(gate: Gate) -> list[Bullet]:
    """The errors that were mended in two conversations or more, the commonest first, with the first and last remedy."""
    by_error: dict[str, dict[str, Remedy]] = {}
    for signature, row, remedy in reversed(_remedies(gate, rules.unread(gate, Role.REMEDY, _FILES_READ))):
        by_error.setdefault(signature, {}).setdefault(row.details["id"], remedy)
    repeated = sorted((list(own.values()) for own in by_error.values() if len(own) > 1), key=len, reverse=True)
    distinct = {own[-1].turn: own for own in repeated}  # a failure may have two error lines
    return [
        _bullet(
            gate,
            [own[0], own[-1]],
            f"error output (tool text): {render.clip(own[-1].error, _ERROR_CHARS)}",
            own[-1].turn,
        )
        for own in list(distinct.values())[:_MOST_PITFALLS]
    ]
