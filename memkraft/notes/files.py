"""Writing, reading and listing notes."""

from datetime import date
from typing import Any

from memkraft import core, limits
from memkraft.core import Guard, Transaction, resolve
from memkraft.core.gate import locate
from memkraft.core.rights import ALL
from memkraft.core.workspace import Workspace, warn_of
from memkraft.errors import InvalidInputError, NotFoundError, quoted
from memkraft.index.index import read_conventions
from memkraft.index.rows import PROSE, Filter, Order, Row
from memkraft.markdown import frontmatter, ignore, names
from memkraft.markdown.document import Document, conflict
from memkraft.memories import saving
from memkraft.results import Note, NoteSummary, Written
from memkraft.text import times

# Any keyword of `note_write` is a property. One that misspells these would share or refuse the note without a word.
_ARGUMENTS = ("scope", "overwrite")


def summary(space: Workspace, row: Row) -> NoteSummary:
    details = row.details
    return {
        "id": resolve.id_of(row), "file": row.path, "path": space.absolute(row.path),
        "title": details.get("title") or names.stem(row.path), "tier": row.tier, "status": row.status,
        "scope": row.scope, "trust": row.trust, "source": details.get("source"),
        "updated_at": times.stamp(space.updated(row)),
    }  # fmt: skip


def listing(space: Workspace, wanted: Filter) -> list[NoteSummary]:
    rows = core.gate.read(
        space, lambda gate: gate.rows(wanted._replace(kinds=PROSE), Order.PATH), wanted.scopes, core.gate.ANY_STATE
    )
    return [summary(space, row) for row in rows]


def writable_note(tx: Transaction, name: object) -> Row:
    """A note or memory: facts, episodes and context files are only ever changed by their own calls."""
    row = tx.locate(name, "name").row
    if row.kind not in ("note", "memory"):
        raise NotFoundError(
            f"No note is named {quoted(name)}, only the {row.kind} file {row.path}; "
            "write a note of that name, or use the calls for that kind of file."
        )
    return row


def namesakes(index: resolve.Lookup, name: str) -> list[Row]:
    return resolve.best([fit for fit in resolve.ranked(index, name) if fit[0] < resolve.SLUG])


def own_folder(space: Workspace) -> str:
    """The start of the paths of the caller's new notes."""
    return "" if space.rights.home == ALL else names.own_folder(space.rights.home)


def new_path(space: Workspace, name: str, *, memory: bool = False) -> tuple[str, bool]:
    """Where a note of that name goes, and whether that path spells the name. A caller with a home writes there."""
    folder = own_folder(space)
    path, spells_name = names.note_path(name.removeprefix(folder))
    if names.kind_of(path.lower()) != "note" or (path.lower().startswith(names.MEMORIES) and not memory):
        raise InvalidInputError(f"{quoted(name)} lies in a folder that MemKraft manages; choose another folder.")
    if read_conventions(space.store).ignore.hides(path):
        raise InvalidInputError(
            f"{ignore.PATH} or a default hides {path}, so it could not be found again; choose another name."
        )
    return space.store.as_on_disk(("" if memory else folder) + path), spells_name


def _is_slip(word: str, meant: str) -> bool:
    """Whether a word is `meant` with one letter dropped or added, or with its letters in another order."""
    short, long = sorted((word, meant), key=len)
    lacks_one = any(long[:at] + long[at + 1 :] == short for at in range(len(long)))
    return word != meant and word[:1] == meant[0] and (lacks_one or sorted(word) == sorted(meant))


def _properties(guard: Guard, given: dict[str, Any]) -> dict[str, Any]:
    dated = {key.strip(): value.isoformat() if isinstance(value, date) else value for key, value in given.items()}
    properties: dict[str, Any] = guard.json("The properties", dated)
    for key, value in properties.items():
        limits.name("A property's name", key)
        if meant := next((own for own in _ARGUMENTS if _is_slip(key.lower(), own)), None):
            raise InvalidInputError(f"There is no argument {quoted(key)}. Did you mean {quoted(meant)}?")
        if key.lower() == "tier" and value is not None:
            properties[key] = limits.choice("tier", value, names.TIERS)
    return properties


def _existing(index: resolve.Lookup, name: str, overwrite: bool) -> Row | None:
    """The note that a write under `name` would replace. A path means only that path."""
    is_path = "/" in name or name.lower().endswith(".md")
    fits = [fit for fit in resolve.ranked(index, name) if index.home in (None, fit[1].scope or ALL)]
    if not fits or fits[0][0] > (resolve.PATH if is_path else resolve.ALIAS):
        return None
    row = resolve.one(index, name)
    if row and row.kind not in ("note", "memory"):
        raise InvalidInputError(f"{row.path} is only ever appended to; use the calls for {row.kind} files.")
    # A heading is too loose a reason to destroy a note's text.
    if row and (not overwrite or (fits[0][0] == resolve.TITLE and "title" not in row.details)):
        raise _exists(name, row.path)
    return row


def _exists(name: str, path: str) -> InvalidInputError:
    advice = "append to it, choose another name, or pass that path with overwrite to replace its body"
    return InvalidInputError(f"{quoted(name)} exists, at {path}; {advice}.", code="exists")


def checked_text(guard: Guard, what: str, given: object, *, blank: bool = False) -> Document:
    text = Document(guard.body(what, given, blank=blank))
    if marked := conflict(text.text):
        raise InvalidInputError(f"Line {marked.line} of {what} starts a git conflict; put it in a code fence.")
    return text


def write(tx: Transaction, name: object, body: object, overwrite: bool, given: dict[str, Any]) -> Written:
    space = tx.space
    title = tx.guard.name("name", resolve.caller_name(space, name, "name")).removeprefix("/")
    text, properties = checked_text(tx.guard, "body", body, blank=True), _properties(tx.guard, given)
    space.index.expire()
    existing = core.gate.read(space, lambda gate: _existing(gate, title, overwrite))
    path, path_spells_name = (existing.path, True) if existing else new_path(space, title)
    old = tx.edit.document(path)
    if old is not None and not overwrite:
        raise _exists(title, path)
    # The body's own frontmatter starts a new note as it is, and joins the block of an old one.
    parsed, lines = frontmatter.parse(text.text), text.lines()
    cut = 0 if old is not None and parsed.problems else parsed.body_line
    if old is None:
        head = Document("".join(lines[:cut]))
        implied = {"title": None if path_spells_name else names.tidy(title), "author": tx.author}
        changes = {key: value for key, value in implied.items() if value and key not in parsed.folded}
        if path in space.decay.weights:  # left by a note that was deleted by hand
            tx.log_decay("restore", [path])
    else:
        head, changes = frontmatter.replace_body(old, ""), parsed.properties if cut else {}
    changes |= properties
    changes |= _placed(tx, frontmatter.parse(head.text).folded, changes)
    if tx.rights.by_model:
        changes |= _as_a_model_may_write(tx, parsed)
    final = _checked(tx, existing, head, "".join(lines[cut:]), changes)
    document = frontmatter.update(head, changes, path)
    if not document.raw and final.startswith("---"):
        document = document.append("---\n---\n")
    document = document.append(final + "\n" * (final[-1:] not in ("", "\n")))
    return store(tx, existing.name if existing else path, path, document)


def _placed(tx: Transaction, stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """The property that gives a note the scope that it is to have, if it needs one."""
    key = next((key for key in changes if key.lower() == "scope"), "scope")
    given = changes.get(key, frontmatter.one(stored.get("scope")) or None)
    scope = tx.guard.optional_scope(str(given) if type(given) is int else given)
    tx.rights.check_write(scope, "A note", "scope")
    return {key: scope} if scope and scope != frontmatter.one(given) else {}


def _as_a_model_may_write(tx: Transaction, parsed: frontmatter.Parsed) -> dict[str, Any]:
    """A tool's arguments say where a note goes. Frontmatter in its text must not say otherwise."""
    if parsed.problems or parsed.folded.keys() & {"id", "scope", "status", "supersedes", "episode"}:
        raise limits.refusal(
            "text", "has frontmatter that is unreadable or sets id, scope, status or supersedes; remove it."
        )
    return {} if saving.may_confirm(tx.space) else {"status": "tentative"}


def store(tx: Transaction, name: str, path: str, document: Document) -> Written:
    created = tx.edit.read(path) is None
    tx.edit.write(path, document)
    return {
        "id": name,
        "file": path,
        "path": tx.space.absolute(path),
        "created": created,
        "redacted": tx.guard.redacted(),
        "fixes": tx.guard.fixes,
    }


def _checked(tx: Transaction, row: Row | None, head: Document, body: str, changes: dict[str, Any]) -> str:
    """Hold the note as it will be to the policy and to supersession's rules. Corrects `changes` in place."""
    spelling = {key.lower(): key for key in changes}
    merged = frontmatter.parse(head.text).folded | {key.lower(): value for key, value in changes.items()}
    tags, kind = frontmatter.many(merged.get("tags")), frontmatter.one(merged.get("kind")) or None
    fixed = tx.guard.labelled(body, tags, kind, frontmatter.one(merged.get("scope")))
    for key, old, new in (("tags", tags, fixed.tags), ("kind", kind, fixed.kind)):
        if old != new:
            changes[spelling.get(key, key)] = new
    if "supersedes" in spelling and (wanted := [name.strip("[]") for name in frontmatter.many(merged["supersedes"])]):
        targets = tx.replaceable(wanted, row)
        changes[spelling["supersedes"]] = [target.id for target in targets]
    return fixed.text


def read(space: Workspace, name: object) -> Note:
    def whole() -> Note:
        target = locate(space, name, "name")
        first, *further = (load(space, row) for row in sorted(target.rows, key=lambda row: row.details.get("part", 0)))
        return {**first, "body": "".join(part["body"] for part in (first, *further))}

    note = space.consistently(whole)
    space.record_access([note["file"]])
    return note


def load(space: Workspace, row: Row) -> Note:
    document = space.document(row.path)
    if document is None:
        raise NotFoundError(f"{row.path} has just been removed; look in git's history.")
    warn_of(row.path, [conflict(document.text)])
    parsed = frontmatter.parse(document.text)
    return {**summary(space, row), "body": parsed.body, "properties": parsed.properties}
