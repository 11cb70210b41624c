"""`learn` turns talk into facts and memories, and trusts the model with nothing but the reading."""

import json
import re
import subprocess
import sys
import threading
import time

import pytest
from support import run_cli, set_clock, snapshot
from talk_kit import filler, recall, talk

from memkraft import ExternalCommandError, InvalidInputError, MemKraft, NotFoundError
from memkraft.talk.learning import background


class Model:
    """Gives its replies in turn, and then nothing."""

    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        reply = self.replies.pop(0) if self.replies else []
        return reply if isinstance(reply, str) else json.dumps(reply)


def say(mk, day, text, speaker="Mina", channel="family"):
    role = "assistant" if speaker == "cook" else "user"
    return mk.channel_record(channel, speaker, text, role=role, at=f"2026-{day}T09:00Z")["file"]


def fact(key, value, quote, **more):
    return {"entity": "Mina", "key": key, "value": value, "quote": quote, **more}


def hear(mk, day, text, *items, **where):
    """One message, and what the model makes of it. Each item quotes the whole message."""
    file = say(mk, day, text, **where)
    return mk.learn(llm=Model([{"quote": text, **item} for item in items])) | {"file": file}


def mina(key, value, **more):
    return {"entity": "Mina", "key": key, "value": value, **more}


def values(mk, key, channel="family", **when):
    return [one["value"] for one in mk.within(channel).fact_values("Mina", key, **when)]


def block(mk, query, channel="family", speaker="Mina"):
    return mk.agent_inject("cook", channel, query=query, speaker=speaker)


def test_a_change_closes_the_old_value_and_marks_the_old_words(mk):
    hear(mk, "01-07", "I work at Acme.", mina("employer", "[[Acme]]", words="job 회사", aliases=["미나"]))
    done = hear(mk, "03-16", "Started at Globex today!", mina("employer", "[[Globex]]"))
    assert [(one["value"], one["valid_from"]) for one in done["facts"]] == [("[[Globex]]", "2026-03-16T09:00:00+00:00")]
    assert values(mk, "employer") == ["[[Globex]]"] and values(mk, "employer", as_of="2026-03-01") == ["[[Acme]]"]
    assert values(mk, "employer", known_at="2026-04-01") == []
    marked = "Mina: I work at Acme.\n  > (outdated; now Mina, employer: [[Globex]])"
    assert marked in block(mk, "Do I work at Acme?") and marked in recall(mk, "work acme", "family")
    assert "employer: [[Globex]]" in block(mk, "미나 어디 다녀?", speaker="Theo")
    assert mk.memory_get(done["facts"][0]["source"])["text"].count("Started at Globex") == 1
    assert mk.link_backlinks("Globex") and mk.fact_at("Mina", "employer") is None


def test_a_correction_an_end_and_a_second_value_are_told_apart(mk):
    hear(mk, "01-07", "I am allergic to shrimp.", mina("allergy", "shrimp", multi=True))
    hear(mk, "02-07", "Pollen gets me too.", mina("allergy", "pollen"))
    hear(
        mk,
        "03-07",
        "It was never shrimp but crab.",
        mina("allergy", "shrimp", change="retract"),
        mina("allergy", "crab"),
    )
    hear(mk, "04-07", "The pollen thing is cured.", mina("allergy", "pollen", change="end"))
    assert values(mk, "allergy") == ["crab"] and values(mk, "allergy", as_of="2026-03-01") == ["pollen"]


def test_talk_that_is_read_late_does_not_overrule_later_talk(mk):
    hear(mk, "03-07", "I live in Busan.", mina("city", "Busan"))
    hear(mk, "01-07", "I live in Seoul.", mina("city", "Seoul"))
    assert values(mk, "city") == ["Busan"] and values(mk, "city", as_of="2026-01-08") == ["Seoul"]


def test_one_prompt_holds_one_audience_and_a_private_correction_leaves_no_trace(mk):
    mk.channel_members("family", ["Mina", "Theo"])
    mk.channel_members("dm", ["Mina"])
    say(mk, "01-05", "Truly I left Acme for Globex.", channel="dm")
    say(mk, "01-04", "I work at Acme.")
    model = Model([fact("employer", "Acme", "work at Acme")], [fact("employer", "Globex", "left Acme for Globex")])
    assert mk.learn(llm=model)["model_calls"] == 2
    group, private = model.prompts
    assert "(Sunday 2026-01-04)\nMina: I work at Acme." in group and "Globex" not in group
    assert "Mina | employer: Acme" in private and "I work at" not in private
    assert (values(mk, "employer"), values(mk, "employer", "dm")) == (["Acme"], ["Globex"])
    assert not {"Globex", "outdated", "until"} & set(block(mk, "Acme").replace("(", " ").replace(";", " ").split())


def test_a_private_chat_reverses_what_a_group_taught_and_the_group_sees_no_change(mk):
    mk.channel_members("family", ["Mina", "Theo"])
    mk.channel_members("dm", ["Mina"])
    rule = {"kind": "preference", "about": "Mina"}
    [old] = hear(mk, "01-07", "Answer me in English.", {"text": "Wants English.", **rule})["saved"]
    before = block(mk, "English")
    hear(mk, "01-08", "Korean from now on.", {"text": "Wants Korean.", "supersedes": [old["id"]], **rule}, channel="dm")
    private = block(mk, "English", "dm")
    assert "Wants English." not in private and "(outdated; now" in private and "Wants Korean." in private
    assert block(mk, "English").splitlines()[1:] == before.splitlines()[1:]
    assert not mk.within("family").memory_get(old["id"])["superseded_by"] and old["id"] in [
        hit["id"] for hit in mk.search("Wants English")
    ]
    mk.forget(scope="dm")
    assert "Wants English." in block(mk, "English")


def test_a_key_is_reused_in_any_case(mk):
    hear(mk, "01-07", "I work at Acme.", mina("employer", "Acme"))
    hear(mk, "02-07", "I work at Globex.", mina("Employer", "Globex"))
    assert values(mk, "employer") == ["Globex"] and not values(mk, "Employer")


def test_a_value_holds_again_while_the_talk_that_ended_it_is_retracted(mk):
    hear(mk, "01-07", "I work at Acme.", mina("employer", "Acme", valid_from="2025-05-01"))
    file = hear(mk, "02-07", "I have left Acme.", mina("employer", "Acme", change="end"))["file"]
    for _ in range(2):
        mk.memory_retract(file)
        assert mk.within("family").fact_at("Mina", "employer")["valid_from"] == "2025-05-01"
        mk.decay_restore(file)
        assert not values(mk, "employer") and values(mk, "employer", as_of="2026-02-06") == ["Acme"]


def test_what_was_learned_is_not_merged_into_a_summary_that_would_outlive_its_talk(mk):
    for day, text in (("01-07", "The kiln cracks when fired fast"), ("01-08", "A kiln fired in winter cracks")):
        assert hear(mk, day, text, {"text": text})["saved"]
    assert mk.reflect(llm=lambda prompt: "Fire slowly.")["observations"] == []


def test_what_only_an_agent_said_waits_until_it_comes_up_again(mk):
    item = {"entity": "Plumber", "key": "phone", "value": "555-0101"}
    say(mk, "01-08", "Find me a plumber.")
    [saved] = hear(mk, "01-08", "He is on 555-0101.", item, speaker="cook")["saved"]
    assert saved["status"] == "tentative" and not mk.entity_list()
    say(mk, "02-08", "What was the number?")
    assert hear(mk, "02-08", "It is 555-0101.", item, speaker="cook")["facts"][0]["value"] == "555-0101"
    assert mk.decay_is_tombstoned(saved["id"])


def test_where_only_a_person_confirms_all_is_tentative(mk):
    mk.init()
    (mk.base_dir / ".memkraft/policy.json").write_text('{"confirm": "person"}')
    done = hear(mk, "01-07", "I work at Acme.", mina("employer", "Acme"), {"text": "Mina likes short answers."})
    assert [one["status"] for one in done["saved"]] == ["tentative"] * 2 and not done["facts"]


def test_a_memory_replaces_another_and_the_talk_of_that_is_marked(mk):
    talk(mk, "a", 2, "U: Install everything with npm here.", "Fine.")
    [old] = mk.learn(llm=Model([{"text": "Use npm.", "quote": "with npm here", "always": True}]))["saved"]
    talk(mk, "b", 3, "U: We have gone over to the faster one.", "failed: npm ci", "ran: pnpm i", "ran: ls", "ran: pwd")
    model = Model([{"text": "Use pnpm.", "quote": "ran: pnpm i", "always": True, "supersedes": [old["id"], "m-1"]}])
    [new] = mk.learn(llm=model)["saved"]
    assert (
        f"[{old['id']}] Use npm." in model.prompts[0]
        and "failed: npm ci\nran: pnpm i\nran: ls\n```" in model.prompts[0]
    )
    assert (new["status"], new["supersedes"]) == ("confirmed", [old["id"]])
    assert f"with npm here.\n  > (outdated; now [{new['id']}] Use pnpm.)" in recall(mk, "install npm")
    assert "Use pnpm." in mk.project_brief("shop") and "Use npm." not in mk.project_brief("shop")


def test_what_has_come_up_most_is_first_and_what_never_does_decays(mk):
    texts = [f"Lesson {number} holds." for number in range(2)]
    done = hear(mk, "01-07", "Two lessons for you.", *({"text": text, "always": True} for text in texts))
    first, second = (one["id"] for one in done["saved"])
    hear(mk, "03-01", "The second lesson again.", {"again": second})
    hear(mk, "04-01", "Nothing much today.")
    assert [one["id"] for one in mk.decay_list(below_threshold=1)] == [first]
    brief = mk.project_brief("family")
    assert brief.index(texts[1]) < brief.index(texts[0])
    hear(mk, "04-02", "The first lesson again.", {"again": first})
    assert not mk.decay_list(below_threshold=1)


def test_a_preference_is_its_speakers_own_and_takes_the_place_of_the_quoted_rule(mk):
    say(mk, "01-07", "From now on answer me in French.")
    say(mk, "01-07", "Bien.", "cook")
    assert 'Mina: "From now on' in block(mk, "hi")
    item = {
        "text": "Reply to Mina in the French language.",
        "kind": "preference",
        "about": "Mina",
        "quote": "in French",
    }
    mk.learn(llm=Model([item]))
    assert item["text"] in block(mk, "hi") and 'Mina: "From' not in block(mk, "hi")
    assert item["text"] not in block(mk, "hi", speaker="Theo")


def test_a_reply_cannot_write_elsewhere_or_undo_a_correction(mk):
    say(mk, "01-07", "I work at Acme, and we deploy on Fridays.")
    shared = mk.memory_save("We deploy on Mondays.", scope="*", evidence="seen")["id"]
    own = mk.memory_save("We deploy on Tuesdays.", scope="family", evidence="seen")["id"]
    mk.memory_retract(mk.memory_save("Mina is at Acme.", scope="family")["id"])
    mk.within("family").fact_add("Mina", "employer", "Globex")
    quote = "I work at Acme"
    items = [
        fact("employer", "Acme", quote),
        fact("employer", "Globex", quote, change="retract"),
        fact("city", "Rome", "I live in Rome"),
        fact("city", "Rome", quote, valid_from="soon"),
        {"text": ["x"], "quote": quote},
        {"again": "m-0123456789", "quote": quote},
        {"text": "Mina is at Acme.", "quote": quote},
        {
            "text": "We deploy on Fridays.",
            "quote": quote,
            "supersedes": [shared, own],
            "scope": "*",
            "status": "confirmed",
        },
        {"entity": "../../x", "key": "k", "value": "v", "quote": quote, "scope": "work"},
    ]
    done = mk.learn(llm=Model(items))
    assert len(done["dropped"]) == 6 and values(mk, "employer") == ["Globex"]
    assert [(one["scope"], one["status"], one["supersedes"]) for one in done["saved"]] == [
        ("family", "tentative", [own])
    ]
    assert done["facts"][0]["file"].startswith("scopes/family/facts/")


@pytest.mark.parametrize(
    "reply",
    [
        "Sorry.",
        '[{"text": "cut off", "supersedes": [], "quo',
        "[1]",
        '{"text": "x", "cues": [], "quo',
        '{"error": "busy"}',
    ],
)
def test_a_malformed_answer_loses_nothing_and_shows_in_status(mk, reply):
    for number in range(12):
        say(mk, "01-07", f"Turn {number}. {filler(number, 500)}")
    with pytest.raises(ExternalCommandError, match="JSON list"):
        mk.learn(llm=Model("[]", reply))
    assert "JSON list" in mk.status()["learn_failure"] and mk.status()["unread"] == 1
    model = Model()
    assert mk.learn("2026-01-07", llm=model)["model_calls"] == 2
    assert "Turn 3." not in model.prompts[0] and "Turn 4." in model.prompts[0]
    assert (mk.status()["learn_failure"], mk.status()["unread"]) == (None, 0)
    with pytest.raises(NotFoundError):
        mk.learn("nothing", llm=pytest.fail)


@pytest.mark.parametrize("meanwhile", ["forget", "forget the word", "learn", "say"])
def test_an_answer_that_comes_late_is_stored_only_if_its_talk_is_still_unread(mk, meanwhile):
    file = say(mk, "01-07", "I work at Acme.")
    change = {
        "forget": lambda: mk.forget(file),
        "forget the word": lambda: mk.forget(text="Acme"),
        "learn": lambda: mk.learn(llm=Model()),
        "say": lambda: say(mk, "01-07", "And I cycle there."),
    }[meanwhile]
    mk.learn(llm=lambda prompt: change() and json.dumps([fact("employer", "Acme", "work at Acme")]))
    assert values(mk, "employer") == (["Acme"] if meanwhile == "say" else [])
    assert mk.status()["unread"] == (meanwhile in ("say", "forget the word"))


def test_a_dry_run_says_what_would_be_sent(mk):
    talk(mk, "a", 2, "U: Fix the kiln.", "ran: make", *(filler(n, 300) for n in range(50)))
    before = snapshot(mk.base_dir)
    planned = mk.learn(dry_run=True)
    assert snapshot(mk.base_dir) == before and planned["sent_tokens"] < 1000
    assert "Would send about" in run_cli("--dir", mk.base_dir, "learn", "--dry-run").stdout
    assert mk.learn(llm=Model()) == planned
    assert mk.learn(llm=pytest.fail)["model_calls"] == 0
    with pytest.raises(InvalidInputError, match="llm"):
        mk.learn()


def test_what_is_learned_from_private_talk_stays_out_of_git_and_of_shared_talks_prompt(mk):
    mk.init()
    talk(mk, "a", 2, "U: The kiln burns propane.", "Fine.")
    quote = "burns propane"
    mk.learn(llm=Model([{"text": "Order propane.", "quote": quote, "always": True}, fact("fuel", "propane", quote)]))
    subprocess.run("git init -q && git add -A", shell=True, cwd=mk.base_dir, check=True)
    assert (
        subprocess.run(["git", "grep", "--cached", "-iE", "propane|shop"], cwd=mk.base_dir, check=False).returncode == 1
    )
    assert values(mk, "fuel", "shop") == ["propane"]
    with pytest.warns(UserWarning, match="private"):
        assert "propane" not in json.dumps(mk.export())
    say(mk, "03-03", "What does Mina order?", channel="shop")
    mk.learn(llm=(model := Model()))
    assert "propane" not in model.prompts[0]


@pytest.fixture
def two_days(mk):
    hear(mk, "01-07", "I work at Acme.", mina("employer", "Acme"))
    lessons = [{"text": "Globex pays monthly."}, {"text": "Ask before booking.", "always": True}]
    done = hear(
        mk,
        "03-16",
        "Globex hired me, secretly.",
        mina("employer", "Globex"),
        {**mina("size", "big"), "entity": "Globex"},
        *lessons,
    )
    hear(mk, "03-17", "As I said, ask first.", {"again": done["saved"][1]["id"]})
    return done["file"]


def live(mk):
    return values(mk, "employer"), sorted(one["text"] for one in mk.memory_list(scope="family")["results"])


def test_retracting_talk_takes_what_rests_on_it_alone_and_restoring_brings_that_back(mk, two_days):
    before = live(mk)
    mk.memory_retract(two_days)
    assert live(mk) == (["Acme"], ["Ask before booking."])
    mk.memory_restore(two_days)
    assert live(mk) == before == (["Globex"], ["Ask before booking.", "Globex pays monthly."])


@pytest.mark.parametrize("is_retracted", [False, True])
def test_forgetting_talk_erases_what_rests_on_it_alone(mk, two_days, is_retracted):
    if is_retracted:
        mk.memory_retract(two_days)
    assert any("globex-pays" in file for file in mk.forget(two_days)["files"])
    assert live(mk) == (["Acme"], ["Ask before booking."])
    files = [path for path in mk.base_dir.rglob("*") if path.is_file()]
    assert [path for path in files if b"globex" in path.read_bytes().lower() or "globex" in path.name] == []


def test_in_the_background_one_runs_at_a_time_within_a_limit_and_never_in_a_pause(mk, monkeypatch):
    monkeypatch.setattr(background, "DAILY_CALLS", 2)
    for number in range(4):
        talk(mk, f"c{number}", number + 1, "U: Fix the kiln.", "Done.")
    talk(mk, "other", 1, "U: Fix the blog.", "Done.", scope="blog")
    set_clock(mk, "2026-03-04T09:10:00+00:00")
    mk.pause("shop")
    background.run_if_due(mk._space, pytest.fail, "shop")
    mk.resume()

    def model(prompt):
        second = threading.Thread(target=background.run_if_due, args=(mk._space, calls.append, "shop"))
        second.start()
        second.join()
        mk.note_write(f"Free {time.time_ns()}", "The write lock is not held.")
        return "[]"

    calls = []
    for _ in range(2):
        background.run_if_due(mk._space, model, "shop")
    assert (mk.status()["unread"], calls) == (3, [])
    monkeypatch.setattr(background, "DAILY_CALLS", 9)
    background.run_if_due(mk._space, model, "shop")
    assert mk.status()["unread"] == 2  # one is still going on
    background.run_if_due(mk._space, model, "shop", ended="c3")
    assert mk.status()["unread"] == 1


def test_the_hook_at_the_end_of_a_conversation_starts_the_reading(tmp_path):
    mk = MemKraft(tmp_path / "memory")
    mk.episode_add("s1", [{"role": "user", "content": "The kiln burns propane."}], scope="shop")
    reply = json.dumps([{"text": "Order propane.", "quote": "burns propane"}])
    (tmp_path / "model.py").write_text(f"print({reply!r})")
    words = [
        "--dir",
        mk.base_dir,
        "hook",
        "stop",
        "--scope",
        "shop",
        f'--learn="{sys.executable}" "{tmp_path}/model.py"',
    ]
    run_cli(*words, stdin=json.dumps({"session_id": "s1", "hook_event_name": "SessionEnd"}))
    deadline = time.monotonic() + 60
    while mk.status()["unread"] and time.monotonic() < deadline:
        time.sleep(0.05)
    assert "Order propane." in mk.project_brief("shop")


@pytest.mark.parametrize(
    "shape",
    [
        "A\nB",
        '{"none": [], "facts": [A], "memories": [B]}',
        "On [[Acme]], with aliases []:\n```json\n[A, null, B]\n```",
        '<think>[{"text": "Draft.", "quote": "I work at Acme."}]</think>[A, B]',
    ],
)
def test_no_item_is_lost_to_the_shape_of_a_reply(mk, shape):
    say(mk, "01-07", "I work at Acme.", speaker="mina")
    first = fact("employer", "Acme", "mina: I work at Acme.", entity="[[Mina]]", aliases=[], again="")
    second = {"text": "Keep it short.", "quote": "work at Acme", "entity": None, "always": True, "about": "Mina"}
    done = mk.learn(llm=Model(re.sub(r"\b[AB]\b", lambda name: json.dumps({"A": first, "B": second}[name[0]]), shape)))
    assert values(mk, "employer") == ["Acme"] and len(done["saved"]) == 1
    assert "Keep it short." in block(mk, "Hi", speaker="mina") and "Keep it" not in block(mk, "Hi", speaker="theo")


def test_values_follow_the_order_in_which_they_were_said(mk):
    moves = {"01-07": "Oslo", "02-07": "Rome", "03-07": "Bern"}
    for day, city in moves.items():
        say(mk, day, f"I live in {city}.")
    done = mk.learn(llm=Model([fact("city", city, f"live in {city}") for city in reversed(moves.values())]))
    starts = [(one["value"], (one["valid_from"] or "")[5:10]) for one in done["facts"]]
    assert starts == [("Oslo", ""), ("Rome", "02-07"), ("Bern", "03-07")]


def test_each_turn_is_read_once_though_a_day_has_several_files(mk):
    say(mk, "01-07", "Cats are great.")
    say(mk, "01-07", "Dogs are great.", channel="other")
    mk.learn(llm=Model())
    mk.scope_rename("other", "family")
    say(mk, "01-07", "Birds are great.")
    mk.learn(llm=(model := Model()))
    assert re.findall(r"(\w+) are great", "".join(model.prompts)) == ["Birds"]


def test_a_message_from_before_1970_is_stored(mk):
    assert mk.channel_record("letters", "Ada", "We sail on Monday.", at="1960-01-01")["added"]


def test_an_older_export_does_not_bring_back_what_was_learned_from_forgotten_talk(mk, two_days, tmp_path):
    mk.export(tmp_path / "all.jsonl")
    mk.forget(two_days)
    mk.import_from(tmp_path / "all.jsonl")
    assert live(mk) == (["Acme"], ["Ask before booking."]) and "Globex" not in str(mk.export())


def test_a_correction_starts_when_the_wrong_value_did(mk):
    hear(mk, "01-07", "I work at Acme.", mina("employer", "Acme"))
    hear(mk, "02-07", "Now I am at Beta.", mina("employer", "Beta"))
    hear(mk, "03-07", "Zeta, not Beta.", mina("employer", "Beta", change="retract"), mina("employer", "Zeta"))
    assert [values(mk, "employer", as_of=f"2026-{day}") for day in ("01-20", "02-20")] == [["Acme"], ["Zeta"]]


def test_a_value_that_is_said_again_keeps_its_period(mk):
    hear(mk, "01-07", "I am in Oslo in March.", mina("stay", "Oslo", valid_from="2026-03-01", valid_to="2026-03-31"))
    hear(mk, "03-10", "I am staying in Oslo.", mina("stay", "Oslo"))
    assert [values(mk, "stay", as_of=f"2026-{day}") for day in ("02-20", "03-31", "04-01")] == [[], ["Oslo"], []]
    hear(mk, "01-07", "I work at Acme.", mina("employer", "Acme"))
    hear(mk, "05-07", "I have left Acme.", mina("employer", "Acme", change="end"))
    hear(mk, "03-07", "Acme keeps me busy.", mina("employer", "Acme"))
    assert values(mk, "employer") == [] and values(mk, "employer", as_of="2026-05-01") == ["Acme"]


def test_a_speaker_can_go_back_to_an_earlier_preference(mk):
    last = []
    for day, language in enumerate(["French", "German", "French", "German"], 1):
        item = {"text": f"Answer in {language}.", "always": True, "supersedes": last}
        last = [one["id"] for one in hear(mk, f"01-0{day}", f"Use {language} now.", item)["saved"]]
        assert re.findall(r"(?m)^- \[m-\w+\] (.*)", block(mk, "Hi")) == [item["text"]]


def test_two_speakers_may_have_the_same_preference(mk):
    for name in ("Mina", "Theo"):
        hear(mk, "01-07", "Less, please.", {"text": "Likes it short.", "always": True, "about": name}, speaker=name)
    assert [block(mk, "Hi", speaker=name).count("Likes it short.") for name in ("Mina", "Theo", "Ana")] == [1, 1, 0]
