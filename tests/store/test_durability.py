import errno
import itertools
import os
import shutil
import sys
import threading
import time
from unittest.mock import Mock

import pytest
import torture
from support import files, put, snapshot

from memkraft import MemKraft, MemKraftWarning, StorageError
from memkraft.store import system

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
STEPS = ("open", "read", "write", "fsync", "replace", "link", "unlink", "mkdir", "chmod")
WRITES = {
    "new note": lambda mk: mk.note_write("new/deep/note", "text"),
    "append": lambda mk: mk.note_append("a", "more"),
    "tier": lambda mk: mk.tier_set("a", tier="core"),
    "fact": lambda mk: mk.fact_add("e", "k", "w", valid_from="2021"),
    "channel": lambda mk: mk.channel_save("c", {"k": 1, "j": 2}),
    "decay": lambda mk: mk.decay_run(),
    "rename": lambda mk: mk.note_rename("a", "moved/z"),
    "handoff": lambda mk: mk.agent_handoff("x", "y", "t"),
    "tombstone": lambda mk: mk.memory_retract("a"),
    "restore": lambda mk: mk.decay_restore("buried"),
    "supersede": lambda mk: mk.memory_save("newer", scope="s", status="confirmed", supersedes=["a", "b"]),
    "confirm": lambda mk: mk.memory_confirm("a", evidence="seen"),
    "cleanup": lambda mk: mk.task_cleanup(0),
    "edit": lambda mk: mk.note_edit("b", "text", "words"),
    "episode": lambda mk: mk.episode_add("c", [{"role": "user", "content": "word " * 6000}] * 2, scope="s"),
    "message": lambda mk: mk.channel_record("chat", "mina", "Fire the kiln.", id=1),
    "forget": lambda mk: mk.forget("a"),
    "forget a scope": lambda mk: mk.forget(scope="old"),
    "forget a text": lambda mk: mk.forget(text="walrus"),
    "scope rename": lambda mk: mk.scope_rename("old", "new"),
    "batch": lambda mk: several_writes(mk),
}
QUICK = ("append",)
each_write = pytest.mark.parametrize(
    "write", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in WRITES]
)


def several_writes(mk):
    with mk.batch():
        saved = mk.memory_save("newer", scope="s")
        mk.memory_confirm(saved["id"], evidence="seen")
        mk.note_append("a", "more")
        mk.fact_add("e", "k", "w", valid_from="2021")


@pytest.mark.slow
def test_races(tmp_path):
    assert torture.race(tmp_path, seed=1, calls=60) >= 240


@pytest.mark.slow
@needs_fork
def test_kills(tmp_path):
    assert torture.kill(tmp_path, seed=1, kills=25) >= 40


@pytest.fixture
def fresh(tmp_path):
    """Makes identical folders, in which the same call writes the same bytes."""
    mk = MemKraft(tmp_path / "template")
    mk.init()
    for name, text in {"d/a": "text", "b": "[[a]] text", "d/c": "[[a]]", "buried": "text"}.items():
        mk.note_write(name, text)
    mk.decay_apply("a")
    mk.decay_tombstone("buried")
    mk.fact_add("e", "k", "v")
    mk.task_start("t", "work", agent="x")
    mk.task_complete("t")
    mk.memory_save("A walrus.", scope="old")
    mk.episode_add("talk", [{"role": "user", "content": "A walrus."}], scope="old")
    numbers = itertools.count()

    def make():
        copy = MemKraft(
            shutil.copytree(mk.base_dir, tmp_path / str(next(numbers)), ignore=shutil.ignore_patterns("cache"))
        )
        copy._space.clock = lambda: 4_000_000_000_000_000
        copy.search("text")
        return copy

    return make


def break_step(patch, number, fail, *, lasting=False):
    """Call `fail` in place of the I/O step with that number. The list returned gets a step once it has failed."""
    counter, failed = itertools.count(), []

    def wrap(name, real):
        def step(*args, **more):
            if next(counter) == number or (lasting and failed and name in ("write", "fsync", "mkdir", "link")):
                failed.append(name)
                fail()
            return real(*args, **more)

        return step

    for name in STEPS:
        patch.setattr(os, name, wrap(name, getattr(os, name)))
    return failed


def assert_sound(mk):
    mk.note_write("after", "no lock is stuck")
    assert not os.listdir(mk.base_dir / ".memkraft/local/scratch")
    torture.check_index(mk)


@pytest.mark.filterwarnings("ignore::memkraft.MemKraftWarning")
@each_write
def test_a_failure_at_any_step_raises_and_changes_nothing(fresh, write):
    mk = fresh()
    before = snapshot(mk.base_dir)
    WRITES[write](mk)
    after, refusals = snapshot(mk.base_dir), 0
    for code in (errno.ENOSPC, errno.EIO, errno.EACCES):

        def fail(code=code):
            raise OSError(code, os.strerror(code))

        for number in itertools.count():
            mk = mk if snapshot(mk.base_dir) == before else fresh()
            with pytest.MonkeyPatch.context() as patch:
                # A disk that is full stays full while the write is undone.
                failed, wanted = break_step(patch, number, fail, lasting=code == errno.ENOSPC), after
                try:
                    WRITES[write](mk)
                except StorageError as error:
                    assert os.strerror(code) in str(error)
                    wanted, refusals = before, refusals + 1
            assert snapshot(mk.base_dir) == wanted, (number, failed)
            if not failed:
                break
            if wanted is after:
                assert_sound(mk)
    assert refusals > 15 and before != after


@needs_fork
@each_write
def test_death_at_any_step_leaves_a_write_whole_or_absent(fresh, write):
    mk = fresh()
    before = snapshot(mk.base_dir)
    WRITES[write](mk)
    after = snapshot(mk.base_dir)
    for number in itertools.count():
        mk = mk if snapshot(mk.base_dir) == before else fresh()
        if not (child := os.fork()):
            try:
                break_step(pytest.MonkeyPatch(), number, lambda: os._exit(9))
                WRITES[write](mk)
            finally:
                os._exit(0)
        died = os.waitpid(child, 0)[1]
        mk.channel_load("c")  # any call undoes what was left half done
        assert snapshot(mk.base_dir) in ([before, after] if died else [after]), number
        if snapshot(mk.base_dir) == after:
            assert_sound(mk)
        if not died:
            break
    assert number > 8


def test_a_write_flushes_the_file_before_the_rename_and_the_folder_after(mk, monkeypatch):
    mk.fact_add("e", "k", "v")
    calls = Mock()
    for name in ("sync_file", "replace", "sync_folder"):
        calls.attach_mock(Mock(wraps=getattr(system, name)), name)
        monkeypatch.setattr(system, name, getattr(calls, name))
    mk.fact_add("e", "k", "w")
    assert [call[0] for call in calls.mock_calls[:3]] == ["sync_file", "replace", "sync_folder"]


def test_an_edit_between_our_read_and_our_rename_is_kept(mk, monkeypatch):
    file, sync = put(mk, "a.md", "one\n"), system.sync_file
    mk.init()

    def edit_once(*_):
        monkeypatch.setattr(system, "sync_file", sync)
        file.write_text("ONE\n")

    monkeypatch.setattr(system, "sync_file", edit_once)
    mk.note_append("a", "two")
    assert file.read_text() == "ONE\n\ntwo\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs file leases")
@pytest.mark.parametrize("mode", ["a", "r+"])
def test_an_editor_that_had_the_old_file_open_loses_nothing(mk, mode):
    file = put(mk, "a.md", "one\n")
    inode, editor = file.stat().st_ino, file.open(mode)

    def save_late():
        while file.stat().st_ino == inode:
            time.sleep(0.001)
        with editor:
            editor.write("late\n")

    thread = threading.Thread(target=save_late, daemon=True)
    thread.start()
    if mode == "a":
        mk.note_append("a", "two")
        assert file.read_text() == "one\n\ntwo\nlate\n"
    else:
        with pytest.warns(MemKraftWarning, match="displaced"):
            mk.note_append("a", "two")
        assert [path.read_text() for path in mk.base_dir.rglob("displaced-*")] == ["late\n"]
    thread.join()


def test_a_held_lock_is_a_clear_error_and_blocks_no_search(mk, monkeypatch):
    monkeypatch.setattr("memkraft.limits.LOCK_SECONDS", 0.05)
    mk.note_write("a", "walrus")
    other = MemKraft(mk.base_dir)
    time.sleep(0.05)  # until the note is older than the file clock's tick, a reader must read it again
    other.search("walrus")
    with mk._space.store.locked():
        with pytest.raises(StorageError, match="lock"):
            other.fact_add("e", "k", "v")
        assert files(other.search("walrus")) == ["a.md"]
    assert other.fact_add("e", "k", "v")["added"]


def test_a_file_system_without_hard_links(mk, monkeypatch):
    def refuse(*args):
        raise PermissionError(errno.EPERM, "no links")

    monkeypatch.setattr(os, "link", refuse)
    mk.note_write("a", "[[a]]")
    mk.note_rename("a", "b")
    assert mk.note_read("b")["body"] == "[[b]]\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not let an open file be removed")
@pytest.mark.parametrize("write", ["fact", pytest.param("rename", marks=pytest.mark.slow), "handoff"])
def test_losing_the_local_folder_at_any_step_leaves_a_write_whole_or_absent(fresh, write):
    mk = fresh()
    before = snapshot(mk.base_dir)
    WRITES[write](mk)
    after = snapshot(mk.base_dir)
    for number in itertools.count():
        mk = mk if snapshot(mk.base_dir) == before else fresh()
        local, wanted = mk.base_dir / ".memkraft/local", after
        with pytest.MonkeyPatch.context() as patch:
            removed = break_step(patch, number, lambda local=local: shutil.rmtree(local, ignore_errors=True))
            try:
                WRITES[write](mk)
            except StorageError:
                wanted = before
        assert snapshot(mk.base_dir) == wanted, (number, removed)
        if not removed:
            break


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not let an open file be removed")
def test_a_removed_lock_file_lets_no_second_writer_in(mk, monkeypatch):
    monkeypatch.setattr("memkraft.limits.LOCK_SECONDS", 0.05)
    mk.fact_add("e", "k", "v")
    with mk._space.store.locked():
        shutil.rmtree(mk.base_dir / ".memkraft/local")
        with pytest.raises(StorageError, match="lock"):
            MemKraft(mk.base_dir).fact_add("f", "k", "v")
