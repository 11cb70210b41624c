"""An action reaches the note that the person saw, as they saw it, and no other."""

import pytest
from support import put, set_clock, snapshot
from view_browser import await_polls, browser as browser, centre, visit as visit

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


def save(mk, *texts, scope="shop", **options):
    return [mk.memory_save(text, scope=scope, **options)["id"] for text in texts]


def button(page, text, name):
    return page.locator("article", has_text=text).get_by_role("button", name=name)


def message(page):
    return expect(page.locator("#message"))


def set_tier(page, text, tier):
    button(page, text, "Tier").click()
    page.get_by_role("dialog").get_by_role("button", name=tier).click()
    message(page).to_contain_text(f"Moved to {tier}: {text}")


@pytest.mark.parametrize(("name", "title"), [("Tier", "Set the tier"), ("Supersede", "Supersede")])
def test_a_click_on_a_card_without_the_outline_opens_its_dialog(mk, visit, name, title):
    save(mk, "Lower.", "Upper.")
    page = visit(mk, "#review", live=True)
    aimed = centre(button(page, "Lower.", name))
    page.mouse.click(*aimed, delay=50)
    expect(page.get_by_role("dialog", name=title)).to_contain_text("Lower.")
    assert centre(page.locator("article[aria-current] button", has_text=name)) == aimed


def test_a_double_click_retracts_one_memory(mk, visit):
    ids = save(mk, "Third.", "Second.", "First.")
    page = visit(mk, "#review", live=True)
    page.mouse.click(*centre(button(page, "First.", "Retract")))
    message(page).to_contain_text("Retracted: First.")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    await_polls(page)
    assert [mk.memory_get(one)["tombstoned"] for one in ids] == [False, False, True]


def test_buttons_under_the_pointer_stay_when_their_note_changes_and_then_refuse(mk, visit):
    other, aimed = save(mk, "Next.", "Aimed at.")
    page = visit(mk, "#review", live=True)
    button(page, "Aimed at.", "Retract").hover()
    mk.memory_confirm(aimed, evidence="Seen.")
    expect(page.locator("#trouble")).to_contain_text("has changed", timeout=15_000)
    page.mouse.down()
    page.mouse.up()
    message(page).to_contain_text("has changed")
    expect(page.locator("article")).to_have_count(1)
    assert not mk.memory_get(aimed)["tombstoned"]
    assert not mk.memory_get(other)["tombstoned"]


def test_a_text_that_changes_behind_a_dialog_is_not_confirmed(mk, visit):
    saved = mk.memory_save("The limit is 10.", scope="shop")
    page = visit(mk, "#review", live=True)
    page.keyboard.press("c")
    file = mk.base_dir / saved["file"]
    file.write_text(file.read_text().replace("is 10", "is 99"))
    page.keyboard.type("Counted.\n")
    message(page).to_contain_text("has changed")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator("article")).to_contain_text("The limit is 99.")
    assert mk.memory_get(saved["id"])["status"] == "tentative"


def test_a_key_brings_back_a_card_that_is_out_of_sight_and_asks_before_retracting(mk, visit):
    *_, first = save(mk, *(f"Number {number}." for number in range(20)))
    page = visit(mk, "#review", live=True)
    page.mouse.move(800, 400)
    page.mouse.wheel(0, 1500)
    outlined(page).not_to_be_in_viewport()
    page.keyboard.press("x")
    outlined(page).to_be_in_viewport()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.type("index")
    expect(page.get_by_role("dialog")).to_contain_text("Number 19.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    await_polls(page)
    assert not mk.memory_get(first)["tombstoned"]


def test_a_word_typed_at_an_open_note_changes_nothing(mk, visit):
    put(mk, "a.md", "A note.")
    put(mk, "b.md", "A status.")
    page = visit(mk, "#graph/a.md", live=True)
    page.keyboard.press("t")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("a")
    message(page).to_contain_text("Moved to archival")
    before = snapshot(mk.base_dir)
    page.keyboard.type("track index undo xx status\n")
    await_polls(page)
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert snapshot(mk.base_dir) == before


def test_an_undo_that_fails_stays_the_next_one_and_keeps_its_message(mk, visit):
    lower, upper = save(mk, "Lower.", "Upper.")
    page, other_tab = (visit(mk, "#review", live=True) for _ in range(2))
    set_tier(page, "Lower.", "core")
    set_tier(page, "Upper.", "core")
    other_tab.reload()
    set_tier(other_tab, "Upper.", "archival")
    for _ in range(2):
        page.keyboard.press("u")
        await_polls(page)
        message(page).to_contain_text("has changed")
    assert (mk.tier_of(lower), mk.tier_of(upper)) == ("core", "archival")
    page.get_by_role("button", name="Skip it").click()
    page.keyboard.press("u")
    message(page).to_contain_text("Undone. Moved to core: Lower.")
    assert (mk.tier_of(lower), mk.tier_of(upper)) == ("recall", "archival")


def test_an_undo_outlasts_a_server_that_does_not_answer(mk, visit):
    (only,) = save(mk, "Only.")
    page = visit(mk, "#review", live=True)
    set_tier(page, "Only.", "core")
    page.route("**/*", lambda route: route.fulfill(status=429))
    page.keyboard.press("u")
    message(page).to_contain_text("Not done.")
    page.unroute("**/*")
    expect(page.locator("#trouble")).to_be_hidden(timeout=15_000)
    page.get_by_role("button", name="Try again").click()
    message(page).to_contain_text("Undone.")
    assert mk.tier_of(only) == "recall"


def test_supersede_lists_this_project_first_and_warns_before_crossing(mk, visit):
    set_clock(mk, "2026-03-04T12:00+00:00")
    (own,) = save(mk, "Backups used to run on Sunday nights.", status="confirmed")
    (foreign,) = save(mk, "Backups run daily now.", scope="blog", status="confirmed")
    save(mk, "Backups run daily here.", scope="*")
    (newer,) = save(mk, "Backups run daily.")
    page = visit(mk, "#review", live=True)
    expect(page.locator("article", has_text="daily here").locator(".badges")).to_contain_text("all projects")
    button(page, "Backups run daily.", "Supersede").click()
    choices = page.get_by_role("dialog").locator(".choice")
    expect(choices).to_have_count(3)
    expect(choices.first.locator(".origin")).to_contain_text("project: shop 2026-03-04")
    expect(choices.first.locator(".origin")).to_contain_text(own)
    choices.filter(has_text="project: blog").click()
    warning = page.get_by_role("dialog", name="across projects")
    expect(warning).to_contain_text("“blog”")
    assert mk.memory_get(newer)["supersedes"] == []
    warning.get_by_role("button", name="Supersede anyway").click()
    message(page).to_contain_text("Set to supersede")
    assert mk.memory_get(newer)["supersedes"] == [foreign]


def outlined(page):
    return expect(page.locator("article[aria-current]"))


@pytest.mark.parametrize("meanwhile", ["a save", "an external save", "a verdict above", "a verdict on the next"])
def test_after_a_verdict_the_keys_reach_the_next_card_that_was_on_screen(mk, visit, meanwhile):
    fourth, third, _, first = save(mk, "Fourth.", "Third.", "Second.", "First.")
    page = visit(mk, "#review", live=True)
    page.keyboard.press("j")
    page.keyboard.press("c")
    {
        "a save": lambda: save(mk, "Arrives.", "Arrives too."),
        "an external save": lambda: save(mk, "Arrives.", external=True),
        "a verdict above": lambda: mk.memory_confirm(first, evidence="Seen."),
        "a verdict on the next": lambda: mk.memory_confirm(third, evidence="Seen."),
    }[meanwhile]()
    page.keyboard.type("Counted.\n")
    message(page).to_contain_text("Confirmed: Second.")
    page.keyboard.type("xx")
    message(page).to_contain_text("Retracted")
    hit = [one for one in (first, third, fourth) if mk.memory_get(one)["tombstoned"]]
    assert hit == [fourth if meanwhile == "a verdict on the next" else third]


def test_a_card_that_was_never_on_screen_does_not_get_the_outline(mk, visit):
    save(mk, "Only.")
    page = visit(mk, "#review", live=True)
    page.keyboard.press("c")
    save(mk, "Arrives.")
    page.keyboard.type("Counted.\n")
    message(page).to_contain_text("Confirmed: Only.")
    await_polls(page)
    outlined(page).to_have_count(0)
    page.keyboard.press("j")
    outlined(page).to_contain_text("Arrives.")


def test_tombstones_are_restored_one_after_another(mk, visit):
    for one in save(mk, "Third.", "Second.", "First."):
        mk.memory_retract(one)
    page = visit(mk, "#review", live=True)
    for text in ("First.", "Second."):
        outlined(page).to_contain_text(text)
        save(mk, f"Arrives before {text.lower()}")
        page.keyboard.press("r")
        message(page).to_contain_text(f"Restored: {text}")
    outlined(page).to_contain_text("Third.")


def test_a_reload_gives_the_outline_to_no_other_card(mk, visit):
    _, first = save(mk, "Second.", "First.")
    page = visit(mk, "#review", live=True)
    page.wait_for_url("**/*first*")
    page.keyboard.press("c")
    mk.memory_confirm(first, evidence="Seen.")
    page.reload()
    expect(page.locator("article")).to_have_count(1)
    outlined(page).to_have_count(0)


@pytest.mark.parametrize("choice", ["Save the edit", "Save as its replacement"])
def test_a_second_tab_cannot_correct_what_the_first_replaced(mk, visit, choice):
    (old,) = save(mk, "The limit is 10.", status="confirmed")
    first, second = (visit(mk, f"#graph/{old}", live=True) for _ in range(2))
    for page, text in ((first, "The limit is 20."), (second, "The limit is 30.")):
        page.get_by_role("button", name="Correct").click()
        page.get_by_role("textbox").fill(text)
    first.get_by_role("button", name="Save as its replacement").click()
    message(first).to_contain_text("Replaced")
    second.get_by_role("button", name=choice).click()
    expect(second.get_by_role("alert")).to_contain_text("has changed")
    expect(second.get_by_role("textbox")).to_have_value("The limit is 30.")
    expect(second.locator(".panel .actions")).not_to_contain_text("Correct")
    assert [hit["snippet"] for hit in mk.search("limit")] == ["The limit is 20."]
