"""Running git, with its failures as our errors."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from memkraft import store
from memkraft.errors import ExternalCommandError, MemKraftError, NotFoundError
from memkraft.markdown import names

# Marks the commits that `sync` makes, so that `capture git` leaves them out in any clone.
TRAILER = "MemKraft-Sync: true"
# Set for the hooks that `sync` triggers. It holds the folder's lock, so ours must not wait for it.
SYNCING = "MEMKRAFT_SYNCING"
# Whatever the user's settings, output has the form that we parse.
_SETTINGS = ("core.quotePath=false", "log.showSignature=false", "log.showRoot=true", "i18n.logOutputEncoding=UTF-8")
_RECORDS = re.compile(r"(?:facts|memories|context/(?:channels|tasks|agents))/.*\.md|episodes/.*\.chat\.md")
_SETTING_FILES = re.compile(
    r"\.gitattributes|\.memkraftignore|\.memkraft/(?:config\.json|policy\.json|decay\.jsonl|marks/\w+/[\w-]+\.json)"
)


class Repository(NamedTuple):
    """A work tree. Git runs in `top`, so paths are relative to that, and `env` is added to its environment."""

    top: str
    env: tuple[tuple[str, str], ...] = ()
    settings: tuple[str, ...] = _SETTINGS

    def with_env(self, **more: str) -> Repository:
        return self._replace(env=(*self.env, *more.items()))

    def with_settings(self, *more: str) -> Repository:
        return self._replace(settings=(*self.settings, *more))

    def attempt(self, *args: str, stdin: str = "") -> subprocess.CompletedProcess[bytes]:
        settings = [part for setting in self.settings for part in ("-c", setting)]
        return store.git.run(self.top, *settings, *args, stdin=stdin, env=dict(self.env))

    def output(self, *args: str, stdin: str = "") -> bytes:
        done = self.attempt(*args, stdin=stdin)
        if done.returncode:
            raise ExternalCommandError(f"git {args[0]} failed in {self.top}: {complaint(done)}", code="git")
        return done.stdout

    def run(self, *args: str, stdin: str = "") -> str:
        return self.output(*args, stdin=stdin).decode(errors="replace")

    def ask(self, *args: str) -> str | None:
        """A one-line answer, or None where git says no."""
        done = self.attempt(*args)
        return None if done.returncode else os.fsdecode(done.stdout).rstrip("\r\n")

    def paths(self, command: str, *args: str) -> list[str]:
        return [os.fsdecode(path) for path in self.output(command, "-z", *args).split(b"\0") if path]

    def changed(self, *args: str) -> list[str]:
        return self.paths("diff", "--name-only", "--no-renames", *args)

    def commit_of(self, name: str) -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def own_file(self, name: str) -> str:
        """The path of one of git's own files, such as MERGE_HEAD."""
        return os.path.join(self.top, self.ask("rev-parse", "--git-path", name) or name)

    def main_worktree(self) -> Repository:
        """The work tree that this one is linked to, or this one."""
        first = self.run("worktree", "list", "--porcelain").partition("\n")[0].removeprefix("worktree ")
        return self._replace(top=os.path.normpath(first)) if os.path.exists(os.path.join(first, ".git")) else self

    def prefix_of(self, folder: str) -> str | None:
        """What the paths under `folder` start with; None if it lies outside the work tree."""
        top, inner = (os.path.join(os.path.realpath(path), "") for path in (self.top, folder))
        inside = os.path.normcase(inner).startswith(os.path.normcase(top))
        return inner[len(top) :].replace(os.sep, "/") if inside else None


def literal(path: str) -> str:
    """A pathspec in which `*` and `[` stand for themselves."""
    return f":(literal){path or '.'}"


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = (done.stderr or done.stdout).decode(errors="replace").splitlines()
    said = " ".join(word for line in lines if not line.startswith("hint:") for word in line.split())
    return said[:1000].rstrip(".") + "." if said else f"it exited with status {done.returncode}."


def find(folder: str) -> Repository:
    """The work tree that holds `folder`."""
    if not os.path.isdir(folder):
        raise NotFoundError(f"There is no folder {folder}; check the path, or create it first.")
    done = Repository(folder).attempt("rev-parse", "--show-toplevel")
    if not done.returncode:
        return Repository(os.path.normpath(os.fsdecode(done.stdout).rstrip("\r\n")))
    if b"not a git repository" in done.stderr:
        raise ExternalCommandError(
            f"{folder} is not a git repository or inside one; run `git init` there, or clone one.",
            code="not_a_repository",
        )
    raise ExternalCommandError(f"git cannot use {folder}: {complaint(done)}", code="git")


def _is_private(path: str) -> bool:
    return names.is_private(path) or path.startswith((f"{names.LOCAL}/", f"{names.CACHE}/"))


def changed_files(git: Repository, prefix: str) -> list[str]:
    """The files that git itself would add, less the tombstones and the history of those that it is to ignore."""
    status = git.paths("status", "--porcelain", "--no-renames", "--untracked-files=all", "--", literal(prefix))
    new = [entry[3 + len(prefix) :] for entry in status if entry[0] == "?"]
    origins = {path: origin for path in new if (origin := names.origin(path)) not in (path, names.DECAY)}
    deliberate = _ignored(git, prefix, origins.values())
    kept_here = {path for path in new if _is_private(path) or deliberate.get(origins.get(path, ""))}
    return [entry[3:] for entry in status if entry[3 + len(prefix) :] not in kept_here]


def ignored_files(git: Repository, prefix: str) -> list[str]:
    return git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--", literal(prefix))


def keeps_here(root: str, paths: list[str]) -> bool:
    """Whether one of these files of the memory at `root` is never committed."""
    if any(map(names.is_private, paths)):
        return True
    with suppress(MemKraftError):  # no repository, or no git
        git = find(root)
        return any(_ignored(git, git.prefix_of(root) or "", paths).values())
    return False


def _ignored(git: Repository, prefix: str, paths: Iterable[str]) -> dict[str, bool]:
    """For each of the memory's paths that git ignores, whether that is deliberate. Tracked paths are never ignored.

    `build/` was meant for something else. `/memories/diary/`, or a rule kept in a subfolder, means these files.
    """
    asked = "".join(f"./{prefix}{path}\0" for path in paths)
    answer = git.attempt("check-ignore", "-z", "--verbose", "--stdin", stdin=asked).stdout if asked else b""
    found = {}
    for source, _, pattern, path in zip(*[iter(os.fsdecode(answer).split("\0"))] * 4, strict=False):
        in_subfolder = not os.path.isabs(source) and re.fullmatch(re.escape(prefix) + r".+/\.gitignore", source)
        if not pattern.startswith("!"):
            found[path[2 + len(prefix) :]] = bool(in_subfolder) or "/" in pattern.removeprefix("**/").rstrip("/*")
    return found


def ignored_by_accident(git: Repository, prefix: str) -> tuple[list[str], list[str]]:
    """MemKraft's own files, which must travel, and the user's notes, which are theirs to decide on."""
    paths = [path.removeprefix(prefix) for path in ignored_files(git, prefix)]
    own = [prefix + path for path in paths if _SETTING_FILES.fullmatch(names.origin(path))]
    origins = {path: names.origin(path) for path in paths if path.lower().endswith(".md") and not _is_private(path)}
    deliberate = _ignored(git, prefix, origins.values())
    # A tombstone, or a log's past, travels if its file would.
    unmeant = {path: origin for path, origin in origins.items() if not deliberate.get(origin)}
    own += [prefix + path for path, origin in unmeant.items() if origin not in deliberate or _RECORDS.fullmatch(origin)]
    return own, [path for path in unmeant if path in deliberate and not _RECORDS.fullmatch(path)]


def stage(git: Repository, paths: list[str]) -> None:
    git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="".join(f"{p}\0" for p in paths))
