"""How costs grow, and what a durable write costs. Each line is a ratio within this run.

python3 tests/bench/scaling.py
"""

import os
import tempfile
import time
from pathlib import Path

from corpus import make, median_ms

from memkraft import MemKraft
from memkraft.facts.format import FactLine
from memkraft.index import update
from memkraft.markdown import entries
from memkraft.text import times

START = 1_700_000_000 * times.SECOND


def report(what, small, large):
    print(f"{what:58} {small:8.2f} ms {large:8.2f} ms {large / small:6.1f}x")


def put(folder, path, text):
    Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
    Path(folder, path).write_text(text)


def settled(folder):
    mk = MemKraft(folder)
    mk.init()
    for _ in range(3):
        mk.search("warm")
        time.sleep(0.05)
    return mk


def fact_lines(count):
    stamps = (times.stamp(START + n) for n in range(count))
    return "".join(FactLine("k", f"value {n}", stamp, stamp).line() for n, stamp in enumerate(stamps))


def bare_write(path):
    data = path.read_bytes()
    with open(f"{path}.tmp", "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)


def durable_writes():
    for count in (10, 1000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            put(folder, "facts/e.md", fact_lines(count))
            put(folder, "copy", fact_lines(count))
            mk = settled(folder)
            bare = median_ms(lambda n: bare_write(Path(folder, "copy")), 100)
            ours = median_ms(lambda n: mk.fact_add("e", "k", n), 100)  # noqa: B023
            report(f"bare write, fact_add; {count:,} facts (allowed {3 * bare + 1:.2f} ms)", bare, ours)


def long_files(folder, count):
    put(folder, "facts/e.md", fact_lines(count))
    updates = (entries.write("active", f"step {n}", {"at": times.stamp(START + n)}) for n in range(count))
    put(folder, "context/tasks/t.md", "".join(updates))
    put(folder, "hub.md", "hub")
    for n in range(count):
        put(folder, f"notes/n{n}.md", "[[hub]]")
    mk = settled(folder)
    return {
        "fact_at, new instance, by facts": median_ms(lambda n: MemKraft(folder).fact_at("e", "k"), 5),
        "fact_history, by facts": median_ms(lambda n: mk.fact_history("e"), 5),
        "agent_inject, by the task's updates": median_ms(lambda n: mk.agent_inject("a", task_id="t"), 5),
        "link_backlinks, by backlinks": median_ms(lambda n: mk.link_backlinks("hub"), 5),
        "link_graph, by backlinks": median_ms(lambda n: mk.link_graph("hub"), 3),
        "task_update, by updates": median_ms(lambda n: mk.task_update("t", "active"), 5),
        "note_rename, by backlinks": median_ms(lambda n: mk.note_rename("hub", "centre"), 1),
    }


def many_notes(folder, count):
    queries = make(folder, count)
    mk, read, real = settled(folder), set(), update.read_file
    update.read_file = lambda full, path: read.add(path) or real(full, path)
    cycle = median_ms(lambda n: (mk.fact_add("e", "k", n), mk.search(queries[n])))
    update.read_file = real
    print(f"On {count:,} notes, 20 writes with a search after each read: {', '.join(read)}")
    return {"a write and the next search, by notes": cycle, "reflect, by notes": median_ms(lambda n: mk.reflect(), 3)}


def unrelated_tasks():
    with tempfile.TemporaryDirectory() as folder:
        query = make(folder, 10_000)[0]
        mk = settled(folder)
        mk.task_start("mine", query, "dev", "me")
        alone = median_ms(lambda n: mk.agent_inject("me", "dev", "mine"), 100)
        for n in range(5000):
            attributes = {"at": times.stamp(START), "op": "start", "channel": f"c{n % 50}", "to": "other"}
            put(folder, f"context/tasks/t{n}.md", entries.write("active", query, attributes))
        crowded = median_ms(lambda n: mk.agent_inject("me", "dev", "mine"), 100)
        report("agent_inject beside 0, 5,000 unrelated tasks", alone, crowded)


def main():
    durable_writes()
    unrelated_tasks()
    print("At 1,000 and 10,000:")
    for measure in (many_notes, long_files):
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            small, large = measure(first, 1000), measure(second, 10_000)
        for what in small:
            report(what, small[what], large[what])


if __name__ == "__main__":
    main()
