"""Whether a column of text holds numbers, dates or categories."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import quoted
from gdcore.tables.markers import is_gap
from gdcore.tables.table import Column
from gdcore.tables.text import are_codes
from gdserve.reading.cells import level_counts
from gdserve.reading.numbers import NEITHER
from gdserve.reading.request import Request
from gdserve.reading.spelling import NUMBER, SPELLINGS, Parsed, Spelling

_PROBES = 100
_SHORT_SCALE = 12  # distinct values
_FEW_WORDS = 3


def guess(column: Column, request: Request) -> Parsed | None:
    """The column as numbers or dates, which may have stray words among them. None for a category."""
    if all(map(is_gap, column.levels)):
        return Parsed(NUMBER, column.levels)
    for spelling in SPELLINGS.values():
        if _shows_any(spelling, column.levels):
            parsed = Parsed(spelling, column.levels)
            if spelling is NUMBER and _keeps_codes(column, parsed, request):
                return None
            if _is_of_its_type(column, parsed, request):
                return parsed
    return None


def words_among(texts: Sequence[str], fits: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which texts are neither a value nor a sign that one is missing."""
    words = ~fits
    words[words] = [not is_gap(texts[place]) for place in np.flatnonzero(words).tolist()]
    return words


def _shows_any(spelling: Spelling, levels: Sequence[str]) -> bool:
    """Spares a million names from being parsed as numbers, and again as dates."""
    probes = (*levels[:_PROBES], *levels[_PROBES :: len(levels) // _PROBES + 1])
    return any(spelling.parse(text) is not NEITHER for text in probes)


def _keeps_codes(column: Column, parsed: Parsed, request: Request) -> bool:
    if not are_codes([text for text, fits in zip(parsed.texts, parsed.fits.tolist(), strict=True) if fits]):
        return False
    _tell_of_category(column, "number", "codes_kept", "has leading zeros or more digits than a number keeps", request)
    return True


def _is_of_its_type(column: Column, parsed: Parsed, request: Request) -> bool:
    counts, words = level_counts(column), words_among(parsed.texts, parsed.fits)
    value_counts, word_counts = counts[parsed.fits], counts[words]
    if not words.any() or _are_strays(word_counts, value_counts):
        return True
    if value_counts.sum() >= word_counts.sum():
        kind, example = parsed.spelling.type, quoted(parsed.texts[int(words.argmax())])
        _tell_of_category(column, kind, "mixed_column", f"mixes {kind}s with text such as {example}", request)
    return False


def _are_strays(word_counts: NDArray[np.intp], value_counts: NDArray[np.intp]) -> bool:
    """Whether the words are slips among values, given the rows of each distinct word and value."""
    words, values = int(word_counts.sum()), int(value_counts.sum())
    few_words = len(word_counts) <= _FEW_WORDS
    if len(value_counts) > _SHORT_SCALE:
        return few_words or words * 9 <= values  # "unknown" however often; not ticket numbers
    if words >= 5 and words * 19 >= values:
        return False  # a step of a short scale: 0, 1, 2, 3+
    return words < values


def _tell_of_category(column: Column, other_type: str, code: str, cause: str, request: Request) -> None:
    message = (
        f"Column {quoted(column.name)} {cause}, so it is read as a category. "
        f"To read it otherwise, set `types` to {quoted(f'{column.name}:{other_type}', 200)}."
    )
    request.notify(code, message, column.name)
