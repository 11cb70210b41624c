"""`forget`: what a request takes, what it cannot reach, and the one transaction that erases it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, NamedTuple

from memkraft import limits
from memkraft.disk import checkout
from memkraft.errors import InvalidInputError, NotFoundError, quoted
from memkraft.formats import episode, names, times
from memkraft.formats.ignore import is_conflict_copy
from memkraft.index.rows import Filter, Order, Role, Row
from memkraft.services import knowledge
from memkraft.services.control import erasure, forks, moves, pauses, renaming, strings
from memkraft.services.control.erasure import is_talk
from memkraft.services.core import forgotten, marks, projects, resolve, transaction
from memkraft.services.core.forgotten import Forgotten, digest
from memkraft.services.core.gate import ANY_STATE, Gate, read
from memkraft.services.core.transaction import Transaction
from memkraft.services.core.workspace import Workspace
from memkraft.text import tokens

if TYPE_CHECKING:
    from memkraft.results import Forgot

_LEAST_BYTES = 4
_GUESSABLE_BYTES = 12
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
    project = None if scope is None else names.tidy(limits.name("scope", scope))
    if project == "*":
        raise limits.refusal("scope", "'*' is too broad to forget; name one project.")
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
    return len(text.encode()) < _LEAST_BYTES or is_common or text in forgotten.PLACEHOLDER


def _named(gate: Gate, name: str) -> list[Row]:
    """With its other parts and its tombstones, and a conversation's copies in other scopes."""
    copies = [row for _, _, row in gate.keyed([name], Role.EPISODE)]
    is_one_conversation = len({row.details["started"] for row in copies if row.details["part"] == 1}) == 1
    if is_one_conversation and not resolve.ranked(gate, name):
        return copies
    target = resolve.find_anything(gate, name)
    if target.fact:
        raise InvalidInputError(f"{quoted(name)} is one fact; forget its value as a text, or its entity's whole file.")
    if is_talk(target.row):
        namesakes = [row for _, _, row in gate.keyed([target.row.details["id"]], Role.EPISODE)]
        starts = {row.details["started"] for row in namesakes if row.scope == target.row.scope}
        scopes = {row.scope for row in namesakes if row.details["started"] in starts}
        return [row for row in namesakes if row.scope in scopes]
    origin = names.unarchived(target.row.path)
    namesakes = [row for _, _, row in gate.keyed([names.fold(names.stem(origin))], Role.STEM)]
    return [row for row in namesakes if names.unarchived(row.path) == origin]


def _before(gate: Gate, instant: int, *, shared: bool) -> list[Row]:
    """A conversation that went on after that day stays whole."""
    rows = list(filter(is_talk, gate.rows(Filter(("episode", "tombstone"), shared=shared), Order.PATH)))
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
    sources = {f"episode:{row.details['id']}" for row in rows if is_talk(row)}
    return [
        row.name for row, text in others if row.details.get("source") in sources or not shared.isdisjoint(_runs(text))
    ]


def _listed(paths: list[str]) -> str:
    return ", ".join(paths[:10]) + (f" and {len(paths) - 10:,} more" if paths[10:] else "")


def _out_of_reach(space: Workspace, paths: list[str], quoted_by: list[str]) -> list[str]:
    found = ["The client's own transcript, and whatever its model's provider keeps."]
    if checkout.holding(space.store.root).git and not all(map(names.is_private, paths)):
        found.append("Git commits, here and on the remote, and other clones until they sync.")
    found.append("Exports, backups and saved pages.")
    return found + ([f"Memories that quote it: {_listed(quoted_by)}."] if quoted_by else [])


def _replace(tx: Transaction, text: str, mark: marks.Fields) -> list[str]:
    """Adds to the mark, and returns what is out of reach."""
    known = forgotten.of(tx.space)
    earlier = known.texts_in(text).get(text)
    placeholder = earlier or known.next_placeholder()
    replacement = strings.Replacement(tx, text, placeholder)
    replacement.run()
    mark["texts"] = forgotten.of_text(text, placeholder, mark["at"])
    notes = [f"Files that are not notes: {_listed(replacement.left)}."] if replacement.left else []
    if replacement.in_another_case:
        notes.append(f"The same with other capitals, in {_listed(replacement.in_another_case)}.")
    if len(text.encode()) < _GUESSABLE_BYTES:
        notes.append("Its digest, which git gets. A string this short can be found from that by trying.")
    return notes


def _drop_marks_of(tx: Transaction, scope: str) -> None:
    """Those that lead to it. While it is paused they stay, or the pause would no longer find its project."""
    if any(names.fold(pause.scope) == scope for pause in pauses.current(tx.space)):
        return
    for kind, name, time in (
        (marks.PROJECTS, "scope", "at"),
        (marks.RENAMED, "new", "at"),
        (marks.PAUSED, "scope", "since"),
    ):
        for path, fields in marks.every(tx.space, kind).items():
            if names.fold(projects.followed(tx.space, fields[name], fields[time])) == scope:
                tx.edit.delete(path)


def _left_behind(space: Workspace, rows: list[Row], project: str | None) -> list[str]:
    """Files that the index does not have: a sync service's copies of these, and others in a project's folders."""
    stems = tuple(re.sub(r"(?i)(?:\.local|\.chat)?\.md$", "", row.path) for row in rows)
    folders = tuple(names.scope_folders(project)) if project else ()
    left = [
        path
        for path in (moves.files_under(space, "") if rows else ())
        if (path.startswith(folders) and "/.git" not in path) or (is_conflict_copy(path) and path.startswith(stems))
    ]
    left = list(filter(space.exists, left))
    return [f"Files that are not read as its notes: {_listed(left)}."] if left else []


def _handed_on(tx: Transaction, rows: list[Row]) -> list[str]:
    """A handoff has a copy of its task's description and last notes, among what else the agent was given."""
    tasks = (row.details["id"] for row in rows if row.kind == "task")
    named = [f'"task_id": {json.dumps(task, ensure_ascii=False)}' for task in tasks]
    logs = moves.files_under(tx.space, names.CONTEXT["agent"]) if named else ()
    left = [path for path in logs if any(one in moves.document(tx, path).text for one in named)]
    return [f"Handoffs that quote the task, in {_listed(left)}."] if left else []


def _things_of(project: str, rows: list[Row], later_names: set[str]) -> list[str]:
    """A captured commit's id is made from its scope, so it is marked under the names that the project may get."""
    sources = (row.details.get("source") or "" for row in rows)
    commits = [source.removeprefix("git:") for source in sources if source.startswith("git:")]
    ids = (knowledge.memories.derived_id(name, commit) for name in later_names for commit in commits)
    return [digest("scope", project), *(digest("memory", one) for one in ids)]


def _close_history(tx: Transaction, scopes: Iterable[str], instant: int) -> None:
    """Nor is the rest of this machine's history to be captured, up to then."""
    now = tx.space.clock()
    until = {digest(scope): min(instant, now) for scope in scopes}
    marks.put(tx, marks.FORGOTTEN, None, {"at": now, "until": until}, private=True)


def _forget(tx: Transaction, request: Request, dry_run: bool) -> Forgot:
    tx.rights.check_person("forget")
    space = tx.space
    space.index.expire()
    scope = request.scope and names.fold(request.scope)
    rows = read(space, lambda gate: _chosen(gate, request), (scope,) if scope else (), ANY_STATE)
    project = scope if request.name is None and request.before is None else None
    quoted_by = _quoting(tx, rows)
    later_names = {project, *projects.fallback_names(space, project)} if project else set()
    mark = erasure.mark_of(tx, rows, _things_of(project, rows, later_names) if project else [])
    unknown = renaming.unknown(tx, str(request.scope)) if project and not rows else None
    erased_copies, alike = forks.erase_copies(tx, [] if project else rows, Forgotten([mark]))
    erasure.erase(tx, rows, Forgotten([mark]))
    notes = _replace(tx, request.text, mark) if request.text else _left_behind(space, rows, project)
    if alike:
        notes.append(f"Conversations with some of the same turns, as a fork and its parent have: {_listed(alike)}.")
    notes += _handed_on(tx, rows)
    changed = sorted(path for path in tx.edit.written_in_step() if path.lower().endswith(".md"))
    if unknown and not changed:
        raise unknown
    folders = projects.folders_of(space, project) if project else set()
    if project:
        _close_history(tx, later_names, mark["at"])
        _drop_marks_of(tx, project)
    elif request.before is not None:
        _close_history(tx, [scope or "*"], request.before)
    if rows or changed or request.text:
        marks.put(tx, marks.FORGOTTEN, None, mark)
        # Bookmarks know a project by its folder, which is nothing for git.
        local = {"at": mark["at"], "things": " ".join(digest("file", folder) for folder in folders)}
        if not dry_run:
            erasure.clear_traces(tx, Forgotten([mark, local]))
    files = sorted([*(row.path for row in rows), *erased_copies])
    return {
        "dry_run": dry_run,
        "conversations": len({(row.scope, row.details["id"]) for row in rows if is_talk(row)}),
        "files": files,
        "changed": changed,
        "quoted_by": quoted_by,
        "out_of_reach": _out_of_reach(space, files + changed, quoted_by) + notes,
    }


def forget(space: Workspace, name: object, scope: object, before: object, text: object, dry_run: bool) -> Forgot:
    request = _request(space, name, scope, before, text)
    if space.thread.uncommitted:
        raise InvalidInputError("forget cannot run inside a batch, which may still be undone; call it afterwards.")
    if not os.path.isdir(space.store.root):
        raise NotFoundError(f"There is no memory folder at {space.store.root}; pass its path with --dir.")
    with transaction.rehearsal(space) if dry_run else nullcontext():
        return transaction.run(space, _forget, request, dry_run)
