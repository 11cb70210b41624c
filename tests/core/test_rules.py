"""Names, lists, rights and errors follow one rule in the library, the tools and the commands."""

import json

import pytest
from support import files, put, run_cli, snapshot

from memkraft.errors import MemKraftError
from memkraft.mcp import Toolbox


def example_in(reply):
    name, _, arguments = reply["content"].rpartition("Example: ")[2].partition(" ")
    return name, json.loads(arguments)


@pytest.mark.parametrize("rights", [{}, {"read_scope": "p", "write_scope": "p"}], ids=["free", "confined"])
@pytest.mark.parametrize("name", ["Runbook", "runbook"])
def test_retracting_a_name_twice_does_not_reach_its_namesake(mk, rights, name):
    mk.note_write("Runbook", "Top.", scope="p")
    mk.note_write("ops/Runbook", "Nested.", scope="p")
    box, call = Toolbox(mk, **rights), {"id": name, "action": "retract"}
    assert [box.call("update_memory", call)["is_error"] for _ in range(2)] == [False, True]
    assert [note["file"] for note in mk.note_list()] == ["ops/Runbook.md"]
    assert not box.call("update_memory", call | {"action": "restore"})["is_error"]
    assert len(mk.note_list()) == 2


@pytest.mark.parametrize("saved", ["a,b", "a, b", ["a", "b"], "#a,#B"])
def test_every_way_to_write_a_list_finds_every_other(mk, saved):
    memory = mk.memory_save("Kiln notes.", scope="p", tags=saved, evidence="Seen.")["id"]
    mk.note_write("N", "Kiln rules.", tags=saved)
    mk.memory_save("Kiln gossip.", scope="p", tags="a", evidence="Seen.")
    for asked in ("a,b", "b, a", ["a", "b"], ("A", "#b")):
        assert {hit["id"] for hit in mk.memory_recall("kiln", scope="p", tags=asked)["results"]} == {memory, "N.md"}
        assert len(mk.search("kiln", tags=asked)) == len(mk.note_list(tags=asked)) == 2
        assert [record["id"] for record in mk.memory_list(tags=asked)["results"]] == [memory]


def test_scopes_tiers_kinds_and_ids_are_lists_too(mk):
    ids = [mk.memory_save(f"Kiln {name}.", scope=name, kind=name, evidence="Seen.")["id"] for name in "abc"]
    assert {hit["id"] for hit in mk.search("kiln", scope=["a", "b"])} == set(ids[:2])
    assert mk.memory_list(kind="a, c")["total"] == 2
    assert len(mk.search("kiln", tier="core,recall")) == 3


@pytest.mark.parametrize("folder", ["people", "PEOPLE/", "./people", "people/équipe", "People/E\u0301QUIPE"])
def test_a_folder_matches_as_names_do(mk, folder):
    put(mk, "People/Équipe/Lee.md", "Throws bowls.")
    put(mk, "Peoples.md", "Throws plates.")
    assert files(mk.search("throws", folder=folder)) == ["People/Équipe/Lee.md"]
    assert [note["file"] for note in mk.note_list(folder=folder)] == ["People/Équipe/Lee.md"]


@pytest.mark.parametrize(
    "read",
    [
        lambda mk: mk.brief("kiln"),
        lambda mk: mk.note_read("Kiln#Firing"),
        lambda mk: mk.memory_get("Kiln"),
        lambda mk: mk.memory_recall("slowly", scope="*"),
    ],
    ids=["brief", "section", "get", "recall"],
)
def test_reading_a_note_counts_as_an_access(mk, read):
    mk.note_write("Kiln", "# Firing\n\nSlowly.")
    mk.note_write("Unread", "Nothing.")
    read(mk)
    assert [entry["id"] for entry in mk.decay_run(criteria={"access_count_lt": 1}, dry_run=True)] == ["Unread.md"]


@pytest.mark.parametrize("wrong", [{"valid_to": "next tuesday"}, {"valid_to": "2025-13-45"}, {"recorded_at": "soon"}])
def test_a_bad_time_for_ending_a_fact_is_named_and_the_example_ends_it(mk, wrong):
    mk.fact_add("Kiln", "fuel", "gas")
    box = Toolbox(mk)
    reply = box.call("add_fact", {"entity": "Kiln", "key": "fuel", "value": "gas", "end": True, **wrong})
    assert reply["is_error"] and f"{next(iter(wrong))} " in reply["content"] and "invalid_at" not in reply["content"]
    assert not box.call(*example_in(reply))["is_error"]
    assert mk.fact_at("Kiln", "fuel") is None
    assert len(mk.fact_history("Kiln")) == 1


@pytest.mark.parametrize("key", ["name", "body", "self"])
def test_a_property_may_have_an_arguments_name(mk, key):
    mk.note_write("P", "x", **{key: "Y"})
    assert mk.note_read("P")["properties"][key] == "Y"
    assert mk.note_read("P")["body"] == "x\n"


def test_a_property_that_cannot_be_written_is_our_own_error(mk):
    mk.init()
    before = snapshot(mk.base_dir)
    with pytest.raises(MemKraftError):
        mk.note_write("P", "x", name=object())
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize("flags", [[], ["--scope", "blog"], ["--scope", "*"]])
@pytest.mark.slow
def test_a_hook_shows_only_what_it_may_read(mk, flags):
    mk.memory_save("Invoices go out monthly.", scope="billing", evidence="Seen.")
    mk.memory_save("The zebra is secret.", scope="blog", evidence="Seen.")
    mk.task_start("t", "Feed the zebra", scope="blog", agent="claude-code")
    words = ["hook", "session-start", "--dir", mk.base_dir, "--read-scope", "billing", *flags]
    done = run_cli(*words, stdin='{"cwd": "/src/blog"}')
    assert "zebra" not in done.stdout + done.stderr
    assert ("Invoices" in done.stdout) == ("blog" not in flags)
