"""What a person has decided about the memory itself. No mark holds stored text.

Each is a small file of its own that never changes, so clones merge without conflict.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from memkraft.formats import names
from memkraft.services.core.workspace import Workspace

if TYPE_CHECKING:
    from memkraft.services.core.transaction import Transaction

DISMISSED = "dismissed"


def listed(space: Workspace, kind: str) -> set[str]:
    """The names of the marks of one kind."""
    with suppress(FileNotFoundError, NotADirectoryError):
        files = os.listdir(space.absolute(names.MARKS + kind))
        return {name.removesuffix(".json") for name in files if name.endswith(".json")}
    return set()


def put(tx: Transaction, kind: str, name: str, fields: dict[str, Any]) -> None:
    """Two clones that make the same mark write the same bytes."""
    tx.edit.write(f"{names.MARKS}{kind}/{name}.json", json.dumps(fields, sort_keys=True).encode() + b"\n")
