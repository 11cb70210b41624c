"""Whether a call costs what its own job costs. Each line is a ratio of processor time within this run.

python3 tests/bench/own_cost.py [upkeep] [scopes] [whole] [channels]
"""

import os
import random
import resource
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from corpus import make, sentence

from memkraft import MemKraft

NOTES = 10_000


def processor_ms(call):
    """The processor time of `call`, and of the processes that it has waited for."""
    before = time.process_time() + sum(os.times()[2:4])
    call()
    return (time.process_time() + sum(os.times()[2:4]) - before) * 1000


def median_ms(call, times=3):
    return statistics.median(processor_ms(lambda: call(number)) for number in range(times))  # noqa: B023


def report(what, cost, base, target):
    print(f"{what:74} {cost:9.1f} ms {base:9.1f} ms {cost / base:6.2f}x  (target: {target})")


def upkeep(folder):
    """Each call is the first of a new instance, as a command's is."""
    make(folder, NOTES)

    def first_index(_):
        shutil.rmtree(Path(folder, ".memkraft/cache"), ignore_errors=True)
        MemKraft(folder).search("anything")

    base = median_ms(first_index)
    report(
        f"status, against a first index of {NOTES:,} notes", median_ms(lambda _: MemKraft(folder).status()), base, 0.25
    )
    report("reflect, against the same", median_ms(lambda _: MemKraft(folder).reflect()), base, 3)


def with_users(folder, count):
    """A folder in which each user has a little talk, a few facts and a memory."""
    memory, chance = MemKraft(folder), random.Random(1)
    with memory.batch():
        for user in range(count):
            own = memory.within(f"user-{user}")
            own.episode_add("chat", [{"role": "user", "content": sentence(chance)} for _ in range(20)])
            own.fact_add(f"user-{user}", "motto", sentence(chance))
            own.agent_save("bot", {"focus": sentence(chance)})
            own.memory_save(sentence(chance))
    for _ in range(3):
        memory.search("warm")
        time.sleep(0.05)
    return memory


def scopes(folder):
    costs = {}
    for count in (10, 1000):
        memory = with_users(Path(folder, str(count)), count)
        calls = {
            "export": lambda n: memory.export(Path(folder, "out.jsonl"), scope=f"user-{n}"),  # noqa: B023
            "forget, dry run": lambda n: memory.forget(scope=f"user-{n}", dry_run=True),  # noqa: B023
            "forget": lambda n: memory.forget(scope=f"user-{n}"),  # noqa: B023
        }
        for name, call in calls.items():
            costs.setdefault(name, []).append(median_ms(call, 5))
    for name, (few, many) in costs.items():
        report(f"{name} of one user among 1,000, against among 10", many, few, "near 1, where erasing allows")


def whole(folder):
    """A conversation of 5,000 messages is given again, with one more."""
    chance = random.Random(1)
    for kind, fields in (("with ids", ["role", "content", "id"]), ("without ids", ["role", "content"])):
        talk = [{"role": ("user", "assistant")[n % 2], "content": sentence(chance), "id": f"m{n}"} for n in range(5010)]
        talk = [{field: message[field] for field in fields} for message in talk]
        memory = MemKraft(Path(folder, kind))
        memory.episode_add("chat", talk[:5000], scope="s")
        memory.search("warm")
        again = median_ms(lambda n: memory.episode_add("chat", talk[: 5001 + n], scope="s"), 5)  # noqa: B023
        base = median_ms(lambda n: MemKraft(Path(folder, f"{kind} {n}")).episode_add("chat", talk, scope="s"))  # noqa: B023
        report(f"a whole conversation again, {kind}, against storing and indexing it", again, base, 0.1)


def channels(folder):
    """One turn in each of 10,000 channels. Run it alone, since the peak is that of the whole process."""
    memory, chance = MemKraft(folder), random.Random(1)
    for number in range(10_000):
        text = sentence(chance)
        memory.channel_record(f"chat-{number}", f"user-{number}", text)
        memory.agent_inject("bot", f"chat-{number}", query=text, speaker=f"user-{number}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"peak memory in serving 10,000 channels: {peak:.0f} MiB  (target: under 150)")


if __name__ == "__main__":
    for measure in (channels, upkeep, scopes, whole):  # first the one that takes the peak memory of this process
        if measure.__name__ in sys.argv or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                measure(scratch)
