"""What `forget` takes, that no byte of it is left, and that it stays gone."""

import json
import os
import shutil

import pytest
from control_kit import Chat, capture_all, code_of, problems, stored, traces
from git_support import command, commit, new_repository
from support import put, snapshot
from talk_kit import keep

from memkraft import MemKraft
from memkraft.core.rights import Rights
from memkraft.mcp import Toolbox
from memkraft.memory import confined as confined_to

SECRET = "The walrus door opens with the word kumquat, said twice."
REPLY = "I will remember the kumquat."


def test_no_byte_of_a_conversation_is_left(mk):
    name = "0a1b2c3d-0000-4000-8000-00000000abcd"
    chat = Chat(mk, name)
    chat.hook("session-start")
    chat.say(SECRET, "kumquat " * 6000, "More on the kumquat.", REPLY)
    assert "kumquat" in Chat(mk, "s2").say("Paint the roof red.").hook("session-start")
    mk.memory_get(name)
    mk.decay_apply(mk.episode_read(name)["files"][0])
    command(mk, "view", "--private", "--out", mk.base_dir / ".memkraft/local/view.html")
    done = mk.forget(name)
    assert (done["conversations"], len(done["files"])) == (1, 2)
    assert traces(mk, "kumquat", "walrus", name) == []
    assert stored(mk) == {("shop", "s2"): ["Paint the roof red."]}
    assert problems(mk) == []


def test_no_byte_of_a_memory_is_left(mk):
    older = keep(mk, SECRET)
    newer = keep(mk, "The door has a key now.", supersedes=[older])
    mk.tier_touch(older)
    mk.decay_apply(older)
    mk.memory_retract(older)
    mk.forget(older)
    assert traces(mk, "kumquat", "walrus", older) == []
    assert [one["id"] for one in mk.memory_list()["results"]] == [newer]
    assert problems(mk) == []


def test_no_byte_of_a_note_or_its_tombstones_is_left(mk):
    for _ in range(2):
        mk.note_write("Walrus/Kumquat", SECRET)
        mk.decay_tombstone("Walrus/Kumquat")
    mk.note_write("Walrus/Kumquat", SECRET)
    mk.note_write("Other/Kumquat tart", "Bake it.")
    assert len(mk.forget("Walrus/Kumquat")["files"]) == 3
    assert traces(mk, "walrus") == []
    assert mk.note_read("Kumquat tart")["body"] == "Bake it.\n"


@pytest.mark.slow
def test_no_byte_of_a_task_is_left_in_its_history(mk):
    mk.task_start("walrus", SECRET, scope="shop")
    with mk.batch():
        for step in range(260):
            mk.task_update("walrus", "active", f"Kumquat step {step}.")
    assert [path for path in traces(mk, "kumquat") if "/history/" in path]
    mk.forget("context/tasks/walrus.md")
    assert traces(mk, "kumquat", "walrus") == []


def test_no_vector_is_left(tmp_path):
    def embed(texts):
        return [[1.0, float(len(text))] for text in texts]

    def vectors():
        return mk._space.index.vectors(lambda cache: cache._db.execute("SELECT count(*) FROM vectors").fetchone()[0])

    mk = MemKraft(tmp_path / "memory", embed=embed)
    keep(mk, "Deploys go out on Tuesdays.")
    mk.embed_pending()
    kept = vectors()
    saved = keep(mk, SECRET)
    mk.embed_pending()
    assert vectors() > kept
    MemKraft(mk.base_dir).forget(saved)
    assert vectors() == kept
    assert traces(mk, "kumquat") == []


@pytest.mark.slow
def test_a_server_that_has_the_folder_open_keeps_nothing(mk):
    saved = keep(mk, SECRET)
    server = MemKraft(mk.base_dir)
    assert server.search("kumquat")
    mk.forget(saved)
    assert server.search("kumquat") == []
    keep(server, "Deploys go out on Tuesdays.")
    assert server.search("deploys")
    assert traces(mk, "kumquat") == []


@pytest.mark.slow
def test_no_byte_of_a_project_is_left(mk, tmp_path):
    (folder := tmp_path / "narwhal").mkdir()
    Chat(mk, "s1", folder).say(SECRET).hook("session-start")
    mk.scope_rename("narwhal", "walrus")
    mk.memory_retract(keep(mk, SECRET, scope="walrus"))
    put(mk, "Plan.md", f"---\nscope: walrus\n---\n{SECRET}\n")
    mk.task_start("t1", SECRET, agent="painter", scope="walrus")
    mk.agent_handoff("painter", "roofer", "t1", REPLY)
    mk.pause("walrus")
    mk.resume("walrus")
    kept = {keep(mk, "Deploys go out on Tuesdays."), keep(mk, "Write in English.", scope="*")}
    mk.forget(scope="walrus")
    assert traces(mk, "kumquat", "walrus", "narwhal") == []
    assert {one["id"] for one in mk.memory_list()["results"]} == kept
    assert problems(mk) == []


@pytest.mark.parametrize("how", ["as named", "renamed", "chosen"])
def test_a_forgotten_projects_history_stays_out_and_new_talk_comes_in(mk, tmp_path, how):
    (folder := tmp_path / "api").mkdir()
    if how == "chosen":
        mk.scope_use("billing", folder)
    Chat(mk, "s1", folder).say(SECRET)
    Chat(mk, "never-captured", folder).add(REPLY)
    if how == "renamed":
        mk.scope_rename("api", "billing")
    mk.forget(scope="api" if how == "as named" else "billing")
    Chat(mk, "s2", folder).say("Paint the roof red.")
    capture_all(mk)
    assert list(stored(mk).values()) == [["Paint the roof red."]]


def test_a_pause_outlasts_the_forgetting_of_its_project(mk, tmp_path):
    (folder := tmp_path / "api").mkdir()
    Chat(mk, "s1", folder).say("Paint the roof red.")
    mk.scope_rename("api", "billing")
    mk.pause("billing")
    mk.forget(scope="billing")
    Chat(mk, "s2", folder).say(SECRET)
    assert stored(mk) == {}


def test_files_that_stay_in_a_projects_folders_are_named(mk):
    keep(mk, SECRET)
    put(mk, "memories/shop/door.txt", SECRET)
    assert any("memories/shop/door.txt" in line for line in mk.forget(scope="shop")["out_of_reach"])
    assert traces(mk, "kumquat") == ["memories/shop/door.txt"]


@pytest.mark.parametrize(
    "mark", [".sync-conflict-20260101-000000-ABCDEFG", " (conflicted copy 2026-01-01)", "_conflict-20260101-000000"]
)
def test_a_sync_services_copy_goes_with_its_file(mk, mark):
    mk.note_write("Plan", SECRET)
    copy, other = put(mk, f"Plan{mark}.md", SECRET), put(mk, f"Plan B{mark}.md", "Wait.")
    assert copy.name in mk.forget("Plan", dry_run=True)["files"] and copy.exists()
    mk.forget("Plan")
    assert traces(mk, "kumquat") == [] and other.exists()


def test_a_forgotten_projects_commits_are_not_captured_under_its_old_name(mk, tmp_path):
    folder = new_repository(tmp_path / "api")
    keep(mk, "Deploys go out on Tuesdays.", scope="api")
    mk.scope_rename("api", "billing")
    commit(folder, SECRET)
    mk.capture_git(folder, scope="api")
    assert traces(mk, "kumquat")
    mk.forget(scope="billing")
    mk.capture_git(folder, scope="api")
    assert traces(mk, "kumquat") == []


def test_before_takes_only_conversations_that_had_ended(mk):
    saved = keep(mk, "Deploys go out on Tuesdays.")
    Chat(mk, "old").say(SECRET, at="2025-12-31T23:59:00Z")
    Chat(mk, "long").say("One.", at="2025-12-30T09:00:00Z").say("Two.", at="2026-01-01T00:00:00Z")
    Chat(mk, "blog", "/srv/blog").say("Three.", at="2025-06-01T09:00:00Z")
    Chat(mk, "never-captured").add(REPLY, at="2025-06-01T09:00:00Z")
    assert mk.forget(before="2026-01-01", scope="shop")["conversations"] == 1
    capture_all(mk)
    assert stored(mk) == {("shop", "long"): ["One.", "Two."], ("blog", "blog"): ["Three."]}
    assert traces(mk, "kumquat") == []
    assert mk.forget(before="2030-01-01")["conversations"] == 2
    assert [one["id"] for one in mk.memory_list()["results"]] == [saved]


@pytest.fixture(params=["forget", "memory_retract"])
def removed(mk, request):
    """A conversation that was forgotten, or retracted."""
    chat = Chat(mk, "s1").say(SECRET, REPLY)
    getattr(mk, request.param)("s1")
    return chat


def test_it_stays_gone_through_a_resume(mk, removed):
    assert "kumquat" not in removed.hook("session-start", source="resume")
    removed.say("And the kumquat again.")
    assert stored(mk) == {}


def test_it_stays_gone_through_a_fork(mk, removed):
    removed.fork("s2").say("Paint the roof red.")
    assert stored(mk) == {("shop", "s2"): ["Paint the roof red."]}


def test_it_stays_gone_through_a_fork_that_gives_new_ids_and_keeps_the_times(mk, removed):
    removed.fork("s2", new_ids=True).say("Paint the roof red.")
    assert stored(mk) == {("shop", "s2"): ["Paint the roof red."]}


@pytest.mark.parametrize("flags", [(), ("--scope", "other"), ("--share",)])
def test_it_stays_gone_through_a_new_capture(mk, removed, flags):
    shutil.rmtree(mk.base_dir / ".memkraft/local")
    removed.fork("s2")
    assert capture_all(mk, *flags)["added"] == 0
    assert stored(mk) == {}


def test_it_stays_gone_through_a_renamed_scope(mk, removed):
    keep(mk, "Deploys go out on Tuesdays.")
    mk.scope_rename("shop", "store")
    removed.say("And the kumquat again.")
    capture_all(mk)
    assert stored(mk) == {}


def test_a_restored_conversation_goes_on(mk):
    chat = Chat(mk, "s1").say("One.")
    mk.memory_retract("s1")
    chat.say("Two.")
    mk.memory_restore("s1")
    chat.say("Three.")
    assert stored(mk) == {("shop", "s1"): ["One.", "Two.", "Three."]}


LONG_REPLY = "I will keep the kumquat out of every file, log and commit message."


def test_the_same_request_is_kept_where_it_is_answered(mk):
    Chat(mk, "s1").say(SECRET)
    mk.forget("s1")
    Chat(mk, "s2").say(SECRET, REPLY)
    assert stored(mk) == {("shop", "s2"): [SECRET, REPLY]}


def test_a_conversation_that_went_on_after_its_fork_is_captured_first(mk):
    chat = Chat(mk, "s1").add(SECRET, REPLY)
    fork = chat.fork("a-fork").add("Paint the roof red.")
    opening = json.dumps({"type": "queue-operation", "sessionId": "a-fork", "timestamp": fork.records[-1]["timestamp"]})
    fork.path.write_text(f"{opening}\n{fork.path.read_text()}")
    os.utime(fork.path, (1, 1))
    capture_all(mk)
    mk.forget("s1")
    assert stored(mk) == {("shop", "a-fork"): ["Paint the roof red."]}


def test_a_handoff_that_quotes_a_forgotten_task_is_named(mk):
    mk.task_start("t9", "Peel the kumquat", agent="cook")
    mk.agent_handoff("cook", "waiter", task_id="t9")
    assert "context/agents/waiter.md" in mk.forget("t9")["out_of_reach"][-1]


@pytest.mark.parametrize("is_renamed", [False, True])
def test_history_from_before_a_forgotten_date_stays_out_though_none_was_stored(mk, is_renamed):
    keep(mk, "Deploys go out on Tuesdays.")
    Chat(mk, "s1").add(SECRET, at="2025-01-05T09:00:00Z")
    mk.forget(before="2025-06-01", scope="shop")
    if is_renamed:
        mk.scope_rename("shop", "store")
    assert capture_all(mk)["added"] == 0


@pytest.mark.parametrize(
    "note",
    [
        "---\nid: acct_Ottoline Marsh\n---\nA.",
        "---\nstatus: waiting for Ottoline Marsh\n---\nA.",
        "[x](Ottoline%20Marsh.md)",
    ],
)
def test_a_string_goes_from_a_persons_own_properties_and_links(mk, note):
    put(mk, "Deal.md", note)
    mk.forget(text="Ottoline Marsh")
    assert traces(mk, "Ottoline") == []


def test_the_copy_in_another_scope_goes_too_and_a_namesake_stays(mk):
    Chat(mk, "s1").say(SECRET)
    capture_all(mk, "--scope", "other")
    mk.episode_add("s1", [{"role": "user", "content": "Paint the roof red."}], scope="blog")
    mk.forget("s1", scope="shop")
    assert ("shop", "s1") not in stored(mk)
    mk.forget("episodes/other/s1.local.md")
    assert traces(mk, "kumquat") == []
    assert list(stored(mk)) == [("blog", "s1")]


def test_it_names_what_it_cannot_reach(mk):
    Chat(mk, "s1", share=True).say(SECRET)
    quoting = keep(mk, f"The user said: {SECRET}")
    keep(mk, "Deploys go out on Tuesdays.")
    without_git = mk.forget("s1", dry_run=True)["out_of_reach"]
    new_repository(mk.base_dir)
    done = mk.forget("s1")
    assert done["quoted_by"] == [quoting]
    assert len(without_git) == 3
    assert len(done["out_of_reach"]) == 4


@pytest.mark.parametrize("what", [{"id": "s1"}, {"scope": "shop"}, {"before": "2030-01-01"}, {"text": "kumquat"}])
def test_a_dry_run_shows_the_same_and_changes_nothing(mk, what):
    Chat(mk, "s1").say(SECRET)
    Chat(mk, "s2").hook("session-start")
    before = snapshot(mk.base_dir), traces(mk, "kumquat")
    shown = mk.forget(**what, dry_run=True)
    assert (snapshot(mk.base_dir), traces(mk, "kumquat")) == before
    assert mk.forget(**what) == shown | {"dry_run": False}
    assert traces(mk, "kumquat") == []


def test_an_empty_or_too_broad_argument_is_refused_and_changes_nothing(mk):
    Chat(mk, "s1").say(SECRET, REPLY)
    keep(mk, "Write in English.", scope="*")
    mk.fact_add("Door", "colour", "green")
    before = snapshot(mk.base_dir)
    blanks = [{name: blank} for name in ("id", "scope", "before", "text") for blank in ("", " ")]
    texts = ["e", "kum", "with", "the ", "scope", "status", "confirmed", "<!--", "turn:", "FORGOTTEN", "claude-code"]
    texts += ["### user", "colour: green", "- colour"]
    mixed = [{}, {"id": "s1", "text": "kumquat"}, {"scope": "shop", "text": "kumquat"}, {"scope": "", "id": "s1"}]
    others = [{"scope": "*"}, {"before": "soon"}, {"id": 5}, {"text": ["kumquat"]}]
    for what in [*blanks, *mixed, *others, *({"text": text} for text in texts)]:
        assert code_of(mk.forget, **what) in ("invalid", "date"), what
    unknown = [{"id": name} for name in ("*", "episodes", "walrus", "../transcripts/s1.jsonl")]
    for what in [*unknown, {"scope": "sho"}, {"id": "s1", "scope": "blog"}]:
        assert code_of(mk.forget, **what) == "not_found", what
    assert snapshot(mk.base_dir) == before


def test_it_is_refused_in_a_batch_and_makes_no_folder(mk):
    assert code_of(mk.forget, text="kumquat") == "not_found"
    assert not mk.base_dir.exists()
    saved = keep(mk, SECRET)
    with mk.batch():
        assert code_of(mk.forget, saved) == "invalid"


def test_no_agent_has_it(mk):
    saved = keep(mk, SECRET)
    tools = Toolbox(mk)
    assert not [word for word in ("forget", "erase", "pause") if word in str(tools.openai_tools()).lower()]
    assert tools.call("update_memory", {"id": saved, "action": "forget"})["is_error"]
    confined = confined_to(mk, Rights.of(False, None, ("shop",), False))
    assert code_of(confined.forget, saved) == code_of(confined.scope_rename, "shop", "store") == "write_scope"
    assert code_of(MemKraft.resume, confined, None) == "write_scope"


def test_a_conversation_that_was_deleted_by_hand_leaves_the_cache_with_doctor(mk):
    Chat(mk, "s1").say(SECRET)
    assert mk.search("kumquat")
    (mk.base_dir / "episodes/shop/s1.local.md").unlink()
    mk.doctor(fix=True)
    assert traces(mk, "kumquat") == []


@pytest.mark.parametrize("change", ["edit", "edit and go on", "delete"])
def test_what_was_taken_out_by_hand_leaves_a_cache_that_stays_open(mk, change):
    chat = Chat(mk, "s1").say(SECRET)
    assert mk.search("kumquat")
    file = mk.base_dir / "episodes/shop/s1.local.md"
    file.write_bytes(file.read_bytes().replace(b"kumquat", b"[removed]"))
    if change == "delete":
        file.unlink()
    elif change == "edit and go on":
        chat.say("Thanks.")
    assert MemKraft(mk.base_dir).search("kumquat") == []
    assert traces(mk, "kumquat") == []


def test_a_secret_that_was_edited_out_does_not_come_back(mk):
    chat = Chat(mk, "s1").say(SECRET, "Noted.")
    file = mk.base_dir / "episodes/shop/s1.local.md"
    file.write_bytes(file.read_bytes().replace(b"kumquat", b"[removed]"))
    shutil.rmtree(mk.base_dir / ".memkraft/local")
    chat.say("Thanks.")
    assert stored(mk) == {("shop", "s1"): [SECRET.replace("kumquat", "[removed]"), "Noted.", "Thanks."]}
