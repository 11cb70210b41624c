"""What the memory does in any chat host: it records the talk, gives the block, runs the tools and learns."""

import json
import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from memkraft import control, limits, talk, upkeep
from memkraft.errors import MemKraftError, quoted
from memkraft.mcp import Toolbox
from memkraft.memory import MemKraft, confined, workspace
from memkraft.results import Json
from memkraft.talk.hooks.shown import Shown
from memkraft.talk.learning.background import run_if_due
from memkraft.talk.messages import PREAMBLE
from memkraft.tools.table import TOOLS

INSTRUCTIONS = (
    "MemKraft is your memory. It records this chat, and puts what bears on each message beside it. For more, call "
    "recall_memory. Keep a detail that may change with add_fact, and a preference with save_memory, giving the "
    "person's words as the evidence. Keep what people tell you nowhere else: files are seen from every chat."
)
# Hermes repeats each block on every later turn, and cuts one of over 10,000 characters.
_BUDGET = 1200
_WRITE_SECONDS = 1  # that a private chat's first block waits for its member to be listed
# A scope that holds nothing and has no members, so that only what is shared is read from it.
_NO_CHAT = "no chat"
# Takes an agent and a prompt, and returns what that agent's model answers.
AskHost = Callable[[str, str], str]
log = logging.getLogger("memkraft")


class Chat(NamedTuple):
    """Where a message is said, and by whom, in the host's own ids. What the host does not tell is empty."""

    agent: str
    platform: str = ""
    id: str = ""
    is_private: bool = False
    sender: str = ""
    sender_name: str = ""
    conversation: str = ""  # only from a host that keeps earlier blocks in the prompt

    @property
    def channel(self) -> str:
        return f"{self.platform}:{self.id}" if self.id else _NO_CHAT

    @property
    def speaker(self) -> str:
        """People are known by their id, since anyone can take another's name."""
        return f"{self.platform}:{self.sender}" if self.sender else "someone"


def tools() -> list[Json]:
    """Each tool's name, description and parameters. None takes a scope, since that is always the chat."""
    offered = []
    for tool in TOOLS.values():
        parameters = {name: schema for name, schema in tool.parameters.items() if name != "scope"}
        required = tuple(name for name in tool.required if name != "scope")
        schema = tool._replace(parameters=parameters, required=required).schema()
        offered.append({"name": tool.name, "description": tool.description, "parameters": schema})
    return offered


def _logging_failure(work: Callable[..., Any], *arguments: object) -> Any:
    """Run `work`. If it fails, the host's log says so and the host goes on."""
    try:
        return work(*arguments)
    except Exception as error:
        log.warning("MemKraft failed: %s", error, exc_info=not isinstance(error, MemKraftError | OSError))
        return None


class Chats:
    """One memory folder, for all of a host's chats. `llm` is the model or command to learn with."""

    def __init__(self, folder: str, llm: AskHost | str | None = None) -> None:
        self._memory = MemKraft(folder)
        self._space = workspace(self._memory)
        self._llm = llm
        # One thread keeps the messages in order, and spares a reply the wait for other writers.
        self._writer = ThreadPoolExecutor(1, "memkraft-writer")

    def heard(self, chat: Chat, text: str, at: float | None = None, id: str | None = None) -> None:
        """Record a person's message, without waiting for the write."""
        # Each bot numbers its own messages, and two bots may share a chat.
        _logging_failure(self._queue, chat, "user", text, at, f"{id} {at}" if id else None)

    def replied(self, chat: Chat, text: str) -> None:
        """Record the agent's reply and then learn, without waiting for either."""
        _logging_failure(self._queue, chat, "assistant", text, None, None)

    def block(self, chat: Chat, text: str) -> str:
        """What the agent should know to answer `text`. It is empty during a pause, or after a failure."""
        return _logging_failure(self._block, chat, text) or ""

    def call(self, chat: Chat, tool: str, arguments: Json) -> str:
        """Run a tool within the chat, and return its text for the model."""
        rights = self._space.within(chat.channel, chat.speaker).rights
        toolbox = Toolbox(confined(self._memory.as_author(chat.agent), rights), read_only=not chat.id)
        return toolbox.call(tool, arguments)["content"]

    def start_afresh(self, chat: Chat) -> None:
        """Note that the conversation no longer has what it was given."""
        _logging_failure(lambda: self._shown(chat).empty())

    def flush(self) -> None:
        """Wait until all that was said is written."""
        self._writer.submit(lambda: None).result()

    def _shown(self, chat: Chat) -> Shown:
        return talk.hooks.shown.in_chat(self._space, chat.channel, chat.conversation, chat.agent)

    def _queue(self, chat: Chat, role: Literal["user", "assistant"], text: str, *time_and_id: object) -> None:
        if chat.id and text.strip() and not control.pauses.is_paused(self._space, chat.channel):
            self._writer.submit(_logging_failure, self._record, chat, role, text, *time_and_id)

    def _record(
        self, chat: Chat, role: Literal["user", "assistant"], text: str, at: float | None, id: str | None
    ) -> None:
        speaker = chat.speaker if role == "user" else chat.agent
        recorded = self._memory.channel_record(chat.channel, speaker, text, role=role, at=at, id=id)
        if chat.conversation:
            self._shown(chat).add([talk.channels.turn_id(chat.channel, recorded["id"])])
        if role == "user" and chat.sender and chat.sender_name:
            self._note_name(chat)
        if role == "assistant" and self._llm:
            model = upkeep.model.checked(partial(self._llm, chat.agent) if callable(self._llm) else self._llm, 120)
            learning = (run_if_due, self._space, model, chat.channel)
            threading.Thread(target=_logging_failure, args=learning, daemon=True).start()

    def _note_name(self, chat: Chat) -> None:
        """Keep the sender's name as a fact of the chat. One that a person has corrected stays so."""
        here = self._memory.within(chat.channel)
        if not here.fact_at(chat.speaker, "name"):
            here.fact_add(chat.speaker, "name", chat.sender_name)

    def _block(self, chat: Chat, text: str) -> str:
        if control.pauses.is_paused(self._space, chat.channel):
            return ""
        if chat.is_private and chat.id and chat.sender and not self._memory.channel_members(chat.channel):
            listing = self._writer.submit(_logging_failure, self._memory.channel_members, chat.channel, [chat.speaker])
            wait([listing], _WRITE_SECONDS)
        block = self._memory.agent_inject(
            chat.agent,
            chat.channel,
            query=text[: limits.QUERY_CHARS],
            speaker=chat.speaker,
            conversation=chat.conversation or None,
            budget=_BUDGET,
        )
        return f"{PREAMBLE} Your agent_id is {chat.agent}.{self._who_is_who(chat, block)}\n{block}"

    def _who_is_who(self, chat: Chat, block: str) -> str:
        """The names of the people whose ids are in a block."""
        here = self._memory.within(chat.channel)
        people = dict.fromkeys(re.findall(rf'"({re.escape(chat.platform)}:[^"\s]+)"', block))
        named = ((person, here.fact_at(person, "name")) for person in people)
        return "".join(f" {person} is {quoted(fact['value'])}." for person, fact in named if fact)


@cache
def chats_of(settings_file: str, ask_host: AskHost) -> Chats:
    """The chats that `setup` has described in a file."""
    settings = json.loads(Path(settings_file).read_bytes())
    return Chats(settings["dir"], ask_host if settings["learn"] == "" else settings["learn"])
