"""Storing one item of a model's reply. The reply is untrusted: it rests on the talk, and writes only in its scope."""

from typing import Any, NamedTuple

from memkraft import decay, limits
from memkraft.core import Transaction, resolve
from memkraft.core.gate import ANY_STATE, Gate, read
from memkraft.errors import InvalidInputError, quoted
from memkraft.facts import changes, sheets
from memkraft.facts.format import ALIAS, FactLine
from memkraft.index.extract import content_key
from memkraft.index.rows import Role, Row
from memkraft.markdown import frontmatter, names
from memkraft.memories import saving
from memkraft.results import Fact, Saved
from memkraft.talk import format as episode
from memkraft.talk.learning.pieces import Line, Piece
from memkraft.text import render, times

Item = dict[str, Any]
_LEAST_QUOTE, _QUOTE_CHARS, _TEXT_CHARS = 8, 300, 2000
_MOST_WORDS = 30
_RESAVES = 100  # a text gets a new id each time that it is gone back to


class Reading(NamedTuple):
    """One piece, as it was put to the model."""

    piece: Piece
    memories: dict[str, Row]
    is_private: bool  # its talk stays out of git


def _comparable(text: str) -> str:
    """The model saw the text escaped, and may straighten its quotation marks."""
    return names.fold(text.translate(str.maketrans("‘’“”", "''\"\"", "\\")))


def _words(given: object) -> list[str]:
    """A list of the model's, which may also be one string."""
    listed = given if isinstance(given, list) else [given]
    return [
        render.clip(" ".join(word.split()), 400)
        for word in listed[:_MOST_WORDS]
        if isinstance(word, str) and word.strip()
    ]


def quoted_line(item: Item, piece: Piece) -> Line | None:
    """The line that has the item's quote: a person's if there is one, and the last of those."""
    quote = _comparable(str(item.get("quote", "")))

    def has_quote(line: Line) -> bool:
        text, wanted = _comparable(line.text), quote.removeprefix(f"{names.fold(line.turn.speaker)}: ")
        return wanted == text or (render.cost(wanted) >= _LEAST_QUOTE and wanted in text)

    return max(filter(has_quote, reversed(piece.lines)), key=lambda line: line.is_evidence, default=None)


class Storing:
    """Stores one item."""

    def __init__(self, tx: Transaction, item: Item, reading: Reading) -> None:
        self._tx = tx
        self._item = item
        self._reading = reading
        self._scope = reading.piece.scope
        self._quote = render.clip(" ".join(limits.text("quote", item.get("quote")).split()), _QUOTE_CHARS)
        if not (line := quoted_line(item, reading.piece)):
            raise InvalidInputError(f"Its quote, {quoted(self._quote)}, is not in the conversation.")
        self._line = line
        self._turn = episode.turn_id(self._line.turn)
        self._said = self._line.turn.at
        self._source = f"episode:{self._line.parts[0].details['id']}"
        self._may_confirm = tx.space.policy.confirm != "person"

    def store(self) -> tuple[list[Saved], list[Fact]]:
        """The memory or the facts that are new."""
        if "again" in self._item:
            if not (row := self._reading.memories.get(str(self._item["again"]))):
                raise InvalidInputError(f"{quoted(self._item['again'])} is none of the memories that were shown.")
            self._note_again(row)
            return [], []
        if "entity" not in self._item:
            return self._memory(limits.text("text", self._item.get("text"), _TEXT_CHARS), self._line.is_evidence), []
        entity, key, value = (changes.as_text(self._item.get(name, "")) for name in ("entity", "key", "value"))
        entity = entity.removeprefix("[[").removesuffix("]]")
        change = limits.choice("change", self._item.get("change") or "add", ("add", "end", "retract"))
        text = f"{entity}, {key}: {value}" + {"add": "", "end": " (no longer)", "retract": " (never so)"}[change]
        waiting = [row for row in self._twins(self._draft(text)) if row.kind == "memory" and row.status == "tentative"]
        if not (self._may_confirm and (self._line.is_evidence or any(map(self._is_from_elsewhere, waiting)))):
            return self._memory(limits.text("value", text, _TEXT_CHARS), False), []
        decay.tombstones.bury(self._tx, [row.path for row in waiting])
        return [], self._facts(entity, key, value, change)

    def _is_from_elsewhere(self, row: Row) -> bool:
        return row.details.get("source") != self._source

    def _draft(self, text: str) -> saving.Draft:
        kind = "fact" if "entity" in self._item else "".join(_words(self._item.get("kind"))[:1]) or None
        text, tags = self._tx.space.policy.conforming(text, kind or "fact", [], self._scope)
        keywords = _words(self._item.get("keywords") or self._item.get("words"))
        statement = saving.Statement(
            text, self._scope or "*", kind=kind, tags=tags, source=self._source, keywords=keywords
        )
        return saving.draft(self._tx.guard, statement, self._tx.author)

    def _twins(self, draft: saving.Draft) -> list[Row]:
        """The memories of its scope with the same text, in any state."""
        key = content_key(draft.scope or "", draft.text)
        found = self._tx.space.query(lambda snapshot: snapshot.keyed([key], Role.CONTENT))
        return [row for _, _, row in found if row.scope == draft.scope]

    def _note_again(self, row: Row) -> None:
        """Count one more occasion. It undoes decay, and confirms what only an agent had said."""
        tx = self._tx
        if row.scope != self._scope or "occasions" not in row.details or not tx.space.exists(row.path):
            return
        document = tx.existing(row.path)
        stored = frontmatter.parse(document.text)
        values: dict[str, Any] = {"turns": list(dict.fromkeys([*stored.listed("turns"), self._turn]))}
        values["again"] = times.day_of(self._said, tx.space.zone)
        # One that has evidence and is tentative all the same was demoted by a person, or waits for one.
        is_unproven = row.status == "tentative" and not stored.folded.keys() & {"evidence", "supersedes", "overrides"}
        if is_unproven and self._may_confirm and (self._line.is_evidence or self._is_from_elsewhere(row)):
            values |= {"status": "confirmed", "evidence": f"It came up again in {self._turn}."}
        tx.edit.write(row.path, frontmatter.update(document, values, row.path))
        tx.log_decay("restore", [row.path] if row.path in tx.space.decay.weights else [])

    def _about(self) -> str | None:
        """The speaker whose own preference the item is."""
        named = {names.fold(name) for name in _words(self._item.get("about"))}
        people = (line.turn for line in (self._line, *self._reading.piece.lines) if line.turn.role == "user")
        return next((turn.speaker for turn in people if turn.is_named and names.fold(turn.speaker) in named), None)

    def _memory(self, text: str, is_confirmed: bool) -> list[Saved]:
        """Save it unless it is known. One that was retracted stays so; one that was superseded may be gone back to."""
        tx, item = self._tx, self._item
        shown = filter(None, map(self._reading.memories.get, _words(item.get("supersedes"))))
        # What was learned in a scope that is open to this one gives way here, and still holds there.
        replaced = [row for row in shown if row.scope == self._scope or (row.scope and "occasions" in row.details)]
        ids = [row.name for row in replaced if row.scope == self._scope]
        about, draft = self._about(), self._draft(text)
        if about and any(row.details.get("about", about) != about for row in self._twins(draft)):
            draft = self._draft(f"{about}: {text}")  # someone else has the same preference
        twins = self._twins(draft)
        if read(tx.space, lambda gate: any(all(new.name not in ids for new in gate.newer(row)) for row in twins)):
            for row in (row for row in twins if row.kind == "memory"):
                self._note_again(row)
            return []
        # What was saved, confirmed or corrected after this was said gives way only when a person agrees.
        is_confirmed &= self._may_confirm and all(self._last_touched(row) <= self._said for row in replaced)
        who = "" if self._line.is_action else f"{self._line.turn.speaker}: "
        words = tx.guard.talk(who + self._quote)
        draft = draft._replace(status="confirmed", evidence=words) if is_confirmed else draft
        more: dict[str, Any] = {
            "quote": None if is_confirmed else words,
            "turns": [self._turn],
            "overrides": [row.name for row in replaced if row.scope != self._scope],
            "about": about,
            "always": item.get("always") is True,
            "cues": tx.guard.words("cues", _words(item.get("cues"))),
        }
        return [saving.save_draft(tx, draft, ids, created=self._said, private=self._reading.is_private, **more)]

    def _last_touched(self, shown: Row) -> int:
        """When a memory was saved or confirmed; or edited, if its text is no longer the one that gave it its id."""

        def query(gate: Gate) -> int:
            row = resolve.one(gate, shown.name) or shown
            keys = [f"{key.folded} {number}" for key in gate.keys_of(row, Role.CONTENT) for number in range(_RESAVES)]
            first_ids = [saving.derived_id(row.scope, key) for key in keys]
            return max(gate.space.updated(row), 0 if row.name in first_ids else row.modified)

        return read(self._tx.space, query, (), ANY_STATE)

    def _when(self, what: str) -> times.When | None:
        return times.argument(what, self._item.get(what), self._tx.space.zone, self._said)

    def _facts(self, name: str, key: str, value: str, change: str) -> list[Fact]:
        tx, turn = self._tx, self._line.turn
        key = tx.guard.text("key", " ".join(key.split()), limits.NAME_CHARS)
        value = tx.guard.text("value", value, _TEXT_CHARS, blank=change == "end", key=key)
        entity = sheets.locate(tx.space, tx.guard.name("entity", name))
        path = f"{names.own_folder(self._scope)}{names.FACTS}{entity.stem}.md"
        said = times.moment(self._said, turn.zone or tx.space.zone).isoformat()
        with changes.writing(tx, entity, names.kept_private(path) if self._reading.is_private else path) as writer:
            writer.basis = {"source": self._turn, "said": said, "quote": tx.guard.talk(self._quote)}
            key = {names.fold(known): known for known in writer.ledger.keys}.get(names.fold(key), key)
            self._refuse_undoing(writer, key, value)
            if change == "add":
                added = [self._add(writer, key, value, said)]
                known = {names.fold(one) for one in (entity.name, *(fact.value for fact in writer.ledger.lines(ALIAS)))}
                others = [one for one in _words(self._item.get("aliases")) if names.fold(one) not in known]
                return added + [
                    writer.add(FactLine(ALIAS, tx.guard.talk(one), "", multi=True), None)[0] for one in others
                ]
            before = [fact for fact in writer.history(key) if value in ("", fact["value"])]
            last = self._when("valid_to") or times.When(said, self._said, self._said)
            if not (writer.retract(key, value) if change == "retract" else writer.end(key, value or None, last, None)):
                raise InvalidInputError(f"{quoted(name)} has no such value of {quoted(key)} to {change}.")
            return [{**fact, "current": False} for fact in before[-1:]]

    def _refuse_undoing(self, writer: changes.Writer, key: str, value: str) -> None:
        """What was set by hand or by a tool after the words were said is the later word."""
        is_multi = writer.ledger.timeline(key).multi or self._item.get("multi") is True
        for line in writer.ledger.lines(key):
            is_later = not line.said and (line.learned > self._said or not line.recorded)
            if is_later and (line.value == value or not (is_multi or line.op == "retract")):
                raise InvalidInputError(f"{quoted(key)} has been set or corrected since that was said.")

    def _add(self, writer: changes.Writer, key: str, value: str, said: str) -> Fact:
        since, until = self._when("valid_from"), self._when("valid_to")
        if since and until and until.end <= since.start:
            raise InvalidInputError("It ends before it starts.")
        timeline = writer.ledger.timeline(key)
        multi = self._item.get("multi") is True or key == ALIAS or timeline.multi
        lines, held = writer.ledger.lines(key), timeline.holding(self._said, value)
        wrong = {fact.value for fact in lines if fact.op == "retract" and fact.source == self._turn and not multi}
        # A correction starts when the wrong value did, and a value that is only said again keeps its period.
        starts = [*(fact.since for fact in lines if fact.value in wrong and not fact.op), *(s.fact.since for s in held)]
        if held and not (since or until) and (not held[0].cause or held[0].cause.op == "end"):
            until = times.argument("valid_to", (held[0].cause or held[0].fact).valid_to, self._tx.space.zone)
        since = since or next((when for when in starts[::-1] if when and (not until or when.start < until.end)), None)
        words = self._tx.guard.talk(" ".join(_words(self._item.get("words"))))
        line = FactLine(
            key, value, "", since.text if since else "", until.text if until else "", multi=multi, words=words
        )
        others = [fact for fact in timeline.asserted if fact.value != value]
        later = [fact.said for fact in others if fact.said and fact.said.start > self._said and not fact.since]
        if later and not (multi or until):  # talk that came after this was read before it
            until = min(later, key=lambda when: when.start)
            line = line._replace(until=until.text)
        elif timeline.asserted and not since and not held:
            line = line._replace(since=said if not until or until.end > self._said else "")
        return writer.add(line, until)[0]
