"""The whole parser: examples that parse, a manual that names every command, and flags for every argument."""

import inspect
import re
import shlex

import pytest
from support import ROOT, commands_of

from memkraft import MemKraft
from memkraft.cli.app import SECTIONS, build_parser
from memkraft.cli.kit import METHODS

PARSER = build_parser()
# Parameters that take several KEY=VALUE arguments.
PAIRS = {"properties": "property"}


COMMANDS = dict(commands_of(PARSER))
LEAVES = {words: parser for words, parser in COMMANDS.items() if parser.get_default("run")}


def method_of(words):
    return getattr(MemKraft, METHODS.get(words, re.sub("[ -]", "_", words)), None)


def memkraft_calls(example):
    """The arguments of each `memkraft` in a shell line."""
    lexer = shlex.shlex(example, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands = [[]]
    for token in lexer:
        if token and set(token) <= set("|&;<>()"):
            commands.append([])
        else:
            commands[-1].append(token)
    return [words[words.index("memkraft") + 1 :] for words in commands if "memkraft" in words]


@pytest.mark.parametrize("words", LEAVES)
def test_help_has_examples_that_parse(words):
    examples = COMMANDS[words].format_help().partition("\nexamples:\n")[2].splitlines()
    calls = [call for example in examples for call in memkraft_calls(example) if "--help" not in call]
    runs = [PARSER.parse_args(call).run for call in calls]
    assert set(runs) == {LEAVES[words].get_default("run")}


def test_help_lists_every_command_once_under_a_heading_with_the_core_first():
    listed = re.findall(r"(?m)^  ([a-z-]+) +[a-z]", PARSER.format_help().partition("\nchats:\n")[2])
    assert sorted(listed) == sorted(words for words in COMMANDS if words and " " not in words)
    assert list(SECTIONS)[:4] == ["chats", "facts", "blocks for a prompt", "search"]


@pytest.mark.parametrize("words", LEAVES)
def test_the_manual_names_the_command(words):
    assert re.search(rf"`{words}[ `]", (ROOT / "docs/commands.md").read_text("utf-8"))


@pytest.mark.parametrize("words", [words for words in LEAVES if method_of(words)])
def test_every_argument_of_the_method_is_reachable_with_its_default(words):
    actions = LEAVES[words]._actions
    flags = {flag: action for action in actions for flag in action.option_strings}
    for name, parameter in list(inspect.signature(method_of(words)).parameters.items())[1:]:
        if parameter.default is parameter.empty or name in [
            action.dest for action in actions if not action.option_strings
        ]:
            assert PAIRS.get(name, name) in [action.dest for action in actions]
        elif stated := re.search(r"default: (\d[\d.]*)", flags["--" + name.replace("_", "-")].help):
            assert float(stated[1]) == parameter.default


def test_every_method_has_a_command():
    methods = {name for name, member in inspect.getmembers(MemKraft, inspect.isfunction) if not name.startswith("_")}
    commanded = {method.__name__ for method in map(method_of, LEAVES) if method}
    assert methods - commanded == {"as_author", "batch", "within"}
