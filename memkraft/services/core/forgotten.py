"""What a person has had erased. It is known again by digests, so that no capture and no merge brings it back."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from memkraft import formats
from memkraft.formats import names
from memkraft.services.core import marks
from memkraft.services.core.workspace import Workspace

# One plain word, so that it is as safe in a property, a link or a file name as in prose.
PLACEHOLDER = "FORGOTTEN"
# A line break may be escaped, stand before a quotation's mark, or be an arrow in a command. A link escapes a space.
GAP = r"(?:\s|\\[nrt]|\\u(?:000[9a-d]|00a0|20[02][0-9a-f]|3000)|(?<=\n)>|[↵␣⇥]|%20)+"
_DIGEST_CHARS = 12


def digest(*parts: object) -> str:
    return names.digest(repr(parts), _DIGEST_CHARS)


def of_turn(turn: formats.episode.Turn) -> list[str]:
    """By its key, and by what it says."""
    actions = [
        action for action in turn.actions if not action.startswith((formats.episode.ERROR, "branch: ", "rewound: "))
    ]
    return [digest(turn.key), digest(turn.role, turn.text, actions)]


def of_part(turns: list[formats.episode.Turn], part: int) -> set[str]:
    """Of one file of a conversation. One that has a single turn is marked as such, since a fork can repeat no more."""
    digests = {one for turn in turns for one in of_turn(turn)}
    return digests | {as_only_turn(of_turn(turns[0])[1])} if len(turns) == part == 1 else digests


def as_only_turn(words: str) -> str:
    return digest("only", words)


def _spaced(text: str) -> str:
    return re.sub(GAP, " ", text)


def in_any_spacing(text: str) -> str:
    """A pattern for the text, with any gap between its words."""
    return GAP.join(map(re.escape, re.findall(r"[^\s↵␣⇥]+", text) or [text]))


def of_text(text: str, placeholder: str, at: int) -> list[list[Any]]:
    """For each form of it: the length, the first and last bytes in one, and a digest that is salted with the time.

    The first two make looking for it quick.
    """
    in_command = formats.commands.on_one_line(text)
    forms = {text, in_command, formats.episode.one_line(in_command, 3 * len(text))}
    forms.update(unicodedata.normalize(form, one) for form in ("NFC", "NFD") for one in (text, " ".join(text.split())))
    salt = digest(at)
    return [
        [len(data), data[0] ^ data[-1], salt, names.digest(salt + data.hex(), 32), placeholder]
        for data in map(str.encode, sorted(filter(None, forms)))
    ]


def _find(text: str, length: int, ends: int, salt: str, wanted: str) -> str:
    """The string that `of_text` described, if `text` holds it."""
    data = text.encode(errors="replace")
    if (places := len(data) - length + 1) < 1:
        return ""
    pairs = (int.from_bytes(data[:places]) ^ int.from_bytes(data[length - 1 :])).to_bytes(places)
    at = -1
    while (at := pairs.find(ends, at + 1)) >= 0:
        if names.digest(salt + data[at : at + length].hex(), 32) == wanted:
            return data[at : at + length].decode()
    return ""


class Forgotten:
    """Some marks as one. In a mark, `things` and `turns` are digests with a space between them."""

    def __init__(self, found: Iterable[marks.Fields]) -> None:
        self._things: dict[str, int] = {}  # when each was last forgotten
        self.turns: set[str] = set()
        self._texts: list[list[Any]] = []
        self._until: dict[str, int] = {}
        self.latest = 0
        for mark in sorted(found, key=lambda mark: mark["at"]):
            self.latest = mark["at"]
            self._things |= dict.fromkeys(mark.get("things", "").split(), mark["at"])
            self.turns.update(mark.get("turns", "").split())
            self._texts += mark.get("texts", [])
            for scope, instant in mark.get("until", {}).items():
                self._until[scope] = max(instant, self._until.get(scope, 0))

    def when(self, *parts: object) -> int:
        """0 if it never was. The parts are "file", "memory", "scope" or "talk", and a name; for talk, its scope too."""
        return self._things.get(digest(*parts), 0) if self._things else 0

    def until(self, scope: str) -> int:
        """Up to then, nothing is captured in that folded scope."""
        return max(self._until.get(digest(name), 0) for name in (scope, "*")) if self._until else 0

    def has_key(self, key: str) -> bool:
        return bool(self.turns) and digest(key) in self.turns

    def words_of(self, turn: formats.episode.Turn) -> set[str]:
        """The digests of what it says. The stored turn may have lost a string before it was forgotten."""
        as_stored = turn._replace(text=self.scrubbed(turn.text), actions=self.scrubbed(turn.actions))
        return {of_turn(one)[1] for one in (turn, as_stored)}

    def has_words(self, turn: formats.episode.Turn) -> bool:
        return bool(self.turns) and not self.turns.isdisjoint(self.words_of(turn))

    def has_texts(self) -> bool:
        return bool(self._texts)

    def next_placeholder(self) -> str:
        """Each string gets its own, so that two names do not become one."""
        taken = {text[-1] for text in self._texts}
        return f"{PLACEHOLDER}{len(taken) + 1 if taken else ''}"

    def texts_in(self, text: str) -> dict[str, str]:
        """The forgotten strings that it holds, each with what takes its place."""
        forms = dict.fromkeys([text, _spaced(text)]) if self._texts else {}
        return {found: by for *known, by in self._texts for form in forms if (found := _find(form, *known))}

    def scrubbed(self, value: Any) -> Any:
        """Text, or a JSON value, without the forgotten strings."""
        if isinstance(value, dict) and self._texts:
            return {self.scrubbed(key): self.scrubbed(part) for key, part in value.items()}
        if isinstance(value, list | tuple) and self._texts:
            return type(value)(map(self.scrubbed, value))
        if not (isinstance(value, str) and self._texts):
            return value
        spaced = _spaced(value)
        # In the order in which they were forgotten, since a string may hold the placeholder of an earlier one.
        for *known, placeholder in self._texts:
            if found := _find(value, *known) or (spaced != value and _find(spaced, *known)):
                value = re.sub(in_any_spacing(found), placeholder, value)
                spaced = _spaced(value)
        return value


def of(space: Workspace) -> Forgotten:
    return space.cached(names.MARKS + marks.FORGOTTEN, lambda: Forgotten(marks.every(space, marks.FORGOTTEN).values()))
