"""Conversations, kept as episodes. One is known by its id and scope, and a long one has several parts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from memkraft import limits
from memkraft.errors import NotFoundError, quoted
from memkraft.formats import episode, frontmatter, messages, names, times
from memkraft.formats.document import Document
from memkraft.formats.episode import Turn
from memkraft.index.rows import Filter, Role, Row
from memkraft.services import core, talk
from memkraft.services.core import forgotten, resolve
from memkraft.services.core.forgotten import Forgotten
from memkraft.services.core.gate import LIVE_STATES, Gate
from memkraft.services.core.resolve import Lookup
from memkraft.services.core.transaction import Transaction
from memkraft.services.core.workspace import Workspace

if TYPE_CHECKING:
    from memkraft.results import AddedEpisode, Episode, EpisodeSummary

# A part is written and indexed again for each new turn, so it is kept small. It ends before a request where it can.
PART_CHARS = 40_000
_LONGEST_PART_CHARS = 64_000
_ACTION_CHARS = 240
_CAPTURED_ACTION_CHARS = 500
_SPEAKER_CHARS = 60
# An id this long is unique by itself. A shorter one, such as "1", is unique only within its conversation.
_UNIQUE_ID_CHARS = 16
_KEY_CHARS = 20
# A shorter prompt, such as "run the tests", is typed again and again, so its answer may be yet to come.
_EVERYDAY_PROMPT_CHARS = 20
# An edited turn is looked for among so many of those given, and only so far from the conversation's end.
_WINDOW_TURNS = 200


def _parts(index: Lookup, episode_id: str) -> list[Row]:
    """Tombstones included."""
    rows = [row for _, _, row in index.keyed([episode_id], Role.EPISODE)]
    return sorted(rows, key=lambda row: (row.details["part"], row.path))


def _turns_of(space: Workspace, row: Row) -> list[Turn]:
    parsed = frontmatter.parse((space.document(row.path) or Document()).text)
    return episode.parse(parsed.body, parsed.body_line + 1)


class _Given(NamedTuple):
    turn: Turn  # its key is empty if the message has no id
    earlier_keys: list[str]  # that release 0.2.0 may have stored it under


def _instant(tx: Transaction, at: object) -> int | None:
    if isinstance(at, int | float) and not isinstance(at, bool) and 0 < at < messages.MOST_SECONDS:
        at = times.stamp(int(at * times.SECOND))
    when = times.argument("at", at, tx.space.zone)
    return when.start if when else None


def _given(
    tx: Transaction, message: messages.Message, home: tuple[str, str], former: list[str], previous: int, captured: bool
) -> _Given:
    """`home` is the episode's folded scope and its id, and `former` the names that the scope once had."""
    at = _instant(tx, message.at)
    text = episode.normalised(tx.guard.talk(message.text))
    if (over := len(text) - limits.VALUE_CHARS) > 0:
        text = f"{text[: limits.VALUE_CHARS].rstrip()}\n[{over:,} more characters left out]"
        tx.warn(f"A turn of {quoted(home[1])} was cut to {limits.VALUE_CHARS:,} characters.")
    length = _CAPTURED_ACTION_CHARS if captured else _ACTION_CHARS
    actions = tuple(dict.fromkeys(episode.one_line(tx.guard.talk(action), length) for action in message.actions))
    role = re.sub(r"[^\w]+", "_", message.role)[:20] or "user"
    speaker = episode.one_line(tx.guard.talk(message.speaker), _SPEAKER_CHARS).lstrip("# ") or role
    if speaker.lower() != role and speaker.lower() in ("user", "assistant", *episode.VERBS):  # it would pose as those
        speaker = role
    turn = Turn("", role, speaker, text, actions, previous if at is None else at, at is not None)
    if not message.id:
        return _Given(turn, [])
    # A fork repeats its parent's messages under their ids, so those are known throughout the scope.
    owner = "" if at or len(message.id) >= _UNIQUE_ID_CHARS else home[1]
    lasting = tuple(action for action in actions if not action.startswith((episode.ERROR, "branch: ")))
    owners = {owner, "" if captured else home[1]}
    earlier = [repr((scope, name, message.id, text, lasting)) for scope in (home[0], *former) for name in owners]
    key = names.digest(repr((owner, message.id, text, lasting)), _KEY_CHARS)
    return _Given(turn._replace(key=key), [names.digest(one, episode.EARLIER_KEY_CHARS) for one in earlier])


def _lined_up(stored: list[Turn], given: list[Turn], home: tuple[str, str], former: list[str]) -> list[Turn]:
    """The turns that follow those stored, where not all have ids. A stored turn may have been edited by hand."""

    def key_at(place: int, turn: Turn, scope: str = home[0]) -> str:
        return names.digest(repr(((scope, home[1]), place, turn.content)), episode.EARLIER_KEY_CHARS)

    scopes = [home[0], *former]
    places = {turn.key or key_at(place, turn, scope): place for place, turn in enumerate(given) for scope in scopes}

    def as_first_stored(place: int, turn: Turn) -> Turn:
        """The turn before any edit by hand. `given` may be only the last turns, so their places may differ."""
        if turn.key in places:
            return given[places[turn.key]]
        if place < len(stored) - _WINDOW_TURNS or any(key_at(place, turn, one) == turn.key for one in scopes):
            return turn
        return next(
            (one for one in given[:_WINDOW_TURNS] for scope in scopes if key_at(place, one, scope) == turn.key), turn
        )

    start = episode.first_new([as_first_stored(place, turn) for place, turn in enumerate(stored)], given)
    last_known = max((places[turn.key] for turn in stored if turn.key in places), default=-1)
    if last_known >= len(stored):  # turns before it were deleted
        start = max(start, last_known + 1)
    fresh = enumerate(given[start:], max(len(stored), start))
    return [turn._replace(key=turn.key or key_at(place, turn)) for place, turn in fresh]


def _new_turns(
    tx: Transaction, given: list[_Given], home: tuple[str, str], former: list[str], parts: list[Row], captured: bool
) -> list[Turn]:
    """Messages with ids are known by them. The others are lined up with the stored turns."""
    keys = [key for one in given for key in (one.turn.key, *one.earlier_keys)]
    found = tx.space.query(lambda snapshot: snapshot.keyed(keys, Role.TURN))
    # What was retracted or forgotten stays so in every scope.
    known = {key for _, key, row in found if (row.scope or "") == home[0] or (captured and row.kind == "tombstone")}
    known.update(filter(forgotten.of(tx.space).has_key, keys))
    old = [at for at, one in enumerate(given) if not known.isdisjoint([one.turn.key, *one.earlier_keys])]
    turns = [one.turn for one in given]
    if captured:
        # A transcript only grows. What is missing before a stored turn was deleted, or left out by an earlier release.
        covered = max((row.details.get("earlier_until", 0) for row in parts), default=0)
        turns = [turn for turn in turns[max(old, default=-1) + 1 :] if not turn.timed or turn.at > covered]
    elif not all(turn.key for turn in turns):
        turns = _lined_up([turn for row in parts for turn in _turns_of(tx.space, row)], turns, home, former)
    stored = {given[at].turn.key for at in old}
    return list({turn.key: turn for turn in turns if turn.key not in stored}.values())


def _retracted_words(space: Workspace) -> set[str]:
    """The digests of what was said in retracted conversations. Each of their files is read once."""
    known: dict[tuple[str, int], set[str]] = space.kept("retracted talk", dict)
    rows = [
        row for row in space.query(lambda snapshot: snapshot.files(Filter(("tombstone",)))) if "part" in row.details
    ]
    for row in (row for row in rows if (row.path, row.modified) not in known):
        known[row.path, row.modified] = forgotten.of_part(_turns_of(space, row), row.details["part"])
    return set().union(*(known[row.path, row.modified] for row in rows))


def _without_copies(turns: list[Turn], gone: Forgotten, retracted: set[str], captured: bool) -> list[Turn]:
    """Of a new conversation. It may be a fork that gives its parent's turns new ids and times."""

    def is_known(digests: Iterable[str]) -> bool:
        return any(one in gone.turns or one in retracted for one in digests)

    if len(turns) > 1 and all(is_known(gone.words_of(turn)) for turn in turns[:2]):
        return [turn for turn in turns if not is_known(gone.words_of(turn))]
    # One turn in common is chance, unless the parent had no other and it goes unanswered here too.
    is_unanswered = turns[1].role == "user" if turns[1:] else len(turns[0].text) >= _EVERYDAY_PROMPT_CHARS
    was_only_turn = is_known(map(forgotten.as_only_turn, gone.words_of(turns[0])))
    return turns[1:] if captured and is_unanswered and was_only_turn else turns


def _without_gone(
    tx: Transaction, turns: list[Turn], home: tuple[str, str], former: list[str], parts: list[Row], captured: bool
) -> list[Turn]:
    """Less what was forgotten or retracted."""
    gone = forgotten.of(tx.space)
    is_new = bool(turns) and not parts
    retracted = _retracted_words(tx.space) if captured and is_new else set()
    if not (gone.latest or retracted):
        return turns
    scopes = [home[0], *former] if captured else []
    until = max([gone.when("talk", home[1], home[0]), *map(gone.until, scopes)])
    return [
        turn._replace(
            speaker=gone.scrubbed(turn.speaker), text=gone.scrubbed(turn.text), actions=gone.scrubbed(turn.actions)
        )
        for turn in (_without_copies(turns, gone, retracted, captured) if is_new else turns)
        if not (gone.has_key(turn.key) or (turn.timed and turn.at <= until))
    ]


def stored_scope(space: Workspace, episode_id: str) -> str | None:
    """The scope that a conversation was first captured in."""
    rows = space.query(lambda snapshot: _parts(snapshot, episode_id))
    return next((row.details.get("scope") for row in rows if row.kind == "episode"), None)


def is_gone(space: Workspace, episode_id: str) -> bool:
    """Whether it was forgotten, or is retracted. Nothing more of it is captured then."""
    kinds: dict[str | None, set[str]] = {}
    for row in space.query(lambda snapshot: _parts(snapshot, episode_id)):
        kinds.setdefault(row.scope, set()).add(row.kind)
    return {"tombstone"} in kinds.values() or bool(not kinds and forgotten.of(space).when("talk", episode_id))


def _without_templates(tx: Transaction, turns: list[Turn], scope: str) -> list[Turn]:
    """A client may expand a slash command in place, with no mark. Its text is kept the first time."""
    long_prompts = [turn for turn in turns if turn.role == "user" and len(turn.text) >= limits.LONG_PROMPT_CHARS]
    keys = [key for turn in long_prompts for key in map(episode.line_key, turn.text.split("\n")) if key]
    found = tx.space.query(lambda snapshot: snapshot.keyed(keys, Role.PROMPT_LINE)) if keys else []
    seen = {key for _, key, row in found if (row.scope or "") == scope and row.kind == "episode"}
    shortened = {}
    for turn in long_prompts:
        lines = turn.text.split("\n")
        own = [line for line in lines if episode.line_key(line) not in seen]
        repeated = len(turn.text) - len("\n".join(own))
        if repeated > max(limits.LONG_PROMPT_CHARS, len(turn.text) * 0.6):
            notice = f"[{len(lines) - len(own)} lines left out, as an earlier prompt has them]"
            shortened[turn.key] = re.sub(r"\n{3,}", "\n\n", "\n".join([*own, notice])).strip()
        seen.update(filter(None, map(episode.line_key, lines)))
    return [turn._replace(text=shortened.get(turn.key, turn.text)) for turn in turns]


def add(
    tx: Transaction, episode_id: object, given: object, scope: object, source: object, *, private: bool = False
) -> AddedEpisode:
    """`private` keeps the new turns out of git."""
    name = tx.guard.name("episode_id", episode_id)
    own_scope = tx.guard.scope(scope)
    tx.rights.check_write(own_scope, "An episode", "scope")
    listed = given.get("messages") if isinstance(given, Mapping) else given
    if not isinstance(listed, Sequence) or isinstance(listed, str | bytes):
        raise limits.refusal("messages", f"cannot be {quoted(given)}; pass a list of dicts with role and content.")
    home = (names.fold(own_scope or ""), name)
    read = [messages.read(item, at) for at, item in enumerate(listed)]
    if unread := [at for at, item in enumerate(listed) if not read[at] and messages.is_unreadable(item)]:
        places = ", ".join(map(str, unread[:10]))
        tx.warn(f"Left out the messages at index {places}, which have no text in content or parts.")
    captured = all(item.get("captured") for item in listed)
    turns: list[_Given] = []
    former = core.projects.former_names(tx.space, home[0])
    for message in filter(None, read):
        one = _given(tx, message, home, former, turns[-1].turn.at if turns else tx.space.clock(), captured)
        turns += [one] if one.turn.text or one.turn.actions else []
    parts = [row for row in tx.space.query(lambda snapshot: _parts(snapshot, name)) if (row.scope or "") == home[0]]
    is_wanted = turns and not (captured and is_gone(tx.space, name))
    new: list[Turn] = []
    if is_wanted:
        new = _without_gone(tx, _new_turns(tx, turns, home, former, parts, captured), home, former, parts, captured)
    if captured and not any(item.get("takes_back") for item in listed):  # a prompt may repeat the one it replaces
        new = _without_templates(tx, new, home[0])
    if not (private and tx.space.store.config.capture_errors):
        new = [turn._replace(actions=tuple(a for a in turn.actions if not a.startswith(episode.ERROR))) for turn in new]
    properties = {"episode": name, "scope": own_scope, "source": tx.guard.optional("source", source, 4096)}
    written = _append(tx, [turn for turn in new if turn.text or turn.actions], parts, properties, private)
    files = list(dict.fromkeys([*(row.path for row in parts if row.kind == "episode"), *written]))
    for item in (item for item in listed if new and captured and item.get("takes_back")):
        _mark_rewound(tx, files, _instant(tx, item["takes_back"]) or 0, _instant(tx, item["at"]) or 0)
    return {
        "episode_id": name,
        "files": files,
        "added": len(new),
        "turns": len(new) + sum(row.details["turns"] for row in parts if row.kind == "episode"),
        "redacted": tx.guard.redacted(),
    }


def _mark_rewound(tx: Transaction, files: list[str], since: int, until: int) -> None:
    for path in files:
        document = tx.existing(path)
        if (marked := episode.with_rewound(document.text, since, until)) != document.text:
            tx.edit.write(path, document.with_raw(document.native(marked)))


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
        room = PART_CHARS if turn.role == "user" else _LONGEST_PART_CHARS
        if not path or (size + len(turn.text) > room and size >= PART_CHARS // 4):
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
    """Let git have the parts that were captured privately, without their error lines. Returns how many there were."""
    parts = tx.space.query(lambda snapshot: _parts(snapshot, episode_id))
    private = [
        row for row in parts if row.kind == "episode" and row.scope == names.fold(scope) and names.is_private(row.path)
    ]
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
        row = gate.row(episode_id)  # a hit gives the file
        if not (row and row.kind == "episode"):
            row = (target := resolve.conversation(gate, episode_id)) and target.row
        return resolve.parts(gate, row) if row else []

    if not (parts := core.gate.read(space, query, scopes)):
        raise NotFoundError(f"There is no episode {quoted(episode_id)}; list the episodes to find its id.")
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
    found = core.gate.read(space, lambda gate: talk.threads.newest(gate, wanted, limit), wanted.scopes, LIVE_STATES)
    return list(map(_summary, found))
