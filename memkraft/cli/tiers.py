"""`tier`, `working-set` and `decay`: how prominent a note is."""

from argparse import ArgumentParser
from collections.abc import Callable

from memkraft.cli import display, options
from memkraft.cli.display import count, line
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.results import DecayEntry, TierChange, TierEntry

_TIERS = "core, recall or archival"
_CRITERIA = {
    "older_than_days": "only notes not read or changed for N days",
    "weight_gt": "only notes that weigh more than N",
    "access_count_lt": "only notes read fewer than N times",
}


def _moved(change: TierChange) -> Shown:
    return Shown(change, f"{line(change['id'])} is in {change['tier']}.")


def _set(call: Call) -> Shown:
    return _moved(call.memory.tier_set(**options.given(call)))


def _promote(call: Call) -> Shown:
    return _moved(call.memory.tier_promote(call.args.memory_id))


def _demote(call: Call) -> Shown:
    return _moved(call.memory.tier_demote(call.args.memory_id))


def _of(call: Call) -> Shown:
    tier = call.memory.tier_of(call.args.memory_id)
    display.warn_if_unknown(call, call.args.memory_id)
    return Shown(tier, tier)


def _touch(call: Call) -> Shown:
    entry = call.memory.tier_touch(call.args.memory_id)
    return Shown(entry, f"{line(entry['id'])} has {count(entry['access_count'], 'access', 'accesses')}.")


def _tier_table(call: Call, entries: list[TierEntry]) -> Shown:
    rows = [(entry["tier"], entry["access_count"], entry["last_accessed"], entry["id"]) for entry in entries]
    return Shown(entries, display.table(("TIER", "ACCESSES", "LAST", "ID"), rows) or display.nothing(call, "No notes."))


def _tier_list(call: Call) -> Shown:
    return _tier_table(call, call.memory.tier_list(**options.given(call)))


def _working_set(call: Call) -> Shown:
    return _tier_table(call, call.memory.working_set(**options.given(call)))


def _decay_table(entries: list[DecayEntry]) -> str:
    rows = [
        (f"{entry['decay_weight']:.3g}", entry["decay_count"], display.moment(entry["tombstoned_at"]), entry["id"])
        for entry in entries
    ]
    return display.table(("WEIGHT", "DECAYS", "TOMBSTONED", "ID"), rows)


def _apply(call: Call) -> Shown:
    entry = call.memory.decay_apply(**options.given(call))
    return Shown(entry, f"{line(entry['id'])} now weighs {entry['decay_weight']:.3g} in search.")


def _run(call: Call) -> Shown:
    asked = options.given(call)
    criteria = options.mapping(call, asked.pop("criteria", [])) | {
        key: asked.pop(key) for key in _CRITERIA if key in asked
    }
    entries = call.memory.decay_run(criteria=criteria, **asked)
    if not entries:
        return Shown(entries, display.nothing(call, "No note outside core meets the criteria."))
    notes = count(len(entries), "note")
    summary = f"Would decay {notes}; nothing changed." if call.args.dry_run else f"Decayed {notes}."
    return Shown(entries, f"{_decay_table(entries)}\n{summary}")


def _decay_list(call: Call) -> Shown:
    entries = call.memory.decay_list(**options.given(call))
    hint = "" if call.args.include_tombstoned else " --include-tombstoned adds tombstones."
    return Shown(entries, _decay_table(entries) or display.nothing(call, "Nothing weighs less than that." + hint))


def _tombstone(call: Call) -> Shown:
    entry = call.memory.decay_tombstone(call.args.memory_id)
    undo = display.command(call, "decay", "restore", entry["id"])
    return Shown(entry, f"Tombstoned {line(entry['id'])}. To undo: {undo}")


def _restore(call: Call) -> Shown:
    entry = call.memory.decay_restore(call.args.memory_id)
    return Shown(entry, f"Restored {line(entry['id'])} to its full weight.")


def _is_tombstoned(call: Call) -> Shown:
    buried = call.memory.decay_is_tombstoned(call.args.memory_id)
    return Shown(buried, "yes" if buried else "no")


def _on_note(group: Commands, words: str, run: Callable[[Call], Shown], summary: str, rest: str = "") -> ArgumentParser:
    """A command that takes one note. `rest` ends its example."""
    parser = group.add(words.split()[-1], run, summary, f"memkraft {words} Billing {rest}".rstrip())
    parser.add_argument("memory_id", metavar="ID", help=options.ID)
    return parser


def _add_tier(tier: Commands) -> None:
    parser = _on_note(tier, "tier set", _set, "set a note's tier; no other byte changes", "core")
    parser.add_argument("tier", metavar="TIER", help=_TIERS)
    _on_note(tier, "tier of", _of, "print a note's tier")
    _on_note(tier, "tier promote", _promote, "move a note one step towards core")
    _on_note(tier, "tier demote", _demote, "move a note one step towards archival")
    _on_note(tier, "tier touch", _touch, "count an access to a note")
    parser = tier.add("list", _tier_list, "list notes by tier, last accessed first", "memkraft tier list --tier core")
    parser.add_argument("--tier", help=f"only {_TIERS}")


def _add_decay(decay: Commands) -> None:
    apply = _on_note(decay, "decay apply", _apply, "lower a note's weight in search", "--decay-rate 0.8")
    run = decay.add(
        "run",
        _run,
        "decay every note outside core that meets all criteria",
        "memkraft decay run --older-than-days 90 --access-count-lt 3 --dry-run",
    )
    for key, help in _CRITERIA.items():
        run.add_argument("--" + key.replace("_", "-"), type=float, metavar="N", help=help)
    run.add_argument("--criteria", action="append", metavar="JSON", help="the same criteria as one object")
    run.add_argument("--dry-run", action="store_true", help="only show what would decay")
    for parser in (apply, run):
        parser.add_argument("--decay-rate", type=float, metavar="R", help="the share of weight to take (default: 0.5)")
    add = decay.add(
        "list", _decay_list, "list what has decayed", "memkraft decay list --include-tombstoned"
    ).add_argument
    add("--below-threshold", type=float, metavar="WEIGHT", help="only what weighs less (default: 1)")
    add("--include-tombstoned", action="store_true", help="also list tombstones")
    _on_note(decay, "decay tombstone", _tombstone, "take a note out of search, links and the working set")
    _on_note(decay, "decay restore", _restore, "undo decay, or bring a tombstone back byte for byte")
    _on_note(decay, "decay is-tombstoned", _is_tombstoned, "print yes or no")


def register(commands: Commands) -> None:
    _add_tier(commands.group("tier", f"sort notes into {_TIERS}", "memkraft tier set Billing core"))
    add = commands.add(
        "working-set", _working_set, "list core and the last accessed notes", "memkraft working-set --limit 20"
    ).add_argument
    add("--limit", type=int, metavar="N", help="fill up to N; all of core is always shown (default: 10)")
    _add_decay(commands.group("decay", "let notes fade from search, reversibly", "memkraft decay apply Billing"))
