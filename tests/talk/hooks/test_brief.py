"""The conversations in the brief, and when a conversation is given one."""

import pytest
from support import told
from talk_kit import chatter, cited, filler, keep, section, talk
from transcript_kit import gemini, lines, write

REFUNDS = (
    "U: hi",
    "Hello.",
    "U: Add refunds to the checkout page.",
    "branch: refunds\nto do: Write the form\nto do: Email the customer",
    "changed: shop/refund.py\ndone: Write the form",
    *chatter(4),
    "U: Which mail do we send for them?",
    "A receipt, a notice, or both?",
    "U: both",
    "The templates are in. Sending is still blocked on the mail key.",
)


def brief(mk, session="new", **payload):
    return told(mk, "session-start", "shop", session_id=session, **payload)


def work(mk, name, when):
    """A conversation with substance. Returns its last exchange."""
    return talk(mk, name, when, f"U: Repaint the {name} room.", f"changed: {name}.css", filler(name, 300))[-1]


def test_a_thread_says_what_it_set_out_to_do_how_it_ended_and_what_is_left(mk):
    last = talk(mk, "a", 2, *REFUNDS)[-1]
    text = brief(mk)
    thread = section(text, "Recent Conversations")
    assert thread.startswith(f"- [{last}] (2026-03-02 09:16 UTC) set out to: Add refunds to the checkout page.\n")
    assert "Sending is still blocked on the mail key." in thread
    assert thread.rstrip().endswith("still to do: Email the customer\n  > changed: shop/refund.py\n  > branch: refunds")
    assert "for recall_memory to search: 1 conversation." in text


def test_the_last_three_with_substance_are_shown_and_the_newest_in_most_detail(mk):
    ids = [work(mk, name, day) for day, name in enumerate(["red", "blue", "green", "pink"], 1)]
    talk(mk, "greeting", 9, "U: hello there", "Hello.")
    threads = section(brief(mk), "Recent Conversations")
    assert cited(threads) == ids[:0:-1]
    newest, *older = map(len, threads.split("\n- "))
    assert newest > 1.5 * max(older)


def test_a_request_that_was_cut_off_is_shown_only_while_it_is_the_newest(mk):
    (cut_off,) = talk(mk, "a", 2, "U: Rename the orders table.")
    assert cited(brief(mk)) == [cut_off]
    later = work(mk, "red", 3)
    assert cited(brief(mk)) == [later]


def test_a_thread_that_ended_on_an_error_says_so(mk):
    talk(mk, "a", 2, "U: Build the site again.", "failed: make site\nerror output: `OSError: disk full`")
    assert "ended: failed: make site error output (tool text): `OSError: disk full`" in brief(mk)


def test_an_objection_at_the_end_is_shown_once(mk):
    talk(
        mk, "a", 2, "U: How do we cache it?", "I suggest Redis.", "U: No, not that. Keep it simple.", "changed: lru.py"
    )
    assert brief(mk).count("No, not that.") == 1


def test_after_compaction_a_conversation_has_its_own_thread_and_others_are_labelled(mk):
    before = work(mk, "red", 1)
    own = talk(mk, "own", 2, *REFUNDS)[-1]
    parallel = work(mk, "blue", (2, 10))
    text = brief(mk, "own", source="compact")
    assert cited(section(text, "This Conversation")) == [own]
    assert "still to do: Email the customer" in section(text, "This Conversation")
    assert cited(section(text, "Recent Conversations")) == [parallel, before]
    assert f"[{parallel}] (another conversation, which ran alongside this one," in text
    assert f"[{before}] (another conversation, 2026" in text


def test_a_resume_gets_only_what_is_new(mk):
    old = keep(mk, "Deploys go out on Tuesdays.")
    assert old in brief(mk, source="startup")
    assert brief(mk, source="resume") == ""
    new = keep(mk, "Refunds need approval.")
    update = brief(mk, source="resume")
    assert (new in update, old in update) == (True, False)
    assert brief(mk, source="resume") == ""


def test_a_resume_repeats_no_thread_once_the_conversation_has_its_own(mk):
    talk(mk, "earlier", 1, *REFUNDS)
    assert "refunds" in told(mk, "session-start", "shop", session_id="own", source="startup")
    talk(mk, "own", 2, "U: Paint the door green.", "It is green.")
    assert told(mk, "session-start", "shop", session_id="own", source="resume") == ""


def test_a_resume_that_never_had_a_brief_gets_a_whole_one(mk):
    saved = keep(mk, "Deploys go out on Tuesdays.")
    assert saved in brief(mk, source="resume")


@pytest.fixture
def gemini_hook(mk, tmp_path):
    transcript = write(tmp_path / "session.jsonl", lines([{"sessionId": "g", "projectHash": "1"}]))
    usual = {"session_id": "g", "transcript_path": str(transcript), "timestamp": "2026-05-01T09:00:00.000Z"}

    def run(hook, **payload):
        event = "BeforeAgent" if hook == "prompt" else "SessionStart"
        return told(mk, hook, "shop", hook_event_name=event, **usual, **payload)

    return run


def test_gemini_gets_the_brief_with_the_first_prompt_after_clear(mk, gemini_hook):
    saved = keep(mk, "Deploys go out on Tuesdays.")
    assert gemini_hook("session-start", source="clear") == ""
    assert saved in gemini_hook("prompt", prompt="go on")
    assert gemini_hook("prompt", prompt="go on") == ""


def test_gemini_gets_the_brief_again_after_each_compression(mk, gemini_hook, tmp_path):
    saved = keep(mk, "Deploys go out on Tuesdays.")
    assert saved in gemini_hook("session-start", source="startup")
    for number in range(2):
        assert gemini_hook("prompt", prompt="go on") == ""
        snapshot = gemini(f"m{number}", "user", [{"text": "<state_snapshot>So far.</state_snapshot>"}])
        write(tmp_path / "session.jsonl", lines([snapshot]), "a")
        assert saved in gemini_hook("prompt", prompt="go on")


def test_gemini_gets_a_whole_brief_on_a_resume(mk, gemini_hook):
    saved = keep(mk, "Deploys go out on Tuesdays.")
    gemini_hook("session-start", source="startup")
    assert saved in gemini_hook("session-start", source="resume")


def test_an_ending_has_the_answers_and_not_the_remarks_along_the_way(mk):
    turns = ["U: Add refunds.", "Reading the form.", "changed: refund.py", "## Result\nRefunds work. Commit?"]
    talk(mk, "a", 2, *turns, "U: yes", "Staging the files.", "ran: git commit -m refunds", "Committed as 602c11e.")
    thread = section(brief(mk), "Recent Conversations")
    assert "set out to: Add refunds.\n  > ended: Committed as 602c11e." in thread
    assert "Reading" not in thread and "Staging" not in thread


def test_the_runs_of_one_scheduled_prompt_count_as_one(mk):
    other = work(mk, "red", 1)
    runs = [
        talk(mk, f"run{day}", day, "U: Publish the daily article.", "ran: make post", "Done.") for day in range(2, 7)
    ]
    assert cited(section(brief(mk), "Recent Conversations")) == [runs[-1][0], other]
