"""What the data of earlier releases needs: their marks and bookmarks brought up to date, and their turn keys."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from memkraft import store, talk
from memkraft.core import marks
from memkraft.markdown import names
from memkraft.results import Json
from memkraft.store import config
from memkraft.store.edit import Edit
from memkraft.store.folder import read_object

if TYPE_CHECKING:
    from memkraft.core.workspace import Workspace

_OLD_MARKS = [names.MARKS + kind for kind in ("projects", "renamed", "unheard")]
_BOOKMARKS = ("projects", "starts", "shown", "transcripts", "transcripts-waiting", "transcripts-silent")
_OLD_FOLDERS = [*_OLD_MARKS, *(f"{names.LOCAL}/{name}" for name in _BOOKMARKS)]


def upgrade(space: Workspace, *, after_merge: bool = False) -> None:
    """Fold the marks and bookmarks of releases up to 0.3.0 into the map of scopes and the conversations' records.

    It looks once for each open folder, and again `after_merge`. A folder that cannot be written stays as it is.
    """
    done: list[bool] = space.kept("upgraded", list)
    if (done and not after_merge) or space.thread.uncommitted:
        return
    may_have_digests = after_merge or space.store.config.format < config.FORMAT
    folders = [*_OLD_FOLDERS, *[names.MARKS + marks.FORGOTTEN] * may_have_digests]
    if any(map(space.store.stamp, folders)) and os.access(space.store.root, os.W_OK):
        space.store.transact(lambda edit: _upgrade(space, edit), space.patience)
    done.append(True)


def _upgrade(space: Workspace, edit: Edit) -> None:
    _map_scopes(space, edit)
    _make_records(space, edit)
    for path, mark in marks.every(space, marks.FORGOTTEN).items():
        if texts := mark.pop("texts", None):  # a short string can be found from its digest
            edit.delete(path)
            marks.put(edit, marks.FORGOTTEN, mark | {"strings": len({text[-1] for text in texts})})
    tracked = [path for folder in _OLD_MARKS for path in space.files_in(folder) if not names.is_private(path)]
    if tracked or space.files_in(names.MARKS + marks.FORGOTTEN):
        config.require(edit, config.FORMAT)
    for folder in _OLD_FOLDERS:
        for path in space.files_in(folder):
            edit.delete(path)
        edit.drop_if_empty(folder)


def _bookmarks(space: Workspace, kind: str) -> Iterator[tuple[str, Json]]:
    """Each bookmark of a kind, as its key and its content."""
    for path in space.files_in(f"{names.LOCAL}/{kind}"):
        with suppress(ValueError):
            match json.loads(space.store.read(path) or b""):
                case [str(key), dict(content)]:
                    yield key, content


def _map_scopes(space: Workspace, edit: Edit) -> None:
    renames = sorted(marks.every(space, "renamed").items(), key=lambda item: item[1]["at"])
    claims = marks.every(space, "projects")
    claims |= {
        f"{key} {n}": claim for key, one in _bookmarks(space, "projects") for n, claim in enumerate(one["claims"])
    }

    def put(keys: list[str], scope: str, since: int, *, is_chosen: bool, private: bool) -> None:
        at = since if is_chosen else 0
        for _, rename in renames:
            if rename["at"] > since and names.fold(rename["old"]) == names.fold(scope):
                scope, at = rename["new"], rename["at"]
        marks.put(edit, marks.SCOPES, {"keys": keys, "scope": scope, "at": at}, private=private)

    for path, rename in renames:
        for name in (rename["old"], rename["new"]):
            private = names.is_private(path)
            put([f"name {name}"], rename["new"], rename["at"], is_chosen=True, private=private)
    for claim in claims.values():
        scope, folder, is_chosen = claim["scope"], claim.get("folder"), claim.get("is_chosen", False)
        # Git's copy of a claim has no folder, which was most likely named as the scope.
        name = names.digest(names.fold(os.path.basename(folder) if folder else scope), 16)
        repository = claim.get("origin") or claim.get("first_commit")
        keys = [*([f"repository {repository} {name}"] if repository else []), *([f"folder {folder}"] if folder else [])]
        keys += [f"name {scope}"] if is_chosen and renames else []
        put(keys, scope, claim["at"], is_chosen=is_chosen, private=bool(folder))
    # Release 0.3.0 let a pause name its scope with any capitals.
    known = [*(claim["scope"] for claim in claims.values()), *(rename["new"] for _, rename in renames)]
    spelled = {names.fold(scope): scope for scope in known}
    for path, pause in marks.every(space, marks.PAUSED).items():
        edit.write(path, marks.encoded(pause | {"scope": spelled.get(names.fold(pause["scope"]), pause["scope"])}))
    # Release 0.2.0 made no claims. Its bookmarks say in which folders a scope's conversations took place.
    claimed = {names.fold(claim["scope"]) for claim in claims.values()}
    for _, bookmark in _bookmarks(space, "transcripts"):
        name = os.path.basename(folder := os.path.realpath(str(bookmark.get("cwd"))))
        is_own = any(path.startswith(names.scope_folders(name)[1]) for path in bookmark.get("files", ()))
        if is_own and names.fold(name) not in claimed:
            put([f"folder {folder}"], name, 0, is_chosen=False, private=True)


def _make_records(space: Workspace, edit: Edit) -> None:
    records: dict[str, Json] = {}

    def record(conversation: str, path: str = "") -> Json:
        path = path or store.records.path_of(conversation)
        return records.setdefault(path, read_object(space.store, path) or {"id": conversation})

    waiting = dict(_bookmarks(space, "transcripts-waiting"))
    for key, bookmark in _bookmarks(space, "transcripts"):
        own = record(str(bookmark.get("id")))
        own.setdefault("bookmarks", {})[key] = bookmark
        own |= {"watched": waiting[key]} if key in waiting else {}
    for conversation, start in _bookmarks(space, "starts"):
        record(conversation)["scope"] = start["scope"]
    for path, mark in marks.every(space, "unheard").items():
        if mark.get("runs"):  # such a mark has only the digest of the id, by which a record is named too
            digest = path.rpartition("/")[2].partition(".")[0]
            record("", f"{store.records.FOLDER}/{digest}.json")["is_off"] = True
    for path, content in records.items():
        edit.write(path, json.dumps(content).encode())


def earlier_keys(message_id: str, said: tuple[object, ...], conversation: str, scopes: list[str]) -> list[str]:
    """The keys under which release 0.2.0 may have stored a message that has an id."""
    spelled = (repr((names.fold(scope), owner, message_id, *said)) for scope in scopes for owner in ("", conversation))
    return [names.digest(one, talk.format.PLACE_KEY_CHARS) for one in spelled]


def list_opening(message: Json) -> list[Json]:
    """A message in the form by which release 0.2.0 named a list of them. Its episodes must keep their names."""
    blocks: list[Json] = [{"type": "text", "text": message["content"]}]
    for verb, _, what in (action.partition(": ") for action in message["actions"]):
        name, field = ("shell", "command") if verb == "ran" else ("edit", "path")
        blocks.append({"type": "tool_use", "name": name, "input": {field: what}})
    return blocks
