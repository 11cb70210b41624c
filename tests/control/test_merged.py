"""What one clone forgot, retracted or renamed holds after a merge with another."""

import pytest
from control_kit import Chat, capture_all, problems, stored, traces
from git_support import clone, command, commit, git, new_repository
from talk_kit import keep

from memkraft import MemKraft

SECRET = "The walrus door opens with the word kumquat, said twice."
pytestmark = pytest.mark.slow
either_first = pytest.mark.parametrize("order", [1, -1])


@pytest.fixture
def pair(tmp_path):
    """Two clones that have the conversation s1, and its transcript."""
    remote = new_repository(tmp_path / "remote.git", "--bare")
    first = MemKraft(clone(remote, "a"))
    Chat(first, "s1", share=True).say(SECRET, "Noted.")
    command(first, "sync")
    return first, MemKraft(clone(remote, "b"))


def meet(first, second):
    for mk in (first, second, first):
        command(mk, "sync")
    assert [git(mk.base_dir, "status", "--porcelain") for mk in (first, second)] == ["", ""]
    assert git(first.base_dir, "rev-parse", "HEAD") == git(second.base_dir, "rev-parse", "HEAD")


@either_first
def test_a_forgotten_conversation_that_the_other_clone_went_on_with(pair, order):
    first, second = pair
    Chat(second, "s1", share=True).say("More on the kumquat.", "kumquat " * 6000, "And more kumquat.")
    assert second.search("kumquat")
    first.forget("s1")
    meet(*pair[::order])
    for mk in pair:
        capture_all(mk)
        assert traces(mk, "kumquat") == []


def test_a_string_leaves_the_other_clones_record_of_uses(pair):
    first, second = pair
    keep(first, "The box is narwhal-9921.")
    meet(first, second)
    assert second.search("box")
    first.forget(text="narwhal-9921")
    meet(first, second)
    assert traces(second, "narwhal") == []


def test_the_other_clones_private_copy_goes_too(pair):
    first, second = pair
    capture_all(second, "--scope", "other")
    first.forget("s1")
    meet(first, second)
    assert traces(second, "kumquat") == []


@either_first
def test_a_forgotten_memory_that_the_other_clone_changed(pair, order):
    first, second = pair
    saved = keep(first, "The narwhal is private.")
    meet(first, second)
    second.decay_apply(saved)
    second.memory_retract(saved)
    first.forget(saved)
    meet(*pair[::order])
    assert [traces(mk, "narwhal") for mk in pair] == [[], []]


@either_first
def test_a_forgotten_note_that_the_other_clone_added_to(pair, order):
    first, second = pair
    first.note_write("Narwhal", "It is private.")
    meet(first, second)
    second.note_append("Narwhal", "Very.")
    first.forget("Narwhal")
    meet(*pair[::order])
    assert [traces(mk, "narwhal") for mk in pair] == [[], []]


@either_first
def test_a_forgotten_project_goes_from_every_clone_but_for_what_came_later(pair, order):
    first, second = pair
    keep(second, "Say kumquat at the door.")
    Chat(second, "s2", share=True).say("More on the kumquat.")
    Chat(second, "s3").say("The kumquat stays on this machine.")
    first.forget(scope="shop")
    keep(second, "The door is green.")
    meet(*pair[::order])
    assert [traces(mk, "kumquat") for mk in pair] == [[], []]
    assert [mk.memory_list()["total"] for mk in pair] == [1, 1]


@either_first
def test_a_retracted_conversation_that_the_other_clone_went_on_with(pair, order):
    first, second = pair
    Chat(second, "s1", share=True).say("More on the kumquat.", "kumquat " * 6000, "And more kumquat.")
    first.memory_retract("s1")
    meet(*pair[::order])
    assert [stored(mk) for mk in pair] == [{}, {}]


@either_first
def test_a_renamed_scope_that_the_other_clone_wrote_in(pair, order):
    first, second = pair
    keep(second, "Deploys go out on Tuesdays.")
    Chat(second, "s1", share=True).say("More.")
    first.scope_rename("shop", "store")
    meet(*pair[::order])
    for mk in pair:
        assert [one["scope"] for one in mk.scope_list()] == ["store"]
        assert stored(mk) == {("store", "s1"): [SECRET, "Noted.", "More."]}


def test_doctor_mends_what_plain_git_brought_back(pair):
    first, _ = pair
    first.forget("s1")
    commit(first.base_dir, "Forget it")
    git(first.base_dir, "checkout", "HEAD~", "--", "episodes")
    assert problems(first) == ["forgotten"]
    first.doctor(fix=True)
    assert traces(first, "kumquat") == []


def test_what_is_saved_again_on_purpose_stays(pair):
    first, second = pair
    first.forget(keep(first, "The narwhal is private."))
    meet(first, second)
    again = keep(second, "The narwhal is private.")
    meet(second, first)
    assert [one["id"] for one in first.memory_list()["results"]] == [again]
    assert problems(first) == []
