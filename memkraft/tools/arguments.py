"""Checks a call's arguments against the tool's schema, and forgives the slips that have one meaning."""

import json
import re
from contextlib import suppress
from typing import Any

from memkraft.errors import quoted
from memkraft.results import Json
from memkraft.tools.table import Refusal, Schemas, Tool

_WANTED = {
    "string": "text",
    "integer": "a whole number of 1 or more",
    "boolean": "true or false",
    "array": "a list of strings",
    "object": "a JSON object",
}


def _decoded(text: str) -> Any:
    """Models often send a list, number or boolean as a string of JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    return text


def _listed(name: str, text: str) -> Any:
    if re.match(r"""\s*\[\s*["'\]]""", text) or isinstance(_decoded(text), list):
        return _decoded(text)
    # An id may be a path, and a path may hold a comma.
    return [part.strip() for part in (text.split(",") if name in ("tags", "keywords") else [text]) if part.strip()]


def _coerced(tool: Tool, name: str, schema: Json, value: Any) -> Any:
    """The value in the schema's type, or None if it has no such reading."""
    kind = schema["type"]
    if isinstance(value, str) and kind != "string":
        value = _listed(name, value) if kind == "array" else _decoded(value)
    if name == "scope" and not tool.writes and isinstance(value, str) and value.startswith('["'):
        value = _decoded(value)
    if name == "scope" and not tool.writes and isinstance(value, list):
        return value if value and all(isinstance(item, str) for item in value) else None
    if "enum" in schema:
        return value.strip().lower() if isinstance(value, str) and value.strip().lower() in schema["enum"] else None
    if kind == "integer":
        whole = type(value) is int or (isinstance(value, float) and value.is_integer())
        return int(value) if whole and value >= schema["minimum"] else None
    if kind == "array":
        return value if isinstance(value, list) and all(isinstance(item, str) for item in value) else None
    # The library spells a fact's number or boolean as text itself.
    is_fit = name == "value" or isinstance(value, {"string": str, "boolean": bool, "object": dict}[kind])
    return value if is_fit else None


def _problem(tool: Tool, name: str, schema: Json | None, value: object) -> tuple[str, str]:
    if schema:
        wanted = f"one of {', '.join(schema['enum'])}" if "enum" in schema else _WANTED[schema["type"]]
        return "argument.invalid", f"{name} must be {wanted}, not {quoted(value)}."
    if tool.name == "save_memory" and name == "status":
        return "confirm.separate", "A save has no status; give evidence to have it confirmed."
    return "argument.unknown", f"{tool.name} has no argument {quoted(name)}; it takes {', '.join(tool.parameters)}."


def _says_nothing(tool: Tool, name: str, value: object) -> bool:
    """Null and "" stand for an optional argument left out. The author is the caller, whatever was sent."""
    if value == "":
        return name not in tool.required and (tool.name, name) != ("edit_note", "text")
    return value is None or name == "author" or (tool.name, name, value) == ("save_memory", "status", "tentative")


def checked(tool: Tool, given: object, extra: Schemas | None = None) -> Json:
    """The arguments in their proper types. A refusal's `fix` is the caller's own call, mended."""
    given = _decoded(given or "{}") if isinstance(given, str) else given
    if not isinstance(given, dict):
        raise Refusal("argument.invalid", f"The arguments must be a JSON object, not {quoted(given)}.")
    schemas = {**tool.parameters, **(extra or {})}
    good: Json = {}
    problems = []
    for name, value in given.items():
        if _says_nothing(tool, name, value):
            continue
        if name in schemas and (proper := _coerced(tool, name, schemas[name], value)) is not None:
            good[name] = proper
        else:
            problems.append(_problem(tool, name, schemas.get(name), value))
    problems += [("argument.missing", f"{name} is required.") for name in tool.required if given.get(name) is None]
    if problems:
        # An action taken from the example needs the example's other arguments too.
        wanted = tool.example if "action" in tool.required and "action" not in good else (*tool.required, *given)
        mended = {name: value for name, value in tool.example.items() if name in wanted}
        raise Refusal(problems[0][0], " ".join(message for _, message in problems[:5]), mended | good)
    return good


def need(arguments: Json, **examples: object) -> None:
    """Refuse a call that lacks what its action needs."""
    if missing := {name: value for name, value in examples.items() if not str(arguments.get(name) or "").strip()}:
        raise Refusal("argument.missing", f"{arguments['action']} needs {' and '.join(missing)}.", missing)
