import threading
from contextlib import nullcontext

import pytest
from support import put, told

from memkraft import StorageError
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


@pytest.mark.parametrize("hook", ["session-start", "prompt", "tool"])
def test_a_hook_does_not_wait_for_a_file_and_gives_later_what_it_missed(mk, monkeypatch, hook):
    mk.memory_save("Deploys go out on Tuesdays, by deploy.sh.", scope="p", kind="decision", evidence="Seen.")
    put(mk, "in the cloud.md", "Clay.\n")
    asked = {"session_id": "s1", "cwd": "/srv/p", "prompt": "When do deploys go out?"}
    asked |= {"tool_name": "Read", "tool_input": {"file_path": "deploy.sh"}}
    downloaded, read_file = threading.Event(), update.read_file
    with monkeypatch.context() as patched:
        patched.setattr(update, "read_file", lambda *given: downloaded.wait() and read_file(*given))
        work, _, event = events._HOOKS[hook]
        patched.setitem(events._HOOKS, hook, (work, 0.05, event))
        with nullcontext() if hook == "session-start" else pytest.raises(StorageError):
            assert "get_context" in told(mk, hook, None, **asked)
        downloaded.set()
        for thread in threading.enumerate():
            if thread.name == "memkraft-worker":
                thread.join()
    assert "Tuesdays" in told(mk, hook, None, **asked)
