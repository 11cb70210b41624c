"""The live page's server: who may reach it, what it answers, and that every action can be undone."""

import http.client
import json
import os
import subprocess
import sys
from urllib.parse import urlencode, urlsplit

import pytest
import view_sample
from support import child_env, put, set_clock, snapshot
from talk_kit import talk
from view_browser import seen, serving

from memkraft.errors import InvalidInputError, MemKraftError
from memkraft.view import live
from memkraft.view.browse import data

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def ids(mk):
    return view_sample.fill(mk)


def send(url, method="GET", body=None, headers=None):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=30)
    try:
        connection.request(method, f"{parts.path}?{parts.query}", body, headers or {})
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()
    finally:
        connection.close()


def notes(mk):
    return {path: content for path, content in snapshot(mk.base_dir).items() if "decay.jsonl" not in str(path)}


def standing(mk):
    return notes(mk), [(entry["id"], entry["decay_weight"]) for entry in mk.decay_list()]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--serve"]])
def test_the_command_prints_its_address_first_and_serves_on_loopback(mk, ids, flags):
    command = [sys.executable, "-m", "memkraft", "--dir", str(mk.base_dir), "view", "--no-open", *flags]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=child_env()
    ) as server:
        try:
            address = server.stdout.readline().strip()
            status, headers, page = send(address)
        finally:
            server.terminate()
    assert address.startswith("http://127.0.0.1:")
    assert status == 200
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert "Turns usage" not in page, "it loads only what it shows"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for a browser is a POSIX command")
def test_plain_view_opens_the_live_page_by_an_address_that_works_once(mk, ids):
    command = [sys.executable, "-m", "memkraft", "--dir", str(mk.base_dir), "view"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=child_env(BROWSER="echo %s")) as server:
        try:
            address, opened = (server.stdout.readline().strip() for _ in range(2))
            (status, headers, _), again = send(opened), send(opened)
        finally:
            server.terminate()
    assert urlsplit(address).path.strip("/") not in opened
    assert (status, headers["Location"], again[0]) == (303, urlsplit(address).path, 403)


def test_nothing_is_reached_without_the_secret_or_from_another_site(mk, ids):
    before = snapshot(mk.base_dir)
    retract = json.dumps([{"action": "retract", **seen(mk, "Billing.md")}])
    with serving(mk) as address:
        root = f"http://{urlsplit(address).netloc}/"
        for route in ("", "summary", "wrong/summary", "act"):
            assert send(root + route)[0] == send(root + route, "POST", retract, JSON)[0] == 403
        for headers in (
            {"Host": "notes.example"},
            {"Origin": "https://notes.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ):
            assert send(address + "summary", headers=headers)[0] == 403
            assert send(address + "act", "POST", retract, JSON | headers)[0] == 403
        assert send(address + "act", "POST", retract, JSON | {"Sec-Fetch-Site": "same-site"})[0] == 403
        assert send(address + "act", "POST", retract, {"Content-Type": "text/plain"})[0] == 415
        assert send(address + "act?" + urlencode({"action": "retract", "path": "Billing.md"}))[0] == 405
        assert snapshot(mk.base_dir) == before
        assert send(address + "act", "POST", retract, JSON | {"Origin": root[:-1]})[0] == 200
    assert mk.decay_is_tombstoned("Billing.md")


@pytest.mark.slow
def test_asking_is_no_access_and_an_unchanged_answer_is_not_sent_again(mk, ids):
    before = snapshot(mk.base_dir), dict(mk._space.access.uses())
    questions = (
        "summary overview around note renamed search entities tasks review recent projects project told forgetting"
    )
    with serving(mk) as address:
        for question in questions.split():
            url = f"{address}{question}?{urlencode({**seen(mk, 'Billing.md'), 'q': 'bill', 'project': 'shop'})}"
            status, headers, _ = send(url)
            assert status == 200, question
            assert send(url, headers={"If-None-Match": headers["ETag"]})[::2] == (304, ""), question
        for bad in ("nothing", "review?limit=0", "review?limit=x", "around?hops=-1", "note?path=%ff"):
            assert send(address + bad)[0] == 400, bad
        for path in ("../../etc/passwd", ".memkraft/config.json", str(mk.base_dir / "Billing.md")):
            assert json.loads(send(f"{address}note?{urlencode({'path': path})}")[2])["notes"] == []
    assert (snapshot(mk.base_dir), mk._space.access.uses()) == before


@pytest.mark.slow
def test_every_action_is_undone_byte_for_byte(mk, ids):
    put(mk, "Bare.md", "No properties.\r\n")
    file = {name: mk.memory_get(memory_id)["file"] for name, memory_id in ids.items()}
    before = standing(mk)
    for step in (
        {"action": "confirm", "path": file["tentative"], "evidence": "Saw it."},
        {"action": "confirm", "path": file["external"], "evidence": "Rang them."},
        {"action": "retract", "path": file["newer"]},
        {"action": "retract", "path": "Staging.md"},
        {"action": "restore", "path": file["tombstoned"]},
        {"action": "undecay", "path": "Staging.md"},
        {"action": "supersede", "path": file["newer"], "older": seen(mk, file["tentative"])},
        {"action": "supersede", "path": "Bare.md", "older": seen(mk, "Ledger.md")},
        {"action": "tier", "path": "Billing.md", "tier": "archival"},
        {"action": "tier", "path": "Bare.md", "tier": "core"},
        {"action": "edit", "path": "Bare.md", "text": "Two\nlines.\n"},
        {"action": "edit", "path": "Billing.md", "text": ""},
        {"action": "edit", "path": file["newer"], "text": "Other words.\n"},
    ):
        undo = live.act(mk, [step | seen(mk, step["path"])])
        assert standing(mk) != before, step
        live.act(mk, undo)
        assert standing(mk) == before, step


@pytest.mark.parametrize(
    "steps",
    [
        {"action": "retract", "path": "Billing.md"},
        [],
        [{"action": "delete", "path": "Billing.md"}],
        [{"action": "retract", "path": "Gone.md"}],
        [{"action": "retract", "path": "Fraud checks"}],
        [{"action": "retract", "path": 7}],
        [{"action": "confirm", "path": "Billing.md", "evidence": "It is confirmed already."}],
        [{"action": "confirm", "path": "Draft.md", "evidence": " "}],
        [{"action": "restore", "path": "Staging.md"}],
        [{"action": "edit", "path": "Billing.md", "text": "---\ntier: core\n---\n"}],
        [{"action": "edit", "path": "Billing.md", "text": 7}],
        [{"action": "replace", "path": "Billing.md", "text": "Only a memory has a replacement."}],
        [{"action": "report", "path": "Billing.md", "text": "It is no task."}],
        [{"action": "key", "path": "Billing.md", "key": "focus", "project": "shop"}],
        [{"action": "keep", "project": "shop", "path": "Billing.md"}],
        [{"action": "undismiss", "path": "Billing.md"}],
        [{"action": "pause", "path": "Billing.md"}],
        [{"action": "forget", "path": "Billing.md"}],
        [{"action": "supersede", "path": "Billing.md", "older": "Billing.md"}],
        [{"action": "supersede", "path": "Billing.md", "older": {"path": "Ledger.md", "version": "another"}}],
        [{"action": "retract", "path": "Billing.md", "version": "another"}],
        [{"action": "retract", "path": "Billing.md", "version": None}],
        [{"action": "retract", "path": "Billing.md"}, {"action": "tier", "path": "Ledger.md", "tier": "top"}],
    ],
    ids=str,
)
def test_a_failed_action_changes_nothing(mk, steps):
    for name in ("Billing", "Ledger", "Staging"):
        put(mk, f"{name}.md", "[[Fraud checks]]")
    put(mk, "Draft.md", "---\nstatus: tentative\n---\n")
    before = snapshot(mk.base_dir)
    if isinstance(steps, list):
        steps = [{"version": seen(mk, str(step["path"]))["version"]} | step for step in steps]
    with pytest.raises(MemKraftError):
        live.act(mk, steps, is_local=True)
    assert snapshot(mk.base_dir) == before


def confirm_anew(mk, path):
    mk.memory_demote(path)
    mk.as_author("ben").memory_confirm(path, evidence="Ben's own.")


@pytest.mark.parametrize(
    ("step", "meanwhile"),
    [
        ({"action": "tier", "tier": "core"}, lambda mk, path: mk.tier_set(path, tier="archival")),
        ({"action": "confirm", "evidence": "Mine."}, confirm_anew),
        ({"action": "undecay"}, lambda mk, path: mk.decay_apply(path, decay_rate=0.1)),
        ({"action": "retract"}, lambda mk, path: put(mk, path, "Another note.")),
    ],
    ids=["tier", "confirm", "undecay", "retract"],
)
def test_an_undo_does_not_wipe_a_later_change(mk, step, meanwhile):
    path = mk.memory_save("Ports are opened by ticket.", scope="ops")["file"]
    mk.decay_apply(path, decay_rate=0.5)
    undo = live.act(mk, [step | seen(mk, path)])
    meanwhile(mk, path)
    before = standing(mk)
    with pytest.raises(MemKraftError) as refusal:
        live.act(mk, undo)
    assert (refusal.value.code, standing(mk)) == ("changed", before)


def correction(mk, kind, old, text):
    """The step that corrects `old`, as a tab that is opened now would send it."""
    if kind in ("edit", "replace"):
        return {"action": kind, "text": text, **seen(mk, old)}
    if kind == "supersede":
        newer = mk.memory_save(text, scope="ops", status="confirmed")["file"]
        return {"action": kind, "older": seen(mk, old), **seen(mk, newer)}
    rival = mk.memory_save(text, scope="ops", supersedes=old)["file"]
    return {"action": kind, "evidence": "Counted.", **seen(mk, rival)}


@pytest.mark.parametrize("second", ["edit", "replace", "supersede", "confirm"])
@pytest.mark.parametrize("first", ["replace", "supersede", "confirm"])
def test_of_two_tabs_that_correct_one_memory_the_second_is_refused(mk, first, second):
    old = mk.memory_save("The limit is 10.", scope="ops", status="confirmed")["file"]
    early, late = correction(mk, first, old, "The limit is 20."), correction(mk, second, old, "The limit is 30.")
    undo = live.act(mk, [early])
    before = standing(mk)
    with pytest.raises(MemKraftError) as refusal:
        live.act(mk, [late])
    assert (refusal.value.code, standing(mk)) == ("changed", before)
    live.act(mk, undo)
    assert live.act(mk, [late]), "once the first is undone, the second holds"


@pytest.mark.parametrize("kind", ["edit", "replace", "supersede"])
def test_what_has_been_replaced_cannot_be_corrected_after_a_reload_either(mk, kind):
    old = mk.memory_save("The limit is 10.", scope="ops", status="confirmed")["file"]
    live.act(mk, [correction(mk, "replace", old, "The limit is 20.")])
    late = correction(mk, kind, old, "The limit is 30.")
    before = standing(mk)
    with pytest.raises(InvalidInputError):
        live.act(mk, [late])
    assert standing(mk) == before


def test_a_replacement_inherits_all_but_the_old_ones_origin(mk):
    labels = {"kind": "decision", "tags": ["ops"], "keywords": ["quota", "cap"], "source": "a ticket"}
    old = mk.as_author("scout").memory_save("The limit is 10.", scope="ops", status="working", **labels)["file"]
    mk.tier_set(old, tier="core")
    mk.note_edit(old, "scope: ops", "scope: ops\nowner: Ana\nquote: ten at most")
    (undo,) = live.act(mk, [correction(mk, "replace", old, "The limit is 20.")])
    before, after = (mk.note_read(path)["properties"] for path in (old, undo["path"]))
    inherited = {key for key, value in before.items() if after.get(key) == value}
    assert inherited == {"scope", "status", "kind", "tags", "keywords", "tier", "owner"}
    assert [hit["file"] for hit in mk.search("quota")] == [undo["path"]]


def test_a_rule_kept_in_other_words_holds_no_quotation_and_is_named_by_forget(mk):
    set_clock(mk, "2026-03-20T12:00+00:00")
    talk(mk, "c1", 2, "U: Move the invoices.", "Moved.", "U: Never push straight to the walrus branch.", "Understood.")
    (rule,) = (item["rule"] for item in live.answer(mk, "project", {"project": "shop"})["items"] if "rule" in item)
    (undo,) = live.act(mk, [{"action": "keep", "project": "shop", "version": rule["version"], "text": "Use reviews."}])
    kept = mk.memory_get(undo["path"])
    assert (kept["status"], mk.forget("c1")["quoted_by"]) == ("confirmed", [kept["id"]])
    assert not [file for file in mk.base_dir.rglob("*.md") if "walrus" in file.read_text()]


def test_review_lists_a_file_with_one_bad_line(mk):
    put(mk, "good.md", "Fine.")
    put(mk, "bad.md", "---\ntier: core\n[broken\n---\nText.")
    found = live.answer(mk, "review", {})
    (damaged,) = (group["notes"] for group in found["groups"] if group["name"] == "damaged")
    assert [found["notes"][place]["path"] for place in damaged] == ["bad.md"]


@pytest.mark.parametrize("how", ["with its links", "with its folder"])
def test_a_renamed_note_is_found_among_many_that_changed_with_it(mk, monkeypatch, how):
    monkeypatch.setattr(data, "_RENAMES_TRIED", 2)
    os.utime(put(mk, "old/Kiln.md", "The kiln; see [[Kiln#Heat]]."), (1000, 1000))
    for number in range(5):
        put(mk, f"old/{number}.md", f"Page {number} of [[Kiln]].")
    trace = live.answer(mk, "note", {"path": "old/Kiln.md"})["trace"]
    if how == "with its links":
        path = mk.note_rename("Kiln", "Oven")["file"]
    else:
        path = "new/Kiln.md"
        (mk.base_dir / "old").rename(mk.base_dir / "new")
    assert live.answer(mk, "renamed", {"trace": trace})["paths"] == [path]


def test_undoing_a_confirmation_brings_back_the_one_before_it(mk):
    set_clock(mk, "2026-03-04T12:00+00:00")
    path = mk.memory_save("Ports are opened by ticket.", scope="ops")["file"]
    mk.as_author("ben").memory_confirm(path, evidence="Ben's own.")
    mk.memory_demote(path)
    before = notes(mk)
    set_clock(mk, "2026-03-05T12:00+00:00")
    live.act(mk, live.act(mk, [{"action": "confirm", "evidence": "Mine.", **seen(mk, path)}]))
    assert "confirmed_by: ben" in (mk.base_dir / path).read_text()
    assert notes(mk) == before


def test_other_projects_do_not_crowd_out_the_one_asked_for(mk, monkeypatch):
    monkeypatch.setattr(live, "_HITS", 2)
    own = mk.memory_save("The kiln is slow to heat in winter.", scope="shop")["file"]
    for number in range(3):
        mk.memory_save(f"Kiln kiln {number}.", scope="blog")
    assert live.answer(mk, "search", {"q": "kiln", "project": "shop"})["notes"][0]["path"] == own


def test_a_person_confirms_where_agents_may_not(mk):
    file = mk.memory_save("Ports are opened by ticket.", scope="ops")["file"]
    put(mk, ".memkraft/policy.json", '{"confirm": "person"}')
    live.act(mk, [{"action": "confirm", **seen(mk, file), "evidence": "I asked."}])
    assert mk.memory_get(file)["evidence"] == "I asked."


def test_search_is_the_librarys_and_then_what_it_withholds(mk, ids):
    found = live.answer(mk, "search", {"q": "webhook retries"})
    paths = [found["notes"][result["note"]]["path"] for result in found["results"]]
    hits = mk.search("webhook retries")
    assert paths == [*dict.fromkeys(hit["file"] for hit in hits), mk.memory_get(ids["tentative"])["file"]]
    assert found["results"][0]["excerpt"] == hits[0]["snippet"]


@pytest.mark.parametrize("query", ["kiln", "the"])
def test_a_cut_search_counts_files_and_not_passages(mk, monkeypatch, query):
    monkeypatch.setattr(live, "_HITS", 3)
    put(mk, "other.md", "Glaze.")
    for number in range(5):
        put(mk, f"{number}.md", "The kiln.\n\n# More\n\nThe kiln again.")
    assert live.answer(mk, "search", {"q": query})["total"] == 5


@pytest.mark.slow
def test_an_answer_does_not_grow_with_the_folder(mk):
    def sizes(count):
        for number in range(count):
            put(mk, f"n/{number:04}.md", "[[Hub]]")
        questions = ("summary", "overview", "around", "note", "review", "recent")
        return [len(live.answer(mk, question, {"path": "Hub"})["notes"]) for question in questions]

    assert sizes(450) == sizes(900)


@pytest.mark.slow
def test_a_long_task_keeps_its_whole_chain(mk):
    with mk.batch():
        mk.task_start("relay", "Pass it on.", agent="runner 0")
        for number in range(170):
            mk.task_delegate("relay", f"runner {number}", f"runner {number + 1}")
    (task,) = live.answer(mk, "tasks", {})["tasks"]
    assert (mk.base_dir / ".memkraft/history").is_dir()
    assert (task["chain"], task["events"]) == (mk.task_chain("relay"), 171)
