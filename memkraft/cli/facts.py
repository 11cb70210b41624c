"""`fact`: what was true when, and when we learned it."""

from memkraft.cli import display
from memkraft.cli.kit import Call, Commands, say
from memkraft.errors import listed
from memkraft.facts import sheets
from memkraft.results import AddedFact, Fact
from memkraft.text import render


def _period(fact: Fact) -> str:
    ends = (("from", fact["valid_from"]), ("until", fact["valid_to"]))
    return " ".join(f"{word} {display.moment(end)}" for word, end in ends if end)


def _say_why_none(call: Call) -> None:
    display.warn_if_unknown(call, call.args.entity)
    if "within" not in call.args and (scopes := sheets.scopes_with(call.space, call.args.entity)):
        say(f"Only shared facts were read. For those of {display.line(listed(scopes))}, pass --scope.")


def _table(call: Call, facts: list[Fact]) -> str:
    if not facts:
        _say_why_none(call)
    records = [{**fact, "valid": _period(fact)} for fact in facts]
    text = display.table(records, "key", "value", "current", "valid", "recorded_at", "scope", "author", "source")
    return text or display.nothing(call, "No such facts.")


def _added(_: Call, fact: AddedFact) -> str:
    about = ", ".join(filter(None, [_period(fact), "" if fact["current"] else "not the current value"]))
    text = f"{'Recorded' if fact['added'] else 'Already known:'} {fact['entity']} {fact['key']}: {fact['value']}"
    return display.line(text + (f" ({about})" if about else "")) + display.remarks(fact)


def _value(call: Call, fact: Fact | None) -> str:
    if not fact:
        _say_why_none(call)
    return display.bare(call, [render.printable(fact["value"])] if fact else [], "No value at that time.")


def register(commands: Commands) -> None:
    add = commands.group("fact", "record and ask facts that change over time").method
    add("add", _added, "record a value; earlier ones stay on record", "Billing db Postgres --valid-from 2026-03-01")
    add("at", _value, "print the value that holds", "Billing db", "Billing db --as-of 2026-02-01 --known-at 2026-03-15")
    add("values", _table, "show every value that holds", "Billing region")
    add("history", _table, "show past and present values", "Billing db", in_place="key")
    add("list", _table, "show all of an entity's facts", "Billing")
    add("keys", display.lines("No facts."), "list an entity's keys", "Billing")
    ended = display.either("Values ended: {}.", "No such value holds; nothing changed.")
    add("invalidate", ended, "end a value that was true", "Billing region --value eu-west --invalid-at 2026-06-30")
    retracted = display.either("Facts retracted: {}.", "No such value; nothing changed.")
    add("retract", retracted, "withdraw a value that was never true", "Billing db Oracle")
    add = commands.group("entity", "the people and things that have facts").method
    add("list", display.rows("No facts.", "name", "aliases", "scopes", "keys"), "list them", "--scope family")
