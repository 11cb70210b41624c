"""A session for the OpenAI Agents SDK. Its items are kept exactly, and its talk also as an episode."""

from __future__ import annotations

import asyncio
import json
import uuid
from typing import Any

from memkraft import MemKraft, limits
from memkraft.core.guard import refuse_secret
from memkraft.errors import quoted
from memkraft.integrations._common import EXACT, Subfolder, in_writer_thread, missing_framework
from memkraft.markdown import names
from memkraft.memory import workspace
from memkraft.talk import messages

try:
    from agents import SessionSettings, TResponseInputItem
    from agents.memory import await_session_mutation, coerce_session_settings, resolve_session_limit
except ImportError as error:
    raise missing_framework("openai-agents") from error

__all__ = ["MemKraftSession"]

# The items are kept in numbered parts. The last is written again for each new item, so a part is small.
_PART_CHARS = 8_000


class MemKraftSession:
    """A `Session`, known by its id and scope. With no scope, its id is its scope; "*" shares its talk with all."""

    def __init__(
        self,
        memory: MemKraft,
        session_id: str,
        scope: str | None = None,
        *,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self.session_id = limits.name("session_id", session_id)
        refuse_secret("session_id", session_id)
        # An episode's id loses the spaces at its ends.
        self._episode_id = session_id if session_id == session_id.strip() != "*" else json.dumps(session_id)
        self.session_settings: SessionSettings | None = coerce_session_settings(session_settings or {})
        named = None if scope is None else limits.scope("scope", scope)
        self._memory, self._scope = memory, named or workspace(memory).rights.home or self._episode_id
        project = names.name_file(named) if named and named != "*" else "all.scopes"  # no name has a dot
        self._notes = Subfolder(memory, f"agent-sessions/{project}/{names.id_file(session_id)}", self._scope)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, or all, oldest first."""
        return await asyncio.to_thread(self._get, resolve_session_limit(limit, self.session_settings))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        await await_session_mutation(in_writer_thread(self._memory, self._add, items))

    async def pop_item(self) -> TResponseInputItem | None:
        """Remove the latest item. The episode keeps it, as a record of what was said."""
        return await await_session_mutation(in_writer_thread(self._memory, self._pop))

    async def clear_session(self) -> None:
        """Tombstone the items and the episode."""
        await await_session_mutation(in_writer_thread(self._memory, self._clear))

    def _file(self, number: int) -> str:
        return f"{self._notes.start}{number:06}.md"

    def _numbers(self) -> list[int]:
        stems = (names.stem(note["file"]) for note in self._notes.notes())
        return sorted({int(stem) for stem in stems if stem.isdecimal()})

    def _part(self, number: int) -> dict[str, Any]:
        """`history` is new after each clearing, and `first` counts the items in the parts before this one."""
        note, own = self._notes.peek(self._file(number)), self._scope
        if note is None:
            return {"history": uuid.uuid4().hex, "first": 0, "items": []}
        if (scope := str(note.properties.get("scope", ""))) != own and names.fold(scope) == names.fold(own):
            raise limits.refusal("scope", f"{quoted(own)} differs only in capitals from this session's.")
        return note.exact(history=str, first=int, items=list)

    def _write(self, number: int, part: dict[str, Any]) -> None:
        self._notes.write(self._file(number), "", {"tier": "archival", EXACT: part})

    def _get(self, limit: int | None) -> list[TResponseInputItem]:
        items: list[TResponseInputItem] = []
        numbers = self._numbers()
        for number in reversed(numbers):
            if limit is not None and len(items) >= limit:
                break
            items[:0] = self._part(number)["items"]
        if self._numbers() != numbers:  # a write came in between, and only some of it may have been read
            return self._get(limit)
        return items if limit is None else items[max(len(items) - limit, 0) :]

    def _add(self, items: list[dict[str, Any]]) -> None:
        if not isinstance(items, list | tuple) or not all(isinstance(item, dict) for item in items):
            raise limits.refusal("items", f"cannot be {quoted(items)}; pass a list of dicts.")
        if not items:
            return
        with self._memory.batch():
            number = max(self._numbers(), default=1)
            part = self._part(number)
            size, talk = len(json.dumps(part["items"])), []
            for item in items:
                added = len(json.dumps(limits.json_value("An item", item)))
                if part["items"] and size + added > _PART_CHARS:
                    self._write(number, part)
                    number, size = number + 1, 0
                    part = {**part, "first": part["first"] + len(part["items"]), "items": []}
                # An item with no talk, such as a compaction, is kept as an item. Nothing is lost, so no warning is due.
                if (item.get("role") or item.get("type")) and not messages.is_unreadable(item):
                    # By its place, "yes" counts each time it is said, and a turn that is popped and retried only once.
                    talk.append({**item, "id": f"{part['history']}:{part['first'] + len(part['items'])}"})
                part["items"].append(item)
                size += added
            self._write(number, part)
            self._memory.episode_add(self._episode_id, talk, scope=self._scope, source="openai-agents")

    def _pop(self) -> TResponseInputItem | None:
        with self._memory.batch():
            numbers = self._numbers()
            part = self._part(max(numbers, default=1))
            if not part["items"]:
                return None
            item: TResponseInputItem = part["items"].pop()
            if part["items"] or len(numbers) == 1:
                self._write(numbers[-1], part)
            else:
                self._memory.decay_tombstone(self._file(numbers[-1]))
            return item

    def _clear(self) -> None:
        with self._memory.batch():
            # Items that were stored under "*", as release 0.3.0 did by default, have their talk there.
            is_whole = "/all.scopes/" in self._notes.start and not workspace(self._memory).rights.home
            scopes = ["*", self._episode_id] if is_whole else [self._scope]
            # Adding nothing gives the files of a scope's episode, and no error if there is none.
            episodes = [self._memory.episode_add(self._episode_id, [], scope=scope) for scope in scopes]
            for file in [*map(self._file, self._numbers()), *(file for one in episodes for file in one["files"])]:
                self._memory.decay_tombstone(file)
