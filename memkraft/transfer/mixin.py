"""The calls that bring text in, and take it out."""

from collections.abc import Sequence
from typing import Any, overload

from memkraft import limits, transfer
from memkraft.core.mixin import Base, Name, Names
from memkraft.results import CapturedText, Exported, Imported, Ingestion


def _path_or_content(what: str, given: object) -> str | bytes:
    return given if isinstance(given, bytes) else limits.path(what, given)


class TransferMixin(Base):
    def capture_text(self, text: str, *, scope: str | None = None, tags: Names = None) -> CapturedText:
        """Save the `<memory>` blocks in an agent's output, as tentative. `scope` is for those that name none."""
        checked = limits.text("text", text, limits.NOTE_CHARS, blank=True)
        return transfer.ingest.capture(self._space, checked, scope, limits.words("tags", tags))

    def ingest(
        self,
        files: Name | bytes | Sequence[Name | bytes],
        *,
        scope: str | None = None,
        tags: Names = None,
        source: str | None = None,
        encoding: str | None = None,
    ) -> Ingestion:
        """Bring in mail, HTML and text as external memories. Each file is a path, or its content as bytes."""
        listed = [_path_or_content("files", file) for file in (files if isinstance(files, list | tuple) else [files])]
        codec = limits.optional_name("encoding", encoding)
        return transfer.ingest.ingest(self._space, listed, scope, limits.words("tags", tags), source, codec)

    def import_from(self, source: Name | bytes, *, scope: str | None = None, dry_run: bool = False) -> Imported:
        """Bring in an export, or another tool's memory. It can be run again, and keeps what was edited here."""
        return transfer.importer.run(self._space, _path_or_content("source", source), scope, dry_run=dry_run)

    @overload
    def export(self, file: None = None, *, scope: Names = None, private: bool = False) -> list[dict[str, Any]]: ...
    @overload
    def export(self, file: Name, *, scope: Names = None, private: bool = False) -> Exported: ...
    def export(
        self, file: Name | None = None, *, scope: Names = None, private: bool = False
    ) -> list[dict[str, Any]] | Exported:
        """One record for each file: as a list, or written to `file` as JSON lines. `private` adds captured talk."""
        if file is None:
            return list(transfer.export.records(self._space, scope, private=private))
        return transfer.export.to_file(self._space, limits.path("file", file), scope, private=private)
