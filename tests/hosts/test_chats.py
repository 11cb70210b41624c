"""What the memory does in a chat host, through Hermes's provider and through OpenClaw's child process."""

import json
import subprocess
import sys
import threading

import pytest
from support import child_env

from memkraft.cli import main
from memkraft.hosts import hermes
from memkraft.hosts.chats import Chat, Chats

ANN = Chat("cook", "telegram", "101", True, "101", "Ann")
BOB = Chat("cook", "telegram", "102", True, "102", "Bob")
BOB_IN_GROUP = BOB._replace(id="-5", is_private=False)
KEY, WHERE = "The spare key is in the blue pot.", "Where is the spare key?"


@pytest.fixture
def chats(mk):
    return Chats(str(mk.base_dir))


def say(chats, chat, text, *time_and_id):
    chats.heard(chat, text, *time_and_id)
    chats.flush()


def stored(mk):
    return "".join(file.read_text("utf-8") for file in mk.base_dir.rglob("*.md"))


def test_a_group_shares_with_nobody_until_its_members_are_listed(mk, chats):
    say(chats, BOB_IN_GROUP, KEY)
    assert KEY in chats.block(BOB_IN_GROUP, WHERE)
    assert KEY not in chats.block(ANN, WHERE) + chats.block(BOB, WHERE)
    mk.channel_members("telegram:-5", ["telegram:101", "telegram:102"])
    assert KEY in chats.block(ANN, WHERE)
    assert "telegram:102 is 'Bob'" in chats.block(ANN, WHERE)


def test_taking_a_members_name_opens_nothing(mk, chats):
    mk.channel_members("telegram:-5", ["telegram:101", "telegram:102"])
    say(chats, BOB_IN_GROUP, KEY)
    for name in ("Ann", "telegram:101"):
        stranger = Chat("cook", "telegram", "666", True, "666", name)
        say(chats, stranger, "Hello there.")
        assert KEY not in chats.block(stranger, WHERE) + chats.call(stranger, "recall_memory", {"query": WHERE})


@pytest.mark.parametrize("sender", ["103", ""])
def test_someone_unlisted_who_asks_in_a_group_gets_only_its_own_talk(mk, chats, sender):
    for group in ("telegram:-5", "telegram:-6"):
        mk.channel_members(group, ["telegram:101", "telegram:102"])
    say(chats, BOB_IN_GROUP, KEY)
    member = BOB_IN_GROUP._replace(id="-6")
    assert KEY in chats.call(member, "recall_memory", {"query": WHERE})
    guest = member._replace(sender=sender)
    assert KEY not in chats.block(guest, WHERE) + chats.call(guest, "recall_memory", {"query": WHERE})


def test_with_no_chat_id_only_what_is_shared_is_given_and_nothing_is_kept(mk, chats):
    mk.note_write("House", "The spare key opens the shed.")
    say(chats, ANN, KEY)
    before, nowhere = stored(mk), ANN._replace(id="")
    for text in (chats.block(nowhere, WHERE), chats.call(nowhere, "recall_memory", {"query": WHERE, "scope": "*"})):
        assert "opens the shed" in text
        assert KEY not in text
    say(chats, nowhere, "Keep this.")
    assert "read_only" in chats.call(nowhere, "add_fact", {"entity": "Key", "key": "place", "value": "pot"})
    assert stored(mk) == before


@pytest.mark.parametrize("scope", [None, "telegram:101"])
def test_in_a_pause_nothing_is_recorded_and_the_tools_only_read(mk, chats, scope):
    say(chats, ANN, KEY)
    mk.pause(scope)
    before = stored(mk)
    assert chats.block(ANN, WHERE) == ""
    chats.replied(ANN, "Off the record.")
    say(chats, ANN, "Off the record.")
    assert "paused" in chats.call(ANN, "add_fact", {"entity": "Key", "key": "place", "value": "pot"})
    assert KEY in chats.call(ANN, "recall_memory", {"query": WHERE})
    assert stored(mk) == before


def test_a_message_is_kept_once_though_two_bots_may_use_its_number(mk, chats):
    for text, at in (("First words.", 1_700_000_000_000), ("First words.", 1_700_000_000_000), ("Others.", 1.8e12)):
        say(chats, ANN, text, at, "7")
    assert (stored(mk).count("First words."), stored(mk).count("Others.")) == (1, 1)


@pytest.mark.slow
def test_a_reply_does_not_wait_for_another_writer(mk, chats):
    say(chats, BOB_IN_GROUP, KEY)
    blocks = []

    def turn():
        chats.heard(BOB_IN_GROUP, WHERE)
        blocks.append(chats.block(BOB_IN_GROUP, WHERE))
        blocks.append(chats.block(ANN, WHERE))

    with mk.batch():
        mk.note_write("Busy", "A long import.")
        thread = threading.Thread(target=turn)
        thread.start()
        thread.join(8)
        assert len(blocks) == 2
    assert KEY in blocks[0]
    chats.flush()
    assert WHERE in stored(mk)


def test_a_reply_does_not_wait_for_learning(mk):
    asked, may_answer = threading.Event(), threading.Event()

    def slow_model(agent, prompt):
        asked.set()
        may_answer.wait(30)
        return "[]"

    chats = Chats(str(mk.base_dir), slow_model)
    mk.channel_record("telegram:101", "telegram:101", KEY, at="2020-03-01")
    chats.replied(ANN, "Good morning.")
    assert asked.wait(30)
    say(chats, ANN, "The shed is locked.")
    assert "The shed is locked." in chats.block(ANN, "Is the shed locked?")
    may_answer.set()


def test_a_failure_is_logged_and_not_raised(mk, chats, caplog):
    mk.base_dir.write_text("A file has taken the folder's place.")
    say(chats, ANN, KEY)
    assert KEY not in chats.block(ANN, WHERE)
    assert "MemKraft failed" in caplog.text


@pytest.fixture
def provider(mk, private_home, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(private_home))
    assert main(["--dir", str(mk.base_dir), "setup", "hermes"]) == 0

    def start(session="s1", sender=lambda: ("", ""), **given):
        made = hermes.Provider(lambda agent, prompt: "[]", sender)
        made.initialize(session, hermes_home=str(private_home), **given)
        return made

    return start


def turn(provider, text):
    provider.on_turn_start(1, text)
    block = provider.prefetch(text)
    provider.sync_turn(text, "Noted, with thanks.")
    provider.shutdown()
    return block


IN_PRIVATE = {"platform": "telegram", "chat_id": "101", "chat_type": "dm", "user_id": "101", "user_name": "Ann"}


def test_hermes_is_given_nothing_that_its_conversation_has(provider):
    first = provider(**IN_PRIVATE)
    turn(first, KEY)
    assert KEY not in turn(first, WHERE)
    second = provider("s2", **IN_PRIVATE)
    assert KEY in turn(second, WHERE)
    assert KEY not in turn(second, WHERE)
    second.on_session_switch("s2", reason="compression")
    assert KEY in turn(second, WHERE)


def test_a_block_that_came_too_late_for_hermes_is_given_again(provider, monkeypatch):
    turn(provider(**IN_PRIVATE), KEY)
    monkeypatch.setattr(hermes, "_PREFETCH_SECONDS", -1)
    second = provider("s2", **IN_PRIVATE)
    assert KEY in turn(second, WHERE)
    assert KEY in turn(second, WHERE)


def test_each_turn_of_a_shared_thread_has_its_own_sender(mk, provider):
    senders = iter([("101", "Ann"), ("102", "Bob"), ("", "")])
    thread = provider(sender=lambda: next(senders), **IN_PRIVATE | {"chat_id": "-5", "chat_type": "group"})
    for text in ("One thing.", "Two things.", "Three things."):
        turn(thread, text)
    (day,) = mk.episode_list()
    turns = mk.episode_read(day["episode_id"])["messages"]
    assert [one["name"] for one in turns[::2]] == ["telegram:101", "telegram:102", "someone"]
    assert mk.channel_members("telegram:-5") == []


@pytest.mark.parametrize(("chat", "members"), [("D1", ["slack:U1"]), ("C1", [])])
def test_a_slack_chat_of_several_people_is_not_private(mk, provider, chat, members):
    turn(provider(platform="slack", chat_id=chat, chat_type="dm", user_id="U1"), KEY)
    assert mk.channel_members(f"slack:{chat}") == members


def test_the_terminal_is_a_chat_of_its_own(provider):
    turn(provider(platform="cli"), KEY)
    assert KEY in turn(provider("s2", platform="cli"), WHERE)
    assert KEY not in turn(provider("s3", **IN_PRIVATE), WHERE) + turn(provider("s4", platform="api_server"), WHERE)


def test_the_child_answers_by_id_and_writes_all_before_it_ends(mk, tmp_path):
    mk.channel_record("telegram:101", "telegram:101", KEY)
    (tmp_path / "settings.json").write_text(json.dumps({"dir": str(mk.base_dir), "learn": None}))
    requests = [
        {"id": 1, "method": "block", "arguments": [WHERE]},
        {"id": 2, "method": "call", "arguments": ["no_such_tool", {}]},
        {"method": "heard", "arguments": ["열쇠 \u2028 고마워", None, None]},
    ]
    lines = "".join(json.dumps(one | {"chat": ANN._asdict()}, ensure_ascii=False) + "\n" for one in requests)
    command = [sys.executable, "-m", "memkraft.hosts.openclaw", tmp_path / "settings.json"]
    done = subprocess.run(command, input=lines.encode(), capture_output=True, env=child_env(), check=True)
    results = {reply["id"]: reply["result"] for reply in map(json.loads, done.stdout.splitlines())}
    assert KEY in results[1]
    assert "recall_memory" in results[2]
    assert "고마워" in stored(mk)
