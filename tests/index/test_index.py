import errno
import json
import os
import random
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import pytest
from support import files, put, run_cli, snapshot

from memkraft import MemKraft, MemKraftWarning, StorageError
from memkraft.index import index, schema, update, watch
from memkraft.index.rows import Filter, Order, Shelf
from memkraft.index.snapshot import Snapshot
from memkraft.index.terms import Terms
from memkraft.index.views import PendingFiles
from memkraft.store.folder import Folder

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


@pytest.fixture(params=[pytest.param("inotify", marks=linux), "sweep"])
def live(request, mk, monkeypatch):
    """A long-lived instance that follows the folder in one of the two ways."""
    monkeypatch.setattr(index, "WATCH_FROM", 0 if request.param == "inotify" else 10**9)
    put(mk, "d/a.md", "walrus")
    mk.search("x"), mk.search("x")
    if request.param == "inotify" and not mk._space.index._watcher:
        pytest.skip("this file system gives no reliable events")
    return mk


def found(mk, word="walrus"):
    return sorted(files(mk.search(word, top_k=999)))


def cache(mk):
    return next((mk.base_dir / ".memkraft/cache").glob(f"{schema.NAME}*.sqlite3"))


def test_every_kind_of_hand_edit_is_visible_to_the_next_call(live, tmp_path):
    root = live.base_dir
    file = root / "d/a.md"
    times = file.stat()
    file.write_text("seal!!")
    if sys.platform != "win32":  # Windows lists no time of change that would give this edit away
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert (found(live), found(live, "seal")) == ([], ["d/a.md"])
    put(live, "d/.a.swp", "walrus").replace(file)
    put(live, "new/deep/b.md", "walrus")
    assert found(live) == ["d/a.md", "new/deep/b.md"]
    (root / "new").rename(root / "moved")
    put(live, "moved/deep/c.md", "walrus")
    assert found(live) == ["d/a.md", "moved/deep/b.md", "moved/deep/c.md"]
    put(live, ".memkraftignore", "c.md")
    file.unlink()
    assert found(live) == ["moved/deep/b.md"]
    (root / "moved").rename(tmp_path / "outside")
    assert found(live) == []
    if sys.platform == "win32":  # which removes no open file
        live._space.index.close()
    shutil.rmtree(root)
    put(live, "again.md", "walrus")
    assert found(live) == ["again.md"]
    put(live, ".memkraft/archive/old.md", "pulled from another clone")
    assert live.decay_is_tombstoned("old")


def test_a_write_and_the_next_read_touch_only_that_file(live, monkeypatch):
    for n in range(30):
        put(live, f"n{n}.md", "text")
    time.sleep(0.05)
    found(live)
    read = []
    monkeypatch.setattr(
        update, "read_file", lambda full, path, real=update.read_file: read.append(path) or real(full, path)
    )
    MemKraft(live.base_dir).fact_add("e", "pet", "walrus")
    read.clear()
    assert found(live) == ["d/a.md", "facts/e.md"] and set(read) == {"facts/e.md"}


@linux
@pytest.mark.parametrize("trouble", ["overflow", "watch limit", "fork", "remote"])
def test_the_sweep_takes_over_when_events_cannot_be_trusted(mk, monkeypatch, trouble):
    monkeypatch.setattr(index, "WATCH_FROM", 0)
    if trouble == "remote":
        monkeypatch.setattr(watch, "_file_system", lambda root: "nfs4")
    if trouble == "watch limit":
        monkeypatch.setattr(watch.Watcher, "add", lambda self, folder: setattr(self, "complete", False))
    put(mk, "a.md", "x")
    found(mk), found(mk)
    if trouble == "overflow":
        with open("/proc/sys/fs/inotify/max_queued_events") as limit:
            for n in range(min(int(limit.read()), 100_000) + 9):
                os.utime(put(mk, f"{n}.txt", "") if n < 2 else mk.base_dir / f"{n % 2}.txt")
    put(mk, "b.md", "walrus")
    if trouble == "fork":
        if not (child := os.fork()):
            os._exit(found(mk) != ["b.md"])
        assert os.waitpid(child, 0)[1] == 0
    assert found(mk) == ["b.md"]


def test_between_slow_sweeps_writes_show_at_once_and_nothing_stale_is_returned(mk, monkeypatch):
    for name, value in (("WATCH_FROM", 10**9), ("CHEAP_SWEEP", -1), ("CHEAP_ENTRIES", 0), ("SWEEP_PAUSE", 3600)):
        monkeypatch.setattr(index, name, value)
    for name in "abc":
        put(mk, f"{name}.md", "walrus")
    found(mk)
    put(mk, "a.md", "a seal")
    (mk.base_dir / "b.md").unlink()
    put(mk, "unseen.md", "walrus")
    MemKraft(mk.base_dir).channel_save("c", {"pet": "x"})
    assert (found(mk), found(mk, "pet")) == (["c.md"], ["context/channels/c.md"])
    mk._space.index.expire()
    assert found(mk) == ["c.md", "unseen.md"]


def scribble(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + random.Random(0).randbytes(len(data) - 4096))


def remove_folder(path):
    shutil.rmtree(path.parent)


def overwrite_all(path):
    for file in path.parent.iterdir():
        file.write_bytes(b"junk")


def drop_table(path):
    db = sqlite3.connect(path)
    db.execute("DROP TABLE postings")
    db.close()


@pytest.mark.parametrize(("keep_open", "order"), [(False, 1), (True, 1), (True, -1)])
@pytest.mark.parametrize(
    "damage",
    [os.unlink, remove_folder, lambda path: path.write_bytes(b"junk" * 999),
     lambda path: path.write_bytes(b""), scribble, drop_table, overwrite_all],
)  # fmt: skip
def test_a_damaged_cache_rebuilds_by_itself(mk, damage, keep_open, order):
    if sys.platform == "win32" and keep_open and damage in (os.unlink, remove_folder, overwrite_all):
        pytest.skip("Windows does not let an open database be removed, or its memory map be cut")
    put(mk, "a.md", "walrus")
    hits = mk.search("walrus")
    mk._space.index.database.close()
    if keep_open:
        mk.search("walrus")
    damage(cache(mk))
    assert [memory.search("walrus") for memory in [mk, MemKraft(mk.base_dir)][::order]] == [hits, hits]
    put(mk, "b.md", "walrus")
    assert found(mk) == ["a.md", "b.md"]


@pytest.mark.slow
def test_an_updated_index_answers_exactly_as_a_new_one(live, monkeypatch, tmp_path):
    monkeypatch.setattr(schema, "BLOCK", 8)
    rng, words = random.Random(0), ["kiln", "glaze", "clay", "the", "[[n1]]", "#tag", "가마", "\n\n"]
    for step in range(150):
        path, text = f"d/n{rng.randrange(30)}.md", " ".join(rng.choices(words, k=rng.randrange(12)))
        if rng.random() < 0.25:
            (live.base_dir / path).unlink(missing_ok=True)
        elif rng.random() < 0.2:
            live.channel_save(path, {"k": text})
        else:
            put(live, path, text)
        if step % 3:
            live.search("kiln")
    monkeypatch.setenv("MEMKRAFT_CACHE_DIR", str(tmp_path / "elsewhere"))
    new = MemKraft(live.base_dir)
    for query in words:
        assert live.search(f"{query} clay", top_k=99) == new.search(f"{query} clay", top_k=99) != []
    assert live.link_backlinks("n1") == new.link_backlinks("n1") and list((tmp_path / "elsewhere").rglob("*.sqlite3"))


def test_a_note_that_could_not_be_read_is_tried_again(live, monkeypatch):
    def failing(full, path):
        raise StorageError(f"{path}: input/output error")

    put(live, "d/b.md", "walrus")
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="input/output"):
        patch.setattr(update, "read_file", failing)
        assert "d/b.md" not in found(live)
    assert found(live) == ["d/a.md", "d/b.md"]


def test_a_read_only_folder_is_searchable(mk, monkeypatch):
    def refuse(self, path):
        raise OSError(errno.EROFS, "Read-only file system")

    put(mk, "a.md", "walrus [[b]]")
    monkeypatch.setattr(Folder, "private", refuse)
    assert found(mk) == mk.link_backlinks("b") == files(mk.memory_recall("walrus", scope="*")["results"]) == ["a.md"]
    assert mk.note_read("a") and mk.working_set() and os.listdir(mk.base_dir) == ["a.md"]
    with pytest.raises(OSError, match="Read-only"):
        mk.note_append("a", "x")


@pytest.mark.slow
def test_a_long_first_index_shows_progress_and_changes_no_note(mk):
    for n in range(index.PROGRESS_FROM):
        put(mk, f"n{n}.md", f"word{n}")
    before = snapshot(mk.base_dir)
    first, second = (run_cli("--dir", mk.base_dir, "search", "word7") for _ in range(2))
    assert "indexed 2,000 of 2,000" in first.stderr and "n7.md:1" in first.stdout == second.stdout
    assert snapshot(mk.base_dir) == before


def test_a_huge_note_is_indexed_in_pieces_and_leaves_no_trace(mk, monkeypatch):
    monkeypatch.setattr("memkraft.index.postings._STRETCH_CHARS", 50)
    put(mk, "small.md", "walrus seal")
    for text in ("walrus", " ".join(f"walrus w{number}" for number in range(90)), "walrus " * 40, "walrus"):
        mk.note_write("big", text, overwrite=True)
        assert sorted(set(files(mk.search("walrus")))) == ["big.md", "small.md"]
        assert bool(mk.search("w89")) == ("w89" in text)
    mk.decay_tombstone("big")
    assert mk._space.query(lambda found: len(Terms(found, ()).postings("walrus", tuple(Shelf)))) == 1


def test_counts_and_lists_that_skip_the_plain_notes_agree_with_every_row(mk):
    labels = ["", "", "scope: shop", "scope: blog", "status: tentative", "status: deprecated", "trust: external"]
    for number, label in enumerate([*labels, "kind: preference", "kind: change", "scope: [unclosed"]):
        put(mk, f"note{number}.md", f"---\n{label}\n---\nA kiln.\n")
    with pytest.warns(MemKraftWarning, match="note9.md"):
        mk.memory_save("A kiln.", scope="shop", status="working")
    cases = {
        Filter(("note",), scopes=("shop",)): lambda row: row.kind == "note" and row.scope in (None, "shop"),
        Filter(("note",), other_statuses=("tentative",), other_than=("change",), trusted=True): lambda row: (
            row.kind == "note" and row.status != "tentative" and row.category != "change" and not row.trust
        ),
        Filter(statuses=("tentative", "working")): lambda row: row.status in ("tentative", "working"),
        Filter(statuses=("confirmed",)): lambda row: row.status == "confirmed",
        Filter(categories=("preference",)): lambda row: row.category == "preference",
        Filter(shared=False): lambda row: row.scope,
    }

    def check(snapshot):
        for wanted, holds in cases.items():
            expected = list(filter(holds, snapshot.files(Filter())))
            assert expected
            assert (snapshot.files(wanted), snapshot.count(wanted)) == (expected, len(expected)), wanted

    mk._space.query(check)


def test_what_a_batch_extracted_is_used_only_while_the_file_is_the_same(mk):
    with mk.batch():
        added = [mk.episode_add(name, [{"role": "user", "content": "A walrus."}], scope="shop") for name in "abc"]
    edited = mk.base_dir / added[0]["files"][0]
    edited.write_bytes(edited.read_bytes().replace(b"walrus", b"beaver"))
    assert sorted(files(mk.search("walrus"))) == [one["files"][0] for one in added[1:]]
    assert files(mk.search("beaver")) == added[0]["files"]


def test_no_fork_falls_within_the_use_of_a_batchs_own_database(mk, monkeypatch):
    """A fork waits for the index's mutex."""
    held = []

    def watched(method):
        def call(*args):
            held.append(mk._space.index._mutex._is_owned())
            return method(*args)

        return call

    for name in ("__init__", "update", "close"):
        monkeypatch.setattr(PendingFiles, name, watched(getattr(PendingFiles, name)))
    with mk.batch():
        mk.note_write("Kiln", "Hot.")
        mk.note_read("Kiln")
    assert held == [True] * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_connection_of_an_abandoned_instance_does_not_cross_a_fork(tmp_path):
    memory = MemKraft(tmp_path)
    memory.search("kiln")
    connection = memory._space.index.database.connection
    index._INDEXES.remove(memory._space.index)  # as when it is being collected
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        connection.execute("SELECT 1")


@pytest.mark.parametrize("seed", range(3))
def test_a_chat_that_was_indexed_as_it_grew_is_indexed_like_one_that_was_read_whole(mk, seed):
    def indexed():
        mk.search("walrus")
        with closing(sqlite3.connect(cache(mk))) as db:
            number, details, created = db.execute("SELECT id, details, created FROM files").fetchone()
            keys = db.execute("SELECT * FROM keys WHERE file = ?", (number,)).fetchall()
            pieces = db.execute("SELECT * FROM bodies ORDER BY id").fetchall()
        return json.loads(details), created, sorted(keys, key=repr), pieces, mk.search("walrus tea", scope="family")

    rng = random.Random(seed)
    said = ["The walrus is back.", "Always answer in French.", "ok", "Tea at five?\n\n### no heading", "Never use tea."]
    for number in range(40):
        speaker, role = rng.choice([("Ann", "user"), ("Bob", "user"), ("bot", "assistant")])
        at = f"2026-03-01T10:{number + rng.choice([0, 0, 9]):02}:00Z"
        mk.channel_record("family", speaker, rng.choice(said), role=role, at=at)
        mk.search("walrus")
    grown = indexed()
    shutil.rmtree(cache(mk).parent)
    assert "resume" in grown[0]
    assert grown == indexed()


@pytest.mark.parametrize("kinds", [("episode",), ("episode", "memory")])
@pytest.mark.parametrize("shared", [True, False])
def test_listing_one_scope_does_not_go_through_the_others(kinds, shared):
    def steps(scopes):
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript(schema.TABLES)
            rows = [(f"{number}.md", f"user-{number}", number) for number in range(scopes)]
            db.executemany("INSERT INTO files (path, kind, scope, created) VALUES (?, 'episode', ?, ?)", rows)
            taken = []
            db.set_progress_handler(lambda: taken.append(1), 1)
            (found,) = Snapshot(db).files(Filter(kinds, ("user-0",), shared), Order.NEWEST, 3)
        assert found.path == "0.md"
        return len(taken)

    assert steps(500) < steps(2) * 2
