"""`memkraft gateway`: set up, serve and look after a team's memory host."""

from __future__ import annotations

import signal
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from memkraft.cli import control
from memkraft.cli.display import count, line, moment, table
from memkraft.cli.kit import Call, Commands, Failed, Shown, say

if TYPE_CHECKING:
    from memkraft.gateway.home import Home


def register(commands: Commands) -> None:
    group = commands.group(
        "gateway",
        "serve memory banks to a team, over MCP and REST",
        "memkraft gateway init hub",
        "memkraft gateway token hub --identity ops-bot --team platform",
        "memkraft gateway serve hub",
    )
    _register_access(group)
    _register_upkeep(group)


def _register_access(group: Commands) -> None:
    parser = group.add("init", _init, "make a gateway folder", "memkraft gateway init hub")
    parser.add_argument("folder", metavar="DIR", help="where the banks, tokens and audit log will be kept")
    parser = group.add(
        "token",
        _token,
        "issue, list or revoke tokens; no restart is needed",
        "memkraft gateway token hub --identity ops-bot --team platform",
        "memkraft gateway token hub --list",
        "memkraft gateway token hub --revoke t-1a2b3c4d",
    )
    parser.add_argument("folder", metavar="DIR", help="the gateway folder")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--identity", metavar="NAME", help="print a new token for NAME, once")
    action.add_argument("--list", action="store_true", help="list the tokens by id")
    action.add_argument("--revoke", metavar="ID", help="a token's id, an identity (all its tokens), or - for a token")
    parser.add_argument("--team", help="the team whose bank the new token also reaches")
    parser.add_argument("--read-only", action="store_true", help="the new token cannot write")
    parser.add_argument("--person", action="store_true", help="it is for a person, who may confirm on the page")
    parser = group.add("serve", _serve, "serve until SIGTERM or Ctrl-C", "memkraft gateway serve hub --port 8765")
    parser.add_argument("folder", metavar="DIR", help="the gateway folder; its gateway.json holds the limits")
    parser.add_argument("--host", default="127.0.0.1", metavar="H", help="the address to listen on (default: loopback)")
    parser.add_argument("--port", type=int, default=8765, metavar="P", help="default: 8765; 0 picks a free one")


def _register_upkeep(group: Commands) -> None:
    parser = group.add("stats", _stats, "summarise the audit log and the banks", "memkraft gateway stats hub")
    parser.add_argument("folder", metavar="DIR", help="the gateway folder")
    parser = group.add("backup", _backup, "write a backup, even while serving", "memkraft gateway backup hub hub.zip")
    parser.add_argument("folder", metavar="DIR", help="the gateway folder")
    parser.add_argument("archive", metavar="BACKUP", help="the zip file to write")
    example = "memkraft gateway forget hub team/platform --scope billing"
    parser = group.add("forget", _forget, "erase something in one bank for good, even while serving", example)
    parser.add_argument("folder", metavar="DIR", help="the gateway folder")
    parser.add_argument("bank", metavar="BANK", help="as `gateway stats` names it, such as team/platform")
    control.add_what_to_forget(parser)
    for name, run, summary, target in (
        ("restore", _restore, "unpack a backup into a new folder", "a new or empty folder"),
        ("verify", _verify, "compare a folder with a backup, item by item", "a restored or live gateway folder"),
    ):
        parser = group.add(name, run, summary, f"memkraft gateway {name} hub.zip restored")
        parser.add_argument("archive", metavar="BACKUP", help="a file that `backup` wrote")
        parser.add_argument("folder", metavar="DIR", help=target)


def _home(call: Call) -> Home:
    from memkraft.gateway.home import Home

    return Home.open(call.args.folder)


def _init(call: Call) -> Shown:
    from memkraft.gateway.home import Home

    home = Home(call.args.folder)
    created = home.init()
    state = "is ready" if created else "was a gateway folder already"
    text = f"{home.root} {state}. Issue a token with `memkraft gateway token DIR --identity NAME`."
    return Shown({"path": home.root, "created": created}, text)


def _token(call: Call) -> Shown:
    from memkraft.gateway import tokens

    args = call.args
    if args.identity is None and (args.team is not None or args.read_only or args.person):
        say("--team, --read-only and --person describe a new token; use them with --identity.")
        raise Failed(2)
    home = _home(call)
    if args.identity is not None:
        secret, token = tokens.issue(home, args.identity, args.team, read_only=args.read_only, person=args.person)
        return Shown({"token": secret, **token.public()}, secret)
    listed = tokens.every(home) if args.list else tokens.revoke(home, call.text(args.revoke).strip())
    rows: list[list[object]] = []
    for token in listed:
        access = "revoked" if token.revoked else "read-only" if token.read_only else "read-write"
        access += ", person" if token.person else ""
        rows.append([token.id, token.identity, token.team, access, moment(token.created)])
    text = (
        table(["id", "identity", "team", "access", "created"], rows) or "No tokens yet; issue one with --identity NAME."
    )
    return Shown([token.public() for token in listed], text)


def _serve(call: Call) -> None:
    from memkraft.gateway.app import Gateway
    from memkraft.gateway.server import Server

    home, host = _home(call), call.args.host.strip("[]")
    gateway = Gateway(home, host, home.settings.max_connections)
    server = Server(gateway, host, call.args.port, home.settings)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: server.stop())
    if host not in ("127.0.0.1", "::1", "localhost"):
        say("This is plain HTTP: put a TLS proxy in front, and its name under public_names in gateway.json.")
    call.show(Shown({"url": server.url}, f"Serving on {server.url} (MCP at /mcp, REST under /v1/banks/, a page at /)"))
    sys.stdout.flush()
    server.run()


def _counts(title: str, group: dict[str, dict[str, int]]) -> str:
    columns = [key.replace("_", " ") for key in next(iter(group.values()), {})]
    return table([title, *columns], ([name, *counts.values()] for name, counts in group.items()))


def _stats(call: Call) -> Shown:
    from memkraft.gateway import audit

    found = audit.stats(_home(call))
    calls = ", ".join(f"{number:,} {outcome}" for outcome, number in found["calls"].items())
    parts = [
        f"Calls: {calls}.\nMemories: {found['saves_stored']:,} stored by those calls, {found['memories']:,} held now.",
        _counts("bank", found["banks"]),
        _counts("identity", found["identities"]),
        _counts("operation", found["operations"]),
        _counts("rule", {rule: {"calls": number} for rule, number in found["rules"].items()}),
        f"Lines of the log that cannot be read: {found['unreadable_lines']:,}." if found["unreadable_lines"] else "",
    ]
    return Shown(found, "\n\n".join(filter(None, parts)))


def _forget(call: Call) -> Shown:
    from memkraft.gateway import audit

    return control.forgetting(call, partial(audit.forget, _home(call), call.args.bank))


def _copied(verb: str, done: dict[str, Any]) -> Shown:
    return Shown(
        done, f"{verb} {count(done['items'], 'item')} of {count(len(done['banks']), 'bank')} to {done['path']}."
    )


def _backup(call: Call) -> Shown:
    from memkraft.gateway import backup

    done = backup.create(_home(call), call.args.archive)
    for path in done["skipped"]:
        say(f"warning: left out {path}, which is a link, a special file or not named in UTF-8.")
    return _copied("Backed up", done)


def _restore(call: Call) -> Shown:
    from memkraft.gateway import backup

    return _copied("Restored", backup.restore(call.args.archive, call.args.folder))


def _verify(call: Call) -> Shown:
    from memkraft.gateway import backup

    found = backup.verify(call.args.archive, call.args.folder)
    if found["ok"]:
        return Shown(found, f"All {found['items']:,} items match.")
    lines = [f"{how}: {line(path)}" for how in ("missing", "changed", "extra") for path in found[how]]
    call.show(Shown(found, "\n".join([*lines, f"The folder differs from the backup in {count(len(lines), 'item')}."])))
    raise Failed
