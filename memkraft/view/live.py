"""What a live page may ask and do. It knows nothing of HTTP, and its callers decide who may do it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from memkraft import internal, limits
from memkraft.errors import InvalidInputError, NotFoundError, quoted

if TYPE_CHECKING:
    from memkraft.facade import MemKraft

Json = dict[str, Any]
_HITS = 200
_MOST_SHOWN = 10_000


def answer(memory: MemKraft, question: str, given: Mapping[str, str]) -> Json:
    browser, path, query = internal.browser(memory), given.get("path", ""), given.get("q", "")
    project = given.get("project", "")
    limit = _number(given, "limit", 50, _MOST_SHOWN)
    questions: dict[str, Callable[[], Json]] = {
        "summary": browser.summary,
        "overview": browser.overview,
        "around": lambda: browser.around(path, _number(given, "hops", 1, limits.HOPS)),
        "note": lambda: browser.note(path, limit),
        "search": lambda: _search(memory, query, project),
        "entities": lambda: browser.entities(query, limit),
        "tasks": lambda: browser.tasks(limit),
        "review": lambda: browser.review(limit),
        "recent": lambda: browser.recent(limit, project),
        "projects": browser.projects,
    }
    return questions[limits.choice("The question", question, tuple(questions))]()


def _number(given: Mapping[str, str], name: str, default: int, most: int) -> int:
    text = given.get(name, str(default))
    return min(limits.whole(name, int(text) if text.isdecimal() and len(text) < 10 else text, 1), most)


def _search(memory: MemKraft, query: str, project: str) -> Json:
    """What `memkraft search` finds, and then what it withholds. Other projects cannot crowd out `project`."""
    search = partial(memory.search, query, top_k=_HITS)
    withheld_too = search(include_tentative=True, include_superseded=True)
    own = search(scope=[project], include_tentative=True, include_superseded=True) if project else []
    hits = own + search(fuzzy=not withheld_too) + withheld_too
    return internal.browser(memory).found(query, hits, is_cut=len(withheld_too) == _HITS)


def act(memory: MemKraft, steps: object) -> list[Json]:
    """Take all the steps or none, and return the steps that undo them.

    A step is {"action", "path", "version", ...}, where `version` is that of the note as the person saw it.
    """
    if not isinstance(steps, list) or not 0 < len(steps) <= 2 or not all(isinstance(step, dict) for step in steps):
        raise InvalidInputError('Send a list of one or two steps, each like {"action", "path", "version"}.')
    undo: list[Json] = []
    with memory.batch():
        for step in steps:
            _as_seen(memory, step)
        for step in steps:
            action = _ACTIONS[limits.choice("action", step.get("action"), tuple(_ACTIONS))]
            note = _note(memory, step["path"])
            undo[:0] = [{"path": note["path"], **back} for back in action(memory, note, step)]
        return [{**back, "version": _note(memory, back["path"])["version"]} for back in undo]


def _note(memory: MemKraft, path: str) -> Json:
    found = internal.browser(memory).note(path, 0)
    if "note" not in found or found["notes"][found["note"]]["kind"] == "missing":
        raise NotFoundError(f"There is no note at {quoted(path)} any more.")
    note: Json = found["notes"][found["note"]]
    # With its leading slash, the name fits this file and no namesake.
    return {**note, "name": f"/{note['path']}"}


def _as_seen(memory: MemKraft, seen: object) -> Json:
    """The page may be behind. Neither an action nor its undo may overwrite what someone else has done meanwhile."""
    given = seen if isinstance(seen, dict) else {}
    note = _note(memory, limits.text("path", given.get("path"), 4096))
    if note["version"] != limits.text("version", given.get("version"), 100):
        raise InvalidInputError(f"{quoted(note['label'])} has changed since; look at it again.", code="changed")
    return note


def _expect(holds: bool, note: Json, state: str) -> None:
    if not holds:
        raise InvalidInputError(f"{quoted(note['label'])} is not {state}.")


def _property(note: Json, name: str) -> list[str]:
    return next((items for key, items in note.get("properties", []) if key.lower() == name), [])


def _confirm(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    _expect(note.get("status") == "tentative", note, "tentative")
    memory.memory_confirm(note["name"], evidence=step.get("evidence", ""))
    return [{"action": "unconfirm", "evidence": ", ".join(_property(note, "evidence"))}]


def _unconfirm(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    _expect("status" not in note, note, "confirmed")
    added = ["confirmed_at", "confirmed_by"]
    # A memory that was once confirmed and then demoted gets that evidence back.
    if earlier := step.get("evidence"):
        memory.memory_confirm(note["name"], evidence=earlier)
    else:
        added.append("evidence")
    memory.memory_demote(note["name"])
    internal.remove_properties(memory, note["name"], *added)
    return []


def _decayed_again(note: Json) -> list[Json]:
    return [{"action": "decay", "rate": min(1 - note["weight"], 0.999999)}] if "weight" in note else []


def _retract(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    memory.decay_tombstone(note["name"])
    return [{"action": "restore"}, *_decayed_again(note)]


def _restore(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    if note["kind"] != "tombstone":
        raise InvalidInputError(f"There is a live note at {note['path']}; rename that one first.", code="exists")
    memory.decay_restore(note["name"])
    return [{"action": "retract"}]


def _decay(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    memory.decay_apply(note["name"], decay_rate=step.get("rate", 0))
    return []


def _undecay(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    _expect("weight" in note, note, "decayed")
    memory.decay_restore(note["name"])
    return _decayed_again(note)


def _supersede(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    older = _as_seen(memory, step.get("older"))
    before = _property(note, "supersedes")
    added = [name for name in memory.memory_supersede(note["name"], older["name"])["supersedes"] if name not in before]
    if not added:
        raise InvalidInputError(f"{quoted(note['label'])} supersedes that one already.", code="exists")
    return [{"action": "unsupersede", "ids": added}]


def _unsupersede(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    internal.unsupersede(memory, note["name"], limits.names("ids", step.get("ids")))
    internal.remove_properties(memory, note["name"])  # the block may be empty now
    return []


def _tier(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    memory.tier_set(note["name"], tier=step.get("tier", ""))
    return [{"action": "tier", "tier": note["tier"]} if _property(note, "tier") else {"action": "untier"}]


def _untier(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    internal.remove_properties(memory, note["name"], "tier")
    return []


_ACTIONS = {
    "confirm": _confirm,
    "unconfirm": _unconfirm,
    "retract": _retract,
    "restore": _restore,
    "decay": _decay,
    "undecay": _undecay,
    "supersede": _supersede,
    "unsupersede": _unsupersede,
    "tier": _tier,
    "untier": _untier,
}
