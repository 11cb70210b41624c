"""Find what is wrong in the folder, by file and line, and mend what is safe to mend. `status` sums the folder up."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import partial
from itertools import starmap

from memkraft import control
from memkraft.agents import format as context
from memkraft.core import Workspace, policy, resolve, transaction
from memkraft.core.gate import ANY_STATE, Gate, read
from memkraft.core.links import Links
from memkraft.core.supersession import Supersession
from memkraft.decay import format as decay_log
from memkraft.errors import MemKraftError, collecting, quoted
from memkraft.facts.format import Sheet
from memkraft.index.index import read_conventions
from memkraft.index.rows import LIVE, Filter, Role, Row
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import entries, frontmatter, ignore, names, standing
from memkraft.markdown.document import Document, Problem, conflict, decode
from memkraft.results import Checkup, Finding, Status
from memkraft.store import config, journal, store
from memkraft.store.edit import ATTRIBUTES, Edit
from memkraft.store.folder import read_object
from memkraft.talk import learning
from memkraft.text import secrets, times
from memkraft.upkeep import broken_links, doubts, initialise

_WARNINGS = {
    "broken_link", "ambiguous_link", "symlink", "merge_rules", "tier", "clash", "typed", "conflict_copy", "paused",
}  # fmt: skip
_MARKER = r"(?:<{7}|={7}|>{7}|\|{7})(?: .*)?\s*"


def _finding(path: str, problem: Problem, *, fixable: bool = False) -> Finding:
    line, code, message = problem
    severity = "warning" if code in _WARNINGS else "error"
    return {"file": path, "line": line, "severity": severity, "code": code, "message": message, "fixable": fixable}


def _of_file(path: str, code: str, message: str, *, fixable: bool = False) -> Finding:
    return _finding(path, Problem(1, code, message), fixable=fixable)


def _refusal(path: str, error: MemKraftError) -> Finding:
    located = re.match(rf"{re.escape(path)}:(\d+): (.*)", str(error))
    return _finding(path, Problem(int(located[1]) if located else 1, error.code, located[2] if located else str(error)))


def _entries(space: Workspace, conventions: ignore.Conventions, zone: tzinfo) -> Iterator[Finding]:
    """The findings in each note, and each entry that should be a note or folder and is not usable as one."""
    seen: dict[str, str] = {}
    skips = conventions.ignore.skips
    for path, entry in space.store.walk(skips=lambda path: "/." in f"/{path}" or skips(path, folder=True)):
        if isinstance(entry, OSError):
            yield from [_of_file(path, "storage", f"cannot be listed: {entry.strerror}")] if path else []
            continue
        is_folder = os.path.isdir(entry.path)
        if entry.name[0] == "." or not (is_folder or path.lower().endswith(".md")):
            continue
        if skips(path, folder=is_folder):
            if ignore.is_conflict_copy(path):
                remedy = "move what you need into the original, then delete it"
                yield _of_file(path, "conflict_copy", f"a sync tool's conflict copy, so it is skipped; {remedy}")
            continue
        if (readable := os.fsencode(path).decode(errors="replace")) != path:
            yield _of_file(readable, "encoding", "the name is not UTF-8, so it is skipped; rename it")
        elif entry.is_symlink():
            yield _of_file(path, "symlink", "a symbolic link, so it is skipped; put the file itself here or remove it")
        elif not is_folder:
            yield from _file(space, path, conventions, zone)
        if (twin := seen.setdefault(names.fold(path), path)) != path:
            yield _of_file(path, "clash", f"is the same name as {twin} on macOS and Windows; rename one")


def _without_markers(document: Document) -> Document | None:
    """Both sides of each conflict, if they hold only whole entries: what git's union merge would have made."""
    kept, side = [], ""
    for line in document.lines():
        if re.fullmatch(_MARKER, line) and (side or line[0] == "<"):
            side = line[0].replace(">", "")
        elif side and not re.fullmatch(r'(?:- .*<!-- .*-->|\{"at": .*\}|# .*)?\s*', line):
            return None
        elif side != "|":
            kept.append(line)
    return None if side else document.with_raw("".join(kept))


def _file(space: Workspace, path: str, conventions: ignore.Conventions, zone: tzinfo) -> Iterator[Finding]:
    try:
        document = space.store.document(path) or Document()
    except MemKraftError as error:
        yield _refusal(path, error)
        return
    text, kind = document.text, "decay" if path == decay_log.PATH else names.kind_of(path)
    if marked := conflict(text):
        yield _finding(path, marked, fixable=kind != "note" and _without_markers(document) is not None)
    parsed = frontmatter.parse(text)
    problems = [*parsed.problems, *filter(None, [standing.read(text, parsed).damage])]
    if kind == "facts":
        problems += Sheet(path, text, zone).problems
    elif kind != "note":
        problems += (decay_log.parse(text) if kind == "decay" else context.parse(text, path)).problems
    if kind not in ("note", "decay"):
        problems += doubts.of_entries(parsed)
    elif path.startswith(names.FACTS) and entries.heading_name(text, "Entity"):
        problems.append(Problem(1, "typed", f"this is read as a note; move it to {names.FACTS} itself"))
    if not any(problem.code == "withheld" for problem in problems):
        problems += doubts.of_properties(parsed)
    is_template = conventions.is_template(path)
    if kind == "note" and (is_template or re.search(broken_links.PLACEHOLDER, text.removesuffix(parsed.body))):
        problems = [problem for problem in problems if problem.code == "withheld" and not is_template]
    line, counted = 1, 0
    for start, _, shape in secrets.find(text):
        line, counted = line + text.count("\n", counted, start), start
        problems.append(Problem(line, "secret", f"looks like a secret ({shape}); remove it and revoke it"))
    lines = text.split("\n") if marked else []
    yield from (_finding(path, p) for p in problems if not (lines and re.fullmatch(_MARKER, lines[p.line - 1])))


def _references(space: Workspace, snapshot: Snapshot) -> Iterator[tuple[str, Problem]]:
    yield from broken_links.wikilinks(space, snapshot)
    yield from broken_links.file_links(space, snapshot)
    links, supersession = Links(snapshot), Supersession(snapshot)
    for path, (key, target, line) in snapshot.all_keys(Role.SUPERSEDES):
        targets = links.fits(key) or resolve.best(resolve.ranked(snapshot, key, tombstones=True))
        row = snapshot.row(path)
        if not targets:
            yield path, Problem(line, "supersession", f"supersedes {target}, which does not exist; sync, or remove it")
        elif row and not any(row in supersession.direct(older) for older in targets):
            yield path, Problem(line, "supersession", f"supersedes {target}; name it by its path or id")
        elif row and not {row, *supersession.above(row)}.isdisjoint(targets):
            yield path, Problem(line, "supersession", f"superseding {target} makes a cycle; remove it")


def _refused(paths: Iterable[str], load: Callable[[str], object]) -> Iterator[Finding]:
    for path in paths:
        try:
            load(path)
        except MemKraftError as error:
            yield _refusal(path, error)


def _settings(space: Workspace) -> Iterator[Finding]:
    folder = space.store
    yield from _refused([config.PATH], lambda _: config.load(folder))
    yield from _refused([policy.PATH], lambda _: policy.load(folder))
    yield from _refused([ignore.PATH, ATTRIBUTES], folder.document)
    with suppress(MemKraftError):
        given = read_object(folder, config.PATH) or {}
        known = dict.fromkeys([*config.initial(), *config.SWITCHES])
        for key in (key for key in given if key not in known and not key.startswith("$")):
            yield _of_file(config.PATH, "typed", f"{key[:40]!r} is ignored; the settings are {', '.join(known)}")
    own = filter(folder.stamp, (names.LOCAL, journal.SCRATCH, store.CHANGES) if os.access(folder.root, os.W_OK) else ())
    if closed := [path for path in own if not os.access(space.absolute(path), os.W_OK)]:
        yield _of_file(closed[0], "storage", "is another user's, so writes fail; give it to the folder's owner")


def _controls(space: Workspace) -> Iterator[Finding]:
    """Damaged marks; or else pauses, and what has come back since it was forgotten."""
    marks = (path for path in control.moves.files_under(space, names.MARKS) if path.endswith(".json"))
    if damaged := list(_refused(marks, partial(read_object, space.store))):
        yield from damaged
        return
    for pause in control.pauses.current(space):
        where = "every project" if pause.scope == "*" else pause.scope
        message = f"capture and the hooks are paused for {where}, since {times.day_of(pause.since, space.zone)}"
        yield _of_file(pause.path, "paused", f"{message}; `memkraft resume` ends that")
    for row in control.merged.returned(space):
        yield _of_file(row.path, "forgotten", "this was forgotten, and has come back", fixable=True)


def _scopes(space: Workspace) -> Iterator[Finding]:
    """Scopes that differ only in capitals, and notes in a scope's folder that are not that scope's."""
    scoped, filed = Filter(readable=True, shared=False), Filter(readable=True, folder=names.SCOPES)
    rows = read(space, lambda gate: gate.rows(scoped) + gate.rows(filed), (), ANY_STATE)
    spellings: dict[str, str] = {}
    for scope, row in {row.scope: row for row in rows if row.scope}.items():
        if (first := spellings.setdefault(names.fold(scope), scope)) != scope:
            message = f"scopes {quoted(scope)} and {quoted(first)} are two; if they are one, `scope rename` joins them"
            yield _of_file(row.path, "clash", message)
    for row in (row for row in rows if not row.scope):
        yield _of_file(row.path, "typed", "every scope reads this note; give it the property `scope`")


def examine(space: Workspace, only: list[str] | None = None) -> list[Finding]:
    """Every finding, errors first. With `only`, no other note is read."""
    found = list(_settings(space))
    broken = {item["file"] for item in found}
    if usable := broken.isdisjoint([config.PATH, ignore.PATH]):
        space.index.expire()
        with collecting():  # the index's own warnings would only repeat the findings
            linked = space.query(lambda snapshot: list(_references(space, snapshot)))
            found += [*starmap(_finding, linked), *_controls(space), *_scopes(space)]
    conventions = ignore.Conventions() if ignore.PATH in broken else read_conventions(space.store)
    zone = space.zone if usable else UTC
    found += _entries(space, conventions, zone) if only is None else ()
    found += (item for path in [*(only or ()), decay_log.PATH] for item in _file(space, path, conventions, zone))
    is_tracked = space.store.stamp(config.PATH) and control.projects.repository_above(space.store.root)
    if is_tracked and ATTRIBUTES not in broken and initialise.missing_rules(space.store.document(ATTRIBUTES)):
        message = "git's merge rules are missing, so clones will conflict; run init"
        found.append(_of_file(ATTRIBUTES, "merge_rules", message, fixable=True))
    return sorted(found, key=lambda item: (item["severity"], item["file"], item["line"]))


def _mend(space: Workspace, found: list[Finding]) -> list[Finding]:
    """Mend the fixable findings and return them. No fix drops a line of content, unless a person had it forgotten."""

    def unmark(edit: Edit, path: str) -> None:
        if mended := _without_markers(decode(edit.read(path) or b"", path)):
            edit.write(path, mended)

    fixable = [] if any(item["file"] == config.PATH for item in found) else [item for item in found if item["fixable"]]
    for item in fixable:
        if item["code"] == "merge_rules":
            initialise.init(space)
        elif item["code"] != "forgotten":
            space.store.transact(partial(unmark, path=item["file"]))
    if any(item["code"] == "forgotten" for item in fixable):
        transaction.run(space, control.merged.erase_again, None)
    elif space.store.stamp(names.CACHE) and all(item["file"] not in (config.PATH, ignore.PATH) for item in found):
        control.erasure.clear_caches(space)
    return fixable


def check(space: Workspace, *, fix: bool) -> Checkup:
    space.rights.check_person("check it")
    found = examine(space)
    fixed = _mend(space, found) if fix else []
    found = examine(space) if fixed else found
    errors = sum(item["severity"] == "error" for item in found)
    return {"findings": found, "fixed": fixed, "errors": errors, "warnings": len(found) - errors}


_KINDS = {
    "note": "notes", "memory": "memories", "facts": "entities",
    "channel": "channels", "task": "tasks", "agent": "agents", "episode": "episodes",
}  # fmt: skip


def status(space: Workspace) -> Status:
    """Tiers count notes, memories and entities; statuses count notes and memories. Neither counts tombstones."""

    def query(gate: Gate) -> tuple[list[Row], int, int, list[str]]:
        rows = gate.rows(Filter())
        superseded = sum(row.kind != "tombstone" and bool(gate.successor(row)) for row in rows)
        damaged = [row.path for row in gate.rows(Filter(LIVE, damaged=True))]
        return rows, superseded, len(gate.awaiting(Filter())), damaged

    rows, superseded, waiting, damaged = read(space, query, (), ANY_STATE)
    listed, weights = [row for row in rows if row.kind in ("note", "memory", "facts")], space.decay.weights
    kinds, tiers = Counter(row.kind for row in rows), Counter(row.tier for row in listed)
    kinds["episode"] = len({(row.scope, row.details["id"]) for row in rows if row.kind == "episode"})
    statuses = Counter(row.status for row in listed if row.kind != "facts")
    tasks = Counter(str(row.category) for row in rows if row.kind == "task")
    found = examine(space, damaged) if space.rights.reads_all else []
    severities = Counter(finding["severity"] for finding in found if finding["code"] != "paused")
    return {
        "folder": space.store.root,
        "files": {plural: kinds[kind] for kind, plural in _KINDS.items()},
        "tiers": {tier: tiers[tier] for tier in names.TIERS},
        "statuses": {name: statuses[name] for name in names.STATUSES} | {"tentative": waiting},
        "marked": {
            "superseded": superseded,
            "external": sum(row.trust == "external" for row in listed),
            "decayed": sum(row.path in weights for row in listed),
            "tombstoned": kinds["tombstone"],
        },
        "tasks": dict(sorted(tasks.items())),
        "open_tasks": tasks.total() - tasks["completed"],
        "index_bytes": _index_bytes(space) if space.rights.reads_all else 0,
        "problems": {"errors": severities["error"], "warnings": severities["warning"]},
        "unread": len(read(space, learning.pieces.unread)),
        "learn_failure": learning.journal.load(space).get("failure") if space.rights.reads_all else None,
        "paused": [one for one in control.pauses.paused_scopes(space) if one == "*" or space.rights.may_read(one)],
    }


def _index_bytes(space: Workspace) -> int:
    """The database with its log, which holds the latest changes."""
    size = 0
    for suffix in ("", "-wal"):
        with suppress(OSError):
            size += os.path.getsize(space.index.database.path + suffix)
    return size
