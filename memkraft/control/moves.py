"""Moving and deleting many files at once, with the logs that name them."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from memkraft.agents import format as context
from memkraft.core import Transaction, Workspace
from memkraft.decay import format as decay_log
from memkraft.markdown import names
from memkraft.markdown.document import Document, decode

_NOT_ENTERED = (".git", "node_modules")


def files_under(space: Workspace, folder: str) -> Iterator[str]:
    """Every regular file, whether it is indexed or not. Git's own files and the cache are left out."""
    return space.store.regular_files(folder, lambda path: path == names.CACHE or path.split("/")[-1] in _NOT_ENTERED)


def document(tx: Transaction, path: str) -> Document:
    """A file to edit, even if it has a git conflict; an empty one if there is none."""
    return decode(tx.edit.read(path) or b"", path)


def _rewrite(tx: Transaction, path: str, lines: Iterable[str]) -> None:
    old = document(tx, path)
    if (raw := "".join(lines)) != old.raw:
        tx.edit.write(path, old.with_raw(raw))


def change_entries(tx: Transaction, change: Callable[[context.Event, str], str]) -> None:
    """Pass each entry with a scope of its own, as release 0.3.0 wrote an agent's, through `change` with its line."""
    for top in ("", names.ARCHIVE, names.HISTORY):
        for path in (path for path in files_under(tx.space, top + names.CONTEXT["agent"]) if path.endswith(".md")):
            log = document(tx, path)
            lines = log.lines()
            events = {lines[event.line - 1]: event for event in context.parse(log.text, path).events if event.scope}
            _rewrite(tx, path, (change(events[line], line) if line in events else line for line in lines))


def change_decay(tx: Transaction, new_path: Callable[[str, str], str | None]) -> None:
    """Rewrite the decay log. `new_path` gets each path that a line names, and the line's time. None drops the line."""

    def changed(line: str) -> str:
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # `doctor` names a damaged line
            event = json.loads(line)
            for name in (event[key] for key in ("id", "to") if key in event):
                old = name if name.lower().endswith(".md") else name.rpartition("#")[0]
                if (new := new_path(old, event["at"])) is None:
                    return ""
                before, after = (json.dumps(path, ensure_ascii=False)[:-1] for path in (old, new))
                line = line.replace(before, after)
        return line

    for path in [decay_log.PATH, *tx.space.past_files(decay_log.PATH)]:
        _rewrite(tx, path, map(changed, document(tx, path).lines()))


def move(tx: Transaction, moves: dict[str, str]) -> None:
    """Move each file to a free path. Its past, its decay and its uses go along, also if it was merged into that one."""
    if not moves:
        return
    origins = {names.unarchived(old): names.unarchived(new) for old, new in moves.items()}
    past = {
        part: names.history_folder(new) + part.removeprefix(names.history_folder(old))
        for old, new in origins.items()
        for part in past_of(tx, old)
    }
    for old, new in (moves | past).items():
        if tx.space.exists(old):
            tx.edit.move(old, new)
    change_decay(tx, lambda path, at: origins.get(path, path))
    drop_empty_folders(tx, [*moves, *past])
    tx.afterwards.append(lambda: tx.space.access.move(origins))


def past_of(tx: Transaction, path: str) -> list[str]:
    return tx.space.past_files(path) if names.kind_of(names.unarchived(path)) in names.CONTEXT else []


def drop_empty_folders(tx: Transaction, paths: Iterable[str]) -> None:
    """Remove the empty folders above `paths`, and above where a tombstone came from, short of MemKraft's own."""
    places = {place for path in paths for place in (path, names.unarchived(path))}
    folders = {place[:at] for place in places for at, char in enumerate(place) if char == "/"}
    folders -= {folder.rstrip("/") for folder in names.MANAGED}
    for folder in sorted(folders, reverse=True):
        tx.edit.drop_if_empty(folder)
