"""Editing part of a note: `note_edit`, sections, the tool `edit_note`, and pages."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import files, put, snapshot

from memkraft.errors import InvalidInputError, NotFoundError
from memkraft.mcp import Toolbox

SHOP = """---
scope: shop
---
# Shop

Intro.

## Deploy

- build
- ship

### Rollback

Revert it.

```sh
# Billing
```

## Billing

Invoices go out monthly.
"""


def edit(box, name, action, **more):
    return box.call("edit_note", {"name": name, "action": action, **more})


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a  \n\tb\t\nc", "b", "B", "a  \n\tB\t\nc"),
        ("\ufeffone\r\ntwo\r\nthree\r\n", "one\ntwo", "1\n2", "\ufeff1\r\n2\r\nthree\r\n"),
        ("one\r\ntwo\nthree\r\n", "three", "3", "one\r\ntwo\n3\r\n"),
        ("cost (a+b)* is $1\n", "(a+b)*", r"\1 \g<0>", "cost \\1 \\g<0> is $1\n"),
        ("keep\ndrop\nkeep too\n", "drop\n", "", "keep\nkeep too\n"),
        ("a b\n", " ", "  ", "a  b\n"),
        ("---\nowner:   lee # hers\n---\n가마 🔥\n", "가마", "窯", "---\nowner:   lee # hers\n---\n窯 🔥\n"),
        ("---\nowner: lee\n---\nText\n", "owner: lee", "owner: kim", "---\nowner: kim\n---\nText\n"),
    ],
)
def test_an_edit_keeps_every_other_byte(mk, before, old, new, after):
    file = put(mk, "N.md", before)
    mk.note_edit("N", old, new)
    assert file.read_bytes() == after.encode()


@pytest.mark.parametrize(
    ("old", "code", "says"),
    [
        ("absent", "no_match", "does not hold"),
        ("FIRE  slowly", "no_match", "copy the text exactly"),
        ("ire", "not_unique", "lines 1 and 3"),
        ("aa", "not_unique", "more than once"),
    ],
)
def test_a_missing_or_repeated_stretch_changes_nothing(mk, old, code, says):
    put(mk, "N.md", "Fire slowly.\n\nFire again, aaa.\n")
    before = snapshot(mk.base_dir)
    with pytest.raises(InvalidInputError, match=says) as refusal:
        mk.note_edit("N", old, "x")
    assert refusal.value.code == code
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize(("old", "new"), [("", "x"), (None, "x"), ("Fire", None), ("Fire", 5), (b"Fire", "x")])
def test_bad_arguments_are_refused(mk, old, new):
    file = put(mk, "N.md", "Fire slowly.\n")
    with pytest.raises(InvalidInputError):
        mk.note_edit("N", old, new)
    assert file.read_text() == "Fire slowly.\n"


def test_edits_and_appends_at_once_lose_nothing(mk):
    mk.note_write("N", "\n".join(f"- step {number}: open" for number in range(8)))

    def work(number):
        mk.note_edit("N", f"step {number}: open", f"step {number}: done")
        mk.note_append("N", f"- log {number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
    wanted = [f"- step {number}: done" for number in range(8)] + [f"- log {number}" for number in range(8)]
    assert sorted(mk.note_read("N")["body"].splitlines()) == sorted(wanted)


def test_an_edit_is_searchable_and_redacted(mk):
    mk.note_write("N", "Uses zebra. password = TBD")
    mk.note_edit("N", "zebra", "quokka")
    assert (mk.search("zebra"), files(mk.search("quokka"))) == ([], ["N.md"])
    assert mk.note_edit("N", "TBD", "hX7$k2Lq9vB")["redacted"]
    assert "hX7" not in mk.note_read("N")["body"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_section_runs_to_the_next_heading_of_its_level(mk, newline):
    put(mk, "Shop.md", SHOP.replace("\n", newline))
    assert mk.note_read("Shop#Deploy")["body"] == SHOP[SHOP.index("## Deploy") : SHOP.index("\n## Billing")]
    assert mk.note_read("shop#billing")["body"] == "## Billing\n\nInvoices go out monthly.\n"
    assert mk.note_read("Shop#Deploy#Rollback")["body"].startswith("### Rollback\n")
    assert mk.note_read("Shop#Shop")["body"] == mk.note_read("Shop")["body"]


@pytest.mark.parametrize(
    ("heading", "asked"),
    [
        ("## C#", "C#"),
        ("## Issue #12", "Issue #12"),
        ("## Deploy ##", "Deploy"),
        ("## Deploy", "## Deploy"),
        ("## 배포", "배포"),
        ("## CI/CD: when?", "CI/CD: when?"),
    ],
)
def test_headings_as_people_write_them(mk, heading, asked):
    put(mk, "N.md", f"## First\n\nOne.\n\n{heading}\n\nTwo.\n\n## Last\n\nThree.\n")
    assert mk.note_read(f"N#{asked}")["body"] == f"{heading}\n\nTwo.\n"


def test_a_note_may_have_a_hash_in_its_name(mk):
    put(mk, "C# tips.md", "## Linq\n\nBe lazy.\n\n## Other\n")
    assert mk.note_read("C# tips")["file"] == "C# tips.md"
    assert mk.note_read("C# tips#Linq")["body"] == "## Linq\n\nBe lazy.\n"


def test_a_missing_or_repeated_heading_says_what_there_is(mk):
    put(mk, "N.md", "# A\n\n## Steps\n\nOne.\n\n# B\n\n## Steps\n\nTwo.\n")
    with pytest.raises(NotFoundError, match="'A', 'Steps', 'B'"):
        mk.note_append("N#Nothing", "x")
    with pytest.raises(InvalidInputError, match="lines 3, 9"):
        mk.note_append("N#Steps", "x")
    assert mk.note_read("N#B#Steps")["body"] == "## Steps\n\nTwo.\n"


@pytest.mark.parametrize(
    ("before", "text", "after"),
    [
        ("## A\n\n- one\n\n## B\n", "- two", "## A\n\n- one\n- two\n\n## B\n"),
        ("## A\r\nOne.\r\n\r\n## B\r\n", "Two.", "## A\r\nOne.\r\n\r\nTwo.\r\n\r\n## B\r\n"),
        ("## A\n## B\n", "One.", "## A\n\nOne.\n## B\n"),
        ("---\nk: v\n---\n## B\n\n## A\nOne.", "Two.", "---\nk: v\n---\n## B\n\n## A\nOne.\n\nTwo.\n"),
    ],
)
def test_appending_to_a_section(mk, before, text, after):
    file = put(mk, "N.md", before)
    mk.note_append("N#A", text)
    assert file.read_bytes() == after.encode()


def test_the_tool_writes_appends_edits_and_sets_a_tier(mk):
    box = Toolbox(mk, read_scope="shop", write_scope="shop")
    replies = [
        edit(box, "Runbook", "write", text="## Deploy\n\n- biuld it\n\n## Other\n", scope="shop"),
        edit(box, "Runbook#Deploy", "append", text="- ship it"),
        edit(box, "Runbook", "edit", old="biuld", text="build"),
        edit(box, "Runbook", "edit", old="\n## Other\n", text=""),
        edit(box, "Runbook", "tier", tier="core"),
    ]
    assert [reply for reply in replies if reply["is_error"]] == []
    assert mk.note_read("Runbook")["body"] == "## Deploy\n\n- build it\n- ship it\n"
    assert "ship it" in mk.project_brief("shop")
    assert "ship it" not in mk.project_brief("blog")


def test_the_tool_can_replace_blank_lines(mk):
    file = put(mk, "N.md", "One.\n\n\n\nTwo.\n")
    assert not edit(Toolbox(mk), "N", "edit", old="\n\n\n\n", text="\n\n")["is_error"]
    assert file.read_text() == "One.\n\nTwo.\n"


@pytest.mark.parametrize(
    ("name", "action", "more"),
    [
        ("Mine", "write", {"text": "New.", "scope": "shop"}),
        ("Mine", "edit", {"old": "All of it.", "text": ""}),
        ("Mine", "edit", {"old": "All of it."}),
        ("Mine", "edit", {"old": "scope: shop", "text": "scope: blog"}),
        ("Mine", "edit", {"old": "---\nscope", "text": "scope"}),
        ("New", "write", {"text": "New.", "scope": "blog"}),
        ("New", "write", {"text": "New.", "scope": "*"}),
        *[
            (name, action, more)
            for name in ("Theirs", "Shared")
            for action, more in [
                ("append", {"text": "x"}),
                ("edit", {"old": "Zebra", "text": "x"}),
                ("tier", {"tier": "core"}),
            ]
        ],
        ("Theirs#Nothing", "append", {"text": "x"}),
    ],
)
def test_the_tool_discards_no_note_and_stays_in_its_scope(mk, name, action, more):
    mk.note_write("Mine", "All of it.", scope="shop")
    mk.note_write("Theirs", "# Quokka\n\nZebra.", scope="blog")
    mk.note_write("Shared", "Zebra.")
    before = snapshot(mk.base_dir)
    reply = edit(Toolbox(mk, read_scope="shop", write_scope="shop"), name, action, **more)
    assert reply["is_error"] and "rule internal" not in reply["content"]
    assert "Quokka" not in reply["content"]
    assert snapshot(mk.base_dir) == before


def test_frontmatter_in_the_tools_text_cannot_choose_another_scope(mk):
    box = Toolbox(mk, read_scope="shop", write_scope="shop")
    edit(box, "N", "write", text="---\nscope: blog\n---\nZebra.", scope="shop")
    assert mk.search("zebra", scope="blog") == []


def test_a_refused_edit_points_to_reading_the_note(mk):
    put(mk, "Shop.md", SHOP)
    reply = edit(Toolbox(mk), "Shop", "edit", old="absent", text="x")["content"]
    assert reply.endswith('Example: get_memory {"id": "Shop"}')


def test_the_tool_reads_a_section(mk):
    put(mk, "Shop.md", SHOP)
    reply = Toolbox(mk).call("get_memory", {"id": "Shop#Billing"})["content"]
    assert "Invoices go out" in reply and "Revert it" not in reply
    assert "Invoices" not in Toolbox(mk, read_scope="blog").call("get_memory", {"id": "Shop#Billing"})["content"]


@pytest.mark.slow
@pytest.mark.parametrize("filler", ["plain words here\n", "가마를 천천히 데운다\n", "no line ends "])
def test_the_pages_of_a_long_note_hold_all_of_it_once(mk, filler):
    put(mk, "Long.md", "".join(f"{filler}§ " for _ in range(2000)))
    box, call, pages = Toolbox(mk), {"id": "Long"}, []
    while call:
        pages.append(box.call("get_memory", call)["content"])
        following = re.search(r"Next: get_memory (.*)", pages[-1])
        call = following and json.loads(following[1])
    assert len(pages) > 2
    assert "".join(pages).count("§") == 2000
    beyond = box.call("get_memory", {"id": "Long", "page": len(pages) + 1})
    assert beyond["is_error"] and f"the last one is {len(pages)}" in beyond["content"]


def test_tools_set_a_channels_context(mk):
    call = {"action": "channel", "channel_id": "ops", "text": "Refunds", "working_memory": {"warning": "frozen"}}
    assert not Toolbox(mk).call("update_task", call)["is_error"]
    block = Toolbox(mk).call("get_context", {"agent_id": "a", "channel_id": "ops"})["content"]
    assert "Refunds" in block and "frozen" in block


@pytest.mark.parametrize("scope", ["a,b", "a, b", ["a", "b"], '["a", "b"]'])
def test_recall_takes_several_scopes(mk, scope):
    ids = [mk.memory_save(f"Kiln of {name}.", scope=name, evidence="Seen.")["id"] for name in "abc"]
    reply = Toolbox(mk).call("recall_memory", {"query": "kiln", "scope": scope})["content"]
    assert [name in reply for name in ids] == [True, True, False]


@pytest.mark.parametrize(
    ("note", "new"),
    [
        ("Use sk-ant-api03-XXX for the bot.", "a1B2c3D4e5" * 4),
        ("Use XXX" + "a1B2" * 9 + " for the bot.", "ghp_"),
        ("XXX=" + "hunter" + "22", "DB_PASSWORD"),
    ],
)
def test_an_edit_cannot_complete_a_secret(mk, note, new):
    mk.note_write("Setup", note)
    before = snapshot(mk.base_dir)
    with pytest.raises(InvalidInputError) as refusal:
        mk.note_edit("Setup", "XXX", new)
    assert (refusal.value.code, snapshot(mk.base_dir)) == ("secret", before)


def test_an_append_cannot_complete_a_secret(mk):
    mk.note_write("Setup", "-----BEGIN RSA " + "PRIVATE KEY-----")
    with pytest.raises(InvalidInputError) as refusal:
        mk.note_append("Setup", "a1B2" * 16)
    assert refusal.value.code == "secret"


def test_an_append_cannot_complete_a_long_secret(mk):
    mk.note_write("Setup", f"eyJhbGciOiJIUzI1NiJ9.eyJ{'zdWIi' * 60}.XXX")
    with pytest.raises(InvalidInputError) as refusal:
        mk.note_edit("Setup", "XXX", "a1B2" * 10)
    assert refusal.value.code == "secret"


def test_a_secret_that_was_typed_in_does_not_stop_an_edit_beside_it(mk):
    token = "ghp_" + "a1B2" * 9
    put(mk, "Setup.md", f"Use {token} for the bot.")
    mk.note_edit("Setup", "bot", "build")
    assert mk.note_read("Setup")["body"] == f"Use {token} for the build."


@pytest.mark.parametrize(
    ("name", "action", "more"),
    [("Shop", "edit", {"old": "monthly"}), ("Shop", "append", {}), ("Shop#Deploy", "append", {})],
)
def test_where_only_a_person_confirms_a_model_changes_only_tentative_notes(mk, name, action, more):
    put(mk, ".memkraft/policy.json", '{"confirm": "person"}')
    put(mk, "Shop.md", SHOP)
    assert "confirm.person" in edit(Toolbox(mk), name, action, text="weekly", **more)["content"]
    assert (mk.base_dir / "Shop.md").read_bytes() == SHOP.encode()
    mk.memory_demote("Shop")
    assert not edit(Toolbox(mk), name, action, text="weekly", **more)["is_error"]
    note = mk.note_read("Shop")
    assert note["status"] == "tentative" and "weekly" in note["body"]
