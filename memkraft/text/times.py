"""Dates and times. Inside the code an instant is microseconds since 1970, and periods exclude their end."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from memkraft.errors import InvalidInputError, quoted

PAST, FUTURE = -(2**62), 2**62
SECOND = 1_000_000
DAY = 86_400 * SECOND
MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_NUMERIC = (
    r"(\d{4})(?:([-/._]) ?(\d\d?)(?:\2 ?(\d\d?)\.?)?)?",
    r"(\d{4}) ?([년年])(?: ?(\d\d?) ?[월月](?: ?(\d\d?) ?[일日])?)?",
    r"(\d{4})()(\d\d)(\d\d)",
)
_WORDED = (
    r"(?:(?P<day>\d\d?)(?:st|nd|rd|th|\.)?(?: of)?[ -])?(?P<month>[a-z]{3,9})\.?,?[ -](?P<year>\d{4})",
    r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
)


class When(NamedTuple):
    """A written time and the period it names: a year, a month, a day, or one microsecond."""

    text: str
    start: int
    end: int


def micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK


def moment(instant: int, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + instant * _TICK).astimezone(zone)


def stamp(instant: int) -> str:
    """The form of the times that we write: UTC, with microseconds."""
    return moment(instant).isoformat(timespec="microseconds")[:-6] + "Z"


def at(instant: int) -> When:
    return When(stamp(instant), instant, instant + 1)


def day_of(instant: int, zone: tzinfo) -> str:
    return moment(instant, zone).date().isoformat()


def of_ordinal(day: int) -> int:
    """The start of a day in UTC."""
    return (day - _EPOCH.toordinal()) * DAY


def zone_of(when: When) -> tzinfo | None:
    """The offset that a time was written with. Programs write UTC wherever they are, so that counts as none."""
    offset = datetime.fromisoformat(when.text).utcoffset() if "T" in when.text else None
    return timezone(offset) if offset else None


def clock_time(instant: int, zone: tzinfo) -> str:
    """The day and minute as a person reads them, with the zone."""
    return moment(instant, zone).isoformat(" ", "minutes").replace("+00:00", " UTC")


def month_number(word: str) -> int:
    """1 to 12 for an English month or its abbreviation, else 0."""
    return _number_of(word, MONTHS)


def _number_of(word: str, names: tuple[str, ...]) -> int:
    return next((n for n, name in enumerate(names, 1) if len(word) >= 3 and name.startswith(word.lower())), 0)


def argument(what: str, value: object, zone: tzinfo, now: int | None = None) -> When | None:
    """A caller's date. None, "", "now" and "none" mean that none was given. "today" is read from `now`."""
    word = value.strip().lower() if isinstance(value, str) else value
    if word is None or word in ("", "now", "none"):
        return None
    if word in ("yesterday", "today", "tomorrow"):
        today = (datetime.now(zone) if now is None else moment(now, zone)).date()
        value = today + timedelta(days=("yesterday", "today", "tomorrow").index(word) - 1)
    found = None
    if isinstance(value, str | date):
        found = read(value if isinstance(value, str) else value.isoformat(), zone)
    if found is None:
        raise InvalidInputError(
            f"{what} {quoted(value)} is not a clear date; write it like 2026-03-01 or 2026-03-01T09:30+09:00.",
            code="date",
            argument=what,
        )
    return found


def read(text: str, zone: tzinfo) -> When | None:
    """ISO 8601 or another unambiguous spelling; None for anything else."""
    text = " ".join(text.split())
    try:
        return _read(text, zone) if 4 <= len(text) <= 60 else None
    except (ValueError, OverflowError):
        return None


def _read(text: str, zone: tzinfo) -> When | None:
    if len(text) > 10 and text[10] == "T" and text[7] == "-":
        return _instant(text, zone)
    if timed := re.fullmatch(r"(.+?),?[Tt ](\d\d?:\d\d[\d:.,]*|(?<=T)\d[\d.]+) ?([Zz]|UTC|[-+][\d:]+)?", text):
        day = _read(timed[1], zone)
        if not day or len(day.text) != 10:
            return None
        clock = "0" + timed[2] if timed[2][1] == ":" else timed[2]
        return _instant(f"{day.text}T{clock}{(timed[3] or '').upper().replace('UTC', 'Z')}", zone)
    for pattern in _NUMERIC:
        if match := re.fullmatch(pattern, text):
            return _period(int(match[1]), match[3], match[4], zone)
    if match := re.fullmatch(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})", text):
        return _day_and_month(int(match[1]), int(match[3]), int(match[4]), zone, dotted=match[2] == ".")
    if (match := re.fullmatch(r"([A-Za-z]{3,9})\.?,? (.+)", text)) and (weekday := _number_of(match[1], WEEKDAYS)):
        when = _read(match[2], zone)
        # A weekday that does not fit the date means that one of the two is mistyped.
        return when if when and date.fromisoformat(when.text[:10]).isoweekday() == weekday else None
    for pattern in _WORDED:
        if (match := re.fullmatch(pattern, text.lower())) and (month := month_number(match["month"])):
            return _period(int(match["year"]), str(month), match["day"], zone)
    if re.fullmatch(r"\d{4}-?W\d\d-?\d", text):
        return _read(date.fromisoformat(text).isoformat(), zone)
    return None


def _day_and_month(first: int, second: int, year: int, zone: tzinfo, *, dotted: bool) -> When | None:
    """With dots the day comes first everywhere. Otherwise only a number above 12 can tell."""
    if first == second or first > 12 or (dotted and second <= 12):
        return _period(year, str(second), str(first), zone)
    return _period(year, str(first), str(second), zone) if second > 12 else None


def in_path(path: str, zone: tzinfo) -> When | None:
    """The day in a path such as `2025-05-17 Standup.md`, `journals/2025_05_17.md` or `2025/05/17.md`."""
    match = re.search(r"(?<!\d)(?:((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)|(\d\d\.\d\d\.\d{4}))(?!\d)", path)
    return match and read(match[5] or f"{match[1]}-{match[3]}-{match[4]}", zone)


def _instant(text: str, zone: tzinfo) -> When:
    text = text.upper().replace(" UTC", "Z").replace(" ", "")
    parsed = datetime.fromisoformat(text)
    start = micros(parsed if parsed.tzinfo else parsed.replace(tzinfo=zone))
    if parsed.year in (1, 9999):
        moment(start - 1), moment(start + 1, zone)  # raises where the instant could not be written back
    return When(text, start, start + 1)


def _period(year: int, month: str | None, day: str | None, zone: tzinfo) -> When:
    first = datetime(year, int(month or 1), int(day or 1), tzinfo=zone)
    text = first.date().isoformat()[: 10 if day else 7 if month else 4]
    try:
        after = first + timedelta(days=1) if day else (first + timedelta(days=31 if month else 366)).replace(day=1)
    except OverflowError:  # 9999-12-31, the usual "for ever"
        return When(text, micros(first), FUTURE)
    return When(text, micros(first), micros(after))


def just_before(when: When, zone: tzinfo) -> str:
    """The last day, or instant, before `when` begins."""
    if "T" in when.text:
        return stamp(when.start - 1)
    return (moment(when.start, zone).date() - timedelta(days=1)).isoformat()
