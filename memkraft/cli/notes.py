"""`init`, `note` and `brief`."""

from memkraft import core
from memkraft.cli import display, options
from memkraft.cli.display import line
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.errors import InvalidInputError
from memkraft.results import Written
from memkraft.text import render


def _init(call: Call) -> Shown:
    folder = call.memory.init()
    return Shown(folder, f"Ready: {line(folder)}")


def _written(verb: str, result: Written) -> Shown:
    return Shown(result, f"{verb} {line(result['file'])}{display.remarks(result)}")


def _write(call: Call) -> Shown:
    asked = options.given(call, "body")
    properties = options.mapping(call, asked.pop("property", []))
    if "overwrite" in properties:
        raise InvalidInputError("--property cannot set 'overwrite'; put it in frontmatter at the top of the body.")
    result = call.memory.note_write(asked.pop("name"), asked.pop("body"), **properties | asked)
    return _written("Created" if result["created"] else "Overwrote", result)


def _append(call: Call) -> Shown:
    return _written("Appended to", call.memory.note_append(**options.given(call, "text")))


def _edit(call: Call) -> Shown:
    return _written("Edited", call.memory.note_edit(**options.given(call, "new")))


def _read(call: Call) -> Shown:
    note = call.memory.note_read(call.args.name)
    # The file itself, as only it has the frontmatter's comments and the line numbers that search cites.
    whole = core.gate.readable_text(call.space, note["file"])
    text = whole if whole and whole.endswith(note["body"]) and "#" not in call.args.name else note["body"]
    safe = render.external(text, note["source"]) if note["trust"] == "external" else render.printable(text)
    return display.bare(call, note, [safe] if safe.strip() else [], f"{note['file']} is empty.")


def _list(call: Call) -> Shown:
    notes = call.memory.note_list(**options.given(call))
    rows = [
        (note["tier"], note["status"], note["scope"], note["trust"], display.moment(note["updated_at"]), note["file"])
        for note in notes
    ]
    text = display.table(("TIER", "STATUS", "SCOPE", "TRUST", "UPDATED", "FILE"), rows)
    return Shown(notes, text or display.nothing(call, "No notes."))


def _rename(call: Call) -> Shown:
    result = call.memory.note_rename(**options.given(call))
    lines = [f"Renamed {result['old_file']} to {result['file']}"]
    lines += [f"Rewrote links in {file}" for file in result["rewritten"]]
    return Shown(result, "\n".join(map(line, lines)))


def _brief(call: Call) -> Shown:
    text = call.memory.brief(call.args.name)
    return Shown(text, text)


def _add_write(note: Commands) -> None:
    parser = note.add(
        "write",
        _write,
        "create a note",
        'memkraft note write Billing "Invoices go out on the 1st. See [[Refunds]]." --tier core',
        "memkraft note write ops/Deploy - --tags ops,release --property owner=platform < deploy.md",
    )
    add = parser.add_argument
    add("name", metavar="NAME", help="a / makes folders")
    add("body", metavar="BODY", help="markdown; - reads standard input")
    add("--overwrite", action="store_true", help="replace the body of an existing note")
    add("--tier", help="core, recall or archival")
    add("--scope", help="the project it belongs to")
    options.add_tags(parser, "its tags")
    add("--property", action="append", metavar="KEY=VALUE", help=f"any other property, as {options.VALUES}; repeatable")


def register(commands: Commands) -> None:
    commands.add("init", _init, "write the settings file and git's merge rules (optional)", "memkraft --dir vault init")

    note = commands.group("note", "write, edit, read, list and rename notes", "memkraft note read Billing")
    _add_write(note)
    add = note.add(
        "append", _append, "add text to a note", 'memkraft note append Billing "Retries stop after three days."'
    ).add_argument
    add("name", metavar="NAME", help=options.ID)
    add("text", metavar="TEXT", help="markdown; - reads standard input")
    example = 'memkraft note edit Billing "three days" "five days"'
    add = note.add("edit", _edit, "replace one exact stretch of a note", example).add_argument
    add("name", metavar="NAME", help=options.ID)
    add("old", metavar="OLD", help="text that the note holds exactly once")
    add("new", metavar="NEW", help="what takes its place; - reads standard input")
    parser = note.add("read", _read, "print a note, or with NAME#HEADING one section", "memkraft note read Billing")
    parser.add_argument("name", metavar="NAME", help=options.ID)
    options.add_filters(
        note.add("list", _list, "list notes and memories", "memkraft note list --folder ops --tier core")
    )
    add = note.add(
        "rename", _rename, "rename a note and rewrite the links to it", "memkraft note rename Billing finance/Invoicing"
    ).add_argument
    add("old", metavar="OLD", help=options.ID)
    add("new", metavar="NEW", help="without a /, the note stays in its folder")

    parser = commands.add(
        "brief", _brief, "show an entity's note, current facts and backlinks", "memkraft brief Billing"
    )
    parser.add_argument("name", metavar="NAME", help=options.ID)
