"""What coding clients keep as markdown: rule files with what they include, and Claude Code's auto-memory folder."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from memkraft import limits, store
from memkraft.core import scope_map
from memkraft.errors import MemKraftError
from memkraft.markdown import frontmatter, names, structure
from memkraft.markdown.document import Document, decode
from memkraft.store.edit import Edit
from memkraft.talk.capture import transcripts
from memkraft.transfer import common
from memkraft.transfer.items import Origin, Plan, PlannedFile

_INDEX = "MEMORY.md"
_KINDS = {"user": "preference", "feedback": "preference", "project": "fact", "reference": "reference"}
_OUR_INSTRUCTION = re.compile(r"(?s)<!-- memkraft:begin -->.*?<!-- memkraft:end -->\s*")
_POINTER = re.compile(r"(?m)^[ \t]*+(?:[-*+] |\d+\. )?\[[^\]\n]*+\]\((?:\./)?([^)\n]++)\).*+\n?")
_MARKDOWN = (".md", ".markdown", ".mdc")
_RULE_FILE = re.compile(r"\.\w*rules(?:-[\w-]+)?|\.goosehints")
_RULE_FOLDER = re.compile(r"/\.(?:\w+rules|\w+/(?:rules[\w-]*|instructions|steering))/|/\.cursor/$")
_INCLUDE = re.compile(r"(?<![^\s(*_])@((?:\\ |[^\s#])++)\S*+")
_PUNCTUATION = ".,;:!?)*_"
_RECEIPT = "exact"


def is_instruction_file(path: str) -> bool:
    file = Path(path.lower())
    is_text_rule = file.suffix in (".txt", "") and is_rule_folder(os.path.dirname(path))
    return file.suffix in _MARKDOWN or is_text_rule or bool(_RULE_FILE.fullmatch(file.suffix or file.name))


def is_rule_folder(folder: str) -> bool:
    return bool(_RULE_FOLDER.search(Path(os.path.abspath(folder)).as_posix() + "/"))


def holds_rules(source: str) -> bool:
    return is_rule_folder(source) if os.path.isdir(source) else is_instruction_file(source)


def is_auto_memory(source: str) -> bool:
    """A flat folder of markdown with that index. The old package's folders have neither."""
    entries = [entry for entry in Path(source).glob("*") if entry.name[0] != "." or entry.name == ".memkraft"]
    is_flat = not any(entry.is_dir() for entry in entries)
    return (is_flat or _is_in_place(source)) and any(entry.name == _INDEX for entry in entries)


def _is_in_place(folder: str) -> bool:
    return Path(folder).resolve().match("projects/*/memory")


def _document(file: Path) -> Document:
    return decode(common.read_file(str(file), limits.INPUT_BYTES), str(file))


def _add(plan: Plan, file: Path, home: str, document: Document, root: Path, *, has_rules: bool = True) -> None:
    """`home` keeps one project's CLAUDE.md apart from another's, and the way from `root` a package's from the rest."""

    def path_in(*folders: str) -> str:
        named = [names.name_file(folder.lstrip(".") or "root") for folder in folders]
        return names.note_path(names.IMPORTED + "/".join([*named, stem.lstrip(".")]))[0]

    stem = file.stem if is_instruction_file(str(file)) else file.name
    inside = "-".join(part.lstrip(".") for part in file.parent.relative_to(root).parts)
    homes = [home, *(scope_map.former_names(plan.space, plan.scope) if plan.scope else ())]
    path, *former = (path_in(name, inside) if inside else path_in(name) for name in homes)
    # What the project keeps out of git stays out of it here.
    if not names.is_private(path) and (".local." in file.name or store.git.ignores(str(file))):
        path, former = names.kept_private(path), [path, *former]
    origin = Origin(str(file), former, has_rules)
    modified = file.stat().st_mtime_ns // 1000
    plan.add(PlannedFile(str(file), path, plan.note(document, path), modified=modified, origin=origin))


def _has_prose(text: str) -> bool:
    return any(line.strip() and not line.startswith("#") for line in frontmatter.parse(text).body.split("\n"))


def _project_root(folder: Path) -> Path:
    """The repository, else what holds the client's dot-folder, else `folder`. A home folder is no project."""
    home = Path(os.path.expanduser("~")).resolve()
    above = [parent for parent in (folder, *folder.parents) if not home.is_relative_to(parent)]
    repositories = [parent for parent in above if (parent / ".git").exists()]
    holders = [parent.parent for parent in above[:3] if parent.name.startswith(".") and parent.parent in above]
    return [*repositories, *holders, folder][0]


def read_rules(plan: Plan, source: str) -> None:
    """Plan the notes of a rule file, or of a folder of them, and of what they include."""
    named = Path(os.path.abspath(source))
    folder = (named if named.is_dir() else named.parent).resolve()
    rules = _RuleFiles(plan, folder)
    if not named.is_dir():
        rules.read_included(rules.read(folder / named.name))
    elif files := [file for file in sorted(folder.rglob("*")) if file.is_file() and is_instruction_file(str(file))]:
        rules.read_included(files)
    else:
        plan.skip(source, "It holds no rule files.", error=False)


class _RuleFiles:
    """The rule files of one project. Someone else may have written them, so they cannot bring in what lies outside."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan = plan
        self._root = _project_root(folder)
        self._seen: set[Path] = set()

    def read(self, file: Path) -> list[Path]:
        """Plan its note, and return the files that it includes."""
        target = Path(os.path.realpath(file))
        if target.is_relative_to(self._root):  # CLAUDE.md is often a link to AGENTS.md
            file = target
        self._seen.add(target)
        document = _document(file)
        document = _with_rule_as_text(document.with_raw(_OUR_INSTRUCTION.sub("", document.raw)))
        included = list(self._includes(file, document.text)) if is_instruction_file(str(file)) else []
        has_rules = _has_prose(_INCLUDE.sub("", document.text)) if included else bool(document.text.strip())
        if not has_rules and not included:
            self._plan.skip(str(file), "It is empty, or holds only MemKraft's own instruction.", error=False)
        _add(self._plan, file, self._plan.scope or self._root.name, document, self._root, has_rules=has_rules)
        return included

    def read_included(self, files: list[Path]) -> None:
        for file in files:
            target = Path(os.path.realpath(file))
            if target in self._seen:
                continue
            if reason := self._objection(target):
                self._plan.skip(str(file), reason, error=False)
                continue
            with self._plan.reading(str(file)):
                files += self.read(file)

    def _objection(self, target: Path) -> str | None:
        if not target.is_relative_to(self._root):
            return "It lies outside the project; import it by its own path if you want it."
        is_hidden = any(part.startswith(".") for part in target.relative_to(self._root).parts)
        if is_hidden and not is_instruction_file(str(target)):
            return "A hidden file that is no rule file may hold secrets, and is not read."
        return None if os.access(target, os.R_OK) else "It cannot be read; check that it exists, and its permissions."

    def _includes(self, file: Path, text: str) -> Iterator[Path]:
        """`@word` is also how people and packages are named, so it counts if it is a file, or ends as markdown."""
        for spelled in _INCLUDE.findall(structure.mask_code(text)):
            name = os.path.expanduser(spelled.replace("\\ ", " ").rstrip(_PUNCTUATION))
            # Claude Code starts from the file's folder, and Cursor from the project's.
            places = [folder / name for folder in (file.parent, self._root)]
            if found := next(filter(os.path.isfile, places), None):
                yield found
            elif name.lower().endswith(_MARKDOWN) and not os.path.lexists(places[0]):
                yield places[0]


def _with_rule_as_text(document: Document) -> Document:
    """An opening `---` may be a horizontal rule. After an empty block, what follows it is read as text."""
    parsed = frontmatter.parse(document.text)
    is_text = parsed.problems or (parsed.body_line > 2 and not parsed.entries)
    if is_text and parsed.folded.keys().isdisjoint({"scope", "status", "trust"}):
        return document.with_raw(document.native("---\n---\n") + document.raw)
    return document


def read_auto_memory(plan: Plan, root: str) -> None:
    folder = Path(root).resolve()
    home = plan.scope or folder.parent.name
    files = sorted(file for file in folder.rglob("*.md") if file.is_file() and file != folder / _INDEX)
    for file in files:
        with plan.reading(str(file)):
            _add(plan, file, home, _labelled(_document(file), str(file)), file.parent)
    with plan.reading(_INDEX):
        index, known = _document(folder / _INDEX), {file.relative_to(folder).as_posix() for file in files}
        own_lines = _POINTER.sub(lambda line: "" if line[1] in known else line[0], index.text)
        if _has_prose(own_lines):
            _add(plan, folder / _INDEX, home, Document(own_lines), folder)
        else:
            plan.skip(_INDEX, "An index of the other files.", error=False)


def _labelled(document: Document, path: str) -> Document:
    """Claude Code's properties stay, and ours are added: its links go by `name`."""
    given = frontmatter.parse(document.text).folded
    nested = given.get("metadata")
    kind = frontmatter.one(nested.get("type") if isinstance(nested, dict) else given.get("type"))
    ours = {
        "kind": _KINDS.get(kind),
        "aliases": list(filter(None, [frontmatter.one(given.get("name"))])),
        "keywords": list(filter(None, [frontmatter.one(given.get("description"))])),
    }
    return frontmatter.update(document, {key: value for key, value in ours.items() if value and key not in given}, path)


def project_of(source: str) -> str | None:
    """The folder of the project that rules, or a folder of auto-memory, are for. None for all projects."""
    given = Path(source).resolve()
    if holds_rules(source):
        folder = given if given.is_dir() else given.parent
        # Clients keep their rules in a dot-folder at the top of the project, or of the home folder.
        top = next((one.parent for one in (folder, *folder.parents[:2]) if one.name.startswith(".")), folder)
        return None if top == Path.home().resolve() else str(top)
    if not is_auto_memory(source):
        return None
    # The folder above has the project's path with dashes, which cannot be read back. A transcript has it whole.
    for transcript in sorted(given.parent.glob("*.jsonl")) if _is_in_place(source) else ():
        with suppress(MemKraftError, OSError):
            if cwd := next(transcripts.pieces(str(transcript), {})).about.get("cwd"):
                return str(cwd)
    raise limits.refusal("scope", f"is required: no transcript beside {source} names its project. '*' shares with all.")


def place(edit: Edit, item: PlannedFile, origin: Origin) -> tuple[str, str]:
    """The result and its detail, as the importer reports them."""
    digests = {"digest": names.digest(item.head.text), "text_digest": _text_digest(item.head)}
    note = frontmatter.update(item.head, {_RECEIPT: {"imported_from": origin.file, **digests}}, item.path)
    apart = f"{item.path[:-3]}--{names.digest(origin.file)}.md"
    for path in (apart, item.path, *origin.former_paths):
        live = edit.document(path)
        stored = live or edit.document(names.archived(path))
        if stored and _is_from(_receipt(stored), origin, digests["digest"]):
            break
    else:
        if not origin.has_rules:
            return "absent", item.path
        is_taken = edit.read(item.path) is not None or edit.read(names.archived(item.path)) is not None
        path = apart if is_taken else item.path
        edit.write(path, note)
        return "created", path
    receipt = _receipt(stored)
    if receipt.get("digest") == digests["digest"] or (not receipt and _text_digest(stored) == digests["text_digest"]):
        return "unchanged", path
    if not live:
        return "kept", f"{path} is tombstoned here; restore it to import into it."
    if receipt.get("text_digest") != _text_digest(live):
        return "kept", f"{path} has changes of its own, and was kept; delete it to import the file as it is now."
    given = frontmatter.parse(note.text).folded
    own = {key: value for key, value in frontmatter.parse(live.text).properties.items() if key.lower() not in given}
    edit.write(path, frontmatter.update(note, own, path))
    return "updated", path


def _text_digest(document: Document) -> str:
    return names.digest(frontmatter.parse(document.text).body.strip())


def _receipt(document: Document) -> dict[str, Any]:
    receipt = frontmatter.parse(document.text).folded.get(_RECEIPT)
    return receipt if isinstance(receipt, dict) else {}


def _is_from(receipt: dict[str, Any], origin: Origin, digest: str) -> bool:
    """Whether a note is this file's. Its project may have been moved, or cloned to another machine."""
    if not receipt or receipt.get("imported_from") == origin.file or receipt.get("digest") == digest:
        return True
    other = str(receipt.get("imported_from"))
    # This kind of path splits at either slash.
    return not os.path.exists(other) and PureWindowsPath(other).parts[-2:] == PureWindowsPath(origin.file).parts[-2:]
