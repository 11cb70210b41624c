"""What a prompt is about: its text without a template's lines, and without what any pasted log has."""

import re
from collections import defaultdict

from memkraft.core import Gate
from memkraft.index.rows import Role
from memkraft.talk import commands, format as episode

# A traceback's opening line, and its frames within a library. Python quotes a frame's source beneath it.
_LIBRARY_FRAMES = (
    r"(?m)^Traceback \(most recent call last\):"
    r'|^([ \t]*+)File "[^"\n]*?(?:-packages|[/\\](?:lib[/\\]python|Lib[/\\])|<frozen).*+(?:\n\1[ \t].*+)*+'
    r"|^[ \t]*+at (?:.*?(?:node_modules|node:internal)|(?:java|jdk|sun|org\.(?:spring|apache|junit))\w*+\.).*+"
)
_LOG_LINE = r".{0,60}?\d\d:\d\d:\d\d|\W{0,4}(?:INFO|DEBUG|TRACE)\b"
_ALARM = (
    r"\b(?:WARN(?:ING)?|ERROR|FATAL|CRITICAL)\b|(?i:out of memory|killed|segfault|core dump|panic|abort|crash|timeout)"
)
_LEAST_LOG_LINES = 3


def _is_error(line: str) -> bool:
    """An error that comes again is the very thing to be reminded of."""
    is_logged = bool(re.match(_LOG_LINE, line))
    return commands.is_error_line(line, is_output=is_logged) or (is_logged and bool(re.search(_ALARM, line)))


def _without_known(gate: Gate, prompt: str, conversations: int, *roles: Role) -> str:
    """Less the lines that the prompts of so many earlier conversations had too."""
    lines = [(line, episode.line_key(line)) for line in prompt.split("\n")]
    seen_in: defaultdict[str | None, set[str]] = defaultdict(set)
    for _, known, row in gate.keyed([key for _, key in lines if key], *roles):
        seen_in[known].add(row.details["id"])
    return "\n".join(line for line, key in lines if len(seen_in[key]) < conversations or _is_error(line))


def _without_routine(prompt: str) -> str:
    """Less the lines that two logs or tracebacks of one program share, whatever went wrong."""
    lines = re.sub(_LIBRARY_FRAMES, "", prompt).split("\n")
    logged = [line for line in lines if re.match(_LOG_LINE, line)]
    routine = {line for line in logged if len(logged) >= _LEAST_LOG_LINES and not _is_error(line)}
    return "\n".join(line for line in lines if line not in routine)


def without_template(gate: Gate, prompt: str) -> str:
    """Of a long prompt."""
    return _without_known(gate, prompt, 1, Role.PROMPT_LINE)


def for_talk(gate: Gate, prompt: str) -> str:
    """Talk holds the earlier prompts themselves, so all that they share with this one would match.

    Lines that only one conversation had stay, since the user may be asking the same thing again.
    """
    return _without_routine(_without_known(gate, prompt, 2, Role.PROMPT_LINE, Role.SHORT_PROMPT_LINE))
