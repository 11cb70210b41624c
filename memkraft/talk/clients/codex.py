"""Codex."""

import json
import os
import re
from contextlib import suppress

from memkraft.results import Json
from memkraft.talk import messages
from memkraft.talk.clients import record, typed
from memkraft.talk.clients.record import Client, Event, Files, home, matching
from memkraft.talk.clients.turns import FAILED, RAN, REFUSED, Turns
from memkraft.text import times

_OTHER_LINES = {"event_msg", "response_item", "turn_context", "world_state", "token_usage_record", "compacted"}
_QUESTION_REPLY = r"(?s)\s*+<send_user_message_question_reply>(.*)</send_user_message_question_reply>\s*+"
# A call's output opens with its outcome, in one of three forms.
_EXIT_CODE = r'(?m)^(?:Process exited with code |Exit code:? )(-?\d+)|"exit_code": ?(-?\d+)'
# Codex counts four bytes as a token, and cuts out the middle beyond 2,500. A brief has up to 10,000 characters.
_WHOLE_BRIEF = {"additionalContextLimit": 10_000}


def _files(settings: str, rules: str) -> Files:
    usual = f"{rules}/AGENTS.md"
    override = f"{rules}/AGENTS.override.md"
    files = Files(f"{settings}/config.toml", usual, f"{settings}/hooks.json")
    is_overridden = os.path.isfile(override) and os.path.getsize(override)
    return files._replace(instruction=override, former_instruction=usual) if is_overridden else files


def _is_copied(line: Json, about: Json) -> bool:
    """Whether a line is its parent's. Earlier releases open a fork with those, all stamped with the fork's own time.

    Their turn ids stay, and ids sort by time, so the fork's own lines start with the first that is later than its id.
    """
    is_own_turn = str((line.get("payload") or {}).get("turn_id") or "") > str(about.get("id"))
    if about.get("copying_until") and (is_own_turn or (messages.instant_of(line) or 0) > about["copying_until"]):
        about["copying_until"] = 0
    return bool(about.get("copying_until"))


def _read(line: Json, talk: Turns) -> bool:
    kind = line.get("type")
    payload = line.get("payload") or {}
    about = talk.about
    if _is_copied(line, about):
        return True
    match kind, payload.get("type"):
        case "session_meta", _:
            # A fork may repeat its parent's line after its own.
            about.setdefault("id", payload.get("id"))
            about.setdefault("cwd", payload.get("cwd"))
            about.setdefault("aside", bool(payload.get("parent_thread_id")) or "subagent" in str(payload.get("source")))
            about.setdefault("has_items", payload.get("history_mode") == "paginated")
            about.setdefault("branch", (payload.get("git") or {}).get("branch"))
            if about.setdefault("parent", payload.get("forked_from_id")) and not about["has_items"]:
                about.setdefault("copying_until", (messages.instant_of(line) or 0) + times.SECOND)
        case _, "verified_answer":
            for item in payload["questions"]:
                talk.answered(item["question"], item["answer"])
        case "event_msg", "item_completed":
            _item(payload["item"], talk)
        case "event_msg", "turn_aborted":
            talk.interrupted()
        case "event_msg", "task_complete":
            talk.settle()
        case "event_msg", "thread_rolled_back":
            talk.rewind(prompts=payload["num_turns"])
        case "response_item", "function_call" if payload["name"] == "update_plan":
            talk.to_do((item["step"], item.get("status")) for item in json.loads(payload["arguments"])["plan"])
        case _ if not about.get("has_items"):
            _before_items(payload, talk)
    return kind == "session_meta" or kind in _OTHER_LINES or payload.get("type") == "verified_answer"


def _prompt(text: str, talk: Turns) -> None:
    if not (reply := re.fullmatch(_QUESTION_REPLY, text)):
        talk.prompt(typed.words(text))
        return
    answers = json.loads(reply[1])
    for item in answers if isinstance(answers, list) else [answers]:
        talk.answered(item.get("question", ""), item["answer"])


def _script(command: object) -> object:
    """The user's shell is only the wrapping."""
    match command:
        case [_, "-lc" | "-c" | "-Command", str(script)]:
            return script
    return command


def _item(item: Json, talk: Turns) -> None:
    talk.known_as(item.get("id"))
    failed = item.get("status") == "failed" or item.get("exit_code")
    outcome = REFUSED if item.get("status") == "declined" else FAILED if failed else RAN
    match item["type"]:
        case "UserMessage":
            _prompt(messages.text_of(item["content"]), talk)
        case "AgentMessage":
            talk.agent("\n\n".join(block["text"] for block in item["content"]))
        case "Plan":
            talk.agent(item["text"])
        case "CommandExecution" if item.get("source") != "user_shell":
            talk.call("item", "shell", {"command": _script(item["command"])})
            talk.result("item", outcome, item.get("aggregated_output") or "")
        case "FileChange":
            for path in item["changes"]:
                talk.call("item", "edit", {"path": path})
                talk.result("item", outcome)


def _before_items(payload: Json, talk: Turns) -> None:
    """Earlier releases write no items."""
    call_id = payload.get("call_id")
    match payload.get("type"):
        case "user_message":
            _prompt(payload["message"], talk)
        case "agent_message":
            if payload.get("phase") != "commentary":
                talk.settle()
            talk.agent(payload["message"])
        case "function_call" | "custom_tool_call":
            tool, given = messages.call_of(payload)
            fields: Json = given if isinstance(given, dict) else {"input": given}
            talk.call(call_id, tool, fields | {"command": _script(fields.get("command"))})
            talk.waiting(call_id)["polls"] = fields.get("session_id")
            if tool == "request_user_input":
                talk.waiting(call_id)["questions"] = {
                    one["id"]: talk.held(one["question"]) for one in fields["questions"]
                }
        case "function_call_output" | "custom_tool_call_output":
            _output(call_id, messages.text_of(payload["output"]), talk)


def _output(call_id: object, output: str, talk: Turns) -> None:
    calls = talk.about.setdefault("calls", {})
    call = talk.waiting(call_id)
    if "questions" in call and output.startswith("{"):
        for name, given in json.loads(output)["answers"].items():
            talk.answered(call["questions"].get(name, ""), given["answers"])
    if call.get("polls"):  # it waited for a command that had gone on running
        del calls[str(call_id)]
        call_id = f"session {call['polls']}"
    head, _, printed = output.partition("Output:\n")
    if output.startswith('{"output"'):
        with suppress(ValueError):
            head, printed = output[-200:], json.loads(output)["output"]
    if running := re.search(r"(?m)^Process running with session ID (\d+)", head):
        if str(call_id) in calls:
            calls[f"session {running[1]}"] = calls.pop(str(call_id))
    elif code := re.search(_EXIT_CODE, head):
        talk.result(call_id, FAILED if int(code[1] or code[2]) else RAN, printed)
    elif re.search("rejected by user|aborted by user", head[:300]):
        talk.result(call_id, REFUSED)
    else:
        talk.result(call_id, FAILED if re.match(r"[\w ]{0,40}failed", head) else RAN, head)


CLIENT = Client(
    "codex",
    lambda: _files(home("CODEX_HOME", ".codex"), home("CODEX_HOME", ".codex")),
    lambda root: _files(f"{root}/.codex", root),
    gateway_entry=lambda url, variable: {"url": url, "bearer_token_env_var": variable},
    # Codex gives a server only the variables that are named.
    server_entry=lambda words, env: (
        record.command_entry(words, env) | {"env_vars": [messages.MODEL_RUN, record.EMBED_KEY]}
    ),
    servers_key="mcp_servers",
    events=record.USUAL_EVENTS
    | {
        "SessionStart": Event("session-start", 30, settings=_WHOLE_BRIEF),
        "SubagentStart": Event("subagent-start", 30, settings=_WHOLE_BRIEF),
        "PostToolUse": Event("tool", 5, "Bash|Edit|Write", (*record.CALL_FIELDS, "tool_response")),
        "SessionEnd": Event("stop", 3),  # the longest that it allows
    },
    program="codex",
    serves_hooks_from=(0, 177, 3),
    notes=("Your step: in Codex, open /hooks and approve MemKraft's. Until then it skips them without a word.",),
    project_notes=(
        "Your step: start codex in this folder and trust it. Until then Codex ignores the project's settings.",
    ),
    history=lambda: matching(home("CODEX_HOME", ".codex"), "sessions", "archived_sessions"),
    wrote=lambda line: "payload" in line and "type" in line,
    read=_read,
)
