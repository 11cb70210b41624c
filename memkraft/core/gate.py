"""The one owner of what may be shown. Every read that shows stored text gets its rows and passages here.

Scope holds for every method. State (tentative, superseded, retired and so on) holds for lists and counts. A look-up
by name finds a file in any state, and the caller shows that state.
"""

import json
from collections.abc import Callable, Collection, Iterable
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from memkraft import facts, index, markdown
from memkraft.core import resolve
from memkraft.core.links import Links
from memkraft.core.supersession import Supersession, takes_effect
from memkraft.core.workspace import Workspace
from memkraft.index.contents import Contents
from memkraft.index.rows import LIVE, FactPeriods, Filter, Key, Order, Remark, Role, Row, Shelf
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import names
from memkraft.markdown.names import RETIRED
from memkraft.results import Hit
from memkraft.text import times

if TYPE_CHECKING:
    from memkraft import agents

T = TypeVar("T")
OUT_OF_SIGHT = "(in another scope)"


class Admit(NamedTuple):
    """What a read lets in. By default, all that holds now."""

    tentative: bool = False
    superseded: bool = False
    retired: bool = False  # notes that say themselves that they no longer hold
    templates: bool = False
    remains: bool = False  # tombstones, and files that cannot be read
    external: bool = True
    commits: bool = True
    talk: bool = True
    context: bool = True  # tasks, channels and agents
    as_of: int | None = None  # the instant at which a fact must hold, if not now


CURRENT = Admit()
# Someone who asks can weigh a retired note or a template, which come marked or low down.
ASKED = Admit(retired=True, templates=True)
UNASKED = Admit(external=False, commits=False, talk=False, context=False)
ANY_STATE = Admit(tentative=True, superseded=True, retired=True, templates=True, remains=True)
LIVE_STATES = ANY_STATE._replace(remains=False)


def read(space: Workspace, query: "Callable[[Gate], T]", scopes: tuple[str, ...] = (), admit: Admit = CURRENT) -> T:
    """Run `query` on one state of the index. It may run again, and must neither write nor read anew."""
    return space.query(lambda snapshot: query(Gate(space, snapshot, scopes, admit)))


def read_committed(space: Workspace, query: "Callable[[Gate], T]", scopes: tuple[str, ...], admit: Admit) -> T:
    """As `read`, without what an open transaction has written, which has no postings to search yet."""
    return space.index.read(lambda snapshot: query(Gate(space, snapshot, scopes, admit)))


def locate(space: Workspace, given: object, what: str = "memory_id") -> resolve.Target:
    """The live file or fact that a caller means, or an error that suggests names."""
    name = resolve.caller_name(space, given, what)

    def query(gate: "Gate") -> resolve.Target:
        if target := resolve.find(gate, name):
            return target
        raise resolve.missing(gate, name)

    target = read(space, query)
    if target.fact:
        document = space.document(target.row.path) or markdown.document.Document()
        if facts.format.Sheet(document.text, space.zone).by_id(target.row.path, target.id) is None:
            raise resolve.unknown_fact(target.fact)
    return target


class Gate:
    def __init__(self, space: Workspace, snapshot: Snapshot, scopes: tuple[str, ...], admit: Admit) -> None:
        """`scopes` are folded. None at all stands for every scope that the caller's rights cover."""
        self.space = space
        self.admit = admit
        # "*" is no file's scope, so it lets only what is shared through.
        self.scopes = tuple(s if space.rights.may_read(s) else "*" for s in scopes) or space.rights.scopes_to_read(None)
        self._snapshot = snapshot
        self._supersession = Supersession(snapshot)

    def admitting(self, admit: Admit) -> "Gate":
        other = copy(self)
        other.admit = admit
        return other

    def within(self, scope: str) -> "Gate":
        return Gate(self.space, self._snapshot, (names.fold(scope),), self.admit)

    def detached(self) -> "tuple[Gate, list[Row]]":
        """A gate on a copy of the files and names, which does not hold the index; and all its rows."""
        copied = index.views.Copy(self._snapshot)
        rows = [row for row in copied.rows if self.covers(row.scope)]
        return Gate(self.space, copied, self.scopes, self.admit), rows

    def covers(self, scope: str | None) -> bool:
        return not scope or not self.scopes or scope in self.scopes

    def _narrowed(self, wanted: Filter) -> Filter:
        """The rules that the index can apply by itself."""
        admit = self.admit
        hidden_kinds = set() if admit.context else set(names.CONTEXT)
        if not admit.talk:
            hidden_kinds.add("episode")
        if not admit.remains:
            hidden_kinds.add("tombstone")
        kinds = tuple(kind for kind in wanted.kinds or (*LIVE, "tombstone") if kind not in hidden_kinds)
        return wanted._replace(
            kinds=(kinds or ("no kind at all",)) if hidden_kinds else wanted.kinds,
            scopes=self.scopes,
            other_statuses=(() if admit.tentative else ("tentative",)) + (() if admit.retired else RETIRED),
            other_than=wanted.other_than + (() if admit.commits else ("change",)),
            trusted=not admit.external,
            readable=wanted.readable if admit.remains else True,
        )

    def rows(self, wanted: Filter, order: Order = Order.ANY, limit: int | None = None) -> list[Row]:
        """What is hidden never takes one of the `limit` places."""
        wanted = self._narrowed(wanted)
        size = -1 if limit is None else limit
        while True:
            fetched = self._snapshot.files(wanted, order, size)
            rows = fetched if self.admit.templates else [row for row in fetched if not self.is_template(row)]
            rows = rows if self.admit.superseded else self._supersession.unreplaced(rows)
            if limit is None or len(rows) >= limit or len(fetched) < size:
                return rows[:limit]
            size *= 4

    def count(self, wanted: Filter) -> int:
        """It fetches no row, so superseded notes and templates always count."""
        return self._snapshot.count(self._narrowed(wanted))

    def by_scope(self, wanted: Filter) -> list[tuple[Row, int]]:
        return self._snapshot.by_scope(self._narrowed(wanted))

    def sizes(self, wanted: Filter) -> list[tuple[int, int, int]]:
        """For each episode among the files: its number, and how many exchanges and words it has."""
        return self._snapshot.sizes(self._narrowed(wanted))

    def conversations(self) -> dict[str | None, int]:
        """How many each scope has."""
        return self._snapshot.conversations(self._narrowed(Filter(("episode",))))

    def stated_rules(self, limit: int) -> list[Remark]:
        """About `limit` rules that were stated in the newest conversations."""
        found = self._snapshot.spellings(self._narrowed(Filter(("episode",))), Role.RULE, limit)
        return [Remark(*json.loads(spelled)) for spelled, row in found if not self._supersession.replacement(row)]

    def has_talk(self) -> bool:
        """Whether any scope has. It spares a folder of notes alone all the work on talk."""
        return bool(self.terms.totals((Shelf.EPISODES,)).files)

    def version(self) -> int:
        """It changes whenever any passage does."""
        return self._snapshot.version()

    def awaiting(self, wanted: Filter, order: Order = Order.ANY, limit: int | None = None) -> list[Row]:
        """The review queue: what is tentative, and that nothing has replaced."""
        queue = self.admitting(self.admit._replace(tentative=True, superseded=False, templates=False, remains=False))
        return queue.rows(wanted._replace(statuses=("tentative",), reviewable=True), order, limit)

    def withheld(self, wanted: Filter) -> int:
        """How many more rows `wanted` would have, were they confirmed."""
        return 0 if self.admit.tentative else len(self.awaiting(wanted))

    def is_template(self, row: Row) -> bool:
        return row.kind == "note" and self.space.index.conventions.is_template(row.path)

    def row(self, path: str) -> Row | None:
        row = self._snapshot.row(path)
        return row if row and self.covers(row.scope) else None

    def keyed(self, keys: Collection[str], *roles: Role) -> list[tuple[int, str, Row]]:
        return [entry for entry in self._snapshot.keyed(keys, *roles) if self.covers(entry[2].scope)]

    def keys_of(self, row: Row, *roles: Role) -> list[Key]:
        if self._hides_focus(row):  # its links may stand in the focus
            roles = tuple(role for role in roles if role not in (Role.LINK, Role.FILE_LINK))
        return self._snapshot.keys_of(row, *roles)

    def all_keys(self, *roles: Role) -> list[tuple[str, Key]]:
        found = self._snapshot.all_keys(*roles)
        if not self.scopes:
            return found
        shown = {row.path for row in self._snapshot.files(Filter(scopes=self.scopes)) if not self._hides_focus(row)}
        return [entry for entry in found if entry[0] in shown]

    def names_from(self, prefix: str, wanted: Filter, limit: int) -> list[str]:
        return self._snapshot.names_from(prefix, wanted._replace(scopes=self.scopes), limit)

    @cached_property
    def terms(self) -> "index.terms.Terms":
        return index.terms.Terms(self._snapshot)

    @cached_property
    def links(self) -> Links:
        return Links(self)

    def is_current(self, row: Row) -> bool:
        return row.status not in ("tentative", *RETIRED) and not self._supersession.replacement(row)

    def successor(self, row: Row) -> Row | None:
        """What supersedes the file, else what it names itself as its replacement. It may be in another scope."""
        found = self._supersession.replacement(row)
        if not found and row.status in RETIRED and (named := row.details.get("successor")):
            records = [record for _, _, record in self.keyed([named], Role.RECORD) if record.kind == "note"]
            found = records[0] if records else self.links.target(named, row.path)
        return found if found != row else None

    def superseded_by(self, row: Row) -> str | None:
        """That a note was replaced is said even where its replacement is hidden, or it would pass for current."""
        successor = self.successor(row)
        return successor and (successor.name if self.space.rights.may_read(successor.scope) else OUT_OF_SIGHT)

    def newer(self, row: Row, *, in_effect: bool = False) -> list[Row]:
        """The live notes that supersede the file, nearest first."""
        above = (other for other in self._supersession.above(row) if self.covers(other.scope))
        return [other for other in above if (takes_effect(other) if in_effect else other.kind != "tombstone")]

    def held_tasks(self, agent: str) -> list[Row]:
        """An agent's open tasks, the one last touched first."""
        rows = [row for _, _, row in self.keyed([agent], Role.HOLDER)]
        return sorted(rows, key=lambda row: (row.details.get("updated", 0), row.path), reverse=True)

    def is_over(self, task_id: str) -> bool:
        """Whether a task is completed or in another scope. Its handoffs then do not concern this reader."""
        path = names.context_path("task", task_id)
        row = self._snapshot.row(path) or self._snapshot.row(names.archived(path))
        return row is not None and (row.category == "completed" or not self.covers(row.scope))

    def _works_elsewhere(self, agent: str) -> bool:
        """An agent's focus that names no scope may be about a task that it holds in another scope."""
        held = self._snapshot.keyed([agent], Role.HOLDER) if self.scopes else []
        return not all(self.covers(row.scope) for _, _, row in held)

    def _hides_focus(self, row: Row) -> bool:
        return row.kind == "agent" and self._works_elsewhere(row.details.get("id", ""))

    def focus(self, row: Row) -> str:
        """An agent's newest focus that may be shown."""
        scope, focus = next((pair for pair in row.details["focus"][::-1] if self.covers(pair[0])), ("", ""))
        return "" if not scope and self._hides_focus(row) else focus

    def log(self, log: "agents.format.Log", path: str) -> "agents.format.Log":
        """The entries that may be shown of the channel, task or agent file at `path`."""
        is_covered = self.covers(log.scope and names.fold(log.scope))
        events = [event for event in log.events if is_covered and self.covers(event.scope)]
        if names.kind_of(names.unarchived(path)) == "agent" and self._works_elsewhere(log.name or names.stem(path)):
            events = [event for event in events if event.scope or event.key != "focus"]
        return log._replace(events=events)

    def contents(self, rows: Iterable[Row]) -> dict[int, Contents]:
        """By file number. `showable` says which passages of a facts or agent file may be shown."""
        return self._snapshot.contents(rows)

    def showable(self, row: Row, contents: Contents) -> list[bool] | None:
        """For each passage, whether it may be shown. None if the file has no rule of that kind."""
        if row.kind == "facts" and contents.facts:
            return [not fact or self._holds(fact) for fact in contents.facts]
        if self._hides_focus(row):
            # A long value is cut into several passages, which share its line.
            places = zip(contents.lines, contents.texts, strict=True)
            hidden = {line for line, text in places if text.startswith("focus: ")}
            return [line not in hidden for line in contents.lines]
        return None

    def _holds(self, fact: FactPeriods) -> bool:
        instant = self.admit.as_of
        if instant is None:
            now = self.space.clock()
            # What a slightly faster clock wrote as "now" has already happened.
            instant = fact.last_stamp if now < fact.last_stamp < now + times.DAY else now
        return any(start <= instant < end for start, end in zip(fact.edges[::2], fact.edges[1::2], strict=True))

    def hit(self, row: Row, contents: Contents, at: int, score: float) -> "Hit":
        """Passage `at` of a file, as a search result."""
        text = contents.texts[at]
        details = row.details
        fact = contents.facts[at] if row.kind == "facts" and contents.facts else None
        hit: Hit = {
            "id": fact.id if fact else row.name,
            "file": row.path,
            "line": contents.lines[at],
            "score": score,
            "match": names.stem(row.path),
            "snippet": _task_state(row, text) if row.kind == "task" else text,
            "kind": "fact" if fact else row.kind,
            "tier": row.tier,
            "status": row.status,
            "scope": details.get("scope"),
            "trust": row.trust,
            "source": details.get("source"),
            "updated_at": times.stamp(self.space.updated(row)),
        }
        if fact:
            hit["entity"] = details["title"]
        if successor := self.superseded_by(row):
            hit["superseded_by"] = successor
        if row.kind == "episode":
            said, hit["exchange"] = contents.said(at)
            hit["speaker"] = said.speaker
            hit["said_at"] = times.moment(said.at, self.space.zone).isoformat(timespec="seconds")
            hit["snippet"] = text.removeprefix(f"{said.speaker}: ")
            hit["updated_at"] = times.stamp(said.at)
        return hit


def _task_state(row: Row, matched: str) -> str:
    """A task as it stands. An old entry alone would pass for its present state."""
    state = f"{row.category}: {row.details['description']}"
    if latest := row.details["latest"]:
        state += f"\n{'Result' if row.category == 'completed' else 'Latest'}: {latest}"
    return state if matched.partition(": ")[2] in state else f"{state}\nEarlier, {matched}"
