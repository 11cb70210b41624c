"""Giving a scope another name, or merging it into one that exists."""

from itertools import count

from memkraft import limits
from memkraft.agents import format as context, state
from memkraft.control import moves, pauses, projects
from memkraft.core import Transaction, scope_map, scopes
from memkraft.core.gate import ANY_STATE, Gate, read
from memkraft.errors import NotFoundError, quoted
from memkraft.index.rows import Filter, Order, Role, Row
from memkraft.markdown import entries, frontmatter, names
from memkraft.results import RenamedScope, UsedScope
from memkraft.talk import format as episode


def rows_in(gate: Gate, scope: str) -> list[Row]:
    return gate.within(scope).rows(Filter(shared=False), Order.PATH)


def unknown(tx: Transaction, scope: str) -> NotFoundError:
    advice = scopes.hint_on_renamed(tx.space, scope) or "List the scopes to find its name."
    return NotFoundError(f"Scope {quoted(scope)} holds nothing. {advice}")


def rename(tx: Transaction, old: object, new: object) -> RenamedScope:
    tx.rights.check_person("rename a scope")
    was = tx.guard.name("old", old)  # release 0.3.0 took any name for a channel
    name = tx.guard.place("new", new)
    if was == name:
        raise limits.refusal("new", "is the name that it has; choose another.")
    tx.space.index.expire()
    here, there = read(tx.space, lambda gate: (rows_in(gate, was), rows_in(gate, name)), (), ANY_STATE)
    taken = {row.details["id"] for row in there if row.kind == "task"}
    if twice := [row.path for row in here if row.kind == "task" and row.details["id"] in taken]:
        raise limits.refusal("new", f"has a task with the id of {twice[0]}; tombstone one of them first.", "exists")
    has_other_members = there and set(state.members(tx.space, was)) != set(state.members(tx.space, name))
    if not (files := relabel(tx, was, name)):
        raise unknown(tx, was)
    scope_map.rename(tx.space, tx.edit, was, name, is_shared=not all(map(names.is_private, files)))
    if has_other_members:  # either list would open something to people who have not heard it
        state.set_members(tx, name, [])
        tx.warn(f"The two had different members, so {quoted(name)} now has none; set them again.")
    return {"old": was, "new": name, "merged": bool(there), "files": files}


def use(tx: Transaction, folder: str, given: object) -> UsedScope:
    """Give the project in `folder` the scope that a person has chosen. What is stored stays where it is."""
    tx.rights.check_person("choose a project's scope")
    space, scope = tx.space, tx.guard.place("scope", given)
    before = projects.scope_of(space, folder, dry_run=True)
    for pause in pauses.every(space):  # a pause goes by the name, which may be a former one that is given again
        tx.edit.delete(pause.path)
        pause.put(tx)
        if pause.scope == before != scope:
            pause._replace(scope=scope).put(tx)
    project = projects.holding(folder)
    as_former_name = [(scope_map.FORMER_NAME + scope,)] if scope_map.followed(space, scope) != scope else []
    for keys in (project.keys, *as_former_name):
        scope_map.put(tx.edit, scope_map.Entry(keys, scope, space.clock()), is_shared=True)
    return {"folder": project.folder, "scope": scope, "before": before}


def relabel(tx: Transaction, old: str, new: str) -> list[str]:
    """Move all that scope `old` holds to `new`, and return the files that changed."""

    def query(gate: Gate) -> list[tuple[Row, int]]:
        return [(row, _parts_before(gate, row, new)) for row in rows_in(gate, old)]

    def relabelled(event: context.Event, line: str) -> str:
        if event.scope != old:
            return line
        attributes = {name: text or True for name, text in event.attributes.items() if name != "json"}
        return entries.write(event.key, event.value, attributes | {"scope": new})[:-1] + line[len(line.rstrip()) :]

    rows = read(tx.space, query, (), ANY_STATE)
    moved: dict[str, str] = {}
    taken: set[str] = set()
    for row, parts_before in rows:
        changes: dict[str, object] = {"scope": new}
        path = _in_folder_of(row.path, old, new)
        if names.unarchived(path) == names.context_path("channel", old):  # the channel is named as its scope
            path, changes = path.replace(names.unarchived(path), names.context_path("channel", new)), {}
            document = tx.existing(row.path)
            was, now = (entries.heading("Channel", name).strip() for name in (old, new))
            tx.edit.write(row.path, document.with_raw(document.raw.replace(was, now, 1)))
        if row.kind in ("facts", "channel", "agent") and path != row.path and tx.space.exists(path):
            _merge_log(tx, row.path, path)
            moved[row.path] = path
            continue
        if parts_before:
            changes["part"] = part = parts_before + row.details["part"]
            path = episode.path(new, row.details["id"], part, private=names.is_private(row.path))
            path = names.archived(path) if row.kind == "tombstone" else path
        tx.edit.write(row.path, frontmatter.update(tx.existing(row.path), changes, row.path))
        if path != row.path:
            folder, _, leaf = path.rpartition("/")
            places = (path if number == 1 else f"{folder}/{number}-{leaf}" for number in count(1))
            moved[row.path] = next(place for place in places if place not in taken and not tx.space.exists(place))
            taken.add(moved[row.path])
    moves.change_entries(tx, relabelled)
    moves.move(tx, moved)
    return sorted(path for path in tx.edit.written_in_step() if path.lower().endswith(".md"))


def _merge_log(tx: Transaction, source: str, target: str) -> None:
    """Add one log's lines to its namesake's."""
    lines = frontmatter.parse(tx.existing(source).text).body.lstrip("\n").partition("\n")[2].lstrip("\n")
    tx.edit.write(target, tx.existing(target).append(lines))
    tx.edit.delete(source)


def _parts_before(gate: Gate, row: Row, new: str) -> int:
    """How many parts a conversation of the same id has in the new scope. This one goes on from them."""
    if not row.is_conversation or row.scope == new:
        return 0
    namesakes = (other for _, _, other in gate.keyed([row.details["id"]], Role.EPISODE))
    return max((other.details["part"] for other in namesakes if other.scope == new), default=0)


def _in_folder_of(path: str, old: str, new: str) -> str:
    """The path in the new scope's folder. A note stays where its owner put it."""
    for before, after in zip(names.scope_folders(old), names.scope_folders(new), strict=True):
        if names.unarchived(path).startswith(before):
            return path.replace(before, after, 1)
    return path
