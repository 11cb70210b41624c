import json
import random
from asyncio import gather, run

import pytest
from integration_kit import NAMES, SECRET, TEXTS, json_value
from support import put, snapshot

from memkraft import DamagedFileError

pytest.importorskip("agents")
from agents import Session, SQLiteSession

from memkraft.integrations.openai_agents import MemKraftSession


@pytest.fixture
def session(mk):
    return MemKraftSession(mk, "chat", scope="shop")


def said(text):
    return {"role": "user", "content": text}


def talk(mk):
    return [message["content"] for message in mk.episode_read("chat")["messages"]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_it_agrees_with_the_sqlite_session(session, seed):
    rng, theirs = random.Random(seed), SQLiteSession("chat")
    assert isinstance(session, Session)

    def item():
        output = {"type": "function_call_output", "call_id": "c", "output": json_value(rng)}
        return rng.choice([said(rng.choice(TEXTS)), said("long " * 900), output, output, {"id": "reference"}])

    async def steps():
        for _ in range(60):
            add = ("add_items", [item() for _ in range(rng.randrange(5))])
            get = ("get_items", rng.choice([0, 1, 3, 99]))
            step = rng.choices([add, get, ("pop_item",), ("clear_session",)], [8, 3, 8, 1])[0]
            for name, *arguments in (step, ("get_items",)):
                results = [json.dumps(await getattr(each, name)(*arguments)) for each in (session, theirs)]
                assert results[0] == results[1]

    run(steps())
    theirs.close()


def test_the_talk_is_searchable_and_the_items_are_not(mk, session):
    call = {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": '{"city": "Busan"}'}
    output = {"type": "function_call_output", "call_id": "c1", "output": '{"sky": "drizzle"}'}
    answer = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Take an umbrella."}]}
    run(session.add_items([said("Will it rain?"), call, output, answer]))
    hits = mk.search("umbrella")  # the question is found too, since "rain" is a related word
    assert [(hit["kind"], hit["scope"]) for hit in hits] == [("episode", "shop")] * 2
    assert "umbrella" in hits[0]["snippet"] and "rain" in hits[1]["snippet"]
    assert mk.search("drizzle function_call_output call_id items history") == []
    assert mk.search("umbrella", scope="other") == []


def test_a_repeat_is_kept_and_a_retry_is_not(mk, session):
    run(session.add_items([said("yes")]))
    run(session.pop_item())
    run(session.add_items([said("yes")]))
    run(session.add_items([said("yes")]))
    assert talk(mk) == ["yes", "yes"]


def test_clearing_tombstones_the_items_and_the_talk(mk, session):
    run(session.add_items([said("oolong")]))
    run(session.clear_session())
    assert mk.search("oolong") == []
    assert mk.decay_is_tombstoned("agent-sessions/shop/chat/000001.md")
    run(session.add_items([said("oolong")]))
    assert talk(mk) == ["oolong"]


@pytest.mark.slow
def test_ids_and_scopes_keep_sessions_apart(mk):
    places = [(name, "shop") for name in (*NAMES, "../up", "a/b")] + [("notes", "*"), ("notes", "all.scopes")]
    sessions = [MemKraftSession(mk, name, scope=scope) for name, scope in places]
    for at, session in enumerate(sessions):
        run(session.add_items([said(str(at))]))
    for at, session in enumerate(sessions):
        assert run(session.get_items()) == [said(str(at))]
        run(session.clear_session())
        assert len(mk.episode_list(limit=99)) == len(sessions) - at - 1


def test_the_settings_give_the_default_limit(mk):
    session = MemKraftSession(mk, "chat", session_settings={"limit": 1})
    run(session.add_items([said("a"), said("b")]))
    assert run(session.get_items()) == [said("b")]
    assert run(session.get_items(2)) == [said("a"), said("b")]
    assert run(session.get_items(-1)) == []


def test_adds_at_the_same_time_are_all_kept(mk):
    async def add_all():
        await gather(*(MemKraftSession(mk, "chat").add_items([said(str(n))]) for n in range(12)))

    run(add_all())
    assert run(MemKraftSession(mk, "chat").get_items()) == [said(str(n)) for n in range(12)]


def test_a_read_never_holds_half_of_an_add(mk, session, monkeypatch):
    items, listing = [said("first"), said("second"), said("long " * 2000)], mk.note_list
    run(session.add_items(items[:1]))

    def list_then_add(**filters):
        found = listing(**filters)
        monkeypatch.setattr(mk, "note_list", listing)
        run(session.add_items(items[1:]))
        return found

    monkeypatch.setattr(mk, "note_list", list_then_add)
    assert run(session.get_items()) == items


def test_secrets_are_redacted(mk, session):
    run(session.add_items([said(f"Use\n{SECRET}")]))
    assert run(session.get_items()) == [said("Use\n[REDACTED:github-token]")]
    assert SECRET.encode() not in b"".join(snapshot(mk.base_dir).values())


KEY_BY_CHANCE = "/AIza" + "Qx7" * 12
GONE = "[REDACTED:password]"


@pytest.mark.parametrize(
    "item",
    [
        {"type": "reasoning", "summary": [], "encrypted_content": f"gAAAAAB-{SECRET}-x=="},
        {"type": "compaction", "encrypted_content": "g" * 990 + KEY_BY_CHANCE + "h" * 700_000 + KEY_BY_CHANCE},
        {"type": "image_generation_call", "result": "iVBOR" * 300 + KEY_BY_CHANCE},
        {"role": "user", "content": [{"type": "input_image", "image_url": f"data:image/png;base64,{KEY_BY_CHANCE}"}]},
    ],
    ids=range(4),
)
def test_opaque_data_stays_whole(mk, session, item):
    run(session.add_items([item]))
    run(session.add_items([said(SECRET)]))
    assert run(session.get_items()) == [item, said("[REDACTED:github-token]")]
    assert mk.doctor()["findings"] == []


@pytest.mark.filterwarnings("error::memkraft.MemKraftWarning")
@pytest.mark.parametrize("kind", ["compaction", "web_search_call", "image_generation_call"])
def test_an_item_with_no_talk_is_kept_without_a_warning(mk, session, kind):
    items = [{"type": kind, "id": "x1"}, said("Is the kiln hot?")]
    run(session.add_items(items))
    assert run(session.get_items()) == items
    assert [turn["content"] for turn in mk.episode_read(session.session_id)["messages"]] == ["Is the kiln hot?"]


@pytest.mark.filterwarnings("ignore::memkraft.MemKraftWarning")
@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"password": 12345678, "n": 1.5}, {"password": GONE, "n": 1.5}),
        ([{"db": {"password": 'a"12345678\\'}}, None], [{"db": {"password": GONE}}, None]),
        ({"body": '{"password": 12345678}'}, {"body": f'{{"password": "{GONE}"}}'}),
        ({"run": "DB_PASSWORD=12345678 make", "then": "é"}, {"run": f"DB_PASSWORD={GONE} make", "then": "é"}),
        ({"n": 7, "api_key": "a12345678"}, {"n": 7, "api_key": GONE}),
    ],
)
@pytest.mark.parametrize("separators", [None, (",", ":")])
def test_arguments_stay_json(mk, session, given, kept, separators):
    arguments = json.dumps(given, separators=separators)
    run(session.add_items([{"type": "function_call", "call_id": "c", "name": "log_in", "arguments": arguments}]))
    assert json.loads(run(session.get_items())[0]["arguments"]) == kept
    assert b"12345678" not in b"".join(snapshot(mk.base_dir).values())


def test_a_key_is_not_opaque_for_its_fields_name(mk, session):
    run(session.add_items([{"signature": SECRET}, {"signature": f"Yours, {SECRET}"}]))
    assert [item["signature"].endswith("[REDACTED:github-token]") for item in run(session.get_items())] == [True] * 2


def test_with_redaction_off_arguments_come_back_exactly(mk, session):
    put(mk, ".memkraft/config.json", '{"format": 1, "redact_secrets": false}')
    call = {"type": "function_call", "call_id": "c", "name": "log_in", "arguments": '{"password": 12345678}'}
    run(session.add_items([call]))
    assert run(session.get_items()) == [call]


@pytest.mark.parametrize("bad", ["text", None, {"output": {1}}, said(5), said("x" * 1_000_001)], ids=range(5))
def test_a_bad_item_changes_nothing(mk, session, bad):
    run(session.add_items([said("first")]))
    before = snapshot(mk.base_dir)
    with pytest.raises(ValueError):
        run(session.add_items([said("long " * 2000), said("fine"), bad]))
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize("session_id", ["", None, SECRET])
def test_a_bad_id_is_refused(mk, session_id):
    with pytest.raises(ValueError, match="session_id"):
        MemKraftSession(mk, session_id)


def test_a_conflict_in_the_items_is_read_with_a_warning_and_not_written(mk, session):
    run(session.add_items([said("first")]))
    file = "agent-sessions/shop/chat/000001.md"
    line = next(line for line in (mk.base_dir / file).read_text().splitlines() if line.startswith("exact"))
    put(mk, file, f"---\n<<<<<<< ours\n{line}\n=======\n{line}\n>>>>>>> theirs\n---\n")
    for _ in range(2):
        with pytest.warns(match="conflict"):
            assert run(session.get_items()) == [said("first")]
    with pytest.warns(match="conflict"), pytest.raises(DamagedFileError, match="000001"):
        run(session.add_items([said("second")]))


def test_the_words_beside_an_image_are_in_the_episode(mk, session):
    content = [{"type": "input_image", "image_url": "data:,"}, {"type": "input_text", "text": "Is the kiln hot?"}]
    run(session.add_items([{"role": "user", "content": content}]))
    assert [hit["kind"] for hit in mk.search("kiln") if hit["kind"] == "episode"] == ["episode"]


def test_a_session_with_no_scope_is_a_scope_of_its_own(mk):
    for name in ("ann", "Ann", "ann ", "*"):
        run(MemKraftSession(mk, name).add_items([said(f"oolong for <{name}>")]))
    assert [hit["snippet"] for hit in mk.search("oolong", scope="ann")] == ["oolong for <ann>"]
