"""A note's history, followed through renames and tombstones."""

from collections.abc import Iterator
from itertools import islice

from memkraft.core import Workspace, resolve
from memkraft.git import repository
from memkraft.git.repository import Repository, literal
from memkraft.index.rows import Row
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import names
from memkraft.results import History, Revision

_CHANGES = {"A": "added", "C": "added", "D": "deleted", "R": "renamed"}


def history(space: Workspace, given: object, limit: int | None, patches: bool) -> History:
    """Newest first. A file that no longer exists is found by its path."""
    git, name = repository.find(space.store.root), resolve.caller_name(space, given, "ID")
    prefix = git.prefix_of(space.store.root) or ""

    def query(snapshot: Snapshot) -> Row | None:
        target = resolve.find(snapshot, name) or resolve.find(snapshot, name, tombstones=True)
        return target.row if target else None

    row = space.query(query)
    path = row.path if row else name.removesuffix(".md") + ".md"
    space.store.full(path)  # refuses a path that leads out of the folder
    commits: list[Revision] = []
    # Until a tombstone is committed, its history is under the old path.
    for place in dict.fromkeys([path, names.unarchived(path)]):
        commits = commits or list(islice(_revisions(git, prefix, place, patches), limit))
    if not row and not commits:
        raise space.query(lambda snapshot: resolve.missing(snapshot, name))
    return {
        "id": resolve.id_of(row) if row else path, "file": path,
        "trust": row.trust if row else None, "source": row.details.get("source") if row else None,
        "uncommitted": bool(git.run("status", "--porcelain", "--untracked-files=all", "--", literal(prefix + path))),
        "commits": commits,
    }  # fmt: skip


def _revisions(git: Repository, prefix: str, path: str, patches: bool) -> Iterator[Revision]:
    if not git.commit_of("HEAD"):
        return
    layout = "--format=%H%x00%aI%x00%an%x00%s"
    fields = iter(git.run("log", "-z", "--follow", "--name-status", layout, "--", literal(prefix + path)).split("\0"))
    for commit, date, author, subject, status in zip(*[fields] * 5, strict=False):
        letter = status.strip()[:1]
        paths = [next(fields) for _ in range(2 if letter in "RC" else 1)]
        old, new = paths[0].removeprefix(prefix), paths[-1].removeprefix(prefix)
        change = _CHANGES.get(letter, "changed")
        if letter == "R" and old.startswith(names.ARCHIVE) != new.startswith(names.ARCHIVE):
            change = "tombstoned" if new.startswith(names.ARCHIVE) else "restored"
        revision: Revision = {
            "commit": commit, "date": date, "author": author, "subject": subject, "change": change, "file": new,
        }  # fmt: skip
        if patches:
            shown = map(literal, paths if letter == "R" else paths[-1:])
            diff = git.run("show", "--format=", "--no-color", "--no-ext-diff", "-M", commit, "--", *shown)
            revision["patch"] = "".join(diff.partition("\n@@")[1:]).strip("\n")
        yield revision
        if letter == "C":  # git would go on with another note that this one merely resembled
            return
