"""Collects one conversation's turns as a client's reader finds them. What is the same for all clients is here."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from memkraft import talk
from memkraft.results import Json
from memkraft.talk import messages
from memkraft.text import private, secrets

RAN, FAILED, REFUSED = "ran", "failed", "refused"
# The keys of `about` that hold text.
HELD = ("calls", "to_do", "done_once", "queue", "delivered", "command")
_COMMAND_CHARS = 1000
_REMEMBERED = 200
_SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError, RecursionError, StopIteration)


class Turns:
    """`about` is all that outlasts a reading, as JSON.

    Readers note in it the conversation's `id`, `cwd` and `parent`, and `aside` if no person took part. It is kept in a
    bookmark, so text goes into it only through `held`.
    """

    def __init__(self, about: Json, values: private.Values) -> None:
        self.about = about
        self.has_private_text = False  # in the line that was read last
        self._values = values
        self.messages: list[Json] = []
        self.unknown = 0  # lines that were skipped
        self._at: object = None
        self._id = ""
        self._count = 0

    def read(self, reader: Callable[[Json, Turns], bool], record: Any, own_id: str = "") -> None:
        """Give a reader one line, or one message of an export. What it does not know is counted."""
        self.has_private_text = False
        try:
            at = None if messages.instant_of(record) is None else messages.time_of(record)
            self._at = at or self._at
            # A line's number is as stable as an id, since a transcript only grows.
            self.known_as(own_id or f"{self.about.get('id')}:{self.about['line']}:{at}")
            is_known = reader(record, self)
        except _SHAPE_ERRORS:  # no client promises its format
            is_known = False
        self.unknown += not is_known

    def known_as(self, own_id: object) -> None:
        """The id of the turns that follow."""
        if own_id:
            self._id = str(own_id)
            self._count = 0

    def held(self, text: str) -> str:
        return secrets.redact(self._values.hidden(messages.without_hidden(text)))[0]

    def _add(self, role: str, text: str, actions: Iterable[str] = ()) -> bool:
        said = self._values.hidden(messages.spoken(text, role))
        turn = {"role": role, "content": said, "actions": list(actions), "at": self._at}
        if not (turn["actions"] or str(turn["content"]).strip()):
            return False
        self.messages.append(turn | {"id": f"{self._id}#{self._count}" if self._count else self._id})
        self._count += 1
        return True

    def user(self, text: str) -> bool:
        """Words that the user meant for the agent. False if nothing of them is kept."""
        self.has_private_text |= self._values.note(text)
        if not messages.spoken(text, "user").strip():
            return False
        branch = self.about.get("branch")
        is_new_branch = branch and branch != "HEAD" and branch != self.about.get("told_branch")
        self.about |= {"told_branch": branch, "done_once": []}
        return self._add("user", text, [f"branch: {branch}"] if is_new_branch else [])

    def prompt(self, text: str, handle: str | None = None) -> None:
        """A request that opens a turn. The client names it by `handle` if the user later takes it back."""
        since = self.about.pop("rewound_to", None)
        if messages.spoken(text, "user").strip():
            self.settle()
        if self.user(text):
            self.about["prompts"] = [*self.about.get("prompts", [])[-_REMEMBERED:], [handle, self._at]]
            self.messages[-1] |= {"takes_back": since} if since else {}

    def rewind(self, handle: str | None = None, *, prompts: int = 0) -> None:
        """The user went back to before the prompt with that handle, or by a number of prompts."""
        known = self.about.get("prompts", [])
        place = next((at for at, pair in enumerate(known) if handle and pair[0] == handle), len(known) - prompts)
        if known[max(place, 0) :]:
            self.about |= {"rewound_to": known[max(place, 0)][1], "prompts": known[: max(place, 0)]}

    def agent(self, text: str) -> None:
        self._add("assistant", text)

    def did(self, *actions: str) -> None:
        self._add("assistant", "", actions)

    def answered(self, question: str, answer: object) -> None:
        """A question that the agent asked through the client's own dialog."""
        self.agent(question)
        self.user(", ".join(map(str, answer)) if isinstance(answer, list) else str(answer or ""))

    def call(self, call_id: object, tool: str, arguments: object) -> None:
        """A tool call, which is recorded once its outcome is known."""
        fields = arguments if isinstance(arguments, Mapping) else {}
        actions = [self.held(self._tidied(action)) for action in messages.actions_of(tool, arguments)]
        name = self.held(f"{tool} {messages.path_in(fields) or fields.get('url') or ''}".strip())
        call = {"tool": tool, "name": name, "actions": actions, "at": self._at}
        self.about.setdefault("calls", {})[str(call_id)] = call

    def waiting(self, call_id: object) -> Json:
        """What is known of a call that has no outcome yet. A reader may add to it."""
        call: Json = self.about.get("calls", {}).get(str(call_id), {})
        return call

    def _tidied(self, action: str) -> str:
        """A path within the project is given from there. A command stays on one line, and shows where it had more."""
        cwd = str(self.about.get("cwd") or os.devnull)
        if action.startswith("changed: "):
            return action.replace(f" {cwd}/", " ", 1).replace(f" {cwd}\\", " ", 1)
        command = action[: _COMMAND_CHARS * 4].replace("\\\n", " ").replace(f"ran: cd {cwd} && ", "ran: ")
        return talk.commands.on_one_line(command.strip())

    def result(self, call_id: object, outcome: str, output: str = "") -> None:
        if not (call := self.about.get("calls", {}).pop(str(call_id), None)):
            return
        lines = []
        for verb, _, what in (action.partition(": ") for action in call["actions"]):
            if outcome == REFUSED:
                lines.append(f"refused: {what}" if verb == "ran" else f"refused: a change to {what}")
            elif verb == "changed":
                lines += [f"changed: {what}"] if outcome == RAN else []
            elif not talk.commands.only_reads(talk.commands.as_typed(what)):
                if talk.commands.hides_failure(what, output):
                    outcome = FAILED
                lines.append(f"{outcome}: {what[:_COMMAND_CHARS]}")
                lines += self._errors(output) if outcome == FAILED else []
        if outcome == REFUSED and not lines:
            lines = [f"refused: {call['name']}"]
        # A file that is changed ten times for one request is worth one line.
        once = self.about.setdefault("done_once", [])
        fresh = [line for line in lines if line not in once]
        once += [line for line in fresh if line.startswith(("changed: ", "refused: "))][: _REMEMBERED - len(once)]
        if self._add("assistant", "", fresh):
            self.messages[-1]["at"] = call["at"]

    def _errors(self, output: str) -> list[str]:
        # Redacted before it is cut into lines, since a key may span several.
        lines = talk.commands.error_lines(self.held(talk.commands.both_ends(output)))
        return [talk.format.ERROR + "`" + line.replace("`", "'") + "`" for line in lines]

    def settle(self) -> None:
        """The conversation has moved on. A call with no word of its outcome is taken to have run.

        Real transcripts lack some results, and have others ahead of their calls.
        """
        for call_id in list(self.about.get("calls", ())):
            self.result(call_id, RAN)

    def interrupted(self) -> None:
        self.about["calls"] = {}
        self.did("interrupted: the user stopped this turn")

    def to_do(self, items: Iterable[tuple[object, object]], *, whole: bool = True) -> None:
        """Each item's text and status. Only what has changed is recorded. A `whole` list drops what it lacks."""
        verbs = {"completed": "done", "cancelled": "dropped", "deleted": "dropped"}
        before: dict[str, str] = self.about.get("to_do", {})
        given = {self.held(" ".join(str(text).split())): verbs.get(str(status), "to do") for text, status in items}
        gone = {text: "dropped" for text, verb in before.items() if whole and verb == "to do" and text not in given}
        self.about["to_do"] = given if whole else dict(list((before | given).items())[-_REMEMBERED:])
        self.did(*(f"{verb}: {text}" for text, verb in (gone | given).items() if before.get(text) != verb))
