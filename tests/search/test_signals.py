"""Each signal decides one small case, among seeded filler, and loses it when its weight is switched off.

The text is model-written. `wanted` marks the passage that must come before the one marked `rival`.
"""

import random

import pytest
import talk_kit
from signals import SWITCHED_OFF
from support import put, set_clock, told
from talk_kit import chatter, filler

from memkraft import MemKraft
from memkraft.search.query import parse
from memkraft.search.weights import WEIGHTS
from memkraft.talk.recall import odds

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
    notes = {f"z{n}.md": " ".join(f"w{dice.randrange(99)}" for _ in range(dice.randint(4, 12))) for n in range(12)}
    for path, text in (notes | CASES[name][1]).items():
        put(mk, path, text)
    assert is_won(mk, name)
    monkeypatch.setattr(WEIGHTS, name, SWITCHED_OFF[name])
    assert not is_won(mk, name)


def store(mk, conversations):
    """Each is its turns, or a day and its turns. Those of one day start together, so neither is the last word."""
    set_clock(mk, "2026-06-01T00:00:00+00:00")
    for number, turns in enumerate([chatter(8), *conversations]):
        day, *turns = turns if isinstance(turns[0], int) else (2, *turns)
        talk_kit.talk(mk, f"c{number}", day, *turns)


def recalled(mk, query, **more):
    return [hit["excerpt"] for hit in mk.memory_recall(query, scope="shop", **more)["results"]]


def leads(query, **more):
    return lambda mk: "wanted" in "".join(recalled(mk, query, **more)[:1])


def is_found(query, **more):
    return lambda mk: "wanted" in "".join(recalled(mk, query, **more))


def is_shown(query):
    """Within a budget that has room for one line."""
    return is_found(query, limit=1, budget=30)


def is_quoted(prompt):
    return lambda mk: "wanted" in told(mk, "prompt", "shop", prompt=prompt)


def is_not_quoted(prompt):
    return lambda mk: "rival" not in told(mk, "prompt", "shop", prompt=prompt)


def ends_with_it(mk):
    return "wanted" in "".join(recalled(mk, "where did we stop?", limit=1))


ASK = "U: Brick slate tile."
OLD_WORD = (2, "U: Kiln glaze rival, with oak and fir.")
LAST_WORD_THIRD = [
    OLD_WORD,
    (1, "U: Kiln glaze, brick slate tile."),
    (9, "U: Kiln glaze wanted, with oak and fir, elm, yew?"),
]
# For each weight of talk: a value that switches it off, what must hold only while it is on, and the conversations.
TALK_CASES = {
    "everyday_in_talk": (2, leads("file kiln"), [["U: The file, rival."], ["U: The kiln, wanted, brick."]]),
    "related_in_talk": (0.1, leads("database kiln"), [["U: The db is wanted."], *[["U: The kiln rival."]] * 5]),
    "matter_lines": (0, leads("kiln glaze"), [OLD_WORD, (9, "U: Kiln wanted, with oak and fir.")]),
    "same_matter": (9, leads("kiln glaze"), [OLD_WORD, (9, "U: Kiln wanted, with oak and fir.")]),
    "matter_asked": (0, leads("kiln glaze"), [OLD_WORD, (9, f"U: Kiln glaze wanted. {filler(1, 12)}")]),
    "matter_nearby": (0, leads("kiln glaze"), [[OLD_WORD[1], f"U: The kiln is wanted. {filler(1, 4)}"]]),
    "later_looked_at": (0, leads("kiln glaze", limit=2), LAST_WORD_THIRD),
    "later_score": (9, leads("kiln glaze", limit=2), LAST_WORD_THIRD),
    "room_for_a_hit": (300, is_found("kiln", limit=1), [["U: Light the kiln.", f"Then {LONG} {LONG} {LONG} wanted."]]),
    "quote_question": (9, is_quoted("Is the kiln glaze oak?"), [["U: Kiln glaze is wanted."]]),
    "quote_request": (0.8, is_not_quoted("Paint the kiln glaze oak."), [["U: Kiln glaze rival."]] * 6),
    "quote_two_words": (0.8, is_not_quoted("Is the kiln glazed?"), [["U: Kiln glaze rival."]] * 4),
    "quote_short_prompt": (99, is_not_quoted(f"Kiln glaze {LONG} {filler(1, 16)}"), [["U: Kiln glaze rival."]]),
    "quote_second": (0, is_not_quoted("Is the kiln glaze oak?"), [["U: Kiln glaze is wanted."], ["U: An oak rival."]]),
}
ODDS_CASES = {
    "lateness": (-1, leads("kiln", limit=1), [(2, "U: Kiln rival here."), (9, "U: Kiln wanted here.")]),
    "line_words": (-1, is_shown("kiln"), [[f"{PAD} rival {PAD} {PAD}.\n{PAD} kiln wanted {PAD}."]]),
    "typed": (0, is_shown("kiln"), [[f"U: The kiln is wanted {PAD} {PAD}.", f"The kiln is rival {PAD}."]]),
    "answer": (0, is_shown("kiln"), [[f"Kiln rival {PAD} {PAD}.", f"A. B. C. Kiln wanted {PAD} {PAD}."]]),
    "exact": (0, is_shown("kiln"), [[f"A. Kiln rival {PAD} {PAD} oak. Kiln `wanted` {PAD} {PAD}."]]),
    "question": (0, is_shown("kiln"), [[f"A. Kiln rival {PAD} {PAD} oak? Kiln wanted {PAD} {PAD}."]]),
    "time_asked": (0, is_shown("When is the kiln lit?"), [[f"A. Kiln `rival` {PAD} {PAD}. Kiln wanted Monday {PAD}."]]),
}


@pytest.mark.parametrize(
    ("weights", "name", "case"),
    [pytest.param(WEIGHTS, *item, id=item[0]) for item in TALK_CASES.items()]
    + [pytest.param(odds.ODDS, *item, id=item[0]) for item in ODDS_CASES.items()],
)
def test_a_signal_in_talk_decides_its_case(mk, weights, name, case, monkeypatch):
    switched_off, holds, conversations = case
    store(mk, conversations)
    monkeypatch.setattr(odds, "_of_traits", odds._of_traits.__wrapped__)
    if name != "lateness":  # it favours whichever was stored last
        monkeypatch.setattr(odds.ODDS, "lateness", 0)
    assert holds(mk)
    monkeypatch.setattr(weights, name, switched_off)
    assert not holds(mk)


def by_marks(texts):
    """A model for which "pottery" means what "wanted" does, and all else means nothing."""
    return [[1.0, 0.0] if "pottery" in text or "wanted" in text else [0.0, 1.0] for text in texts]


MEANING_CASES = {
    "line_meaning": (is_shown("pottery"), [[f"Rival {PAD} {PAD}.\n\nWith wanted {PAD} {PAD}.", "A. B. C. D. E. F."]])
}


@pytest.mark.parametrize("name", MEANING_CASES)
def test_a_signal_of_meaning_in_talk_decides_its_case(tmp_path, name, monkeypatch):
    holds, conversations = MEANING_CASES[name]
    mk = MemKraft(tmp_path / "memory", embed=by_marks)
    store(mk, conversations)
    mk.embed_pending()
    assert holds(mk)
    monkeypatch.setattr(odds.ODDS, name, -9)
    assert not holds(mk)


@pytest.mark.parametrize(
    ("text", "tense"),
    [("지금은 어디 살아?", 1), ("现在住哪里", 1), ("Who is currently on call?", 1), ("지난 여행", 0), ("他在哪里", 0)],
)
def test_only_a_whole_word_asks_how_things_stand_now(text, tense):
    assert parse(text, today=1000).tense == tense
