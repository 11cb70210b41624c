"""In a pause nothing is captured or added, and what was said in it is not captured later."""

import json
import shutil

import pytest
from control_kit import Chat, capture_all, code_of, problems, stored, traces
from git_support import command
from support import put, snapshot
from talk_kit import keep
from transcript_kit import write

from memkraft import MemKraft, internal
from memkraft.services.hooks import events

QUESTION = "When do deploys go out?"
LONG_AGO = "2026-03-01T09:00:00Z"


def test_a_pause_silences_every_hook_until_resume(mk):
    keep(mk, "Deploys go out on Tuesdays.")
    internal.pause(mk, None)
    chat = Chat(mk, "s1").add("The walrus is private.")
    for event in ("session-start", "subagent-start", "prompt", "tool", "stop"):
        assert chat.hook(event, prompt=QUESTION) == ""
    assert traces(mk, "walrus") == []
    internal.resume(mk, None)
    assert "Tuesdays" in chat.hook("prompt", prompt=QUESTION)


def test_a_pause_of_one_project_leaves_the_others_alone(mk):
    internal.pause(mk, "Shop")
    internal.pause(mk, "blog")
    internal.resume(mk, "BLOG")
    Chat(mk, "s1").say("The walrus is private.")
    Chat(mk, "b1", "/srv/blog").say("Paint the door green.")
    assert capture_all(mk)["added"] == 0
    assert list(stored(mk)) == [("blog", "b1")]


@pytest.mark.parametrize(("scope", "hooks_ran"), [(None, True), ("shop", False)])
def test_what_was_said_in_a_pause_is_never_captured(mk, scope, hooks_ran):
    chat = Chat(mk, "s1").say("Before.")
    internal.pause(mk, scope)
    (chat.say if hooks_ran else chat.add)("The walrus is private.", "The walrus is noted.")
    internal.resume(mk, scope)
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
    internal.pause(mk, "shop")
    Chat(mk, "s1", folder).add("The walrus is private.")
    internal.resume(mk, None)
    if by_scope_use:
        internal.use_scope(mk, str(folder), "store")
    assert capture_all(mk, *([] if by_scope_use else ["--scope", "all"]))["added"] == 0


def test_a_fork_with_new_ids_and_times_does_not_bring_it_in(mk):
    internal.pause(mk, None)
    chat = Chat(mk, "s1").say("The walrus is a private matter between the two of us.", "It will stay that way.")
    internal.resume(mk, None)
    chat.fork("s2", new_ids=True).say("Forked.")
    assert stored(mk) == {("shop", "s2"): ["Forked."]}


def test_history_from_before_a_pause_waits_for_its_end(mk):
    Chat(mk, "s1").add("Before.")
    internal.pause(mk, "shop")
    assert capture_all(mk)["paused"] == ["shop"]
    assert stored(mk) == {}
    internal.resume(mk, None)
    capture_all(mk)
    assert stored(mk) == {("shop", "s1"): ["Before."]}


def test_a_client_whose_clock_is_wrong_is_not_heard_either(mk):
    internal.pause(mk, None)
    chat = Chat(mk, "s1").say("The walrus is private.", at=LONG_AGO)
    internal.resume(mk, None)
    chat.say("After.", at=LONG_AGO)
    capture_all(mk)
    assert stored(mk) == {("shop", "s1"): ["After."]}


@pytest.mark.parametrize("named", [{"id": "1"}, {}])
def test_a_short_id_or_a_common_reply_in_a_pause_costs_no_other_conversation_a_turn(mk, tmp_path, stop, named):
    def transcript(name, text):
        messages = [{"role": "user", "content": text, **named}, {"role": "assistant", "content": "Done."}]
        return write(tmp_path / f"transcripts/{name}.json", json.dumps(messages))

    internal.pause(mk, None)
    stop(transcript("one", "The walrus is private."), "--scope", "shop")
    internal.resume(mk, None)
    transcript("two", "Paint the door green.")
    capture_all(mk, "--scope", "shop")
    assert list(stored(mk).values()) == [["Paint the door green.", "Done."]]


def test_a_pause_follows_a_renamed_scope(mk):
    chat = Chat(mk, "s1").say("Before.")
    internal.pause(mk, "shop")
    mk.scope_rename("shop", "store")
    chat.say("The walrus is private.")
    assert internal.paused(mk) == ["store"]
    assert traces(mk, "walrus") == []


@pytest.mark.parametrize("last_hook", ["prompt", "stop"])
def test_a_run_that_is_switched_off_is_never_captured(mk, last_hook):
    keep(mk, "Deploys go out on Tuesdays.")
    chat = Chat(mk, "s1").say("Before.")
    off = Chat(mk, "s1", is_off=True)
    assert off.hook("session-start", source="resume") == ""
    assert off.add("The walrus is private.").hook(last_hook, prompt=QUESTION) == ""
    Chat(mk, "s2").say("Meanwhile.").hook("session-start")
    capture_all(mk)
    chat.hook("session-start", source="resume")
    chat.say("After.")
    assert stored(mk) == {("shop", "s1"): ["Before.", "After."], ("shop", "s2"): ["Meanwhile."]}
    assert traces(mk, "walrus") == []


@pytest.mark.parametrize("new_ids", [False, True])
@pytest.mark.parametrize("by_hook", [False, True])
def test_a_fork_of_a_switched_off_run_with_no_stop_hook_keeps_only_its_own_turns(mk, new_ids, by_hook):
    off = Chat(mk, "s1", is_off=True, capture=False)
    off.hook("session-start")
    Chat(mk, "s0").say("Meanwhile.")
    off.add("The walrus is a private matter between the two of us.", "It will stay that way.")
    fork = off.fork("s2", new_ids=new_ids).add("Forked.")
    if by_hook:
        fork.hook("stop")
    else:
        assert capture_all(mk, "--dry-run")["added"] == 1
        capture_all(mk)
    assert stored(mk) == {("shop", "s0"): ["Meanwhile."], ("shop", "s2"): ["Forked."]}
    assert traces(mk, "walrus") == []


def test_a_hook_that_runs_out_of_time_over_a_silent_run_leaves_the_fork_for_later(mk, monkeypatch):
    off = Chat(mk, "s1", is_off=True, capture=False)
    off.hook("session-start")
    fork = off.add("The walrus is private.").fork("s2").add("Forked.")
    with monkeypatch.context() as patch:
        patch.setattr(events, "TURN_SECONDS", -1)
        assert code_of(fork.hook, "stop") == "busy"
    fork.hook("stop")
    assert stored(mk) == {("shop", "s2"): ["Forked."]}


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
    internal.pause(mk, "shop")
    assert command(mk, "status")["paused"] == ["shop"]
    assert problems(mk) == ["paused"]
    internal.resume(mk, "shop")
    assert command(mk, "status")["paused"] == []
    assert problems(mk) == []


@pytest.mark.parametrize("call", [internal.pause, internal.resume])
def test_an_empty_scope_is_not_every_project(mk, call):
    internal.pause(mk, "shop")
    before = snapshot(mk.base_dir)
    assert code_of(call, mk, "") == "invalid"
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize(
    ("kind", "damage"), [("paused", "{"), ("forgotten", "{}"), ("projects", "{}"), ("renamed", "{}")]
)
def test_a_damaged_mark_stops_capture(mk, kind, damage):
    put(mk, f".memkraft/marks/{kind}/0.json", damage)
    assert code_of(Chat(mk, "s1").say, "The walrus is private.") == "json"
    assert traces(mk, "walrus") == []
