"""An exchange's id opens a conversation there, and a conversation is one thing however many files hold it."""

import re

import pytest
from talk_kit import call, cited, filler, recall, talk

from memkraft import NotFoundError
from memkraft.mcp import Toolbox
from memkraft.talk import episodes

COUNT = 12


@pytest.fixture
def exchanges(mk, monkeypatch):
    """The ids of one conversation, which takes several files."""
    monkeypatch.setattr(episodes, "PART_CHARS", 3000)
    turns = [(f"U: Fire the kiln, step {n}.", f"{filler(n, 110)} End of step {n}.") for n in range(COUNT)]
    found = talk(mk, "long", 2, *(turn for pair in turns for turn in pair))
    assert len(mk.episode_read("long")["files"]) > 2
    return found


def steps(text):
    """Those that it shows to their end."""
    return [int(number) for number in re.findall(r"End of step (\d+)\.", text)]


def test_an_id_opens_at_its_exchange_with_its_neighbours(mk, exchanges):
    reply = call(mk, "get_memory", id=exchanges[6])
    assert steps(reply) == [4, 5, 6, 7, 8]
    assert f"[{exchanges[6]}], the one asked for:\n  > user, 2026-03-02 09:12 UTC\n  > > Fire the kiln, step 6" in reply


@pytest.mark.parametrize(("start", "way"), [(0, "Later"), (-1, "Earlier")])
def test_paging_crosses_files_and_skips_nothing(mk, exchanges, start, way):
    seen = set()
    following = [exchanges[start]]
    for _ in range(COUNT):
        reply = call(mk, "get_memory", id=following[0])
        seen.update(steps(reply))
        if not (following := re.findall(rf'{way} in this conversation: get_memory {{"id": "(.*)"}}', reply)):
            break
    assert seen == set(range(COUNT))
    assert not following


def test_a_long_neighbour_is_shown_in_short_and_is_the_next_page(mk):
    first, second = talk(mk, "a", 2, "U: Light the kiln now.", "Lit.", "U: Glaze all the pots.", filler(1, 900))
    opened = mk.memory_get(first)
    assert f"[{second}], in short:\nuser: Glaze all the pots." in opened["text"]
    assert len(opened["text"]) < 1500
    assert ("later", second) in [(one["relation"], one["id"]) for one in opened["related"]]


def test_an_answer_that_goes_on_in_the_next_file_keeps_its_request(mk, monkeypatch):
    monkeypatch.setattr(episodes, "PART_CHARS", 1000)
    monkeypatch.setattr(episodes, "_LONGEST_PART_CHARS", 1000)
    talk(mk, "a", 2, "U: Why is the glaze cracking?", filler(1, 120), filler(2, 120), "The feldspar was damp.")
    assert len(mk.episode_read("a")["files"]) > 1
    assert "user: Why is the glaze cracking?" in recall(mk, "feldspar", limit=1)


def test_a_conversations_id_reads_all_its_parts(mk, exchanges):
    assert steps(mk.memory_get("long")["text"]) == list(range(COUNT))
    assert len(mk.episode_list()) == 1
    assert cited(mk.project_brief("shop")) == exchanges[-1:]


def test_a_conversations_id_retracts_and_restores_all_its_parts(mk, exchanges):
    files = mk.episode_read("long")["files"]
    call(mk, "update_memory", action="retract", id="long")
    assert cited(recall(mk, "kiln") + mk.project_brief("shop")) == []
    assert mk.memory_get(exchanges[-1])["tombstoned"]
    call(mk, "update_memory", action="restore", id="long")
    assert mk.episode_read("long")["files"] == files
    assert steps(mk.memory_get(exchanges[-1])["text"])[-1] == COUNT - 1


def test_a_conversations_id_sets_the_tier_of_all_its_parts(mk, exchanges):
    call(mk, "edit_note", action="tier", name="long", tier="archival")
    assert {mk.memory_get(file)["tier"] for file in mk.episode_read("long")["files"]} == {"archival"}


def test_an_id_of_another_scope_or_of_nothing_is_not_found(mk):
    (hidden,) = talk(mk, "a", 2, "U: The vault code is zebra.", scope="secret")
    refusals = [Toolbox(mk, read_scope="shop").call("get_memory", {"id": name}) for name in (hidden, "a")]
    assert all("rule not_found" in refusal["content"] for refusal in refusals)
    with pytest.raises(NotFoundError):
        mk.memory_get("t-0123456789")


def test_an_opened_exchange_is_marked_as_unverified_talk(mk, exchanges):
    assert call(mk, "get_memory", id=exchanges[3]).startswith(f"- [{exchanges[3]}] (conversation, unverified,")
