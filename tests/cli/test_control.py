"""`forget`, `pause`, `resume` and `scope` on the command line."""

import io
import json
import os
import time

import pytest
from control_kit import Chat, stored, traces
from git_support import command, refusal
from support import snapshot
from talk_kit import keep

from memkraft.cli import main


@pytest.fixture
def run(mk, monkeypatch, capsys):
    """Returns what a command printed, given what is typed."""

    def run(*words, typed="", status=0):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        assert main(["--dir", str(mk.base_dir), *words]) == status
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("typed", ["", "\n", "n\n", "yesterday\n"])
def test_forget_shows_what_will_go_and_erases_nothing_without_a_yes(mk, run, typed):
    saved = keep(mk, "The word is kumquat.")
    before = snapshot(mk.base_dir)
    assert mk.memory_get(saved)["file"] in run("forget", saved, typed=typed, status=1)
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize(("flags", "typed"), [((), "y\n"), ((), "YES\n"), (("--yes",), "")])
def test_forget_erases_after_a_yes(mk, run, flags, typed):
    saved = keep(mk, "The word is kumquat.")
    assert not json.loads(run("--json", "forget", saved, *flags, typed=typed))["dry_run"]
    assert traces(mk, "kumquat") == []


def test_a_dry_run_outranks_yes(mk):
    saved = keep(mk, "The word is kumquat.")
    assert command(mk, "forget", saved, "--dry-run", "--yes")["files"] == [mk.memory_get(saved)["file"]]


def test_a_string_comes_from_standard_input_and_is_not_printed(mk, run):
    keep(mk, "The word is kumquat.")
    assert "kumquat" not in run("forget", "--text", "-", "--yes", typed="kumquat\n")
    assert traces(mk, "kumquat") == []


@pytest.mark.parametrize("words", [(), ("",), ("--text", ""), ("--scope", ""), ("--before", ""), ("--scope", "*")])
def test_an_empty_argument_never_means_everything_or_this_project(mk, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    keep(mk, "The word is kumquat.", scope=tmp_path.name)
    before = snapshot(mk.base_dir)
    assert refusal(mk, "forget", *words, "--yes")["code"] == "invalid"
    assert snapshot(mk.base_dir) == before


def test_pause_and_resume_say_what_is_still_paused(mk):
    assert command(mk, "resume") == {"paused": []}
    assert not mk.base_dir.exists()
    assert command(mk, "pause", "--scope", "shop") == {"paused": ["shop"]}
    assert sorted(command(mk, "pause")["paused"]) == ["*", "shop"]
    assert command(mk, "resume", "--scope", "shop") == {"paused": ["*"]}
    assert command(mk, "resume") == {"paused": []}


@pytest.mark.parametrize(("value", "is_off"), [("1", True), ("true", True), ("0", False), ("", False)])
def test_the_variable_switches_a_conversation_off(mk, run, monkeypatch, value, is_off):
    keep(mk, "Deploys go out on Tuesdays.")
    chat = Chat(mk, "s1")
    payload = json.dumps({"session_id": "s1", "transcript_path": str(chat.path), "cwd": "/srv/shop"})
    monkeypatch.setenv("MEMKRAFT_OFF", value)
    assert bool(run("hook", "session-start", typed=payload)) != is_off
    chat.add("The word is kumquat.")
    run("hook", "stop", typed=payload)
    monkeypatch.delenv("MEMKRAFT_OFF")
    chat.add("After.")
    run("hook", "stop", typed=payload)
    assert stored(mk).get(("shop", "s1")) == (None if is_off else ["The word is kumquat.", "After."])


def test_scope_use_and_rename_decide_where_a_save_goes(mk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command(mk, "scope", "use", "billing")["scope"] == "billing"
    command(mk, "save", "Deploys go out on Tuesdays.")
    command(mk, "scope", "rename", "billing", "payments")
    command(mk, "save", "Invoices are in euros.")
    assert [(one["scope"], one["memories"]) for one in mk.scope_list()] == [("payments", 2)]


def test_a_paused_project_stays_paused_under_the_scope_that_it_is_given(mk, run, tmp_path, monkeypatch):
    (folder := tmp_path / "shop").mkdir()
    monkeypatch.chdir(folder)
    run("pause", "--scope", "shop")
    assert "stays paused" in run("scope", "use", "pay")
    Chat(mk, "s1", str(folder)).say("The walrus is private.")
    assert traces(mk, "walrus") == []


def test_a_pause_under_a_former_name_pauses_the_project(mk, run):
    Chat(mk, "s1").say("Before.")
    mk.scope_rename("shop", "billing")
    assert command(mk, "pause", "--scope", "shop") == {"paused": ["billing"]}
    assert command(mk, "resume", "--scope", "shop") == {"paused": []}


def test_an_agent_that_uses_a_former_name_is_told_the_new_one(mk):
    keep(mk, "Deploys go out on Tuesdays.")
    mk.scope_rename("shop", "billing")
    assert "renamed to 'billing'" in mk.memory_recall("deploys", scope="shop")["hint"]
    assert mk.memory_save("Refunds take a day.", scope="shop")["scope"] == "billing"


def test_a_pause_is_refused_where_no_memory_is_named_or_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["pause"]) == 1
    assert not (tmp_path / "memory").exists()


def test_resume_says_whether_it_ended_a_pause(run):
    assert "no pause to end" in run("resume")
    run("pause")
    assert "no pause of its own" in run("resume", "--scope", "shop")
    assert run("resume").startswith("Resumed.")


@pytest.mark.parametrize("what", ["memory", "note", "conversation", "project"])
def test_an_older_export_does_not_bring_back_what_was_forgotten(mk, tmp_path, what):
    saved = keep(mk, "The word is kumquat." if what in ("memory", "project") else "The door is green.")
    mk.note_write("Fruit", "A kumquat." if what == "note" else "An apple.")
    Chat(mk, "s1").say("I said kumquat." if what == "conversation" else "Good morning.")
    mk.export(tmp_path / "backup.jsonl", private=True)
    named = {"memory": {"id": saved}, "note": {"id": "Fruit"}, "conversation": {"id": "s1"}}
    mk.forget(**(named | {"project": {"scope": "shop"}})[what])
    done = mk.import_from(tmp_path / "backup.jsonl")
    assert done["created"] == []
    assert done["unchanged"]
    assert {one["error"] for one in done["skipped"]} == {False}
    assert traces(mk, "kumquat") == []


def test_what_was_written_anew_after_forgetting_is_imported(mk, tmp_path):
    mk.note_write("Fruit", "A kumquat.")
    mk.forget("Fruit")
    path = mk.base_dir / mk.note_write("Fruit", "An apple.")["file"]
    os.utime(path, (time.time() + 5, time.time() + 5))
    mk.export(tmp_path / "backup.jsonl", private=True)
    path.unlink()
    assert len(mk.import_from(tmp_path / "backup.jsonl")["created"]) == 1


def test_an_id_opens_with_the_brackets_that_a_reply_gives_it(mk):
    saved = keep(mk, "The word is kumquat.")
    assert mk.memory_get(f"[{saved}]")["id"] == saved


def test_a_list_of_conversations_says_when_it_was_cut(mk, run):
    for name in ("s1", "s2"):
        Chat(mk, name).say(f"This is {name}.")
    assert "raise --limit" in run("episode", "list", "--limit", "1")
    assert "raise --limit" not in run("episode", "list", "--limit", "2")


def test_an_older_export_brings_nothing_back_by_a_former_scope_or_a_handoff(mk, tmp_path):
    Chat(mk, "s1").say("I said kumquat.")
    mk.task_start("t1", "Peel the kumquat", scope="blog", agent="ann")
    mk.agent_handoff("ann", "ben", "t1", "Mind the kumquat.")
    mk.export(tmp_path / "backup.jsonl", private=True)
    mk.scope_rename("shop", "billing")
    for wanted in ({"id": "s1"}, {"scope": "blog"}):
        mk.forget(**wanted)
    mk.import_from(tmp_path / "backup.jsonl")
    assert traces(mk, "kumquat") == []


def test_a_paused_project_stays_paused_when_it_takes_back_its_former_name(mk, run, tmp_path, monkeypatch):
    (folder := tmp_path / "shop").mkdir()
    monkeypatch.chdir(folder)
    Chat(mk, "s1", str(folder)).say("Before.")
    mk.scope_rename("shop", "billing")
    run("pause", "--scope", "billing")
    run("scope", "use", "shop")
    Chat(mk, "s2", str(folder)).say("The walrus is private.")
    assert traces(mk, "walrus") == []
