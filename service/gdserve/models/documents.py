"""A model's weights as the API shows them."""

from typing import Any

from gdcore.kernels.types import Floats
from gdserve.datasets.encoding import CategoryFeature, Encoding
from gdserve.schemas.models import CategoryColumn, NumberColumn, Weight


def by_slot(table: Floats) -> list[Any]:
    """For each slot a number, or with more than two classes a list by class."""
    values: list[Any] = (table.T if len(table) > 1 else table[0]).tolist()
    return values


def weights_and_bias(encoding: Encoding, table: Floats) -> dict[str, Any]:
    values = by_slot(table)
    weights = {name: values[slot] for name, slot in encoding.weight_slots.items()}
    return {"weights": weights, "bias": values[encoding.layout.bias]}


def columns(encoding: Encoding, table: Floats) -> list[NumberColumn | CategoryColumn]:
    values, firsts = by_slot(table), iter(encoding.layout.categories)
    return [
        _category(feature, values[(slots := next(firsts)).start : slots.stop + 1])
        if feature.type == "category"
        else NumberColumn(name=feature.name, type=feature.type, fill=feature.fill)
        for feature in encoding.features
    ]


def _category(feature: CategoryFeature, by_code: list[Weight]) -> CategoryColumn:
    return CategoryColumn(
        name=feature.name,
        type="category",
        baseline=feature.levels[0] if feature.levels else None,
        pooled=dict.fromkeys(feature.pooled, by_code[len(feature.levels)]),
        missing_weight=by_code[feature.missing_code],
        unseen_weight=by_code[feature.unseen_code],
    )
