"""The block that `agent_inject` returns."""

from collections.abc import Callable
from typing import TypeVar

from memkraft import search
from memkraft.agents import format as context, logs, sections, state, tasks
from memkraft.agents.knowledge import CORE, FACTS, PREFERENCES, RELEVANT, Knowledge
from memkraft.agents.wanted import Wanted
from memkraft.core import Workspace, history, resolve, scope_map
from memkraft.core.gate import CURRENT, Gate, read
from memkraft.core.rights import EVERY_SCOPE, SHARED_ONLY
from memkraft.index.rows import CHAT, Filter, Role, Row
from memkraft.markdown import names
from memkraft.text import budget, render, times
from memkraft.text.budget import Block, Bullet, Section
from memkraft.text.citing import cite, short

WORKING = "Agent Working Memory"
CHANNEL = "Channel Context"
COMPLETED = "Completed Tasks (Channel)"
HANDOFFS = "Handoffs Received"
OTHERS = "Other Agents"
_PRIORITY = [sections.TASK, HANDOFFS, PREFERENCES, WORKING, RELEVANT, CORE, CHANNEL, OTHERS, COMPLETED]
_COMPLETED_TASKS = 10
_TALK_SHARE = 60  # per cent
T = TypeVar("T")


def _team(gate: Gate, wanted: Wanted) -> tuple[list[Bullet], list[Row]]:
    """What the other agents are on, and the channel's completed tasks."""
    rows = tasks.rows(gate, "all", wanted.channel) if wanted.channel else []
    rows = [row for row in rows if row.details["id"] != wanted.task]
    open_tasks = {row.details["id"]: row for row in rows if row.category != "completed"}
    bullets: list[Bullet] = []
    others = [agent for agent in state.agents(gate, list(open_tasks.values())) if agent["agent_id"] != wanted.agent]
    for agent in sorted(others, key=lambda agent: (bool(agent["tasks"]), agent["last_updated"] or ""), reverse=True):
        doing = [f"{open_tasks[name].details['description']} {cite(name)}" for name in agent["tasks"][:3]]
        if text := "; ".join(filter(None, [agent["focus"], *doing])):
            bullets.append(Bullet(f"**{short(agent['agent_id'])}:**", text, len(bullets)))
    return bullets, [row for row in rows if wanted.completed and row.category == "completed"]


def _task_and_scopes(gate: Gate, wanted: Wanted) -> tuple[Row | None, tuple[str, ...]]:
    """The task, if it may be shown here, and the scopes that the block reads."""
    named, home = wanted.scopes, gate.home
    here = wanted.channel and scope_map.followed(gate.space, wanted.channel)
    if named == EVERY_SCOPE:
        return tasks.find(gate, wanted.task) if wanted.task else None, gate.scopes
    if not here and named and not named[1:]:
        here = named[0]
    scopes = (*(gate.place(here, wanted.speaker) if here else ()), *(named or filter(None, [home])))
    found = resolve.logs(gate, "task", wanted.task) if wanted.task else []
    task = min((row for row in found if row.scope in (None, *scopes)), key=lambda row: row.scope != here, default=None)
    if found and not task and named is None and (task := tasks.find(gate, wanted.task or "")) and task.scope:
        # A channel may be given a project's task, but never another channel's.
        if here and _is_channel(gate, task):
            return None, scopes
        scopes += (task.scope,) if here else gate.place(task.scope, wanted.speaker)
    return task, scopes or SHARED_ONLY


def _is_channel(gate: Gate, task: Row) -> bool:
    """Whether a task's scope is a channel."""
    own = gate.within(task.scope or "")
    chats = Filter(("episode",), shared=False, categories=(CHAT,))
    return bool(
        "is_channels" in task.details or own.rows(Filter(("channel",), shared=False)) or own.rows(chats, limit=1)
    )


def _is_over(gate: Gate, task_id: str) -> bool:
    """Whether a task is completed. Its handoffs then no longer concern anyone."""
    rows = [row for _, _, row in gate.keyed([names.fold(names.id_file(task_id))], Role.STEM)]
    states = [row.category for row in rows if names.kind_of(names.unarchived(row.path)) == "task"]
    return bool(states) and set(states) == {"completed"}


def _work(gate: Gate, wanted: Wanted, task_row: Row | None) -> tuple[list[Section], str]:
    """The sections on the agent, its channel, its task and its team; and the task's description."""
    own = logs.keys(gate, "agent", wanted.agent) if wanted.agent else None
    handoffs = context.handoffs(context.state(own)) if own else []
    handoffs = [entry for entry in handoffs if "task_id" not in entry or not _is_over(gate, str(entry["task_id"]))]
    working = sections.keys(own)
    others, finished = _team(gate, wanted)
    done = [
        Bullet(cite(details["id"]), " → ".join(filter(None, [details["description"], details["latest"]])), at)
        for at, details in enumerate(row.details for row in finished[:_COMPLETED_TASKS])
    ]
    parts = [
        Section(WORKING, working),
        Section(CHANNEL, sections.keys(logs.keys(gate, "channel", wanted.channel) if wanted.channel else None)),
        Section(COMPLETED, done, len(finished) - len(done)),
    ]
    description = ""
    if wanted.task and task_row and (log := logs.read(gate.space, task_row.path)) and log.events:
        if wanted.max_history > context.KEPT_TASK_EVENTS:
            task, earlier = logs.task_record(gate.space, task_row.path, log, wanted.task), 0
        else:  # the file itself has enough, so the events that have left it are only counted
            task, earlier = context.task(log, wanted.task), history.moved(gate.space, task_row.path, log.events[0].at)
        notes = {str(entry.get("note")) for entry in handoffs}
        parts.append(sections.task(task, context.chain(log), wanted.max_history, notes, earlier))
        description = task["description"][:2000]
    passed = sections.handoffs(handoffs, wanted.task, {(bullet.label, bullet.text) for bullet in working})
    return [*parts, Section(HANDOFFS, passed), Section(OTHERS, others)], description


def gathered(space: Workspace, wanted: Wanted, use: Callable[[Gate, list[Section], Knowledge], T]) -> T:
    """Call `use` with the block's gate, its sections but for the facts and the talk, and what gives those."""
    space = space.for_caller(space.author, space.rights._replace(asker=wanted.speaker)) if wanted.speaker else space
    meaning = search.finding.meaning_of(space, wanted.query)

    def query(gate: Gate) -> T:
        task, scopes = _task_and_scopes(gate, wanted)
        admit = CURRENT._replace(together=wanted.scopes != EVERY_SCOPE, as_of=wanted.as_of and wanted.instant(space))
        gate = (gate.within(*scopes) if scopes else gate).admitting(admit)
        parts, description = _work(gate, wanted, task)
        here = scope_map.followed(space, wanted.channel) if wanted.channel else next(iter(gate.scopes), None)
        known = Knowledge(gate, wanted, here, f"{wanted.query} {description}".strip(), meaning)
        preferences, core = known.preferences(), known.core_notes()
        return use(gate, [preferences, *parts, core, known.relevant()], known)

    # Read together, so that a handoff is seen in both of its files or in neither.
    return space.consistently(lambda: read(space, query))


def _heading(gate: Gate, wanted: Wanted, known: Knowledge) -> str:
    now = times.moment(wanted.instant(gate.space), known.zone)
    is_a_day = wanted.as_of and "T" not in wanted.as_of.text
    today = f"{now:%A} {now.date() if is_a_day else times.clock_time(wanted.instant(gate.space), known.zone)}"
    speaking = f"; {short(wanted.speaker, 60)} is speaking" if wanted.speaker else ""
    return f"# Today is {today}{speaking}\n\n"


def inject(space: Workspace, wanted: Wanted) -> Block:
    """The block. Facts may take a third of its room. Talk is sure of most of the rest, and gets all that is left."""

    def assemble(gate: Gate, parts: list[Section], known: Knowledge) -> Block:
        heading = _heading(gate, wanted, known)
        heading = heading if render.cost(heading) <= wanted.budget else ""
        room = wanted.budget * 4 - render.cost(heading)
        parts = [part._replace(bullets=[one for one in part.bullets if not wanted.is_known(one.key)]) for part in parts]
        facts = known.facts(room // 3 - len(FACTS) - 5)
        room -= render.cost(facts.whole()) + 1 if facts.bullets else 0
        rest = budget.assemble(parts, (room - min(known.talk_needs(), room * _TALK_SHARE // 100)) // 4, _PRIORITY.index)
        talk = known.talk(room - render.cost(rest.text) - 1)
        text = "\n".join(filter(None, [rest.text, *(part.whole() for part in (facts, talk) if part.bullets)]))
        shown = [*rest.bullets, *facts.bullets, *talk.bullets]
        return Block(heading + text if text else heading[:-1] * bool(wanted.speaker), shown)

    for _ in range(3):
        block = gathered(space, wanted, assemble)
        paths = [path for bullet in block.bullets for path in bullet.paths]
        if not space.index.recheck(paths):
            break
    space.record_access(paths)
    return block
