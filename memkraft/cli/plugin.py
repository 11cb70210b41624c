"""What the plugin of Claude Code and Codex runs, through `.claude-plugin/run.sh CLIENT JOB`. Not a public command.

A job is `mcp`, `welcome` or the name of a hook. What `setup` fixes in a client's settings is decided here on each run:
the folder, whether to capture, and whether to run at all.
"""

import io
import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import memkraft
from memkraft import cli
from memkraft.cli import hook, mcp
from memkraft.connect import registered
from memkraft.markdown import names
from memkraft.memory import workspace
from memkraft.talk import capture, messages
from memkraft.talk.clients.known import CLIENTS
from memkraft.talk.clients.record import home
from memkraft.tools import table

_ON = "memkraft capture on"
_OFF = "memkraft capture off"
_HANDLED = "This message is for MemKraft, which has shown the user its answer. Run nothing; just point to that answer."


def _folder() -> str:
    """Find the memory folder. A relative name counts from home, since Codex starts the server in the plugin."""
    given = os.environ.get("MEMKRAFT_DIR") or registered.HOME_FOLDER
    return str(Path.home() / os.path.expanduser(given))


class _Hook:
    def __init__(self, client: str, payload: dict[str, Any]) -> None:
        self._client = client
        self._payload = payload
        project = os.environ.get("CLAUDE_PROJECT_DIR") or str(payload.get("cwd", "."))
        self._registration = registered.registration(CLIENTS[client], project)
        # This folder stands for the user's consent, and holds a mark for each conversation that began under it.
        self._consent = Path(home("CLAUDE_PLUGIN_DATA", ".cache", "memkraft", client), "capture")
        self._mark = self._consent / names.digest(str(payload.get("session_id")))
        # A model can write prompts too, for a subagent or for later. So agreeing takes a code that it is never shown.
        self._agreement = f"{_ON} {self._mark.name[:6]}"

    def _captures(self) -> bool:
        """Whether this conversation began under the consent. Any other may hold talk from before it."""
        if self._payload.get("source") in ("startup", "clear") and self._consent.is_dir():
            self._mark.touch()
        return self._mark.exists()

    def _status(self) -> str:
        if self._registration:
            return (
                f"MemKraft's plugin is idle: {self._registration} registers MemKraft already, and decides the folder "
                "and capture. Remove that registration to use the plugin."
            )
        if hook.is_switched_off():
            capture = "MEMKRAFT_OFF is set, so nothing is captured or added in this run."
        elif self._captures():
            capture = f"Capture is on; send `{_OFF}` to stop it."
        elif self._consent.is_dir():
            capture = f"Capture is on for new conversations, but not this one; send `{_OFF}` to stop it."
        else:
            capture = f"Capture is off; send `{_ON}` to keep your conversations there."
        return f"MemKraft's memory is in {_folder()}. {capture}"

    def _switch(self, typed: str) -> str:
        """Act on what the user typed about capture. Returns the answer."""
        if typed == _OFF:
            if self._consent.is_dir():
                shutil.rmtree(self._consent)
                capture.jobs.stop_watching(workspace(memkraft.MemKraft(_folder())))
        elif not (self._registration or self._consent.is_dir()):
            if typed != self._agreement:
                return self._terms()
            self._consent.mkdir(parents=True)
        return self._status()

    def _terms(self) -> str:
        from memkraft.cli.setup import CAPTURE_NOTICE, ERRORS_NOTICE

        where = f"New conversations would go to {Path(_folder(), 'episodes')}, out of git."
        return f"{CAPTURE_NOTICE}{ERRORS_NOTICE}{where} To agree, send `{self._agreement}`."

    def _reply(self, for_person: str, for_model: str) -> None:
        reply: dict[str, Any] = {"systemMessage": for_person}
        if for_model:
            event = self._payload.get("hook_event_name")
            reply["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": for_model}
        print(json.dumps(reply))

    def run(self, job: str) -> None:
        typed = str(self._payload.get("prompt")).strip(" \n`.").lower()
        if job == "prompt" and re.fullmatch(rf"{_OFF}|{_ON}(?: \w+)?", typed):
            self._reply(self._switch(typed), _HANDLED)
        elif job == "welcome":  # apart from the brief, which fills all that one hook may add
            has_instruction = self._registration or self._payload.get("source") in ("resume", "fork")
            self._reply(self._status(), "" if has_instruction else table.INSTRUCTIONS)
        elif not self._registration and (job != "stop" or self._captures()):
            flags = ["--capture"] if self._captures() else []
            sys.stdin = io.TextIOWrapper(io.BytesIO(json.dumps(self._payload).encode()))
            cli.main(["hook", job, "--dir", _folder(), f"--agent={self._client}", *flags])


def main(client: str, job: str) -> int:
    if job == "mcp":
        if not registered.registration(CLIENTS[client], os.environ.get("CLAUDE_PROJECT_DIR", ".")):
            return cli.main(["mcp", "--dir", _folder(), f"--author={client}"])
        mcp.serve_nothing("Use the tools of the server that `memkraft setup` registered.")
        return 0
    try:
        payload = hook.read_payload()
        if not os.environ.get(messages.MODEL_RUN):
            _Hook(client, payload).run(job)
    except Exception as error:  # whatever it is, the user's session must go on
        print(json.dumps({"systemMessage": f"MemKraft's {job} hook failed: {error}"}))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
