"""What the clients send to a hook, above all a tool call. Their shapes differ, and none of them collide."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from memkraft import talk
from memkraft.results import Json
from memkraft.talk import messages

# Gemini CLI gives a command that fails the status "success", and says this in its output.
GEMINI_FAILURE = r"(?m)^(?:Exit Code: -?[1-9]|Signal: (?:[1-9]|SIG)|Command was automatically cancelled)"
# A command's output, as fields of a served hook. The whole response to an edit would hold the whole file.
PRINTED = ("tool_response.stdout", "tool_response.stderr")


class Call(NamedTuple):
    command: str
    paths: list[str]  # of the files that it read or changed
    errors: list[str]  # the lines that name its error, if it failed


def _object(value: object) -> object:
    """Parse an object that came as JSON text, as it does in a served hook's arguments."""
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) and value.startswith("{") else value
    return value


def _errors(payload: Json, command: str) -> list[str]:
    response = _object(payload.get("tool_response"))
    fields = response if isinstance(response, dict) else {"output": response}
    parts = [*map(payload.get, ("error", *PRINTED)), *map(fields.get, ("stdout", "stderr", "output", "llmContent"))]
    output = "\n".join(filter(None, map(messages.text_of, parts)))
    ends = talk.commands.both_ends(output)
    if payload.get("is_interrupt") in (True, "true") or talk.commands.only_reads(command):
        return []
    if payload.get("error") or ("llmContent" in fields and re.search(GEMINI_FAILURE, ends)):
        return talk.commands.error_lines(ends)
    # Codex gives bare output with no exit code, and a pipe hides the code.
    may_have_failed = isinstance(response, str) or talk.commands.is_piped(command)
    return talk.commands.error_lines(ends, guess=False) if may_have_failed else []


def read(payload: Json) -> Call:
    given = _object(payload.get("tool_input"))
    fields = given if isinstance(given, dict) else {}
    actions = [action.partition(": ") for action in messages.actions_of(str(payload.get("tool_name")), fields)]
    command = next((what for verb, _, what in actions if verb == "ran"), "")
    paths = [what for verb, _, what in actions if verb == "changed"]
    # A script with a subcommand is a command: what is said of `manage.py flush` does not hold for `manage.py check`.
    scripts = {head[0] for head in talk.commands.heads(command) if head[1:]}
    paths += [path for path in talk.commands.paths(command) if path.rpartition("/")[2] not in scripts]
    paths += filter(None, [messages.path_in(fields)])
    return Call(command, list(dict.fromkeys(paths)), _errors(payload, command) if command else [])


def keeps_brief(payload: Json, agent: str) -> bool:
    """Whether the client keeps the brief through a resume, and asks for a new one when it empties the context."""
    event = payload.get("hook_event_name")
    is_gemini = agent == "gemini" or "timestamp" in payload or event == "BeforeAgent"
    return event == "UserPromptSubmit" or not is_gemini
