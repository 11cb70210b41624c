#!/usr/bin/env python3
"""Score what reaches the model from real coding conversations. Nobody saves anything: there is only capture.

    score_talks.py SET [--embed MODULE:FUNCTION] [--llm MODULE:FUNCTION] [--verbose]

SET holds PROJECT/*.jsonl (Claude Code or Codex transcripts), and perhaps questions.json, needs.json, everyday.json and
repeats.json. Each project is replayed in time order through the hooks, and then asked its questions. A question
has `answer` (any one phrase counts) or `words` (the share that is shown counts). Prints one JSON object:

    answered        the answer is in the first 4,000 characters of `recall_memory`'s reply
    injected        it is in `agent_inject`'s block of 1,000 tokens, when the question is the query
    unasked         it is in what the prompt hook adds, when the question is the prompt
    stale           of questions with a reversed statement: a reply puts that first, or alone
    unasked_stale   the same for the prompt hook
    everyday        prompts about nothing in particular to which the hook adds anything
    speaks          real prompts to which the hook adds anything during the replay
    needs           moments at which something from an earlier conversation was needed: the hooks had given it
    talk_chars      mean characters that the start and prompt hooks add to a whole conversation
    prompt_chars    mean characters added to a real prompt during the replay
    tool_chars      mean characters added after a real command, failed or not (every tenth success is sent)
    repeats         where an instruction or error came again in a later conversation: the earlier one had been shown
"""

from __future__ import annotations

import argparse
import json
import pkgutil
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from memkraft import MemKraft
from memkraft.mcp import Toolbox

Json = dict[str, Any]
Marks = defaultdict[str, list[tuple[float, str]]]
EVERYDAY = """go on|yes|thanks, that works|try again|fix the typo in the README|rename this variable
explain this function|make the button blue|why is this loop so slow?|add a docstring|undo that
what does this regex match?|looks good, continue|sort the imports|write a haiku about autumn
is there a shorter way to do it?|show me the diff|split this file in two|handle the empty list too
center the logo on the page|no, the other one|translate the comment into French|what is a monad?
remove the dead code|draw a diagram of that|convert this callback to async|stop|use a dict here
do the same for the others"""


def plain(text: str) -> str:
    """Quoting, escapes, case and spacing do not count."""
    return " ".join(re.sub(r"(?m)^\s*(> ?)+|[\\`*]", "", text).lower().split())


def first(phrases: list[str], text: str) -> float:
    return min((at for phrase in phrases if (at := text.find(plain(phrase))) >= 0), default=float("inf"))


def records(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.startswith("{")]


def text_of(content: Any) -> str:
    return (
        content
        if isinstance(content, str)
        else "\n".join(b.get("text", "") for b in content or () if isinstance(b, dict))
    )


def steps(path: Path) -> Iterator[Json]:
    """A conversation's prompts and shell commands, as Claude Code gives them to hooks."""
    commands: dict[str, str] = {}

    def ran(call: str, output: str, failed: bool) -> Iterator[Json]:
        if call in commands:
            result = {"error": output} if failed else {"tool_response": {"stdout": output, "stderr": ""}}
            event = "PostToolUseFailure" if failed else "PostToolUse"
            yield {"hook_event_name": event, "tool_name": "Bash", "tool_input": {"command": commands[call]}, **result}

    for record in records(path):
        payload, content = record.get("payload") or {}, (record.get("message") or {}).get("content")
        if record.get("isSidechain") or record.get("isMeta") or record.get("isCompactSummary"):
            continue
        prompt = text_of(content) if record.get("type") == "user" else ""
        if payload.get("type") == "user_message":
            prompt = payload["message"]
        elif payload.get("type") == "function_call" and re.search("shell|exec_command", payload["name"]):
            given = json.loads(payload["arguments"])
            command = given.get("command") or given.get("cmd")
            commands[payload["call_id"]] = command[-1] if isinstance(command, list) else command
        elif payload.get("type") == "function_call_output":
            output = text_of(payload["output"])
            yield from ran(
                payload["call_id"], output, bool(re.search(r'(Exit code: |with code |"exit_code": ?)[1-9]', output))
            )
        for block in content if isinstance(content, list) else ():
            if block.get("type") == "tool_use" and block["name"] == "Bash":
                commands[block["id"]] = block["input"].get("command", "")
            elif block.get("type") == "tool_result":
                yield from ran(block["tool_use_id"], text_of(block.get("content")), bool(block.get("is_error")))
        if prompt.strip() and not prompt.startswith(("<", "[Request interrupted")):
            yield {"hook_event_name": "UserPromptSubmit", "prompt": prompt}


class Project:
    def __init__(self, memory: Path, source: Path) -> None:
        self.name, self.folder = source.name, memory.parent / source.name
        self.command = [sys.executable, "-m", "memkraft", "--dir", str(memory)]
        self.talks = sorted(
            source.glob("*.jsonl"), key=lambda p: next((r["timestamp"] for r in records(p) if r.get("timestamp")), "")
        )
        subprocess.run(["git", "init", "-q", str(self.folder)], check=True)

    def hook(self, event: str, session: str, given: Json) -> str:
        given = {"session_id": session, "cwd": str(self.folder), **given}
        done = subprocess.run([*self.command, "hook", event], input=json.dumps(given), capture_output=True, text=True)
        return str(json.loads(done.stdout or "{}").get("hookSpecificOutput", {}).get("additionalContext", ""))

    def capture(self, path: Path) -> None:
        subprocess.run(
            [*self.command, "capture", "conversations", str(path), "--scope", self.name], capture_output=True
        )

    def replay(self, repeats: list[Json], needs: list[Json], learn: Callable[[], object], marks: Marks) -> None:
        names = [path.name for path in self.talks]
        for number, path in enumerate(self.talks):
            shown = self.hook("session-start", path.name, {"hook_event_name": "SessionStart", "source": "startup"})
            by_prompt, size = [shown], len(shown)
            due = [
                (quote, earlier)
                for repeat in repeats
                for name, quote in dict(reversed(repeat["said"])).items()
                if name == path.name and (earlier := [q for n, q in repeat["said"] if n in names[:number]])
            ]
            for count, step in enumerate(steps(path)):
                is_prompt, added = "prompt" in step, ""
                if is_prompt or "error" in step or count % 10 == 0:
                    added = self.hook("prompt" if is_prompt else "tool", path.name, step)
                    weight = 1 if is_prompt or "error" in step else 10
                    marks["prompt_chars" if is_prompt else "tool_chars"] += [(len(added), "")] * weight
                # What comes with the user's own repetition is too late; what comes with an error is in time.
                in_time = plain(shown if is_prompt else shown + added)
                said = plain(str(step.get("prompt") or step.get("error") or step["tool_response"]["stdout"]))
                for quote, earlier in [item for item in due if plain(item[0]) in said]:
                    marks["repeats"].append((first(earlier, in_time) < len(in_time), quote))
                    due.remove((quote, earlier))
                shown += added
                if is_prompt:
                    by_prompt.append(shown)
                    size += len(added)
                    marks["speaks"].append((bool(added), ""))
            marks["talk_chars"].append((size, ""))
            for need in (need for need in needs if need["session"] == path.stem):
                marks["needs"].append((is_met(need, by_prompt[need["prompts"]]), f"{need['fact']}: {need['happened']}"))
            self.capture(path)
            learn()


def is_met(need: Json, shown: str) -> bool:
    """By the words in which it was said, or by a pattern that a faithful paraphrase would match."""
    lines = [plain(line) for line in shown.splitlines()]
    is_put_otherwise = "gist" in need and any(re.search(need["gist"], line) for line in lines)
    return is_put_otherwise or any(plain(phrase) in plain(shown) for phrase in need["said"])


def mark(question: Json, reply: str, right: str, stale: str, marks: Marks) -> None:
    reply = plain(reply[:4000])
    if "words" in question:
        words = set(re.findall(r"[a-z0-9]+", reply))
        marks[right].append((mean(word in words for word in question["words"]), question["question"]))
        return
    at = first(question["answer"], reply)
    marks[right].append((at < len(reply), question["question"]))
    if question.get("stale"):
        marks[stale].append((first(question["stale"], reply) < at, question["question"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--embed", metavar="MODULE:FUNCTION", help="passed to MemKraft as embed=, for `answered`")
    parser.add_argument("--llm", metavar="MODULE:FUNCTION", help="`learn` runs with it after each conversation")
    parser.add_argument("--no-replay", action="store_true", help="capture at once, which is much quicker")
    parser.add_argument("--verbose", action="store_true", help="list the misses")
    args = parser.parse_args()
    embed, llm = (given and pkgutil.resolve_name(given) for given in (args.embed, args.llm))

    def listed(name: str) -> list[Any]:
        return json.loads((args.set / name).read_bytes()) if (args.set / name).exists() else []

    marks: Marks = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        memory = MemKraft(Path(scratch, "memory"), embed=embed)

        def learn() -> object:
            return llm and memory.learn(llm=llm)

        for source in sorted(path for path in args.set.iterdir() if path.is_dir()):
            project = Project(memory.base_dir, source)
            if args.no_replay:
                project.capture(source)
                learn()
            else:
                repeats = [r for r in listed("repeats.json") if r["project"] == project.name]
                project.replay(repeats, listed("needs.json"), learn, marks)
            if embed:
                memory.embed_pending()
            for number, question in enumerate(q for q in listed("questions.json") if q["project"] == project.name):
                reply = Toolbox(memory).call("recall_memory", {"query": question["question"], "scope": project.name})
                mark(question, str(reply["content"]), "answered", "stale", marks)
                block = memory.agent_inject("helper", query=question["question"], scope=project.name, budget=1000)
                mark(question, block, "injected", "injected_stale", marks)
                added = project.hook("prompt", f"question-{number}", {"prompt": question["question"]})
                mark(question, added, "unasked", "unasked_stale", marks)
            for number, prompt in enumerate(listed("everyday.json") or re.split(r"[|\n]", EVERYDAY)):
                marks["everyday"].append(
                    (bool(project.hook("prompt", f"everyday-{number}", {"prompt": prompt})), prompt)
                )
    if args.verbose:
        for name, rows in marks.items():
            wanted = name in ("answered", "injected", "unasked", "repeats", "needs")
            print(*(f"{name}: {text}" for value, text in rows if text and (value >= 0.5) != wanted), sep="\n")
    print(json.dumps({name: round(mean(value for value, _ in rows), 3) for name, rows in marks.items()}))


if __name__ == "__main__":
    main()
