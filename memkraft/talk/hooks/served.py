"""Hooks that come to the MCP server, which is running already.

The model can make the same call, so its arguments are not trusted. A transcript is read or captured only if the client
itself named it to the `session-start` command, and then as that command was registered.
"""

import re
import threading
from contextlib import suppress
from typing import Any

from memkraft.core import Rights, Workspace, gate
from memkraft.errors import MemKraftError
from memkraft.talk.hooks import events

_EVENTS = ("prompt", "tool", "stop")


class Served:
    """Answers the hooks. It brings the index up to date in the background, so that the first prompt need not."""

    def __init__(self, space: Workspace, rights: Rights) -> None:
        self._space = space
        self._rights = rights
        self._warming = threading.Thread(target=self._warm, daemon=True)
        self._warming.start()

    def _warm(self) -> None:
        with suppress(MemKraftError, OSError):  # the first real call meets the same fault, and reports it
            for _ in range(2):  # the second read starts watching the folder
                gate.read(self._space, lambda _: None)

    def call(self, arguments: dict[str, Any]) -> str:
        """Run one hook, and return what the command would print."""
        self._warming.join(events.TURN_SECONDS)
        event = arguments.get("event")
        if event not in _EVENTS or self._warming.is_alive():
            return ""
        # A field that the client does not have comes as it was written, or empty.
        payload = {
            name: value for name, value in arguments.items() if not re.fullmatch(r"(?:\$\{[\w.]*\})?", str(value)[:80])
        }
        session, transcript = (str(payload.get(name, "")) for name in ("session_id", "transcript_path"))
        started = self._space.records.get(session or transcript).get("start", {})
        job = None if self._rights.read_only else started.get("job")
        if started.get("transcript") != transcript:
            # The file is not read. But in Codex only its name tells one subagent from another.
            payload.setdefault("agent_id", payload.pop("transcript_path", ""))
            job = None
        if event == "stop" and not job:
            return ""
        reading = () if self._rights.reads_all else self._rights.read
        settings = events.Settings(self._space.author or "", read_scopes=reading, read_only=self._rights.read_only)
        if job:
            settings = settings._replace(write_scopes=tuple(job["within"]), share=job["share"], capture=True)
            payload["cwd"] = job["cwd"]
        return events.run(self._space, event, payload, settings._replace(scope=started.get("scope")))
