"""`.memkraft/config.json`: the format version, the folder's time zone, and a few switches."""

import json
import re
import time
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Any, NamedTuple

from memkraft.errors import DamagedFileError, quoted
from memkraft.markdown.document import Document
from memkraft.store import system
from memkraft.store.edit import Edit
from memkraft.store.folder import Folder, read_object

PATH = ".memkraft/config.json"
# A folder stays at the first format until it gets something that an older release would misread.
FIRST_FORMAT, WITH_HISTORY, FORMAT = 1, 2, 3
# Each is on unless it is set to false.
SWITCHES = ("redact_secrets", "capture_errors", "quote_talk")


class Config(NamedTuple):
    format: int
    zone: tzinfo
    redact: bool
    capture_errors: bool
    quote_talk: bool


def initial() -> dict[str, Any]:
    offset = -time.timezone  # outside summer time
    spelled = f"{'-' if offset < 0 else '+'}{abs(offset) // 3600:02}:{abs(offset) // 60 % 60:02}"
    name = system.zone_name()
    zone = name if _named(name) else spelled
    return {"format": FIRST_FORMAT, "timezone": zone, "utc_offset": spelled, "redact_secrets": True}


def initial_file() -> bytes:
    return (json.dumps(initial(), indent=2) + "\n").encode()


def require(edit: Edit, version: int) -> None:
    """Raise the folder's format to at least `version`. Only that number changes, so two clones make the same edit."""
    settings = edit.document(PATH) or Document(initial_file().decode())
    stored = json.loads(settings.text)
    if stored.get("format", FIRST_FORMAT) < version:
        changed, found = re.subn(r'("format"\s*:\s*)\d+', rf"\g<1>{version}", settings.raw, count=1)
        edit.write(
            PATH, settings.with_raw(changed if found else json.dumps({"format": version} | stored, indent=2) + "\n")
        )


def load(folder: Folder) -> Config:
    stored = read_object(folder, PATH)
    settings = initial() if stored is None else stored
    version = settings.get("format", FIRST_FORMAT)
    if type(version) is not int or version < 1:
        raise _wrong("format", version, f"a number from {FIRST_FORMAT} to {FORMAT}")
    if version > FORMAT:
        raise DamagedFileError(
            f"{PATH}:1: the folder has format version {version} and this MemKraft reads up to {FORMAT}; "
            "upgrade MemKraft.",
            code="newer_format",
        )
    for switch in SWITCHES:
        if not isinstance(settings.get(switch, True), bool):
            raise _wrong(switch, settings[switch], "true or false")
    name = str(settings.get("timezone") or initial()["timezone"])
    zone = _named(name) or _offset(name)
    if not zone and not _named("Europe/London"):
        # Windows ships no zone database; the stored offset stands in for it.
        zone = _offset(str(settings.get("utc_offset")))
    if not zone:
        raise _wrong("timezone", name, 'a zone such as "Asia/Seoul" or "+09:00"')
    return Config(version, zone, *(settings.get(switch, True) for switch in SWITCHES))


def _wrong(key: str, value: object, wanted: str) -> DamagedFileError:
    return DamagedFileError(f"{PATH}:1: {key} cannot be {quoted(value)}; use {wanted}.", code="config")


def _offset(text: str) -> tzinfo | None:
    match = re.fullmatch(r"([-+])([01]\d):([0-5]\d)", text)
    return timezone(int(match[1] + "1") * timedelta(hours=int(match[2]), minutes=int(match[3]))) if match else None


def _named(name: str) -> tzinfo | None:
    if name in ("UTC", "Etc/UTC"):
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None
