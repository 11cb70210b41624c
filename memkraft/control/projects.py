"""Which scope a folder's project has. A project takes its folder's name when it is first seen, unless that is taken."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from memkraft import store
from memkraft.core import Workspace, scope_map
from memkraft.core.scope_map import CHECKOUT, FOLDER, FORMER_NAME, REPOSITORY, WORK_TREE, Entry
from memkraft.errors import ExternalCommandError
from memkraft.markdown import names

_WORKTREE = r"[/\\]?(?:\.claude[/\\]|\.)worktrees[/\\].*"
_HOME = r"(?i)(?:[a-z]:)?[/\\](?:root|(?:home|users)[/\\][^/\\]+)[/\\]?"
_GIT_SECONDS = 3


class Project(NamedTuple):
    folder: str  # its top; of a linked worktree, the main one's
    keys: tuple[str, ...]  # in the map of scopes
    origin: str = ""


def _ask_git(folder: str, *args: str) -> str:
    """Git's answer; "" if it says no, is missing or is late."""
    with suppress(ExternalCommandError):
        done = store.git.run(folder, *args, timeout=_GIT_SECONDS)
        return "" if done.returncode else os.fsdecode(done.stdout).strip()
    return ""


def repository_above(folder: str) -> str | None:
    """The nearest folder that has git's own in it: `folder` itself, or one above."""
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def _checkout_key(git_folder: str) -> str:
    """A key that outlasts a move. An inode alone would not do, since a new folder may get that of a deleted one."""
    made = os.path.join(git_folder, "description")
    return f"{CHECKOUT}{os.stat(git_folder).st_ino} {os.stat(made).st_mtime_ns if os.path.exists(made) else git_folder}"


def _origin(top: str) -> str:
    """The host and path that it was cloned from, however they are reached. Another work tree is no origin."""
    remotes = dict(re.findall(r"(?m)^remote\.(.*?)\.url (.*)", _ask_git(top, "config", "--get-regexp", r"^remote\.")))
    url = remotes.get("origin") or next(iter(remotes.values()), "")
    if not url or os.path.exists(os.path.join(top, url.removeprefix("file://"), ".git")):
        return ""
    bare = re.sub(r"^\w+://(?:[^/]*@)?([^/:]*)(?::\d+)?|^[^/]*@", r"\1", url)
    return re.sub(r"[:/\\]+", "/", bare).rstrip("/").removesuffix(".git").lower()


def holding(folder: str) -> Project:
    """The repository that holds `folder` and does not ignore it; else the folder itself."""
    folder = os.path.realpath(folder)
    top = repository_above(folder)
    if not top or (top != folder and _ask_git(top, "check-ignore", "--no-index", "--", f"{folder}{os.sep}")):
        return Project(folder, (FOLDER + folder,))
    git_folder = os.path.join(top, ".git")
    if os.path.isfile(git_folder):  # a linked worktree, or a submodule, which is a project of its own
        common, _, own = _ask_git(top, "rev-parse", "--git-common-dir", "--git-dir").partition("\n")
        git_folder = os.path.realpath(os.path.join(top, common))
        if common != own:
            is_hidden = os.path.basename(git_folder).startswith(".")
            top = os.path.dirname(git_folder) if is_hidden else git_folder.removesuffix(".git")
    origin = _origin(folder)
    repository = origin or _ask_git(folder, "rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
    if not repository:
        return Project(top, (_checkout_key(git_folder), FOLDER + top))
    name = names.digest(names.fold(os.path.basename(top)), 16)
    keys = (_checkout_key(git_folder), f"{REPOSITORY}{names.digest(repository, 16)} {name}", WORK_TREE + top)
    return Project(top, keys, origin)


def holds_something(space: Workspace, scope: str) -> bool:
    return any(space.store.stamp(folder) for folder in names.scope_folders(scope))


def natural_name(space: Workspace, folder: str) -> str:
    """The scope that a folder is named for. `folder` may be a path of another system."""
    name = names.tidy(re.split(r"[/\\]", folder.rstrip("/\\"))[-1])
    if re.fullmatch(r"(?:[A-Za-z]:|\*)?", name):
        return "root"
    is_home = re.fullmatch(_HOME, folder) or folder == os.path.realpath(os.path.expanduser("~"))
    return "home" if is_home and not holds_something(space, name) else name


def _other_names(name: str, project: Project) -> Iterator[str]:
    if owner := os.path.basename(os.path.dirname(project.origin or project.folder)):
        yield f"{owner}-{name}"
    yield from (f"{name}-{number}" for number in count(2))


def _free_scope(space: Workspace, project: Project) -> str:
    """A scope for a project that is seen for the first time, which no other project has."""
    others = (one for one in scope_map.entries(space) if not all(key.startswith(FORMER_NAME) for key in one.keys))
    taken = {names.fold(entry.scope) for entry in others}
    name = natural_name(space, project.folder)
    if names.fold(scope := scope_map.followed(space, name)) not in taken:
        return scope
    unused = (one for one in _other_names(name, project) if scope_map.followed(space, one) == one)
    return next(one for one in unused if names.fold(one) not in taken and not holds_something(space, one))


def _of_absent(space: Workspace, folder: str) -> str:
    """The scope of a folder that is gone or on another system, which is known only by its path."""
    above = [folder[: found.start()] for found in re.finditer(r"[/\\]", folder)]
    keys = [FOLDER + folder, *(WORK_TREE + one for one in [folder, *above] if not os.path.isdir(one))]
    entry = scope_map.find(space, keys)
    return scope_map.followed(space, entry.scope if entry else natural_name(space, folder))


def scope_of(space: Workspace, folder: str, *, dry_run: bool = False, ask_git: bool = False) -> str:
    """The scope of the project that holds `folder`. Unless told to `ask_git`, a known top folder needs none."""
    if not os.path.isdir(folder):
        folder = re.sub(_WORKTREE, "", folder)
    if not (os.path.isdir(folder) or (os.path.isabs(folder) and repository_above(folder))):
        return _of_absent(space, folder)
    while not os.path.isdir(folder):  # a folder of the repository that has been removed since
        folder = os.path.dirname(folder)
    if not ask_git and os.path.isdir(git_folder := os.path.join(folder, ".git")):
        own = scope_map.find(space, [_checkout_key(git_folder)])
        if own and own.keys[-1].endswith(f" {os.path.realpath(folder)}"):
            return scope_map.followed(space, (scope_map.find(space, own.keys[:2]) or own).scope)
    project = holding(folder)
    # Another repository may have been at the same path before, so the path alone counts only for a plain folder.
    entry = scope_map.find(space, project.keys[:2]) or scope_map.find(space, [FOLDER + project.folder])
    scope = scope_map.followed(space, entry.scope) if entry else _free_scope(space, project)
    if not any(known.keys == project.keys for known in scope_map.leading_to(space, scope)):
        scope_map.note(space, Entry(project.keys, scope, entry.at if entry else 0), dry_run=dry_run)
    return scope


def scope_here(space: Workspace) -> str | None:
    """The scope of the working folder, if that is in a repository or is known as a project. Apps start anywhere."""
    folder = os.path.realpath(os.getcwd())
    top = repository_above(folder)
    is_project = (top and top != os.path.realpath(space.store.root)) or scope_map.find(space, [FOLDER + folder])
    return scope_of(space, folder) if is_project else None
