"""`channel`, `task` and `agent`: who is doing what, and what they need to know."""

import json
from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path
from typing import Any

from memkraft import agents
from memkraft.agents.format import HANDOFFS, UPDATED
from memkraft.cli import display, options
from memkraft.cli.display import line, moment
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.cli.search import add_inject
from memkraft.results import Task

_STATUS = "active (not completed), all, or one status"
_NOTE = "what the receiver must know; - reads standard input"
_PAIRS = f"or a JSON object, or - to read one; a VALUE is {options.VALUES}"


def _value(value: Any) -> str:
    return display.passage(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).lstrip()


def _keys(values: dict[str, Any]) -> str:
    """A key a line, then any handoffs as `inject` words them."""
    handoffs = agents.sections.received(values)
    lines = [
        f"{display.paint(line(key) + ':', display.BOLD)} {moment(value) if key == UPDATED else _value(value)}"
        for key, value in values.items()
        if not (key == HANDOFFS and handoffs)
    ]
    return "\n".join([*lines, *handoffs])


def _saved(call: Call, save: Callable[[str, dict[str, Any]], Path], name: str) -> Shown:
    values = options.mapping(call, call.args.values)
    path = save(name, values)
    file = path.relative_to(call.memory.base_dir).as_posix()
    return Shown(path, f"Saved {display.count(len(values), 'key')} in {line(file)}")


def _unset(removed: bool) -> Shown:
    return Shown(removed, "Removed." if removed else "No such key; nothing changed.")


def _task_table(call: Call, tasks: list[Task]) -> Shown:
    rows = [
        (task["task_id"], task["status"], task["agent"], task.get("scope"), task["channel_id"], task["description"])
        for task in tasks
    ]
    text = display.table(("TASK", "STATUS", "AGENT", "SCOPE", "CHANNEL", "DESCRIPTION"), rows)
    return Shown(tasks, text or display.nothing(call, "No tasks."))


def _channel_save(call: Call) -> Shown:
    return _saved(call, call.memory.channel_save, call.args.channel_id)


def _channel_load(call: Call) -> Shown:
    values = call.memory.channel_load(call.args.channel_id)
    return Shown(values, _keys(values) or display.nothing(call, "Nothing is saved for that channel."))


def _channel_update(call: Call) -> Shown:
    asked = options.given(call, "value")
    values = call.memory.channel_update(**asked | {"value": options.value_of(asked["value"])})
    return Shown(values, _keys(values))


def _channel_unset(call: Call) -> Shown:
    return _unset(call.memory.channel_unset(**options.given(call)))


def _channel_members(call: Call) -> Shown:
    people = call.args.people or ([] if call.args.nobody else None)
    members = call.memory.channel_members(call.args.channel_id, people)
    return display.bare(call, members, list(map(line, members)), "It has no members, so it shares with no channel.")


def _channel_record(call: Call) -> Shown:
    done = call.memory.channel_record(**options.given(call, "text"))
    return Shown(done, f"Recorded in {line(done['file'] or '')}." if done["added"] else "Nothing new to record.")


def _channel_tasks(call: Call) -> Shown:
    return _task_table(call, call.memory.channel_tasks(**options.given(call)))


def _state(task: Task) -> Shown:
    holder = f", with {task['agent']}" if task["agent"] else ""
    return Shown(task, line(f"Task {task['task_id']}: {task['status']}{holder}."))


def _start(call: Call) -> Shown:
    return _state(call.memory.task_start(**options.given(call, "description")))


def _update(call: Call) -> Shown:
    return _state(call.memory.task_update(**options.given(call, "progress_note")))


def _delegate(call: Call) -> Shown:
    return _state(call.memory.task_delegate(**options.given(call, "context_note")))


def _complete(call: Call) -> Shown:
    return _state(call.memory.task_complete(**options.given(call, "result_summary")))


def _history(call: Call) -> Shown:
    events = call.memory.task_history(call.args.task_id)
    rows = [(moment(event["timestamp"]), event["status"], event["note"]) for event in events]
    return Shown(events, display.table(("TIME", "STATUS", "NOTE"), rows) or display.nothing(call, "No such task."))


def _task_list(call: Call) -> Shown:
    return _task_table(call, call.memory.task_list(**options.given(call)))


def _chain(call: Call) -> Shown:
    holders = call.memory.task_chain(call.args.task_id)
    return Shown(holders, line(" → ".join(holders)) or display.nothing(call, "No agent has held such a task."))


def _cleanup(call: Call) -> Shown:
    done = call.memory.task_cleanup(**options.given(call))
    return Shown(done, f"{done['archived']} archived, {done['deleted']} deleted, {done['kept']} kept.")


def _agent_save(call: Call) -> Shown:
    return _saved(call, call.memory.agent_save, call.args.agent_id)


def _agent_load(call: Call) -> Shown:
    values = call.memory.agent_load(call.args.agent_id)
    return Shown(values, _keys(values) or display.nothing(call, "Nothing is saved for that agent."))


def _agent_unset(call: Call) -> Shown:
    return _unset(call.memory.agent_unset(**options.given(call)))


def _agent_list(call: Call) -> Shown:
    agents = call.memory.agent_list(**options.given(call))
    rows = [(one["agent_id"], ", ".join(one["tasks"]), moment(one["last_updated"]), one["focus"]) for one in agents]
    return Shown(
        agents, display.table(("AGENT", "TASKS", "UPDATED", "FOCUS"), rows) or display.nothing(call, "No agents.")
    )


def _handoff(call: Call) -> Shown:
    text = call.memory.agent_handoff(**options.given(call, "context_note"))
    return Shown(text, text)


def _on_one(group: Commands, run: Callable[[Call], Shown], summary: str, example: str) -> ArgumentParser:
    """A command on one channel, task or agent. Its example starts with the kind and the command's name."""
    kind, name, _ = example.split(" ", 2)
    parser = group.add(name, run, summary, f"memkraft {example}")
    parser.add_argument(f"{kind}_id", metavar=kind.upper(), help="its exact id")
    return parser


def _add_parties(parser: ArgumentParser) -> None:
    parser.add_argument("from_agent", metavar="FROM", help="the agent that gives")
    parser.add_argument("to_agent", metavar="TO", help="the agent that receives")


def _add_channel(channel: Commands) -> None:
    example = 'channel record family mina "I am allergic to crab."'
    add = _on_one(channel, _channel_record, "store one message of a chat", example).add_argument
    add("speaker", metavar="SPEAKER", help="as the channel's members name them")
    add("text", metavar="TEXT", help="- reads standard input")
    add("--role", choices=("user", "assistant"), help="default: user")
    add("--at", metavar="TIME", help="when it was said (default: now)")
    add("--id", metavar="ID", help="the message's own; one that is known adds nothing")
    add = _on_one(
        channel, _channel_members, "show or set who reads it", "channel members family mina theo"
    ).add_argument
    add("people", nargs="*", metavar="PERSON", help="the whole new list, each as their messages name them")
    add("--nobody", action="store_true", help="empty the list")
    parser = _on_one(
        channel, _channel_save, "set keys, and keep the others", "channel save billing topic=refunds retries=3"
    )
    parser.add_argument("values", nargs="+", metavar="KEY=VALUE", help=_PAIRS)
    _on_one(channel, _channel_load, "show a channel's keys", "channel load billing")
    example = 'channel update billing decisions "Use Postgres" --mode append'
    add = _on_one(channel, _channel_update, "set one key, or add to its list or object", example).add_argument
    add("key", metavar="KEY")
    add("value", metavar="VALUE", help=f"{options.VALUES}; - reads standard input")
    add("--mode", choices=("set", "append", "merge"), help="default: set")
    _on_one(channel, _channel_unset, "remove a key", "channel unset billing topic").add_argument("key", metavar="KEY")
    add = _on_one(channel, _channel_tasks, "list a channel's tasks, newest first", "channel tasks billing").add_argument
    add("--status", help=f"{_STATUS} (default: all)")
    add("--limit", type=int, metavar="N", help="how many (default: 5)")


def _add_task(task: Commands) -> None:
    example = 'task start migrate-db "Move billing to Postgres" --channel billing --agent planner'
    add = _on_one(task, _start, "open a task", example).add_argument
    add("description", metavar="DESCRIPTION", help="- reads standard input")
    add("--channel-id", "--channel", metavar="ID", help="the channel it belongs to")
    add("--agent", metavar="ID", help="who holds it")
    add("--delegated-by", metavar="ID", help="who asked for it")
    add("--scope", help="the project it belongs to (default: its channel, or shared by all)")
    parser = _on_one(task, _update, "set a task's status", 'task update migrate-db blocked "Waiting for the backup"')
    parser.add_argument("status", metavar="STATUS", help="any text, such as in_progress or blocked")
    options.add_either(parser, "--progress-note", metavar="NOTE", help="what happened; - reads standard input")
    example = 'task delegate migrate-db planner builder "Start with the schema"'
    _add_parties(parser := _on_one(task, _delegate, "give a task to another agent", example))
    options.add_either(parser, "--context-note", metavar="NOTE", help=_NOTE)
    parser = _on_one(task, _complete, "finish a task", 'task complete migrate-db "All tables moved"')
    options.add_either(parser, "--result-summary", metavar="RESULT", help="the outcome; - reads standard input")
    _on_one(task, _history, "show a task's updates, oldest first", "task history migrate-db")
    parser = task.add("list", _task_list, "list tasks", "memkraft task list --status all")
    parser.add_argument("--status", help=f"{_STATUS} (default: active)")
    options.add_scopes(parser)
    _on_one(task, _chain, "show who has held a task", "task chain migrate-db")
    add = task.add(
        "cleanup", _cleanup, "archive old completed tasks", "memkraft task cleanup --max-age-days 7"
    ).add_argument
    add("--max-age-days", type=float, metavar="N", help="those completed at least N days ago (default: 30)")
    add("--archive", action=BooleanOptionalAction, help="tombstone them (the default), or delete them for good")


def _add_agent(agent: Commands) -> None:
    example = 'agent save builder focus="schema changes" warning="never drop the audit table"'
    parser = _on_one(agent, _agent_save, "set keys of an agent's working memory; others see its focus", example)
    parser.add_argument("values", nargs="+", metavar="KEY=VALUE", help=_PAIRS)
    _on_one(agent, _agent_load, "show an agent's working memory", "agent load builder")
    parser = _on_one(agent, _agent_unset, "remove a key", "agent unset builder focus")
    parser.add_argument("key", metavar="KEY", help=f"{HANDOFFS} clears the handoffs received")
    parser = agent.add(
        "list", _agent_list, "show each agent's focus and open tasks", "memkraft agent list --channel billing"
    )
    parser.add_argument("--channel-id", "--channel", metavar="ID", help="only who has an open task there")
    example = 'memkraft agent handoff planner builder --task migrate-db --context-note "Start with the schema"'
    _add_parties(parser := agent.add("handoff", _handoff, "pass working memory and a task to another agent", example))
    parser.add_argument("--task-id", "--task", metavar="ID", help="the task to delegate with it")
    parser.add_argument("--context-note", metavar="NOTE", help=_NOTE)
    add_inject(agent, "agent inject")


def register(commands: Commands) -> None:
    _add_channel(commands.group("channel", "keep the context of a conversation", "memkraft channel load billing"))
    _add_task(commands.group("task", "track tasks across agents and sessions", "memkraft task list"))
    _add_agent(commands.group("agent", "keep and hand off agents' working memory", "memkraft agent list"))
