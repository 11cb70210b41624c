"""The turns whose words no longer hold, since a fact or memory that was learned from them has been replaced."""

from collections.abc import Iterator

from memkraft.core import Gate, ledgers
from memkraft.facts.format import ALIAS, Ledger
from memkraft.facts.timeline import Fact
from memkraft.index.rows import Role, Row
from memkraft.talk import format as episode
from memkraft.talk.recall.exchanges import Exchange, Former, Reader
from memkraft.text import render, tokens

_CURRENT_CHARS = 160
_FORMER_VALUES = 10


def is_replaced(ledger: Ledger, fact: Fact, instant: int) -> bool:
    """Whether a value was taken back, ended or changed by `instant`. One that only ran its own course was not."""
    timeline = ledger.timeline(fact.key)
    if fact not in timeline.asserted:
        return fact.op in ("", "replace")
    last = timeline.last_spans([fact]).get(fact)
    is_cut_short = not last or bool(last.cause and last.end <= instant)
    return is_cut_short and not timeline.holding(instant, fact.value)


def now_instead(ledger: Ledger, fact: Fact, instant: int) -> str:
    """What holds under a replaced fact's key, in words."""
    values = "; ".join(span.fact.value for span in ledger.timeline(fact.key).holding(instant))
    return f"now {ledger.entity}, {fact.key}: {values}" if values else f"{ledger.entity}, {fact.key} no longer holds"


def _of_facts(gate: Gate, row: Row, turn_id: str) -> list[str]:
    with ledgers.opened(gate.space, [one.path for one in gate.view_of(row)]) as ledger:
        instant = gate.instant(ledger)
        own = [fact for key in ledger.keys for fact in ledger.lines(key) if fact.source == turn_id]
        return [now_instead(ledger, fact, instant) for fact in own if is_replaced(ledger, fact, instant)]


def _of_memory(gate: Gate, row: Row) -> list[str]:
    current = [other for other in gate.newer(row, in_effect=True) if gate.is_current(other) and not other.trust]
    return [f"now [{other.name}] {gate.statement(other)}" for other in current[:1]]


def _holding_instead(reader: Reader, exchange: Exchange) -> Iterator[tuple[str, str]]:
    """The id of each outdated turn, with what holds in its place."""
    gate = reader.gate
    for _, turn_id, row in (
        gate.keyed([turn.id for turn in exchange.turns], Role.RESTS_ON) if reader.has_sources else ()
    ):
        current = _of_facts(gate, row, turn_id) if row.kind == "facts" else _of_memory(gate, row)
        yield from ((turn_id, text) for text in current)
    for former in reader.former:
        for line in exchange.lines if former.value <= exchange.terms else ():
            said = tokens.content_terms(line.text)
            is_theirs = any(name and name <= said | tokens.content_terms(line.turn.speaker) for name in former.names)
            if is_theirs and former.value <= said and not (former.current and former.current <= said):
                yield line.turn.id, former.instead


def of_exchange(reader: Reader, exchange: Exchange) -> dict[str, str]:
    """By turn, the line that stands under it if it is outdated. No speaker's name starts with its bracket."""
    found: dict[str, dict[str, None]] = {}
    for turn_id, text in _holding_instead(reader, exchange):
        found.setdefault(turn_id, {})[render.clip(" ".join(text.split()), _CURRENT_CHARS)] = None
    return {turn_id: f"(outdated; {'; '.join(list(texts)[:2])})" for turn_id, texts in found.items()}


def without_source(ledger: Ledger, instant: int) -> Iterator[Former]:
    """An entity's replaced values that name no turn. Talk of theirs that has such a value's words is outdated too."""
    called = [tokens.content_terms(name) for name in (ledger.entity, *(fact.value for fact in ledger.lines(ALIAS)))]
    for key in ledger.keys:
        lines = ledger.lines(key)
        for fact in lines[-_FORMER_VALUES:] if lines[1:] else ():
            value = tokens.content_terms(fact.value)
            if value and not episode.is_turn_id(fact.source or "") and is_replaced(ledger, fact, instant):
                current = " ".join(span.fact.value for span in ledger.timeline(key).holding(instant))
                yield Former(called, value, tokens.content_terms(current), now_instead(ledger, fact, instant))
