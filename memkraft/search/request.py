"""A caller's question and filters, checked."""

import os
from typing import NamedTuple

from memkraft import limits
from memkraft.core import Workspace
from memkraft.core.gate import ASKED, Admit
from memkraft.errors import InvalidInputError
from memkraft.index.rows import Filter
from memkraft.markdown import names
from memkraft.text import times


class Request(NamedTuple):
    text: str
    files: Filter
    top_k: int = 10
    admit: Admit = ASKED
    fuzzy: bool = False
    explain: bool = False
    counted: bool = False  # count the tentative notes withheld
    clearly_related: bool = False  # only what is worth showing unasked
    prose: bool = False  # leave out bare headings and embeds
    room: int = 0  # if given, a hit in talk is an exchange, and all hits together get about so many quarter tokens


def filter_of(
    space: Workspace,
    *,
    scope: object = None,
    tags: object = None,
    tier: object = None,
    folder: object = None,
    kind: object = None,
    since: object = None,
    until: object = None,
) -> Filter:
    """`since` and `until` both include the whole day, month or year that they name."""
    first = None if since is None else times.argument("since", since, space.zone, space.clock())
    last = None if until is None else times.argument("until", until, space.zone, space.clock())
    if first and last and last.end <= first.start:
        raise InvalidInputError(f"until {last.text} is before since {first.text}; swap them.", argument="until")
    return Filter(
        scopes=space.rights.scopes_to_read(scope),
        tags=tuple(names.fold(tag).lstrip("#") for tag in limits.words("tags", tags)),
        tiers=tuple(limits.choice("tier", name, names.TIERS) for name in limits.words("tier", tier)),
        folder=_subfolder(space, folder),
        categories=tuple(map(names.fold, limits.words("kind", kind))),
        since=first.start if first else None,
        until=last.end if last else None,
    )


def required_scope(space: Workspace, scope: object) -> object:
    """The caller's scope argument, or else its home."""
    if scope is None and not space.rights.home:
        raise limits.refusal("scope", "is required; pass the project's name, or '*' for all scopes.")
    return space.rights.home if scope is None else scope


def _subfolder(space: Workspace, given: object) -> str:
    """A caller's folder as the start of the paths in it: "" or ending in "/"."""
    if given is None or given == "":
        return ""
    text = limits.text("folder", os.fspath(given) if isinstance(given, os.PathLike) else given, 4096)
    inside = os.path.normpath(text).removeprefix(space.store.root).replace(os.sep, "/").strip("/")
    return "" if inside in ("", ".") else space.store.as_on_disk(inside + "/")
