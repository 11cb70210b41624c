"""What a person can do to one note. Each action returns the steps that undo it."""

from typing import Any

from memkraft import core, limits, memories
from memkraft.agents import format as context, logs
from memkraft.errors import InvalidInputError, PolicyError, quoted
from memkraft.markdown import frontmatter
from memkraft.memory import MemKraft, workspace
from memkraft.results import Json
from memkraft.view.browse import data

_CONFIRMATION = ("evidence", "confirmed_at", "confirmed_by")
# The properties that say which memory this is and where its words came from. A replacement inherits all others.
_OWN = "id title aliases scope status trust supersedes author created updated date source sources quote exact"


def take(memory: MemKraft, steps: list[Json]) -> list[Json]:
    """Take the steps, and return those that undo them. Every note is checked before any is changed."""
    for step in steps:
        as_seen(memory, step)
    undo: list[Json] = []
    for step in steps:
        action = _ACTIONS[limits.choice("action", step.get("action"), tuple(_ACTIONS))]
        note = _note(memory, step["path"])
        undo[:0] = [{"path": note["path"], **back} for back in action(memory, note, step)]
    return [bound(memory, back) for back in undo]


def bound(memory: MemKraft, step: Json) -> Json:
    """Bind a step to the present version of its note."""
    return {**step, "version": _note(memory, step["path"])["version"]}


def changed(what: str) -> InvalidInputError:
    return InvalidInputError(f"{what} has changed since; look at it again.", code="changed")


def save_new(memory: MemKraft, text: object, **labels: Any) -> str:
    """Save a memory and return its path. A repeat is refused: it would change the earlier one, with no undo."""
    saved = memory.memory_save(limits.text("text", text, limits.VALUE_CHARS), **labels)
    if not saved["created"]:
        raise InvalidInputError(f"{saved['id']} says exactly that already; search for that id.", code="exists")
    # No brief shows a tentative memory, so the page would report a correction that changed nothing.
    if saved["status"] == "tentative":
        raise PolicyError("Policy rule confirm.person: this needs a person's token.", code="confirm.person")
    return saved["file"]


def _note(memory: MemKraft, path: str) -> Json:
    return data.ask(workspace(memory), lambda part: data.standing(part, path))


def as_seen(memory: MemKraft, seen: object) -> Json:
    """Return the note that a step names, unless it has changed since the page showed it."""
    given = seen if isinstance(seen, dict) else {}
    note = _note(memory, limits.text("path", given.get("path"), 4096))
    if note["version"] != limits.text("version", given.get("version"), 100):
        raise changed(quoted(note["label"]))
    return note


def _expect(holds: bool, note: Json, state: str) -> None:
    if not holds:
        raise InvalidInputError(f"{quoted(note['label'])} is not {state}.")


def _confirm(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    _expect(note.get("status") == "tentative", note, "tentative")
    memory.memory_confirm(note["name"], evidence=step.get("evidence", ""))
    return [{"action": "unconfirm", **{key: frontmatter.one(note["parsed"].folded.get(key)) for key in _CONFIRMATION}}]


def _unconfirm(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    _expect("status" not in note, note, "confirmed")
    memory.memory_demote(note["name"])

    def put_back(tx: core.Transaction) -> None:
        earlier = {key: tx.guard.optional(key, step.get(key), limits.QUERY_CHARS) for key in _CONFIRMATION}
        memories.review.set_properties(tx, note["name"], earlier)

    # A memory that was once confirmed and then demoted gets that record back.
    core.transaction.run(workspace(memory), put_back)
    return []


def _edit(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    _expect("superseded" not in note, note, "current; correct its replacement")
    body = limits.text("text", step.get("text"), limits.NOTE_CHARS, blank=True)
    whole = core.gate.readable_text(workspace(memory), note["path"]) or ""
    memory.note_edit(note["name"], *_differing(whole, whole.removesuffix(note["text"]) + body))
    if _note(memory, note["path"]).get("properties") != note.get("properties"):
        raise limits.refusal("text", "would become properties; start it with something other than ---.")
    return [{"action": "edit", "text": note["text"]}]


def _shared_start(one: list[str], other: list[str]) -> int:
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)


def _differing(old: str, new: str) -> tuple[str, str]:
    """Return the lines that differ, with enough neighbours to stand only once. All other bytes then stay."""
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
    """Save a memory that takes the old one's place, with its project, keywords, tier and other properties."""
    _expect(note["kind"] == "memory", note, "a memory")
    _expect("superseded" not in note, note, "current; correct its replacement")
    path = save_new(
        memory,
        step.get("text"),
        scope=note.get("scope", "*"),
        status="working" if note.get("status") == "working" else "confirmed",
        kind=note["row"].details.get("kind"),
        tags=note["parsed"].listed("tags"),
        evidence=f"A person wrote it to correct {note['id']}.",
        supersedes=note["name"],
    )
    not_inherited = {*_OWN.split(), *_CONFIRMATION, "kind", "tags"}
    inherited = {key: value for key, value in note["parsed"].properties.items() if key.lower() not in not_inherited}
    core.transaction.run(workspace(memory), memories.review.set_properties, f"/{path}", inherited)
    return [{"action": "retract", "path": path}]


def _report(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    """Add a note to a task. Its history only grows, so this has no undo."""
    _expect(note["kind"] == "task", note, "a task")
    task, text = note["row"], limits.text("text", step.get("text"), limits.VALUE_CHARS)
    memory.task_update(task.details["id"], task.category, text)
    return []


def _set_key(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    """Set a key of an agent's working memory for one project, or with no value remove it there."""
    _expect(note["kind"] == "agent", note, "an agent's working memory")
    agent = note["row"].details["id"]

    def work(tx: core.Transaction) -> object:
        scope, key = tx.guard.scope(step.get("project")), limits.text("key", step.get("key"), blank=True)
        file = logs.Appender.of_keys(tx, "agent", agent, scope)
        ((name, value),) = tx.guard.json("The value", {key: step.get("value")}).items()
        known = logs.load(tx.space, "agent", agent, (scope or "*",))
        if value is None:
            file.add(name, "", known.last, op="unset")
        else:
            file.add(name, value, known.last)
        file.write()
        return context.state(known).get(name)

    return [{**step, "value": core.transaction.run(workspace(memory), work)}]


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
    _expect("superseded" not in older, older, "current; supersede its replacement")
    before = note["parsed"].listed("supersedes")
    added = [name for name in memory.memory_supersede(note["name"], older["name"])["supersedes"] if name not in before]
    if not added:
        raise InvalidInputError(f"{quoted(note['label'])} supersedes that one already.", code="exists")
    return [{"action": "unsupersede", "ids": added}]


def _unsupersede(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    kept = [name for name in note["parsed"].listed("supersedes") if name not in limits.names("ids", step.get("ids"))]
    core.transaction.run(workspace(memory), memories.review.set_properties, note["name"], {"supersedes": kept or None})
    return []


def _tier(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    memory.tier_set(note["name"], tier=step.get("tier", ""))
    return [{"action": "tier", "tier": note["tier"]} if note["parsed"].listed("tier") else {"action": "untier"}]


def _untier(memory: MemKraft, note: Json, step: Json) -> list[Json]:
    core.transaction.run(workspace(memory), memories.review.set_properties, note["name"], {"tier": None})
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
