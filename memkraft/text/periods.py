"""The days that a sentence speaks of: "8 May 2023", "in June", "2023년 5월", "last week"."""

import re
from collections.abc import Iterator
from datetime import UTC, date, timedelta
from functools import cache

from memkraft.text import times

Period = tuple[int, int]  # the first and last day, as ordinals

_MONTH = "|".join([*times.MONTHS, "sept", *(month[:3] for month in times.MONTHS)])
_WEEKDAYS = times.WEEKDAYS
_COUNTS = {"a": 1, "an": 1, "few": 3, "couple of": 2, "couple": 2} | {
    word: n
    for n, word in enumerate("one two three four five six seven eight nine ten".split(), 1)  # noqa: SIM905
}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_DAY_WORDS = {
    "today": 0, "tonight": 0, "this morning": 0, "yesterday": -1, "last night": -1, "tomorrow": 1,
    "오늘": 0, "어제": -1, "내일": 1, "今天": 0, "昨天": -1, "明天": 1, "今日": 0, "昨日": -1, "明日": 1,
}  # fmt: skip
# Korean, Chinese and Japanese words for a week or month, with their English.
_SPAN_WORDS = {
    "this week": "이번 ?주|금주|本周|这周|這週|今週",
    "last week": "지난 ?주|저번 ?주|上周|上週|先週",
    "this month": "이번 ?달|本月|这个月|這個月|今月",
    "last month": "지난 ?달|저번 ?달|上个月|上個月|先月",
}
_HINTS = {*_MONTH.split("|"), *_DAY_WORDS, "ago", "last", "past", "this", "next", "19", "20"}


@cache
def _pattern() -> re.Pattern[str]:
    day, year = r"\d\d?(?:st|nd|rd|th)?", r"(?:19|20)\d\d"
    return re.compile(
        rf"(?<![a-z0-9])(?:(?P<full>{year}[-/.]\d\d?(?:[-/.]\d\d?)?"
        rf"|{year} ?[년年](?: ?\d\d? ?[월月](?: ?\d\d? ?[일日])?)?)"
        rf"|(?:(?P<before>{day}) (?:of )?)?(?P<month>{_MONTH})(?![a-z])"
        rf"(?: (?P<after>{day})(?!\d))?(?:,? ?(?P<year>{year}))?"
        rf"|(?P<count>\d\d?|{'|'.join(_COUNTS)}) (?P<unit>day|week|month|year)s? ago"
        rf"|(?P<shift>last|past|this|next) (?P<span>weekend|week|month|year|{'|'.join(_WEEKDAYS)})"
        rf"|(?<=in )(?P<alone>{year}))(?![a-z0-9])|(?P<word>{'|'.join(_DAY_WORDS)})"
        rf"|(?P<foreign>{'|'.join(_SPAN_WORDS.values())})"
    )


def _found(text: str, today: int) -> Iterator[tuple[Period, str]]:
    lowered = text.lower()
    # Most text names no time, and compiling the pattern would be a tenth of a one-off search.
    if lowered.isascii() and _HINTS.isdisjoint(re.findall(r"[a-z]+|19|20", lowered)):
        return
    for match in _pattern().finditer(lowered):
        try:
            if period := _period(match, date.fromordinal(today)):
                yield period, match[0]
        except (ValueError, OverflowError):
            continue


def mentioned(text: str, today: int) -> list[Period]:
    """Each period that `text` names. Relative words and dates with no year are read from the day `today`."""
    return [period for period, _ in _found(text, today)]


def asked(text: str, today: int) -> tuple[Period | None, str, str]:
    """The period that a query is about, from its first day to its last; the words that name it; and the rest."""
    found = list(_found(text, today))
    days = [day for period, _ in found for day in period]
    for _, words in found:
        text = text.replace(words, " ")
    return (min(days), max(days)) if days else None, " ".join(words for _, words in found), text


def _days(text: str) -> Period | None:
    when = times.read(text, UTC)
    first = date(1970, 1, 1).toordinal()
    return (first + when.start // times.DAY, first + when.end // times.DAY - 1) if when else None


def _period(match: re.Match[str], today: date) -> Period | None:
    now = today.toordinal()
    if match["full"] or match["alone"]:
        return _days(match["full"] or match["alone"])
    if match["foreign"]:
        english = next(words for words, forms in _SPAN_WORDS.items() if re.fullmatch(forms, match["foreign"]))
        return mentioned(english, now)[0]
    if match["word"]:
        return now + _DAY_WORDS[match["word"]], now + _DAY_WORDS[match["word"]]
    if match["month"]:
        day, month = ((match["before"] or match["after"] or "").rstrip("stndrh"), times.month_number(match["month"]))
        # Alone, "may", "march" and "mar" are as likely to be other words.
        if not (day or match["year"] or match.string.endswith(("in ", "of ", "last "), 0, match.start())):
            return None
        year = match["year"] or today.year - (month > today.month + 2)
        return _days(f"{year}-{month}" + (day and f"-{day}"))
    if match["unit"]:
        unit = _UNIT_DAYS[match["unit"]]
        middle = now - unit * (_COUNTS.get(match["count"]) or int(match["count"]))
        return middle - unit // 2, middle + unit // 2
    shift, span = {"this": 0, "next": 1}.get(match["shift"], -1), match["span"]
    if span == "year":
        return _days(str(today.year + shift))
    if span == "month":
        return _days((today.replace(day=15) + timedelta(days=30 * shift)).isoformat()[:7])
    monday = now - today.weekday() + 7 * shift
    if span in _WEEKDAYS:
        weekday = _WEEKDAYS.index(span)
        day_number = now - ((today.weekday() - weekday) % 7 or 7) if shift < 0 else monday + weekday
        return day_number, day_number
    return monday + 5 * (span == "weekend"), monday + 6
