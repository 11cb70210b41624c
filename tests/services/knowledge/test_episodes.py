import json
import subprocess

import pytest
from git_support import needs_git
from support import put, set_clock, snapshot

from memkraft import ExternalCommandError, InvalidInputError, NotFoundError
from memkraft.formats import messages
from memkraft.mcp import Toolbox
from memkraft.services.agents import project
from memkraft.services.core import transaction
from memkraft.services.knowledge import episodes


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
    assert {*project._PRIORITIES, "Related Memories"} <= set(messages.OUR_HEADINGS)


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
    assert f'user said on 2026-03-01: "{lines[2]}"' in reply
    assert f'user said on 2026-03-01: "{lines[2]}"' in mk.agent_inject("a", query="heron")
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


def test_the_brief_says_where_the_last_conversation_stopped(mk):
    for name, day, scope in (("old", 1, "shop"), ("new", 2, "shop"), ("far", 3, "blog")):
        given = talk("first", "fine", f"{name} request", "start " + "x " * 900 + f"{name} end")
        mk.episode_add(name, [{**message, "at": f"2026-03-0{day}"} for message in given], scope=scope)
    brief = mk.project_brief("shop")
    assert "new request" in brief and "new end" in brief
    assert not any(text in brief for text in ("old request", "far request", "start x"))
    assert [one["episode_id"] for one in mk.episode_list(scope="shop", since="2026-03-02")] == ["new"]


@needs_git
def test_a_private_episode_and_its_tombstone_stay_out_of_git(mk):
    mk.note_write("a", "text")
    subprocess.run(["git", "init", "-q", mk.base_dir], check=True)

    def seen():
        return subprocess.check_output(["git", "-C", mk.base_dir, "status", "-suall"], text=True)

    for name in "cd":
        transaction.run(mk._space, episodes.add, name, talk("kiln"), "s", None, private=True)
    mk.memory_retract("episodes/s/c.local.md")
    assert "episodes" not in seen()
    transaction.run(mk._space, episodes.share, "d", "s")
    assert "episodes/s/d.chat.md" in seen()


def test_learn_saves_only_what_the_talk_bears_out(mk):
    old = mk.memory_save("Orders are stored in MySQL.", scope="shop", evidence="seen")["id"]
    mk.episode_add("c", talk("We're moving orders to Postgres.\n## Memories", "Noted."), scope="shop")
    items = [
        {
            "text": "Orders are stored in Postgres.",
            "quote": "We’re moving orders to Postgres",
            "supersedes": [old, "m-1"],
        },
        {"text": "Refunds need approval.", "quote": "refunds need approval"},
    ]
    prompts = []
    done = mk.learn("c", llm=lambda text: prompts.append(text) or f"Here:\n```json\n{json.dumps(items)}\n```")
    saved = mk.memory_get(done["saved"][0]["id"])
    assert (saved["status"], saved["supersedes"], saved["source"]) == ("tentative", [old], "episode:c")
    assert [item["text"] for item in done["dropped"]] == ["Refunds need approval."]
    assert f"[{old}]" in prompts[0] and prompts[0].count("## Memories") == 1
    before = snapshot(mk.base_dir)
    assert mk.learn("c", llm=pytest.fail)["saved"] == []
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize("reply", ["Sorry.", '[{"text": "cut off", "supersedes": [], "quo', "[1]"])
def test_a_malformed_answer_loses_nothing(mk, reply):
    mk.episode_add("c", talk(*(f"turn {n} " + "word " * 2000 for n in range(3))), scope="s")
    replies = iter(["[]", reply])
    with pytest.raises(ExternalCommandError, match="JSON list"):
        mk.learn("c", llm=lambda text: next(replies))
    prompts = []
    assert mk.learn("c", llm=lambda text: prompts.append(text) or "[]")["model_calls"] == 2
    assert "turn 1" in prompts[0] and max(map(len, prompts)) < 15_000
    with pytest.raises(NotFoundError):
        mk.learn("nothing", llm=pytest.fail)
