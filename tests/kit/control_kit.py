"""A client's conversation with its hooks, and a search of every byte in a memory's folder."""

import itertools
import json
import time
from datetime import UTC, datetime

import pytest
from git_support import command
from transcript_kit import claude, lines, write

from memkraft import MemKraftError
from memkraft.talk.hooks import events
from memkraft.talk.hooks.events import Settings

_NUMBERS = itertools.count(1)


class Chat:
    """Its transcript lies beside the memory's folder."""

    def __init__(self, mk, name, folder="/srv/shop", **settings):
        self.mk = mk
        self.name = name
        self.folder = folder
        self.settings = Settings("agent", capture=True, is_off=False)._replace(**settings)
        self.path = mk.base_dir.parent / "transcripts" / f"{name}.jsonl"
        self.records = []

    def hook(self, event, **payload):
        """What the model is told."""
        fields = {"session_id": self.name, "transcript_path": str(self.path), "cwd": str(self.folder)}
        printed = events.run(self.mk._space, event, fields | payload, self.settings)
        return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]

    def add(self, *texts, at=None):
        """The user and the agent speak in turn, and no hook runs."""
        time.sleep(0.002)  # a pause reaches a millisecond back, for clients that round their times
        for role, text in zip(itertools.cycle(("user", "assistant")), texts):
            when = at or datetime.now(UTC).isoformat()
            record = claude(next(_NUMBERS), role, text, self.name, cwd=str(self.folder), timestamp=when)
            self.records.append(record)
            write(self.path, lines([record]), "a")
        time.sleep(0.002)
        return self

    def say(self, *texts, at=None):
        self.add(*texts, at=at).hook("stop")
        return self

    def fork(self, name, *, new_ids=False):
        fork = Chat(self.mk, name, self.folder)
        for record in self.records:
            anew = {"uuid": f"{next(_NUMBERS):032}"} if new_ids else {}
            fork.records.append(record | {"sessionId": name} | anew)
        write(fork.path, lines(fork.records))
        return fork


def capture_all(mk, *flags):
    return command(mk, "capture", "conversations", mk.base_dir.parent / "transcripts", *flags)


def stored(mk):
    """The words of each live conversation, by scope and id."""
    found = {}
    for one in mk.episode_list():
        messages = mk.episode_read(one["episode_id"], scope=one["scope"])["messages"]
        found[one["scope"], one["episode_id"]] = [message["content"] for message in messages]
    return found


def traces(mk, *words):
    """The paths, outside git's own folder, that hold one of the words in their name or their bytes, in any case."""
    found = []
    for path in mk.base_dir.rglob("*"):
        name = path.relative_to(mk.base_dir).as_posix()
        if name.split("/")[0] != ".git":
            data = name.encode() + b"\n" + (path.read_bytes() if path.is_file() else b"")
            found += [name] if any(word.encode().lower() in data.lower() for word in words) else []
    return sorted(found)


def code_of(call, *args, **keywords):
    with pytest.raises(MemKraftError) as refused:
        call(*args, **keywords)
    return refused.value.code


def problems(mk):
    return [one["code"] for one in mk.doctor()["findings"]]
