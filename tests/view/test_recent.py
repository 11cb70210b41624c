"""Recent goes by the dates in the files, and can be narrowed to one project."""

import shutil
import subprocess

import pytest
from support import put, set_clock
from talk_kit import talk
from view_browser import both, browser as browser, visit as visit

from memkraft import MemKraft
from memkraft.view import live


def entries(mk, **given):
    """Each entry's label, and whether it has a date."""
    answer = live.answer(mk, "recent", given)
    return [(answer["notes"][entry["note"]]["label"], entry["at"] is not None) for entry in answer["entries"]]


def clone(source, target):
    if not shutil.which("git"):
        pytest.skip("git is not on PATH")
    git = ["git", "-C", str(source), "-c", "user.name=Ann", "-c", "user.email=ann@example.org"]
    for words in (["init"], ["add", "-A"], ["commit", "-m", "All"], ["clone", ".", str(target)]):
        subprocess.run([*git, *words], check=True, capture_output=True)


def copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copy, ignore=shutil.ignore_patterns("cache", "local"))


@pytest.mark.slow
@pytest.mark.parametrize("duplicate", [clone, copy])
def test_the_order_outlasts_new_file_times(mk, tmp_path, duplicate):
    # Names run against the dates both ways, so that no order of writing can pass for theirs.
    for day, name in enumerate("azbycxdwevm", 10):
        set_clock(mk, f"2025-03-{day}T01:00+00:00")
        mk.task_start(f"task {name}", "Do it.", scope=name)
        set_clock(mk, f"2025-03-{day}T02:00+00:00")
        mk.fact_add(f"thing {name}", "key", "value")
        set_clock(mk, f"2025-03-{day}T03:00+00:00")
        mk.episode_add(f"talk {name}", [{"role": "user", "content": f"talk {name}"}], scope=name)
        put(mk, f"note {name}.md", f"---\ncreated: 2025-03-{day}T04:00Z\n---\n")
        put(mk, f"undated {name}.md", "Text.")
    duplicate(mk.base_dir, tmp_path / "other")
    other = MemKraft(tmp_path / "other")
    assert entries(other, limit="4") == [(label, True) for label in ("note m", "talk m", "thing m · facts", "task m")]
    assert entries(other, limit="100")[-1] == ("undated z", False)
    assert [task["task_id"] for task in live.answer(other, "tasks", {"limit": "1"})["tasks"]] == ["task m"]


def test_a_note_in_a_new_folder_has_the_time_of_its_file(mk):
    mk.note_write("First", "Text.")
    assert entries(mk) == [("First", True)]


def test_a_busy_project_does_not_crowd_out_the_chosen_one(mk):
    mk.memory_save("Quiet.", scope="blog")
    mk.memory_save("Shared.", scope="*")
    for number in range(3):
        mk.memory_save(f"Busy {number}.", scope="shop")
    assert entries(mk, project="blog", limit="2") == [("Quiet.", True)]
    assert entries(mk, project="*", limit="2") == [("Shared.", True)]
    assert live.answer(mk, "projects", {})["projects"] == ["blog", "shop"]


def test_only_its_completion_marks_a_task_as_done(mk):
    mk.task_start("move", "Move it.", agent="planner")
    mk.task_delegate("move", "planner", "builder")
    mk.task_update("move", "blocked", "Waiting.")
    mk.task_complete("move", "Moved.")
    verbs = [entry["verb"] for entry in live.answer(mk, "recent", {})["entries"]]
    assert verbs == ["done", "updated", "updated", "started"]


@pytest.mark.slow
@both
def test_the_chosen_project_is_in_the_address(mk, visit, live):
    expect = pytest.importorskip("playwright.sync_api").expect
    for scope in ("blog", "shop", "*"):
        mk.memory_save(f"Of {scope}.", scope=scope)
    page = visit(mk, "#recent", live=live)
    listed, chooser = expect(page.locator(".entry .link")), page.get_by_role("combobox")
    chooser.select_option("blog")
    listed.to_have_text(["Of blog."])
    page.reload()
    expect(chooser).to_have_value("blog")
    chooser.select_option(label="Shared by all projects")
    listed.to_have_text(["Of *."])
    page.go_back()
    listed.to_have_text(["Of blog."])
    expect(chooser).to_have_value("blog")


@pytest.mark.slow
@both
@pytest.mark.parametrize("day", [2, 3, 4])
def test_a_conversations_entry_opens_at_its_day(mk, visit, live, day):
    expect = pytest.importorskip("playwright.sync_api").expect
    for each in (2, 3, 4):
        # The fourth begins in the middle of an answer.
        turns = [turn for step in range(12) for turn in (f"U: Day {each}, step {step}.", f"Done {each}/{step}.")]
        talk(mk, "long", each, f"Woke on {each}." if each == 4 else f"U: Woke on {each}.", *turns)
    page = visit(mk, "#recent", live=live)
    page.get_by_label(f"2026-03-0{day}").locator(".entry .link").click()
    expect(page.locator(".panel .turn", has_text=f"Woke on {day}.")).to_be_in_viewport()
    expect(page.locator(".panel .turn", has_text=f"Day {day}, step 1.")).to_be_in_viewport()


@pytest.mark.slow
def test_a_facts_entry_opens_at_its_day(mk, visit):
    expect = pytest.importorskip("playwright.sync_api").expect
    for day, value in (("2026-03-02", "MySQL"), ("2026-03-09", "Postgres")):
        set_clock(mk, f"{day}T12:00+00:00")
        mk.fact_add("Billing", "database", value, valid_from=day)
    page = visit(mk, "#recent", live=True)
    page.get_by_label("2026-03-02").locator(".entry .link").click()
    expect(page.locator(".value")).to_have_text(["MySQL"])
