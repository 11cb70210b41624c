"""Commits as `change` memories.

A memory's id and bytes follow from the commit and the scope alone. So the files themselves say what has
been captured, and two clones that capture the same commit write the same file."""

import os
import re
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from memkraft import limits
from memkraft.control import pauses
from memkraft.core import Guard, Transaction, Workspace, forgotten, transaction
from memkraft.errors import InvalidInputError, quoted, warn
from memkraft.git import repository
from memkraft.index.rows import Role
from memkraft.markdown import names
from memkraft.memories import saving
from memkraft.results import Captured, Skipped
from memkraft.store.folder import replace_file
from memkraft.text import render, times
from memkraft.transfer import common

_FILES_LISTED = 100
_TEXT_CHARS = 100_000
_POLL_SECONDS = 1.0
# No path is empty, so a field that is empty ends a commit's list of files.
_LOG = ("log", "--stdin", "--no-walk=unsorted", "-z", "--name-only", "--no-renames", "--diff-merges=first-parent")
_LAYOUT = "--format=%x00%H%x00%at%x00%an%x00%B"
_HOOKS = ("post-commit", "post-merge")
_SHELL = re.compile(rb"#!.*\b(?:ba|da|z|k)?sh\b")


class Commit(NamedTuple):
    hash: str
    authored: int
    author: str
    message: str
    files: list[str]


class Capture:
    """One repository's commits, going into one scope."""

    def __init__(self, space: Workspace, repo: str, scope: str, tags: list[str]) -> None:
        self._space, self._git, self._tags = space, repository.find(os.path.abspath(repo)), tags
        self._scope = common.scope_of(Guard(space), scope)
        self._memory = self._git.prefix_of(space.store.root)
        if self._memory is None:
            self._memory = self._git.main_worktree().prefix_of(space.store.root)

    def run(self) -> Captured:
        """Capture the commits of the current branch that are new, oldest first."""
        listing = ("rev-list", "--reverse", "--invert-grep", f"--grep=^{repository.TRAILER}$", "HEAD", "--")
        hashes = self._git.run(*listing).split() if self._git.commit_of("HEAD") else []
        own_pauses = [pause for pause in pauses.every(self._space) if pause.covers(self._scope)]
        if any(pause.until is None for pause in own_pauses):
            warn(f"Scope {quoted(self._scope)} is paused, so no commit was captured; `memkraft resume` ends that.")
            hashes = []
        ids = {commit: saving.derived_id(self._scope, commit) for commit in hashes}
        known = self._known(ids)
        new = [commit for commit in hashes if commit not in known]
        guard, skipped, captured = Guard(self._space), list[Skipped](), list[str]()
        for batch in common.batches(new, partial(self._space.progress, "read commit")):
            drafts = []
            for commit in self._read(batch):
                if any(pause.lasted_at(commit.authored) for pause in own_pauses):
                    continue
                try:
                    if draft := self._draft(guard, commit):
                        drafts.append((draft, ids[commit.hash], commit.authored))
                except InvalidInputError as error:
                    skipped.append({"source": f"git:{commit.hash}", "reason": str(error)})
            captured += transaction.run(self._space, _store, drafts) if drafts else []
        return {
            "captured": len(captured),
            "known": len(known),
            "ids": captured,
            "redacted": guard.redacted(),
            "skipped": skipped,
            "hooks": [],
        }

    def _known(self, ids: dict[str, str]) -> set[str]:
        """The commits that are stored in the scope, or were retracted or forgotten. `ids` are by commit."""
        self._space.index.expire()
        scope, gone = self._scope, forgotten.of(self._space)
        found = self._space.query(lambda snapshot: snapshot.keyed([f"git:{commit}" for commit in ids], Role.SOURCE))
        stored = {source.removeprefix("git:") for _, source, row in found if row.scope == scope}
        return stored | {
            one for one in ids if gone.when("source", f"git:{one}", scope=scope) or gone.when("memory", ids[one])
        }

    def watch(self) -> Iterator[Captured]:
        """Capture now, and again whenever the branch moves."""
        while True:
            seen = self._git.commit_of("HEAD")
            yield self.run()
            while self._git.commit_of("HEAD") == seen:
                time.sleep(_POLL_SECONDS)

    def install_hook(self) -> list[str]:
        """The command has absolute paths, since an editor's git may not have the shell's PATH."""
        home, root = Path(__file__).resolve().parents[2], self._space.store.root
        found = [] if home.name in ("site-packages", "dist-packages") else ["env", f"PYTHONPATH={home}"]
        # -P: a project with a folder named memkraft must not be run in our place.
        # ".": linked worktrees share the hook, and git runs it in the one that has the commit.
        command = [*found, sys.executable, "-P", "-m", "memkraft", "--dir", root, "capture", "git", "."]
        command += [f"--scope={self._scope}", *(f"--tag={tag}" for tag in self._tags)]
        return _install_hooks(self._git, command, f"{root}\n{self._git.main_worktree().top}\n{self._scope}")

    def _read(self, hashes: Sequence[str]) -> Iterator[Commit]:
        fields = iter(self._git.run(*_LOG, _LAYOUT, stdin="\n".join(hashes) + "\n").split("\0")[1:])
        for commit, seconds, author, message in zip(*[fields] * 4, strict=False):
            files = [path.lstrip("\n") for path in iter(fields.__next__, "")]
            authored = int(seconds) * times.SECOND if re.fullmatch(r"\d{1,11}", seconds) else 0
            yield Commit(commit, authored, author, message.strip(), files)

    def _is_memory(self, path: str) -> bool:
        if self._memory == "":  # the memory folder is the whole repository, which may hold code too
            return path.startswith(".memkraft/") or path.endswith((".md", ".gitkeep", ".gitattributes"))
        return self._memory is not None and path.startswith(self._memory)

    def _draft(self, guard: Guard, commit: Commit) -> saving.Draft | None:
        files = [path for path in commit.files if not self._is_memory(path)]
        if commit.files and not files:
            return None
        author = guard.text("author", commit.author[: limits.NAME_CHARS], blank=True)
        text = _text(commit._replace(author=author, files=files), self._space.policy.max_chars or _TEXT_CHARS)
        text, tags = self._space.policy.conforming(text, "change", self._tags, self._scope)
        statement = saving.Statement(text, self._scope, "confirmed", "change", tags, f"git:{commit.hash}")
        return saving.draft(guard, statement, author)


def _store(tx: Transaction, drafts: list[tuple[saving.Draft, str, int]]) -> list[str]:
    """A hook and a watcher may both have seen a commit, so only the new files count."""
    return [memory_id for draft, memory_id, authored in drafts if saving.create(tx, draft, memory_id, authored)[1]]


def capture(space: Workspace, repo: str, scope: str, tags: list[str], *, install_hook: bool) -> Captured:
    job = Capture(space, repo, scope, tags)
    installed = job.install_hook() if install_hook else []
    return {**job.run(), "hooks": installed}


def _text(commit: Commit, limit: int) -> str:
    """The message, then a line of provenance. The files give way first, and then the message's end."""
    room = limit - len("[change] ")
    origin = f"Commit {commit.hash[:12]} by {commit.author}."
    message = commit.message or "(no message)"
    listed: list[str] = []
    left = max(room - len(message), room // 4) - len(origin) - len("\n\n Files:  and 1,000,000 more")
    for path in commit.files[:_FILES_LISTED]:
        # In backticks, a path such as [[slug]].js is no link.
        spelled = f"`{' '.join(render.printable(path).replace('`', ' ').split())}`"
        if (left := left - len(spelled) - 2) >= 0:
            listed.append(spelled)
    more = len(commit.files) - len(listed)
    if listed:
        origin += f" Files: {', '.join(listed)}" + (f" and {more:,} more" if more else "")
    if len(message) > (kept := max(room - len(origin) - 2, 20)):
        # Between words, so that the first half of a secret cannot slip past redaction.
        message = message[: kept - 1].rsplit(None, 1)[0] + "…"
    return f"{message}\n\n{origin}"


def _install_hooks(git: repository.Repository, command: list[str], identity: str) -> list[str]:
    """Add `command` to the hooks, in place of an earlier one with this `identity`. Returns their paths."""
    signature = f"# memkraft capture {names.digest(identity, 8)}"
    line = f'[ -n "${repository.SYNCING}" ] || {shlex.join(command)} </dev/null >/dev/null || true  {signature}'
    if "\n" in line:
        raise InvalidInputError("A hook cannot name a path, scope or tag with a line break in it; rename that.")
    folder = Path(git.own_file("hooks"))
    own = repository.Repository(os.path.join(git.top, git.ask("rev-parse", "--git-common-dir") or ".git"))
    if all(place.prefix_of(str(folder)) is None for place in (own, git, git.main_worktree())):
        raise InvalidInputError(
            f"Git takes this repository's hooks from {folder}, which other repositories may share (core.hooksPath), "
            "so nothing was installed; use --watch, or run: "
            + shlex.join(["git", "config", "core.hooksPath", os.path.join(own.top, "hooks")])
        )
    scripts = {folder / name: _with_line(folder / name, line, signature) for name in _HOOKS}
    folder.mkdir(parents=True, exist_ok=True)
    for path, script in scripts.items():
        replace_file(str(path), script, mode=0o755)
    return [str(path) for path in scripts]


def _with_line(path: Path, line: str, signature: str) -> bytes:
    first, *rest = ((path.read_bytes() if path.exists() else b"") or b"#!/bin/sh\n").split(b"\n")
    if path.is_symlink() or not _SHELL.match(first) or (path.exists() and not os.access(path, os.X_OK)):
        raise InvalidInputError(
            f"{path} is a link, is switched off or is no shell script, so it was left alone; make it run: {line}"
        )
    # At the top, since the script that is there may end with `exit` or `exec`.
    return b"\n".join(
        [first, os.fsencode(line), *(old for old in rest or [b""] if not old.endswith(signature.encode()))]
    )
