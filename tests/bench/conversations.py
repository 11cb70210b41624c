"""How capture grows: python tests/bench/conversations.py [TRANSCRIPTS] [MEGABYTES OF EXPORT]

Each figure is a whole command in a new process, as elapsed time and as processor time. It needs a POSIX system.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import NamedTuple

import corpus

RNG = random.Random(1)
OUTPUT = " ".join(corpus.sentence(RNG) for _ in range(100))
REPEATS = 9


class Cost(NamedTuple):
    elapsed: float
    processor: float
    mebibytes: float


def run(memory, *words, checkout=corpus.ROOT, **payload):
    command = [sys.executable, "-P", "-m", "memkraft", "--dir", memory, *words]
    env, start = os.environ | {"PYTHONPATH": str(checkout)}, time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": None if payload else subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, **quiet) as child:
        child.stdin.write(json.dumps(payload).encode())
        child.stdin.close()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, words
    peak = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)


def grow(transcript, size, output=OUTPUT):
    """Add turns in Claude Code's shape until there are `size` more bytes. Most of a turn is the tool's `output`."""
    with open(transcript, "a") as file:
        end = file.tell() + size
        while file.tell() < end:
            for role, content in (
                ("user", corpus.sentence(RNG)),
                ("assistant", [{"type": "tool_use", "name": "Bash", "input": {"command": corpus.sentence(RNG, 4)}}]),
                ("user", [{"type": "tool_result", "content": output}]),
                ("assistant", " ".join(corpus.sentence(RNG) for _ in range(4))),
            ):
                line = {"type": role, "uuid": str(uuid.uuid4()), "sessionId": transcript.stem, "cwd": "/srv/shop"}
                line |= {"timestamp": "2026-03-01T09:00:00.000Z", "message": {"role": role, "content": content}}
                print(json.dumps(line), file=file)


def compare(what, costs, baseline, target):
    ours, theirs = (Cost(*map(min, zip(*runs, strict=True))) for runs in (costs, baseline))
    print(
        f"{what}: {ours.elapsed:.3f} s against {theirs.elapsed:.3f} s, {ours.elapsed / theirs.elapsed:.2f}x; "
        f"{ours.processor / theirs.processor:.2f}x in processor time (target: at most {target}x)"
    )


def stop_hook(scratch):
    costs = {"long": [], "short": []}
    for name, size in (("long", 50_000_000), ("short", 50_000)):
        grow(scratch / f"{name}.jsonl", size)
        first = run(scratch / name, "capture", "conversations", scratch / f"{name}.jsonl")
        print(f"first capture of one transcript of {size:,} bytes: {first.elapsed:.1f} s, {first.mebibytes:.0f} MiB")
    for _ in range(REPEATS):
        for name, runs in costs.items():
            grow(scratch / f"{name}.jsonl", 1)
            runs.append(run(scratch / name, "hook", "stop", transcript_path=str(scratch / f"{name}.jsonl")))
    compare("hook stop after 50 MB, against 50 kB", costs["long"], costs["short"], 1.5)


def first_capture(scratch, count):
    costs = []
    for size in (count, count // 10):
        history = scratch / f"history-{size}"
        history.mkdir()
        for number in range(size):
            grow(history / f"{number}.jsonl", 250_000)
        costs.append(run(scratch / f"memory-{size}", "capture", "conversations", history))
        assert len(list(scratch.glob(f"memory-{size}/episodes/shop/*.md"))) == size
    compare(f"first capture of {count:,} transcripts of 250 kB, against a tenth", costs[:1], costs[1:], 12)
    print(f"its peak memory: {costs[0].mebibytes:.0f} MiB (target: at most 128)")


def export(scratch, size):
    """In Claude.ai's shape. Most of an export is the model's thinking, which is not kept."""
    with open(scratch / "conversations.json", "w") as file:
        while file.tell() < size:
            at = "2026-03-01T09:00:00Z"
            thought = {"type": "thinking", "thinking": OUTPUT}
            turns = []
            for _ in range(20):
                answer = {"type": "text", "text": " ".join(corpus.sentence(RNG) for _ in range(4))}
                turns.append({"sender": "human", "text": corpus.sentence(RNG), "created_at": at})
                turns.append({"sender": "assistant", "content": [thought, answer], "created_at": at})
            file.write("," if file.tell() else "[")
            json.dump({"uuid": str(uuid.uuid4()), "name": "A chat", "chat_messages": turns}, file)
        file.write("]")
    cost = run(scratch / "exported", "capture", "conversations", scratch / "conversations.json")
    assert any(scratch.glob("exported/episodes/*/*.md"))
    print(f"an export of {size:,} bytes: {cost.elapsed:.0f} s, {cost.mebibytes:.0f} MiB (target: at most 256)")


def main(transcripts=400, megabytes=500):
    with tempfile.TemporaryDirectory() as scratch:
        stop_hook(Path(scratch))
        first_capture(Path(scratch), transcripts)
        export(Path(scratch), megabytes * 1_000_000)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
