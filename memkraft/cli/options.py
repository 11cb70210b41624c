"""Arguments that several commands share. Each is stored under the name of the library's parameter."""

import json
import os
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Iterable
from typing import Any

from memkraft import control
from memkraft.cli.kit import Call
from memkraft.errors import InvalidInputError, quoted

ID = "an id, path, name, title or alias"
VALUES = "JSON (3, true, [...], {...}) or else text"
HERE = "(default: the current folder's project)"
MODELS = "claude-code, codex, gemini, or a command that reads the prompt on standard input (no shell)"
_NOT_FOR_METHODS = ("dir", "author", "json", "within", "run")


def given(call: Call, text: str = "") -> dict[str, Any]:
    """The command's arguments as keywords for its method; the one named `text` may be `-`.

    What the user left out is not passed, so the library's defaults hold.
    """
    return {
        name: call.text(value) if name == text else value
        for name, value in vars(call.args).items()
        if value is not None and name not in _NOT_FOR_METHODS
    }


def in_project(call: Call, text: str = "", folder: str = "") -> dict[str, Any]:
    """As `given`. With no --scope, the scope is the project's that holds `folder`, or the current folder."""
    asked = given(call, text)
    if "scope" not in asked:
        asked["scope"] = call.space.rights.home or control.projects.scope_of(call.space, os.path.abspath(folder))
    return asked


def add_either(parser: ArgumentParser, *flags: str, metavar: str, help: str) -> None:
    """A last argument that may be given in place or by its flag, as the method takes it either way."""
    name = flags[0].removeprefix("--").replace("-", "_")
    group = parser.add_mutually_exclusive_group()
    group.add_argument(name, nargs="?", default=SUPPRESS, metavar=metavar, help=help)
    group.add_argument(*flags, metavar=metavar, help=f"the same as {metavar}")


def commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def add_tags(parser: ArgumentParser, help: str = "only what has all of these tags") -> None:
    parser.add_argument("--tags", "--tag", action="extend", type=commas, metavar="A,B", help=help)


def add_scopes(parser: ArgumentParser, default: str = "(default: all)") -> None:
    help = f"only this scope, and notes that have none; repeat for several, '*' for all {default}"
    parser.add_argument("--scope", action="append", help=help)


def add_filters(parser: ArgumentParser) -> None:
    add_scopes(parser)
    add_tags(parser)
    parser.add_argument("--tier", action="extend", type=commas, help="only these of core, recall, archival")
    parser.add_argument("--folder", help="only what is under this folder of the memory")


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


def mapping(call: Call, arguments: Iterable[str]) -> dict[str, Any]:
    """One dict from arguments that are each KEY=VALUE or a JSON object. `-` reads an object, `KEY=-` a value."""
    found: dict[str, Any] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if key and equals and not key.lstrip().startswith("{"):
            found[key] = value_of(call.text(value))
        elif isinstance(whole := value_of(call.text(argument)), dict):
            found |= whole
        else:
            raise InvalidInputError(
                f"Expected KEY=VALUE or a JSON object, not {quoted(whole)}; pass topic=billing or '{{\"retries\": 3}}'."
            )
    return found
