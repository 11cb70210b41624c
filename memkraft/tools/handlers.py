"""What each tool does: one method a tool, from checked arguments to the library's result and its text."""

from typing import Any

from memkraft import agents, core, facts, limits, memories
from memkraft.core import scope_map
from memkraft.core.rights import ALL
from memkraft.errors import NotFoundError, quoted
from memkraft.memory import MemKraft, confined, workspace
from memkraft.results import Fact, Json, Proposal
from memkraft.text import citing
from memkraft.text.budget import Bullet
from memkraft.text.citing import cite, label, short
from memkraft.tools import replies
from memkraft.tools.arguments import need
from memkraft.tools.table import Refusal

Result = tuple[Any, str]

_PAGE, _FACTS, _PROPOSALS, _SCOPES = 50, 50, 20, 30
_OF_A_CHAT = {"speaker", "as_of", "conversation"}
_DONE = {"confirm": "Confirmed", "demote": "Demoted", "retract": "Retracted", "restore": "Restored"}


def _some(arguments: Json, *names: str) -> Json:
    return {name: arguments[name] for name in names if name in arguments}


class Handlers:
    """`memory` is already confined to the client's rights."""

    def __init__(self, memory: MemKraft) -> None:
        self._memory = memory
        self._space = workspace(memory)

    def recall_memory(self, arguments: Json) -> Result:
        found = self._memory.memory_recall(**arguments)
        bullets = list(map(citing.bullet, found["results"]))
        heading = f"{len(bullets)} found, best first:" if bullets else "Nothing found."
        if bullets and all(hit.get("guess") for hit in found["results"]):
            heading = "Nothing has those words. The nearest guesses:"
        return found, replies.listed(heading, bullets, short(found.get("hint", ""), 600))

    def save_memory(self, arguments: Json) -> Result:
        saved = self._memory.memory_save(**arguments)
        return saved, replies.saved(saved, may_confirm=memories.saving.may_confirm(self._space))

    def list_memories(self, arguments: Json) -> Result:
        arguments["limit"] = min(arguments.get("limit", 20), _PAGE)
        page = self._memory.memory_list(**arguments)
        notes = [f'For more, pass "cursor": "{page["next_cursor"]}"'] if page["next_cursor"] else []
        if arguments["scope"] == ALL and "cursor" not in arguments and len(scopes := self._memory.scope_list()) > 1:
            notes.insert(0, f"Scopes: {', '.join(short(scope['scope'], 60) for scope in scopes[:_SCOPES])}.")
        elif not any(record["scope"] for record in page["results"]):
            notes += [short(hint, 600) for hint in core.scopes.hints_on_unknown(self._space, arguments["scope"])]
        bullets = [replies.item(record, record["text"]) for record in page["results"]]
        heading = f"{len(bullets)} of {page['total']} memories, newest first. recall_memory also finds notes and talk."
        return page, replies.listed(heading, bullets, *notes)

    def get_memory(self, arguments: Json) -> Result:
        try:
            record = self._memory.memory_get(arguments["id"])
        except NotFoundError:
            if "#" not in arguments["id"]:
                raise
            section = self._memory.note_read(arguments["id"])
            record = {**self._memory.memory_get(section["file"]), "text": section["body"].strip()}
        return record, replies.detail(record, arguments["id"], arguments.get("page", 1))

    def update_memory(self, arguments: Json) -> Result:
        action, name, memory = arguments["action"], arguments["id"], self._memory
        if action == "supersede":
            need(arguments, supersedes=["m-9876543210"])
            record = memory.memory_supersede(name, arguments["supersedes"])
            waits = " They stay in recall until it is confirmed." if record["status"] == "tentative" else ""
            return record, f"{label(record)} supersedes {', '.join(map(cite, arguments['supersedes'][:20]))}.{waits}"
        if action == "confirm":
            need(arguments, evidence="What you checked: a test run, a file, or the user's words.")
            record = memory.memory_confirm(name, **_some(arguments, "evidence", "status"))
        else:
            steps = {"demote": memory.memory_demote, "retract": memory.memory_retract, "restore": memory.memory_restore}
            record = steps[action](name)
        return record, f"{_DONE[action]} {label(record)}."

    def edit_note(self, arguments: Json) -> Result:
        action, name, memory = arguments["action"], arguments["name"], self._memory
        if action == "tier":
            need(arguments, tier="core")
            change = memory.tier_set(name, tier=arguments["tier"])
            return change, f"{cite(change['id'])} is now in {change['tier']}."
        if action == "edit":
            if "old" not in arguments:  # white space alone is text to replace too
                need(arguments, old="The exact text to replace.")
            if "text" not in arguments:
                raise Refusal("argument.missing", 'edit needs text; "" removes old.', {"text": "The new text."})
            written = memory.note_edit(name, arguments["old"], arguments["text"])
        elif action == "append":
            need(arguments, text="One more step.")
            written = memory.note_append(name, arguments["text"])
        else:
            need(arguments, text="Migrate first.", scope="my-project")
            scope = {} if arguments["scope"] == ALL else _some(arguments, "scope")
            written = memory.note_write(name, arguments["text"], **scope, **_some(arguments, "tags", "tier"))
        return written, replies.written(written)

    def add_fact(self, arguments: Json) -> Result:
        if (scope := arguments.pop("scope", ALL)) != ALL:
            self._space.rights.check_write(scope_map.followed(self._space, scope), "A fact", "scope")
        if arguments.pop("end", False):
            return self._end_fact(arguments)
        fact = self._memory.fact_add(**arguments)
        heading = f"Recorded for {short(fact['entity'])}:" if fact["added"] else "Already on record:"
        return fact, replies.listed(heading, [replies.fact(fact)], *replies.redactions(fact["redacted"]), room=2000)

    def _end_fact(self, arguments: Json) -> Result:
        entity, key = arguments["entity"], arguments["key"]
        ended = self._memory.fact_invalidate(
            entity, key, invalid_at=arguments.get("valid_to"), **_some(arguments, "value", "recorded_at")
        )
        if not ended:
            raise NotFoundError(
                f"{quoted(key)} of {quoted(entity)} does not hold {quoted(arguments['value'])} then; see get_facts."
            )
        return {"ended": ended}, "Ended. " + self.get_facts({"entity": entity, "key": key, "history": True})[1]

    def get_facts(self, arguments: Json) -> Result:
        entity = arguments["entity"]
        if arguments.get("history") and "as_of" in arguments:
            raise Refusal("argument.invalid", "history covers all times; leave out as_of.", {"as_of": None})
        found = list({fact["id"]: fact for one in self._places(arguments) for fact in _facts(one, arguments)}.values())
        shown, left = found[:_FACTS], len(found[_FACTS:])
        heading = f"Facts about {short(entity)}:" if found else f"No such facts about {short(entity)}."
        more = f"{left} more left out; name a key or a time." if left else ""
        if not found and not self._memory.fact_keys(entity):
            more = short(facts.sheets.suggestion(self._space, entity), 400)
        return {"results": shown, "left_out": left}, replies.listed(heading, list(map(replies.fact, shown)), more)

    def _places(self, arguments: Json) -> list[MemKraft]:
        """A handle on each place whose facts a call asks for."""
        rights = self._space.rights
        if rights.is_sealed or "scope" not in arguments:
            return [self._memory]
        if ALL in (scopes := limits.names("scope", arguments["scope"])):
            scopes = [ALL, *facts.sheets.scopes_with(self._space, arguments["entity"])]
        rights.scopes_to_read(scopes)
        return [confined(self._memory, rights._replace(home=scope)) for scope in scopes]

    def update_task(self, arguments: Json) -> Result:
        action, text, memory = arguments["action"], arguments.get("text", ""), self._memory
        if other := {"focus": self._focus, "handoff": self._handoff, "channel": self._channel}.get(action):
            return other(arguments)
        need(arguments, task_id="deploy-42")
        if action == "start":
            need(arguments, text="Ship the billing fix.")
            place = _some(arguments, "channel_id", "scope")
            task = memory.task_start(arguments["task_id"], text, agent=arguments.get("agent_id"), **place)
        elif action == "complete":
            task = memory.task_complete(arguments["task_id"], text)
        else:
            task = memory.task_update(arguments["task_id"], arguments.get("status", "active"), text)
        return task, replies.listed("The task is now:", [replies.task(task)], room=1000)

    def _focus(self, arguments: Json) -> Result:
        keys = dict(arguments.get("working_memory", {}))
        need(arguments, agent_id="builder", **({} if keys else {"text": "Fixing the billing export."}))
        agent = arguments["agent_id"]
        keys |= {"focus": arguments["text"]} if "text" in arguments else {}
        core.transaction.run(self._space, agents.state.save_for_task, agent, keys, arguments.get("task_id"))
        return {"agent_id": agent}, f"Saved the working memory of {cite(agent)}, just now."

    def _channel(self, arguments: Json) -> Result:
        keys = dict(arguments.get("working_memory", {}))
        keys |= {"summary": arguments["text"]} if "text" in arguments else {}
        need(arguments | {"working_memory": keys}, channel_id="billing", working_memory={"topic": "refunds"})
        self._memory.channel_save(channel := arguments["channel_id"], keys)
        return {"channel_id": channel}, f"Saved the context of channel {cite(channel)}, just now."

    def _handoff(self, arguments: Json) -> Result:
        need(arguments, agent_id="builder", to_agent="reviewer")
        sender, receiver = arguments["agent_id"], arguments["to_agent"]
        task_id = arguments.get("task_id")
        block = self._memory.agent_handoff(sender, receiver, task_id, arguments.get("text", ""))
        reading = replies.call("get_context", {"agent_id": receiver, **_some(arguments, "task_id")})
        return block, f"Handed off to {cite(receiver)}, just now. They read it with: {reading}"

    def get_context(self, arguments: Json) -> Result:
        budget, scope = min(arguments.pop("budget", 2000), replies.ROOM // 4), arguments.get("scope", ALL)
        with_tasks, task_id = arguments.pop("open_tasks", False), arguments.get("task_id")
        if isinstance(scope, str) and scope != ALL and not (task_id or arguments.keys() & _OF_A_CHAT):
            block = self._brief(scope, budget, arguments)
        else:
            need(arguments | {"action": "Without one scope, or with a task, get_context"}, agent_id="builder")
            wanted = agents.wanted.Wanted(
                None,
                task=task_id,
                scopes=self._space.rights.scopes_to_read(arguments.get("scope", [])),
                budget=budget // 4 - 1,
            )
            tasks = agents.project.open_tasks_block(self._space, wanted) if with_tasks else ""
            block = self._memory.agent_inject(**arguments, budget=budget - budget // 4 * bool(tasks))
            block += f"\n{tasks}" if tasks else ""
        return block, block.strip() or "Nothing is on record for this agent yet."

    def _brief(self, scope: str, budget: int, arguments: Json) -> str:
        wanted = agents.wanted.Wanted(
            scopes=self._space.rights.scopes_to_read([limits.name("scope", scope)]),
            budget=budget,
            agent=limits.optional_name("agent_id", arguments.get("agent_id")),
            channel=limits.optional_name("channel_id", arguments.get("channel_id")),
            query=limits.text("query", arguments.get("query", ""), limits.QUERY_CHARS, blank=True),
        )
        return agents.project.brief(self._space, scope, wanted).block.text

    def reflect_memory(self, arguments: Json) -> Result:
        limit = min(arguments.get("limit", 10), _PROPOSALS)
        found = self._memory.reflect(scope=arguments.get("scope", ALL), limit=limit)
        items = [
            Bullet(
                f"{proposal['kind']} {' '.join(map(cite, proposal['ids'][:3]))}:",
                f"{short(proposal['reason'], 400)}\nTo apply: {_remedy(proposal)}",
            )
            for proposal in found["proposals"]
        ]
        heading = f"{len(items)} proposed; nothing was changed." if items else "Nothing to propose."
        return found, replies.listed(heading, items, f"{found['left_out']} more left out." if found["left_out"] else "")


def _facts(memory: MemKraft, arguments: Json) -> list[Fact]:
    entity, key, known_at = arguments["entity"], arguments.get("key"), arguments.get("known_at")
    if arguments.get("history"):
        return memory.fact_history(entity, key, known_at=known_at)[::-1]
    # A key that has since been retracted may still have been believed at `known_at`.
    keys = [key] if key else {fact["key"] for fact in memory.fact_history(entity, known_at=known_at)}
    times = _some(arguments, "as_of", "known_at")
    return [fact for name in sorted(keys) for fact in memory.fact_values(entity, name, **times)]


def _remedy(proposal: Proposal) -> str:
    """The tool call that applies a proposal, or where no tool does, the command for a person to run."""
    action = proposal["call"]["method"].removeprefix("memory_")
    if action in _DONE:
        return replies.call("update_memory", {"action": action, **proposal["call"]["args"]})
    return f"ask the user to run: {proposal['command']}"
