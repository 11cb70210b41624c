"""The manual's examples run, its links lead somewhere, and it names every public method."""

import ast
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import ROOT, child_env

import memkraft
from memkraft.cli.app import build_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
README, CHANGELOG, TUTORIAL = PAGES[0], ROOT / "CHANGELOG.md", ROOT / "docs/tutorial.md"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


PAGES_WITH_EXAMPLES = [page for page in PAGES if page not in (README, TUTORIAL) and blocks(page, "(?:sh|python)")]


@pytest.fixture
def run_example(tmp_path, private_home):
    """Runs a script in an empty folder, with `memkraft` on the PATH, and returns what it printed."""
    if not (shutil.which("bash") and shutil.which("git")):
        pytest.skip("needs bash and git")
    launcher = private_home / "memkraft"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m memkraft "$@"\n')
    launcher.chmod(0o755)
    identity = {f"GIT_{role}_{part}": "docs" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    env = child_env(PATH=f"{private_home}{os.pathsep}{os.environ['PATH']}", **identity)

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-2000:]
        return done.stdout

    return run


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.stem)
def test_examples_run(page, run_example):
    run_example("bash", "-ec", "\n".join(blocks(page, "sh")))
    run_example(sys.executable, "-c", "\n".join(blocks(page, "python")))


def without_times_and_scores(text):
    varying = r"Today is [^;]+|\d{4}-\d\d-\d\d(T[\d:.]+Z| \d\d:\d\d)?|score [\d.]+|t-[0-9a-f]{10}|turn:[0-9a-f]+"
    return re.sub(varying, "...", text)


@pytest.mark.parametrize("page", [README, pytest.param(TUTORIAL, marks=pytest.mark.slow)], ids=lambda page: page.stem)
def test_a_first_example_prints_what_it_shows(run_example, page):
    printed = run_example(sys.executable, "-c", "\n".join(blocks(page, "python"))).rstrip() + "\nNEXT STEP\n"
    printed += run_example("bash", "-ec", "echo NEXT STEP\n".join(blocks(page, "sh")))
    steps = without_times_and_scores(printed).split("NEXT STEP\n")
    shown = [without_times_and_scores(text) for text in blocks(page, "text")]
    assert shown
    assert [text for text in shown if text not in steps] == [], printed


def test_python_that_cannot_run_here_compiles():
    examples = [text for page in PAGES for text in blocks(page, "py")]
    assert examples
    assert all(ast.parse(text).body for text in examples)


def test_the_changelog_starts_with_this_version():
    versions = re.findall(r"(?m)^## (.*)", CHANGELOG.read_text(encoding="utf-8"))
    assert versions[0] == memkraft.__version__


def test_commands_that_cannot_run_here_parse():
    parser = build_parser()
    lines = [
        line
        for page in PAGES
        for text in blocks(page, "console")
        for line in re.findall(r"(?m)^\$ memkraft (.*)", text)
    ]
    assert lines and all(parser.parse_args(shlex.split(line.split(" > ")[0], comments=True)).run for line in lines)


@pytest.mark.parametrize("page", [*PAGES, CHANGELOG], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text(encoding="utf-8").lower(), anchor
    assert page == README or f"({page.relative_to(ROOT).as_posix()})" in README.read_text(encoding="utf-8")


def as_written(name, function):
    """The signature without `self` and annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`".replace("'", '"')


def test_the_api_page_has_every_public_name_and_signature():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in memkraft.__all__ if name not in text] == []
    methods = inspect.getmembers(memkraft.MemKraft, inspect.isfunction)
    signatures = [as_written(name, method) for name, method in methods if not name.startswith("_")]
    signatures.append(as_written("MemKraft", memkraft.MemKraft))
    assert [signature for signature in signatures if signature not in text] == []
    assert set(re.findall(r"\*\*(`\w+\(.*?\)`)\*\*", text)) <= set(signatures)
