"""`channel_record` stores one message, in a file that reads like a chat log."""

import asyncio
from datetime import datetime, timedelta, timezone

import pytest
from support import snapshot

from memkraft import InvalidInputError, MemKraft
from memkraft.cli import main
from memkraft.mcp import Toolbox

AT = "2026-03-02T09:00Z"


def said(mk, channel="family", day="2026-03-02"):
    return [(one["name"], one["content"]) for one in mk.episode_read(day, scope=channel)["messages"]]


def test_a_day_reads_like_a_chat_log(mk):
    done = mk.channel_record("family", "Mina", "Dinner is at seven.\nBring bread.", at="2026-03-02T20:30-08:00", id=7)
    mk.channel_record("family", "cook", "Noted.", role="assistant", at="2026-03-02T23:59Z")
    assert done == {"id": "7", "file": "episodes/family/2026-03-02.chat.md", "added": True, "redacted": []}
    lines = [line.partition(" <!--")[0] for line in (mk.base_dir / done["file"]).read_text().split("\n")]
    assert lines[-7:] == [
        *("### Mina, 2026-03-02 20:30-08:00", "> Dinner is at seven.", "> Bring bread.", ""),
        *("### cook, 2026-03-02 23:59 UTC", "> Noted.", ""),
    ]


def test_a_known_id_adds_nothing_and_a_message_without_one_is_always_new(mk):
    first = mk.channel_record("family", "Mina", "Yes", at=AT, id="1")
    again = mk.channel_record("family", "Mina", "Edited", at="2026-04-01T09:00Z", id="1")
    assert again == {**first, "added": False}
    with mk.batch():
        assert [mk.channel_record("family", "Mina", "Yes", at=AT, id=2)["added"] for _ in "ab"] == [True, False]
    own = [mk.channel_record("family", "Mina", "Yes", at=AT) for _ in "ab"]
    assert not mk.channel_record("family", "Mina", "Yes", at=AT, id=own[0]["id"])["added"]
    assert said(mk) == [("Mina", "Yes")] * 4
    assert mk.channel_record("work", "Mina", "Yes", at=AT, id="1")["added"]


def test_an_id_stays_known_after_a_rename_a_retraction_and_forgetting(mk):
    path = mk.channel_record("family", "Mina", "The gate sticks.", at=AT, id=1)["file"]
    mk.memory_retract(path)
    assert not mk.channel_record("family", "Mina", "The gate sticks.", at=AT, id=1)["added"]
    assert mk.channel_record("family", "Mina", "It is oiled.", at=AT, id=2)["file"] != path
    mk.scope_rename("family", "home")
    assert not mk.channel_record("family", "Mina", "It is oiled.", at=AT, id=2)["added"]
    mk.forget(scope="home")
    assert mk.channel_record("home", "Mina", "It is oiled.", at=AT, id=2) == {
        "id": "2", "file": None, "added": False, "redacted": [],
    }  # fmt: skip
    assert mk.channel_record("home", "Mina", "A new start.", id=3)["added"]


def test_a_busy_day_goes_on_in_further_files(mk):
    with mk.batch():
        files = {mk.channel_record("family", "Mina", f"{n} " + "word " * 1000, at=AT)["file"] for n in range(20)}
    assert len(files) == 3
    assert [text.split()[0] for _, text in said(mk)] == list(map(str, range(20)))


def test_channels_that_differ_only_in_case_keep_their_own_messages(mk):
    for _ in range(2):
        for channel in ("aB3", "Ab3"):
            mk.channel_record(channel, "Mina", f"Said in {channel}.", at=AT)
    assert said(mk, "aB3") == [("Mina", "Said in aB3.")] * 2


@pytest.mark.parametrize(
    "speaker", ["# Mina", " Mina ", "Mina <!-- x -->", "a\nb", "M" * 200, 'Lee, "Kim"', "assistant"]
)
def test_a_speaker_is_kept_exactly(mk, speaker):
    mk.channel_record("family", speaker, "The gate sticks.", at=AT)
    assert said(mk) == [(speaker, "The gate sticks.")]


@pytest.mark.parametrize(
    "wrong",
    [
        *({"text": ""}, {"text": " \n"}, {"text": None}, {"text": "x" * 1_000_001}, {"speaker": ""}, {"speaker": 5}),
        *({"at": "soon"}, {"at": "03/04/2026"}, {"at": -5}, {"at": True}, {"role": "system"}, {"id": ""}, {"id": 1.5}),
        *({"channel_id": "*"}, {"channel_id": ""}, {"channel_id": None}),
    ],
    ids=lambda wrong: repr(wrong)[:30],
)
def test_a_bad_message_is_refused_by_name_and_changes_nothing(mk, wrong):
    before = snapshot(mk.base_dir)
    with pytest.raises(InvalidInputError) as raised:
        mk.channel_record(**{"channel_id": "family", "speaker": "Mina", "text": "Hi there", **wrong})
    assert raised.value.argument in wrong
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize(
    "at", [1772442000, 1772442000000, datetime(2026, 3, 2, 18, tzinfo=timezone(timedelta(hours=9)))]
)
def test_a_time_may_be_given_as_chat_services_give_it(mk, at):
    mk.channel_record("family", "Mina", "The gate sticks.", at=at)
    assert mk.episode_read("2026-03-02", scope="family")["started_at"] == "2026-03-02T09:00:00.000000Z"


def test_secrets_private_values_and_our_own_block_are_left_out(mk):
    mk.channel_record("family", "Mina", "The kiln is in the shed. <private>Code 4471-x</private>", at=AT)
    block = mk.agent_inject("cook", "family", query="kiln", speaker="Mina")
    mk.channel_record("family", "cook", "I will use 4471-x.", role="assistant", at=AT)
    assert mk.channel_record("family", "Mina", "My password is hunter2x9!", at=AT)["redacted"] == ["password"]
    mk.channel_record("family", "Mina", f"Where is it?\n\n{block}", at=AT)
    assert not mk.channel_record("family", "Mina", block, at=AT)["added"]
    assert [text for _, text in said(mk)] == [
        "The kiln is in the shed.",
        "I will use [REDACTED:private].",
        "My password is [REDACTED:password]",
        "Where is it?",
    ]


def test_the_loop_runs_from_async_code(mk):
    async def turn(number):
        text = f"Parcel {number} is in locker {number + 100}."
        await asyncio.to_thread(mk.channel_record, f"dm-{number}", "Mina", text)
        return await asyncio.to_thread(mk.agent_inject, "cook", f"dm-{number}", query="Which locker?", speaker="Mina")

    async def all_turns():
        return await asyncio.gather(*map(turn, range(6)))

    for number, block in enumerate(asyncio.run(all_turns())):
        assert block.count("locker") == 1 and f"locker {number + 100}" in block


def test_the_loop_runs_from_the_command(tmp_path, capsys):
    folder = ["--dir", str(tmp_path / "memory")]
    assert (
        main([*folder, "channel", "record", "family", "Mina", "I am allergic to crab.", "--at", AT, "--id", "1"]) == 0
    )
    assert main([*folder, "inject", "cook", "--channel", "family", "--speaker", "Mina", "--query", "allergic?"]) == 0
    assert "  > Mina: I am allergic to crab." in capsys.readouterr().out
    assert said(MemKraft(tmp_path / "memory")) == [("Mina", "I am allergic to crab.")]


@pytest.mark.parametrize("shape", ["Where?\n\n{}", "Where? {}", "{}\n\nWhere?"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_our_recall_is_left_out_however_a_host_adds_it(mk, shape, line_end):
    mk.channel_record("shed", "Mina", "The kiln is hot.\nThe kiln is in the shed.", at=AT)
    ours = [
        mk.agent_inject("cook", "shed", query="kiln", speaker="Mina"),
        mk.project_brief("shed"),
        Toolbox(mk.within("shed")).call("recall_memory", {"query": "kiln"})["content"],
    ]
    for text in ours:
        assert "kiln" in text
        mk.channel_record("family", "Mina", shape.format(text).replace("\n", line_end), at=AT)
    assert [text for _, text in said(mk)] == ["Where?"] * 3
