"""What a person plainly meant as a fact or a property, and is not read as one."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from memkraft.markdown import entries, frontmatter, masking, names, scanner
from memkraft.markdown.document import Problem

# The properties that steer MemKraft. A near miss of the first three counts only with one of their values.
_VALUES = {"tier": names.TIERS, "status": names.STATUSES, "trust": ("external", "untrusted")}
_STEERING = (*_VALUES, "scope", "supersedes", "aliases")
_OTHER_WORDS = ("score", "slope", "supersededby", "alias", "superseded", "superseded_by", "superseded-by")
# A key and a value, unless the line is a sentence or an address.
_NEAR_ENTRY = re.compile(r"[\W\d]*+([^\W\d][\w -]{0,30}+)[*`]*+[:=：](?!//).*+(?<!\.)")


def _closest(word: str, *known: str) -> str | None:
    return next(iter(get_close_matches(word[:40], known, 1, 0.75)), None)


def of_properties(parsed: frontmatter.Parsed) -> Iterator[Problem]:
    """The properties that were meant to steer MemKraft, and do not."""
    for key, values in scanner.page_properties(parsed.body).items():
        if values and (key == "scope" or values[0] in _VALUES.get(key, ())):
            remedy = f"write '{key}: {values[0][:40]}' between two '---' lines at the very top"
            yield Problem(parsed.body_line + 1, "typed", f"'{key}::' is read as text; {remedy}")
    for entry in parsed.entries:
        if frontmatter.one(entry.value) and (message := _misread(entry.key.lower(), entry.value)):
            yield Problem(entry.start + 1, "tier" if entry.key.lower() == "tier" else "typed", message)


def _misread(key: str, given: object) -> str | None:
    value = frontmatter.one(given).lower()
    if key == "tier" and value not in names.TIERS:
        return f"this tier counts as recall; use {', '.join(names.TIERS)}"
    if key == "status" and value != "tentative" and (_closest(value, "tentative") or "tentative" in value):
        return "this status does not withhold the note; write 'status: tentative'"
    if key == "trust" and value not in ("external", "internal", "trusted") and _closest(value, "external", "untrusted"):
        return "this note counts as trusted; write 'trust: external'"
    first = value.partition(",")[0].strip("“”‘’„«»`")
    if key == "scope" and (first != value or (isinstance(given, list) and given[1:])):
        return f"this is read as the one scope {value[:40]!r}; write 'scope: {first[:40]}', or none to share the note"
    meant = key not in _STEERING + _OTHER_WORDS and _closest(key, *_STEERING)
    return f"{key[:40]!r} has no effect; write '{meant}'" if meant and value in _VALUES.get(meant, [value]) else None


def of_entries(parsed: frontmatter.Parsed) -> Iterator[Problem]:
    """The lines of a facts, channel, agent or task file that are not read as they were meant."""
    spellings: dict[str, str] = {}  # the first of each key, by its letters
    previous = None
    lines = zip(parsed.body.split("\n"), masking.blocks(parsed.body).split("\n"), strict=True)
    for number, (line, mask) in enumerate(lines, parsed.body_line + 1):
        try:
            entry = entries.read(line) if mask.strip() else None
        except ValueError:  # the file's own reader reports it
            continue
        if entry:
            usual = spellings.setdefault(re.sub(r"[*_`\"': -]", "", names.fold(entry.key)), entry.key)
            if entry.key != usual:
                remedy = f"if they are one, write '- {usual[:40]}: VALUE'"
                yield Problem(number, "typed", f"key {entry.key[:40]!r} is kept apart from {usual[:40]!r}; {remedy}")
        elif mask.strip() and not line.lstrip().startswith(("#", "<!--", ">")):
            if near := _NEAR_ENTRY.fullmatch(line.rstrip()):
                yield Problem(number, "typed", f"this is read as text; write '- {near[1].strip()}: VALUE'")
            elif previous and not line.lstrip().startswith(("- ", "* ", "+ ")):
                remedy = "join the two lines, or put a blank line between them"
                yield Problem(number, "typed", f"this is not read as part of the value above; {remedy}")
        previous = entry
