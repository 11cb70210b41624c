"""What a person plainly meant as a fact, a property or a setting, and is not read as one."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC
from difflib import get_close_matches

from memkraft.markdown import entries, frontmatter, masking, names, scanner, standing
from memkraft.markdown.document import Problem
from memkraft.text import times

_DISTRUST = ("external", "untrusted")
# The properties that steer MemKraft, with the values that show a near miss to be one. None stands for any value.
_STEERING = {
    "tier": names.TIERS,
    "status": names.STATUSES,
    "trust": _DISTRUST,
    "scope": None,
    "supersedes": None,
    "aliases": None,
}
_OTHER_WORDS = {"score", "slope", "alias", "superseded", "superseded_by", "superseded-by", "supersededby"}
_NEAR_ENTRY = re.compile(
    r"[ \t]*+([-*+•–—|]|\d{1,9}[.)])?[ \t]*+(?:\[.\] )?([^\s:=：|#>][^:=：|]{0,60}?)[ \t]*+(::?+|[=：|]|[-–—→] |-> )"
    r"(?!//)[ \t]*+([^\s|].*+)"
)


def _closest(word: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word[:40].lower(), list(known), 1, 0.75)), None)


def of_settings(given: Iterable[str], known: Collection[str], text: str) -> Iterator[Problem]:
    for key in (key for key in given if key not in known and not key.startswith("$")):
        meant = _closest(key, known) or next((name for name in known if key.lower() in name), None)
        remedy = f'write "{meant}"' if meant else f"the settings are {', '.join(known)}"
        line = text.count("\n", 0, max(text.find(f'"{key}"'), 0)) + 1
        yield Problem(line, "typed", f"{key[:40]!r} is no setting and is ignored; {remedy}")


def of_properties(text: str, parsed: frontmatter.Parsed) -> Iterator[Problem]:
    head = "" if parsed.body_line or parsed.problems else standing.intended_block(text, parsed)
    if stray := re.search(
        r"(?im)^[ \t]*+(?:tier|tags|alias\w*+|title|supersedes|created|date|status)[ \t]*+[:=]", head
    ):
        remedy = "put them between two '---' lines, with nothing above the first"
        yield Problem(head.count("\n", 0, stray.start()) + 1, "typed", f"these properties are read as text; {remedy}")
    for key, values in scanner.page_properties(parsed.body).items():
        if values and (key == "scope" or set(values) & set(_STEERING.get(key) or ())):
            remedy = f"write '{key}: {values[0][:40]}' between two '---' lines at the very top"
            yield Problem(parsed.body_line + 1, "typed", f"'{key}::' is read as text; {remedy}")
    for entry in parsed.entries:
        if message := _misread(entry.key.lower(), entry.value):
            yield Problem(entry.start + 1, "tier" if entry.key.lower() == "tier" else "typed", message)


def _misread(key: str, given: object) -> str | None:
    value = frontmatter.one(given).lower()
    if not value:
        return None
    if key == "tier" and value not in names.TIERS:
        return f"this tier counts as recall; use {', '.join(names.TIERS)}"
    if key == "status" and value not in names.STATUSES and (_closest(value, ["tentative"]) or "tentative" in value):
        return "this status does not withhold the note; write 'status: tentative'"
    if key == "trust" and value not in ("external", "internal", "trusted") and _closest(value, _DISTRUST):
        return "this note counts as trusted; write 'trust: external'"
    first = value.partition(",")[0].strip("“”‘’„«»`")
    if key == "scope" and (first != value or (isinstance(given, list) and given[1:])):
        return f"this is read as the one scope {value[:40]!r}; write 'scope: {first[:40]}', or none to share the note"
    if key in ("created", "date") and re.fullmatch(r"[\d/.-]{6,10}", value) and not times.read(value, UTC):
        return f"this date is unclear or impossible, so it is ignored; write '{key}: 2030-01-31'"
    meant = None if key in _STEERING or key in _OTHER_WORDS else _closest(key, _STEERING)
    if meant and ((allowed := _STEERING[meant]) is None or value in allowed):
        return f"{key[:40]!r} has no effect; write '{meant}'"
    return None


def _plain_key(key: str) -> str:
    return re.sub(r"^\[.\] ", "", key).strip("*_`\"': ")


def of_entries(parsed: frontmatter.Parsed) -> Iterator[Problem]:
    """For a facts, channel, agent or task file."""
    lines = parsed.body.split("\n")
    shown = [
        line if mask.strip() else "" for line, mask in zip(lines, masking.blocks(parsed.body).split("\n"), strict=True)
    ]
    found: dict[int, entries.Entry] = {}
    for at, line in enumerate(shown):
        with suppress(ValueError):  # a broken entry is reported by its file's own reader
            found |= {at: entry} if (entry := entries.read(line)) else {}
    spellings: dict[str, str] = {}
    for entry in sorted(found.values(), key=lambda entry: not _is_stamped(entry)):
        spellings.setdefault(_likeness(entry.key), entry.key if _is_stamped(entry) else _plain_key(entry.key))
    reported: set[str] = set()
    for at, line in enumerate(shown):
        if entry := found.get(at):
            message = None if entry.key in reported else _odd_entry(entry, spellings[_likeness(entry.key)])
            reported.update([entry.key] if message and _is_stamped(entry) else [])
        else:
            message = _missed_entry(line, spellings, follows_entry=at - 1 in found)
        if message:
            yield Problem(parsed.body_line + at + 1, "typed", message)


def _is_stamped(entry: entries.Entry) -> bool:
    return "recorded" in entry.attributes or "at" in entry.attributes


def _likeness(key: str) -> str:
    return re.sub(r"[ _-]", "", names.fold(_plain_key(key)))


def _odd_entry(entry: entries.Entry, usual: str) -> str | None:
    if entry.key != usual:
        remedy = f"if they are one, write '- {usual[:40]}: VALUE'"
        return f"the key {entry.key[:40]!r} is kept apart from {usual[:40]!r}; {remedy}"
    if entry.value == "" and not _is_stamped(entry):
        return f"the value is read as empty; write '- {usual[:40]}: VALUE' on one line"
    return None


def _missed_entry(line: str, spellings: dict[str, str], *, follows_entry: bool) -> str | None:
    near = None if "<!-- at:" in line or "recorded:" in line else _NEAR_ENTRY.match(line)
    if near:
        bullet, key, sign, value = near[1], _plain_key(near[2]), near[3], near[4].rstrip()
        is_terse = sign[0] in ":=：" and key.count(" ") < 3 and not key[-1:].isdigit() and (bullet or value[-1] != ".")
        if is_terse or _likeness(key) in spellings:
            return f"this is read as text; write '- {spellings.get(_likeness(key), key)}: VALUE'"
    if follows_entry and line.strip() and not re.match(r"\s*+(?:[-*+] |#|<!--|>)", line):
        return "this is not read as part of the value above; join the two lines, or put a blank line between them"
    return None
