"""`project`, `scope` and `told`."""

from memkraft import control, core
from memkraft.cli import arguments, display
from memkraft.cli.kit import Call, Commands, Shown, say
from memkraft.results import UsedScope
from memkraft.talk import recall


def _brief(call: Call, block: str) -> str:
    display.hint_on_scopes(call, call.args.scope)
    if missing := display.nothing(call, "").strip():
        say(missing)
    return block


def _used(call: Call, used: UsedScope) -> str:
    folder, scope, before = used["folder"], used["scope"], used["before"]
    lines = [f"The project in {folder} has the scope {scope}, from its next conversation on."]
    if scope in control.pauses.paused_scopes(call.space):
        lines.append(f"It stays paused, as is all of {scope}. To end every pause: {display.command(call, 'resume')}")
    if before != scope:
        lines.append(f"Anything in {before} stays there; `scope rename` moves it.")
    return "\n".join(map(display.line, lines))


def _told(call: Call) -> Shown:
    if call.args.dismiss:
        core.transaction.run(call.space, recall.rules.dismiss, call.args.dismiss)
        return Shown({"dismissed": call.args.dismiss}, "No brief will quote what you said in that exchange again.")
    entries = call.memory.told(call.args.scope, limit=call.args.limit)
    shown = []
    for one in reversed(entries):
        about = f"{one['hook']} in {one['scope']}, conversation {one['conversation'] or 'with no id'}: {one['why']}"
        when = display.paint(display.moment(one["at"]), display.PLACE)
        shown.append(f"{when}  {display.line(about)}\n{display.passage(one['text'].strip())}")
    return Shown(entries, "\n\n".join(shown) or display.nothing(call, "The hooks have added nothing lately."))


def register(commands: Commands) -> None:
    add, scope = commands.group("project", "show where a project stands").method, arguments.project("the project")
    add("brief", _brief, "print the block that a new conversation starts with", "shop", in_place="scope", scope=scope)
    examples = ("--scope shop", "--dismiss t-0123456789")
    flag = commands.add("told", _told, "show what the hooks gave your agents lately, and why", *examples).add_argument
    flag("--scope", metavar="S", help="only in this project")
    flag("--limit", type=int, default=10, metavar="N", help="how many of the last additions (default: 10)")
    flag("--dismiss", metavar="ID", help="keep something that the user said out of later briefs")
    add = commands.group("scope", "list, choose and rename the projects' scopes").method
    keys = ("scope", "memories", "tentative", "notes", "episodes", "open_tasks", "updated_at")
    add("list", display.rows("No scopes.", *keys), "list the scopes, with counts")
    name, folder = "a new scope, or one that exists", "the project's folder"
    add("use", _used, "say which scope the current folder's project is", "billing", name=name, folder=folder)
    renamed = display.sentence("What {old} held is now in {new}. A client that is confined to {old} needs setup again.")
    add("rename", renamed, "rename a scope, or merge it into one that exists", "api billing-api")
