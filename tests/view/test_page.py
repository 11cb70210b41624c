"""Building the page, and the command that writes it. No browser is needed here."""

import base64
import hashlib
import json
import re
import sys
import webbrowser

import pytest
import view_sample
from support import put, run_cli, snapshot
from talk_kit import talk

from memkraft.cli import main
from memkraft.errors import MemKraftWarning
from memkraft.view.browse import data
from memkraft.view.page import content_security_policy, render


def embedded(page):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', page, re.S)[1])


def notes_of(mk):
    return {note["path"]: note for note in embedded(render(mk))["notes"]}


def test_building_is_no_access_and_changes_nothing(mk):
    view_sample.fill(mk)
    before = snapshot(mk.base_dir), dict(mk._space.access.uses())
    render(mk)
    assert (snapshot(mk.base_dir), mk._space.access.uses()) == before


def test_the_policy_allows_exactly_the_inline_script_and_style(mk):
    page, policy = render(mk), content_security_policy()
    assert f'content="{policy}"' in page and policy.startswith("default-src 'none';")
    for kind, pattern in (("script", '<script type="module">(.*?)</script>'), ("style", "<style>(.*?)</style>")):
        digest = hashlib.sha256(re.search(pattern, page, re.S)[1].encode()).digest()
        assert f"{kind}-src 'sha256-{base64.b64encode(digest).decode()}';" in policy
    assert not re.search(r"https?:|innerHTML|outerHTML|insertAdjacentHTML", page)
    assert not mk.base_dir.exists()


def test_no_note_can_end_the_data(mk):
    text = "</script><!--<script>\u2028 $style 한글 😀"
    put(mk, "a.md", text)
    assert render(mk).count("</script>") == 2
    assert notes_of(mk)["a.md"]["text"] == text


def test_only_a_local_page_names_the_folder(mk):
    view_sample.fill(mk)
    assert json.dumps(str(mk.base_dir.parent))[1:-1] not in render(mk)
    assert embedded(render(mk, local=True))["folder"] == str(mk.base_dir)


def test_links_resolve_as_in_the_library(mk):
    put(mk, "a/Same.md", "---\naliases: [Twin]\n---\n[[Ghost]] `[[Code]]` [[Acme]]")
    put(mk, "b/Same.md", "# Long title\n[[twin|label]] [[../a/From]]")
    put(mk, "a/From.md", "[[Same#part]] [[Long title]] [[ghost]] [[Gone]]")
    put(mk, "b/From.md", "[[Same]]")
    put(mk, "Gone.md", "[[Same]]")
    mk.decay_tombstone("Gone")
    mk.fact_add("Acme", "office", "[[b/From]]")
    notes = embedded(render(mk))["notes"]
    for at, note in enumerate(notes):
        sources = [other["path"] for other in notes if at in [target for _, target in other.get("links", [])]]
        assert sorted(sources) == ([] if note["kind"] == "tombstone" else mk.link_backlinks(note["path"])), note["path"]
    assert sorted(note["path"] for note in notes if note["kind"] == "missing") == mk.link_orphans()


def test_supersession_passes_through_a_tombstone(mk):
    ids = []
    for text in ("one", "two", "three"):
        ids.append(mk.memory_save(text, scope="s", status="confirmed", supersedes=ids[-1:])["id"])
    mk.memory_retract(ids[1])
    notes = embedded(render(mk))["notes"]
    assert {note["id"]: [notes[at]["id"] for at in note["replacedBy"]] for note in notes if "replacedBy" in note} == {
        ids[0]: ids[2:]
    }


def test_of_several_tombstones_the_restorable_one_is_shown(mk):
    for text in ("first", "second"):
        put(mk, "a.md", text)
        mk.decay_tombstone("a")
    assert [note["text"] for note in embedded(render(mk))["notes"]] == ["second"]


def test_damaged_files_are_named_and_the_rest_is_shown(mk):
    put(mk, "good.md", "Fine.")
    put(mk, "merge.md", "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n")
    for path in ("old.md", "facts/old.md", "context/tasks/old.md", "context/agents/old.md"):
        put(mk, path, "결제".encode("cp949"))
    with pytest.warns(MemKraftWarning):
        notes = notes_of(mk)
    assert [path for path, note in notes.items() if "problem" not in note] == ["good.md"]
    assert notes["merge.md"]["problem"].startswith("merge.md:1: git conflict")


def test_only_the_longest_notes_are_cut(mk, monkeypatch):
    monkeypatch.setattr(data, "PAGE_CHARS", 1000)
    put(mk, "long.md", "x " * 2500)
    put(mk, "short.md", "y" * 100)
    notes = notes_of(mk)
    assert len(notes["long.md"]["text"]) == 5000 - notes["long.md"]["cut"] <= 900
    assert "cut" not in notes["short.md"]


@pytest.mark.slow
def test_a_history_grows_in_step_with_its_lines(mk):
    def size(count):
        lines = (f"- k: v{n} <!-- valid:[{9000 - n}-01-01..) recorded:{2000 + n}-01-01 -->\n" for n in range(count))
        put(mk, "facts/e.md", "".join(lines))
        return len(json.dumps(embedded(render(mk))["entities"]))

    assert size(2000) < 11 * size(200)


def test_out_only_writes(mk, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(webbrowser, "open", pytest.fail)
    put(mk, "한글.md", "내용")
    out = tmp_path / "site" / "memory.html"
    assert main(["--dir", str(mk.base_dir), "view", "--out", str(out), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"path": str(out), "bytes": out.stat().st_size}
    piped = run_cli("--dir", mk.base_dir, "view", "--out", "-", PYTHONIOENCODING="cp1252").stdout
    assert embedded(piped)["notes"] == embedded(out.read_text("utf-8"))["notes"]


def test_out_never_replaces_a_note_or_a_folder(mk):
    note = put(mk, "a.md", "Keep me.")
    for out in (note, mk.base_dir):
        result = run_cli("--dir", mk.base_dir, "view", "--out", out)
        assert result.returncode == 1 and "name a file for the page" in result.stderr
    assert note.read_text() == "Keep me."


@pytest.mark.parametrize("flags", [[], ["--out", "-"], ["--serve"]])
def test_a_missing_folder_is_refused(mk, flags):
    result = run_cli("--dir", mk.base_dir, "view", "--no-open", *flags)
    assert (result.returncode, result.stdout) == (1, "")
    assert "There is no folder" in result.stderr
    assert not mk.base_dir.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="has no such permissions")
def test_the_file_is_closed_to_others_even_if_an_open_one_stood_there(mk, tmp_path):
    put(mk, "a.md", "Hello.")
    out = tmp_path / "memory.html"
    out.touch()
    out.chmod(0o666)
    assert main(["--dir", str(mk.base_dir), "view", "--out", str(out)]) == 0
    assert out.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("state", ["live", "decayed", "tombstoned", "damaged"])
def test_private_talk_is_left_out_unless_asked_for(mk, capsys, monkeypatch, state):
    monkeypatch.setattr(data, "RECENT_IN_A_SNAPSHOT", 1)
    mk.episode_add("open", [{"role": "user", "content": "The open plan.", "at": "2026-03-01T09:00Z"}], scope="shop")
    talk(mk, "walrus", 2, "U: The ZEBRA deal is off.", "See [[Okapi]].")
    (file,) = mk.episode_read("walrus")["files"]
    if state == "decayed":
        mk.decay_apply(file)
    elif state == "tombstoned":
        mk.decay_tombstone(file)
    elif state == "damaged":
        put(mk, file, (mk.base_dir / file).read_text().replace("---\n", "---\n[broken\n", 1))

    def written(*flags):
        assert main(["--dir", str(mk.base_dir), "view", "--out", "-", *flags]) == 0
        return embedded(capsys.readouterr().out)

    shared = written()
    assert not re.search("ZEBRA|walrus|Okapi", json.dumps(shared))
    assert [entry["text"] for entry in shared["recent"]["entries"]] == ["user: The open plan."]
    assert "ZEBRA" in json.dumps(written("--private"))


def test_a_link_to_private_talk_shows_nothing_of_it(mk):
    talk(mk, "c1", 2, "U: The ZEBRA deal is off.", "Noted.")
    (file,) = mk.episode_read("c1")["files"]
    put(mk, "a.md", f"---\nstatus: tentative\nsupersedes: [{file}]\n---\n[[{file}]] and [this]({file})")
    assert "ZEBRA" not in render(mk)


@pytest.mark.parametrize("flags", [["--private"], ["--out", "a.html", "--port", "0"], ["--out", "a.html", "--serve"]])
def test_flags_of_the_other_kind_of_page_are_refused(mk, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    put(mk, "a.md", "Hello.")
    assert main(["--dir", str(mk.base_dir), "view", *flags]) == 2
    assert not (tmp_path / "a.html").exists()
