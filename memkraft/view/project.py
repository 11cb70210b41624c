"""A project's page: its brief, what the hooks gave, and the verdicts on a quoted rule."""

from memkraft import agents, control, core, limits
from memkraft.core import marks
from memkraft.memory import MemKraft, workspace
from memkraft.results import Json
from memkraft.talk import hooks, recall
from memkraft.talk.clients.known import CLIENTS
from memkraft.view import actions
from memkraft.view.browse import brief, data

_TOLD_READ = 200


def page(memory: MemKraft, scope: object, agent: object, limit: int) -> Json:
    """Gather a project's page. With no `agent`, the brief is for the one that last started a conversation here."""
    space, name = workspace(memory), limits.name("project", scope)
    likely = [entry["agent"] for entry in memory.told(name, limit=_TOLD_READ) if entry["hook"] == "session-start"]
    likely += [client.name for client in CLIENTS.values() if client.events]
    chosen = limits.name("agent", agent or likely[0])
    scopes = space.rights.scopes_to_read([name])
    wanted = agents.wanted.Wanted(chosen, scopes=scopes, budget=hooks.events.BRIEF_TOKENS)

    def gather() -> Json:
        given = agents.project.brief(space, name, wanted)
        return data.ask(
            space, lambda part: brief.shown(part, name, given, chosen, limit) | {"project": part.scope(name)}, scopes
        )

    # Or an item could show the words of one version, and its buttons act on the next.
    found = space.consistently(gather)
    offered = list(dict.fromkeys([*likely, *found["agents"], chosen]))
    return {**found, "agent": chosen, "agents": offered, "paused": pauses(memory, name)}


def pauses(memory: MemKraft, scope: str) -> str:
    """Say which pause holds for the project: "all", "project" or none."""
    paused = control.pauses.paused_scopes(workspace(memory))
    return "all" if "*" in paused else "project" if scope in paused else ""


def told(memory: MemKraft, scope: str, limit: int) -> Json:
    space, entries = workspace(memory), memory.told(limits.name("project", scope), limit=limit + 1)
    scopes = space.rights.scopes_to_read([scope])
    found = data.ask(space, lambda part: {"entries": [brief.told(part, entry) for entry in entries[:limit]]}, scopes)
    return {**found, "more": len(entries) > limit}


def _rules_as_seen(memory: MemKraft, step: Json) -> list[Json]:
    """Return the rule that the step names, and then the brief's others from the same exchange."""
    rules = [
        item["rule"] for item in page(memory, step.get("project"), step.get("agent"), 1)["items"] if "rule" in item
    ]
    seen = next((rule for rule in rules if rule["version"] == step.get("version")), None)
    if not seen:
        raise actions.changed("That quotation")
    return [seen, *(rule for rule in rules if rule is not seen and rule["exchange"] == seen["exchange"])]


def _keep(memory: MemKraft, step: Json) -> list[Json]:
    """Save a quoted rule. The memory cites its conversation, for `forget` to name it, and copies nothing from it."""
    rule = _rules_as_seen(memory, step)[0]
    origin = {"source": rule["source"], "evidence": f"A person kept it from [{rule['exchange']}]."}
    path = actions.save_new(memory, step.get("text", rule["words"]), scope=step["project"], kind="preference", **origin)
    return [actions.bound(memory, {"action": "retract", "path": path})]


def _dismiss(memory: MemKraft, step: Json) -> list[Json]:
    """Dismiss a rule's whole exchange, if the person was shown the other rules that go `along`."""
    rule, *others = _rules_as_seen(memory, step)
    if [other["version"] for other in others] != step.get("along", []):
        raise actions.changed("What was said in that exchange")
    core.transaction.run(workspace(memory), recall.rules.dismiss, rule["exchange"])
    return [{"action": "undismiss", "exchange": rule["exchange"]}]


def _undismiss(memory: MemKraft, step: Json) -> list[Json]:
    def work(tx: core.Transaction) -> None:
        if name := tx.locate(step.get("exchange"), "id").exchange:
            tx.edit.delete(marks.path_of(marks.DISMISSED, name, private=False))

    core.transaction.run(workspace(memory), work)
    return []


ACTIONS = {"keep": _keep, "dismiss": _dismiss, "undismiss": _undismiss}
