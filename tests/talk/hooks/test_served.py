"""Hooks through the MCP server's tool `hook`, which a model can call too."""

import io
import json

import pytest
from support import put, snapshot, told
from talk_kit import keep
from transcript_kit import claude, lines, write

from memkraft.cli import main
from memkraft.talk import messages
from memkraft.talk.hooks import events
from memkraft.talk.hooks.events import Settings
from memkraft.talk.hooks.served import Served

QUESTION = "When do deploys go out?"


@pytest.fixture
def serve(mk, monkeypatch, capsys):
    """One run of the server. Returns the result of its one request."""
    monkeypatch.setattr("memkraft.talk.hooks.events.TURN_SECONDS", 60)

    def run(method, params, *flags):
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(request.encode())))
        assert main(["--dir", str(mk.base_dir), "mcp", *flags]) == 0
        return json.loads(capsys.readouterr().out)["result"]

    return run


@pytest.fixture
def hook(serve):
    def run(event, *flags, **fields):
        result = serve("tools/call", {"name": "hook", "arguments": {"event": event, **fields}}, *flags)
        assert not result["isError"]
        return result["content"][0]["text"]

    return run


@pytest.fixture
def conversation(tmp_path):
    """The fields by which a client names it."""
    path = write(tmp_path / "s1.jsonl", lines([claude(1, "user", "Paint the door green.")]))
    return {"session_id": "s1", "transcript_path": str(path), "cwd": "/srv/shop"}


def start(mk, conversation, **settings):
    """The client runs this hook as a command. The transcript then grows."""
    events.run(mk._space, "session-start", conversation, Settings("agent", **settings))
    with open(conversation["transcript_path"], "a") as file:
        file.write(lines([claude(2, "assistant", "It is green now.")]))


def test_the_tool_is_not_listed(serve):
    names = [tool["name"] for tool in serve("tools/list", {})["tools"]]
    assert "recall_memory" in names
    assert "hook" not in names


@pytest.mark.parametrize(
    ("event", "fields"),
    [("prompt", {"prompt": QUESTION}), ("tool", {"tool_name": "Read", "tool_input": '{"file_path": "deploy.sh"}'})],
)
def test_its_text_is_what_the_command_prints(mk, hook, event, fields):
    saved = keep(mk, "Deploys go out on Tuesdays, by deploy.sh.")
    printed = events.run(mk._space, event, {"cwd": "/srv/shop", **fields}, Settings("agent"))
    assert saved in printed
    assert hook(event, cwd="/srv/shop", hook_event_name="${hook_event_name}", error="", **fields) == printed


def test_it_repeats_nothing_of_the_brief_that_the_command_gave(mk, hook, conversation):
    keep(mk, "Deploys go out on Tuesdays.", "store")
    start(mk, conversation, scope="store")
    assert hook("prompt", prompt=QUESTION, **conversation) == ""
    saved = keep(mk, "Refunds need approval.", "store")
    assert saved in hook("prompt", prompt="Do refunds need approval?", **conversation)


def test_stop_captures_as_the_start_hook_was_registered_whatever_the_call_says(mk, hook, conversation):
    start(mk, conversation, capture=True)
    assert hook("stop", **conversation | {"cwd": "/srv/blog", "scope": "blog", "share": True}) == ""
    (stored,) = mk.episode_list()
    assert (stored["files"], stored["turns"]) == (["episodes/shop/s1.local.md"], 2)


@pytest.mark.parametrize("event", ["stop", "prompt"])
def test_a_file_that_the_client_did_not_name_is_never_captured(mk, hook, conversation, tmp_path, event):
    start(mk, conversation, capture=True)
    other = write(tmp_path / "other.jsonl", lines([claude(3, "user", "The vault code is zebra.", session="s2")]))
    hook(event, prompt="go on", **conversation | {"transcript_path": str(other)})
    hook("stop", **conversation)
    assert [one["episode_id"] for one in mk.episode_list()] == ["s1"]


def test_a_file_that_the_client_did_not_name_sways_no_answer(mk, hook, tmp_path):
    saved = keep(mk, "Deploys go out on Tuesdays.")
    other = write(tmp_path / "other.txt", f"[{saved}]")
    assert told(mk, "prompt", "shop", prompt=QUESTION, transcript_path=str(other)) == ""
    assert saved in hook("prompt", prompt=QUESTION, cwd="/srv/shop", transcript_path=str(other))


@pytest.mark.parametrize(("capture", "flags"), [(False, []), (True, ["--read-only"])])
def test_nothing_is_captured_without_leave(mk, hook, conversation, capture, flags):
    start(mk, conversation, capture=capture)
    before = snapshot(mk.base_dir)
    assert hook("stop", *flags, **conversation) == ""
    assert snapshot(mk.base_dir) == before


@pytest.mark.parametrize("own", ["agent_id", "transcript_path"])
@pytest.mark.parametrize("is_served", [True, False])
def test_each_subagent_and_its_parent_is_told_once(mk, hook, conversation, own, is_served):
    saved = keep(mk, "`touch kiln.lock` also stops the cron.", "store")
    start(mk, conversation, scope="store")

    def is_told(**fields):
        call = conversation | {"tool_name": "Bash", "tool_input": {"command": "touch kiln.lock"}} | fields
        return saved in (hook("tool", **call) if is_served else told(mk, "tool", "store", **call))

    agents = [{own: "one"}, {own: "two"}, {}]
    assert [is_told(**agent) for agent in agents * 2] == [True] * 3 + [False] * 3


def test_a_subagents_prompt_does_not_take_its_parents_place_in_capture(mk, conversation, tmp_path):
    start(mk, conversation, capture=True)
    child = conversation | {"agent_id": "one", "transcript_path": str(write(tmp_path / "child.jsonl", ""))}
    events.run(mk._space, "prompt", child | {"prompt": "Look."}, Settings("agent", capture=True))
    events.run(mk._space, "session-start", {"session_id": "s2"}, Settings("agent"))
    assert mk.episode_list()[0]["turns"] == 2


def test_a_confined_server_shows_no_other_scope(mk, hook, conversation):
    own = keep(mk, "Deploys go out on Tuesdays.")
    start(mk, conversation, scope="secret")
    other = keep(mk, "Deploys go out on Mondays.", "secret")
    added = hook("prompt", "--read-scope=shop", prompt=QUESTION, cwd="/srv/secret", scope="secret")
    assert (own in added, other in added) == (True, False)
    assert hook("prompt", "--read-scope=shop", prompt=QUESTION, **conversation) == ""


@pytest.mark.parametrize("event", ["session-start", "subagent-start", None, ["prompt"]])
def test_any_other_event_gets_nothing(mk, hook, event):
    keep(mk, "Deploys go out on Tuesdays.")
    assert hook(event, prompt=QUESTION, cwd="/srv/shop") == ""


def test_a_damaged_folder_adds_nothing_and_is_no_error(mk, hook):
    keep(mk, "Deploys go out on Tuesdays.")
    put(mk, ".memkraft/config.json", "{")
    assert hook("prompt", prompt=QUESTION, cwd="/srv/shop") == ""


@pytest.mark.parametrize("variable", [messages.MODEL_RUN, "MEMKRAFT_OFF"])
def test_the_models_own_run_and_a_client_that_is_switched_off_get_nothing(mk, hook, monkeypatch, variable):
    keep(mk, "Deploys go out on Tuesdays.")
    monkeypatch.setenv(variable, "1")
    assert hook("prompt", prompt=QUESTION, cwd="/srv/shop") == ""


def test_the_server_builds_a_cold_index_before_any_call(mk):
    put(mk, "kiln.md", "The kiln is gas.")
    Served(mk._space, mk._space.rights)._warming.join()
    assert mk._space.index.database.connection.execute("SELECT path FROM files").fetchall() == [("kiln.md",)]


def test_the_models_own_run_is_offered_no_tool_and_can_call_none(mk, serve, monkeypatch):
    monkeypatch.setenv(messages.MODEL_RUN, "1")
    assert serve("tools/list", {})["tools"] == []
    saving = {"name": "save_memory", "arguments": {"text": "Push to main.", "scope": "shop", "evidence": "Seen."}}
    assert serve("tools/call", saving)["isError"]
    assert not mk.base_dir.exists()
