"""Which scopes a folder has."""

from collections import Counter

from memkraft.core import resolve, scope_map
from memkraft.core.gate import LIVE_STATES, Gate, read
from memkraft.core.rights import ALL
from memkraft.core.workspace import Workspace
from memkraft.errors import quoted
from memkraft.index.rows import KNOWLEDGE, Filter
from memkraft.results import ScopeSummary
from memkraft.text import times

_SCOPED = Filter(kinds=(*KNOWLEDGE, "episode", "task", "channel", "agent"), shared=False)


def listing(space: Workspace) -> list[ScopeSummary]:
    """The scopes that the caller may read, by name."""
    groups, waiting, talk = read(
        space, lambda gate: (gate.by_scope(_SCOPED), gate.awaiting(_SCOPED), gate.conversations()), (), LIVE_STATES
    )
    tentative = Counter(row.scope for row in waiting)
    found: dict[str | None, ScopeSummary] = {}
    counts: Counter[tuple[str | None, str]] = Counter()
    for row, count in groups:
        if row.kind != "task" or row.category != "completed":
            counts[row.scope, row.kind] += count
    for row in sorted((row for row, _ in groups), key=lambda row: row.created):
        found[row.scope] = {
            "scope": row.scope or "",
            "memories": counts[row.scope, "memory"],
            "tentative": tentative[row.scope],
            "notes": counts[row.scope, "note"],
            "episodes": talk.get(row.scope, 0),
            "open_tasks": counts[row.scope, "task"],
            "updated_at": times.stamp(row.created),
        }
    return [found[scope] for scope in sorted(found, key=str)]


def is_known(space: Workspace, scope: str) -> bool:
    """Whether a scope holds anything that the caller may read."""
    return bool(read(space, lambda gate: gate.rows(_SCOPED, limit=1), (scope,), LIVE_STATES))


def holdings(gate: Gate) -> str:
    """The conversations and notes, counted in words; "" if there are none."""
    counts = {"conversation": sum(gate.conversations().values()), "note": gate.count(Filter(("note",)))}
    return " and ".join(f"{count:,} {noun}{'s' if count > 1 else ''}" for noun, count in counts.items() if count)


def hint_on_renamed(space: Workspace, scope: str) -> str:
    """A line that gives a renamed scope's new name; "" if it has none."""
    renamed = scope_map.followed(space, scope)
    if renamed == scope or not space.rights.may_read(renamed):
        return ""
    return f"Scope {quoted(scope)} was renamed to {quoted(renamed)}; use that name."


def hints_on_unknown(space: Workspace, given: object) -> list[str]:
    """A line for each of these scopes that holds nothing, with the nearest that do. A typo must not pass for "none"."""
    asked = space.rights.scopes_to_read(given)
    unknown = [scope for scope in asked[:5] if scope != ALL and not is_known(space, scope)]
    known = [summary["scope"] for summary in listing(space)] if unknown else []
    others = f"The scopes are {', '.join(map(quoted, known[:20]))}."
    return [
        hint_on_renamed(space, scope)
        or f"Scope {quoted(scope)} holds nothing yet. {resolve.did_you_mean(resolve.closest(scope, known)) or others}"
        for scope in unknown
        if known
    ]
