"""`capture conversations`, `capture git`, `capture text` and `ingest`."""

import argparse
import json
import os
import sys
from collections import Counter
from itertools import chain

from memkraft import git, limits, transfer
from memkraft.cli import options
from memkraft.cli.display import count
from memkraft.cli.kit import Call, Commands, Failed, Shown, say
from memkraft.markdown.document import decode
from memkraft.results import Captured, Skipped
from memkraft.talk import capture
from memkraft.text import render


def register(commands: Commands) -> None:
    git_example = "memkraft capture git --scope billing"
    text_example = "memkraft capture text --scope billing < out.txt"
    talk_example = "memkraft capture conversations --since 2026-01-01 --dry-run"
    summary = "record conversations, commits, or an agent's memory blocks"
    group = commands.group("capture", summary, talk_example, git_example, text_example)
    add = group.add(
        "conversations",
        _conversations,
        "keep the conversations of coding clients, ChatGPT's and Claude.ai's exports, or lists of messages",
        talk_example,
        "memkraft capture conversations support-chat.json --scope billing",
    ).add_argument
    add("paths", metavar="PATH", nargs="*", help="transcripts, exports or folders (default: this machine's history)")
    add("--since", metavar="DATE", help="only conversations with a turn on or after that day")
    add("--scope", metavar="S", help="the scope of them all (default: each one's project)")
    add("--share", action="store_true", help="let git have them (default: they stay on this machine)")
    add("--dry-run", action="store_true", help="say what would be stored, and write nothing")
    parser = group.add(
        "git", _git, "record a repository's new commits as change memories",
        git_example, "memkraft capture git ~/code/billing --scope billing --install-hook",
    )  # fmt: skip
    parser.add_argument("repo", metavar="REPO", nargs="?", default=".", help="the repository (default: here)")
    _add_labels(parser, "the scope of the memories (default: the repository's project)")
    parser.add_argument("--watch", action="store_true", help="keep running, and record commits as they are made")
    parser.add_argument("--install-hook", action="store_true", help="have git run this after each commit and merge")
    parser = group.add(
        "text", _text, "save the <memory>...</memory> blocks in an agent's output as tentative memories",
        text_example, """memkraft capture text '<memory scope="billing" kind="decision">We use Postgres.</memory>'""",
    )  # fmt: skip
    parser.add_argument("text", metavar="FILE", nargs="?", default="-", help="a file, the text itself, or - (default)")
    _add_labels(parser, f"the scope of the blocks that name none {options.HERE}")
    parser = commands.add(
        "ingest", _ingest, "bring in mail (.eml), HTML and text as external, redacted notes",
        "memkraft ingest offer.eml terms.html --scope billing",
        "memkraft ingest - --scope billing --source https://example.com/terms < terms.html",
    )  # fmt: skip
    parser.add_argument("files", metavar="FILE", nargs="+", help="a file, or - for standard input")
    _add_labels(parser, f"the scope of the notes {options.HERE}")
    parser.add_argument("--source", metavar="TEXT", help="where it came from, such as a URL (default: the file's path)")
    parser.add_argument("--encoding", metavar="NAME", help="of files that are not UTF-8, such as cp949 or cp1252")


def _add_labels(parser: argparse.ArgumentParser, scope: str) -> None:
    parser.add_argument("--scope", metavar="S", help=scope)
    options.add_tags(parser, "tags for each of them")
    parser.set_defaults(tags=[])


def _name_skipped(skipped: list[Skipped]) -> None:
    for item in skipped:
        say(f"skipped {item['source']}: {item['reason']}")


def _finish(call: Call, result: Shown, skipped: list[Skipped]) -> None:
    """Show what was done. If anything was refused, name it and exit with 1."""
    call.show(result)
    _name_skipped(skipped)
    if skipped:
        raise Failed


def _redacted(kinds: list[str]) -> str:
    return f" Redacted: {', '.join(kinds)}." if kinds else ""


def _conversations(call: Call) -> None:
    args = call.args
    done = call.memory.capture_conversations(
        args.paths or None, scope=args.scope, since=args.since, share=args.share, dry_run=args.dry_run
    )
    scopes = Counter(episode["scope"] for episode in done["episodes"])
    lines = [f"No readable turn in {path}" for path in done["empty"]]
    for scope, number in sorted(scopes.items()):
        folders = ", ".join(done["folders"].get(scope, [])[:5])
        lines.append(render.inline(f"{scope}: {count(number, 'conversation')}{folders and f', from {folders}'}"))
    if done["paused"]:
        lines.append(f"Left out while paused: {render.inline(', '.join(done['paused']))}.")
    lines.append(
        f"{'Would capture' if args.dry_run else 'Captured'} {count(done['added'], 'new turn')} "
        f"from {count(done['transcripts'], 'transcript')}.{_redacted(done['redacted'])}"
    )
    if done["unknown_lines"]:
        lines.append(f"Skipped {count(done['unknown_lines'], 'unknown line')}.")
    if args.share:
        lines.append("With --share git gets these conversations whole, also what was captured of them before.")
    elif done["added"]:
        lines.append("They are kept under episodes/, out of git; --share lets git have them.")
    if not (args.paths or done["transcripts"] or done["skipped"] or args.since):
        lines.append("No coding client has a history on this machine; name a file or folder.")
    _finish(call, Shown(done, render.printable("\n".join(lines))), done["skipped"])
    if args.paths and done["empty"] and len(done["empty"]) == done["transcripts"]:
        say(f"no readable turn in {done['empty'][0]}; MemKraft reads {capture.transcripts.FORMATS}.")
        raise Failed


def _git(call: Call) -> None:
    args = call.args
    args.scope = options.in_project(call, folder=args.repo)["scope"]
    done = call.memory.capture_git(args.repo, scope=args.scope, tags=args.tags, install_hook=args.install_hook)
    for path in done["hooks"]:
        say(f"installed {path}")
    if not args.watch:
        _finish(call, Shown(done, _captured(done)), done["skipped"])
        return
    say(f"watching {os.path.abspath(args.repo)}; press Ctrl-C to stop")
    later = git.commits.Capture(call.space, limits.path("repo", args.repo), args.scope, args.tags).watch()
    for run in chain([done], (run for run in later if run["captured"])):
        print(json.dumps(run, ensure_ascii=False) if call.json else _captured(run), flush=True)
        _name_skipped(run["skipped"])


def _captured(done: Captured) -> str:
    return f"Captured {count(done['captured'], 'commit')}; {done['known']:,} known." + _redacted(done["redacted"])


def _text(call: Call) -> None:
    given = call.args.text
    if given == "-" or (not os.path.exists(given) and ("<" in given or " " in given)):
        text = call.text(given)
    else:
        text = decode(transfer.common.read_file(given, limits.FILE_BYTES), given).text
    done = call.memory.capture_text(text, scope=options.in_project(call)["scope"], tags=call.args.tags)
    lines = [
        f"{'Saved' if saved['created'] else 'Already there:'} {saved['id']} ({saved['status']}, {saved['scope']})."
        + _redacted(saved["redacted"])
        for saved in done["saved"]
    ]
    if done["quoted"]:
        lines.append(f"Left out {done['quoted']} inside backticks or a code fence, as examples.")
    skipped: list[Skipped] = [
        {"source": f"the malformed block at line {item['line']}", "reason": item["reason"]}
        for item in done["malformed"]
    ]
    _finish(call, Shown(done, render.printable("\n".join(lines)) or "Saved no memory blocks."), skipped)


def _ingest(call: Call) -> None:
    asked = options.in_project(call)
    asked["files"] = [sys.stdin.buffer.read(limits.INPUT_BYTES + 1) if name == "-" else name for name in asked["files"]]
    done = call.memory.ingest(**asked)
    notes = done["ingested"]
    lines = [
        f"{'Ingested' if note['created'] else 'Already there:'} {note['id']} from {note['source']}."
        + _redacted(note["redacted"])
        + (f" Attachments left out: {render.inline(', '.join(note['attachments']))}." if note["attachments"] else "")
        for note in notes
    ]
    if any(note["created"] for note in notes):
        lines.append("External text is tentative until confirmed; search finds it with --include-tentative.")
    _finish(call, Shown(done, render.printable("\n".join(lines))), done["skipped"])
