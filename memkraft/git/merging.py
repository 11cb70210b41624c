"""What the memory folder should hold after a merge.

Git pairs files by likeness. Short memories are all alike, and a tombstone need not be like the file it was. So
files are followed here by their names, and git's result is corrected before it is committed.
"""

import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from memkraft.decay import format as decay_log
from memkraft.errors import DamagedFileError, ExternalCommandError
from memkraft.git import repository
from memkraft.git.repository import Repository, complaint, literal
from memkraft.markdown import frontmatter, names
from memkraft.markdown.document import Document, decode
from memkraft.store import config
from memkraft.store.edit import ATTRIBUTES
from memkraft.talk.format import LEARNED

_NOT_MARKDOWN = (config.PATH, decay_log.PATH, ATTRIBUTES)
Values = dict[str, Any]
_LISTS = ("tags", "keywords", "supersedes", "aliases")
_STRONGEST_FIRST = {"status": names.STATUSES[::-1], "tier": names.TIERS, "trust": ("external",)}
_CONFIRMATION = ("evidence", "confirmed_at", "confirmed_by")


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
            self._place(survivor.path, survivor if keeps_both_sides(survivor.path) else None, paths)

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
            content, clean = merge(self._git, path, *versions)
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


class _DisagreementError(Exception):
    """Only a person can say which side is right."""


def keeps_both_sides(path: str) -> bool:
    """Logs are only appended to, and nobody should have to settle a conflict in a tombstone."""
    is_prose = path.lower().endswith(".md") and names.kind_of(path) == "note"
    return not is_prose or path.startswith(names.ARCHIVE) or path.endswith(names.SHARED_EPISODE)


def merge(git: Repository, path: str, base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """The merged file, and whether it is free of conflict markers."""
    if path == config.PATH:
        return _settings(*(json.loads(data or b"{}") for data in (base, ours, theirs))), True
    plain, clean = _lines(git, base, ours, theirs)
    if clean:
        return plain, True
    if union := keeps_both_sides(path):
        # In the diff3 style a union keeps each side whole. Turns need that, as two of them can have a line in common.
        git = git.with_settings(f"merge.conflictStyle={'diff3' if path.endswith(names.SHARED_EPISODE) else 'merge'}")
    documents = [decode(data, path) for data in (base, ours, theirs)]
    parsed = [frontmatter.parse(document.text) for document in documents]
    try:
        changes = _properties(parsed, is_record=union or path.startswith(names.MEMORIES))
    except _DisagreementError:
        return _lines(git, base, ours, theirs, union=union)
    bodies = [side.body for side in parsed]
    if not base and names.tidy(bodies[1]) == names.tidy(bodies[2]):
        bodies[2] = bodies[1]
    body, clean = _lines(git, *(text.encode() for text in bodies), union=union)
    merged = frontmatter.replace_body(frontmatter.update(documents[1], changes, path), body.decode())
    if _comments(documents[2]) - _comments(documents[0]) - _comments(merged):
        return _lines(git, base, ours, theirs, union=union)
    return merged.encode(), clean


def _comments(document: Document) -> set[str]:
    """Those among the properties, which a merge by name would drop."""
    head = document.text.split("\n")[: frontmatter.parse(document.text).body_line]
    return {line for line in head if line.startswith("#")}


def _lines(git: Repository, *versions: bytes, union: bool = False) -> tuple[bytes, bool]:
    with tempfile.TemporaryDirectory() as scratch:
        base, ours, theirs = files = [Path(scratch, name) for name in ("base", "ours", "theirs")]
        for file, data in zip(files, versions, strict=True):
            file.write_bytes(data)
        options = ["--union"] if union else ["-L", "here", "-L", "before", "-L", "remote"]
        done = git.attempt("merge-file", "--stdout", *options, str(ours), str(base), str(theirs))
    if not 0 <= done.returncode < 128:  # up to 127, it is the number of conflicts
        raise ExternalCommandError(f"git merge-file failed: {complaint(done)}", code="git")
    return done.stdout, not done.returncode


def _by_key(base: Values, ours: Values, theirs: Values, settle: Callable[[str], Any]) -> Values:
    """Each side's changes. `settle` decides a key that both changed; None stands for a removed one."""
    merged = {}
    for key in ours | theirs:
        old, mine, other = base.get(key), ours.get(key), theirs.get(key)
        merged[key] = mine if other in (old, mine) else other if mine == old else settle(key)
    return merged


def _settings(base: Values, ours: Values, theirs: Values) -> bytes:
    """The remote's value was published first, so it holds; but the format never falls, and redaction stays on."""
    merged = _by_key(base, ours, theirs, lambda key: key == "redact_secrets" or theirs.get(key))
    merged["format"] = max(side.get("format", 1) for side in (ours, theirs))
    kept = {key: value for key, value in merged.items() if value is not None}
    return (json.dumps(kept, indent=2, ensure_ascii=False) + "\n").encode()


def _values(parsed: frontmatter.Parsed) -> Values:
    """As readers take them, where an earlier merge has left a key twice."""
    values = parsed.folded | {key: items for key in _LISTS if (items := parsed.listed(key))}
    for key, order in _STRONGEST_FIRST.items():
        if strongest := next((value for value in order if value in parsed.listed(key)), None):
            values[key] = strongest
    return values


def _properties(parsed: list[frontmatter.Parsed], *, is_record: bool) -> Values:
    """What to change in our frontmatter."""
    if any(side.problems for side in parsed):
        raise _DisagreementError
    base, ours, theirs = map(_values, parsed)
    older = min(theirs, ours, key=lambda side: str(side.get("created")))
    confirmed_last = max(theirs, ours, key=lambda side: str(side.get("confirmed_at", "")))

    def settle(key: str) -> Any:
        old, mine, other = (frontmatter.many(side.get(key)) for side in (base, ours, theirs))
        if key in _LISTS:
            dropped = set(old) - (set(mine) & set(other))
            return [item for item in dict.fromkeys(other + mine) if item not in dropped] or None
        if key in _STRONGEST_FIRST and set(mine + other) <= set(_STRONGEST_FIRST[key]):
            return min(mine + other, key=_STRONGEST_FIRST[key].index)
        if key in _CONFIRMATION:
            return confirmed_last.get(key)
        if not is_record or (key == "scope" and mine != other):
            raise _DisagreementError
        return older.get(key)

    spelled = {entry.key.lower(): entry.key for entry in parsed[2].entries}
    merged = _by_key(base, ours, theirs, settle)
    merged.pop(LEARNED, None)  # our turns come first, so only our count of those that were read still holds
    return {spelled.get(key, key): value for key, value in merged.items() if value != ours.get(key)}
