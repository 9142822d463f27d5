"""Whether a column holds numbers, dates or categories, and in which unit or century."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import quoted
from gdcore.tables.markers import is_gap
from gdcore.tables.text import EPOCH, are_codes
from gdserve.reading.cells import Cells, Mask
from gdserve.reading.dates import POSIX_LAST_YEAR
from gdserve.reading.numbers import NEITHER
from gdserve.reading.request import Request
from gdserve.reading.spelling import DATE, NUMBER, Parsed, spelling_of
from gdserve.reading.units import unit_among

_PROBES = 100
_SHORT_SCALE = 12  # distinct values
_FEW_WORDS = 3
_DAY_LAST = re.compile(r"(?:(?P<year>\d\d)[-/]|(?=\D))(?P<month>\d\d|[A-Za-z]{3})[-/](?P<day>\d\d)(?: .*)?")


def probes_of(texts: Sequence[str]) -> list[str]:
    """They spare a million names from being parsed as numbers, and again as dates."""
    return [text for text in (*texts[:_PROBES], *texts[_PROBES :: len(texts) // _PROBES + 1]) if not is_gap(text)]


def guess(name: str, cells: Cells, request: Request) -> Parsed | None:
    """Its texts as numbers or dates, with perhaps a few stray words. None for a category."""
    probes, has_values = probes_of(cells.texts), cells.values is not None
    unit = None if has_values else unit_among(probes)
    spellings = [spelling_of(cells.type)] if has_values else [spelling_of("number", unit), DATE][:: -1 if unit else 1]
    if all(map(is_gap, cells.texts)):
        return Parsed(spellings[0] if has_values else NUMBER, cells.texts)
    cause = None
    for spelling in (one for one in spellings if has_values or any(one.parse(text) is not NEITHER for text in probes)):
        parsed, counts = Parsed(spelling, cells.texts), cells.counts()
        if spelling is NUMBER and are_codes([cells.texts[at] for at in np.flatnonzero(parsed.fits).tolist()]):
            advice = f"numbers, set `types` to {quoted(f'{name}:number', 200)}"
            cause = "codes_kept", "has leading zeros or more digits than a number keeps", advice
            break
        values, words = (
            cells.values[~np.isnan(cells.values)] if has_values else [],
            words_among(cells.texts, parsed.fits),
        )
        distinct, rows = parsed.fits.sum() + len(np.unique(values[:100_000])), counts[parsed.fits].sum() + len(values)
        if not words.any() or _are_strays(counts[words], int(rows), int(distinct)):
            return parsed
        if rows >= counts[words].sum():
            kind, word = spelling.type, quoted(cells.texts[int(words.argmax())])
            advice = f"{kind}s, mend such cells, or list their texts in `missing_values`"
            cause = "mixed_column", f"mixes {kind}s with text such as {word}", advice
    if cause and not has_values:
        message = f"Column {quoted(name)} {cause[1]}, so it is read as a category. To read it as {cause[2]}."
        request.notify(cause[0], message, name)
    return None


def words_among(texts: Sequence[str], fits: Mask) -> Mask:
    """Which texts are neither a value nor a sign that one is missing."""
    words = ~fits
    words[words] = [not is_gap(texts[place]) for place in np.flatnonzero(words).tolist()]
    return words


def _are_strays(word_counts: NDArray[np.intp], values: int, distinct: int) -> bool:
    """Whether the words are slips among so many values, given the rows of each word."""
    words = int(word_counts.sum())
    if distinct > _SHORT_SCALE:
        return len(word_counts) <= _FEW_WORDS or words * 9 <= values  # "unknown" however often; not ticket numbers
    return words < values and not (words >= 5 and words * 19 >= values)  # not a step of a scale: 0, 1, 2, 3+


def with_century(name: str, parsed: Parsed, request: Request) -> Parsed:
    """Two-digit years stay in the past, unless they lie closer together in the future, or only just in it."""
    now = datetime.now(UTC).replace(tzinfo=None)
    days, today = np.fmax(parsed.values(True), parsed.values(False)), (now - EPOCH).days
    if np.fmax.reduce(days, initial=0) < today + 366:
        return parsed
    past = Parsed(spelling_of("date", last_year=now.year), parsed.texts)
    earlier, later = np.fmax(past.values(True), past.values(False))[parsed.fits], days[parsed.fits]
    if not (earlier < later).any():
        return parsed
    is_past = np.ptp(earlier) < np.ptp(later) - 9 or (
        np.ptp(earlier) < np.ptp(later) + 9 and later.max() > today + 3653
    )
    last = request.found.setdefault("last_years", {})[name] = now.year if is_past else POSIX_LAST_YEAR
    message = f"The two-digit years of {quoted(name)} are read as {last - 99} to {last}. For others, write four digits."
    request.notify("century_assumed", message, name)
    return past if is_past else parsed


def may_end_in_days(texts: Sequence[str], days: NDArray[np.float64]) -> bool:
    """Whether dates such as 24-01-15 or Jan-15 would follow each other far more closely with the day at their end."""
    pairs = [
        (_DAY_LAST.fullmatch(text), day)
        for text, day in zip(texts[:_PROBES], days.tolist(), strict=False)
        if day == day
    ]
    if len(found := [match for match, _ in pairs if match]) < max(len(pairs), 3):
        return False
    others = np.array([DATE.parse(f"20{one['year'] or '00'}-{one['month']}-{one['day']}")[0] for one in found])
    own, other = (np.median(abs(np.diff(line))) for line in ([day for _, day in pairs], others))
    is_past = others.max() <= (datetime.now(UTC).replace(tzinfo=None) - EPOCH).days
    return bool(is_past and (5 * other < own if found[0]["year"] else other <= 2 and len(found) > 12))
