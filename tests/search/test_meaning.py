"""Search with the user's own model. The model here knows a few made-up synonyms, which no word table does."""

import random
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from embedding_kit import serving
from support import files, put, run_cli, snapshot, told

from memkraft import MemKraft
from memkraft.errors import ExternalCommandError, InvalidInputError, MemKraftWarning
from memkraft.mcp import Toolbox
from memkraft.search import vectors
from memkraft.store import web

pytestmark = pytest.mark.filterwarnings("error::memkraft.errors.MemKraftWarning")
SYNONYMS = {"zorp": "kiln", "blix": "glaze"}


class Model:
    """A text's vector is the sum of a random one for each word. `fault` is asked first, if it is set."""

    def __init__(self, seed=0, size=256):
        self.seed, self.size, self.texts, self.fault = seed, size, [], None

    def __call__(self, texts):
        if self.fault and (answer := self.fault(texts)) is not None:
            return answer
        self.texts += texts
        return [self._vector(text) for text in texts]

    def _vector(self, text):
        words = [SYNONYMS.get(word, word) for word in re.findall(r"\w{4,}", text.lower())] or [text]
        draws = [random.Random(f"{self.seed} {word}") for word in words]
        return [sum(draw.random() - 0.5 for draw in draws) for _ in range(self.size)]

    def passages(self):
        """The stored texts that it was given since the last time."""
        texts, self.texts = self.texts, []
        return sorted(text for text in texts if text.endswith(".") and text not in vectors._PROBES)


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def server(model, monkeypatch):
    with serving(model, monkeypatch) as running:
        yield running


@pytest.fixture(params=["function", "server"])
def reopen(request, tmp_path, model):
    if request.param == "server":
        request.getfixturevalue("server")
    return lambda: MemKraft(tmp_path / "memory", embed=model if request.param == "function" else None)


@pytest.fixture
def mk(tmp_path, model):
    return MemKraft(tmp_path / "memory", embed=model)


def keep(mk, text, scope="p", **more):
    return mk.memory_save(text, scope=scope, evidence="Seen.", **more)["id"]


def ids(mk, query, **options):
    return [hit["id"] for hit in mk.search(query, **options)]


def fill(mk, count):
    for number in range(count):
        put(mk, f"n{number}.md", f"Shelf{number} holds bowl{number}.\n")


def down(texts):
    raise ConnectionError("refused")


def test_a_memory_is_found_by_meaning_and_an_unrelated_query_finds_nothing(reopen):
    mk = reopen()
    kiln, _ = keep(mk, "The kiln is hot."), keep(mk, "The glaze is runny.")
    before = snapshot(mk.base_dir)
    assert ids(mk, "zorp") == ids(reopen(), "zorp") == [kiln]
    assert mk.search("zorp", explain=True)[0]["explain"]["meaning"] > 0.5
    assert ids(mk, "tennis") == ids(mk, " ") == []
    assert snapshot(mk.base_dir) == before


def test_only_new_text_is_embedded(reopen, model):
    mk = reopen()
    mk.note_write("A", "The kiln is hot.\n\nThe shelf is clean.")
    assert mk.embed_pending() == {"embedded": 2, "passages": 2}
    model.passages()
    mk.note_edit("A", "shelf", "glaze")
    mk.note_write("Copy", "The kiln is hot.")
    mk.note_rename("A", "B")
    assert files(mk.search("blix")) == ["B.md"]
    assert model.passages() == ["The glaze is clean."]
    assert sorted(files(reopen().search("zorp"))) == ["B.md", "Copy.md"]
    assert model.passages() == []


def test_vectors_follow_an_editor_and_another_process(mk, model):
    mk.note_write("A", "The kiln is hot.")
    assert ids(mk, "zorp") == ["A.md"]
    put(mk, "A.md", "The glaze is runny now.\n")
    assert ids(mk, "zorp") == []
    MemKraft(mk.base_dir).note_write("B", "The kiln is cold.")
    assert (ids(mk, "zorp"), ids(mk, "blix")) == (["B.md"], ["A.md"])


@pytest.mark.parametrize("other", [Model(seed=1), Model(size=128)], ids=["weights", "size"])
def test_each_function_has_its_own_vectors(mk, model, other):
    mk.note_write("A", "The kiln is hot.")
    mk.embed_pending()
    assert ids(MemKraft(mk.base_dir, embed=other), "zorp") == ["A.md"]
    assert other.passages() == ["The kiln is hot."]
    assert MemKraft(mk.base_dir, embed=model).embed_pending()["embedded"] == 0


def test_each_model_of_a_server_has_its_own_vectors(mk, server, monkeypatch):
    mk.note_write("A", "The kiln is hot.")
    assert MemKraft(mk.base_dir).embed_pending()["embedded"] == 1
    monkeypatch.setenv("MEMKRAFT_EMBED_MODEL", "large")
    server.embed = Model(seed=1)
    assert ids(MemKraft(mk.base_dir), "zorp") == ["A.md"]


@pytest.mark.parametrize("other", [Model(seed=1), Model(size=128)], ids=["weights", "size"])
@pytest.mark.parametrize("same_process", [False, True])
@pytest.mark.parametrize("first_call", ["search", "embed"])
def test_a_new_model_under_the_same_name_is_noticed(mk, server, other, same_process, first_call):
    mk = MemKraft(mk.base_dir)
    mk.note_write("A", "The kiln is hot.")
    mk.embed_pending()
    server.embed = other
    mk = mk if same_process else MemKraft(mk.base_dir)
    with pytest.warns(MemKraftWarning, match="changed"):
        assert ids(mk, "zorp") == ["A.md"] if first_call == "search" else mk.embed_pending()["embedded"] == 1
    assert ids(MemKraft(mk.base_dir), "zorp") == ["A.md"]


def test_a_function_whose_model_changes_is_noticed(mk, model):
    mk.note_write("A", "The kiln is hot.")
    mk.embed_pending()
    model.seed = 1
    assert ids(mk, "zorp") == ["A.md"]


def test_prefixes_go_before_queries_and_passages(mk, server, model, monkeypatch):
    mk.note_write("A", "The kiln is hot.")
    MemKraft(mk.base_dir).embed_pending()
    monkeypatch.setenv("MEMKRAFT_EMBED_QUERY_PREFIX", "q: ")
    monkeypatch.setenv("MEMKRAFT_EMBED_PASSAGE_PREFIX", "p: ")
    model.texts.clear()
    assert ids(MemKraft(mk.base_dir), "zorp") == ["A.md"]
    assert {"q: zorp", "p: The kiln is hot."} <= set(model.texts)
    assert all(text.startswith(("q: ", "p: ")) for text in model.texts)


def test_both_ends_of_a_passage_that_is_too_long_are_found(mk, server):
    mk, server.limit = MemKraft(mk.base_dir), 120
    fill(mk, 40)
    put(mk, "Long.md", "# Long\n\n" + "kiln " * 40 + "glaze " * 34 + "\n")
    assert mk.embed_pending() == {"embedded": 41, "passages": 41}
    assert ids(mk, "zorp")[0] == ids(mk, "blix")[0] == "Long.md"
    assert mk.embed_pending()["embedded"] == 0


def test_a_passage_that_never_passes_is_skipped_and_not_offered_by_each_search(mk, model):
    offered = []

    def choosy(texts):
        if any("Dump" in text for text in texts):
            offered.append(texts)
            raise ValueError("not that one")

    model.fault = choosy
    mk.note_write("A", "The kiln is hot.\n\nDump of the glaze.")
    with pytest.warns(MemKraftWarning, match="^The embedding model failed on a passage"):
        assert ids(mk, "zorp") == ["A.md"]
    offered.clear()
    assert ids(MemKraft(mk.base_dir, embed=model), "zorp") == ids(mk, "glaze")[:1] == ["A.md"]
    assert offered == []
    assert ids(mk, "Dump")[0] == "A.md"
    assert (ids(mk, "zorp"), ids(mk, "blix")) == (["A.md"], [])
    model.fault = None
    mk.note_append("A", "The shelf is clean.")
    assert ids(mk, "blix") == ["A.md"]


def test_a_long_query_is_shortened(mk, server):
    mk.note_write("A", "The kiln is hot.")
    server.limit = 120
    assert ids(MemKraft(mk.base_dir), "zorp " * 300) == ["A.md"]


def test_a_server_that_refuses_everything_blames_no_passage(mk, server, monkeypatch):
    monkeypatch.setenv("MEMKRAFT_EMBED_KEY", "made-up")
    mk = MemKraft(mk.base_dir)
    mk.embed_pending()
    mk.note_write("A", "The kiln is hot.")
    server.reply = (500, b'{"error": "out of memory for made-up"}')
    with pytest.raises(ExternalCommandError, match="out of memory") as raised:
        mk.embed_pending()
    with pytest.warns(MemKraftWarning, match="out of memory"):
        mk.search("kiln")
    assert "made-up" not in str(raised.value)


@pytest.mark.parametrize(("asker", "calls"), [("hook", 1), ("search", 2)])
def test_all_calls_to_a_slow_model_share_one_deadline(mk, model, monkeypatch, asker, calls):
    """Each call moves the clock on by an hour."""
    monkeypatch.setattr(vectors, "_SHARD_FILES", 1)
    kiln = keep(mk, "The kiln is hot.")
    mk.embed_pending()
    fill(mk, 12)
    mk.note_list()
    made, clock = [], time.monotonic
    model.fault = made.append
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600 * len(made))
    with pytest.warns(MemKraftWarning, match="by words"):
        assert kiln in (told(mk, "prompt", "p", prompt="Is the kiln hot?") if asker == "hook" else ids(mk, "zorp"))
    assert len(made) == calls


@pytest.mark.parametrize("damage", ["remove", "garble"])
def test_the_cache_can_be_lost(mk, model, damage):
    mk.note_write("A", "The kiln is hot.")
    mk.embed_pending()
    mk._space.index.close()
    stored = [path for path in (mk.base_dir / ".memkraft").rglob("*vector*") if path.is_file()]
    assert stored
    copy = shutil.copytree(mk.base_dir, mk.base_dir.with_name("copy"))
    for path in (copy / path.relative_to(mk.base_dir) for path in stored):
        path.unlink() if damage == "remove" else path.write_bytes(b"junk" * 2000)
    assert ids(MemKraft(copy, embed=model), "zorp") == ["A.md"]


def test_a_large_backlog_is_left_to_embed_pending_which_resumes(mk, model):
    fill(mk, 150)
    put(mk, "Kiln.md", "The kiln is hot.\n")
    with pytest.warns(MemKraftWarning, match="151 passages.*embed_pending") as warned:
        assert (ids(mk, "kiln"), ids(mk, "zorp")) == (["Kiln.md"], [])
    assert (len(warned), model.passages()) == (1, [])
    model.fault = lambda texts: down(texts) if len(model.texts) > 70 else None
    with pytest.raises(ExternalCommandError):
        mk.embed_pending()
    done, model.fault, steps = len(model.passages()), None, []
    again = MemKraft(mk.base_dir, embed=model)
    again._space.progress = lambda *step: steps.append(step)
    assert again.embed_pending() == {"embedded": 151 - done, "passages": 151}
    assert 70 < done == 151 - len(model.passages())
    assert ids(mk, "zorp")[0] == "Kiln.md"


def test_embedding_holds_no_lock(mk, model):
    mk.note_write("A", "The kiln is hot.")
    other, plain = mk.as_author("other"), MemKraft(mk.base_dir)
    with ThreadPoolExecutor(1) as pool:

        def use_the_folder(texts):
            pool.submit(other.note_append, "A", "- more").result(timeout=4)
            assert pool.submit(other.note_list).result(timeout=4)
            assert pool.submit(plain.search, "kiln").result(timeout=4)

        model.fault = use_the_folder
        assert ids(mk, "zorp") == ["A.md"]
        keep(mk, "The glaze is runny.")
        mk.embed_pending()


def test_a_batch_never_calls_the_model(mk, model):
    with mk.batch():
        keep(mk, "The kiln is hot.")
        mk.search("kiln")
        with pytest.raises(InvalidInputError, match="batch"):
            mk.embed_pending()
    assert model.texts == []


def test_filters_and_standing_apply_to_what_meaning_finds(mk):
    old = keep(mk, "The kiln is cold.")
    new = keep(mk, "The kiln is warm.", supersedes=old, tags="heat")
    foreign, guess = keep(mk, "The kiln is blue.", "q"), mk.memory_save("The kiln is huge.", scope="p")["id"]
    mk.memory_retract(keep(mk, "The kiln is gone."))
    assert set(ids(mk, "zorp")) == {new, foreign}
    assert ids(mk, "zorp", scope="p") == ids(mk, "zorp", tags="heat") == ids(mk, "zorp", folder="memories/p") == [new]
    assert ids(mk, "zorp", tier="core") == []
    assert set(ids(mk, "zorp", scope="p", include_tentative=True, include_superseded=True)) == {old, new, guess}
    reply = Toolbox(mk, read_scope="p").call("recall_memory", {"query": "zorp", "scope": "*"})["content"]
    assert new in reply and foreign not in reply


def test_a_narrow_filter_looks_past_nearer_passages(mk):
    for number in range(100):
        put(mk, f"n{number}.md", "---\nscope: q\n---\nThe kiln.\n")
    mine = keep(mk, "The kiln stands outside.")
    assert ids(mk, "zorp", scope="p") == [mine]


def test_decay_and_the_time_of_facts_apply(mk):
    first, second = keep(mk, "The kiln."), keep(mk, "The kiln stands outside.")
    assert ids(mk, "zorp") == [first, second]
    mk.decay_apply(first, decay_rate=0.9)
    assert ids(mk, "zorp") == [second, first]
    mk.fact_add("Bowl", "glaze", "shino", valid_from="2020")
    mk.fact_add("Bowl", "glaze", "tenmoku", valid_from="2024")
    assert ["tenmoku" in hit["snippet"] for hit in mk.search("blix")] == [True]
    assert ["shino" in hit["snippet"] for hit in mk.search("blix", as_of="2021")] == [True]


def test_tasks_and_conversations_are_found_by_meaning(mk):
    mk.task_start("t", "Mend the kiln")
    mk.episode_add("talk", [{"role": "user", "content": "The glaze is runny."}], scope="p")
    assert [hit["kind"] for query in ("zorp", "blix") for hit in mk.search(query)] == ["task", "episode"]


def test_nearest_and_the_prompt_hook_use_the_model(mk):
    kiln, _ = keep(mk, "The kiln is hot."), keep(mk, "The kiln is hot.", "q")
    keep(mk, "The glaze is runny.")
    assert kiln in told(mk, "prompt", "p", prompt="zorp")
    assert told(mk, "prompt", "p", prompt="tennis") == ""
    assert [near["id"] for near in mk.memory_save("Zorp off.", scope="p")["nearest"]] == [kiln]


def test_the_model_is_given_no_secret(mk, model):
    secret = "ghp_" + "a1B2" * 9
    keep(mk, f"The kiln takes {secret} as its key.")
    mk.search(f"why does {secret} fail")
    assert model.texts and secret not in "".join(model.texts)


FAULTS = {
    "down": down,
    "too few": lambda texts: [],
    "flat": lambda texts: [0.5] * len(texts),
    "empty": lambda texts: [[]] * len(texts),
    "words": lambda texts: [["a"]] * len(texts),
    "not finite": lambda texts: [[float("nan")] * 256] * len(texts),
    "another size": lambda texts: [[1.0] * (len(text) % 7 + 1) for text in texts],
}


@pytest.mark.parametrize("worked_before", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_model_warns_once_and_all_goes_on(mk, model, monkeypatch, fault, worked_before):
    monkeypatch.setattr(vectors, "PAUSE_SECONDS", 0)
    if worked_before:
        mk.embed_pending()
    model.fault = FAULTS[fault]
    with pytest.warns(MemKraftWarning, match="by words") as warned:
        kiln = keep(mk, "The kiln is hot.")
        assert ids(mk, "kiln") == ids(mk, "hot") == [kiln]
    assert len(warned) == 1
    with pytest.raises(ExternalCommandError):
        mk.embed_pending()
    model.fault = None
    assert ids(mk, "zorp") == [kiln]


def test_a_slow_model_is_not_waited_for_nor_asked_again_at_once(mk, model, monkeypatch):
    monkeypatch.setattr(vectors, "PATIENCE_SECONDS", 0.05)
    release, calls = threading.Event(), []
    model.fault = lambda texts: calls.append(release.wait(20))
    with pytest.warns(MemKraftWarning, match="took over"):
        kiln = keep(mk, "The kiln is hot.")
    assert ids(mk, "kiln") == [kiln]
    assert calls == []
    release.set()


def test_a_vector_of_zeros_or_huge_numbers_does_no_harm(mk, model):
    mk.note_write("A", "The kiln is hot.")
    mk.embed_pending()
    for number in (0.0, 1e200):
        model.fault = lambda texts: [[number] * 256] * len(texts)  # noqa: B023
        mk.note_append("A", f"The kiln reads {number}.")
        assert files(mk.search("kiln")) == ["A.md"]


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/embeddings"])
def test_the_server_gets_the_models_name_and_the_key(mk, server, monkeypatch, ending):
    monkeypatch.setenv("MEMKRAFT_EMBED_URL", server.url + ending)
    monkeypatch.setenv("MEMKRAFT_EMBED_KEY", "made-up")
    MemKraft(mk.base_dir).search("kiln")
    assert set(server.requests) == {("/v1/embeddings", "Bearer made-up", "small")}


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        ((404, b'{"error": {"message": "no such model"}}'), "404"),
        ((307, b""), "307"),
        ((200, b"<html>"), "/v1/embeddings"),
        ((200, b'{"embedding": [1, 2]}'), "embeddings"),
        ((200, b'{"data": []}'), "0 vectors"),
    ],
)
def test_a_server_that_answers_wrongly_is_named(mk, server, reply, says):
    mk.note_write("A", "The kiln is hot.")
    server.reply = reply
    with pytest.warns(MemKraftWarning, match=says):
        assert ids(MemKraft(mk.base_dir), "kiln") == ["A.md"]
    assert len(server.requests) == 1


@pytest.mark.slow
def test_the_commands_use_the_server(mk, server):
    fill(mk, 70)
    put(mk, "Kiln.md", "The kiln is hot.\n")
    assert "memkraft embed" in run_cli("search", "zorp", "--dir", mk.base_dir).stderr
    assert "71" in run_cli("embed", "--dir", mk.base_dir).stdout
    assert "meaning: " in run_cli("search", "zorp", "--explain", "--dir", mk.base_dir).stdout


def test_without_a_model_embed_pending_says_how_to_give_one(tmp_path):
    with pytest.raises(InvalidInputError, match="MEMKRAFT_EMBED_URL"):
        MemKraft(tmp_path).embed_pending()
    with pytest.raises(InvalidInputError, match="function"):
        MemKraft(tmp_path, embed="all-MiniLM-L6-v2")


def test_a_search_of_a_folder_that_is_not_there_creates_nothing(mk):
    assert mk.search("kiln") == []
    assert not mk.base_dir.exists()


@pytest.fixture
def slept(monkeypatch):
    """The waits for a busy server, on a clock that only they move. It starts at 2027-01-15T08:00:00Z."""
    waits = []
    clock = SimpleNamespace(
        time=lambda: 1_800_000_000 + sum(waits), sleep=lambda wait: waits.extend([wait] * bool(wait))
    )
    monkeypatch.setattr(web, "time", clock)
    monkeypatch.setattr(web, "_free_at", {})
    return waits


def test_embed_waits_as_long_as_a_busy_server_asks(mk, server, slept):
    mk.note_write("A", "The kiln is hot.")
    server.waits = ["20", "Fri, 15 Jan 2027 08:00:50 GMT"]
    assert MemKraft(mk.base_dir).embed_pending()["embedded"] == 1
    assert slept == [20, 30]


@pytest.mark.parametrize(("waits", "requests"), [(["3600"], 1), (["soon"], 1), (["1"] * 99, 5)])
def test_embed_gives_up_on_a_server_that_stays_busy(mk, server, slept, waits, requests):
    mk.note_write("A", "The kiln is hot.")
    server.waits = waits
    with pytest.raises(ExternalCommandError, match="429"):
        MemKraft(mk.base_dir).embed_pending()
    assert len(server.requests) == requests


def test_a_search_neither_waits_long_nor_asks_again_too_soon(mk, server, slept):
    mk.note_write("A", "The kiln is hot.")
    server.waits = ["60"]
    for _ in range(2):
        with pytest.warns(MemKraftWarning, match="by words"):
            assert ids(MemKraft(mk.base_dir), "kiln") == ["A.md"]
    assert (slept, len(server.requests)) == ([], 1)


def test_a_model_takes_no_talk_out_of_a_block_that_has_room(mk):
    said = [
        "The kiln needs a new shelf.",
        *(f"We have {count} jars and {count + 1} lids left." for count in range(2, 9)),
    ]
    for text in said:
        mk.channel_record("studio", "mina", text)
    mk.embed_pending()
    for memory in (MemKraft(mk.base_dir), mk):
        block = memory.agent_inject("potter", "studio", query="The kiln needs which new shelf?", speaker="theo")
        assert [text for text in said if text not in block] == []
