"""`save`, `recall`, `memory` and `review`."""

import sys
from collections import Counter

from memkraft import core, limits
from memkraft.cli import arguments, display, search
from memkraft.cli.display import DIM, PLACE, count, line, paint
from memkraft.cli.kit import Call, Commands, Shown
from memkraft.errors import MemKraftError
from memkraft.markdown import names
from memkraft.results import Memory, MemoryDetail, MemoryPage, Recall, Saved
from memkraft.text import citing, render

_ACTIONS = ("confirm", "retract", "skip", "quit")
_LISTED_CHARS = 400
_status = display.sentence("{id} is {status}.")


def _saved(call: Call, saved: Saved) -> str:
    verb = "Saved" if saved["created"] else "Already saved as"
    lines = [line(f"{verb} {saved['id']} ({saved['status']}) in {saved['file']}") + display.remarks(saved)]
    lines += [line(f"Similar: {near['id']} ({near['status']}, {near['similarity']:.0%})") for near in saved["similar"]]
    lines += [f"It now supersedes {line(older)}." for older in saved["supersedes"]]
    if saved["nearest"]:
        lines += [line(f"Nearest: {near['id']}  {render.clip(near['text'], 100)}") for near in saved["nearest"]]
        lines.append("If it replaces one: " + display.command(call, "memory", "supersede", saved["id"], "ITS_ID"))
    if saved["status"] == "tentative":
        lines.append("Once verified: " + display.command(call, "memory", "confirm", saved["id"], "--evidence", "TEXT"))
    return "\n".join(lines)


def _recalled(call: Call, found: Recall) -> str:
    parts = [search.listing(found["results"], call.args.query)]
    if withheld := found["withheld_tentative"]:
        matches = count(withheld, "tentative match", "tentative matches")
        parts.append(f"{matches} withheld; --include-tentative shows what is not yet verified.")
    if not found["results"] and (hints := core.scopes.hints_on_unknown(call.space, call.args.scope)):
        parts += ["No matches.", *map(line, hints)]
    if found["left_out"]:
        parts.append(f"{found['left_out']} more left out; raise --budget for the rest.")
    return "\n\n".join(filter(None, parts)) or display.nothing(call, "No matches.")


def _card(memory: Memory, *, whole: bool = True) -> str:
    """A memory under its id and state; if `whole`, uncut and with its provenance."""
    state = ["confirmed"] if "confirmed" in citing.standing(memory) else []
    about = ", ".join([*state, *display.badges(memory), display.moment(memory["created_at"] or memory["updated_at"])])
    lines = [f"{paint(line(memory['id']), PLACE)}  {paint(about, DIM)}"]
    text = memory["text"] if whole else render.clip(memory["text"], _LISTED_CHARS)
    lines.append(display.passage(text, memory["trust"], memory["source"]))
    keys = ("file", "kind", "tags", "keywords", "author", "source", "evidence", "supersedes") if whole else ()
    lines += [f"  {paint(key + ':', DIM)} {value}" for key in keys if (value := display.cell(memory.get(key)))]
    return "\n".join(lines)


def _listed(call: Call, page: MemoryPage) -> str:
    parts = [_card(memory, whole=False) for memory in page["results"]]
    if page["next_cursor"]:
        parts.append(f"{len(parts)} of {page['total']:,}. For the next page add: --cursor {page['next_cursor']}")
    return "\n\n".join(parts) or display.nothing(call, "No saved memories; `recall` also searches notes and talk.")


def detail(_: Call, memory: MemoryDetail) -> str:
    related = [
        f"  {paint(other['relation'].replace('_', ' ') + ':', DIM)} {line(other['id'])}"
        for other in memory["related"]
        if other["relation"] != "supersedes"  # the card has these
    ]
    if stale := memory["stale_sources"]:
        related.append(line(f"It may be out of date, as these of its sources no longer hold: {', '.join(stale)}"))
    return "\n".join([_card(memory), *related])


def _superseding(_: Call, memory: MemoryDetail) -> str:
    waits = " They stay in search until it is confirmed." * (memory["status"] == "tentative")
    return line(f"{memory['id']} supersedes {', '.join(memory['supersedes'])}.{waits}")


def _retracted(call: Call, memory: MemoryDetail) -> str:
    undo = display.command(call, "memory", "restore", memory["id"])
    whole = "the whole conversation of " if memory["file"].startswith(names.EPISODES) else ""
    return f"Retracted {whole}{line(memory['id'])}. To undo: {undo}"


def _tentative(call: Call, cursor: str | None = None) -> list[Memory]:
    """List all that awaits review, from this page on."""
    filters = {"scope": call.args.scope or "*", "tags": call.args.tags}
    page = call.memory.memory_list(status="tentative", limit=limits.LIST_ITEMS, cursor=cursor, **filters)
    return page["results"] + (_tentative(call, page["next_cursor"]) if page["next_cursor"] else [])


def _ask(prompt: str) -> str | None:
    """One line from the person, or None at the end of input."""
    print(prompt, end="", flush=True)
    typed = sys.stdin.buffer.readline(limits.VALUE_CHARS)
    if not (typed and sys.stdin.isatty()):  # no echoed Enter has ended the prompt's line
        print()
    return typed.decode("utf-8-sig", "surrogateescape").strip() if typed else None


def _decision() -> tuple[str, str]:
    """One of the actions, and for `confirm` its evidence, which may follow on the same line."""
    while (answer := _ask("[c]onfirm, [r]etract, [s]kip, [q]uit? ")) is not None:
        word, _, evidence = (answer or "skip").partition(" ")
        action = next((action for action in _ACTIONS if word.lower() in (action, action[0])), None)
        if action == "confirm":
            proof = evidence.strip() or _ask("Evidence (how was it verified? With none it stays tentative): ")
            return (action, proof) if proof else ("skip", "")
        if action and not evidence:
            return action, ""
    return "quit", ""


def _review(call: Call) -> Shown:
    waiting = _tentative(call)
    if call.json or not waiting:
        page = {"results": waiting, "next_cursor": None, "total": len(waiting)}
        return Shown(page, display.nothing(call, "No tentative memories."))
    done: Counter[str] = Counter()
    for number, memory in enumerate(waiting, 1):
        print(f"({number} of {len(waiting)}) {_card(memory)}")
        action, evidence = _decision()
        if action == "quit":
            break
        try:
            if action == "confirm":
                print(_status(call, call.memory.memory_confirm(memory["id"], evidence=evidence)))
            elif action == "retract":
                print(_retracted(call, call.memory.memory_retract(memory["id"])))
            done[action] += 1
        except MemKraftError as error:  # moving on keeps piped answers in step with their memories
            call.fail(str(error))
        print()
    left = len(waiting) - done["confirm"] - done["retract"]
    return Shown(None, f"{done['confirm']} confirmed, {done['retract']} retracted, {left} left.")


def register(commands: Commands) -> None:
    add = commands.method
    examples = ('"Refunds need a second approval." --tags refunds', "- --external --source mail:4711 < mail.txt")
    scope = arguments.project("the project it belongs to, or '*' for all projects")
    add("save", _saved, "save one statement; without --evidence it is tentative", *examples, scope=scope)
    examples = ('"refund approval" --scope billing', "refunds --scope '*' --include-tentative")
    scope = arguments.project("repeat for several, '*' for all") | {"action": "append"}
    add("recall", _recalled, "find what is known within a scope", *examples, scope=scope)
    parser = commands.add("review", _review, "confirm, retract or skip each tentative memory", "--scope billing")
    parser.add_argument("--scope", action="append", help="only this scope and what is shared; repeatable")
    parser.add_argument("--tags", "--tag", **arguments.commas("only what has all of these tags"))

    add, one = commands.group("memory", "list, confirm and retract saved memories").method, "m-3f9a1c07be"
    kinds = arguments.commas("only these kinds, such as decision")
    add("list", _listed, "list memories, newest first", "--scope billing --limit 5", kind=kinds)
    add("get", detail, "show a memory, note or fact with what is related to it", one)
    status = "confirmed, or working for one in use now"
    add("confirm", _status, "badge a memory as verified", f'{one} --evidence "seen in the settings"', status=status)
    add("demote", _status, "step down from working to confirmed to tentative", one)
    add("supersede", _superseding, "record that a memory replaces older ones", f"{one} m-77d0c2e41a")
    add("retract", _retracted, "withdraw a memory or a whole conversation; what it superseded returns", one)
    add("restore", display.sentence("Restored {id} ({status})."), "undo a retraction", one)
