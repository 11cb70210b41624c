"""Backups: one zip file of the gateway's files and every bank, with a manifest of their hashes."""

import hashlib
import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from memkraft.errors import DamagedFileError, InvalidInputError, MemKraftError, NotFoundError, quoted
from memkraft.gateway import audit, settings, tokens
from memkraft.gateway.home import BANKS, Home, absolute
from memkraft.markdown.names import CACHE, LOCAL
from memkraft.memory import workspace
from memkraft.store import system
from memkraft.store.folder import Folder, replacing

_NOT_KEPT = (CACHE, LOCAL, ".git")
MANIFEST = "manifest.json"
_BLOCK = 1 << 20


class BackedUp(NamedTuple):
    size: int
    sha256: str
    modified_ns: int  # a note's age runs from it


def _copy(source: IO[bytes], target: IO[bytes] | None, size: int) -> tuple[int, str]:
    """Copy up to `size` bytes. Returns how many there were, and their hash."""
    digest, done = hashlib.sha256(), 0
    while block := source.read(min(size - done, _BLOCK)):
        digest.update(block)
        done += len(block)
        if target:
            target.write(block)
    return done, digest.hexdigest()


def _bank_files(root: str, skipped: list[str]) -> Iterator[str]:
    """The files that a backup holds. `skipped` collects the entries that it cannot hold."""
    for path, entry in Folder(root).walk(skips=lambda path: path in _NOT_KEPT or not _is_unicode(path)):
        if isinstance(entry, OSError):
            raise entry
        if entry.is_symlink() or not (entry.is_dir() or entry.is_file()) or not _is_unicode(path):
            skipped.append(ascii(entry.path))
        elif entry.is_file() and path not in _NOT_KEPT:
            yield path


def _is_unicode(name: str) -> bool:
    return name.encode(errors="replace").decode() == name


def _snapshot(home: Home, spool: IO[bytes] | None, skipped: list[str]) -> dict[str, BackedUp]:
    """Hash each item, and copy it to `spool`. A bank's writers wait only while that bank is read."""
    items: dict[str, BackedUp] = {}

    def take(path: str) -> None:
        with open(os.path.join(home.root, path), "rb") as file:
            info = os.fstat(file.fileno())
            items[path] = BackedUp(*_copy(file, spool, info.st_size), info.st_mtime_ns)

    # Tokens first: every bank that they name exists by then.
    for path in filter(home.stamp, (settings.PATH, tokens.PATH, audit.PATH)):
        take(path)
    for bank in home.bank_ids():
        store = workspace(home.bank(bank)).store
        with store.frozen():
            for path in _bank_files(store.root, skipped):
                take(f"{BANKS}/{bank}/{path}")
    return items


def _summary(path: str, items: dict[str, BackedUp]) -> dict[str, Any]:
    banks = {"/".join(name.split("/")[1:3]) for name in items if name.startswith(BANKS + "/")}
    return {"path": path, "banks": sorted(banks), "items": len(items)}


def create(home: Home, archive: str) -> dict[str, Any]:
    target = absolute(archive)
    if os.path.lexists(target):
        raise InvalidInputError(f"{quoted(archive)} exists; name a new file, such as backup.zip.", code="exists")
    if os.path.realpath(target).startswith(os.path.realpath(home.full(BANKS)) + os.sep):
        raise InvalidInputError(f"{quoted(archive)} lies among the banks; put the backup elsewhere.")
    skipped: list[str] = []
    os.makedirs(parent := os.path.dirname(target), exist_ok=True)
    with replacing(target, mode=0o600) as file, tempfile.TemporaryFile(dir=parent) as spool:
        # Compressing comes after the copy, so that no lock is held for it.
        items = _snapshot(home, spool, skipped)
        spool.seek(0)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as zipped:
            zipped.writestr(MANIFEST, json.dumps({"format": settings.FORMAT, "items": items}))
            for path, item in items.items():
                with zipped.open(path, "w", force_zip64=item.size > 1 << 30) as member:
                    _copy(spool, member, item.size)
    system.sync_folder(parent)
    return _summary(target, items) | {"skipped": skipped}


@contextmanager
def _opened(archive: str) -> Iterator[tuple[zipfile.ZipFile, dict[str, BackedUp]]]:
    if not os.path.isfile(absolute(archive)):
        raise NotFoundError(f"There is no file {quoted(archive)}; name one that `memkraft gateway backup` wrote.")
    try:
        with zipfile.ZipFile(absolute(archive)) as zipped:
            manifest = json.loads(zipped.read(MANIFEST))
            if manifest["format"] != settings.FORMAT:
                raise ValueError(f"it has format {manifest['format']}, which needs a newer MemKraft")
            yield zipped, {path: BackedUp(*item) for path, item in dict(manifest["items"]).items()}
    except MemKraftError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise DamagedFileError(f"{quoted(archive)} is not a whole backup ({error}); use another one.") from None


def _extract(zipped: zipfile.ZipFile, path: str, item: BackedUp, target: IO[bytes] | None) -> None:
    with zipped.open(path) as member:
        if _copy(member, target, item.size + 1) != item[:2]:
            raise ValueError(f"{path} does not match its hash")


def restore(archive: str, folder: str) -> dict[str, Any]:
    """Unpack into a new folder, all or nothing."""
    target = absolute(folder)
    with _opened(archive) as (zipped, items):
        if os.path.lexists(target) and (not os.path.isdir(target) or os.listdir(target)):
            raise InvalidInputError(f"{quoted(folder)} is in use; restore to a new or empty folder.", code="exists")
        os.makedirs(parent := os.path.dirname(target), exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".memkraft-partial-", dir=parent) as scratch:
            os.mkdir(staged := os.path.join(scratch, "new"), 0o700)
            paths = [Folder(staged).full(path) for path in items]
            for full, (path, item) in zip(paths, items.items(), strict=True):
                os.makedirs(os.path.dirname(full), exist_ok=True)
                with open(full, "xb") as file:
                    _extract(zipped, path, item, file)
                os.utime(full, ns=(item.modified_ns, item.modified_ns))
            system.sync_files(paths)
            if os.path.isdir(target):
                os.rmdir(target)
            system.replace(staged, target)
    system.sync_folder(parent)
    return _summary(target, items)


def verify(archive: str, folder: str) -> dict[str, Any]:
    """Check the backup against its own hashes, and the folder against the backup."""
    with _opened(archive) as (zipped, wanted):
        for path, item in wanted.items():
            _extract(zipped, path, item, None)
    home = Home.open(folder)
    found = _snapshot(home, None, [])
    # The log of a gateway in use has grown since, but must still begin as it did.
    if found.pop(audit.PATH, None) and (log := wanted.get(audit.PATH)):
        with open(home.full(audit.PATH), "rb") as file:
            found[audit.PATH] = BackedUp(*_copy(file, None, log.size), 0)
    differences = {
        "missing": sorted(wanted.keys() - found.keys()),
        "changed": sorted(path for path in wanted.keys() & found.keys() if wanted[path][:2] != found[path][:2]),
        "extra": sorted(found.keys() - wanted.keys()),
    }
    return {"ok": not any(differences.values()), "items": len(wanted), **differences}
