"""`tier`, `working-set` and `decay`: how prominent a note is."""

from typing import Any

from memkraft.cli import arguments, display
from memkraft.cli.display import line, sentence
from memkraft.cli.kit import Call, Commands
from memkraft.results import DecayEntry

_TIERS = "core, recall or archival"
_CRITERIA = {
    "older_than_days": "only notes not read or changed for N days",
    "weight_gt": "only notes that weigh more than N",
    "access_count_lt": "only notes read fewer than N times",
}
_DECAY_KEYS = ("decay_weight", "decay_count", "tombstoned_at", "id")
_moved = sentence("{id} is in {tier}.")
_notes = display.rows("No notes.", "tier", "access_count", "last_accessed", "id")


def _tier(call: Call, tier: str) -> str:
    display.warn_if_unknown(call, call.args.memory_id)
    return tier


def _criteria(call: Call, objects: list[str]) -> dict[str, Any]:
    flagged = {key: value for key in _CRITERIA if (value := getattr(call.args, key)) is not None}
    return arguments.mapping(objects) | flagged


def _decayed(call: Call, entries: list[DecayEntry]) -> str:
    return (display.table(entries, *_DECAY_KEYS) or "No note meets the criteria.") + display.dry_run_notice(call)


def _tombstoned(call: Call, entry: DecayEntry) -> str:
    return f"Tombstoned {line(entry['id'])}. To undo: {display.command(call, 'decay', 'restore', entry['id'])}"


def register(commands: Commands) -> None:
    add = commands.group("tier", f"sort notes into {_TIERS}").method
    add("set", _moved, "set a note's tier; no other byte changes", "Billing core", in_place="tier", tier=_TIERS)
    add("of", _tier, "print a note's tier", "Billing")
    add("promote", _moved, "move a note one step towards core", "Billing")
    add("demote", _moved, "move a note one step towards archival", "Billing")
    add("touch", sentence("Accesses of {id}: {access_count:,}."), "count an access to a note", "Billing")
    add("list", _notes, "list notes by tier, last accessed first", "--tier core", tier=f"only {_TIERS}")
    commands.method("working-set", _notes, "list all of core, and the last accessed notes", "--limit 20")

    add = commands.group("decay", "let notes fade from search, reversibly").method
    weight = sentence("{id} now weighs {decay_weight:.3g} in search.")
    add("apply", weight, "lower a note's weight in search", "Billing --decay-rate 0.8")
    criteria = {"help": "the criteria as one JSON object", "action": "append", "default": [], "read": _criteria}
    example = "--older-than-days 90 --access-count-lt 3 --dry-run"
    run = add("run", _decayed, "decay every note outside core that meets all criteria", example, criteria=criteria)
    for key, help in _CRITERIA.items():
        run.add_argument("--" + key.replace("_", "-"), **arguments.number(help, float))
    light = display.rows("Nothing weighs less than that; tombstones need --include-tombstoned.", *_DECAY_KEYS)
    add("list", light, "list what has decayed", "--include-tombstoned")
    add("tombstone", _tombstoned, "take a note out of search, links and the working set", "Billing")
    add("restore", sentence("Restored {id} to its full weight."), "undo decay, or bring a tombstone back", "Billing")
    add("is-tombstoned", display.either("yes", "no"), "print yes or no", "Billing")
