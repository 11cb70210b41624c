"""What a project's folder is, apart from its name. It reads git's files, since starting git doubles a hook's time."""

import os
import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from memkraft.formats.ignore import Ignore

_WITNESSES = 20
_GIT_SECONDS = 3


def _text(*path: str) -> str:
    with suppress(OSError, ValueError), open(os.path.join(*path), "rb") as file:
        return os.fsdecode(file.read(1 << 20))
    return ""


class Checkout(NamedTuple):
    folder: str  # of a linked worktree, the main one
    git: str = ""  # git's own folder, if it has one

    def witnesses(self) -> list[str]:
        """They outlast a rename. An inode alone would not do, since a new folder may get that of a deleted one."""
        home = self.git or self.folder
        with suppress(OSError), os.scandir(home) as listing:
            inode = os.stat(home).st_ino
            entries = islice(listing, _WITNESSES)
            return [f"{inode} {entry.inode()} {entry.stat(follow_symlinks=False).st_mtime_ns}" for entry in entries]
        return []

    def origin(self) -> str:
        """The host and path that it was cloned from, however they are reached. Another work tree is no origin."""
        settings = _text(self.git, "config") if self.git else ""
        remotes = dict(re.findall(r'(?m)^\[remote "(.*)"\][^\[]*?^\s*url *= *"?(.*?)"?\s*$', settings))
        url = remotes.get("origin") or next(iter(remotes.values()), "")
        if not url or os.path.exists(os.path.join(self.folder, url.removeprefix("file://"), ".git")):
            return ""
        bare = re.sub(r"^\w+://(?:[^/]*@)?([^/:]*)(?::\d+)?|^[^/]*@", r"\1", url)
        return re.sub(r"[:/\\]+", "/", bare).rstrip("/").removesuffix(".git").lower()

    def has_commits(self) -> bool:
        signs = ("logs/HEAD", "packed-refs", "reftable")
        return bool(self.git) and any(os.path.exists(os.path.join(self.git, name)) for name in signs)

    def first_commit(self) -> str:
        """This alone starts git. Empty if git cannot tell in time."""
        import subprocess

        command = ["git", f"--git-dir={self.git}", "rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"]
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS)
            return done.stdout.decode().strip()
        return ""


def holding(folder: str) -> Checkout:
    """The repository that holds `folder` and does not ignore it; else the folder itself."""
    top = folder
    while not os.path.exists(os.path.join(top, ".git")):
        if top == (top := os.path.dirname(top)):
            return Checkout(folder)
    found = _at(top)
    return Checkout(folder) if _ignores(top, found.git, folder) else found


def _at(top: str) -> Checkout:
    git = os.path.join(top, ".git")
    if pointer := _text(git).strip().removeprefix("gitdir: "):
        git = os.path.normpath(os.path.join(top, pointer))
    # Only a linked worktree has this file. A submodule is a project of its own.
    if common := _text(git, "commondir").strip():
        git = os.path.normpath(os.path.join(git, common))
        top = os.path.dirname(git) if os.path.basename(git).startswith(".") else git.removesuffix(".git")
    return Checkout(top, git)


def _excludes_file(git: str) -> str:
    """What git ignores in every repository of this user's, or in this one by its settings."""
    own = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    settings = "\n".join([_text(own, "config"), _text(os.path.expanduser("~/.gitconfig")), _text(git, "config")])
    named = re.findall(r'(?im)^\s*excludesfile *= *"?(.*?)"?\s*$', settings)
    return os.path.expanduser(named[-1]) if named else os.path.join(own, "ignore")


def _ignores(top: str, git: str, folder: str) -> bool:
    """As in git, the nearest file with a rule for a folder decides."""
    parts = os.path.relpath(folder, top).split(os.sep) if folder != top else []
    files = [(0, Ignore(f"{_text(_excludes_file(git))}\n{_text(git, 'info', 'exclude')}"))] if parts else []
    for depth in range(len(parts)):
        files.append((depth, Ignore(_text(top, *parts[:depth], ".gitignore").lstrip("\ufeff"))))
        rulings = (rules.ruling("/".join(parts[start : depth + 1]), folder=True) for start, rules in reversed(files))
        if next((ruling for ruling in rulings if ruling is not None), False):
            return True
    return False
