from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from memkraft import limits
from memkraft.mixins.base import Base, Name, Names, Time
from memkraft.services import git, hooks, intake, transfer

if TYPE_CHECKING:
    from memkraft.results import (
        Captured,
        CapturedConversations,
        CapturedText,
        Exported,
        History,
        Imported,
        Ingestion,
        Synced,
        Told,
    )


def _path_or_content(what: str, given: object) -> str | bytes:
    return given if isinstance(given, bytes) else limits.path(what, given)


class IntakeMixin(Base):
    def capture_text(self, text: str, *, scope: str | None = None, tags: Names = None) -> CapturedText:
        """Save the `<memory>` blocks in an agent's output, as tentative. `scope` is for those that name none."""
        checked = limits.text("text", text, limits.NOTE_CHARS, blank=True)
        return intake.ingest.capture(self._space, checked, scope, limits.words("tags", tags))

    def capture_conversations(
        self,
        paths: Name | Sequence[Name] | None = None,
        *,
        scope: str | None = None,
        since: Time = None,
        share: bool = False,
        dry_run: bool = False,
    ) -> CapturedConversations:
        """Keep the conversations in transcripts, exports or folders of them; by default, the clients' own histories."""
        listed = paths if isinstance(paths, list | tuple) else [paths]
        files = None if paths is None else [limits.path("paths", path) for path in listed]
        return intake.backlog.capture(self._space, files, scope, since, share=share, dry_run=dry_run)

    def told(self, scope: str | None = None, *, limit: int = 10) -> list[Told]:
        """What the hooks gave lately, to which conversation and why; newest first."""
        return hooks.told.lately(self._space, scope, limits.whole("limit", limit, 1))

    def ingest(
        self,
        files: Name | bytes | Sequence[Name | bytes],
        *,
        scope: str,
        tags: Names = None,
        source: str | None = None,
        encoding: str | None = None,
    ) -> Ingestion:
        """Bring in mail, HTML and text as external memories. Each file is a path, or its content as bytes."""
        listed = [_path_or_content("files", file) for file in (files if isinstance(files, list | tuple) else [files])]
        codec = limits.optional_name("encoding", encoding)
        return intake.ingest.ingest(self._space, listed, scope, limits.words("tags", tags), source, codec)

    def import_from(self, source: Name | bytes, *, scope: str | None = None, dry_run: bool = False) -> Imported:
        """Bring in an export, or another tool's memory. It can be run again, and keeps what was edited here."""
        return transfer.importer.run(self._space, _path_or_content("source", source), scope, dry_run=dry_run)

    @overload
    def export(self, file: None = None, *, scope: Names = None) -> list[dict[str, Any]]: ...
    @overload
    def export(self, file: Name, *, scope: Names = None) -> Exported: ...
    def export(self, file: Name | None = None, *, scope: Names = None) -> list[dict[str, Any]] | Exported:
        """One record for each file: as a list, or written to `file` as JSON lines."""
        if file is None:
            return list(transfer.export.records(self._space, scope))
        return transfer.export.to_file(self._space, limits.path("file", file), scope)

    def sync(self, message: str | None = None) -> Synced:
        """Commit the memory folder, merge what the remote has, and push."""
        return git.sync.sync(self._space, message)

    def log(self, id: Name, *, patch: bool = False, limit: int | None = None) -> History:
        """A file's commits, newest first, through renames and tombstones."""
        return git.history.history(self._space, id, None if limit is None else limits.whole("limit", limit, 1), patch)

    def capture_git(self, repo: Name = ".", *, scope: str, tags: Names = None, install_hook: bool = False) -> Captured:
        """Record a repository's new commits as `change` memories. `install_hook` has git do so from now on."""
        return git.commits.capture(
            self._space, limits.path("repo", repo), scope, limits.words("tags", tags), install_hook=install_hook
        )
