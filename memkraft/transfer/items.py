"""What the readers of other formats produce: files to be, and a list of what they left out."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from memkraft.agents import format as context
from memkraft.core import Guard, Workspace, forgotten
from memkraft.decay.format import Decay
from memkraft.errors import DamagedFileError, InvalidInputError, StorageError
from memkraft.markdown import frontmatter, names
from memkraft.markdown.document import Document, conflict
from memkraft.results import LeftOut
from memkraft.store.access import Use
from memkraft.talk import format as episode, learning

# One transaction's worth. Its files are all in memory, and other writers wait for it.
_BATCH_FILES, _BATCH_BYTES = 1000, 4 << 20


class Origin(NamedTuple):
    """The rule file that a note is to follow."""

    file: str
    former_paths: list[str]  # where its note was put under a former name of its scope, or before git ignored the file
    has_rules: bool


class PlannedFile(NamedTuple):
    """One file. `entries` follow `head`, and can be added one by one to a file that is already there."""

    source: str
    path: str
    head: Document
    entries: tuple[str, ...] = ()
    modified: int | None = None
    buried: int | None = None  # when it was tombstoned
    decay: tuple[tuple[str, Decay], ...] = ()  # by the path, or by a fact's id
    use: Use | None = None
    origin: Origin | None = None

    @property
    def document(self) -> Document:
        return self.head.append("".join(self.entries)) if self.entries else self.head


class Plan:
    """`scope` is given to the notes that have none. The files wait in `spool`, since they may not fit in memory."""

    def __init__(self, space: Workspace, scope: str | None, spool: IO[bytes]) -> None:
        self.space, self.zone, self.guard, self.scope = space, space.zone, Guard(space), scope
        self.skipped: list[LeftOut] = []
        self.count = 0
        self._spool = spool
        self._offsets: dict[str, list[int]] = {}  # by path

    def without_forgotten(self, item: PlannedFile) -> PlannedFile | None:
        """The file without what was forgotten after its last change: None, or a log that lacks some entries."""
        gone = forgotten.of(self.space)
        changed = item.modified or 0
        if not gone.latest or changed > gone.latest:
            return item
        text = item.document.text
        parsed = frontmatter.parse(text)
        erased_at = max(gone.when("file", item.path), gone.when("memory", frontmatter.one(parsed.folded.get("id"))))
        has_turn = "episode" in parsed.folded and any(gone.has_turn(turn.key) for turn in episode.parse(parsed.body))
        scope = frontmatter.one(parsed.folded.get("scope"))
        sources = [*parsed.listed("turns"), *map(learning.sources.source_of, item.entries)]
        if erased_at > changed or has_turn or (sources and all(gone.has_source(one, scope) for one in sources)):
            return None
        if names.kind_of(item.path) not in names.CONTEXT:
            kept = (line for line in item.entries if not gone.has_source(learning.sources.source_of(line), scope))
            return item._replace(entries=tuple(kept))
        log = context.parse(text, item.path)
        if changed < gone.when("scope", scope=log.scope or ""):
            return None
        lines = item.document.lines()
        erased = {lines[event.line - 1] for event in log.events if event.at <= gone.when("scope", scope=event.scope)}
        return item._replace(entries=tuple(entry for entry in item.entries if entry not in erased))

    def add(self, item: PlannedFile) -> None:
        self._offsets.setdefault(item.path, []).append(self._spool.seek(0, os.SEEK_END))
        pickle.dump(item, self._spool)
        self.count += 1

    def batches(self) -> Iterator[list[PlannedFile]]:
        """Files of one path share a batch, and its tombstones come last, lest one be taken for a live file's fate."""
        batch: list[PlannedFile] = []
        size = 0
        for number, offsets in enumerate(self._offsets.values(), 1):
            for offset in offsets:
                self._spool.seek(offset)
                batch.append(pickle.load(self._spool))
                size += self._spool.tell() - offset
            if len(batch) >= _BATCH_FILES or size >= _BATCH_BYTES or number == len(self._offsets):
                yield sorted(batch, key=lambda item: item.buried is not None)
                batch, size = [], 0

    def skip(self, source: str, reason: str, *, error: bool = True) -> None:
        self.skipped.append({"source": source, "reason": reason, "error": error})

    @contextmanager
    def reading(self, source: str) -> Iterator[None]:
        """Whatever is refused inside is reported, and the import goes on."""
        try:
            yield
        except (InvalidInputError, DamagedFileError, StorageError) as error:
            self.skip(source, str(error))

    def note(self, document: Document, path: str) -> Document:
        """A note as the folder's redaction and policy let it in."""
        if problem := conflict(document.text):
            raise DamagedFileError(f"line {problem.line}: {problem.message}.")
        document = document.with_raw(self.guard.body("The note", document.raw, blank=True))
        parsed = frontmatter.parse(document.text)
        given = parsed.folded
        tags, scope = frontmatter.many(given.get("tags")), frontmatter.one(given.get("scope"))
        fixed = self.guard.labelled(parsed.body, tags, frontmatter.one(given.get("kind")) or None, scope)
        changes: dict[str, object] = {"scope": self.scope} if self.scope and not scope else {}
        return frontmatter.update(document, changes | ({"tags": fixed.tags} if fixed.tags != tags else {}), path)
