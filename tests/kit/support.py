"""Helpers that many tests share."""

import argparse
import json
import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from memkraft.talk.hooks import events
from memkraft.talk.hooks.events import Settings
from memkraft.text import times

ROOT = Path(__file__).resolve().parents[2]


def put(mk, path, content):
    """Write a file as an editor would."""
    file = mk.base_dir / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def symlink(link, target):
    """Whether the link could be made. Windows asks for a privilege, and wine reports success but makes none."""
    try:
        link.symlink_to(target)
    except OSError:
        if sys.platform != "win32":
            raise
    return link.is_symlink()


def snapshot(folder):
    """The bytes of every file that git would track."""
    found = {}
    for parent, folders, names in os.walk(folder):
        inside = os.path.relpath(parent, folder).replace(os.sep, "/").removeprefix("./")
        if inside in (".memkraft/local", ".memkraft/cache", ".git"):
            folders.clear()
            continue
        for name in names:
            if os.path.isfile(path := os.path.join(parent, name)):
                with open(path, "rb") as file:
                    found[f"{inside}/{name}".removeprefix("./")] = file.read()
    return found


def set_clock(mk, iso):
    instant = times.micros(datetime.fromisoformat(iso))
    mk._space.clock = lambda: instant


def files(hits):
    return list(dict.fromkeys(hit["file"] for hit in hits))


def child_env(**more):
    """The environment for a subprocess that imports this checkout."""
    return {**os.environ, "PYTHONPATH": str(ROOT), **more}


def run_cli(*args, stdin="", cwd=None, **env):
    command = [sys.executable, "-m", "memkraft", *map(str, args)]
    return subprocess.run(
        command, input=stdin, capture_output=True, encoding="utf-8", cwd=cwd, env=child_env(**env), timeout=120
    )


def told(mk, hook, scope, **payload):
    """What a hook gives the model, in this process."""
    printed = events.run(mk._space, hook, payload, Settings("agent", scope))
    return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]


def commands_of(parser, words=()):
    yield " ".join(words), parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                yield from commands_of(child, (*words, name))


def seeds(count, *, quick):
    """The first few always run, and the others with --slow."""
    return [pytest.param(seed, marks=pytest.mark.slow if seed >= quick else ()) for seed in range(count)]
