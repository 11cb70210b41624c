import json
import os

import pytest
from git_support import clone, command, commit, git, needs_git, new_repository, refusal
from support import put, run_cli

from memkraft import MemKraft


@pytest.fixture
def remote(tmp_path):
    return new_repository(tmp_path / "remote.git", "--bare")


def machines(remote, folder):
    top = clone(remote, "a")
    if folder:
        commit(top, "Start", {"app.py": "one\n", "lib.py": "one\n"})
        git(top, "push", "origin", "HEAD:main")
    first = MemKraft(top / folder)
    first.note_write("Plan", "Ship on Monday.")
    assert command(first, "sync")["pushed"]
    return first, MemKraft(clone(remote, "b") / folder)


@pytest.fixture(params=["", "my [memory]"])
def pair(remote, request):
    return machines(remote, request.param)


def hook(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.mark.slow
def test_changes_travel_both_ways_without_init_or_an_identity(pair):
    first, second = pair
    first.fact_add("Billing", "db", "Postgres"), second.fact_add("Billing", "region", "eu")
    assert command(first, "sync", "-m", "Pick a database")["committed"] == ["facts/billing.md"]
    assert command(second, "sync")["pulled"] == ["facts/billing.md"]
    command(first, "sync")
    assert first.fact_keys("Billing") == second.fact_keys("Billing") == ["db", "region"]
    assert command(first, "sync") == {
        "committed": [],
        "pulled": [],
        "pushed": False,
        "remote": "origin",
        "branch": "main",
    }
    assert git(first.base_dir, "status", "--porcelain") == ""


@pytest.mark.slow
def test_two_machines_that_began_apart_are_joined(remote):
    first, second, idle = (MemKraft(clone(remote, name)) for name in "abc")
    assert not command(idle, "sync")["pushed"]
    first.fact_add("Billing", "db", "Postgres"), second.fact_add("Billing", "region", "eu")
    command(first, "sync"), command(second, "sync"), command(idle, "sync")
    assert idle.fact_keys("Billing") == ["db", "region"]


@pytest.mark.slow
def test_the_projects_staged_and_dirty_work_stays_as_it_is(remote):
    first, second = machines(remote, "memory")
    top = second.base_dir.parent
    first.fact_add("Billing", "db", "Postgres"), second.fact_add("Billing", "region", "eu")
    command(first, "sync")
    for name in ("app.py", "new.py"):
        (top / name).write_text("staged\n")
        git(top, "add", name)
    for name in ("app.py", "lib.py", "scratch.txt"):
        (top / name).write_text("dirty\n")
    assert command(second, "sync")["pushed"]
    assert git(top, "status", "--porcelain").splitlines() == ["MM app.py", " M lib.py", "A  new.py", "?? scratch.txt"]
    assert (git(top, "show", ":app.py"), git(remote, "show", "main:app.py")) == ("staged\n", "one\n")
    assert second.fact_keys("Billing") == ["db", "region"]


@pytest.mark.slow
def test_a_feature_branch_is_not_pushed_to_the_branch_it_follows(remote):
    first, _ = machines(remote, "memory")
    git(first.base_dir, "switch", "-c", "feature", "origin/main")
    before = git(remote, "rev-parse", "main")
    first.fact_add("Billing", "db", "Postgres")
    command(first, "sync")
    assert git(remote, "rev-parse", "main") == before != git(remote, "rev-parse", "feature")


@pytest.mark.slow
def test_an_update_follows_a_task_that_grew_and_was_archived_elsewhere(pair):
    first, second = pair
    first.task_start("move", "Move the ledger")
    command(first, "sync"), command(second, "sync")
    for step in range(6):
        first.task_update("move", "completed", f"Step {step}")
    first.task_cleanup(max_age_days=0)
    second.task_update("move", "active", "Reopened")
    command(first, "sync"), command(second, "sync")
    assert git(second.base_dir, "status", "--porcelain") == ""
    second.decay_restore("context/tasks/move.md")
    assert len(second.task_history("move")) == 8


def disagree(first, second):
    first.note_write("Plan", "Ship on Tuesday.", overwrite=True)
    second.note_write("Plan", "Ship on Friday.", overwrite=True)
    command(first, "sync")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*conflict markers")
def test_a_conflict_in_prose_stops_until_it_is_settled(pair):
    first, second = pair
    disagree(first, second)
    for _ in range(2):
        error = refusal(second, "sync")
        assert error["code"] == "conflict" and "Plan.md" in error["message"]
        text = (second.base_dir / "Plan.md").read_text()
        assert "Tuesday" in text and "Friday" in text
    second.fact_add("Billing", "db", "Postgres")
    put(second, "Plan.md", "Ship on Wednesday.\n")
    command(second, "sync"), command(first, "sync")
    assert first.note_read("Plan")["body"] == "Ship on Wednesday.\n"
    assert first.fact_keys("Billing") == ["db"]


@pytest.mark.slow
def test_a_conflict_beside_staged_work_is_backed_out(remote):
    first, second = machines(remote, "memory")
    disagree(first, second)
    top = second.base_dir.parent
    (top / "app.py").write_text("staged\n")
    git(top, "add", "app.py")
    assert "memory/Plan.md" in refusal(second, "sync")["message"]
    assert git(top, "status", "--porcelain") == "M  app.py\n"
    assert (top / "app.py").read_text() == "staged\n"
    assert second.note_read("Plan")["body"] == "Ship on Friday.\n"


@pytest.mark.slow
def test_a_conflict_with_no_markers_is_not_settled_by_syncing_again(remote):
    first, second = machines(remote, "")
    put(first, "wide.md", "Tuesday".encode("utf-16")), put(second, "wide.md", "Friday".encode("utf-16"))
    command(first, "sync")
    assert ["wide.md" in refusal(second, "sync")["message"] for _ in range(2)] == [True, True]


@pytest.mark.skipif(os.name == "nt", reason="shell hooks")
@pytest.mark.slow
def test_a_failed_push_names_the_cause_and_keeps_the_commit(remote):
    first, _ = machines(remote, "")
    hook(remote / "hooks/pre-receive", "echo closed for repairs >&2; exit 1")
    first.fact_add("Billing", "db", "Postgres")
    error = refusal(first, "sync")
    assert error["code"] == "push" and "closed for repairs" in error["message"]
    (remote / "hooks/pre-receive").unlink()
    assert command(first, "sync")["pushed"]
    assert "Postgres" in git(remote, "show", "main:facts/billing.md")


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="shell hooks")
def test_losing_the_race_to_push_is_tried_again(remote):
    first, second = machines(remote, "")
    first.fact_add("Billing", "db", "Postgres"), second.fact_add("Billing", "region", "eu")
    commit(first.base_dir, "Meanwhile")
    hook(second.base_dir / ".git/hooks/pre-push", f"git -C '{first.base_dir}' push -q origin main; true")
    assert command(second, "sync")["pushed"]
    assert second.fact_keys("Billing") == ["db", "region"]


@needs_git
@pytest.mark.slow
def test_what_is_missing_is_named(mk, tmp_path, monkeypatch):
    mk.note_write("Plan", "Ship on Monday.")
    assert refusal(mk, "sync")["code"] == refusal(mk, "log", "Plan")["code"] == "not_a_repository"
    new_repository(tmp_path)
    (tmp_path / ".gitignore").write_text("memory/\n")
    assert "ignores memory/" in refusal(mk, "sync")["message"]
    (tmp_path / ".gitignore").unlink()
    assert command(mk, "sync")["remote"] is None
    git(tmp_path, "remote", "add", "origin", tmp_path / "gone.git")
    assert "gone.git" in refusal(mk, "sync")["message"]
    git(tmp_path, "switch", "--detach")
    assert "detached" in refusal(mk, "sync")["message"]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert refusal(mk, "sync")["code"] == "git_missing"


@pytest.mark.slow
def test_a_merge_that_the_user_began_is_left_to_them(remote):
    first, second = machines(remote, "")
    disagree(first, second)
    commit(second.base_dir, "Mine")
    with pytest.raises(AssertionError, match="CONFLICT"):
        git(second.base_dir, "pull", "--no-rebase")
    assert "merge is under way" in refusal(second, "sync")["message"]


@pytest.mark.slow
def test_log_follows_a_note_through_renames_and_tombstones(pair):
    mk, _ = pair
    steps = [
        lambda: mk.note_append("Plan", "Or later."), lambda: mk.note_rename("Plan", "계획 1"),
        lambda: mk.decay_tombstone("계획 1"), lambda: mk.decay_restore("계획 1"),
    ]  # fmt: skip
    for step in steps:
        step()
        command(mk, "sync")
    found = command(mk, "log", "계획 1", "--patch")
    assert [c["change"] for c in found["commits"]] == ["restored", "tombstoned", "renamed", "changed", "added"]
    assert "+Or later." in found["commits"][3]["patch"] and not found["uncommitted"]
    mk.decay_tombstone("계획 1")
    assert len(command(mk, "log", "계획 1", "--limit", 2)["commits"]) == 2
    assert refusal(mk, "log", "Nothing")["code"] == "not_found"


@pytest.mark.slow
def test_log_takes_any_id_and_does_not_wander_into_a_similar_note(remote):
    mk, _ = machines(remote, "")
    mk.memory_save("Deploys go out on Tuesdays, after the tests have passed on the build machine.", scope="s")
    command(mk, "sync")
    saved = mk.memory_save("Deploys go out on Tuesdays, after the tests have passed on the build machine!!", scope="t")
    fact = mk.fact_add("Billing", "db", "Postgres")
    put(mk, "Copy.md", "Ship on Monday.\n")
    assert command(mk, "log", saved["id"])["commits"] == []
    command(mk, "sync", "-m", "Second \x1b[31m")
    assert [len(command(mk, "log", name)["commits"]) for name in (saved["id"], fact["id"], "Copy")] == [1, 1, 1]
    shown = run_cli("--dir", mk.base_dir, "log", "Copy").stdout
    assert "Second" in shown and "\x1b" not in shown


def test_what_is_learned_from_talk_that_git_ignores_stays_out_of_git(pair):
    mk, _ = pair
    put(mk, "episodes/shop/.gitignore", "*\n")
    mk.episode_add("c", [{"role": "user", "content": "We are moving orders to Postgres."}], scope="shop")
    items = [{"text": "Postgres holds the orders.", "quote": "moving orders to Postgres"}]
    [saved] = mk.learn("c", llm=lambda prompt: json.dumps(items))["saved"]
    assert saved["file"].endswith(".local.md")


def test_no_turn_counts_as_read_because_another_clone_read_others(pair):
    first, second = pair
    first.channel_record("family", "Mina", "Cats are great.", at="2026-01-07T09:00Z")
    command(first, "sync"), command(second, "sync")
    first.channel_record("family", "Mina", "Dogs are great.", at="2026-01-07T10:00Z")
    first.learn(llm=lambda prompt: "[]")
    second.channel_record("family", "Mina", "Birds are great.", at="2026-01-07T11:00Z")
    command(first, "sync"), command(second, "sync")
    prompts = []
    second.learn(llm=lambda prompt: prompts.append(prompt) or "[]")
    assert "Birds are great." in prompts[0]
