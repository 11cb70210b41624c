"""Renaming a scope, and merging two."""

import pytest
from control_kit import Chat, capture_all, code_of, problems, stored
from support import put, snapshot
from talk_kit import keep

from memkraft.control import projects


def counts(mk):
    kinds = ("memories", "notes", "episodes", "open_tasks")
    return {one["scope"]: [one[kind] for kind in kinds] for one in mk.scope_list()}


def test_a_rename_takes_memories_notes_tasks_and_conversations(mk):
    saved = keep(mk, "Deploys go out on Tuesdays.")
    retracted = keep(mk, "Deploys go out on Fridays.")
    mk.memory_retract(retracted)
    mk.decay_apply(saved)
    note = put(mk, "Plan.md", "---\nscope: shop\nmine:   kept  # as typed\n---\nShip it.\n")
    mk.task_start("t1", "Paint the door.", agent="painter", scope="shop")
    mk.agent_handoff("painter", "roofer", "t1", "The ladder is short.")
    Chat(mk, "s1").say("Paint the door green.")
    assert not mk.scope_rename("shop", "Store")["merged"]
    assert counts(mk) == {"Store": [1, 1, 1, 1]}
    assert note.read_text() == "---\nscope: Store\nmine:   kept  # as typed\n---\nShip it.\n"
    assert mk.memory_restore(retracted)["scope"] == "Store"
    assert [one["path"] for one in mk.decay_list()] == [str(mk.base_dir / mk.memory_get(saved)["file"])]
    assert "ladder" in mk.agent_inject("roofer", scope="Store")
    assert list(mk.base_dir.rglob("shop")) == []
    assert (mk.base_dir / "episodes/store/.gitignore").exists()
    assert problems(mk) == []


def test_a_merge_keeps_all_of_both(mk):
    keep(mk, "Deploys go out on Tuesdays.")
    keep(mk, "Deploys go out on Tuesdays.", scope="store")
    mk.episode_add("call", [{"role": "user", "content": "One."}], scope="store")
    mk.episode_add("call", [{"role": "user", "content": "Two."}], scope="shop")
    assert mk.scope_rename("shop", "store")["merged"]
    assert stored(mk) == {("store", "call"): ["One.", "Two."]}
    assert counts(mk) == {"store": [2, 0, 1, 0]}


def test_a_memory_that_is_saved_again_after_a_rename_is_a_repeat(mk):
    saved = keep(mk, "Deploys go out on Tuesdays.")
    mk.scope_rename("shop", "store")
    assert keep(mk, "Deploys go out on Tuesdays.", scope="store") == saved
    assert keep(mk, "Deploys go out on Tuesdays.", scope="shop") == saved


@pytest.mark.parametrize("registered", [None, "shop"])
def test_later_captures_follow(mk, registered):
    chat = Chat(mk, "s1", scope=registered).say("Before.")
    mk.scope_rename("shop", "store")
    chat.say("After.")
    Chat(mk, "s2", scope=registered).say("Anew.")
    capture_all(mk, *(["--scope", registered] if registered else []))
    assert stored(mk) == {("store", "s1"): ["Before.", "After."], ("store", "s2"): ["Anew."]}


def test_a_rename_can_be_taken_back(mk):
    chat = Chat(mk, "s1").say("Before.")
    mk.scope_rename("shop", "store")
    mk.scope_rename("store", "shop")
    chat.say("After.")
    assert stored(mk) == {("shop", "s1"): ["Before.", "After."]}


@pytest.mark.parametrize("how", ["use", "rename"])
def test_only_a_person_gives_the_old_name_to_another_project(mk, tmp_path, how):
    north, south = tmp_path / "north/api", tmp_path / "south/api"
    north.mkdir(parents=True)
    south.mkdir(parents=True)
    Chat(mk, "n1", north).say("Paint the door green.")
    mk.scope_rename("api", "billing")
    Chat(mk, "s1", south).say("Paint the roof red.")
    assert set(stored(mk)) == {("billing", "n1"), ("south-api", "s1")}
    if how == "use":
        mk.scope_use("api", south)
    else:
        mk.scope_rename("south-api", "api")
    Chat(mk, "s2", south, scope="api").say("Paint the gate blue.")
    assert ("api", "s2") in stored(mk)
    mk.forget(scope="api")
    assert projects.scope_of(mk._space, str(north)) == "billing"


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("shop", "", "invalid"),
        ("", "store", "invalid"),
        ("*", "store", "not_found"),
        ("shop", "*", "invalid"),
        ("shop", "shop", "invalid"),
        ("shoq", "store", "not_found"),
    ],
)
def test_a_refused_rename_changes_nothing(mk, old, new, code):
    keep(mk, "Deploys go out on Tuesdays.")
    keep(mk, "Write in English.", scope="*")
    before = snapshot(mk.base_dir)
    assert code_of(mk.scope_rename, old, new) == code
    assert snapshot(mk.base_dir) == before
