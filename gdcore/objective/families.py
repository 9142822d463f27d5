"""Each family, once. Its loss sees a score z and a target y, and gives the value, slope, curvature and error."""

import math

import numpy as np

from gdcore.kernels.compiler import formula
from gdcore.kernels.elementary import exp, expm1, log, log1p
from gdcore.kernels.losses import RowLoss
from gdcore.kernels.types import Floats
from gdcore.objective.family import FAMILIES as FAMILIES
from gdcore.objective.family import Family, Likelihood
from gdcore.objective.links import LOG, LOGIT, PROPORTION, SIGN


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
    newton = quadratic = has_dispersion = canonical = True

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, _smoothing: float) -> RowLoss:
        return (z - y) ** 2 / 2, z - y, 1.0, (z - y) ** 2

    def minus_twice_log_likelihood(
        self, deviance: float, _targets: Floats, weights: Floats, repeats: bool, _: float
    ) -> float:
        rows, of_precisions = (float(weights.sum()), 0.0) if repeats else (len(weights), float(np.log(weights).sum()))
        return rows * (math.log(2 * math.pi * deviance / rows) + 1) - of_precisions if deviance else math.nan

    def statistics(self, deviance: float, null_deviance: float, dispersion: float) -> dict[str, float | None]:
        r_squared = 1 - deviance / null_deviance if null_deviance else None
        return {"r_squared": r_squared, "residual_sd": math.sqrt(dispersion)}


class Logistic(Likelihood):
    name, link = "logistic", LOGIT
    newton = separable = several_classes = canonical = True

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, _smoothing: float) -> RowLoss:
        t = 2 * y - 1
        small, miss, spread = _odds(t * z)
        return (0.0 if t * z > 0 else -t * z) + log1p(small), -t * miss, spread, _wrong(z, y)

    def steepest(self, *_: object) -> float:
        return 0.25


class Proportions(Logistic):
    """The same family for a share of trials, whose number is the row's weight."""

    link, targets = PROPORTION, (0.0, 1.0, "proportions from 0 to 1")
    several_classes = False

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, _smoothing: float) -> RowLoss:
        small, rest, spread = _odds(z)
        least = (y * log(y) if y > 0 else 0.0) + ((1 - y) * log(1 - y) if y < 1 else 0.0)
        error = (1 - y) - rest if z > 0 else small * rest - y
        return ((1 - y) * z if z > 0 else -y * z) + log1p(small) + least, error, spread, error * error

    def variance(self, means: Floats, _constant: float) -> Floats:
        return means * (1 - means)

    def minus_twice_log_likelihood(self, deviance: float, y: Floats, trials: Floats, *_: object) -> float:
        from scipy import special  # slow to import

        hits, misses = y * trials, (1 - y) * trials
        ways = special.gammaln(trials + 1) - special.gammaln(hits + 1) - special.gammaln(misses + 1)
        return deviance - 2 * float((ways + special.xlogy(hits, y) + special.xlogy(misses, 1 - y)).sum())


PROPORTIONS = Proportions()


class Sigmoid(Family):
    name, link = "sigmoid", LOGIT
    separable, convex = True, False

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
    name, link, targets = "poisson", LOG, (0.0, np.inf, "counts of 0 or more")
    newton = separable = counts = canonical = True

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, _smoothing: float) -> RowLoss:
        mean, excess = exp(z), z - log(y)
        # In terms of ln(mean / y), large counts do not cancel.
        return y * (expm1(excess) - excess) if y > 0 else mean, mean - y, mean, (mean - y) ** 2

    def steepest(self, targets: Floats, *_: float) -> float:
        return max(float(targets.max()), 1.0)

    def variance(self, means: Floats, _constant: float) -> Floats:
        return means

    def minus_twice_log_likelihood(self, deviance: float, y: Floats, row_weights: Floats, *_: object) -> float:
        from scipy import special  # slow to import

        return deviance - 2 * float(row_weights @ (special.xlogy(y, y) - y - special.gammaln(y + 1)))


class NegativeBinomial(Likelihood):
    name, link, targets, option = "negative_binomial", LOG, Poisson.targets, "theta"
    newton = separable = fits_constant = starts_at_mean = True

    @staticmethod
    @formula
    def loss(z: float, y: float, theta: float, _smoothing: float) -> RowLoss:
        mean = exp(z)
        value = (y + theta) * log1p((mean - y) / (y + theta)) + (y * (log(y) - z) if y > 0 else 0.0)
        share = theta / (mean + theta)
        return value, share * (mean - y), share * mean * (y + theta) / (mean + theta), (mean - y) ** 2

    def steepest(self, targets: Floats, _mean: float, _size: float, theta: float) -> float:
        return max(min(float(targets.max()), (float(targets.max()) + theta) / 4), 1.0)

    def variance(self, means: Floats, theta: float) -> Floats:
        return means + means**2 / theta

    def fitted_constant(self, targets: Floats, scores: Floats, row_weights: Floats | None) -> float:
        """Of the highest likelihood. Counts that vary no more than Poisson's get a ceiling."""
        from scipy import optimize, special  # slow to import

        means, (counts, places) = np.exp(scores), np.unique(targets, return_inverse=True)
        shares = np.bincount(places, row_weights)

        def slope(log_theta: float) -> float:
            theta = math.exp(log_theta)
            of_counts = np.average(special.digamma(counts + theta) - special.digamma(theta), weights=shares)
            of_means = (means - targets) / (means + theta) - np.log1p(means / theta)
            return float(of_counts + np.average(of_means, weights=row_weights))

        least, most = math.log(1e-8), math.log(1e4 * max(float(counts[-1]), 1))
        return math.exp(
            most if slope(most) >= 0 else least if slope(least) <= 0 else optimize.brentq(slope, least, most)
        )

    def minus_twice_log_likelihood(
        self, deviance: float, y: Floats, row_weights: Floats, _: bool, theta: float
    ) -> float:
        from scipy import special

        ways = special.gammaln(y + theta) - special.gammaln(theta) - special.gammaln(y + 1)
        return deviance - 2 * float(
            row_weights @ (ways + special.xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta))
        )


class Tweedie(Likelihood):
    name, link, targets = "tweedie", LOG, (0.0, np.inf, "amounts of 0 or more")
    option, default_constant = "tweedie_power", 1.5
    newton = separable = has_dispersion = starts_at_mean = True

    @staticmethod
    @formula
    def loss(z: float, y: float, power: float, _smoothing: float) -> RowLoss:
        up, down = 2 - power, power - 1
        rising, falling = exp(up * z), y * exp(-down * z) if y > 0 else 0.0
        excess = z - log(y)
        # In terms of ln(mean / y), large amounts do not cancel.
        value = exp(up * log(y)) * (expm1(up * excess) / up + expm1(-down * excess) / down) if y > 0 else rising / up
        return value, rising - falling, up * rising + down * falling, (exp(z) - y) ** 2

    def steepest(self, targets: Floats, mean: float, _size: float, power: float) -> float:
        return float(max(float(targets.max()) / mean, 2.0) * mean ** (2 - power))

    def variance(self, means: Floats, power: float) -> Floats:
        return np.asarray(means**power)

    def minus_twice_log_likelihood(self, *_: object) -> float:
        return math.nan  # it has no closed form

    def statistics(self, _deviance: float, _null_deviance: float, dispersion: float) -> dict[str, float | None]:
        return {"dispersion": dispersion}


class Gamma(Likelihood):
    name, link, targets = "gamma", LOG, (1e-300, np.inf, "values above 0")
    newton = has_dispersion = True
    starts_at_mean = True  # from a zero bias, the curvature is the target itself, and falls to 1

    @staticmethod
    @formula
    def loss(z: float, y: float, _constant: float, _smoothing: float) -> RowLoss:
        shortfall = log(y) - z
        relative = expm1(shortfall)
        return relative - shortfall, -relative, exp(shortfall), (exp(z) - y) ** 2

    def steepest(self, targets: Floats, mean: float, *_: float) -> float:
        return max(float(targets.max()) / mean, 2.0)

    def variance(self, means: Floats, _constant: float) -> Floats:
        return means**2

    def minus_twice_log_likelihood(self, deviance: float, targets: Floats, row_weights: Floats, *_: object) -> float:
        rows = float(row_weights.sum())
        shape = rows / (deviance or math.nan)
        of_shape = shape * math.log(shape) - shape - math.lgamma(shape)
        return rows + 2 * float(row_weights @ np.log(targets)) - 2 * rows * of_shape

    def statistics(self, _deviance: float, _null_deviance: float, dispersion: float) -> dict[str, float | None]:
        return {"dispersion": dispersion}


class Huber(Family):
    name, option = "huber", "huber_delta"
    bounded_slope = fits_constant = True
    DEVIATIONS = 1.345  # of the noise, which costs 5% of efficiency on normal errors

    @staticmethod
    @formula
    def loss(z: float, y: float, delta: float, _smoothing: float) -> RowLoss:
        r = z - y
        if abs(r) <= delta:
            return r * r / 2, r, 1.0, r * r
        return delta * (abs(r) - delta / 2), math.copysign(delta, r), delta / abs(r), r * r

    def steepest(self, _targets: Floats, _mean: float, size: float, delta: float) -> float:
        return min(1.0, 1000 * delta / size)  # under a tiny delta it is a kink, and steps of that length never arrive

    def first_constant(self, target_variance: float) -> float:
        return math.sqrt(target_variance)

    def fitted_constant(self, targets: Floats, scores: Floats, row_weights: Floats | None) -> float:
        middle = float(np.quantile(abs(targets - scores), 0.5, weights=row_weights, method="inverted_cdf"))
        return max(self.DEVIATIONS * middle / 0.6745, 1e-7 * float(targets.std()))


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
