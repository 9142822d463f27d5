"""A score as a sum of terms, one for each raw column. Every export writes these out in its own language."""

import math
from dataclasses import dataclass

from gdcore.kernels.types import Floats
from gdserve.datasets.encoding import CategoryFeature, Feature
from gdserve.datasets.levels import ANY_CASE
from gdserve.models.registry import Scorer
from gdserve.reading.cells import trimmed
from gdserve.reading.numbers import parse_number
from gdserve.schemas.reading import Reading

DAYS_TO_1970 = 719_469  # from the last day of February in the year 0


@dataclass(frozen=True)
class Term:
    """`weights` has a column for each output, and a line for each code of a category or one line for a number."""

    feature: Feature
    weights: Floats
    reading: Reading
    fills: bool  # False under missing=error

    @property
    def missing_texts(self) -> list[str]:
        return list(dict.fromkeys(["", *map(trimmed, self.reading.missing_values)]))

    @property
    def missing_numbers(self) -> list[float]:
        """Such as −999, where the training file was read with that among its `missing_values`."""
        with_comma = self.reading.decimal == ","
        pairs = map(parse_number, self.missing_texts)
        numbers = (pair[with_comma ^ math.isnan(pair[with_comma])] for pair in pairs)
        return [number for number in numbers if math.isfinite(number)]


def terms_of(scorer: Scorer) -> list[Term]:
    encoding, layout, table = scorer.encoding, scorer.encoding.layout, scorer.weights.table.T
    lines = {column: slice(slot, slot + 1) for slot, column in enumerate(layout.number_columns)}
    for column, slots in zip(layout.category_columns, layout.categories, strict=True):
        lines[column] = slice(slots.start, slots.stop + 1)
    return [
        Term(feature, table[lines[column]], encoding.reading, encoding.missing != "error")
        for column, feature in enumerate(encoding.features)
    ]


def bias_of(scorer: Scorer) -> Floats:
    return scorer.weights.table[:, scorer.encoding.layout.bias]


def text_codes(feature: CategoryFeature) -> dict[str, int]:
    return {level: feature.code_of(level) for level in (*feature.levels, *feature.pooled)}


def any_case_codes(feature: CategoryFeature) -> dict[str, int]:
    """The levels that are found in any case, in lower case."""
    return {word: code for word in ANY_CASE if (code := feature.code_of(word)) != feature.unseen_code}


def number_codes(feature: CategoryFeature) -> dict[float, int]:
    """For numbers used as categories."""
    return {float(level): code for level, code in text_codes(feature).items()}
