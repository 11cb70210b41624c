"""A value in `<private>` tags stays out of the files, also where the agent repeats it."""

import pytest
from control_kit import traces
from transcript_kit import claude, lines, told, write

from memkraft.text import private

GONE = "[REDACTED:private]"


@pytest.mark.parametrize(
    ("marked", "later", "kept"),
    [
        ("tr0ub4dor-quay", "mysql -ptr0ub4dor-quay shop", f"mysql -p{GONE} shop"),
        ("4821", "PIN 4821, not 148210.", f"PIN {GONE}, not 148210."),
        ("Mark", "Tell MARK about markdown.", f"Tell {GONE} about markdown."),
        ("the door code is 77x9.", "I tried the door with 77x9", f"I tried the door with {GONE}"),
        ("kim@home.example\nplum tree", "As kim@home.example, with plum tree", f"As {GONE}, with {GONE}"),
        ("the", "the end", "the end"),
    ],
)
def test_a_repeated_value_is_hidden_and_the_words_around_it_stay(marked, later, kept):
    values = private.Values()
    assert values.note(f"Use <private>{marked}</private> please")
    assert values.hidden(later) == kept


def test_a_later_capture_still_knows_the_value(mk, stop, tmp_path):
    value = 'qu"äy-7731'
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": f"./login.sh {value}"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "is_error": True, "content": f"error: {value} is wrong"}
    steps = [
        claude(1, "user", "Hello."),
        claude(2, "user", f"Log in with <private>{value}</private>."),
        claude(3, "assistant", [{"type": "text", "text": f"Trying {value}."}, call]),
        claude(4, "user", [result]),
    ]
    for step in steps:
        stop(write(tmp_path / "s1.jsonl", lines([step]), "a"))
        assert traces(mk, "7731") == []
    assert {f"Trying {GONE}.", f"failed: ./login.sh {GONE}"} <= set(told(mk))


def test_a_list_of_messages_loses_it_too(mk):
    said = [("user", "My PIN is <private>7731</private>."), ("assistant", "Noted: 7731.")]
    mk.episode_add("s1", [{"role": role, "content": text} for role, text in said], scope="bank")
    assert told(mk) == ["My PIN is .", f"Noted: {GONE}."]
