"""The page's timeline against `fact_at`, in a real browser."""

import json
import random
import shlex
from contextlib import suppress
from datetime import date, timedelta

import pytest
import view_sample
from support import put, run_cli, set_clock
from view_browser import browser as browser, visit as visit

from memkraft.errors import InvalidInputError

KEYS = ("db", "owner", "지역")
# Clocks in New York go forward on 2025-03-09.
DAYS = [(date(2025, 3, 2) + timedelta(days)).isoformat() for days in range(14)]

_ASK = """questions => {
  const panel = document.getElementById("panel-facts");
  const set = (input, value) => {
    input.value = value;
    input.dispatchEvent(new Event("input"));
  };
  const [trueOn, knownOn] = panel.querySelectorAll("[type=date]");
  const slider = panel.querySelectorAll("[type=range]")[1];
  return questions.map(([asOf, known]) => {
    set(trueOn, asOf);
    set(typeof known === "number" ? slider : knownOn, known);
    const values = (row) => [...row.querySelectorAll(".value")].map((value) => value.textContent);
    const rows = [...panel.querySelectorAll(".fact")].map((row) => [row.dataset.key, values(row)]);
    return [slider.getAttribute("aria-valuetext"), Object.fromEntries(rows)];
  });
}"""


def some_time(rng, none=0.3):
    day = rng.choice(DAYS[1:-1])
    spellings = [day, day, day, f"{day}T00:00", f"{day}T23:59:59.999999", f"{day}T04:30Z", "2025-03", "9999-12-31"]
    return None if rng.random() < none else rng.choice(spellings)


def random_history(mk, rng, entity):
    """Backfills, periods, corrections, ends, retractions, restores, multi keys and lines typed by hand."""
    added = [mk.fact_add(entity, key, "first", recorded_at=DAYS[0]) for key in KEYS]
    retracted = []
    for step in range(60):
        set_clock(mk, f"{DAYS[1 + step // 5]}T{rng.randrange(24):02}:00+00:00")
        key, value, roll = rng.choice(KEYS), rng.choice("abcde"), rng.random()
        with suppress(InvalidInputError):
            if roll < 0.6:
                dates = {"valid_from": 0.3, "valid_to": 0.7, "recorded_at": 0.7}
                options = {name: some_time(rng, none) for name, none in dates.items()}
                flags = {"multi": key == "지역" and rng.random() < 0.3, "replace_later": rng.random() < 0.15}
                added.append(mk.fact_add(entity, key, value, **options, **flags))
            elif roll < 0.78:
                mk.fact_invalidate(entity, key, invalid_at=some_time(rng), value=rng.choice([None, value]))
            elif roll < 0.87:
                retracted.append(rng.choice(added))
                mk.fact_retract(entity, retracted[-1]["key"], retracted[-1]["value"])
            elif roll < 0.95 and retracted:
                mk.memory_restore(rng.choice(retracted)["id"])
            else:
                with open(mk.base_dir / added[0]["file"], "a", encoding="utf-8") as file:
                    file.write(f"- {key}: {value}\n")
    return added[0]["file"]


@pytest.mark.parametrize(("seed", "zone"), [(1, "America/New_York"), (2, "+09:00")])
def test_both_controls_agree_with_the_library_on_random_histories(mk, visit, seed, zone):
    rng = random.Random(seed)
    put(mk, ".memkraft/config.json", json.dumps({"timezone": zone, "utc_offset": "-05:00"}))
    files = {entity: random_history(mk, rng, entity) for entity in ("e1", "e2", "e3")}
    assert "op:restore" in "".join((mk.base_dir / file).read_text("utf-8") for file in files.values())
    set_clock(mk, f"{DAYS[10]}T12:00+00:00")
    page = visit(mk, "#facts", timezone_id="Pacific/Auckland")
    questions = [(as_of, known) for as_of in ["", *DAYS] for known in ["", *rng.sample(DAYS, 3)]]
    questions += [(rng.choice(["", *DAYS]), record) for record in range(60)]
    for entity in files:
        page.locator("#panel-facts .choice", has_text=entity).click()
        for (as_of, _), (known, shown) in zip(questions, page.evaluate(_ASK, questions), strict=True):
            when = {"as_of": as_of, "known_at": None if known == "everything" else known}
            held = {key: [fact["value"] for fact in mk.fact_values(entity, key, **when)][::-1] for key in KEYS}
            assert shown == held, (entity, when)
            assert shown["지역"][:1] == [fact["value"] for fact in [mk.fact_at(entity, "지역", **when)] if fact]


def test_a_late_record_changes_the_answer_only_once_it_is_known(mk, visit):
    view_sample.fill(mk)
    page = visit(mk)
    page.get_by_role("button", name="Open the timeline").click()
    answer = page.locator("[data-key=database] .answer")
    page.get_by_label("True on").fill("2025-10-20")
    assert answer.inner_text() == "Postgres"
    page.get_by_label("As known on").fill("2025-11-01")
    assert answer.inner_text() == "MySQL"
    assert run_cli(*shlex.split(page.locator(".ask code").inner_text())[1:]).stdout.split()[0] == "MySQL"
    page.get_by_label("Slide: What had been recorded").press("ArrowRight")
    assert answer.inner_text() == "Postgres"
    page.locator("[data-key=database] .bar", has_text="MySQL").click()
    assert answer.inner_text() == "MySQL"
    page.get_by_role("button", name="Now", exact=True).click()
    assert answer.inner_text() == "Postgres"


def test_a_value_ended_at_its_start_never_holds(mk, visit):
    line = "- k: v <!-- valid:[2025-03-05..{} recorded:2025-03-0{} -->\n"
    put(mk, "facts/e.md", line.format(")", "1") + line.format("2025-03-05)", "2 op:end"))
    shown = visit(mk, "#facts").evaluate(_ASK, [("2025-03-06", "2025-03-01"), ("2025-03-06", "")])
    assert [rows["k"] for _, rows in shown] == [["v"], []] and mk.fact_at("e", "k") is None


def test_the_first_and_last_days_of_the_calendar(mk, visit):
    mk.fact_add("Era", "age", "old", valid_from="0001-01-01", valid_to="1600-01-01")
    mk.fact_add("Era", "age", "new", valid_from="9000-01-01", valid_to="9999-12-30")
    page = visit(mk, "#facts")
    days = ["0001-01-01", "1600-01-01", "1600-01-02", "9999-12-30", "9999-12-31"]
    shown = [rows["age"] for _, rows in page.evaluate(_ASK, [(day, "") for day in days])]
    assert shown == [["old"], ["old"], [], ["new"], []]


def test_thousands_of_facts_draw_a_bounded_chart(mk, visit):
    days = [(date(2010, 1, 1) + timedelta(number)).isoformat() for number in range(3000)]
    lines = [f"- price: {number} <!-- valid:[{day}..) recorded:{day} -->\n" for number, day in enumerate(days)]
    put(mk, "facts/stock.md", "".join(lines))
    page = visit(mk, "#facts")
    assert [rows for _, rows in page.evaluate(_ASK, [(days[2000], ""), (days[2000], days[7])])] == [
        {"price": ["2000"]},
        {"price": ["7"]},
    ]
    page.get_by_role("button", name="Everything").click()
    assert page.locator("#panel-facts *").count() < 1500
