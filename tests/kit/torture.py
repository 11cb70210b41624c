"""Races and kills, checked against a model. The tests run it briefly, and bench/durability.py at length.

A writer plays scripts: short series of calls about one fresh token. It logs each call before and after,
so afterwards every call is known to be acknowledged, interrupted or not begun. The files must then show
exactly the acknowledged calls of each script, or one more if the next was interrupted.
"""

import json
import multiprocessing
import os
import random
import shutil
import signal
import threading
import time
from collections import Counter
from pathlib import Path

from memkraft import MemKraft


def scripts(mk, t):
    """For each script, its calls."""
    ids, turns = {}, [{"role": "user", "content": f"said {n}"} for n in range(3)]

    def save(name, **more):
        ids[name] = mk.memory_save(f"{name}{t}", scope="s", **more)["id"]

    return {
        "append": [lambda: mk.note_append("shared", f"- {t}.")],
        "touch": [lambda: mk.tier_touch("shared")],
        "decay_run": [lambda: mk.decay_run(criteria={"older_than_days": 1000}, decay_rate=0.001)],
        "list": [lambda: mk.channel_update("c", "list", t, "append")],
        "channel": [lambda: mk.channel_save("c", {t: 1, t + "b": 2}), lambda: mk.channel_unset("c", t)],
        # Long values, so that lines keep moving to the history folder.
        "state": [lambda: mk.agent_save("s", {"state": f"{t}. " * 4000})],
        "agent": [lambda: mk.agent_save("a", {t: 1, t + "b": 2}), lambda: mk.agent_unset("a", t)],
        "fact": [
            lambda: mk.fact_add("e", "k", t, multi=True),
            lambda: mk.fact_invalidate("e", "k", value=t),
            lambda: mk.fact_retract("e", "k", t),
        ],
        "task": [
            lambda: mk.task_start(t, "work", "c", "x"),
            lambda: mk.task_update(t, "busy"),
            lambda: mk.task_delegate(t, "x", "y"),
            lambda: mk.agent_handoff("y", t, t),
            lambda: mk.task_complete(t),
            lambda: mk.task_cleanup(0),
        ],
        "batch": [lambda: together(mk, t)],
        "episode": [lambda n=n: mk.episode_add(t, turns[:n], scope="s") for n in (1, 2, 3)],
        "rename": [
            lambda: mk.note_write(f"r/old{t}", "text"),
            lambda: mk.note_write(f"r/one{t}", f"[[old{t}]]"),
            lambda: mk.note_write(f"two{t}", f"[[old{t}]]"),
            lambda: mk.decay_apply(f"old{t}"),
            lambda: mk.note_rename(f"old{t}", f"new{t}"),
        ],
        "tombstone": [
            lambda: mk.note_write(f"t/{t}", "text"),
            lambda: mk.tier_set(t, tier="archival"),
            lambda: mk.decay_tombstone(t),
            lambda: mk.decay_restore(t),
        ],
        "memory": [
            lambda: save("a", status="confirmed"),
            lambda: save("b", supersedes=ids["a"]),
            lambda: mk.memory_confirm(ids["b"], evidence="seen", status="working"),
            lambda: mk.memory_demote(ids["b"]),
            lambda: mk.memory_retract(ids["b"]),
            lambda: mk.memory_restore(ids["b"]),
        ],
    }


def together(mk, t):
    with mk.batch():
        mk.note_write(f"b/first{t}", "text")
        mk.note_write(f"b/second{t}", f"[[first{t}]]")
        mk.note_append(f"first{t}", f"[[second{t}]]")


def prepare(folder):
    mk = MemKraft(folder)
    mk.init()
    mk.note_write("shared", "- start.")
    os.utime(mk.note_write("ancient", "text")["path"], (0, 0))
    return mk


def write(mk, log, name, calls):
    rng, fd = random.Random(name), os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    while calls > 0:
        token = f"{name}x{calls}z"
        script, steps = rng.choice(sorted(scripts(mk, token).items()))
        for step in steps:
            os.write(fd, f"begun {script} {token}\n".encode())
            step()
            os.write(fd, f"done {script} {token}\n".encode())
            calls -= 1
    os.close(fd)


def edit_by_hand(mk, stop, added):
    """Like `echo >>`: it takes no lock."""
    while len(added) < 100 and not stop.wait(0.03):
        added.append(f"hand{len(added)}")
        with open(mk.base_dir / "shared.md", "a") as file:
            file.write(f"- {added[-1]}.\n")


def read(mk, stop, reads):
    while not stop.wait(0.02):
        assert mk.link_orphans() == [], "a reader saw half a rename"
        assert all(line.endswith(".") for line in mk.note_read("shared")["body"].split("\n")[:-1] if line)
        for keys in (mk.channel_load("c"), mk.agent_load("a")):
            assert all(key + "b" in keys for key in keys if key.endswith("z")), "a reader saw half a save"
        for task in mk.task_list()[:2]:
            block = mk.agent_inject(task["task_id"], task_id=task["task_id"])
            handed = f"→ {task['task_id']}" in block and "**Status:** completed" not in block
            assert "Task Context" not in block or ("Handoff from" in block) == handed
        reads.append(len(mk.search("text work")))


class Observer:
    """Reads off the files how many calls of a script took effect. Half a call fails an assertion."""

    def __init__(self, mk):
        self.mk = mk
        self.files = {path.relative_to(mk.base_dir).as_posix(): path.read_text() for path in mk.base_dir.rglob("*.md")}
        logs = [*mk.base_dir.glob(".memkraft/decay.jsonl"), *mk.base_dir.glob(".memkraft/history/decay/*")]
        lines = {line for log in logs for line in log.read_text().splitlines()}
        self.events = Counter((event["op"], event["id"]) for event in map(json.loads, lines))
        self.channel, self.agent = mk.channel_load("c"), mk.agent_load("a")

    def burials(self, path):
        """1 once tombstoned, 2 once restored."""
        moves = self.events["tombstone", path] + self.events["restore", path]
        assert (path in self.files, f".memkraft/archive/{path}" in self.files) == (moves != 1, moves == 1), path
        return moves

    def either(self, path):
        return self.files.get(path) or self.files.get(f".memkraft/archive/{path}", "")

    def calls(self, script, t):
        files = self.files
        if script == "append":
            return files["shared.md"].count(f"- {t}.")
        if script == "state":
            return sum(text.count(f'- state: "{t}. ') for path, text in files.items() if "context/agents/s" in path)
        if script == "list":
            return self.channel.get("list", []).count(t)
        if script in ("channel", "agent"):
            keys = getattr(self, script)
            assert t not in keys or t + "b" in keys
            return (t + "b" in keys) * (2 - (t in keys))
        if script == "fact":
            return files.get("facts/e.md", "").count(f": {t} ")
        return getattr(self, script)(t)

    def task(self, t):
        path = f"context/tasks/{t}.md"
        entries = self.either(path).count("\n- ")
        assert self.either(f"scopes/c/context/agents/{t}.md").count("handoff_from") == (entries >= 4), "half a handoff"
        return entries + (entries and self.burials(path))

    def batch(self, t):
        first, second = (self.files.get(f"b/{name}{t}.md", "") for name in ("first", "second"))
        assert bool(first) == (f"[[second{t}]]" in first) == bool(second), "half a batch"
        return int(bool(first))

    def episode(self, t):
        return self.files.get(f"episodes/s/{t}.chat.md", "").count("> said")

    def rename(self, t):
        old, new = (f"r/{name}{t}.md" in self.files for name in ("old", "new"))
        links = [self.files[path] for path in (f"r/one{t}.md", f"two{t}.md") if path in self.files]
        assert all(text == f"[[{'new' if new else 'old'}{t}]]\n" for text in links), "half a rename"
        assert not (old and new) and self.events["move", f"r/old{t}.md"] == new
        return old + len(links) + self.events["decay", f"r/old{t}.md"] + 2 * new

    def tombstone(self, t):
        text = self.either(f"t/{t}.md")
        return text and 1 + ("archival" in text) + self.burials(f"t/{t}.md")

    def memory(self, t):
        found = {path.removeprefix(".memkraft/archive/"): text for path, text in self.files.items() if f"{t}-" in path}
        newer = next((path for path in found if "/b" in path), None)
        if not newer:
            return len(found)
        calls = (
            len(found) + ("working" in found[newer]) + 2 * ("status: confirmed" in found[newer]) + self.burials(newer)
        )
        assert bool(self.mk.search(f"a{t}")) == (calls in (2, 5)), "half a supersession"
        return calls


def answers(mk):
    return mk.search("text work shared", top_k=40), mk.note_list(), mk.task_list("all"), mk.link_orphans()


def check_index(mk):
    """The index that followed the writes must answer as a new one does."""
    followed = answers(mk)
    if os.name == "nt":
        mk._space.index.close()
    shutil.rmtree(mk.base_dir / ".memkraft/cache")
    assert followed == answers(MemKraft(mk.base_dir))


def check(mk, log, by_hand=(), touches_by_readers=0):
    """Returns how many calls were acknowledged."""
    mk.note_write("after", "no lock is stuck")
    assert not os.listdir(mk.base_dir / ".memkraft/local/scratch"), "a temporary file lingers"
    records = Counter(tuple(line.split()) for line in Path(log).read_text().splitlines())
    seen, totals = Observer(mk), Counter()
    for (state, script, token), count in records.items():
        totals[state, script] += count
        if state == "begun" and script not in ("touch", "decay_run"):
            done, applied = records["done", script, token], seen.calls(script, token) or 0
            # Another writer's cleanup may have archived a completed task already.
            assert done <= applied <= count + (script == "task" and count == 5), (script, token, done, applied)
    touches = next(item["access_count"] for item in mk.tier_list() if item["id"] == "shared.md") - touches_by_readers
    assert totals["done", "touch"] <= touches <= totals["begun", "touch"]
    assert totals["done", "decay_run"] <= seen.events["decay", "ancient.md"] <= totals["begun", "decay_run"]
    assert all(seen.calls("append", token) == 1 for token in by_hand), "a hand edit was lost"
    assert mk.doctor()["findings"] == []
    check_index(mk)
    return sum(count for (state, _), count in totals.items() if state == "done")


def race(folder, seed, calls, writers=2):
    """`writers` each of new processes, forks of one instance, and threads sharing it; a reader; an editor."""
    mk, log, stop = prepare(Path(folder, "memory")), Path(folder, "log"), threading.Event()
    by_hand, reads, errors = [], [], []

    def guarded(job, *args):
        try:
            job(*args)
        except BaseException as error:
            errors.append(error)

    def thread(*args):
        return threading.Thread(target=guarded, args=args)

    beside = [thread(read, mk, stop, reads), thread(edit_by_hand, mk, stop, by_hand)]
    workers = [thread(write, mk, log, f"s{seed}t{n}", calls) for n in range(writers)]
    for method in {"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods()):
        process = multiprocessing.get_context(method).Process
        workers += [process(target=write, args=(mk, log, f"s{seed}{method}{n}", calls)) for n in range(writers)]
    # Forks come while threads are at work, but before the editor can have a file open to hand down.
    for worker in [beside[0], *workers, beside[1]]:
        worker.start()
    for worker in workers:
        worker.join()
    stop.set()
    for worker in beside:
        worker.join()
    if errors:
        raise errors[0]
    assert reads and not any(getattr(worker, "exitcode", 0) for worker in workers)
    return check(mk, log, by_hand, len(reads))


def kill(folder, seed, kills, writers=2):
    """Keep `writers` processes writing, and SIGKILL one at a random moment, `kills` times."""
    mk, log, rng = prepare(Path(folder, "memory")), Path(folder, "log"), random.Random(seed)
    write(mk, log, "warm", 40)  # so that the forks spend their short lives writing, not importing
    running = []
    for number in range(kills + writers - 1):
        if number < kills:
            running.append(
                multiprocessing.get_context("fork").Process(target=write, args=(mk, log, f"s{seed}k{number}", 5000))
            )
            running[-1].start()
        if number >= writers - 1:
            time.sleep(rng.uniform(0.01, 0.08))
            victim = running.pop(rng.randrange(len(running)))
            victim.kill()
            victim.join()
            assert victim.exitcode == -signal.SIGKILL, "a writer failed by itself"
    return check(mk, log)
