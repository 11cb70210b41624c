"""`view` and `status`: look at the memory."""

import json
import os
import signal
import sys
import threading
from pathlib import Path

from memkraft import upkeep
from memkraft.cli.display import command, count, line
from memkraft.cli.kit import Call, Commands, Shown, say
from memkraft.errors import InvalidInputError, NotFoundError, quoted
from memkraft.results import Status
from memkraft.store.folder import replace_file
from memkraft.view.browse import data
from memkraft.view.page import render


def register(commands: Commands) -> None:
    view = commands.add("view", _view, "read, search and review the memory in a browser", "", "--out memory.html")
    view.add_argument("--out", metavar="FILE", help="only write a snapshot, to FILE (- for standard output)")
    view.add_argument("--private", action="store_true", help="put private conversations into the snapshot too")
    view.add_argument("--serve", action="store_true", help="serve the live page until Ctrl-C (the default)")
    view.add_argument("--port", type=int, metavar="P", help="the live page's port (default: a free one)")
    view.add_argument("--no-open", action="store_true", help="open no browser")
    commands.method("status", _status, "count tiers, statuses, open tasks and problems", "", "--json")


def _view(call: Call) -> Shown | None:
    is_live = call.args.out is None
    wants_server = call.args.serve or call.args.port is not None
    if (is_live and call.args.private) or (wants_server and not is_live):
        raise InvalidInputError("--private goes with --out; --serve and --port belong to the live page.", code="usage")
    if not call.memory.base_dir.is_dir():
        raise NotFoundError(
            f"There is no folder {call.memory.base_dir}; name yours with --dir, or run `memkraft init`."
        )
    if not is_live:
        return _snapshot(call, call.args.out)
    _serve(call)
    return None


def _serve(call: Call) -> None:
    import webbrowser

    from memkraft.gateway.live import LocalPage
    from memkraft.gateway.server import Server
    from memkraft.gateway.settings import Settings

    page = LocalPage(call.memory)
    server = Server(page, "127.0.0.1", call.args.port or 0, Settings())
    # The first read brings the index up to date and the second starts watching, so the page waits for neither.
    for _ in range(2):
        data.ask(call.space, data.summary)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: server.stop())
    address = server.url + page.path
    print(json.dumps({"url": address}) if call.json else address, flush=True)
    say("Whoever has this address can read and change the memory. Ctrl-C stops the server.")
    if not call.args.no_open:  # a browser in the terminal would not return before it has been served
        threading.Thread(target=webbrowser.open, args=(server.url + page.ticket(),), daemon=True).start()
    server.run()


def _snapshot(call: Call, out: str) -> Shown | None:
    path = Path(os.path.realpath(os.path.expanduser(out)))
    if out != "-" and (path.suffix.lower() == ".md" or (path.exists() and not path.is_file())):
        raise InvalidInputError(f"--out cannot be {quoted(out)}; name a file for the page, such as memory.html.")
    page = render(call.memory, local=True, private=call.args.private).encode()
    if out == "-":
        sys.stdout.buffer.write(page)
        return None
    path.parent.mkdir(parents=True, exist_ok=True)
    if call.args.private:
        upkeep.initialise.keep_out_of_git(str(path))
    replace_file(str(path), page, mode=0o600)
    left_out = "" if call.args.private else ", without private conversations (--private adds them)"
    return Shown({"path": str(path), "bytes": len(page)}, f"Wrote {line(path)}{left_out}")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items())


def _nouns(counts: dict[str, int]) -> str:
    """Spell out the counts of plural nouns, leaving out those of which there are none."""
    singular = {name: name.replace("ies", "y").removesuffix("s") for name in counts}
    return ", ".join(count(number, singular[name], name) for name, number in counts.items() if number)


def _status(call: Call, found: Status) -> str:
    size, problems = found["index_bytes"], _nouns(found["problems"])
    unfinished = _counts({name: number for name, number in found["tasks"].items() if name != "completed"})
    rows = {
        "Folder": found["folder"] + ("" if call.memory.base_dir.is_dir() else " (not there yet; --dir names another)"),
        "Files": _nouns(found["files"]) or "none",
        "Tiers": _counts(found["tiers"]),
        "Statuses": _counts(found["statuses"]),
        "Marked": _counts(found["marked"]),
        "Open tasks": f"{found['open_tasks']:,} ({unfinished})" if unfinished else "none",
        "Index": f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:,.0f} kB" if size else "none on disk",
        "Problems": f"{problems}; see: {command(call, 'doctor')}" if problems else "none",
    }
    if found["unread"]:
        rows["Unread"] = f"{count(found['unread'], 'conversation')}; see: {command(call, 'learn', '--dry-run')}"
    if found["learn_failure"]:
        rows["Learning"] = f"failed at {found['learn_failure']}"
    if found["paused"]:
        where = "every project" if "*" in found["paused"] else ", ".join(found["paused"])
        rows["Paused"] = f"{where}; to go on: {command(call, 'resume')}"
    return "\n".join(f"{name:<12}{line(text)}" for name, text in rows.items())
