"""Conversations, kept as episodes. One is known by its id and scope, and a long one has several parts."""

from typing import NamedTuple

from memkraft import core
from memkraft.core import Transaction, Workspace, forgotten, resolve
from memkraft.core.gate import LIVE_STATES, Gate
from memkraft.errors import NotFoundError, quoted
from memkraft.index.rows import Filter, Role, Row
from memkraft.markdown import frontmatter, names
from memkraft.markdown.document import Document
from memkraft.results import AddedEpisode, Episode, EpisodeSummary
from memkraft.talk import format as episode, recall
from memkraft.text import times

# A part is written and indexed again for each new turn, so it is kept small. It ends before a request where it can.
PART_CHARS = 40_000
_LONGEST_PART_CHARS = 64_000


class Conversation(NamedTuple):
    """One that is being added to."""

    id: str
    scope: str | None
    source: str | None
    parts: list[Row]  # its files so far, tombstones included


def _parts(space: Workspace, episode_id: str) -> list[Row]:
    """The files of the conversations with that id, in any scope, tombstones included."""
    rows = [row for _, _, row in space.query(lambda snapshot: snapshot.keyed([episode_id], Role.EPISODE))]
    return sorted(rows, key=lambda row: (row.details["part"], row.path))


def turns_of(space: Workspace, row: Row) -> list[episode.Turn]:
    parsed = frontmatter.parse((space.document(row.path) or Document()).text)
    return episode.parse(parsed.body, parsed.body_line + 1)


def opened(tx: Transaction, episode_id: object, scope: object, source: object) -> Conversation:
    """The conversation that a caller wants to add to, if the caller may."""
    name, own_scope = tx.guard.name("episode_id", episode_id), tx.guard.scope(scope)
    tx.rights.check_write(own_scope, "An episode", "scope")
    own_parts = [row for row in _parts(tx.space, name) if row.scope == own_scope]
    return Conversation(name, own_scope, tx.guard.optional("source", source, 4096), own_parts)


def stored_scope(space: Workspace, episode_id: str) -> str | None:
    """The scope that a conversation was first captured in."""
    return next((row.scope for row in _parts(space, episode_id) if row.kind == "episode"), None)


def is_gone(space: Workspace, episode_id: str) -> bool:
    """Whether it was forgotten, or is retracted. Nothing more of it is captured then."""
    kinds: dict[str | None, set[str]] = {}
    for row in _parts(space, episode_id):
        kinds.setdefault(row.scope, set()).add(row.kind)
    return {"tombstone"} in kinds.values() or bool(not kinds and forgotten.of(space).when("talk", episode_id))


def append(tx: Transaction, conversation: Conversation, turns: list[episode.Turn], *, private: bool) -> AddedEpisode:
    """Add turns to a conversation. Only a `private` one, which stays out of git, keeps error lines."""
    new = list({turn.key: turn for turn in turns}.values())
    if not (private and tx.space.store.config.capture_errors):
        new = [turn._replace(actions=tuple(a for a in turn.actions if not a.startswith(episode.ERROR))) for turn in new]
    written = _write(tx, conversation, [turn for turn in new if turn.text or turn.actions], private)
    live = [row for row in conversation.parts if row.kind == "episode"]
    return {
        "episode_id": conversation.id,
        "files": list(dict.fromkeys([*(row.path for row in live), *written])),
        "added": len(new),
        "turns": len(new) + sum(row.details["turns"] for row in live),
        "redacted": tx.guard.redacted(),
    }


def _write(tx: Transaction, conversation: Conversation, turns: list[episode.Turn], private: bool) -> list[str]:
    """Fill the last part, then start further ones. Returns the paths written."""
    if not turns:
        return []
    name, scope, source, parts = conversation
    zone, part = tx.space.zone, parts[-1].details["part"] if parts else 0
    pieces: dict[str, list[str]] = {}
    path, size, previous = "", PART_CHARS, None
    if parts and parts[-1].kind == "episode" and names.is_private(parts[-1].path) == private:
        path, previous = parts[-1].path, next(reversed(turns_of(tx.space, parts[-1])), None)
        size = len(tx.existing(path).raw)
    for turn in turns:
        room = PART_CHARS if turn.role == "user" else _LONGEST_PART_CHARS
        if not path or (size + len(turn.text) > room and size >= PART_CHARS // 4):
            part, previous = part + 1, None
            while tx.space.exists(path := episode.path(scope, name, part, private=private)):
                part += 1
            head = {"episode": name, "scope": scope, "source": source, "date": times.day_of(turn.at, zone)}
            given = head | {"part": part if part > 1 else None}
            pieces[path], size = [frontmatter.block({key: value for key, value in given.items() if value})], 0
        pieces.setdefault(path, []).append(episode.write(turn, previous, zone))
        size, previous = size + len(pieces[path][-1]), turn
    for path, added in pieces.items():
        tx.edit.write(path, (tx.edit.document(path) or Document()).append("".join(added)))
    return list(pieces)


def share(tx: Transaction, episode_id: str, scope: str) -> int:
    """Let git have the parts that were captured privately, without their error lines. Returns how many there were."""
    parts = _parts(tx.space, episode_id)
    private = [row for row in parts if row.kind == "episode" and row.scope == scope and names.is_private(row.path)]
    for row in private:
        if not tx.space.exists(shared := row.path.removesuffix(names.PRIVATE_EPISODE) + names.SHARED_EPISODE):
            document = tx.existing(row.path)
            tx.edit.move(row.path, shared)
            tx.edit.write(shared, document.with_raw(episode.without_errors(document.raw)))
    return len(private)


def _summary(parts: list[Row]) -> EpisodeSummary:
    first = parts[0].details
    return {
        "episode_id": first["id"],
        "scope": parts[0].scope,
        "source": first.get("source"),
        "title": first.get("title", ""),
        "files": [row.path for row in parts],
        "turns": sum(row.details["turns"] for row in parts),
        "started_at": times.stamp(first["started"]),
        "updated_at": times.stamp(max(row.created for row in parts)),
    }


def read(space: Workspace, episode_id: str, scopes: tuple[str, ...]) -> Episode:
    def query(gate: Gate) -> list[Row]:
        row = gate.row(episode_id)  # a hit gives the file
        if not (row and row.kind == "episode"):
            row = (target := resolve.conversation(gate, episode_id)) and target.row
        return resolve.parts(gate, row) if row else []

    if not (parts := core.gate.read(space, query, scopes)):
        raise NotFoundError(f"There is no episode {quoted(episode_id)}; list the episodes to find its id.")
    turns = [turn for row in parts for turn in turns_of(space, row)]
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
    """The conversations, the one last added to first."""
    found = core.gate.read(space, lambda gate: recall.threads.newest(gate, wanted, limit), wanted.scopes, LIVE_STATES)
    return list(map(_summary, found))
