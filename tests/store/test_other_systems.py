"""What differs on Windows and macOS. `.ci/wine` runs the Windows cases on Linux."""

import errno
import json
import os
import sys
import time
import zoneinfo
from contextlib import nullcontext

import pytest
from support import put, snapshot

from memkraft import ExternalCommandError, StorageError
from memkraft.store import git, system

windows = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fcntl and a POSIX shell")


@pytest.mark.parametrize(
    "target",
    [
        "/usr/share/zoneinfo/America/New_York",
        "/usr/share/zoneinfo.default/America/New_York",
        "/private/var/db/timezone/tz/2024a.1.0/zoneinfo/America/New_York",
        "/opt/zoneinfo-2024a/share/zoneinfo/America/New_York",
    ],
)
def test_a_new_folder_takes_the_zone_that_localtime_links_to(mk, monkeypatch, target):
    if not zoneinfo.available_timezones():
        pytest.skip("needs a zone database")
    resolve = os.path.realpath
    monkeypatch.delenv("TZ")
    monkeypatch.setattr(os.path, "realpath", lambda path, **more: target if path == "/etc/localtime" else resolve(path))
    mk.init()
    settings = json.loads((mk.base_dir / ".memkraft/config.json").read_bytes())
    assert settings["timezone"] == "America/New_York"


def test_a_machine_whose_localtime_is_no_link_names_no_zone(monkeypatch):
    monkeypatch.delenv("TZ")
    monkeypatch.setattr(os.path, "realpath", os.path.abspath)
    assert system.zone_name() == ""


changes = pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda mk: mk.decay_tombstone("kiln"), id="tombstone"),
        pytest.param(lambda mk: mk.note_rename("kiln", "oven"), id="rename"),
        pytest.param(lambda mk: mk.note_append("kiln", "More."), id="append"),
    ],
)


@windows
@changes
def test_a_change_waits_for_a_file_that_is_briefly_open(mk, monkeypatch, change):
    file = put(mk, "kiln.md", "Fire slowly.\n")
    with file.open("rb") as reader:
        monkeypatch.setattr(time, "sleep", lambda seconds: reader.close())
        change(mk)
        assert reader.closed
    assert snapshot(mk.base_dir).get("kiln.md") != b"Fire slowly.\n"


@windows
@changes
def test_a_file_that_stays_open_is_refused_and_nothing_changes(mk, monkeypatch, change):
    mk.init()
    file = put(mk, "kiln.md", "Fire slowly.\n")
    before = snapshot(mk.base_dir)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with file.open("rb"), pytest.raises(StorageError, match="Nothing changed"):
        change(mk)
    assert snapshot(mk.base_dir) == before
    change(mk)
    assert snapshot(mk.base_dir) != before


def install_model(folder, monkeypatch, code):
    """A command named `my-model` on PATH, wrapped in a .cmd file as npm does it."""
    folder.mkdir()
    (folder / "model.py").write_text(code)
    (folder / "my-model.cmd").write_text(f'@"{sys.executable}" "%~dp0model.py" %*\n')
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


@windows
def test_a_model_command_may_be_a_cmd_file(mk, tmp_path, monkeypatch):
    code = "import sys; print(sys.argv[1:], b'Fire slowly' in sys.stdin.buffer.read())"
    install_model(tmp_path / "my tools", monkeypatch, code)
    put(mk, "kiln.md", "Fire slowly.\n")
    assert mk.ask("kiln", llm='my-model -p "two words"')["answer"] == "['-p', 'two words'] True"


@windows
def test_a_timeout_ends_the_program_behind_a_cmd_file(mk, tmp_path, monkeypatch):
    survived = tmp_path / "survived"
    install_model(tmp_path / "tools", monkeypatch, f"import time; time.sleep(20); open({str(survived)!r}, 'w')")
    put(mk, "kiln.md", "Fire slowly.\n")
    with pytest.raises(ExternalCommandError, match="timed out"):
        mk.ask("kiln", llm="my-model", timeout=1)
    assert not survived.exists()


@pytest.mark.parametrize(
    ("write", "wanted"),
    [
        pytest.param(lambda mk: mk.note_write("PEOPLE/Lee", "text"), "people/Lee.md", id="new"),
        pytest.param(lambda mk: mk.note_write("PEOPLE/team/Lee", "text"), "people/Team/Lee.md", id="nested"),
        pytest.param(lambda mk: mk.note_write("PEOPLE/KIM", "text", overwrite=True), "people/Kim.md", id="overwrite"),
        pytest.param(lambda mk: mk.note_rename("Kim", "PEOPLE/team/Lee"), "people/Team/Lee.md", id="rename"),
    ],
)
def test_a_write_returns_the_spelling_on_disk(mk, write, wanted):
    put(mk, "people/Kim.md", "Kim")
    (mk.base_dir / "people/Team").mkdir()
    assert write(mk)["file"] == wanted
    assert wanted in snapshot(mk.base_dir)
    assert mk.note_read(wanted)["file"] == wanted


@pytest.fixture
def mac_steps(mk, monkeypatch):
    """The flushes, renames and removals of the journal that a Mac would see, in order."""
    import fcntl

    mk.note_write("First", "Clay.")
    steps, replace, unlink = [], os.replace, os.unlink
    monkeypatch.setattr(system, "sys", type("Mac", (), {"platform": "darwin"}))
    monkeypatch.setattr(fcntl, "fcntl", lambda fd, call: steps.append({51: "full", 85: "barrier"}[call]))
    monkeypatch.setattr(
        os, "replace", lambda old, new: steps.extend(["rename"] * new.endswith(".md")) or replace(old, new)
    )
    monkeypatch.setattr(os, "unlink", lambda path: steps.extend(["commit"] * path.endswith("/journal")) or unlink(path))
    return steps


@posix
@pytest.mark.parametrize("notes", [1, 70])
def test_a_mac_orders_a_writes_steps_and_flushes_in_full_once(mk, mac_steps, notes):
    with mk.batch():
        for number in range(notes):
            mk.note_write(f"{number}/Note {number}", "Clay.")
    first = mac_steps.index("rename")
    assert set(mac_steps[:first]) == {"barrier"}
    assert first <= 3
    assert mac_steps[first:] == ["rename"] * notes + ["barrier", "commit"] * (notes > 1) + ["full"]


@posix
@pytest.mark.parametrize(("code", "is_written"), [(errno.ENOTSUP, True), (errno.EIO, False)])
def test_a_mac_passes_over_a_flush_that_the_disk_lacks_but_not_one_that_fails(
    mk, mac_steps, monkeypatch, code, is_written
):
    def refuse(fd, call):
        raise OSError(code, "no")

    monkeypatch.setattr("fcntl.fcntl", refuse)
    with nullcontext() if is_written else pytest.raises(StorageError):
        mk.note_write("Kiln", "Gas.")
    assert ("Kiln.md" in snapshot(mk.base_dir)) == is_written


@posix
@pytest.mark.parametrize("has_tools", [True, False])
def test_a_macs_stand_in_for_git_is_not_started(tmp_path, monkeypatch, has_tools):
    for name, script in {"git": ': > "$2/started"', "xcode-select": f"exit {0 if has_tools else 2}"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with nullcontext() if has_tools else pytest.raises(ExternalCommandError):
        git.run(str(tmp_path), "status")
    assert (tmp_path / "started").exists() == has_tools
