"""Replacing one string wherever it stands in the folder: in any of the ways that a file spells it, and in names."""

from __future__ import annotations

import json
import re
import unicodedata
from contextlib import suppress
from functools import partial

from memkraft import limits
from memkraft.clients.known import CLIENTS
from memkraft.disk.folder import holds
from memkraft.errors import DamagedFileError, InvalidInputError
from memkraft.formats import entries, episode, frontmatter, names
from memkraft.formats.document import Document
from memkraft.services.control import moves
from memkraft.services.core import forgotten, marks
from memkraft.services.core.transaction import Transaction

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
    r"^(?:tier|trust|created|date|part|confirmed_at|learned_turns):.*"
    rf"|^status: *(?:{'|'.join([*names.STATUSES, *names.RETIRED])})\b"
    rf"|^source: (?:{'|'.join(CLIENTS)})\b|^\w+:"
)
_MARKUP = (
    r"(?m)(?:, \d{4}-\d\d-\d\d \d\d:\d\d )?<!-- turn:.*-->|<!--(?= \w+:)| -->\r?$|\bm-[0-9a-f]{10}\b"
    rf"|^- (?:{'|'.join(episode.VERBS)}): |^# (?:Entity|Task|Agent|Channel):|^###(?=.*<!-- turn:)"
    r"| (?:(?:at|recorded|valid|op|cleared):\S+|(?:by|to|from|scope|source|channel):|json|multi)(?=[^<\n]*-->)"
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
    return "|".join(forgotten.GAP.join("".join(map(of_character, word)) for word in form.split()) for form in forms)


def _markup(raw: str) -> list[tuple[int, int]]:
    """Where a file holds what the format needs."""
    document = Document(raw)
    head = "".join(document.lines()[: frontmatter.parse(document.text).body_line])
    return [found.span() for found in (*re.finditer(_PROPERTY, head, re.M), *re.finditer(_MARKUP, raw))]


def _is_within(spans: list[tuple[int, int]], found: re.Match[str]) -> bool:
    return any(found.start() < end and start < found.end() for start, end in spans)


def stands_in(raw: str, text: str) -> bool:
    """A short number may stand by chance within a digest or a time. That is not the string."""
    spans = _markup(raw)
    return not all(_is_within(spans, found) for found in re.finditer(forgotten.in_any_spacing(text), raw))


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
    def __init__(self, tx: Transaction, text: str, placeholder: str) -> None:
        self._tx = tx
        self._text = text
        self._is_known = text in forgotten.of(tx.space).texts_in(text)
        self._placeholder = placeholder
        self._pattern = re.compile(_spellings(text))
        self._in_any_case = re.compile(self._pattern.pattern, re.IGNORECASE)
        self._slug = names.slug(names.fold(text), 200)
        self._moved: dict[str, str] = {}
        self.in_another_case: list[str] = []
        self.left: list[str] = []  # files that hold it, and are not ours to change

    def run(self) -> None:
        for path in list(moves.files_under(self._tx.space, "")):
            if path.lower().endswith(".md"):
                with suppress(DamagedFileError):
                    self._note(path)
                    continue
            if not path.startswith((names.LOCAL, names.MARKS, names.HISTORY, names.DECAY)) and self._holds(path):
                self.left.append(path)
        for kind in (marks.PROJECTS, marks.RENAMED, marks.PAUSED):
            for path, fields in marks.every(self._tx.space, kind).items():
                self._mark(path, fields)
        if taken := [new for new in self._moved.values() if self._tx.space.exists(new)]:
            raise InvalidInputError(f"A file that is named after it would become {taken[0]}; rename that one first.")
        moves.move(self._tx, self._moved)
        moves.change_decay(self._tx, lambda path, at: None if self._renamed(path) != path else path)

    def _holds(self, path: str) -> bool:
        return self._text in path or holds(self._tx.space.absolute(path), re.escape(self._text.encode()))

    def _mark(self, path: str, old: marks.Fields) -> None:
        names_in_it = old.keys() & {"scope", "folder", "old", "new"}
        new = old | {key: self._pattern.sub(self._placeholder, old[key]) for key in names_in_it}
        if new != old:
            self._tx.edit.write(path, marks.encoded(new))

    def _note(self, path: str) -> None:
        if not self._tx.space.exists(path):
            return
        old = new = self._tx.space.document(path) or Document()
        if self._in_any_case.search(old.raw):
            if self._pattern.search(old.raw):
                old = moves.document(self._tx, path)
                new = old.with_raw(self._pattern.sub(partial(self._replacing, _markup(old.raw), path), old.raw))
            if any(not self._pattern.match(found) for found in self._in_any_case.findall(new.raw)):
                self.in_another_case.append(path)
        place = path
        if new != old:
            if names.kind_of(names.origin(path)) != "note":
                new = new.with_raw("".join(map(self._with_valid_json, new.lines())))
                if sum(map(_is_entry, new.lines())) < sum(map(_is_entry, old.lines())):
                    self._refuse_markup(path)
            self._tx.edit.write(path, new)
            for before, after in zip(_name_parts(path, old), _name_parts(path, new), strict=True):
                place = place.replace(before, after)
        if not path.startswith((names.HISTORY, names.LOCAL)) and (place := self._renamed(place)) != path:
            self._moved[path] = place

    def _with_valid_json(self, line: str) -> str:
        """A number that held the string becomes text."""
        if _is_entry(line) or "json" not in line:
            return line
        bare = rf'("(?:\\.|[^"\\])*")|[-.\d]*{self._placeholder}[.\d]*(?=[,\]}}]| <!--)'
        return re.sub(bare, lambda found: found[1] or f'"{found[0]}"', line)

    def _renamed(self, path: str) -> str:
        """A note's path is its name, and a memory's a slug of what it once said. The others follow their headings."""
        top, name, suffix = map(str, re.findall(_PATH, path)[0])
        if top.endswith(names.MEMORIES):
            return top + name.replace(self._slug, self._placeholder.lower()) + suffix
        return path if top.endswith(names.MANAGED) else top + self._pattern.sub(self._placeholder, name) + suffix

    def _replacing(self, spans: list[tuple[int, int]], path: str, found: re.Match[str]) -> str:
        if not _is_within(spans, found):
            return self._placeholder
        start, end = found.span()
        edges = (found.string[start - 1 : start + 1], found.string[end - 1 : end + 1])
        is_inside_a_word = any(len(edge) == 2 and edge.isalnum() for edge in edges)
        if not is_inside_a_word:
            self._refuse_markup(path)
        return found[0]

    def _refuse_markup(self, path: str) -> None:
        """One that was forgotten before is being erased again after a merge, which must go on."""
        if not self._is_known:
            raise limits.refusal("text", f"takes in part of the file format, as in {path}; give another part of it.")
