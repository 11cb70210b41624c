"""What a person can do to one note. Each action returns the steps that undo it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from memkraft import core, limits, memories
from memkraft.core import gate
from memkraft.errors import InvalidInputError, NotFoundError, PolicyError, quoted
from memkraft.memory import workspace
from memkraft.results import Json
from memkraft.view import browse

if TYPE_CHECKING:
    from memkraft.memory import MemKraft

_CONFIRMATION = ("evidence", "confirmed_at", "confirmed_by")


def take(memory: MemKraft, steps: list[Json]) -> list[Json]:
    """Every note is checked before any is changed."""
    for step in steps:
        as_seen(memory, step)
    undo: list[Json] = []
    for step in steps:
        action = _ACTIONS[limits.choice("action", step.get("action"), tuple(_ACTIONS))]
        note = _note(memory, step["path"])
        undo[:0] = [{"path": note["path"], **back} for back in action(memory, note, step)]
    return [bound(memory, back) for back in undo]


def bound(memory: MemKraft, step: Json) -> Json:
    """The step, held to its note as that is now."""
    return {**step, "version": _note(memory, step["path"])["version"]}


def changed(what: str) -> InvalidInputError:
    return InvalidInputError(f"{what} has changed since; look at it again.", code="changed")


def save_new(memory: MemKraft, text: object, **labels: Any) -> str:
    """Returns the memory's path. A repeat would change the earlier one, which retracting could not undo."""
    saved = memory.memory_save(limits.text("text", text, limits.VALUE_CHARS), **labels)
    if not saved["created"]:
        raise InvalidInputError(f"{saved['id']} says exactly that already; search for that id.", code="exists")
    # No brief shows a tentative memory, so the page would report a correction that changed nothing.
    if saved["status"] == "tentative":
        raise PolicyError("Policy rule confirm.person: this needs a person's token.", code="confirm.person")
    return saved["file"]


def _note(memory: MemKraft, path: str) -> Json:
    if not (note := browse.data.Browser(workspace(memory)).standing(path)):
        raise NotFoundError(f"There is no note at {quoted(path)} any more.")
    # With its leading slash, the name fits this file and no namesake.
    return {**note, "name": f"/{note['path']}"}


def as_seen(memory: MemKraft, seen: object) -> Json:
    """The page may be behind. Neither an action nor its undo may overwrite what someone else has done meanwhile."""
    given = seen if isinstance(seen, dict) else {}
    note = _note(memory, limits.text("path", given.get("path"), 4096))
    if note["version"] != limits.text("version", given.get("version"), 100):
        raise changed(quoted(note["label"]))
    return note


def _expect(holds: bool, note: Json, state: str) -> None:
    if not holds:
        raise InvalidInputError(f"{quoted(note['label'])} is not {state}.")


def _property(note: Json, name: str) -> list[str]:
    return next((items for key, items in note.get("properties", []) if key.lower() == name), [])


def _confirm(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    _expect(note.get("status") == "tentative", note, "tentative")
    memory.memory_confirm(note["name"], evidence=step.get("evidence", ""))
    return [{"action": "unconfirm", **{key: ", ".join(_property(note, key)) for key in _CONFIRMATION}}]


def _unconfirm(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    _expect("status" not in note, note, "confirmed")
    memory.memory_demote(note["name"])
    # A memory that was once confirmed and then demoted gets that record back.
    core.transaction.run(
        workspace(memory),
        browse.corrections.put_back_properties,
        note["name"],
        {key: step.get(key) for key in _CONFIRMATION},
    )
    return []


def _edit(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    body = limits.text("text", step.get("text"), limits.NOTE_CHARS, blank=True)
    whole = gate.readable_text(workspace(memory), note["path"]) or ""
    memory.note_edit(note["name"], *_differing(whole, whole.removesuffix(note["text"]) + body))
    if _note(memory, note["path"]).get("properties") != note.get("properties"):
        raise limits.refusal("text", "would become properties; start it with something other than ---.")
    return [{"action": "edit", "text": note["text"]}]


def _shared_start(one: list[str], other: list[str]) -> int:
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)


def _differing(old: str, new: str) -> tuple[str, str]:
    """The lines that differ, with enough of their neighbours to stand only once. All other bytes then stay."""
    before = old.splitlines(keepends=True)
    after = new.splitlines(keepends=True)
    start = _shared_start(before, after)
    end = _shared_start(before[start:][::-1], after[start:][::-1])
    while True:
        stretch = "".join(before[start : len(before) - end])
        if stretch == old or (stretch and old.find(stretch) == old.rfind(stretch)):
            return stretch, "".join(after[start : len(after) - end])
        start = max(start - 1, 0)
        end = max(end - 1, 0)


def _replace(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    """The new memory takes the old one's place in the brief: its project, kind, tags and tier."""
    _expect(note["kind"] == "memory", note, "a memory")
    path = save_new(
        memory,
        step.get("text"),
        scope=note.get("scope", "*"),
        status="working" if note.get("status") == "working" else "confirmed",
        kind=note["details"].get("kind"),
        tags=_property(note, "tags"),
        evidence=f"A person wrote it to correct {note['id']}.",
        supersedes=note["name"],
    )
    if _property(note, "tier"):
        memory.tier_set(f"/{path}", tier=note["tier"])
    return [{"action": "retract", "path": path}]


def _report(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    """A task's history only grows, so this has no undo."""
    _expect(note["kind"] == "task", note, "a task")
    memory.task_update(
        note["details"]["id"], note["category"], limits.text("text", step.get("text"), limits.VALUE_CHARS)
    )
    return []


def _set_key(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    _expect(note["kind"] == "agent", note, "an agent's working memory")
    where = {"project": step.get("project"), "key": step.get("key")}
    earlier = core.transaction.run(
        workspace(memory), browse.corrections.set_working_key, note["details"]["id"], **where, value=step.get("value")
    )
    return [{"action": "key", **where, "value": earlier}]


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
    older = as_seen(memory, step.get("older"))
    before = _property(note, "supersedes")
    added = [name for name in memory.memory_supersede(note["name"], older["name"])["supersedes"] if name not in before]
    if not added:
        raise InvalidInputError(f"{quoted(note['label'])} supersedes that one already.", code="exists")
    return [{"action": "unsupersede", "ids": added}]


def _unsupersede(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    core.transaction.run(
        workspace(memory), memories.review.unsupersede, note["name"], limits.names("ids", step.get("ids"))
    )
    core.transaction.run(
        workspace(memory), memories.review.remove_properties, note["name"]
    )  # the block may be empty now
    return []


def _tier(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    memory.tier_set(note["name"], tier=step.get("tier", ""))
    return [{"action": "tier", "tier": note["tier"]} if _property(note, "tier") else {"action": "untier"}]


def _untier(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    core.transaction.run(workspace(memory), memories.review.remove_properties, note["name"], "tier")
    return []


_ACTIONS = {
    "confirm": _confirm,
    "unconfirm": _unconfirm,
    "edit": _edit,
    "replace": _replace,
    "report": _report,
    "key": _set_key,
    "retract": _retract,
    "restore": _restore,
    "decay": _decay,
    "undecay": _undecay,
    "supersede": _supersede,
    "unsupersede": _unsupersede,
    "tier": _tier,
    "untier": _untier,
}
