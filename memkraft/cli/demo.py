"""`demo`: real commands on a temporary folder."""

import argparse
import json
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memkraft.cli import context, facts, notes, search, tiers
from memkraft.cli.display import BOLD, DIM, PLACE, paint
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.memory import MemKraft, workspace
from memkraft.talk import hooks

# Each scene's title and commands. Only the output of a command that ends in "?" is shown.
_SCENES = {
    "A decision is made, then reversed. Both stay on record.": """
        fact add Billing database MySQL --valid-from 2025-03-03 --recorded-at 2025-03-03
        fact add Billing database Postgres --valid-from 2025-04-14 --source "load test"
        fact at Billing database ?
        fact at Billing database --as-of 2025-03-20 ?
    """,
    "A note decays and sinks in search. When it matters again, it is restored.": """
        note write Runbook "Migrate [[Billing]] invoices in batches of 500."
        note write Rollback "If invoices fail to migrate, replay the audit table."
        decay apply Runbook ?
        search "migrate invoices" ?
        decay restore Runbook ?
        search "migrate invoices" ?
    """,
    "The planner hands a task to the builder, with its warning.": """
        task start migrate "Migrate billing invoices to the new database" --agent planner
        agent save planner warning="Never drop the audit table."
        agent handoff planner builder --task migrate --context-note "Schema is done; start on the data."
    """,
}
_TALK = (
    ("user", "Our staging database is called heron, by the way. Now fix the flaky invoice test."),
    ("assistant", "Fixed: the test depended on today's date."),
)
_INJECT = "inject builder --task migrate"
_OPENED = ("facts/billing.md", "context/tasks/migrate.md")


@contextmanager
def _scratch() -> Iterator[MemKraft]:
    """A memory that leaves nothing behind, not even in $MEMKRAFT_CACHE_DIR."""
    with tempfile.TemporaryDirectory(prefix="memkraft-demo-") as folder:
        cache = os.environ.pop("MEMKRAFT_CACHE_DIR", None)
        memory = MemKraft(folder)
        if cache is not None:
            os.environ["MEMKRAFT_CACHE_DIR"] = cache
        try:
            yield memory
        finally:
            workspace(memory).index.close()


class _Player:
    def __init__(self, memory: MemKraft) -> None:
        self._memory = memory
        self._parser = argparse.ArgumentParser(prog="memkraft")
        self.steps: list[dict[str, str]] = []
        commands = Commands(self._parser)
        for module in (context, facts, notes, search, tiers):
            module.register(commands)

    def run(self, command: str) -> str:
        call = Call(self._parser.parse_args(shlex.split(command)))
        call.memory = self._memory
        output: str = call.args.run(call).text
        self.steps.append({"command": f"memkraft {command}", "output": output})
        return output

    def hook(self, event: str, agent: str, **payload: str) -> str:
        """Run a hook as a client would, and return the context that it adds."""
        reply = hooks.events.run(workspace(self._memory), event, payload, hooks.events.Settings(agent, "shop"))
        output: str = json.loads(reply)["hookSpecificOutput"]["additionalContext"] if reply else ""
        self.steps.append({"command": f"memkraft hook {event} --scope=shop --agent={agent}", "output": output})
        return output


def _conversation(player: _Player, transcript: Path) -> list[str]:
    lines = [
        {"type": role, "sessionId": "first-chat", "uuid": role, "message": {"role": role, "content": text}}
        for role, text in _TALK
    ]
    transcript.write_text("".join(json.dumps(line) + "\n" for line in lines), "utf-8")
    player.hook("stop", "claude-code", transcript_path=str(transcript))
    context = player.hook("session-start", "codex")
    return [
        paint("In Claude Code:", DIM),
        *(f"  {role}: {text}" for role, text in _TALK),
        _prompt("memkraft hook stop") + paint("  # Claude Code runs this when the turn ends", DIM),
        "",
        paint("Later, a new conversation opens in Codex:", DIM),
        _prompt("memkraft hook session-start") + paint("  # Codex runs this, and gives its model:", DIM),
        context.rstrip(),
    ]


def _prompt(command: str) -> str:
    return paint("$ ", DIM) + paint(command, PLACE)


def _demo(_: Call) -> Shown:
    scenes: dict[str, list[str]] = {}
    with _scratch() as memory:
        player = _Player(memory)
        title = "Something is said in passing to Claude Code. Nobody saves it, and Codex knows it."
        scenes[title] = _conversation(player, memory.base_dir / "transcript.jsonl")
        for title, script in _SCENES.items():
            lines = scenes[title] = []
            for step in script.strip().split("\n"):
                command = step.strip(" ?")
                output = player.run(command)
                lines += [_prompt(f"memkraft {command}"), *([output] if step.endswith("?") else [])]
        block = player.run(_INJECT)
        root = memory.base_dir
        files = {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in sorted(root.rglob("*.md"))}
    lines = scenes["All of it is markdown that you can cat, grep, edit and commit."] = [*files]
    for name in _OPENED:
        lines += ["", _prompt(f"cat {name}"), files[name].rstrip()]
    scenes["The builder starts with this block in its prompt: current, bounded and cited."] = [
        _prompt(f"memkraft {_INJECT}"),
        block.rstrip(),
    ]
    parts = [
        "\n".join([paint(f"{number}. {title}", BOLD), "", *lines])
        for number, (title, lines) in enumerate(scenes.items(), 1)
    ]
    closing = 'That ran in a temporary folder, now removed. Try your own notes: memkraft --dir FOLDER search "..."'
    return Shown({"steps": player.steps, "files": files, "inject": block}, "\n\n".join([*parts, closing]))


def register(commands: Commands) -> None:
    commands.add("demo", _demo, "play a short scenario in a temporary folder")
