"""What the index keeps of an episode's turns: their lines by exchange, stated rules, and remedies. Pure."""

import json
import re
from collections.abc import Iterator
from datetime import timedelta, tzinfo
from itertools import groupby

from memkraft import limits
from memkraft.index import contents
from memkraft.index.rows import Details, Remark, Role, Said, Trait
from memkraft.markdown import structure
from memkraft.talk import format as episode, remarks, remedies
from memkraft.text import render, times, tokens
from memkraft.text.sentences import is_worded, sentences

SPEAKER, DAY = "^", "@"  # how the terms start that say who speaks in an exchange, and when
_BLOCK_CHARS = 200
_WHOLE_MESSAGE = 110  # in quarter tokens
_TITLED_EXCHANGES = 6  # from here on, no further turn changes a conversation's title
_MOST_RULES = 10  # of one turn
_SMALL_TALK_CHARS = 40
_FENCE = re.compile(r"\s*+(?:```|~~~)")
_SAYS_NOTHING = re.compile(r"[-|:\s]*+$")  # a rule, or the line under a table's head
_HEADING = re.compile(r"^#{1,6} ++(.{1,200}?):?$")
_FIGURE = re.compile(r"\d")
_SECOND_PERSON = re.compile(r"\b[Yy]ou")
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")


def _code(lines: list[tuple[int, str]]) -> Iterator[structure.Block]:
    """A short block stays together, and so does a command that goes on over several lines."""
    kept = [(number, line) for number, line in lines if line.strip() and not _FENCE.match(line)]
    whole = "\n".join(line for _, line in kept)
    at = 0
    for piece in filter(None, [whole] if len(whole) <= _BLOCK_CHARS else re.split(r"(?<!\\)\n", whole)):
        if len(piece) > structure.PASSAGE_CHARS:
            yield from structure.split_long(piece, kept[at][0], structure.CODE)
        else:
            yield kept[at][0], structure.CODE, piece  # with its indent
        at += piece.count("\n") + 1


def _prose(lines: list[tuple[int, str]]) -> Iterator[structure.Block]:
    """Sentence by sentence. A heading becomes a label, since an excerpt runs its lines together."""
    for number, line in lines:
        if not _SAYS_NOTHING.match(line):
            yield from ((number, structure.PROSE, sentence) for sentence in sentences(_HEADING.sub(r"\1:", line)))


def _words(turn: episode.Turn) -> list[structure.Block]:
    """A turn's lines. A short statement in a chat stays whole, since half of it may say the opposite."""
    lines = turn.text.split("\n")
    if turn.is_named and 0 < render.cost(turn.text) <= _WHOLE_MESSAGE and not lines[1:] and "?" not in turn.text:
        return [(turn.line, structure.PROSE, turn.text)]
    marked = zip(enumerate(lines, turn.line), structure.fenced(lines), strict=True)
    runs = ((is_code, [line for line, _ in run]) for is_code, run in groupby(marked, lambda one: one[1]))
    return [block for is_code, run in runs for block in (_code(run) if is_code else _prose(run))]


def _is_small_talk(text: str) -> bool:
    """A bare "no" has no terms, and is an answer all the same."""
    said = tokens.content_terms(text)
    return bool(said) and tokens.is_small_talk(said)


def _traits(turn: episode.Turn, words: list[structure.Block], *, is_answer: bool) -> Iterator[int]:
    is_pasted = len(turn.text) >= limits.LONG_PROMPT_CHARS
    of_turn = Trait.ANSWER * is_answer | Trait.SHORT_REPLY * episode.is_short_reply(turn.text)
    for at, (_, form, text) in enumerate(words):
        if form == structure.CODE:
            yield of_turn | Trait.EXACT
            continue
        # People type a line above or below what they paste.
        is_typed = turn.role == "user" and (not is_pasted or at in (0, len(words) - 1)) and is_worded(text)
        yield (
            of_turn
            | Trait.TYPED * is_typed
            | Trait.OPENING * (at == 0)
            | Trait.SMALL_TALK * (len(text) < _SMALL_TALK_CHARS and _is_small_talk(text))
            | Trait.EXACT * ("`" in text)
            | Trait.QUESTION * text.endswith(("?", "？"))
            | Trait.FIGURE * bool(_FIGURE.search(text))
            | Trait.TIME * (not tokens.time_terms().isdisjoint(tokens.content_terms(text)))
            | Trait.SECOND_PERSON * bool(is_typed and _SECOND_PERSON.search(text))
            | Trait.FIRST_PERSON * bool(is_typed and _FIRST_PERSON.search(text))
        )


def _packed(exchange: episode.Exchange, name_terms: str, zone: tzinfo) -> contents.Packed:
    spoken = [turn for turn in exchange.turns if turn.text]
    answers = exchange.answers()
    blocks: list[structure.Block] = []
    talk = contents.Talk([], [], exchange.is_request)
    for turn in exchange.turns:
        offset = (times.moment(turn.at, turn.zone or zone).utcoffset() or timedelta()) // timedelta(seconds=1)
        talk.turns.append(Said(len(blocks), episode.turn_id(turn), turn.speaker, turn.role == "user", turn.at, offset))
        words = _words(turn) or ([] if turn.actions else [(turn.line, structure.PROSE, turn.text[:_BLOCK_CHARS])])
        blocks += [*words, *((turn.line, structure.REFERENCE, action) for action in turn.actions)]
        talk.traits.extend(_traits(turn, words, is_answer=turn in answers))
        talk.traits.extend(Trait.ACTION | Trait.EXACT * action.startswith("ran: ") for action in turn.actions)
    named = {SPEAKER + term for turn in spoken if turn.is_named for term in tokens.content_terms(turn.speaker)}
    labels = " ".join([f"{DAY}{talk.turns[0].day}", *sorted(named)])
    return contents.pack(f"{name_terms}{labels} ", blocks, talk, {})


def _rules(exchange: episode.Exchange) -> list[Remark]:
    stated = ((turn, remarks.rules(turn.text)[:_MOST_RULES]) for turn in exchange.turns if turn.role == "user")
    name = episode.turn_id(exchange.turns[0])
    return [Remark(text, turn.speaker, turn.at, name) for turn, texts in stated for text in texts]


class Indexed:
    """The details, keys and pieces of an episode's turns."""

    def __init__(self, turns: list[episode.Turn], before: Details, *, is_chat: bool) -> None:
        """Given the details from `before` a chat grew, `turns` start with what was its last exchange then."""
        _, turns_before, rules_before = before.get("resume", (0, 0, 0))
        self.first = max(before.get("exchanges", 0) - 1, 0)
        self.exchanges = episode.exchanges(turns)
        # Outside a channel, a turn that gives only its role, "user", names nobody.
        speakers = {turn.speaker for turn in turns if turn.role == "user" and (is_chat or turn.is_named)}
        self.details: Details = {
            "turns": turns_before + len(turns),
            "exchanges": self.first + len(self.exchanges),
            "started": before.get("started", turns[0].at if turns else 0),
            "updated": max([before.get("updated", times.PAST), *(turn.at for turn in turns)]),
            "speakers": sorted(speakers.union(before.get("speakers", ()))),
        }
        if title := before.get("title") or episode.one_line(episode.purpose(turns), 100):
            self.details["title"] = title
        self.keys: dict[tuple[str, Role], str | None] = {}
        for turn in turns:
            self._for_capture(turn)
        rules = before.get("rules", [])[:rules_before]
        for exchange in self.exchanges:
            if is_chat and exchange is self.exchanges[-1] and self.details["exchanges"] > _TITLED_EXCHANGES:
                start = exchange.turns[0]
                self.details["resume"] = (start.line - 1, turns_before + turns.index(start), len(rules))
            # In a chat, what people say to each other is no rule for an agent.
            if not is_chat or any(turn.role != "user" for turn in exchange.turns):
                rules += _rules(exchange)
        self.details |= {"rules": rules} if rules else {}
        standing = [turn for exchange in self.exchanges for turn in exchange.turns]
        self.keys |= {(episode.turn_id(turn), Role.EXCHANGE): None for turn in standing}
        self.keys |= {(signature, Role.ERROR): json.dumps(remedy) for signature, remedy in remedies.found_in(standing)}

    def packed(self, name_terms: str, zone: tzinfo) -> list[contents.Packed]:
        """A piece for each exchange. The first stands for the file's names too."""
        return [
            _packed(exchange, " " if at else name_terms, zone) for at, exchange in enumerate(self.exchanges, self.first)
        ]

    def _for_capture(self, turn: episode.Turn) -> None:
        """Add the keys by which a later capture knows what is stored already."""
        self.keys |= {(key, Role.TURN): None for key in turn.identities}
        if len(turn.key) == episode.PLACE_KEY_CHARS and turn.timed:
            self.details["earlier_until"] = turn.at
        if turn.role == "user" and (len(turn.text) >= limits.LONG_PROMPT_CHARS or "\n" in turn.text):
            role = Role.PROMPT_LINE if len(turn.text) >= limits.LONG_PROMPT_CHARS else Role.SHORT_PROMPT_LINE
            for key in filter(None, map(episode.line_key, turn.text.split("\n")[:500])):
                self.keys[key, role] = None
