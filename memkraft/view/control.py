"""Pausing and forgetting from the page."""

import json
from collections.abc import Mapping
from typing import Any

from memkraft import limits
from memkraft.errors import quoted
from memkraft.markdown.names import digest
from memkraft.memory import MemKraft, workspace
from memkraft.results import Json
from memkraft.view import actions, project
from memkraft.view.browse import data

_MOST_LISTED = 500


def _request(memory: MemKraft, given: Mapping[str, Any]) -> Json:
    """Return the arguments of `forget`, for a note as it was seen or for a project."""
    if "path" in given:
        return {"id": actions.as_seen(memory, dict(given))["name"]}
    return {"scope": limits.name("project", given.get("project"))}


def preview(memory: MemKraft, given: Mapping[str, Any]) -> Json:
    """List what would go and what is out of reach. `shown` changes with any of that."""
    plan = memory.forget(**_request(memory, given), dry_run=True)
    going = data.ask(workspace(memory), lambda part: data.files(part, plan["files"], _MOST_LISTED))
    shown = digest(json.dumps([plan, going["version"]]), 16)
    return {**going, "changed": plan["changed"], "outOfReach": plan["out_of_reach"], "shown": shown}


def _forget(memory: MemKraft, step: Json) -> None:
    if preview(memory, step)["shown"] != step.get("shown"):
        raise actions.changed("What would be erased")
    memory.forget(**_request(memory, step))


def _switch_pause(memory: MemKraft, step: Json) -> None:
    """Pause or resume a project, if its pause is still as it was seen. A pause of all projects ends for all."""
    scope = limits.name("project", step.get("project"))
    if project.pauses(memory, scope) != step.get("paused"):
        raise actions.changed(f"The pause of {quoted(scope)}")
    if step["action"] == "pause":
        memory.pause(scope)
    else:
        memory.resume(None if step["paused"] == "all" else scope)


ACTIONS = {"forget": _forget, "pause": _switch_pause, "resume": _switch_pause}
