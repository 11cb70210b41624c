"""`init`, `note` and `brief`."""

from memkraft import core
from memkraft.cli import arguments, display
from memkraft.cli.display import line
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.errors import InvalidInputError
from memkraft.results import Note, Renamed, Written
from memkraft.text import render


def _written(_: Call, result: Written) -> str:
    return f"{'Created' if result['created'] else 'Changed'} {line(result['file'])}{display.remarks(result)}"


def _write(call: Call) -> Shown:
    args = call.args
    properties = arguments.mapping(args.property)
    if "overwrite" in properties:
        raise InvalidInputError("--property cannot set 'overwrite'; put it in frontmatter at the top of the body.")
    properties |= {name: value for name in ("tier", "scope", "tags") if (value := getattr(args, name)) is not None}
    result = call.memory.note_write(args.name, arguments.text_of(args.body), overwrite=args.overwrite, **properties)
    return Shown(result, _written(call, result))


def _note(call: Call, note: Note) -> str:
    # The file itself, as only it has the frontmatter's comments and the line numbers that search cites.
    whole = core.gate.readable_text(call.space, note["file"])
    text = whole if whole and whole.endswith(note["body"]) and "#" not in call.args.name else note["body"]
    safe = render.external(text, note["source"]) if note["trust"] == "external" else render.printable(text)
    return display.bare(call, [safe] if safe.strip() else [], f"{note['file']} is empty.")


def _renamed(_: Call, result: Renamed) -> str:
    lines = [f"Renamed {result['old_file']} to {result['file']}"]
    lines += [f"Rewrote links in {file}" for file in result["rewritten"]]
    return "\n".join(map(line, lines))


def _add_write(note: Commands) -> None:
    examples = ('Billing "Invoices go out on the 1st." --tier core', "ops/Deploy - --property owner=ops < deploy.md")
    add = note.add("write", _write, "create a note", *examples).add_argument
    add("name", metavar="NAME", help="a / makes folders")
    add("body", metavar="BODY", help="markdown; - reads standard input")
    add("--overwrite", action="store_true", help="replace the body of an existing note")
    add("--tier", help="core, recall or archival")
    add("--scope", help="the project it belongs to")
    add("--tags", "--tag", **arguments.commas("its tags"))
    add("--property", action="append", default=[], metavar="KEY=VALUE", help=f"any other, as {arguments.VALUES}")


def register(commands: Commands) -> None:
    commands.method("init", lambda _, folder: f"Ready: {line(folder)}", "write the settings file and git's merge rules")
    commands.method("brief", display.as_it_is, "show an entity's note, current facts and backlinks", "Billing")
    _add_write(note := commands.group("note", "write, edit, read, list and rename notes"))
    add = note.method
    add("append", _written, "add text to a note", 'Billing "Retries stop after three days."')
    old, new = "text that the note holds exactly once", arguments.text("what takes its place")
    add("edit", _written, "replace one exact stretch of a note", 'Billing "three days" "five days"', old=old, new=new)
    add("read", _note, "print a note, or with NAME#HEADING one section", "Billing")
    notes = display.rows("No notes.", "tier", "status", "scope", "trust", "updated_at", "file")
    add("list", notes, "list notes and memories", "--folder ops --tier core")
    new_name = "without a /, the note stays in its folder"
    add("rename", _renamed, "rename a note and rewrite the links to it", "Billing finance/Invoicing", new=new_name)
