"""`MemKraft`: the whole public API, assembled from its mixins."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Self

from memkraft import core, limits, search, upkeep
from memkraft.agents.mixin import AgentsMixin
from memkraft.control.mixin import ControlMixin
from memkraft.core import Rights, Workspace
from memkraft.decay.mixin import DecayMixin
from memkraft.errors import InvalidInputError, quoted
from memkraft.facts.mixin import FactsMixin
from memkraft.git.mixin import GitMixin
from memkraft.links.mixin import LinksMixin
from memkraft.memories.mixin import MemoriesMixin
from memkraft.notes.mixin import NotesMixin
from memkraft.search.mixin import SearchMixin
from memkraft.talk.mixin import TalkMixin
from memkraft.tiers.mixin import TiersMixin
from memkraft.transfer.mixin import TransferMixin
from memkraft.upkeep.mixin import UpkeepMixin

if TYPE_CHECKING:
    from pathlib import Path


class MemKraft(
    NotesMixin,
    FactsMixin,
    TiersMixin,
    DecayMixin,
    LinksMixin,
    AgentsMixin,
    MemoriesMixin,
    SearchMixin,
    TalkMixin,
    ControlMixin,
    UpkeepMixin,
    GitMixin,
    TransferMixin,
):
    """A memory folder: `base_dir`, else `$MEMKRAFT_DIR`, else `./memory`. `author` signs what is written.

    `embed` is an optional model, as a function from a list of texts to a list of vectors.
    Construction writes nothing. Threads may share an instance, and processes a folder.
    """

    def __init__(
        self,
        base_dir: str | os.PathLike[str] | None = None,
        *,
        author: str | None = None,
        embed: Callable[[list[str]], Any] | None = None,
    ) -> None:
        given = base_dir or os.environ.get("MEMKRAFT_DIR") or "memory"
        if not isinstance(given, str | os.PathLike) or "\0" in str(given):
            raise InvalidInputError(f"base_dir cannot be {quoted(given)}; pass the path of a folder.")
        root = os.path.abspath(os.path.expanduser(given))
        if os.path.isfile(root):
            raise InvalidInputError(f"base_dir {root!r} is a file; pass the path of a folder.")
        cache = os.environ.get("MEMKRAFT_CACHE_DIR")
        self._space = Workspace(root, os.path.abspath(os.path.expanduser(cache)) if cache else None)
        self._space.author = limits.optional_name("author", author)
        if embed is not None and not callable(embed):
            raise InvalidInputError(f"embed cannot be {quoted(embed)}; pass a function from texts to vectors.")
        self._space.embed = _server_from_environment() if embed is None else embed

    @property
    def base_dir(self) -> Path:
        """The folder, as an absolute path."""
        return self._space.as_path("")

    def init(self) -> Path:
        """Write the settings file and git's merge rules. It adds no notes, and no other call needs it."""
        upkeep.initialise.init(self._space)
        return self.base_dir

    def as_author(self, author: str | None) -> Self:
        """The same open folder and index, with writes signed by `author`."""
        return self._seen_through(self._space.for_caller(limits.optional_name("author", author), self._space.rights))

    def within(self, scope: str) -> Self:
        """The same open folder, held to one scope. It writes there, and also reads what is shared or open to it."""
        return self._seen_through(self._space.within(limits.place("scope", scope)))

    def _seen_through(self, space: Workspace) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, _space=space)
        return other

    def batch(self) -> AbstractContextManager[None]:
        """`with memory.batch():` makes this thread's writes inside it one transaction, all or nothing.

        Calls by name or id see the earlier ones, and search sees the folder as it was. Other writers wait.
        """
        return core.transaction.batch(self._space)

    def __reduce__(self) -> tuple[object, ...]:
        # Another process gets its own connection and locks.
        return _reopen, (type(self), self._space.store.root, self._space.author, self._space.embed, self._space.rights)

    def __repr__(self) -> str:
        return f"MemKraft({self._space.store.root!r})"


def workspace(memory: MemKraft) -> Workspace:
    """A memory's open folder, for MemKraft's own adapters. It is no part of the public API."""
    return memory._space


def confined(memory: MemKraft, rights: Rights) -> MemKraft:
    """The same open folder, where every call is held to `rights`. It is no part of the public API."""
    space = memory._space
    if space.rights.is_sealed:
        rights = rights._replace(home=space.rights.home, is_sealed=True, asker=space.rights.asker)
    return memory._seen_through(space.for_caller(space.author, rights))


def _reopen(kind: type[MemKraft], root: str, author: str | None, embed: Any, rights: Rights) -> MemKraft:
    memory = kind(root, author=author)
    memory._space.embed = embed
    return confined(memory, rights)


def _server_from_environment() -> Callable[[list[str]], Any] | None:
    url, model, key = (os.environ.get(f"MEMKRAFT_EMBED_{name}", "").strip() for name in ("URL", "MODEL", "KEY"))
    # Not stripped: most prefixes end in a space.
    prefixes = [os.environ.get(f"MEMKRAFT_EMBED_{name}_PREFIX", "") for name in ("QUERY", "PASSAGE")]
    return search.embedder.Server(url, model, key, *prefixes) if url else None
