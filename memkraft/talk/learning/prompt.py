"""What the model is asked about one piece of talk, and what it is shown of the memory."""

from itertools import groupby
from typing import NamedTuple

from memkraft import agents
from memkraft.core import Gate, ledgers
from memkraft.index.rows import Filter, Row
from memkraft.markdown import names
from memkraft.memories import nearest
from memkraft.talk import messages
from memkraft.talk.learning.pieces import Line, Piece
from memkraft.talk.recall.exchanges import shown_name
from memkraft.text import render, times, tokens

# In quarter tokens.
_FACTS_ROOM, _NAMES_ROOM, _STANDING_ROOM, _NEAREST_ROOM = 9000, 1000, 4400, 1200
_MEMORY_CHARS = 200
_INSTRUCTIONS = """\
You keep an assistant's long-term memory. Below is what it knows, and new talk. List what later conversations will \
need that the memory lacks or has wrong. Skip small talk, guesses, secrets, and the progress of the work at hand.

Reply with only a JSON list; [] if there is nothing. Every item has "quote": a few words copied exactly from one line \
of the talk, if possible a person's own words or a command. There are three kinds of item.

1. A fact about a person, place or thing in someone's life or work:
{"entity": "Mina", "key": "employer", "value": "[[Acme]]", "quote": "", "words": "job company work", "aliases": []}
- Reuse known entities and keys. "I" is the speaker. Keep names, numbers and the value's language as said, but write \
"next Friday" as a date. Put other people and things in [[links]], so that relatives and owners are linked.
- A new value replaces the key's old one, unless "multi": true, as for allergies. Give "valid_from" or "valid_to" \
(YYYY-MM-DD) if it starts or ends on another day than it was said.
- "change": "end" says that a known value has stopped being true, and "change": "retract" that it never was. Give that \
value exactly, and the right one as a further item.
- "words" are those by which it may be asked for, and "aliases" the entity's other names: both in every language and \
script that is used here.

2. A memory: a decision with its reason, a preference, or a lesson:
{"text": "", "kind": "decision, preference or lesson", "quote": "", "keywords": [], "always": true, "cues": [], \
"about": "", "supersedes": []}
- The text is one statement of at most 25 words that stands alone, with exact commands, paths and names.
- "always" is for what must be known before anyone asks: a standing instruction, whatever the user had to correct or \
may have to ask for again, a pitfall with what works instead, and how work is checked and finished here. Otherwise \
"cues" are the commands, paths or words on which it is needed.
- "about" names the speaker, if it is their own preference. "supersedes" has the ids of known memories that it \
reverses or takes in.

3. A known memory that has come up again: {"again": "its id", "quote": ""}

"""


class Prompt(NamedTuple):
    text: str
    memories: dict[str, Row]  # those that it shows, by id


def _may_show(row: Row, is_private: bool) -> bool:
    """What stays out of git is not shown with talk whose lessons will go there."""
    return not row.trust and (is_private or not names.is_private(row.path))


def _facts(gate: Gate, piece: Piece, is_private: bool) -> list[str]:
    """The facts of the entities that the piece names or bears on, and the names of the others."""
    said = tokens.content_terms(" ".join(f"{line.turn.speaker} {line.text}" for line in piece.lines))
    files: dict[str, list[Row]] = {}
    for row in gate.rows(Filter(("facts",))):
        if _may_show(row, is_private):
            files.setdefault(names.entity_of(row.path), []).append(row)

    def bearing(rows: list[Row]) -> tuple[bool, int, str]:
        called = (name for row in rows for name in (row.details["title"], *row.details.get("aliases", ())))
        keys = tokens.content_terms(" ".join(key for row in rows for key in row.details["keys"]))
        return all(said.isdisjoint(tokens.content_terms(name)) for name in called), -len(said & keys), rows[0].path

    shown: list[str] = []
    others: list[str] = []
    room = _FACTS_ROOM
    for rows in sorted(files.values(), key=bearing):
        if room <= 0:
            others.append(rows[0].details["title"])
            continue
        with ledgers.opened(gate.space, [row.path for row in rows]) as ledger:
            statements = agents.people.statements(ledger, piece.lines[0].turn.at)
            shown.append(render.clip(f"{ledger.entity} | {' | '.join(statements)}", _FACTS_ROOM // 3))
        room -= render.cost(shown[-1])
    return shown + ([render.clip(f"Other entities: {', '.join(others)}", _NAMES_ROOM)] if others else [])


def _memories(gate: Gate, piece: Piece, is_private: bool) -> dict[Row, str]:
    """What always applies, and the memories that are nearest to what was said, each as a line."""
    among = Filter(("memory",))
    near = [one for line in piece.lines if line.is_evidence for one in nearest.neighbours(gate, line.text, among)[:2]]
    closest = [one.row for one in sorted(near, key=lambda one: (-one.overlap, one.row.name))]
    standing = agents.knowledge.standing(gate, None)
    found: dict[Row, str] = {}
    for rows, room in ((standing, _STANDING_ROOM), (closest, _NEAREST_ROOM)):
        for row in rows:
            if room > 0 and row not in found and row.kind == "memory" and _may_show(row, is_private):
                about = f"({row.details['about']}) " if "about" in row.details else ""
                found[row] = f"[{row.name}] {about}{render.clip(gate.statement(row), _MEMORY_CHARS)}"
                room -= render.cost(found[row])
    return found


def _talk(gate: Gate, lines: list[Line]) -> list[str]:
    shown: list[str] = []
    for day, own in groupby(lines, lambda line: times.moment(line.turn.at, line.turn.zone or gate.space.zone).date()):
        shown.append(f"({day:%A} {day})")
        for turn, text, is_action, _ in own:
            shown.append(text if is_action else f"{shown_name(turn.speaker, turn.role == 'user')}: {text}")
    return shown


def _section(title: str, lines: list[str]) -> str:
    """Each line stays one line, so that no stored text can pose as a speaker."""
    return f"\n\n## {title}" + render.fenced("\n".join(" ".join(line.split()) for line in lines)) if lines else ""


def of(gate: Gate, piece: Piece, is_private: bool) -> Prompt:
    """`gate` is on what the piece's audience may see."""
    memories = _memories(gate, piece, is_private)
    known = _section("Known facts", _facts(gate, piece, is_private)) + _section("Memories", list(memories.values()))
    text = f"{_INSTRUCTIONS}{messages.DATA_NOTICE}{known}{_section('Conversation', _talk(gate, piece.lines))}\n"
    return Prompt(text, {row.name: row for row in memories})
