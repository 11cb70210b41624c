"""`memkraft mcp`: the MCP server on standard input and output."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from memkraft import control
from memkraft.cli.hook import is_switched_off
from memkraft.cli.kit import Call, Commands, say
from memkraft.core import Rights
from memkraft.errors import MemKraftError
from memkraft.results import Json
from memkraft.talk import hooks
from memkraft.talk.messages import MODEL_RUN
from memkraft.tools import protocol, table

if TYPE_CHECKING:
    from memkraft.tools.dispatch import Outcome


def register(commands: Commands) -> None:
    examples = ("--dir ~/memory", "--read-only", "--write-scope billing --write-shared")
    add_rights(commands.add("mcp", _serve, "serve an MCP client on standard input and output", *examples))


def add_rights(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--read-only", action="store_true", help="offer no tool that writes")
    add("--read-scope", action="append", default=[], metavar="S", help="read only this scope (repeatable)")
    add("--write-scope", action="append", default=[], metavar="S", help="write only this scope (repeatable)")
    add("--write-shared", action="store_true", help="let a confined client write what all scopes share")


def rights_of(args: argparse.Namespace) -> Rights:
    return Rights.of(args.read_only, args.read_scope, args.write_scope, args.write_shared)


def serve_nothing(reason: str) -> None:
    """Serve no tool and no hook. A client would show a server that ended as failed."""
    from memkraft.tools.dispatch import Outcome

    server = protocol.Server([], lambda name, arguments: Outcome(reason, error=table.Refusal("read_only", reason)), "")
    server.hook = lambda arguments: ""
    protocol.serve(server, sys.stdin.buffer, sys.stdout.buffer)


def _serve(call: Call) -> None:
    if os.environ.get(MODEL_RUN):
        serve_nothing("The model that MemKraft runs has no tools; answer with text.")
        return
    rights = rights_of(call.args)
    if is_switched_off():
        rights = rights._replace(read_only=True)

    def in_project() -> Rights:
        """The rights, with the project in which the client has started the server, if it is in one."""
        try:
            scope = control.projects.scope_here(call.space)
        except (MemKraftError, OSError):  # the tools report what is wrong
            scope = None
        return rights._replace(home=scope and rights.nearest(scope))

    def run(name: str, arguments: Json) -> Outcome:
        # The library loads late: some clients start a server only to ask its version.
        from memkraft.tools import dispatch

        outcome = dispatch.run(name, arguments, lambda: call.memory, in_project())
        if outcome.error and outcome.error.code == "internal":
            say(f"{name} failed: {outcome.error.__cause__!r}")
        return outcome

    served = cache(lambda: hooks.served.Served(call.space, rights))

    def warm() -> None:
        """Making the hooks starts work on the index. That waits until the client has had its first answer."""
        if call.dir and os.path.isdir(call.dir):
            with suppress(MemKraftError):  # the tools report what is wrong
                served()

    def hook(arguments: Json) -> str:
        try:
            return "" if is_switched_off() else served().call(arguments)
        except Exception as error:  # whatever it is, the user's session must go on
            say(f"the hook added no context: {error}")
            return ""

    if sys.stdin.isatty():
        say("waiting for MCP messages; `memkraft setup --help` shows how to connect a client. Ctrl-C ends it.")
    server = protocol.Server(table.listing(table.offered(rights)), run, table.instructions(rights))
    server.hook = hook
    protocol.serve(server, sys.stdin.buffer, sys.stdout.buffer, answered=warm)
