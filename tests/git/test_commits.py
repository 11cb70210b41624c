import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest
from git_support import clone, command, commit, git, needs_git, new_repository, refusal
from support import child_env, put, set_clock, snapshot

from memkraft import MemKraft
from memkraft.core import policy

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def repo(tmp_path):
    return new_repository(tmp_path / "my project")


def capture(mk, repo, *options, status=0):
    return command(mk, "capture", "git", repo, "--scope", "app", *options, status=status)


def test_a_commit_becomes_a_change_memory_that_recall_finds(mk, repo):
    assert capture(mk, repo)["captured"] == 0
    files = {"src/결제.py": "1", "pages/[[slug]].js": "2"}
    made = commit(repo, f"Retry failed refunds\n\nThe bank times out. Token {TOKEN}", files)
    commit(repo, "An empty commit")
    done = capture(mk, repo)
    assert (done["captured"], done["redacted"]) == (2, ["github-token"])
    memory = mk.memory_get(mk.memory_recall("refunds", scope="app")["results"][0]["id"])
    assert (memory["kind"], memory["author"], memory["source"]) == ("change", "Test Author", f"git:{made}")
    assert all(part in memory["text"] for part in ["The bank times out.", made[:12], *files])
    assert TOKEN not in str(snapshot(mk.base_dir)) and mk.link_orphans() == []


def test_a_pause_holds_back_earlier_commits_and_leaves_out_its_own(mk, repo):
    git(repo, "commit", "--allow-empty", "-m", "Before", "--date=2026-01-01T09:00:00Z")
    set_clock(mk, "2026-01-02T00:00:00+00:00")
    mk.pause("app")
    git(repo, "commit", "--allow-empty", "-m", "Walrus", "--date=2026-01-03T09:00:00Z")
    assert capture(mk, repo)["captured"] == 0
    set_clock(mk, "2026-01-04T00:00:00+00:00")
    mk.resume("app")
    (captured,) = capture(mk, repo)["ids"]
    assert "Before" in mk.memory_get(captured)["text"]


def test_a_commit_is_never_captured_twice(mk, repo):
    commit(repo, "One", {"a": "1"}), commit(repo, "Two", {"a": "2"})
    mk.memory_retract(capture(mk, repo)["ids"][0])
    shutil.rmtree(mk.base_dir / ".memkraft/local")
    shutil.rmtree(mk.base_dir / ".memkraft/cache", ignore_errors=True)
    commit(repo, "Three", {"a": "3"})
    done = capture(mk, repo)
    assert (done["captured"], done["known"]) == (1, 2)


def test_two_clones_write_the_same_bytes(repo, tmp_path):
    commit(repo, "One", {"a": "1"})
    other = clone(repo, "other")
    git(other, "config", "log.showRoot", "false"), git(other, "config", "diff.relative", "true")
    first, second = MemKraft(tmp_path / "first"), MemKraft(tmp_path / "second")
    capture(first, repo), capture(second, other, "--author", "someone")
    assert snapshot(first.base_dir) == snapshot(second.base_dir)


@pytest.mark.parametrize("folder", ["memory", ""])
def test_memory_commits_are_left_out(repo, folder):
    mk = MemKraft(repo / folder)
    commit(repo, "Code", {"app.py": "1"})
    capture(mk, repo)
    command(mk, "sync")
    mk.fact_add("Billing", "db", "Postgres")
    commit(repo, "Memory, by hand")
    assert capture(mk, repo)["captured"] == 0
    mk.fact_add("Billing", "region", "eu")
    (repo / "app.py").write_text("2")
    commit(repo, "Both")
    (mixed,) = capture(mk, repo)["ids"]
    assert mk.memory_get(mixed)["text"].endswith("Files: `app.py`")


def test_the_policy_is_met_or_the_commit_is_reported(mk, repo):
    commit(repo, "Vendor everything\n\n" + "word " * 3000, {f"vendor/file-{n}.c": "" for n in range(150)})
    put(mk, policy.PATH, json.dumps({"kinds": ["decision"]}))
    assert "kind.allowed" in capture(mk, repo, status=1)["skipped"][0]["reason"]
    put(mk, policy.PATH, json.dumps(policy.TEMPLATE))
    memory = mk.memory_get(capture(mk, repo)["ids"][0])
    assert memory["text"].startswith("[change] Vendor") and memory["text"].endswith(" more")
    assert len(memory["text"]) <= 8000 and memory["tags"] == ["project:app"]


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="shell hooks")
def test_the_hook_joins_an_existing_one_and_does_not_hold_up_sync(repo):
    mk, existing = MemKraft(repo / "memory"), repo / ".git/hooks/post-commit"
    existing.write_text("#!/bin/sh\ntouch .git/ran\nexit 0\n")
    existing.chmod(0o755)
    capture(mk, repo, "--install-hook"), capture(mk, repo, "--install-hook")
    assert existing.read_text().count("# memkraft capture") == 1
    commit(repo, "Add the kiln", {"kiln.py": "1"})
    assert mk.memory_recall("kiln", scope="app")["results"] and (repo / ".git/ran").exists()
    command(mk, "sync")
    assert git(repo, "status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="shell hooks")
def test_the_hook_captures_a_commit_in_a_linked_worktree(repo, tmp_path):
    mk, linked = MemKraft(repo / "memory"), tmp_path / "linked"
    commit(repo, "Start", {"app.py": "1"})
    git(repo, "worktree", "add", "-b", "feature", linked)
    capture(mk, repo, "--install-hook"), capture(mk, linked, "--install-hook")
    assert (repo / ".git/hooks/post-commit").read_text().count("# memkraft capture") == 1
    commit(linked, "Add the kiln", {"kiln.py": "1"})
    commit(linked, "Note the kiln", {"memory/kiln.md": "1"})
    assert sorted(memory["text"].split()[0] for memory in mk.memory_list()["results"]) == ["Add", "Start"]


def test_no_hook_is_installed_where_other_repositories_would_run_it(mk, repo, private_home):
    git(repo, "config", "--global", "core.hooksPath", private_home / "hooks")
    message = refusal(mk, "capture", "git", repo, "--scope", "app", "--install-hook")["message"]
    assert "core.hooksPath" in message and not (private_home / "hooks").exists()
    git(repo, *shlex.split(message.partition("run: git ")[2]))
    assert len(capture(mk, repo, "--install-hook")["hooks"]) == 2 and (repo / ".git/hooks/post-commit").exists()


def test_a_hook_in_another_language_is_left_alone(mk, repo):
    existing = repo / ".git/hooks/post-merge"
    existing.write_text("#!/usr/bin/env python3\n")
    assert "post-merge" in refusal(mk, "capture", "git", repo, "--scope", "app", "--install-hook")["message"]
    assert existing.read_text() == "#!/usr/bin/env python3\n" and not existing.with_name("post-commit").exists()


@pytest.mark.slow
def test_watch_captures_commits_as_they_are_made(mk, repo):
    arguments = ["--dir", mk.base_dir, "capture", "git", repo, "--scope", "app", "--watch", "--json"]
    with subprocess.Popen(
        [sys.executable, "-m", "memkraft", *arguments], stdout=subprocess.PIPE, env=child_env()
    ) as run:
        try:
            assert json.loads(run.stdout.readline())["captured"] == 0
            commit(repo, "One", {"a": "1"})
            assert json.loads(run.stdout.readline())["captured"] == 1
        finally:
            run.terminate()


@needs_git
def test_a_folder_that_is_no_repository_is_named(mk, tmp_path):
    assert refusal(mk, "capture", "git", tmp_path, "--scope", "app")["code"] == "not_a_repository"
    assert refusal(mk, "capture", "git", tmp_path / "gone", "--scope", "app")["code"] == "not_found"
    assert not mk.base_dir.exists()
