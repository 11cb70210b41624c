"""In a pause nothing is captured or added, and what was said in it is not captured later."""

import shutil

import pytest
from control_kit import Chat, capture_all, code_of, problems, stored, traces
from git_support import command
from support import put, snapshot
from talk_kit import keep

from memkraft import MemKraft

QUESTION = "When do deploys go out?"
LONG_AGO = "2026-03-01T09:00:00Z"


def test_a_pause_silences_every_hook_until_resume(mk):
    keep(mk, "Deploys go out on Tuesdays.")
    mk.pause()
    chat = Chat(mk, "s1").add("The walrus is private.")
    for event in ("session-start", "subagent-start", "prompt", "tool", "stop"):
        assert chat.hook(event, prompt=QUESTION) == ""
    assert traces(mk, "walrus") == []
    mk.resume()
    assert "Tuesdays" in chat.hook("prompt", prompt=QUESTION)


def test_a_pause_of_one_project_leaves_the_others_alone(mk):
    mk.pause("shop")
    mk.pause("blog")
    mk.resume("blog")
    Chat(mk, "s1").say("The walrus is private.")
    Chat(mk, "b1", "/srv/blog").say("Paint the door green.")
    assert capture_all(mk)["added"] == 0
    assert list(stored(mk)) == [("blog", "b1")]


def test_a_pause_holds_for_exactly_its_scope(mk):
    mk.pause("Shop")
    Chat(mk, "s1").add("Heard.")
    assert (capture_all(mk)["added"] > 0, mk.pause("shop").count("shop")) == (True, 1)
    assert mk.resume("Shop") == ["shop"]


@pytest.mark.parametrize(("scope", "hooks_ran"), [(None, True), ("shop", False)])
def test_what_was_said_in_a_pause_is_never_captured(mk, scope, hooks_ran):
    chat = Chat(mk, "s1").say("Before.")
    mk.pause(scope)
    (chat.say if hooks_ran else chat.add)("The walrus is private.", "The walrus is noted.")
    mk.resume(scope)
    chat.say("After.")
    chat.fork("s2").say("Forked.")
    assert traces(mk, "walrus") == []
    shutil.rmtree(mk.base_dir / ".memkraft/local")
    capture_all(mk)
    assert stored(mk) == {("shop", "s1"): ["Before.", "After."], ("shop", "s2"): ["Forked."]}
    capture_all(mk, "--scope", "other")
    assert traces(mk, "walrus") == []


@pytest.mark.parametrize("by_scope_use", [False, True])
def test_a_past_pause_of_its_project_holds_under_another_scope(mk, tmp_path, by_scope_use):
    (folder := tmp_path / "shop").mkdir()
    mk.pause("shop")
    Chat(mk, "s1", folder).add("The walrus is private.")
    mk.resume()
    if by_scope_use:
        mk.scope_use("store", folder)
    assert capture_all(mk, *([] if by_scope_use else ["--scope", "all"]))["added"] == 0


def test_history_from_before_a_pause_waits_for_its_end(mk):
    Chat(mk, "s1").add("Before.")
    mk.pause("shop")
    assert capture_all(mk)["paused"] == ["shop"]
    assert stored(mk) == {}
    mk.resume()
    capture_all(mk)
    assert stored(mk) == {("shop", "s1"): ["Before."]}


def test_a_pause_follows_a_renamed_scope(mk):
    chat = Chat(mk, "s1").say("Before.")
    mk.pause("shop")
    mk.scope_rename("shop", "store")
    chat.say("The walrus is private.")
    assert mk.status()["paused"] == ["store"]
    assert traces(mk, "walrus") == []


@pytest.mark.parametrize("last_hook", ["prompt", "stop"])
def test_a_conversation_that_is_switched_off_is_never_captured_again(mk, last_hook):
    keep(mk, "Deploys go out on Tuesdays.")
    chat = Chat(mk, "s1").say("Before.")
    off = Chat(mk, "s1", is_off=True)
    assert off.hook("session-start", source="resume") == ""
    assert off.add("The walrus is private.").hook(last_hook, prompt=QUESTION) == ""
    Chat(mk, "s2").say("Meanwhile.").hook("session-start")
    capture_all(mk)
    chat.hook("session-start", source="resume")
    chat.say("After.")
    assert stored(mk) == {("shop", "s1"): ["Before."], ("shop", "s2"): ["Meanwhile."]}
    assert traces(mk, "walrus") == []


def test_a_run_is_switched_off_while_another_writer_has_the_lock(mk):
    with MemKraft(mk.base_dir).batch():
        off = Chat(mk, "s1", is_off=True)
        off.hook("session-start")
        off.say("The walrus is private.")
    assert capture_all(mk)["added"] == 0


def test_the_server_keeps_quiet_for_a_run_that_started_switched_off(mk):
    keep(mk, "Deploys go out on Tuesdays.")
    Chat(mk, "s1", is_off=True).hook("session-start")
    served = Chat(mk, "s1", is_off=None).say("The walrus is private.")
    assert served.hook("prompt", prompt=QUESTION) == ""
    assert traces(mk, "walrus") == []


def test_status_and_doctor_show_a_pause(mk):
    keep(mk, "Deploys go out on Tuesdays.")
    mk.pause("shop")
    assert command(mk, "status")["paused"] == ["shop"]
    assert problems(mk) == ["paused"]
    mk.resume("shop")
    assert command(mk, "status")["paused"] == []
    assert problems(mk) == []


@pytest.mark.parametrize("call", [MemKraft.pause, MemKraft.resume])
def test_an_empty_scope_is_not_every_project(mk, call):
    mk.pause("shop")
    before = snapshot(mk.base_dir)
    assert code_of(call, mk, "") == "invalid"
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize(("kind", "damage"), [("paused", "{"), ("forgotten", "{}"), ("scopes", "{}")])
def test_a_damaged_mark_stops_capture(mk, kind, damage):
    put(mk, f".memkraft/marks/{kind}/0.json", damage)
    assert code_of(Chat(mk, "s1").say, "The walrus is private.") == "json"
    assert traces(mk, "walrus") == []
