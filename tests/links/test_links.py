import pytest
from support import put, snapshot

from memkraft import DamagedFileError, InvalidInputError, MemKraftWarning


@pytest.mark.parametrize(
    "text",
    ["[[b]]", "[[B|label]]", "[[b#h]]", "[[b#^block]]", "![[b]]", "[[dir/b]]", "[[b.md]]", "[[ b ]]", "[[Bee]]",
     "| [[b\\|label]] |",
     '---\nup: "[[b]]"\n---\n', "[[./dir/b]]", "`x` [[b]] `y`", "a ` b\n\n[[b]] ` c", "```\n```\n[[b]]"],
)  # fmt: skip
def test_ways_to_link(mk, text):
    put(mk, "dir/b.md", "---\naliases: Bee\n---\n")
    put(mk, "a.md", text)
    assert mk.link_backlinks("b") == mk.link_backlinks("bee") == ["a.md"]
    assert mk.link_orphans() == []


@pytest.mark.parametrize(
    "text",
    ["`[[Ghost]]`", "``a ` [[Ghost]]``", "```\n[[Ghost]]\n```", "~~~py\n[[Ghost]]", "````\n```\n[[Ghost]]\n````",
     "- ```\n  [[Ghost]]\n  ```", "> ```\n> [[Ghost]]\n> ```", "\\[[Ghost]]", "[[#own heading]]", "![[photo.png]]"],
)  # fmt: skip
def test_what_is_no_link(mk, text):
    put(mk, "a.md", text)
    assert mk.link_forward("a.md") == mk.link_orphans() == mk.link_backlinks("Ghost") == []


def test_links_are_never_stale(mk):
    file = put(mk, "a.md", "[[b#h]] [[Later]]")
    assert (mk.link_forward("a"), mk.link_orphans()) == (["Later", "b"], ["Later", "b"])
    mk.note_write("c", "x", aliases=["later"])
    mk.fact_add("b", "boss", "[[c]]")
    assert (mk.link_backlinks("c"), mk.link_orphans()) == (["a.md", "facts/b.md"], [])
    assert mk.link_scan() == {"files_scanned": 2, "entities_linked": 3}
    file.unlink()
    assert mk.link_backlinks("c") == ["facts/b.md"]


def test_an_ambiguous_link_leads_to_the_nearest_note(mk):
    for path in ("x/index.md", "y/index.md", "y/page.md"):
        put(mk, path, "[[index]]" if "page" in path else "")
    assert (mk.link_backlinks("x/index"), mk.link_backlinks("y/index")) == ([], ["y/page.md"])


def test_the_graph_goes_both_ways_and_to_what_is_named_alongside(mk):
    for name, text in {"hub": "[[out]]", "in": "[[Hub]] [[Beside]]", "out": "[[far]]", "alone": "[[x]]"}.items():
        put(mk, f"{name}.md", text)
    graph = mk.link_graph("hub")
    assert graph["nodes"] == ["Beside", "hub", "in", "out"]
    assert graph["edges"] == [("hub.md", "out"), ("in.md", "Beside"), ("in.md", "hub")]
    assert graph["files"]["Beside"] is None
    assert "far" in mk.link_graph("hub", hops=2)["nodes"]
    with pytest.raises(ValueError, match="hops"):
        mk.link_graph("hub", hops=0)


def test_rename_rewrites_links_and_nothing_else(mk):
    put(mk, "d/old.md", "---\naliases: [nick]\n---\n# Old\n[[old#top]] [[./peer]]\n")
    put(mk, "d/peer.md", "")
    source = '---\r\nup: "[[Old]]"\r\n---\r\n[[old|x]] ![[d/old#^b]] [[old.md]] [[nick]] `[[old]]` [[older]] old\r\n'
    file = put(mk, "a.md", source.encode("utf-16"))
    mk.decay_apply("old")
    mk.tier_touch("old")
    assert mk.note_rename("old", "e/New name")["rewritten"] == ["a.md", "e/New name.md"]
    wanted = '---\r\nup: "[[New name]]"\r\n---\r\n[[New name|x]] ![[e/New name#^b]] '
    wanted += "[[New name.md]] [[nick]] `[[old]]` [[older]] old\r\n"
    assert file.read_bytes() == wanted.encode("utf-16")
    assert mk.link_forward("New name") == ["New name", "d/peer"]
    assert [(item["id"], item["decay_weight"]) for item in mk.decay_list()] == [("e/New name.md", 0.5)]
    assert mk.tier_touch("New name")["access_count"] == 2


def test_rename_keeps_append_only_files_pointing_at_the_note(mk):
    mk.note_write("Acme", "x")
    mk.fact_add("Kim", "employer", "[[Acme]]")
    mk.fact_add("Acme", "city", "Seoul")
    facts = snapshot(mk.base_dir / "facts")
    mk.note_rename("Acme", "C#")
    assert snapshot(mk.base_dir / "facts") == facts
    assert mk.link_backlinks("C#") == ["facts/kim.md"]
    assert "Seoul" in mk.brief("C#")


def test_a_rename_that_cannot_be_whole_changes_nothing(mk):
    for name in ("old", "taken"):
        mk.note_write(name, "x")
    put(mk, "a.md", "[[old]]")
    put(mk, "z.md", "<<<<<<< a\n[[old]]\n=======\n>>>>>>> b\n")
    before = snapshot(mk.base_dir)
    with pytest.raises(DamagedFileError, match=r"z\.md:1"), pytest.warns(UserWarning):
        mk.note_rename("old", "new")
    with pytest.raises(InvalidInputError, match="exists"):
        mk.note_rename("old", "Taken")
    assert snapshot(mk.base_dir) == before


def test_a_fence_ends_with_its_quotation(mk):
    put(mk, "a.md", "> ```py\n> [[code]]\n\nSee [[b]]")
    assert mk.link_forward("a") == ["b"]


@pytest.mark.parametrize("name", ["Bob's plan", "report.pdf"])
def test_rename_to_an_awkward_name_keeps_every_link(mk, name):
    mk.note_write("Old", "x")
    put(mk, "a.md", "---\nrel: '[[Old]]'\n---\n")
    put(mk, "b.md", "[[Old]]")
    path = mk.note_rename("Old", name)["file"]
    assert mk.link_backlinks(path) == ["a.md", "b.md"] and mk.note_read("a")["properties"]["rel"].startswith("[[")


def test_a_graph_that_is_asked_for_again_sees_every_change(mk):
    put(mk, "a.md", "[[b]] [[c]]")
    assert mk.link_graph("a")["files"] == {"a": "a.md", "b": None, "c": None}
    put(mk, "b.md", "café".encode("latin-1"))
    with pytest.warns(MemKraftWarning):
        assert mk.link_graph("a")["files"] == {"a": "a.md", "b": "b.md", "c": None}
    (mk.base_dir / "b.md").unlink()
    put(mk, "d.md", "---\nscope: other\n---\n[[a]]")
    assert mk.link_graph("a")["files"] == {"a": "a.md", "b": None, "c": None, "d": "d.md"}
    assert mk.within("mine").link_graph("a")["nodes"] == ["a", "b", "c"]
    with mk.batch():
        mk.note_write("e", "[[a]]")
        assert "e" in mk.within("mine").link_graph("a")["nodes"]
