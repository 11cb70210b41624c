"""The block that `agent_inject` returns."""

from typing import Any, NamedTuple

from memkraft import facts, search
from memkraft.agents import format as context, logs, sections, state, tasks
from memkraft.agents.sections import TASK
from memkraft.core import Workspace
from memkraft.core.gate import CURRENT, Gate, read
from memkraft.index.rows import KNOWLEDGE, Filter, Row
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
    scopes: tuple[str, ...] = ()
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
            with facts.sheets.reading(space, row.path) as reader:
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
        request = search.request.Request(query, Filter(scopes=wanted.scopes), most * 2, admit, prose=True)
        hits = search.finding.run(space, request).hits
    hits = [hit for hit in hits if hit["score"] >= hits[0]["score"] * search.weights.WEIGHTS.weakest_in_prompt]
    core, shown = _core_notes(space, wanted.scopes, wanted.budget, hits)
    fresh: dict[object, Bullet] = {}
    for hit in hits:
        if hit["file"] not in shown:
            fresh.setdefault((hit["snippet"], hit.get("entity")), citing.bullet(hit, len(fresh), terse=True))
    best = list(fresh.values())
    return [core, Section(RELEVANT, best[:most], len(best[most:]))], shown | {hit["file"] for hit in hits[:most]}


def _own_context(space: Workspace, wanted: Wanted) -> tuple[list[Bullet], list[dict[str, Any]]]:
    """An agent's keys, and the handoffs that still concern it, within the wanted scopes."""
    log = logs.load(space, "agent", wanted.agent, wanted.scopes) if wanted.agent else None
    handoffs = context.handoffs(context.state(log)) if log else []

    def still_open(gate: Gate) -> list[dict[str, Any]]:
        return [entry for entry in handoffs if "task_id" not in entry or not gate.is_over(str(entry["task_id"]))]

    return sections.keys(log), read(space, still_open, wanted.scopes)


def gather(space: Workspace, wanted: Wanted) -> tuple[list[Section], set[str]]:
    """The sections, and the paths of the notes that they show."""
    # Read together, so that a handoff is seen in both of its files or in neither.
    (working, handoffs), task_log = space.consistently(
        lambda: (_own_context(space, wanted), logs.load(space, "task", wanted.task) if wanted.task else None)
    )
    channel = logs.load(space, "channel", wanted.channel) if wanted.channel else None
    others, finished = read(space, lambda gate: _team(gate, wanted), wanted.scopes)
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
        task, earlier = logs.task_for_prompt(space, wanted.task, task_log, wanted.max_history)
        notes = {str(entry.get("note")) for entry in handoffs}
        parts.append(sections.task(task, context.chain(task_log), wanted.max_history, notes, earlier))
        query += " " + task["description"][:2000]
    passed = sections.handoffs(handoffs, wanted.task, {(bullet.label, bullet.text) for bullet in working})
    known, shown = _knowledge(space, wanted, query.strip())
    return [*parts, Section(HANDOFFS, passed), Section(OTHERS, others), *known], shown


def inject(space: Workspace, wanted: Wanted) -> str:
    return budget.assemble(gather(space, wanted)[0], wanted.budget, _PRIORITY.index).text
