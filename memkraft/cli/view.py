"""`view` and `status`: look at the memory."""

from __future__ import annotations

import json
import os
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from memkraft import upkeep
from memkraft.cli.display import command, count, line
from memkraft.cli.kit import Call, Commands, Failed, Shown, say
from memkraft.errors import InvalidInputError, NotFoundError, quoted
from memkraft.markdown import names
from memkraft.memory import workspace
from memkraft.view import browse
from memkraft.view.page import render

if TYPE_CHECKING:
    from memkraft.memory import MemKraft


def register(commands: Commands) -> None:
    view = commands.add(
        "view",
        _view,
        "read, search and review the memory in a browser",
        "memkraft view --serve",
        "memkraft view",
        "memkraft view --out memory.html",
    )
    form = view.add_mutually_exclusive_group()
    form.add_argument("--serve", action="store_true", help="serve a live page, with review buttons, until Ctrl-C")
    form.add_argument("--out", metavar="FILE", help="only write a snapshot, to FILE (- for standard output)")
    view.add_argument("--port", type=int, metavar="P", help="the port for --serve (default: a free one)")
    view.add_argument("--no-open", action="store_true", help="open no browser")
    commands.add(
        "status", _status, "count tiers, statuses, open tasks and problems", "memkraft status", "memkraft status --json"
    )


def _view(call: Call) -> Shown | None:
    if call.args.port is not None and not call.args.serve:
        say("--port belongs to the live page; use it with --serve.")
        raise Failed(2)
    if not call.memory.base_dir.is_dir():
        raise NotFoundError(
            f"There is no folder {call.memory.base_dir}; name yours with --dir, or run `memkraft init`."
        )
    if not call.args.serve:
        return _snapshot(call)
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
        browse.data.Browser(call.space).summary()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: server.stop())
    address = server.url + page.path
    print(json.dumps({"url": address}) if call.json else address, flush=True)
    say("Whoever has this address can read and change the memory. Ctrl-C stops the server.")
    if not call.args.no_open:  # a browser in the terminal would not return before it has been served
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    server.run()


def _snapshot(call: Call) -> Shown | None:
    out: str | None = call.args.out
    if out is not None and (not out or os.path.isdir(out) or out.lower().endswith(".md")):
        raise InvalidInputError(f"--out cannot be {quoted(out)}; name a file for the page, such as memory.html.")
    page = render(call.memory, local=True).encode()
    if out == "-":
        sys.stdout.buffer.write(page)
        return None
    if out:
        path, opened = Path(out).expanduser().absolute(), False
        path.parent.mkdir(parents=True, exist_ok=True)
        upkeep.initialise.keep_out_of_git(call.space, str(path))
        path.write_bytes(page)
        text = f"Wrote {line(path)}"
    else:
        import webbrowser

        path = _keep_privately(call.memory, page)
        opened = not call.args.no_open and webbrowser.open(path.as_uri())
        text = f"{'Opened' if opened else 'Wrote'} {line(path)}"
        if not opened and not call.args.no_open:
            text += "\nNo browser was found; open that file in one."
    return Shown({"path": str(path), "bytes": len(page), "opened": opened}, text)


def _keep_privately(memory: MemKraft, page: bytes) -> Path:
    """The page holds every note, so only its owner may read it. In the folder, git ignores it and none pile up."""
    with suppress(OSError, InvalidInputError):
        local = Path(workspace(memory).store.private(names.LOCAL))
        return _new_file(page, local).replace(memory.base_dir / names.SNAPSHOT)
    return _new_file(page, None)


def _new_file(content: bytes, folder: Path | None) -> Path:
    handle, name = tempfile.mkstemp(prefix="memkraft-", suffix=".html", dir=folder)
    with open(handle, "wb") as file:
        file.write(content)
    return Path(name)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items())


def _nouns(counts: dict[str, int]) -> str:
    """As `_counts`, for plural nouns, and without those of which there are none."""
    singular = {name: name.replace("ies", "y").removesuffix("s") for name in counts}
    return ", ".join(count(number, singular[name], name) for name, number in counts.items() if number)


def _status(call: Call) -> Shown:
    found = call.memory.status()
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
    if found["paused"]:
        where = "every project" if "*" in found["paused"] else ", ".join(found["paused"])
        rows["Paused"] = f"{where}; to go on: {command(call, 'resume')}"
    return Shown(found, "\n".join(f"{name:<12}{line(text)}" for name, text in rows.items()))
