"""What every export needs to read raw cells as /predict does."""

import math
from dataclasses import dataclass, replace

from gdcore.tables.text import trimmed
from gdcore.terms import Category, Input
from gdserve.datasets.encoding import Encoding
from gdserve.reading.numbers import parse_number
from gdserve.schemas.reading import Reading

BLANKS = ("\t", "\r", "\n", "\xa0", "\u3000")  # beside the space
DAYS_TO_1970 = 719_469  # from the last day of February in the year 0


@dataclass(frozen=True)
class RawColumn:
    input: Input
    reading: Reading
    fills: bool  # False under missing=error

    @property
    def name(self) -> str:
        return self.input.name

    @property
    def category(self) -> Category:
        assert isinstance(self.input, Category)
        return self.input

    def read_by(self, category: Category) -> RawColumn:
        """A term may have other levels than the column's own."""
        return replace(self, input=category)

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


def raw_columns(encoding: Encoding) -> dict[str, RawColumn]:
    fills = encoding.missing != "error"
    return {name: RawColumn(one, encoding.reading, fills) for name, one in encoding.encoder.inputs.items()}


def text_codes(category: Category) -> dict[str, int]:
    return {level: category.code_of(level) for level in (*category.levels, *category.pooled)}


def any_case_codes(category: Category) -> dict[str, int]:
    """The levels that are found in any case, in lower case."""
    return {word: code for word in category.any_case if (code := category.code_of(word)) != category.unseen_code}


def number_codes(category: Category) -> dict[float, int]:
    """For numbers used as categories."""
    return {float(level): code for level, code in text_codes(category).items()}
