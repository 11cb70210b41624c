"""Text from outside as tentative memories: mail, web pages, files, and the memory blocks in an agent's output."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from memkraft import limits
from memkraft.core import Guard, Transaction, Workspace, transaction
from memkraft.errors import DamagedFileError, InvalidInputError, NotFoundError, StorageError, warn
from memkraft.index.rows import Role
from memkraft.markdown import names
from memkraft.markdown.document import Document
from memkraft.memories import saving
from memkraft.results import CapturedText, Ingested, Ingestion, Malformed, Saved
from memkraft.transfer import common, mail, memory_blocks, web_page

_PROGRESS_STEP = 50
_NO_TEXT = ("pdf", "rtf")  # they may decode, and are markup all the same
# Characters that a person cannot see and a model can read, or that could split a secret in two.
_UNSEEN = "[\0\u200b\u2060\ufeff\U000e0000-\U000e007f]"
_ATTRIBUTES = {"scope", "kind", "type", "tags", "source", "supersedes", "trust", "keywords"}


def ingest(
    space: Workspace,
    files: Sequence[str | bytes],
    scope: object,
    tags: list[str],
    source: str | None,
    encoding: str | None,
) -> Ingestion:
    """Each of `files` is a path or the content itself. One that is refused is named, and the rest go on."""
    own_scope = common.scope_of(Guard(space), scope)
    done: Ingestion = {"ingested": [], "skipped": []}
    for file in common.counted(files, space, "ingested", _PROGRESS_STEP):
        name = "-" if isinstance(file, bytes) else file
        path = "standard input" if name == "-" else os.fsencode(os.path.abspath(name)).decode(errors="replace")
        try:
            data = file if isinstance(file, bytes) else common.read_file(file, limits.INPUT_BYTES)
            content = _read(data, name, encoding)
            done["ingested"].append(transaction.run(space, _add, content, own_scope, tags, source or path))
        except StorageError:
            raise
        except (InvalidInputError, DamagedFileError, OSError) as error:
            done["skipped"].append({"source": name, "reason": str(error)})
    return done


def _add(tx: Transaction, content: mail.Mail, scope: str, tags: list[str], source: str) -> Ingested:
    """The same text is stored once in a scope, whatever its file is called. A retracted one stays retracted."""
    text = re.sub(_UNSEEN, "", content.text).strip()
    if not text:
        raise InvalidInputError("It holds no text; check that it is the right file.")
    if content.attachments:
        text += f"\n\nAttachments (not ingested): {', '.join(content.attachments)}"
    text, tags = tx.space.policy.conforming(text, "external", tags, scope)
    draft = saving.draft(tx.guard, saving.Statement(text, scope, tags=tags, source=source, external=True), tx.author)
    memory_id = saving.derived_id(draft.scope, names.fold(draft.text))
    tx.space.index.expire()
    known = [names.unarchived(row.path) for *_, row in tx.space.query(lambda found: found.keyed([memory_id], Role.ID))]
    path, created = (known[0], False) if known else saving.create(tx, draft, memory_id, date=content.date)
    return {
        "id": memory_id,
        "file": path,
        "source": draft.source,
        "created": created,
        "attachments": [tx.guard.text("attachment", attachment, blank=True) for attachment in content.attachments],
        "redacted": tx.guard.redacted(),
    }


def _read(data: bytes, name: str, encoding: str | None) -> mail.Mail:
    """A file's text. `encoding` is that of a file that is not UTF-8."""
    if len(data) > limits.INPUT_BYTES:
        raise InvalidInputError(f"It is over the limit of {limits.INPUT_BYTES:,} bytes; split it.", code="too_large")
    kind = _kind_of_content(data) if name == "-" else name.rpartition(".")[2].lower()
    if kind == "eml":
        try:
            return mail.parse(data, encoding)
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"It cannot be read as mail: {error}.") from None
    with suppress(LookupError, ValueError):
        text = Document(data.decode(encoding or "utf-8-sig")).text
        if "\0" not in text and kind not in _NO_TEXT:
            return mail.Mail(web_page.to_text(text) if kind in ("html", "htm", "xhtml") else text, None, [])
    raise InvalidInputError(
        f"It is not mail, HTML or text in {encoding or 'UTF-8'}; "
        "convert it, or pass --encoding with the right one, such as cp1252 or utf-16."
    )


def _kind_of_content(data: bytes) -> str:
    """The suffix that content with no file name would have."""
    if re.match(rb"(?i)\W{0,200}<(?:!doctype html|html)\b", data):
        return "html"
    return "eml" if re.match(rb"(?:(?:[\w-]+:|[ \t]).*\n){0,500}From:.*@", data) else "txt"


def capture(space: Workspace, text: str, scope: str | None, tags: list[str]) -> CapturedText:
    """`scope` is for the blocks that name none, and `tags` are added to all."""
    found = memory_blocks.parse(text)
    malformed: list[Malformed] = [{"line": problem.line, "reason": f"{problem.message}."} for problem in found.problems]
    saved = []
    for block in found.blocks:
        if ignored := sorted(block.attributes.keys() - _ATTRIBUTES):
            warn(f"line {block.line}: ignored {', '.join(ignored)}; the memory is saved as tentative.")
        try:
            saved.append(transaction.run(space, _save, block, scope, tags))
        except (InvalidInputError, NotFoundError) as error:
            malformed.append({"line": block.line, "reason": str(error)})
    return {"saved": saved, "malformed": sorted(malformed, key=lambda item: item["line"]), "quoted": found.quoted}


def _items(value: str) -> list[str]:
    """`a, b`, `[a, b]` and `["a", "b"]` are the same list."""
    return [item for part in value.strip("[] ").split(",") if (item := part.strip(" \"'"))]


def _save(tx: Transaction, block: memory_blocks.MemoryBlock, scope: str | None, tags: list[str]) -> Saved:
    given = block.attributes
    if not (scope := given.get("scope") or scope):
        raise InvalidInputError('the block has no scope; give it scope="NAME", or pass --scope.')
    statement = saving.Statement(
        block.text,
        scope,
        kind=given.get("kind") or given.get("type"),
        tags=_items(given.get("tags", "")) + tags,
        source=given.get("source"),
        external=given.get("trust", "").lower() == "external",
        keywords=_items(given.get("keywords", "")),
    )
    return saving.save_draft(tx, saving.draft(tx.guard, statement, tx.author), _items(given.get("supersedes", "")))
