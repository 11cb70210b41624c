"""`fact`: what was true when, and when we learned it."""

from argparse import ArgumentParser
from collections.abc import Callable

from memkraft.cli import display, options
from memkraft.cli.display import line, moment
from memkraft.cli.kit import Call, Commands, Shown, say
from memkraft.errors import listed
from memkraft.facts import sheets
from memkraft.results import Fact
from memkraft.text import render

_NO_VALUE = "No value at that time."
_KNOWN_AT = "go only by what was recorded by then"
_RECORDED_AT = "when this was learned (default: now)"


def _period(fact: Fact) -> str:
    ends = (("from", fact["valid_from"]), ("until", fact["valid_to"]))
    return " ".join(f"{word} {moment(end)}" for word, end in ends if end)


def _say_why_none(call: Call) -> None:
    display.warn_if_unknown(call, call.args.entity)
    if "within" not in call.args and (scopes := sheets.scopes_with(call.space, call.args.entity)):
        say(f"Only shared facts were read. For those of {line(listed(scopes))}, pass --scope.")


def _table(call: Call, facts: list[Fact], empty: str) -> Shown:
    if not facts:
        _say_why_none(call)
    rows = [
        (fact["key"], fact["value"], "yes" if fact["current"] else "no", _period(fact), moment(fact["recorded_at"]),
         fact["scope"], fact["author"], fact["source"])
        for fact in facts
    ]  # fmt: skip
    text = display.table(("KEY", "VALUE", "CURRENT", "VALID", "RECORDED", "SCOPE", "BY", "SOURCE"), rows)
    return Shown(facts, text or display.nothing(call, empty))


def _add(call: Call) -> Shown:
    fact = call.memory.fact_add(**options.given(call, "value"))
    about = ", ".join(filter(None, [_period(fact), "" if fact["current"] else "not the current value"]))
    text = f"{'Recorded' if fact['added'] else 'Already known:'} {fact['entity']} {fact['key']}: {fact['value']}"
    return Shown(fact, line(text + (f" ({about})" if about else "")) + display.remarks(fact))


def _at(call: Call) -> Shown:
    fact = call.memory.fact_at(**options.given(call))
    if not fact:
        _say_why_none(call)
    return display.bare(call, fact, [render.printable(fact["value"])] if fact else [], _NO_VALUE)


def _values(call: Call) -> Shown:
    return _table(call, call.memory.fact_values(**options.given(call)), _NO_VALUE)


def _history(call: Call) -> Shown:
    return _table(call, call.memory.fact_history(**options.given(call)), "No facts.")


def _entities(call: Call) -> Shown:
    found = call.memory.entity_list()
    rows = [(one["name"], *(", ".join(one[key]) for key in ("aliases", "scopes", "keys"))) for one in found]
    return Shown(
        found, display.table(("ENTITY", "ALIASES", "SCOPES", "KEYS"), rows) or display.nothing(call, "No facts.")
    )


def _keys(call: Call) -> Shown:
    keys = call.memory.fact_keys(call.args.entity)
    return display.bare(call, keys, [line(key) for key in keys], "No facts.")


def _invalidate(call: Call) -> Shown:
    ended = call.memory.fact_invalidate(**options.given(call, "value"))
    return Shown(ended, f"Ended {display.count(ended, 'value')}." if ended else "No such value holds; nothing changed.")


def _retract(call: Call) -> Shown:
    gone = call.memory.fact_retract(**options.given(call, "value"))
    return Shown(gone, f"Retracted {display.count(gone, 'fact')}." if gone else "No such value; nothing changed.")


def _command(fact: Commands, usage: str, run: Callable[[Call], Shown], summary: str, *examples: str) -> ArgumentParser:
    """`usage` is the command's name and the arguments after ENTITY."""
    name, *arguments = usage.split()
    parser = fact.add(name, run, summary, *examples)
    for argument in ("ENTITY", *arguments):
        parser.add_argument(argument.lower(), metavar=argument, help="- reads standard input" * (argument == "VALUE"))
    return parser


def _add_questions(fact: Commands) -> None:
    at = _command(
        fact,
        "at KEY",
        _at,
        "print the value that holds",
        "memkraft fact at Billing db",
        "memkraft fact at Billing db --as-of 2026-02-01 --known-at 2026-03-15",
    )
    values = _command(fact, "values KEY", _values, "show every value that holds", "memkraft fact values Billing region")
    history = _command(fact, "history", _history, "show past and present values", "memkraft fact history Billing db")
    options.add_either(history, "--key", metavar="KEY", help="only this key")
    for parser in (at, values):
        parser.add_argument("--as-of", metavar="DATE", help="what held then (default: now)")
    for parser in (at, values, history):
        parser.add_argument("--known-at", metavar="DATE", help=_KNOWN_AT)
    _command(fact, "list", _history, "show all of an entity's facts", "memkraft fact list Billing")
    _command(fact, "keys", _keys, "list an entity's keys", "memkraft fact keys Billing")


def register(commands: Commands) -> None:
    entity = commands.group("entity", "the people and things that have facts", "memkraft entity list")
    entity.add("list", _entities, "list them, with their keys", "memkraft entity list --scope family")
    fact = commands.group("fact", "record and ask facts that change over time", "memkraft fact at Billing db")
    add = _command(
        fact,
        "add KEY VALUE",
        _add,
        "record a value; earlier ones stay on record",
        "memkraft fact add Billing db Postgres --valid-from 2026-03-01 --source ADR-7",
        "memkraft fact add Billing region eu-west --multi",
    ).add_argument
    add("--valid-from", metavar="DATE", help="when it began to hold (a changed value: now)")
    add("--valid-to", metavar="DATE", help="the last day or instant that it holds")
    add("--recorded-at", metavar="DATE", help=_RECORDED_AT)
    add("--source", help="where it comes from")
    add("--multi", action="store_true", help="let the key's values hold side by side")
    add("--replace-later", action="store_true", help="also override values that start later")
    _add_questions(fact)
    add = _command(
        fact,
        "invalidate KEY",
        _invalidate,
        "end a value that was true",
        "memkraft fact invalidate Billing region --value eu-west --invalid-at 2026-06-30",
    ).add_argument
    add("--invalid-at", metavar="DATE", help="its last valid day or instant (default: it stops at once)")
    add("--recorded-at", metavar="DATE", help=_RECORDED_AT)
    add("--value", help="end only this value; - reads standard input")
    summary = "withdraw a value that was never true"
    _command(fact, "retract KEY VALUE", _retract, summary, "memkraft fact retract Billing db Oracle")
