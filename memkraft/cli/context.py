"""`channel`, `task` and `agent`: who is doing what, and what they need to know."""

import json
from pathlib import Path
from typing import Any

from memkraft import agents
from memkraft.agents.format import HANDOFFS, UPDATED
from memkraft.cli import arguments, display
from memkraft.cli.display import line, moment, rows, sentence
from memkraft.cli.kit import Call, Commands
from memkraft.cli.search import add_inject
from memkraft.results import Recorded, Task

_STATUS = "active (not completed), all, or one status"
_unset = display.either("Removed.", "No such key; nothing changed.")
_tasks = rows("No tasks.", "task_id", "status", "agent", "scope", "channel_id", "description")


def _state(_: Call, task: Task) -> str:
    return line(f"Task {task['task_id']}: {task['status']}" + (f", with {task['agent']}." if task["agent"] else "."))


def _value(value: Any) -> str:
    return display.passage(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).lstrip()


def _keys(call: Call, values: dict[str, Any]) -> str:
    """A key a line, then any handoffs as `inject` words them."""
    passed = agents.sections.handoffs(agents.format.handoffs(values), None, set())
    handoffs = [bullet.whole().rstrip() for bullet in passed]
    lines = [
        f"{display.paint(line(key) + ':', display.BOLD)} {moment(value) if key == UPDATED else _value(value)}"
        for key, value in values.items()
        if not (key == HANDOFFS and handoffs)
    ]
    return "\n".join([*lines, *handoffs]) or display.nothing(call, "Nothing is saved under that id.")


def _saved(call: Call, path: Path) -> str:
    return f"Saved in {line(path.relative_to(call.memory.base_dir).as_posix())}"


def _recorded(_: Call, done: Recorded) -> str:
    return f"Recorded in {line(done['file'] or '')}." if done["added"] else "Nothing new to record."


def _add_channel(channel: Commands) -> None:
    add = channel.method
    own_id = "the message's own; one that is known adds nothing"
    add("record", _recorded, "store one message of a chat", 'family mina "I am allergic to crab."', id=own_id)
    members = display.lines("It has no members, so it shares with no channel.")
    parser = add("members", members, "show or set who reads it", "family mina theo", in_place="people")
    parser.add_argument("--nobody", dest="people", action="store_const", const=[], help="empty the list")
    add("save", _saved, "set keys, and keep the others", "billing topic=refunds retries=3")
    add("load", _keys, "show a channel's keys", "billing")
    value = arguments.text(arguments.VALUES, arguments.value_of)
    add("update", _keys, "set one key, or add to its list or object", "billing todo refunds --mode append", value=value)
    add("unset", _unset, "remove a key", "billing topic")
    add("tasks", _tasks, "list a channel's tasks, newest first", "billing", status=_STATUS)


def _add_task(task: Commands) -> None:
    add = task.method
    scope = "the project it belongs to (default: its channel, or shared by all)"
    add("start", _state, "open a task", 'migrate "Move to Postgres" --channel billing --agent planner', scope=scope)
    status = "any text, such as in_progress or blocked"
    add("update", _state, "set a task's status", 'migrate blocked "No backup"', in_place="progress_note", status=status)
    add("delegate", _state, "give a task to another agent", "migrate planner builder", in_place="context_note")
    add("complete", _state, "finish a task", 'migrate "All tables moved"', in_place="result_summary")
    history = rows("No such task.", "timestamp", "status", "note")
    add("history", history, "show a task's updates, oldest first", "migrate")
    add("list", _tasks, "list tasks", "--status all", status=_STATUS)
    add("chain", display.lines("No agent has held such a task."), "show who has held a task", "migrate")
    cleaned = sentence("{archived} archived, {deleted} deleted, {kept} kept.")
    add("cleanup", cleaned, "archive old completed tasks", "--max-age-days 7")


def _add_agent(agent: Commands) -> None:
    add = agent.method
    add("save", _saved, "set keys of an agent's working memory; others see its focus", 'builder focus="schema changes"')
    add("load", _keys, "show an agent's working memory", "builder")
    add("unset", _unset, "remove a key", "builder focus", key=f"{HANDOFFS} clears the handoffs received")
    everyone = rows("No agents.", "agent_id", "tasks", "last_updated", "focus")
    add("list", everyone, "show each agent's focus and open tasks", "--channel billing")
    add("handoff", display.as_it_is, "pass on working memory and a task", "planner builder --task migrate")
    add_inject(agent)


def register(commands: Commands) -> None:
    _add_channel(commands.group("channel", "keep a chat's messages, members and context"))
    _add_task(commands.group("task", "track tasks across agents and sessions"))
    _add_agent(commands.group("agent", "keep and hand off agents' working memory"))
