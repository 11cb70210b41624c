"""What earlier releases stored keeps opening. Each fixture here was written by such a release."""

import asyncio
import json
import shutil

import pytest
from control_kit import capture_all, problems, stored, traces
from git_support import git, new_repository
from support import ROOT, put, snapshot

from memkraft import MemKraft
from memkraft.control import projects

FIXTURES = ROOT / "tests/fixtures"


def within(old, new):
    """Whether `new` says all that `old` did. Results may gain keys."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(within, old, new)) if isinstance(old, list) else old == new


def test_a_folder_of_format_1_opens_whole(tmp_path):
    mk = MemKraft(shutil.copytree(FIXTURES / "format-1", tmp_path / "memory"))
    before = snapshot(mk.base_dir)
    for method, args, keywords, answer in json.loads((FIXTURES / "format-1.json").read_bytes()):
        assert within(answer, getattr(mk, method)(*args, **keywords)), (method, args)
    assert snapshot(mk.base_dir) == before
    mk.decay_restore("Retired")
    assert mk.note_read("Retired")["body"] == "Old plan.\n"
    assert mk.fact_add("C++", "standard", "26")["file"] in before


def test_a_folder_of_format_2_opens_whole(tmp_path):
    mk = MemKraft(shutil.copytree(FIXTURES / "format-2", tmp_path / "memory"))
    assert [event["note"] for event in mk.task_history("fire")[1:]] == [f"Step {step}" for step in range(60)]
    assert mk.channel_load("dev")["step"] == 11
    assert [(entry["decay_count"], entry["decay_weight"]) for entry in mk.decay_list()] == [(4, 0.0625)]
    assert [turn["content"] for turn in mk.episode_read("talk")["messages"]] == ["Which cone?", "Cone 6."]


@pytest.fixture
def chats(tmp_path):
    """Channels, their tasks, an agent with one line of scope shop, and an OpenAI session whose talk is shared."""
    return MemKraft(shutil.copytree(FIXTURES / "chats-0.3.0", tmp_path / "memory"))


def test_the_channels_and_agents_of_release_0_3_open_whole(chats):
    before = snapshot(chats.base_dir)
    assert [chats.channel_load(name)["topic"] for name in ("Dev Room", " edge", "*")] == ["kilns", "spaces", "star"]
    assert {task["task_id"]: task.get("scope") for task in chats.task_list()} == {
        "fire": "shop", "glaze": "Dev Room", "star": None,
    }  # fmt: skip
    assert chats.agent_load("potter")["focus"] == chats.within("shop").agent_load("potter")["focus"] == "cone six"
    assert "Mind the door" in chats.agent_inject("helper", "Dev Room", "fire")
    other = chats.within("blog")
    assert other.fact_at("Mina", "city")["value"] == "Oslo"
    assert other.agent_load("potter").keys() == {"tool", "last_updated"}
    assert "cone six" not in str([other.export(), other.search("cone"), other.agent_list(), other.memory_get("helper")])
    assert len(chats.export()) == sum(path.endswith(".md") for path in before)
    assert snapshot(chats.base_dir) == before


def test_the_odd_scopes_of_release_0_3_can_be_renamed(chats):
    assert [finding["code"] for finding in chats.doctor()["findings"]] == ["clash"]
    for old, new in (("Shop", "shop"), (" edge", "edge"), ("shop", "store"), ("Dev Room", "dev")):
        chats.scope_rename(old, new)
    assert chats.doctor()["findings"] == []
    assert chats.within("edge").channel_load("edge")["topic"] == "spaces"
    assert len(chats.memory_recall("dry", scope="store")["results"]) == 2
    assert chats.within("store").agent_load("potter")["focus"] == "cone six"
    assert len(chats.channel_tasks("dev")) == 2
    chats.forget(scope="store")
    assert traces(chats, "cone six", "Mind the door") == []


def test_a_session_that_release_0_3_shared_goes_on_and_is_cleared(chats):
    pytest.importorskip("agents")
    from memkraft.integrations.openai_agents import MemKraftSession

    session = MemKraftSession(chats, "user-42")
    asyncio.run(session.add_items([{"role": "user", "content": "The walrus eats clams."}]))
    assert len(asyncio.run(session.get_items())) == len(chats.search("walrus", scope="user-42")) == 2
    assert chats.search("clams", scope="user-7") == []
    asyncio.run(session.clear_session())
    assert asyncio.run(session.get_items()) == chats.search("walrus") == []


@pytest.fixture
def earlier(tmp_path):
    """Two projects named api, of which one was renamed; a chosen scope; two things forgotten; a run switched off."""
    shutil.copytree(FIXTURES / "written-by-0.3.0", tmp_path, dirs_exist_ok=True)
    return MemKraft(tmp_path / "memory")


def scope_of_clone(mk, tmp_path, name):
    folder = new_repository(tmp_path / name)
    git(folder, "remote", "add", "origin", f"git@example.com:{name}.git")
    return projects.scope_of(mk._space, str(folder))


def test_the_projects_of_release_0_3_keep_their_scopes(earlier, tmp_path):
    found = [scope_of_clone(earlier, tmp_path, name) for name in ("south/api", "north/api", "us/web", "west/api")]
    assert found == ["south-api", "billing", "storefront", "west-api"]
    assert sorted(path.name for path in (earlier.base_dir / ".memkraft/marks").iterdir()) == ["forgotten", "scopes"]
    assert problems(earlier) == []


def test_a_pause_that_release_0_3_took_with_other_capitals_still_holds(earlier):
    put(earlier, ".memkraft/marks/paused/a.local.json", '{"scope": "South-API", "since": 1, "until": null}')
    assert capture_all(earlier)["paused"] == ["south-api"]


def test_what_release_0_3_forgot_or_did_not_hear_stays_out(earlier):
    capture_all(earlier)
    assert stored(earlier) == {
        ("billing", "n1"): ["Paint the door green. The PIN is FORGOTTEN.", "It is green."],
        ("south-api", "s1"): ["Paint the roof red.", "It is red."],
        ("south-api", "fork"): ["Forked."],
    }
    assert traces(earlier, "walrus", "kumquat", "482913") == []


def test_the_digests_of_strings_that_release_0_3_forgot_are_deleted(earlier):
    assert traces(earlier, '"texts"')
    earlier.forget(text="roof red")
    assert traces(earlier, '"texts"') == []
    assert stored(earlier)["south-api", "s1"][0] == "Paint the FORGOTTEN2."


def test_two_clones_upgrade_their_shared_marks_alike(earlier, tmp_path):
    private = shutil.ignore_patterns("local", "*.local.*")
    other = MemKraft(shutil.copytree(earlier.base_dir, tmp_path / "other", ignore=private))
    for mk in (earlier, other):
        mk.pause()
    shared = [
        {path: data for path, data in snapshot(mk.base_dir).items() if "local" not in path and "gitig" not in path}
        for mk in (earlier, other)
    ]
    assert shared[0] == shared[1]
    assert json.loads(shared[0][".memkraft/config.json"])["format"] == 3
