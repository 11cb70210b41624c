"""Score the prompt hook, and what stored conversations do to a project's answers.

    hook_noise.py PROJECT.json COSQA.json LOCOMO.json...

silent     unrelated prompts (CoSQA's queries, and the model-written ones below) for which the hook adds nothing
right      of the questions whose answer recall ranks first, those for which it adds that answer
answered   as in score_project.py, before and after 200 unrelated conversations are stored in the same scopes
"""

import json
import re
import sys
import tempfile
from collections import defaultdict
from itertools import compress
from pathlib import Path
from statistics import mean

from score_project import call, replay

from memkraft import MemKraft
from memkraft.mcp import Toolbox
from memkraft.talk.hooks import events
from memkraft.talk.hooks.events import Settings

EVERYDAY = """go on|yes|thanks, that works|try again|fix the typo in the README|rename this variable
explain this function|make the button blue|why is this loop so slow?|add a docstring|undo that
what does this regex match?|looks good, continue|sort the imports|write a haiku about autumn
is there a shorter way to do it?|show me the diff|split this file in two|handle the empty list too
center the logo on the page|no, the other one|translate the comment into French|what is a monad?
remove the dead code|draw a diagram of that|keep it simple|convert this callback to async|stop
use a dict here|do the same for the others"""

project = json.loads(Path(sys.argv[1]).read_bytes())
queries = [text for text, _ in json.loads(Path(sys.argv[2]).read_bytes())["questions"][-200:]]
chats = [json.loads(Path(path).read_bytes()) for path in sys.argv[3:]]
sessions = [turns for chat in chats for key, turns in chat.items() if re.fullmatch(r"session_\d+", key)]
questions = project["questions"]
scope = questions[0]["scope"]


def added_to(prompt, scope):
    return events.run(memory._space, "prompt", {"prompt": prompt}, Settings("agent", scope))


def answered(memory):
    asked = ({"query": question["text"], "scope": question["scope"]} for question in questions)
    replies = [call(Toolbox(memory), "recall_memory", arguments) for arguments in asked]
    return mean(any(text in reply for text in q["right"]) for q, reply in zip(questions, replies, strict=True))


with tempfile.TemporaryDirectory() as folder:
    memory = MemKraft(folder)
    replay(memory, project["events"], defaultdict(list))
    for name, prompts in (("everyday", EVERYDAY.replace("\n", "|").split("|")), ("CoSQA", queries)):
        noisy = [prompt for prompt in prompts if added_to(prompt, scope)]
        print(f"silent, {name}: {1 - len(noisy) / len(prompts):.2f} of {len(prompts)}", noisy[:5])
    blocks = [added_to(q["text"], q["scope"]) for q in questions]
    shown = [any(text in block for text in q["right"]) for q, block in zip(questions, blocks, strict=True)]
    firsts = [str(memory.memory_recall(q["text"], scope=q["scope"], limit=1)) for q in questions]
    ranked_first = [any(text in first for text in q["right"]) for q, first in zip(questions, firsts, strict=True)]
    print(f"right: {sum(compress(shown, ranked_first))} of {sum(ranked_first)}; of all, {sum(shown)} of {len(shown)}")
    before = answered(memory)
    with memory.batch():
        for number in range(200):
            turns = [{"role": "user", "content": turn["text"]} for turn in sessions[number % len(sessions)]]
            memory.episode_add(f"talk-{number}", turns, scope=scope)
    print(f"answered: {before:.2f}, then {answered(memory):.2f}")
