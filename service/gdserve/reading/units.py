"""Quantities that carry their unit, as 74 bhp does, and times and durations, which are held as seconds."""

import re
from collections import Counter
from collections.abc import Sequence

from gdserve.reading.numbers import NEITHER, parse_number

SECONDS = "seconds"  # as a column's unit: it holds times of day or durations

_WITH_UNIT = re.compile(
    r"(?P<number>[^a-zA-Z]*\d(?:e[-+]?\d+)?)(?P<gap>\s?)"
    r"(?P<unit>(?:[°µ]|[^\W\d_])(?:[^\W\d]|[/°.²³· ]|(?<=m)[23]|(?<=/)100){0,15})"
)
_NO_UNIT = re.compile(r"st|nd|rd|th|.* .* .*|.*\b(?:Street|St|Road|Rd|Avenue|Ave)\b.*")
_CLOCK = re.compile(
    r"(?i)(?:(?P<days>-?\d{1,6}) ?(?:days?|d),? ?\+?)?(?P<minus>-)?(?P<hours>\d{1,6})"
    r"(?::(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?|(?= ?[ap]\.?m))(?: ?(?P<half>[ap])\.?m\.?)?"
)
_LAP = re.compile(r"(?P<minutes>\d{1,3}):(?P<seconds>[0-5]\d\.\d+)")
_SPAN = re.compile(
    r"(?i)P?(?:(?P<days>\d{1,6}) ?d(?:ays?)?,? ?)?T?(?:(?P<hours>\d{1,6}) ?h(?:(?:ou)?rs?)?,? ?)?"
    r"(?:(?P<minutes>\d{1,6}) ?m(?:in(?:ute)?s?)?,? ?)?(?:(?P<seconds>\d{1,9}(?:\.\d+)?) ?s(?:ec(?:ond)?s?)?)?"
)


def split_unit(text: str) -> tuple[str, str | None]:
    """The number, and its unit in the singular. A letter that touches its number is more often a code, as in 12A."""
    found = _WITH_UNIT.fullmatch(text) if len(text) < 60 else None
    if (
        not found
        or _NO_UNIT.fullmatch(unit := found["unit"])
        or (len(unit) + len(found["gap"]) < 2 and unit not in "°gklms")
    ):
        return text, None
    return found["number"], unit.removesuffix("s") if len(unit) > 3 and "/" not in unit else unit


def parse_quantity(text: str, unit: str) -> tuple[float, float]:
    """As `parse_number`. The unit may be left out."""
    if (
        unit == SECONDS
        and (found := _CLOCK.fullmatch(text) or _LAP.fullmatch(text) or _SPAN.fullmatch(text))
        and found.lastgroup
    ):
        parts = found.groupdict()
        days, hours, minutes, seconds = (
            float(parts.get(name) or 0) for name in ("days", "hours", "minutes", "seconds")
        )
        hours = hours % 12 + 12 * (half in "pP") if (half := parts.get("half")) else hours
        total = 86_400 * days + (3600 * hours + 60 * minutes + seconds) * (-1 if parts.get("minus") else 1)
        return total, total
    number, own = split_unit(text)
    return parse_number(number if own == unit else text)


def unit_among(texts: Sequence[str], fewest: int = 3) -> str | None:
    """That of most of them. Two values, as in 2WD and 4WD, do as well as levels."""
    texts = [text for text in texts[:: len(texts) // 40 + 1] if text[0].isalpha() or parse_number(text) is NEITHER]
    if 2 * sum(text[0].isalpha() and text[0] != "P" for text in texts) >= len(texts):  # most columns, and much quicker
        return None
    counts = Counter(unit for number, unit in map(split_unit, texts) if unit and parse_number(number) is not NEITHER)
    times = sum(parse_quantity(text, SECONDS) is not NEITHER for text in texts)
    unit, count = max([*counts.items(), (SECONDS, times)], key=lambda item: item[1])
    return unit if count >= fewest and 2 * count > len(texts) else None
