"""A model's weights as the API shows them."""

from collections.abc import Callable
from typing import Any

from gdcore.errors import Notice
from gdcore.kernels.types import Floats
from gdcore.model import LinearModel, by_slot
from gdcore.terms.category import Category
from gdcore.terms.encoder import Encoder
from gdserve import limits
from gdserve.json_output import Long

LEFT_OUT = Notice(
    code="weights_left_out",
    message=f"A list leaves out the weights, columns and terms of a model of over {limits.LISTED_WEIGHTS:,} weights. "
    "GET it by its id.",
)


def is_wide(model: LinearModel) -> bool:
    encoder = model.encoder
    pooled = sum(len(one.pooled) for one in encoder.inputs.values() if isinstance(one, Category))
    return (len(encoder.weight_slots) + pooled) * len(model.table) > limits.LISTED_WEIGHTS


def weights_of(encoder: Encoder, table: Floats, some: slice = slice(None)) -> dict[str, Any]:
    return dict(zip(encoder.weight_names[some], by_slot(table[:, encoder.weight_slots[some]]), strict=True))


def long_weights(encoder: Encoder, table: Floats, shown: Callable[[Any], Any] | None = None) -> Long:
    def items(some: slice) -> dict[str, Any]:
        weights = weights_of(encoder, table, some)
        return {name: shown(weight) for name, weight in weights.items()} if shown else weights

    return Long(items, len(encoder.weight_slots), len(table))


def bias_of(encoder: Encoder, table: Floats) -> Any:
    return by_slot(table[:, [encoder.layout.bias]])[0]
