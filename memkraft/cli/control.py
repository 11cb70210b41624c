"""`pause`, `resume` and `forget`."""

import argparse
import sys
from collections.abc import Callable
from functools import partial

from memkraft import control
from memkraft.cli import arguments
from memkraft.cli.display import count, hint_on_scopes, line, nothing
from memkraft.cli.hook import add_gateway, local_memory
from memkraft.cli.kit import Call, Commands, Shown, say
from memkraft.errors import InvalidInputError, NotFoundError
from memkraft.memory import MemKraft, workspace
from memkraft.results import Forgot

_LISTED = 30


def _pauses(call: Call, lead: str = "") -> Shown:
    paused = control.pauses.paused_scopes(call.space)
    where = "every project" if "*" in paused else line(", ".join(paused))
    text = f"Paused for {where}: nothing is captured, and the hooks add nothing." if paused else "Nothing is paused."
    return Shown({"paused": paused}, lead + text)


def _holder_of_pauses(call: Call) -> MemKraft:
    """Open the folder in which the clients' hooks look for a pause."""
    if not call.args.url and not isinstance(call.place, str | None):
        call.args.url, call.args.token_env = call.place
    return local_memory(call)


def _pause(call: Call) -> Shown:
    memory = _holder_of_pauses(call)
    if not memory.base_dir.is_dir():  # or a pause of the wrong folder would pass for the real one
        if not (call.names_folder or call.place):
            raise NotFoundError(f"There is no memory folder at {memory.base_dir}; pass its path with --dir.")
        say(f"warning: there was no memory at {memory.base_dir}. If your clients use another, name it with --dir.")
    elif call.args.scope and not call.args.url:
        hint_on_scopes(call, call.args.scope)
    memory.pause(call.args.scope)
    return _pauses(call)


def _resume(call: Call) -> Shown:
    if not (before := control.pauses.paused_scopes(workspace(_holder_of_pauses(call)))):
        return _pauses(call, nothing(call, "There was no pause to end.") + " ")
    call.memory.resume(call.args.scope)
    has_ended = control.pauses.paused_scopes(call.space) != before
    return _pauses(call, "Resumed. " if has_ended else "Nothing changed, as that project has no pause of its own. ")


def _listing(title: str, paths: list[str]) -> list[str]:
    more = [f"and {len(paths) - _LISTED:,} more; --json lists all"] if paths[_LISTED:] else []
    return [f"{title}:", *(f"  {line(path)}" for path in paths[:_LISTED] + more)] if paths else []


def _report(done: Forgot) -> str:
    erased, changed = ("Would erase", "Would change") if done["dry_run"] else ("Erased", "Changed")
    talk = f", of {count(done['conversations'], 'conversation')}" if done["conversations"] else ""
    lines = _listing(f"{erased} {count(len(done['files']), 'file')}{talk}", done["files"])
    lines += _listing(f"{changed} {count(len(done['changed']), 'file')}", done["changed"])
    return "\n".join([*(lines or ["No file holds that."]), *_listing("Out of reach", done["out_of_reach"])])


def forgetting(call: Call, forget: Callable[..., Forgot]) -> Shown:
    """Shows what will go, and asks."""
    args, run = call.args, partial(forget, **arguments.given(call))
    if not (args.yes or args.dry_run):
        print(_report(run(dry_run=True)), file=sys.stderr if call.json else sys.stdout, flush=True)
        print("Erase this for good? It cannot be undone. [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InvalidInputError("nothing was erased; answer y, or add --yes.", code="declined")
    done = run()
    return Shown(done, _report(done))


def add_what_to_forget(parser: argparse.ArgumentParser) -> None:
    scope = "all that this project holds; with ID or --before, only within it"
    text = arguments.text("this string, wherever it stands")
    arguments.declare(parser, MemKraft.forget, "id", id="a conversation, memory or note", scope=scope, text=text)
    parser.add_argument("--yes", action="store_true", help="do not ask")


def register(commands: Commands) -> None:
    for name, run, summary, default in (
        ("pause", _pause, "stop capture, and all that the hooks add, until resume", "all projects"),
        ("resume", _resume, "end a pause; what was said in it is never captured", "every pause"),
    ):
        parser = commands.add(name, run, summary, "", "--scope billing")
        parser.add_argument("--scope", metavar="S", help=f"only this project (default: {default})")
        add_gateway(parser)
    summary = "erase a conversation, memory, note, project or string for good"
    examples = ("m-3f9a1c07be", "--before 2026-01-01 --scope billing --dry-run", "--text - --yes < secret.txt")
    add_what_to_forget(commands.add("forget", lambda call: forgetting(call, call.memory.forget), summary, *examples))
