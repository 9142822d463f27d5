"""Dates in their usual spellings, as days since 1970."""

import math
import re
from datetime import UTC, datetime, timedelta

from gdcore.tables.text import EPOCH
from gdserve.reading.numbers import NEITHER

POSIX_LAST_YEAR = 2068  # that two digits can stand for
_DAY = timedelta(days=1)
# Not the calendar module's names, which follow the locale.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, len(name))}
_YEAR, _SHORT_YEAR = r"(?P<year>\d{4})", r"(?P<year>\d{4}|\d\d)"
_NAME, _ORDINAL = r"(?P<month>[a-z]{3,9})\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:[t:]|,? +)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]m))"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_SPELLINGS = [
    re.compile(_WEEKDAY + date + _TIME, re.IGNORECASE)
    for date in (
        rf"(?P<day>\d\d?)(?P<either>[-/.])(?P<month>\d\d?)(?P=either){_SHORT_YEAR}",
        rf"{_YEAR}[-/.年](?P<month>\d\d?|[a-z]{{3}})[-/.月](?P<day>\d\d?)日?",
        rf"{_ORDINAL}[-/ ]?{_NAME},?[-/ ]?{_SHORT_YEAR}",
        rf"{_NAME}[-/ ]{_ORDINAL}(?:, ?|[-/ ]){_SHORT_YEAR}",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>(?:19|20)\d\d)[-年](?P<month>\d\d|\d(?=月))月?",
        rf"{_NAME}(?:,? (?=\d{{4}})| ?[-/'’]){_SHORT_YEAR}",
        rf"{_YEAR}[- ]{_NAME}",
        r"(?P<month>\d\d)[-/](?P<year>(?:19|20)\d\d)",
        rf"{_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]{_YEAR}",
    )
]
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:\d\d)?)?")
_HAS_DIGITS = re.compile(r"\d\d")


def parse_date(text: str, last_year: int = POSIX_LAST_YEAR) -> tuple[float, float]:
    """The date with the day first, and with the month first. NaN for a way that does not fit."""
    if len(text) > 60 or not _HAS_DIGITS.search(text):
        return NEITHER
    if ISO.fullmatch(text):
        return (days := from_iso(text)), days
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if not found:
        return NEITHER
    parts = found.groupdict()
    if len(parts["year"]) == 2:
        parts["year"] = str(last_year - (last_year - int(parts["year"])) % 100)
    days = _from_parts(parts, parts.get("day", "1"), parts.get("month") or str(3 * int(parts["quarter"]) - 2))
    return days, _from_parts(parts, parts["month"], parts["day"]) if "either" in parts else days


def from_iso(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return math.nan
    return (moment - (EPOCH.replace(tzinfo=UTC) if moment.tzinfo else EPOCH)) / _DAY


def _from_parts(parts: dict[str, str], day: str, month: str) -> float:
    try:
        date = datetime(int(parts["year"]), _MONTHS.get(month.lower()) or int(month), int(day))
        return (date - EPOCH + _time_of_day(parts)) / _DAY
    except ValueError:
        return math.nan


def _time_of_day(parts: dict[str, str]) -> timedelta:
    hour, minute = int(parts["hour"] or 0), int(parts["minute"] or 0)
    second = float((parts["second"] or "0").replace(",", "."))
    if hour > (12 if parts["half"] else 24) or minute > 59 or second >= 61:
        raise ValueError("not a time of day")
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    if zone := parts["zone"]:
        hour, minute = hour - int(zone), minute - int(zone[0] + (parts["zone_minutes"] or "0"))
    return timedelta(hours=hour, minutes=minute, seconds=second)
