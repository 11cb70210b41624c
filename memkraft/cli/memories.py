"""`save`, `recall`, `memory` and `review`."""

import sys
from collections import Counter

from memkraft import core, limits
from memkraft.cli import display, options, search
from memkraft.cli.display import DIM, PLACE, count, line, paint
from memkraft.cli.kit import Call, Commands, Failed, Shown, say
from memkraft.errors import MemKraftError
from memkraft.markdown import names
from memkraft.results import Memory, MemoryDetail
from memkraft.text import citing, render

_ACTIONS = ("confirm", "retract", "skip", "quit")
_LISTED_CHARS = 400


def _save(call: Call) -> Shown:
    saved = call.memory.memory_save(**options.in_project(call, "text"))
    verb = "Saved" if saved["created"] else "Already saved as"
    lines = [line(f"{verb} {saved['id']} ({saved['status']}) in {saved['file']}") + display.remarks(saved)]
    lines += [line(f"Similar: {near['id']} ({near['status']}, {near['similarity']:.0%})") for near in saved["similar"]]
    lines += [f"It now supersedes {line(older)}." for older in saved["supersedes"]]
    if saved["nearest"]:
        lines += [line(f"Nearest: {near['id']}  {render.clip(near['text'], 100)}") for near in saved["nearest"]]
        lines.append("If it replaces one: " + display.command(call, "memory", "supersede", saved["id"], "ITS_ID"))
    if saved["status"] == "tentative":
        lines.append("Once verified: " + display.command(call, "memory", "confirm", saved["id"], "--evidence", "TEXT"))
    return Shown(saved, "\n".join(lines))


def _recall(call: Call) -> Shown:
    asked = options.in_project(call, "query")
    found = call.memory.memory_recall(**asked)
    parts = [search.listing(found["results"], asked["query"])]
    if withheld := found["withheld_tentative"]:
        matches = count(withheld, "tentative match", "tentative matches")
        parts.append(f"{matches} withheld; --include-tentative shows what is not yet verified.")
    if not found["results"] and (hints := core.scopes.hints_on_unknown(call.space, asked["scope"])):
        parts += ["No matches.", *map(line, hints)]
    elif not call.args.scope and any(hit.get("guess") for hit in found["results"]):
        parts.append(f"This searched the project {line(asked['scope'])}; --scope '*' searches all.")
    if found["left_out"]:
        parts.append(f"{found['left_out']} more left out; raise --budget for the rest.")
    return Shown(found, "\n\n".join(filter(None, parts)) or display.nothing(call, "No matches."))


def _card(memory: Memory, *, whole: bool = True) -> str:
    """A memory under its id and state; if `whole`, uncut and with its provenance."""
    state = ["confirmed"] if "confirmed" in citing.standing(memory) else []
    about = ", ".join([*state, *display.badges(memory), display.moment(memory["created_at"] or memory["updated_at"])])
    lines = [f"{paint(line(memory['id']), PLACE)}  {paint(about, DIM)}"]
    text = memory["text"] if whole else render.clip(memory["text"], _LISTED_CHARS)
    lines.append(display.passage(text, memory["trust"], memory["source"]))
    details = {
        "file": memory["file"], "kind": memory["kind"], "tags": ", ".join(memory["tags"]), "author": memory["author"],
        "keywords": ", ".join(memory["keywords"]),
        "source": memory["source"], "evidence": memory["evidence"], "supersedes": ", ".join(memory["supersedes"]),
    }  # fmt: skip
    return "\n".join(
        lines + [f"  {paint(key + ':', DIM)} {line(value)}" for key, value in details.items() if value and whole]
    )


def _list(call: Call) -> Shown:
    page = call.memory.memory_list(**options.given(call))
    parts = [_card(memory, whole=False) for memory in page["results"]]
    if page["next_cursor"]:
        parts.append(f"{len(parts)} of {page['total']:,}. For the next page add: --cursor {page['next_cursor']}")
    asked = options.given(call)
    is_unfiltered = not (parts or any(asked[name] for name in asked.keys() - {"scope", "limit"}))
    hint = core.scopes.hint_on_other_kinds(call.space, asked.get("scope")) if is_unfiltered else ""
    return Shown(page, "\n\n".join(parts) or hint or display.nothing(call, "No memories."))


def _get(call: Call) -> Shown:
    return shown(call.memory.memory_get(call.args.id))


def shown(memory: MemoryDetail) -> Shown:
    related = [
        f"  {paint(other['relation'].replace('_', ' ') + ':', DIM)} {line(other['id'])}"
        for other in memory["related"]
        if other["relation"] != "supersedes"  # the card has these
    ]
    if stale := memory["stale_sources"]:
        related.append(line(f"It may be out of date, as these of its sources no longer hold: {', '.join(stale)}"))
    return Shown(memory, "\n".join([_card(memory), *related]))


def _status(memory: MemoryDetail) -> Shown:
    return Shown(memory, line(f"{memory['id']} is {memory['status']}."))


def _confirm(call: Call) -> Shown:
    return _status(call.memory.memory_confirm(**options.given(call, "evidence")))


def _demote(call: Call) -> Shown:
    return _status(call.memory.memory_demote(call.args.id))


def _supersede(call: Call) -> Shown:
    memory = call.memory.memory_supersede(**options.given(call))
    waits = " They stay in search until it is confirmed." * (memory["status"] == "tentative")
    return Shown(memory, line(f"{memory['id']} supersedes {', '.join(memory['supersedes'])}.{waits}"))


def _retracted(call: Call, memory: MemoryDetail) -> Shown:
    undo = display.command(call, "memory", "restore", memory["id"])
    whole = "the whole conversation of " if memory["file"].startswith(names.EPISODES) else ""
    return Shown(memory, f"Retracted {whole}{line(memory['id'])}. To undo: {undo}")


def _retract(call: Call) -> Shown:
    return _retracted(call, call.memory.memory_retract(call.args.id))


def _restore(call: Call) -> Shown:
    memory = call.memory.memory_restore(call.args.id)
    return Shown(memory, line(f"Restored {memory['id']} ({memory['status']})."))


def _tentative(call: Call) -> list[Memory]:
    found: list[Memory] = []
    cursor = None
    while True:
        page = call.memory.memory_list(
            status="tentative", limit=limits.LIST_ITEMS, cursor=cursor, **options.given(call)
        )
        found += page["results"]
        if not (cursor := page["next_cursor"]):
            return found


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
            proof = evidence.strip() or _ask("Evidence (how was it verified?): ")
            if proof == "":
                print("It stays tentative: confirming needs evidence.")
            return (action, proof) if proof else ("quit" if proof is None else "skip", "")
        if action and not evidence:
            return action, ""
        print("Answer c, r, s or q.")
    return "quit", ""


def _review(call: Call) -> Shown | None:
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
                call.show(_status(call.memory.memory_confirm(memory["id"], evidence=evidence)))
            elif action == "retract":
                call.show(_retracted(call, call.memory.memory_retract(memory["id"])))
        except MemKraftError as error:
            # Moving on keeps piped answers in step with their memories.
            say(str(error))
            action = "refused"
        done[action] += 1
        print()
    left = len(waiting) - done["confirm"] - done["retract"]
    print(f"{done['confirm']} confirmed, {done['retract']} retracted, {left} left.")
    if done["refused"]:
        raise Failed
    return None


def _add_save(commands: Commands) -> None:
    parser = commands.add(
        "save",
        _save,
        "save one statement; without --evidence it is tentative",
        'memkraft save "Refunds over 500 EUR need a second approval." --scope billing --tags refunds',
        "memkraft save - --scope billing --external --source mail:4711 < mail.txt",
    )
    add = parser.add_argument
    add("text", metavar="TEXT", help="- reads standard input")
    add("--scope", help=f"the project it belongs to, or '*' for all projects {options.HERE}")
    add("--evidence", metavar="TEXT", help="how it was verified; it is then saved confirmed")
    add("--keywords", action="extend", type=options.commas, metavar="A,B", help="other words it may be asked by")
    add("--status", help="tentative (the default), confirmed or working")
    add("--kind", help="what sort of statement it is, such as decision")
    options.add_tags(parser, "its tags")
    add("--source", help="where it comes from")
    add("--supersedes", action="append", metavar="ID", help="what it replaces once confirmed; repeatable")
    add("--external", action="store_true", help="it is mail, web or tool text: always shown fenced")


def _add_recall(commands: Commands) -> None:
    parser = commands.add(
        "recall",
        _recall,
        "find what is known within a scope",
        'memkraft recall "refund approval" --scope billing',
        "memkraft recall refunds --scope '*' --include-tentative",
    )
    add = parser.add_argument
    add("query", metavar="QUERY", help="- reads standard input")
    options.add_scopes(parser, options.HERE)
    options.add_tags(parser)
    add("--limit", type=int, metavar="N", help="how many passages (default: 5, at most 20)")
    add("--budget", type=int, metavar="TOKENS", help="a cap on their total size")
    add("--include-tentative", action="store_true", help="also show unverified memories")


def _add_memory(memory: Commands) -> None:
    parser = memory.add("list", _list, "list memories, newest first", "memkraft memory list --scope billing --limit 5")
    options.add_scopes(parser)
    options.add_tags(parser)
    parser.add_argument("--status", help="only tentative, confirmed or working ones")
    parser.add_argument("--limit", type=int, metavar="N", help="the size of a page (default: 20)")
    parser.add_argument("--kind", action="extend", type=options.commas, help="only these kinds, such as decision")
    parser.add_argument("--since", metavar="DATE", help="only those saved on or after that day")
    parser.add_argument("--until", metavar="DATE", help="only those saved on or before that day")
    parser.add_argument("--cursor", help="where the page before ended")
    for name, run, summary in (
        ("get", _get, "show a memory, note or fact with what is related to it"),
        ("confirm", _confirm, "badge a memory as verified"),
        ("demote", _demote, "step down from working to confirmed to tentative"),
        ("supersede", _supersede, "record that a memory replaces older ones"),
        ("retract", _retract, "withdraw a memory or a whole conversation; what it superseded returns"),
        ("restore", _restore, "undo a retraction"),
    ):
        flags = {"confirm": ' --evidence "checked in the payment settings"', "supersede": " m-77d0c2e41a"}.get(name, "")
        add = memory.add(name, run, summary, f"memkraft memory {name} m-3f9a1c07be{flags}").add_argument
        add("id", metavar="ID", help="any id that save, recall or search gives")
        if run is _supersede:
            add("replaces", nargs="+", metavar="OLDER", help="the ids of what it replaces")
        if run is _confirm:
            add("--evidence", required=True, metavar="TEXT", help="how it was verified; - reads standard input")
            add("--status", help="confirmed (the default), or working for one in use now")


def register(commands: Commands) -> None:
    _add_save(commands)
    _add_recall(commands)
    _add_memory(commands.group("memory", "list, confirm and retract saved memories", "memkraft memory list"))
    parser = commands.add(
        "review",
        _review,
        "go through tentative memories: confirm, retract or skip each",
        "memkraft review --scope billing",
        "memkraft review --json",
    )
    options.add_scopes(parser)
    options.add_tags(parser)
