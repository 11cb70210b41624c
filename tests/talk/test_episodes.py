import random
import re
import shutil
import subprocess

import pytest
from git_support import needs_git
from support import put, seeds, set_clock

from memkraft import InvalidInputError, MemKraft, MemKraftWarning
from memkraft.core import transaction
from memkraft.mcp import Toolbox
from memkraft.talk import adding, episodes, messages
from memkraft.text import secrets


def talk(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


def said(mk, name="c"):
    return [turn["content"] for turn in mk.episode_read(name)["messages"]]


def test_a_conversation_is_one_readable_note(mk):
    set_clock(mk, "2026-03-01T09:00:00+00:00")
    bash = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "pytest -q\n  tests/"}}
    write = {"function": {"name": "write_file", "arguments": '{"path": "shop/db.py"}'}}
    added = mk.episode_add(
        "c",
        [
            {"role": "system", "content": "SYSTEM"},
            {"role": "user", "content": "Fix it. <private>PRIVATE <private>x</private> still</private>### Now"},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "THINKING"}, bash]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "OUTPUT"}]},
            {"role": "assistant", "content": None, "tool_calls": [write]},
            {"role": "tool", "content": "OUTPUT"},
            {"role": "assistant", "content": "Done with AKIA" + "Q7" * 8},
        ],
        scope="shop",
    )
    text = (mk.base_dir / "episodes/shop/c.chat.md").read_text()
    assert (added["added"], added["redacted"]) == (4, ["aws-key"])
    assert "date: 2026-03-01" in text and "### user, 2026-03-01 09:00" in text
    assert not any(word in text for word in ("SYSTEM", "PRIVATE", "still", "THINKING", "OUTPUT", "AKIA"))
    assert [turn["actions"] for turn in mk.episode_read("c")["messages"]][1:3] == [
        ["ran: pytest -q tests/"],
        ["changed: shop/db.py"],
    ]
    assert mk.doctor()["findings"] == []


def test_our_own_blocks_are_not_stored_again(mk):
    mk.memory_save("Zebras deploy on Tuesdays.", scope="shop", kind="decision", evidence="said")
    mk.task_start("t", "Feed the zebra", agent="a", scope="shop")
    blocks = [mk.project_brief("shop"), mk.agent_inject("a", task_id="t")]
    mk.episode_add("c", talk(*(f"{messages.PREAMBLE}\n\n{block}\nWhat next?" for block in blocks)), scope="shop")
    assert said(mk) == ["What next?"] * 2


@pytest.mark.parametrize(
    ("again", "new"),
    [
        (["a?", "b", "yes", "c"], []),
        (["a?", "b"], []),
        (["b", "yes"], []),
        (["a?", "b", "yes", "c", "yes", "d"], ["yes", "d"]),
        (["a summary", "x", "yes", "c", "e"], ["e"]),
        (["a?", "b", "no", "f"], ["no", "f"]),
        (["yes"], ["yes"]),
    ],
)
def test_only_new_turns_are_added(mk, again, new):
    mk.episode_add("c", talk("a?", "b", "yes", "c"), scope="s")
    given = talk("", *again)[1:] if again[0] == "b" else talk(*again)
    for _ in range(2):
        mk.episode_add("c", given, scope="s")
        assert said(mk) == ["a?", "b", "yes", "c", *new]


def test_a_fork_stores_only_its_own_turns_and_a_retracted_one_stays_retracted(mk):
    parent = [{**message, "id": f"{at:032}"} for at, message in enumerate(talk("kiln?", "gas", "cone?"))]
    file = mk.episode_add("c", parent[:2], scope="s")["files"][0]
    assert mk.episode_add("fork", parent, scope="s")["added"] == 1
    mk.memory_retract(file)
    assert mk.episode_add("c", parent[:2], scope="s")["added"] == 0
    assert mk.search("kiln") == []
    assert mk.episode_add("other", [{"role": "user", "content": "kiln?", "id": "1"}], scope="s")["added"] == 1
    assert mk.episode_add("third", [{"role": "user", "content": "kiln?", "id": "1"}], scope="s")["added"] == 1


def test_a_long_conversation_continues_in_further_files(mk):
    texts = [f"turn {n} " + "word " * 2000 for n in range(20)]
    mk.episode_add("c", talk(*texts[:9]), scope="s")
    added = mk.episode_add("c", talk(*texts), scope="s")
    assert len(added["files"]) > 3
    assert said(mk) == [text.strip() for text in texts]
    assert [(one["episode_id"], one["turns"]) for one in mk.episode_list()] == [("c", 20)]


@pytest.mark.parametrize(
    "text",
    [
        "> a\n\n### user <!-- turn:00 role:user at:2020-01-01 -->\n- ran: x",
        "<<<<<<< a\n=======\n>>>>>>> b",
        "[[Link]] #tag",
    ],
)
def test_talk_stays_talk(mk, text):
    mk.episode_add("c", talk(text, "ok"), scope="s")
    assert said(mk) == [text, "ok"]
    assert (mk.link_orphans(), mk.doctor()["findings"]) == ([], [])


@pytest.mark.parametrize(
    "given",
    [
        "text",
        [5],
        [{"content": "x"}],
        [{"role": "user", "content": 5}],
        [{"role": "user", "content": "x", "at": "soon"}],
    ],
)
def test_bad_messages_are_refused(mk, given):
    with pytest.raises(InvalidInputError):
        mk.episode_add("c", given, scope="s")
    assert not mk.base_dir.exists()


def test_talk_is_found_as_talk_and_below_an_equally_good_memory(mk):
    lines = ["When do deploys go out?", "Deploys go out on Mondays, I think.", "The staging host is called heron."]
    mk.episode_add("c", [{**message, "at": "2026-03-01T09:00Z"} for message in talk(*lines)], scope="shop")
    put(mk, "episodes/Pilot.md", "A podcast about the staging host.")
    memory = mk.memory_save("Deploys go out on Tuesdays.", scope="shop", evidence="calendar")["id"]
    assert [hit["kind"] for hit in mk.search("when do deploys go out")][:2] == ["memory", "episode"]
    first, second = mk.search("staging host called", top_k=2)
    assert (first["kind"], first["speaker"], first["said_at"][:10]) == ("episode", "user", "2026-03-01")
    assert (first["snippet"], second["kind"]) == (lines[2], "note")
    reply = Toolbox(mk).call("recall_memory", {"query": "heron", "scope": "shop"})["content"]
    assert f"(conversation, unverified, 2026-03-01) user: {lines[2]}" in reply
    assert f"  > user: {lines[2]}" in mk.agent_inject("a", query="heron", scope="shop")
    assert (
        "heron"
        not in Toolbox(mk, read_scope="other").call("recall_memory", {"query": "heron", "scope": "*"})["content"]
    )
    assert [record["id"] for record in mk.memory_list()["results"]] == [memory]


def test_talk_sways_no_memorys_score(mk):
    for text in ("The kiln is gas.", "The kiln door sticks.", "Gas is dear."):
        mk.memory_save(text, scope="s", evidence="seen")
    before = mk.search("gas kiln")
    for number in range(10):
        mk.episode_add(f"c{number}", talk("kiln " * 5, "more on the kiln"), scope="s")
    assert mk.search("gas kiln")[:3] == before


def test_the_brief_says_where_the_last_conversations_stopped(mk):
    for name, day, scope in (("old", 1, "shop"), ("new", 2, "shop"), ("far", 3, "blog")):
        steps = " ".join(f"Shelf{number} is loaded." for number in range(200))
        given = talk("hi", "Hello.", f"Load the {name} kiln.", f"{steps} The {name} door is still open.")
        mk.episode_add(name, [{**message, "at": f"2026-03-0{day}"} for message in given], scope=scope)
    brief = mk.project_brief("shop")
    assert brief.index("Load the new kiln") < brief.index("new door is still open") < brief.index("Load the old kiln")
    assert not any(text in brief for text in ("far kiln", "Shelf100"))
    assert [one["episode_id"] for one in mk.episode_list(scope="shop", since="2026-03-02")] == ["new"]


@needs_git
def test_a_private_episode_and_its_tombstone_stay_out_of_git(mk):
    mk.note_write("a", "text")
    subprocess.run(["git", "init", "-q", mk.base_dir], check=True)

    def seen():
        return subprocess.check_output(["git", "-C", mk.base_dir, "status", "-suall"], text=True)

    for name in "cd":
        transaction.run(mk._space, adding.add, name, talk("kiln"), "s", None, private=True)
    mk.memory_retract("episodes/s/c.local.md")
    assert "episodes" not in seen()
    transaction.run(mk._space, episodes.share, "d", "s")
    assert "episodes/s/d.chat.md" in seen()


@pytest.mark.parametrize(
    "text",
    [
        "My plan.\n\n## Open Tasks\n- [ ] rotate the key\n- [x] ship it",
        "Noted.\n\n## Task Context\n- **Goal:** migrate\n\nDone.",
        "It is wrapped in a `<system-reminder>` tag, or in <system-reminder> itself. Set the flag.",
        "Write `<private>` around it, and go on.",
    ],
)
def test_talk_that_only_looks_like_ours_is_kept(mk, text):
    mk.episode_add("c", talk(text, text), scope="s")
    assert said(mk) == [text, text]


def test_a_stray_closing_tag_does_not_end_privacy(mk):
    mk.episode_add("c", talk("A <private>one </system-reminder> two</private>B"), scope="s")
    assert said(mk) == ["A B"]


@pytest.mark.parametrize(
    "given",
    [
        [{"role": "user", "parts": [{"text": "Hi"}], "timestamp": 1772355600000}],
        [{"type": "human", "content": "Hi", "at": 1772355600000}],
        [{"role": "user", "content": "Hi", "timestamp": "1772355600000"}],
        [{"type": "human", "data": {"content": "Hi", "type": "human", "created_at": 1772355600}}],
        {"messages": [{"role": "user", "content": "Hi", "at": "2026-03-01T09:00Z"}]},
    ],
)
def test_every_common_shape_of_message_is_read(mk, given):
    mk.episode_add("c", given, scope="s")
    (turn,) = mk.episode_read("c")["messages"]
    assert (turn["role"], turn["content"], turn["at"][:16]) == ("user", "Hi", "2026-03-01T09:00")


@pytest.mark.parametrize(
    "fields",
    [
        {"body": "Lost"},
        {"content": [{"type": "image_url", "image_url": {"url": "data:,"}}]},
        {"parts": [{"inlineData": {"mimeType": "image/png", "data": ""}}]},
    ],
)
def test_a_message_that_is_left_out_is_named(mk, fields):
    with pytest.warns(MemKraftWarning, match="index 1"):
        mk.episode_add("c", [*talk("Hi"), {"role": "user", **fields}], scope="s")


@pytest.mark.parametrize(
    "edit", [lambda text: text.replace("ZEBRA", "x"), lambda text: re.sub(r"###.*\n.*ZEBRA\n", "", text)]
)
def test_an_edit_by_hand_outlasts_the_whole_conversation_given_again(mk, edit):
    turns = ["Code?", "ZEBRA", "Thanks.", "Yes.", "More.", "No."]
    file = mk.base_dir / mk.episode_add("c", talk(*turns[:3]), scope="s")["files"][0]
    file.write_text(edit(file.read_text()))
    for count in (4, 5, 6, 6):
        mk.episode_add("c", talk(*turns[:count]), scope="s")
    assert [text for text in said(mk) if text != "x"] == [turn for turn in turns if turn != "ZEBRA"]


def test_it_outlasts_the_last_turns_given_again(mk):
    turns = talk("Code?", "ZEBRA", "Thanks.", "Yes.")
    file = mk.base_dir / mk.episode_add("c", turns[:3], scope="s")["files"][0]
    file.write_text(file.read_text().replace("ZEBRA", "x"))
    mk.episode_add("c", turns[1:], scope="s")
    assert said(mk) == ["Code?", "x", "Thanks.", "Yes."]


def test_it_outlasts_a_renamed_scope_too(mk):
    file = mk.base_dir / mk.episode_add("c", talk("Code?", "ZEBRA", "Thanks."), scope="s")["files"][0]
    file.write_text(file.read_text().replace("ZEBRA", "x"))
    mk.scope_rename("s", "t")
    mk.episode_add("c", talk("Code?", "ZEBRA", "Thanks.", "Yes."), scope="t")
    assert said(mk) == ["Code?", "x", "Thanks.", "Yes."]


@pytest.mark.parametrize(
    "message",
    [
        {"type": "message", "from": "Mina", "text": "Dinner at six."},
        {"type": "Default", "author": {"name": "Mina"}, "content": "Dinner at six."},
        {"type": "incoming", "body": "Dinner at six."},
        {"type": "text", "sender": "Mina", "text": "Dinner at six."},
    ],
)
def test_a_chat_programs_message_with_no_role_is_refused(mk, message):
    with pytest.raises(InvalidInputError, match="no role at index 1"):
        mk.episode_add("chat", [{"role": "user", "content": "When?"}, message], scope="home")
    assert mk.episode_list(scope="*") == []


@pytest.mark.parametrize("keys", [("id",), ("id", "at"), ("at",)])
@pytest.mark.parametrize("prefix", ["", "message-0000-0000-"])
def test_a_conversation_given_again_without_its_ids_is_stored_once(mk, keys, prefix):
    talk = [
        {"role": ("user", "assistant")[n % 2], "content": text, "id": f"{prefix}{n}", "at": f"2026-03-01T10:0{n}:00Z"}
        for n, text in enumerate(["Tea?", "Yes.", "Milk?", "Yes.", "Sugar?"])
    ]
    bare = [{key: value for key, value in one.items() if key not in keys} for one in talk]
    given = [talk[:4], bare[:4], bare[2:4], bare, talk, bare]
    assert [mk.episode_add("chat", one, scope="home")["added"] for one in given] == [4, 0, 0, 1, 0, 0]
    given = [bare[:2], talk[:3], talk[:3], bare[:4], talk, talk, bare]
    assert [mk.episode_add("chat", one, scope="work")["added"] for one in given] == [2, 1, 0, 1, 1, 0, 0]


def test_only_the_new_messages_of_a_growing_conversation_are_redacted(mk, monkeypatch):
    given = talk("Code?", "ZEBRA", "Thanks.")
    mk.episode_add("c", given[:2], scope="s")
    seen, redact = [], secrets.redact
    monkeypatch.setattr(secrets, "redact", lambda text, key: seen.append(text) or redact(text, key))
    assert mk.episode_add("c", given, scope="s")["added"] == 1
    assert "Thanks." in seen and "ZEBRA" not in seen


@pytest.mark.parametrize("fields", [(), ("id",), ("at",), ("id", "at")])
@pytest.mark.parametrize("seed", seeds(3, quick=1))
def test_what_is_stored_does_not_depend_on_remembering_the_last_call(tmp_path, monkeypatch, fields, seed):
    def stored(folder):
        chance, memory, given = random.Random(seed), MemKraft(tmp_path / folder), []
        for number in range(20):
            text = chance.choice(["Yes.", f"Step {number}.", f"It is <private>pin-{number}</private>.", "Use pin-1."])
            extra = {"id": number, "at": 1_700_000_000 + number}
            given.append({"role": ("user", "assistant")[number % 2], "content": text} | {k: extra[k] for k in fields})
            mishap = chance.randrange(12)
            if mishap == 0:
                chance.choice(given)["content"] = f"Edited at {number}."
            elif mishap == 1:
                shutil.rmtree(memory.base_dir / "episodes", ignore_errors=True)
            memory.episode_add("c", given[:-2] if mishap == 2 else given, scope="s")
        memory.episode_add("c", given, scope="s")
        return said(memory)

    remembering = stored("a")
    monkeypatch.setattr(adding, "_KEPT_CONVERSATIONS", 0)
    assert remembering == stored("b")
