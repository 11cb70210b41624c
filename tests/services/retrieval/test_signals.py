"""Each signal decides one small case, among seeded filler, and loses it when its weight is switched off.

The text is model-written. `wanted` marks the passage that must come before the one marked `rival`.
"""

import random

import pytest
from signals import SWITCHED_OFF
from support import put, set_clock

from memkraft.services.retrieval.weights import WEIGHTS

LONG = "alder birch cedar elm fir hazel larch maple oak pine rowan spruce willow yew"
PAD = "brick slate tile"


def dated(day, text):
    return f"---\ndate: {day}\n---\n{text}"


def memory(day, text):
    return f"---\nid: m-00000000{day:02}\ncreated: 2026-03-{day:02}\n---\n{text}"


def talk(*turns):
    return "\n\n".join([*turns, "Ann: hello", "Bob: hello", "Ann: bye", "Bob: bye"])


def pair(rival, wanted):
    """A tie goes to the rival, whose path comes first."""
    return {"a.md": rival, "b.md": wanted}


def one(*passages):
    return {"a.md": "\n\n".join(passages)}


CASES = {
    "saturation": ("kiln", pair("kiln rival brick", "kiln wanted kiln")),
    "by_length": ("kiln", pair(f"kiln rival {PAD} {PAD}", "kiln wanted")),
    "date": ("kiln on 3 March 2026", pair(dated("2025-09-01", "kiln rival"), dated("2026-03-03", "kiln wanted"))),
    "date_slack_days": (
        "kiln on 3 March 2026",
        pair(dated("2025-09-01", "kiln rival"), dated("2026-03-08", "kiln wanted")),
    ),
    "mentioned_date": (
        "kiln on 3 March 2026",
        {"a.md": dated("2026-03-04", "kiln rival brick\n\nslate\n\ntile\n\nkiln wanted yesterday")},
    ),
    "mentioned_days": (
        "kiln on 3 March 2026",
        {"a.md": dated("2027-03-04", "kiln wanted brick\n\nslate\n\ntile\n\nkiln rival last year")},
    ),
    "file": ("kiln glaze", pair(f"kiln rival\n\n{PAD}", "kiln wanted\n\nbrick\n\nslate\n\nglaze")),
    "name": ("kiln glaze", {"a.md": "kiln rival\n\nx\n\ny\n\nglaze", "glaze.md": f"kiln wanted\n\nx\n\ny\n\n{PAD}"}),
    "name_holds_query": ("kiln", {"a.md": "kiln rival", "kiln log.md": "wanted"}),
    "name_is_query": ("kiln", {"a kiln log.md": "kiln rival", "kiln.md": f"wanted {PAD}"}),
    "heading": ("kiln glaze", one("kiln rival", "brick", "## glaze", "slate", "tile", "kiln wanted")),
    "phrase": ("kiln glaze", pair("glaze kiln rival", "kiln glaze wanted")),
    "sentence": (LONG, pair("oak rival. fir brick.", "oak wanted fir. brick.")),
    "long_query_terms": (LONG, pair("oak rival. fir brick.", "oak wanted fir. brick.")),
    "label": ("owner", pair("rival owner brick", "owner: wanted brick")),
    "next_passage": ("kiln glaze", one("kiln rival", "brick", "slate", "tile", "glaze", "kiln wanted")),
    "second_next_passage": ("kiln glaze", one("kiln rival", "brick", "slate", "glaze", "tile", "kiln wanted")),
    "previous_passage": ("kiln glaze", one("kiln rival", "brick", "slate", "kiln wanted", "glaze")),
    "answer": ("kiln glaze", one("glaze.", "kiln rival", "brick", "slate", "tile", "glaze?", "kiln wanted")),
    "heading_factor": ("kiln", pair("## kiln rival", "kiln wanted")),
    "reference_factor": ("kiln", pair("![[kiln rival]]", "kiln wanted")),
    "question_factor": ("kiln", pair("kiln rival?", "kiln wanted.")),
    "speaker_factor": (
        "Ann kiln glaze oak",
        one(talk("Bob: kiln glaze oak rival", "x", "y", f"Ann: kiln wanted {PAD}")),
    ),
    "fits_question_factor": ("When is the kiln lit?", pair("kiln rival brick", "kiln wanted Monday")),
    "crowding": ("kiln", pair("kiln brick\n\nx\n\ny\n\nkiln rival", "kiln wanted\n\nx\n\ny\n\nkiln slate tile")),
    "recall_tier_factor": ("kiln", pair("kiln rival", "---\ntier: core\n---\nkiln wanted")),
    "archival_tier_factor": ("kiln", pair("---\ntier: archival\n---\nkiln rival", "kiln wanted")),
    "sidelined_factor": ("kiln", pair("---\nstatus: deprecated\n---\nkiln rival", "kiln wanted")),
    "near_equal": ("kiln", pair(memory(1, f"kiln rival {LONG}"), memory(2, f"kiln wanted {PAD} " + "x " * 12))),
    "near_equal_wording": ("kiln", pair(memory(1, f"kiln rival {PAD}"), memory(2, f"kiln wanted {PAD} oak fir"))),
    "same_wording": ("kiln", pair(memory(1, f"kiln rival {PAD}"), memory(2, f"kiln wanted {PAD} oak fir"))),
    "vague_word": ("kiln thing", pair("thing rival", "kiln wanted")),
    "word_fragment": ("kiln 窯", pair("窯 rival", "kiln wanted")),
    "typo_odds": ("kiln", {"a.md": "kilt rival", "b.md": "kiln wanted"}),
    "correction": ("kilm", {"b.md": "kiln wanted"}),
    "also_correction": (
        "kilm",
        {"b.md": "kiln wanted", "c.md": "kilm"} | {f"k{n}.md": f"kiln {LONG}" for n in range(6)},
    ),
    "other_form": ("Rechnungen", {"b.md": "Rechnung wanted"}),
    "word_part": ("kilnglaze", {"b.md": "kiln glaze wanted"}),
    "nearest_word": ("database", {"b.md": "db wanted"}),
    "farthest_word": ("buy", {"b.md": "wanted acquire"}),
    "few_matches": ("Server", {"b.md": "Servern wanted"}),
    "related_note_terms": (
        "database kiln",
        pair("db db db rival", "kiln wanted") | {"c.md": "brick " * 9000, "d.md": "kiln"},
    ),
    "related_alone": (f"database {LONG}", {"a.md": "db rival", "b.md": "oak wanted"}),
}
# Where the rival must not be found at all.
EXCLUDED = ("typo_odds", "related_alone")


def is_won(mk, name):
    hits = mk.search(CASES[name][0], fuzzy=name in ("typo_odds", "correction", "also_correction"), top_k=50)
    order = [mark for hit in hits if hit["score"] for mark in ("wanted", "rival") if mark in hit["snippet"]]
    return order == ["wanted"] if name in EXCLUDED else order[:1] == ["wanted"]


@pytest.mark.parametrize("name", SWITCHED_OFF)
def test_a_signal_decides_its_case(mk, name, monkeypatch):
    dice = random.Random(7)
    set_clock(mk, "2026-06-01T00:00:00+00:00")
    filler = {f"z{n}.md": " ".join(f"w{dice.randrange(99)}" for _ in range(dice.randint(4, 12))) for n in range(12)}
    for path, text in (filler | CASES[name][1]).items():
        put(mk, path, text)
    assert is_won(mk, name)
    monkeypatch.setattr(WEIGHTS, name, SWITCHED_OFF[name])
    assert not is_won(mk, name)
