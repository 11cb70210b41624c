"""`with memory.batch():` is one transaction, and no reader waits for it."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from support import files, put, snapshot

from memkraft import MemKraft
from memkraft.core import transaction
from memkraft.errors import InvalidInputError, MemKraftError, MemKraftWarning, NotFoundError, StorageError
from memkraft.mcp import Toolbox


class Abandoned(Exception):
    pass


@pytest.fixture
def filled(mk):
    mk.note_write("Kiln", "Fire slowly. See [[Glaze]].")
    mk.note_write("Glaze", "Dip twice.")
    mk.fact_add("Kiln", "fuel", "gas")
    mk.task_start("fire", "Fire the bowls", agent="potter")
    return mk


def write_one_of_each(mk):
    mk.note_write("Clay", "Wedge it first.")
    mk.note_append("Kiln", "Cool overnight.")
    mk.note_edit("Kiln", "slowly", "gently")
    mk.note_rename("Glaze", "Shino")
    mk.fact_add("Kiln", "fuel", "wood")
    mk.memory_save("Bowls crack above cone ten.", scope="pottery", evidence="Saw it.")
    mk.tier_set("Clay", tier="core")
    mk.decay_apply("Kiln")
    mk.task_update("fire", "blocked", "No wood")
    mk.agent_handoff("potter", "apprentice", "fire", "Fetch wood")
    mk.channel_save("studio", {"topic": "firing"})
    mk.episode_add("talk", [{"role": "user", "content": "Is the kiln hot?"}], scope="pottery")
    mk.decay_tombstone("Shino")


def test_every_kind_of_write_lands_at_the_end_and_not_before(filled):
    before = snapshot(filled.base_dir)
    with filled.batch():
        write_one_of_each(filled)
        assert snapshot(filled.base_dir) == before
    fresh = MemKraft(filled.base_dir)
    assert fresh.note_read("Kiln")["body"] == "Fire gently. See [[Shino]].\n\nCool overnight.\n"
    assert fresh.fact_at("Kiln", "fuel")["value"] == "wood"
    assert fresh.task_chain("fire") == ["potter", "apprentice"]
    assert fresh.decay_is_tombstoned("Shino")
    assert files(filled.search("wedge")) == ["Clay.md"]


@pytest.mark.parametrize("error", [Abandoned, KeyboardInterrupt])
def test_an_exception_undoes_every_kind_of_write(filled, error):
    before = snapshot(filled.base_dir)
    with pytest.raises(error), filled.batch():
        write_one_of_each(filled)
        raise error
    assert snapshot(filled.base_dir) == before
    assert filled.fact_at("Kiln", "fuel")["value"] == "gas"
    assert filled.memory_list()["total"] == 0
    assert filled.decay_list() == []
    assert filled.note_write("Clay", "Again.")["created"]


def test_calls_by_name_or_id_see_earlier_writes(filled):
    with filled.batch():
        filled.note_write("people/Lee", "Throws bowls.", aliases=["The Potter"])
        assert filled.note_read("the potter")["body"] == "Throws bowls.\n"
        filled.fact_add("Wheel", "speed", "slow")
        assert filled.fact_at("wheel", "speed")["value"] == "slow"
        filled.task_start("trim", "Trim the feet")
        assert filled.task_complete("trim", "Done")["status"] == "completed"
        filled.agent_save("potter", {"focus": "feet"})
        assert filled.agent_load("potter")["focus"] == "feet"
        filled.decay_tombstone("Glaze")
        with pytest.raises(NotFoundError):
            filled.note_read("Glaze")
        filled.decay_restore("Glaze")
        assert filled.note_read("Glaze")["body"] == "Dip twice.\n"


def test_a_memory_can_be_repeated_confirmed_and_superseded_in_its_own_batch(mk):
    with mk.batch():
        old = mk.memory_save("Fire on Mondays.", scope="p")["id"]
        assert not mk.memory_save("Fire on Mondays.", scope="p")["created"]
        mk.memory_confirm(old, evidence="The rota.")
        new = mk.memory_save("Fire on Fridays.", scope="p", evidence="The new rota.", supersedes=old)["id"]
        assert mk.memory_get(old)["superseded_by"] == new
    assert [hit["id"] for hit in mk.search("fire")] == [new]


def test_a_rename_mends_links_that_the_same_batch_wrote(filled):
    with filled.batch():
        filled.note_write("Recipes", "Start with [[Glaze]].")
        filled.note_rename("Glaze", "Shino")
    assert filled.note_read("Recipes")["body"] == "Start with [[Shino]].\n"


def test_a_refused_call_leaves_the_rest_of_the_batch(filled):
    with filled.batch():
        filled.note_write("Clay", "First.")
        with pytest.raises(MemKraftError):
            filled.note_write("clay", "Second.")
        with pytest.raises(NotFoundError):
            filled.memory_save("Replaces nothing.", scope="p", supersedes="m-0000000000")
        filled.note_append("Clay", "Third.")
    assert filled.note_read("Clay")["body"] == "First.\n\nThird.\n"
    assert filled.memory_list()["total"] == 0


def test_an_inner_batch_is_undone_alone(mk):
    with mk.batch():
        mk.note_write("Outer", "One.")
        with pytest.raises(Abandoned), mk.batch():
            mk.note_append("Outer", "Two.")
            mk.note_write("Inner", "Gone.")
            assert mk.note_read("Inner")["body"] == "Gone.\n"
            raise Abandoned
        with pytest.raises(NotFoundError):
            mk.note_read("Inner")
    assert [note["file"] for note in mk.note_list()] == ["Outer.md"]
    assert mk.note_read("Outer")["body"] == "One.\n"


def test_other_authors_and_tools_of_the_same_instance_join_the_batch(mk):
    with pytest.raises(Abandoned), mk.batch():
        mk.as_author("lee").note_write("Clay", "Wedge it.")
        assert not Toolbox(mk).call("save_memory", {"text": "Bowls crack.", "scope": "p"})["is_error"]
        raise Abandoned
    assert mk.note_list() == []


@pytest.mark.parametrize("path", ["Kiln.md", "Clay.md"])
def test_an_editor_that_gets_in_between_fails_the_whole_batch(filled, path):
    before = snapshot(filled.base_dir)
    with pytest.raises(StorageError, match="Nothing was written"), filled.batch():
        filled.note_append("Kiln", "Cool overnight.")
        filled.note_write("Clay", "Wedge it.")
        put(filled, path, "Typed by hand.\n")
    assert snapshot(filled.base_dir) == before | {path: b"Typed by hand.\n"}


def test_an_editor_may_change_other_files(filled):
    with filled.batch():
        filled.note_write("Clay", "Wedge it.")
        put(filled, "Glaze.md", "Dip once.\n")
    assert filled.note_read("Clay")["body"] == "Wedge it.\n"
    assert filled.note_read("Glaze")["body"] == "Dip once.\n"


def test_warnings_wait_for_the_commit(mk, recwarn):
    with pytest.warns(MemKraftWarning, match="Redacted"), mk.batch():
        mk.task_start("t", "Use ghp_" + "a1B2" * 9)
    with pytest.raises(Abandoned), mk.batch():
        mk.task_start("u", "Use ghp_" + "a1B2" * 9)
        raise Abandoned
    assert not recwarn


READS = {
    "note_read": lambda mk: mk.note_read("Kiln"),
    "memory_get": lambda mk: mk.memory_get("Kiln")["text"],
    "memory_list": lambda mk: mk.memory_list(),
    "agent_inject": lambda mk: mk.agent_inject("potter", task_id="fire"),
    "project_brief": lambda mk: mk.project_brief("pottery"),
    "recall": lambda mk: files(mk.memory_recall("wedge kiln", scope="*")["results"]),
    "facts": lambda mk: mk.fact_list("Kiln"),
    "brief": lambda mk: mk.brief("Kiln"),
    "tasks": lambda mk: mk.task_list(),
}


@pytest.mark.parametrize("shared", [True, False], ids=["same instance", "another instance"])
def test_readers_neither_wait_for_a_batch_nor_see_it(filled, shared):
    reader = filled if shared else MemKraft(filled.base_dir)
    before = {name: read(reader) for name, read in READS.items()}
    with ThreadPoolExecutor(1) as pool, filled.batch():
        write_one_of_each(filled)
        during = {name: pool.submit(read, reader).result(timeout=20) for name, read in READS.items()}
    assert during == before


def test_another_threads_write_waits_and_is_no_part_of_the_batch(filled):
    started = threading.Event()

    def append():
        started.set()
        filled.note_append("Kiln", "From the thread.")

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(Abandoned), filled.batch():
            filled.note_append("Kiln", "From the batch.")
            waiting = pool.submit(append)
            started.wait()
            raise Abandoned
        waiting.result(timeout=20)
    assert filled.note_read("Kiln")["body"] == "Fire slowly. See [[Glaze]].\n\nFrom the thread.\n"


def test_search_inside_a_batch_sees_the_folder_as_it_was(filled):
    with filled.batch():
        filled.note_write("Clay", "Wedge it.")
        filled.note_edit("Glaze", "Dip twice.", "Brush it on.")
        assert filled.search("wedge") == []
        assert [hit["snippet"] for hit in filled.search("dip")] == ["Dip twice."]


def test_sync_is_refused_inside_a_batch(filled):
    with pytest.raises(InvalidInputError, match="batch"), filled.batch():
        filled.sync()


@pytest.mark.parametrize("in_own_batch", [False, True])
def test_another_tasks_write_is_refused_while_a_batch_awaits(mk, in_own_batch):
    async def other():
        with pytest.raises(StorageError) as refusal, mk.batch() if in_own_batch else nullcontext():
            mk.note_write("Theirs", "Must not share the batch's fate.")
        return refusal.value.code

    async def main():
        task = asyncio.create_task(other())
        with mk.batch():
            code = await task
            mk.note_write("Ours", "Kept.")
        return code

    assert asyncio.run(main()) == "busy"
    assert [note["file"] for note in mk.note_list()] == ["Ours.md"]


def test_a_hurried_write_says_how_long_it_really_waited(filled):
    def write():
        with filled._space.hurried(1) as space:
            transaction.run(space, lambda tx: None)

    with ThreadPoolExecutor(1) as pool, filled.batch():
        error = pool.submit(write).exception()
    assert error.code == "busy" and "0.05 s" in str(error)
