"""Every error says what was wrong and what to do next, and has a stable `code`. A call that worked may warn."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class MemKraftError(Exception):
    """The root of all errors that MemKraft raises."""

    code = "error"

    def __init__(self, message: str, *, code: str | None = None, argument: str | None = None) -> None:
        super().__init__(message)
        self.argument = argument  # the one at fault, where one is
        if code:
            self.code = code


class InvalidInputError(MemKraftError, ValueError):
    """An argument was refused. Nothing changed."""

    code = "invalid"


class PolicyError(InvalidInputError):
    """The folder's policy refused a write. `code` is the rule; `example` holds arguments that pass it."""

    code = "policy"

    def __init__(self, message: str, *, code: str | None = None, example: dict[str, object] | None = None) -> None:
        super().__init__(message, code=code)
        self.example = example or {}


class NotFoundError(MemKraftError, FileNotFoundError):
    """No note, memory, fact or task has that name."""

    code = "not_found"


class DamagedFileError(MemKraftError):
    """A file cannot be read or edited safely. It was left as it is."""

    code = "damaged"


class StorageError(MemKraftError, OSError):
    """The file system refused: no space, no permission, a busy lock. Nothing changed."""

    code = "storage"


class ExternalCommandError(MemKraftError):
    """Git or the user's model is missing, failed or timed out."""

    code = "command"


class MemKraftWarning(UserWarning):
    """The call worked, but skipped a damaged file, redacted a secret or corrected a tag."""


def quoted(value: object) -> str:
    """A value as an error message names it: short, and on one line."""
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def listed(items: list[str]) -> str:
    return ", ".join(items[:20]) + (f" and {len(items) - 20:,} more" if items[20:] else "")


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def warn(message: str) -> None:
    if (collected := _collected.get()) is not None:
        collected.append(message)
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, MemKraftWarning, stacklevel=level)


@contextmanager
def collecting() -> Iterator[list[str]]:
    """Gather this thread's warnings in a list. `warnings.catch_warnings` would gather every thread's."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
