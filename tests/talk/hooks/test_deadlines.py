import pytest
from support import put, told

from memkraft.index import update
from memkraft.talk.hooks import events


@pytest.mark.parametrize("hook", ["session-start", "subagent-start"])
def test_a_brief_leaves_a_long_indexing_and_says_so(mk, monkeypatch, hook):
    mk.memory_save("Deploys go out on Tuesdays.", scope="p", kind="decision", evidence="Seen.")
    for number in range(300):
        put(mk, f"n{number}.md", "Clay.\n")
    with monkeypatch.context() as patched:
        patched.setattr(events, "BRIEF_SECONDS", -1)
        patched.setattr(update, "_HURRIED_BYTES", 10)
        assert "get_context" in told(mk, hook, "p")
    assert "Tuesdays" in told(mk, hook, "p")
