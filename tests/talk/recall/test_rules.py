"""What the user should not have to say again is quoted in the brief."""

import re

import pytest
from support import set_clock, told
from talk_kit import cited, filler, keep, section, talk

from memkraft import InvalidInputError
from memkraft.cli import main
from memkraft.talk.hooks import events
from memkraft.talk.hooks.events import Settings
from memkraft.talk.recall.rules import dismiss
from memkraft.text import render


def say(mk, *sentences, first_day=1, scope="shop"):
    """Each in a conversation of its own, a day after the last. Returns their exchanges."""
    return [
        talk(mk, f"day{day}", day, f"U: {filler(day, 5)}", "Looking.", f"U: {text}", "Okay.", scope=scope)[-1]
        for day, text in enumerate(sentences, first_day)
    ]


def rules(mk):
    return section(mk.project_brief("shop"), "The User Said")


def quoted(mk):
    return re.findall(r'\) user: "(.*)"', rules(mk))


@pytest.mark.parametrize(
    "rule",
    # Each has another of the words without which the patterns are not tried.
    [
        "Never mock the database.",
        "Always pin the versions.",
        "Remember to sign the tags.",
        "I prefer small commits.",
        "Stop adding emojis.",
        "Don't use global state.",
        "From now on write dates as ISO.",
        "Going forward write dates as ISO.",
        "In future, write dates as ISO.",
        "As a rule write dates as ISO.",
        "Every time you deploy, tell the team.",
        "Whenever you deploy, tell the team.",
        "Use pnpm, not npm.",
        "From now on never suppose that a file exists.",
        "From now on, delete a branch only if: it is merged.",
        "앞으로 한국어로 답해줘",
        "Always ping the owner before a deploy.",
    ],
)
def test_a_plainly_stated_rule_is_quoted_with_its_date(mk, rule):
    (exchange,) = say(mk, rule)
    assert rules(mk).strip() == f'- [{exchange}] (2026-03-01) user: "{rule}"'


@pytest.mark.parametrize(
    "text",
    [
        "I always get this error.",
        "Always getting a 500 from the checkout.",
        "Never mind the logo.",
        "Don't commit yet.",
        "Should we always pin versions?",
        "Keep the changelog entries short.",
        "What could be simpler if:\n\n- the target is ours, we always overwrite\n- size is no concern",
        "This could break in the future, so I filed a ticket.",
        "In the future, we might need Redis.",
        "Suppose the disk is full, and we never retry.",
        "Look at this:\n\n```\nNever call flush twice\nAlways close the handle\n```",
        "Review the patch. Always cite the line. " + filler(1, 120),
    ],
    ids=lambda text: text[:20],
)
def test_what_only_looks_like_a_rule_is_not_quoted(mk, text):
    say(mk, text)
    assert quoted(mk) == []


def test_the_agents_own_words_are_no_rule(mk):
    talk(mk, "a", 1, "U: How do I test this?", "Never mock the database.")
    assert quoted(mk) == []


def test_a_rule_stands_beside_its_reversal_with_the_newest_first(mk):
    say(mk, "Always use yarn.", "Never use lodash.", "From now on use pnpm.", "Never use lodash!")
    assert quoted(mk) == ["Never use lodash!", "From now on use pnpm.", "Always use yarn."]


BEFORE, AFTER = "2026-02-01T00:00:00+00:00", "2026-04-01T00:00:00+00:00"


@pytest.mark.parametrize(
    ("rule", "memory", "saved_at", "is_covered"),
    [
        ("Never mock the database in tests.", "Never mock the database in tests, ever.", BEFORE, True),
        ("Use pnpm, not npm.", "The project uses pnpm rather than npm.", AFTER, True),
        ("Always run the tests before you commit.", "Run the tests before each commit.", AFTER, True),
        ("Always deploy the billing service on Fridays.", "Deploy the billing service on Tuesdays.", AFTER, True),
        ("Always deploy the billing service on Fridays.", "Deploy the billing service on Tuesdays.", BEFORE, False),
        ("From now on use pnpm, not npm.", "Use npm, not pnpm.", BEFORE, False),
        ("Never mock the database in tests.", "The database is Postgres.", AFTER, False),
        ("Always write commit messages in English.", "Commit messages are in English.", AFTER, True),
        ("Never log passenger passport numbers.", "Passenger passport numbers must stay secret.", AFTER, True),
    ],
)
def test_a_memory_covers_a_rule_unless_the_rule_changes_it(mk, rule, memory, saved_at, is_covered):
    set_clock(mk, saved_at)
    keep(mk, memory)
    say(mk, rule)
    assert quoted(mk) == ([] if is_covered else [rule])


def test_a_memory_that_the_brief_withholds_covers_nothing(mk):
    rule = "Never mock the database."
    say(mk, rule)
    keep(mk, rule, status="tentative")
    keep(mk, rule, scope="blog")
    assert quoted(mk) == [rule]


def test_a_dismissed_rule_stays_out_though_it_is_said_again(mk):
    unwanted, wanted = say(mk, "Never mock the database.", "Always write dates as ISO.")
    assert main(["--dir", str(mk.base_dir), "told", "--dismiss", unwanted]) == 0
    say(mk, "Never mock the database!", first_day=5)
    assert cited(rules(mk)) == [wanted]
    with pytest.raises(InvalidInputError):
        mk._write(dismiss, "day2")


def test_the_quotes_take_at_most_three_hundred_tokens(mk):
    talk(mk, "a", 1, *(f"U: Always use {filler(n, 24).replace('.', '').lower()}." for n in range(12)))
    (whole,) = re.findall(r"(?ms)^## The User Said.*?(?=^## |\Z)", mk.project_brief("shop"))
    assert 200 < render.cost(whole) / 4 <= 300


def reminds(mk, prompt):
    return "save_memory" in told(mk, "prompt", "shop", prompt=prompt)


def test_a_prompt_that_states_a_rule_gets_one_line_until_a_memory_has_it(mk):
    added = told(mk, "prompt", "shop", prompt="Fix the logo. From now on use pnpm, not npm.")
    assert section(added, "To Save").count("\n") == 1
    assert not reminds(mk, "I always get this error.")
    keep(mk, "From now on use pnpm, not npm.")
    assert not reminds(mk, "From now on use pnpm, not npm.")
    assert reminds(mk, "From now on use npm, not pnpm.")


def test_an_agent_that_cannot_save_is_not_reminded(mk):
    settings = Settings("agent", "shop", read_only=True)
    assert events.run(mk._space, "prompt", {"prompt": "Never mock the database."}, settings) == ""


def test_what_is_merely_said_twice_or_after_a_refusal_is_no_rule(mk):
    say(mk, "Sorry", "Sorry", "publish the article", "publish the article")
    talk(mk, "a", 9, "U: Fix the seed data.", "refused: make reset-db", "U: I have just run the tests")
    assert quoted(mk) == []
