"""What training rows teach about a column: whether it is worth using, its fill, and its levels."""

import re

import numpy as np

from gdcore import limits
from gdcore.design import Indices
from gdcore.kernels.types import Floats
from gdserve.datasets.encoding import CategoryFeature, Feature, NumberFeature
from gdserve.datasets.table import Column
from gdserve.errors import Invalid, listed, quoted
from gdserve.schemas.datasets import ColumnProfile
from gdserve.schemas.notices import Notice
from gdserve.schemas.reading import ColumnType

RARE_ROWS = 5  # a level with fewer rows than this, and less than RARE_SHARE of them, is pooled
RARE_SHARE = 0.01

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


def _values(column: Column, rows: Indices | None) -> Floats:
    return column.values if rows is None else column.values[rows]


def reason_to_leave_out(column: Column, rows: Indices | None, fit_bias: bool) -> Notice | None:
    values = _values(column, rows)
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


def learn_feature(
    column: Column, read_as: ColumnType, rows: Indices | None, row_weights: Floats | None, pools: bool
) -> Feature:
    """`row_weights` are those of `rows`."""
    values = _values(column, rows)
    if column.type != "category":
        return NumberFeature(name=column.name, type=column.type, fill=_mean(column.name, values, row_weights))
    # The lightest row counts as one, so that neither the weights' unit nor merging equal rows matters.
    counts = np.bincount(values + 1, row_weights, len(column.levels) + 1) / (
        1 if row_weights is None else row_weights.min()
    )
    rare = (counts[1:] > 0) & (counts[1:] < min(RARE_ROWS, RARE_SHARE * counts.sum()) - 1e-9)
    rare &= pools and np.count_nonzero(rare) > 1
    return CategoryFeature(
        name=column.name,
        read_as=read_as,
        levels=[column.levels[code] for code in np.flatnonzero((counts[1:] > 0) & ~rare)],
        pooled=[column.levels[code] for code in np.flatnonzero(rare)],
        has_missing=bool(counts[0]),
    )


def _mean(name: str, values: Floats, row_weights: Floats | None) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(values.mean()) if row_weights is None else np.nan
        if np.isnan(mean):
            present = ~np.isnan(values)
            weights = None if row_weights is None else row_weights[present]
            mean = float(np.average(values[present], weights=weights)) if present.any() else 0.0
    if not abs(mean) <= limits.MAGNITUDE:
        detail = f"{quoted(name)} holds numbers beyond {limits.MAGNITUDE:g}. Change its unit."
        raise Invalid("out_of_range", detail, column=name)
    # Rounding must not make a constant column vary by its filled cells.
    only = float(np.fmax.reduce(values) if np.isnan(values[0]) else values[0])
    return only if abs(mean - only) <= 1e-13 * abs(only) else mean


def with_plausible_range(feature: Feature, profile: ColumnProfile) -> Feature:
    least, most = profile.min, profile.max
    if feature.type != "number" or not (isinstance(least, float) and isinstance(most, float) and least < most):
        return feature
    return feature.model_copy(update={"plausible": (least - 10 * (most - least), most + 10 * (most - least))})


def baseline_notice(feature: Feature) -> Notice | None:
    """For a model without a bias."""
    if feature.type != "category":
        return None
    message = (
        f"The first level of {quoted(feature.name)} has no weight, and there is no bias, so its rows get no constant. "
        "Unless that is meant, leave fit_bias true."
    )
    return Notice(code="baseline_fixed", message=message, column=feature.name)


def pooling_notice(feature: Feature) -> Notice | None:
    if feature.type != "category" or not feature.pooled:
        return None
    message = (
        f"{len(feature.pooled):,} very rare levels of {quoted(feature.name)} share one weight: "
        f"{listed(feature.pooled, 5)}. To keep them apart, name the column in features."
    )
    return Notice(code="levels_pooled", message=message, column=feature.name)
