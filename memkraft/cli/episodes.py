"""`episode` and `learn`."""

from memkraft import core, limits, talk
from memkraft.cli import display, memories, options
from memkraft.cli.display import DIM, PLACE, count, line, moment, paint
from memkraft.cli.kit import Call, Commands, Shown, say
from memkraft.results import Learned
from memkraft.talk import capture


def _add(call: Call) -> Shown:
    asked = options.in_project(call, "messages")
    asked["messages"] = capture.transcripts.message_list(asked["messages"])
    added = call.memory.episode_add(**asked)
    return Shown(added, f"Added {count(added['added'], 'turn')}; it has {added['turns']:,}.{display.remarks(added)}")


def _read(call: Call) -> Shown:
    talk = call.memory.episode_read(**options.given(call))
    if call.args.episode_id not in (talk["episode_id"], *talk["files"]):  # the id of an exchange
        return memories.shown(call.memory.memory_get(call.args.episode_id))
    turns = [
        f"{paint(line(turn['name']), PLACE)}  {paint(moment(turn['at']), DIM)}\n"
        + display.passage("\n".join(filter(None, [turn["content"], *turn["actions"]])))
        for turn in talk["messages"]
    ]
    return Shown(talk, "\n\n".join(turns))


def _list(call: Call) -> Shown:
    limit = limits.whole("limit", call.args.limit)
    found = call.memory.episode_list(scope=call.args.scope or "*", since=call.args.since, limit=limit + 1)
    has_more = len(found) > limit
    del found[limit:]
    rows = [(one["episode_id"], one["scope"], moment(one["updated_at"]), one["turns"], one["title"]) for one in found]
    text = display.table(("EPISODE", "SCOPE", "UPDATED", "TURNS", "FIRST REQUEST"), rows)
    if has_more:
        text += f"\nThese are the newest {len(found):,}; raise --limit for more."
    if call.args.scope and not found:
        for hint in core.scopes.hints_on_unknown(call.space, call.args.scope):
            say(hint)
    return Shown(found, text or display.nothing(call, "No episodes."))


def _learned(call: Call, done: list[Learned]) -> str:
    lines = [f"Saved {saved['id']} (tentative) in {saved['file']}" for one in done for saved in one["saved"]]
    closing = f"To confirm or retract them: {display.command(call, 'review')}" if lines else "Nothing new."
    lines += [f"Dropped {item['text']!r}: {item['reason']}" for one in done for item in one["dropped"]]
    return "\n".join(map(line, [*lines, closing]))


def _learn(call: Call) -> Shown:
    asked = options.given(call)
    if not asked.pop("new"):
        one = call.memory.learn(**asked)
        return Shown(one, _learned(call, [one]))
    done = []
    waiting = talk.learn.unread(call.space, call.args.scope)
    for number, (file, name) in enumerate(waiting, 1):
        say(f"reading {name} ({number:,} of {len(waiting):,})")
        done.append(call.memory.learn(file, **asked))
    return Shown(done, _learned(call, done))


def register(commands: Commands) -> None:
    group = commands.group("episode", "keep and read conversations", "memkraft episode list --scope shop")
    add = group.add(
        "add", _add, "store a conversation's new turns", "memkraft episode add call-7 - --scope shop < messages.json"
    )
    read = group.add("read", _read, "print a conversation", "memkraft episode read call-7")
    learn = commands.add(
        "learn",
        _learn,
        "have your model propose memories from a conversation",
        "memkraft learn call-7 --llm claude-code",
        "memkraft learn --new --scope shop --llm claude-code",
    )
    which = learn.add_mutually_exclusive_group(required=True)
    which.add_argument("episode_id", nargs="?", metavar="EPISODE", help="the conversation's id")
    which.add_argument("--new", action="store_true", help="every conversation with turns that it has not read")
    for parser in (add, read):
        parser.add_argument("episode_id", metavar="EPISODE", help="the conversation's id")
    for parser in (read, learn):
        parser.add_argument("--scope", help="needed only if several scopes have an episode of that id")
    add.add_argument(
        "messages", metavar="MESSAGES", help="a JSON list, or JSON lines, of {role, content}; - reads standard input"
    )
    add.add_argument("--scope", help=f"the project it belongs to {options.HERE}")
    add.add_argument("--source", help="where it took place")
    learn.add_argument("--llm", required=True, metavar="MODEL", help=options.MODELS)
    learn.add_argument("--timeout", type=float, metavar="SECONDS", help="for each call of the model (default: 120)")
    parser = group.add("list", _list, "list conversations, newest first", "memkraft episode list --since 2026-03-01")
    options.add_scopes(parser)
    parser.add_argument("--since", metavar="DATE", help="only those added to on or after that day")
    parser.add_argument("--limit", type=int, default=20, metavar="N", help="how many (default: 20)")
