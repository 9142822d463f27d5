"""What a family is. The families themselves are in `families.py`."""

import math
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from gdcore.kernels.losses import RowLoss, compile_for_descent, compile_for_passes
from gdcore.kernels.types import CompiledLoss, Floats
from gdcore.objective.links import IDENTITY, Link

FAMILIES: dict[str, Family] = {}


class Family:
    """A subclass with a `name` and a `loss` can be trained. All else has a default."""

    name: ClassVar[str]
    link: ClassVar[Link] = IDENTITY
    targets: ClassVar[tuple[float, float, str]] = (-np.inf, np.inf, "numbers")  # the valid range, and its description

    newton = False  # the curvature that `loss` gives is the true one
    quadratic = False  # and is the same everywhere
    kinked = False
    convex = True
    separable = False  # the optimum can lie at infinity
    counts = False  # whose variance should equal their mean, and often exceeds it
    several_classes = False  # by softmax
    bounded_slope = False  # a number's loss that is no steeper far from the target than near it
    starts_at_mean = False  # no one learning rate suits both a zero bias and the optimum

    option: str | None = None  # that holds the constant of its loss
    default_constant: float | None = None
    fits_constant = False  # unless it is given

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls()

    @staticmethod
    def loss(z: float, y: float, constant: float, smoothing: float, /) -> RowLoss:
        """A `formula` for numba. Where the true curvature can vanish or turn negative, a positive one stands in."""
        raise NotImplementedError

    def steepest(self, _targets: Floats, _mean: float, _size: float, _constant: float, /) -> float:
        """The largest curvature that the loss will meet, or a rule of thumb. `size` is a typical residual."""
        return 1.0

    def first_constant(self, _target_variance: float, /) -> float:
        """Before any fit."""
        return 1.0

    def fitted_constant(self, _targets: Floats, _scores: Floats, _row_weights: Floats | None, /) -> float:
        raise NotImplementedError

    def variance(self, means: Floats, _constant: float, /) -> Floats:
        """Of a target with each mean, up to a factor."""
        return np.ones(means.shape)

    def blur(self, score_blur: float, value: float, _constant: float, /) -> float:
        """How far the rounding of the scores moves a mean loss of that value."""
        return 2 * score_blur * (math.sqrt(abs(value)) + score_blur)


class Likelihood(Family):
    """A family whose loss is half a deviance, which gives it standard errors."""

    has_dispersion = False  # which is estimated
    canonical = False  # its curvature does not depend on the target

    def minus_twice_log_likelihood(
        self, deviance: float, _targets: Floats, _weights: Floats, _repeats: bool, _constant: float, /
    ) -> float:
        """With `_repeats`, row weights are frequencies."""
        return deviance

    def statistics(self, _deviance: float, _null_deviance: float, _dispersion: float, /) -> dict[str, float | None]:
        """Its own figures for the summary."""
        return {}


class Loss(NamedTuple):
    family: Family
    constant: float = 0.0
    smoothing: float = 0.0  # the width over which a kink is rounded off
    scale: Link | None = None  # on which the target is trained, as in `log(y) ~`

    @property
    def link(self) -> Link:
        """From a score to a prediction in the target's own units."""
        return self.scale or self.family.link

    def in_own_units(self, values: Floats) -> Floats:
        return self.scale.inverse(values) if self.scale else values

    def deviations(self, scores: Floats) -> tuple[Floats, Floats]:
        """The mean of a number target at each score, and its standard deviation there up to a factor."""
        means = self.family.link.inverse(scores)
        return means, np.sqrt(self.family.variance(means, self.constant) + 1e-300)

    @lru_cache(maxsize=64)  # noqa: B019 (a loss is a small value)
    def compiled(self, for_descent: bool = False) -> CompiledLoss:
        """For this process only."""
        loss = self.family.loss
        slope, slopes = (one.address for one in compile_for_descent(loss)) if for_descent else (0, 0)
        return CompiledLoss(compile_for_passes(loss).address, slope, slopes, self.constant, self.smoothing)
