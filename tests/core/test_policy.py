"""A folder's policy, through the library: no gateway is needed for it."""

import json
import random

import pytest
from support import put, snapshot

from memkraft import MemKraft
from memkraft.core import policy
from memkraft.core.policy import Labelled, Policy
from memkraft.errors import DamagedFileError, PolicyError
from memkraft.mcp import Toolbox


@pytest.fixture
def ruled(mk):
    put(mk, policy.PATH, json.dumps(policy.TEMPLATE))
    return mk


def test_without_a_policy_file_there_are_no_rules(mk):
    assert mk.memory_save("Anything.", scope="p", tags="Odd", kind="rumour")["fixes"] == []


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ({"tags": ["Topic : Deploys"]}, {"tags": ["topic:deploys"]}),
        ({"tags": ["Lesson"]}, {"tags": ["kind:lesson"]}),
        ({"tags": ["shop"]}, {"tags": ["project:shop"]}),
        ({"kind": " Decision"}, {"kind": "decision"}),
        ({"text": "[DECISION] Ship it."}, {"text": "[decision] Ship it."}),
        ({"text": "[decision]Ship it."}, {"text": "[decision] Ship it."}),
    ],
)
def test_what_a_machine_can_fix_is_fixed_and_reported(ruled, given, stored):
    saved = ruled.memory_save(**{"text": "[fact] Ship it.", "scope": "Shop", "tags": ["topic:a"], **given})
    assert len(saved["fixes"]) == 1
    assert stored.items() <= ruled.memory_get(saved["id"]).items()


def test_an_ambiguous_prefix_is_not_guessed(ruled):
    with pytest.raises(PolicyError, match=r"tags\.prefix"):
        ruled.memory_save("[fact] Ship it.", scope="lesson", tags="lesson")


def test_the_example_is_the_callers_own_write_in_full(ruled):
    text = "A long statement. " * 30 + "The end."
    with pytest.raises(PolicyError) as refusal:
        ruled.memory_save(text, scope="p", tags=["deploys", "kind:lessons"], kind="decison")
    wanted = {"text": f"[decision] {text}", "tags": ["topic:deploys", "kind:lesson"], "kind": "decision"}
    assert refusal.value.example == wanted


@pytest.mark.slow
def test_every_corrected_example_passes():
    rng, rules = random.Random(5), set()
    patterns = ["", policy.TEMPLATE["content_pattern"], r"^(ADR|RFC)-\d{2,}: ", r"^\[(?:note|todo)\]\s+\S", r"\.$"]
    texts = ["plain", "[Odd One] x", "[fact]", "[fact]x", "x" * 40, "결정", "[a] b\n\nc"]
    tags = ["a", "Fact", "kind:", "Kind:Nope", "kind:fact", "x:y", "topic:", ":", "user:me", "team/a"]
    for _ in range(4000):
        rulebook = Policy(
            require_tags=rng.random() < 0.7,
            tag_prefixes=tuple(rng.sample(["project:", "kind:", "topic:", "user:", "team/"], rng.randrange(4))),
            kinds=tuple(rng.sample(["fact", "Lesson", "how to"], rng.randrange(3))),
            content_pattern=rng.choice(patterns),
            content_example=rng.choice(["", policy.TEMPLATE["content_example"]]),
            max_chars=rng.choice([0, 30, 40]),
            max_tags=rng.randrange(3),
        )
        given = Labelled(rng.choice(texts), rng.sample(tags, rng.randrange(4)), rng.choice([None, "FACT", "nope"]))
        try:
            rulebook.check_size("text", len(given.text))
            rulebook.apply(given, "p")
        except PolicyError as refusal:
            rules.add(refusal.code)
            if "text" not in refusal.example:  # only the policy's own example could fit such a pattern
                assert rulebook.content_pattern
                continue
            example = Labelled(refusal.example["text"], refusal.example["tags"], refusal.example.get("kind"))
            rulebook.check_size("text", len(example.text))
            rulebook.apply(example, "p")
    assert len(rules) == 6


def test_a_pattern_that_nothing_is_known_to_match_gets_no_false_example():
    with pytest.raises(PolicyError) as refusal:
        Policy(content_pattern=r"^(?=.*z)(?!x)\d", content_example="stale").apply(Labelled("x", [], None), "p")
    assert "text" not in refusal.value.example


def test_notes_keep_the_same_rules_wherever_their_tags_are_given(ruled):
    for body, properties, rule in (
        ("[fact] x", {}, "tags.required"),
        ("x", {"tags": ["topic:a"]}, "content.pattern"),
        ("---\nTags: [odd]\n---\n[fact] x", {}, "tags.prefix"),
        ("---\nKind: odd\n---\n[fact] x", {"tags": ["topic:a"]}, "kind.allowed"),
        ("---\ntags: [topic:a]\n---\n[fact] x", {"TAGS": ["odd"]}, "tags.prefix"),
    ):
        with pytest.raises(PolicyError, match=rule):
            ruled.note_write("Plan", body, **properties)
    assert ruled.note_write("Plan", "[Fact] x", tags=["Topic:A"])["fixes"]
    assert ruled.note_read("Plan")["properties"]["tags"] == ["topic:a"]


WRITES = {
    "memory_save": lambda mk, text: mk.memory_save(f"[fact] {text}", scope="p", tags="topic:a"),
    "note_write": lambda mk, text: mk.note_write("New", f"[fact] {text}", tags=["topic:a"]),
    "note_append": lambda mk, text: mk.note_append("Old", text),
    "memory_confirm": lambda mk, text: mk.memory_confirm("Old", evidence=text),
    "fact_add": lambda mk, text: mk.fact_add("e", "k", text),
    "channel_update": lambda mk, text: mk.channel_update("c", "k", text),
    "agent_save": lambda mk, text: mk.agent_save("a", {"k": [text]}),
    "task_start": lambda mk, text: mk.task_start("t", text),
    "agent_handoff": lambda mk, text: mk.agent_handoff("a", "b", context_note=text),
}


@pytest.mark.parametrize("write", WRITES)
def test_size_limits_and_a_broken_policy_stop_every_write(ruled, write):
    put(ruled, "Old.md", "Old.\n")
    before = snapshot(ruled.base_dir)
    with pytest.raises(PolicyError, match=r"size\.max_chars"):
        WRITES[write](ruled, "x" * 8001)
    put(ruled, policy.PATH, "{")
    with pytest.raises(DamagedFileError, match=r"policy\.json"):
        WRITES[write](ruled, "x")
    put(ruled, policy.PATH, before[policy.PATH])
    assert snapshot(ruled.base_dir) == before
    WRITES[write](ruled, "x")


@pytest.mark.parametrize(
    "content",
    ["", "[]", '{"kinds": "fact"}', '{"kinds": [1]}', '{"max_chars": true}', '{"max_tags": -1}',
     '{"require_tag": true}', '{"content_pattern": "("}', b"\xff{}", None],
)  # fmt: skip
def test_a_policy_that_cannot_be_understood_refuses_writes_but_not_reads(mk, content):
    mk.note_write("Kiln", "The kiln is hot.")
    if content is None:
        (mk.base_dir / policy.PATH).mkdir()
    else:
        put(mk, policy.PATH, content)
    with pytest.raises(DamagedFileError, match=r"policy\.json") as refusal:
        mk.tier_set("Kiln", tier="core")
    assert refusal.value.code == "policy.invalid"
    assert MemKraft(mk.base_dir).search("kiln")


@pytest.mark.parametrize("person", ["person", "Person", " PERSON "])
def test_a_schema_and_any_spelling_of_person_are_read(mk, person):
    put(mk, policy.PATH, json.dumps({"$schema": "policy.schema.json", "confirm": person}))
    put(mk, ".memkraft/config.json", '{"$schema": "config.schema.json"}')
    assert not Toolbox(mk).call("save_memory", {"text": "Ship it.", "scope": "p", "evidence": "Seen."})["is_error"]
    assert [memory["status"] for memory in mk.memory_list()["results"]] == ["tentative"]
    assert mk.doctor()["findings"] == []


@pytest.mark.parametrize("status", ["confirmed", "tentative"])
def test_where_only_a_person_confirms_a_model_restores_only_what_is_tentative(mk, status):
    put(mk, policy.PATH, json.dumps({"confirm": "person"}))
    saved = mk.memory_save("Ship it.", scope="p", status=status)["id"]
    mk.memory_retract(saved)
    Toolbox(mk).call("update_memory", {"id": saved, "action": "restore"})
    assert mk.memory_get(saved)["tombstoned"] == (status == "confirmed")
