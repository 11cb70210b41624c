"""A conversation reads as one, by exchanges, however many files hold it."""

import pytest
from talk_kit import filler, talk
from view_browser import both, browser as browser, seen, visit as visit

from memkraft.view.browse import data
from memkraft.view.live import act, answer

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow
PURPOSE = "Move the invoices to the new ledger."
TURNS = [
    "U: hi",
    "Hello.",
    f"U: {PURPOSE}",
    *(f"Step {number}. {filler(number, 1900)}" for number in range(10)),
    "The kiln is moved. Shall I push?",
    "U: yes",
    "ran: git push",
    "U: Now print <b>this</b> <!-- and this --> as it is.",
    "The kiln is **printed**.",
]


@pytest.fixture
def ids(mk):
    exchanges = talk(mk, "long", 2, *TURNS)
    assert len(files(mk)) > 2
    return exchanges


def files(mk):
    return [file.relative_to(mk.base_dir).as_posix() for file in mk.base_dir.glob("episodes/*/*.md")]


@both
def test_it_is_listed_found_and_read_as_one(mk, ids, visit, live):
    page = visit(mk, live=live)
    expect(page.locator(".results .name")).to_have_text([PURPOSE])
    expect(page.locator(".panel h2")).to_have_text(PURPOSE)
    expect(page.locator(".exchange")).to_have_count(3)
    expect(page.locator(".said")).to_have_text([turn[3:] for turn in TURNS if turn.startswith("U: ")])
    for shown in ("Shall I push?", "ran: git push"):
        expect(page.locator(f".exchange[data-key={ids[0]}]").get_by_text(shown)).to_be_visible()
    expect(page.get_by_text("Step 7.")).to_be_hidden()
    page.get_by_role("searchbox").fill("step")
    expect(page.locator(".finder .summary")).to_have_text("1 found")
    page.locator(".results .choice").click()
    expect(page.locator(".panel mark").first).to_be_visible()
    page.get_by_role("tab", name="Recent").click()
    expect(page.locator(".entry .link")).to_have_text([PURPOSE])


def test_an_exchanges_id_opens_at_it_and_new_turns_move_nothing(mk, ids, visit):
    page = visit(mk, live=True, viewport={"width": 1360, "height": 400})
    page.get_by_role("searchbox").fill(ids[-1])
    page.keyboard.press("Enter")
    asked = page.locator(".said").last
    expect(asked).to_be_in_viewport()
    expect(page.locator(".said").first).not_to_be_in_viewport()
    place = asked.bounding_box()
    talk(mk, "long", 2, *TURNS, "U: And what of the refunds?", "They follow.")
    expect(page.locator(".exchange")).to_have_count(4, timeout=15_000)
    assert page.locator(".said").nth(-2).bounding_box() == place


def test_a_snapshot_finds_an_exchanges_id_too(mk, ids, visit):
    page = visit(mk, viewport={"width": 1360, "height": 400})
    page.get_by_role("searchbox").fill(ids[-1])
    page.keyboard.press("Enter")
    expect(page.locator(".said").last).to_be_in_viewport()


def test_a_very_long_one_is_read_in_stretches(mk, ids, visit, monkeypatch):
    monkeypatch.setattr(data, "FILES_BESIDE", 1)
    page = visit(mk, "#graph/long", live=True)
    expect(page.locator(".said").last).to_have_text(PURPOSE)
    page.get_by_role("button", name="Later exchanges").click()
    expect(page.get_by_role("button", name="Earlier exchanges")).to_have_count(1)
    expect(page.locator(".said").last).to_contain_text("Now print")
    expect(page.locator(".panel h2")).to_have_text(PURPOSE)


@pytest.mark.parametrize("is_retracted", [False, True])
def test_it_is_forgotten_whole(mk, ids, is_retracted):
    path = files(mk)[-1]
    if is_retracted:
        mk.decay_tombstone(path)
    plan = answer(mk, "forgetting", seen(mk, path), is_local=True)
    assert [plan["notes"][going["note"]]["label"] for going in plan["results"]] == [PURPOSE]
    act(mk, [{"action": "forget", "shown": plan["shown"], **seen(mk, path)}], is_local=True)
    assert not list(mk.base_dir.rglob("long*.md"))


def test_it_is_retracted_and_restored_whole(mk, ids):
    before = sorted(files(mk))
    undo = act(mk, [{"action": "retract", **seen(mk, before[0])}])
    assert files(mk) == []
    assert [group["total"] for group in answer(mk, "review", {})["groups"] if group["name"] == "tombstoned"] == [1]
    act(mk, undo)
    assert sorted(files(mk)) == before
