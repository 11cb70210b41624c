import io
import itertools
import json
import os

import pytest

from memkraft import MemKraft
from memkraft.cli import main


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the long stress cases")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(autouse=True, scope="session")
def shared_bytecode(tmp_path_factory):
    """Hundreds of tests start Python. Each would compile the package again where writing bytecode is off."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("PYTHONDONTWRITEBYTECODE"):
            patch.delenv("PYTHONDONTWRITEBYTECODE")
            patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        yield


@pytest.fixture(autouse=True, scope="session")
def no_installed_clients(tmp_path_factory):
    """`setup` asks a client for its version. These stand-ins, of an old one, answer before any that is installed."""
    folder = tmp_path_factory.mktemp("clients")
    for name in ("claude", "codex"):
        (folder / f"{name}.cmd").write_text("@echo 0.1.0\n")
        (folder / name).write_text('#!/bin/sh\necho "${CLIENT_VERSION:-0.1.0}"\n')
        (folder / name).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True, scope="session")
def flushes_only_when_slow(request):
    """A flush changes nothing that a test can see, and costs most of a write. `--slow` makes them all."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.config.getoption("--slow"):
            patch.setattr(os, "fsync", lambda descriptor: None)
            patch.setattr("memkraft.index.database.FLUSHING", "OFF")
        yield


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    """Makes empty folders. To number its own, pytest lists all the others, and thousands of tests would wait."""
    parent, numbers = tmp_path_factory.mktemp("folders"), itertools.count()

    def make():
        folder = parent / str(next(numbers))
        folder.mkdir(mode=0o700)
        return folder

    return make


@pytest.fixture
def tmp_path(new_folder):
    return new_folder()


@pytest.fixture(autouse=True)
def private_home(new_folder, monkeypatch):
    """No test may see the real home folder, git settings or memory."""
    home = new_folder()
    for name in (
        "HOME",
        "USERPROFILE",
        "APPDATA",
        "LOCALAPPDATA",
        "XDG_CONFIG_HOME",
        "XDG_CACHE_HOME",
        "XDG_DATA_HOME",
    ):
        monkeypatch.setenv(name, str(home))
    for name in (
        "MEMKRAFT_DIR",
        "MEMKRAFT_CACHE_DIR",
        "MEMKRAFT_OFF",
        "CLAUDE_PROJECT_DIR",
        "CODEX_HOME",
        "CLAUDE_CONFIG_DIR",
        "GIT_CONFIG_GLOBAL",
        "GEMINI_CLI_HOME",
        "OPENCODE_DB",
        "HERMES_HOME",
        "OPENCLAW_HOME",
        "OPENCLAW_STATE_DIR",
        "OPENCLAW_CONFIG_PATH",
    ):
        monkeypatch.delenv(name, raising=False)
    for name in ("URL", "MODEL", "KEY", "QUERY_PREFIX", "PASSAGE_PREFIX"):
        monkeypatch.delenv(f"MEMKRAFT_EMBED_{name}", raising=False)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("TZ", "UTC")
    return home


@pytest.fixture
def mk(tmp_path):
    return MemKraft(tmp_path / "memory")


@pytest.fixture
def capture(mk, capsys):
    def run(*words, status=0):
        assert main(["--dir", str(mk.base_dir), "--json", "capture", "conversations", *map(str, words)]) == status
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def stop(mk, monkeypatch, capsys):
    def run(path, *flags):
        payload = json.dumps({"transcript_path": str(path)})
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(payload.encode())))
        assert main(["hook", "stop", "--dir", str(mk.base_dir), *flags]) == 0
        output, errors = capsys.readouterr()
        assert output == ""
        return errors

    return run
