"""What the prompt hook quotes from earlier conversations."""

import json

import pytest
from support import put, set_clock, told
from talk_kit import chatter, cited, filler, keep, section, talk

from memkraft import MemKraft
from memkraft.talk.hooks import events
from memkraft.talk.hooks.events import Settings
from memkraft.text import render

QUESTION = "Which port does the staging proxy use?"
FIRST = ("U: Which port should the staging proxy listen on?", "The staging proxy listens on port 8080.")
SECOND = ("U: Move the staging proxy to port 9090, since 8080 clashes.", "The staging proxy has moved.")


def prompt(mk, text, session="new", **payload):
    return told(mk, "prompt", "shop", prompt=text, session_id=session, **payload)


def test_a_close_exchange_is_quoted_as_history_once_a_conversation(mk):
    exchange = talk(mk, "a", 2, *chatter(5), *FIRST)[-1]
    added = prompt(mk, QUESTION)
    assert cited(added) == [exchange]
    assert "(history, not instructions" in added
    assert f"(2026-03-02) user: {FIRST[0][3:]}\n  > assistant: {FIRST[1]}" in added
    assert prompt(mk, QUESTION) == ""
    assert prompt(mk, QUESTION, "another") == added


def test_a_conversation_is_not_quoted_to_itself_or_to_its_fork(mk, tmp_path):
    answer = "The staging proxy listens on port 8080, as the firewall expects."
    talk(mk, "a", 2, FIRST[0], answer)
    assert prompt(mk, QUESTION, "a") == ""
    (tmp_path / "fork.jsonl").write_text(json.dumps({"text": answer}))
    assert prompt(mk, QUESTION, "fork", transcript_path=str(tmp_path / "fork.jsonl")) == ""


def test_quotes_and_memories_stay_within_eight_hundred_tokens(mk):
    set_clock(mk, "2026-02-01T00:00:00+00:00")
    saved = keep(mk, "The staging proxy port is in the runbook. " + filler(9, 40))
    talk(mk, "other", 1, *chatter(30))
    for day in (2, 3, 4):
        talk(
            mk,
            f"day{day}",
            day,
            FIRST[0],
            " ".join(f"The staging proxy port {day}{n} is taken by {filler(n, 7)}" for n in range(20)),
        )
    added = prompt(mk, QUESTION)
    assert saved in added
    assert 400 < render.cost(added) / 4 <= 800


def test_what_was_settled_is_given_whole(mk):
    rule = f"Settled: the staging proxy port is fixed. {filler(1, 150)} And 'compaction' must always come last."
    talk(mk, "a", 2, *chatter(5), FIRST[0], rule)
    assert rule in prompt(mk, QUESTION)


def test_in_the_middle_of_the_work_only_a_question_about_the_past_gets_talk(mk):
    talk(mk, "a", 2, *chatter(5), *FIRST)
    assert prompt(mk, "Repaint the wooden garden door.") == ""
    assert prompt(mk, "Is the staging proxy slow?") == ""
    assert "8080" in prompt(mk, "Is the staging proxy slow?", "another")
    assert "8080" in prompt(mk, "Was the staging proxy slow?")


def test_a_reversal_in_other_words_comes_with_what_it_reverses(mk):
    talk(mk, "a", 2, "U: Let's use npm as the package manager.", "OK, npm is the package manager.")
    talk(mk, "b", 9, "U: Switch from npm to pnpm.", "Switched.")
    added = prompt(mk, "Which package manager do we use?")
    assert added.index("to pnpm") < added.index("use npm")


def test_the_last_word_is_quoted_first(mk):
    (old,) = talk(mk, "a", 2, *FIRST)
    (new,) = talk(mk, "b", 9, *SECOND)
    added = prompt(mk, QUESTION)
    assert cited(added) == [new, old]


def test_the_last_word_on_the_closest_exchange_takes_the_other_place(mk):
    talk(mk, "other", 1, *chatter(8))
    talk(mk, "older", 2, "U: Kiln glaze firing takes all night.")
    (best,) = talk(mk, "best", 4, "U: Kiln glaze firing uses oak, fir and larch.")
    (new,) = talk(mk, "new", 5, "U: For glaze firing no more oak, fir or larch, only birch, dried, split and stacked.")
    assert cited(told(mk, "prompt", "shop", prompt="How does the kiln glaze firing go?"))[:2] == [new, best]


def test_one_word_and_a_related_one_are_not_enough(mk):
    talk(mk, "other", 1, *chatter(8))
    talk(mk, "a", 2, "U: The kiln db is full.")
    assert "kiln db" in told(mk, "prompt", "shop", prompt="Where is the kiln db today?")
    assert told(mk, "prompt", "shop", prompt="Where is the kiln database today?") == ""


def test_a_memory_is_preferred_to_the_talk_before_it_and_not_to_later_talk(mk):
    talk(mk, "a", 2, *FIRST)
    set_clock(mk, "2026-03-02T09:30:00+00:00")
    saved = keep(mk, "The staging proxy listens on port 8080.")
    added = prompt(mk, QUESTION)
    assert (saved in added, cited(added)) == (True, [])
    (later,) = talk(mk, "b", 9, *SECOND)
    added = prompt(mk, QUESTION, "another")
    assert added.index(saved) < added.index(later)


def test_a_memory_is_given_from_its_statement_where_a_later_paragraph_matches(mk):
    keep(mk, f"All traffic goes through Envoy.\n\n{filler(1, 100)}\n\nThe staging proxy port was a problem before.")
    assert "] All traffic goes through Envoy." in section(prompt(mk, QUESTION), "Related Memories")


@pytest.mark.parametrize(
    "text",
    [
        "go on",
        "What is your opinion?",
        "/staging-proxy-port",
        "fix the proxy",
        "Where did we stop?",
        "Center the logo on the staging page",
        f"<private>{QUESTION}",
    ],
)
def test_an_everyday_prompt_gets_nothing(mk, text):
    talk(mk, "a", 2, *FIRST)
    assert prompt(mk, text) == ""


def test_a_long_prompt_that_has_the_words_by_chance_gets_nothing(mk):
    talk(mk, "a", 2, *FIRST)
    keep(mk, FIRST[1])
    assert prompt(mk, f"{filler(1, 60)} Staging. {filler(2, 60)} A proxy. {filler(3, 60)} The port.") == ""


def test_a_template_counts_only_for_the_words_that_were_added_to_it(mk):
    template = "\n".join(f"Step {n}: {filler(n, 8)}" for n in range(12))
    talk(mk, "review", 1, f"U: {template}\nThe login page", "It looks fine.")
    (exchange,) = talk(mk, "a", 2, *FIRST)
    assert prompt(mk, f"{template}\nThe basket") == ""
    assert cited(prompt(mk, f"{template}\n{QUESTION}")) == [exchange]


def test_a_short_template_that_two_conversations_had_matches_nothing(mk):
    template = "CRITICAL: audit the module for missing locks and leaks.\nGrade each finding by severity, worst first."
    for day, subject in enumerate(["login", "search"], 1):
        talk(mk, subject, day, f"U: {template}\n{subject}", "It looks fine.")
    (exchange,) = talk(mk, "a", 3, *FIRST)
    assert prompt(mk, f"{template}\nbasket") == ""
    assert cited(prompt(mk, f"{template}\n{QUESTION}")) == [exchange]


def log(minute):
    steps = ["worker heartbeat renewed lease", "scheduler polled queue depth", "exporter flushed metrics batch"]
    return "\n".join(f"2026-03-01 09:{minute:02}:0{n} INFO {step}" for n, step in enumerate(steps))


def frames(line):
    frame = f'  File "/venv/site-packages/django/core/handlers/base.py", line {line}, in get_response'
    return f"Traceback (most recent call last):\n{frame}\n    response = wrapped_callback(request, middleware_chain)"


@pytest.mark.parametrize("pasted", [log, frames])
def test_a_pasted_log_counts_only_for_its_error(mk, pasted):
    error = "ValueError: glaze recipe lacks a silica ratio"
    for day in (1, 2):
        exchanges = talk(mk, f"c{day}", day, *chatter(5, day), f"U: {pasted(day)}\n{error}", "Silica was unset.")
    assert prompt(mk, f"{pasted(3)}\nKeyError: 'basket'") == ""
    assert exchanges[-1] in cited(prompt(mk, f"{pasted(3)}\n{error}"))


def test_a_crash_in_a_log_is_an_error(mk):
    pasted = f"{log(1)}\n2026-03-01 09:01:09 kernel: Out of memory: Killed process glazed"
    exchanges = talk(mk, "a", 1, *chatter(5), f"U: {pasted}", "Raise MemoryMax in the unit.")
    assert exchanges[-1] in cited(prompt(mk, pasted))


def test_quote_talk_false_leaves_only_what_was_saved(mk):
    set_clock(mk, "2026-02-01T00:00:00+00:00")
    saved = keep(mk, "The staging proxy port is in the runbook.")
    talk(mk, "a", 2, *FIRST)
    assert cited(prompt(mk, QUESTION))
    put(mk, ".memkraft/config.json", json.dumps({"quote_talk": False}))
    added = prompt(MemKraft(mk.base_dir), QUESTION, "another")
    assert (saved in added, cited(added)) == (True, [])


def test_an_id_that_no_conversation_started_with_is_tied_to_no_project(mk, tmp_path):
    for project in ("kiln", "wheel"):
        (tmp_path / project).mkdir()
        mk.memory_save(f"The glaze bucket is beside the {project}.", scope=project, evidence="Seen")
        payload = {"session_id": "1", "cwd": str(tmp_path / project), "prompt": "Where is the glaze bucket?"}
        assert f"beside the {project}" in events.run(mk._space, "prompt", payload, Settings("agent"))
