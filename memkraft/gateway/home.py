"""The gateway's folder: its settings, and the banks under `banks/personal/` and `banks/team/`."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from memkraft import upkeep
from memkraft.errors import InvalidInputError, NotFoundError, StorageError
from memkraft.gateway import settings
from memkraft.gateway.web import hidden
from memkraft.markdown import names
from memkraft.memory import MemKraft, workspace
from memkraft.store import system
from memkraft.store.folder import Folder, read_object, replace_file
from memkraft.store.lock import FolderLock

T = TypeVar("T")
BANKS = "banks"
KINDS = ("personal", "team")
RUN = "run"


def bank_id(kind: str, owner: str) -> str:
    """A bank's path under `banks/`. Owners whose names differ in any way get different banks."""
    return f"{kind}/{names.id_file(owner)}"


def absolute(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(os.path.expanduser(path))


class Home(Folder):
    """Threads may share an instance, and processes a folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(absolute(path))
        # Held by whoever changes the gateway's own files. It holds up no request.
        self.lock = FolderLock(lambda: os.path.join(self.private(RUN), "admin.lock"))
        self._parsed: dict[str, tuple[object, Any]] = {}
        self._banks: dict[str, MemKraft] = {}
        self._opening = threading.Lock()

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Home:
        home = cls(path)
        if not home.stamp(settings.PATH):
            raise NotFoundError(f"{home.root} is not a gateway folder; make one with `memkraft gateway init`.")
        return home

    def init(self) -> bool:
        """Make the folder, for its owner's eyes only. False if it is a gateway's already."""
        if self.stamp(settings.PATH):
            return False
        if os.path.isfile(self.root) or self.stamp(".memkraft"):
            raise InvalidInputError(f"{self.root} is a file or a memory folder; give the gateway a folder of its own.")
        os.makedirs(self.root, mode=0o700, exist_ok=True)
        with self.lock:
            os.makedirs(self.full(BANKS), mode=0o700, exist_ok=True)
            self.save(settings.PATH, settings.Settings()._asdict())
        return True

    def save(self, path: str, value: object) -> None:
        """Replace one of the gateway's own JSON files, durably. The caller holds the lock."""
        replace_file(self.full(path), (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(), mode=0o600)
        system.sync_folder(self.root)

    def load(self, path: str, parse: Callable[[dict[str, Any]], T]) -> T:
        """One of those files, parsed again only when it has changed."""
        stamp, held = self.stamp(path), self._parsed.get(path)
        if held is None or held[0] != stamp:
            held = self._parsed[path] = (stamp, parse(read_object(self, path) or {}))
        result: T = held[1]
        return result

    @property
    def settings(self) -> settings.Settings:
        return self.load(settings.PATH, settings.parse)

    def discreet(self, message: str) -> str:
        """A message as a client may see it: with no token, and no path of this host."""
        for spelled in (self.root, json.dumps(self.root)[1:-1], json.dumps(self.root, ensure_ascii=False)[1:-1]):
            message = message.replace(spelled, "<gateway>")
        return hidden(message)

    def bank_ids(self) -> list[str]:
        found = []
        for kind in KINDS:
            with suppress(FileNotFoundError), os.scandir(os.path.join(self.root, BANKS, kind)) as entries:
                found += [f"{kind}/{entry.name}" for entry in entries if entry.is_dir()]
        return sorted(found)

    def _memory(self, bank: str) -> MemKraft:
        with self._opening:
            if bank not in self._banks:
                self._banks[bank] = MemKraft(os.path.join(self.root, BANKS, *bank.split("/")))
            return self._banks[bank]

    def bank(self, bank: str) -> MemKraft:
        """The bank's one open instance. A write must not make a lost bank anew, empty and without its policy."""
        if not os.path.isdir(f"{self.root}/{BANKS}/{bank}"):
            raise StorageError(f"The folder of the bank {bank} is missing; restore it from a backup.")
        return self._memory(bank)

    def create_bank(self, bank: str) -> None:
        """A new bank gets the template policy. A folder that was put there keeps the policy it has."""
        memory = self._memory(bank)
        upkeep.initialise.adopt_template_policy(workspace(memory))
        memory.init()
