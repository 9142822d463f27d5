"""How a score becomes a prediction."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Indices

_SIGNS = np.array([1.0, -1.0])
_INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "proportion": lambda scores: 1 / (1 + np.exp(-scores)),
}


class Link(NamedTuple):
    name: Literal["identity", "log", "log1p", "proportion", "logit", "sign"]
    score_of_mean: Callable[[float], float]

    @property
    def classifies(self) -> bool:
        return self.name in ("logit", "sign")

    def inverse(self, scores: Floats) -> Floats:
        """The numbers that scores predict."""
        if self.name == "identity":
            return scores
        with np.errstate(over="ignore"):
            return np.asarray(_INVERSES[self.name](scores))

    def probabilities(self, scores: Floats) -> Floats | None:
        if self.name != "logit":
            return None
        if scores.shape[1] == 1:
            return np.asarray(np.exp(-np.logaddexp(0, scores * _SIGNS)))
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
        return probabilities

    def predictions(self, scores: Floats, threshold: float | None = None) -> Floats | Indices:
        """Numbers, or the positions of classes. `threshold` is the probability from which the second class is given."""
        if threshold is not None:
            return (np.asarray(self.probabilities(scores))[:, 1] >= threshold).astype(np.intp)
        if not self.classifies:
            return self.inverse(scores[:, 0])
        return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.intp)


def _log(mean: float) -> float:
    return math.log(mean or 1e-9)


def _logit(mean: float) -> float:
    return math.log(max(mean, 1e-9) / max(1 - mean, 1e-9))


IDENTITY = Link("identity", float)
LOG = Link("log", _log)
LOGIT = Link("logit", _logit)
LOG1P = Link("log1p", math.log1p)
PROPORTION = LOGIT._replace(name="proportion")
SIGN = Link("sign", lambda _: 0.0)
