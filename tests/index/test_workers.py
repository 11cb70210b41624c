import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import corpus
import pytest
from support import files, put

from memkraft import MemKraft, MemKraftWarning
from memkraft.index import records, schema, update, workers

TABLES = ("blocks", "files", "bodies", "keys", "postings")


@pytest.fixture
def started(monkeypatch):
    """The workers that start. A few hundred short notes count as a large build, in many shares and batches."""
    monkeypatch.setattr(update, "WORKERS_FROM_BYTES", 10_000)
    monkeypatch.setattr(update, "_SHARE_BYTES", 3_000)
    monkeypatch.setattr(update, "_BATCH_BYTES", 20_000)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1}, raising=False)
    found, real = [], workers.Worker
    monkeypatch.setattr(workers, "Worker", lambda: found.append(real()) or found[-1])
    return found


@pytest.fixture
def folder(mk):
    rng = random.Random(1)
    mk.fact_add("Kiln", "fuel", "gas", valid_from="2024-01-01")
    mk.episode_add("firing", [{"role": "user", "content": "How hot is the kiln?"}], scope="shed")
    for number in range(400):
        put(mk, f"notes/{number}.md", f"# Note {number}\n\n{corpus.sentence(rng)} [[{number // 2}]] 가마 #clay\n")
    mk._space.index.close()
    for path in mk.base_dir.rglob("*.md"):
        os.utime(path, (1e9, 1e9))
    return mk.base_dir


def built(folder, cache):
    """Every row of a new cache. A stamp is left out, as it depends on how lately the file changed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEMKRAFT_CACHE_DIR", str(cache))
        memory = MemKraft(folder)
    assert len(memory.search("가마", top_k=999)) == 400
    memory._space.index.close()
    with closing(sqlite3.connect(next(cache.rglob(f"{schema.NAME}*.sqlite3")))) as db:
        db.execute("UPDATE files SET stamp = 0")
        return [db.execute(f"SELECT * FROM {table}").fetchall() for table in TABLES]


def built_alone(folder, cache, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(workers.Workers, "start", lambda self: None)
        return built(folder, cache)


def test_workers_build_the_same_cache_and_then_end(folder, tmp_path, started, monkeypatch):
    alone = built_alone(folder, tmp_path / "alone", monkeypatch)
    monkeypatch.setattr(records, "of_files", None)  # so this process can do none of the work
    assert built(folder, tmp_path / "shared") == alone
    assert [one._process.poll() is not None for one in started] == [True, True]


@pytest.mark.parametrize(
    "program", ["raise SystemExit(1)", "print('Today'); input()", "import os; os.read(0, 9); os.write(1, b'\\0\\x80')"]
)
@pytest.mark.slow
def test_what_a_worker_fails_to_do_is_done_here(folder, tmp_path, started, monkeypatch, program):
    monkeypatch.setattr(workers, "_PROGRAM", program)
    assert built(folder, tmp_path / "shared") == built_alone(folder, tmp_path / "alone", monkeypatch)
    assert started


@pytest.mark.parametrize("executable", ["/nowhere/python3", "/opt/editor/editor", None])
@pytest.mark.slow
def test_a_build_carries_on_where_no_worker_can_start(folder, tmp_path, started, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    assert built(folder, tmp_path / "cache")[1]
    assert not started


@pytest.mark.slow
def test_a_worker_reports_a_file_that_it_cannot_read(folder, tmp_path, started):
    (folder / "notes/bad.md").write_bytes(b"\xff\xfe\xfd")
    with pytest.warns(MemKraftWarning, match="bad.md"):
        built(folder, tmp_path / "cache")
    assert started


def test_small_changes_and_hooks_start_no_worker(mk, folder, started):
    mk._space.index.haste.deadline = time.monotonic() + 600
    mk.search("clay")
    mk._space.index.haste.deadline = None
    put(mk, "notes/new.md", "walrus")
    assert files(mk.search("walrus")) == ["notes/new.md"]
    assert not started


def test_postings_stay_in_order_when_old_files_come_between_new_ones(mk):
    put(mk, "b.md", "").write_bytes(b"\xff\xfe\xfd")
    with pytest.warns(MemKraftWarning):
        mk.search("walrus")
    for name in "abc":
        put(mk, f"{name}.md", "walrus")
    assert len(mk.search("walrus")) == 3
    put(mk, "b.md", "seal")
    assert sorted(files(mk.search("walrus"))) == ["a.md", "c.md"]


UNGUARDED = """
import os, sys, time
from memkraft import MemKraft
from memkraft.index import update
print("main", flush=True)
os.sched_getaffinity = lambda pid: {0, 1}
update.WORKERS_FROM_BYTES = 1
update.Update._write = lambda self, made: made and (print("writing", flush=True), time.sleep(60))
MemKraft(sys.argv[1]).search("clay")
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(not Path(f"/proc/self/task/{os.getpid()}/children").exists(), reason="needs Linux's /proc")
@pytest.mark.slow
def test_a_kill_leaves_no_worker_and_none_runs_the_main_module(folder, tmp_path):
    script = tmp_path / "program.py"
    script.write_text(UNGUARDED)
    env = os.environ | {"PYTHONPATH": str(corpus.ROOT)}
    with subprocess.Popen([sys.executable, script, folder], stdout=subprocess.PIPE, env=env) as parent:
        said = [parent.stdout.readline(), parent.stdout.readline()]
        children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
        parent.send_signal(signal.SIGKILL)
    assert (said, len(children)) == ([b"main\n", b"writing\n"], 2)
    for _ in range(1000):
        if any(map(is_running, children)):
            time.sleep(0.02)
    assert not any(map(is_running, children))
