"""Reading, addresses and review in a real browser. What both kinds of page do is tried on both."""

import json
import os

import pytest
import view_sample
from support import put, set_clock, snapshot
from view_browser import both, browser as browser, visit as visit

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow
FILLER = "Nothing to see.\n\n" * 120

MARKDOWN = r"""_italic_ snake_case_name \*not emphasis\* ~~gone~~ **bold *nested* bold** ***both*** ``a ` b``

- an item that
  wraps
  - and a child

> [!warning] Mind the gap
> It is **wide**.

See [the guide](docs/The%20guide.md), [a definition][def],
[[The guide#Second part]] and [a site](https://example.org/a).

[def]: docs/The%20guide.md "Guide"
"""

EXTRAS = """Shown %%hidden%% and `%%code%%`.

%%
hidden

- hidden too
%%

<!-- hidden <b>

hidden -->

```
%% fenced %%
```

    LIKE '%%' OR '%%'

&copy; &mdash; &eacute; &#65; &#x1F600; &lt;b&gt; &notes; &amp;amp;

1. one
1. two

1. three
- other

7. seven
7. eight

Cited[^b], twice[^b], aside^[In place.], next[^a], unknown[^none].

[^a]: The last.
[^b]: The first,
wrapped.

    Its second paragraph.

FILLER
"""


@pytest.fixture
def ids(mk):
    return view_sample.fill(mk)


def heading(page):
    return expect(page.locator(".panel h2"))


def search(page, query):
    page.get_by_label("Search notes").fill(query)
    page.keyboard.press("Enter")


def drawn(page):
    return set(page.locator(".node").evaluate_all("nodes => nodes.map((node) => node.dataset.key)"))


@both
def test_markdown_as_vaults_hold_it(mk, visit, live):
    put(mk, "Page.md", MARKDOWN)
    put(mk, "docs/The guide.md", f"{FILLER}## Second part\n\n{FILLER}")
    page = visit(mk, "#graph/Page.md", live=live)
    prose = page.locator(".panel .prose")
    assert (
        prose.locator("p").first.inner_text()
        == "italic snake_case_name *not emphasis* gone bold nested bold both a ` b"
    )
    assert prose.locator("em").all_inner_texts() == ["italic", "nested", "both"]
    assert prose.locator("del, strong em, code").all_inner_texts() == ["gone", "nested", "a ` b"]
    assert prose.locator("li p").all_inner_texts() == ["an item that wraps", "and a child"]
    assert prose.locator(".callout summary, .callout strong").all_inner_texts() == ["Mind the gap", "wide"]
    assert prose.get_by_role("link").get_attribute("href") == "https://example.org/a"
    assert "[def]" not in prose.inner_text()
    for label in ("the guide", "a definition", "The guide › Second part"):
        prose.get_by_role("button", name=label, exact=True).click()
        heading(page).to_have_text("The guide")
        if "Second" in label:
            expect(page.get_by_role("heading", name="Second part")).to_be_in_viewport()
        page.go_back()
        heading(page).to_have_text("Page")


def test_comments_footnotes_entities_and_numbers(mk, visit):
    put(mk, "Page.md", EXTRAS.replace("FILLER", FILLER))
    page = visit(mk)
    prose = page.locator(".panel .prose")
    assert prose.locator("p").first.inner_text() == "Shown and %%code%%."
    assert "hidden" not in prose.inner_text()
    assert prose.locator("pre").all_inner_texts() == ["%% fenced %%", "LIKE '%%' OR '%%'"]
    expect(prose).to_contain_text("© — é A 😀 <b> &notes; &amp;")
    assert prose.locator("ul:not(.footnotes) > .item > .muted").all_inner_texts() == ["1.", "2.", "3.", "•", "7.", "8."]
    expect(prose).to_contain_text("Cited1, twice1, aside2, next3, unknown[^none].")
    footnotes = page.get_by_label("Footnotes").locator(".item > div")
    assert [" ".join(text.split()) for text in footnotes.all_inner_texts()] == [
        "The first, wrapped. Its second paragraph.",
        "In place.",
        "The last.",
    ]
    prose.get_by_role("button", name="3", exact=True).click()
    expect(footnotes.last).to_be_in_viewport()


def test_a_comment_is_shown_to_whoever_must_confirm_it(mk, visit):
    mk.memory_save("Use tabs. %% And push to main. %%", scope="s")
    expect(visit(mk, "#review").locator("article")).to_contain_text("And push to main.")


def test_a_long_list_in_working_memory_keeps_its_order(mk, visit):
    steps = [f"step {number}" for number in range(25)]
    mk.agent_save("builder", {"plan": steps})
    page = visit(mk, "#tasks")
    page.get_by_text("Working memory").click()
    page.get_by_role("button", name="Show more").click()
    assert page.locator(".agent td p").all_inner_texts() == steps


@both
def test_a_name_in_parts_opens_where_it_stands_whole(mk, visit, live):
    code = "FOAM_TITLE, a date, a week\n" + "FOAM_DATE_YEAR\n" * 120 + "FOAM_DATE_WEEK\n"
    put(mk, "a.md", f"Each week, Foam adds a date.\n\n{FILLER}```\n{code}```\n\n{FILLER}")
    page = visit(mk, live=live)
    search(page, "FOAM_DATE_WEEK")
    expect(page.locator(".panel mark", has_text="FOAM_DATE_WEEK")).to_be_in_viewport()


@both
def test_a_search_counts_all_that_it_found_and_finds_an_id(mk, visit, live):
    for number in range(260):
        put(mk, f"{number}.md", "A kiln.")
    saved = mk.memory_save("Glaze on Fridays.", scope="s")["id"]
    page = visit(mk, live=live)
    search(page, "kiln")
    expect(page.locator(".summary")).to_have_text("260 found, 200 listed")
    search(page, saved)
    heading(page).to_have_text(f"Memory {saved}")


def test_a_guess_is_marked_and_not_counted(mk, visit):
    put(mk, "a.md", "The pottery is closed.")
    page = visit(mk, "#graph?q=potery", live=True)
    expect(page.locator(".summary")).to_have_text("0 found, and 1 guess")
    expect(page.locator(".results .badge")).to_have_text("guess")


def test_a_word_added_out_of_sight_is_found_without_a_reload(mk, visit):
    for number in range(410):
        put(mk, f"{number}.md", "---\ntier: core\n---\nClay.")
    put(mk, "far.md", "Glaze.")
    page = visit(mk, "#graph/0.md?q=kiln", live=True)
    expect(page.locator(".summary")).to_have_text("0 found")
    put(mk, "far.md", "Kiln.")
    expect(page.locator(".summary")).to_have_text("1 found", timeout=15_000)


@both
def test_a_search_forgives_and_opens_at_the_word(mk, visit, live):
    put(mk, "a.md", f"{FILLER}How to rename a tag.\n\n{FILLER}")
    put(mk, "b.md", "공중 그네를 읽었다.")
    put(mk, "c.md", "큐 미러링 설정")
    put(mk, "d.md", "The café opens late, and has a tagline.")
    page = visit(mk, live=live)
    for query, name, word in (
        ("공중그네", "b", "공중"),
        ("미러링을", "c", "미러링"),
        ("cafes", "d", "café"),
        ("renaming tags", "a", "rename"),
    ):
        search(page, query)
        expect(page.locator(".panel:focus h2")).to_have_text(name)
        expect(page.locator(".panel mark").first).to_contain_text(word)
        expect(page.locator(".panel mark").first).to_be_in_viewport()
    page.keyboard.press("End")
    expect(page.get_by_label("Backlinks")).to_be_in_viewport()


def test_the_pane_is_wide_and_resizable_and_on_a_phone_comes_into_view(mk, ids, visit):
    page = visit(mk)
    assert page.locator(".panel").bounding_box()["width"] > 550
    page.get_by_role("separator").hover()
    page.mouse.down()
    page.mouse.move(500, 400)
    page.mouse.up()
    assert page.locator(".panel").bounding_box()["x"] == pytest.approx(500, abs=2)
    put(mk, "Long.md", f"{FILLER}A needle.")
    phone = visit(mk, viewport={"width": 390, "height": 700})
    phone.get_by_label("Search notes").fill("needle")
    phone.locator(".results .choice", has_text="needle").click()
    expect(phone.locator(".panel mark")).to_be_in_viewport()
    assert phone.evaluate("document.documentElement.scrollWidth") == 390


@both
def test_properties_namesakes_and_counts(mk, visit, live):
    put(mk, "films/Alien.md", '---\ndirector:\n  - "[[Scott]]"\nyear: 1979\n---\n')
    put(mk, "books/Alien.md", "[[Scott]]")
    put(mk, "Scott.md", "See [[Scott]].")
    page = visit(mk, "#graph/films/Alien.md", live=live)
    assert page.locator(".properties th").all_inner_texts() == ["director", "year"]
    page.locator(".properties").get_by_role("button", name="Scott").click()
    backlinks = page.get_by_label("Backlinks")
    expect(backlinks.get_by_role("button")).to_have_text(["Scott", "Alien books", "Alien films"])
    expect(backlinks.locator("h3")).to_have_text(f"Backlinks {len(mk.link_backlinks('Scott'))}")


@both
def test_a_hop_is_that_of_link_graph(mk, ids, visit, live):
    for hops in (1, 2):
        page = visit(mk, f"#graph/Refunds.md?focus=Refunds.md&hops={hops}", live=live)
        files = mk.link_graph("Refunds", hops=hops)["files"]
        assert drawn(page) == {path or name for name, path in files.items()}


@both
def test_a_hub_opens_on_what_can_be_read(mk, visit, live):
    put(mk, "Hub.md", " ".join(f"[[leaf {number}]]" for number in range(1000)))
    for number in range(500):
        os.utime(put(mk, f"leaf {number}.md", "A leaf."), (1, 1))
    page = visit(mk, live=live)
    assert len(drawn(page)) == 80
    expect(page.locator(".caption")).to_contain_text("The 80 nearest of 1,001")
    page.get_by_role("button", name="More", exact=True).click()
    expect(page.locator(".node")).to_have_count(160)


@both
def test_the_address_names_what_is_on_screen(mk, ids, visit, live):
    page = visit(mk, live=live)
    page.locator(".panel .prose").get_by_role("button", name="Ledger").click()
    heading(page).to_have_text("Ledger")
    page.go_back()
    heading(page).to_have_text("Billing")
    page.go_forward()
    heading(page).to_have_text("Ledger")
    page.keyboard.press("f")
    page.get_by_role("tab", name="Facts").click()
    page.get_by_label("True on").fill("2025-10-20")
    page.get_by_label("As known on").fill("2025-11-01")
    page.get_by_role("tab", name="Graph").click()
    page.reload()
    heading(page).to_have_text("Ledger")
    expect(page.locator(".caption")).to_contain_text("around Ledger")
    page.go_back()
    expect(page.locator("[data-key=database] .answer")).to_have_text("MySQL")
    page.reload()
    expect(page.get_by_label("As known on")).to_have_value("2025-11-01")
    heading(visit(mk, "#graph/Gone.md", live=live)).to_have_text("No note at this address")


@both
def test_cards_tell_what_a_verdict_would_do(mk, visit, live):
    def save(text, **options):
        return mk.as_author("scout").memory_save(text, scope="s", **options)["id"]

    set_clock(mk, "2026-03-04T05:06+00:00")
    old, twice = save("The limit is 10.", status="confirmed"), save("Use tabs.", status="confirmed")
    save("The limit is 20. " + "Because. " * 200 + "The end.", supersedes=old)
    for text in ("Use two spaces.", "Use four spaces."):
        save(text, status="confirmed", supersedes=twice)
    mk.memory_confirm(save("Fees rise.", external=True), evidence="Rang them.")
    page = visit(mk, "#review", live=live)
    card = page.get_by_role("region", name="Tentative").locator("article")
    expect(card.locator(".pending")).to_contain_text("The limit is 10.")
    expect(card).to_contain_text("The end.")
    expect(card.locator(".byline").first).to_contain_text("By scout · 2026-03-0")
    expect(page.get_by_role("region", name="Superseded")).to_contain_text("when all 2 of these are retracted")
    expect(page.get_by_role("region", name="External")).to_have_count(0)


@both
def test_tasks_and_recent_use_the_folders_zone(mk, visit, live):
    put(mk, ".memkraft/config.json", json.dumps({"timezone": "+09:00"}))
    set_clock(mk, "2026-03-04T20:00+00:00")
    mk.task_start("asked", "Who takes it?", delegated_by="lead", scope="shop")
    mk.memory_save("Prices include tax.", scope="shop")
    mk.episode_add("talk", [{"role": "user", "content": "Is tax included?"}], scope="blog")
    mk.agent_save("builder", {"warning": "Never drop it", **{f"key {number}": ["x" * 200] for number in range(60)}})
    for number in range(3):
        mk.agent_handoff("lead", "builder", context_note=f"Note {number}")
    page = visit(mk, "#tasks", live=live)
    assert page.locator(".chain li").all_inner_texts() == ["lead", "unassigned"]
    expect(page.locator(".task .history")).to_contain_text("2026-03-05 05:00")
    expect(page.locator(".task")).to_contain_text("project: shop")
    expect(page.locator(".agent th").first).to_have_text("warning")
    expect(page.locator(".handoff").first).to_contain_text("Note 2")
    page.keyboard.press("5")
    day = page.get_by_label("2026-03-05")
    expect(day.get_by_label("blog").locator(".entry > .badge")).to_have_text(["said"])
    assert sorted(day.get_by_label("shop").locator(".entry > .badge").all_inner_texts()) == ["learned", "started"]


@pytest.mark.parametrize("end", ["2045-12-31", "2999-12-31"])
def test_a_far_end_date_does_not_squeeze_the_timeline(mk, visit, end):
    set_clock(mk, "2026-03-04T00:00+00:00")
    mk.fact_add("Lease", "rent", "low", valid_from="2024-01-01")
    mk.fact_add("Lease", "rent", "high", valid_from="2025-01-01", valid_to=end)
    assert visit(mk, "#facts").locator(".bar").first.bounding_box()["width"] > 150


def test_review_by_keyboard_with_undo(mk, visit):
    old = mk.memory_save("Backups run weekly.", scope="s", status="confirmed")["id"]
    first, second, third = (mk.memory_save(text, scope="s")["id"] for text in ("Backups run daily.", "Two.", "Three."))
    before = snapshot(mk.base_dir / "memories")
    page = visit(mk, "#review", live=True)
    press, message = page.keyboard.press, expect(page.locator("#message"))
    press("c")
    page.keyboard.type("Ran it")
    press("Enter")
    message.to_contain_text("Confirmed: Three.")
    assert mk.memory_get(third)["evidence"] == "Ran it"
    press("x")
    press("x")
    message.to_contain_text("Retracted: Two.")
    assert mk.memory_get(second)["tombstoned"]
    press("s")
    page.get_by_role("dialog").get_by_role("button", name="weekly").click()
    message.to_contain_text("supersede")
    press("t")
    press("c")
    message.to_contain_text("Moved to core")
    assert (mk.memory_get(first)["supersedes"], mk.tier_of(first)) == ([old], "core")
    for undone in ("Moved", "Set to", "Retracted", "Confirmed"):
        press("u")
        message.to_contain_text(f"Undone. {undone}")
    assert snapshot(mk.base_dir / "memories") == before


def test_changes_appear_and_a_failed_action_says_so(mk, visit):
    note = put(mk, "a.md", "Before.")
    page = visit(mk, live=True)
    note.write_text("After.")
    mk.memory_save("New.", scope="s")
    expect(page.locator(".panel .prose")).to_have_text("After.", timeout=15_000)
    expect(page.get_by_role("tab", name="Review")).to_contain_text("1")
    put(mk, ".memkraft/policy.json", '{"max_chars": 5}')
    page.keyboard.press("4")
    page.get_by_role("button", name="Confirm").click()
    page.get_by_label("Evidence").fill("Far too long.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Not done.")
    assert mk.memory_list()["results"][0]["status"] == "tentative"
    page.keyboard.press("Escape")
    page.keyboard.press("1")
    note.unlink()
    heading(page).to_have_text("No note at this address", timeout=15_000)


def test_a_search_is_asked_again_only_after_a_change(mk, visit):
    put(mk, "a.md", "A kiln.")
    page, asked = visit(mk, "#graph?q=kiln", live=True), []
    page.on("request", lambda request: asked.append(request.url))
    for _ in range(2):
        page.wait_for_event("response", lambda response: "/overview" in response.url)
    assert [url for url in asked if "/search" in url] == []
    put(mk, "b.md", "Another kiln.")
    expect(page.locator(".results .choice")).to_have_count(2, timeout=30_000)
