"""A project's page: its brief, what the hooks gave, and the verdicts on a quoted rule."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memkraft import control, core, limits
from memkraft.markdown.names import fold
from memkraft.memory import workspace
from memkraft.results import Json
from memkraft.talk import hooks, recall
from memkraft.talk.clients.known import CLIENTS
from memkraft.view import actions, browse

if TYPE_CHECKING:
    from memkraft.memory import MemKraft

_TOLD_READ = 200


def page(memory: MemKraft, scope: object, agent: object, limit: int) -> Json:
    """With no `agent`, the brief is for the one that last started a conversation here."""
    name = limits.name("project", scope)
    hooked = [client.name for client in CLIENTS.values() if client.events]
    likely = [*_last_started(memory, name), *hooked]
    chosen = limits.name("agent", agent or likely[0])
    found = browse.data.Browser(workspace(memory)).project(name, chosen, hooks.events.BRIEF_TOKENS, limit)
    agents = list(dict.fromkeys([*likely, *found["agents"], chosen]))
    return {**found, "project": name, "agent": chosen, "agents": agents, "paused": pauses(memory, name)}


def _last_started(memory: MemKraft, scope: str) -> list[str]:
    return [entry["agent"] for entry in memory.told(scope, limit=_TOLD_READ) if entry["hook"] == "session-start"]


def pauses(memory: MemKraft, scope: str) -> str:
    """Which pause holds for the project: "all", "project" or none."""
    paused = control.pauses.paused_scopes(workspace(memory))
    return "all" if "*" in paused else "project" if fold(scope) in map(fold, paused) else ""


def told(memory: MemKraft, scope: str, limit: int) -> Json:
    entries = memory.told(limits.name("project", scope), limit=limit + 1)
    return {**browse.data.Browser(workspace(memory)).told(scope, entries[:limit]), "more": len(entries) > limit}


def _rules_as_seen(memory: MemKraft, step: Json) -> list[Json]:
    """The rule that the step names, and then the brief's others from the same exchange."""
    rules = [
        item["rule"] for item in page(memory, step.get("project"), step.get("agent"), 1)["items"] if "rule" in item
    ]
    seen = next((rule for rule in rules if rule["version"] == step.get("version")), None)
    if not seen:
        raise actions.changed("That quotation")
    return [seen, *(rule for rule in rules if rule is not seen and rule["exchange"] == seen["exchange"])]


def _keep(memory: MemKraft, step: Json) -> list[Json]:
    rule = _rules_as_seen(memory, step)[0]
    labels = {"scope": step["project"], "status": "confirmed", "kind": "preference", "evidence": rule["evidence"]}
    path = actions.save_new(memory, step.get("text", rule["words"]), **labels)
    return [actions.bound(memory, {"action": "retract", "path": path})]


def _dismiss(memory: MemKraft, step: Json) -> list[Json]:
    """A whole exchange is dismissed, so the person must have been shown the other rules that go `along`."""
    rule, *others = _rules_as_seen(memory, step)
    if [other["version"] for other in others] != step.get("along", []):
        raise actions.changed("What was said in that exchange")
    core.transaction.run(workspace(memory), recall.rules.dismiss, rule["exchange"])
    return [{"action": "undismiss", "exchange": rule["exchange"]}]


def _undismiss(memory: MemKraft, step: Json) -> list[Json]:
    core.transaction.run(workspace(memory), browse.corrections.undismiss, step.get("exchange"))
    return []


ACTIONS = {"keep": _keep, "dismiss": _dismiss, "undismiss": _undismiss}
