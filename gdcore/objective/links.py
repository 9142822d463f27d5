"""How a score becomes a prediction."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple


class Link(NamedTuple):
    name: Literal["identity", "log", "logit", "sign"]
    score_of_mean: Callable[[float], float]

    @property
    def classifies(self) -> bool:
        return self.name in ("logit", "sign")


IDENTITY = Link("identity", lambda mean: mean)
LOG = Link("log", lambda mean: math.log(mean or 1e-9))
LOGIT = Link("logit", lambda mean: math.log(max(mean, 1e-9) / max(1 - mean, 1e-9)))
SIGN = Link("sign", lambda _: 0.0)
