"""`import`, `export`, `sync` and `log`: moving the folder, and its history."""

import sys
from collections import Counter

from memkraft import transfer
from memkraft.cli import options
from memkraft.cli.display import count
from memkraft.cli.kit import Call, Commands, Failed, Shown, say
from memkraft.markdown import names
from memkraft.text import render

# By a path's first folder. The only dot-folder that an import writes to is the archive.
_KINDS = {names.FACTS: "fact file", names.EPISODES: "conversation file", ".memkraft/": "tombstone"}


def register(commands: Commands) -> None:
    parser = commands.add(
        "import",
        _import,
        "bring in a CLAUDE.md, Claude Code's auto-memory, an old folder, the MCP memory server's JSONL, or an export",
        "memkraft import CLAUDE.md --scope billing",
        "memkraft --dir ~/memory import ~/old-memory --dry-run",
        "memkraft import memory.jsonl --scope billing",
    )
    parser.add_argument("source", metavar="SOURCE", help="a folder, a markdown or JSONL file, or - for standard input")
    parser.add_argument("--dry-run", action="store_true", help="say what would happen, and write nothing")
    parser.add_argument("--scope", metavar="S", help="the scope of notes with none (default: a rule file's project)")
    parser = commands.add(
        "export",
        _export,
        "write the memory as JSONL, one line for each file",
        "memkraft export > memory.jsonl",
        "memkraft export backup.jsonl --private",
        "memkraft export billing.jsonl --scope billing",
    )
    parser.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help="where to write (default: standard output)"
    )
    parser.add_argument("--scope", metavar="S", help="leave out the notes and memories of other scopes")
    parser.add_argument("--private", action="store_true", help="add the conversations and notes that stay out of git")
    parser = commands.add(
        "sync", _sync, "commit the memory folder, pull and push",
        "memkraft sync", 'memkraft sync -m "Notes from the billing review"',
    )  # fmt: skip
    parser.add_argument("-m", "--message", metavar="TEXT", help="the commit message, or - for standard input")
    parser = commands.add(
        "log", _log, "show a note's history from git",
        "memkraft log Billing", "memkraft log facts/billing.md --patch --limit 3",
    )  # fmt: skip
    parser.add_argument("id", metavar="ID", help="a note's name or path, or any id that search gives")
    parser.add_argument("-p", "--patch", action="store_true", help="show the lines that each commit changed")
    parser.add_argument("--limit", type=int, metavar="N", help="only the last N commits")


def _summary(paths: list[str]) -> str:
    kinds = Counter(_KINDS.get(path.partition("/")[0] + "/", names.kind_of(path)) for path in paths)
    return ", ".join(count(number, kind) for kind, number in sorted(kinds.items()))


def _import(call: Call) -> None:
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
    if done["redacted"]:
        lines.append(f"Redacted: {', '.join(done['redacted'])}.")
    call.show(Shown(done, render.printable("\n".join(lines))))
    if errors := [item for item in done["skipped"] if item["error"]]:
        first = errors[0]
        say(f"{len(errors):,} could not be imported, the first being {first['source']}: {first['reason']}")
        raise Failed


def _export(call: Call) -> Shown | None:
    scope, private = call.args.scope, call.args.private
    if call.args.file != "-":
        done = call.memory.export(call.args.file, scope=scope, private=private)
        return Shown(done, render.printable(f"Exported {count(done['records'], 'file')} to {done['file']}."))
    if call.json:
        return Shown(call.memory.export(scope=scope, private=private), "")
    sys.stdout.writelines(transfer.export.lines(call.space, scope, private=private))
    return None


def _sync(call: Call) -> Shown:
    done = call.memory.sync(**options.given(call, "message"))
    counts = {"Committed": len(done["committed"]), "Pulled": len(done["pulled"])}
    lines = [f"{verb} {count(number, 'file')}." for verb, number in counts.items() if number]
    if done["remote"] is None:
        lines.append("There is no remote to pull from or push to; add one with `git remote add origin URL`.")
    else:
        lines.append(f"{'Pushed to' if done['pushed'] else 'Up to date with'} {done['remote']} ({done['branch']}).")
    return Shown(done, render.printable("\n".join(lines)))


def _log(call: Call) -> Shown:
    found = call.memory.log(**options.given(call))
    lines = [found["file"]]
    if found["uncommitted"] or not found["commits"]:
        lines.append("It has changes that are not committed; `memkraft sync` commits them.")
    for commit in found["commits"]:
        when = commit["date"][:16].replace("T", " ")
        lines.append(f"{commit['commit'][:8]}  {when}  {commit['change']:10}  {commit['author']}: {commit['subject']}")
        if patch := commit.get("patch"):
            lines += [render.external(patch, found["source"]) if found["trust"] else patch, ""]
    return Shown(found, render.printable("\n".join(lines)))
