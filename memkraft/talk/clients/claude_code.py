"""Claude Code."""

import os
import re

from memkraft import limits
from memkraft.results import Json
from memkraft.talk import messages
from memkraft.talk.clients import calls, record, typed
from memkraft.talk.clients.record import Client, Event, Files, home, matching
from memkraft.talk.clients.turns import FAILED, RAN, REFUSED, Turns

_OTHER_LINES = {
    *("attachment", "system", "summary", "progress", "mode", "permission-mode", "last-prompt", "cost-state"),
    *("file-history-snapshot", "tools-used", "custom-title", "ai-title", "atis-latch"),
    *("agent-name", "pr-link"),
    *("api-request", "api-request-blob", "api-request-shape", "api-request-route"),
}
# How the client words a call that was not allowed, in releases that do not mark it.
_DENIED = (
    r"(?:The user doesn't want to (?:proceed|take)|Claude requested permissions"
    r"|This (?:Bash )?command (?:requires|contains)|Permission (?:to use|for this)|\S+ in '.*' was blocked"
    r"|PreToolUse:\S+ hook )"
)
_REASON = r"(?s)The user doesn't want to proceed[^\n]*? the user said:\n(.*?)(?:\n\nNote: The user's next message.*)?"
# What the client says in the user's name when they leave its questions. It lists those that they did answer.
_CLARIFYING = ("The user wants to clarify these questions.", "The user has indicated they have provided enough")
# A person may open a prompt with the same words, but hardly goes on with a title or ends as the client does.
_PLAN_ENDING = r"\n+If you need specific details from before exiting"
_PLAN_PROMPT = rf"(?s)Implement the following plan:\n\n(?=# |.*{_PLAN_ENDING})(.*?)(?:{_PLAN_ENDING}.*)?"
_COMMAND = r"/[\w:-]++(?!\S)"
_SHORT_COMMAND = rf"{_COMMAND}(?: \S++)?"  # such as `/model sonnet`
_CALL = (*record.CALL_FIELDS, "agent_id")  # a subagent has its parent's conversation and transcript


def _user_files() -> Files:
    folder = home("CLAUDE_CONFIG_DIR", ".claude")
    servers = os.path.join(home("CLAUDE_CONFIG_DIR"), ".claude.json")
    return Files(servers, os.path.join(folder, "CLAUDE.md"), os.path.join(folder, "settings.json"))


def _project_files(root: str) -> Files:
    hides = not os.path.exists(f"{root}/.claude/CLAUDE.md")
    return Files(f"{root}/.mcp.json", f"{root}/CLAUDE.md", f"{root}/.claude/settings.json", hides_agents_file=hides)


def _read(line: Json, talk: Turns) -> bool:
    kind = line.get("type")
    about = talk.about
    if line.get("cwd"):
        about.setdefault("cwd", line["cwd"])
    if kind in ("user", "assistant"):
        about.setdefault("aside", bool(line.get("isSidechain")))
    if line.get("isSidechain") or line.get("isCompactSummary") or line.get("isApiErrorMessage"):
        return True
    talk.known_as(line.get("uuid"))
    attachment = line.get("attachment") or {}
    if kind == "queue-operation":
        _queue(line, talk)
    elif attachment.get("type") == "queued_command" and attachment.get("commandMode") == "prompt":
        if text := _undelivered(typed.of_blocks(attachment["prompt"]), talk):
            talk.user(text)
    elif kind in ("user", "assistant"):
        if line.get("sessionId"):
            about.setdefault("id", line["sessionId"])
        about.setdefault("parent", (line.get("forkedFrom") or {}).get("sessionId"))
        about["branch"] = line.get("gitBranch")
        (_user if kind == "user" else _assistant)(line, talk)
    elif line.get("subtype") == "local_command":
        about.pop("command", None)
    return kind in ("user", "assistant", "queue-operation") or kind in _OTHER_LINES


def _queue(line: Json, talk: Turns) -> None:
    """Follow the queue of what is typed while the agent works. Some releases give that no other line."""
    queue = talk.about.setdefault("queue", [])
    text = talk.held(typed.of_blocks(line.get("content"))).strip()
    operation = line.get("operation")
    # A notification has no typed text and is not queued here, since `remove` passes it over.
    if operation == "enqueue" and text and not re.fullmatch(_SHORT_COMMAND, text):
        queue.append(text)
    elif operation == "popAll":  # taken back, to be edited
        queue.clear()
    elif operation == "dequeue" and queue and re.match(_COMMAND, queue[0]):  # its own line will not be this text
        del queue[0]
    elif operation == "remove" and queue and (text in queue or not line.get("content")):
        # A command waits for the turn's end, but "/tmp is full" only looks like one.
        taken = text or next((waiting for waiting in queue if not re.match(_COMMAND, waiting)), queue[0])
        queue.remove(taken)
        talk.about.setdefault("delivered", []).append(taken)
        talk.user(taken)


def _undelivered(text: str, talk: Turns) -> str:
    """The text, unless it has just been taken from the queue."""
    if not (talk.about.get("queue") or talk.about.get("delivered")):
        return text
    held = talk.held(text).strip()
    talk.about["queue"] = [waiting for waiting in talk.about["queue"] if waiting not in held]
    return "" if held in talk.about.get("delivered", ()) else text


def _assistant(line: Json, talk: Turns) -> None:
    message = line["message"]
    content = message["content"]
    talk.about["delivered"] = []
    if command := talk.about.pop("command", None):  # the model answers it, so it was a request
        talk.prompt(command)
    # The client itself says "No response requested." in the model's name.
    if (text := messages.text_of(content)) and message.get("model") != "<synthetic>":
        if not message.get("id") or message["id"] != talk.about.get("calling"):
            talk.settle()
        talk.known_as(line.get("uuid"))
        talk.agent(text)
    for block in content if isinstance(content, list) else ():
        if block.get("type") == "tool_use":
            talk.about["calling"] = message.get("id")
            _call(block.get("id"), block["name"], block.get("input") or {}, talk)


def _call(call_id: object, tool: str, given: Json, talk: Turns) -> None:
    talk.call(call_id, tool, given)
    if tool == "ExitPlanMode":
        talk.waiting(call_id).update(name="the plan", is_told=bool(given.get("plan")))
        talk.agent(given.get("plan") or "")
    elif tool == "AskUserQuestion":
        talk.waiting(call_id)["questions"] = [talk.held(item["question"]) for item in given["questions"]]
    elif tool == "TodoWrite":
        talk.to_do((item["content"], item.get("status")) for item in given["todos"])
    elif tool == "TaskCreate":
        talk.waiting(call_id)["subject"] = talk.held(given["subject"])
    elif tool == "TaskUpdate" and (subject := talk.about.get("tasks", {}).get(str(given.get("taskId")))):
        talk.to_do([(subject, given["status"])] if given.get("status") else [], whole=False)


def _user(line: Json, talk: Turns) -> None:
    content = line["message"]["content"]
    blocks = content if isinstance(content, list) else []
    results = [block for block in blocks if isinstance(block, dict) and block.get("type") == "tool_result"]
    for block in results:
        _result(line, block, talk)
    raw = messages.text_of(content)
    origin = (line.get("origin") or {}).get("kind")
    is_from_chat = origin == "channel" if origin else raw.startswith(typed.CHAT_TAG)
    if not raw or (line.get("isMeta") and not is_from_chat):
        return
    text = _undelivered(typed.of_blocks(content), talk)
    command = talk.about.pop("command", None)
    if raw.startswith("[Request interrupted by user]"):
        talk.interrupted()
    talk.known_as(line.get("uuid"))
    if "<command-name>" in raw and text.startswith("/"):
        # `/model` is for the client and `/ship` for the model. What comes next tells which this is.
        talk.about |= {"command": talk.held(text), "command_line": line.get("uuid")}
        if raw.startswith("<command-message>") or origin == "human":
            talk.rewind(line.get("parentUuid"))
            talk.prompt(talk.about.pop("command"), line.get("parentUuid"))
    elif text and talk.about.get("command_line", 0) == line.get("parentUuid", 1) and not _is_typed(line):
        talk.prompt(command or "")  # this line is the command's template
    elif plan := re.fullmatch(_PLAN_PROMPT, text):
        talk.agent(plan[1])
        talk.did("accepted: the plan")
    elif results:
        talk.user(text)
    elif text.strip():
        # A second prompt under one parent replaces the first.
        talk.rewind(line.get("parentUuid"))
        talk.prompt(text, line.get("parentUuid"))


def _is_typed(line: Json) -> bool:
    """Whether a person wrote the line. A command's template comes as blocks of text, or as a long string."""
    content = line["message"]["content"]
    if isinstance(content, str):
        return len(content) < limits.LONG_PROMPT_CHARS
    return any(isinstance(block, dict) and block.get("type") == "image" for block in content)


def _result(line: Json, block: Json, talk: Turns) -> None:
    call_id = block.get("tool_use_id")
    call = talk.waiting(call_id)
    output = messages.text_of(block.get("content"))
    details = line["toolUseResult"] if isinstance(line.get("toolUseResult"), dict) else {}
    # What a server or a web page says must not pass for the user's words. An unknown call may be either.
    is_the_clients = "tool" in call and not call["tool"].startswith(("mcp__", "Web"))
    if not block.get("is_error"):
        _success(call, output, details, talk)
        talk.result(call_id, RAN, output)
    elif line.get("toolDenialKind") or (is_the_clients and re.match(_DENIED, output)):
        framed = re.fullmatch(_REASON, output) if is_the_clients else None
        # An editor's dialog gives the reason as the whole result.
        bare = output if line.get("holdsPersonsWords") and not re.match(_DENIED, output) else ""
        reason = line.get("userFeedback") or (framed[1] if framed else bare)
        if call.get("tool") == "ExitPlanMode" and not reason:  # so it reads when the plan goes to a new conversation
            talk.about["calls"].pop(str(call_id), None)
            return
        talk.result(call_id, REFUSED)
        if reason.startswith(_CLARIFYING):
            for question, answer in re.findall(r'(?m)^\s*- "(.*)"\n\s+Answer: (.*)', reason):
                talk.answered(question, answer)
        else:
            talk.user(typed.words(reason))
    elif output.startswith(("<tool_use_error>", "[Request interrupted")):  # it did not run, or not to its end
        talk.about.get("calls", {}).pop(str(call_id), None)
    else:
        talk.result(call_id, FAILED, output)


def _success(call: Json, output: str, details: Json, talk: Turns) -> None:
    if call.get("tool") == "ExitPlanMode":
        heading, _, plan = output.partition("## Approved Plan")[2].partition("\n")
        if "edited" in heading or not call["is_told"]:
            talk.agent(details.get("plan") or plan)
        talk.did("accepted: the plan")
    elif "subject" in call and (number := re.match(r"Task #(\w+)", output)):
        talk.about.setdefault("tasks", {})[number[1]] = call["subject"]
        talk.to_do([(call["subject"], "pending")], whole=False)
    elif answers := details.get("answers"):
        for question, answer in answers.items() if "questions" in call else ():
            notes = ((details.get("annotations") or {}).get(question) or {}).get("notes")
            talk.answered(question, f"{answer}\n\n{notes}" if notes else answer)
    else:
        for question in call.get("questions", ()):
            answer = re.search(
                rf'(?s)"{re.escape(question)}"="(.*?)"(?=, "|\. You can| user notes| selected|$)', output
            )
            talk.answered(question, answer[1] if answer else "")


CLIENT = Client(
    "claude-code",
    _user_files,
    _project_files,
    gateway_entry=lambda url, variable: {"type": "http", "url": url, **record.bearer(f"${{{variable}}}")},
    server_entry=lambda words, env: {"type": "stdio", **record.command_entry(words, env)},
    needs_permission=True,
    takes_hook_arguments=True,
    events=record.USUAL_EVENTS
    | {
        "PostToolUse": Event("tool", 5, "Bash|PowerShell|Read|Edit|MultiEdit|Write", (*_CALL, *calls.PRINTED)),
        "PostToolUseFailure": Event("tool", 5, "Bash|PowerShell", (*_CALL, "error", "is_interrupt")),
        "Stop": Event("stop", 10, fields=record.SESSION_FIELDS),
    },
    program="claude",
    serves_hooks_from=(2, 1, 358),
    notes=(record.ALLOWED_NOTE,),
    project_notes=("Your step: start claude in this folder, trust the folder and approve the memkraft server.",),
    history=lambda: matching(home("CLAUDE_CONFIG_DIR", ".claude"), "projects/*/*.jsonl"),
    wrote=lambda line: "projectHash" not in line and ("sessionId" in line or {"type", "message"} <= line.keys()),
    read=_read,
)
