import asyncio
import json
import random

import pytest
from integration_kit import NAMES, SECRET, json_value
from support import put, snapshot

from memkraft import DamagedFileError

pytest.importorskip("langgraph")
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from memkraft.integrations.langgraph import MemKraftStore

LABELS = ["a", "A", "a/b", "b", "*", "é ", "con"]
FILTERS = [
    *(None, {}, {"n": 1}, {"n": {"$gt": 1}}, {"n": {"$gte": 1, "$lt": 3}}, {"n": {"$lte": "2"}}, {"n": {"$ne": 0}}),
    *({"in": {"n": 1}}, {"in": {"n": {"$eq": 0}}, "n": 2}, {"list": [1, "x"]}, {"list": [1]}, {"absent": None}),
]


@pytest.fixture
def store(mk):
    return MemKraftStore(mk)


def spelled(item):
    """As JSON, which tells 1 from 1.0 and True, and keeps the order of keys."""
    return item and json.dumps([item.namespace, item.key, item.value])


def keys(items):
    return [item.key for item in items]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_it_agrees_with_the_in_memory_store(mk, store, seed):
    rng, theirs = random.Random(seed), InMemoryStore()

    def labels(least):
        return tuple(rng.choices(LABELS, k=rng.randint(least, 3)))

    def operation():
        place = rng.choice(places)
        value = {"n": rng.randrange(4), "in": {"n": rng.randrange(2)}, "list": [rng.randrange(2), "x"]}
        write = PutOp(*place, value | {"any": json_value(rng)})
        return rng.choice([write, write, PutOp(*place, None), GetOp(*place), GetOp(*place)])

    places = [(labels(1), rng.choice(NAMES)) for _ in range(25)]
    for step in range(60 if seed else 15):
        ops = [operation() for _ in range(rng.randint(1, 4))]
        results = asyncio.run(store.abatch(ops)) if step % 2 else store.batch(iter(ops))
        assert list(map(spelled, results)) == list(map(spelled, theirs.batch(ops)))

        prefix, wanted = rng.choice(places)[0][: rng.randrange(3)], rng.choice(FILTERS)
        found = list(map(spelled, store.search(prefix, filter=wanted, limit=99)))
        assert sorted(found) == sorted(map(spelled, theirs.search(prefix, filter=wanted, limit=99)))
        assert list(map(spelled, store.search(prefix, filter=wanted, offset=1, limit=2))) == found[1:3]

        # InMemoryStore also lists each namespace that was emptied or only looked into.
        filled = InMemoryStore()
        filled.batch([PutOp(item.namespace, item.key, {}) for item in theirs.search((), limit=99)])
        asked = {"prefix": labels(0)[:1], "suffix": labels(0)[:2], "max_depth": rng.choice([None, 1, 2])}
        asked |= {"offset": rng.randrange(2), "limit": rng.choice([2, 100])}
        assert store.list_namespaces(**asked) == filled.list_namespaces(**asked)
    assert all(note["file"].startswith("langgraph-store/") for note in mk.note_list())
    assert {(note["status"], note["tier"]) for note in mk.note_list()} == {("confirmed", "recall")}
    assert all(note["scope"] for note in mk.note_list())


def test_keys_neither_collide_nor_escape(mk, store):
    given = [*NAMES, "", "..", "../../up", "/etc/x", "a/b", "a\0b"]
    store.batch([PutOp(("k",), key, {"at": at}) for at, key in enumerate(given)])
    assert [store.get(("k",), key).value["at"] for key in given] == list(range(len(given)))
    assert sorted(keys(store.search(("k",), limit=99))) == sorted(given)
    assert len({path.name.casefold() for path in (mk.base_dir / "langgraph-store/k").iterdir()}) == len(given)


def test_an_item_is_a_readable_note_and_a_delete_a_tombstone(mk):
    store = MemKraftStore(mk, scope="shop")
    store.put(("users", "42"), "taste", {"drink": "oolong", "home": {"city": "Busan"}, "status": "tentative"})
    note = mk.note_read("langgraph-store/users/42/taste")
    assert note["body"] == "- drink: oolong\n- home city: Busan\n- status: tentative\n"
    assert [(hit["snippet"], hit["scope"]) for hit in mk.search("oolong")] == [("- drink: oolong", "shop")]
    assert mk.search("namespace value created_at") == []
    store.delete(("users", "42"), "taste")
    assert store.get(("users", "42"), "taste") is None
    mk.decay_restore(note["file"])
    assert store.get(("users", "42"), "taste").value["drink"] == "oolong"


def test_a_second_put_replaces_the_value_and_keeps_the_creation_time(store):
    store.put(("a",), "k", {"on": 1})
    first = store.get(("a",), "k")
    store.put(("a",), "k", {"on": True})
    second = store.get(("a",), "k")
    assert second.value["on"] is True
    assert first.created_at == second.created_at < second.updated_at


def test_a_query_ranks_filters_and_pages_within_its_namespace(mk, store):
    mk.note_write("Tea", "green tea")
    store.put(("other",), "elsewhere", {"text": "green tea"})
    store.batch([PutOp(("u",), f"k{n}", {"text": ["black tea", "more tea"], "n": n}) for n in range(30)])
    store.put(("u", "deep"), "best", {"text": "green tea"})
    store.put(("u",), "unrelated", {"text": "coffee"})
    found = store.search(("u",), query="green tea", limit=99)
    assert keys(found)[0] == "best"
    assert len(set(keys(found))) == len(found) == 32
    assert (found[-1].key, found[-1].score) == ("unrelated", None)
    assert found[0].score > found[1].score > 0
    assert keys(store.search(("u",), query="green tea", offset=3, limit=4)) == keys(found)[3:7]
    assert keys(store.search(("u",), query="green tea", filter={"n": {"$gt": 28}}, limit=1)) == ["k29"]
    assert store.search(("u",), query="tea", limit=0) == []
    assert keys(store.search(("u",), query="coffee " * 5000, limit=1)) == ["unrelated"]


def test_a_query_that_matches_nothing_still_finds_a_profile_to_update(store):
    """langmem searches with the conversation's words, and makes a second profile if nothing comes back."""
    theirs = InMemoryStore()
    for each in (store, theirs):
        each.put(("u", "profile"), "first", {"home": "Oslo", "n": 1})
        each.put(("u", "profile"), "second", {"drink": "tea", "n": 2}, index=False)
        each.put(("other",), "third", {"home": "Lisbon", "n": 1})
    for wanted in (None, {"n": 1}):
        ours, expected = (keys(each.search(("u",), query="Lisbon", filter=wanted)) for each in (store, theirs))
        assert ours == expected[::-1] != []
    assert keys(store.search(("u",), query="Oslo", offset=1)) == ["second"]


@pytest.mark.filterwarnings("ignore::memkraft.MemKraftWarning")
def test_json_in_a_value_stays_json(store):
    store.put(("a",), "k", {"call": '{"password": 12345678}'})
    assert json.loads(store.get(("a",), "k").value["call"]) == {"password": "[REDACTED:password]"}


def test_index_chooses_what_is_searched(mk, store):
    store.put(("a",), "walrus", {"text": "walrus"}, index=False)
    store.put(("a",), "some", {"text": "otter", "aside": "walrus", "more": [{"kind": "seal"}]}, index=["text", "more"])
    assert [item.score for item in store.search(("a",), query="walrus")] == [None, None]
    assert [item.key for item in store.search(("a",), query="otter") if item.score] == ["some"]
    assert [hit["snippet"] for hit in mk.search("seal")] == ["- more kind: seal"]


@pytest.mark.filterwarnings("ignore::memkraft.MemKraftWarning")
@pytest.mark.parametrize("index", [None, ["db.password", "note"], ["*"], ["db.*"], ["{db.password,note}"]])
def test_secrets_are_redacted_everywhere(mk, store, index):
    store.put(("a",), "k", {"db": {"password": "hunter2hunter2"}, "note": f'line\n{SECRET}"'}, index=index)
    redacted = {"db": {"password": "[REDACTED:password]"}, "note": 'line\n[REDACTED:github-token]"'}
    assert store.get(("a",), "k").value == redacted
    saved = b"".join(snapshot(mk.base_dir).values()).decode()
    assert "hunter2" not in saved
    assert SECRET not in saved


@pytest.mark.parametrize(
    ("op", "error"),
    [
        *((PutOp(labels, "k", {}), InvalidNamespaceError) for labels in [(), ("..",), ("",), (1,), "users"]),
        *((PutOp(("a",), "k", value), ValueError) for value in ["text", {"a": {1}}, {1: 2}, {"a": float("nan")}]),
        (PutOp(("a",), "k", {"a": "x" * 1_000_001}), ValueError),
        (PutOp(("a",), SECRET, {}), ValueError),
        (PutOp(("a",) * 25, "k", {}), ValueError),
        (PutOp(("a",), "k", {}, ttl=5), NotImplementedError),
        ("get", ValueError),
    ],
)
def test_bad_input_fails_the_whole_batch(mk, store, op, error):
    store.put(("a",), "k", {"n": 1})
    before = snapshot(mk.base_dir)
    with pytest.raises(error):
        store.batch([PutOp(("a",), "good", {}), op])
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize(
    "asked", [{"filter": {"n": {"$in": [1]}}}, {"filter": {"n": {"$gt": "x"}}}, {"limit": -1}, {"query": 5}]
)
def test_a_bad_search_is_a_value_error(store, asked):
    store.put(("a",), "k", {"n": 1})
    with pytest.raises(ValueError):
        store.search(("a",), **asked)


def test_other_notes_are_no_items_and_damage_is_not_absence(mk, store):
    store.put(("a",), "k", {"n": 1})
    put(mk, "langgraph-store/a/readme.md", "Mine.\n")
    put(mk, "langgraph-store/b/copy.md", (mk.base_dir / "langgraph-store/a/k.md").read_bytes())
    assert keys(store.search(())) == ["k"]
    assert store.list_namespaces() == [("a",)]
    store.delete(("a",), "readme")
    with pytest.raises(DamagedFileError):
        store.put(("a",), "readme", {})
    assert mk.note_read("readme")["body"] == "Mine.\n"
    put(mk, "langgraph-store/a/k.md", "---\nexact: {broken\n---\n")
    with pytest.raises(DamagedFileError, match=r"a/k\.md"):
        store.get(("a",), "k")


def test_each_namespace_is_a_scope_of_its_own(mk):
    namespaces = [("users", "42"), ("users/42",), ("Users", "42"), ("users", "42 "), ("*",), ("x" * 600,) * 2]
    for number, namespace in enumerate(namespaces):
        MemKraftStore(mk).put(namespace, "drink", {"text": f"oolong {number}"})
    assert len({note["scope"] for note in mk.note_list()} - {None}) == len(namespaces)
    assert [hit["snippet"] for hit in mk.search("oolong", scope="users/42")] == ["- text: oolong 0"]
