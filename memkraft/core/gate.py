"""The one owner of what may be shown. Every read that shows stored text gets its rows and passages here.

Scope holds for every method. State (tentative, superseded, retired and so on) holds for lists and counts. A look-up
by name finds a file in any state, and the caller shows that state.
"""

from collections.abc import Callable, Collection, Iterable
from copy import copy
from functools import cached_property
from typing import NamedTuple, TypeVar

from memkraft import core, facts, index, markdown
from memkraft.core import audience, resolve
from memkraft.core.links import Links
from memkraft.core.rights import ALL, EVERY_SCOPE, SHARED_ONLY
from memkraft.core.supersession import Supersession, takes_effect
from memkraft.core.workspace import Workspace
from memkraft.index.contents import Contents
from memkraft.index.rows import LIVE, FactPeriods, Filter, Key, Order, Role, Row, Shelf
from memkraft.index.snapshot import Snapshot
from memkraft.markdown import names
from memkraft.results import Hit
from memkraft.text import times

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
    together: bool = False  # its scopes are read in one place, so their facts are replayed as one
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


def may_read(space: Workspace, path: str) -> bool:
    """Whether a file that was found by its path exists for the caller. One outside its scopes does not."""
    if space.rights.reads_all or not (document := space.document(path)):
        return space.exists(path)
    scope = markdown.standing.read(document.text).scope or names.folder_scope(path)
    return space.rights.may_read(scope) or bool(read(space, lambda gate: gate.row(path)))


def readable_text(space: Workspace, path: str) -> str | None:
    space.store.settle()
    document = space.document(path) if may_read(space, path) else None
    return document.text if document else None


def locate(space: Workspace, given: object, what: str = "memory_id") -> resolve.Target:
    """The live file or fact that a caller means, or an error that suggests names."""
    name = resolve.caller_name(space, given, what)

    def query(gate: "Gate") -> resolve.Target:
        if target := resolve.find(gate, name):
            return target
        raise resolve.missing(gate, name)

    target = read(space, query)
    if target.fact:
        with core.ledgers.opened(space, [target.row.path]) as ledger:
            if ledger.by_id(target.id) is None:
                raise resolve.unknown_fact(target.fact)
    return target


class Gate:
    def __init__(self, space: Workspace, snapshot: Snapshot, scopes: tuple[str, ...], admit: Admit) -> None:
        """No `scopes` at all stands for every scope that the caller may read."""
        self.space = space
        self.admit = admit
        self._snapshot = snapshot
        rights = space.rights
        self.home = rights.home
        if rights.is_sealed and rights.home:
            is_whole = not scopes or scopes == (rights.home,)
            scopes = tuple(one for one in self.place(rights.home, rights.asker) if is_whole or one in scopes)
        elif not scopes and ALL not in rights.read:
            scopes = rights.read
        is_narrow = scopes or rights.is_sealed
        self.scopes = (tuple(filter(rights.allows, scopes)) or SHARED_ONLY) if is_narrow else EVERY_SCOPE
        self._supersession = Supersession(snapshot, self.scopes)

    def place(self, scope: str, asker: str | None = None) -> tuple[str, ...]:
        """A scope, and those that are open to it. What is open to a closed scope would tell who its members are."""
        is_closed = self.space.rights.is_sealed and scope != self.home and not self.covers(scope)
        return (scope,) if is_closed else (scope, *audience.open_to(self._snapshot, scope, asker))

    def _on(self, snapshot: Snapshot, scopes: tuple[str, ...]) -> "Gate":
        """A copy that reads another snapshot, or fewer scopes."""
        other = copy(self)
        other._snapshot, other._supersession, other.scopes = snapshot, Supersession(snapshot, scopes), scopes
        vars(other).pop("links", None)
        vars(other).pop("terms", None)
        return other

    def committed(self) -> "Gate":
        """A gate without what an open transaction has written, which has no postings to search yet."""
        snapshot = self._snapshot.committed()
        return self if snapshot is self._snapshot else self._on(snapshot, self.scopes)

    def only(self, scope: str) -> "Gate":
        """A gate for one of this gate's scopes, without those that are open to it."""
        return self._on(self._snapshot, (scope,) if self.covers(scope) else SHARED_ONLY)

    def at(self, scope: str) -> "Gate":
        """A gate for what is read in `scope`: on that, and on what is open to it."""
        return self.within(*self.place(scope)).admitting(self.admit._replace(together=True))

    def admitting(self, admit: Admit) -> "Gate":
        other = copy(self)
        other.admit = admit
        return other

    def within(self, *scopes: str) -> "Gate":
        """A gate on the same state of the index, for these scopes and what is shared."""
        return Gate(self.space, self._snapshot, scopes or SHARED_ONLY, self.admit)

    def detached(self) -> "tuple[Gate, list[Row]]":
        """A gate on a copy of the files and names, which does not hold the index; and all its rows."""
        copied = index.views.Copy(self._snapshot)
        return self._on(copied, self.scopes), [row for row in copied.rows if self.covers(row.scope)]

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
            other_statuses=(() if admit.tentative else ("tentative",)) + (() if admit.retired else names.RETIRED),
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

    def conversations(self) -> dict[str | None, int]:
        """How many each scope has."""
        return self._snapshot.conversations(self._narrowed(Filter(("episode",))))

    def having(self, role: Role, limit: int | None = None) -> list[Row]:
        """The files that state a rule, or that always apply, as `role` says; the newest first."""
        numbers = self._snapshot.having(role, self.scopes)
        return self.rows(Filter(numbers=numbers), Order.NEWEST, limit) if numbers else []

    def has_talk(self) -> bool:
        """Whether there is any talk to read. It spares a folder of notes alone all the work on talk."""
        return bool(self.terms.totals((Shelf.EPISODES,)).pieces)

    def version(self) -> int:
        """It changes whenever the content of any file does."""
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
        return self._snapshot.keyed(keys, *roles, scopes=self.scopes)

    def keys_of(self, row: Row, *roles: Role) -> list[Key]:
        return self._snapshot.keys_of(row, *roles)

    def all_keys(self, *roles: Role) -> list[tuple[str, Key]]:
        found = self._snapshot.all_keys(*roles)
        if not self.scopes:
            return found
        shown = {row.path for row in self._snapshot.files(Filter(scopes=self.scopes))}
        return [entry for entry in found if entry[0] in shown]

    def owned_keys(self, role: Role) -> list[tuple[str, str | None]]:
        return [(key, scope) for key, scope in self._snapshot.owned_keys(role) if self.covers(scope)]

    def has_keys(self, role: Role) -> bool:
        """Whether any file has such a key, in any scope. It only spares a look-up."""
        return self._snapshot.has_keys(role)

    def count_keys(self, role: Role) -> tuple[int, int]:
        return self._snapshot.count_keys(role, self.scopes)

    def names_from(self, prefix: str, wanted: Filter, limit: int) -> list[str]:
        return self._snapshot.names_from(prefix, wanted._replace(scopes=self.scopes), limit)

    @cached_property
    def terms(self) -> "index.terms.Terms":
        return index.terms.Terms(self._snapshot, self.scopes)

    @cached_property
    def links(self) -> Links:
        return Links(self)

    def is_current(self, row: Row) -> bool:
        return row.status not in ("tentative", *names.RETIRED) and not self._supersession.replacement(row)

    def successor(self, row: Row) -> Row | None:
        """What supersedes the file, else what it names itself as its replacement. It may be in another scope."""
        found = self._supersession.replacement(row)
        if not found and row.status in names.RETIRED and (named := row.details.get("successor")):
            records = [record for _, _, record in self.keyed([named], Role.RECORD) if record.kind == "note"]
            found = records[0] if records else self.links.target(named, row.path)
        return found if found != row else None

    def superseded_by(self, row: Row) -> str | None:
        """That a note was replaced is said even where its replacement is hidden, or it would pass for current."""
        successor = self.successor(row)
        is_named = successor and (self.space.rights.may_read(successor.scope) or self.covers(successor.scope))
        return successor and (successor.name if is_named else OUT_OF_SIGHT)

    def newer(self, row: Row, *, in_effect: bool = False) -> list[Row]:
        """The live notes that supersede the file, nearest first."""
        above = (other for other in self._supersession.above(row) if self.covers(other.scope))
        return [other for other in above if (takes_effect(other) if in_effect else other.kind != "tombstone")]

    def held_tasks(self, agent: str) -> list[Row]:
        """An agent's open tasks, the one last touched first."""
        rows = [row for _, _, row in self.keyed([agent], Role.HOLDER)]
        return sorted(rows, key=lambda row: (row.details.get("updated", 0), row.path), reverse=True)

    def files_of(self, entity: str) -> list[Row]:
        """The live facts files of an entity, by what `names.entity_of` gives for any of them."""
        return [row for _, _, row in self.keyed([entity], Role.ENTITY) if row.kind == "facts"]

    def view_of(self, row: Row) -> list[Row]:
        """The files whose lines are replayed with a facts file's.

        A reader of several separate scopes sees each one's facts beside the shared ones.
        """
        rows = self.files_of(names.entity_of(row.path))
        is_one_place = self.admit.together or self.space.rights.is_sealed or len(self.scopes) == 1
        return [one for one in rows if is_one_place or one.scope in (None, row.scope)]

    def contents(self, rows: Iterable[Row]) -> dict[int, Contents]:
        """By file number. `showable` says which passages of a facts file may be shown."""
        return self._snapshot.contents(rows)

    def pieces(self, places: Collection[int]) -> dict[int, Contents]:
        """By place, which is one of the `places` of a row that this gate has given."""
        return self._snapshot.pieces(places)

    def showable(self, row: Row, contents: Contents) -> list[bool] | None:
        """For each passage of a facts file, whether it holds for this reader. None for any other file."""
        if row.kind != "facts" or not contents.facts:
            return None
        if len(paths := [one.path for one in self.view_of(row)]) < 2:
            return [not fact or self._holds(fact) for fact in contents.facts]
        with core.ledgers.opened(self.space, paths) as ledger:
            holding = {facts.format.fact_id(span.fact) for span in ledger.holding(self.instant(ledger))}
        return [not fact or fact.id in holding for fact in contents.facts]

    def instant(self, ledger: "facts.format.Ledger") -> int:
        """When an entity's facts must hold."""
        return ledger.now(self.space.clock()) if self.admit.as_of is None else self.admit.as_of

    def statement(self, row: Row) -> str:
        """A memory from its start, which is where it says what holds."""
        contents = self.contents([row]).get(row.number)
        return "\n".join(passage.text for passage in contents.prose()) if contents else ""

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
            "scope": row.scope,
            "trust": row.trust,
            "source": details.get("source"),
            "updated_at": times.stamp(self.space.updated(row)),
        }
        if fact:
            hit["entity"] = details["title"]
        if successor := self.superseded_by(row):
            hit["superseded_by"] = successor
        return hit


def _task_state(row: Row, matched: str) -> str:
    """A task as it stands. An old entry alone would pass for its present state."""
    state = f"{row.category}: {row.details['description']}"
    if latest := row.details["latest"]:
        state += f"\n{'Result' if row.category == 'completed' else 'Latest'}: {latest}"
    return state if matched.partition(": ")[2] in state else f"{state}\nEarlier, {matched}"
