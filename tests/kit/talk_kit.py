"""Made-up conversations, stored as a capture stores them."""

import random
import re

from memkraft.mcp import Toolbox
from memkraft.talk import adding, format as episode


def talk(mk, name, when, *turns, scope="shop"):
    """Store turns a minute apart, from `when`: a day of March 2026, or that day and an hour.

    "U: ..." is the user's, "ran: ..." and the like are actions, and all else is the agent's words.
    Returns the ids of the exchanges that the conversation now has.
    """
    day, hour = when if isinstance(when, tuple) else (when, 9)
    messages = []
    for minute, text in enumerate(turns):
        at = f"2026-03-{day:02}T{hour + minute // 60:02}:{minute % 60:02}:00Z"
        message = {"id": f"{scope} {name} {at}", "at": at, "role": "assistant", "content": ""}
        if text.startswith("U: "):
            message |= {"role": "user", "content": text[3:]}
        elif episode.is_action(text):
            message["actions"] = text.split("\n")
        else:
            message["content"] = text
        messages.append(message)
    added = mk._write(lambda tx: adding.add(tx, name, messages, scope, None, private=True))
    parts = [episode.parse((mk.base_dir / file).read_text(encoding="utf-8")) for file in added["files"]]
    return [episode.turn_id(turn) for part in parts for turn, is_request in episode.standing_turns(part) if is_request]


def filler(seed, words):
    """Sentences that match no query and no other filler."""
    dice = random.Random(seed)
    made_up = ["".join(dice.choices("bdgklmnprstvz", k=3)) + "ox" for _ in range(words)]
    return " ".join(" ".join(made_up[at : at + 8]).capitalize() + "." for at in range(0, words, 8))


def chatter(count, seed=0):
    """The turns of so many exchanges about nothing, among which a real word is rare."""
    pairs = ((f"U: {filler(f'{seed} {n}', 5)}", filler(f"{seed} {n} reply", 12)) for n in range(count))
    return [turn for pair in pairs for turn in pair]


def call(mk, tool, **arguments):
    result = Toolbox(mk).call(tool, arguments)
    assert not result["is_error"], result["content"]
    return result["content"]


def recall(mk, query, scope="shop", **more):
    return call(mk, "recall_memory", query=query, scope=scope, **more)


def cited(text):
    """The exchanges that a reply lists, in order."""
    return re.findall(r"(?m)^- \[(t-[0-9a-f]{10})\]", text)


def section(text, title):
    """The lines under the heading that starts with `title`; "" if there is none."""
    found = re.search(rf"(?ms)^## {re.escape(title)}.*?\n(.*?)(?=^## |\Z)", text)
    return found[1] if found else ""


def keep(mk, text, scope="shop", **more):
    return mk.memory_save(text, scope=scope, **{"status": "confirmed"} | more)["id"]
