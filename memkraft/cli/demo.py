"""`demo`: real commands on a temporary folder."""

import os
import shlex
import tempfile

from memkraft.cli.app import build_parser
from memkraft.cli.display import BOLD, DIM, PLACE, paint
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.memory import MemKraft, workspace

# Each scene's title and commands. Only the output of a command that ends in "?" is shown.
_SCENES = {
    "Something is said in passing. Nobody saves it, and the next conversation opens with it.": """
        episode add first-chat '[{"role": "user", "content": "Our staging database is called heron."}]' --scope shop
        project brief shop ?
    """,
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
    "All of it is markdown that you can cat, grep, edit and commit.": """
        note read facts/billing.md ?
        note read context/tasks/migrate.md ?
    """,
    "The builder starts with this block in its prompt: current, bounded and cited.": """
        inject builder --task migrate ?
    """,
}
_CLOSING = 'That ran in a temporary folder, now removed. Try your own notes: memkraft --dir FOLDER search "..."'


def _play(memory: MemKraft) -> Shown:
    parser, steps, lines = build_parser(), [], []
    for number, (title, script) in enumerate(_SCENES.items(), 1):
        lines += [paint(f"{number}. {title}", BOLD), ""]
        for step in script.strip().split("\n"):
            command = step.strip(" ?")
            call = Call(parser.parse_args(shlex.split(command)))
            call.memory = memory
            output = call.args.run(call).text.rstrip()
            steps.append({"command": f"memkraft {command}", "output": output})
            lines.append(paint("$ ", DIM) + paint(f"memkraft {command}", PLACE))
            lines += [output] if step.endswith("?") else []
        lines.append("")
    return Shown(steps, "\n".join([*lines, _CLOSING]))


def _demo(_: Call) -> Shown:
    os.environ.pop("MEMKRAFT_CACHE_DIR", None)  # so that nothing is left behind there
    with tempfile.TemporaryDirectory(prefix="memkraft-demo-") as folder:
        memory = MemKraft(folder)
        try:
            return _play(memory)
        finally:
            workspace(memory).index.close()


def register(commands: Commands) -> None:
    commands.add("demo", _demo, "play a short scenario in a temporary folder")
