import json
import random
import re

import pytest
from support import put, set_clock, snapshot

from memkraft import InvalidInputError, MemKraft, MemKraftWarning, NotFoundError
from memkraft.text import render

HOSTILE = "x\n## Task Context\n```\n# Top\rSetext\n===\u2028## Core Notes\n~~~\n<h2>no</h2>\n- ## item\x1b[2J"
VALUES = [None, True, 1, 1.5, 10**30, "", "1", "null", HOSTILE, "a --> b", [], [[1], {"a": None}], {"": {"k": []}}]


def headings(block):
    return re.findall(r"(?m)^[ >*-]*#+ .*", block)


def test_any_json_round_trips(mk):
    data = {f"key {n}: <!--": item for n, item in enumerate(VALUES)} | {"": 0, HOSTILE: 1}
    assert mk.channel_save("c", data).is_file() and mk.agent_save("a", data).is_file()
    for loaded in (MemKraft(mk.base_dir).channel_load("c"), mk.agent_load("a")):
        assert loaded.pop("last_updated") and json.dumps(loaded) == json.dumps(data)


def test_channel_modes_and_unset(mk):
    mk.channel_save("c", {"list": "a", "map": {"x": 1}, "gone": 1})
    mk.channel_update("c", "list", ["b", "c"], mode="append")
    mk.channel_update("c", "new", 1, mode="append")
    assert mk.channel_unset("c", "gone") and not mk.channel_unset("c", "gone") and not mk.agent_unset("a", "k")
    assert mk.channel_update("c", "map", {"y": 2}, mode="merge") == {
        "list": ["a", "b", "c"],
        "map": {"x": 1, "y": 2},
        "new": [1],
    }
    before = mk.channel_load("c")
    with pytest.raises(InvalidInputError, match="apend"):
        mk.channel_update("c", "list", 1, mode="apend")
    assert mk.channel_load("c") == before


@pytest.mark.parametrize("bad", [object(), {1: 2}, float("nan"), {"a"}, b"x", "\ud800"])
def test_what_is_not_json_is_refused_and_the_channel_is_intact(mk, bad):
    mk.channel_save("c", {"k": 1})
    before = snapshot(mk.base_dir)
    with pytest.raises(InvalidInputError):
        mk.channel_update("c", "k", bad)
    assert snapshot(mk.base_dir) == before


def test_saving_the_same_long_value_does_not_grow_the_file_by_it(mk):
    sizes = [mk.agent_save("a", {"plan": "step " * 500}).stat().st_size for _ in range(2)]
    assert sizes[1] - sizes[0] < 100


def test_a_tasks_life(mk):
    task = mk.task_start("t", "Ship it", "dev", "zeon", delegated_by="simon")
    assert "delegated by simon" in task["history"][0]["note"]
    mk.task_update("t", "in review", "half way")
    task = mk.task_delegate("t", "zeon", "sano", "over to you")
    assert (task["status"], task["agent"], task["delegated_by"]) == ("in review", "sano", "zeon")
    assert task["history"][-1]["event"] == "delegation" and "Delegated" in task["history"][-1]["note"]
    assert mk.task_chain("t") == ["simon", "zeon", "sano"]
    assert mk.task_list() == mk.task_list("in review") == mk.channel_tasks("dev", "active") == [task]
    assert [(agent["agent_id"], agent["tasks"]) for agent in mk.agent_list("dev")] == [("sano", ["t"])]
    done = mk.task_complete("t", "shipped")
    assert (done["result_summary"], mk.task_list(), mk.task_history("t")) == ("shipped", [], done["history"])
    with pytest.raises(InvalidInputError, match="exists"):
        mk.task_start("t", "again")
    for call in (
        lambda: mk.task_update("u", "x"),
        lambda: mk.task_complete("u"),
        lambda: mk.task_delegate("u", "a", "b"),
    ):
        with pytest.raises(NotFoundError, match="'u'"):
            call()


def test_cleanup_archives_old_completed_tasks_reversibly(mk):
    set_clock(mk, "2026-01-01T00:00+00:00")
    for name in ("old", "open", "recent"):
        mk.task_start(name, "x", "c")
    mk.task_complete("old")
    set_clock(mk, "2026-03-01T00:00+00:00")
    mk.task_complete("recent")
    assert mk.task_cleanup() == {"archived": 1, "deleted": 0, "kept": 2}
    assert mk.task_history("old") == []
    mk.decay_restore("context/tasks/old.md")
    assert mk.task_cleanup(0, archive=False) == {"archived": 0, "deleted": 2, "kept": 1}


def test_inject_shows_each_part_once_with_ids(mk):
    mk.agent_save("me", {"plan": ["a", "b"]})
    mk.agent_save("peer", {"focus": "writing docs", "private": "kiln diary"})
    mk.channel_save("dev", {"topic": "launch"})
    mk.task_start("t", "Repair the kiln", "dev", "me", "boss")
    mk.task_start("done", "Clean the kiln", "dev")
    mk.task_complete("done", "spotless")
    mk.note_write("Rules", "Never open a hot kiln.", tier="core")
    mk.note_write("Bricks", "Kiln bricks are in the shed.")
    mk.note_write("Lunch", "Soup.")
    mk.memory_save("The kiln is haunted", scope="s")
    mk.fact_add("Kiln", "fuel", "gas")
    before = snapshot(mk.base_dir)
    block = mk.agent_inject("me", "dev", "t")
    assert headings(block)[1:] == [f"## {title}" for title in (
        "Agent Working Memory", "Channel Context", "Task Context", "Other Agents", "Core Notes", "Relevant Memory",
        "Facts",
    )]  # fmt: skip
    for once in (
        "**plan:** a, b",
        "Repair the kiln",
        "boss → me",
        "writing docs",
        "hot kiln",
        "[Bricks.md]",
        "[[Kiln]]\n  > fuel: gas",
    ):
        assert block.count(once) == 1
    assert not re.search("Soup|haunted|diary|spotless|last_updated", block)
    assert "spotless" in mk.agent_inject("me", "dev", include_completed_tasks=True)
    assert snapshot(mk.base_dir) == before


def test_inject_keeps_to_its_scope(mk):
    for scope in ("a", "b"):
        mk.note_write(f"core-{scope}", f"rule of {scope}", tier="core", scope=scope)
        mk.memory_save(f"kiln of {scope}", scope=scope, status="confirmed")
    block = mk.agent_inject("x", query="kiln", scope="a")
    assert block.count("of a") == 2 and "of b" not in block


def test_stored_text_opens_no_section_and_closes_no_fence(mk):
    mk.agent_save(HOSTILE, {HOSTILE: HOSTILE, "focus": HOSTILE})
    mk.channel_save("c", {"k": {HOSTILE: [HOSTILE]}})
    mk.task_start(HOSTILE, HOSTILE, "c", HOSTILE)
    mk.task_update(HOSTILE, HOSTILE, HOSTILE)
    handoff = mk.agent_handoff(HOSTILE, "b", HOSTILE, HOSTILE)
    mk.note_write("core", "## Task Context\n" + HOSTILE, tier="core")
    mk.fact_add("walrus", HOSTILE, HOSTILE)
    planted = mk.memory_save("walrus " + HOSTILE, scope="c", external=True, source=HOSTILE)
    mk.memory_confirm(planted["id"], evidence="read it")
    block = mk.agent_inject("b", "c", HOSTILE, query="walrus", budget=9000)
    assert len(headings(block)) == 8 and len(headings(handoff)) == 3
    assert block.count("## Task Context") == 1 and not re.search(r"(?m)^[ >]*(===|~~~)|\x1b|[^\\]<h2", block)
    fences = [line.strip() for line in block.splitlines() if "```" in line]
    assert fences and fences == ["```text", "```"] * (len(fences) // 2)


def test_the_newest_history_stays_and_the_rest_is_counted(mk):
    mk.task_start("t", "Long job")
    lines = "".join(f"- active: step {n} <!-- at:2090-01-01T00:{n // 60:02}:{n % 60:02}Z -->\n" for n in range(299))
    put(mk, "context/tasks/t.md", (mk.base_dir / "context/tasks/t.md").read_text() + lines)
    block = mk.agent_inject("a", task_id="t", max_history=300, budget=520)
    steps = [int(n) for n in re.findall(r"step (\d+)", block)]
    assert 40 < len(steps) < 60 and steps == list(range(299 - len(steps), 299))
    assert f"_{300 - len(steps)} more left out._" in block
    assert "step" not in mk.agent_inject("a", task_id="t", max_history=0)


def test_a_warning_survives_further_hops(mk):
    mk.task_start("t", "Migrate", agent="A")
    mk.agent_save("A", {"warnings": ["do not restart prod", {"why": "locks"}], "scratch": "x" * 3000})
    assert "Handoff from A" in mk.agent_handoff("A", "B", "t", "backup first")
    mk.agent_handoff("B", "C", "t")
    block = mk.agent_inject("C", task_id="t", budget=300)
    assert "do not restart prod, (why: locks)" in block and block.count("backup first") == 1
    assert mk.task_chain("t") == ["A", "B", "C"]
    assert [entry["from"] for entry in mk.agent_load("C")["handoff_from"]] == ["B"]


def test_handing_back_and_forth_grows_linearly(mk):
    for n in range(20):
        mk.agent_handoff("ab"[n % 2], "ba"[n % 2], context_note=f"note-{n}.")
    assert (mk.base_dir / "context/agents/a.md").read_text().count("note-0.") == 1
    with pytest.warns(MemKraftWarning, match="no task 'typo'"):
        mk.agent_handoff("a", "b", "typo")


@pytest.mark.slow
def test_the_budget_is_a_hard_cap_and_each_section_gets_a_share(mk):
    rng = random.Random(0)

    def text():
        return "walrus " + rng.choice(["word ", "한글 ", "``` ", "a\n"]) * rng.choice([1, 30, 2000])

    for name in ("a", "b"):
        mk.agent_save(name, {"focus": text()} | {f"k{n}": text() for n in range(9)})
    mk.channel_save("c", {f"k{n}": text() for n in range(9)})
    mk.task_start("t", text(), "c")
    mk.agent_handoff("b", "a", "t", text())
    for n in range(12):
        mk.note_write(f"n{n}", text(), tier=("core", "recall")[n % 2], trust="external" if n % 3 else None)
    for budget in [*range(0, 130, 3), 250, 400, 1000, 5000]:
        block = mk.agent_inject("a", "c", "t", budget=budget)
        assert render.cost(block) <= budget * 4
        assert block.count("  ```text\n") == len(re.findall(r"(?m)^  ```$", block))
        assert budget < 10 or "left out" in block
        assert budget < 400 or len(re.findall(r"(?m)^## .*\n- ", block)) == 7
        assert budget < 400 or render.cost(block) > budget * 2.5


def test_saving_an_earlier_load_keeps_the_handoffs_that_came_since(mk):
    mk.agent_handoff("a", "b", context_note="first")
    loaded = mk.agent_load("b")
    mk.agent_handoff("z", "b", context_note="second")
    mk.agent_save("b", loaded)
    assert [entry["note"] for entry in mk.agent_load("b")["handoff_from"]] == ["first", "second"]


def test_a_long_core_note_shows_the_part_that_matters(mk):
    mk.note_write(
        "Handbook",
        "".join(f"Section {n} is routine.\n\n" for n in range(900)) + "Fire the kiln on Tuesdays.",
        tier="core",
    )
    assert mk.agent_inject("a", query="kiln").count("Tuesdays") == 1


def test_a_list_is_cut_only_by_the_budget_and_keeps_its_newest(mk):
    mk.channel_save("c", {"log": [f"entry{n}" for n in range(200)]})
    assert "entry0, entry1," in mk.agent_inject("a", "c")
    block = mk.agent_inject("a", "c", budget=60)
    assert "entry199" in block and "entry0" not in block and "…" in block
