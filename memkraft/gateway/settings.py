"""`gateway.json`, and the limits that are not worth a setting."""

import re
from typing import Any, NamedTuple

from memkraft.errors import DamagedFileError, quoted

PATH = "gateway.json"
FORMAT = 1
JSON_DEPTH = 32
HEAD_BYTES = 32 * 1024
QUERY_FIELDS = 200
STRANGERS_LOGGED_PER_MINUTE = 600
DRAIN_SECONDS = 75.0  # longer than a write may wait for its bank's lock


class Settings(NamedTuple):
    format: int = FORMAT
    public_names: tuple[str, ...] = ()
    requests_per_minute: int = 6000
    max_body_bytes: int = 1024 * 1024
    max_connections: int = 256
    timeout_seconds: float = 30


def host_name(authority: str) -> str | None:
    """The name in `name[:port]`, in lower case. None if it is anything else."""
    match = re.fullmatch(r"([a-z0-9._-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?", authority.lower())
    return match[1] if match else None


def parse(stored: dict[str, Any]) -> Settings:
    """A setting that cannot be understood stops the service, rather than lifting a limit."""
    if stored.get("format", FORMAT) != FORMAT:
        raise _wrong(f"has format {quoted(stored['format'])} and this MemKraft reads {FORMAT}; upgrade MemKraft")
    return Settings(**{key: _checked(key, value) for key, value in stored.items()})


def _checked(key: str, value: Any) -> Any:
    if key not in Settings._fields:
        raise _wrong(f"unknown setting {quoted(key)}; use {', '.join(Settings._fields)}")
    if key == "public_names":
        if not isinstance(value, list) or not all(isinstance(name, str) and host_name(name) for name in value):
            raise _wrong(f'{key} cannot be {quoted(value)}; list host names, like ["memory.example.com"]')
        return tuple(map(host_name, value))
    kinds = (int, float) if key == "timeout_seconds" else (int,)
    if type(value) not in kinds or not 0 < value <= 10**9:
        raise _wrong(f"{key} cannot be {quoted(value)}; use a number above 0, like {getattr(Settings(), key)}")
    return value


def _wrong(message: str) -> DamagedFileError:
    return DamagedFileError(f"{PATH}:1: {message}.", code="config")
