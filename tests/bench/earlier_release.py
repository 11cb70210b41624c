"""Hooks, capture and recall against an earlier release, which take turns in one run.

    earlier_release.py CHECKOUT FOLDER [CONVERSATIONS]

CHECKOUT holds the earlier release, and FOLDER is made by make_corpus.py. It needs a POSIX system.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import corpus
from conversations import RNG, compare, grow, run

RECALL = """
import json, resource, statistics, sys, time
from memkraft import MemKraft
from memkraft.mcp import Toolbox
tools, seconds = Toolbox(MemKraft(sys.argv[1])), []
for query in sys.argv[2:]:
    start = time.perf_counter()
    tools.call("recall_memory", {"query": query, "scope": "shop"})
    seconds.append(time.perf_counter() - start)
print(json.dumps([statistics.median(seconds[2:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
"""


def python(checkout, *arguments):
    env = os.environ | {"PYTHONPATH": str(checkout)}
    return subprocess.Popen([sys.executable, "-P", *arguments], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def served(server, **arguments):
    params = {"name": "hook", "arguments": {"event": "prompt", **arguments}}
    start = time.perf_counter()
    server.stdin.write(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode() + b"\n"
    )
    server.stdin.flush()
    assert not json.loads(server.stdout.readline())["result"].get("isError")
    return time.perf_counter() - start


def prompt_hook(scratch, checkouts, notes):
    prompts = (notes / "queries.txt").read_text(encoding="utf-8").splitlines()
    for name in checkouts:
        shutil.copytree(notes, scratch / name, ignore=shutil.ignore_patterns(".memkraft"))
    time.sleep(3)  # a file that has just changed is read again at every search
    for name, checkout in checkouts.items():
        run(scratch / name, "search", "index it", checkout=checkout)
    seconds = {"now": [], "then": [], "served": []}
    with python(checkouts["now"], "-m", "memkraft", "--dir", scratch / "now", "mcp") as server:
        served(server, prompt="start", session_id="first")
        for number, prompt in enumerate(prompts):
            payload = {"hook_event_name": "UserPromptSubmit", "prompt": prompt, "cwd": str(scratch)}
            for name, checkout in checkouts.items():
                cost = run(scratch / name, "hook", "prompt", checkout=checkout, session_id=f"c{number}", **payload)
                seconds[name].append(cost.elapsed)
            seconds["served"].append(served(server, session_id=f"s{number}", **payload))
    now, then, through_server = map(median, seconds.values())
    print(f"prompt hook as a command: {now * 1000:.0f} ms against {then * 1000:.0f} ms, {now / then:.2f}x (0.85x)")
    print(f"through the server: {through_server * 1000:.0f} ms, {through_server / then:.2f}x (0.15x)")


def stop_hook(scratch, checkouts):
    transcript = scratch / "talk.jsonl"
    grow(transcript, 2_000_000)
    costs = {name: [] for name in checkouts}
    for _ in range(15):
        grow(transcript, 1)
        for name, checkout in checkouts.items():
            memory = scratch / f"stop-{name}"
            costs[name].append(run(memory, "hook", "stop", checkout=checkout, transcript_path=str(transcript)))
    compare("hook stop", costs["now"], costs["then"], 1.2)


def start_hook(scratch, checkouts):
    history = scratch / "short"
    history.mkdir()
    for number in range(1000):
        grow(history / f"{number}.jsonl", 12_000, output="ok")
        ended = time.time() - number * 6 * 3600  # four a day
        os.utime(history / f"{number}.jsonl", (ended, ended))
    costs = {name: [] for name in checkouts}
    for name, checkout in checkouts.items():
        run(scratch / f"start-{name}", "capture", "conversations", history, checkout=checkout)
    for number in range(9):
        for name, checkout in checkouts.items():
            payload = {"hook_event_name": "SessionStart", "cwd": "/srv/shop", "session_id": f"c{number}"}
            costs[name].append(run(scratch / f"start-{name}", "hook", "session-start", checkout=checkout, **payload))
    compare("hook start on 1,000 conversations", costs["now"], costs["then"], 0.5)


def capture_and_recall(scratch, checkouts, count):
    """Each conversation leaves about 50 kB of talk."""
    history = scratch / "history"
    history.mkdir()
    for number in range(count):
        grow(history / f"{number}.jsonl", 82_000, output="ok")
    now, then = (
        run(scratch / f"talk-{name}", "capture", "conversations", history, checkout=checkout)
        for name, checkout in checkouts.items()
    )
    size = sum(path.stat().st_size for path in scratch.glob("talk-now/episodes/shop/*.md"))
    compare(f"first capture of {count:,} conversations, {size / 1e6:.0f} MB of episodes", [now], [then], 1.2)
    print(f"its peak memory: {now.mebibytes:.0f} MiB (target: at most 128)")
    queries = [corpus.sentence(RNG, 6) for _ in range(50)]
    found = {name: [] for name in checkouts}
    for _ in range(3):
        for name, checkout in checkouts.items():
            reader = python(checkout, "-c", RECALL, scratch / f"talk-{name}", *queries)
            found[name].append(json.loads(reader.communicate()[0]))
    (ours, peak), (theirs, _) = map(min, found.values())
    print(f"warm recall: {ours * 1000:.0f} ms against {theirs * 1000:.0f} ms, {ours / theirs:.2f}x (1.5x)")
    print(f"its peak memory: {peak:.0f} MiB (target: at most 64)")


def main(earlier, notes, count=2000):
    checkouts = {"now": corpus.ROOT, "then": Path(earlier).resolve()}
    with tempfile.TemporaryDirectory() as scratch:
        prompt_hook(Path(scratch), checkouts, Path(notes))
        stop_hook(Path(scratch), checkouts)
        start_hook(Path(scratch), checkouts)
        capture_and_recall(Path(scratch), checkouts, int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
