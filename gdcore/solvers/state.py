"""Training state as a value. Checkpoints and warm starts save and load it."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import PlainSerializer

from gdcore import limits
from gdcore.errors import Notice
from gdcore.kernels.types import Scaling
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Layout
from gdcore.matrix.moments import Moments
from gdcore.matrix.scaling import with_all_levels
from gdcore.objective.curves import Outcomes
from gdcore.objective.intervals import Errors
from gdcore.objective.metrics import Metrics
from gdcore.objective.objective import Objective, Point
from gdcore.objective.penalty import Penalty
from gdcore.objective.quadratic import Quadratic
from gdcore.options import Options
from gdcore.storage import Array, Integers, storable
from gdcore.terms.drift import Distribution

COSINE_EPOCHS = 500  # where `epochs` is `auto`

GivenOptions = Annotated[Options, PlainSerializer(Options.given)]
StopReason = Literal["converged", "tolerance", "epochs", "early_stopping", "time_limit"]
Outcome = Literal["converged", "separable", "stalled"]


@storable
@dataclass
class NewtonState:
    """The memory of the method `auto`."""

    point: Point
    anchor: Array  # the weights at which the curvature was measured
    step: Array  # the next one
    effort: int = 0
    smoothing: float = 0.0
    pairs: list[tuple[Array, Array]] = field(default_factory=list)  # steps, and the gradient's change over each
    decrement: float = np.inf  # how much the next step promises
    least_decrement: float = np.inf
    slow: bool = False
    steps: int = 0
    steps_since_anchor: int = 0
    idle: int = 0
    outcome: Outcome | None = None


@storable
@dataclass
class TextbookState:
    """The memory of textbook descent."""

    weights: Array  # in the middle of an epoch too
    memory: Array  # the optimizer's
    steps: int = 0
    position: int = 0  # rows done in this epoch
    window: list[float] = field(default_factory=list)  # the objective in the last few epochs
    window_mean: float = np.inf  # of the window before
    stalls: int = 0  # windows that were no lower than the one before
    cuts: int = 0  # the same, with those of the models that this one goes on from
    flat: int = 0  # windows in a row that hardly differed from the one before
    distance: float = 0.0  # how far the scores had to travel, which an automatic rate goes by


@storable
@dataclass
class EpochResult:
    epoch: int
    weights: Array
    value: float
    metrics: Metrics


@storable
@dataclass
class State:
    requested: GivenOptions
    options: GivenOptions  # as resolved
    centre: Array
    scale: Array
    means: Array  # these three describe each slot in the rows of the first model, through every warm start
    start: Array  # the first weights
    rows_seen: int  # with those of earlier models that this one goes on from
    row_weight: float  # the mean among those
    first_epoch: int = 0
    warm: bool = False
    incremental: bool = False  # a warm start at a small rate, after which every later one is too
    start_value: float = np.inf
    last: EpochResult | None = None
    best: EpochResult | None = None  # by validation loss
    first_rise: int | None = None  # the epoch at which the loss first rose
    seconds: float = 0.0
    notices: list[Notice] = field(default_factory=list)
    stop_reason: StopReason | None = None
    newton: NewtonState | None = None
    textbook: TextbookState | None = None
    all_levels: bool = False  # under a penalty no level is a baseline
    chose_l2: bool = False  # which then fades as warm starts add rows
    redundancy: Array | None = None  # at the end of a run: each slot's part in collinear directions
    separated: bool = False  # and ended on its way to infinity, for want of a penalty
    limit: Array | None = None  # where some weights were bounded: all of them, on their way to infinity
    bounds: Array | None = None  # and the ridge that holds each slot
    earlier: Quadratic | None = None  # the rows that a warm start weighs its own against
    learnt: Quadratic | None = None  # all rows so far, for the next one
    constant: Array | None = None  # the scores of a model of the bias alone
    errors: Errors | None = None  # on held-out rows, for intervals
    outcomes: Outcomes | None = None  # on held-out rows too
    distributions: list[Distribution] | None = None  # of the columns in training, for drift
    trained_on: Integers | None = None  # a bit for each row of the table, unless all were trained on

    @property
    def epoch(self) -> int:
        """The one in progress."""
        return self.last.epoch + 1 if self.last else self.first_epoch

    @property
    def end(self) -> int:
        """The epoch before which the run ends at the latest."""
        automatic = COSINE_EPOCHS if self.options.schedule == "cosine" else limits.AUTO_EPOCHS
        return self.first_epoch + (automatic if self.options.epochs == "auto" else self.options.epochs)

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.centre, self.scale)

    def objective(self, design: Design, moments: Moments) -> Objective:
        options, l2 = self.options, 0.0 if self.options.l2 == "auto" else self.options.l2
        weight = self.rows_seen * self.row_weight
        penalty = Penalty(design.layout, self.scaling, float(options.l1), l2, not options.standardize, weight)
        penalty = penalty.after(self.earlier, design.total_weight) if self.earlier else penalty
        return Objective(design, moments, self.scaling, options.loss, penalty)

    def train_all_levels(self, layout: Layout) -> None:
        """A penalty would otherwise draw levels towards whichever sorts first."""
        self.all_levels, self.scale = True, with_all_levels(layout, self.scaling).scale

    def add_ridge(self, l2: float, layout: Layout) -> None:
        self.options, self.chose_l2 = self.options.but(l2=l2), True
        self.train_all_levels(layout)
