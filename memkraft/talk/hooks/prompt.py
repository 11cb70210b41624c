"""What bears so clearly on a prompt that it is worth adding unasked. Usually nothing does."""

import re

from memkraft import limits
from memkraft.core.gate import UNASKED, Gate, read
from memkraft.index.rows import Filter, Role
from memkraft.markdown import names
from memkraft.results import Hit
from memkraft.search import finding
from memkraft.search.request import Request
from memkraft.talk import hooks, messages, recall, remarks
from memkraft.talk.clients import typed
from memkraft.talk.hooks.moment import Addition, Moment, Offer, addition
from memkraft.text import citing, render, times
from memkraft.text.budget import Bullet

_MOST = 3
_TOKENS = 800
_MOST_CUED = 2
_CUE_HOLDERS = 2  # a cue of more memories than these is too general to call one up
_MEMORY_CHARS = 480
_CUED_CHARS, _LEAST_WORDS = 2000, 8
# The talk in which a memory was saved says no more than the memory.
_SAME_SITTING = times.DAY // 24
_SLASH_COMMAND = r"^/[\w:-]++(?!\S)"  # its name is no topic
_REMINDER = "The user has just stated a standing rule. If it is meant to last, keep it with save_memory."


def _bullet(gate: Gate, hit: Hit, rank: int) -> Bullet:
    bullet = citing.bullet(hit, rank, terse=True)
    if hit["kind"] != "memory" or not (row := gate.row(hit["file"])):
        return bullet
    text = render.clip(gate.statement(row), _MEMORY_CHARS)
    return bullet._replace(text=text if hit["snippet"][:40] in text else f"{text}\n{hit['snippet']}")


def _cued(moment: Moment, gate: Gate, prompt: str, without: set[str]) -> list[Bullet]:
    """The memories that have a cue which stands in the prompt, the longest cue first."""
    words = re.findall(r"[\w./@-]*\w", names.fold(prompt[:_CUED_CHARS]))
    runs = {" ".join(words[at : at + size]) for at in range(len(words)) for size in (1, 2, 3)}
    if len(words) < _LEAST_WORDS:  # in a short prompt, a plain word is there in any sense
        runs = {run for run in runs if not run.isalpha()}
    holders: dict[str, list[int]] = {}
    for _, cue, row in gate.keyed(runs | {word.rpartition("/")[2] for word in words if "/" in word}, Role.CUE):
        holders.setdefault(cue, []).append(row.number)
    rows = {row.number: row for row in gate.rows(Filter(numbers={n for own in holders.values() for n in own}))}
    live = [[rows[n] for n in holders[cue] if n in rows] for cue in sorted(holders, key=len, reverse=True)]
    cued = dict.fromkeys(row for own in live if len(own) <= _CUE_HOLDERS for row in own if row.name not in without)
    fresh = [row for row in cued if not moment.shown.has(row.name)][:_MOST_CUED]
    return [
        Bullet(citing.cite(row.name), render.clip(gate.statement(row), _MEMORY_CHARS), _MOST, id=row.name)
        for row in fresh
    ]


def related(moment: Moment, prompt: str, *, may_save: bool) -> Addition:
    space = moment.space
    said = re.sub(_SLASH_COMMAND, "", messages.without_hidden(typed.words(prompt))[: limits.QUERY_CHARS])
    is_long = len(said) >= limits.LONG_PROMPT_CHARS
    asked = read(space, lambda gate: hooks.topic.without_template(gate, said), moment.scopes) if is_long else said
    if not asked.strip():
        return Addition()
    request = Request(asked, Filter(scopes=moment.scopes), _MOST * 3, UNASKED, prose=True, clearly_related=True)
    by_id = {hit["id"]: hit for hit in reversed(finding.run(space, request).hits)}
    best = sorted(by_id.values(), key=lambda hit: -hit["score"])[:_MOST]
    fresh = [hit for hit in best if not moment.shown.has(hit["id"])]
    rules = remarks.rules(said) if may_save else []

    def offers(gate: Gate) -> list[Offer]:
        known = [_bullet(gate, hit, rank) for rank, hit in enumerate(fresh)]
        known += _cued(moment, gate, asked, {hit["id"] for hit in best})[: _MOST - len(known)]
        is_unsaved = any(not recall.rules.is_saved(gate, rule, space.clock()) for rule in rules)
        found = [
            Offer("Related Memories", known, "saved text has the prompt's words"),
            Offer("To Save", [Bullet(_REMINDER)] if is_unsaved else [], "the prompt states a rule"),
        ]
        if talk_gate := moment.talk(gate):
            saved = [row.created for hit in best if hit["kind"] == "memory" and (row := gate.row(hit["file"]))]
            room = _TOKENS * 4 - sum(render.cost(bullet.whole()) + 20 for offer in found for bullet in offer.bullets)
            since = max(saved) + _SAME_SITTING if saved else None
            topic = hooks.topic.for_talk(talk_gate, asked) if "\n" in asked.strip() else asked
            found.append(hooks.quotes.on_prompt(moment, talk_gate, topic, since, room))
        return found

    return addition(moment, read(space, offers, moment.scopes, UNASKED), _TOKENS)
