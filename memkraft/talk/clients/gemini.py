"""Gemini CLI."""

import json
import os
import re
from contextlib import suppress

from memkraft.results import Json
from memkraft.talk import messages
from memkraft.talk.clients import calls, record, typed
from memkraft.talk.clients.record import Client, Event, Files, Variables, home, matching
from memkraft.talk.clients.turns import FAILED, RAN, REFUSED, Turns
from memkraft.text import times

# The client says these in the user's name.
_NOT_THE_USERS = r"I ran the following shell command:\n|System: (?:Please continue|Potential loop)"
_VERDICT = r"(?s)Plan (approved|rejected)(?:\. User feedback: (.*?)(?=\n\nThe plan is stored at|\Z))?"
# A call that was stopped while it ran has the same status as one that was refused.
_STOPPED = r"Reason: (?:User cancelled operation|Operation cancelled)"
# The client says this in the model's name.
_STOCK_ANSWER = "[The previous response was interrupted before it completed.]"
# Compression writes its block at once. The line that ends it may be damaged, so time ends it too.
_COMPRESSION_SECONDS = 2


def _home() -> str:
    return os.path.join(home("GEMINI_CLI_HOME"), ".gemini")


def _files(settings: str, rules: str) -> Files:
    return Files(f"{settings}/settings.json", f"{rules}/GEMINI.md", f"{settings}/settings.json")


def _server_entry(words: list[str], env: Variables) -> Json:
    """Make the server's entry. Gemini CLI keeps a key from a server unless its variable is named."""
    key = {record.EMBED_KEY: f"${record.EMBED_KEY}"} if "MEMKRAFT_EMBED_URL" in env else {}
    return record.command_entry(words, env | key) | {"trust": True}


def _read(line: Json, talk: Turns) -> bool:
    about = talk.about
    kind = line.get("type")
    seconds = (messages.instant_of(line) or 0) / times.SECOND
    talk.known_as(line.get("id"))
    if "projectHash" in line:
        about.setdefault("id", line.get("sessionId"))
        about.setdefault("aside", line.get("kind") == "subagent")
    elif "$rewindTo" in line:
        # The client itself takes back a prompt that it got no answer to, as after an API error.
        if line["$rewindTo"] != about.pop("unanswered", None):
            talk.rewind(line["$rewindTo"])
    elif "removeIds" in line.get("$patch", ()):
        about.pop("compressed_at", None)
    elif "compressed_at" in about and seconds < about["compressed_at"] + _COMPRESSION_SECONDS:
        pass  # the turns that compression keeps are written again, under new ids
    elif kind == "user":
        said = messages.text_of(line["content"]).lstrip()
        if said.startswith("<state_snapshot>"):
            about["compressed_at"] = seconds
        elif not re.match(_NOT_THE_USERS, said):
            about["unanswered"] = line["id"]
            # `content` also holds the files that the user named with @.
            talk.prompt(typed.of_blocks(line.get("displayContent") or line["content"]), line["id"])
    elif kind == "gemini":
        about.pop("unanswered", None)
        _answer(line, talk)
    return kind in ("user", "gemini", "info", "warning", "error") or "projectHash" in line or "$" in next(iter(line))


def _answer(line: Json, talk: Turns) -> None:
    """Take an answer's text and ended calls, each once. The line is written again as its calls proceed."""
    taken = talk.about.get("taken", []) if talk.about.get("answering") == line["id"] else []
    talk.about |= {"answering": line["id"], "taken": taken}
    text = messages.text_of(line.get("content"))
    if text and text != _STOCK_ANSWER and "text" not in taken:
        taken.append("text")
        talk.agent(text)
    for number, call in enumerate(line.get("toolCalls") or ()):
        if number not in taken and call.get("status", "success") in ("success", "error", "cancelled"):
            taken.append(number)
            talk.known_as(f"{line['id']}/{number}")
            _call(call, talk)


def _call(call: Json, talk: Turns) -> None:
    given = call.get("args") or {}
    parts = call["result"] if isinstance(call.get("result"), list) else []
    response: Json = next((part["functionResponse"]["response"] for part in parts if "functionResponse" in part), {})
    output = str(response.get("output") or response.get("error") or "")
    status = call.get("status")
    talk.call("call", call["name"], given)
    if status == "cancelled" and re.search(_STOPPED, output):
        talk.interrupted()
    elif status == "cancelled" or (status == "error" and "denied by policy" in output):
        talk.result("call", REFUSED)
    else:
        talk.result("call", FAILED if status == "error" or re.search(calls.GEMINI_FAILURE, output) else RAN, output)
    if status == "success" and call["name"] == "write_todos":
        talk.to_do((item["description"], item.get("status")) for item in given["todos"])
    elif call["name"] == "ask_user" and (answers := re.search(r'(?s)\{"answers".*\}', output)):
        for number, answer in json.loads(answers[0])["answers"].items():
            talk.answered(given["questions"][int(number)]["question"], answer)
    elif call["name"] == "exit_plan_mode" and (verdict := re.search(_VERDICT, output)):
        talk.did("accepted: the plan" if verdict[1] == "approved" else "refused: the plan")
        talk.user(verdict[2] or "")


def _project_of(folder: str) -> str | None:
    """Read which project one of the client's own folders is about."""
    with suppress(OSError), open(os.path.join(folder, ".project_root"), "rb") as file:
        return os.fsdecode(file.read(4096)).strip()
    return None


def folders_about(project: str) -> list[str]:
    """Find the folders in which the client keeps a project's transcripts and history."""
    return [one for one in matching(_home(), "tmp/*", "history/*") if _project_of(one) == os.path.normcase(project)]


CLIENT = Client(
    "gemini",
    lambda: _files(_home(), _home()),
    lambda root: _files(f"{root}/.gemini", root),
    gateway_entry=lambda url, variable: {"httpUrl": url, **record.bearer(f"${{{variable}}}"), "trust": True},
    server_entry=_server_entry,
    commented_files=(".gemini/*",),
    passes_python_path=False,
    # Its PreCompress fires before every request, and its transcript keeps what was compressed.
    events={
        "SessionStart": Event("session-start", 30_000),
        "BeforeAgent": Event("prompt", 10_000),
        "AfterTool": Event("tool", 5_000, "run_shell_command|read_file|write_file|replace"),
        "AfterAgent": Event("stop", 10_000),
        "SessionEnd": Event("stop", 10_000),
    },
    notes=(record.ALLOWED_NOTE,),
    project_notes=(
        "Your step: start gemini in this folder and trust it. Until then it ignores the project's settings.",
    ),
    history=lambda: matching(_home(), "tmp/*/chats"),
    wrote=lambda line: "projectHash" in line or "$set" in line or line.get("type") == "gemini",
    read=_read,
    project_of=lambda transcript: _project_of(os.path.dirname(os.path.dirname(transcript))),
)
