"""Where the page says that a fact belongs, and who a channel's members are, in a real browser."""

import shlex

import pytest
from support import run_cli
from view_browser import both, browser as browser, seen, visit as visit

from memkraft.view import live as server
from memkraft.view.page import render

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def chats(mk):
    """Mina has facts that are shared, in a project, in a group, and in her own chat, which reads the group."""
    mk.note_write("Mina", "A potter.")
    mk.channel_members("family", ["mina", "<b>Lee, Kim</b>"])
    mk.channel_members("dm-mina", ["mina"])
    mk.fact_add("Mina", "city", "Seoul", valid_from="2020-01-01")
    mk.within("shop").fact_add("Mina", "role", "owner")
    mk.within("family").fact_add("Mina", "allergy", "walnuts", multi=True)
    mk.within("dm-mina").fact_add("Mina", "allergy", "shellfish", multi=True)
    mk.within("dm-mina").fact_add("Mina", "city", "Busan", valid_from="2021-01-01")
    return mk


def open_facts(page, scope):
    page.locator("#panel-facts").get_by_role("button", name=f"Mina in {scope}" if scope else "Mina", exact=True).click()
    expect(page.locator(".about .badge").first).to_contain_text(scope or "all projects")


@both
def test_each_scopes_timeline_is_what_the_library_answers_there(chats, visit, live):
    page = visit(chats, "#facts", live=live)
    for scope in (None, "shop", "family", "dm-mina"):
        open_facts(page, scope)
        there = chats.within(scope) if scope else chats
        expect(page.locator(".fact .key")).to_have_text(there.fact_keys("Mina"))
        for key in there.fact_keys("Mina"):
            values = [fact["value"] for fact in there.fact_values("Mina", key)][::-1]
            expect(page.locator(f"[data-key={key}] .value")).to_have_text(values)
    expect(page.locator(".answer .badge")).to_have_text(["channel: dm-mina", "channel: family", "channel: dm-mina"])
    expect(page.locator(".record", has_text="Seoul")).to_contain_text("all projects")
    assert run_cli(*shlex.split(page.locator(".ask code").inner_text())[1:]).stdout.split()[0] == "shellfish"


@both
def test_a_note_lists_the_facts_of_each_scope_apart(chats, visit, live):
    page = visit(chats, f"#graph/{chats.memory_get('Mina')['file']}", live=live)
    sections = page.locator(".panel section", has_text="Facts that hold now")
    expect(sections.locator(".badge")).to_have_text(
        ["all projects", "channel: dm-mina", "channel: family", "project: shop"]
    )
    expect(sections.locator(".pairs")).to_have_text(
        ["citySeoul", "allergyshellfishcityBusan", "allergywalnuts", "roleowner"]
    )
    expect(page.locator("svg text", has_text="Mina · facts (family)")).to_have_count(1)


@both
def test_a_channel_has_members_and_a_project_none(chats, visit, live):
    page = visit(chats, "#facts", live=live)
    open_facts(page, "family")
    expect(page.locator(".members .badge")).to_have_text(chats.channel_members("family"))
    open_facts(page, "shop")
    expect(page.locator(".members")).to_have_count(0)


@pytest.mark.parametrize("address", ["#project?project=family", "#graph/{file}", "#facts/{facts}"])
def test_a_change_of_members_arrives(chats, visit, address):
    file = chats.within("family").note_write("Plan", "Dinner on Sunday.")["file"]
    facts = chats.within("family").fact_at("Mina", "allergy")["file"]
    page = visit(chats, address.format(file=file, facts=facts), live=True)
    expect(page.locator(".members .badge")).to_have_count(2)
    chats.channel_members("family", ["theo"])
    expect(page.locator(".members .badge")).to_have_text(["theo"])
    chats.channel_members("family", [])
    expect(page.locator(".members")).to_have_text("Members:none listed")


@both
def test_scopes_that_differ_in_case_stay_apart(mk, visit, live):
    for scope in ("aB3", "Ab3"):
        mk.within(scope).task_start("plan", f"Plan for {scope}")
    page = visit(mk, "#recent", live=live)
    expect(page.locator(".day .card")).to_have_count(2)
    page.get_by_label("Project", exact=True).select_option("aB3")
    expect(page.locator(".day .card")).to_have_count(1)
    page.get_by_role("tab", name="Tasks").click()
    expect(page.locator(".task > .badge")).to_have_count(2)


def test_a_page_within_a_group_holds_nothing_of_a_members_own_chat(chats):
    group = chats.within("family")
    shown = render(group) + str(server.answer(group, "note", {"path": "Mina.md"}))
    assert "walnuts" in shown
    assert [word for word in ("dm-mina", "shellfish", "Busan", "scopes/shop") if word in shown] == []


def test_retracting_one_scopes_facts_leaves_the_others(chats):
    own = chats.within("dm-mina")
    undo = server.act(chats, [{"action": "retract", **seen(chats, own.fact_at("Mina", "city")["file"])}])
    assert [own.fact_at("Mina", key)["value"] for key in ("city", "allergy")] == ["Seoul", "walnuts"]
    server.act(chats, undo)
    assert own.fact_at("Mina", "city")["value"] == "Busan"
