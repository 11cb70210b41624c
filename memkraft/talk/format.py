"""An episode: one conversation as a note. Each turn is a heading, its text as a quotation, and its actions.

All that was said is quoted, so none of it can pass for a heading or for another turn.
"""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, tzinfo
from itertools import groupby
from typing import NamedTuple

from memkraft.markdown import entries, names
from memkraft.text import times, tokens

_COMMENT = re.compile(r"<!-- turn:([0-9a-f]++) role:(\S++) (at|added):(\S++)(?: by:(\".*\"))? -->\s*+$")
_SHOWN_TIME = re.compile(r", \d{4}-\d\d-\d\d \d\d:\d\d(?: UTC|[-+][\d:]++)?$")
# What an action line may say. `error output` is the only text that comes from a tool.
VERBS = (
    "ran", "failed", "error output", "refused", "changed", "accepted", "to do", "done", "dropped", "branch",
    "interrupted", "rewound",
)  # fmt: skip
ERROR = "error output: "
REWOUND = "rewound: the user took this back"
# A turn's key is made from its message's id, or else from its place. Release 0.2.0 gave every turn the shorter kind.
ID_KEY_CHARS, PLACE_KEY_CHARS = 20, 16
_ACTIONS = tuple(f"{verb}: " for verb in VERBS)
_TELLING_LINE_CHARS = 30
_REPLY_BYTES = 21
SPEAKER_CHARS = 60
LEARNED = "learned_turns"  # the property that says how many of a file's turns a model has read
MOST_EXCHANGES = 0xFFFF  # in one file


class Turn(NamedTuple):
    key: str  # the same whenever the same message is given again
    role: str
    speaker: str
    text: str
    actions: tuple[str, ...]
    at: int
    timed: bool  # whether `at` was given, rather than the time it was stored
    line: int = 0  # of its text
    zone: tzinfo | None = None  # the offset that its time was given with

    @property
    def is_named(self) -> bool:
        return self.speaker != self.role

    @property
    def content(self) -> tuple[object, ...]:
        return self.speaker, self.text, self.actions, self.at if self.timed else None

    @property
    def lasting_actions(self) -> tuple[str, ...]:
        """The actions that every copy of the turn has, whatever the settings and whatever came later."""
        return tuple(action for action in self.actions if not action.startswith((ERROR, "branch: ", "rewound: ")))

    @property
    def identities(self) -> list[str]:
        """What the turn is known by: its key, and its recorded time together with its text."""
        said = zlib.crc32(ascii((self.role, self.text, self.lasting_actions)).encode())
        return [self.key, f"{self.at} {said:x}"] if self.timed else [self.key]


def folder(scope: str | None) -> str:
    return names.EPISODES + (names.name_file(scope) if scope else "shared")


def path(scope: str | None, episode_id: str, part: int, *, private: bool) -> str:
    name = names.id_file(episode_id) + (f"--{part}" if part > 1 else "")
    suffix = names.PRIVATE_EPISODE if private else names.SHARED_EPISODE
    return f"{folder(scope)}/{name}{suffix}"


def is_action(line: object) -> bool:
    return isinstance(line, str) and line.startswith(_ACTIONS)


def line_key(line: str) -> str | None:
    """What a line of a prompt is known by in others. A short line may come again by chance."""
    return f"{zlib.crc32(line.strip().encode(errors='replace')):08x}" if len(line) >= _TELLING_LINE_CHARS else None


def one_line(text: str, length: int) -> str:
    """Fit to stand beside a turn's comment."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text[: length * 4]).split())
    line = line.replace("<!--", "<! --")
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def plain_name(speaker: str) -> str:
    """A speaker's name as a heading can hold it."""
    return one_line(speaker, SPEAKER_CHARS).lstrip("# ")


def cut(text: str, length: int) -> str:
    """A turn's text, or if that is too long its start and a notice."""
    return (
        text if len(text) <= length else f"{text[:length].rstrip()}\n[{len(text) - length:,} more characters left out]"
    )


def normalised(text: str) -> str:
    """As it will read back."""
    valid = text.encode(errors="replace").decode().replace("\0", "")
    return "\n".join(line.rstrip() for line in valid.splitlines()).strip()


def write(turn: Turn, previous: Turn | None, zone: tzinfo) -> str:
    name = plain_name(turn.speaker)
    exact_name = "" if name == turn.speaker else f" by:{entries.to_json(turn.speaker)}"
    at = times.moment(turn.at, turn.zone).isoformat() if turn.zone else times.stamp(turn.at)
    comment = f"<!-- turn:{turn.key} role:{turn.role} {'at' if turn.timed else 'added'}:{at}{exact_name} -->"
    actions = [f"- {action}\n" for action in turn.actions]
    if not turn.text and previous and previous.speaker == turn.speaker:  # a run of tool calls needs one heading
        gap = "" if previous.actions else "\n"
        return f"{gap}{actions[0][:-1]} {comment}\n" + "".join(actions[1:])
    quotation = "".join(f"> {line}".rstrip() + "\n" for line in turn.text.split("\n")) if turn.text else ""
    heading = f"\n### {name}, {times.clock_time(turn.at, turn.zone or zone)} {comment}\n"
    return heading + quotation + ("\n" if quotation and actions else "") + "".join(actions)


def _speaker(heading: str, exact_name: str | None) -> str:
    with suppress(ValueError):
        if exact_name:
            return str(json.loads(exact_name))
    return _SHOWN_TIME.sub("", heading.lstrip("# "))


def parse(body: str, first_line: int = 1) -> list[Turn]:
    """A turn that a merge has left twice is read once. Lines that someone typed in join the turn above them."""
    started: list[tuple[Turn, list[str], list[str]]] = []
    for number, line in enumerate(body.split("\n"), first_line):
        if line[:1] in "#-" and (comment := _COMMENT.search(line)) and (when := times.read(comment[4], UTC)):
            line, is_heading = line[: comment.start()].rstrip(), line[0] == "#"
            speaker = started[-1][0].speaker if started and not is_heading else _speaker(line, comment[5])
            zone = None if when.text[-1] == "Z" else times.zone_of(when)
            turn = Turn(
                comment[1], comment[2], speaker, "", (), when.start, comment[3] == "at", number + is_heading, zone
            )
            started.append((turn, [], []))
            if is_heading:
                continue
        if started and line.startswith("- ") and is_action(line[2:]):
            started[-1][2].append(line[2:])
        elif started:
            started[-1][1].append(line[2:] if line[:1] == ">" and line[1:2] in ("", " ") else line)
    turns: dict[str, Turn] = {}
    for turn, lines, actions in started:
        turns.setdefault(turn.key, turn._replace(text="\n".join(lines).strip(), actions=tuple(actions)))
    return list(turns.values())


def turn_id(turn: Turn) -> str:
    """The id by which a turn is cited. An exchange has that of its first turn."""
    return f"t-{turn.key[:10]}"


def is_turn_id(text: str) -> bool:
    return bool(re.fullmatch(r"t-[0-9a-f]{10}", text))


def standing_turns(turns: list[Turn]) -> Iterator[tuple[Turn, bool]]:
    """The turns that the user did not take back, each with whether it is a request, which opens an exchange.

    A word or two, and the reason for a refusal, belong with what they answer.
    """
    previous = None
    is_rewound = False
    for turn in turns:
        is_rewound = REWOUND in turn.actions if turn.role == "user" else is_rewound
        if is_rewound:
            continue
        is_reason = previous and previous.role != "user" and any(a.startswith("refused: ") for a in previous.actions)
        yield turn, turn.role == "user" and not (is_reason or is_short_reply(turn.text))
        previous = turn


class Exchange(NamedTuple):
    """A person's message, and all that was said and done in answer."""

    turns: list[Turn]
    is_request: bool  # otherwise it goes on from the file before

    def answers(self) -> list[Turn]:
        """The agent's last words before each time that a person spoke again, and at the end."""
        runs = groupby((turn for turn in self.turns if turn.text), lambda turn: turn.role == "user")
        return [list(run)[-1] for by_user, run in runs if not by_user]


def exchanges(turns: list[Turn]) -> list[Exchange]:
    """The turns of one file that were not taken back, by exchange."""
    found: list[Exchange] = []
    for turn, is_request in standing_turns([turn for turn in turns if turn.text or turn.actions]):
        if not found or (is_request and len(found) < MOST_EXCHANGES):
            found.append(Exchange([], is_request))
        found[-1].turns.append(turn)
    return found


def is_short_reply(text: str) -> bool:
    # In UTF-8 a Korean or Chinese character weighs three, which is about what it says.
    is_short = len(text[:_REPLY_BYTES].encode(errors="replace")) < _REPLY_BYTES and len(text.split()) <= 2
    return is_short and not text.startswith("/")


def has_topic(request: str) -> bool:
    """Whether a request says what a conversation is for, as a greeting or "go on" does not."""
    return not (is_short_reply(request) or tokens.is_small_talk(tokens.content_terms(request[:200])))


def purpose(turns: list[Turn]) -> str:
    """What a conversation set out to do: its first request with a topic, or failing that the user's first words."""
    said = [turn.text for turn, _ in standing_turns(turns) if turn.role == "user" and turn.text]
    return next(filter(has_topic, said[:5]), "".join(said[:1]))


def with_rewound(text: str, since: int, until: int) -> str:
    """A file's text, with a line under each of the user's turns in that period that says that it was taken back."""
    pieces = re.split(r"(?m)^(?=### .*<!-- turn:)", text)
    for at, piece in enumerate(pieces):
        comment = _COMMENT.search(piece.partition("\n")[0])
        when = times.read(comment[4], UTC) if comment and comment[2] == "user" else None
        if when and since <= when.start < until and f"\n- {REWOUND}" not in piece:
            said = piece.rstrip("\r\n")
            pieces[at] = f"{said}\n\n- {REWOUND}{piece[len(said) :]}"
    return "".join(pieces)


def without_errors(text: str) -> str:
    return re.sub(rf"(?m)^- {ERROR}.*\n?", "", text)


def first_new(stored: list[Turn], given: list[Turn]) -> int:
    """Where the new turns start in `given`, by content. "Yes" can be said twice, so only runs of turns count."""
    if not all(any(turn.timed for turn in side) for side in (stored, given)):
        stored, given = ([turn._replace(timed=False) for turn in side] for side in (stored, given))
    old = [turn.content for turn in stored]
    new = [turn.content for turn in given]
    shared_start = next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    if shared_start in (len(old), len(new)):
        return shared_start
    # After a compaction or a resume, the stored end stands somewhere in what is given.
    best_run, best_end = 0, 0
    for end in [at + 1 for at, content in enumerate(new) if content == old[-1]][:200]:
        run = next((n for n in range(min(end, len(old))) if new[end - 1 - n] != old[-1 - n]), min(end, len(old)))
        # One turn in common is chance, unless it opens the list or is long enough to be unmistakable.
        if run > best_run and (run > 1 or end == 1 or len(stored[-1].text) > 40):
            best_run, best_end = run, end
    within = len(new) > 1 and any(old[at : at + len(new)] == new for at, content in enumerate(old) if content == new[0])
    return len(new) if within else max(best_end, shared_start)
