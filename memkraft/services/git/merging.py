"""What the memory folder should hold after a merge.

Git pairs files by likeness. Short memories are all alike, and a tombstone need not be like the file it was. So
files are followed here by their names, and git's result is corrected before it is committed.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from memkraft.errors import DamagedFileError
from memkraft.formats import decay_log, names
from memkraft.services.git import contents, repository
from memkraft.services.git.repository import Repository, literal
from memkraft.store import config
from memkraft.store.edit import ATTRIBUTES

_NOT_MARKDOWN = (config.PATH, decay_log.PATH, ATTRIBUTES)


class Version(NamedTuple):
    path: str
    blob: str


class Merged(NamedTuple):
    content: bytes
    conflicting: tuple[Version | None, ...] = ()  # the base, ours and theirs, if the content has markers


def _is_buried(path: str) -> bool:
    return path.startswith(names.ARCHIVE)


def _memory_id(path: str) -> str | None:
    """It stays in a memory's file name when the scope is renamed, or some of the words are forgotten."""
    found = re.fullmatch(rf"{names.MEMORIES}.*-([0-9a-f]{{10}})\.md", names.unarchived(path))
    return found[1] if found else None


class Plan:
    """Paths are relative to the memory folder. A file that the plan leaves out keeps git's result."""

    def __init__(self, git: Repository, prefix: str, theirs: str) -> None:
        self._git, self._prefix = git, prefix
        self._left_to_git: set[str] = set()
        self._deleted_and_changed: list[list[str]] = []  # the path in the base, and on the side that kept the file
        self._ancestor = git.ask("merge-base", "HEAD", theirs)
        self._base = self._files(self._ancestor) if self._ancestor else {}
        self._wanted: dict[str, Version | Merged | None] = {}
        self.is_needed = False  # whether both sides touched one file
        (ours, our_new), (others, their_new) = self._follow("HEAD"), self._follow(theirs)
        for path, blob in self._base.items():
            old = Version(path, blob)
            if (ours.get(path), others.get(path)) != (old, old):
                self._decide(old, ours.get(path), others.get(path))
        for key in sorted(our_new.keys() | their_new.keys()):
            self._decide(None, our_new.get(key), their_new.get(key))

    def _files(self, commit: str) -> dict[str, str]:
        """The blob of each regular file that MemKraft reads."""
        files = {}
        for entry in self._git.paths("ls-tree", "-r", commit, "--", literal(self._prefix)):
            about, path = entry.split("\t", 1)
            path = path.removeprefix(self._prefix)
            if not about.startswith("100"):  # a symbolic link or a submodule
                self._left_to_git.add(path)
            elif path.lower().endswith(".md") or path in _NOT_MARKDOWN:
                files[path] = about.split()[2]
        return files

    def _follow(self, commit: str) -> tuple[dict[str, Version], dict[str, Version]]:
        """What each file of the base has become in `commit`, and the files that are new there."""
        files = self._files(commit)
        new, gone = files.keys() - self._base.keys(), self._base.keys() - files.keys()
        moves = {path: names.unarchived(path) for path in sorted(gone) if names.unarchived(path) in new}
        for path in sorted(filter(_is_buried, new), key=lambda path: (len(path), path)):
            if names.unarchived(path) in self._base:
                moves.setdefault(names.unarchived(path), path)
        by_id = {_memory_id(path): path for path in new - set(moves.values()) if _memory_id(path)}
        moves |= {path: by_id[_memory_id(path)] for path in gone - moves.keys() if _memory_id(path) in by_id}
        new, gone = new - set(moves.values()), gone - moves.keys()
        if new and gone:
            moves |= {old: path for old, path in self._renames(commit) if old in gone and path in new}
        places = {path: path for path in self._base if path in files} | moves
        added = {}
        for path in sorted(files.keys() - set(places.values())):
            # A memory that both sides saved is one memory, even if one of them has retracted it since.
            origin = names.unarchived(path)
            is_same_memory = origin.startswith(names.MEMORIES) and origin not in files
            added[origin if is_same_memory and origin not in added else path] = Version(path, files[path])
        return {old: Version(path, files[path]) for old, path in places.items()}, added

    def _renames(self, commit: str) -> list[tuple[str, str]]:
        listing = ("--name-status", "--find-renames", "--diff-filter=R", str(self._ancestor), commit)
        fields = self._git.paths("diff", *listing, "--", literal(self._prefix))
        return [
            (old.removeprefix(self._prefix), new.removeprefix(self._prefix))
            for likeness, old, new in zip(*[iter(fields)] * 3, strict=True)
            if likeness == "R100" or not old.startswith(self._prefix + names.MEMORIES)
        ]

    def _decide(self, old: Version | None, ours: Version | None, theirs: Version | None) -> None:
        paths = [version.path for version in (old, ours, theirs) if version]
        for path in paths:
            self._wanted.setdefault(path, None)
        self.is_needed |= old not in (ours, theirs)
        if ours in (old, theirs) or theirs == old:
            if survivor := theirs if ours == old else ours:
                self._place(survivor.path, survivor, paths)
        elif ours and theirs:
            # A tombstone wins, then a new name over the old one, then the name that was published first.
            path = max(theirs.path, ours.path, key=lambda path: (not old or path != old.path, _is_buried(path)))
            self._place(path, self._merge(path, old, ours, theirs), paths)
        elif survivor := ours or theirs:
            self._deleted_and_changed.append(paths)
            self._place(survivor.path, survivor if contents.keeps_both_sides(survivor.path) else None, paths)

    def _place(self, path: str, file: Version | Merged | None, sources: list[str]) -> None:
        if file and (other := self._wanted[path]):  # each side put another file there
            self.is_needed = True
            file = self._merge(path, None, other, file)
        if not file:
            self._left_to_git.update(sources)
        self._wanted[path] = file

    def _read(self, file: Version | Merged | None) -> bytes:
        """With the line ends and filters of the work tree."""
        if isinstance(file, Version):
            return self._git.output("cat-file", "--filters", f"--path={self._prefix}{file.path}", file.blob)
        return file.content if file else b""

    def _merge(self, path: str, *files: Version | Merged | None) -> Merged | None:
        """None where a version is not text, or not the JSON that it should be."""
        versions = [self._read(file) for file in files]
        if any(b"\0" in version for version in versions):
            return None
        try:
            content, clean = contents.merge(self._git, path, *versions)
        except (DamagedFileError, ValueError, TypeError, AttributeError):
            return None
        return Merged(content, () if clean else tuple(file if isinstance(file, Version) else None for file in files))

    def apply(self, git: Repository, is_forgotten: Callable[[str], bool]) -> None:
        """Correct the work tree and the index of a merge that git has not committed."""
        for places in (places for places in self._deleted_and_changed if is_forgotten(places[0])):
            self._wanted |= dict.fromkeys(places)
            self._left_to_git.difference_update(places)
        entries = (entry.split("\t", 1) for entry in git.paths("ls-files", "--stage", "--", literal(self._prefix)))
        staged = {path: about.split()[1:] for about, path in entries}
        corrected, unmerged = [], []
        for name, file in self._wanted.items():
            path = self._prefix + name
            as_wanted = [file.blob, "0"] if isinstance(file, Version) else file
            if name in self._left_to_git or staged.get(path) == as_wanted:
                continue
            target = Path(git.top, path)
            if file:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(self._read(file))
            else:
                target.unlink(missing_ok=True)
            corrected.append(path)
            if isinstance(file, Merged):
                sides = enumerate(file.conflicting, 1)
                unmerged += [f"100644 {side.blob} {stage}\t{path}\0" for stage, side in sides if side]
        repository.stage(git, corrected)
        # A file with markers is unmerged for git too, so that no `git commit` takes it by mistake.
        paths = dict.fromkeys(entry.split("\t", 1)[1] for entry in unmerged)
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin="".join(paths))
        git.run("update-index", "-z", "--index-info", stdin="".join(unmerged))
