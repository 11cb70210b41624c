import os
import time

import pytest
from support import files, put, snapshot

from memkraft import InvalidInputError, MemKraft, NotFoundError


def ids(entries):
    return [entry["id"].removesuffix(".md") for entry in entries]


def aged(mk, path, days, text="walrus"):
    when = time.time() - days * 86400
    os.utime(put(mk, path, text), (when, when))


def test_tiers_move_one_step_and_stop_at_the_ends(mk):
    put(mk, "a.md", "---\nTier: Archival\n---\n")
    assert [mk.tier_promote("a")["tier"] for _ in range(3)] == ["recall", "core", "core"]
    assert [mk.tier_demote("a")["tier"] for _ in range(3)] == ["recall", "archival", "archival"]
    assert mk.tier_of(mk.tier_list(tier="archival")[0]["path"]) == "archival"
    with pytest.raises(ValueError, match=r"'hot'.*core, recall, archival"):
        mk.tier_set("a", tier="hot")
    with pytest.raises(FileNotFoundError):
        mk.tier_touch("missing")


def test_the_working_set_is_all_of_core_then_the_last_used(mk):
    for days, name in enumerate(["new", "r1", "r2", "r3"]):
        aged(mk, f"{name}.md", days)
    for name, tier in (("c2", "core"), ("c1", "core"), ("cold", "archival")):
        aged(mk, f"{name}.md", 9, f"---\ntier: {tier}\n---\n")
    mk.agent_save("a", {"k": 1})
    before = snapshot(mk.base_dir)
    mk.tier_touch("r2")
    mk.memory_get("cold")
    mk.note_read("r3")
    other = MemKraft(mk.base_dir)
    assert ids(other.working_set(limit=5)) == ["c1", "c2", "r3", "r2", "new"]
    assert (ids(other.working_set(limit=1)), other.working_set(limit=0)) == (["c1", "c2"], [])
    assert ids(other.tier_list()) == ["c1", "c2", "r3", "r2", "new", "r1", "cold"]
    assert other.tier_touch("r2")["access_count"] == 2
    assert snapshot(mk.base_dir) == before
    with pytest.raises(ValueError, match="-1"):
        mk.working_set(limit=-1)


def test_the_access_log_is_compacted_without_losing_counts(mk, monkeypatch):
    monkeypatch.setattr("memkraft.store.access._SLACK_BYTES", 400)
    put(mk, "a.md", "x")
    other = MemKraft(mk.base_dir)
    assert [(mk, other)[n % 2].tier_touch("a")["access_count"] for n in range(60)] == list(range(1, 61))
    assert (mk.base_dir / ".memkraft/local/access.jsonl").stat().st_size < 500


def test_decay_lowers_the_rank_and_restore_gives_the_same_scores(mk):
    for name in "xy":
        put(mk, f"{name}.md", "the kiln needs new bricks")
    before, scores = snapshot(mk.base_dir), mk.search("kiln bricks")
    assert (files(scores), scores[0]["score"]) == (["x.md", "y.md"], scores[1]["score"])
    mk.decay_apply("x")
    entry = mk.decay_apply("x", decay_rate=0.2)
    assert (entry["decay_weight"], entry["decay_count"]) == (0.4, 2)
    assert mk.decay_list() == [entry] and mk.decay_list(below_threshold=0.4) == []
    first, second = mk.search("kiln bricks")
    assert (second["file"], second["score"]) == ("x.md", pytest.approx(first["score"] * 0.4, abs=1e-5))
    assert snapshot(mk.base_dir)["x.md"] == before["x.md"]
    mk.decay_restore("x")
    assert mk.search("kiln bricks") == scores


def test_decay_run_spares_core_and_what_was_used(mk):
    for name in ("old", "used"):
        aged(mk, f"{name}.md", 100)
    aged(mk, "new.md", 1)
    aged(mk, "core.md", 100, "---\ntier: core\n---\n")
    mk.tier_touch("used")
    planned = mk.decay_run(criteria={"older_than_days": 30}, dry_run=True)
    assert (ids(planned), mk.decay_list()) == (["old"], [])
    assert mk.decay_run(criteria={"older_than_days": 30}) == planned == mk.decay_list()
    assert ids(mk.decay_run(criteria={"weight_gt": 0.5, "access_count_lt": 1})) == ["new"]
    for bad in ({"criteria": {"older_than": 3}}, {"criteria": {"weight_gt": "x"}}, {"decay_rate": 1}):
        with pytest.raises(InvalidInputError):
            mk.decay_run(**bad)


def test_a_tombstone_leaves_everything_and_returns_byte_for_byte(mk):
    content = "\ufeff---\r\ntier: core\r\n---\r\nwalrus [[b]]".encode()
    file = put(mk, "deep/a.md", content)
    put(mk, "b.md", "walrus too")
    scores = [hit["score"] for hit in mk.search("walrus")]
    assert mk.decay_tombstone("a")["tombstoned_at"]
    assert (files(mk.search("walrus")), mk.link_backlinks("b"), ids(mk.working_set())) == (["b.md"], [], ["b"])
    assert mk.decay_is_tombstoned("a") and mk.decay_is_tombstoned(file) and not mk.decay_is_tombstoned("b")
    assert (mk.decay_list(), ids(mk.decay_list(include_tombstoned=True))) == ([], ["deep/a"])
    with pytest.raises(NotFoundError, match="tombstoned"):
        mk.note_read("a")
    put(mk, "a.md", "a live namesake")
    assert mk.decay_restore("a")["path"] == str(file)
    assert file.read_bytes() == content
    (mk.base_dir / "a.md").unlink()
    assert [hit["score"] for hit in mk.search("walrus")] == scores


def test_restore_never_overwrites_and_no_tombstone_replaces_another(mk):
    for text in ("first", "second"):
        mk.note_write("a", text)
        mk.decay_tombstone("a")
    mk.note_write("a", "third")
    with pytest.raises(InvalidInputError, match="rename"):
        mk.decay_restore("a")
    for name in ("b", "c"):
        mk.note_rename("a", name)
        mk.decay_restore("a")
    assert [mk.note_read(name)["body"] for name in "abc"] == ["first\n", "third\n", "second\n"]


def test_a_facts_id_acts_on_that_fact_alone(mk):
    mk.fact_add("E", "pet", "walrus", valid_from="2020")
    mk.fact_add("E", "toy", "walrus")
    mk.fact_add("E", "pet", "seal", valid_from="2090")
    history = mk.fact_history("E")
    pet, toy = (hit["id"] for hit in mk.search("walrus"))
    mk.decay_apply(pet)
    assert [hit["id"] for hit in mk.search("walrus")] == [toy, pet]
    assert "walrus" in mk.memory_get(pet)["text"] and mk.tier_of(pet) == "recall"
    mk.decay_tombstone(pet)
    assert mk.decay_is_tombstoned(pet) and [hit["id"] for hit in mk.search("walrus")] == [toy]
    mk.decay_restore(pet)
    assert (mk.fact_history("E"), mk.decay_list()) == (history, [])
    with pytest.raises(NotFoundError):
        mk.decay_tombstone("facts/e.md#00000000")


def test_a_new_note_does_not_inherit_a_deleted_ones_weight(mk):
    file = put(mk, "a.md", "old")
    mk.decay_apply("a")
    file.unlink()
    mk.note_write("a", "new")
    assert mk.decay_list() == []
