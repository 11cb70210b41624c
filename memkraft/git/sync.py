"""Commit the memory folder, merge what the remote has, and push.

The folder's lock is held while git reads or changes the work tree, and never across the network.
"""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from memkraft import control
from memkraft.core import Guard, Workspace, forgotten, scope_map, transaction
from memkraft.errors import ExternalCommandError, InvalidInputError, listed, warn
from memkraft.git import merging, repository, subjects
from memkraft.git.repository import Repository, complaint, literal
from memkraft.markdown import names
from memkraft.markdown.document import conflict
from memkraft.results import Synced
from memkraft.store import config
from memkraft.store.folder import holds
from memkraft.upkeep import initialise

_ROUNDS = 8
_UNFINISHED_REFS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_UNFINISHED_FOLDERS = {"rebase-merge": "rebase", "rebase-apply": "rebase", "sequencer": "cherry-pick or revert"}
# The user's settings are meant for their own merges. Here they would move their work, or decide without us.
_SETTINGS = (
    "merge.autoStash=false",
    "push.followTags=false",
    "rerere.enabled=false",
    "core.safecrlf=false",
    "merge.directoryRenames=false",  # tombstoning most of a folder is no reason to archive another clone's new notes
)
_PRIVATE_TALK = rb'"episodes/[^"\n]{1,600}\.local\.md"'
_KEPT = "Your changes are committed here, so nothing is lost"


class Upstream(NamedTuple):
    remote: str
    ref: str


def sync(space: Workspace, message: object) -> Synced:
    if space.thread.uncommitted:
        raise InvalidInputError("sync cannot run inside a batch, whose writes are not on disk yet; call it afterwards.")
    guard = Guard(space) if message is not None else None
    text = guard.body("message", message) if guard else None
    if guard and (redacted := guard.redacted()):
        warn(f"Redacted from the message: {', '.join(redacted)}. Keep secrets in a secret store.")
    return _Sync(space, text, space.author).run()


def _signing(git: Repository, author: str | None) -> Repository:
    """A machine on which nobody has told git a name can still commit."""
    for role in ("AUTHOR", "COMMITTER"):
        if git.ask("var", f"GIT_{role}_IDENT") is None:
            name = author or git.ask("config", "user.name") or "MemKraft"
            git = git.with_env(**{f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": "memkraft@localhost"})
    return git


def _conflict(paths: list[str], remedy: str) -> ExternalCommandError:
    return ExternalCommandError(
        f"Conflict in {listed(paths)}: both sides changed it, and both versions are kept. {remedy}", code="conflict"
    )


def _unmerged(git: Repository) -> list[str]:
    return list(dict.fromkeys(git.changed("--diff-filter=U")))


class _Sync:
    def __init__(self, space: Workspace, message: str | None, author: str | None) -> None:
        self._space, self._message = space, message
        self._git = _signing(repository.find(space.store.root), author).with_env(**{repository.SYNCING: "1"})
        self._prefix = self._git.prefix_of(space.store.root) or ""
        self._folder = literal(self._prefix)
        self._branch = self._checked_branch()
        self._git = self._git.with_settings(*_SETTINGS, f"branch.{self._branch}.mergeOptions=")
        self._ignored_notes: list[str] = []
        self._committed: set[str] = set()
        self._pulled: set[str] = set()

    def run(self) -> Synced:
        with self._space.store.locked():
            self._finish_merge()
            # A folder that nothing has written to takes its settings from the remote instead.
            if self._space.store.exists(config.PATH):
                initialise.init(self._space)
                transaction.run(self._space, _publish_projects)
            self._commit()
        self._name_ignored_notes()
        upstream = self._upstream()
        pushed = self._exchange(upstream) if upstream else False
        return {
            "committed": self._in_folder(self._committed), "pulled": self._in_folder(self._pulled), "pushed": pushed,
            "remote": upstream.remote if upstream else None, "branch": self._branch,
        }  # fmt: skip

    def _in_folder(self, paths: set[str]) -> list[str]:
        return sorted(path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix))

    def _name_ignored_notes(self) -> None:
        ignored = self._ignored_notes
        if notes := ignored and self._space.query(lambda snapshot: list(filter(snapshot.row, ignored))):
            warn(
                f"Git ignores {listed(notes)}, so other clones will not get that. To share a note, `git add -f` it; "
                f"to keep it here without this warning, ignore it by its path, as in /{self._prefix}{notes[0]}."
            )

    def _checked_branch(self) -> str:
        git = self._git
        # Refs need not be files, so git is asked for them.
        unfinished = [action for name, action in _UNFINISHED_FOLDERS.items() if os.path.exists(git.own_file(name))]
        unfinished += [action for ref, action in _UNFINISHED_REFS.items() if git.commit_of(ref)]
        if unfinished:
            raise ExternalCommandError(f"A git {unfinished[0]} is under way in {git.top}; finish or abort it first.")
        if self._prefix and git.ask("check-ignore", "--quiet", f"./{self._prefix[:-1]}") is not None:
            raise ExternalCommandError(
                f"The repository {git.top} ignores {self._prefix}; take it out of .gitignore, "
                "or run `git init` in the memory folder to give it a repository of its own."
            )
        if not (ref := git.ask("symbolic-ref", "--quiet", "HEAD")):
            raise ExternalCommandError(f"{git.top} is on no branch (detached HEAD); run `git switch BRANCH` first.")
        return ref.removeprefix("refs/heads/")

    def _upstream(self) -> Upstream | None:
        git, remotes = self._git, self._git.run("remote").split()
        remote, ref = (git.ask("config", f"branch.{self._branch}.{key}") for key in ("remote", "merge"))
        if not remote or remote == ".":
            if len(remotes) > 1 and "origin" not in remotes:
                raise ExternalCommandError(
                    f"{self._branch} follows none of the remotes {listed(remotes)}. {_KEPT}; "
                    f"choose one with `git push -u REMOTE {self._branch}`."
                )
            remote, ref = "origin" if "origin" in remotes else next(iter(remotes), None), None
        own = f"refs/heads/{self._branch}"
        if ref and ref != own and self._prefix and git.commit_of(ref):
            # A project's feature branch made from origin/main follows it, but its commits must not land there.
            ref = own
        return Upstream(remote, ref or own) if remote else None

    def _content(self, path: str) -> bytes:
        file = Path(self._git.top, path)
        return file.read_bytes() if file.is_file() else b""

    def _refuse_markers(self, paths: list[str]) -> None:
        texts = (path for path in paths if path.lower().endswith((".md", ".json", ".jsonl", ".gitattributes")))
        if marked := [path for path in texts if conflict(self._content(path).decode(errors="replace"))]:
            raise _conflict(marked, "Keep the right lines, delete the markers, and run `memkraft sync` again.")

    def _finish_merge(self) -> None:
        """Conclude the merge at which an earlier sync stopped, once a person has settled it."""
        git, unmerged = self._git, _unmerged(self._git)
        if not git.commit_of("MERGE_HEAD"):
            if unmerged:
                raise _conflict(unmerged, "Resolve it and `git add` it, then sync again.")
            return
        started = Path(git.own_file("MERGE_MSG"))
        if not started.exists() or repository.TRAILER.encode() not in started.read_bytes():
            waiting = f", with a conflict in {listed(unmerged)}" if unmerged else ""
            raise ExternalCommandError(
                f"A git merge is under way in {git.top}{waiting}; commit or abort it first.", code="conflict"
            )
        # Git writes no markers into a binary file, so only `git add` can tell us that it is settled.
        if manual := [path for path in unmerged if not path.startswith(self._prefix) or b"\0" in self._content(path)]:
            raise _conflict(manual, "Resolve it and `git add` it, then sync again.")
        merged = git.changed("--cached")
        self._refuse_markers([path for path in merged if path.startswith(self._prefix)])
        incoming = set(git.changed("HEAD", "MERGE_HEAD"))
        if foreign := [path for path in merged if not path.startswith(self._prefix) and path not in incoming]:
            raise ExternalCommandError(f"{listed(foreign)} would join the merge commit; unstage it and sync again.")
        self._conclude(git)
        self._settle(set(merged), incoming)

    def _settle(self, pulled: set[str], differing: set[str]) -> None:
        self._pulled |= pulled
        control.merged.settle(self._space, self._in_folder(pulled), self._in_folder(differing))

    def _without_private_talk(self, paths: list[str]) -> list[str]:
        """An export or a saved page holds the conversations that were never shared, whoever put it there."""
        others = (path for path in paths if not path.lower().endswith(".md") and ".memkraft/" not in path)
        holding = [path for path in others if holds(os.path.join(self._git.top, path), _PRIVATE_TALK)]
        if holding and self._git.paths("ls-files", "--", *map(literal, holding)):
            message = f"{listed(holding)} holds private conversations; move it out of the folder, and sync again."
            raise ExternalCommandError(message, code="private")
        if holding:
            warn(f"Left out {listed(holding)}, which holds private conversations; keep it outside the memory folder.")
        return [path for path in paths if path not in holding]

    def _commit(self) -> None:
        git = self._git
        own, self._ignored_notes = repository.ignored_by_accident(git, self._prefix)
        if not (changed := self._without_private_talk(repository.changed_files(git, self._prefix)) + own):
            return
        self._refuse_markers(changed)
        repository.stage(git, changed)
        if paths := git.changed("--cached", "--", self._folder):
            message = f"{self._message or subjects.of_staged(git, self._prefix)}\n\n{repository.TRAILER}\n"
            # With a path, git leaves whatever else is staged out of the commit, and staged.
            git.run(
                "commit", "--quiet", "--cleanup=whitespace", "--file=-", "--only", "--", self._folder, stdin=message
            )
            self._committed.update(paths)

    def _exchange(self, upstream: Upstream) -> bool:
        """Pull and push, again if another machine pushed in between. True if there was something to push."""
        git, theirs = self._git, self._fetch(upstream)
        for _ in range(_ROUNDS):
            if theirs and git.ask("merge-base", "--is-ancestor", theirs, "HEAD") is None:
                with self._space.store.locked():
                    self._commit()
                    differing = git.changed("HEAD", theirs) if git.commit_of("HEAD") else []
                    with self._space.store.changed_by_another_program():
                        pulled = self._merge(theirs, upstream)
                    self._settle(pulled, set(differing) or pulled)
                    self._commit()
            if git.commit_of("HEAD") == theirs:
                return False
            self._refuse_to_push_the_project(theirs, upstream)
            follow = [] if git.ask("config", f"branch.{self._branch}.remote") else ["--set-upstream"]
            pushed = git.attempt("push", "--quiet", *follow, "--", upstream.remote, f"HEAD:{upstream.ref}")
            if not pushed.returncode:
                return True
            before, theirs = theirs, self._fetch(upstream)
            if theirs == before and b"cannot lock ref" not in pushed.stderr:
                break
        raise ExternalCommandError(
            f"The push to {upstream.remote} failed: {complaint(pushed)} {_KEPT}; sync again once that is mended.",
            code="push",
        )

    def _refuse_to_push_the_project(self, theirs: str | None, upstream: Upstream) -> None:
        """A push carries the whole branch, and only its author may publish a commit outside the memory folder."""
        if not self._prefix:
            return
        unpushed = ("HEAD", "--not", theirs or f"--remotes={upstream.remote}")
        outside = ("--", ".", f":(exclude,literal){self._prefix}")
        if own := self._git.run("log", "--full-history", "--no-merges", "--format=%h %s", *unpushed, *outside):
            raise ExternalCommandError(
                f"Nothing was pushed, as the project's own commits would go too: {listed(own.splitlines())}. {_KEPT}; "
                "they go with your next `git push`.",
                code="unpushed",
            )

    def _fetch(self, upstream: Upstream) -> str | None:
        """The remote branch's commit; None before the first push."""
        fetched = self._git.attempt("fetch", "--quiet", "--no-tags", "--", upstream.remote, upstream.ref)
        if not fetched.returncode:
            return self._git.commit_of("FETCH_HEAD")
        if b"couldn't find remote ref" in fetched.stderr.lower():
            return None
        raise ExternalCommandError(
            f"Could not pull from or push to {upstream.remote}: {complaint(fetched)} {_KEPT}; sync again later.",
            code="remote",
        )

    def _merge(self, theirs: str, upstream: Upstream) -> set[str]:
        """Returns the files that it changed."""
        git, before = self._git, self._git.commit_of("HEAD")
        staged = git.changed("--cached", "--ita-visible-in-index") if before else []
        self._refuse_to_overwrite(staged, theirs, upstream)
        if staged:
            self._merge_beside(theirs, upstream)
        elif conflicts := self._try_merge(git, theirs, upstream):
            raise _conflict(conflicts, "Edit it to what it should be, and run `memkraft sync` again.")
        return set(git.changed(before, "HEAD") if before else git.paths("ls-files"))

    def _refuse_to_overwrite(self, staged: list[str], theirs: str, upstream: Upstream) -> None:
        """Git would replace an ignored file without a word."""
        git = self._git
        base = git.ask("merge-base", "HEAD", theirs)
        incoming = git.changed(base, theirs) if base else git.paths("ls-tree", "-r", "--name-only", theirs)
        ignored = [path for path in repository.ignored_files(git, self._prefix) if not path.endswith("/.gitkeep")]
        if both := sorted({*staged, *git.changed("--ignore-submodules"), *ignored}.intersection(incoming)):
            raise ExternalCommandError(
                f"{listed(both)} is not committed here and has changed on {upstream.remote}. {_KEPT}; "
                "commit that too or move it away, then sync again.",
                code="conflict",
            )

    def _try_merge(self, git: Repository, theirs: str, upstream: Upstream) -> list[str]:
        """The files in conflict, if any."""
        subject = f"Merge memory from {upstream.remote}"
        message = f"{subject}\n\n{repository.TRAILER}\n"
        plan = merging.Plan(git, self._prefix, theirs) if git.commit_of("HEAD") else None
        # The trailer lets a later sync conclude the merge, so it is withheld until the plan has been applied.
        options = ["--no-commit", "-m", subject] if plan and plan.is_needed else ["-m", message]
        # Two machines may each have begun the same memory before either pushed.
        if not self._prefix and git.ask("cat-file", "-e", f"{theirs}:{config.PATH}") is not None:
            options.append("--allow-unrelated-histories")
        done = git.attempt("merge", "--quiet", "--no-edit", "--ff", *options, theirs)
        if done.returncode and not _unmerged(git):
            raise ExternalCommandError(f"Could not merge {upstream.remote}: {complaint(done)} {_KEPT}.", code="git")
        if plan and plan.is_needed:
            gone = forgotten.of(self._space)  # the marks of both sides are in the work tree by now
            plan.apply(git, lambda path: bool(gone.when("file", names.unarchived(path))))
            Path(git.own_file("MERGE_MSG")).write_bytes(os.fsencode(message))
            if not _unmerged(git):
                self._conclude(git)
        return _unmerged(git)

    def _conclude(self, git: Repository) -> None:
        repository.stage(git, self._without_private_talk(repository.changed_files(git, self._prefix)))
        git.run("commit", "--quiet", "--no-edit", "--cleanup=strip")

    def _merge_beside(self, theirs: str, upstream: Upstream) -> None:
        """Git refuses to merge while anything is staged, so merge in an index that has nothing staged."""
        git, before = self._git, self._git.commit_of("HEAD") or ""
        with tempfile.TemporaryDirectory() as scratch:
            aside = git.with_env(GIT_INDEX_FILE=os.path.join(scratch, "index"))
            aside.run("read-tree", "HEAD")
            aside.attempt("update-index", "-q", "--refresh")
            try:
                conflicts = self._try_merge(aside, theirs, upstream)
            finally:
                if git.commit_of("MERGE_HEAD"):
                    aside.run("merge", "--abort")
        if conflicts:
            raise _conflict(conflicts, "Commit or unstage your staged work, then sync again to resolve it.")
        if merged := git.changed(before, "HEAD"):
            pathspecs = "\0".join(map(literal, merged))
            git.run("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=pathspecs)


def _publish_projects(tx: transaction.Transaction) -> None:
    """Give git the projects of the scopes that had their memories before the project was seen."""
    for scope in {entry.scope for entry in scope_map.entries(tx.space)}:
        if tx.space.store.stamp(names.scope_folders(scope)[0]):
            scope_map.publish(tx.space, tx.edit, scope, is_shared=True)
