"""The page holds still while the folder changes, and finds the person's place again."""

import textwrap

import pytest
import view_sample
from support import put
from view_browser import PHONE, await_polls, both, browser as browser, centre, visit as visit

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow
screens = pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
CALLOUT = "> [!note]- Folded\n> Inside.\n>\n> More inside.\n\n"
LONG = "".join(f"Passage {number} leads to [[Other|link {number}]].\n\n" for number in range(150))


def passage(page, number):
    return page.locator(".panel p", has_text=f"Passage {number} leads")


def scroll_to(page, target):
    """Returns where the target then stands."""
    target.evaluate("node => node.scrollIntoView({block: 'center'})")
    return pytest.approx(centre(target), abs=2)


def graph(page):
    """Where each note is drawn."""
    page.evaluate("new Promise(requestAnimationFrame)")
    places = "nodes => Object.fromEntries(nodes.map((node) => [node.dataset.key, node.getAttribute('transform')]))"
    return page.locator(".node").evaluate_all(places)


def card(page, text):
    return page.locator("article", has_text=text)


@both
@screens
def test_back_and_reload_return_to_the_passage(mk, visit, live, screen):
    put(mk, "Long.md", CALLOUT + LONG)
    put(mk, "Other.md", "Short.")
    page = visit(mk, "#graph/Long.md", live=live, **screen)
    page.get_by_text("Folded").click()
    left = scroll_to(page, passage(page, 90))
    page.get_by_role("button", name="link 90", exact=True).click()
    expect(page.locator(".panel h2")).to_have_text("Other")
    page.go_back()
    assert centre(passage(page, 90)) == left
    left = scroll_to(page, passage(page, 40))
    for tab in ("Recent", "Graph"):
        page.get_by_role("tab", name=tab).click()
    assert centre(passage(page, 40)) == left
    put(mk, "Long.md", "A new opening.\n\n" * 9 + CALLOUT + LONG)
    page.reload()
    assert centre(passage(page, 40)) == left
    expect(page.get_by_text("More inside.")).to_be_visible()


def test_each_visit_to_a_note_has_its_own_place(mk, visit):
    put(mk, "Long.md", LONG)
    put(mk, "Other.md", "[[Long]]")
    page = visit(mk, "#graph/Long.md")
    left = scroll_to(page, passage(page, 90))
    page.get_by_role("button", name="link 90", exact=True).click()
    page.locator(".panel .prose").get_by_role("button", name="Long").click()
    expect(passage(page, 0)).to_be_in_viewport()
    page.go_back()
    page.go_back()
    assert centre(passage(page, 90)) == left


@screens
def test_a_save_in_an_editor_moves_and_folds_nothing(mk, visit, screen):
    put(mk, "Long.md", CALLOUT + LONG)
    for number in range(60):
        put(mk, f"from/{number}.md", "[[Long]]")
    page = visit(mk, "#graph/Long.md", live=True, **screen)
    page.get_by_text("Folded").click()
    backlinks = page.get_by_label("Backlinks")
    backlinks.get_by_role("button", name="Show more").click()
    page.mouse.move(0, 0)
    reading = scroll_to(page, passage(page, 90))
    passage(page, 91).select_text()
    put(mk, "Long.md", "A new opening.\n\n" * 9 + CALLOUT + LONG.replace("Passage 3 ", "Passage three ") + "End.")
    expect(page.locator(".panel .prose")).to_contain_text("End.", timeout=15_000)
    assert centre(passage(page, 90)) == reading
    assert page.evaluate("String(getSelection())").startswith("Passage 91")
    expect(page.get_by_text("More inside.")).to_be_visible()
    expect(backlinks.locator(".choice")).to_have_count(60)


def test_the_graph_is_not_laid_out_again(mk, visit):
    view_sample.fill(mk)
    page = visit(mk, live=True)
    before = graph(page)
    put(mk, "Backups.md", "See [[Billing]], [[Staging]] and [[Tapes]].")
    expect(page.locator("[data-key=Tapes].node .shape")).to_be_in_viewport(timeout=15_000)
    assert graph(page).items() > before.items()


@both
def test_the_search_box_leaves_the_note_where_it_is(mk, visit, live):
    put(mk, "Long.md", f"A kiln.\n\n{LONG}")
    page = visit(mk, "#graph/Long.md", live=live)
    reading = scroll_to(page, passage(page, 90))
    page.get_by_label("Search notes").click()
    page.keyboard.type("kiln")
    expect(page.locator(".panel mark")).to_have_text("kiln")
    assert centre(passage(page, 90)) == reading
    page.keyboard.press("Enter")
    expect(page.locator(".panel mark")).to_be_in_viewport()


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["pointer", "finger"])
def test_a_button_stays_under_the_hand_while_agents_write(mk, visit, screen):
    mk.memory_save("Aimed at.", scope="s")
    page = visit(mk, "#review", live=True, **screen)
    retract = card(page, "Aimed at.").get_by_role("button", name="Retract")
    retract.hover()
    aimed = pytest.approx(centre(retract), abs=1)
    mk.memory_save("Arrives above.", scope="s")
    expect(page.locator("article")).to_have_count(2, timeout=15_000)
    assert centre(retract) == aimed


def test_a_button_stays_when_a_card_above_it_goes(mk, visit):
    mk.memory_save("Aimed at.", scope="s")
    above = mk.memory_save("Goes.", scope="s")["id"]
    page = visit(mk, "#review", live=True)
    retract = card(page, "Aimed at.").get_by_role("button", name="Retract")
    retract.hover()
    aimed = pytest.approx(centre(retract), abs=1)
    mk.memory_confirm(above, evidence="Seen.")
    expect(page.locator("article")).to_have_count(1, timeout=15_000)
    assert centre(retract) == aimed
    expect(page.locator("article[aria-current]")).to_have_count(0)
    page.keyboard.press("j")
    expect(page.locator("article[aria-current]")).to_contain_text("Aimed at.")


def test_show_more_goes_on_from_the_last_entry(mk, visit):
    for number in range(250):
        put(mk, f"{number}.md", "Text.")
    page = visit(mk, "#recent", live=True)
    more = page.get_by_role("button", name="Show more")
    more.hover()
    last = page.locator(".entry").nth(99)
    before = pytest.approx(centre(last), abs=1)
    more.click()
    expect(page.locator(".entry")).to_have_count(200)
    assert centre(last) == before


def test_an_open_history_stays_open_when_its_task_moves(mk, visit):
    mk.task_start("move", "Move it.", agent="builder")
    page = visit(mk, "#tasks", live=True)
    page.get_by_text("History").click()
    mk.task_complete("move", "Moved.")
    expect(page.get_by_label("completed").locator(".history")).to_be_visible(timeout=15_000)


def test_a_new_fact_leaves_the_controls_and_lists_as_they_are(mk, visit):
    with mk.batch():
        for number in range(40):
            mk.fact_add("Kiln", "heat", str(number), valid_from=f"{1990 + number}-01-01")
    page = visit(mk, "#facts", live=True)
    page.get_by_role("button", name="Show more").click()
    page.get_by_label("True on").fill("2020-06-01")
    mk.fact_add("Kiln", "glaze", "blue", valid_from="2020-01-01")
    expect(page.locator(".value")).to_have_text(["blue", "30"], timeout=15_000)
    expect(page.locator(".record")).to_have_count(41)
    expect(page.get_by_label("True on")).to_be_focused()


def begin_reading(mk, visit, address="#graph/Long.md"):
    """Open a long note with a fold open and the graph moved. Returns the page, and where passage 90 stands."""
    put(mk, "Long.md", CALLOUT + LONG)
    put(mk, "Other.md", "See [[Long]] and [[Third]].")
    put(mk, "Third.md", "Short.")
    page = visit(mk, address, live=True)
    page.get_by_text("Folded").click()
    page.get_by_role("button", name="Zoom out").click()
    return page, scroll_to(page, passage(page, 90))


focuses = pytest.mark.parametrize("focus", ["", "?focus=Long.md&hops=2"], ids=["whole", "focused"])


@focuses
@pytest.mark.parametrize("absence", ["one poll", "longer"])
def test_a_note_that_comes_back_has_its_place_folds_and_graph(mk, visit, focus, absence):
    page, reading = begin_reading(mk, visit, f"#graph/Long.md{focus}")
    before = graph(page), page.url
    await_polls(page)
    (mk.base_dir / "Long.md").unlink()
    if absence == "longer":
        expect(passage(page, 90)).to_have_count(0, timeout=15_000)
    else:
        page.wait_for_event("response", lambda response: "/renamed" in response.url)
        expect(passage(page, 90)).to_be_in_viewport()
    put(mk, "Long.md", "A new opening.\n\n" * 9 + CALLOUT + LONG)
    expect(page.get_by_text("A new opening.")).to_have_count(9, timeout=15_000)
    await_polls(page)
    assert centre(passage(page, 90)) == reading
    expect(page.get_by_text("More inside.")).to_be_visible()
    assert (graph(page), page.url) == before


@focuses
@pytest.mark.parametrize("by", ["the library", "a file manager"])
def test_a_renamed_note_is_followed(mk, visit, focus, by):
    page, reading = begin_reading(mk, visit, f"#graph/Long.md{focus}")
    before = graph(page)
    if by == "the library":
        mk.note_rename("Long", "Longer")
    else:
        (mk.base_dir / "Long.md").rename(mk.base_dir / "Longer.md")
    expect(page.locator(".panel h2")).to_have_text("Longer", timeout=15_000)
    await_polls(page)
    assert centre(passage(page, 90)) == reading
    expect(page.get_by_text("More inside.")).to_be_visible()
    assert (graph(page)["Longer.md"], graph(page)["Other.md"]) == (before["Long.md"], before["Other.md"])
    assert page.url.endswith(f"#graph/Long.md{focus}".replace("Long", "Longer"))


def test_a_deleted_note_is_not_taken_for_its_twin(mk, visit):
    note = put(mk, "Monday.md", "Nothing yet.")
    put(mk, "Tuesday.md", "Nothing yet.")
    page = visit(mk, "#graph/Monday.md", live=True)
    note.unlink()
    expect(page.locator(".panel h2")).to_have_text("No note at this address", timeout=15_000)


def test_facts_that_come_back_have_their_place(mk, visit):
    with mk.batch():
        for number in range(60):
            mk.fact_add("Kiln", "heat", f"cone {number}", valid_from=f"{1960 + number}-01-01")
    page = visit(mk, "#facts", live=True)
    page.get_by_role("button", name="Show more").click()
    record = page.locator(".record", has_text="cone 20")
    reading = scroll_to(page, record)
    file = mk.base_dir / "facts/kiln.md"
    text = file.read_text()
    file.unlink()
    expect(record).to_have_count(0, timeout=15_000)
    file.write_text(text)
    assert centre(record) == reading


@pytest.mark.parametrize("reloads", [False, True], ids=["in place", "by a reload"])
@pytest.mark.parametrize("change", ["split", "joined", "indented", "a fold above", "a part moved"])
def test_a_list_that_is_rearranged_keeps_its_place_and_folds(mk, visit, change, reloads):
    items = [f"- Passage {number} leads on.\n  > [!note]- Aside\n  > Inside {number}.\n" for number in range(80)]
    whole, split = items, [*items[:20], "\n## A heading\n\n", *items[20:]]
    before, after = {
        "split": (whole, split),
        "joined": (split, whole),
        "indented": (whole, ["- All of it\n", *(textwrap.indent(item, "  ") for item in items)]),
        "a fold above": (whole, ["> [!note]- Aside\n> New.\n\n", *items]),
        "a part moved": (whole, [*items[:10], *items[30:], *items[10:30]]),
    }[change]
    put(mk, "Long.md", "".join(before))
    page = visit(mk, "#graph/Long.md", live=True)
    page.locator("summary").nth(50).click()
    page.mouse.move(0, 0)
    scroll_to(page, passage(page, 50))
    _, height = centre(passage(page, 50))
    put(mk, "Long.md", "".join(after) + "\nEnd.")
    if reloads:
        page.reload()
    expect(page.locator(".panel .prose")).to_contain_text("End.", timeout=15_000)
    assert centre(passage(page, 50))[1] == pytest.approx(height, abs=2)
    expect(page.locator("details[open] p")).to_have_text(["Inside 50."])


def test_the_screen_does_not_follow_a_card_to_another_group(mk, visit):
    ids = [mk.memory_save(f"Number {number}.", scope="s")["id"] for number in range(25)]
    page = visit(mk, "#review", live=True)
    card(page, "Number 15.").evaluate("node => (node.scrollIntoView(), node.closest('.sheet').scrollBy(0, 80))")
    reading = pytest.approx(centre(card(page, "Number 13.")), abs=2)
    mk.memory_retract(ids[15])
    expect(page.get_by_role("region", name="Tombstoned")).to_have_count(1, timeout=15_000)
    assert centre(card(page, "Number 13.")) == reading
