"""`episode` and `learn`."""

from memkraft import upkeep
from memkraft.cli import arguments, display, memories
from memkraft.cli.display import DIM, PLACE, count, line, moment, paint
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.facts.brief import period
from memkraft.memory import MemKraft
from memkraft.results import AddedEpisode, EpisodeSummary
from memkraft.talk import capture, learning

_BACKGROUND_SECONDS = 600


def _added(_: Call, added: AddedEpisode) -> str:
    return f"Added {count(added['added'], 'turn')}; it has {added['turns']:,}.{display.remarks(added)}"


def _read(call: Call) -> Shown:
    talk = call.memory.episode_read(call.args.episode_id, scope=call.args.scope)
    if call.args.episode_id not in (talk["episode_id"], *talk["files"]):  # the id of an exchange
        exchange = call.memory.memory_get(call.args.episode_id)
        return Shown(exchange, memories.detail(call, exchange))
    turns = [
        f"{paint(line(turn['name']), PLACE)}  {paint(moment(turn['at']), DIM)}\n"
        + display.passage("\n".join(filter(None, [turn["content"], *turn["actions"]])))
        for turn in talk["messages"]
    ]
    return Shown(talk, "\n\n".join(turns))


def _listed(call: Call, found: list[EpisodeSummary]) -> str:
    if not found:
        display.hint_on_scopes(call, call.args.scope)
        return display.nothing(call, "No episodes.")
    text = display.table(found, "episode_id", "scope", "updated_at", "turns", "title")
    further = call.memory.episode_list(scope=call.args.scope or "*", since=call.args.since, limit=len(found) + 1)
    return text if further == found else f"{text}\nThese are the newest {len(found):,}; raise --limit for more."


def _learn(call: Call) -> Shown | None:
    args = call.args
    if args.after is not None:
        model = upkeep.model.checked(args.llm, _BACKGROUND_SECONDS)
        learning.background.run_if_due(call.space, model, args.scope, args.after, _BACKGROUND_SECONDS)
        return None
    done = call.memory.learn(**arguments.given(call))
    lines = [f"Saved {saved['id']} ({saved['status']}) in {saved['file']}" for saved in done["saved"]]
    for fact in done["facts"]:
        when = period(fact) or ("" if fact["current"] else "(no longer)")
        lines.append(f"{fact['entity']}, {fact['key']}: {fact['value']} {when}")
    lines += [f"Dropped {item['text']!r}: {item['reason']}" for item in done["dropped"]]
    sent = f"about {done['sent_tokens']:,} tokens in {count(done['model_calls'], 'call')}."
    lines.append(f"Would send {sent}" if args.dry_run else f"Sent {sent}" if done["model_calls"] else "Nothing new.")
    if any(saved["status"] == "tentative" for saved in done["saved"]):
        lines.append(f"To confirm or retract what is tentative: {display.command(call, 'review')}")
    return Shown([done] if args.new else done, "\n".join(map(line, lines)))


def register(commands: Commands) -> None:
    group = commands.group("episode", "keep and read conversations")
    meanings = {
        "messages": arguments.text("a JSON list, or JSON lines, of {role, content}", capture.transcripts.message_list),
        "scope": arguments.project("the project it belongs to"),
    }
    group.method("add", _added, "store a conversation's new turns", "call-7 - --scope shop < messages.json", **meanings)
    group.method("list", _listed, "list conversations, newest first", "--since 2026-03-01")
    read = group.add("read", _read, "print a conversation", "call-7")
    read.add_argument("episode_id", metavar="EPISODE", help="the conversation's id")
    read.add_argument("--scope", help="needed only if several scopes have an episode of that id")
    examples = ("--llm claude-code", "--scope shop --dry-run")
    learn = commands.add("learn", _learn, "have your model turn talk into facts and memories", *examples)
    dry_run = "say how much would be sent, and send nothing"
    arguments.declare(learn, MemKraft.learn, "episode_id", scope="only this scope's talk", dry_run=dry_run)
    learn.add_argument("--new", action="store_true", help="all unread talk, which is the default")
    learn.add_argument("--after", metavar="ID", help="as a hook does: a scope's finished talk, within a daily limit")
