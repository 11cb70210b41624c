"""Replacing one string wherever it stands in the folder: in any of the ways that a file spells it, and in names."""

import json
import re
import unicodedata
from contextlib import suppress
from functools import partial
from itertools import product

from memkraft import limits
from memkraft.control import moves
from memkraft.core import Transaction, forgotten, marks
from memkraft.errors import DamagedFileError, InvalidInputError
from memkraft.markdown import entries, frontmatter, names
from memkraft.markdown.document import Document
from memkraft.store.folder import holds
from memkraft.store.records import Record
from memkraft.talk import format as episode
from memkraft.talk.clients import turns
from memkraft.talk.clients.known import CLIENTS

# One plain word, so that it is as safe in a property, a link or a file name as in prose.
PLACEHOLDER = "FORGOTTEN"
# A line break may be escaped, stand before a quotation's sign, or be an arrow in a command. A link escapes a space.
_ESCAPED_GAPS = (r"\\[nrt]", r"\\u(?:000[9a-d]|00a0|20[02][0-9a-f]|3000)", "%20")
_GAP = rf"(?:\s|{'|'.join(_ESCAPED_GAPS)}|(?<=\n)>|[↵␣⇥])+"
# A letter or digit of a script that puts spaces between words. In Korean a particle sticks to its word.
_IN_A_WORD = r"[^\W_\u0e00-\U0010ffff]"
_ESCAPED = {
    '"': r'\\?"',
    "'": "''?",
    "\\": r"\\\\?",
    "`": "[`']",  # in an error line
    "<": r"(?:<|\\u003c)",  # these three where they would open or close a comment
    "!": "!(?: (?=--))?",
    ">": r"(?:>|\\u003e)",
}
_PROPERTY = (
    r"^(?:tier|trust|created|date|part|confirmed_at|learned_turns|turns|always|again):.*"
    r"|^kind: chat\b"
    rf"|^status: *(?:{'|'.join([*names.STATUSES, *names.RETIRED])})\b"
    rf"|^source: (?:{'|'.join(CLIENTS)})\b|^\w+:"
)
_MARKUP = (
    r"(?m)(?:, \d{4}-\d\d-\d\d \d\d:\d\d(?: UTC|[-+][\d:]+)? )?<!-- turn:\S+ role:\S+ \w+:\S+"
    r"|<!--(?= \w+:)| -->\r?$|\b[mt]-[0-9a-f]{10}\b"
    rf"|^- (?:{'|'.join(episode.VERBS)}): |^# (?:Entity|Task|Agent|Channel):|^###(?=.*<!-- turn:)"
    r"| (?:(?:at|recorded|valid|op|cleared|said):\S+"
    r"|(?:by|to|from|scope|source|channel|quote|words):|json|multi)(?=[^<\n]*-->)"
)
_PATH = (
    rf"(?s)^((?:{re.escape(names.ARCHIVE)})?(?:{'|'.join(names.MANAGED)})?)(.*?)"
    r"((?:-[0-9a-f]{10})?(?:\.~\d+~)?(?:\.\w+)?)$"
)
_LABELS = {"facts": "Entity", "task": "Task", "agent": "Agent", "channel": "Channel"}


def _spellings(text: str) -> str:
    def of_character(char: str) -> str:
        if char.isprintable():
            return _ESCAPED.get(char) or re.escape(char)
        ways = (char, json.dumps(char)[1:-1], f"\\u{ord(char):04x}")
        return f"(?:{'|'.join(map(re.escape, dict.fromkeys(ways)))})"

    forms = dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)])
    return "|".join(_GAP.join("".join(map(of_character, word)) for word in form.split()) for form in forms)


def _as_whole_words(text: str) -> str:
    """A pattern for the text in any spelling, where it is no part of a longer word."""
    after_a_gap = "|".join([f"(?<!{_IN_A_WORD})", *(f"(?<={gap})" for gap in _ESCAPED_GAPS)])
    start = f"(?:{after_a_gap})" if re.match(_IN_A_WORD, text) else ""
    end = f"(?!{_IN_A_WORD})" if re.match(_IN_A_WORD, text[-1]) else ""
    return f"{start}(?:{_spellings(text)}){end}"


def _markup(raw: str) -> list[tuple[int, int]]:
    """Where a file holds what the format needs."""
    document = Document(raw)
    head = "".join(document.lines()[: frontmatter.parse(document.text).body_line])
    return [found.span() for found in (*re.finditer(_PROPERTY, head, re.M), *re.finditer(_MARKUP, raw))]


def _is_entry(line: str) -> bool:
    with suppress(ValueError):
        return bool(entries.read(line))
    return False


def _name_parts(path: str, document: Document) -> list[str]:
    """The pieces of a path that MemKraft made from what the file says."""
    kind = names.kind_of(names.unarchived(path))
    if kind != "note":
        name = entries.heading_name(document.text, _LABELS[kind]) or ""
        return [f"/{(names.name_file if kind == 'facts' else names.id_file)(name)}."]
    parsed = frontmatter.parse(document.text)
    scope, talk, memory, title = (
        frontmatter.one(parsed.folded.get(key)) for key in ("scope", "episode", "id", "title")
    )
    if not names.unarchived(path).startswith(names.MANAGED):
        return [names.stem(names.note_path(title)[0]) if "--" in path else ""]
    own = names.id_file(talk) if talk else names.memory_file(parsed.body.strip(), memory).removesuffix(".md")
    return [f"/{names.name_file(scope)}/", f"/{own}"]


class Replacement:
    def __init__(self, tx: Transaction, text: str) -> None:
        self._tx = tx
        self._text = text
        # Each string gets a placeholder of its own, so that two names do not become one.
        earlier = forgotten.of(tx.space).strings
        self._placeholder = f"{PLACEHOLDER}{earlier + 1 if earlier else ''}"
        self._pattern = re.compile(_as_whole_words(text))
        self._loosely = re.compile(_spellings(text), re.IGNORECASE)
        self._slug = re.compile(_as_whole_words(names.slug(names.fold(text), 200) or text))
        self._moved: dict[str, str] = {}
        self.similar: list[str] = []  # files that hold it with other capitals, or within a word
        self.left: list[str] = []  # files that hold it, and are not ours to change

    def run(self, *, dry_run: bool) -> None:
        for path in list(moves.files_under(self._tx.space, "")):
            if path.lower().endswith(".md"):
                with suppress(DamagedFileError):
                    self._note(path)
                    continue
            if not path.startswith((names.LOCAL, names.MARKS, names.HISTORY, names.DECAY)) and self._holds(path):
                self.left.append(path)
        for kind in (marks.SCOPES, marks.PAUSED):
            for path, fields in marks.every(self._tx.space, kind).items():
                self._mark(path, fields)
        if taken := [new for new in self._moved.values() if self._tx.space.exists(new)]:
            raise InvalidInputError(f"A file that is named after it would become {taken[0]}; rename that one first.")
        moves.move(self._tx, self._moved)
        moves.change_decay(self._tx, lambda path, at: None if self._renamed(path) != path else path)
        for record in [] if dry_run else list(filter(self._is_in, self._tx.space.records.all())):
            self._record(record)

    def _is_in(self, record: Record) -> bool:
        return bool(self._pattern.search(json.dumps(record, ensure_ascii=False)))

    def _record(self, found: Record) -> None:
        """Take the string out of a conversation's record: with the open commands and to-dos, or else with all of it."""
        with self._tx.space.records.editing(found.get("id", "")) as record:
            for bookmark, key in product(record.get("bookmarks", {}).values(), turns.HELD):
                bookmark.pop(key, None)
        if self._is_in(record):
            self._tx.space.records.erase(record)

    def _holds(self, path: str) -> bool:
        return self._text in path or holds(self._tx.space.absolute(path), re.escape(self._text.encode()))

    def _mark(self, path: str, old: marks.Fields) -> None:
        replaced = partial(self._pattern.sub, self._placeholder)
        new = old | {"scope": replaced(old["scope"])}
        new |= {"keys": list(map(replaced, old["keys"]))} if "keys" in old else {}
        if new != old:
            self._tx.edit.write(path, marks.encoded(new))

    def _note(self, path: str) -> None:
        if not self._tx.space.exists(path):
            return
        old = new = self._tx.space.document(path) or Document()
        if self._loosely.search(old.raw):
            if self._pattern.search(old.raw):
                old = moves.document(self._tx, path)
                new = old.with_raw(self._pattern.sub(partial(self._replacing, _markup(old.raw), path), old.raw))
            if self._loosely.search(re.sub(f"{_MARKUP}|{PLACEHOLDER}", "", new.raw)):
                self.similar.append(path)
        place = path
        if new != old:
            if names.kind_of(names.origin(path)) != "note":
                new = new.with_raw("".join(map(self._with_valid_json, new.lines())))
                if sum(map(_is_entry, new.lines())) < sum(map(_is_entry, old.lines())):
                    raise _markup_refusal(path)
            self._tx.edit.write(path, new)
            for before, after in zip(_name_parts(path, old), _name_parts(path, new), strict=True):
                place = place.replace(before, after)
        if not path.startswith((names.HISTORY, names.LOCAL)) and (place := self._renamed(place)) != path:
            self._moved[path] = place

    def _with_valid_json(self, line: str) -> str:
        """The line, with quotation marks around a JSON number that held the string."""
        if _is_entry(line) or "json" not in line:
            return line
        bare = rf'("(?:\\.|[^"\\])*")|[-.\d]*{self._placeholder}[.\d]*(?=[,\]}}]| <!--)'
        return re.sub(bare, lambda found: found[1] or f'"{found[0]}"', line)

    def _renamed(self, path: str) -> str:
        """The path without the string. Only notes and memories have it there; other files follow their headings."""
        top, name, suffix = map(str, re.findall(_PATH, path)[0])
        if top.endswith(names.MEMORIES):
            return top + self._slug.sub(self._placeholder.lower(), name) + suffix
        return path if top.endswith(names.MANAGED) else top + self._pattern.sub(self._placeholder, name) + suffix

    def _replacing(self, markup: list[tuple[int, int]], path: str, found: re.Match[str]) -> str:
        if any(found.start() < end and start < found.end() for start, end in markup):
            raise _markup_refusal(path)
        return self._placeholder


def _markup_refusal(path: str) -> InvalidInputError:
    return limits.refusal("text", f"takes in part of the file format, as in {path}; give another part of it.")
