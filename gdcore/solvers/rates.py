"""Learning rates: one that suits the data, and how a schedule changes it."""

import math
from dataclasses import replace

import numpy as np

from gdcore.kernels.passes import fill_scaled
from gdcore.kernels.types import Block, Floats, Scaling
from gdcore.matrix.blocks import entries
from gdcore.objective.families import Linear
from gdcore.objective.family import Loss
from gdcore.objective.objective import Objective, row_curvatures
from gdcore.options import Options
from gdcore.solvers.state import State

# These optimizers move each weight by about the rate, whatever its gradient.
_PACE = {"adagrad": 1.0, "rmsprop": 0.03, "adam": 0.2}
# A warm start takes up a schedule no later than where a tenth or so of the rate is left, or it would learn nothing.
_LATEST_START = {"inverse_time": 90, "exponential": 113}
MOST_INHERITED_CUTS = 3


def scheduled(state: State, epoch: int, cuts: int) -> float:
    """The share of the rate that `epoch` uses."""
    schedule, first = str(state.options.schedule), state.first_epoch
    epoch += (0 if state.incremental else min(first, _LATEST_START.get(schedule, 0))) - first
    match schedule:
        case "inverse_time":
            return 1 / (1 + epoch / 10)
        case "exponential":
            return 0.98**epoch
        case "cosine":
            return (1 + math.cos(math.pi * epoch / (state.end - first))) / 2
        case "plateau" | "settle":
            return 0.5**cuts
    return 1.0


def batch_rows(options: Options, rows: int) -> int:
    return rows if options.method == "batch" else min(options.batch_size or 1, rows)


def auto_rate(objective: Objective, options: Options, distance: float, share: float = 1.0, met: float = 0.0) -> float:
    """A rate that does not diverge, times `share`, rounded down to two digits. `met` is a curvature seen in a row."""
    rate = share * _safe_rate(objective, options, distance, _steepest(objective, distance, met))
    exponent = math.floor(math.log10(rate)) - 1
    return float(f"{math.floor(rate / 10.0**exponent)}e{exponent}")


def incremental_share(objective: Objective, options: Options, distance: float, influence: float, met: float) -> float:
    """Of the automatic rate, so that a new row moves the weights about as far as it would move the optimum.

    `influence` is such a row's share in the weight of all rows so far.
    """
    steepest = _steepest(objective, distance, met)
    curvature = steepest * max(1.0, float(objective.mean_squares.max()) * (not options.standardize))
    wanted = batch_rows(options, objective.design.rows) * influence / curvature
    return min(0.5, wanted / _safe_rate(objective, options.but(optimizer="plain", momentum=None), distance, steepest))


def _safe_rate(objective: Objective, options: Options, distance: float, steepest: float) -> float:
    rows, spread = objective.design.rows, max(float(objective.mean_squares.sum()), 1e-200)
    batch = batch_rows(options, rows)
    # Sampling noise keeps the loss above its optimum by about half this share. More rows need less haste.
    noise = min(0.25, 20 / math.sqrt(rows))
    if options.optimizer in _PACE:
        calm = 1.0 if batch == rows or options.optimizer == "adagrad" else min(1.0, noise * math.sqrt(batch))
        return _PACE[options.optimizer] * calm * distance / math.sqrt(spread * objective.live.sum() + 1e-200)
    rate = 1 / (steepest * _widest(objective, rows % batch or batch) + objective.penalty.steepest + 1e-200)
    if options.optimizer == "adadelta":
        return max(rate, distance / math.sqrt(spread) * (1.0 if batch > 1 else noise))
    if batch == rows:
        return rate
    return min(rate, noise * batch / (steepest * spread)) * (1 - (options.momentum or 0))


def distance_to_go(objective: Objective, start: Floats, warm: bool = False) -> float:
    """How far the scores have to travel. A warm start has no time to undo steps that an outlier made too long."""
    if objective.family.link.name != "identity":
        return 1.0
    if warm:
        return max(objective.median_residual(start), 1e-12 * _target_size(objective))
    errors = objective.at(start, with_gradient=False).errors
    return math.sqrt(errors / objective.design.total_weight) or _target_size(objective)


def _target_size(objective: Objective) -> float:
    if objective.family.link.name != "identity":
        return 1.0
    return math.hypot(objective.moments.target_mean, math.sqrt(objective.moments.target_variance)) or 1.0


def _steepest(objective: Objective, distance: float, met: float) -> float:
    """The largest curvature that a row's loss will meet."""
    design, mean = objective.design, objective.moments.target_mean
    if design.outputs > 1:
        return 0.5
    return max(objective.family.steepest(design.whole.targets, mean, distance, objective.loss.constant), met)


def steepest_row(objective: Objective, weights: Floats) -> float:
    """Under a log link the curvature has no bound, and a row far from the training data can meet any."""
    if objective.family.link.name != "log":
        return 0.0
    curvatures = objective.map(row_curvatures, weights, objective.loss)
    return min(max(float(block.max()) for block in curvatures), 1e100)


def _widest(objective: Objective, batch: int) -> float:
    """The largest eigenvalue of a batch's XᵀX / n: between that of all rows and the longest row's square."""
    design = objective.design
    if batch == design.rows:
        return _largest_eigenvalue(objective)
    longest = max(design.map(_longest_row, objective.scaling, design.layout.is_number))
    longest = longest * design.rows / design.total_weight
    if batch == 1:
        return longest
    return longest / batch + (1 - 1 / batch) * _largest_eigenvalue(replace(objective, design=design.sample(20_000)))


def _longest_row(block: Block, scaling: Scaling, is_number: np.typing.NDArray[np.bool_]) -> float:
    scaled = np.empty((len(block.numbers), block.numbers.shape[1] + 1))
    fill_scaled(block, scaling, np.ones(len(scaled)), scaled)
    (rows, slots, values), in_sparse = entries(block), slice(scaled.shape[1], None)
    units, centre = np.where(is_number, scaling.scale, 1), scaling.centre * scaling.scale
    values = values * units[slots]
    squares = np.einsum("ij,ij->i", scaled, scaled) + centre[in_sparse] @ centre[in_sparse]
    squares += np.bincount(rows, values * (values - 2 * centre[slots]), len(squares))
    return float((squares * block.row_weights if len(block.row_weights) else squares).max())


def _largest_eigenvalue(objective: Objective) -> float:
    """By power iteration. The gradient of the linear loss changes by XᵀX / n times a change of the weights."""
    linear = replace(objective, loss=Loss(Linear()))
    origin = linear.at(objective.zeros()[:1]).gradient
    length = 1e3 * _target_size(objective) * (1 + abs(objective.moments.target_mean))
    image, value = objective.design.layout.random_weights(np.random.RandomState(0)) * objective.live, 0.0
    for _ in range(12):
        if not (norm := float(np.linalg.norm(image))):
            break
        image = (linear.at(image * (length / norm)).gradient - origin) / length
        value = float(np.linalg.norm(image))
    return value
