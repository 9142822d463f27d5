"""A stored column that was taken for numbers, where a model or another dataset knows it as text."""

import math
from collections import defaultdict

import numpy as np

from gdcore.errors import listed, quoted
from gdcore.tables.markers import is_gap
from gdcore.tables.table import NO_LEVEL, Column
from gdcore.tables.text import level_text
from gdserve.errors import Invalid
from gdserve.reading.cells import text_column
from gdserve.reading.numbers import parse_number


def with_known_levels(column: Column, levels: frozenset[str]) -> Column:
    """Its spelling is lost, so 2 is the known level 02, unless several levels could have been meant."""
    if column.type != "number":
        return column
    values, codes = np.unique(column.values, return_inverse=True)
    numbers = values[~np.isnan(values)].tolist()
    if len(numbers) < len(values) and (markers := sorted(filter(is_gap, levels))):
        raise _unclear(column, f"its missing cells may have been the levels {listed(markers)}")
    spellings = defaultdict(list)
    for level in sorted(levels):
        for number in {number for number in parse_number(level) if not math.isnan(number)}:
            spellings[number].append(level)
    for number in numbers:
        if len(spellings[number]) > 1:
            raise _unclear(column, f"{level_text(number)} may have been any of the levels {listed(spellings[number])}")
    texts = [(spellings[number] or [level_text(number)])[0] for number in numbers]
    return text_column(column.name, texts, np.where(codes < len(numbers), codes, NO_LEVEL).astype(np.int32))


def _unclear(column: Column, why: str) -> Invalid:
    detail = f"The dataset's column {quoted(column.name)} was read as numbers, but is text here, and {why}."
    advice = f"Upload it with `types` set to {quoted(column.name + ':category', 200)}."
    return Invalid("type_conflict", f"{detail} {advice}", column=column.name)
