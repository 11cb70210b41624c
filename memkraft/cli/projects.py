"""`project`, `scope` and `told`."""

from memkraft import control, core
from memkraft.cli import display, options
from memkraft.cli.display import PLACE, line, paint
from memkraft.cli.kit import Call, Commands, Shown, say
from memkraft.markdown import names
from memkraft.talk import recall


def _brief(call: Call) -> Shown:
    asked = options.in_project(call)
    block = call.memory.project_brief(**asked)
    for hint in core.scopes.hints_on_unknown(call.space, [asked["scope"]]):
        say(hint)
    if missing := display.nothing(call, "").strip():
        say(missing)
    return Shown(block, block)


def _scopes(call: Call) -> Shown:
    scopes = call.memory.scope_list()
    rows = [
        (
            one["scope"],
            one["memories"],
            one["tentative"],
            one["notes"],
            one["episodes"],
            one["open_tasks"],
            one["updated_at"][:10],
        )
        for one in scopes
    ]
    text = display.table(("SCOPE", "MEMORIES", "TENTATIVE", "NOTES", "EPISODES", "OPEN TASKS", "NEWEST"), rows)
    return Shown(scopes, text or display.nothing(call, "No scopes."))


def _use(call: Call) -> Shown:
    used = call.memory.scope_use(**options.given(call))
    folder, scope, before = used["folder"], used["scope"], used["before"]
    lines = [f"The project in {folder} has the scope {scope}, from its next conversation on."]
    if names.fold(scope) in map(names.fold, control.pauses.paused_scopes(call.space)):
        lines.append(f"It stays paused, as is all of {scope}. To end every pause: {display.command(call, 'resume')}")
    if before != scope and any(one["scope"] == before for one in call.memory.scope_list()):
        move = display.command(call, "scope", "rename", before, scope)
        lines.append(f"What {before} holds stays there. If no other project has that scope, move it: {move}")
    return Shown(used, "\n".join(map(line, lines)))


def _rename(call: Call) -> Shown:
    done = call.memory.scope_rename(**options.given(call))
    what = f"Merged {done['old']} into" if done["merged"] else f"Renamed {done['old']} to"
    lines = [
        f"{what} {done['new']}: {display.count(len(done['files']), 'file')}. Later captures follow.",
        "A client that is confined to the old name needs setup again.",
    ]
    return Shown(done, "\n".join(map(line, lines)))


def _told(call: Call) -> Shown:
    if call.args.dismiss:
        core.transaction.run(call.space, recall.rules.dismiss, call.args.dismiss)
        return Shown({"dismissed": call.args.dismiss}, "No brief will quote what you said in that exchange again.")
    entries = call.memory.told(call.args.scope, limit=call.args.limit)
    shown = []
    for one in reversed(entries):
        about = f"{one['hook']} in {one['scope']}, conversation {one['conversation'] or 'with no id'}: {one['why']}"
        shown.append(
            f"{paint(display.moment(one['at']), PLACE)}  {line(about)}\n{display.passage(one['text'].strip())}"
        )
    return Shown(entries, "\n\n".join(shown) or display.nothing(call, "The hooks have added nothing lately."))


def register(commands: Commands) -> None:
    example = "memkraft project brief shop"
    group = commands.group("project", "show where a project stands", example)
    parser = group.add("brief", _brief, "print the block that a new conversation starts with", example)
    options.add_either(parser, "--scope", metavar="SCOPE", help=f"the project {options.HERE}")
    add = parser.add_argument
    add("--agent-id", metavar="ID", help="add this agent's working memory and handoffs")
    add("--budget", type=int, metavar="TOKENS", help="a hard cap on the block's size (default: 2000)")
    examples = ("memkraft told --scope shop", "memkraft told --dismiss t-0123456789")
    add = commands.add("told", _told, "show what the hooks gave your agents lately, and why", *examples).add_argument
    add("--scope", metavar="S", help="only in this project")
    add("--limit", type=int, default=10, metavar="N", help="how many of the last additions (default: 10)")
    add("--dismiss", metavar="ID", help="keep something that the user said out of later briefs")
    example = "memkraft scope list"
    group = commands.group("scope", "list, choose and rename the projects' scopes", example)
    group.add("list", _scopes, "list the scopes, with counts", example)
    parser = group.add("use", _use, "say which scope the current folder's project is", "memkraft scope use billing")
    parser.add_argument("name", metavar="NAME", help="a new scope, or one that exists")
    parser.add_argument("--folder", help="the project's folder (default: the current one)")
    parser = group.add("rename", _rename, "rename a scope, or merge two", "memkraft scope rename api billing-api")
    parser.add_argument("old", metavar="OLD", help="its name now")
    parser.add_argument("new", metavar="NEW", help="its new name; if that exists, the two are merged")
