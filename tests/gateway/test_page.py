"""Sessions and the live page, conversations over REST, a stuck bank, and a mounted gateway."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from gateway_kit import Hub, in_thread, under_gunicorn
from support import put, snapshot
from view_browser import browser as browser, seen

from memkraft.cli import main
from memkraft.gateway import lanes, sessions, tokens

TALK = {"episode_id": "c1", "scope": "shop", "source": "cli", "messages": [{"role": "user", "content": "Hello there"}]}


@pytest.fixture
def hub(tmp_path):
    with in_thread(Hub(tmp_path)) as served:
        yield served


def sign_in(hub, who, bank="team", headers=None, at="/"):
    return hub.send("POST", at, None, urlencode({"token": hub.tokens[who], "bank": bank, "session": "yes"}), headers)


def session(hub, who):
    return {"Cookie": sign_in(hub, who).headers["Set-Cookie"].partition(";")[0]}


def retract(hub, note, headers):
    steps = [{"action": "retract", **note}]
    return hub.send("POST", "/page/team/act", None, steps, {"Content-Type": "application/json", **headers})


def test_a_session_opens_only_the_page_and_only_its_own_banks(hub):
    hub.save("Red secret.", bank="team")
    answer = sign_in(hub, "ben")
    assert (answer.status, answer.headers["Location"]) == (303, "/?bank=team")
    assert "HttpOnly" in answer.headers["Set-Cookie"]
    ben = session(hub, "ben")
    assert "Red secret" in hub.send("GET", "/page/team/review", None, headers=ben).text
    assert "Red secret" not in hub.send("GET", "/page/personal/review", None, headers=ben).text
    assert "Red secret" not in hub.send("GET", "/page/team/review", None, headers=session(hub, "cy")).text
    assert hub.send("GET", "/v1/banks/team/memories?scope=*", None, headers=ben).status == 401
    assert hub.send("GET", "/page/team/review", None).status == 401
    assert sign_in(hub, "red").status == 403


@pytest.mark.parametrize("how", ["sign out", "revoke", "expire"])
def test_a_session_ends(hub, how):
    cookie = session(hub, "ben")
    assert hub.send("GET", "/page/team/summary", None, headers=cookie).status == 200
    if how == "sign out":
        hub.send("POST", "/page/sign-out", None, headers=cookie)
    elif how == "revoke":
        tokens.revoke(hub.home, "ben")
    else:
        os.utime(next((hub.folder / "run/sessions").iterdir()), (0, time.time() - sessions.SECONDS - 1))
    assert hub.send("GET", "/page/team/summary", None, headers=cookie).status == 401
    assert "<form" in hub.send("GET", "/", None, headers=cookie | {"Accept": "text/html"}).text


def test_only_a_writers_own_page_writes(hub):
    note = seen(hub.home.bank("team/red"), hub.save("Keep me.", bank="team").json["file"])
    ben, before = session(hub, "ben"), snapshot(hub.folder / "banks")
    assert retract(hub, note, session(hub, "reader")).rule == "read_only"
    assert retract(hub, note, ben | {"Origin": "http://127.0.0.1:1"}).rule == "origin.foreign"
    assert retract(hub, note, ben | {"Content-Type": "text/plain"}).status == 415
    assert sign_in(hub, "ben", headers={"Origin": "http://localhost:1"}).status == 403
    assert snapshot(hub.folder / "banks") == before
    assert retract(hub, note, ben).status == 200
    assert [hub.audit()[-1][key] for key in ("who", "via", "operation")] == ["ben", "page", "review"]


def test_the_page_neither_pauses_nor_forgets(hub):
    note = seen(hub.home.bank("team/red"), hub.save("Keep me.", bank="team").json["file"])
    ben = session(hub, "ben") | {"Content-Type": "application/json"}
    before = snapshot(hub.folder / "banks/team/red")
    assert hub.send("GET", f"/page/team/forgetting?{urlencode(note)}", None, headers=ben).status == 400
    for action in ("pause", "resume", "forget"):
        step = {"action": action, "project": "shop", "paused": "", **note}
        assert hub.send("POST", "/page/team/act", None, [step], ben).rule == "local_only"
        assert hub.send("POST", "/page/team/act", None, [step, step], ben).status == 400
    assert snapshot(hub.folder / "banks/team/red") == before


@pytest.mark.parametrize(("action", "rule"), [("edit", "supersede_instead"), ("replace", "confirm.person")])
def test_a_correction_is_no_way_for_a_token_to_confirm(hub, action, rule):
    bank = hub.home.bank("team/red")
    put(bank, ".memkraft/policy.json", '{"confirm": "person"}')
    file = bank.memory_save("The limit is 10.", scope="shop", status="confirmed")["file"]
    steps = [{"action": action, "text": "The limit is 99.", **seen(bank, file)}]
    ben = session(hub, "ben") | {"Content-Type": "application/json"}
    assert hub.send("POST", "/page/team/act", None, steps, ben).rule == rule
    assert [hit["snippet"] for hit in bank.search("limit")] == ["The limit is 10."]


@pytest.mark.slow
@pytest.mark.parametrize(("who", "offered"), [("reader", []), ("ben", ["Correct", "Retract"])])
def test_a_projects_page_offers_what_the_token_may_do(hub, browser, who, offered):
    expect = pytest.importorskip("playwright.sync_api").expect
    bank = hub.home.bank("team/red")
    bank.memory_save("[fact] Deploys are on Tuesday.", scope="shop", tags="topic:t", status="confirmed")
    with browser.new_page() as page:
        page.goto(f"http://127.0.0.1:{hub.port}/?bank=team#project")
        page.get_by_label("Token").fill(hub.tokens[who])
        page.keyboard.press("Enter")
        expect(page.locator("article")).to_contain_text("Deploys are on Tuesday", timeout=30_000)
        expect(page.locator("main button:not(.link)")).to_have_text(offered)


@pytest.mark.parametrize(("who_confirms", "status"), [("anyone", "confirmed"), ("person", "tentative")])
def test_signing_in_does_not_make_a_token_a_person(hub, who_confirms, status):
    bank, file = hub.home.bank("team/red"), hub.save("Check me.", bank="team").json["file"]
    put(bank, ".memkraft/policy.json", f'{{"confirm": "{who_confirms}"}}')
    ben = session(hub, "ben") | {"Content-Type": "application/json"}
    steps = [{"action": "confirm", "evidence": "I checked.", **seen(bank, file)}]
    answer = hub.send("POST", "/page/team/act", None, steps, ben)
    assert bank.note_read(file)["status"] == status
    assert answer.status == 200 if who_confirms == "anyone" else answer.rule == "confirm.person"
    assert retract(hub, seen(bank, file), ben).status == 200


def test_a_persons_token_confirms_on_the_page_and_by_no_tool(hub, capsys):
    bank = hub.home.bank("team/red")
    saved = hub.save("Check me.", bank="team").json
    put(bank, ".memkraft/policy.json", '{"confirm": "person"}')
    assert main(["gateway", "token", str(hub.folder), "--identity", "lead", "--team", "red", "--person"]) == 0
    hub.tokens["lead"] = capsys.readouterr().out.strip()
    text, is_error = hub.tool("update_memory", "lead", bank="team", id=saved["id"], action="confirm", evidence="Seen.")
    assert is_error and "confirm.person" in text
    steps = [{"action": "confirm", "evidence": "I checked.", **seen(bank, saved["file"])}]
    hub.send("POST", "/page/team/act", None, steps, session(hub, "lead") | {"Content-Type": "application/json"})
    assert bank.memory_get(saved["id"])["status"] == "confirmed"


@pytest.mark.slow
@pytest.mark.parametrize("mount", ["", "/mem"])
def test_a_browser_stays_signed_in_behind_gunicorn(tmp_path, browser, monkeypatch, mount):
    pytest.importorskip("gunicorn")
    expect = pytest.importorskip("playwright.sync_api").expect
    monkeypatch.setenv("SCRIPT_NAME", mount)
    hub = Hub(tmp_path)
    hub.home.bank("team/red").memory_save("[fact] Deploys are on Tuesday.", scope="p", tags="topic:t")
    with under_gunicorn(hub, workers=2), browser.new_page() as page:
        page.goto(f"http://127.0.0.1:{hub.port}{mount}/?bank=team#review")
        for who, buttons in (("reader", 0), ("ann", 1)):
            page.get_by_label("Token").fill(hub.tokens[who])
            page.keyboard.press("Enter")
            expect(page.locator("article")).to_contain_text("Deploys are on Tuesday", timeout=30_000)
            page.reload()
            expect(page.locator("article")).to_contain_text("Deploys are on Tuesday", timeout=30_000)
            expect(page.get_by_role("button", name="Confirm")).to_have_count(buttons)
            expect(page.locator(".actions")).to_have_count(buttons)
            if who == "reader":
                page.get_by_role("button", name="Sign out").click()
        page.get_by_label("Bank").select_option("personal")
        expect(page.get_by_role("heading", name="Nothing needs a person")).to_be_visible(timeout=30_000)
        tokens.revoke(hub.home, "ann")
        expect(page.get_by_role("alert")).to_contain_text("revoked", timeout=30_000)


@pytest.mark.slow
def test_a_sign_in_in_another_tab_does_not_pass_for_the_first(hub, browser):
    expect = pytest.importorskip("playwright.sync_api").expect
    for who in ("ann", "ben"):
        hub.save(f"Known to {who}.", who)
    address = f"http://127.0.0.1:{hub.port}/"
    with browser.new_context() as context:
        first, second = context.new_page(), context.new_page()
        for page in (first, second):
            page.goto(f"{address}#review")
        for page, who in ((first, "ann"), (second, "ben")):
            page.get_by_label("Token").fill(hub.tokens[who])
            page.keyboard.press("Enter")
            expect(page.locator("article")).to_contain_text(f"Known to {who}.", timeout=30_000)
        expect(first.locator("article")).to_contain_text("Known to ben.", timeout=30_000)
        assert first.locator("#name").inner_text() == "ben"


def test_a_page_does_not_write_as_someone_who_signed_in_after_it(hub):
    note = seen(hub.home.bank("team/red"), hub.save("Keep me.", bank="team").json["file"])
    ann = next(token for token in tokens.every(hub.home) if token.identity == "ann")
    assert retract(hub, note, session(hub, "ben") | {"MemKraft-Token-Id": ann.id}).rule == "session.changed"
    assert not hub.home.bank("team/red").decay_is_tombstoned(note["path"])


@pytest.mark.parametrize("proxy_strips_it", [False, True])
def test_a_mounted_gateway_is_served(tmp_path, proxy_strips_it):
    sent = "" if proxy_strips_it else "/a%20b/mem"

    def mounted(app):
        def call(environ, start_response):
            below = environ["PATH_INFO"].removeprefix("/a b/mem")
            return app(environ | {"SCRIPT_NAME": "/a b/mem", "PATH_INFO": below}, start_response)

        return call

    with in_thread(Hub(tmp_path), mounted) as hub:
        assert hub.send("GET", f"{sent}/healthz", None).status == 200
        assert hub.send("GET", f"{sent}/v1/banks/team/memories?scope=*").status == 200
        assert hub.send("GET", f"{sent}/v1/banks/team%2Fmemories").rule == "path.canonical"
        assert sign_in(hub, "ann", at=sent or "/").headers["Location"] == "/a%20b/mem/?bank=team"


def test_a_conversation_goes_only_to_the_personal_bank(hub):
    first, again = hub.post("episodes", **TALK), hub.post("episodes", **TALK)
    assert (first.status, first.json["added"], again.status, again.json["added"]) == (201, 1, 200, 0)
    assert hub.home.bank("personal/ann").episode_read("c1")["messages"][0]["content"] == "Hello there"
    assert [hub.audit()[-1][key] for key in ("operation", "outcome")] == ["add_episode", "accepted"]
    assert hub.post("episodes", bank="team", **TALK).rule == "bank.personal_only"
    assert hub.post("episodes", "reader", **TALK).rule == "read_only"
    for wrong in ({"messages": "hi"}, {"episode_id": None}, {"scope": None}, {"scop": "x"}):
        assert hub.post("episodes", **TALK | wrong).status == 400, wrong


@pytest.mark.slow
def test_writers_at_a_locked_bank_are_turned_away_before_they_fill_the_server(hub, monkeypatch):
    monkeypatch.setattr(lanes, "STUCK_SECONDS", 0.2)
    with ThreadPoolExecutor(12) as pool:
        with hub.home.bank("team/red")._space.store.frozen():
            writes = [pool.submit(hub.save, f"Number {number}.", bank="team") for number in range(12)]
            deadline = time.monotonic() + 20
            while sum(write.done() for write in writes) < 9 and time.monotonic() < deadline:
                time.sleep(0.02)
            assert hub.get("memories", bank="team", scope="*").status == 200
            assert hub.save("Another team.", "cy", "team").status == 201
            assert hub.send("GET", "/healthz", None).status == 200
        answers = [write.result() for write in writes]
    assert sorted(answer.status for answer in answers) == [201] * 3 + [503] * 9
    assert {answer.headers["Retry-After"] for answer in answers if answer.status == 503} == {"1"}
    assert hub.get("memories", bank="team", scope="*").json["total"] == 3


def test_a_gateway_that_cannot_start_a_thread_still_answers(hub, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        answer = hub.send("GET", "/healthz", None)
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    assert hub.send("GET", "/healthz", None).status == 200
