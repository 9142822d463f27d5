"""What `l2=auto` learns from held-out rows: it goes from a strong ridge down, until they stop gaining."""

from dataclasses import replace

import numpy as np

from gdcore.errors import Notice
from gdcore.inference import leave_one_out
from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Indices
from gdcore.options import Label, Options
from gdcore.selection.cross_validation import Candidate, CrossValidation, Judge, Search
from gdcore.selection.fits import Fitter, Split, of_the_objective, plain_objective
from gdcore.selection.judges import ByFolds, InDesign, OneByOne
from gdcore.selection.rows import FOLDS, Rows
from gdcore.selection.splits import Splitter
from gdcore.solvers import ridge
from gdcore.solvers.curvature import JOINT_CLASSES
from gdcore.solvers.state import State
from gdcore.terms.encoder import Encoder
from gdcore.terms.source import Source

FEWEST_WEIGHTS = 30  # up to so many stay as R would give them
MANY_ROWS = 3_000  # from which one split finds the coarse path's ridge
GAIN = 0.05  # of the held-out loss, from which shrinking is worth the loss of standard errors
STRENGTHS = 10 ** np.arange(4, -3.5, -0.5)  # over the rows

COARSE_STRENGTHS = 10.0 ** np.arange(2, -4, -1)  # where each fit is dear


def may_gain(source: Source, weights: int) -> bool:
    """Each weight costs new rows about one row's share of the loss, and shrinking wins back no more than that."""
    rows, outputs = float(len(source.target.numbers)), source.outputs
    if weights * outputs <= FEWEST_WEIGHTS:
        return rows < 10 * weights and _may_be_wide(source, weights + 1)
    if source.groups is not None:
        rows = float(source.groups.max() + 1)
    if (row_weights := source.row_weights) is not None:
        rows = min(rows, float(row_weights.sum() ** 2 / (row_weights @ row_weights)))
    if source.classes and weights * outputs < GAIN / 2 * rows:
        rows *= min(1, 4 * (1 - np.bincount(source.target.numbers.astype(np.intp)).max() / len(source.target.numbers)))
    return bool(weights * outputs >= GAIN / 2 * rows)


def needs_ridge(encoder: Encoder) -> bool:
    """Words always do, and so do more weights beside smooth terms than their choice could weigh."""
    return bool(encoder.layout.priors) or any(term.needs_ridge for term in encoder.terms)


def _may_be_wide(source: Source, weights: int) -> bool:
    groups, _ = source.copies
    return weights >= (len(source.target.numbers) if groups is None else int(groups.max()) + 1)


def ridge_path(
    search: Search | None, source: Source, options: Options, rows: Rows, split: Split, is_needed: bool
) -> CrossValidation | None:
    """Unless a ridge `is_needed` anyway, the path ends in the plain fit. None where the rows are too few to judge."""
    objective = plain_objective(split.training, options)
    keys = ridge.row_keys(objective)
    if (different := len(np.unique(keys))) < 2 * FOLDS:
        return None
    is_coarse = needs_ridge(split.encoder) or (source.outputs > JOINT_CLASSES and different >= MANY_ROWS)
    if search is None:
        unit, is_needed = ridge.unit(objective) / different, is_needed or ridge.weight_count(objective) > different
        search = Search(
            [Candidate({"l2": float(f"{unit * one:.8g}")}) for one in (COARSE_STRENGTHS if is_coarse else STRENGTHS)]
        )
        search.candidates += [] if is_needed else [Candidate({"l2": "auto"})]
    shared = of_the_objective(options)

    def options_of(penalty: dict[str, Label]) -> Options:
        return Options.model_validate(shared | penalty | ({} if penalty["l2"] == "auto" else {"epochs": 200}))

    def splitter() -> Splitter:
        return replace(rows.splitter, seed=0, groups=_groups_by_content(rows.splitter.groups, keys))

    if is_coarse:
        in_design = InDesign(split, splitter(), 1 if different >= MANY_ROWS else None)
        return CrossValidation(search, Fitter(source), in_design, options_of, 1e-3, rise=1.005)
    judge: Judge = OneByOne(source, rows, split._replace(held_out=None))
    is_exact = leave_one_out.is_nearly_whole(leave_one_out.curvature_of(objective)) and not objective.family.kinked
    if source.split_by or not is_exact:
        judge = ByFolds(source, options, rows.numbers, splitter().folds(FOLDS))
    return CrossValidation(search, Fitter(source), judge, options_of, 1e-6, rise=1.1)


def _groups_by_content(groups: Indices | None, keys: Floats) -> Floats | Indices:
    """Numbered by what their rows hold, so that the folds do not depend on the order of the rows."""
    if groups is None:
        return keys.argsort().argsort()
    np.minimum.at(least := np.full(groups.max() + 1, np.inf), groups, keys)
    return least[groups]


def chosen_l2(search: Search) -> float | None:
    """None for the plain fit, which a ridge has to beat clearly. A path that ended early has risen on its way there."""
    losses, plain = search.losses(), search.candidates[-1]
    has_plain = plain.options["l2"] == "auto"
    if has_plain and plain.folds and np.isfinite(losses[-1]) and losses.min() >= (1 - GAIN) * losses[-1]:
        return None
    # Cut short while the loss still fell, a path has shown nothing against the plain fit.
    is_falling = search.was_cut_short and not np.isfinite(losses[losses.argmin() + 1 :]).any()
    return None if has_plain and is_falling else best_l2(search)


def best_l2(search: Search) -> float | None:
    """To a quarter of a step, by a parabola through the least loss and its neighbours."""
    strengths = [float(l2) for one in search.candidates if (l2 := one.options["l2"]) != "auto"]
    losses = search.losses()[: len(strengths)]
    best, offset = int(losses.argmin()), 0.0
    if not np.isfinite(losses[best]):
        return None
    if 0 < best < len(losses) - 1 and np.isfinite(near := losses[best - 1 : best + 2]).all():
        offset = round(2 * (near[0] - near[2]) / (near[0] - 2 * near[1] + near[2])) / 4
    return float(f"{strengths[best] * (strengths[1] / strengths[0]) ** offset:.8g}")


def notices(search: Search, state: State) -> list[Notice]:
    """Of a fit with the chosen ridge. Where that was needed in any case, the fit itself has said why."""
    found = []
    if not {"separable", "more_weights_than_rows"} & {notice.code for notice in state.notices}:
        message = (
            f"The weights were shrunk by a ridge of l2={state.options.l2:.3g}, which did best on held-out rows. "
            "For the plain fit and its standard errors, set l2=0."
        )
        found.append(Notice(code="shrunk", message=message))
    if search.was_cut_short:
        message = "The time limit ended the search for a ridge early, so the ridge may be too strong."
        found.append(Notice(code="search_incomplete", message=message))
    return found
