"""Folders as people keep them: markdown links, editors' conventions, and what is typed by hand."""

import json
import os
import random
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from support import put

from memkraft import MemKraftWarning
from memkraft.markdown import frontmatter, scanner
from memkraft.transfer import web_page


def text_of(mk, path):
    return (mk.base_dir / path).read_bytes().decode()


def findings(mk):
    return [(item["file"], item["line"], item["message"]) for item in mk.doctor()["findings"]]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[log](Kiln%20Log.md)", "[log](../old/Firing%20%282%29.md)"),
        ('[log](<./Kiln Log.md#cones> "Title")', '[log](<../old/Firing (2).md#cones> "Title")'),
        ("[a][l]\r\n\r\n[l]: ../pots/Kiln%20Log.md\r\n", "[a][l]\r\n\r\n[l]: ../old/Firing%20%282%29.md\r\n"),
        ("[log](/pots/Kiln%20Log)", "[log](/old/Firing%20%282%29)"),
        ("[![a](a.png)](pots/Kiln%20Log.md)", "[![a](a.png)](old/Firing%20%282%29.md)"),
    ],
)
def test_a_markdown_link_is_a_backlink_and_a_rename_mends_it(mk, before, after):
    put(mk, "pots/Kiln Log.md", "Cone 6")
    put(mk, "pots/Index.md", before)
    assert mk.link_backlinks("Kiln Log") == ["pots/Index.md"]
    assert mk.link_graph("Index")["edges"] == [("pots/Index.md", "pots/Kiln Log")]
    assert mk.note_rename("Kiln Log", "old/Firing (2)")["rewritten"] == ["pots/Index.md"]
    assert text_of(mk, "pots/Index.md") == after
    assert (mk.link_backlinks("Firing (2)"), findings(mk)) == (["pots/Index.md"], [])


def test_a_moved_note_keeps_its_own_links_and_images(mk):
    put(mk, "a/Glaze.md", "[k](Kiln.md) ![p](img/pot.png) [w](http://x.test/Kiln.md) [me](Glaze.md#top) `[c](Kiln.md)`")
    put(mk, "a/Kiln.md", "x")
    put(mk, "a/img/pot.png", "x")
    mk.note_rename("Glaze", "b/c/Shino")
    assert text_of(mk, "b/c/Shino.md") == (
        "[k](../../a/Kiln.md) ![p](../../a/img/pot.png) [w](http://x.test/Kiln.md) [me](Shino.md#top) `[c](Kiln.md)`"
    )


def test_doctor_names_a_broken_markdown_link_and_orphans_do_not(mk):
    put(mk, "a.md", "# Gone\n\n[x](Gone.md) [route](/pricing) [mail](mailto:a@example.com)")
    assert findings(mk) == [("a.md", 3, "the link to Gone.md finds no file; mend its path")]
    assert mk.link_orphans() == []


HIDING = [
    "Run:\n\n    {}\n", "\t{}", "- item\n\n      {}", "> quote\n>\n>     {}", "# H\n    {}", "<!-- {} -->",
    "%%\n{}\n%%", "$$\n{}\n$$", "so $x {} y$ holds", "<code> {}</code>", "<pre>\n{}\n</pre>",
    "#+BEGIN_SRC sh\n{}\n#+END_SRC",
]  # fmt: skip
SHOWING = [
    "- item\n\n    {}", "- a\n\t- b\n\t\t- {}", "text\n    {}", "1. step\n\n    {}", "[^1]: note\n\n    {}",
    "costs $5 {} and $6", "100%% {}", "<!-- {}", "## Heading\n\t- {}", "`<!--` {} `-->`",
]  # fmt: skip


@pytest.mark.parametrize("form", HIDING + SHOWING)
def test_code_comments_and_maths_hold_no_links_or_tags(form):
    text = form.format("[[bin]] [b](bin.md) #tag x")
    found = len(scanner.links(text)), len(scanner.file_links(text)), len(scanner.hashtags(text))
    assert found == ((1, 1, 1) if form in SHOWING else (0, 0, 0))


@pytest.mark.parametrize("form", ["```\n{}\n```", "%%\n{}\n%%", "Example:\n\n    {}", "$$\n{}\n$$", "<!--\n{}\n-->"])
@pytest.mark.parametrize("line", ["- fuel: wood", "- fuel: wood <!-- valid:[2021..) recorded:2021-01-01 -->"])
def test_code_and_comments_hold_no_facts(mk, form, line):
    put(mk, "facts/kiln.md", f"- fuel: gas <!-- valid:[2020..) recorded:2020-01-01 -->\n\n{form.format(line)}\n")
    assert mk.fact_at("kiln", "fuel")["value"] == "gas"


def test_marks_in_values_hide_no_facts(mk):
    for key, value in enumerate(["$$", "%% a", "plain", "$$ %%"]):
        mk.fact_add("menu", str(key), value)
    assert len(mk.fact_history("menu")) == 4


def test_markdown_links_agree_with_markdown_it():
    parser = pytest.importorskip("markdown_it").MarkdownIt()
    forms = [
        "{}",
        "    {}",
        "- {}",
        "  - {}",
        "1. {}",
        "> {}",
        "`{}`",
        "```\n{}\n```",
        "# {}",
        "<!-- {} -->",
        "      {}",
    ]
    rng = random.Random(0)
    for _ in range(300):
        text = "\n\n".join(rng.choice(forms).format(f"[a](n{number}.md)") for number in range(4))
        inline = (child for token in parser.parse(text) for child in token.children or ())
        expected = [token.attrs["href"] for token in inline if token.type == "link_open"]
        assert [link.target for link in scanner.file_links(text)] == expected, text


def test_a_link_to_a_file_that_exists_is_not_broken(mk):
    for path in ("files/model.stl", "drafts/Idea.md"):
        put(mk, path, "x")
    put(mk, ".memkraftignore", "drafts/")
    put(
        mk,
        "a.md",
        "[[model.stl]] [[files/model.stl]] [[costs.xlsx]] ![[clip.ogv]] [[Idea]] [i](drafts/Idea.md) [[Nope]]",
    )
    assert mk.link_orphans() == ["Nope"] and len(findings(mk)) == 1


def test_where_unwritten_links_are_a_habit_one_finding_stands_for_all(mk):
    put(mk, "Porcelain.md", " ".join(f"[[idea {word}]]" for word in "abcdefghijk") + " [[2030-03-04]] [[Porcelian]]")
    assert findings(mk) == [("Porcelain.md", 1, "[[idea a]] is one of 12 unwritten names; see `link orphans`")]
    assert len(mk.link_orphans()) == 13


def test_logseq_pages(mk):
    put(mk, "pages/glaze___shino.md", "alias:: carbon trap, [[Shino, red]]\ntags:: glaze, [[wood firing]]\n\n- thick")
    put(mk, "journals/2025_05_17.md", "- [[glaze/shino]] [[carbon trap]] [[Shino, red]]")
    assert mk.link_orphans() == ["wood firing"] and "journals/2025_05_17.md" in mk.link_backlinks("glaze/shino")
    assert mk.memory_get("carbon trap")["tags"] == ["glaze", "wood firing"]
    mk.note_rename("glaze/shino", "glaze___oribe")
    assert text_of(mk, "journals/2025_05_17.md").startswith("- [[glaze/oribe]] [[carbon trap]]")


def test_backups_dependencies_and_conflict_copies_are_left_out(mk):
    copy = "facts/kiln.sync-conflict-20300304-101500-ABCDEFG.md"
    for path in ("logseq/bak/a.md", "node_modules/x/README.md", copy, "Private/b.md", "real.md"):
        put(mk, path, "- fuel: propane")
    put(mk, ".obsidian/app.json", json.dumps({"userIgnoreFilters": ["Private/"]}))
    assert [hit["file"] for hit in mk.search("propane")] == ["real.md"]
    assert [file for file, _, _ in findings(mk)] == [copy]
    put(mk, ".memkraftignore", "!node_modules/")
    assert {hit["file"] for hit in mk.search("propane")} == {"real.md", "node_modules/x/README.md"}


def test_obsidians_tags_and_json_properties(mk):
    put(mk, "a.md", "---\ntags: clay gas\n---\n#हिन्दी, #🔥hot. #1984 #a/b")
    put(mk, "b.md", '---\n{\n  "tags": ["wood ash"],\n  "Tier": "core"\n}\n---\nBody')
    assert mk.memory_get("a")["tags"] == ["clay", "gas", "हिन्दी", "🔥hot", "a/b"]
    assert (mk.memory_get("b")["tags"], mk.tier_of("b"), findings(mk)) == (["wood ash"], "core", [])
    mk.tier_set("b", tier="archival")
    assert text_of(mk, "b.md") == '---\n{\n  "tags": [\n    "wood ash"\n  ],\n  "Tier": "archival"\n}\n---\nBody'


def test_templates_are_quiet(mk):
    put(mk, "Templates/Day.md", "---\ncreated: {{date}}\nstatus: {{x}}\n---\n[[Nothing]]")
    put(mk, "Meeting form.md", "---\ncreated: {{date}}\n---\n[[{{title}}]]")
    assert findings(mk) == []


@pytest.mark.parametrize(
    "typed",
    ["- Fuel: gas", "- **fuel**: gas", "- **fuel:** gas", "- `fuel`: gas", "- fuel:gas", "fuel: gas", "1. fuel: gas",
     "- fuel = gas", "- fuel：gas", "• fuel: gas", "-fuel: gas", "- fuel:: gas",],
)  # fmt: skip
def test_a_misread_fact_is_named_with_its_right_spelling(mk, typed):
    put(mk, "facts/kiln.md", f"- fuel: wood <!-- valid:[2020..) recorded:2020-01-01 -->\n{typed}\n")
    ((_, line, message),) = findings(mk)
    assert line == 2 and "write '- fuel: VALUE'" in message


def test_a_wrapped_value_is_named_and_prose_is_not(mk):
    put(mk, "facts/kiln.md", "- fuel: natural\n  gas\n\nNote: it was rebuilt.\n\n- see https://example.com at 10:30\n")
    assert [(line, "join the two lines" in message) for _, line, message in findings(mk)] == [(2, True)]


def test_keys_stored_apart_stay_apart_and_are_named(mk):
    mk.fact_add("kiln", "fuel", "gas")
    mk.fact_add("kiln", "Fuel", "wood")
    assert mk.fact_at("kiln", "fuel")["value"] == "gas" and "kept apart" in findings(mk)[0][2]


@pytest.mark.parametrize("comment", ["valid_from:2099-03-01", "from: 2099-03-01", "vaild:[2099..)", "valid=[2099..)"])
def test_a_misspelled_period_does_not_hold_now(mk, comment):
    put(mk, "facts/kiln.md", f"- fuel: wood <!-- to be checked -->\n- fuel: gas <!-- {comment} -->\n")
    with pytest.warns(MemKraftWarning, match=r"valid:\[from"):
        assert mk.fact_at("kiln", "fuel")["value"] == "wood"
    assert [line for _, line, _ in findings(mk)] == [2]


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("\n---\nstatus: tentative\n---\n", "status: VALUE"),
        ("---\nteir: core\n---\n", "write 'tier'"),
        ("---\nsupercedes: a\n---\n", "write 'supersedes'"),
        ("---\nstatus: tentitive\n---\n", "status: tentative"),
        ("---\ntrust: untrusted\n---\n", "trust: external"),
        ("---\nscope: [a, b]\n---\n", "scope: a"),
        ("scope:: shop\n", "scope: shop"),
    ],
)
def test_a_misread_property_is_named(mk, text, remedy):
    put(mk, "a.md", text)
    put(mk, "fine.md", "---\nscore: 5\ntimer: 3\nstate: done\nstatus: draft\n---\n")
    ((file, _, message),) = findings(mk)
    assert file == "a.md" and remedy in message


def test_an_unknown_setting_is_named(mk):
    put(mk, ".memkraft/config.json", '{\n"format": 1,\n"time_zone": "Asia/Seoul"}')
    ((file, _, message),) = findings(mk)
    assert file == ".memkraft/config.json" and "'time_zone' is ignored" in message and "timezone" in message


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("10<sup>3</sup> H<sub>2</sub>O x<sup>a + b</sup>", "10^(3) H_(2)O x^(a + b)"),
        ("<del>12</del><ins>15</ins>", "[struck: 12]15"),
        ("<span style='text-decoration: line-through'>old <b>one</b></span>", "[struck: old one]"),
        ("<table><tr><td>a<td><td>c<tr><td><td>e<td>f</table>", "a | | c\n| e | f"),
        ("<table><tr><td rowspan=2>a<td colspan=2>b<td>c</tr><tr><td>d</td></tr></table>", "a | b | | c\n| d"),
        ("<table><tr><td><p>a</p></td><td><p>b<br>c</p></td></tr></table><p>d", "a | b c\n\nd"),
    ],
)  # fmt: skip
def test_html_keeps_its_meaning(page, text):
    assert web_page.to_text(page) == text


@pytest.mark.skipif(not os.environ.get("MEMKRAFT_TEST_VAULTS"), reason="set MEMKRAFT_TEST_VAULTS to a folder of vaults")
def test_the_scanner_agrees_with_markdown_it_on_real_vaults():
    parser = pytest.importorskip("markdown_it").MarkdownIt()
    for path in Path(os.environ["MEMKRAFT_TEST_VAULTS"]).rglob("*.md"):
        body, known = frontmatter.parse(path.read_text(encoding="utf-8")).body, {}
        inline = [child for token in parser.parse(body, known) for child in token.children or ()]
        addresses = [token.attrs.get("href") or token.attrs.get("src") or "" for token in inline]
        addresses += [
            definition["href"] for label, definition in known.get("references", {}).items() if label[0] != "^"
        ]
        local = {unquote(urlsplit(address).path) for address in addresses if not re.match(r"\w+:|//|www\.", address)}
        assert {link.target for link in scanner.file_links(body)} == local - {""}, path
        prose = "".join(token.content for token in inline if token.type == "text")
        assert all(link.target in prose for link in scanner.links(body)), path


def test_a_question_about_time_is_explained_and_skips_templates(mk):
    put(mk, "Templates/Day.md", "Plans")
    put(mk, "Kiln.md", "Fired")
    assert [(hit["file"], list(hit["explain"]["parts"])) for hit in mk.search("what changed today", explain=True)] == [
        ("Kiln.md", ["newest"])
    ]


@pytest.mark.parametrize("name", ["Salary_BASE_2025", "db_BACKUP_20260301", "Plan_LOCAL_7", "Plan_REMOTE_7"])
def test_a_note_named_like_a_merge_tools_copy_is_read(mk, name):
    put(mk, f"{name}.md", "Wedge the clay.")
    assert [hit["file"] for hit in mk.search("clay")] == [f"{name}.md"]
    assert (mk.note_read(name)["body"], findings(mk)) == ("Wedge the clay.", [])


def test_a_notes_own_quote_is_searched(mk):
    put(mk, "Book.md", "---\nquote: Porcelain remembers\n---\nA good read.")
    assert [hit["file"] for hit in mk.search("porcelain")] == ["Book.md"]


def test_tags_with_hashes_are_read_and_can_be_rewritten(mk):
    put(mk, "Kiln.md", "---\ntags: #clay #gas\ntier: # none yet\n---\nHot.")
    assert mk.memory_get("Kiln")["tags"] == ["clay", "gas"]
    mk.note_write("Kiln", "Hot.", overwrite=True, tags=["wood"])
    assert mk.memory_get("Kiln")["tags"] == ["wood"]
    assert "#clay" not in text_of(mk, "Kiln.md") and "tier: # none yet" in text_of(mk, "Kiln.md")


def test_tags_with_a_hash_sign_are_read_in_a_list(mk):
    put(mk, "Kiln.md", "---\ntags:\n  - oak\n  - #clay\n  - # none yet\n---\nHot.")
    assert mk.memory_get("Kiln")["tags"] == ["oak", "clay"]


def test_a_no_break_space_after_the_dashes_does_not_drop_the_scope(mk):
    put(mk, "Kiln.md", "---\u00a0\nscope: secret\n---\u00a0\nHot.")
    assert (mk.search("hot", scope="shop"), mk.memory_get("Kiln")["scope"]) == ([], "secret")


def test_a_colour_in_html_is_no_tag():
    assert scanner.hashtags('<span style="color: #ff00aa">hot</span> #kiln, if a < b #glaze > c') == ["kiln", "glaze"]
    assert scanner.hashtags('<p title="a > b" style="color: #abcdef">hot</p> #kiln') == ["kiln"]


@pytest.mark.parametrize("space", ["\u00a0", "\u202f"])
def test_a_typed_no_break_space_is_a_space_and_a_stored_one_stays(mk, space):
    put(mk, "facts/big-kiln.md", f"# Entity:{space}Big{space}Kiln\n\n-{space}fuel:{space}town{space}gas\n")
    fact = mk.fact_at("Big Kiln", "fuel")
    assert (fact["entity"], fact["value"], findings(mk)) == ("Big Kiln", "town gas", [])
    mk.fact_add("Big Kiln", "heat", f"1{space}200")
    assert mk.fact_at("Big Kiln", "heat")["value"] == f"1{space}200"
