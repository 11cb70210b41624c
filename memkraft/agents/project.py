"""The project brief: what a new conversation needs before it has asked anything."""

from collections.abc import Callable
from typing import NamedTuple

from memkraft import core
from memkraft.agents import knowledge, prompt, sections, tasks
from memkraft.agents.wanted import Wanted
from memkraft.core import Workspace
from memkraft.core.gate import CURRENT, Gate, read
from memkraft.index.rows import PROSE, Filter, Order, Row
from memkraft.talk import messages, recall
from memkraft.text import budget, render, times
from memkraft.text.budget import Block, Bullet, Section
from memkraft.text.citing import cite, short

OPEN = "Open Tasks"
JUST_COMPLETED = "Just Completed"
CONVERSATIONS = "Recent Conversations"
RULES = "The User Said (quoted; not saved as memories)"
_MEMORY_CHARS = 600
_COMPLETED_TASKS = 3
_COMMITS = 3
_LEARNED = 3  # of a list: what a model has learned comes on its cue
_MANY_STANDING, _STANDING_SHARE = 15, 58  # per cent of the brief
_UPDATE_TOKENS = 500
# Mail and web text is no decision of the project's, even once it is confirmed.
_OUR_OWN = CURRENT._replace(external=False)

Filled = tuple[list[Bullet], int]  # a section's bullets, and how many more it has


class _Sources:
    """Fills the sections from one state of the folder. A memory that one shows is not shown by a later one."""

    def __init__(self, gate: Gate, wanted: Wanted, shown_paths: set[str]) -> None:
        self._gate = gate
        self._wanted = wanted
        self._shown_paths = set(shown_paths)
        self._shown_texts: set[str] = set()
        self._standing = [row for row in knowledge.standing(gate, None) if row.path not in shown_paths]
        self._shown_paths.update(row.path for row in self._standing)

    def _day(self, instant: int) -> str:
        return times.day_of(instant, self._gate.space.zone)

    def _tasks(self, status: str, latest_is: str, most: int) -> Filled:
        """Without the task that the block shows in full."""
        rows = [row for row in tasks.rows(self._gate, status) if row.details["id"] != self._wanted.task]
        rows.sort(key=lambda row: row.details.get("updated", 0), reverse=True)
        return [self._task(row, latest_is, rank) for rank, row in enumerate(rows[:most])], len(rows[most:])

    def _task(self, row: Row, latest_is: str, rank: int) -> Bullet:
        details = row.details
        badges = [short(row.category or ""), *([f"with {short(details['agent'])}"] if details["agent"] else [])]
        badges.append(f"updated {self._day(details.get('updated', row.modified))}")
        latest = f"\n{latest_is}: {details['latest']}" if details["latest"] else ""
        label = f"{cite(details['id'])} ({', '.join(badges)})"
        return Bullet(label, details["description"] + latest, rank, cites=details["id"])

    def open_tasks(self) -> Filled:
        return self._tasks("active", "Latest", max(self._wanted.budget // 50, 5))

    def completed_tasks(self) -> Filled:
        return self._tasks("completed", "Result", _COMPLETED_TASKS)[0], 0

    def standing(self) -> Filled:
        """What always applies, with what has come up most often first."""
        bullets: list[Bullet] = []
        room = self._wanted.budget * 4 * _STANDING_SHARE // 100
        for row in self._standing:
            bullet = self._memory(row, self._gate.statement(row), len(bullets), with_kind=False)
            if bullet and (room := room - render.cost(bullet.whole())) < 0 and bullets:
                return bullets, len(self._standing) - self._standing.index(row)
            bullets += filter(None, [bullet])
        return bullets, 0

    def _memory(self, row: Row, text: str, rank: int, *, with_kind: bool) -> Bullet | None:
        """None if its text is shown already."""
        if not text or text in self._shown_texts:
            return None
        self._shown_texts.add(text)
        badges = [short(row.category)] if row.category and with_kind else []
        badges += [f"of {short(row.details['about'], 60)}"] if "about" in row.details else []
        badges += [] if row.status in ("confirmed", "working") else [short(row.status)]
        badges += [self._day(row.created)] if with_kind or "occasions" not in row.details else []
        badges += [] if row.scope else ["all projects"]
        label = f"{cite(row.name)} ({', '.join(badges)})" if badges else cite(row.name)
        return Bullet(label, render.clip(text, _MEMORY_CHARS), rank, id=row.name)

    def memories(self, wanted: Filter, share: float = 1) -> Filled:
        """`share` is of the usual length of a list."""
        most = int(max(self._wanted.budget // 60, 5) * share)
        limit = most * 4 + len(self._shown_paths)
        fetched = self._gate.rows(wanted, Order.NEWEST, limit)
        rows = [row for row in fetched if row.path not in self._shown_paths]
        cued = [row for row in rows if "occasions" in row.details][_LEARNED:]
        listed = [row for row in rows if row not in cued][:most]
        self._shown_paths.update(row.path for row in listed)
        found = (self._memory(row, self._gate.statement(row), rank, with_kind=True) for rank, row in enumerate(listed))
        bullets = list(filter(None, found))
        unfetched = self._gate.count(wanted) - limit if len(fetched) == limit else 0
        return bullets, len(rows) - len(listed) + unfetched

    def conversations(self) -> Filled:
        most = 2 if len(self._standing) > _MANY_STANDING else 3
        return recall.briefing.conversations(self._gate, self._wanted.conversation, most), 0

    def pitfalls(self) -> Filled:
        return recall.pitfalls.recurring(self._gate) if self._gate.has_talk() else [], 0

    def own_thread(self) -> Filled:
        wanted = self._wanted
        return recall.briefing.own_thread(self._gate, wanted.conversation) if wanted.compacted else [], 0

    def rules(self) -> Filled:
        return recall.briefing.said_before(self._gate) if self._gate.has_talk() else [], 0

    def commits(self) -> Filled:
        wanted = Filter(("memory",), categories=("change",))
        rows = self._gate.rows(wanted, Order.NEWEST, _COMMITS)
        contents = self._gate.contents(rows)
        subjects = [
            f"{render.clip(prose[0].text.splitlines()[0], 80)} {cite(row.name)}"
            for row in rows
            if row.path not in self._shown_paths and row.number in contents and (prose := contents[row.number].prose())
        ]
        if not subjects:
            return [], 0
        summary = f"{self._gate.count(wanted):,} captured; the newest ({self._day(rows[0].created)}):"
        return [Bullet(summary, "; ".join(subjects))], 0


class _Row(NamedTuple):
    title: str
    priority: int  # where the budget is too small for all, the highest numbers go
    fill: Callable[[_Sources], Filled] | None = None  # None for a section of `agent_inject`


_IN_USE = Filter(PROSE, statuses=("working",))
_DECISIONS = Filter(("memory",), categories=("decision", "lesson"))
_OTHER = Filter(("memory",), other_than=("preference", "decision", "lesson", "change"))
# In the order in which they are shown.
_SECTIONS = (
    _Row(sections.TASK, 0),
    _Row("This Conversation, Before It Was Compacted", 0, _Sources.own_thread),
    _Row(OPEN, 1, _Sources.open_tasks),
    _Row(JUST_COMPLETED, 10, _Sources.completed_tasks),
    _Row(CONVERSATIONS, 8, _Sources.conversations),
    _Row(prompt.HANDOFFS, 3),
    _Row(prompt.WORKING, 4),
    _Row(prompt.CHANNEL, 11),
    _Row(prompt.OTHERS, 13),
    _Row(prompt.COMPLETED, 14),
    _Row(knowledge.PREFERENCES, 2, _Sources.standing),
    _Row("Errors That Came Back, and Their Remedies", 4, _Sources.pitfalls),
    _Row(RULES, 4, _Sources.rules),
    _Row(knowledge.CORE, 7),
    _Row(knowledge.FACTS, 6),
    _Row(knowledge.RELEVANT, 6),
    _Row(knowledge.TALK, 8),
    _Row("In Use Now", 9, lambda sources: sources.memories(_IN_USE)),
    _Row("Newest Decisions and Lessons", 5, lambda sources: sources.memories(_DECISIONS)),
    _Row("Other Recent Memories", 12, lambda sources: sources.memories(_OTHER, 1 / 3)),
    _Row("Recent Commits", 15, _Sources.commits),
)
_PRIORITIES = {row.title: row.priority for row in _SECTIONS}


def open_tasks_block(space: Workspace, wanted: Wanted) -> str:
    filled = read(space, lambda gate: _Sources(gate, wanted, set()).open_tasks(), wanted.scopes or ())
    return budget.assemble([Section(OPEN, *filled)], wanted.budget).text


def _heading(space: Workspace, scope: str, waiting: int, held: str) -> str:
    today = times.day_of(space.clock(), space.zone)
    if scope == "*":
        lines = [f"# All projects, on {today}"]
    else:
        lines = [
            f"# Project {short(scope)}, on {today}",
            f'Save under scope "{short(scope)}"; "*" is for all projects.',
        ]
    if held:
        lines.append(f"Also on record, for recall_memory to search: {held}.")
    if waiting:
        awaits = "memory awaits" if waiting == 1 else "memories await"
        lines.append(f'{waiting:,} {awaits} confirmation, not shown here: list_memories with status "tentative".')
    return "\n".join(lines) + "\n\n"


def opening(agent: str) -> str:
    """The line that a hook puts before the brief."""
    return f"{messages.PREAMBLE} Your agent_id is {short(agent)}. Use recall_memory for more, and cite the ids."


class Brief(NamedTuple):
    block: Block
    sections: list[Section]  # all that it had to choose from


def brief(space: Workspace, scope: str, wanted: Wanted, known: Callable[[str], bool] | None = None) -> Brief:
    """`scope` is the project's name as the caller wrote it. Given what is `known`, it has only what is new."""

    def query(gate: Gate, parts: list[Section], known: knowledge.Knowledge) -> tuple[list[Section], str]:
        # Other agents' focus matters within a channel. At the start of a conversation their tasks say enough.
        given = {part.title: part for part in parts if wanted.channel or part.title != prompt.OTHERS}
        given[knowledge.FACTS] = known.facts(wanted.budget)
        given[knowledge.TALK] = known.talk(wanted.budget)
        sources = _Sources(gate.admitting(_OUR_OWN), wanted, known.paths)
        found = (Section(row.title, *row.fill(sources)) if row.fill else given.get(row.title) for row in _SECTIONS)
        waiting = len(gate.admitting(CURRENT).awaiting(Filter()))
        held = core.scopes.holdings(gate.admitting(_OUR_OWN))
        return list(filter(None, found)), _heading(space, scope, waiting, held)

    found, heading = prompt.gathered(space, wanted, query)
    if known:
        found = [Section(title, [one for one in bullets if not known(one.key)]) for title, bullets, _ in found]
        return Brief(budget.assemble(found, _UPDATE_TOKENS, _PRIORITIES.__getitem__), found)
    heading = render.clip(heading, wanted.budget * 4)
    block = budget.assemble(found, wanted.budget - render.cost(heading) // 4 - 1, _PRIORITIES.__getitem__)
    return Brief(Block(heading + block.text if block.text else heading.rstrip("\n"), block.bullets), found)
