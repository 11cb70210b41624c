"""Real git, and the command line in this process, for the tests of sync, capture and import."""

import json
import shutil
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

import pytest

from memkraft.cli.app import main

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

IDENTITY = ("-c", "user.name=Test Author", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main")

# Settings that people have, for three clones.
SETTINGS = [
    {"merge.ff": "only", "pull.rebase": "true", "merge.autoStash": "true", "merge.conflictStyle": "diff3"},
    {"core.autocrlf": "true", "core.safecrlf": "true", "rerere.enabled": "true", "rerere.autoUpdate": "true"},
    {"branch.main.mergeOptions": "--squash -Xours", "diff.renames": "false", "status.showUntrackedFiles": "no"},
]


def git(folder, *args):
    if not shutil.which("git"):
        pytest.skip("needs git")
    done = subprocess.run(["git", *IDENTITY, "-C", folder, *args], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def new_repository(folder, *options):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", *options)
    return folder


def clone(remote, name, settings=()):
    options = [f"--config={key}={value}" for key, value in dict(settings).items()]
    git(remote.parent, "clone", *options, remote, name)
    return remote.parent / name


def commit(folder, message, files=()):
    """Write and commit `files`, a dict; with none, commit everything. Returns the hash."""
    for path, text in dict(files).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    git(folder, "--literal-pathspecs", "add", "--all", "--", *files)
    git(folder, "commit", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD").strip()


def command(mk, *args, status=0):
    """A command's result under --json."""
    out, err = StringIO(), StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        ended = main(["--dir", str(mk.base_dir), "--json", *map(str, args)])
    assert ended == status, out.getvalue() + err.getvalue()
    return json.loads(out.getvalue())


def refusal(mk, *args):
    return command(mk, *args, status=1)["error"]


def commit_and_push(top, message, files):
    commit(top, message, files)
    git(top, "push", "origin", "HEAD:main")
