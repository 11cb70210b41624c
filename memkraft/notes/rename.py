"""Renaming a note, with everything that points to it."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from memkraft.core import Transaction, resolve, supersession
from memkraft.core.gate import ANY_STATE, Gate, read
from memkraft.errors import InvalidInputError, quoted
from memkraft.index.rows import OTHER_NAMES, PROSE, Filter, Role, Row
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import frontmatter, names, scanner
from memkraft.notes.files import namesakes, new_path, writable_note
from memkraft.results import Renamed

_DEEP = "/\0" * 20


def _spelled_like(old: str, path: str) -> str:
    """`path` as a link's destination. `old` is the former one, with the character before it."""
    from urllib.parse import quote

    if re.search(r"%[C-Fc-f]\w%[89ABab]", old):  # even its letters were escaped
        return quote(path)
    unsafe = r"[#?%<>]" if old[0] == "<" else r"[#?%<>()\s]"
    return re.sub(unsafe, lambda match: quote(match[0]), path)


def rename(tx: Transaction, old: object, new: object) -> Renamed:
    space = tx.space
    name = tx.guard.name("new", resolve.caller_name(space, new, "new"))
    space.index.expire()
    row = writable_note(tx, old)
    wanted = name.removeprefix("/") if "/" in name else row.path[: row.path.rfind("/") + 1] + name
    path, path_spells_name = new_path(space, wanted, memory=row.kind == "memory")
    if names.is_private(row.path) and not names.is_private(path):
        raise InvalidInputError(f"{row.path} stays out of git, and {path} would not; keep its folder and its .local.")
    taken = [other.path for other in read(space, lambda gate: namesakes(gate, name)) if other != row]
    if taken or tx.edit.read(path) is not None:
        raise InvalidInputError(
            f"{quoted(name)} exists, at {(taken or [path])[0]}; choose another name.", code="exists"
        )
    damaged = read(space, lambda gate: gate.rows(Filter(kinds=PROSE, readable=False)), (), ANY_STATE)
    if unread := [other.path for other in damaged if "unreadable" in other.details]:
        tx.warn(f"Links in unreadable notes were not rewritten: {', '.join(unread[:3])}.")

    def move(snapshot: Snapshot) -> list[str]:
        # Within one query, links still resolve as they did before the move.
        with tx.edit.step():
            tx.existing(row.path)
            tx.edit.move(row.path, path)
            return _Relinker(snapshot, tx, row, path).run(None if path_spells_name else name)

    rewritten = space.query(move)
    if row.path in space.decay.weights:
        tx.log_decay("move", [row.path], to=path)
    tx.afterwards.append(lambda: space.access.move({row.path: path}))
    own_id = row.name if row.kind == "memory" else path
    return {"id": own_id, "file": path, "path": space.absolute(path), "old_file": row.path, "rewritten": rewritten}


class _Relinker:
    """Keeps everything that pointed to a moved note pointing to it."""

    def __init__(self, snapshot: Snapshot, tx: Transaction, row: Row, path: str) -> None:
        self._snapshot, self._tx, self._row, self._path = snapshot, tx, row, path
        self._gate = Gate(tx.space, snapshot, (), ANY_STATE)
        self._links = self._gate.links
        others = [other for other in namesakes(self._gate, names.stem(path)) if other != row]
        self._short = path[:-3] if others else names.stem(path)
        self._kept = {key.folded for key in snapshot.keys_of(row, *OTHER_NAMES)}
        stem = names.stem(row.path)
        self._kept = (self._kept | {names.fold(row.name)}) - {
            names.fold(stem),
            names.fold(scanner.namespaced(stem) or stem),
        }
        self._aliases: list[str] = []
        self._changed: set[str] = set()

    def run(self, title: str | None) -> list[str]:
        row, old_name = self._row, names.stem(self._row.path)
        changes: dict[str, Any] = {"title": names.tidy(title)} if title else {}
        if row.details.get("title") and "--" in old_name:
            old_name = row.details["title"]
            self._kept.discard(names.fold(old_name))
            changes.setdefault("title", None)
        sources = self._links.incoming(row)
        editable = {one for one in (*sources, row) if one.kind in PROSE and self._tx.rights.may_write(one.scope)}
        for source in editable:
            self._relink(source)
        for source in supersession.Supersession(self._snapshot).direct(row):
            if source.kind != "tombstone" and row.kind != "memory":
                self._resupersede(source.path)
        # Links in facts, context and other scopes cannot be rewritten, so the old name stays as an alias.
        appended = [source for source in sources if source not in editable]
        aliases = self._aliases + [
            text for source in appended for text, node in self._links.outgoing(source) if node == row
        ]
        if by_path := [source.path for source in appended if self._snapshot.keys_of(source, Role.FILE_LINK)]:
            self._tx.warn(f"These were not rewritten, so check the markdown links in {', '.join(by_path[:3])}.")
        aliases += [old_name for _, other in resolve.ranked(self._gate, old_name) if other.kind == "facts"]
        document = self._tx.existing(self._path)
        if aliases := [alias for alias in aliases if names.fold(alias) not in self._kept]:
            listed = frontmatter.many(frontmatter.parse(document.text).folded.get("aliases"))
            changes["aliases"] = list({names.fold(alias): alias for alias in [*listed, *aliases]}.values())
        self._tx.edit.write(self._path, frontmatter.update(document, changes, self._path))
        return sorted(path for path in self._changed if path == self._path or self._gate.row(path))

    def _relink(self, source: Row) -> None:
        path = self._path if source == self._row else source.path
        document = self._tx.existing(path)
        parts, done = [], 0
        for start, end, text in sorted(
            [*self._wikilinks(source, document.raw), *self._file_links(source, document.raw)]
        ):
            if start >= done:
                parts += [document.raw[done:start], text]
                done = end
        if (raw := "".join(parts) + document.raw[done:]) != document.raw:
            self._tx.edit.write(path, document.with_raw(raw))
            self._changed.add(path)

    def _wikilinks(self, source: Row, raw: str) -> Iterator[tuple[int, int, str]]:
        for link in scanner.links(raw):
            target = self._links.written(link.target, source.path)
            if target == self._row and names.link_key(link.target) not in self._kept:
                text = self._path[:-3] if "/" in link.target else self._short
                if names.fold(link.target) == names.fold(scanner.namespaced(names.stem(target.path)) or ""):
                    text = scanner.namespaced(self._short) or self._short
            elif source == self._row and target and link.target.startswith(("./", "../")):
                text = target.path[:-3]
            else:
                continue
            if "'" in text and raw.endswith("'[[", 0, link.start):  # it would end a quoted property
                self._aliases.append(link.target)
                continue
            # Without ".md", a name such as report.pdf would mean an attachment.
            suffix = ".md" if link.target.endswith(".md") or not scanner.links(f"[[{text}]]") else ""
            yield link.start, link.end, text + suffix

    def _file_links(self, source: Row, raw: str) -> Iterator[tuple[int, int, str]]:
        """Markdown links to the note, and the note's own to notes and attachments."""
        folder = posixpath.dirname(self._path if source == self._row else source.path)
        has_moved = folder != posixpath.dirname(source.path)
        for link in scanner.file_links(raw):
            key, old = scanner.file_key(link.target, source.path), scanner.beside(link.target, source.path)
            target = self._links.target(key, source.path) if key else None
            is_relative = names.link_key(old) == names.link_key(target.path) if target else True
            if target == self._row:
                new = self._path if link.target.lower().endswith(".md") else self._path[:-3]
            elif has_moved and is_relative and link.target[0] != "/" and (target or self._tx.space.exists(old)):
                new = old
            else:
                continue
            if link.target[0] == "/":
                new = f"/{new}"
            elif not is_relative:  # Obsidian's shortest form, or a path from the top of the vault
                new = new if "/" in link.target or "/" in self._short else posixpath.basename(new)
            else:
                # The root stands far down, so that a link which leaves the folder keeps its steps.
                new = posixpath.relpath(f"{_DEEP}/{new}", f"{_DEEP}/{folder}")
                new = f"./{new}" if link.target.startswith("./") and not new.startswith("../") else new
            yield link.start, link.end, _spelled_like(raw[link.start - 1 : link.end], new)

    def _resupersede(self, path: str) -> None:
        document = self._tx.existing(path)
        old = {names.link_key(self._row.path), names.fold(names.stem(self._row.path))}
        listed = frontmatter.many(frontmatter.parse(document.text).folded.get("supersedes"))
        ids = [self._path if names.link_key(text.strip("[]")) in old else text for text in listed]
        self._tx.edit.write(path, frontmatter.update(document, {"supersedes": ids}, path))
        self._changed.add(path)
