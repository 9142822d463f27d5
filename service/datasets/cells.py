"""Notices about the cells that an encoding has to stand in for."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from service.datasets.encoding import CategoryFeature, Encoding, Feature
from service.datasets.levels import as_category
from service.datasets.profiles import date_text
from service.datasets.rows import counted
from service.datasets.table import Column
from service.errors import listed, quoted
from service.schemas.notices import Notice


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


def cell_notices(encoding: Encoding, columns: Sequence[Column]) -> list[Notice]:
    notices = []
    for feature, column in zip(encoding.features, columns, strict=True):
        if feature.type == "category":
            notices += [filled_notice(feature, column.missing), _unseen_notice(feature, column)]
        elif len(column.values) > 1 or math.isnan(column.values.item()):  # one cell is quicker to look at than to count
            notices.append(filled_notice(feature, column.missing))
    return [notice for notice in notices if notice]
