"""`forget`: what a request takes, what it cannot reach, and the one transaction that erases it."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import NamedTuple

from memkraft import limits
from memkraft.control import erasure, moves, pauses, projects, renaming, strings
from memkraft.core import Transaction, Workspace, marks, resolve, scope_map, transaction
from memkraft.core.forgotten import Forgotten, digest, exact
from memkraft.core.gate import ANY_STATE, Gate, read
from memkraft.errors import InvalidInputError, NotFoundError, listed, quoted
from memkraft.index.rows import Filter, Order, Role, Row
from memkraft.markdown import names
from memkraft.markdown.ignore import copied_from
from memkraft.results import Forgot
from memkraft.store import config
from memkraft.talk import format as episode
from memkraft.text import times, tokens

_LEAST_BYTES = 4
_QUOTE_WORDS = 7


class Request(NamedTuple):
    name: str | None
    scope: str | None
    before: int | None
    text: str | None


def _request(space: Workspace, name: object, scope: object, before: object, text: object) -> Request:
    given = {what for what, value in (("id", name), ("before", before), ("text", text)) if value is not None}
    if len(given) > 1 or (scope is None and not given) or (scope is not None and text is not None):
        raise InvalidInputError(
            "Name one thing to forget: an id, a scope, a date or a text. A scope narrows an id or a date."
        )
    project = None if scope is None else limits.place("scope", scope)
    when = times.argument("before", before, space.zone, space.clock())
    if before is not None and not when:
        raise limits.refusal("before", "is empty; write a date like 2026-03-01.")
    string = None if text is None else episode.normalised(limits.text("text", text, limits.QUERY_CHARS))
    if string is not None and _is_too_broad(string):
        raise limits.refusal("text", f"{quoted(string)} is too short or too common to forget; give more of it.")
    found = None if name is None else resolve.caller_name(space, name, "id")
    return Request(found, project, when.start if when else None, string)


def _is_too_broad(text: str) -> bool:
    is_common = not tokens.content_terms(text)
    return len(text.encode()) < _LEAST_BYTES or is_common or text in strings.PLACEHOLDER


def _named(gate: Gate, name: str) -> list[Row]:
    """The files that a name means: all parts and tombstones, and a conversation's copies in other scopes."""
    copies = [row for _, _, row in gate.keyed([name], Role.EPISODE)]
    is_one_conversation = len({row.details["started"] for row in copies if row.details["part"] == 1}) == 1
    if is_one_conversation and not resolve.ranked(gate, name):
        return copies
    target = resolve.find_anything(gate, name)
    if target.fact:
        raise InvalidInputError(f"{quoted(name)} is one fact; forget its value as a text, or its entity's whole file.")
    if target.row.is_conversation:
        namesakes = [row for _, _, row in gate.keyed([target.row.details["id"]], Role.EPISODE)]
        starts = {row.details["started"] for row in namesakes if row.scope == target.row.scope}
        scopes = {row.scope for row in namesakes if row.details["started"] in starts}
        return [row for row in namesakes if row.scope in scopes]
    origin = names.unarchived(target.row.path)
    if names.kind_of(origin) == "facts" and name.lstrip("/") != origin:  # an entity's name means all of its files
        return [row for _, _, row in gate.keyed([names.entity_of(origin)], Role.ENTITY)]
    namesakes = [row for _, _, row in gate.keyed([names.fold(names.stem(origin))], Role.STEM)]
    return [row for row in namesakes if names.unarchived(row.path) == origin]


def _before(gate: Gate, instant: int, *, shared: bool) -> list[Row]:
    """The files of the conversations that ended before `instant`."""
    rows = [
        row for row in gate.rows(Filter(("episode", "tombstone"), shared=shared), Order.PATH) if row.is_conversation
    ]
    later = {(row.scope, row.details["id"]) for row in rows if row.created >= instant}
    return [row for row in rows if (row.scope, row.details["id"]) not in later]


def _chosen(gate: Gate, request: Request) -> list[Row]:
    if request.name is not None:
        return _named(gate, request.name)
    if request.before is not None:
        return _before(gate, request.before, shared=not request.scope)
    return renaming.rows_in(gate, request.scope) if request.scope else []


def _runs(text: str) -> Iterator[int]:
    words = re.findall(r"\w+", text.lower())
    return map(hash, zip(*(words[at:] for at in range(_QUOTE_WORDS)), strict=False))


def _quoting(tx: Transaction, rows: list[Row]) -> list[str]:
    """The memories that were learned from these files, or have several of their words in a row."""

    def memories(gate: Gate) -> list[tuple[Row, str]]:
        others = [row for row in gate.rows(Filter(("memory",), other_than=("change",))) if row.path not in paths]
        contents = gate.contents(others)
        return [(row, " ".join(contents[row.number].texts)) for row in others if row.number in contents]

    paths = {row.path for row in rows}
    others = read(tx.space, memories, (), ANY_STATE) if rows else []
    wanted = {run for _, text in others for run in _runs(text)}
    shared = {run for row in rows if wanted for run in wanted.intersection(_runs(erasure.body_of(tx, row)))}
    sources = {f"episode:{row.details['id']}" for row in rows if row.is_conversation}
    return [
        row.name for row, text in others if row.details.get("source") in sources or not shared.isdisjoint(_runs(text))
    ]


def _out_of_reach(space: Workspace, paths: list[str], left: dict[str, list[str]]) -> list[str]:
    """What cannot be erased. `left` has the files or ids that still hold it, after the words that introduce them."""
    found = ["The client's own transcript, and whatever its model's provider keeps."]
    if projects.repository_above(space.store.root) and not all(map(names.is_private, paths)):
        found.append("Git commits, here and on the remote, and other clones until they sync.")
    found.append("Exports, backups and saved pages.")
    return found + [f"{words} {listed(items)}." for words, items in left.items() if items]


def _drop_marks_of(tx: Transaction, scope: str) -> None:
    """Delete the marks that name a scope. While it is paused they stay, or the pause would not find its project."""
    if scope not in pauses.paused_scopes(tx.space):
        own_pauses = [pause.path for pause in pauses.every(tx.space) if pause.scope == scope]
        own_names = [scope, *scope_map.former_names(tx.space, scope)]
        entries = [entry for name in own_names for entry in scope_map.leading_to(tx.space, name)]
        for path in filter(None, [*own_pauses, *(entry.path for entry in entries)]):
            tx.edit.delete(path)


def _later_names(space: Workspace, scope: str) -> set[str]:
    """The names that a scope's projects may get once its marks are gone."""
    folders = scope_map.known_as(space, scope, scope_map.WORK_TREE, scope_map.FOLDER)
    found = [*scope_map.former_names(space, scope), *(projects.natural_name(space, folder) for folder in folders)]
    return {scope, *(name for name in found if not projects.holds_something(space, name))}


def _erase_copies(tx: Transaction, rows: list[Row]) -> list[str]:
    """Delete a sync service's conflict copies of these files, which the index does not have, and return them."""
    erased = {row.path for row in rows}
    folders = {path[: path.rfind("/") + 1] for path in erased}
    beside = (path for folder in folders for path in tx.space.store.regular_files(folder, skips=lambda _: True))
    copies = [path for path in beside if copied_from(path) in erased]
    for path in copies:
        tx.edit.delete(path)
    return copies


def _left_behind(space: Workspace, project: str | None) -> list[str]:
    """The files that are left in a project's folders."""
    folders = names.scope_folders(project) if project else []
    found = (path for top in folders for path in moves.files_under(space, top))
    return [path for path in found if "/.git" not in path and space.exists(path)]


def _handed_on(tx: Transaction, rows: list[Row]) -> list[str]:
    """The agents' files that have a handoff with a copy of one of these tasks' descriptions."""
    tasks = (row.details["id"] for row in rows if row.kind == "task")
    named = [f'"task_id": {json.dumps(task, ensure_ascii=False)}' for task in tasks]
    logs = read(tx.space, lambda gate: gate.rows(Filter(("agent",)))) if named else ()
    return [row.path for row in logs if any(one in moves.document(tx, row.path).text for one in named)]


def _commits(rows: list[Row], scopes: set[str]) -> list[str]:
    """The digests by which the captured commits among `rows` stay out of these scopes."""
    commits = [(row.details["source"], row.scope) for row in rows if row.details.get("source", "").startswith("git:")]
    return [digest("source", source, exact(name or "")) for source, own in commits for name in scopes or [own]]


def _close_history(tx: Transaction, scopes: Iterable[str], instant: int) -> None:
    """Stop older transcripts in these scopes from being captured later."""
    now = tx.space.clock()
    until = {digest(exact(scope)): min(instant, now) for scope in scopes}
    marks.put(tx.edit, marks.FORGOTTEN, {"at": now, "until": until}, private=True)


def _forget(tx: Transaction, request: Request, dry_run: bool) -> Forgot:
    tx.rights.check_person("forget")
    space = tx.space
    space.index.expire()
    scope = request.scope
    rows = read(space, lambda gate: _chosen(gate, request), (scope,) if scope else (), ANY_STATE)
    project = scope if request.name is None and request.before is None else None
    quoted_by = _quoting(tx, rows)
    later_names = _later_names(space, project) if project else set()
    mark = erasure.mark_of(
        tx, rows, [*_commits(rows, later_names), *([digest("scope", exact(project))] if project else [])]
    )
    unknown = renaming.unknown(tx, str(request.scope)) if project and not rows else None
    rows = erasure.erase(tx, rows, Forgotten([mark]))
    files = sorted([*(row.path for row in rows), *_erase_copies(tx, rows)])
    quoted_by = [name for name in quoted_by if all(name != row.name for row in rows)]
    left = {
        "Memories that quote it:": quoted_by,
        "Files that are not read as its notes:": _left_behind(space, project),
        "Handoffs that quote the task, in": _handed_on(tx, rows),
    }
    if request.text:
        replacement = strings.Replacement(tx, request.text)
        replacement.run(dry_run=dry_run)
        left["Files that are not notes:"] = replacement.left
        left["The same with other capitals, or within a longer word, in"] = replacement.similar
    changed = sorted(path for path in tx.edit.written_in_step() if path.lower().endswith(".md"))
    if unknown and not changed:
        raise unknown
    if project:
        _close_history(tx, later_names, mark["at"])
        _drop_marks_of(tx, project)
    elif request.before is not None:
        _close_history(tx, [scope or "*"], request.before)
    if rows or changed:
        # Of a string that only private talk held, git learns nothing.
        is_private = bool(request.text) and all(map(names.is_private, changed))
        marks.put(tx.edit, marks.FORGOTTEN, mark | ({"strings": 1} if request.text else {}), private=is_private)
        config.require(tx.edit, config.FORMAT)
    if (rows or changed or request.text) and not dry_run:
        erasure.clear_traces(tx, Forgotten([mark]))
    return {
        "dry_run": dry_run,
        "conversations": len({(row.scope, row.details["id"]) for row in rows if row.is_conversation}),
        "files": files,
        "changed": changed,
        "quoted_by": quoted_by,
        "out_of_reach": _out_of_reach(space, files + changed, left),
    }


def forget(space: Workspace, name: object, scope: object, before: object, text: object, dry_run: bool) -> Forgot:
    request = _request(space, name, scope, before, text)
    if space.thread.uncommitted:
        raise InvalidInputError("forget cannot run inside a batch, which may still be undone; call it afterwards.")
    if not os.path.isdir(space.store.root):
        raise NotFoundError(f"There is no memory folder at {space.store.root}; pass its path with --dir.")
    with transaction.rehearsal(space) if dry_run else nullcontext():
        return transaction.run(space, _forget, request, dry_run)
