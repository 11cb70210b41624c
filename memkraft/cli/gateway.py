"""`memkraft gateway`: set up, serve and look after a team's memory host."""

import signal
import sys
from functools import partial

from memkraft.cli import arguments, control
from memkraft.cli.display import count, fields, line, table
from memkraft.cli.kit import Call, Commands, Shown, say
from memkraft.errors import InvalidInputError
from memkraft.gateway import audit, backup, tokens
from memkraft.gateway.app import Gateway
from memkraft.gateway.home import Home
from memkraft.gateway.server import Server

_ARGUMENTS = {
    "FOLDER": "the gateway's folder, with its banks, tokens, settings and audit log",
    "ARCHIVE": "the backup's zip file",
    "BANK": "as `gateway stats` names it, such as team/platform",
}


def register(commands: Commands) -> None:
    group = commands.group("gateway", "serve memory banks to a team, over MCP and REST")
    parsers = {}
    for usage, run, summary, example in (
        ("init FOLDER", _init, "make a gateway folder", "hub"),
        ("token FOLDER", _token, "issue, list or revoke tokens; no restart is needed", "hub --identity bot --team ops"),
        ("serve FOLDER", _serve, "serve until SIGTERM or Ctrl-C", "hub --port 8765"),
        ("stats FOLDER", _stats, "summarise the audit log and the banks", "hub"),
        ("backup FOLDER ARCHIVE", _backup, "write a backup, even while serving", "hub hub.zip"),
        ("forget FOLDER BANK", _forget, "erase something in one bank for good", "hub team/ops --scope billing"),
        ("restore ARCHIVE FOLDER", _restore, "unpack a backup into a new or empty folder", "hub.zip restored"),
        ("verify ARCHIVE FOLDER", _verify, "compare a folder with a backup, item by item", "hub.zip restored"),
    ):
        name, *required = usage.split()
        parser = parsers[name] = group.add(name, run, summary, example)
        for argument in required:
            parser.add_argument(argument.lower(), metavar=argument, help=_ARGUMENTS[argument])
    control.add_what_to_forget(parsers["forget"])
    add = parsers["token"].add_mutually_exclusive_group(required=True).add_argument
    add("--identity", metavar="NAME", help="print a new token for NAME, once")
    add("--list", action="store_true", help="list the tokens by id")
    add("--revoke", metavar="ID", help="a token's id, an identity (all its tokens), or - for a token")
    add = parsers["token"].add_argument
    add("--team", help="the team whose bank the new token also reaches")
    add("--read-only", action="store_true", help="the new token cannot write")
    add("--person", action="store_true", help="it is for a person, who may confirm on the page")
    add = parsers["serve"].add_argument
    add("--host", default="127.0.0.1", metavar="H", help="the address to listen on (default: loopback)")
    add("--port", type=int, default=8765, metavar="P", help="default: 8765; 0 picks a free one")


def _init(call: Call) -> Shown:
    home = Home(call.args.folder)
    created = home.init()
    state = "is ready" if created else "was a gateway folder already"
    text = f"{home.root} {state}. Issue a token with `memkraft gateway token DIR --identity NAME`."
    return Shown({"path": home.root, "created": created}, text)


def _token(call: Call) -> Shown:
    args = call.args
    if args.identity is None and (args.team is not None or args.read_only or args.person):
        raise InvalidInputError("--team, --read-only and --person describe a new token; add --identity.", code="usage")
    home = Home.open(call.args.folder)
    if args.identity is not None:
        secret, token = tokens.issue(home, args.identity, args.team, read_only=args.read_only, person=args.person)
        return Shown({"token": secret, **token.public()}, secret)
    listed = tokens.every(home) if args.list else tokens.revoke(home, arguments.text_of(args.revoke).strip())
    records = [token.public() for token in listed]
    text = table(records, "id", "identity", "team", "read_only", "person", "created", "revoked")
    return Shown(records, text or "No tokens yet; issue one with --identity NAME.")


def _serve(call: Call) -> None:
    home, host = Home.open(call.args.folder), call.args.host.strip("[]")
    gateway = Gateway(home, host, home.settings.max_connections)
    server = Server(gateway, host, call.args.port, home.settings)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: server.stop())
    if host not in ("127.0.0.1", "::1", "localhost"):
        say("This is plain HTTP: put a TLS proxy in front, and its name under public_names in gateway.json.")
    call.show(Shown({"url": server.url}, f"Serving on {server.url} (MCP at /mcp, REST under /v1/banks/, a page at /)"))
    sys.stdout.flush()
    server.run()


def _stats(call: Call) -> Shown:
    found = audit.stats(Home.open(call.args.folder))
    parts = [fields(found["calls"] | found, *audit.OUTCOMES, "saves_stored", "memories", "unreadable_lines")]
    for title in ("banks", "identities", "operations"):
        records = [{title: name, **counts} for name, counts in found[title].items()]
        parts.append(table(records, title, *audit.OUTCOMES, "saves_stored", "memories"))
    parts.append(table(({"rule": rule, "calls": calls} for rule, calls in found["rules"].items()), "rule", "calls"))
    return Shown(found, "\n\n".join(filter(None, parts)))


def _forget(call: Call) -> Shown:
    return control.forgetting(call, partial(audit.forget, Home.open(call.args.folder), call.args.bank))


def _backup(call: Call) -> Shown:
    done = backup.create(Home.open(call.args.folder), call.args.archive)
    for path in done["skipped"]:
        say(f"warning: left out {path}, which is a link, a special file or not named in UTF-8.")
    return Shown(done, fields(done, "path", "banks", "items"))


def _restore(call: Call) -> Shown:
    done = backup.restore(call.args.archive, call.args.folder)
    return Shown(done, fields(done, "path", "banks", "items"))


def _verify(call: Call) -> Shown:
    found = backup.verify(call.args.archive, call.args.folder)
    if found["ok"]:
        return Shown(found, f"All {found['items']:,} items match.")
    lines = [f"{how}: {line(path)}" for how in ("missing", "changed", "extra") for path in found[how]]
    call.status = 1
    return Shown(found, "\n".join([*lines, f"The folder differs from the backup in {count(len(lines), 'item')}."]))
