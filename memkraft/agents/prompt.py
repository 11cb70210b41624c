"""The block that `agent_inject` returns."""

from typing import Any, NamedTuple

from memkraft import facts, search
from memkraft.agents import format as context, logs, sections, state, tasks
from memkraft.agents.sections import TASK
from memkraft.core import Workspace, resolve, scope_map
from memkraft.core.gate import CURRENT, Gate, read
from memkraft.core.rights import EVERY_SCOPE, SHARED_ONLY
from memkraft.index.rows import CHAT, KNOWLEDGE, Filter, Role, Row
from memkraft.markdown import names
from memkraft.results import Hit
from memkraft.text import budget, citing
from memkraft.text.budget import Bullet, Section
from memkraft.text.citing import cite, short

WORKING = "Agent Working Memory"
CHANNEL = "Channel Context"
COMPLETED = "Completed Tasks (Channel)"
HANDOFFS = "Handoffs Received"
OTHERS = "Other Agents"
CORE = "Core Notes"
RELEVANT = "Relevant Memory"
_PRIORITY = [TASK, HANDOFFS, WORKING, RELEVANT, CORE, CHANNEL, OTHERS, COMPLETED]
_HITS = 12
_COMPLETED_TASKS = 10


class Wanted(NamedTuple):
    agent: str | None
    channel: str | None = None
    task: str | None = None
    max_history: int = 5
    completed: bool = False
    query: str = ""
    scopes: tuple[str, ...] | None = None  # those that the caller named
    speaker: str | None = None
    budget: int = 2000
    conversation: str = ""  # the id of the one that a brief is for
    compacted: bool = False  # it has lost its own earlier turns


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


def _core_notes(space: Workspace, scopes: tuple[str, ...], tokens: int, hits: list[Hit]) -> tuple[Section, set[str]]:
    """The core notes that could fit, those that bear on the query first; and their paths."""
    place = {hit["file"]: at for at, hit in reversed(list(enumerate(hits)))}

    def query(gate: Gate) -> tuple[list[tuple[Row, list[str]]], int]:
        rows = gate.rows(Filter(KNOWLEDGE, tiers=("core",)))
        rows.sort(key=lambda row: (place.get(row.path, len(hits)), -row.created, row.path))
        fitting = rows[: tokens // 8 + 1]
        contents = gate.contents(fitting)
        texts = {
            number: [text.lstrip("# ") if role.isdigit() else text for _, role, text, _ in file.prose() or file]
            for number, file in contents.items()
        }
        return [(row, texts[row.number]) for row in fitting if row.number in texts], len(rows) - len(fitting)

    notes, more = read(space, query, scopes)
    bullets: list[Bullet] = []
    for row, parts in notes:
        if row.kind == "facts":
            with facts.sheets.reading(space, facts.sheets.beside(space, row.path).paths) as reader:
                parts = [f"{fact['key']}: {fact['value']}" for fact in reader.current()]
        if sum(map(len, parts)) > tokens // 4:  # it may be cut, so what bears on the query goes first
            parts = list(dict.fromkeys([*(hit["snippet"] for hit in hits if hit["file"] == row.path), *parts]))
        source = row.details.get("source")
        text = "\n".join(parts)
        bullets.append(Bullet(cite(row.name), text, len(bullets), row.trust, source, fetchable=True, id=row.name))
    return Section(CORE, bullets, more), {row.path for row, _ in notes}


def _knowledge(space: Workspace, wanted: Wanted, query: str) -> tuple[list[Section], set[str]]:
    most = max(_HITS, min(wanted.budget // 150, 100))
    hits: list[Hit] = []
    if query:
        admit = CURRENT._replace(context=False)
        request = search.request.Request(query, Filter(scopes=wanted.scopes or ()), most * 2, admit, prose=True)
        hits = search.finding.run(space, request).hits
    hits = [hit for hit in hits if hit["score"] >= hits[0]["score"] * search.weights.WEIGHTS.weakest_in_prompt]
    core, shown = _core_notes(space, wanted.scopes or (), wanted.budget, hits)
    fresh: dict[object, Bullet] = {}
    for hit in hits:
        if hit["file"] not in shown:
            fresh.setdefault((hit["snippet"], hit.get("entity")), citing.bullet(hit, len(fresh), terse=True))
    best = list(fresh.values())
    return [core, Section(RELEVANT, best[:most], len(best[most:]))], shown | {hit["file"] for hit in hits[:most]}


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


def gather(space: Workspace, wanted: Wanted) -> tuple[list[Section], set[str]]:
    """The sections, and the paths of the notes that they show."""

    def own_context(gate: Gate) -> tuple[Any, ...]:
        task, scopes = _task_and_scopes(gate, wanted)
        gate = gate.within(*scopes) if scopes else gate
        own = logs.keys(gate, "agent", wanted.agent) if wanted.agent else None
        handoffs = context.handoffs(context.state(own)) if own else []
        handoffs = [entry for entry in handoffs if "task_id" not in entry or not _is_over(gate, str(entry["task_id"]))]
        channel = logs.keys(gate, "channel", wanted.channel) if wanted.channel else None
        return gate.scopes, task, task and logs.read(space, task.path), sections.keys(own), handoffs, channel

    # Read together, so that a handoff is seen in both of its files or in neither.
    scopes, task_row, task_log, working, handoffs, channel = space.consistently(lambda: read(space, own_context))
    wanted = wanted._replace(scopes=scopes)
    others, finished = read(space, lambda gate: _team(gate, wanted), scopes)
    done = [
        Bullet(
            cite(row.details["id"]), " → ".join(filter(None, [row.details["description"], row.details["latest"]])), at
        )
        for at, row in enumerate(finished[:_COMPLETED_TASKS])
    ]
    parts = [
        Section(WORKING, working),
        Section(CHANNEL, sections.keys(channel)),
        Section(COMPLETED, done, len(finished) - len(done)),
    ]
    query = wanted.query
    if wanted.task and task_log and task_log.events:
        task, earlier = logs.task_for_prompt(space, task_row.path, wanted.task, task_log, wanted.max_history)
        notes = {str(entry.get("note")) for entry in handoffs}
        parts.append(sections.task(task, context.chain(task_log), wanted.max_history, notes, earlier))
        query += " " + task["description"][:2000]
    passed = sections.handoffs(handoffs, wanted.task, {(bullet.label, bullet.text) for bullet in working})
    known, shown = _knowledge(space, wanted, query.strip())
    return [*parts, Section(HANDOFFS, passed), Section(OTHERS, others), *known], shown


def inject(space: Workspace, wanted: Wanted) -> str:
    return budget.assemble(gather(space, wanted)[0], wanted.budget, _PRIORITY.index).text
