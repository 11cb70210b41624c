"""The gateway under load, on loopback: python tests/bench/gateway_load.py [--seconds 60] [--gunicorn WORKERS]

Clients share one team bank, each with its own token and connection, and save once for every four recalls.
One client runs before and after the crowd, so that a bank that has grown or a machine that drifts cancels out.
"""

import argparse
import http.client
import json
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import corpus

sys.path.insert(0, str(corpus.ROOT / "tests/kit"))

from gateway_kit import Hub, in_process, under_gunicorn

from memkraft.gateway import tokens


class Client:
    def __init__(self, hub, number, queries):
        self.headers = {"Authorization": f"Bearer {tokens.issue(hub.home, f'client-{number}', 'red')[0]}"}
        self.connection = http.client.HTTPConnection("127.0.0.1", hub.port, timeout=120)
        self.rng, self.queries = random.Random(number), queries
        self.saved, self.errors = [], []

    def post(self, path, body):
        try:
            self.connection.request("POST", path, json.dumps(body).encode(), self.headers)
            response = self.connection.getresponse()
            answer = json.loads(response.read())
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            answer = {"error": repr(error)}
        if "error" in answer or answer.get("result", {}).get("isError"):
            self.errors.append(answer)
        return answer

    def recall(self, query):
        self.post("/v1/banks/team/recall", {"query": query, "scope": "*"})

    def recall_by_mcp(self, query):
        params = {"name": "recall_memory", "arguments": {"query": query, "scope": "*", "bank": "team"}}
        self.post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})

    def work(self, until):
        """Returns the duration of each call."""
        self.connection.close()  # it may have idled out
        durations = []
        while (start := time.perf_counter()) < until:
            if self.rng.random() < 0.2:
                memory = {"text": f"[fact] {corpus.sentence(self.rng)}", "scope": "load", "tags": ["topic:load"]}
                self.saved += filter(None, [self.post("/v1/banks/team/memories", memory).get("id")])
            else:
                self.recall(self.rng.choice(self.queries))
            durations.append(time.perf_counter() - start)
        return durations


def resident_mb(pid):
    """Of the process and its workers. Linux only; elsewhere 0."""
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256 + sum(map(resident_mb, children))
    except OSError:
        return 0


def phase(clients, seconds, pid):
    """Calls a second. Prints the latency, and the server's memory after each sixth of the time."""
    start, sizes = time.perf_counter(), []
    with ThreadPoolExecutor(len(clients)) as pool:
        running = [pool.submit(client.work, start + seconds) for client in clients]
        for _ in range(6):
            time.sleep(seconds / 6)
            sizes.append(round(resident_mb(pid)))
    durations = [duration for future in running for duration in future.result()]
    rate, cuts = len(durations) / (time.perf_counter() - start), statistics.quantiles(durations, n=100)
    print(f"{len(clients):2} client(s): {rate:.0f} calls/s, median {cuts[49] * 1e3:.1f} ms, ", end="")
    print(f"p99 {cuts[98] * 1e3:.0f} ms, memory {sizes} MB")
    return rate


def compare_recall(memory, client, queries):
    calls = {"library": lambda query: memory.memory_recall(query, scope="*"), "REST": client.recall}
    calls["MCP"] = client.recall_by_mcp
    rounds = [
        {name: corpus.median_ms(lambda n, call=call: call(queries[n]), len(queries)) for name, call in calls.items()}
        for _ in range(6)
    ]
    medians = {name: statistics.median(taken[name] for taken in rounds[1:]) for name in calls}
    for name, taken in medians.items():
        print(f"recall, {name}: {taken:.2f} ms, {taken / medians['library']:.2f}x the library (target: at most 2x)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("notes", 10_000), ("clients", 32), ("seconds", 60), ("gunicorn", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        hub = Hub(Path(folder), requests_per_minute=10**6)  # a lone client at full speed is above real use
        memory = hub.home.bank("team/red")
        queries = corpus.make(memory.base_dir, args.notes)
        memory.search("build the index")
        with under_gunicorn(hub, args.gunicorn) if args.gunicorn else in_process(hub) as server:
            clients = [Client(hub, number, queries) for number in range(args.clients)]
            compare_recall(memory, clients[0], queries)
            plan = [(clients[:1], args.seconds / 6), (clients, args.seconds), (clients[:1], args.seconds / 6)]
            before, crowd, after = (phase(*step, server.pid) for step in plan)
        saved = [name for client in clients for name in client.saved]
        held = {"m-" + path.stem[-10:] for path in memory.base_dir.glob("memories/load/*.md")}
        errors, lost = [error for client in clients for error in client.errors], set(saved) - held
    print(f"throughput: {crowd / ((before + after) / 2):.0%} of one client's (target: at least 70%)")
    print(f"saves: {len(saved)}, lost: {len(lost)}, errors: {len(errors)} {errors[:3] or ''}")
    sys.exit(bool(errors or lost))


if __name__ == "__main__":
    main()
