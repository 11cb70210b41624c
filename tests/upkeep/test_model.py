"""What a model command is given. tests/clients/test_real_models.py has the real clients."""

import json
import os
import sys

import pytest
from support import put

from memkraft import ExternalCommandError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are scripts")
STAND_IN = """#!{python} -S
import json, os, sys
run = dict(words=sys.argv[1:], prompt=sys.stdin.read(), folder=os.getcwd(), env=dict(os.environ))
json.dump(run, open({log!r}, "w"))
print({answer!r})
"""


@pytest.fixture
def ask(mk, tmp_path, monkeypatch):
    """Asks a stand-in for a program. Returns the answer, and what the stand-in was given."""
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    put(mk, "kiln.md", 'The kiln: @~/a, (@/b), 。@"c d", \\@e and ann@example.com.')

    def run(program, llm, answer="Gas."):
        log = tmp_path / "run.json"
        (tmp_path / program).write_text(STAND_IN.format(python=sys.executable, log=str(log), answer=answer))
        (tmp_path / program).chmod(0o755)
        return mk.ask("kiln", llm=llm)["answer"], json.loads(log.read_text())

    return run


def test_any_command_gets_no_file_mention_and_its_answer_has_no_escape(ask):
    answer, run = ask("my-model", "my-model -q", r'ann\@example.com {"to": "ann\\@example.com"}')
    assert run["prompt"].count("@") == run["prompt"].count("\\@") == 5
    assert answer == 'ann@example.com {"to": "ann@example.com"}'
    assert (run["words"], run["folder"], run["env"]["MEMKRAFT_MODEL_RUN"]) == (["-q"], os.getcwd(), "1")


def test_a_clients_command_keeps_its_words_and_gains_each_option_once(ask):
    _, run = ask("claude", "claude --safe-mode --model opus -- Answer.")
    assert run["words"][:3] == ["--safe-mode", "--model", "opus"]
    assert run["words"][-2:] == ["--", "Answer."]
    assert (run["words"].count("--safe-mode"), run["words"].count("--tools=")) == (1, 1)
    assert not os.path.exists(run["folder"])


def test_codex_is_not_run_while_its_servers_cannot_be_named(ask, private_home):
    (private_home / ".codex").mkdir()
    (private_home / ".codex/config.toml").write_text("[mcp_servers.broken")
    with pytest.raises(ExternalCommandError):
        ask("codex", "codex")
