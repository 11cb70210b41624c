"""What `sync` commits, settles and leaves alone, under the settings that people have."""

import json
import os
import subprocess

import pytest
from git_support import SETTINGS, clone, command, commit, commit_and_push, git, needs_git, new_repository, refusal
from support import put
from transcript_kit import claude, lines, write

from memkraft import MemKraft, MemKraftWarning
from memkraft.agents import logs

CONFIG = ".memkraft/config.json"


@pytest.fixture
def remote(tmp_path):
    remote = new_repository(tmp_path / "remote.git", "--bare")
    top = clone(remote, "start")
    commit_and_push(top, "Start", {"app.py": "one\n", "lib.py": "one\n"})
    return remote


@pytest.fixture
def pair(remote):
    first = MemKraft(clone(remote, "a") / "memory")
    first.note_write("Plan", "Ship on Monday.", owner="kim")
    first.sync()
    return first, MemKraft(clone(remote, "b", SETTINGS[0]) / "memory")


def exchange(first, second):
    first.sync(), second.sync(), first.sync()


def published(remote):
    return git(remote, "ls-tree", "-r", "--name-only", "main", "memory/").replace("memory/", "").split()


@pytest.mark.slow
def test_our_files_travel_whatever_the_project_ignores(pair, remote):
    first, second = pair
    commit_and_push(first.base_dir.parent, "Ignore", {".gitignore": "build/\narchive/\n*.jsonl\ncontext\nhistory/\n"})
    saved = first.memory_save("The build needs Node 22.", scope="build")
    first.task_start("move", "Move the ledger"), first.decay_tombstone("Plan")
    put(first, ".memkraft/history/decay/1.jsonl", "")
    exchange(first, second)
    assert second.decay_is_tombstoned("Plan") and second.memory_get(saved["id"]) and second.task_history("move")
    assert {".memkraft/decay.jsonl", ".memkraft/history/decay/1.jsonl"} <= set(published(remote))


@pytest.mark.slow
def test_an_ignored_note_is_named_and_stays_here_with_its_tombstone(pair, remote):
    first, _ = pair
    commit_and_push(first.base_dir.parent, "Ignore", {".gitignore": "drafts/\n"})
    first.note_write("drafts/Letter", "Dear Lee")
    with pytest.warns(MemKraftWarning, match="Git ignores drafts/Letter.md"):
        first.sync()
    first.decay_tombstone("Letter")
    first.sync()
    assert not any("Letter" in path for path in published(remote))


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_what_is_private_on_purpose_stays_here_without_a_word(pair, remote):
    first, _ = pair
    before = published(remote)
    commit_and_push(first.base_dir.parent, "Ignore", {".gitignore": "/memory/memories/diary/\nmemory/Secret.md\n"})
    first.memory_save("I dislike Mondays.", scope="diary"), first.note_write("Secret", "A party")
    put(first, "episodes/s/.gitignore", ".gitignore\n*.local.md\n")
    for folder in ("episodes/s", "episodes/unguarded", ".memkraft/archive/episodes/s"):
        put(first, f"{folder}/talk.local.md", "Hello")
    put(first, ".memkraft/archive/episodes/s/talk.local.~2~.md", "Hello")
    first.sync()
    assert published(remote) == before


@pytest.mark.slow
def test_an_ignored_note_is_not_replaced_by_one_that_arrives(pair):
    first, second = pair
    first.note_write("Ideas", "Theirs"), second.note_write("Ideas", "Mine")
    (second.base_dir.parent / ".git/info/exclude").write_text("/memory/Ideas.md\n")
    first.sync()
    assert "Ideas.md" in refusal(second, "sync")["message"]
    assert second.note_read("Ideas")["body"] == "Mine\n"


@pytest.mark.slow
def test_a_changed_file_of_the_projects_is_never_stashed(pair):
    first, second = pair
    commit_and_push(first.base_dir.parent, "Theirs", {"lib.py": "theirs\n"})
    first.sync()
    top = second.base_dir.parent
    for name in ("app.py", "lib.py"):
        (top / name).write_text("mine\n")
    second.fact_add("Billing", "db", "Postgres")
    assert "lib.py" in refusal(second, "sync")["message"]
    assert git(top, "status", "--porcelain") == " M app.py\n M lib.py\n"
    assert ((top / "lib.py").read_text(), git(top, "stash", "list")) == ("mine\n", "")


@pytest.mark.slow
def test_a_file_that_is_only_meant_to_be_added_stays_so(pair):
    first, second = pair
    top = second.base_dir.parent
    (top / "new.py").write_text("draft\n")
    git(top, "add", "-N", "new.py")
    first.tier_set("Plan", tier="core"), second.decay_tombstone("Plan")
    exchange(first, second)
    assert git(top, "status", "--porcelain") == " A new.py\n"
    assert first.decay_is_tombstoned("Plan")


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_a_retraction_outlasts_a_confirmation(pair, order):
    first, second = pair
    memory_id = first.memory_save("Use port 80.", scope="s")["id"]
    exchange(first, second)
    first.memory_confirm(memory_id, evidence="Checked the deploy calendar with the release manager on the weekly call")
    first.memory_retract(memory_id)
    other = first.memory_save("Use port 81.", scope="s")["id"]
    second.memory_confirm(memory_id, evidence="ok")
    exchange(*pair[::order])
    for mk in pair:
        assert [mk.memory_get(memory_id)[key] for key in ("tombstoned", "evidence")] == [True, "ok"]
        assert mk.memory_get(other)["status"] == "tentative"


@pytest.mark.slow
def test_a_retraction_outlasts_another_clones_first_save(pair):
    first, second = pair
    [memory_id] = {mk.memory_save("Use port 80.", scope="s", status="confirmed")["id"] for mk in pair}
    first.memory_retract(memory_id)
    exchange(first, second)
    assert [mk.memory_recall("port", scope="s")["results"] for mk in pair] == [[], []]


@pytest.mark.slow
def test_properties_merge_one_by_one(pair):
    first, second = pair
    memory_id = first.memory_save("Use port 80.", scope="s", status="confirmed", tags=["a", "b"])["id"]
    exchange(first, second)
    first.memory_demote(memory_id), first.tier_set("Plan", tier="core"), second.tier_set("Plan", tier="archival")
    file = second.base_dir / second.memory_get(memory_id)["file"]
    file.write_text(file.read_text().replace("[a, b]", "[b, c]"))
    exchange(first, second)
    assert [first.memory_get(memory_id)[key] for key in ("status", "tags")] == ["tentative", ["b", "c"]]
    assert (first.base_dir / "Plan.md").read_text() == "---\nowner: kim\ntier: core\n---\nShip on Monday.\n"


@pytest.mark.slow
def test_two_values_of_a_users_own_property_are_a_conflict(pair):
    for mk, owner in zip(pair, ("lee", "park"), strict=True):
        mk.note_write("Plan", "Ship on Monday.", overwrite=True, owner=owner)
    pair[0].sync()
    assert refusal(pair[1], "sync")["code"] == "conflict"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*conflict")
def test_two_rewordings_of_a_memory_are_a_conflict_that_git_can_abort(pair):
    first, second = pair
    path = first.memory_save("Use port 80.", scope="s")["file"]
    exchange(first, second)
    for mk, port in zip(pair, ("81.", "82."), strict=True):
        put(mk, path, (mk.base_dir / path).read_text().replace("80.\n", port + "\n"))
    first.sync()
    assert [path in refusal(second, "sync")["message"] for _ in range(2)] == [True, True]
    assert git(second.base_dir, "status", "--porcelain") == f"UU memory/{path}\n"
    git(second.base_dir, "merge", "--abort")
    assert (second.base_dir / path).read_text().endswith("---\nUse port 82.\n")


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="symbolic links")
@pytest.mark.filterwarnings("ignore:.*link")
def test_a_note_that_became_a_link_stays_one(pair):
    first, second = pair
    (first.base_dir / "Plan.md").unlink()
    (first.base_dir / "Plan.md").symlink_to("../app.py")
    first.fact_add("Billing", "db", "Postgres"), second.fact_add("Billing", "region", "eu")
    exchange(first, second)
    assert (second.base_dir / "Plan.md").is_symlink()


@pytest.mark.slow
def test_two_fresh_clones_in_different_zones_take_the_first_ones(remote):
    pair = [MemKraft(clone(remote, name) / "memory") for name in "ab"]
    for mk, zone in zip(pair, ("+09:00", "-05:00"), strict=True):
        put(mk, CONFIG, json.dumps({"format": 1, "timezone": zone, "redact_secrets": zone == "-05:00"}))
        mk.fact_add("Billing", "office", zone, multi=True)
    exchange(*pair)
    for mk in pair:
        settings = json.loads((mk.base_dir / CONFIG).read_text())
        assert (settings["timezone"], settings["redact_secrets"]) == ("+09:00", True)
        assert len(mk.fact_values("Billing", "office")) == 2


@pytest.mark.slow
def test_the_higher_format_wins(remote):
    first, second = (MemKraft(clone(remote, name) / "memory") for name in "ab")
    commit(first.base_dir.parent, "Upgrade", {f"memory/{CONFIG}": '{"format": 99}'})
    git(first.base_dir, "push")
    second.init()
    second.sync()
    assert json.loads(git(remote, "show", f"main:memory/{CONFIG}"))["format"] == 99


@pytest.mark.slow
def test_an_older_folder_gets_the_new_merge_rules(pair):
    first, second = pair
    put(first, ".gitattributes", "*.png binary\n/facts/*.md merge=union\n")
    exchange(first, second)
    rules = (second.base_dir / ".gitattributes").read_text()
    assert rules.startswith("*.png binary\n") and "/memories/**/*.md merge=union" in rules


@needs_git
@pytest.mark.parametrize("action", ["revert", "cherry-pick"])
@pytest.mark.parametrize("refs", [[], ["--ref-format=reftable"]])
@pytest.mark.slow
def test_an_unfinished_revert_is_left_to_the_user(tmp_path, action, refs):
    if subprocess.run(["git", "init", *refs, tmp_path], capture_output=True).returncode:
        pytest.skip("this git has no reftable")
    _, middle, _ = (commit(tmp_path, text, {"app.py": text}) for text in ("one", "two", "three"))
    with pytest.raises(AssertionError, match="CONFLICT"):
        git(tmp_path, action, middle)
    git(tmp_path, "add", "app.py")
    mk = MemKraft(tmp_path / "memory")
    mk.note_write("Plan", "Ship on Monday.")
    assert f"{action} is under way" in refusal(mk, "sync")["message"]
    git(tmp_path, action, "--abort")
    assert command(mk, "sync")["committed"]


@pytest.mark.slow
def test_the_history_of_an_ignored_log_stays_here(pair, remote, monkeypatch):
    monkeypatch.setattr(logs, "_SPENT_LINES", 5)
    first, _ = pair
    commit_and_push(first.base_dir.parent, "Ignore", {".gitignore": "/memory/context/agents/me.md\n"})
    with first.batch():
        for step in range(10):
            first.agent_save("me", {"focus": step})
            first.agent_save("team", {"focus": step})
    assert sorted(os.listdir(first.base_dir / ".memkraft/history/context/agents")) == ["me", "team"]
    first.sync()
    folders = {path.rpartition("/")[0] for path in published(remote) if "history" in path}
    assert folders == {".memkraft/history/context/agents/team"}


@pytest.fixture
def with_private_talk(tmp_path, remote):
    mk = MemKraft(clone(remote, "a") / "memory")
    transcript = write(tmp_path / "s1.jsonl", lines([claude(1, "user", "The ZEBRA deal is off.")]))
    command(mk, "capture", "conversations", transcript, "--scope", "shop")
    return mk


@pytest.mark.parametrize("place", ["all [1].jsonl", "../backup.jsonl"])
def test_an_export_has_private_talk_only_on_request_and_never_for_git(with_private_talk, place):
    mk = with_private_talk
    export = mk.base_dir / place
    with pytest.warns(MemKraftWarning, match="--private"):
        mk.export(export)
    assert refusal(mk, "export", export, "--private") and b"ZEBRA" not in export.read_bytes()
    assert refusal(mk, "view", "--private", "--out", export) and b"ZEBRA" not in export.read_bytes()
    put(mk, "../.gitignore", "*.jsonl\n")
    command(mk, "export", export, "--private")
    assert b"ZEBRA" in export.read_bytes()


@pytest.mark.parametrize(
    "copy", ["s1.local 2.md", "s1.local (1).md", "s1.local-LAPTOP.md", "s1.local.sync-conflict-1.md", "s1.local.md~"]
)
def test_a_copy_of_private_talk_stays_out_of_git(with_private_talk, remote, copy):
    mk = with_private_talk
    put(mk, f"episodes/shop/{copy}", (mk.base_dir / "episodes/shop/s1.local.md").read_bytes())
    mk.episode_add("printer.local", [{"role": "user", "content": "Shared on purpose."}], scope="shop")
    assert copy not in git(mk.base_dir, "add", "--all", "--dry-run")
    (mk.base_dir / "episodes/shop/.gitignore").write_text("/.gitignore\n*.local.md\n")  # as 0.3.0 wrote it
    mk.sync()
    assert [path for path in published(remote) if "episodes" in path] == ["episodes/shop/printer.local.chat.md"]


def test_rules_that_a_project_keeps_out_of_git_stay_out_when_imported(tmp_path):
    top = new_repository(tmp_path / "shop")
    commit(top, "Start", {"CLAUDE.md": "Use pnpm. See @mine.md", ".gitignore": "/mine.md\n/CLAUDE.local.md\n"})
    for name in ("mine.md", "CLAUDE.local.md"):
        (top / name).write_text(f"The ZEBRA sandbox, by {name}.")
    mk = MemKraft(top / "memory")
    for name in ("CLAUDE.md", "CLAUDE.local.md") * 2:
        mk.import_from(top / name, scope="shop")
    assert len(mk.search("ZEBRA")) == 2
    assert refusal(mk, "note", "rename", "CLAUDE.local", "Sandbox") and mk.note_rename("CLAUDE.local", "Sandbox.local")
    commit(top, "Everything")
    assert "pnpm" in git(top, "show") and "ZEBRA" not in git(top, "show")


@pytest.mark.parametrize("branch", ["main", "feature"])
def test_the_projects_own_commits_are_never_pushed(remote, branch):
    top = clone(remote, "a")
    git(top, "checkout", "-B", branch)
    commit(top, "Half done", {"app.py": "two\n"}), commit(top, "Undo it", {"app.py": "one\n"})
    mk = MemKraft(top / "memory")
    mk.note_write("Plan", "Ship on Monday.")
    error = refusal(mk, "sync")
    assert error["code"] == "unpushed" and "Half done" in error["message"]
    assert git(remote, "log", "--all", "--format=%s") == "Start\n" and git(top, "status", "--porcelain") == ""
    git(top, "push", "origin", branch)
    commit(top, "By hand", {"memory/Idea.md": "Tea."})
    assert mk.sync()["pushed"]


def test_a_commits_subject_says_what_changed(tmp_path):
    mk = MemKraft(new_repository(tmp_path / "project") / "memory")

    def subject():
        mk.sync()
        return git(mk.base_dir, "log", "-1", "--format=%s").strip()

    mk.fact_add("Billing", "db", "MySQL"), mk.note_write("Plan", "Ship on Monday.")
    assert subject() == "Add note Plan, add facts of billing"
    mk.fact_add("Billing", "db", "Postgres"), mk.memory_save("Deploy on Tuesdays.", scope="shop", status="confirmed")
    assert subject() == 'Update facts of billing, add memory "deploy on tuesdays"'
    mk.forget("Plan")
    assert subject() == "Remove a note"
    for number in range(10):
        mk.note_write(f"Day {number}", "Rain.")
    assert subject() == "Add note Day 0, add note Day 1, add note Day 2 and 7 more"


@pytest.mark.slow
def test_an_export_that_was_copied_into_the_folder_is_not_pushed(with_private_talk, remote, tmp_path):
    mk = with_private_talk
    mk.export(tmp_path / "all.jsonl", private=True)
    put(mk, "all.jsonl", (tmp_path / "all.jsonl").read_bytes())
    with pytest.warns(MemKraftWarning, match="all.jsonl"):
        mk.sync()
    assert CONFIG in published(remote) and "all.jsonl" not in published(remote)


def test_a_tracked_export_that_gains_private_talk_stops_the_sync(with_private_talk, remote):
    mk = with_private_talk
    commit(mk.base_dir, "An early export", {"all.jsonl": ""})
    put(mk, "all.jsonl", json.dumps(mk.export(private=True)))
    assert refusal(mk, "sync")["code"] == "private"
    assert published(remote) == [] and "ZEBRA" not in git(mk.base_dir, "log", "--patch")
