"""Which rows of a table count, and the target that they hold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gdcore.design import Indices
from gdcore.options import Label
from gdcore.targets import Values
from gdserve.datasets.levels import recoded
from gdserve.datasets.table import BOOLEAN_LEVELS, Column
from gdserve.errors import Invalid, quoted
from gdserve.reading import is_missing_marker
from gdserve.schemas.notices import Notice


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def with_target(target: Column) -> tuple[NDArray[np.bool_], list[Notice]]:
    present = ~target.missing
    if not (left_out := len(present) - int(np.count_nonzero(present))):
        return present, []
    if left_out == len(present):
        raise Invalid("empty_target", f"The target {quoted(target.name)} is empty in every row.", column=target.name)
    message = f"Left out {counted(left_out, 'row')} without a value of {quoted(target.name)}."
    return present, [Notice(code="missing_target", message=message, column=target.name)]


def indices(kept: NDArray[np.bool_]) -> Indices | None:
    """None stands for all rows, which spares copies."""
    return None if kept.all() else np.flatnonzero(kept)


def refuse_empty_cells(columns: Sequence[Column], kept: NDArray[np.bool_] | bool = True) -> None:
    for column in columns:
        if (empty := column.missing & kept).any():
            row = int(empty.argmax()) + 1
            detail = f"Row {row} has no value of {quoted(column.name)}, and missing is set to error."
            raise Invalid("missing_value", detail, row=row, column=column.name)


def target_values(target: Column, rows: Indices | None) -> Values:
    values = target.values if rows is None else target.values[rows]
    if target.type != "category":
        return Values(target.name, values)
    in_use = np.bincount(values, minlength=len(target.levels)) > 0
    levels = [target.levels[code] for code in np.flatnonzero(in_use)]
    for level in levels:
        if is_missing_marker(level):
            detail = (
                f"The target {quoted(target.name)} holds {quoted(level)}, which may be a class or a missing value. "
                f"If it is missing, upload with missing_values={level}. If it is a class, rename it."
            )
            raise Invalid("ambiguous_class", detail, column=target.name)
    labels: list[Label] = [level == "true" for level in levels] if set(levels) <= set(BOOLEAN_LEVELS) else [*levels]
    return Values(target.name, recoded(values, (in_use.cumsum() - 1).tolist()).astype(float), labels)
