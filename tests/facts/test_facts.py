import json
import random
from datetime import UTC, date, datetime, timedelta

import pytest
from support import put, seeds, set_clock, snapshot

from memkraft import DamagedFileError, InvalidInputError, MemKraft, MemKraftWarning


def value(mk, key="k", **when):
    fact = mk.fact_at("E", key, **when)
    return fact and fact["value"]


def test_a_later_start_takes_over_on_its_day(mk):
    mk.fact_add("E", "k", "wood", valid_from="2030-01-01")
    mk.fact_add("E", "k", "gas", valid_from="2030-03-01")
    assert [value(mk, as_of=day) for day in ("2029-12-31", "2030-02-28", "2030-03-01")] == [None, "wood", "gas"]
    assert [fact["valid_to"] for fact in mk.fact_history("E")] == ["2030-02-28", None]


def test_writes_in_one_instant_keep_their_order(mk):
    set_clock(mk, "2026-05-01T10:00:00+00:00")
    for port in (80, 443, 8080, 443):
        assert mk.fact_add("E", "k", port)["current"]
        assert value(mk) == str(port)
    stamps = [fact["recorded_at"] for fact in mk.fact_history("E")]
    assert stamps == sorted(set(stamps))
    assert mk.fact_invalidate("E", "k") == 1
    assert value(mk) is None


def test_an_invalidation_is_unknown_before_it_is_recorded(mk):
    mk.fact_add("E", "k", "v", valid_from="2026-01-01", recorded_at="2026-01-10")
    assert mk.fact_invalidate("E", "k", invalid_at="2026-02-20", recorded_at="2026-03-05") == 1
    assert mk.fact_at("E", "k", known_at="2026-02-15")["valid_to"] is None
    assert value(mk, known_at="2026-01-09") is None
    assert (value(mk, as_of="2026-02-20T23:59"), value(mk, as_of="2026-02-21")) == ("v", None)
    [fact] = mk.fact_history("E")
    assert (fact["recorded_at"], fact["valid_to"]) == ("2026-01-10", "2026-02-20")


def test_an_end_recorded_before_its_fact_still_ends_it(mk):
    mk.fact_add("E", "k", "v", valid_from="2020-01-01")
    assert mk.fact_invalidate("E", "k", invalid_at="2021-01-01", recorded_at="2021-01-02") == 1
    assert value(mk) is None


def test_a_backfill_never_hides_the_present(mk):
    mk.fact_add("E", "k", "Postgres", valid_from="2025-11-01")
    added = mk.fact_add("E", "k", "MySQL", valid_from="2025-10-01")
    assert (added["current"], added["valid_to"]) == (False, "2025-10-31")
    assert (value(mk), value(mk, as_of="2025-10-15")) == ("Postgres", "MySQL")
    mk.fact_add("E", "k", "SQLite", valid_from="2025-10-20", replace_later=True)
    assert (value(mk), value(mk, as_of="2025-10-15")) == ("SQLite", "MySQL")


def test_a_bare_start_date_replaces_what_began_that_day(mk):
    mk.fact_add("E", "k", "typo", valid_from="2025-03-01T15:00")
    mk.fact_add("E", "k", "right", valid_from="2025-03-01")
    assert value(mk) == "right"


def test_ending_a_value_neither_revives_the_last_nor_cancels_the_next(mk):
    for name, start in (("old", "2020"), ("now", "2022"), ("next", "2090")):
        mk.fact_add("E", "k", name, valid_from=start)
    assert mk.fact_invalidate("E", "k") == 1
    assert (value(mk), value(mk, as_of="2021"), value(mk, as_of="2090")) == (None, "old", "next")
    assert mk.fact_invalidate("E", "k") == 0


def test_a_retracted_value_was_never_true_but_was_once_believed(mk):
    mk.fact_add("E", "k", "a", valid_from="2020-01-01")
    wrong = mk.fact_add("E", "k", "b", valid_from="2021-01-01")
    assert mk.fact_retract("E", "k", "b") == 1
    assert (value(mk), value(mk, known_at=wrong["recorded_at"])) == ("a", "b")
    assert [fact["value"] for fact in mk.fact_list("E")] == ["a"]
    assert mk.fact_retract("E", "k", "b") == 0


def test_multi_values_hold_side_by_side(mk):
    mk.fact_add("E", "k", "Python", multi=True)
    mk.fact_add("E", "k", "Rust")
    assert not mk.fact_add("E", "k", "Python", multi=True)["added"]
    assert [fact["value"] for fact in mk.fact_values("E", "k")] == ["Python", "Rust"]
    assert value(mk) == "Rust"
    assert mk.fact_invalidate("E", "k", value="Rust") == 1
    assert value(mk) == "Python"


def test_repeating_the_current_value_adds_nothing_unless_it_brings_a_source(mk):
    mk.fact_add("E", "k", "v", valid_from="2020-01-01")
    before = snapshot(mk.base_dir)
    assert not mk.fact_add("E", "k", "v")["added"]
    assert snapshot(mk.base_dir) == before
    again = mk.as_author("bot").fact_add("E", "k", "v", source="the wiki (p. 3)")
    assert (again["valid_from"], again["source"], again["author"]) == ("2020-01-01", "the wiki (p. 3)", "bot")


@pytest.mark.parametrize("bad", ["2020-13-45", "banana", "03/04/2020", "next tuesday", "2021-02-29", 2020.5])
def test_an_unclear_date_is_refused_by_name(mk, bad):
    mk.fact_add("E", "k", "v", valid_from="2020-06-01")
    before = snapshot(mk.base_dir)
    for call in (
        lambda: mk.fact_add("E", "k", "w", valid_from=bad),
        lambda: mk.fact_invalidate("E", "k", invalid_at=bad),
        lambda: mk.fact_at("E", "k", known_at=bad),
    ):
        with pytest.raises(ValueError, match=str(bad)):
            call()
    assert snapshot(mk.base_dir) == before


def test_an_end_before_the_start_is_refused(mk):
    mk.fact_add("E", "k", "v", valid_from="2020-06-01")
    before = snapshot(mk.base_dir)
    with pytest.raises(InvalidInputError, match="2020-01-01"):
        mk.fact_invalidate("E", "k", invalid_at="2020-01-01")
    with pytest.raises(InvalidInputError, match="2019-01-01"):
        mk.fact_add("E", "k", "w", valid_from="2020-01-01", valid_to="2019-01-01")
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize(
    "spelling",
    [
        "2020/3/1",
        "2020.03.01",
        "2020. 3. 1.",
        "2020년 3월 1일",
        "2020年3月1日",
        "1 March 2020",
        "Mar 1st, 2020",
        "20200301",
        date(2020, 3, 1),
    ],
)
def test_clear_spellings_of_a_date(mk, spelling):
    assert mk.fact_add("E", "k", "v", valid_from=spelling)["valid_from"] == "2020-03-01"


def test_a_month_stands_for_all_its_days(mk):
    mk.fact_add("E", "k", "v", valid_from="2020-03", valid_to="2020-03")
    assert [value(mk, as_of=day) for day in ("2020-02-29", "2020-03-01", "2020-03-31", "2020-04-01")] == [
        None,
        "v",
        "v",
        None,
    ]
    assert mk.fact_add("E", "far", "v", valid_from="0001-01-01", valid_to="9999-12-31")["current"]


def test_times_are_ordered_as_instants_in_the_folders_zone(mk, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Seoul")
    mk.fact_add("E", "k", "second", valid_from="2025-05-01T01:00+00:00")
    mk.fact_add("E", "k", "first", valid_from="2025-05-01T09:00+09:00")
    monkeypatch.setenv("TZ", "America/New_York")
    elsewhere = MemKraft(mk.base_dir)
    elsewhere.fact_add("E", "k", "third", valid_from="2025-05-01 11:00")
    asked = [f"2025-05-01T{hour:02}:30Z" for hour in range(3)]
    assert [value(elsewhere, as_of=at) for at in asked] == ["first", "second", "third"]


AWKWARD = [
    "a\nb",
    "a\u2028b",
    "x --> y",
    "<!-- z",
    " padded ",
    "",
    '"quoted"',
    "a: b",
    "db:host",
    "\r\0\x85",
    "```",
    "끝:",
    "[1]",
]


@pytest.mark.parametrize("text", AWKWARD)
def test_any_key_and_value_read_back_exactly(mk, text):
    key = text if text.strip() else "k"
    put(mk, "facts/e.md", "# Entity: E\n\n```\nno last newline")
    mk.as_author(key).fact_add("E", key, text, source=text)
    fact = MemKraft(mk.base_dir).fact_at("E", key)
    assert (fact["key"], fact["value"], fact["source"], fact["author"]) == (key, text, text or None, key)


def test_lines_as_people_type_them(mk):
    put(mk, "facts/Simon Kim.md", (
        "\ufeff# Entity: Simon Kim\r\nSome prose.\r\n"
        "* role: CEO <!--valid: [2020-03-01..)   recorded: 2026-04-17-->\r\n"
        "  + city:Seoul <!-- valid:[2018/1/1..2020-02-29] recorded:2026-04-18T10:00 -->\r\n"
        "- role: Chair\r\n"
    ))  # fmt: skip
    assert mk.fact_at("simon kim", "role")["value"] == "Chair"
    assert mk.fact_at("simon kim", "role", as_of="2021")["value"] == "CEO"
    assert mk.fact_at("simon kim", "city", as_of="2019")["value"] == "Seoul"
    mk.fact_add("Simon Kim", "pet", "cat")
    data = (mk.base_dir / "facts/Simon Kim.md").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf") and data.count(b"\n") == data.count(b"\r\n") == 6


def test_a_broken_line_is_named_and_the_rest_is_read(mk):
    put(mk, "facts/e.md", "- k: v <!-- valid:[..) recorded:2020-01-01 -->\n- k: w <!-- valid:[soon..) -->\n")
    with pytest.warns(MemKraftWarning, match=r"facts/e\.md:2: 'soon'"):
        assert value(mk) == "v"


def test_a_conflict_is_read_and_reported_but_never_overwritten(mk):
    line = "- {} <!-- valid:[..) recorded:2020-01-01 -->\n"
    put(mk, "facts/e.md", f"# Entity: E\n<<<<<<< HEAD\n{line.format('k: v')}=======\n{line.format('j: w')}>>>>>>> b\n")
    before = snapshot(mk.base_dir)
    with pytest.warns(MemKraftWarning, match=r"facts/e\.md:2"):
        assert mk.fact_keys("E") == ["j", "k"]
    with pytest.raises(DamagedFileError, match=r"facts/e\.md:2"):
        mk.fact_add("E", "k", "x")
    assert snapshot(mk.base_dir) == before


def test_of_two_clones_undated_values_the_newer_wins(tmp_path):
    first, second = MemKraft(tmp_path / "a"), MemKraft(tmp_path / "b")
    for clone, name in ((first, "one"), (first, "two"), (second, "three")):
        clone.fact_add("E", "k", name)
    put(first, "facts/e.md", (second.base_dir / "facts/e.md").read_text() + (first.base_dir / "facts/e.md").read_text())
    assert value(first) == "three"


DAYS = [(date(2020, 1, 1) + timedelta(days=n)).isoformat() for n in range(12)]


def naive(lines):
    """The documented rules, on a list with one cell for each day. A cell holds (value, start) pairs."""
    retracted = {
        (at, line["value"]) for end, line in enumerate(lines) if line["op"] == "retract" for at in range(end + 1)
    }
    cells, multi = [[] for _ in DAYS], False
    for at, line in enumerate(lines):
        name, start, last = line["value"], line.get("start"), line.get("last")
        if (at, name) in retracted:
            continue
        multi = multi or line.get("multi")
        if line["op"] == "end":
            for day in range(last + 1, len(DAYS)):
                cells[day] = [held for held in cells[day] if held[0] != name or held[1] > last]
            continue
        for day in range(start, len(DAYS) if last is None else last + 1):
            rivals = [held for held in cells[day] if not multi or held[0] == name]
            if last is None and line["op"] != "replace" and any(began > start for _, began in rivals):
                break
            cells[day] = [held for held in cells[day] if held not in rivals] + [(name, start)]
    return [sorted(name for name, _ in cell) for cell in cells]


def random_write(mk, rng):
    name, first, roll = rng.choice("abc"), rng.randrange(len(DAYS)), rng.random()
    if roll < 0.12:
        mk.fact_retract("E", "k", name)
        return {"op": "retract", "value": name}
    if roll < 0.3:
        try:
            ended = mk.fact_invalidate("E", "k", invalid_at=DAYS[first], value=name)
        except InvalidInputError:
            return None
        return {"op": "end", "value": name, "last": first} if ended else None
    last = rng.randrange(first, len(DAYS)) if rng.random() < 0.3 else None
    replace, multi = rng.random() < 0.15, rng.random() < 0.04
    until = None if last is None else DAYS[last]
    mk.fact_add("E", "k", name, valid_from=DAYS[first], valid_to=until, replace_later=replace, multi=multi)
    multi = "multi" in (mk.base_dir / "facts/e.md").read_text().splitlines()[-1]  # a multi key's lines all say so
    return {"op": "replace" if replace else "add", "value": name, "start": first, "last": last, "multi": multi}


@pytest.mark.parametrize("seed", seeds(25, quick=4))
@pytest.mark.slow
def test_facts_match_a_naive_model_and_no_later_write_changes_the_past(mk, seed):
    rng, lines, seen = random.Random(seed), [], {}

    def answers(memory, known_at=None):
        held = [memory.fact_values("E", "k", as_of=day, known_at=known_at) for day in DAYS]
        return [sorted(fact["value"] for fact in facts) for facts in held]

    def history(memory, known_at=None):
        return json.dumps([fact | {"current": None} for fact in memory.fact_history("E", known_at=known_at)])

    for step in range(20):
        now = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=step)).isoformat()
        set_clock(mk, now)
        lines += filter(None, [random_write(mk, rng)])
        assert answers(mk) == naive(lines)
        seen[now] = answers(mk), history(mk)
    # A merge may leave the lines in any order.
    heading, *rest = (mk.base_dir / "facts/e.md").read_text().splitlines(keepends=True)
    for memory in (mk, MemKraft(mk.base_dir)):
        for now, (held, told) in seen.items():
            assert (answers(memory, now), history(memory, now)) == (held, told)
    rng.shuffle(rest)
    put(mk, "facts/e.md", heading + "".join(rest))
    assert all(answers(mk, now) == held for now, (held, _) in seen.items())


def test_retracting_the_first_multi_value_leaves_the_others(mk):
    for name in ("py", "go", "rust"):
        mk.fact_add("E", "k", name, multi=name == "py")
    mk.fact_retract("E", "k", "py")
    assert [fact["value"] for fact in mk.fact_values("E", "k")] == ["go", "rust"]


def test_an_id_never_retracts_another_period(mk):
    old, *_ = (
        mk.fact_add("E", "k", name, valid_from=year) for name, year in (("a", "2018"), ("b", "2020"), ("a", "2023"))
    )
    with pytest.raises(InvalidInputError, match="another period"):
        mk.memory_retract(old["id"])


def test_adding_a_source_keeps_a_scheduled_end(mk):
    mk.fact_add("E", "k", "v", valid_from="2020")
    mk.fact_invalidate("E", "k", invalid_at="2090-06-01")
    assert mk.fact_add("E", "k", "v", source="mail")["valid_to"] == "2090-06-01"
    assert value(mk, as_of="2091") is None
