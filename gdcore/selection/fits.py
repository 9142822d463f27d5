"""From options and encoded rows to a training that is ready for its first or next step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gdcore.errors import TrainingError, listed, quoted, suggestion
from gdcore.kernels.types import Floats
from gdcore.matrix.design import Design
from gdcore.matrix.moments import measure
from gdcore.objective.metrics import HeldOutRows
from gdcore.options import Options, StartingWeights
from gdcore.solvers.initial_state import continued_state, first_state
from gdcore.solvers.state import State
from gdcore.solvers.training import Training, solver_for
from gdcore.terms.encoder import Encoder
from gdcore.terms.source import Source
from gdcore.terms.targets import class_weights


class Split(NamedTuple):
    encoder: Encoder
    training: Design
    held_out: Design | None


class Prepared(NamedTuple):
    training: Training
    held_out: HeldOutRows | None


@dataclass
class Fitter:
    """What all the fits of one selection share."""

    source: Source
    parent: State | None = None
    first_weights: StartingWeights | None = None  # by name
    chosen_l2: float | None = None

    def prepare(
        self,
        options: Options,
        split: Split,
        state: State | None = None,
        start: Floats | None = None,
        tolerance: float | None = None,
        watched: bool = True,
        distribute: Callable[[Design], Design] | None = None,
    ) -> Prepared:
        """Unless `watched`, epochs are judged on the held-out rows only where `patience` needs it."""
        (encoder, design, held), classes = split, self.source.target.classes
        if classes and options.class_weight:
            factors = class_weights(options, classes, design.whole.targets, design.row_weights)
            options = options.but(class_weight=factors)
            design = design.weighted_by_class(list(factors.values()))
            held = held and held.weighted_by_class(list(factors.values()))
        if distribute and options.implied_method in ("auto", "batch", "exact"):
            design = distribute(design)
        moments = measure(design)
        if state:
            objective = state.objective(design, moments)
        elif self.parent:
            state, objective = continued_state(design, moments, options, self.parent)
        else:
            if start is None and self.first_weights:
                start = as_table(self.first_weights, encoder.without_baselines, design.outputs)
            state, objective = first_state(design, moments, options, start, self.chosen_l2)
        held_out = HeldOutRows(held, state.means) if held else None
        solver = solver_for(objective, state, tolerance)
        return Prepared(Training(solver, held_out if watched or options.patience else None), held_out)


def by_name(given: StartingWeights, encoder: Encoder, outputs: int) -> StartingWeights:
    """Checked against the model's weights."""
    names, weights = encoder.weight_names, given.weights
    if isinstance(weights, list):
        if len(weights) != len(names):
            message = f"init lists {len(weights):,} weights, and the model has {len(names):,}: {listed(names)}."
            raise TrainingError("invalid_option", message)
        weights = dict(zip(names, weights, strict=True))
    for name in sorted(weights.keys() - set(names)):
        message = f"init names no weight of the model with {quoted(name)}.{suggestion(name, names)}"
        raise TrainingError("invalid_option", f"{message} Its weights are {listed(names)}.")
    for name, value in (*weights.items(), ("bias", given.bias)):
        if value != 0 and np.shape(value) != (outputs,) * (outputs > 1):
            wanted = f"a list of {outputs} numbers, one for each class" if outputs > 1 else "one number"
            raise TrainingError("invalid_option", f"In init, {quoted(name)} should be {wanted}.")
    return given.model_copy(update={"weights": weights})


def as_table(given: StartingWeights, encoder: Encoder, outputs: int) -> Floats:
    """A fold may lack some of the weights."""
    assert isinstance(given.weights, dict)
    table = np.zeros((outputs, encoder.layout.width))
    table[:, encoder.layout.bias] = given.bias
    for name, slot in zip(encoder.weight_names, encoder.weight_slots.tolist(), strict=True):
        table[:, slot] = given.weights.get(name, 0.0)
    return table
