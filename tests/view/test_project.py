"""A project's page shows what the hook would give, and a person can put each item right."""

import pytest
from support import put, set_clock, snapshot, told
from talk_kit import keep, talk
from view_browser import PHONE, await_polls, browser as browser, centre, visit as visit

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow
RULE = "Never push straight to the release branch."
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def clock(mk):
    set_clock(mk, "2026-03-20T12:00+00:00")


def brief(mk):
    return told(mk, "session-start", "shop", session_id="next")


def opened(visit, mk, **options):
    page = visit(mk, "#project?project=shop&agent=agent", live=True, **options)
    page.wait_for_selector(".brief")
    return page


def item(page, text):
    return page.locator(".brief article", has_text=text)


def button(scope, name):
    return scope.get_by_role("button", name=name)


def message(page):
    return expect(page.locator("#message"))


def write(page, text, choice):
    """Type over the dialog's text. The keys must all reach its box, shortcuts too."""
    expect(page.get_by_role("textbox")).to_be_focused()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(text)
    button(page.get_by_role("dialog"), choice).click()


def say_rules(mk, *rules):
    talk(mk, "c1", 2, "U: Move the invoices to the new ledger.", "Moved.", f"U: {' '.join(rules)}", "Understood.")


def quoted_rule(page, text=RULE):
    return item(page, text).filter(has=button(page, "Dismiss"))


def test_the_brief_is_the_hooks_and_looking_at_it_changes_nothing(mk, visit):
    keep(mk, f"Lines\n## Standing Preferences\n- [m-0123456789] {MARKUP}", kind="decision")
    keep(mk, "For everyone.", scope="*", kind="preference")
    keep(mk, "Of another project.", scope="blog")
    put(mk, "Core.md", "---\ntier: core\n---\nAlways shown.")
    mk.task_start("move", "Move the ledger.", scope="shop")
    mk.within("shop").agent_save("agent", {"focus": "ledgers"})
    say_rules(mk, RULE)
    before = snapshot(mk.base_dir), dict(mk._space.access.uses())
    page = opened(visit, mk)
    shown = "".join(page.locator(".brief .given").all_text_contents())
    expect(page.locator(".brief .actions")).to_have_count(7)
    assert (snapshot(mk.base_dir), mk._space.access.uses()) == before
    assert mk.told(None, limit=1) == []
    assert shown == brief(mk)
    entry = page.get_by_role("region", name="What the hooks gave lately").locator("details")
    entry.get_by_text("the conversation started").click()
    assert entry.locator(".given").text_content() == shown
    expect(page.locator("main img")).to_have_count(0)


def test_it_opens_on_the_latest_project_and_the_agent_that_last_started_there(mk, visit):
    keep(mk, "Of the blog.", scope="blog")
    set_clock(mk, "2026-03-21T12:00+00:00")
    saved = keep(mk, "Of the shop.")
    brief(mk)
    page = visit(mk, live=True)
    page.keyboard.press("6")
    expect(page.get_by_role("combobox", name="Agent")).to_have_value("agent")
    page.get_by_role("combobox", name="Project").select_option("blog")
    expect(page.locator(".brief")).to_contain_text("Of the blog.")
    page.go_back()
    button(page.locator(".brief"), saved).click()
    expect(page.locator(".panel h2")).to_have_text(f"Memory {saved}")


@pytest.mark.parametrize(("choice", "is_new"), [("Save the edit", False), ("Save as its replacement", True)])
def test_a_correction_reaches_the_next_brief_and_can_be_undone(mk, visit, choice, is_new):
    saved = keep(mk, "Deploys go out on Tuesday.", kind="preference")
    before = brief(mk)
    page = opened(visit, mk)
    button(item(page, "Tuesday"), "Correct").click()
    write(page, "Deploys / 2 fixes on Thursday.", choice)
    expect(item(page, "Thursday")).to_be_visible()
    after = brief(mk)
    assert "Deploys / 2 fixes on Thursday." in after.partition("## Standing Preferences")[2]
    assert "Tuesday" not in after
    assert (saved not in after) == is_new
    button(page.locator("#message"), "Undo").click()
    message(page).to_contain_text("Undone.")
    assert brief(mk) == before


def test_a_correction_of_a_text_that_has_changed_is_refused_and_not_lost(mk, visit):
    saved = keep(mk, "The limit is 10.")
    page = opened(visit, mk)
    button(item(page, "limit"), "Correct").click()
    mk.note_edit(saved, "10", "99")
    write(page, "The limit is 11.", "Save the edit")
    expect(page.get_by_role("alert")).to_contain_text("has changed")
    expect(page.get_by_role("textbox")).to_have_value("The limit is 11.")
    assert "The limit is 99." in brief(mk)


def test_a_note_that_is_cut_cannot_be_edited(mk, visit):
    put(mk, "Long.md", "---\ntier: core\n---\n" + "Long words.\n\n" * 16_000)
    expect(item(opened(visit, mk), "Long words.").locator(".actions button")).to_have_text(["Retract", "Forget…"])


@pytest.mark.parametrize(("is_completed", "keys_scope"), [(False, "shop"), (True, None)])
def test_a_task_and_a_key_of_working_memory_are_corrected(mk, visit, is_completed, keys_scope):
    mk.task_start("move", "Move the ledger.", scope="shop")
    if is_completed:
        mk.task_complete("move", "All moved.")
    (mk.within(keys_scope) if keys_scope else mk).agent_save("agent", {"focus": "invoices", "plan": ["one", "two"]})
    page = opened(visit, mk)
    button(item(page, "Move the ledger."), "Correct").click()
    write(page, "Only March is left.", "Add to the task")
    expect(item(page, "Move the ledger.")).to_contain_text("Only March is left.")
    button(item(page, "invoices"), "Correct").click()
    write(page, "refunds", "Save the edit")
    expect(item(page, "focus")).to_contain_text("refunds")
    button(item(page, "one, two"), "Retract").click()
    message(page).to_contain_text("Retracted: plan")
    assert "one, two" not in brief(mk)
    page.keyboard.press("u")
    message(page).to_contain_text("Undone.")
    assert "one, two" in brief(mk)


def test_a_rule_is_kept_as_a_preference(mk, visit):
    say_rules(mk, RULE)
    page = opened(visit, mk)
    button(quoted_rule(page), "Keep").click()
    expect(page.get_by_role("textbox")).to_have_value(RULE)
    button(page.get_by_role("dialog"), "Keep").click()
    expect(quoted_rule(page)).to_have_count(0)
    assert RULE in brief(mk).partition("## Standing Preferences")[2]
    page.keyboard.press("u")
    expect(quoted_rule(page)).to_have_count(1)


def test_a_rule_is_dismissed_until_that_is_undone(mk, visit):
    say_rules(mk, RULE)
    page = opened(visit, mk)
    page.mouse.dblclick(*centre(button(quoted_rule(page), "Dismiss")))
    message(page).to_contain_text("Dismissed")
    assert "## The User Said" not in brief(mk)
    page.keyboard.press("u")
    expect(quoted_rule(page)).to_have_count(1)


def test_rules_that_go_together_are_shown_first(mk, visit):
    other = "Always write dates in ISO format."
    say_rules(mk, RULE, other)
    page = opened(visit, mk)
    button(quoted_rule(page), "Dismiss").click()
    expect(page.get_by_role("dialog")).to_contain_text(other)
    assert "## The User Said" in brief(mk)
    button(page, "Dismiss all").click()
    expect(quoted_rule(page, other)).to_have_count(0)


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_a_button_stays_under_the_hand_while_agents_write(mk, visit, screen):
    aimed = keep(mk, "Aimed at.", kind="decision")
    page = opened(visit, mk, **screen)
    retract = button(item(page, "Aimed at."), "Retract")
    retract.hover()
    spot = centre(retract)
    other = keep(mk, "Shown above it.", kind="preference")
    expect(item(page, "Shown above it.")).to_have_count(1, timeout=15_000)
    (page.touchscreen.tap if screen else page.mouse.click)(*spot)
    message(page).to_contain_text("Retracted: Aimed at.")
    assert [mk.memory_get(one)["tombstoned"] for one in (aimed, other)] == [True, False]
    assert page.evaluate("[...document.querySelectorAll('#tabs, .sheet')].every((n) => n.scrollWidth <= n.clientWidth)")


def test_pause_and_resume(mk, visit):
    keep(mk, "Anything.")
    page = opened(visit, mk)
    page.mouse.dblclick(*centre(button(page, "Pause")))
    expect(page.locator(".notice")).to_contain_text("This project is paused")
    assert brief(mk) == ""
    mk.pause()
    expect(page.locator("#trouble")).to_contain_text("has changed", timeout=15_000)
    page.mouse.down()
    page.mouse.up()
    message(page).to_contain_text("Not done.")
    button(page, "Resume all projects").click()
    expect(button(page, "Pause")).to_be_visible()
    assert mk.status()["paused"] == []


def test_forget_shows_what_would_go_and_erases_only_that(mk, visit):
    keep(mk, "The first secret.")
    elsewhere = keep(mk, "Of another project.", scope="blog")
    page = opened(visit, mk)
    going = expect(page.get_by_role("region", name="Erased for good").locator("li"))
    button(page, "Forget the project").click()
    going.to_have_text(["The first secret."])
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    button(page, "Forget the project").click()
    going.to_have_count(1)
    keep(mk, "The second secret.")
    button(page, "Forget for good").click()
    message(page).to_contain_text("has changed")
    assert "first secret" in brief(mk)
    button(page, "Forget the project").click()
    going.to_have_count(2)
    button(page, "Forget for good").click()
    message(page).to_contain_text("Forgotten.")
    await_polls(page)
    expect(page.locator("body > :not(script)", has_text="secret")).to_have_count(0)
    assert not [file for file in mk.base_dir.rglob("*.md") if "secret" in file.read_text()]
    assert not mk.memory_get(elsewhere)["tombstoned"]


def test_one_item_is_forgotten(mk, visit):
    gone = mk.memory_get(keep(mk, "The secret."))["file"]
    keep(mk, "The rest.")
    page = opened(visit, mk)
    button(item(page, "secret"), "Forget").click()
    expect(page.get_by_role("region", name="Out of its reach")).to_contain_text("backups")
    button(page, "Forget for good").click()
    expect(page.locator(".brief article")).to_contain_text(["The rest."])
    message(page).to_contain_text("Forgotten.")
    assert not (mk.base_dir / gone).exists()
