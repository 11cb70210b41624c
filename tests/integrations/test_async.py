"""From async code no call stalls the loop, and a cancelled write is whole or absent."""

import asyncio
import random
import threading
from contextlib import contextmanager

import pytest

from memkraft import MemKraft

PATIENCE = 20


def library(mk):
    def both(name):
        with mk.batch():
            mk.note_write(f"{name}-a", name)
            mk.note_write(f"{name}-b", name)

    return lambda name: asyncio.to_thread(both, name), lambda: asyncio.to_thread(mk.search, "w0")


def memory_tool(mk):
    pytest.importorskip("anthropic")
    from memkraft.integrations.anthropic import AsyncMemoryTool, MemoryTool

    for number in range(20):
        for side in "ab":
            MemoryTool(mk).call({"command": "create", "path": f"/memories/{number}/{side}.md", "file_text": "x"})
    tool = AsyncMemoryTool(mk)

    def move(name):
        return tool.call({"command": "rename", "old_path": f"/memories/{name[1:]}", "new_path": f"/memories/{name}"})

    return move, lambda: tool.call({"command": "view", "path": "/memories"})


def graph_store(mk):
    base = pytest.importorskip("langgraph.store.base")
    from memkraft.integrations.langgraph import MemKraftStore

    store = MemKraftStore(mk)
    return lambda name: store.abatch([base.PutOp((name,), key, {}) for key in "ab"]), lambda: store.asearch(())


def session(mk):
    pytest.importorskip("agents")
    from memkraft.integrations.openai_agents import MemKraftSession

    def add(name):
        return MemKraftSession(mk, name).add_items([{"role": "user", "content": name}])

    return add, MemKraftSession(mk, "w0").get_items


# Each gives a read, and a write that makes two files with the given name in their paths.
each_way = pytest.mark.parametrize("way", [library, memory_tool, graph_store, session])


def files_of(mk, name):
    paths = (path.relative_to(mk.base_dir).as_posix() for path in mk.base_dir.rglob("*.md"))
    return [path for path in paths if name in path and not path.startswith(".")]


@contextmanager
def another_writer(mk):
    """It holds the write lock until the block ends. It gives up first only if the loop has stalled."""
    holding, done, in_time = threading.Event(), threading.Event(), []

    def hold():
        with MemKraft(mk.base_dir).batch():
            holding.set()
            in_time.append(done.wait(PATIENCE))

    thread = threading.Thread(target=hold)
    thread.start()
    holding.wait(PATIENCE)
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert in_time == [True]


@each_way
def test_the_loop_runs_on_while_a_write_waits_for_the_lock(mk, way):
    write, read = way(mk)

    async def main():
        await write("w0")
        with another_writer(mk):
            waiting = asyncio.ensure_future(write("w1"))
            await asyncio.sleep(0.02)
            assert await read()
            assert not waiting.done()
        await waiting

    asyncio.run(main())
    assert len(files_of(mk, "w1")) == 2


@each_way
def test_a_read_runs_outside_the_loops_thread(mk, way, monkeypatch):
    _, read = way(mk)
    threads, original = [], mk._space.index.read
    monkeypatch.setattr(mk._space.index, "read", lambda query: threads.append(threading.get_ident()) or original(query))
    asyncio.run(read())
    assert threads
    assert threading.get_ident() not in threads


@each_way
def test_a_cancelled_write_is_whole_or_absent(mk, way):
    (write, _), rng = way(mk), random.Random(1)
    names, acknowledged = [f"w{number}" for number in range(10, 19)], []

    async def main():
        with another_writer(mk):  # so that one is sure to be cancelled after it has begun
            begun = asyncio.ensure_future(write("w9"))
            await asyncio.sleep(0.05)
            begun.cancel()
        with pytest.raises(asyncio.CancelledError):
            await begun
        for name in names:
            task = asyncio.ensure_future(write(name))
            await asyncio.sleep(rng.choice([0, 0.001, 0.003, 0.03]))
            if not task.cancel():
                task.result()
                acknowledged.append(name)
            await asyncio.wait([task])
        await write("w19")

    asyncio.run(main())
    with mk._space.store.frozen():
        assert {len(files_of(mk, name)) for name in ("w9", *names)} <= {0, 2}
        assert {len(files_of(mk, name)) for name in ("w19", *acknowledged)} == {2}


def test_cancelled_writes_neither_starve_reads_nor_land_on_a_later_one(mk):
    pytest.importorskip("langgraph")
    from memkraft.integrations.langgraph import MemKraftStore

    store = MemKraftStore(mk)

    async def main():
        await store.aput(("a",), "k", {"n": "first"})
        with another_writer(mk):
            stale = [asyncio.ensure_future(store.aput(("a",), "k", {"n": n})) for n in range(50)]
            await asyncio.sleep(0.02)
            assert (await store.aget(("a",), "k")).value == {"n": "first"}
            for task in stale:
                task.cancel()
            await asyncio.wait(stale)
        await store.aput(("a",), "k", {"n": "last"})

    asyncio.run(main())
    assert store.get(("a",), "k").value == {"n": "last"}
