"""Forgetting one conversation, against a first index of all: python tests/bench/forgetting.py [CONVERSATIONS]

Each figure is a whole command in a new process, as elapsed time and as processor time. It needs a POSIX system.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from conversations import compare, grow, run

REPEATS = 3


def captured(scratch, count):
    history = scratch / "history"
    history.mkdir()
    for number in range(count):
        grow(history / f"talk-{number}.jsonl", 250_000)
    memory = scratch / "memory"
    run(memory, "capture", "conversations", history)
    shutil.rmtree(history)
    return memory


def main(count=2000):
    with tempfile.TemporaryDirectory() as scratch:
        memory = captured(Path(scratch), count)
        indexing = []
        forgetting = []
        for number in range(REPEATS):
            shutil.rmtree(memory / ".memkraft/cache")
            indexing.append(run(memory, "search", "anything"))
            forgetting.append(run(memory, "forget", f"talk-{number}", "--yes"))
        assert len(list(memory.glob("episodes/shop/*.md"))) == count - REPEATS
    compare(f"forgetting one conversation of {count:,}, against a first index", forgetting, indexing, 1)
    print(f"its peak memory: {max(cost.mebibytes for cost in forgetting):.0f} MiB (target: at most 256)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
