"""A stored column that was taken for numbers or dates, where a model or another dataset knows it as text."""

import math
from collections import defaultdict

import numpy as np

from gdcore.errors import listed, quoted
from gdcore.tables.levels import LETTERS, any_case_words, find_level, places_of
from gdcore.tables.markers import is_gap
from gdcore.tables.table import NO_LEVEL, Column
from gdcore.tables.text import date_text, level_text
from gdserve.errors import Invalid
from gdserve.reading.cells import text_column
from gdserve.reading.spelling import SPELLINGS


def with_known_levels(column: Column, levels: frozenset[str]) -> Column:
    """Its spelling is lost, so 2 is the known level 02, unless several levels could have been meant."""
    if column.type == "category":
        return column
    parse, write = SPELLINGS[column.type].parse, date_text if column.type == "date" else level_text
    values, codes = np.unique(column.values, return_inverse=True)
    numbers = values[~np.isnan(values)].tolist()
    if len(numbers) < len(values) and (markers := sorted(filter(is_gap, levels))):
        raise _unclear(column, f"its missing cells may have been the levels {listed(markers)}")
    spellings = defaultdict(list)
    for level in sorted(levels):
        for number in {number for number in parse(level) if not math.isnan(number)}:
            spellings[number].append(level)
    for number in numbers:
        if len(spellings[number]) > 1:
            raise _unclear(column, f"{write(number)} may have been any of the levels {listed(spellings[number])}")
    texts = [(spellings[number] or [write(number)])[0] for number in numbers]
    return text_column(column.name, texts, np.where(codes < len(numbers), codes, NO_LEVEL).astype(np.int32))


def check_letters(column: Column, levels: frozenset[str]) -> None:
    """Refuses a column in which Y and y were made one level, where the model tells them apart."""
    if not column.respelt:
        return
    words = any_case_words(levels)
    places = places_of(sorted(levels), words)
    for letter in sorted(set(LETTERS) & set(map(str.lower, column.levels))):
        if find_level(letter, places, words, -1) != find_level(letter.upper(), places, words, -1):
            detail = (
                f"The dataset's column {quoted(column.name)} was stored with one spelling for {letter.upper()} and "
                f"{letter}, which the model tells apart. Send the file itself, or spell them alike."
            )
            raise Invalid("type_conflict", detail, column=column.name)


def _unclear(column: Column, why: str) -> Invalid:
    detail = f"The dataset's column {quoted(column.name)} was read as {column.type}s, but is text here, and {why}."
    advice = f"Upload it with `types` set to {quoted(column.name + ':category', 200)}."
    return Invalid("type_conflict", f"{detail} {advice}", column=column.name)
