"""`memkraft told`: what the hooks gave, to which conversation, and why."""

import json

import pytest
from support import set_clock, snapshot, told
from talk_kit import keep

from memkraft import InvalidInputError
from memkraft.cli import main
from memkraft.core.rights import Rights
from memkraft.markdown.names import TOLD
from memkraft.memory import confined as confined_to

QUESTION = "When do deploys go out?"


@pytest.fixture
def given(mk):
    """What one conversation of each of two projects was given, the newer first."""
    set_clock(mk, "2026-03-02T09:00:00+00:00")
    keep(mk, "Deploys go out on Tuesdays.")
    keep(mk, "Posts go out on Mondays.", "blog")
    brief = told(mk, "session-start", "blog", session_id="first")
    return [told(mk, "prompt", "shop", session_id="second", prompt=QUESTION), brief]


def shown(mk, capsys, *flags):
    assert main(["--dir", str(mk.base_dir), "told", *flags]) == 0
    return capsys.readouterr().out


def test_it_shows_what_was_given_to_whom_and_why(mk, given, capsys):
    told(mk, "prompt", "shop", session_id="second", prompt="thanks")
    entries = json.loads(shown(mk, capsys, "--json"))
    assert [entry["text"] for entry in entries] == given
    assert [(entry["hook"], entry["conversation"]) for entry in entries] == [
        ("prompt", "second"),
        ("session-start", "first"),
    ]
    printed = shown(mk, capsys)
    assert all(entry["why"] and entry["why"] in printed for entry in entries)
    assert printed.index("Mondays") < printed.index("Tuesdays")


def test_it_keeps_to_a_scope_a_limit_and_the_callers_rights(mk, given, capsys):
    assert [entry["text"] for entry in json.loads(shown(mk, capsys, "--json", "--scope=blog"))] == given[1:]
    assert [entry["text"] for entry in mk.told(None, limit=1)] == given[:1]
    confined = confined_to(mk, Rights.of(False, "shop", None, False))
    assert [entry["text"] for entry in confined.told(None, limit=10)] == given[:1]
    with pytest.raises(InvalidInputError):
        confined.told("blog", limit=10)


def test_the_log_is_local_and_bounded_and_keeps_the_newest(mk, given, monkeypatch):
    monkeypatch.setattr("memkraft.talk.hooks.told._MOST_BYTES", 2000)
    before = snapshot(mk.base_dir)
    for number in range(10):
        told(mk, "prompt", "shop", session_id=str(number), prompt=QUESTION)
        assert (mk.base_dir / TOLD).stat().st_size <= 2000
    assert [entry["conversation"] for entry in mk.told(None, limit=3)] == ["9", "8", "7"]
    assert snapshot(mk.base_dir) == before


def test_a_damaged_line_is_skipped(mk, given):
    with open(mk.base_dir / TOLD, "ab") as file:
        file.write(b'{"at": "2026\n[]\n{"hook": "prompt"}\n\xff\n')
    assert [entry["text"] for entry in mk.told(None, limit=10)] == given


def test_a_log_that_cannot_be_written_costs_the_model_nothing(mk):
    saved = keep(mk, "Deploys go out on Tuesdays.")
    (mk.base_dir / TOLD).mkdir(parents=True)
    assert saved in told(mk, "prompt", "shop", prompt=QUESTION)
