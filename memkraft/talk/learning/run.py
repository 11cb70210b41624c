"""`learn`: ask the user's model about each piece of unread talk, and store what the talk bears out."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from memkraft import git
from memkraft.core import Transaction, Workspace, transaction
from memkraft.core.gate import Gate, read
from memkraft.errors import ExternalCommandError, InvalidInputError, NotFoundError, quoted
from memkraft.index.rows import Filter
from memkraft.markdown import frontmatter
from memkraft.results import Learned
from memkraft.talk import episodes, format as episode
from memkraft.talk.learning import journal, pieces, prompt
from memkraft.talk.learning.items import Item, Reading, Storing, quoted_line
from memkraft.talk.learning.pieces import Parts, Piece
from memkraft.text import render, times

Model = Callable[[str], str]
_MOST_ITEMS = 200
_FADING_DAYS, _FADING_RATE = 60, 0.5


def _items(reply: str) -> list[Item]:
    """The items in a reply. Models put sentences or fences around their list, wrap it in an object, or leave it out."""
    rest, is_whole = re.sub(r"(?s)\A\s*<(think|thinking)>.*?(?:</\1>|\Z)", "", reply), False
    items: list[Item] = []
    with suppress(ValueError, RecursionError):
        while start := re.search(r'\[\s*[]{]|\{\s*"', rest):
            found, end = json.JSONDecoder().raw_decode(rest, start.start())
            parts = [found] if isinstance(found, list) else [[found]] if "quote" in found else found.values()
            lists = [part for part in parts if isinstance(part, list)]
            items += [item for part in lists for item in part if isinstance(item, dict)]
            rest, is_whole = rest[end:], is_whole or bool(lists)
        if is_whole:
            return [{name: value for name, value in item.items() if value not in (None, "")} for item in items]
    message = "The model did not answer with a whole JSON list. Nothing was saved from it; run learn again."
    raise ExternalCommandError(message, code="malformed")


def _is_still_unread(tx: Transaction, piece: Piece) -> bool:
    """While the model was reading, another run may have done so, or a person may have erased some of the talk."""
    documents = {path: tx.edit.document(path) for path in piece.progress}
    stored = {path: frontmatter.parse(document.text) for path, document in documents.items() if document}
    texts = {(turn.key, turn.text) for parsed in stored.values() for turn in episode.parse(parsed.body)}
    is_whole = len(stored) == len(documents) and all((line.turn.key, line.turn.text) in texts for line in piece.lines)
    return is_whole and all(
        (stored[path].folded.get(episode.LEARNED) or 0) == new.start for path, new in piece.progress.items()
    )


def _fade(tx: Transaction, piece: Piece) -> None:
    """Decay, once, the learned memories that have neither come up again nor been given for two months of talk."""
    space = tx.space
    rows = read(space, lambda gate: gate.rows(Filter(("memory",), tiers=("recall", "archival"))), (piece.scope or "*",))
    uses, weights = space.access.uses(), space.decay.weights
    before = piece.lines[-1].turn.at - _FADING_DAYS * times.DAY
    own = (row for row in rows if row.scope == piece.scope and "occasions" in row.details and row.path not in weights)
    faded = [row.path for row in own if max(space.updated(row), uses.get(row.path, (0, 0))[1]) < before]
    tx.log_decay("decay", faded, rate=_FADING_RATE)


def _store(tx: Transaction, items: list[Item], reading: Reading) -> Learned:
    """A piece's items and the note that it has been read are one write."""
    done = nothing()
    if not _is_still_unread(tx, reading.piece):
        return done
    # A later value closes an earlier one, in whatever order the model lists them.
    items = sorted(items, key=lambda item: line.turn.at if (line := quoted_line(item, reading.piece)) else 0)
    for number, item in enumerate(items):
        try:
            if number >= _MOST_ITEMS:
                raise InvalidInputError(f"At most {_MOST_ITEMS} items are taken from one answer.")
            saved, facts = transaction.run(tx.space, lambda step, one: Storing(step, one, reading).store(), item)
            done["saved"] += saved
            done["facts"] += facts
        except (InvalidInputError, NotFoundError) as error:
            text = render.prose(item.get("text") or [item.get(key) for key in ("entity", "key", "value")])
            done["dropped"].append({"text": render.clip(tx.guard.talk(text), 400), "reason": tx.guard.talk(str(error))})
    for path, turns in reading.piece.progress.items():
        tx.edit.write(path, frontmatter.update(tx.existing(path), {episode.LEARNED: turns.stop}, path))
    if reading.piece.lines:
        _fade(tx, reading.piece)
    return done


def nothing() -> Learned:
    return {"episode_id": None, "saved": [], "facts": [], "dropped": [], "model_calls": 0, "sent_tokens": 0}


def read_piece(space: Workspace, piece: Piece, llm: Model | None) -> Learned:
    """Put one piece to the model, and store its answer. With no model, only say what would be sent."""
    own = space.within(piece.scope) if piece.scope else space
    is_private = git.repository.keeps_here(space.store.root, sorted(piece.progress))
    asked = prompt.Prompt("", {})
    if any(line.turn.role == "user" for line in piece.lines) or len(piece.lines) > 1:
        asked = read(own, lambda gate: prompt.of(gate, piece, is_private), () if piece.scope else ("*",))
    done = nothing()
    if llm:
        with journal.noting_failure(space):
            items = _items(llm(asked.text)) if asked.text else []
            done = transaction.run(own, _store, items, Reading(piece, asked.memories, is_private))
    return {**done, "model_calls": int(bool(asked.text)), "sent_tokens": -(-render.cost(asked.text) // 4)}


def unread_pieces(space: Workspace, scopes: tuple[str, ...], is_wanted: Callable[[Parts], bool] = bool) -> list[Piece]:
    def query(gate: Gate) -> tuple[list[Parts], dict[str | None, int]]:
        found = list(filter(is_wanted, pieces.unread(gate)))
        return found, {scope: len(gate.place(scope)) if scope else 0 for scope in {parts[0].scope for parts in found}}

    return pieces.of(space, *read(space, query, scopes))


def learn(space: Workspace, episode_id: str | None, scopes: tuple[str, ...], llm: Model | None) -> Learned:
    """If the model fails on a piece, the earlier ones stay saved, and the next run starts at that piece."""
    if space.thread.uncommitted:
        raise InvalidInputError("learn cannot run inside a batch, which holds the lock; call it afterwards.")
    total = nothing()
    if episode_id is None:
        found = unread_pieces(space, scopes)
    else:
        talk = episodes.read(space, episode_id, scopes)
        space.rights.check_write(talk["scope"], quoted(episode_id))
        total["episode_id"] = talk["episode_id"]
        found = unread_pieces(space, scopes, lambda parts: parts[0].path in talk["files"])
    for number, piece in enumerate(found, 1):
        done = read_piece(space, piece, llm)
        total["saved"] += done["saved"]
        total["facts"] += done["facts"]
        total["dropped"] += done["dropped"]
        total["model_calls"] += done["model_calls"]
        total["sent_tokens"] += done["sent_tokens"]
        if llm:
            space.progress("read", number, len(found))
    return total
