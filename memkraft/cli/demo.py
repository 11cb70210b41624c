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
    "Two chats: a family's group, and Mina's own. A chat may read another if all its members are there too.": """
        channel members family mina theo
        channel members dm-mina mina
        channel record family theo "The spare key is in the blue pot." --at 2026-03-02T09:00
        channel record dm-mina mina "Theo's present is in the attic." --at 2026-03-02T09:05
    """,
    "Theo changes jobs. Both values stay on record. With a model, `learn` writes such facts from the talk.": """
        --scope family fact add Theo job baker --valid-from 2023-05-01
        --scope family fact add Theo job pilot --valid-from 2025-04-14
        --scope family fact at Theo job ?
        --scope family fact at Theo job --as-of 2025-03-20 ?
    """,
    "Mina asks in her own chat. The block for the agent's prompt has the group's talk, and the current fact.": """
        inject cook --channel dm-mina --speaker mina --query "Where did Theo leave the spare key?" ?
    """,
    "Theo asks in the group. Nothing from Mina's chat is there.": """
        inject cook --channel family --speaker theo --query "Where is my present?" ?
    """,
    "All of it is markdown that you can cat, grep, edit and commit.": """
        note read scopes/family/facts/theo.md ?
        note read context/channels/family.md ?
        note read episodes/family/2026-03-02.chat.md ?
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
            call.memory = memory.within(call.args.within) if "within" in call.args else memory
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
    commands.add("demo", _demo, "play two chats in a temporary folder, with no model")
