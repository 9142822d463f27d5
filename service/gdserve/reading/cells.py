"""The cells of one column as its file holds them, from Python or from Arrow, before the column has a type."""

import math
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from types import NoneType
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gdcore.tables.arrow import numbers_or_dates, to_numpy, to_strings, to_texts
from gdcore.tables.levels import BOOLEAN_LEVELS, code_table
from gdcore.tables.table import NO_LEVEL, ColumnType, Fault
from gdcore.tables.text import LARGEST_EXACT, all_trimmed, date_text, level_text, trimmed
from gdserve.memory import looked_up
from gdserve.reading.formats.json_long import LISTS
from gdserve.reading.source import is_utf8

Mask = NDArray[np.bool_]
AsSent = Literal["as_sent"]
AS_SENT: AsSent = "as_sent"  # in place of a type
_FEW = 16  # cells, up to which a loop is quicker than a call to a library
_CONTAINERS = (*LISTS, dict)
_NESTED = "a list or an object. Give each value a column of its own."


class Cells(NamedTuple):
    """A cell is a value, a text, or empty. Either array is None where no cell is of its kind."""

    values: Any = None  # float64, NaN in the other cells
    type: ColumnType = "number"  # of the values
    codes: Any = None  # int32 places in `texts`, NO_LEVEL in the other cells
    texts: Sequence[str] = ()
    mark: str | None = None  # the decimal mark, where the values were parsed from text
    fault: Fault | None = None
    sent: Any = None  # in place of all these: an Arrow array, or Python objects

    @property
    def filled(self) -> Mask:
        has_value = np.False_ if self.values is None else ~np.isnan(self.values)
        return np.asarray(has_value if self.codes is None else has_value | (self.codes >= 0))

    def text_at(self, place: int) -> str:
        if self.codes is not None and self.codes[place] >= 0:
            return self.texts[int(self.codes[place])]
        return "" if self.values is None else cell_text(float(self.values[place]))

    def counts(self) -> NDArray[np.intp]:
        """Of each text."""
        counts = np.zeros(len(self.texts) + 1, np.intp)
        np.add.at(counts, self.codes if self.texts else [], 1)
        return counts[:-1]

    def relabelled(self, texts: Sequence[str], codes: Any = None) -> Cells:
        """With another text for each. Equal texts merge, and blanks are empty. It takes over the old codes."""
        places = {"": NO_LEVEL}
        merged = code_table([places.setdefault(text, len(places) - 1) for text in texts])
        codes = self.codes if codes is None else codes
        codes = merged[:-1] if codes is None else looked_up(merged, codes)
        return Cells(self.values, self.type, codes, tuple(places)[1:], self.mark, self.fault)

    def only(self, keep: Mask | None) -> Cells:
        """Those rows, written over the old ones."""
        if keep is None:
            return self
        rows, arrays = np.count_nonzero(keep), {"values": self.values, "codes": self.codes}
        for name, array in arrays.items():
            if array is not None:
                arrays[name] = np.compress(keep, array, out=array[:rows] if array.flags.writeable else None)
        kept = self._replace(**arrays)
        in_use = [text if count else "" for text, count in zip(self.texts, kept.counts().tolist(), strict=True)]
        return kept.relabelled(in_use) if in_use else kept


def cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return trimmed(cell)
    if isinstance(cell, bool):
        return BOOLEAN_LEVELS[cell]
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, int | float):
        return level_text(cell)
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, date) else str(cell)


def written(values: NDArray[np.float64], kind: ColumnType) -> Cells:
    distinct, codes = np.unique(values, return_inverse=True)
    texts = [(date_text if kind == "date" else level_text)(one) if one == one else "" for one in distinct.tolist()]
    return Cells().relabelled(texts, codes.astype(np.int32))


def any_beyond(numbers: NDArray[np.float64], bound: float) -> bool:
    """Whether any number reaches the bound, on either side of zero."""
    if len(numbers) <= _FEW:
        return any(abs(number) >= bound for number in numbers.tolist())
    return bool(np.fmax.reduce(numbers) >= bound or np.fmin.reduce(numbers) <= -bound)


def from_python(cells: Sequence[Any], wanted: ColumnType | AsSent | None) -> Cells:
    if wanted == AS_SENT:
        return Cells(sent=cells)
    if (kinds := set(map(type, cells))).intersection(_CONTAINERS):
        row = next(row for row, cell in enumerate(cells, 1) if isinstance(cell, _CONTAINERS))
        others = from_python([None if isinstance(cell, _CONTAINERS) else cell for cell in cells], wanted)
        return others._replace(fault=Fault("nested_value", _NESTED, row))
    if wanted != "category" and kinds <= {int, float, NoneType}:
        with suppress(OverflowError):
            numbers = np.fromiter(cells, np.float64, len(cells))
            if int not in kinds or not any_beyond(numbers, LARGEST_EXACT):
                return Cells(numbers)
    if len(cells) > _FEW and kinds <= {str, NoneType}:
        return from_strings(to_strings([cell or "" for cell in cells]))
    if wanted == "category" or not kinds & {int, float}:
        return Cells().relabelled(list(map(cell_text, cells)))
    is_value = [type(cell) is float or (type(cell) is int and abs(cell) < LARGEST_EXACT) for cell in cells]
    values = np.array([cell if own else None for cell, own in zip(cells, is_value, strict=True)], float)
    return Cells(values).relabelled(["" if own else cell_text(cell) for cell, own in zip(cells, is_value, strict=True)])


def from_arrow(array: Any, wanted: ColumnType | AsSent | None) -> Cells:
    if wanted == AS_SENT:
        return Cells(sent=array)
    if column := numbers_or_dates("", array):
        return written(column.values, column.type) if wanted == "category" else Cells(column.values, column.type)
    if pa.types.is_nested(kind := array.type):
        return Cells(fault=Fault("nested_value", _NESTED, 1))
    stored = getattr(array, "storage", array)
    with suppress(pa.ArrowException):
        if kind != pa.uuid() and is_utf8(
            text := stored if pa.types.is_dictionary(kind) else stored.cast("large_string")
        ):
            return from_strings(text)
    if stored.type == pa.binary(16):
        return Cells().relabelled([str(uuid.UUID(bytes=cell)) if cell else "" for cell in stored.to_pylist()])
    return Cells(fault=Fault("unsupported_type", "bytes that are no text. Leave the column out.", 1))


def from_strings(strings: Any) -> Cells:
    """An Arrow array of strings, or a dictionary of them, of which only those in use count."""
    if pa.types.is_dictionary(strings.type):
        encoded = strings.indices.dictionary_encode()
        distinct = strings.dictionary.take(encoded.dictionary).cast(pa.large_string())
    else:
        distinct = (encoded := strings.dictionary_encode()).dictionary
    given, codes = [text or "" for text in to_texts(distinct)], to_numpy(encoded.indices, np.int32, NO_LEVEL)
    if (texts := all_trimmed(given)) == given and "" not in texts and not pa.types.is_dictionary(strings.type):
        return Cells(codes=codes.copy(), texts=tuple(texts))  # none merge, as among ids
    return Cells().relabelled(texts, codes)
