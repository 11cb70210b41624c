"""Links that lead nowhere, or to several notes, where someone probably meant one note."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from memkraft.core import Workspace, resolve
from memkraft.core.links import Links
from memkraft.index.rows import Role
from memkraft.index.snapshot import Snapshot
from memkraft.links.graph import every_file, names_a_file
from memkraft.markdown import scanner
from memkraft.markdown.document import Problem

# Daily and weekly notes link to their neighbours before those are written.
_PERIOD = re.compile(r"(?i)\d{4}(?:[-_/.][wq]?\d{1,2}){0,2}|[a-z]{3,9} \d{1,2}(?:st|nd|rd|th)?, \d{4}")
PLACEHOLDER = r"\{\{|<%|\$\{"  # an editor fills it in when it makes a note from a template
_UNWRITTEN_BY_HABIT = 10


def _is_placeholder(space: Workspace, path: str, target: str) -> bool:
    return space.index.conventions.is_template(path) or bool(re.search(PLACEHOLDER, target))


def wikilinks(space: Workspace, snapshot: Snapshot) -> Iterator[tuple[str, Problem]]:
    links, written, unwritten = Links(snapshot), snapshot.all_keys(Role.LINK), []
    doubtful = [(path, link) for path, link in written if len(links.fits(link.folded)) != 1]
    files = every_file(space) if doubtful else set()
    for path, link in (one for one in doubtful if not _is_placeholder(space, one[0], one[1].spelled)):
        key, target, line = link
        if fits := links.fits(key):
            listed = ", ".join(row.path for row in fits[:5])
            yield path, Problem(line, "ambiguous_link", f"[[{target}]] fits {listed}; add its folder")
        elif names_a_file(target, files):
            continue
        elif resolve.ranked(snapshot, key, tombstones=True):
            yield path, Problem(line, "broken_link", f"[[{target}]] is tombstoned; restore it or mend the link")
        elif not _PERIOD.fullmatch(target):
            unwritten.append((path, link))
    message = "names no note; write it or mend the link"
    # Many people link to notes that they may write one day. Where that is the habit, one finding stands for all.
    if (count := len({link.folded for _, link in unwritten})) >= _UNWRITTEN_BY_HABIT:
        unwritten, message = unwritten[:1], f"is one of {count:,} unwritten names; see `link orphans`"
    for path, link in unwritten:
        yield path, Problem(link.line, "broken_link", f"[[{link.spelled}]] {message}")


def file_links(space: Workspace, snapshot: Snapshot) -> Iterator[tuple[str, Problem]]:
    """Only a link to a `.md` file is checked: any other may be a web site's own address."""
    links, root = Links(snapshot), Path(space.store.root)
    for path, (key, target, line) in snapshot.all_keys(Role.FILE_LINK):
        if not target.lower().endswith(".md") or _is_placeholder(space, path, target) or links.target(key, path):
            continue
        # A path from the top may start at the repository that holds the folder.
        tops = [root, *root.parents] if target.startswith("/") else [root]
        if not any(os.path.exists(top / scanner.beside(target, path)) for top in tops):
            yield path, Problem(line, "broken_link", f"the link to {target} finds no file; mend its path")
