"""Which scope a folder's project has.

A project claims a name when it is first seen. That is only noted locally, since a hook is a read. The first write in
the scope makes a mark of the claim, which git gets only together with something that is shared in that scope.
"""

import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from memkraft import limits
from memkraft.disk import checkout
from memkraft.disk.checkout import Checkout
from memkraft.errors import quoted
from memkraft.formats import names
from memkraft.services.core import forgotten, marks
from memkraft.services.core.workspace import Workspace
from memkraft.store.bookmarks import CLAIMS, STARTS, TRANSCRIPTS, Bookmarks

if TYPE_CHECKING:
    from memkraft.services.core.transaction import Transaction

_WORKTREE = r"[/\\]?(?:\.claude[/\\]|\.)worktrees[/\\].*"
_HOME = r"(?i)(?:[a-z]:)?[/\\](?:root|(?:home|users)[/\\][^/\\]+)[/\\]?"


class Claim(NamedTuple):
    """That a project has a scope. The first three fields are the same on every machine, and are digests."""

    origin: str = ""
    owner_and_name: str = ""  # the end of the origin, which another name for its host leaves alone
    first_commit: str | None = None  # None if it had no commits
    folder: str = ""
    witnesses: tuple[str, ...] = ()
    scope: str = ""
    at: int = 0
    is_chosen: bool = False  # by a person
    repository: str = ""  # the digest of its origin's last part, which a fork has too

    def is_in_place_of(self, other: "Claim") -> bool:
        return not set(self.witnesses).isdisjoint(other.witnesses)

    def held(self, gone: str) -> bool:
        """Whether a folder that is gone was this project's, before that was renamed or removed."""
        is_inside = self.first_commit and gone.startswith(self.folder + os.sep) and not os.path.isdir(self.folder)
        return bool(self.folder and (gone == self.folder or is_inside))

    def is_same_project(self, other: "Claim") -> bool:
        if self.is_in_place_of(other) or (self.origin and self.origin == other.origin):
            return True
        have_origins = self.origin and other.origin
        if self.first_commit and other.first_commit:
            # Two projects that began as copies of one starter have its first commit.
            return self.first_commit == other.first_commit and (
                not have_origins or self.owner_and_name == other.owner_and_name
            )
        return self.folder == other.folder and not have_origins


def _as_claim(fields: marks.Fields) -> Claim:
    claim = Claim(**{name: fields[name] for name in Claim._fields if name in fields})
    return claim._replace(witnesses=tuple(claim.witnesses))


def _unsaved(space: Workspace) -> list[Claim]:
    """Those that could not be noted, as in a dry run or before the folder exists."""
    return space.kept("claims", list)


def _noted(space: Workspace, scope: str) -> list[Claim]:
    stored = Bookmarks(space.store.root, CLAIMS).get(names.fold(scope)).get("claims", [])
    return [*map(_as_claim, stored), *(one for one in _unsaved(space) if names.fold(one.scope) == names.fold(scope))]


def _noted_in_all_scopes(space: Workspace) -> list[Claim]:
    records = Bookmarks(space.store.root, CLAIMS).all()
    return [*(_as_claim(one) for record in records for one in record.get("claims", [])), *_unsaved(space)]


def _claims(space: Workspace) -> list[Claim]:
    """Oldest first."""
    marked = map(_as_claim, marks.every(space, marks.PROJECTS).values())
    return sorted(dict.fromkeys([*marked, *_noted_in_all_scopes(space)]), key=lambda claim: claim.at)


def _digest_of_name(path: str) -> str:
    return names.digest(names.fold(re.split(r"[/\\]", path)[-1]), 16)


def _seen(found: Checkout, claims: list[Claim]) -> Claim:
    """Git is started only for a repository whose first commit no claim has."""
    origin = found.origin()
    digests = (names.digest(part, 16) if origin else "" for part in (origin, "/".join(origin.split("/")[-2:])))
    seen = Claim(next(digests), next(digests), None, found.folder, tuple(found.witnesses()))
    seen = seen._replace(repository=origin and _digest_of_name(origin))
    known = [one.first_commit for one in claims if one.is_in_place_of(seen) and one.first_commit is not None]
    if known or not found.has_commits():
        return seen._replace(first_commit=known[-1] if known else None)
    commit = found.first_commit()
    return seen._replace(first_commit=commit and names.digest(commit, 16))


def renames(space: Workspace) -> list[tuple[int, str, str]]:
    """When, from what (folded) and to what; oldest first."""
    return sorted((one["at"], names.fold(one["old"]), one["new"]) for one in marks.every(space, marks.RENAMED).values())


def _last_given(space: Workspace, scope: str) -> int:
    """When a person last gave this name to a project; 0 if never."""
    given = [(one["at"], one["scope"]) for one in marks.every(space, marks.PROJECTS).values() if one.get("is_chosen")]
    given += [(at, new) for at, old, new in renames(space) if old != names.fold(new)]
    return max((at for at, name in given if names.fold(name) == names.fold(scope)), default=0)


def followed(space: Workspace, scope: str, since: int | None = None) -> str:
    """What has become of a name since then, or else since a person last gave it to a project."""
    steps = renames(space)
    if since is None:
        since = _last_given(space, scope) if steps else 0
    for at, old, new in steps:
        if at > since and old == names.fold(scope):
            scope = new
    return scope


def hint_on_renamed(space: Workspace, scope: str) -> str:
    """An agent that was briefed before a rename still uses the old name."""
    renamed = followed(space, scope)
    if names.fold(renamed) == names.fold(scope) or not space.rights.may_read(renamed):
        return ""
    return f"Scope {quoted(scope)} was renamed to {quoted(renamed)}; use that name."


def former_names(space: Workspace, scope: str) -> list[str]:
    """Folded. Some ids and keys were derived from the scope that a thing had at first."""
    return [old for at, old, new in renames(space) if names.fold(followed(space, new, at)) == names.fold(scope)]


def _holds_something(space: Workspace, scope: str) -> bool:
    return any(space.store.stamp(folder) for folder in names.scope_folders(scope))


def _natural_name(space: Workspace, folder: str) -> str:
    """`folder` may be a path of another system."""
    name = names.tidy(re.split(r"[/\\]", folder.rstrip("/\\"))[-1])
    name = forgotten.of(space).scrubbed(name)
    if re.fullmatch(r"(?:[A-Za-z]:|\*)?", name):
        return "root"
    is_home = re.fullmatch(_HOME, folder) or folder == os.path.realpath(os.path.expanduser("~"))
    return "home" if is_home and not _holds_something(space, name) else name


def _is_anothers_from_before(space: Workspace, scope: str, seen: Claim) -> bool:
    """Release 0.2.0 made no claims. Its bookmarks say in which folders a scope's conversations took place."""
    inside = names.scope_folders(scope)[1]
    read = Bookmarks(space.store.root, TRANSCRIPTS).all() if space.store.stamp(inside) else []
    folders = {str(mark.get("cwd")) for mark in read if str(mark.get("files", ""))[2:].startswith(inside)}
    owners = {checkout.holding(os.path.realpath(folder)) for folder in folders if os.path.isdir(folder)}
    namesakes = [one for one in owners if names.fold(os.path.basename(one.folder)) == names.fold(scope)]
    return bool(namesakes) and not any(_seen(one, [seen]).is_same_project(seen) for one in namesakes)


def _other_names(name: str, found: Checkout) -> Iterator[str]:
    if owner := os.path.basename(os.path.dirname(found.origin() or found.folder)):
        yield f"{owner}-{name}"
    yield from (f"{name}-{number}" for number in count(2))


def _kin(seen: Claim, name: str, claims: list[Claim]) -> list[Claim]:
    """The claims of other copies of the project, those with its very origin first."""

    is_plain_clone = seen.repository == _digest_of_name(name)

    def has_moved_on(claim: Claim) -> bool:
        """As a copy of a starter does, when it gets a repository of its own."""
        later = (one for one in claims if one.at > claim.at and one.is_in_place_of(claim) and one.repository)
        has_another = any(one.repository != seen.repository and not seen.is_same_project(one) for one in later)
        return has_another and not (is_plain_clone or names.fold(claim.scope) == names.fold(name))

    same = [claim for claim in claims if seen.is_same_project(claim) and not has_moved_on(claim)]
    return sorted(same, key=lambda claim: not seen.origin or claim.origin != seen.origin)


def _has_parted(seen: Claim, own: list[Claim], claims: list[Claim]) -> bool:
    """Whether it only shared an earlier copy's scope, and now has a new repository that is named as its folder is."""
    if not (own and seen.origin) or any(one.owner_and_name == seen.owner_and_name for one in claims):
        return False
    is_named_anew = seen.repository not in (own[-1].repository, _digest_of_name(own[-1].scope))
    earlier = (one for one in claims if one.scope == own[-1].scope and one.at < own[0].at and one not in own)
    has_earlier_copy = any(os.path.isdir(one.folder) for one in earlier)
    return is_named_anew and has_earlier_copy and seen.repository == _digest_of_name(seen.folder)


def _new_scope(space: Workspace, found: Checkout, seen: Claim, claims: list[Claim], *, has_parted: bool) -> str:
    name = _natural_name(space, found.folder)
    taken = {names.fold(followed(space, claim.scope, claim.at)) for claim in claims}
    renamed = followed(space, name)
    if renamed != name and all(names.fold(claim.scope) != names.fold(name) for claim in claims):
        return renamed
    if renamed != name:  # a hook that was registered with the old name still uses it
        taken.add(names.fold(name))
    is_free = names.fold(name) not in taken and not _is_anothers_from_before(space, name, seen)
    if is_free and _holds_something(space, name):
        return name
    if not has_parted and (kin := _kin(seen, name, claims)):
        return followed(space, kin[0].scope, kin[0].at)
    others = (
        one for one in _other_names(name, found) if not (names.fold(one) in taken or _holds_something(space, one))
    )
    return name if is_free else next(others)


def scope_of(space: Workspace, folder: str, *, dry_run: bool = False) -> str:
    """A folder that is gone, or is on another system, is known only by its path."""
    claims = _claims(space)
    if not os.path.isdir(folder):
        folder = re.sub(_WORKTREE, "", folder)
    is_here = os.path.isabs(folder) or os.path.isdir(folder)
    found = checkout.holding(os.path.realpath(folder)) if is_here else Checkout(folder)
    if not os.path.isdir(found.git or found.folder):
        once = [one for one in claims if one.held(found.folder)]
        if once:
            return followed(space, once[-1].scope, once[-1].at)
        return followed(space, _natural_name(space, found.folder))
    seen = _seen(found, claims)
    same = list(filter(seen.is_same_project, claims))
    own = [one for one in same if one.folder == seen.folder or one.is_in_place_of(seen)]
    has_parted = _has_parted(seen, own, claims)
    if decided := [one for one in same if one.is_chosen] or ([] if has_parted else own):
        scope = followed(space, decided[-1].scope, decided[-1].at)
    else:
        scope = _new_scope(space, found, seen, claims, has_parted=has_parted)
    before = next((one for one in reversed(own) if one[:4] == seen[:4] and one.scope == scope), None)
    claim = seen._replace(scope=scope, at=before.at if before else space.clock())
    # Witnesses change as files do, so they are kept up to date.
    if claim not in _noted(space, scope):
        _note(space, claim, dry_run)
    return scope


def of_conversation(space: Workspace, conversation: str) -> str | None:
    """The scope in which a hook saw it start."""
    start = Bookmarks(space.store.root, STARTS).get(conversation)
    return followed(space, start["scope"], start["at"]) if start else None


def start_conversation(space: Workspace, conversation: str, folder: str) -> str:
    scope = scope_of(space, folder)
    if conversation:
        Bookmarks(space.store.root, STARTS).put(conversation, {"scope": scope, "at": space.clock()})
    return scope


def _note(space: Workspace, claim: Claim, dry_run: bool) -> None:
    if dry_run or not os.path.isdir(space.store.root):
        _unsaved(space).append(claim)
        return
    kept = [one for one in _noted(space, claim.scope) if one[:4] != claim[:4]]
    record = {"claims": [one._asdict() for one in [*kept, claim]]}
    Bookmarks(space.store.root, CLAIMS).put(names.fold(claim.scope), record)


def _mark(tx: "Transaction", claim: Claim, *, is_shared: bool) -> None:
    name = names.digest(repr((*claim[:4], claim.scope, claim.is_chosen)), 16)
    if claim.is_chosen or not tx.space.exists(marks.path_of(marks.PROJECTS, name, private=True)):
        folder = forgotten.of(tx.space).scrubbed(claim.folder)
        marks.put(tx, marks.PROJECTS, name, claim._replace(folder=folder)._asdict(), private=True)
    portable = Claim(*claim[:3], scope=claim.scope, at=claim.at, is_chosen=claim.is_chosen)
    if is_shared and (claim.origin or claim.first_commit):
        marks.put(tx, marks.PROJECTS, None, portable._asdict())


def publish(tx: "Transaction", scope: str, *, is_shared: bool) -> None:
    """After a write in `scope`."""
    for claim in _noted(tx.space, scope):
        _mark(tx, claim, is_shared=is_shared)
        if claim in _unsaved(tx.space):
            tx.afterwards.append(partial(_save, tx.space, claim))


def _save(space: Workspace, claim: Claim) -> None:
    """A claim that stayed in this process would outlive the forgetting of its project."""
    if claim in _unsaved(space):
        _unsaved(space).remove(claim)
        _note(space, claim, dry_run=False)


def publish_shared(tx: "Transaction") -> None:
    """Before a sync, for scopes that had their memories before their project was seen."""
    for claim in _noted_in_all_scopes(tx.space):
        if tx.space.store.stamp(names.scope_folders(claim.scope)[0]):
            _mark(tx, claim, is_shared=True)


def folders_of(space: Workspace, scope: str) -> set[str]:
    """On this machine, past and present."""
    own = (one for one in _claims(space) if names.fold(followed(space, one.scope, one.at)) == names.fold(scope))
    return {one.folder for one in own if one.folder}


def fallback_names(space: Workspace, scope: str) -> set[str]:
    """Folded: the unused names that the scope's projects may get once its marks are dropped."""
    natural = (names.fold(_natural_name(space, folder)) for folder in folders_of(space, scope))
    return {name for name in (*former_names(space, scope), *natural) if not _holds_something(space, name)}


def use(tx: "Transaction", folder: str, given: object) -> str:
    """A person says which scope the project in `folder` is. What is stored stays where it is."""
    if not (scope := tx.guard.scope(given)):
        raise limits.refusal("scope", "'*' is shared by all projects; give this one a name.")
    seen = _seen(checkout.holding(os.path.realpath(folder)), _claims(tx.space))
    _mark(tx, seen._replace(scope=scope, at=tx.space.clock(), is_chosen=True), is_shared=True)
    return seen.folder
