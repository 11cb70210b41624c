"""The passages that a model would not take whole. The list lies beside the vectors, and is a cache as they are."""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from memkraft.core import Workspace
from memkraft.store.folder import replace_file


class Refusal(NamedTuple):
    reason: str
    shortened: bool  # its start has a vector; otherwise it has none


def _path(space: Workspace, model: int) -> str:
    return f"{space.index.vector_database.path}-refused-{model}"


def load(space: Workspace, model: int) -> dict[bytes, Refusal]:
    """By the key of the passage's text."""
    with suppress(OSError, ValueError, TypeError), open(_path(space, model), "rb") as file:
        return {bytes.fromhex(key): Refusal(str(reason), shortened) for key, reason, shortened in json.load(file)}
    return {}


def save(space: Workspace, model: int, refused: dict[bytes, Refusal]) -> None:
    path = _path(space, model)
    with suppress(OSError):  # without the list, the model is only asked again
        if not refused:
            os.unlink(path)
            return
        listed = [(key.hex(), *refusal) for key, refusal in refused.items()]
        replace_file(path, json.dumps(listed).encode(), sync=False, mode=0o600)
