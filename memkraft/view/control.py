"""Pausing and forgetting from the page."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from memkraft import limits
from memkraft.errors import quoted
from memkraft.markdown.names import digest
from memkraft.memory import workspace
from memkraft.results import Json
from memkraft.view import actions, browse, project

if TYPE_CHECKING:
    from memkraft.memory import MemKraft

_MOST_LISTED = 500


def _request(memory: MemKraft, given: Mapping[str, Any]) -> Json:
    """The arguments of `forget`, for a note as it was seen or for a project."""
    if "path" in given:
        return {"id": actions.as_seen(memory, dict(given))["name"]}
    return {"scope": limits.name("project", given.get("project"))}


def preview(memory: MemKraft, given: Mapping[str, Any]) -> Json:
    """What would go and what is out of reach. `shown` changes with any of that."""
    plan = memory.forget(**_request(memory, given), dry_run=True)
    going = browse.data.Browser(workspace(memory)).files(plan["files"], _MOST_LISTED)
    shown = digest(json.dumps([plan, going["version"]]), 16)
    return {**going, "changed": plan["changed"], "outOfReach": plan["out_of_reach"], "shown": shown}


def _forget(memory: MemKraft, step: Json) -> None:
    if preview(memory, step)["shown"] != step.get("shown"):
        raise actions.changed("What would be erased")
    memory.forget(**_request(memory, step))


def _pause_as_seen(memory: MemKraft, step: Json) -> str:
    """Returns the project."""
    scope = limits.name("project", step.get("project"))
    if project.pauses(memory, scope) != step.get("paused"):
        raise actions.changed(f"The pause of {quoted(scope)}")
    return scope


def _pause(memory: MemKraft, step: Json) -> None:
    memory.pause(_pause_as_seen(memory, step))


def _resume(memory: MemKraft, step: Json) -> None:
    """A pause of all projects can only end for all."""
    scope = _pause_as_seen(memory, step)
    memory.resume(None if step["paused"] == "all" else scope)


ACTIONS = {"forget": _forget, "pause": _pause, "resume": _resume}
