"""Links that lead nowhere, or to several notes, where someone probably meant one note."""

import os
import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from pathlib import Path

from memkraft.core import Workspace, resolve
from memkraft.core.links import Links
from memkraft.index.rows import Role
from memkraft.index.snapshot import Snapshot
from memkraft.links.graph import every_file, names_a_file
from memkraft.markdown import names, scanner
from memkraft.markdown.document import Problem

# Daily and weekly notes link to their neighbours before those are written.
_PERIOD = re.compile(r"(?i)\d{4}(?:[-_/.][wq]?\d{1,2}){0,2}|[a-z]{3,9} \d{1,2}(?:st|nd|rd|th)?, \d{4}")
_UNWRITTEN_BY_HABIT, _TYPO_LIKENESS = 10, 0.85


def find(space: Workspace) -> list[tuple[str, Problem]]:
    files, root, is_template = every_file(space), Path(space.store.root), space.index.conventions.is_template
    found = space.query(lambda snapshot: [*_wikilinks(snapshot, files, is_template), *_file_links(snapshot, root)])
    return [(path, problem) for path, problem in found if not is_template(path)]


def _is_placeholder(target: str) -> bool:
    return bool(re.search(r"\{\{|<%|\$\{", target))


def _meant(snapshot: Snapshot, key: str) -> str | None:
    """The note whose name this one misspells. A name with another number in it is another note's."""
    for name in resolve.similar_names(snapshot, key):
        same_numbers = re.findall(r"\d+", name) == re.findall(r"\d+", key)
        if same_numbers and SequenceMatcher(None, key[:100], names.fold(name)).ratio() >= _TYPO_LIKENESS:
            return name
    return None


def _wikilinks(
    snapshot: Snapshot, files: set[str], is_template: Callable[[str], bool]
) -> Iterator[tuple[str, Problem]]:
    links, unwritten = Links(snapshot), []
    for path, link in snapshot.all_keys(Role.LINK):
        key, target, line = link
        if len(fits := links.fits(key)) > 1:
            listed = ", ".join(row.path for row in fits[:5])
            yield path, Problem(line, "ambiguous_link", f"[[{target}]] fits {listed}; add its folder")
        elif fits or names_a_file(target, files) or _is_placeholder(target) or is_template(path):
            continue
        elif resolve.ranked(snapshot, key, tombstones=True):
            yield path, Problem(line, "broken_link", f"[[{target}]] is tombstoned; restore it or mend the link")
        elif not _PERIOD.fullmatch(target):
            unwritten.append((path, link))
    meant = {key: _meant(snapshot, key) for key in {link.folded for _, link in unwritten}}
    # Many people link to notes that they may write one day. Where that is the habit, only a typo is news.
    for path, (key, target, line) in unwritten:
        if meant[key] or len(meant) < _UNWRITTEN_BY_HABIT:
            remedy = f"did you mean [[{meant[key]}]]?" if meant[key] else "write it or mend the link"
            yield path, Problem(line, "broken_link", f"[[{target}]] names no note; {remedy}")


def _file_links(snapshot: Snapshot, root: Path) -> Iterator[tuple[str, Problem]]:
    """Only a link to a `.md` file is checked: any other may be a web site's own address."""
    links = Links(snapshot)
    for path, (key, target, line) in snapshot.all_keys(Role.FILE_LINK):
        if not target.lower().endswith(".md") or _is_placeholder(target) or links.target(key, path):
            continue
        # A path from the top may start at the repository that holds the folder.
        tops = [root, *root.parents] if target.startswith("/") else [root]
        if not any(os.path.exists(top / scanner.beside(target, path)) for top in tops):
            yield path, Problem(line, "broken_link", f"the link to {target} finds no file; mend its path")
