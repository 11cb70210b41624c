"""`episode` and `learn`."""

from memkraft import talk
from memkraft.cli import arguments, display, memories
from memkraft.cli.display import DIM, PLACE, count, line, moment, paint
from memkraft.cli.kit import Call, Commands, Shown, say
from memkraft.results import AddedEpisode, EpisodeSummary, Learned
from memkraft.talk import capture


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


def _learned(call: Call, done: list[Learned]) -> str:
    lines = [f"Saved {saved['id']} (tentative) in {saved['file']}" for one in done for saved in one["saved"]]
    closing = f"To confirm or retract them: {display.command(call, 'review')}" if lines else "Nothing new."
    lines += [f"Dropped {item['text']!r}: {item['reason']}" for one in done for item in one["dropped"]]
    return "\n".join(map(line, [*lines, closing]))


def _learn(call: Call) -> Shown:
    asked = {"llm": call.args.llm, "scope": call.args.scope, "timeout": call.args.timeout}
    if not call.args.new:
        one = call.memory.learn(call.args.episode_id, **asked)
        return Shown(one, _learned(call, [one]))
    done = []
    waiting = talk.learn.unread(call.space, call.args.scope)
    for number, (file, name) in enumerate(waiting, 1):
        say(f"reading {name} ({number:,} of {len(waiting):,})")
        done.append(call.memory.learn(file, **asked))
    return Shown(done, _learned(call, done))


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
    examples = ("call-7 --llm claude-code", "--new --scope shop --llm claude-code")
    learn = commands.add("learn", _learn, "have your model propose memories from a conversation", *examples)
    which = learn.add_mutually_exclusive_group(required=True)
    which.add_argument("episode_id", nargs="?", metavar="EPISODE", help="the conversation's id")
    which.add_argument("--new", action="store_true", help="every conversation with turns that it has not read")
    for parser in (read, learn):
        parser.add_argument("--scope", help="needed only if several scopes have an episode of that id")
    learn.add_argument("--llm", required=True, metavar="MODEL", help=arguments.MODELS)
    learn.add_argument("--timeout", default=120, **arguments.number("seconds for each call (default: 120)", float))
