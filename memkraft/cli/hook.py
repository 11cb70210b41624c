"""`memkraft hook`: gives a coding client context, and keeps its conversations. It always exits 0."""

from __future__ import annotations

import argparse
import json
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from memkraft.cli.kit import Call, Commands, say
from memkraft.markdown import names
from memkraft.talk import hooks, messages

if TYPE_CHECKING:
    from memkraft.connect.targets import Gateway
    from memkraft.memory import MemKraft

_INPUT_BYTES = 16 * 1024 * 1024


def register(commands: Commands) -> None:
    examples = ("session-start < event.json", "prompt --scope billing < event.json")
    parser = commands.add("hook", _hook, "give a coding client context, or capture its conversation", *examples)
    add = parser.add_argument
    events = ("session-start", "subagent-start", "prompt", "tool", "stop")
    add("event", choices=events, help="session-start also covers resuming and compaction; stop captures")
    add("--agent", default="claude-code", metavar="ID", help="the main agent's id (default: claude-code)")
    add("--scope", metavar="S", help="the project (default: that of the folder in which the conversation started)")
    add("--read-scope", action="append", default=[], metavar="S", help="show only this scope (repeatable)")
    add("--write-scope", action="append", default=[], metavar="S", help="capture only this scope (repeatable)")
    add("--capture", action="store_true", help="with session-start and prompt: keep a turn that is interrupted")
    add("--learn", default="", metavar="MODEL", help="with session-start and stop: have finished talk read")
    add("--read-only", action="store_true", help="never remind the model to save")
    add("--share", action="store_true", help="let git have what is captured")
    add_gateway(parser)


def add_gateway(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", help="use the team gateway at this address, not a folder")
    parser.add_argument("--token-env", metavar="NAME", help="the variable with its token (default: MEMKRAFT_TOKEN)")


def _hook(call: Call) -> None:
    args = call.args
    try:
        payload = read_payload()
        if os.environ.get(messages.MODEL_RUN):  # the client is running as the model of `ask` or `learn`
            return
        settings = hooks.events.Settings(
            args.agent,
            args.scope,
            tuple(args.read_scope),
            tuple(args.write_scope),
            share=args.share,
            capture=args.capture,
            learn=args.learn,
            read_only=args.read_only,
            gateway=_gateway(args) if args.url else None,
            is_off=is_switched_off(),
            project_folder=os.environ.get("CLAUDE_PROJECT_DIR", ""),
        )
        local_memory(call)
        if output := hooks.events.run(call.space, args.event, payload, settings):
            print(output)
    except Exception as error:  # whatever it is, the user's session must go on
        say(f"the hook {'is behind with this conversation' if args.event == 'stop' else 'added no context'}: {error}")


def is_switched_off() -> bool:
    return os.environ.get("MEMKRAFT_OFF", "").strip().lower() not in ("", "0", "false", "no")


def read_payload() -> dict[str, Any]:
    """Read what the client sent. It only refines the context, so bad input counts as none."""
    given = None
    with suppress(ValueError, RecursionError):
        given = None if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read(_INPUT_BYTES))
    return given if isinstance(given, dict) else {}


def _gateway(args: argparse.Namespace) -> Gateway:
    from memkraft.connect.targets import Gateway  # slow to load

    return Gateway.at(args.url, args.token_env)


def local_memory(call: Call) -> MemKraft:
    """Open the memory folder. With a gateway, one in the user's cache has the bookmarks and the pauses."""
    if call.args.url:
        cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        home = os.path.expanduser(os.environ.get("MEMKRAFT_CACHE_DIR") or os.path.join(cache, "memkraft"))
        call.dir = os.path.join(home, "gateway-" + names.digest(" ".join(_gateway(call.args))))
        os.makedirs(call.dir, exist_ok=True)
    return call.memory
