"""Ask the user's model what in a conversation is worth keeping. Nothing is saved that the talk does not bear out."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from memkraft.core import Transaction, Workspace, transaction
from memkraft.core.gate import Gate, read
from memkraft.errors import ExternalCommandError, InvalidInputError, NotFoundError, quoted
from memkraft.index.extract import content_key
from memkraft.index.rows import Filter, Role
from memkraft.markdown import frontmatter, names
from memkraft.memories import nearest, saving
from memkraft.results import Episode, Learned, Saved
from memkraft.talk import episodes
from memkraft.text import render
from memkraft.upkeep import model

_PIECE_CHARS, _KNOWN_MEMORIES, _MOST_PER_PIECE, _LEAST_QUOTE = 12_000, 12, 30, 8
# In an episode's frontmatter: how many of its turns a model has read.
_PROGRESS = "learned_turns"
_INSTRUCTIONS = """Below is part of a conversation, and the memories that are already kept on its topics. List what a \
later conversation will need and the memories lack: decisions with their reasons, standing preferences, lessons, and \
facts that are not obvious. Leave out progress, guesses and secrets.

Reply with a JSON list and nothing else; [] if there is nothing. Each item is an object:
{"text": "one statement that stands alone", "kind": "decision, preference, lesson or fact", "keywords": ["other words \
it may be asked by"], "quote": "the words of the conversation that it rests on, copied exactly", "supersedes": ["ids \
of the memories that it reverses or replaces"]}

"""


class _Piece(NamedTuple):
    turns: list[tuple[str, str]]  # the speaker and the text
    turns_done: int  # of the whole conversation, once this piece is
    may_be_quoted: bool = False


def _pieces(talk: Episode, start: int) -> Iterator[_Piece]:
    turns: list[tuple[str, str]] = []
    size = 0
    for number, message in enumerate(talk["messages"][start:], start):
        for at in range(0, len(message["content"]), _PIECE_CHARS):
            text = message["content"][at : at + _PIECE_CHARS]
            if turns and size + len(text) > _PIECE_CHARS:
                yield _Piece(turns, number)
                turns, size = [], 0
            turns.append((message["name"], text))
            size += len(text) + 100
    if turns:
        yield _Piece(turns, len(talk["messages"]))


def _known(space: Workspace, piece: _Piece, scope: str | None) -> dict[str, str]:
    """By id, the live memories nearest to each turn."""

    def nearest_to_each(gate: Gate) -> list[list[nearest.Neighbour]]:
        return [nearest.neighbours(gate, text, Filter(("memory",)))[:3] for _, text in piece.turns]

    found = read(space, nearest_to_each, (scope or "*",))
    ranked = sorted((near for group in found for near in group if not near.row.trust), key=lambda near: -near.overlap)
    return dict(list({near.row.name: render.clip(near.text, 600) for near in ranked}.items())[:_KNOWN_MEMORIES])


def _prompt(piece: _Piece, known: dict[str, str]) -> str:
    kept = "".join(model.exhibit(name, text) for name, text in known.items()) or "None.\n\n"
    said = "".join(f"{render.inline(speaker)}:{render.fenced(text)}\n\n" for speaker, text in piece.turns)
    return f"{_INSTRUCTIONS}{model.DATA_NOTICE}\n\n## Memories\n\n{kept}## Conversation\n\n{said}"


def _items(reply: str) -> list[dict[str, Any]]:
    """Models like to put a sentence or a code fence around their JSON."""
    for start in [at for at, char in enumerate(reply) if char == "["][:20]:
        with suppress(ValueError, RecursionError):
            found = json.JSONDecoder().raw_decode(reply, start)[0]
            is_first = start == reply.index("[")  # a later, empty list may be a field of a reply that was cut off
            if (found or is_first) and all(
                isinstance(item, dict) and isinstance(item.get("text"), str) for item in found
            ):
                return list(found)
    raise ExternalCommandError(
        f"The model answered {quoted(reply)}, not a JSON list of memories. Nothing was saved from it; run learn again.",
        code="malformed",
    )


def _comparable(text: str) -> str:
    """The model saw the text escaped, and may straighten its quotation marks."""
    return names.fold(text.translate(str.maketrans("‘’“”", "''\"\"", "\\")))


def _save(tx: Transaction, item: dict[str, Any], piece: _Piece, talk: Episode, known: dict[str, str]) -> Saved | None:
    """None if it is known already. One that was retracted or superseded stays so."""
    quote = item["quote"] if isinstance(item.get("quote"), str) else ""
    wanted = _comparable(quote)
    speaker = next(
        (
            who
            for who, text in piece.turns
            if wanted in _comparable(text) and (render.cost(wanted) >= _LEAST_QUOTE or wanted == _comparable(text))
        ),
        None,
    )
    if not speaker:
        raise InvalidInputError(f"Its quote, {quoted(quote)}, is not in the conversation.")
    kind = item.get("kind") if isinstance(item.get("kind"), str) else None
    text, tags = tx.space.policy.conforming(item["text"], kind or "fact", [], talk["scope"])
    statement = saving.Statement(
        text,
        talk["scope"] or "*",
        kind=kind,
        tags=tags,
        source=f"episode:{talk['episode_id']}",
        keywords=item.get("keywords"),
    )
    draft = saving.draft(tx.guard, statement, tx.author)
    if tx.space.query(lambda snapshot: snapshot.keyed([content_key(draft.scope or "", draft.text)], Role.CONTENT)):
        return None
    proposed = item.get("supersedes")
    replaces = [name for name in known if name in (proposed if isinstance(proposed, list) else [proposed])]
    words = f"{speaker}: {render.clip(' '.join(quote.split()), 1000)}" if piece.may_be_quoted else None
    return saving.save_draft(tx, draft, replaces, quote=words)


def _store(
    tx: Transaction, items: list[dict[str, Any]], piece: _Piece, talk: Episode, known: dict[str, str]
) -> Learned:
    """A piece's memories and the mark that it has been read are one write."""
    done: Learned = {"episode_id": talk["episode_id"], "saved": [], "dropped": [], "model_calls": 1}
    for number, item in enumerate(items):
        try:
            if number >= _MOST_PER_PIECE:
                raise InvalidInputError(f"At most {_MOST_PER_PIECE} memories are taken from one answer.")
            if saved := transaction.run(tx.space, _save, item, piece, talk, known):
                done["saved"].append(saved)
        except (InvalidInputError, NotFoundError) as error:
            done["dropped"].append({"text": render.clip(tx.guard.talk(item["text"]), 400), "reason": str(error)})
    first = talk["files"][0]
    tx.edit.write(first, frontmatter.update(tx.existing(first), {_PROGRESS: piece.turns_done}, first))
    return done


def _turns_read(space: Workspace, first_part: str) -> int:
    document = space.document(first_part)
    progress = frontmatter.parse(document.text if document else "").folded.get(_PROGRESS)
    return progress if isinstance(progress, int) else 0


def unread(space: Workspace, scope: object) -> list[tuple[str, str]]:
    talks = episodes.listing(space, Filter(scopes=space.rights.scopes_to_read(scope)), sys.maxsize)[::-1]
    fresh = (talk for talk in talks if _turns_read(space, talk["files"][0]) < talk["turns"])
    return [(talk["files"][0], talk["episode_id"]) for talk in fresh]


def learn(
    space: Workspace,
    episode_id: str,
    scopes: tuple[str, ...],
    llm: model.Model,
    keeps_here: Callable[[str, list[str]], bool],
) -> Learned:
    """If the model fails on a piece, the earlier ones stay saved, and the next run starts at that piece."""
    talk = episodes.read(space, episode_id, scopes)
    total: Learned = {"episode_id": talk["episode_id"], "saved": [], "dropped": [], "model_calls": 0}
    may_be_quoted = not keeps_here(space.store.root, talk["files"])  # a quote would put that talk into git
    for piece in _pieces(talk, _turns_read(space, talk["files"][0])):
        known = _known(space, piece, talk["scope"])
        items = _items(llm(_prompt(piece, known)))
        done = transaction.run(space, _store, items, piece._replace(may_be_quoted=may_be_quoted), talk, known)
        total["saved"] += done["saved"]
        total["dropped"] += done["dropped"]
        total["model_calls"] += 1
    return total
