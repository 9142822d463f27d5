"""A model's weights as the API shows them."""

from typing import Any

from gdcore.kernels.types import Floats
from gdcore.model import by_slot
from gdcore.terms.encoder import Encoder


def weights_and_bias(encoder: Encoder, table: Floats) -> dict[str, Any]:
    *weights, bias = by_slot(table[:, [*encoder.weight_slots.tolist(), encoder.layout.bias]])
    return {"weights": dict(zip(encoder.weight_names, weights, strict=True)), "bias": bias}
