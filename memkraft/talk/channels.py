"""A channel's messages. Each day of a channel is a conversation in its scope, which reads like a chat log."""

import os
from itertools import count

from memkraft import limits
from memkraft.core import Transaction, forgotten, scope_map
from memkraft.index.rows import CHAT, Role
from memkraft.markdown import frontmatter, names
from memkraft.markdown.document import Document
from memkraft.results import Recorded
from memkraft.store import config
from memkraft.talk import episodes, format as episode, messages
from memkraft.text import times
from memkraft.text.private import Values

ROLES = ("user", "assistant")


def _text(tx: Transaction, channel: str, given: object, role: str) -> str:
    """A message as it is stored. What someone has marked as private stays out where it is said again."""
    said = limits.text("text", given)
    private = tx.space.kept("private values", dict[str, Values], shared=True)
    if "<" in said and role == "user":
        private.setdefault(channel, Values()).note(said)
    spoken = messages.spoken(said, role)
    return episode.normalised(tx.guard.talk(private[channel].hidden(spoken) if channel in private else spoken))


def _key(channel: str, message_id: str) -> str:
    return names.digest(repr((CHAT, channel, message_id)), episode.ID_KEY_CHARS)


def turn_id(channel: str, message_id: str) -> str:
    """The id by which a recorded message is cited."""
    return episode.turn_id(episode.Turn(_key(channel, message_id), "", "", "", (), 0, timed=False))


def _holder(tx: Transaction, channel: str, message_id: str) -> str | None:
    """The file that has the message with this id already; "" if that was forgotten."""
    keys = [_key(name, message_id) for name in (channel, *scope_map.former_names(tx.space, channel))]
    # An open batch is searched as text, since indexing its day again for each message would be slow.
    for path in tx.edit.written_in(episode.folder(channel)):
        if f"<!-- turn:{keys[0]} ".encode() in (tx.edit.read(path) or b""):
            return path
    found = tx.space.index.read(lambda snapshot: snapshot.keyed(keys, Role.TURN, scopes=[channel]))
    return found[0][2].path if found else "" if any(map(forgotten.of(tx.space).has_turn, keys)) else None


def _open_part(tx: Transaction, channel: str, day: str) -> tuple[str, Document]:
    """The first of the day's files that has room. One that is retracted, or is another scope's, is passed over."""
    for part in count(1):
        path = episode.path(channel, day, part, private=False)
        if len(tx.edit.read(path) or b"") >= episodes.PART_CHARS or tx.space.exists(names.ARCHIVE + path):
            continue
        if not (document := tx.edit.document(path)):
            break
        properties = frontmatter.parse(document.text).folded
        if frontmatter.one(properties.get("scope")) == channel and not properties.keys() & {"status", "trust"}:
            return path, document
    config.require(tx.edit, config.FORMAT)
    head = {"episode": day, "scope": channel, "kind": CHAT, "date": day} | ({"part": part} if part > 1 else {})
    return path, Document().append(frontmatter.block(head))


def record(
    tx: Transaction, channel_id: object, speaker: object, given: object, role: object, at: object, message_id: object
) -> Recorded:
    """Store one message, unless its id is known."""
    channel = tx.guard.scope(limits.place("channel_id", channel_id)) or ""
    tx.rights.check_write(channel, "A message", "channel_id")
    name, own_role = tx.guard.name("speaker", speaker), limits.choice("role", role, ROLES)
    when = messages.given_time("at", at, tx.space.zone)
    text = _text(tx, channel, given, own_role)
    own_id = os.urandom(8).hex() if message_id is None else limits.message_id("id", message_id)
    instant, zone = when.start if when else tx.space.clock(), when and times.zone_of(when)
    day = times.day_of(instant, zone or tx.space.zone)
    holder = None if message_id is None else _holder(tx, channel, own_id)
    is_forgotten = when and instant <= (forgotten.of(tx.space).when("talk", day, scope=channel) or times.PAST)
    if holder is not None or is_forgotten or not text:
        return {"id": own_id, "file": holder or None, "added": False, "redacted": []}
    turn = episode.Turn(_key(channel, own_id), own_role, name, text, (), instant, timed=True, zone=zone)
    path, document = _open_part(tx, channel, day)
    tx.edit.write(path, document.append(episode.write(turn, None, tx.space.zone)))
    return {"id": own_id, "file": path, "added": True, "redacted": tx.guard.redacted()}
