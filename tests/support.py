"""Helpers that many tests share."""

import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from memkraft import internal
from memkraft.formats import times

ROOT = Path(__file__).resolve().parent.parent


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
    paths = {path.relative_to(folder).as_posix(): path for path in Path(folder).rglob("*") if path.is_file()}
    local = (".memkraft/local/", ".memkraft/cache/", ".git/")
    return {name: path.read_bytes() for name, path in paths.items() if not name.startswith(local)}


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
    return internal.run_hook(mk, hook, payload, internal.hooks.events.Settings("agent", scope))
