"""`import`, `export`, `sync` and `log`: moving the folder, and its history."""

import sys
from collections import Counter

from memkraft import transfer
from memkraft.cli import arguments
from memkraft.cli.display import count, remarks
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.markdown import names
from memkraft.memory import MemKraft
from memkraft.results import History, Synced
from memkraft.text import render

# By a path's first folder. The only dot-folder that an import writes to is the archive.
_KINDS = {names.FACTS: "fact file", names.EPISODES: "conversation file", ".memkraft/": "tombstone"}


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


def _summary(paths: list[str]) -> str:
    kinds = Counter(_KINDS.get(path.partition("/")[0] + "/", names.kind_of(path)) for path in paths)
    return ", ".join(count(number, kind) for kind, number in sorted(kinds.items()))


def _import(call: Call) -> Shown:
    args = call.args
    if args.source == "-":
        done = transfer.importer.run(call.space, sys.stdin.buffer, args.scope, dry_run=args.dry_run)
    else:
        done = call.memory.import_from(args.source, scope=args.scope, dry_run=args.dry_run)
    create, update = ("Would import", "Would update") if args.dry_run else ("Imported", "Updated")
    lines = [f"Skipped {item['source']}: {item['reason']}" for item in done["skipped"]]
    lines.append(f"{create} {_summary(done['created']) or 'no new files'}.")
    if done["updated"]:
        lines.append(f"{update} {_summary(done['updated'])}.")
    if done["unchanged"]:
        lines.append(f"Already here: {done['unchanged']:,}.")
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
    counts = {"Committed": len(done["committed"]), "Pulled": len(done["pulled"])}
    lines = [f"{verb} {count(number, 'file')}." for verb, number in counts.items() if number]
    if done["remote"] is None:
        lines.append("There is no remote to pull from or push to; add one with `git remote add origin URL`.")
    else:
        lines.append(f"{'Pushed to' if done['pushed'] else 'Up to date with'} {done['remote']} ({done['branch']}).")
    return render.printable("\n".join(lines))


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
