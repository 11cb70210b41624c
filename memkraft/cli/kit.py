"""What every command is built from."""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import memkraft
from memkraft.cli import arguments
from memkraft.errors import InvalidInputError
from memkraft.text import render

if TYPE_CHECKING:
    from memkraft.connect.registered import Place
    from memkraft.core import Workspace
    from memkraft.memory import MemKraft


# With no width, argparse imports shutil to ask the terminal, which every hook would wait for.
HELP_LAYOUT = partial(argparse.RawDescriptionHelpFormatter, width=78)
# The commands whose method has another name than their own.
METHODS = {
    "inject": "agent_inject",
    "save": "memory_save",
    "recall": "memory_recall",
    "import": "import_from",
    "embed": "embed_pending",
}


class Shown(NamedTuple):
    """A command's result: `data` under --json, otherwise `text`."""

    data: Any
    text: str


def say(message: str) -> None:
    """A line for the person, on standard error."""
    print(f"memkraft: {render.printable(message)}", file=sys.stderr)


def progress(what: str, done: int, total: int) -> None:
    """Redraws one line on a terminal; elsewhere, adds a line."""
    end = "\r" if sys.stderr.isatty() and done < total else "\n"
    print(f"memkraft: {what} {done:,} of {total:,}", end=end, file=sys.stderr, flush=True)


class Call:
    """One run of a command."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.json: bool = getattr(args, "json", False)
        self.dir: str | None = getattr(args, "dir", None)
        self.author: str | None = getattr(args, "author", None)
        self.is_one_question = False
        self.status = 0

    @property
    def names_folder(self) -> bool:
        return bool(self.dir or os.environ.get("MEMKRAFT_DIR"))

    @cached_property
    def place(self) -> "Place | None":
        """The folder that was named, else the clients' folder or gateway. None leaves the choice to the library."""
        if self.names_folder:
            return self.dir
        from memkraft.connect import registered  # slow to load, and hooks name their folder

        return registered.for_command()

    @cached_property
    def memory(self) -> "MemKraft":
        place = self.dir or self.place
        if not isinstance(place, str | None):
            raise InvalidInputError(
                f"Your clients use the gateway {place.url}, and this command works on a folder. "
                "Use the gateway's page or tools, or name a folder with --dir."
            )
        memory = memkraft.MemKraft(place, author=self.author)
        memory = memory.within(self.args.within) if "within" in self.args else memory
        space = memkraft.memory.workspace(memory)
        space.progress = progress
        space.index.on_progress = partial(progress, "indexed")
        # Watching a folder for edits takes a second sweep, which only a process that stays would gain from.
        space.index.may_watch = not self.is_one_question
        return memory

    @property
    def space(self) -> "Workspace":
        return memkraft.memory.workspace(self.memory)

    def fail(self, message: str) -> None:
        """Say what failed. The command goes on to show its result, and exits with 1."""
        say(message)
        self.status = 1

    def show(self, result: Shown | None) -> None:
        if result and self.json:
            dumped = json.dumps(result.data, ensure_ascii=False, indent=2, default=str)
            # JSON allows these as they are, but a terminal would act on them.
            print(re.sub("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda char: f"\\u{ord(char[0]):04x}", dumped))
        elif result and result.text:
            print(result.text.removesuffix("\n"))

    def refuse(self, code: str, message: str) -> int:
        if self.json:
            print(json.dumps({"error": {"code": code, "message": message}}, ensure_ascii=False))
        say(message)
        return 2 if code == "usage" else 1


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    """Accepted before or after the command. With no default, a later parser cannot reset an earlier one's value."""
    add, unset = parser.add_argument_group("shared options").add_argument, argparse.SUPPRESS
    add("--dir", metavar="D", default=unset, help="the memory folder (default: $MEMKRAFT_DIR, the clients', ./memory)")
    add("--author", metavar="NAME", default=unset, help="who is writing")
    add("--scope", dest="within", metavar="S", default=unset, help="work within this project or channel")
    add("--json", action="store_true", default=unset, help="print the result as JSON")


class Commands:
    """The commands under one parser."""

    def __init__(self, parser: argparse.ArgumentParser, *, is_listed: bool = True) -> None:
        help = None if is_listed else argparse.SUPPRESS
        self._parsers = parser.add_subparsers(metavar="COMMAND", required=True, prog=parser.prog, help=help)
        self.summaries: dict[str, str] = {}

    def _parser(self, name: str, summary: str) -> argparse.ArgumentParser:
        self.summaries[name] = summary
        parser = self._parsers.add_parser(
            name,
            help=summary,
            description=summary,
            formatter_class=HELP_LAYOUT,
            allow_abbrev=False,
            conflict_handler="resolve",  # a command may have a --scope of its own
        )
        add_shared_options(parser)
        return parser

    def group(self, name: str, summary: str) -> "Commands":
        return Commands(self._parser(name, summary))

    def add(
        self, name: str, run: Callable[[Call], Shown | None], summary: str, *examples: str
    ) -> argparse.ArgumentParser:
        """Add a command. Each example is what follows its name in a shell line."""
        parser = self._parser(name, summary)
        parser.epilog = "examples:" + "".join(f"\n  {parser.prog} {example}".rstrip() for example in examples or [""])
        parser.set_defaults(run=run)
        return parser

    def method(
        self, name: str, show: Callable[[Call, Any], str], summary: str, /, *examples: str, **meanings: Any
    ) -> argparse.ArgumentParser:
        """Add a command that calls the method of its name, with that method's arguments. `show` words the result."""

        def run(call: Call) -> Shown:
            result = method(call.memory, **arguments.given(call))
            return Shown(result, show(call, result))

        parser = self.add(name, run, summary, *examples)
        words = re.sub("[ -]", "_", parser.prog.partition(" ")[2])
        method = getattr(memkraft.MemKraft, METHODS.get(words, words))
        arguments.declare(parser, method, **meanings)
        return parser
