"""From a name or id to a file. Matching is exact after folding, never fuzzy.

Through a gate, what a caller may not read does not exist for it, not even in a suggestion.
"""

import os
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple, Protocol

from memkraft import limits
from memkraft.core.workspace import Workspace
from memkraft.errors import InvalidInputError, NotFoundError, quoted
from memkraft.index.rows import NAMES, Filter, Key, Role, Row
from memkraft.markdown import names

# How well a name fits a file, best first. A facts file fits only after every ordinary note.
EXACT, PATH, FILE_NAME, TITLE, ALIAS, SLUG, FACTS = range(7)


class Lookup(Protocol):
    """What names and links are resolved against: the whole index, or the part of it that a gate lets through."""

    home: str | None

    def row(self, path: str) -> Row | None: ...
    def keyed(self, keys: Collection[str], *roles: Role) -> list[tuple[int, str, Row]]: ...
    def keys_of(self, row: Row, *roles: Role) -> list[Key]: ...
    def all_keys(self, *roles: Role) -> list[tuple[str, Key]]: ...
    def names_from(self, prefix: str, wanted: Filter, limit: int) -> list[str]: ...


class Target(NamedTuple):
    """A file, or with `fact` (a fact's whole id) one fact in it. A conversation's id means `further` files too."""

    row: Row
    fact: str | None = None
    further: tuple[Row, ...] = ()
    exchange: str | None = None  # the id of one in `row`, if that was the name

    @property
    def rows(self) -> tuple[Row, ...]:
        return self.row, *self.further

    @property
    def id(self) -> str:
        return self.fact or id_of(self.row)

    @property
    def key(self) -> str:
        """What its decay is recorded under."""
        return self.fact or self.row.path


def id_of(row: Row) -> str:
    return names.unarchived(row.name)


def ranked(index: Lookup, name: str, *, tombstones: bool = False) -> list[tuple[int, Row]]:
    """Every live file, or every tombstone, that `name` fits."""
    folded = names.fold(name)
    key = names.link_key(name)
    path = key.lstrip("/")
    slug = key.replace(" ", "-")
    found = []
    for role, matched, row in index.keyed({folded, key, path.rpartition("/")[2], slug}, *NAMES):
        if (row.kind == "tombstone") != tombstones:
            continue
        origin = names.unarchived(row.path)
        own = names.link_key(origin)
        if role != Role.STEM:
            rank = {Role.ID: EXACT, Role.TITLE: TITLE, Role.ALIAS: ALIAS}[Role(role)]
            if matched not in (folded, key):
                continue
        elif own == path or (index.home and row.scope == index.home and names.unscoped(own) == path):
            rank = EXACT if name.lstrip("/") in (origin, origin[:-3]) else PATH
        elif own.endswith("/" + key):
            rank = FILE_NAME
        elif matched == slug:
            rank = SLUG
        else:
            continue
        kind = names.kind_of(origin)
        if rank <= PATH or kind == "note":
            found.append((rank, row))
        elif kind == "facts":
            found.append((FACTS + rank, row))
    found.sort(key=lambda item: (item[0], item[1].scope != index.home, bool(item[1].scope), item[1].path))
    return _one_for_each_entity(_home_first(index, name, found)) if found[1:] else found


def _home_first(index: Lookup, name: str, fits: list[tuple[int, Row]]) -> list[tuple[int, Row]]:
    """Only the caller's own notes, if any fits, unless the name is another file's whole id."""
    own = [fit for fit in fits if index.home and fit[1].scope == index.home and fit[0] < FACTS]
    return own if own and name.lstrip("/") != id_of(fits[0][1]) else fits


def _one_for_each_entity(fits: list[tuple[int, Row]]) -> list[tuple[int, Row]]:
    """An entity may have a facts file in each scope, and the first stands for all."""
    kept: dict[object, tuple[int, Row]] = {}
    for rank, row in fits:
        kept.setdefault(names.entity_of(row.path) if row.kind == "facts" else (rank, row), (rank, row))
    return list(kept.values())


def best(fits: list[tuple[int, Row]]) -> list[Row]:
    return list(dict.fromkeys(row for rank, row in fits if rank == fits[0][0]))


def one(index: Lookup, name: str, *, tombstones: bool = False) -> Row | None:
    return _only(name, ranked(index, name, tombstones=tombstones), tombstones=tombstones)


def _only(name: str, fits: list[tuple[int, Row]], *, tombstones: bool) -> Row | None:
    rows = best(fits)
    if tombstones:  # of several tombstones of one path, the last
        rows.sort(key=lambda row: (len(row.path), row.path))
        rows = list({names.unarchived(row.path): row for row in rows}.values())
    if len(rows) > 1:
        listed = ", ".join(names.unarchived(row.path) for row in rows[:10])
        raise InvalidInputError(f"{quoted(name)} is ambiguous; use one of these paths: {listed}.", code="ambiguous")
    return rows[0] if rows else None


def nearest(rows: list[Row], source: str) -> Row | None:
    """Where a link with several fits leads, as in Obsidian: the same folder, else the shortest path."""
    folder = source.rpartition("/")[0]
    return min(rows, key=lambda row: (row.path.rpartition("/")[0] != folder, len(row.path)), default=None)


def caller_name(space: Workspace, given: object, what: str = "memory_id") -> str:
    """A caller's name, id or path as text. An absolute path becomes `/its/path`, which fits no other file."""
    name = limits.text(what, os.fspath(given) if isinstance(given, os.PathLike) else given, 4096)
    if cited := re.fullmatch(r"\[([mt]-[0-9a-f]{10})\]", name):  # copied as a reply prints it
        return cited[1]
    if os.path.isabs(name):
        for root in (space.store.root, os.path.realpath(space.store.root)):
            if name.startswith(root + os.sep):
                return "/" + names.unarchived(name[len(root) + 1 :].replace(os.sep, "/"))
    return name.replace(os.sep, "/") if isinstance(given, os.PathLike) else name


def find(index: Lookup, name: str, *, tombstones: bool = False) -> Target | None:
    path, _, digest = name.rpartition("#")
    if not tombstones and path.endswith(".md") and names.kind_of(path) == "facts" and digest:
        row = index.row(path)
        return Target(row, name) if row else None
    fits = ranked(index, name, tombstones=tombstones)
    # A name must not slide to a looser match when its own file is buried: a retry would bury that one too.
    if fits and not tombstones and (fits[0][0] == FILE_NAME or fits[0][0] >= FACTS):
        buried = ranked(index, name, tombstones=True)
        if buried and buried[0][0] < fits[0][0]:
            return None
    row = _only(name, fits, tombstones=tombstones)
    if row or _log_named(index, name):  # a task keeps its id, though a conversation has it too
        return row and Target(row)
    return conversation(index, name, tombstones=tombstones)


def parts(index: Lookup, row: Row) -> list[Row]:
    """The files of the conversation that `row` is a part of, in order: the live ones, or the tombstones, as it is."""
    if not row.is_conversation:
        return [row]
    rows = [other for _, _, other in index.keyed([row.details["id"]], Role.EPISODE)]
    own = [other for other in rows if (other.kind, other.scope) == (row.kind, row.scope)]
    return sorted(own, key=lambda other: (other.details["part"], other.path))


def conversation(index: Lookup, name: str, *, tombstones: bool = False) -> Target | None:
    """By its own id, or by that of one of its exchanges."""
    found = [
        one for one in index.keyed([name], Role.EPISODE, Role.EXCHANGE) if (one[2].kind == "tombstone") == tombstones
    ]
    if not found:
        return None
    found = [one for one in found if index.home and one[2].scope == index.home] or found
    role, _, row = min(found, key=lambda one: (one[0], one[2].details["part"], one[2].path))
    if role == Role.EPISODE and len({other.scope for _, _, other in found}) > 1:
        scopes = ", ".join(sorted({other.scope or "*" for _, _, other in found}))
        advice = "name the scope, or use one of its files"
        raise InvalidInputError(f"{quoted(name)} is an episode in {scopes}; {advice}.", code="ambiguous")
    further = tuple(other for other in parts(index, row) if other != row)
    return Target(row, further=further, exchange=name if role == Role.EXCHANGE else None)


def _log_named(index: Lookup, name: str) -> Target | None:
    """A task, agent or channel by its exact id."""
    for kind in ("task", "agent", "channel"):
        if rows := logs(index, kind, name):
            return Target(rows[0])
    return None


def logs(index: Lookup, kind: str, exact: str) -> list[Row]:
    """The live files of the channel, task or agent with that id: the caller's own first, then the shared one."""
    stem = names.id_file(exact)
    found = [row for _, _, row in index.keyed([names.fold(stem)], Role.STEM) if row.kind == kind]
    own = [row for row in found if names.stem(row.path) == stem]
    return sorted(own, key=lambda row: (row.scope != index.home, bool(row.scope), row.path))


def find_anything(index: Lookup, name: str, *, buried_first: bool = False) -> Target:
    """Whatever a result may have cited: a live file, a fact, a tombstone, or a task by its id."""
    for tombstones in (buried_first, not buried_first):
        if target := find(index, name, tombstones=tombstones):
            return target
    if target := _log_named(index, name):
        return target
    raise missing(index, name)


def closest(wanted: str, known: Iterable[str]) -> list[str]:
    """The names that a mistyped or shortened one may have meant."""
    from difflib import get_close_matches

    key = names.fold(wanted)[:100]
    spellings = {names.fold(name): name for name in known}
    if spellings.get(key) == wanted:
        del spellings[key]
    longer = [other for other in spellings if len(key) > 2 and other.startswith(key)]
    return [spellings[other] for other in dict.fromkeys(get_close_matches(key, spellings, 3, 0.7) + longer)][:3]


def did_you_mean(close: list[str]) -> str:
    return f"Did you mean {' or '.join(map(quoted, close))}?" if close else ""


def similar_names(index: Lookup, name: str, kinds: tuple[str, ...] = ()) -> list[str]:
    key = names.link_key(name).rpartition("/")[2][:100]
    readable = Filter(kinds=kinds)
    return closest(key, (other for n in (1, 4, len(key) - 1) for other in index.names_from(key[:n], readable, 300)))


def is_buried(index: Lookup, name: str) -> bool:
    return bool(ranked(index, name, tombstones=True) or conversation(index, name, tombstones=True))


def missing(index: Lookup, name: str) -> NotFoundError:
    if is_buried(index, name):
        return NotFoundError(f"{quoted(name)} is tombstoned; restore it first.", code="tombstoned")
    advice = did_you_mean(similar_names(index, name)) or "Search or list to find its id."
    return NotFoundError(f"Nothing is named {quoted(name)}. {advice}")


def unknown_fact(fact_id: str) -> NotFoundError:
    return NotFoundError(f"No fact has the id {quoted(fact_id)}; search again for its current id.")
