"""Storing a conversation that is given again and again: only its new turns are appended."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import dropwhile
from typing import Any, NamedTuple

from memkraft import limits
from memkraft.core import Transaction, Workspace, forgotten, migrations, scope_map
from memkraft.errors import MemKraftError, quoted
from memkraft.index.rows import Role
from memkraft.markdown import names
from memkraft.results import AddedEpisode
from memkraft.talk import episodes, format as episode, messages
from memkraft.talk.format import Turn
from memkraft.text import times
from memkraft.text.private import Values

_ACTION_CHARS = 240
_CAPTURED_ACTION_CHARS = 500
# An id this long is unique by itself. A shorter one, such as "1", is unique only within its conversation.
_UNIQUE_ID_CHARS = 16
# An edited turn is looked for among so many of those given, and only so far from the conversation's end.
_WINDOW_TURNS = 200
_KEPT_CONVERSATIONS = 32
# A call that stores this many turns indexes them too, or the next turn of a chat would wait for that.
_BULK_TURNS = 200


class _Given(NamedTuple):
    turn: Turn  # without a key
    id: str | None

    @property
    def has_unique_id(self) -> bool:
        return len(self.id or "") >= _UNIQUE_ID_CHARS

    def keyed(self, owner: str) -> Turn:
        """The turn, with the key that its id gives it. `owner` is its conversation, or "" for an id that is unique."""
        spelled = repr((owner, self.id, self.turn.text, self.turn.lasting_actions))
        return self.turn._replace(key=names.digest(spelled, episode.ID_KEY_CHARS) if self.id else "")

    def earlier_keys(self, conversation: str, scopes: list[str]) -> list[str]:
        said = (self.turn.text, self.turn.lasting_actions)
        return migrations.earlier_keys(self.id or "", said, conversation, scopes)


def _instant(tx: Transaction, at: object) -> int:
    when = messages.given_time("at", at, tx.space.zone)
    return when.start if when else 0


def _turn(tx: Transaction, message: messages.Message, previous: int, action_chars: int) -> Turn:
    """A message as it is stored: redacted, bounded, and with a speaker that cannot pose as another."""
    when = messages.given_time("at", message.at, tx.space.zone)
    text = episode.normalised(tx.guard.talk(message.text))
    if len(text) > limits.VALUE_CHARS:
        text = episode.cut(text, limits.VALUE_CHARS)
        tx.warn(f"A turn was cut to {limits.VALUE_CHARS:,} characters.")
    actions = tuple(dict.fromkeys(episode.one_line(tx.guard.talk(action), action_chars) for action in message.actions))
    role = re.sub(r"[^\w]+", "_", message.role)[:20] or "user"
    speaker = episode.plain_name(tx.guard.talk(message.speaker)) or role
    if speaker.lower() != role and speaker.lower() in ("user", "assistant", *episode.VERBS):
        speaker = role
    turn = Turn("", role, speaker, text, actions, previous, timed=False)
    return turn._replace(at=when.start, timed=True, zone=times.zone_of(when)) if when else turn


def _listed(given: object) -> Sequence[Any]:
    listed = given.get("messages") if isinstance(given, Mapping) else given
    if not isinstance(listed, Sequence) or isinstance(listed, str | bytes):
        raise limits.refusal("messages", f"cannot be {quoted(given)}; pass a list of dicts with role and content.")
    return listed


def _said(tx: Transaction, listed: Sequence[Any]) -> list[messages.Message]:
    values = Values()
    read = [messages.read(item, at, values) for at, item in enumerate(listed)]
    if unread := [at for at, item in enumerate(listed) if not read[at] and messages.is_unreadable(item)]:
        places = ", ".join(map(str, unread[:10]))
        tx.warn(f"Left out the messages at index {places}, which have no text in content or parts.")
    return list(filter(None, read))


def _read(tx: Transaction, said: list[messages.Message], action_chars: int, start: int = 0) -> list[_Given]:
    """The turns from `start` on. One without a time takes that of the one before it."""
    at = next((_instant(tx, message.at) for message in reversed(said[:start]) if message.at), tx.space.clock())
    found: list[_Given] = []
    for message in said[start:]:
        turn = _turn(tx, message, found[-1].turn.at if found else at, action_chars)
        found += [_Given(turn, message.id)] if turn.text or turn.actions else []
    return found


def _place_key(conversation: str, scope: str, place: int, turn: Turn) -> str:
    return names.digest(repr(((names.fold(scope), conversation), place, turn.content)), episode.PLACE_KEY_CHARS)


def _lined_up(stored: list[Turn], given: list[Turn], conversation: str, scopes: list[str]) -> list[Turn]:
    """The turns that follow those stored, where not all have ids. A stored turn may have been edited by hand.

    `scopes` are the conversation's scope, and then that scope's former names.
    """
    key_at = partial(_place_key, conversation)
    places = {turn.key or key_at(scope, place, turn): place for place, turn in enumerate(given) for scope in scopes}
    if any(turn.timed for turn in stored):  # the others may have been stored without the times that they have now
        pairs = enumerate(zip(stored, given, strict=False))
        places |= {old.key: place for place, (old, new) in pairs if old.content == new._replace(timed=False).content}

    def as_first_stored(place: int, turn: Turn) -> Turn:
        """The turn before any edit by hand. `given` may be only the last turns, so their places may differ."""
        if turn.key in places:
            return given[places[turn.key]]
        candidates = [turn, *given[:_WINDOW_TURNS]] if place >= len(stored) - _WINDOW_TURNS else []
        return next((one for one in candidates for scope in scopes if key_at(scope, place, one) == turn.key), turn)

    start = episode.first_new([as_first_stored(place, turn) for place, turn in enumerate(stored)], given)
    last_known = max((places[turn.key] for turn in stored if turn.key in places), default=-1)
    if last_known >= len(stored):  # turns before it were deleted
        start = max(start, last_known + 1)
    fresh = enumerate(given[start:], max(len(stored), start))
    return [turn._replace(key=turn.key or key_at(scopes[0], place, turn)) for place, turn in fresh]


def _scope_names(tx: Transaction, conversation: episodes.Conversation) -> list[str]:
    return [conversation.scope or "", *scope_map.former_names(tx.space, conversation.scope or "")]


def _may_lack_ids(tx: Transaction, conversation: episodes.Conversation, is_known: list[bool]) -> bool:
    """Whether given turns may be stored without their ids: as the last ones, or before one that is known."""
    has_gap = is_known != sorted(is_known, reverse=True)
    recent = slice(None) if has_gap else slice(-1, None)
    stored = (turn for row in conversation.parts[recent] for turn in episodes.turns_of(tx.space, row)[recent])
    return any(len(turn.key) == episode.PLACE_KEY_CHARS for turn in stored)


class _LastGiven:
    """The messages last given for a few conversations, so that only those after them need be redacted and keyed."""

    def __init__(self) -> None:
        self._given: dict[tuple[str, str | None, int], list[messages.Message]] = {}

    def stored(self, conversation: episodes.Conversation, said: list[messages.Message]) -> int:
        """How many of the messages were given last time, if the conversation has not gained or lost a turn since."""
        turns = sum(row.details["turns"] for row in conversation.parts if row.kind == "episode")
        last = self._given.get((conversation.id, conversation.scope, turns), [])
        return len(last) if said[: len(last)] == last else 0

    def note(self, conversation: episodes.Conversation, said: list[messages.Message], turns: int) -> None:
        others = [(key, given) for key, given in self._given.items() if key[:2] != conversation[:2]]
        self._given = dict([((conversation.id, conversation.scope, turns), said), *others][:_KEPT_CONVERSATIONS])


def _index(space: Workspace) -> None:
    with suppress(MemKraftError):  # the turns are stored, and the next read tries again
        space.query(lambda snapshot: None)


def add(
    tx: Transaction, episode_id: object, given: object, scope: object, source: object, *, private: bool = False
) -> AddedEpisode:
    """Store a caller's messages. Those with ids are known by them; the others are lined up with the stored turns."""
    conversation = episodes.opened(tx, episode_id, scope, source)
    name, scopes = conversation.id, _scope_names(tx, conversation)
    said, last_given = _said(tx, _listed(given)), tx.space.kept("last given", _LastGiven)
    start = last_given.stored(conversation, said)
    read = _read(tx, said, _ACTION_CHARS, start)
    turns = [one.keyed("" if one.has_unique_id else name) for one in read]
    # Earlier releases also took a short id for unique, if its message had a time.
    earlier = [[one.keyed("").key, *one.earlier_keys(name, scopes)] if one.id else [] for one in read]
    keys = [*(turn.key for turn in turns), *(key for own in earlier for key in own)]
    found = tx.space.query(lambda snapshot: snapshot.keyed(keys, Role.TURN))
    in_scope = {key for _, key, row in found if (row.scope or "") == scopes[0]}
    in_episode = {key for _, key, row in found if row in conversation.parts}
    known = {turn.key for turn, own in zip(turns, earlier, strict=True) if turn.key in in_scope or in_episode & {*own}}
    if start:
        placed = enumerate(turns, max(start, sum(row.details["turns"] for row in conversation.parts)))
        turns = [turn._replace(key=turn.key or _place_key(name, scopes[0], place, turn)) for place, turn in placed]
    elif not all(turn.key for turn in turns) or _may_lack_ids(tx, conversation, [turn.key in known for turn in turns]):
        stored = [turn for row in conversation.parts for turn in episodes.turns_of(tx.space, row)]
        turns = _lined_up(stored, turns, name, scopes)
    gone = forgotten.of(tx.space)
    forgotten_at = gone.when("talk", name, scope=scopes[0])
    new = [
        turn
        for turn in turns
        if not (turn.key in known or gone.has_turn(turn.key) or (turn.timed and turn.at <= forgotten_at))
    ]
    added = episodes.append(tx, conversation, new, private=private)
    if new and new[-1] is turns[-1]:  # so the messages end where the conversation does
        tx.afterwards.append(partial(last_given.note, conversation, said, added["turns"]))
    if len(new) >= _BULK_TURNS:
        tx.afterwards.append(partial(_index, tx.space))
    return added


def capture(
    tx: Transaction, episode_id: object, given: object, scope: object, source: object, *, private: bool = False
) -> AddedEpisode:
    """Store the turns of a client's transcript. `private` keeps the new ones out of git."""
    conversation = episodes.opened(tx, episode_id, scope, source)
    listed = _listed(given)
    read = [] if episodes.is_gone(tx.space, conversation.id) else _read(tx, _said(tx, listed), _CAPTURED_ACTION_CHARS)
    added = episodes.append(tx, conversation, _uncaptured(tx, conversation, read), private=private)
    for item in (item for item in listed if added["added"] and item.get("takes_back")):
        _note_rewind(tx, added["files"], _instant(tx, item["takes_back"]), _instant(tx, item["at"]))
    return added


def _uncaptured(tx: Transaction, conversation: episodes.Conversation, read: list[_Given]) -> list[Turn]:
    """The turns that are neither stored in the scope, nor retracted or forgotten in any."""
    name, scopes, gone = conversation.id, _scope_names(tx, conversation), forgotten.of(tx.space)
    turns = [one.keyed("" if one.turn.timed or one.has_unique_id else name) for one in read]
    by_id = [[turn.key, *one.earlier_keys(name, scopes)] for turn, one in zip(turns, read, strict=True)]
    keys = [*(key for own in by_id for key in own), *(turn.identities[-1] for turn in turns)]
    found = tx.space.query(lambda snapshot: snapshot.keyed(keys, Role.TURN))
    stored = [(key, row) for _, key, row in found if (row.scope or "") == scopes[0] or row.kind == "tombstone"]
    erased = set(filter(gone.has_turn, keys))
    known = erased | {key for key, _ in stored}
    elsewhere = erased | {key for key, row in stored if row not in conversation.parts}
    # A transcript only grows. What is missing before a stored turn was deleted, or left out by an earlier release.
    start = max((at + 1 for at, own in enumerate(by_id) if not known.isdisjoint(own)), default=0)
    # A fork may open with its parent's turns under new ids.
    own_turns = dropwhile(lambda turn: turn.identities[-1] in elsewhere, turns[start:])
    covered = (row.details.get("earlier_until", 0) for row in conversation.parts)
    closed_until = max(*covered, *map(gone.until, scopes), gone.when("talk", name, scope=scopes[0]))
    return [turn for turn in own_turns if not turn.timed or turn.at > closed_until]


def _note_rewind(tx: Transaction, files: list[str], since: int, until: int) -> None:
    for path in files:
        document = tx.existing(path)
        if (noted := episode.with_rewound(document.text, since, until)) != document.text:
            tx.edit.write(path, document.with_raw(document.native(noted)))
