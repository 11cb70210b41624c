"""Writes the subject of a commit that `sync` makes, so that `git log --oneline` tells what changed."""

import re

from memkraft.git.repository import Repository, literal
from memkraft.markdown import names
from memkraft.text import render

_VERBS = {"A": "add", "M": "update", "D": "remove"}
_WIDTH = 72


def _described(status: str, path: str) -> str:
    """One file's change. A removed file is not named, since its name may be what was to be forgotten."""
    kind = {names.MEMORIES: "memory", names.EPISODES: "conversation"}.get(path.partition("/")[0] + "/")
    kind = kind or (names.kind_of(path) if path.lower().endswith(".md") else "file")
    if status == "D":
        return f"remove {kind}" if kind == "facts" else f"remove {'an' if kind == 'agent' else 'a'} {kind}"
    name = render.printable(" ".join(names.stem(path).removesuffix(".chat").split()))
    if kind == "memory":
        name = '"' + re.sub(r"-[0-9a-f]{10}$", "", name).replace("-", " ") + '"'
    return f"{_VERBS.get(status, 'update')} {'facts of' if kind == 'facts' else kind} {name}"


def of_staged(git: Repository, prefix: str) -> str:
    """As many of the folder's staged changes as fit in a line, and the number of the others."""
    fields = git.paths("diff", "--cached", "--name-status", "--no-renames", "--", literal(prefix))
    staged = [(status, path.removeprefix(prefix)) for status, path in zip(fields[::2], fields[1::2], strict=True)]
    changes = [_described(status, path) for status, path in staged if "/." not in f"/{path}"]
    first, *rest = changes or ["update the memory's settings and records"]
    while rest and len(f"{first}, {rest[0]} and {len(rest):,} more") <= _WIDTH:
        first += f", {rest.pop(0)}"
    return first[0].upper() + first[1:] + (f" and {len(rest):,} more" if rest else "")
