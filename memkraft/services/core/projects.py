"""Which project a folder belongs to. It reads git's files, since starting git would double a hook's time."""

from __future__ import annotations

import os
from contextlib import suppress


def scope_of(folder: str) -> str:
    """The name of the repository that holds `folder` (of a linked worktree, the main one), else the folder's."""
    folder = top = os.path.abspath(folder)
    while not os.path.exists(os.path.join(top, ".git")):
        if top == (top := os.path.dirname(top)):
            return os.path.basename(folder) or "root"
    return os.path.basename(_main_worktree(top)) or "root"


def _first_line(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.readline(4096)).strip()


def _main_worktree(top: str) -> str:
    # Only a linked worktree has both files. A submodule is a project of its own.
    with suppress(OSError, ValueError):
        own = os.path.join(top, _first_line(os.path.join(top, ".git")).removeprefix("gitdir: "))
        common = os.path.normpath(os.path.join(own, _first_line(os.path.join(own, "commondir"))))
        return os.path.dirname(common) if os.path.basename(common).startswith(".") else common.removesuffix(".git")
    return top
