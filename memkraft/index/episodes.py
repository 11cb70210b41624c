"""What the index keeps of an episode's turns: passages, exchanges, stated rules, and errors. Pure."""

import json

from memkraft import limits
from memkraft.index.rows import Details, Remark, Role, Said
from memkraft.markdown import structure
from memkraft.talk import commands, format as episode, remarks
from memkraft.talk.format import Turn


class Indexed:
    def __init__(self, turns: list[Turn]) -> None:
        self.instants = [turn.at for turn in turns]
        self.details: Details = {"turns": len(turns), "started": turns[0].at if turns else 0}
        # A turn that gives only its role, "user", names nobody.
        self.speakers = {turn.speaker for turn in turns if turn.role == "user" and turn.is_named}
        self.keys: dict[tuple[str, Role], str | None] = {}
        self.blocks: list[structure.Block] = []
        self.extras: list[Said] = []
        self._exchange = ""
        self._refused = ""
        for turn in turns:
            self._for_capture(turn)
        for turn, is_request in episode.standing_turns(turns):
            self._passages(turn, is_request)
            if turn.role == "user":
                self._rules(turn)
            self._actions(turn)
        if title := episode.purpose(turns):
            self.details["title"] = episode.one_line(title, 100)

    def _for_capture(self, turn: Turn) -> None:
        """Add the keys by which a later capture knows what is stored already."""
        self.keys |= {(key, Role.TURN): None for key in turn.identities}
        if len(turn.key) == episode.PLACE_KEY_CHARS and turn.timed:
            self.details["earlier_until"] = turn.at
        is_long = len(turn.text) >= limits.LONG_PROMPT_CHARS
        if turn.role == "user" and (is_long or "\n" in turn.text):
            for key in filter(None, map(episode.line_key, turn.text.split("\n")[:500])):
                self.keys[key, Role.PROMPT_LINE if is_long else Role.SHORT_PROMPT_LINE] = None

    def _passages(self, turn: Turn, is_request: bool) -> None:
        """They read as those of a transcript typed into a note."""
        blocks = [(line, structure.PROSE, text) for line, _, text in structure.passages(turn.text, turn.line)]
        if blocks:
            blocks[0] = (blocks[0][0], structure.PROSE, f"{turn.speaker}: {blocks[0][2]}")
        blocks += [(turn.line, structure.REFERENCE, action) for action in turn.actions]
        if not blocks:
            return
        opened = episode.exchange_id(turn) if is_request or not self.blocks else ""
        if opened:
            self._exchange = opened
            self.keys[opened, Role.EXCHANGE] = None
        self.extras.append(Said(len(self.blocks), turn.speaker, turn.role == "user", turn.at, opened, is_request))
        self.blocks += blocks

    def _rules(self, turn: Turn) -> None:
        reason = remarks.reason(turn.text) if self._refused else ""
        for number, text in enumerate([reason] if reason else remarks.rules(turn.text)):
            remark = Remark(text, turn.speaker, turn.at, self._exchange, self._refused if reason else "")
            self.keys[f"{turn.key} {number}", Role.RULE] = json.dumps(remark)

    def _actions(self, turn: Turn) -> None:
        refusals = [action.partition(": ")[2] for action in turn.actions if action.startswith("refused: ")]
        # A refusal may end the turn too. What is said to a plan only corrects that plan.
        if not any(action.startswith("interrupted: ") for action in turn.actions):
            self._refused = refusals[-1][:200] if refusals and refusals[-1] != "the plan" else ""
        for action in turn.actions:
            if action.startswith(episode.ERROR) and (
                known_by := commands.signature(action.removeprefix(episode.ERROR))
            ):
                self.keys[known_by, Role.ERROR] = None
