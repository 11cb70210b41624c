"""The memory provider of Hermes Agent, which makes one for each conversation."""

import json
import time
from collections.abc import Callable
from typing import Any

from memkraft.hosts import chats
from memkraft.results import Json

_PREFETCH_SECONDS = 7.5  # Hermes drops a block that takes 8


class Provider:
    """`ask` calls Hermes's model, and `sender` tells the id and name of whoever sent this turn's message."""

    name = "memkraft"

    def __init__(self, ask: chats.AskHost, sender: Callable[[], tuple[str, str]]) -> None:
        self._ask, self._sender = ask, sender

    def is_available(self) -> bool:
        return True

    def initialize(self, session_id: str, **given: Any) -> None:
        # One process may serve several profiles, each with a home of its own.
        self._chats = chats.chats_of(f"{given['hermes_home']}/plugins/memkraft/memkraft.json", self._ask)
        platform, chat, sender = (str(given.get(key) or "") for key in ("platform", "chat_id", "user_id"))
        # Hermes calls Slack's chats of several people "dm" too.
        is_private = given.get("chat_type") == "dm" and (platform != "slack" or chat.startswith("D"))
        if platform in ("cli", "tui") and not (chat or sender):
            platform, chat, sender, is_private = "terminal", "owner", "owner", True
        profile = given.get("agent_identity", "default")
        agent = "hermes" if profile in ("default", "custom") else profile
        self._chat = chats.Chat(agent, platform, chat, is_private, sender, given.get("user_name", ""), session_id)

    def system_prompt_block(self) -> str:
        return chats.INSTRUCTIONS

    def on_turn_start(self, turn_number: int, message: str, **given: Any) -> None:
        """Find out who is speaking, since a thread's people share one conversation."""
        if not self._chat.is_private:
            sender, name = self._sender()
            self._chat = self._chat._replace(sender=sender, sender_name=name)

    def prefetch(self, query: str, **given: Any) -> str:
        """Give the block. The message is recorded here, since a turn that is interrupted is never synced."""
        chat, started = self._chat, time.monotonic()
        block = self._chats.block(chat, query)
        self._chats.heard(chat, query)
        if time.monotonic() - started > _PREFETCH_SECONDS:
            self._chats.start_afresh(chat)
        return block

    def sync_turn(self, user_content: str, assistant_content: str, **given: Any) -> None:
        self._chats.replied(self._chat, assistant_content)

    def on_session_switch(self, new_session_id: str, **given: Any) -> None:
        """Follow a reset, a resume, a rewind or a compression. After the last two, the id may be the same."""
        self._chat = self._chat._replace(conversation=new_session_id)
        self._chats.start_afresh(self._chat)

    def get_tool_schemas(self) -> list[Json]:
        return chats.tools()

    def handle_tool_call(self, tool_name: str, args: Json, **given: Any) -> str:
        return json.dumps({"result": self._chats.call(self._chat, tool_name, args)}, ensure_ascii=False)

    def shutdown(self) -> None:
        self._chats.flush()
