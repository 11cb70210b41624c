"""Finds the command, runs it, and turns errors into messages and exit codes.

A command lives in a module of this package that has `register(commands)`. Only the module of the
command that was asked for is imported, which keeps hooks and the MCP server quick to start.
"""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from memkraft import __version__
from memkraft.cli.kit import HELP_LAYOUT, Call, Commands, Failed, add_shared_options, say
from memkraft.errors import MemKraftError, MemKraftWarning

# Each module with its commands, in the order that --help lists them.
MODULES = {
    "demo": ("demo",),
    "notes": ("init", "note", "brief"),
    "search": ("search", "inject", "embed"),
    "facts": ("fact", "entity"),
    "memories": ("save", "recall", "memory", "review"),
    "projects": ("project", "scope", "told"),
    "control": ("pause", "resume", "forget"),
    "episodes": ("episode", "learn"),
    "tiers": ("tier", "working-set", "decay"),
    "links": ("link",),
    "context": ("channel", "task", "agent"),
    "upkeep": ("doctor", "reflect", "ask"),
    "view": ("view", "status"),
    "mcp": ("mcp",),
    "setup": ("setup",),
    "hook": ("hook",),
    "gateway": ("gateway",),
    "capture": ("capture", "ingest"),
    "transfer": ("import", "export", "sync", "log"),
}
_EXAMPLES = """examples:
  memkraft demo
  memkraft fact add Billing db Postgres --valid-from 2026-03-01
  memkraft --dir ~/vault search "billing database"
  memkraft COMMAND --help"""


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """The whole parser, or one that knows just the module of the command `only`."""
    parser = argparse.ArgumentParser(
        prog="memkraft",
        description="Memory for AI agents, kept as a folder of markdown.",
        epilog=_EXAMPLES,
        formatter_class=HELP_LAYOUT,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"memkraft {__version__}")
    add_shared_options(parser)
    commands = Commands(parser)
    for module in [name for name, own in MODULES.items() if only in own] or MODULES:
        importlib.import_module(f"memkraft.cli.{module}").register(commands)
    return parser


def _command_word(argv: Sequence[str]) -> str | None:
    pairs = zip(["", *argv], argv, strict=False)
    return next((word for before, word in pairs if word[:1] != "-" and before not in ("--dir", "--author")), None)


def _leave_at_once() -> None:
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(0)


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 on success, 1 for a refusal or a failed check, 2 for usage."""
    is_whole_process = argv is None
    argv = sys.argv[1:] if argv is None else list(argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    word = _command_word(argv)
    if is_whole_process and word == "hook":
        # A hook lives for a moment, of which looking for garbage and taking the interpreter down would be a tenth.
        gc.disable()
        atexit.register(_leave_at_once)
    if not argv:
        build_parser().print_help(sys.stderr)
        return 2
    try:
        call = Call(build_parser(word).parse_args(argv))
    except SystemExit as stop:
        # To Claude Code, a hook's exit code 2 means "block the user's prompt".
        return 0 if word == "hook" else int(stop.code or 0)
    call.is_one_question = word in ("hook", "search", "recall", "inject", "project")
    with warnings.catch_warnings():
        warnings.simplefilter("always", MemKraftWarning)
        say_once = lru_cache(maxsize=16)(say)  # one command may read the same file several times
        warnings.showwarning = lambda message, *_, **__: say_once(f"warning: {message}")
        return _run(call)


def _run(call: Call) -> int:
    try:
        call.show(call.args.run(call))
        sys.stdout.flush()
    except Failed as failure:
        return failure.status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # as in `memkraft ... | head`
    except KeyboardInterrupt:
        return 130
    except MemKraftError as error:
        return call.refuse(error.code, str(error))
    except OSError as error:
        return call.refuse("storage", f"{error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    except Exception as error:
        if os.environ.get("MEMKRAFT_DEBUG"):
            raise
        return call.refuse("internal", f"a bug in MemKraft ({error!r}); set MEMKRAFT_DEBUG=1 for details to report.")
    return 0
