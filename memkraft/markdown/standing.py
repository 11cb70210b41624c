"""Who may see a file, and how far it is trusted. Where that cannot be read, the answer is the strictest one."""

import re
from typing import NamedTuple

from memkraft.markdown import frontmatter, names, structure
from memkraft.markdown.document import Problem, conflict

_GUARDING = ("scope", "status", "trust")
_SUCCESSOR_KEYS = ("superseded_by", "superseded-by")
_STANDING_KEYS = frozenset([*_GUARDING, *_SUCCESSOR_KEYS])
_GUARDING_LINE = re.compile(r"""(?im)^[ \t{,]*+["']?(scope|trust|status(?=.{0,20}tentative))["']?[ \t]*+[:=：]""")
_RULE = re.compile(r"(?m)^[ \t]*+(?:-{2,}+|\+{3}|[—–]-*+)[ \t]*+$")
# `Superceded` is how adr-tools spelled it for years.
_RETIRING = re.compile(
    r"(?im)^(?:~~[^~\n]*+~~|[^\w\n{]|\d{4}-\d\d-\d\d|accepted(?= ?[,;→-])"
    r"|this (?:adr|decision|record) (?:is now|is|was|has been) )*+"
    r"(super[sc]eded|replaced(?= by\b)|deprecated|obsolete|retracted|rejected|withdrawn)d?\b"
    r"(?! ++(?!(?:by|on|in|as|since|with|see)\b)[a-z]).*+"  # "Deprecated calls remain" is about the calls
)
# A heading of either kind, with the rest of its line and the lines below it.
_STATUS_SECTION = re.compile(
    r"(?im)^(?:#{1,6} ++(?:\d++\.? )?status(?::| *+$)|status *+\n[-=]{3,}+)(.*+\n(?:(?!#|.++\n[-=]{3}).*+\n?){0,8})"
)
_STATUS_LABEL = re.compile(r"(?im)^[-*|_ ]*+status[*_ ]*+[:|](.++)")
_OPENING_CHARS, _STATUS_CHARS = 600, 60
_WITHHELD = "so the note is withheld from search and prompts"


class Standing(NamedTuple):
    scope: str | None = None
    status: str = "confirmed"
    trust: str | None = None
    damage: Problem | None = None
    farewell: str = ""  # the words in which a retired note says so; they may name its successor


def of_unreadable(damage: Problem | None = None) -> Standing:
    return Standing(names.UNREADABLE, "tentative", "external", damage)


def read(text: str, parsed: frontmatter.Parsed | None = None) -> Standing:
    parsed = parsed or frontmatter.parse(text)
    if damage := _damage(text, parsed):
        return of_unreadable(damage)
    if _STANDING_KEYS.isdisjoint(parsed.folded):  # most notes
        return Standing()
    # A merge can leave a key twice, in either order. Every clone must read the same from it.
    given: dict[str, set[str]] = {key: set() for key in _GUARDING}
    for entry in parsed.entries:
        if (key := entry.key.lower()) in given and (value := frontmatter.one(entry.value)[:1000].strip()):
            given[key].add(value if key == "scope" else names.fold(value))
    scope = given["scope"].pop() if given["scope"] else "*"
    if given["scope"]:
        line = next(entry.start + 1 for entry in parsed.entries if entry.key.lower() == "scope")
        return of_unreadable(Problem(line, "withheld", f"there are two scopes, {_WITHHELD}; keep one"))
    ours = next((status for status in names.STATUSES[::-1] if status in given["status"]), None)
    written = [frontmatter.one(entry.value) for entry in parsed.entries if entry.key.lower() == "status"]
    status = ours or names.tidy(max(written, default=""))[:_STATUS_CHARS] or "confirmed"
    for key in _SUCCESSOR_KEYS:
        written += [f"superseded by {name}" for name in parsed.listed(key)]
    trust = "external" if "external" in given["trust"] else None
    return _retired_by("\n".join(sorted(written)), Standing(None if scope == "*" else scope, status, trust))


def with_own_words(found: Standing, body: str) -> Standing:
    """A decision record gives its status under a heading, or on a line near its top."""
    if "tatus" not in body and "TATUS" not in body:
        return found
    prose = structure.mask_fences(body)
    statements = _STATUS_SECTION.findall(prose) or _STATUS_LABEL.findall(prose[:_OPENING_CHARS])
    # A page that lists several decisions is not retired with one of them.
    return _retired_by(statements[0], found) if len(statements) == 1 else found


def _retired_by(words: str, found: Standing) -> Standing:
    retiring = _RETIRING.search(words[:2000])
    if not retiring or found.status == "tentative":
        return found
    word = retiring[1].lower()
    return found._replace(status=word if word in names.RETIRED else "superseded", farewell=retiring[0])


def _damage(text: str, parsed: frontmatter.Parsed) -> Problem | None:
    """A line that guards the file and was not read as a property."""
    if marked := conflict(text):
        # Either side may have a block of its own, wherever the markers put it.
        beyond = parsed.body_line and marked.line > parsed.body_line
        if not beyond and _GUARDING_LINE.search(text) and _RULE.search(text):
            return Problem(marked.line, "withheld", f"a git conflict hides the properties, {_WITHHELD}; resolve it")
    if parsed.body_line and not parsed.problems:
        return None
    head = intended_block(text, parsed)
    faulty = {problem.line for problem in parsed.problems if problem.message.startswith("property")}
    sound = {entry.start + 1 for entry in parsed.entries if entry.start + 1 not in faulty}
    for match in _GUARDING_LINE.finditer(head):
        if (line := head.count("\n", 0, match.start(1)) + 1) not in sound:
            remedy = f"write '{match[1].lower()}: VALUE' between two '---' lines at the very top"
            return Problem(line, "withheld", f"this property cannot be read, {_WITHHELD}; {remedy}")
    return None


def intended_block(text: str, parsed: frontmatter.Parsed) -> str:
    """The start of the file, for as far as it looks meant as frontmatter."""
    if parsed.body_line:
        return text[: len(text) - len(parsed.body)]
    start = len(text) - len(text.lstrip())
    if not (opening := _RULE.match(text, start)):
        # The first rule may be what is missing.
        block = text[: text.find("\n\n", start) + 1 or None][:4000]
        closing = _RULE.search(block)
        return block[: closing.start()] if closing and re.match(r"\s*+\w++: ", block) else ""
    closing = _RULE.search(text, opening.end())
    return text[: closing.start() if closing else text.find("\n\n", opening.end()) + 1 or None]
