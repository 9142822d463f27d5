"""Which columns are not worth a term."""

import re

import numpy as np

from gdcore.errors import Notice, quoted
from gdcore.kernels.types import Floats
from gdcore.tables.table import Column
from gdcore.terms.term import TrainingRows

_OWNERS = (
    "account|case|client|customer|employee|item|loan|member|order|passenger|patient|person|record|row|student|user"
)
_IDENTIFIER_NAME = re.compile(
    rf"(?i:^(id|uid|uuid|key|index|idx|no\.?|nr\.?|#|row[ ._]?(names?|num(ber)?)?|unnamed: ?\d+|__index_level_\d+__"
    rf"|({_OWNERS})id)$|[ ._-]id$|^id[ ._-])|[a-z]I[dD]$"
)


def _left_out(column: Column, code: str, why: str) -> Notice:
    message = f"{quoted(column.name)} was left out: {why}. To use it, name it in features."
    return Notice(code=code, message=message, column=column.name)


def reason_to_leave_out(column: Column, rows: TrainingRows, fit_bias: bool) -> Notice | None:
    values = rows.of(column)
    if column.type == "category":
        counts = np.bincount(values + 1)
        distinct = np.count_nonzero(counts[1:])
        if np.count_nonzero(counts) == 1:
            return _left_out(column, "constant_column", "it is the same in every row")
        if (distinct >= 0.9 * len(values) and len(values) >= 5) or (distinct > len(values) / 2 and distinct >= 20):
            return _left_out(column, "identifier", f"it has {distinct:,} different values in {len(values):,} rows")
        return None
    if np.fmin.reduce(values[:16]) < np.fmax.reduce(values[:16]) or np.fmin.reduce(values) < np.fmax.reduce(values):
        return _left_out(column, "identifier", "it numbers the rows") if _numbers_rows(column, values) else None
    if np.isnan(only := np.fmin.reduce(values)):
        return _left_out(column, "constant_column", "it is empty")
    return _left_out(column, "constant_column", "it has only one value") if fit_bias or only == 0 else None


def _numbers_rows(column: Column, values: Floats) -> bool:
    if column.type != "number" or not (column.unnamed or _IDENTIFIER_NAME.search(column.name)):
        return False
    return not (values % 1 > 0).any() and len(np.unique(values)) >= 0.95 * len(values)
