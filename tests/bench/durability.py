"""The long run of races and kills. Any lost, doubled or half-applied write stops it with an AssertionError.

python3 tests/bench/durability.py [KILLS [OPERATIONS]]
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from corpus import ROOT

sys.path.insert(0, str(ROOT / "tests/kit"))

import torture

KILLS_A_ROUND, CALLS_A_WRITER, WRITERS = 25, 100, 3


def play(job):
    # Each round has a new folder, so that the run measures safety and not the growth of a few files.
    seed, kills = job
    with tempfile.TemporaryDirectory() as folder:
        return kills, torture.kill(folder, seed, kills) if kills else torture.race(
            folder, seed, CALLS_A_WRITER, WRITERS
        )


def main(kills=1000, operations=100_000):
    rounds = [KILLS_A_ROUND] * -(-kills // KILLS_A_ROUND) + [0] * -(-operations // (CALLS_A_WRITER * WRITERS * 3))
    started, killed, done = time.monotonic(), 0, 0
    with ProcessPoolExecutor(3) as pool:
        for more_kills, calls in pool.map(play, enumerate(rounds)):
            killed, done = killed + more_kills, done + calls
            print(f"\r{killed:,} kills, {done:,} operations", end="", file=sys.stderr)
    print(f"\n{killed:,} kills and {done:,} acknowledged operations in {time.monotonic() - started:.0f} s: all whole")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
