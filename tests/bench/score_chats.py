#!/usr/bin/env python3
"""Score the block that `agent_inject` gives an agent in a chat. Nobody saves anything by hand.

    score_chats.py FOLDER_OR_FILE... [--budget 1000] [--engine bm25s] [--embed MODULE:FUNCTION] [--llm MODULE:FUNCTION]

A chat is a JSON file, perhaps gzipped, with `messages` (channel, speaker, role, text, at), perhaps `members`
(for each channel, who reads it), and `questions`. A question is put by `asker` in `channel`, after the first
`after` messages, and at the time `at` if it has one. With --llm, `learn` runs before each question.
Prints one JSON object of means:

    shown      the share of a question's `include` phrases that its block holds; of a list, any one counts
    complete   the block holds them all
    leaked     it holds one of the question's `private` phrases
    stale      it holds one of the `stale` phrases, and not the whole answer
    tokens     the block's size, at four characters a token
"""

from __future__ import annotations

import argparse
import gzip
import importlib
import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

Json = dict[str, Any]


def plain(text: str) -> str:
    """Quoting, escapes, case and spacing do not count."""
    return " ".join(re.sub(r"(?m)^\s*(> ?)+|[\\`*\"]", "", text).lower().split())


class Ours:
    def __init__(self, folder: str, members: dict[str, list[str]], embed: Any = None, llm: Any = None) -> None:
        from memkraft import MemKraft

        self.memory, self.embed, self.llm = MemKraft(folder, embed=embed), embed, llm
        self.has_chats = hasattr(self.memory, "channel_record")
        self.days: dict[tuple[str, str], list[Json]] = defaultdict(list)
        self.members = members
        for channel, people in members.items() if self.has_chats else ():
            self.memory.channel_members(channel, people)

    def hear(self, messages: list[Json]) -> None:
        self.now = messages[-1]["at"]
        with self.memory.batch():
            if self.has_chats:
                for m in messages:
                    self.memory.channel_record(m["channel"], m["speaker"], m["text"], role=m["role"], at=m["at"])
            else:
                self._hear_as_episodes(messages)
        if self.llm:
            self.memory.learn(llm=self.llm)
        if self.embed:
            self.memory.embed_pending()

    def _hear_as_episodes(self, messages: list[Json]) -> None:
        """The best that 0.3.0 offers: a scope for each channel, and an episode for each day."""
        for m in messages:
            turn = {"role": m["role"], "name": m["speaker"], "content": m["text"], "at": m["at"]}
            self.days[m["channel"], m["at"][:10]].append(turn)
        for channel, day in {(m["channel"], m["at"][:10]) for m in messages}:
            self.memory.episode_add(f"{channel}-{day}", self.days[channel, day], scope=channel)

    def block(self, question: Json, budget: int) -> str:
        channel = question["channel"]
        if self.has_chats:
            given = {"speaker": question["asker"], "as_of": question.get("at", self.now)}
        else:
            here = set(self.members.get(channel, ()))
            given = {"scope": [channel, *(name for name, people in self.members.items() if here <= set(people))]}
        return str(self.memory.agent_inject("helper", channel, query=question["text"], budget=budget, **given))


class Baseline:
    """BM25 over the channel's messages, whole, best first until the budget is spent. Needs bm25s and PyStemmer."""

    def __init__(self, folder: str, members: dict[str, list[str]]) -> None:
        self.messages: list[Json] = []
        self.indexes: dict[str, Any] = {}

    def hear(self, messages: list[Json]) -> None:
        self.messages += messages
        self.indexes.clear()

    def block(self, question: Json, budget: int) -> str:
        import bm25s
        import Stemmer

        def tokens(texts: list[str]) -> Any:
            stemmer = Stemmer.Stemmer("english")
            return bm25s.tokenize(texts, stopwords="en", stemmer=stemmer, return_ids=False, show_progress=False)

        channel = question["channel"]
        lines = [f"{m['at'][:10]} {m['speaker']}: {m['text']}\n" for m in self.messages if m["channel"] == channel]
        if channel not in self.indexes:
            self.indexes[channel] = bm25s.BM25()
            self.indexes[channel].index(tokens(lines), show_progress=False)
        found, _ = self.indexes[channel].retrieve(
            tokens([question["text"]]), k=min(100, len(lines)), show_progress=False
        )
        block = ""
        for number in found[0]:
            if len(block) + len(lines[number]) <= 4 * budget:
                block += lines[number]
        return block


def mark(question: Json, block: str) -> dict[str, float]:
    text = plain(block)

    def holds(phrase: str | list[str]) -> bool:
        return any(plain(one) in text for one in ([phrase] if isinstance(phrase, str) else phrase))

    found = [holds(phrase) for phrase in question["include"]]
    marks = {"shown": mean(found), "complete": all(found)} if found else {}
    if question.get("private"):
        marks["leaked"] = holds(question["private"])
    if question.get("stale"):
        marks["stale"] = holds(question["stale"]) and not all(found)
    return {**marks, "tokens": len(block) / 4}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("chats", nargs="+", type=Path)
    parser.add_argument("--budget", type=int, default=1000)
    parser.add_argument("--engine", choices=["memkraft", "bm25s"], default="memkraft")
    parser.add_argument("--embed", metavar="MODULE:FUNCTION", help="passed to MemKraft as embed=")
    parser.add_argument("--llm", metavar="MODULE:FUNCTION", help="passed to learn as llm=, such as relay:ask")
    parser.add_argument("--verbose", action="store_true", help="list the misses, and `shown` for each kind of question")
    args = parser.parse_args()
    named = {key: given.split(":") for key, given in (("embed", args.embed), ("llm", args.llm)) if given}
    options = {key: getattr(importlib.import_module(module), function) for key, (module, function) in named.items()}

    marks: dict[str, list[float]] = defaultdict(list)
    for path in sorted(file for given in args.chats for file in (given.glob("*.json*") if given.is_dir() else [given])):
        chat = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
        with tempfile.TemporaryDirectory() as folder:
            engine = (Ours if args.engine == "memkraft" else Baseline)(folder, chat.get("members", {}), **options)
            heard = 0
            for question in sorted(chat["questions"], key=lambda question: question["after"]):
                if question["after"] > heard:
                    engine.hear(chat["messages"][heard : question["after"]])
                    heard = question["after"]
                got = mark(question, engine.block(question, args.budget))
                for name, value in got.items():
                    marks[name].append(value)
                if args.verbose and "shown" in got:
                    marks[f"shown, {question.get('kind')}"].append(got["shown"])
                    if not got["complete"]:
                        print(f"{path.name}: {got['shown']:.2f} {question['text']}")
    print(
        json.dumps({"questions": len(marks["tokens"]), **{name: round(mean(rows), 3) for name, rows in marks.items()}})
    )


if __name__ == "__main__":
    main()
