"""The two promises: programs keep working, and data keeps opening. The fixtures here only ever grow."""

import inspect
import json
import shutil

from support import ROOT, commands_of, snapshot

import memkraft
from memkraft import MemKraft, results
from memkraft.cli.app import build_parser
from memkraft.gateway import create_app
from memkraft.mcp import Toolbox
from memkraft.tools import table

FIXTURES = ROOT / "tests/fixtures"


def parameters(name, function):
    yield name
    for at, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind >= parameter.KEYWORD_ONLY else at
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if parameter.name != "self":
            yield f"{name} {place}:{parameter.name}{default}"


def surface():
    """One line for each thing that a program can rely on."""
    for name in memkraft.__all__:
        bases = getattr(memkraft, name).__mro__[:-1] if name != "MemKraft" else [MemKraft]
        yield f"memkraft.{name} is {' '.join(base.__name__ for base in bases)}"
    for owner in (MemKraft, Toolbox):
        for name, member in inspect.getmembers(owner):
            if name == "__init__" or not name.startswith("_"):
                yield from parameters(f"{owner.__name__}.{name}", getattr(member, "fget", member))
    yield from parameters("create_app", create_app)
    for name, shape in inspect.getmembers(results, lambda item: hasattr(item, "__required_keys__")):
        yield from (f"results.{name} {key}" for key in shape.__annotations__)
    for tool in table.listing(list(table.TOOLS.values())):
        yield from (f"tool {tool['name']} {argument}" for argument in tool["inputSchema"]["properties"])
    for words, parser in commands_of(build_parser()):
        flags = [flag for action in parser._actions for flag in action.option_strings]
        shared = {"-h", "--help", "--dir", "--author", "--json"} if words else set()
        yield from (" ".join(f"memkraft {words} {flag}".split()) for flag in ["", *flags] if flag not in shared)


def test_the_public_api_is_as_pinned():
    pinned, present = set((FIXTURES / "public-api.txt").read_text().splitlines()), set(surface())
    assert sorted(pinned - present) == [], "released API may not be removed or changed"
    assert sorted(present - pinned) == [], "add these lines to public-api.txt, if you mean to keep them for good"


def within(old, new):
    """Whether `new` says all that `old` did. Results may gain keys."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(within, old, new)) if isinstance(old, list) else old == new


def test_a_folder_of_format_1_opens_whole(tmp_path):
    mk = MemKraft(shutil.copytree(FIXTURES / "format-1", tmp_path / "memory"))
    before = snapshot(mk.base_dir)
    for method, args, keywords, answer in json.loads((FIXTURES / "format-1.json").read_bytes()):
        assert within(answer, getattr(mk, method)(*args, **keywords)), (method, args)
    assert snapshot(mk.base_dir) == before
    mk.decay_restore("Retired")
    assert mk.note_read("Retired")["body"] == "Old plan.\n"
    assert mk.fact_add("C++", "standard", "26")["file"] in before


def test_a_folder_of_format_2_opens_whole(tmp_path):
    mk = MemKraft(shutil.copytree(FIXTURES / "format-2", tmp_path / "memory"))
    assert [event["note"] for event in mk.task_history("fire")[1:]] == [f"Step {step}" for step in range(60)]
    assert mk.channel_load("dev")["step"] == 11
    assert [(entry["decay_count"], entry["decay_weight"]) for entry in mk.decay_list()] == [(4, 0.0625)]
    assert [turn["content"] for turn in mk.episode_read("talk")["messages"]] == ["Which cone?", "Cone 6."]
