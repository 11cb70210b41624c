"""The talk that no model has read, in pieces of one call each: a channel's days in batches, and the rest as digests."""

from collections.abc import Iterator
from typing import NamedTuple

from memkraft.core import Gate, Workspace
from memkraft.index.rows import CHAT, Filter, Row
from memkraft.talk import episodes, format as episode
from memkraft.text import render

# In quarter tokens. A chat is dense with facts, and a model must answer for all of them in one reply.
_CHAT_ROOM, _DIGEST_ROOM = 14_000, 48_000
_LINE_COST = 20
_WORDS_CHARS, _REQUEST_CHARS, _ANSWER_CHARS, _ACTION_CHARS = 4000, 800, 300, 160
_COMMANDS_AFTER_A_FAILURE = 2

Parts = list[Row]  # the files of one conversation, in order


class Line(NamedTuple):
    """What the model sees of a turn's words, or one of its actions."""

    turn: episode.Turn
    text: str
    is_action: bool
    parts: Parts  # of its conversation

    @property
    def is_evidence(self) -> bool:
        """Whether it is a person's own words or a command's recorded outcome, and not only what an agent said."""
        return self.is_action or self.turn.role == "user"


class Piece(NamedTuple):
    scope: str | None
    lines: list[Line]
    progress: dict[str, range]  # by file, the numbers of its turns that this piece covers


def turns_unread(parts: Parts) -> int:
    return sum(max(row.details["turns"] - row.details.get("learned", 0), 0) for row in parts)


def unread(gate: Gate) -> list[Parts]:
    """The conversations with unread turns that the caller may learn from, oldest first. Outside text is left out."""
    rows = [row for row in gate.rows(Filter(("episode",))) if not row.trust and gate.space.rights.may_write(row.scope)]
    found: dict[tuple[str | None, str], Parts] = {}
    for row in sorted(rows, key=lambda row: (row.details["part"], row.path)):
        found.setdefault((row.scope, row.details["id"]), []).append(row)
    return sorted(filter(turns_unread, found.values()), key=lambda parts: (parts[0].details["started"], parts[0].path))


def _both_ends(text: str, length: int) -> str:
    """People type above or below what they paste."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length * 3 // 4]} […] {text[-length // 4 :]}"


def _digest(turns: list[episode.Turn], parts: Parts) -> dict[str, list[Line]]:
    """By a turn's key, its lines: people's words, what failed and what followed, and the start of each answer."""
    found: dict[str, list[Line]] = {}
    is_work = any(turn.actions for turn in turns)
    seen: set[str] = set()
    for exchange in episode.exchanges(turns):
        answers = exchange.answers()
        after_failure = 0
        for turn in exchange.turns:
            own = found[turn.key] = []
            if turn.role == "user" and turn.text:
                own.append(Line(turn, _both_ends(turn.text, _REQUEST_CHARS if is_work else _WORDS_CHARS), False, parts))
            elif turn.text and (turn in answers or not is_work):
                own.append(Line(turn, episode.one_line(turn.text, _ANSWER_CHARS), False, parts))
            for action in turn.actions:
                verb = action.partition(": ")[0]
                is_telling = verb in ("failed", "error output", "refused") or (verb == "ran" and after_failure > 0)
                if is_telling and action not in seen:
                    own.append(Line(turn, episode.one_line(action, _ACTION_CHARS), True, parts))
                    seen.add(action)
                after_failure = _COMMANDS_AFTER_A_FAILURE if verb == "failed" else after_failure - (verb == "ran")
    return found


def _pieces(space: Workspace, conversations: list[Parts], room: int) -> Iterator[Piece]:
    """Conversations of one scope, cut between turns wherever `room` is full."""
    piece, size = Piece(conversations[0][0].scope, [], {}), 0
    for parts in conversations:
        turns = [
            (row.path, number, turn)
            for row in parts
            for number, turn in enumerate(episodes.turns_of(space, row) if turns_unread([row]) else ())
            if number >= row.details.get("learned", 0)
        ]
        digest = _digest([turn for _, _, turn in turns], parts)
        for path, number, turn in turns:
            lines = digest.get(turn.key, [])
            cost = sum(render.cost(line.text) + _LINE_COST for line in lines)
            if size and size + cost > room:
                yield piece
                piece, size = Piece(piece.scope, [], {}), 0
            piece.lines.extend(lines)
            piece.progress[path] = range(piece.progress.get(path, range(number, 0)).start, number + 1)
            size += cost
    if piece.progress:
        yield piece


def of(space: Workspace, conversations: list[Parts], reach: dict[str | None, int]) -> list[Piece]:
    """Each piece has one audience's talk. `reach` is how many scopes each may read: groups go before their members."""
    chats: dict[str | None, list[Parts]] = {}
    found: list[Piece] = []
    for parts in conversations:
        if parts[0].category == CHAT:
            chats.setdefault(parts[0].scope, []).append(parts)
        else:
            found += _pieces(space, [parts], _DIGEST_ROOM)
    found += [piece for days in chats.values() for piece in _pieces(space, days, _CHAT_ROOM)]
    return sorted(found, key=lambda piece: reach[piece.scope])
