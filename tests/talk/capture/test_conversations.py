"""`capture conversations` and `hook stop`, on transcripts in the shapes that the clients write."""

import json
import random
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise

import pytest
from support import put, snapshot
from transcript_kit import claude, codex, gemini, item, lines, told, write

from memkraft import MemKraft
from memkraft.talk import messages
from memkraft.talk.capture import conversations, jobs, transcripts

SHELL = {"name": "run_shell_command", "args": {"command": "make"}, "result": "NOISE"}
CLAUDE = [
    {"type": "queue-operation", "sessionId": "s1", "content": "NOISE"},
    claude(1, "user", [{"type": "text", "text": "<ide_selection>NOISE</ide_selection>"}, {"text": "Build it."}]),
    claude(2, "assistant", [{"type": "tool_use", "name": "Bash", "input": {"command": "make"}}]),
    claude(3, "user", [{"type": "tool_result", "content": "NOISE"}]),
    claude(4, "user", "NOISE", isMeta=True),
    claude(5, "user", "NOISE", isCompactSummary=True),
    claude(6, "user", "<command-name>/compact</command-name>\n    <command-message>compact</command-message>"),
    claude(7, "user", "<local-command-stdout>NOISE</local-command-stdout>"),
    claude(8, "assistant", "NOISE", isSidechain=True),
    claude(9, "assistant", [{"type": "thinking", "thinking": "NOISE"}, {"type": "text", "text": "Built."}], cwd="/tmp"),
]
CODEX = [
    codex("session_meta", id="s1", cwd="/srv/shop", history_mode="paginated"),
    codex("response_item", type="message", role="user", content=[{"type": "input_text", "text": "NOISE"}]),
    item("UserMessage", content=[{"type": "text", "text": "Build it."}]),
    codex("response_item", type="function_call", name="exec_command", arguments='{"cmd": "make"}'),
    item("CommandExecution", command=["/bin/bash", "-lc", "make"], aggregated_output="NOISE"),
    item("AgentMessage", content=[{"type": "Text", "text": "Built."}]),
]
EARLIER_CODEX = [
    codex("session_meta", id="s1", cwd="C:\\code\\shop"),
    codex("event_msg", type="user_message", message="Build it."),
    CODEX[3],
    codex("event_msg", type="agent_message", message="Built."),
]
GEMINI = [
    {"sessionId": "s1", "projectHash": "0"},
    gemini("a", "user", [{"text": "<session_context>\nNOISE\n</session_context>"}]),
    gemini("b", "user", [{"text": "Build it."}, {"text": "<hook_context>NOISE</hook_context>"}]),
    {"$set": {"lastUpdated": "2026-05-01"}},
    gemini("c", "gemini", ""),
    *[gemini("c", "gemini", "", toolCalls=[SHELL])] * 2,
    gemini("d", "user", [{"functionResponse": {"output": "NOISE"}}]),
    gemini("e", "gemini", "Built."),
]
TOLD = ["Build it.", "ran: make", "Built."]
LISTED = [{"role": "user", "content": "Où?"}, {"role": "assistant", "content": "Ici.", "timestamp": 1772355600000}]


@pytest.mark.parametrize(
    ("place", "text"),
    [
        (".claude/projects/-srv-shop/s1.jsonl", lines(CLAUDE)),
        (".codex/sessions/2026/04/01/rollout.jsonl", lines(CODEX)),
        (".codex/archived_sessions/rollout.jsonl", lines(EARLIER_CODEX)),
        (".gemini/tmp/p/chats/session.jsonl", lines(GEMINI)),
        (".gemini/tmp/p/chats/session.json", json.dumps(GEMINI[0] | {"messages": GEMINI[1:]})),
    ],
    ids=["claude", "codex", "earlier codex", "gemini", "earlier gemini"],
)
def test_this_machines_history_goes_to_its_projects(mk, capture, private_home, place, text):
    write(private_home / place, text)
    write(private_home / ".gemini/tmp/p/.project_root", "/srv/shop")
    rehearsed = capture("--dry-run")
    assert not mk.base_dir.exists()
    assert capture() == rehearsed | {"dry_run": False}
    assert (rehearsed["added"], rehearsed["unknown_lines"]) == (3, 0)
    assert told(mk) == TOLD
    assert mk.episode_read("s1")["files"] == ["episodes/shop/s1.local.md"]
    assert capture()["added"] == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(LISTED, indent=2),
        lines(LISTED),
        lines(LISTED).replace("\n", "\r\n\r\n"),
        lines([{"messages": LISTED}]),
    ],
    ids=["json", "jsonl", "crlf", "wrapped"],
)
def test_a_list_of_messages_is_read_however_it_is_saved(mk, capture, tmp_path, text, encoding):
    file = write(tmp_path / "chat.json", text, encoding=encoding)
    (episode,) = capture(file, "--scope", "shop")["episodes"]
    assert told(mk, episode["episode_id"]) == ["Où?", "Ici."]
    assert mk.episode_read(episode["episode_id"])["messages"][1]["at"].startswith("2026-03-01T09:00")
    assert capture(file, "--scope", "shop")["added"] == 0


def test_what_cannot_be_read_is_counted_or_named(mk, capture, tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "_LINE_BYTES", 1000)
    odd = lines([{"type": "new"}, 5, claude(20, "user", None, message=3), claude(21, "user", "x" * 3000)]) + "{oops\n"
    write(tmp_path / "in/a.jsonl", lines(CLAUDE[:2]) + odd + lines(CLAUDE[2:]))
    empty, cut = write(tmp_path / "in/b.jsonl", ""), write(tmp_path / "in/c.json", '[\n{"role": "user",\n')
    done = capture(tmp_path / "in", status=1)
    assert (done["unknown_lines"], done["empty"], told(mk)) == (5, [str(empty)], TOLD)
    assert [(item["source"], "not valid JSON" in item["reason"]) for item in done["skipped"]] == [(str(cut), True)]
    assert capture(empty, status=1)["empty"] == [str(empty)]


def test_since_picks_whole_conversations_and_share_lets_git_have_them(mk, capture, tmp_path):
    write(tmp_path / "in/old.jsonl", lines([claude(50, "user", "Old.", session="old")]))
    write(tmp_path / "in/s1.jsonl", lines([*CLAUDE, claude(30, "user", "More.", timestamp="2026-04-02T00:00:00Z")]))
    capture(tmp_path / "in", "--since", "2026-04-01")
    assert ([one["episode_id"] for one in mk.episode_list()], told(mk)) == (["s1"], [*TOLD, "More."])
    capture(tmp_path / "in", "--share")
    assert sorted(path.name for path in mk.base_dir.glob("episodes/*/*.md")) == ["old.chat.md", "s1.chat.md"]


def test_a_fork_adds_only_its_own_turns(mk, capture, tmp_path):
    fork = [line | {"sessionId": "s2"} for line in [*CLAUDE, claude(30, "user", "Forked.")]]
    files = write(tmp_path / "s1.jsonl", lines(CLAUDE)), write(tmp_path / "s2.jsonl", lines(fork))
    assert capture(*files, "--dry-run")["added"] == capture(*files)["added"] == 4
    assert told(mk, "s2") == ["Forked."]


@pytest.mark.parametrize(
    "records",
    [
        [claude(1, "user", f"Summarise.\n{messages.DATA_NOTICE}"), claude(2, "assistant", "[]")],
        [codex("session_meta", id="s1", cwd="/srv/shop", parent_thread_id="s0"), *CODEX[1:]],
    ],
    ids=["the model's own run", "a subagent"],
)
def test_talk_that_no_person_took_part_in_is_left_out(mk, capture, stop, tmp_path, records):
    file = write(tmp_path / "s1.jsonl", lines(records))
    assert (capture(file)["empty"], stop(file), mk.episode_list()) == ([], "", [])


@pytest.mark.parametrize("records", [CLAUDE, CODEX, EARLIER_CODEX, GEMINI])
def test_however_a_transcript_grows_and_bookmarks_are_lost_each_turn_is_kept_once(mk, stop, tmp_path, records):
    rng, text = random.Random(7), lines(records)
    cuts = [0, *sorted(rng.sample(range(len(text)), 12)), len(text)]
    for start, end in pairwise(cuts):
        assert stop(write(tmp_path / "s1.jsonl", text[start:end], "a"), "--scope=shop") == ""
        if rng.random() < 0.3:
            shutil.rmtree(mk.base_dir / ".memkraft/local", ignore_errors=True)
    assert told(mk) == TOLD


def test_a_hook_reads_only_what_is_new_unless_the_transcript_was_rewritten(mk, stop, tmp_path, monkeypatch):
    file = write(tmp_path / "s1.jsonl", lines(CLAUDE))
    stop(file)
    parsed, parse = [], transcripts._parsed
    monkeypatch.setattr(transcripts, "_parsed", lambda line: parsed.append(line) or parse(line))
    stop(write(file, lines([claude(30, "user", "More.")]), "a"))
    assert len(parsed) == 1
    stop(write(file, lines([claude(31, "user", "Anew. " * 900)])))
    assert told(mk) == [*TOLD, "More.", ("Anew. " * 900).strip()]


def test_a_busy_folder_is_caught_up_by_the_next_hook_of_any_conversation(mk, stop, tmp_path):
    mk.init()
    with MemKraft(mk.base_dir).batch():
        assert "behind" in stop(write(tmp_path / "s1.jsonl", lines(CLAUDE)))
    assert mk.episode_list() == []
    stop(write(tmp_path / "s2.jsonl", lines([claude(40, "user", "Hello.", session="s2")])))
    assert (told(mk), told(mk, "s2")) == (TOLD, ["Hello."])


def test_a_long_backlog_is_spread_over_several_hooks(mk, stop, tmp_path, monkeypatch):
    monkeypatch.setattr("memkraft.talk.hooks.events.TURN_SECONDS", 0)
    monkeypatch.setattr(transcripts, "_PIECE_CHARS", 1)
    file = write(tmp_path / "s1.jsonl", lines(CLAUDE))
    for done in range(1, 4):
        stop(file)
        assert told(mk) == TOLD[:done]


def test_a_hook_keeps_to_its_scopes_and_does_not_bring_back_a_deleted_episode(mk, stop, capture, tmp_path):
    file = write(tmp_path / "s1.jsonl", lines(CLAUDE))
    assert (stop(file, "--write-scope=blog"), stop(tmp_path / "none.jsonl"), mk.episode_list()) == ("", "", [])
    stop(file)
    (mk.base_dir / "episodes/shop/s1.local.md").unlink()
    stop(file)
    assert mk.episode_list() == []
    assert capture(file)["added"] == 3


def test_a_damaged_folder_is_left_alone(mk, stop, tmp_path):
    put(mk, ".memkraft/config.json", "{")
    before = snapshot(mk.base_dir)
    assert "config.json" in stop(write(tmp_path / "s1.jsonl", lines(CLAUDE)))
    assert snapshot(mk.base_dir) == before


@pytest.mark.slow
def test_a_gateway_gets_only_the_talk_in_the_personal_bank(mk, stop, tmp_path, monkeypatch):
    posts, statuses = [], [503]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            posts.append((self.path, self.headers["Authorization"], body))
            self.send_response_only(statuses.pop() if statuses else 200)
            self.end_headers()

    monkeypatch.setenv("MEMKRAFT_TOKEN", "sesame")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    long = [claude(30, "user", "<private>NOISE</private>" + "é" * 700_000)]
    file = write(tmp_path / "s1.jsonl", lines(CLAUDE + long))
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        errors = [stop(file, "--url", f"http://127.0.0.1:{http.server_port}") for _ in range(3)]
        http.shutdown()
    assert ["HTTP 503" in error for error in errors] == [True, False, False]
    _, (path, authorization, body) = posts
    assert (path, authorization) == ("/v1/banks/personal/episodes", "Bearer sesame")
    assert b"NOISE" not in body
    assert len(body) < 1024 * 1024
    assert not mk.base_dir.exists()
    mk.episode_add(**json.loads(body))
    assert told(mk)[:3] == TOLD


def test_a_slow_hook_does_not_hide_a_turn_that_came_while_it_ran(mk, stop, tmp_path):
    path = write(tmp_path / "s1.jsonl", lines([claude(1, "user", "First.")]))
    store = conversations.storing_in(mk._space)
    job = jobs.Job(str(path), "shop")

    def store_slowly(episode, share):
        """Meanwhile a turn is added, and its own hook gets no further than to name the transcript."""
        write(path, lines([claude(2, "user", "Last.")]), "a")
        jobs.watch(mk._space, "s1", job)
        return store(episode, share)

    conversations.catch_up(mk._space, store_slowly, {"s1": job}, 60)
    assert told(mk) == ["First."]
    stop(write(tmp_path / "s2.jsonl", lines([claude(3, "user", "Other.", "s2")])), "--scope", "shop")
    assert told(mk) == ["First.", "Last."]
