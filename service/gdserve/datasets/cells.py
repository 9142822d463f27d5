"""Notices about the cells that an encoding has to stand in for."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gdserve.datasets.encoding import CategoryFeature, Encoding, Feature, NumberFeature
from gdserve.datasets.levels import as_category
from gdserve.datasets.profiles import date_text
from gdserve.datasets.rows import counted
from gdserve.datasets.table import Column
from gdserve.errors import listed, quoted
from gdserve.schemas.notices import Notice


def filled_notice(feature: Feature, missing: NDArray[np.bool_]) -> Notice | None:
    if not (count := int(np.count_nonzero(missing))):
        return None
    if feature.type == "category":
        stand_in = "a level of their own" if feature.has_missing else "the column's average effect"
    else:
        stand_in = f"the training mean, {date_text(feature.fill) if feature.type == 'date' else f'{feature.fill:.6g}'}"
    message = f"{quoted(feature.name)} has {counted(count, 'empty cell')}. Empty cells get {stand_in}."
    return Notice(code="missing_filled", message=message, column=feature.name)


def _unseen_notice(feature: CategoryFeature, column: Column) -> Notice | None:
    column = as_category(column)
    codes = [code for code, level in enumerate(column.levels) if feature.code_of(level) == feature.unseen_code]
    counts = np.bincount(column.values + 1, minlength=len(column.levels) + 1)[1:] if codes else None
    if counts is None or not counts[codes].any():
        return None
    message = (
        f"{quoted(feature.name)} has {counted(int(counts[codes].sum()), 'row')} with a level new to the model: "
        f"{listed([column.levels[code] for code in codes if counts[code]], 5)}. These get the column's average effect."
    )
    return Notice(code="unseen_level", message=message, column=feature.name)


def _far_notice(feature: NumberFeature, column: Column) -> Notice | None:
    least, most = feature.plausible or (-np.inf, np.inf)
    if not (far := (column.values < least) | (column.values > most)).any():
        return None
    message = (
        f"{quoted(feature.name)} has {counted(int(far.sum()), 'value')} far outside the training data, such as "
        f"{column.values[far.argmax()]:g}, where the mean was {feature.fill:.6g}. Is it in the same unit?"
    )
    return Notice(code="far_from_training", message=message, column=feature.name)


def _is_one_usual_number(feature: NumberFeature, column: Column) -> bool:
    """The commonest case, and far quicker to see without NumPy."""
    bounds = feature.plausible
    return bounds is not None and len(column.values) == 1 and bounds[0] <= column.values.item() <= bounds[1]


def cell_notices(encoding: Encoding, columns: Sequence[Column]) -> list[Notice]:
    notices = []
    for feature, column in zip(encoding.features, columns, strict=True):
        if feature.type == "category":
            notices += [filled_notice(feature, column.missing), _unseen_notice(feature, column)]
        elif not _is_one_usual_number(feature, column):
            notices += [filled_notice(feature, column.missing), _far_notice(feature, column)]
    return [notice for notice in notices if notice]
