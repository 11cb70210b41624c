"""`memkraft setup`: connect a client to the memory, or disconnect it."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from memkraft import limits
from memkraft.cli import hosts
from memkraft.cli.hook import add_gateway
from memkraft.cli.kit import Call, Commands, Shown, say
from memkraft.cli.mcp import add_rights, rights_of
from memkraft.connect import edits, files, registered
from memkraft.connect.files import Change
from memkraft.connect.hosts import HOSTS
from memkraft.connect.targets import Gateway, Program, address, serves_hooks
from memkraft.core.rights import ALL
from memkraft.errors import ExternalCommandError, InvalidInputError
from memkraft.memory import MemKraft, workspace
from memkraft.store.folder import make_folders
from memkraft.talk import capture
from memkraft.talk.clients.known import CLIENTS
from memkraft.talk.clients.record import Files
from memkraft.talk.learning.background import DAILY_CALLS
from memkraft.text.render import printable
from memkraft.tools import table
from memkraft.upkeep import model

# Long enough to index a large folder for the first time, which then spares the client that wait.
_CHECK_SECONDS, _GATEWAY_SECONDS = 600, 30
CAPTURE_NOTICE = (
    "Capture stores what you and the model say, the commands it runs and the names of files it changes. It leaves "
    "out tool output, thinking, <private> text and the secrets that it recognises.\n"
)
ERRORS_NOTICE = (
    "Of a failed command it keeps one or two error lines, which never leave this machine. "
    '"capture_errors": false in .memkraft/config.json turns that off.\n'
)
_DONE = {"create": "Created", "update": "Updated", "delete": "Deleted", "keep": "Unchanged:"}


def register(commands: Commands) -> None:
    examples = ("claude-code --capture", "codex --project --write-scope billing --dry-run", "claude-code --remove")
    parser = commands.add("setup", _setup, "connect Claude Code, Codex, Gemini CLI or another client", *examples)
    add = parser.add_argument
    add("client", choices=[client.name for client in CLIENTS.values() if client.user_files] + list(HOSTS))
    add("--project", action="store_true", help="use the current folder's settings, not the user's")
    add("--capture", action="store_true", help="also keep each conversation, turn by turn, out of git")
    add("--share", action="store_true", help="with --capture: let git have the conversations")
    learning = "capture, and have each finished conversation read: by the client's own model, or by this command"
    add("--learn", nargs="?", const="", metavar="COMMAND", help=learning)
    add("--embed-url", metavar="U", help="an OpenAI-compatible embeddings server, for search by meaning")
    add("--embed-model", metavar="M", help="the model that it runs")
    add("--dry-run", action="store_true", help="show what would change, and change nothing")
    add("--remove", action="store_true", help="take out what setup added; the memory stays")
    add_gateway(parser)
    add_rights(parser)


def _files(args: argparse.Namespace) -> Files:
    client = CLIENTS[args.client]
    if (args.project and not client.project_files) or (args.url and not client.gateway_entry):
        raise InvalidInputError(f"The settings of {client.name} take neither --project nor --url; leave it out.")
    assert client.user_files, "the others are no choice"
    return client.project_files(os.getcwd()) if args.project and client.project_files else client.user_files()


def _rights_flags(args: argparse.Namespace) -> list[str]:
    flags = [flag for flag, given in (("--read-only", args.read_only), ("--write-shared", args.write_shared)) if given]
    return flags + [f"--read-scope={s}" for s in args.read_scope] + [f"--write-scope={s}" for s in args.write_scope]


def _refuse_what_cannot_work(args: argparse.Namespace) -> None:
    conflicts = {
        "With --url the token decides what is allowed; leave out the scope options.": args.url and _rights_flags(args),
        "--token-env is for a gateway; add --url, or leave it out.": args.token_env and not args.url,
        "--capture needs hooks, which claude-code, codex, gemini and opencode have.": args.capture
        and not CLIENTS[args.client].events,
        "A read-only client cannot capture; leave out one of the two.": args.capture and args.read_only,
        "--share is about captured conversations; add --capture.": args.share and not args.capture,
        "A gateway keeps conversations in your personal bank only; leave out --share.": args.share and args.url,
        "--learn runs a model on this machine, for you alone; leave out --project and --url.": args.learn
        and (args.project or args.url),
        "--embed-url and --embed-model go together; give both.": bool(args.embed_url) != bool(args.embed_model),
        "A gateway embeds with its own settings; leave out --embed-url.": args.embed_url and args.url,
        "A project's settings get committed, and would send everyone's text to --embed-url. Leave out --project, or "
        "set MEMKRAFT_EMBED_URL and MEMKRAFT_EMBED_MODEL in your own environment.": args.embed_url and args.project,
    }
    for message, applies in conflicts.items():
        if applies:
            raise InvalidInputError(message)


def _model(command: str, client: str) -> str:
    """The model for `--learn`. A malformed command is refused now, since nobody will see it fail."""
    if not command and client not in model.CLIENT_RUNS:
        raise InvalidInputError(f"{client} cannot serve as the model; name a command, as in --learn claude-code.")
    model.checked(command or client, 1)
    return command or client


def _program(args: argparse.Namespace) -> Program:
    program = Program.running()
    if args.embed_url:
        program.env["MEMKRAFT_EMBED_URL"] = address("--embed-url", args.embed_url, "http://localhost:11434/v1")
        program.env["MEMKRAFT_EMBED_MODEL"] = limits.name("--embed-model", args.embed_model)
        # With another prefix than the shell's, the client could not use the vectors that `embed` makes.
        program.env.update({name: os.environ[name] for name in edits.EMBED_PREFIXES if os.environ.get(name)})
    return program


def _target(call: Call) -> Program | Gateway:
    """What the client will talk to."""
    args = call.args
    _refuse_what_cannot_work(args)
    if args.url:
        gateway = Gateway.at(args.url, args.token_env)
        if gateway.url.startswith("http:") and not gateway.local:
            say("warning: over http the token travels unencrypted; put the gateway behind TLS.")
        return gateway
    author = f"--author={call.author or args.client}"
    server = _program(args).given("mcp", "--dir", str(call.memory.base_dir), author, *_rights_flags(args))
    if not CLIENTS[args.client].passes_python_path:
        server.env.pop("PYTHONPATH", None)  # the check must do without it too
    return server


def _hook_options(call: Call, target: Program | Gateway) -> dict[str, list[str]]:
    """For each hook that is wanted, the options that point it at the same memory, with the same rights."""
    args, rights = call.args, rights_of(call.args)
    options = [f"--agent={call.author or args.client}"]
    if isinstance(target, Gateway):
        options += ["--url", target.url, "--token-env", target.token_env]
    else:
        options += ["--dir", str(call.memory.base_dir)]
    confined = [] if ALL in rights.write else list(rights.write)
    if args.project and len(confined) == 1:  # then that is the project's scope, whatever the folder is called
        options.append(f"--scope={confined[0]}")
    reading = options + ([] if rights.reads_all else [f"--read-scope={scope}" for scope in rights.read])
    wanted = {"session-start": reading, "subagent-start": reading}
    capturing = [f"--write-scope={scope}" for scope in confined] + (["--share"] if args.share else [])
    if not args.url:
        watching = reading + (["--capture", *capturing] if args.capture else [])
        wanted["session-start"] = watching
        wanted["prompt"] = watching + (["--read-only"] if args.read_only else [])
        wanted["tool"] = reading
    if args.capture:
        wanted["stop"] = options + capturing
    for hook in ("session-start", "stop") if args.learn else ():
        wanted[hook] = [*wanted[hook], f"--learn={args.learn}"]
    return wanted


def _changes(call: Call, target: Program | Gateway | None) -> list[Change]:
    args = call.args
    client = CLIENTS[args.client]
    where = _files(args)
    changes = [edits.server(Path(where.servers), client.servers_key, target.entry(client) if target else None)]
    stale = [edits.server(Path(path), client.servers_key, None) for path in where.former_servers]
    if where.instruction:
        text = table.instructions(rights_of(args)) if target else None
        changes.append(edits.instruction(Path(where.instruction), text, hides_agents_file=where.hides_agents_file))
    if where.former_instruction:
        stale.append(edits.instruction(Path(where.former_instruction), None))
    options = _hook_options(call, target) if target else {}
    programs = {
        name: _program(args).given("hook", event.hook, *options[event.hook])
        for name, event in client.events.items()
        if event.hook in options
    }
    if where.plugin:
        hooks = {name: one._asdict() | {"timeout": client.events[name].timeout} for name, one in programs.items()}
        changes.append(edits.plugin(Path(where.plugin), client.name, hooks))
    if where.hooks:
        path = Path(where.hooks)
        is_served = isinstance(target, Program) and serves_hooks(client)
        wanted = {}
        for name, program in programs.items():
            event = client.events[name]
            hook = edits.served_hook(event) if is_served and event.fields else program.hook(client)
            wanted[name] = hook | {"timeout": event.timeout, **event.settings}
        changes.append(edits.hooks(path, files.as_planned(changes, path), wanted, client.events))
        if client.needs_permission:
            changes.append(edits.permission(path, files.as_planned(changes, path), bool(target)))
    return [change for change in stale if change.action != "keep"] + changes


def _setup(call: Call) -> Shown:
    args = call.args
    if args.client in HOSTS:
        return _outcome(args, *hosts.set_up(call))
    if args.learn is not None:
        args.capture, args.learn = True, _model(args.learn, args.client)
    former = next(registered.in_file(CLIENTS[args.client], _files(args).servers), None)
    if not (call.names_folder or args.remove or args.url):
        call.dir = registered.for_setup(former, os.getcwd() if args.project else None)
    target = None if args.remove else _target(call)
    changes = _changes(call, target)
    stops_capture = not args.capture and any(map(edits.had_capture, changes))
    if not args.dry_run:
        files.apply(changes)
        if isinstance(target, Program):
            make_folders(str(call.memory.base_dir))
        if stops_capture and isinstance(former, str):
            capture.jobs.stop_watching(workspace(MemKraft(former)))
    checked = [_check(call, target)] if target and not args.dry_run else []
    notes = _notes(call) if target else []
    if stops_capture:
        state = "would no longer be" if args.dry_run else "are no longer"
        notes.append(f"Conversations {state} captured. To go on capturing, run setup again with --capture.")
    return _outcome(args, changes, notes, checked, target.entry(CLIENTS[args.client]) if target else None)


def _outcome(
    args: argparse.Namespace, changes: list[Change], notes: list[str], checked: Sequence[str] = (), server: Any = None
) -> Shown:
    data = {
        "client": args.client,
        "dry_run": args.dry_run,
        "server": server,
        "changes": [{"what": change.what, "file": str(change.path), "action": change.action} for change in changes],
        "checked": bool(checked),
        "notes": notes,
    }
    lines = [_described(change, args.dry_run) for change in changes]
    return Shown(data, printable("\n".join([*lines, *checked, *notes])))


def _described(change: Change, dry_run: bool) -> str:
    if not dry_run or change.action == "keep":
        return f"{_DONE[change.action]} {change.path} ({change.what})"
    return "\n  ".join([f"Would {change.action} {change.path} ({change.what})", *change.preview.splitlines()])


def _check(call: Call, target: Program | Gateway) -> str:
    args = call.args
    try:
        target.call("list_memories", {"scope": "*", "limit": 1}, _GATEWAY_SECONDS if args.url else _CHECK_SECONDS)
    except ExternalCommandError as error:
        needs_install = not CLIENTS[args.client].passes_python_path and "No module named" in str(error)
        cause = " It gives no server PYTHONPATH, so MemKraft has to be installed with pip." if needs_install else ""
        raise ExternalCommandError(
            f"Registered in {Path(_files(args).servers)}, but the check failed. {error}{cause} "
            "Run setup again when that is mended, or with --remove."
        ) from None
    return f"Checked: list_memories works on {args.url or call.memory.base_dir}. Restart {args.client} to use it."


def _notes(call: Call) -> list[str]:
    """What the user has agreed to, and what is left for them to do."""
    args = call.args
    client = CLIENTS[args.client]
    notes = []
    if args.capture:
        if args.url:
            where = f"your personal bank at {args.url}"
        else:
            where = f"{call.memory.base_dir / 'episodes'}, " + ("where git sees them" if args.share else "out of git")
        notice = CAPTURE_NOTICE + ("" if args.url or args.share else ERRORS_NOTICE)
        notes.append(f"{notice}Conversations go to {where}. To stop, run setup again without --capture.")
    if args.learn:
        notes.append(
            f"Each finished conversation goes to {args.learn}, as a digest, in at most {DAILY_CALLS} calls a day. "
            "`memkraft status` shows the backlog. To stop, run setup again without --learn."
        )
    if args.embed_url:
        notes.append(f"Notes and queries are sent to {args.embed_url}. A key, if needed, goes in $MEMKRAFT_EMBED_KEY.")
    if args.url and CLIENTS[args.client].events:
        notes.append(
            "With a gateway there is no prompt or tool hook: memories come at the start, and when the agent recalls."
        )
    notes += [*(client.project_notes if args.project else ()), *client.notes]
    if client.needs_pasted_instruction and not args.project:
        notes.append("This client takes personal instructions in its settings; paste this there:")
        notes.append(table.instructions(rights_of(args)))
    return notes
