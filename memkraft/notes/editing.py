"""Changing part of a note: one exact stretch, or the end of a section. Every other byte stays."""

import re
from functools import partial

from memkraft import limits
from memkraft.core import Transaction, Workspace, gate, resolve
from memkraft.core.policy import Labelled
from memkraft.decay import tombstones
from memkraft.errors import InvalidInputError, NotFoundError, PolicyError, quoted
from memkraft.index.rows import Row
from memkraft.markdown import frontmatter, names, standing, structure
from memkraft.markdown.document import Document, conflict
from memkraft.memories import saving
from memkraft.notes import files
from memkraft.results import Note, Written

_SECRET_CHARS = 5000  # as long as a token or a private key gets


def _split(space: Workspace, given: object) -> tuple[str, list[str]]:
    """`Shop#Deploy` as a note's name and headings. A note that has the whole of it as its name comes first."""
    name = resolve.caller_name(space, given, "name")
    parts = name.split("#")
    for end in range(min(len(parts), 8), 0, -1) if len(parts) > 1 else ():
        note = "#".join(parts[:end])
        if gate.read(space, partial(resolve.find, name=note)):
            return note, [heading for heading in parts[end:] if heading.strip()]
    return name, []


def _section(text: str, headings: list[str], path: str) -> tuple[int, int]:
    """The lines, from 0, of the section under the last of `headings`, each of which lies within the one before."""
    parsed = frontmatter.parse(text)
    outline = [block for block in structure.passages(parsed.body, parsed.body_line) if block[1].isdigit()]
    start, end = parsed.body_line - 1, text.count("\n") + 1
    whole = "#".join(headings)  # a heading may hold a # itself
    if any(names.fold(title.strip("# \t")) == names.fold(whole) for _, _, title in outline):
        headings = [whole]
    for wanted in headings:
        titles = {line: (level, title.strip("# \t")) for line, level, title in outline if start < line < end}
        found = [line for line, (_, title) in titles.items() if names.fold(title) == names.fold(wanted)]
        if not found:
            listed = ", ".join(quoted(title) for _, title in list(titles.values())[:20]) or "none"
            raise NotFoundError(
                f"{path} has no heading {quoted(wanted)} there. Its headings: {listed}.", code="heading"
            )
        if len(found) > 1:
            raise InvalidInputError(
                f"{path} has the heading {quoted(wanted)} on lines {', '.join(str(line + 1) for line in found[:10])}; "
                "name the heading above it too, as in Note#Above#Heading.",
                code="ambiguous",
            )
        start = found[0]
        end = next((line for line, (level, _) in titles.items() if line > start and level <= titles[start][0]), end)
    return start, end


def read(space: Workspace, given: object) -> Note:
    name, headings = _split(space, given)
    note = files.read(space, name)
    if headings:
        start, end = _section("\n" + note["body"], headings, note["file"])
        note["body"] = "\n".join(note["body"].split("\n")[start - 1 : end - 1]).rstrip("\n") + "\n"
    return note


def append(tx: Transaction, given: object, addition: object) -> Written:
    name, headings = _split(tx.space, given)
    text, row = files.checked_text(tx.guard, "text", addition).raw, _editable(tx, name)
    document = tx.existing(row.path)
    lines = document.lines()
    end = len(lines)
    if headings:
        start, end = _section(document.text, headings, row.path)
        end = next(at + 1 for at in reversed(range(start, min(end, len(lines)))) if lines[at].strip())
    before = "".join(lines[:end])
    after = "".join(lines[end:])
    grown = _appended(document.with_raw(before), text)
    tx.guard.check_joined("text", before[-_SECRET_CHARS:], "", grown.raw[len(before) :], after[:_SECRET_CHARS])
    return _store(tx, row, document, grown.with_raw(grown.raw + after))


def _appended(document: Document, text: str) -> Document:
    last = document.text.rstrip("\n").rpartition("\n")[2]
    same_list = all(re.match(r"\s*+[-*+] ", line) for line in (last, text))
    gap = "\n" * (bool(last) and not same_list and not document.text.endswith("\n\n"))
    if not document.raw and text.startswith("---"):  # it must not be taken for frontmatter
        gap = "\n"
    return document.append(gap + text + "\n" * (not text.endswith("\n")))


def replace(tx: Transaction, name: object, old: object, new: object) -> Written:
    row = _editable(tx, name)
    document = tx.existing(row.path)
    if not (wanted := limits.text("old", old, limits.NOTE_CHARS, blank=True)):
        raise limits.refusal("old", "is empty; give the exact text to replace, or append instead.")
    raw = document.raw
    start, end = _only_stretch(document, wanted, row.path)
    before = raw[max(start - _SECRET_CHARS, 0) : start]
    text = document.native(tx.guard.stretch("new", before, raw[start:end], raw[end : end + _SECRET_CHARS], new))
    edited = document.with_raw(raw[:start] + text + raw[end:])
    if marked := conflict(edited.text):
        raise limits.refusal("new", f"would start a git conflict at line {marked.line}; put it in a code fence.")
    if tx.rights.by_model and wanted not in text:
        tombstones.keep_version(tx, row.path)
    return _store(tx, row, document, edited)


def _only_stretch(document: Document, wanted: str, path: str) -> tuple[int, int]:
    # A caller that has read the note has seen plain line ends, whatever the file uses.
    raw, finder = document.raw, re.compile("(?:\r\n|\r|\n)".join(map(re.escape, re.split("\r?\n", wanted))))
    if not (first := finder.search(raw)):
        message = f"{path} does not hold {quoted(wanted)}; read the note and copy the text exactly."
        raise InvalidInputError(message, code="no_match", argument="old")
    if second := finder.search(raw, first.start() + 1 + raw.startswith("\r\n", first.start())):
        lines = " and ".join(str(raw.count(document.newline[-1], 0, match.start()) + 1) for match in (first, second))
        message = f"{path} holds {quoted(wanted)} more than once (lines {lines}); give more of the text around it."
        raise InvalidInputError(message, code="not_unique", argument="old")
    return first.span()


def _editable(tx: Transaction, name: object) -> Row:
    row = files.writable_note(tx, name)
    if tx.rights.by_model and row.kind == "memory":
        message = f"{row.name} is a saved memory, which a tool does not reword; save one that supersedes it."
        raise InvalidInputError(message, code="supersede_instead")
    if row.status != "tentative" and not saving.may_confirm(tx.space):
        message = "Policy rule confirm.person: only a person edits confirmed text; save a memory that supersedes it."
        raise PolicyError(message, code="confirm.person")
    return row


def _steering(text: str, parsed: frontmatter.Parsed) -> tuple[object, ...]:
    return standing.read(text, parsed), parsed.listed("id"), parsed.listed("supersedes"), parsed.listed("episode")


def _store(tx: Transaction, row: Row, old: Document, new: Document) -> Written:
    """An edit can reach the frontmatter, so the note as a whole is held to the rules again."""
    before, after = frontmatter.parse(old.text), frontmatter.parse(new.text)
    if tx.rights.by_model and _steering(old.text, before) != _steering(new.text, after):
        raise InvalidInputError(
            "An edit cannot change a note's id, scope, status, trust or supersedes; use update_memory."
        )
    tx.rights.check_write(standing.read(new.text, after).scope, "The edited note")
    if tx.rights.by_model and before.body.strip() and not after.body.strip():
        raise InvalidInputError("That would leave the note empty; retract it with update_memory, which can be undone.")
    if added := [name.strip("[]") for name in after.listed("supersedes") if name not in before.listed("supersedes")]:
        tx.replaceable(added, row)
    if (refusal := _policy_refusal(tx, after)) and not _policy_refusal(tx, before):
        raise refusal
    if tx.rights.by_model and frontmatter.one(after.folded.get("author")) not in ("", tx.author):
        new = frontmatter.update(new, {"edited_by": tx.author or "an agent"}, row.path)
    return files.store(tx, row.name, row.path, new)


def _policy_refusal(tx: Transaction, note: frontmatter.Parsed) -> PolicyError | None:
    labelled = Labelled(note.body, note.listed("tags"), frontmatter.one(note.folded.get("kind")) or None)
    try:
        tx.space.policy.apply(labelled, frontmatter.one(note.folded.get("scope")))
    except PolicyError as refusal:
        return refusal
    return None
