"""`import`, `export`, `sync` and `log`: moving the folder, and its history."""

import sys

from memkraft import transfer
from memkraft.cli import arguments
from memkraft.cli.display import count, dry_run_notice, fields, remarks
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.memory import MemKraft
from memkraft.results import History, Synced
from memkraft.text import render


def register(commands: Commands) -> None:
    examples = ("CLAUDE.md --scope billing", "~/old-memory --dry-run", "memory.jsonl --scope billing")
    parser = commands.add("import", _import, "bring in a CLAUDE.md, another tool's memory, or an export", *examples)
    source = "a folder, a markdown or JSONL file, or - for standard input"
    scope = "the scope of notes with none (default: a rule file's project)"
    arguments.declare(parser, MemKraft.import_from, source=source, scope=scope)
    examples = ("> memory.jsonl", "backup.jsonl --private", "billing.jsonl --scope billing")
    parser = commands.add("export", _export, "write the memory as JSONL, one line for each file", *examples)
    arguments.declare(parser, MemKraft.export, in_place="file")
    commands.method("sync", _synced, "commit the memory folder, pull and push", "", '-m "Notes from the review"')
    commands.method("log", _history, "show a note's history from git", "Billing", "facts/billing.md --patch --limit 3")


def _import(call: Call) -> Shown:
    args = call.args
    if args.source == "-":
        done = transfer.importer.run(call.space, sys.stdin.buffer, args.scope, dry_run=args.dry_run)
    else:
        done = call.memory.import_from(args.source, scope=args.scope, dry_run=args.dry_run)
    lines = [f"Skipped {item['source']}: {item['reason']}" for item in done["skipped"]]
    lines.append(fields(done, "created", "updated", "unchanged") + dry_run_notice(call))
    if errors := [item for item in done["skipped"] if item["error"]]:
        first = errors[0]
        call.fail(f"{len(errors):,} could not be imported, the first being {first['source']}: {first['reason']}")
    return Shown(done, render.printable("\n".join(lines)) + remarks(done))


def _export(call: Call) -> Shown | None:
    scope, private = call.args.scope, call.args.private
    if call.args.file not in (None, "-"):
        done = call.memory.export(call.args.file, scope=scope, private=private)
        return Shown(done, render.printable(f"Exported {count(done['records'], 'file')} to {done['file']}."))
    if call.json:
        return Shown(call.memory.export(scope=scope, private=private), "")
    sys.stdout.writelines(transfer.export.lines(call.space, scope, private=private))
    return None


def _synced(_: Call, done: Synced) -> str:
    return fields(done, "committed", "pulled", "pushed", "remote", "branch")


def _history(_: Call, found: History) -> str:
    lines = [found["file"]]
    if found["uncommitted"] or not found["commits"]:
        lines.append("It has changes that are not committed; `memkraft sync` commits them.")
    for commit in found["commits"]:
        when = commit["date"][:16].replace("T", " ")
        lines.append(f"{commit['commit'][:8]}  {when}  {commit['change']:10}  {commit['author']}: {commit['subject']}")
        if patch := commit.get("patch"):
            lines += [render.external(patch, found["source"]) if found["trust"] else patch, ""]
    return render.printable("\n".join(lines))
