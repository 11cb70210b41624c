"""Results as text for a person. Whatever was stored passes through here, so it sends no terminal codes."""

import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from memkraft import core
from memkraft.cli.kit import Call, say
from memkraft.errors import MemKraftError
from memkraft.text import citing, render

BOLD, DIM, PLACE, MATCH = "1", "2", "36", "1;33"
# Deep enough that markdown, too, takes no stored line for a heading or a fence.
INDENT = "    "
_WIDEST_PADDED = 48
Show = Callable[[Call, Any], str]


def coloured() -> bool:
    """Only on a terminal that understands colour, and never under NO_COLOR."""
    understood = os.environ.get("TERM", "xterm" if os.name != "nt" or "WT_SESSION" in os.environ else "dumb") != "dumb"
    return understood and sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def paint(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if text and coloured() else text


def line(text: object) -> str:
    """Stored text on one line."""
    return re.sub("[\n\t]", " ", render.printable(str(text)))


def passage(text: str, trust: str | None = None, source: str | None = None) -> str:
    """Stored text, indented under its heading. External text is fenced, with its source."""
    safe = render.external(text, source) if trust == "external" else render.printable(text)
    return "\n".join(INDENT + part if part else "" for part in safe.split("\n"))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def moment(stamp: str | None) -> str:
    """Our own microsecond stamps cut to the minute; a date that someone gave stays as it is."""
    return re.sub(r"T(\d\d:\d\d):\d\d\.\d{6}Z$", r" \1Z", line(stamp or ""))


def badges(record: Mapping[str, Any]) -> list[str]:
    """What sets a hit, note or memory apart from an ordinary one."""
    found = [f"scope {record['scope']}"] if record.get("scope") else []
    found += citing.standing(record, usual=False)
    found += [record["tier"]] if record["tier"] != "recall" else []
    return [line(badge) for badge in found]


def _width(text: str) -> int:
    """Terminal columns: two for a CJK character, none for an accent."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if not unicodedata.combining(char))


def cell(value: object) -> str:
    """Any value of a result on one line."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return line(", ".join(value))
    return "" if value is None else f"{value:.3g}" if isinstance(value, float) else moment(str(value))


def table(records: Iterable[Mapping[str, object]], *keys: str) -> str:
    """An aligned column for each key that is not empty throughout; "" if there are no records.

    A very long cell pushes only its own row out of line, and nothing is cut.
    """
    header = [key.replace("_", " ").upper() for key in keys]
    cells = [[cell(record.get(key)) for key in keys] for record in records]
    columns = [column for column in zip(header, *cells, strict=True) if any(column[1:])]
    widths = [max(width for width in map(_width, column) if width <= _WIDEST_PADDED) for column in columns]
    lines = [
        "  ".join(text + " " * (width - _width(text)) for text, width in zip(row, widths, strict=True)).rstrip()
        for row in zip(*columns, strict=True)
    ]
    return "\n".join([paint(lines[0], DIM), *lines[1:]]) if lines else ""


def remarks(result: Mapping[str, Any]) -> str:
    """What a write redacted, corrected or advises, as lines to add to its report."""
    redacted = [f"Redacted before writing: {', '.join(result['redacted'])}."] if result["redacted"] else []
    fixes = [f"Corrected: {fix}" for fix in result.get("fixes", [])]
    return "".join(f"\n{line(remark)}" for remark in [*redacted, *fixes, *result.get("advice", [])])


def dry_run_notice(call: Call) -> str:
    return "\nThis was a dry run; nothing changed." if call.args.dry_run else ""


def nothing(call: Call, message: str) -> str:
    """`message`, with the likeliest reason if the folder is not there."""
    root = call.space.store.root
    return message if os.path.isdir(root) else f"{message} There is no folder {line(root)} yet; --dir names another."


def bare(call: Call, values: Sequence[str], empty: str) -> str:
    """Only the values, fit for a pipe. That there are none is said on standard error."""
    if not values and not call.json:
        say(nothing(call, empty))
    return "\n".join(values)


def as_it_is(_: Call, text: str) -> str:
    return text


def sentence(template: str) -> Show:
    """Show a result by filling in its keys."""
    return lambda _, result: line(template.format_map(result))


def either(done: str, otherwise: str) -> Show:
    """Show a count or a truth value: the first sentence, filled in, or for none the second."""
    return lambda _, result: done.format(result) if result else otherwise


def fields(result: Mapping[str, Any], *keys: str) -> str:
    """A line for each of these keys of a result. A list is counted, and --json has its items."""
    values = {key: len(result[key]) if isinstance(result[key], list) else result[key] for key in keys}
    return "\n".join(f"{key.replace('_', ' ').capitalize()}: {cell(value) or 'none'}" for key, value in values.items())


def lines(empty: str) -> Show:
    """Show a list of names, one a line."""
    return lambda call, names: bare(call, list(map(line, names)), empty)


def rows(empty: str, *keys: str) -> Show:
    """Show a list of records as a table."""
    return lambda call, records: table(records, *keys) or nothing(call, empty)


def warn_if_unknown(call: Call, name: str) -> None:
    """For the calls that answer for any name, where a typo would pass for a real answer."""
    try:
        core.gate.locate(call.space, name)
    except MemKraftError as error:
        say(f"warning: {error}")


def hint_on_scopes(call: Call, scopes: object) -> None:
    """Name the scopes that hold nothing, where a typo would pass for an empty answer."""
    for hint in core.scopes.hints_on_unknown(call.space, scopes):
        say(hint)


def command(call: Call, *words: str) -> str:
    """A shell line that acts on the same folder as this run."""
    import shlex

    return line(shlex.join(["memkraft", *(["--dir", call.dir] if call.dir else []), *words]))
