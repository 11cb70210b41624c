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
from memkraft.cli.kit import HELP_LAYOUT, Call, Commands, add_shared_options, say
from memkraft.errors import MemKraftError, MemKraftWarning

# The headings of --help, each with its commands and the module that has them.
SECTIONS = {
    "chats": {"channel": "context", "episode": "episodes", "learn": "episodes"},
    "facts": {"fact": "facts", "entity": "facts"},
    "blocks for a prompt": {"inject": "search", "brief": "notes", "project": "projects"},
    "search": {"search": "search", "recall": "memories", "ask": "upkeep", "embed": "search"},
    "notes": {"note": "notes", "link": "links"},
    "saved memories": {"save": "memories", "memory": "memories", "review": "memories"},
    "tiers and decay": {"tier": "tiers", "working-set": "tiers", "decay": "tiers"},
    "tasks and agents": {"task": "context", "agent": "context"},
    "clients": {"setup": "setup", "mcp": "mcp", "hook": "hook", "told": "projects", "gateway": "gateway"},
    "privacy": {"scope": "projects", "pause": "control", "resume": "control", "forget": "control"},
    "the folder": {"init": "notes", "view": "view", "status": "view", "doctor": "upkeep", "reflect": "upkeep"},
    "in and out": {"capture": "capture", "ingest": "capture", "import": "transfer", "export": "transfer"},
    "git": {"sync": "transfer", "log": "transfer"},
    "a first look": {"demo": "demo"},
}
_MODULES = {command: module for section in SECTIONS.values() for command, module in section.items()}


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """The whole parser, or one that knows just the module of the command `only`."""
    parser = argparse.ArgumentParser(
        prog="memkraft",
        usage="memkraft [options] COMMAND ...",
        description="Memory for AI agents, kept as a folder of markdown. `memkraft COMMAND --help` has examples.",
        formatter_class=HELP_LAYOUT,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"memkraft {__version__}")
    add_shared_options(parser)
    commands = Commands(parser, is_listed=False)
    for module in [_MODULES[only]] if only in _MODULES else dict.fromkeys(_MODULES.values()):
        importlib.import_module(f"memkraft.cli.{module}").register(commands)
    parser.epilog = "\n".join(
        f"{heading}:\n" + "".join(f"  {name:13}{commands.summaries.get(name)}\n" for name in section)
        for heading, section in SECTIONS.items()
    )
    return parser


def _command_word(argv: Sequence[str]) -> str | None:
    pairs = zip(["", *argv], argv, strict=False)
    words = (word for before, word in pairs if before not in ("--dir", "--author", "--scope"))
    return next((word for word in words if word[:1] != "-" or word in ("-h", "--help")), None)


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
    return call.status
