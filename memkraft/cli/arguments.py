"""A command's arguments, made from its method's signature and from what is said here of each parameter."""

from __future__ import annotations

import json
import os
import sys
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from memkraft import control, limits, markdown
from memkraft.errors import InvalidInputError, quoted

if TYPE_CHECKING:
    from memkraft.cli.kit import Call

# An argument's help, or its settings for argparse. Those may also hold `short`, a second flag, and `read`, a function
# from the call and what was typed to what the method takes.
Described = str | dict[str, Any]


def text_of(argument: str) -> str:
    """An argument, or for `-` what is on standard input, without its last line break."""
    if argument != "-":
        return argument
    data = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
    if len(data) > limits.FILE_BYTES:
        raise InvalidInputError(f"Standard input is over {limits.FILE_BYTES:,} bytes; split it.", code="too_large")
    return markdown.document.decode(data, "standard input").text.removesuffix("\n")


def value_of(text: str) -> Any:
    """JSON if it plainly is, otherwise text. `1.10` and `01234` stay text, as a number would lose digits."""
    start = text.lstrip()[:1]
    try:
        value = json.loads(text)
        return value if start in '[{"' or json.dumps(value, allow_nan=False) == text else text
    except (ValueError, RecursionError) as error:
        if start in ("[", "{") and text.lstrip()[1:].lstrip().startswith('"'):
            raise InvalidInputError(
                f"{quoted(text)} is not valid JSON ({error}); mend it, or pass it as a JSON string to keep it as text."
            ) from None
        return text


def mapping(arguments: Iterable[str]) -> dict[str, Any]:
    """One dict from arguments that are each KEY=VALUE or a JSON object. `-` reads an object, `KEY=-` a value."""
    found: dict[str, Any] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if key and equals and not key.lstrip().startswith("{"):
            found[key] = value_of(text_of(value))
        elif isinstance(whole := value_of(text_of(argument)), dict):
            found |= whole
        else:
            raise InvalidInputError(
                f"Expected KEY=VALUE or a JSON object, not {quoted(whole)}; pass topic=billing or '{{\"retries\": 3}}'."
            )
    return found


def _project(call: Call, given: str | list[str]) -> object:
    """The scope that was given, or else the project that holds the command's repository or the current folder."""
    folder = os.path.abspath(vars(call.args).get("repo") or "")
    return given if given != [] else call.space.rights.home or control.projects.scope_of(call.space, folder)


def _split(typed: str) -> list[str]:
    return [part.strip() for part in typed.split(",") if part.strip()]


def text(help: str, parse: Callable[[str], object] = str) -> dict[str, Any]:
    return {"help": f"{help}; - reads standard input", "read": lambda _, typed: parse(text_of(typed))}


def number(help: str, kind: type = int) -> dict[str, Any]:
    return {"help": help, "type": kind, "metavar": "N"}


def date(help: str) -> dict[str, Any]:
    return {"help": help, "metavar": "DATE"}


def commas(help: str) -> dict[str, Any]:
    return {"help": help, "action": "extend", "type": _split, "metavar": "A,B"}


def project(help: str) -> dict[str, Any]:
    return {"help": f"{help} (default: the current folder's project)", "default": [], "read": _project}


NAME = "an id, path, name, title or alias"
VALUES = "JSON (3, true, [...], {...}) or else text"
MODELS = "claude-code, codex, gemini, or a command that reads the prompt on standard input (no shell)"
_PAIRS = {
    "help": f"or a JSON object, or - to read one; a VALUE is {VALUES}",
    "metavar": "KEY=VALUE",
    "nargs": "+",
    "read": lambda _, pairs: mapping(pairs),
}
# By the name of the library's parameter. A command overrides those that mean something else there.
_MEANINGS: dict[str, Described] = {
    "agent": "who holds it",
    "agent_id": "the agent's exact id",
    "archive": {"help": "tombstone them (the default), or delete them for good", "action": BooleanOptionalAction},
    "as_of": date("go by what held then, not now"),
    "at": date("when it was said (default: now)"),
    "before": date("the conversations that ended before that day"),
    "below_threshold": number("only what weighs less", float),
    "budget": number("a hard cap on the size, in tokens"),
    "channel_id": {"help": "the channel's exact id", "short": "--channel"},
    "context_data": _PAIRS,
    "context_note": text("what the receiver must know"),
    "conversation": "leave out what the conversation of this id was given before",
    "cursor": "where the page before ended",
    "decay_rate": number("the share of weight to take", float),
    "delegated_by": "who asked for it",
    "description": text("what is to be done"),
    "dry_run": "show what would happen, and change nothing",
    "encoding": "of files that are not UTF-8, such as cp949 or cp1252",
    "entity": NAME,
    "episode_id": "the conversation's id",
    "evidence": text("how it was verified, which confirms it"),
    "explain": "show what each score is made of",
    "external": "it is mail, web or tool text: always shown fenced",
    "file": "where to write (default: standard output)",
    "fix": "make the repairs that drop nothing",
    "folder": "only what is under this folder of the memory",
    "from_agent": "the agent that gives",
    "fuzzy": "forgive a typo",
    "hops": number("how far to walk"),
    "id": NAME,
    "include_completed_tasks": "also show the channel's completed tasks",
    "include_superseded": "also show what has been replaced",
    "include_tentative": "also show unverified memories",
    "include_tombstoned": "also list tombstones",
    "install_hook": "have git run this after each commit and merge",
    "invalid_at": date("its last valid day or instant (default: it stops at once)"),
    "key": "the value's name",
    "keywords": commas("other words it may be asked by"),
    "kind": "what sort of statement it is, such as decision",
    "known_at": date("go only by what was recorded by then"),
    "limit": number("how many to show"),
    "llm": MODELS,
    "max_age_days": number("those completed at least N days ago", float),
    "max_history": number("how many of the task's updates to show"),
    "memory_id": NAME,
    "message": text("the commit message") | {"short": "-m"},
    "mode": "set, append or merge",
    "multi": "let the key's values hold side by side",
    "name": NAME,
    "new": "its new name",
    "old": "its name now",
    "patch": {"help": "show the lines that each commit changed", "short": "-p"},
    "paths": {"help": "transcripts, exports or folders (default: this machine's history)", "nargs": "*"},
    "people": {"help": "the whole new list, each as their messages name them", "nargs": "*"},
    "private": "add the conversations and notes that stay out of git",
    "progress_note": text("what happened"),
    "query": text("a question, message or keywords, as plain text"),
    "question": text("what you want to know"),
    "recorded_at": date("when this was learned (default: now)"),
    "replace_later": "also override values that start later",
    "replaces": {"help": "the ids of the older memories", "nargs": "+"},
    "repo": "the repository",
    "result_summary": text("the outcome"),
    "role": "user or assistant",
    "scope": {"help": "only this scope and what is shared; repeat for several, '*' for all", "action": "append"},
    "share": "let git have them (default: they stay on this machine)",
    "since": date("only those of that day or later"),
    "source": "where it comes from",
    "speaker": "who says it, as the channel's members name them",
    "status": "tentative, confirmed or working",
    "supersedes": {"help": "the id of what it replaces once confirmed; repeatable", "action": "append"},
    "tags": commas("the tags that it gets, or must all have") | {"short": "--tag"},
    "task_id": {"help": "the task's exact id", "short": "--task"},
    "text": text("the words"),
    "tier": commas("only these of core, recall, archival"),
    "timeout": number("seconds for each call of the model", float),
    "to_agent": "the agent that receives",
    "top_k": number("how many passages to show"),
    "until": date("only those of that day or earlier"),
    "valid_from": date("when it began to hold (a changed value: now)"),
    "valid_to": date("the last day or instant that it holds"),
    "value": text("the value"),
    "working_memory": _PAIRS,
}


def declare(parser: ArgumentParser, method: Any, in_place: str = "", **meanings: Described) -> None:
    """Add the method's parameters: the required ones in order, the others as flags, and `in_place` as both."""
    code = method.__code__  # `inspect` would take a search several milliseconds to import
    ordered = code.co_varnames[1 : code.co_argcount]
    defaults = dict(zip(ordered[::-1], (method.__defaults__ or ())[::-1], strict=False)) | (method.__kwdefaults__ or {})
    readers = {}
    for name in code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]:
        meaning = meanings.get(name) or _MEANINGS[name]
        settings: dict[str, Any] = {"help": meaning} if isinstance(meaning, str) else dict(meaning)
        readers[name] = settings.pop("read", lambda _, typed: typed)
        flags = ["--" + name.replace("_", "-"), *filter(None, [settings.pop("short", "")])]
        default, is_required = defaults.get(name), name not in defaults and "default" not in settings
        if default is False:
            settings["action"] = "store_true"
        elif default and default is not True:
            settings["help"] += f" (default: {default})"
        if is_required and (name in ordered or name == in_place):
            parser.add_argument(name, **{"metavar": name.upper()} | settings)
        elif name == in_place:
            either = parser.add_mutually_exclusive_group()
            either.add_argument(*flags, **settings)
            settings |= {"nargs": settings.get("nargs", "?"), "default": SUPPRESS, "help": f"the same as {flags[0]}"}
            either.add_argument(name, metavar=name.upper(), **settings)
        else:
            parser.add_argument(*flags, required=is_required, **settings)
    parser.set_defaults(readers=readers)


def given(call: Call) -> dict[str, Any]:
    """Read the arguments, also into `call.args`. What was left out is not returned, so the library's defaults hold."""
    typed = vars(call.args)
    read = {name: reader(call, typed[name]) for name, reader in call.args.readers.items() if typed[name] is not None}
    typed.update(read)
    return read
