"""What a batch saves, and what `nearest` costs: python tests/bench/writes.py [SAVES [MEMORIES]]"""

import os
import random
import statistics
import sys
import tempfile
import time
from contextlib import nullcontext
from unittest import mock

import corpus

from memkraft import MemKraft
from memkraft.memories import nearest

_RNG = random.Random(3)


def seconds_to_save(memory, count, around):
    texts = [corpus.sentence(_RNG) for _ in range(count)]
    start = time.perf_counter()
    with around:
        for text in texts:
            memory.memory_save(text, scope="shop", evidence="Seen.")
    memory.memory_list()  # so that neither side leaves its indexing to the other
    return time.perf_counter() - start


def batching(root, count):
    single, batched = MemKraft(f"{root}/single"), MemKraft(f"{root}/batched")
    slow, quick = seconds_to_save(single, count, nullcontext()), seconds_to_save(batched, count, batched.batch())
    print(f"{count:,} saves, singly / in a batch: {slow:.2f} s / {quick:.2f} s = {slow / quick:.2f}x (at least 3x)")


def with_nearest(root, count):
    memory, yesterday = MemKraft(f"{root}/large"), time.time() - 86400
    folder = memory.base_dir / "memories/shop"
    folder.mkdir(parents=True)
    for number in range(count):
        file = folder / f"{number}.md"
        file.write_text(f"---\nid: m-{number:010x}\nscope: shop\n---\n{corpus.sentence(_RNG)}\n")
        os.utime(file, (yesterday, yesterday))
    memory.memory_list()

    def save_ms():
        return corpus.median_ms(lambda _: memory.memory_save(corpus.sentence(_RNG), scope="shop"), 10)

    ours, plain = [], []
    for _ in range(7):  # in turns, so that neither gains from a quiet moment
        ours.append(save_ms())
        with mock.patch.object(nearest, "neighbours", lambda *args: []):
            plain.append(save_ms())
    first, second = statistics.median(ours), statistics.median(plain)
    print(f"A save on {count:,} memories, with / without nearest: {first:.2f} ms / {second:.2f} ms", end=" ")
    print(f"= {first / second:.2f}x (at most 2x)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        batching(scratch, int(sys.argv[1]) if sys.argv[1:] else 1000)
        with_nearest(scratch, int(sys.argv[2]) if sys.argv[2:] else 10_000)
