"""Conversations and turns are known by their ids and times, never by their wording."""

import json
import random

import pytest
from control_kit import Chat, capture_all, stored, traces
from support import seeds
from transcript_kit import codex, lines, write

from memkraft import MemKraft

GREETING = ["Hi", "Hello! How can I help?"]
WORDS = [*GREETING, "Yes.", "Done.", "Run the tests again, and tell me what fails.", "All of the tests pass now." * 4]
REMOVALS = {
    "forget": lambda mk, name: mk.forget(name),
    "retract": lambda mk, name: mk.memory_retract(name),
    "off": lambda mk, name: Chat(mk, name, is_off=True).hook("prompt"),
    "pause": lambda mk, name: mk.pause("blog"),
}


def messages(texts, **more):
    return [{"role": ("user", "assistant")[at % 2], "content": text} | more for at, text in enumerate(texts)]


def store(mk, name, way, texts, scope):
    if way == "hook":
        Chat(mk, name, f"/srv/{scope}").say(*texts)
        return
    given = messages(texts, **({"at": "2026-03-01T09:00:00Z"} if "timed" in way else {}))
    mk.episode_add(name, [one | ({"id": at} if "ids" in way else {}) for at, one in enumerate(given)], scope=scope)


@pytest.mark.parametrize("seed", seeds(20, quick=4))
def test_removing_one_conversation_never_changes_what_is_stored_for_another(tmp_path, seed):
    dice, mk = random.Random(seed), MemKraft(tmp_path / "memory")
    expected = {}
    for number in range(8):
        name, texts = f"c{number}", [*GREETING, *dice.choices(WORDS, k=dice.randrange(4))][: dice.choice([1, 6, 6])]
        removal = dice.choice([None, None, *REMOVALS])
        scope = "blog" if removal == "pause" else dice.choice(["shop", "shop", "docs"])
        store(mk, name, dice.choice(["hook", "plain", "ids", "timed", "timed ids"]), texts, scope)
        if removal:
            REMOVALS[removal](mk, name)
        else:
            expected[scope, name] = texts
    assert {key: texts for key, texts in stored(mk).items() if key in expected} == expected


@pytest.mark.parametrize("first", [{"id": True}, {"id": True, "at": "2026-03-01T09:00:00Z"}, {}])
@pytest.mark.parametrize("second", [{"id": True}, {}])
def test_a_conversation_that_is_given_again_with_or_without_ids_is_stored_once(mk, first, second):
    for fields, texts in ((first, WORDS[:4]), (second, WORDS)):
        given = [one | ({"id": f"m{at}"} if "id" in fields else {}) for at, one in enumerate(messages(texts, **fields))]
        mk.episode_add("c", given, scope="shop")
    assert stored(mk) == {("shop", "c"): WORDS}


def codex_fork(mk):
    """As earlier releases of Codex write one: it opens with its parent's lines, under the fork's own time."""

    def turn(number, prompt):
        started = codex("event_msg", type="task_started", turn_id=f"019d{number}")
        return [started, codex("event_msg", type="user_message", message=prompt)]

    parent = [codex("session_meta", id="019d1", cwd="/srv/shop"), *turn(2, "The walrus is private.")]
    own = [codex("session_meta", id="019d3", cwd="/srv/shop", forked_from_id="019d1"), *parent, *turn(4, "Forked.")]
    restamped = [line | {"timestamp": "2026-04-02T09:00:00.000Z"} for line in own]
    for name, records in (("parent", parent), ("fork", restamped)):
        write(mk.base_dir.parent / f"transcripts/{name}.jsonl", lines(records))


def test_a_fork_that_names_its_parent_stores_only_its_own_turns(mk):
    codex_fork(mk)
    capture_all(mk)
    assert stored(mk) == {("shop", "019d1"): ["The walrus is private."], ("shop", "019d3"): ["Forked."]}


def test_a_fork_that_names_a_switched_off_parent_is_off_too(mk):
    codex_fork(mk)
    parent = Chat(mk, "s1", is_off=True).say("The walrus is private.")
    fork = parent.fork("s2")
    write(fork.path, lines(record | {"forkedFrom": {"sessionId": "s1"}} for record in fork.records))
    Chat(mk, "019d1", is_off=True).hook("session-start")
    capture_all(mk)
    assert (stored(mk), traces(mk, "walrus")) == ({}, [])


def test_forgetting_a_conversation_deletes_its_record(mk):
    for name in ("s1", "s2"):
        Chat(mk, name).say(*GREETING).hook("session-start")
    mk.forget("s1")
    (left,) = mk.base_dir.glob(".memkraft/local/conversations/*")
    assert json.loads(left.read_bytes()).keys() == {"id", "scope", "start", "watched", "bookmarks", "shown"}
