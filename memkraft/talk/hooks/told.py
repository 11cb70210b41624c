"""The log of what the hooks gave: to which conversation, and why. It stays on this machine."""

import os
from contextlib import suppress

from memkraft.core import Workspace
from memkraft.markdown import names
from memkraft.results import Told
from memkraft.store.tail import Tail

_MOST_BYTES = 512 * 1024


def record(space: Workspace, entry: Told) -> None:
    """Add an entry. A log that cannot be written is no error, since the model must still get its context."""
    with suppress(OSError):
        if os.path.isdir(space.store.root):
            space.store.private(names.LOCAL)
            log = Tail(space.store, names.TOLD)
            if log.append([entry]) > _MOST_BYTES:
                entries = log.follow()[1]
                log.restart(entries[len(entries) // 2 :])


def lately(space: Workspace, scope: str | None, limit: int) -> list[Told]:
    """The last entries, newest first."""
    scopes = space.rights.scopes_to_read(scope)
    found: list[Told] = Tail(space.store, names.TOLD).follow()[1]
    whole = [one for one in found if isinstance(one, dict) and "text" in one and space.rights.may_read(one["scope"])]
    return [entry for entry in reversed(whole) if not scopes or entry["scope"] in scopes][:limit]
