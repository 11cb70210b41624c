"""`capture conversations`, `capture git`, `capture text` and `ingest`."""

import json
import sys
from collections import Counter
from itertools import chain

from memkraft import git, limits, transfer
from memkraft.cli import arguments
from memkraft.cli.display import count, dry_run_notice, fields, remarks
from memkraft.cli.kit import Call, Commands, say
from memkraft.markdown.document import decode
from memkraft.results import Captured, CapturedConversations, CapturedText, Ingestion, Skipped
from memkraft.talk import capture
from memkraft.text import render


def register(commands: Commands) -> None:
    add = commands.group("capture", "record conversations, commits, or an agent's memory blocks").method
    summary = "keep the conversations of coding clients, ChatGPT's and Claude.ai's exports, or lists of messages"
    examples = ("--since 2026-01-01 --dry-run", "support-chat.json --scope billing")
    each_own = "the scope of them all (default: each one's project)"
    add("conversations", _conversations, summary, *examples, in_place="paths", scope=each_own)
    scope = arguments.project("the scope of what is stored")
    examples = ("", "~/code/billing --scope billing --install-hook")
    parser = add("git", _commits, "record a repository's new commits", *examples, in_place="repo", scope=scope)
    parser.add_argument("--watch", action="store_true", help="keep running, and record commits as they are made")
    summary = "save the <memory>...</memory> blocks in an agent's output as tentative memories"
    text = {"help": "a file, or - (the default) for standard input", "default": "-", "read": _output}
    add("text", _blocks, summary, "--scope billing < out.txt", in_place="text", text=text, scope=scope)
    summary = "bring in mail (.eml), HTML and text as external, redacted notes"
    examples = ("offer.eml terms.html --scope billing", "- --source https://example.com/terms < terms.html")
    files = {"help": "a file, or - for standard input", "nargs": "+", "read": _files}
    commands.method("ingest", _ingested, summary, *examples, files=files, scope=scope)


def _output(_: Call, given: str) -> str:
    if given == "-":
        return arguments.text_of(given)
    return decode(transfer.common.read_file(given, limits.FILE_BYTES), given).text


def _files(_: Call, names: list[str]) -> list[str | bytes]:
    return [sys.stdin.buffer.read(limits.INPUT_BYTES + 1) if name == "-" else name for name in names]


def _name_skipped(call: Call, skipped: list[Skipped]) -> None:
    for item in skipped:
        call.fail(f"skipped {item['source']}: {item['reason']}")


def _conversations(call: Call, done: CapturedConversations) -> str:
    args = call.args
    scopes = Counter(episode["scope"] for episode in done["episodes"])
    lines = [f"No readable turn in {path}" for path in done["empty"]]
    lines += [render.inline(f"{scope}: {count(number, 'conversation')}") for scope, number in sorted(scopes.items())]
    if done["paused"]:
        lines.append(f"Left out while paused: {render.inline(', '.join(done['paused']))}.")
    lines.append(fields(done, "transcripts", "added", "unknown_lines") + remarks(done) + dry_run_notice(call))
    if args.share:
        lines.append("With --share git gets these conversations whole, also what was captured of them before.")
    elif done["added"]:
        lines.append("They are kept under episodes/, out of git; --share lets git have them.")
    _name_skipped(call, done["skipped"])
    if args.paths and done["empty"] and len(done["empty"]) == done["transcripts"]:
        call.fail(f"no readable turn in {done['empty'][0]}; MemKraft reads {capture.transcripts.FORMATS}.")
    return render.printable("\n".join(lines))


def _commits(call: Call, done: Captured) -> str:
    for path in done["hooks"]:
        say(f"installed {path}")
    if call.args.watch:
        repo = limits.path("repo", call.args.repo or ".")
        say(f"watching {repo}; press Ctrl-C to stop")
        later = git.commits.Capture(call.space, repo, call.args.scope, call.args.tags or []).watch()
        for run in chain([done], (run for run in later if run["captured"])):
            print(json.dumps(run, ensure_ascii=False) if call.json else _captured(call, run), flush=True)
    return _captured(call, done)


def _captured(call: Call, done: Captured) -> str:
    _name_skipped(call, done["skipped"])
    return f"Captured {count(done['captured'], 'commit')}; {done['known']:,} known." + remarks(done)


def _blocks(call: Call, done: CapturedText) -> str:
    lines = [
        f"{'Saved' if saved['created'] else 'Already there:'} {saved['id']} ({saved['status']}, {saved['scope']})."
        + remarks(saved)
        for saved in done["saved"]
    ]
    if done["quoted"]:
        lines.append(f"Left out {done['quoted']} inside backticks or a code fence, as examples.")
    for item in done["malformed"]:
        call.fail(f"skipped the malformed block at line {item['line']}: {item['reason']}")
    return render.printable("\n".join(lines)) or "Saved no memory blocks."


def _ingested(call: Call, done: Ingestion) -> str:
    _name_skipped(call, done["skipped"])
    notes = done["ingested"]
    lines = [
        f"{'Ingested' if note['created'] else 'Already there:'} {note['id']} from {note['source']}."
        + (f" Attachments left out: {render.inline(', '.join(note['attachments']))}." if note["attachments"] else "")
        + remarks(note)
        for note in notes
    ]
    if any(note["created"] for note in notes):
        lines.append("External text is tentative until confirmed; search finds it with --include-tentative.")
    return render.printable("\n".join(lines))
