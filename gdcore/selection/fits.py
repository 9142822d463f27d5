"""From options and encoded rows to a training that is ready for its first or next step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gdcore.errors import TrainingError, listed, quoted, suggestion
from gdcore.kernels.types import Floats
from gdcore.matrix.design import Design
from gdcore.matrix.moments import measure
from gdcore.matrix.scaling import standardized, with_all_levels
from gdcore.objective.families import FAMILIES
from gdcore.objective.metrics import HeldOutRows
from gdcore.objective.objective import Objective
from gdcore.objective.penalty import Penalty
from gdcore.option_checks import with_defaults
from gdcore.options import Options, StartingWeights
from gdcore.selection.additive.choice import Choice
from gdcore.solvers.initial_state import continued_state, first_state
from gdcore.solvers.state import NewtonState, State
from gdcore.solvers.training import Training, solver_for
from gdcore.terms.encoder import Encoder
from gdcore.terms.source import Source
from gdcore.terms.targets import class_weights

CHOSEN_RIDGE_TOLERANCE = 1e-6  # for words: their last digits would take longer than all else


class Split(NamedTuple):
    encoder: Encoder
    training: Design
    held_out: Design | None
    choice: Choice | None = None  # that gave the encoder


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
        after: NewtonState | None = None,
        tolerance: float | None = None,
        watched: bool = True,
        distribute: Callable[[Design], Design] | None = None,
    ) -> Prepared:
        """Unless `watched`, epochs are judged on the held-out rows only where `patience` needs it.

        `after` is the end of a fit of the same rows under another penalty, from which this one goes on.
        """
        (encoder, design, held, choice), classes = split, self.source.target.classes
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
            given = self.first_weights
            start = as_table(given, encoder.without_baselines, design.outputs) if given else None
            if choice and choice.constant and (option := options.loss.family.option):
                options = options.but(**{option: choice.constant})
            if choice and start is None and options.implied_method == "auto" and options.init == "zeros":
                start = choice.start
            l2 = self.chosen_l2 or (choice.l2 if choice else None)
            state, objective = first_state(design, moments, options, start, l2)
        held_out = HeldOutRows(held, state.means) if held else None
        if any(term.needs_ridge for term in encoder.terms) and state.chose_l2:
            tolerance = max(tolerance or 0, CHOSEN_RIDGE_TOLERANCE)
        solver = solver_for(objective, state, tolerance, after)
        return Prepared(Training(solver, held_out if watched or options.patience else None), held_out)


def of_the_objective(options: Options) -> dict[str, Any]:
    """The options that the fits along a path of penalties share."""
    constants = (family.option for family in FAMILIES.values() if family.option)
    names = "family", "proportions", "standardize", "fit_bias", "class_weight", *constants
    return {name: getattr(options, name) for name in names}


def plain_objective(design: Design, options: Options, all_levels: bool = False) -> Objective:
    scaling, loss = (
        standardized(design.layout, moments := measure(design), options.fit_bias),
        with_defaults(options).loss,
    )
    scaling = with_all_levels(design.layout, scaling) if all_levels else scaling
    if loss.family.fits_constant and not loss.constant:
        loss = loss._replace(constant=loss.family.first_constant(moments.target_variance))
    return Objective(design, moments, scaling, loss, Penalty(design.layout, scaling, weight=design.total_weight))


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
