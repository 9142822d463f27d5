"""A short description of a column."""

import numpy as np

from gdcore.tables.table import Column
from gdcore.tables.text import date_text
from gdserve.schemas.datasets import ColumnProfile


def profile(column: Column) -> ColumnProfile:
    if column.values.ndim == 2:
        return ColumnProfile(name=column.name, type=column.type, missing=0, width=column.values.shape[1])
    if column.type == "category":
        counts = np.bincount(column.values + 1, minlength=len(column.levels) + 1)
        commonest = {
            column.levels[code][:200]: int(counts[code + 1]) for code in (-counts[1:]).argsort(kind="stable")[:5]
        }
        return ColumnProfile(
            name=column.name, type=column.type, missing=int(counts[0]), levels=len(column.levels), commonest=commonest
        )
    values = column.values
    if np.isnan(least := values.min()):
        values = values[~np.isnan(values)]
        least = values.min(initial=np.inf)
    described = ColumnProfile(name=column.name, type=column.type, missing=len(column.values) - len(values))
    if len(values) and column.type == "date":
        described.min, described.max = date_text(least, "T", 1), date_text(values.max(), "T", 1)
    elif len(values):
        with np.errstate(over="ignore", invalid="ignore"):
            described.min, described.max, described.mean = float(least), float(values.max()), float(values.mean())
    return described
