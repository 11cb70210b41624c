"""Clicking and typing through the page in a real browser."""

import json
import os
import shlex
import subprocess
import sys
import unicodedata

import corpus
import pytest
import view_sample
from support import child_env, put, run_cli
from view_browser import browser as browser, visit as visit

from memkraft.cli import main

HOSTILE = (
    "</script><script>alert(1)</script><!--<script><img src=x.png onerror=alert(2)> ![a](x.png) "
    "[b](javascript:alert(3)) <style>*{display:none}</style><iframe src=x.html></iframe> $data ${alert(4)}"
)


@pytest.fixture
def ids(mk):
    return view_sample.fill(mk)


def node(page, path):
    return page.locator(f'.node[data-key="{path}"] .shape')


def drawn(page):
    return set(page.locator(".node").evaluate_all("nodes => nodes.map((node) => node.dataset.key)"))


def place(page, path):
    page.evaluate("new Promise(requestAnimationFrame)")
    box = node(page, path).bounding_box()
    return complex(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def title(page):
    return page.locator(".panel h2").inner_text()


def style(locator, name):
    return locator.evaluate("(node, name) => getComputedStyle(node)[name]", name)


def test_a_click_shows_the_note_and_its_backlinks(mk, ids, visit):
    page = visit(mk)
    node(page, "Ledger.md").click()
    assert title(page) == "Ledger"
    assert "Double-entry books in Postgres." in page.locator(".panel .prose").inner_text()
    assert page.get_by_label("Backlinks").get_by_role("button").all_inner_texts() == ["Billing", "Refunds"]
    page.locator(".panel .prose").get_by_role("button", name="Postgres").click()
    assert title(page) == "Postgres"
    page.go_back()
    assert title(page) == "Ledger"
    page.reload()
    assert title(page) == "Ledger"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_colour_shows_tier_and_fading_shows_decay(mk, ids, visit, scheme):
    page = visit(mk, color_scheme=scheme)
    fills = [style(node(page, f"{name}.md"), "fill") for name in ("Billing", "Payments", "Ledger", "March outage")]
    assert fills[0] == fills[1] and len(set(fills)) == 3
    faded, lighter, whole = (
        style(node(page, f"{name}.md"), "opacity") for name in ("Cron scripts", "Staging", "Ledger")
    )
    assert float(faded) < float(lighter) < float(whole) == 1

    def is_dark():
        return int(style(page.locator("body"), "backgroundColor")[4:].split(",")[0]) < 128

    assert is_dark() == (scheme == "dark")
    page.locator("#theme").click()
    assert is_dark() != (scheme == "dark")


def test_pan_zoom_and_focus_by_mouse(mk, ids, visit):
    page = visit(mk)
    billing, ledger = place(page, "Billing.md"), place(page, "Ledger.md")
    page.mouse.move(ledger.real, ledger.imag)
    page.mouse.down()
    page.mouse.move(ledger.real + 50, ledger.imag + 30, steps=3)
    page.mouse.up()
    assert place(page, "Billing.md") == pytest.approx(billing + 50 + 30j, abs=2)
    assert title(page) == "Billing", "a drag is no click"
    page.mouse.wheel(0, -200)
    page.wait_for_timeout(100)
    assert abs(place(page, "Billing.md") - place(page, "Ledger.md")) > 1.3 * abs(billing - ledger)
    assert place(page, "Ledger.md") == pytest.approx(ledger + 50 + 30j, abs=2)
    page.get_by_role("button", name="Fit").click()
    assert place(page, "Billing.md") == pytest.approx(billing, abs=2)
    node(page, "Backups.md").dblclick()
    assert drawn(page) == {"Backups.md", "Postgres.md"}
    page.get_by_label("Focus", exact=True).select_option("2")
    assert drawn(page) == set(mk.link_graph("Backups", hops=2)["files"].values())
    page.get_by_label("Focus", exact=True).select_option("")
    assert "Billing.md" in drawn(page) and "Old vendor.md" not in drawn(page)


def test_everything_works_by_keyboard_and_in_korean(mk, ids, visit):
    page = visit(mk)
    press = page.keyboard.press
    press("/")
    page.keyboard.insert_text(unicodedata.normalize("NFD", "토스페이"))
    press("Enter")
    assert title(page) == "결제 정책"
    page.get_by_label("Search notes").fill("환불")
    for key in ("ArrowDown", "Enter", "f"):
        press(key)
    assert title(page) == "환불 절차"
    assert drawn(page) == {"환불 절차.md", "결제 정책.md", "Refunds.md"}
    for _ in range(6):
        if not page.locator(".canvas:focus").count():
            press("Shift+Tab")
    before = place(page, "Refunds.md")
    press("ArrowLeft")
    assert place(page, "Refunds.md") == pytest.approx(before + 60, abs=2)
    press("n")
    assert title(page) != "환불 절차"
    press("p")
    assert title(page) == "환불 절차"
    press("3")
    assert page.get_by_role("tab", selected=True).inner_text().startswith("Tasks")
    press("ArrowRight")
    assert page.get_by_role("heading", name="Tentative").is_visible()


def test_tasks_stand_by_state_with_their_chains(mk, ids, visit):
    page = visit(mk, "#tasks")
    assert page.locator(".column h3").all_inner_texts() == ["active 1", "blocked 1", "completed 1"]
    assert page.get_by_label("active").locator(".chain li").all_inner_texts() == mk.task_chain("migrate")
    assert page.locator(".agent .focus").all_inner_texts()[:2] == [agent["focus"] for agent in mk.agent_list()[:2]]


@pytest.mark.skipif(os.name == "nt", reason="runs the commands in a POSIX shell")
def test_the_commands_shown_do_what_they_say(mk, ids, visit, tmp_path):
    odd = "-it's $(touch made) `x` \\ 한글.md"
    put(mk, odd, "---\nstatus: tentative\n---\nOdd.")
    page = visit(mk, "#review")

    def run(group, wanted, purpose):
        cards = page.get_by_role("region", name=group).locator("article")
        card = next(card for card in cards.all() if card.get_attribute("data-id") == wanted)
        if purpose == "Confirm":
            assert card.get_by_label("Copy: Confirm").is_disabled()
            card.get_by_label("Evidence").fill("It's in the log.")
        line = card.locator(".command", has=page.get_by_text(purpose, exact=True)).locator("code").text_content()
        script = f'memkraft() {{ {shlex.quote(sys.executable)} -m memkraft "$@"; }}; {line}'
        subprocess.run(["sh", "-c", script], cwd=tmp_path, env=child_env(), check=True, capture_output=True)
        return mk.memory_get(wanted)

    assert run("Tentative", ids["tentative"], "Confirm")["status"] == "confirmed"
    assert mk.memory_get(ids["tentative"])["evidence"] == "It's in the log."
    assert run("Tentative", odd, "Confirm")["status"] == "confirmed" and not (tmp_path / "made").exists()
    assert run("External", ids["external"], "Retract")["tombstoned"]
    assert run("Superseded", ids["superseded"], "Retract the newer")["superseded_by"] is None
    assert not run("Tombstoned", ids["tombstoned"], "Restore")["tombstoned"]
    assert not run("Tombstoned", "Old vendor.md", "Restore")["tombstoned"]
    run("Decayed", "Staging.md", "Undo decay")
    assert "Staging.md" not in [entry["id"] for entry in mk.decay_list()]
    fence = page.get_by_role("region", name="External").locator("figure").inner_text()
    assert "Source: vendor mail" in fence and "**2.9%**" in fence


def test_stored_text_stays_text_even_without_the_policy(mk, visit):
    mk.note_write(HOSTILE, f"{HOSTILE}\n\n[[{HOSTILE[:60]}]] \u202egnp.exe\n| {HOSTILE} |\n- {HOSTILE}", tier="core")
    mk.memory_save(HOSTILE, scope=HOSTILE, source=HOSTILE, external=True)
    mk.fact_add(HOSTILE, "__proto__", HOSTILE, source=HOSTILE)
    mk.task_start(HOSTILE, HOSTILE, HOSTILE, HOSTILE, "constructor")
    mk.task_update(HOSTILE, HOSTILE, HOSTILE)
    mk.agent_save(HOSTILE, {"focus": HOSTILE})
    page = visit(mk, "#graph/%E0%A4%A", bypass_csp=True)
    assert title(page) == "No note at this address"
    page.get_by_role("button", name="alert(1)").first.click()
    for tab in page.get_by_role("tab").all():
        tab.click()
        text = page.get_by_role("tabpanel").inner_text()
        assert HOSTILE[:72] in text and "\u202e" not in text
    assert page.locator("main").locator("script, img, iframe, style, a, [src], [href], [onerror]").count() == 0


def test_a_large_folder_opens_on_a_neighbourhood(mk, visit):
    corpus.make(mk.base_dir, 1200)
    page = visit(mk)
    assert 5 < len(drawn(page)) < 200 and page.locator(".panel .badge").first.inner_text() == "core"
    page.get_by_label("Search notes").fill("note-119")
    page.keyboard.press("Enter")
    assert title(page) == "note-119" and "shelf-4/note-119.md" in drawn(page)
    page.get_by_label("Focus", exact=True).select_option("")
    assert page.locator(".caption").inner_text() == "The 400 best connected of 1,200"
    assert page.locator("main *").count() < 4000


def test_a_large_folder_without_links_opens_on_core_and_the_newest(mk, visit):
    for number in range(450):
        os.utime(put(mk, f"{number}.md", "Text." if number else "---\ntier: core\n---\n"), (number, number))
    assert drawn(visit(mk)) == {f"{number}.md" for number in (0, *range(51, 450))}


def test_an_empty_folder_says_how_to_begin(mk, visit):
    page = visit(mk)
    assert page.get_by_role("heading", name="No notes here yet").is_visible()
    for key in "234/f":
        page.keyboard.press(key)
    offered = {line: shlex.split(line) for line in page.locator(".command code").all_text_contents()}
    for line, words in offered.items():
        if words[-1] not in ("view", "demo"):
            assert run_cli(*words[1:]).returncode == 0, line
    assert mk.task_list() and mk.fact_keys("Billing") and mk.memory_list()["total"]


def test_the_demo_can_be_browsed(mk, visit):
    for step in json.loads(run_cli("demo", "--json").stdout):
        assert main(["--dir", str(mk.base_dir), *shlex.split(step["command"])[1:]]) == 0
    page = visit(mk, "#facts")
    page.get_by_label("True on").fill("2025-03-20")
    assert page.locator(".value").all_inner_texts() == ["baker"]
