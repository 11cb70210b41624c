"""What this process knows of each folder, so that a new instance starts where the last one stopped."""

import os
from collections import deque
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from memkraft.index.index import Index
from memkraft.store.store import Store

if TYPE_CHECKING:
    from memkraft.facts.format import Sheet


class Known:
    """Caches alone. Each checks itself against the files before it is used."""

    def __init__(self, root: str, cache_dir: str | None) -> None:
        self.store = Store(root)
        self.index = Index(self.store, cache_dir)
        self.sheets: dict[str, Sheet] = {}
        self.parsed: dict[str, tuple[object, Any]] = {}
        self.objects: dict[str, Any] = {}


_OPEN: WeakValueDictionary[tuple[str, str | None], Known] = WeakValueDictionary()
# The last few folders outlive their instances; but not on Windows, where an open file cannot be deleted.
_LATEST: deque[Known] = deque(maxlen=0 if os.name == "nt" else 4)


def of(root: str, cache_dir: str | None) -> Known:
    found = _OPEN.get((root, cache_dir)) or _OPEN.setdefault((root, cache_dir), Known(root, cache_dir))
    if found not in list(_LATEST):
        _LATEST.append(found)
    return found
