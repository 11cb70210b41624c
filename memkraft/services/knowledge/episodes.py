"""Conversations, kept as episodes. One is known by its id and scope, and a long one has several parts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from memkraft import limits
from memkraft.errors import InvalidInputError, NotFoundError, quoted
from memkraft.formats import episode, frontmatter, messages, names, times
from memkraft.formats.document import Document
from memkraft.formats.episode import Turn
from memkraft.index.rows import Filter, Order, Role, Row
from memkraft.services import core
from memkraft.services.core.gate import LIVE_STATES, Gate
from memkraft.services.core.resolve import Lookup
from memkraft.services.core.transaction import Transaction
from memkraft.services.core.workspace import Workspace

if TYPE_CHECKING:
    from memkraft.results import AddedEpisode, Episode, EpisodeSummary

# A part is written and indexed again for each new turn, so it is kept small.
PART_CHARS = 48_000
_ACTION_CHARS, _SPEAKER_CHARS = 240, 60
# An id this long is unique by itself. A shorter one, such as "1", is unique only within its conversation.
_UNIQUE_ID_CHARS = 16


def _parts(index: Lookup, episode_id: str) -> list[Row]:
    """Tombstones included."""
    rows = [row for _, _, row in index.keyed([episode_id], Role.EPISODE)]
    return sorted(rows, key=lambda row: (row.details["part"], row.path))


def _turns_of(space: Workspace, row: Row) -> list[Turn]:
    parsed = frontmatter.parse((space.document(row.path) or Document()).text)
    return episode.parse(parsed.body, parsed.body_line + 1)


def _turn(tx: Transaction, message: messages.Message, episode_id: str, scope: str, previous: int | None) -> Turn:
    """Its key is empty if the message has no id."""
    at = message.at
    if isinstance(at, int | float) and not isinstance(at, bool) and 0 < at < 1e11:
        at = times.stamp(int(at * times.SECOND))
    when = times.argument("at", at, tx.space.zone)
    text = episode.normalised(tx.guard.talk(message.text))
    if (over := len(text) - limits.VALUE_CHARS) > 0:
        text = f"{text[: limits.VALUE_CHARS].rstrip()}\n[{over:,} more characters left out]"
        tx.warn(f"A turn of {quoted(episode_id)} was cut to {limits.VALUE_CHARS:,} characters.")
    actions = tuple(dict.fromkeys(episode.one_line(tx.guard.talk(action), _ACTION_CHARS) for action in message.actions))
    role = re.sub(r"[^\w]+", "_", message.role)[:20] or "user"
    speaker = episode.one_line(tx.guard.talk(message.speaker), _SPEAKER_CHARS).lstrip("# ") or role
    key = ""
    if message.id:
        # A fork repeats its parent's messages under their ids, so those are known throughout the scope.
        home = "" if when or len(message.id) >= _UNIQUE_ID_CHARS else episode_id
        key = names.digest(repr((scope, home, message.id, text, actions)), 16)
    return Turn(key, role, speaker, text, actions, when.start if when else previous or tx.space.clock(), bool(when))


def _new_turns(tx: Transaction, given: list[Turn], home: object, parts: list[Row]) -> list[Turn]:
    """Messages with ids are known by them. The others are lined up with the stored turns."""
    if not all(turn.key for turn in given):
        stored = [turn for row in parts for turn in _turns_of(tx.space, row)]
        fresh = enumerate(given[episode.first_new(stored, given) :], len(stored))
        given = [turn._replace(key=turn.key or names.digest(repr((home, at, turn.content)), 16)) for at, turn in fresh]
    known = tx.space.query(
        lambda snapshot: {key for _, key, _ in snapshot.keyed([turn.key for turn in given], Role.TURN)}
    )
    return list({turn.key: turn for turn in given if turn.key not in known}.values())


def add(
    tx: Transaction, episode_id: object, given: object, scope: object, source: object, *, private: bool = False
) -> AddedEpisode:
    """`private` keeps the new turns out of git."""
    name, own_scope = tx.guard.name("episode_id", episode_id), tx.guard.scope(scope)
    tx.rights.check_write(own_scope, "An episode", "scope")
    if not isinstance(given, Sequence) or isinstance(given, str | bytes):
        raise limits.refusal("messages", f"cannot be {quoted(given)}; pass a list of dicts with role and content.")
    folded, turns = names.fold(own_scope or ""), list[Turn]()
    for message in filter(None, (messages.read(item, at) for at, item in enumerate(given))):
        if (turn := _turn(tx, message, name, folded, turns[-1].at if turns else None)).text or turn.actions:
            turns.append(turn)
    parts = [row for row in tx.space.query(lambda snapshot: _parts(snapshot, name)) if (row.scope or "") == folded]
    new = _new_turns(tx, turns, (folded, name), parts) if turns else []
    properties = {"episode": name, "scope": own_scope, "source": tx.guard.optional("source", source, 4096)}
    written = _append(tx, new, parts, properties, private)
    live = [row.path for row in parts if row.kind == "episode"]
    return {
        "episode_id": name,
        "files": list(dict.fromkeys([*live, *written])),
        "added": len(new),
        "turns": len(new) + sum(row.details["turns"] for row in parts if row.kind == "episode"),
        "redacted": tx.guard.redacted(),
    }


def _append(
    tx: Transaction, turns: list[Turn], parts: list[Row], properties: dict[str, str | None], private: bool
) -> list[str]:
    """Fill the last part, then start further ones. Returns the paths written."""
    if not turns:
        return []
    zone, part = tx.space.zone, parts[-1].details["part"] if parts else 0
    pieces: dict[str, list[str]] = {}
    path, size, previous = "", PART_CHARS, None
    if parts and parts[-1].kind == "episode" and names.is_private(parts[-1].path) == private:
        path, previous = parts[-1].path, next(reversed(_turns_of(tx.space, parts[-1])), None)
        size = len(tx.existing(path).raw)
    for turn in turns:
        if not path or (size + len(turn.text) > PART_CHARS and size >= PART_CHARS // 4):
            part, previous = part + 1, None
            while tx.space.exists(
                path := episode.path(properties["scope"], str(properties["episode"]), part, private=private)
            ):
                part += 1
            head = properties | {"date": times.day_of(turn.at, zone), "part": part if part > 1 else None}
            pieces[path], size = [frontmatter.block({key: value for key, value in head.items() if value})], 0
        pieces.setdefault(path, []).append(episode.write(turn, previous, zone))
        size, previous = size + len(pieces[path][-1]), turn
    for path, added in pieces.items():
        tx.edit.write(path, (tx.edit.document(path) or Document()).append("".join(added)))
    return list(pieces)


def share(tx: Transaction, episode_id: str, scope: str) -> int:
    """Let git have the parts that were captured privately. Returns how many there were."""
    parts = tx.space.query(lambda snapshot: _parts(snapshot, episode_id))
    private = [
        row for row in parts if row.kind == "episode" and row.scope == names.fold(scope) and names.is_private(row.path)
    ]
    for row in private:
        if not tx.space.exists(shared := row.path.removesuffix(names.PRIVATE_EPISODE) + names.SHARED_EPISODE):
            tx.edit.move(row.path, shared)
    return len(private)


def _summary(parts: list[Row]) -> EpisodeSummary:
    first = parts[0].details
    return {
        "episode_id": first["id"],
        "scope": first.get("scope"),
        "source": first.get("source"),
        "title": first.get("title", ""),
        "files": [row.path for row in parts],
        "turns": sum(row.details["turns"] for row in parts),
        "started_at": times.stamp(first["started"]),
        "updated_at": times.stamp(max(row.created for row in parts)),
    }


def read(space: Workspace, episode_id: str, scopes: tuple[str, ...]) -> Episode:
    def query(gate: Gate) -> list[Row]:
        by_file = gate.row(episode_id)  # a hit gives the file
        rows = _parts(gate, by_file.details["id"] if by_file and by_file.kind == "episode" else episode_id)
        return [row for row in rows if row.kind == "episode" and (not by_file or row.scope == by_file.scope)]

    if not (parts := core.gate.read(space, query, scopes)):
        raise NotFoundError(f"There is no episode {quoted(episode_id)}; list the episodes to find its id.")
    if len(found_in := {row.details.get("scope", "*") for row in parts}) > 1 and len({row.scope for row in parts}) > 1:
        raise InvalidInputError(
            f"{quoted(episode_id)} is an episode in {', '.join(sorted(found_in))}; name the scope.", code="ambiguous"
        )
    turns = [turn for row in parts for turn in _turns_of(space, row)]
    return {
        **_summary(parts),
        "messages": [
            {
                "role": turn.role,
                "name": turn.speaker,
                "content": turn.text,
                "actions": list(turn.actions),
                "at": times.stamp(turn.at),
            }
            for turn in turns
        ],
    }


def listing(space: Workspace, wanted: Filter, limit: int) -> list[EpisodeSummary]:
    """The one last added to comes first."""
    return list(
        map(_summary, core.gate.read(space, lambda gate: newest(gate, wanted, limit), wanted.scopes, LIVE_STATES))
    )


def newest(gate: Gate, wanted: Filter, limit: int) -> list[list[Row]]:
    """The parts of each conversation."""
    found: dict[tuple[str, str | None], list[Row]] = {}
    wanted = wanted._replace(kinds=("episode",))
    while len(found) < limit and (page := gate.rows(wanted, Order.NEWEST, min(limit * 2, 200))):
        for name, scope in ((row.details["id"], row.scope) for row in page):
            if len(found) < limit and (name, scope) not in found:
                found[name, scope] = [row for row in _parts(gate, name) if (row.kind, row.scope) == ("episode", scope)]
        wanted = wanted._replace(older_than=(page[-1].created, page[-1].path))
    return list(found.values())
