"""Builds the JSON that the page needs for a list of files. Notes refer to each other by their place in one list."""

import posixpath
import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from memkraft.core import Gate, resolve
from memkraft.core.links import Node
from memkraft.errors import MemKraftError
from memkraft.facts.format import Ledger, Sheet
from memkraft.facts.timeline import Fact
from memkraft.index.rows import Filter, Order, Role, Row
from memkraft.markdown import frontmatter, names, scanner
from memkraft.markdown.document import conflict
from memkraft.results import Json
from memkraft.text import times
from memkraft.text.render import prose
from memkraft.text.times import FUTURE, PAST

_LABEL_CHARS = 90
_MOST_REPLACERS = 20
# Two days inside the years 1 to 9999, where every zone can be asked for its offset.
_EARLIEST, _LATEST = -719_160 * times.DAY, 2_932_894 * times.DAY
_QUARTER_HOUR = times.DAY // 96  # every zone's days begin on one


class Part:
    """Collects the notes of one answer. It leaves out what is usual (confirmed, no links), to keep a page small."""

    def __init__(self, gate: Gate, *, private: bool = True) -> None:
        """Without `private`, the files that stay out of git are left out."""
        self.gate = gate
        self._private = private
        self.space = gate.space
        self.notes: list[Json] = []
        self.entities: list[Json] = []
        self.scopes: dict[str, list[str] | None] = {}  # each with its members, if it is a channel
        self._weights = gate.space.decay.weights
        self._places: dict[Node, int] = {}
        self._conversations: dict[Row, list[Row]] = {}
        self._replayed: dict[Row, list[Row]] = {}
        self._read_in_full: list[Row] = []

    def shows(self, row: Row) -> bool:
        return self._private or not names.is_private(row.path)

    def rows(self, wanted: Filter, order: Order = Order.ANY, limit: int | None = None) -> list[Row]:
        """List files as the gate does. One that is left out takes none of the `limit` places."""
        return list(filter(self.shows, self.gate.rows(wanted, order, limit if self._private else None)))[:limit]

    def place(self, node: Node, spelled: str = "") -> int:
        """Add enough of a file to name it. A name that links point to and no file has is added as `missing`."""
        if isinstance(node, Row) and not self.shows(node):
            node = "A private conversation"
        if node not in self._places:
            self._places[node] = len(self.notes)
            if isinstance(node, str):
                self.notes.append({"path": spelled or node, "label": spelled or node, "kind": "missing"})
            else:
                self.notes.append(self._card(node))
        return self._places[node]

    def whole(self, row: Row) -> int:
        """Add a file with its text and standing, and so too whatever confirming it would replace."""
        waiting = [row]
        for current in waiting:
            if "text" not in self.notes[self.place(current)]:
                self._read_in_full.append(current)
                waiting += self._fill(current)
        return self.place(row)

    def versioned(self, row: Row) -> int:
        """Add enough of a file to act on it."""
        self.notes[self.place(row)]["version"] = self.version(row, self.text(row))
        return self.place(row)

    def files_of(self, row: Row) -> list[Row]:
        """List the files of a conversation, in order. Any other file stands alone."""
        if row not in self._conversations:
            files = list(filter(self.shows, resolve.parts(self.gate, row))) or [row]
            self._conversations |= dict.fromkeys([row, *files], files)
        return self._conversations[row]

    def once(self, rows: Iterable[Row]) -> list[Row]:
        """Keep only the first that is given of each conversation's files."""
        first: dict[Row, Row] = {}
        for row in rows:
            first.setdefault(self.files_of(row)[0], row)
        return list(first.values())

    def link(self, source: Row, outgoing: Iterable[tuple[str, Node]]) -> None:
        if found := [[spelled, self.place(target, spelled)] for spelled, target in outgoing]:
            self.notes[self.place(source)]["links"] = found

    def link_texts(self) -> None:
        """Make the links work in every text that has been added."""
        for row in self._read_in_full:
            self.link(row, self.gate.links.outgoing(row))

    def scope(self, name: str | None) -> str | None:
        """Add a scope, so that the page can tell a channel from a project and list its members."""
        if name and name not in self.scopes:
            channels = (row for row in resolve.logs(self.gate, "channel", name) if row.scope == name)
            self.scopes[name] = next((row.details.get("members", []) for row in channels), None)
        return name

    def replayed_with(self, row: Row) -> list[Row]:
        """List the files from which `fact_at` answers in a facts file's scope."""
        if row not in self._replayed:
            there = self.gate.at(row.scope) if row.scope else self.gate.within()
            self._replayed[row] = sorted(filter(self.shows, {row, *there.view_of(row)}), key=lambda one: one.path)
        return self._replayed[row]

    def entity(self, row: Row) -> None:
        name = row.details.get("title") or names.stem(row.path)
        about = self.gate.links.target(names.link_key(name), row.path) or row
        files = self.replayed_with(row)
        ledger = Ledger([Sheet(one.path, self.text(one), self.space.zone) for one in files])
        timeline = _replayable(ledger, {one.path: self.scope(one.scope) for one in files}, self)
        self.entities.append({"name": name, "file": self.whole(row), "about": self.place(about), **timeline})

    def text(self, row: Row) -> str:
        """Read a file. One that cannot be read is empty, and `whole` says why."""
        return self._read(row)[0]

    def version(self, row: Row, text: str) -> str:
        """Digest all that a verdict on a file rests on, including what has replaced it and those that it replaces."""
        decay = self._weights.get(row.path)
        turns = [file.details.get("turns") for file in self.files_of(row)]
        successors = [self.gate.successor(one) for one in (row, *self._older(row, frontmatter.parse(text)))]
        replaced_by = [successor and successor.path for successor in successors]
        return names.digest(f"{row.kind} {decay and decay.weight} {turns} {replaced_by} {text}", 16)

    def local(self, instant: int) -> int:
        """Return what a clock in the folder's zone showed, as milliseconds since 1970 on that clock."""
        offset = times.moment(min(max(instant, _EARLIEST), _LATEST), self.space.zone).utcoffset() or timedelta()
        return instant // 1000 + offset // timedelta(milliseconds=1)

    def _read(self, row: Row) -> tuple[str, str | None]:
        try:
            document = self.space.document(row.path)
        except MemKraftError as error:
            return "", str(error)
        text = document.text if document else ""
        if marked := conflict(text):
            return text, f"{names.unarchived(row.path)}:{marked.line}: {marked.message}."
        return text, "Some lines of this file cannot be understood." if "problems" in row.details else None

    def _card(self, row: Row) -> Json:
        path = names.unarchived(row.path)
        details = row.details
        label = self._label(row)
        decay = self._weights.get(row.path)
        rare = {
            "id": row.name != row.path and resolve.id_of(row),
            "status": row.status != "confirmed" and row.status,
            "external": bool(row.trust),
            "scope": self.scope(row.scope),
            "source": details.get("source"),
            "conversation": row.is_conversation and details["id"],
            "folder": row.kind == "note" and self._has_namesake(label) and (posixpath.dirname(path) or "/"),
            "superseded": row.kind != "tombstone" and bool(self.gate.successor(row)),
        }
        changed = self.local(self.space.updated(row))
        card = {"path": path, "label": label, "kind": row.kind, "tier": row.tier, "changed": changed}
        return card | _given(rare) | ({"weight": decay.weight} if decay else {})

    def _label(self, row: Row) -> str:
        details = self.files_of(row)[0].details
        title = details.get("title") or details.get("id")
        if title or row.name == row.path:
            return (title or names.stem(names.unarchived(row.path))) + (" · facts" if row.kind == "facts" else "")
        if row.trust:
            return f"External: {details.get('source', 'unknown source')}"
        opening = names.tidy(re.sub(r"\[\[|\]\]", "", frontmatter.parse(self.text(row)).body[:400]))
        return opening[: _LABEL_CHARS - 1] + "…" if len(opening) > _LABEL_CHARS else opening or row.name

    def _has_namesake(self, label: str) -> bool:
        named = self.gate.keyed([names.fold(label)], Role.STEM, Role.TITLE)
        return len({row.path for _, _, row in named if row.kind == "note"}) > 1

    def _fill(self, row: Row) -> list[Row]:
        """Add a file's text and properties. Returns the files that it is waiting to replace, if it is tentative."""
        note = self.notes[self.place(row)]
        (text, problem) = self._read(row)
        parsed = frontmatter.parse(text)
        older = self._older(row, parsed)
        # Facts, tasks and working memory are logs; the page shows what they add up to.
        note["text"] = parsed.body if names.kind_of(note["path"]) == "note" or row.kind == "tombstone" else ""
        rare = {
            "version": self.version(row, text),
            "problem": problem,
            "properties": table(parsed.properties),
            "addresses": self._addresses(row, text),
            "replaces": [self.place(other) for other in older],
            "replacedBy": [self.place(other) for other in self._replacers(row)] if "superseded" in note else [],
        }
        note |= _given(rare)
        return older if row.status == "tentative" else []

    def _older(self, row: Row, parsed: frontmatter.Parsed) -> list[Row]:
        """Find the files that `row` names as what it supersedes."""
        keys = (names.link_key(name.strip("[]").partition("|")[0]) for name in parsed.listed("supersedes"))
        return [other for key in keys for other in self.gate.links.fits(key) if other != row and self.shows(other)]

    def _replacers(self, row: Row) -> list[Row]:
        successor = self.gate.successor(row)
        named = [successor] if successor and self.gate.covers(successor.scope) else []
        return self.gate.newer(row, in_effect=True)[:_MOST_REPLACERS] or named

    def _addresses(self, row: Row, text: str) -> list[tuple[str, int]]:
        """List the markdown links that lead to a note, as they are written."""
        found = {}
        for link in scanner.file_links(text):
            if (key := scanner.file_key(link.target, row.path)) and (target := self.gate.links.target(key, row.path)):
                found[text[link.start : link.end]] = self.place(target)
        return list(found.items())


def table(values: dict[str, Any]) -> list[tuple[str, list[str]]]:
    """Pair each key with its items, in words."""
    return [(str(key), _items(value)) for key, value in values.items()]


def _items(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{key}: {prose(part)}" for key, part in value.items()]
    return [prose(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _given(values: Json) -> Json:
    return {key: value for key, value in values.items() if value}


def _day_end(fact: Fact) -> int | None:
    """Return the end of the day on which a fact starts, if its start is a bare date."""
    return fact.since.end if fact.since and len(fact.since.text) == 10 else None


def _replayable(ledger: Ledger, scopes: dict[str, str | None], part: Part) -> dict[str, Any]:
    """List an entity's fact lines for `assets/replay.js`, each key's in record order. `scopes` is by file.

    Replaying only compares instants, so each is sent as its rank, from 0 for the open past. The browser then needs
    neither 64-bit numbers nor a time zone database.
    """
    instants = {PAST, FUTURE}
    for key in ledger.keys:
        for fact in ledger.lines(key):
            instants.update({fact.start, fact.end, fact.learned, PAST if (end := _day_end(fact)) is None else end})
    # Any moment since the last change gives the same answers, and a fixed one spares a live page its redrawing.
    present = ledger.now(part.space.clock())
    now = max(present - present % _QUARTER_HOUR, *(instant for instant in instants if instant <= present))
    rank = {instant: at for at, instant in enumerate(sorted({*instants, now}))}

    def line(fact: Fact) -> dict[str, Any]:
        day_end = _day_end(fact)
        rare = {
            "since": fact.since and fact.since.text, "until": fact.valid_to, "op": fact.op, "multi": fact.multi,
            "recorded": fact.recorded and fact.recorded.text, "by": fact.by, "source": fact.source,
            "dayEnd": day_end is not None and rank[day_end], "scope": scopes[fact.file],
        }  # fmt: skip
        ranks = {"start": rank[fact.start], "end": rank[fact.end], "learned": rank[fact.learned]}
        return {"value": fact.value, "line": fact.line, **ranks, **{name: got for name, got in rare.items() if got}}

    return {
        "moments": [part.local(instant) for instant in rank],
        "now": rank[now],
        "keys": [
            [key, [line(fact) for fact in sorted(ledger.lines(key), key=lambda fact: (fact.learned, fact.line))]]
            for key in ledger.keys
        ],
    }
