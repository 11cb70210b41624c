"""The commands that mended an error: one that passed in place of the one that failed, or one that made it pass."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memkraft.talk import commands, format as episode, objections

_MOST_ACTIONS = 12  # after more than these, nobody can tell which of them helped
_MOST_STEPS = 3
_SAME_START = 60  # a stored command may have lost its end
_OUTPUT_HANDLING = r"\s*+(?:\d?>&\d|\d?>\s*+/dev/null|\|\s*+(?:tail|head|grep|tee|cat|true)\b[^|&;]*+|\|\|\s*+true)"


class Remedy(NamedTuple):
    error: str
    failed: str
    steps: list[str]  # the commands that made it pass, or the one that passed in its place
    replaces: bool
    turn: str
    at: int


def _bare(command: str) -> str:
    """A command without what only cuts or redirects its output."""
    return " ".join(re.sub(_OUTPUT_HANDLING, "", command).split())


def _is_same_work(failed: str, passed: str) -> bool:
    """Whether a command has the same program or arguments, and most of the other's words."""
    ours, theirs = (set(re.findall(r"\w+", command[:200])) for command in (failed, passed))
    programs = [[head[0] for head in commands.heads(command)[:1]] for command in (failed, passed)]
    is_alike = programs[0] == programs[1] or passed.split()[1:] == failed.split()[1:]
    is_again = passed in failed.split(" && ")  # it was only a step of the other
    return (
        is_alike
        and not is_again
        and len(ours & theirs) * 2 > len(ours)
        and not passed.endswith((" --help", " --version"))
    )


def _differing(failed: str, passed: str) -> tuple[str, str]:
    """Two chains of commands, up to the last step in which they differ."""
    before, steps = failed.split(" && "), passed.split(" && ")
    while before[1:] and steps[1:] and before[-1][:_SAME_START] == steps[-1][:_SAME_START]:
        del before[-1], steps[-1]
    return " && ".join(before), " && ".join(steps)


def _mending(failed: str, following: list[str]) -> tuple[list[str], bool] | None:
    """The steps, and whether they replace it. No command gets the credit for an edit."""
    ran: list[str] = []
    for action in following:
        verb, _, command = action.partition(": ")
        is_again = _bare(command) == _bare(failed)
        if verb == "ran" and is_again:
            is_told = 0 < len(ran) <= _MOST_STEPS and not commands.is_piped(command)
            return (ran, False) if is_told else None
        if verb == "failed" and is_again:
            return None
        if verb in ("changed", "refused"):
            break
        ran += [command] if verb == "ran" and not commands.only_reads(command) else []
    pairs = (_differing(failed, command) for command in ran[:_MOST_STEPS])
    return next((([passed], True) for before, passed in pairs if _is_same_work(_bare(before), _bare(passed))), None)


def found_in(turns: list[episode.Turn]) -> Iterator[tuple[str, Remedy]]:
    """Each error that was mended, by its signature."""
    actions = [(number, action) for number, turn in enumerate(turns) for action in turn.actions]
    failed = ""
    for at, (number, action) in enumerate(actions):
        verb, _, text = action.partition(": ")
        failed = text if verb == "failed" else failed
        if verb == "error output" and failed and (signature := commands.signature(text)):
            # Once the user has spoken, other work may have begun.
            end = next((later for later in range(number + 1, len(turns)) if turns[later].role == "user"), len(turns))
            mended = _mending(
                failed, [action for turn, action in actions[at + 1 : at + 1 + _MOST_ACTIONS] if turn < end]
            )
            reply = "".join(turn.text for turn in turns[end : end + 1])
            if mended and not objections.objects(reply, " ".join(mended[0])):
                yield signature, Remedy(text, failed, *mended, episode.turn_id(turns[number]), turns[number].at)
