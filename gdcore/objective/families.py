"""Each family, once. Its loss sees a score z and a target y, and gives the value, slope, curvature and error."""

import math

import numpy as np

from gdcore.kernels.compiler import formula
from gdcore.kernels.elementary import exp, expm1, log, log1p
from gdcore.kernels.losses import RowLoss
from gdcore.kernels.types import Floats
from gdcore.objective.family import FAMILIES as FAMILIES
from gdcore.objective.family import Family, Likelihood
from gdcore.objective.links import LOG, LOGIT, SIGN


@formula
def _wrong(z: float, y: float) -> float:
    return 1 - y if z > 0 else y


@formula
def _odds(margin: float) -> tuple[float, float, float]:
    """exp(−|margin|), σ(−margin) and σ′(margin). None overflows, and none is a difference near 1."""
    small = exp(-abs(margin))
    large = 1 / (1 + small)
    return small, small * large if margin > 0 else large, small * large * large


@formula
def _kink(r: float, smoothing: float) -> tuple[float, float, float]:
    """|r| as a hyperbola, its slope, and a curvature that does not vanish far from the kink."""
    size = math.sqrt(r * r + smoothing * smoothing) if smoothing > 0 else abs(r)
    inverse = 1 / size if size > 0 else 0.0
    return size, r / size if size > 0 else 0.0, smoothing * inverse * inverse


class Linear(Likelihood):
    name = "linear"
    newton = quadratic = has_dispersion = even_information = True

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, _smoothing: float) -> RowLoss:
        return (z - y) ** 2 / 2, z - y, 1.0, (z - y) ** 2

    def dispersion_terms(self, targets: Floats, scores: Floats) -> Floats:
        return (targets - scores) ** 2

    def minus_twice_log_likelihood(self, deviance: float, _targets: Floats, weights: Floats, repeats: bool) -> float:
        rows, of_precisions = (float(weights.sum()), 0.0) if repeats else (len(weights), float(np.log(weights).sum()))
        return rows * (math.log(2 * math.pi * deviance / rows) + 1) - of_precisions if deviance else math.nan

    def statistics(self, deviance: float, null_deviance: float, dispersion: float) -> dict[str, float | None]:
        r_squared = 1 - deviance / null_deviance if null_deviance else None
        return {"r_squared": r_squared, "residual_sd": math.sqrt(dispersion)}


class Logistic(Likelihood):
    name, link = "logistic", LOGIT
    newton = separable = several_classes = True

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, _smoothing: float) -> RowLoss:
        t = 2 * y - 1
        small, miss, spread = _odds(t * z)
        return (0.0 if t * z > 0 else -t * z) + log1p(small), -t * miss, spread, _wrong(z, y)

    def steepest(self, *_: object) -> float:
        return 0.25


class Sigmoid(Family):
    name, link = "sigmoid", LOGIT
    separable = True

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, _smoothing: float) -> RowLoss:
        t = 2 * y - 1
        _small, miss, spread = _odds(t * z)
        return miss * miss / 2, -t * miss * spread, spread * spread, _wrong(z, y)

    def steepest(self, *_: object) -> float:
        return 0.08


class Hinge(Family):
    name, link = "hinge", SIGN
    kinked = True

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, smoothing: float) -> RowLoss:
        t = 2 * y - 1
        size, sign, bend = _kink(1 - t * z, smoothing)
        return (size + (1 - t * z)) / 2, -t * (sign + 1) / 2, bend / 2, _wrong(z, y)


class Poisson(Likelihood):
    name, link, targets = "poisson", LOG, (0.0, "counts of 0 or more")
    newton = separable = counts = True

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, _smoothing: float) -> RowLoss:
        mean, excess = exp(z), z - log(y)
        # In terms of ln(mean / y), large counts do not cancel.
        return y * (expm1(excess) - excess) if y > 0 else mean, mean - y, mean, (mean - y) ** 2

    def steepest(self, targets: Floats, *_: float) -> float:
        return max(float(targets.max()), 1.0)

    def dispersion_terms(self, targets: Floats, scores: Floats) -> Floats:
        means = np.exp(scores)
        return np.asarray((targets - means) ** 2 / np.maximum(means, 1e-300))

    def minus_twice_log_likelihood(self, deviance: float, y: Floats, row_weights: Floats, _: bool) -> float:
        from scipy import special  # slow to import

        return deviance - 2 * float(row_weights @ (special.xlogy(y, y) - y - special.gammaln(y + 1)))


class Gamma(Likelihood):
    name, link, targets = "gamma", LOG, (1e-300, "values above 0")
    newton = has_dispersion = even_information = True
    starts_at_mean = True  # from a zero bias, the curvature is the target itself, and falls to 1

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, _smoothing: float) -> RowLoss:
        shortfall = log(y) - z
        relative = expm1(shortfall)
        return relative - shortfall, -relative, exp(shortfall), (exp(z) - y) ** 2

    def steepest(self, targets: Floats, mean: float, *_: float) -> float:
        return max(float(targets.max()) / mean, 2.0)

    def dispersion_terms(self, targets: Floats, scores: Floats) -> Floats:
        return (targets * np.exp(-scores) - 1) ** 2

    def minus_twice_log_likelihood(self, deviance: float, targets: Floats, row_weights: Floats, _: bool) -> float:
        rows = float(row_weights.sum())
        shape = rows / (deviance or math.nan)
        of_shape = shape * math.log(shape) - shape - math.lgamma(shape)
        return rows + 2 * float(row_weights @ np.log(targets)) - 2 * rows * of_shape

    def statistics(self, _deviance: float, _null_deviance: float, dispersion: float) -> dict[str, float | None]:
        return {"dispersion": dispersion}


class Huber(Family):
    name, option = "huber", "huber_delta"
    bounded_slope = True
    constant_in_deviations = 1.345  # which costs 5% of efficiency on normal errors

    @staticmethod
    @formula
    def loss(z: float, y: float, delta: float, _smoothing: float) -> RowLoss:
        r = z - y
        if abs(r) <= delta:
            return r * r / 2, r, 1.0, r * r
        return delta * (abs(r) - delta / 2), math.copysign(delta, r), delta / abs(r), r * r

    def steepest(self, _targets: Floats, _mean: float, size: float, delta: float) -> float:
        return min(1.0, 1000 * delta / size)  # under a tiny delta it is a kink, and steps of that length never arrive


class Quantile(Family):
    name, option, default_constant = "quantile", "quantile", 0.5
    kinked = bounded_slope = True

    @staticmethod
    @formula
    def loss(z: float, y: float, quantile: float, smoothing: float) -> RowLoss:
        size, sign, bend = _kink(z - y, smoothing)
        tilt = 1 - 2 * quantile
        return (size + tilt * (z - y)) / 2, (sign + tilt) / 2, bend / 2, (z - y) ** 2

    def steepest(self, _targets: Floats, _mean: float, size: float, _quantile: float) -> float:
        return 1 / size

    def blur(self, score_blur: float, _value: float, quantile: float) -> float:
        return 2 * quantile * (1 - quantile) * score_blur  # the mean size of the slope at the optimum
