"""The append-only audit log, one JSON line a call, and its summary."""

import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from memkraft.errors import NotFoundError, quoted
from memkraft.gateway.home import Home
from memkraft.markdown import names
from memkraft.results import Forgot
from memkraft.store import system
from memkraft.text import times

PATH = "audit.jsonl"
OUTCOMES = ACCEPTED, REFUSED, FAILED = "accepted", "refused", "failed"


class Entry(NamedTuple):
    """Every field is the server's own word, so nothing that a client sent can reach the log."""

    who: str | None = None
    token_id: str | None = None
    bank: str | None = None
    via: str | None = None
    operation: str | None = None
    outcome: str = ACCEPTED
    rule: str | None = None
    stored: bool = False


def append(home: Home, *entries: Entry) -> None:
    """One write to a file opened for appending, so that workers need no lock and the log may be rotated."""
    now = times.stamp(time.time_ns() // 1000)
    data = "".join(json.dumps({"at": now, **entry._asdict()}) + "\n" for entry in entries).encode()
    fd = os.open(f"{home.root}/{PATH}", os.O_WRONLY | os.O_APPEND | os.O_CREAT | system.OPEN_FLAGS, 0o600)
    try:
        while data:
            data = data[os.write(fd, data) :]
    finally:
        os.close(fd)


def forget(home: Home, bank: str, *, dry_run: bool, **what: str | None) -> Forgot:
    """The operator's `forget` in one bank. Its line does not say what was erased."""
    if bank not in (banks := home.bank_ids()):
        raise NotFoundError(f"There is no bank {quoted(bank)}; the banks are {', '.join(banks[:20]) or 'none'}.")
    done = home.bank(bank).forget(dry_run=dry_run, **what)
    if not dry_run:
        append(home, Entry(who="operator", bank=bank, via="command", operation="forget"))
    return done


def _entries(home: Home) -> Iterator[Entry | None]:
    """None stands for a line that cannot be read."""
    with suppress(FileNotFoundError), open(home.full(PATH), "rb") as file:
        for line in file:
            try:
                # A full disk may have left the start of a line before this one.
                record = json.loads(line[line.rindex(b'{"at": ') :])
                entry = Entry(*(record[field] for field in Entry._fields))
            except (ValueError, KeyError, RecursionError):
                yield None
            else:
                yield entry if entry.outcome in OUTCOMES else None


def _outcomes(counts: Counter[str]) -> dict[str, int]:
    return {outcome: counts[outcome] for outcome in OUTCOMES}


def _memories(home: Home, bank: str) -> int:
    folder = home.bank(bank).base_dir / names.MEMORIES
    return sum(name.endswith(".md") for _, _, files in os.walk(folder) for name in files)


def stats(home: Home) -> dict[str, Any]:
    """Calls are counted from the log, and memories from the banks: a repeated save is accepted and stores nothing."""
    total: Counter[str] = Counter()
    rules: Counter[str] = Counter()
    groups = {key: defaultdict[str, Counter[str]](Counter) for key in ("who", "operation", "bank")}
    for entry in _entries(home):
        total[entry.outcome if entry else "unreadable"] += 1
        if entry:
            rules.update([str(entry.rule)] if entry.rule else [])
            for key, group in groups.items():
                if name := getattr(entry, key):
                    group[str(name)][entry.outcome] += 1
                    group[str(name)]["stored"] += bool(entry.stored)
    held = {bank: _memories(home, bank) for bank in home.bank_ids()}
    by_bank = groups["bank"]
    return {
        "calls": _outcomes(total),
        "saves_stored": sum(counts["stored"] for counts in by_bank.values()),
        "memories": sum(held.values()),
        "banks": {
            bank: _outcomes(by_bank[bank]) | {"saves_stored": by_bank[bank]["stored"], "memories": held.get(bank, 0)}
            for bank in sorted(held.keys() | by_bank.keys())
        },
        "identities": {name: _outcomes(counts) for name, counts in sorted(groups["who"].items())},
        "operations": {name: _outcomes(counts) for name, counts in sorted(groups["operation"].items())},
        "rules": dict(rules.most_common()),
        "unreadable_lines": total["unreadable"],
    }
