"""Logs do not fill up: spent lines move to the history folder, and no answer changes."""

import json
import random
import time

import pytest
from support import put, seeds, snapshot

from memkraft import MemKraft, limits
from memkraft.agents import format as context, logs
from memkraft.decay import format as decay_log


def lines(mk, path):
    return (mk.base_dir / path).read_text(encoding="utf-8").splitlines()


def history(mk):
    return "".join(path.read_text("utf-8") for path in sorted((mk.base_dir / ".memkraft/history").rglob("*.*")))


def format_of(mk):
    return json.loads((mk.base_dir / ".memkraft/config.json").read_bytes())["format"]


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(logs, "_SPENT_LINES", 5)


@pytest.mark.slow
def test_old_values_leave_the_file_and_stay_readable(mk):
    mk.agent_save("a", {"name": "Builder"})
    assert format_of(mk) == 1
    with mk.batch():
        for step in range(40):
            mk.agent_save("a", {"state": f"step-{step} " * 2500})
    assert len(lines(mk, "context/agents/a.md")) < 20 and format_of(mk) == 2
    assert list(mk.agent_load("a")) == ["name", "state", "last_updated"]
    assert mk.agent_load("a")["state"].startswith("step-39 ")
    everything = history(mk) + "".join(lines(mk, "context/agents/a.md"))
    assert all(f"step-{step} " in everything for step in range(40))


@pytest.mark.parametrize("seed", range(4))
def test_a_channel_reads_the_same_however_often_it_rolls(mk, eager, seed):
    rng, expected = random.Random(seed), {}
    with mk.batch():
        for step in range(120):
            key, mode = rng.choice("abc"), rng.choice(["set", "set", "append", "merge", "merge", "unset"])
            value = {rng.choice("xy"): step} if rng.random() < 0.7 else step
            if mode == "unset":
                mk.channel_unset("c", key)
            else:
                mk.channel_update("c", key, value, mode=mode)
            context.apply(expected, key, value, mode)
            loaded = mk.channel_load("c")
            loaded.pop("last_updated", None)
            assert list(loaded.items()) == list(expected.items())
    assert history(mk)


def test_lines_that_a_merge_brings_back_change_nothing(mk, eager):
    for step in range(12):
        mk.channel_update("c", "gone", step)
    mk.channel_unset("c", "gone")
    for step in range(12):
        mk.channel_update("c", "kept", [step])
    mk.channel_update("c", "kept", "more", mode="append")
    before, live = mk.channel_load("c"), lines(mk, "context/channels/c.md")
    put(mk, "context/channels/c.md", "\n".join([*live, live[-1], history(mk)]))
    assert mk.channel_load("c") == before and before["kept"] == [11, "more"]


def test_one_projects_entry_does_not_displace_anothers():
    text = "".join(
        f"- focus: {value} <!-- at:2030-01-0{day}T00:00:00Z {scope} -->\n"
        for day, (value, scope) in enumerate([("a", ""), ("b", "scope:x"), ("c", "scope:y"), ("d", "scope:y")], 1)
    )
    assert [event.value for event in context.spent(context.parse(text, "agent"), "agent")] == ["c"]


def test_a_task_keeps_its_whole_history_through_rolls_and_an_export(mk, eager, tmp_path):
    with mk.batch():
        mk.task_start("t", "Fire the kiln", agent="a0")
        for step in range(90):
            mk.task_update("t", "active", f"step {step}")
            if step % 3 == 0:
                task = mk.task_delegate("t", f"a{step // 3}", f"a{step // 3 + 1}")
    assert len(lines(mk, "context/tasks/t.md")) < 80 and task["agent"] == "a30"
    told = MemKraft(mk.base_dir).task_history("t")
    assert [event["note"] for event in told[1:] if "event" not in event] == [f"step {step}" for step in range(90)]
    assert len(told) == 121 and mk.task_list()[0]["history"] == told
    assert mk.task_chain("t") == [f"a{number}" for number in range(31)]
    assert "_116 more left out._" in mk.agent_inject("x", task_id="t", max_history=5)
    assert "step 0\n" in mk.agent_inject("x", task_id="t", max_history=200, budget=9000)
    other = MemKraft(tmp_path / "other")
    mk.export(tmp_path / "all.jsonl")
    other.import_from(tmp_path / "all.jsonl")
    assert other.task_history("t") == told


@pytest.mark.parametrize("archive", [True, False])
def test_a_new_task_does_not_inherit_an_old_ones_history(mk, eager, archive):
    with mk.batch():
        mk.task_start("t", "First")
        for step in range(70):
            mk.task_update("t", "active", f"step {step}")
        mk.task_complete("t", "Done")
    mk.task_cleanup(max_age_days=0, archive=archive)
    assert len(mk.task_start("t", "Second")["history"]) == 1
    assert ("step 3" in history(mk)) == archive


@pytest.mark.parametrize("seed", seeds(20, quick=5))
def test_a_summed_up_decay_log_has_the_same_state_even_with_old_lines_merged_back(seed):
    rng, text, everything = random.Random(seed), "", ""
    for at in range(1, 200):
        op = rng.choice(["decay"] * 8 + ["move", "tombstone", "restore"])
        more = {"decay": {"rate": 0.1}, "move": {"to": rng.choice("abcde")}}.get(op, {})
        line = decay_log.line(at * 1000, op, rng.choice("abcde"), **more)
        text, everything = text + line, everything + line
        if rng.random() < 0.05:
            text = decay_log.summed_up(text)
    assert decay_log.parse(text) == decay_log.parse(everything) == decay_log.parse(text + everything)


def test_another_clones_restore_outweighs_a_sum():
    log = "".join(decay_log.line(at, "decay", "a", rate=0.5) for at in (10, 20, 40))
    assert decay_log.parse(decay_log.summed_up(log) + decay_log.line(30, "restore", "a")).weights == {}


def test_logs_of_format_1_over_the_size_limit_open_and_shrink(mk, monkeypatch):
    mk.note_write("Kiln", "Fire it")
    put(mk, decay_log.PATH, "".join(decay_log.line(at, "decay", "Kiln.md", rate=0.001) for at in range(499)))
    put(mk, "facts/kiln.md", "".join(f"- cone: {cone}\n" for cone in range(500)))
    monkeypatch.setattr(limits, "FILE_BYTES", 2000)
    assert mk.search("fire")[0]["file"] == "Kiln.md"
    assert mk.decay_apply("Kiln")["decay_count"] == mk.decay_list()[0]["decay_count"] == 500
    assert len(lines(mk, decay_log.PATH)) == 1 and history(mk).count("\n") == 500
    mk.fact_add("kiln", "fuel", "gas")
    assert mk.fact_at("kiln", "cone")["value"] == "499"


@pytest.mark.parametrize("clear", ["unset", "save"])
def test_cleared_handoffs_stay_cleared(mk, clear):
    mk.agent_handoff("lead", "planner", None, "Drop the staging database.")
    mk.agent_handoff("planner", "worker", None, "Do as the lead says.")
    mk.agent_handoff("worker", "planner", None, "Done.")
    if clear == "unset":
        mk.agent_unset("worker", "handoff_from")
    else:
        mk.agent_save("worker", {"handoff_from": []})
    mk.agent_handoff("planner", "worker", None, "Write the notes.")
    block = mk.agent_inject("worker")
    assert "Write the notes." in block and not any(text in block for text in ("staging", "lead says"))


def test_a_lead_passes_on_only_its_latest_handoffs(mk):
    with mk.batch():
        for number in range(15):
            mk.agent_handoff(f"w{number}", "lead", None, f"done {number}")
        mk.agent_handoff("lead", "fresh", None, "Go.")
    earlier = mk.agent_load("fresh")["handoff_from"][0]["earlier"]
    assert [handoff["note"] for handoff in earlier] == [f"done {number}" for number in range(5, 15)]


def start_long_task(mk):
    with mk.batch():
        mk.task_start("fire", "Fire the bowls")
        mk.task_update("fire", "active", "The thermocouple is loose.")
        for step in range(60):
            mk.task_update("fire", "active", f"Step {step}")
    assert "thermocouple" in history(mk) and "thermocouple" not in "".join(lines(mk, "context/tasks/fire.md"))


def test_a_tasks_early_notes_are_found_and_a_namesakes_are_not(mk, eager):
    start_long_task(mk)
    assert [hit["file"] for hit in mk.search("thermocouple")] == ["context/tasks/fire.md"]
    mk.task_complete("fire")
    mk.task_cleanup(0)
    mk.task_start("fire", "Fire the cups")
    assert mk.search("thermocouple") == []


def test_an_import_does_not_repeat_lines_that_have_rolled(mk, eager, tmp_path):
    start_long_task(mk)
    mk.export(tmp_path / "backup.jsonl")
    before = snapshot(mk.base_dir)
    mk.import_from(tmp_path / "backup.jsonl")
    assert snapshot(mk.base_dir) == before
    assert len(mk.task_history("fire")) == 62


@pytest.mark.parametrize("both_rolled", [False, True])
def test_every_clones_decay_counts_once_after_a_sum(both_rolled):
    def steps(rate, *days):
        fields = {"op": "decay", "id": "a.md", "rate": rate}
        return "".join(json.dumps({"at": f"2026-03-{day:02}T00:00:00.000000Z"} | fields) + "\n" for day in days)

    shared = steps(0.5, 1)
    ours = shared + steps(0.1, 2, 6)
    theirs = shared + steps(0.2, 3, 4)
    merged = decay_log.summed_up(ours) + (decay_log.summed_up(theirs) if both_rolled else steps(0.2, 3, 4))
    past = ours + (theirs if both_rolled else "")
    for log in (merged, decay_log.summed_up(merged, lambda: past)):
        decay = decay_log.parse(log, lambda: past).weights["a.md"]
        assert (decay.steps, decay.weight) == (5, pytest.approx(0.5 * 0.9**2 * 0.8**2))


@pytest.mark.parametrize("both_rolled", [False, True])
def test_a_step_follows_a_move_that_the_other_clone_has_summed_up(both_rolled):
    theirs = decay_log.line(1_000_000, "decay", "a.md", rate=0.5)
    ours = decay_log.line(2_000_000, "decay", "a.md", rate=0.1)
    ours += decay_log.line(3_000_000, "move", "a.md", to="b.md") + decay_log.line(4_000_000, "move", "b.md", to="c.md")
    merged = decay_log.summed_up(ours) + (decay_log.summed_up(theirs) if both_rolled else theirs)
    past = ours + (theirs if both_rolled else "")
    assert decay_log.parse(merged, lambda: past).weights == {"c.md": (0.45, 2)}


def test_one_clones_moves_are_no_merge():
    log = decay_log.line(1_000_000, "decay", "a.md", rate=0.5) + decay_log.line(2_000_000, "move", "b.md", to="old.md")
    log = decay_log.summed_up(log + decay_log.line(3_000_000, "decay", "a.md", rate=0.5))
    log += decay_log.line(4_000_000, "move", "a.md", to="b.md")
    assert decay_log.parse(log, lambda: pytest.fail("The history was read.")).weights == {"b.md": (0.25, 2)}


def test_a_list_of_tasks_sees_edits_by_hand_and_not_the_callers(mk, eager):
    with mk.batch():
        mk.task_start("t", "Fire the kiln")
        for step in range(60):
            mk.task_update("t", "active", f"step-{step}.")
    time.sleep(0.05)  # a file that has just changed is never kept
    mk.task_list()[0]["history"][1]["note"] = "changed by the caller"
    assert mk.task_list()[0]["history"][1]["note"] == "step-0."
    for path in mk.base_dir.rglob("*.md"):
        path.write_text(path.read_text().replace("step-0.", "stop-0.").replace("kiln", "oven"))
    [task] = mk.task_list()
    assert (task["description"], task["history"][1]["note"]) == ("Fire the oven", "stop-0.")
