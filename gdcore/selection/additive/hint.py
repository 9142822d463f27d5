"""A cheap test of whether a linear model would gain from `formula=auto`."""

import itertools

import numpy as np

from gdcore.errors import Notice, listed
from gdcore.kernels.types import Floats
from gdcore.objective.family import Loss
from gdcore.selection.additive.backfitting import Sample, residuals_at
from gdcore.selection.additive.candidates import is_column, variables_of
from gdcore.selection.additive.screening import Screen
from gdcore.terms import Term
from gdcore.terms.variables import Variables

MOST_VARIABLES, MOST_IN_PAIRS = 100, 16
CLEAR_GAIN = 0.05  # of the loss
DEVIATIONS = 4  # of a χ², by which it must exceed chance


def hint_notices(terms: list[Term], sample: Sample, loss: Loss, scores: Floats) -> list[Notice]:
    """It adds up what the residuals show along each variable, and in the cells of the best pair beyond that."""
    own, variables = {term.name: term for term in terms}, Variables(sample.columns, None, {}, terms)
    nodes = list(variables_of(terms[:MOST_VARIABLES], sample.columns))
    if not nodes:
        return []
    chosen = (own[node.columns[0]] if is_column(node) else variables.variable(node) for node in nodes)
    values, residuals = (
        [one.values(sample.columns) for one in chosen],
        residuals_at(sample, loss, scores).without_outliers(),
    )
    screen = Screen(values, bins=int(np.clip(len(scores) ** 0.5 / 4, 6, 32)))

    def excess(pairs: list[tuple[int, int]]) -> Floats:
        found, by_chance = screen.statistics(pairs, residuals, prior_rows=5)
        return np.where(found > by_chance + DEVIATIONS * np.sqrt(2 * by_chance + 2), found - by_chance, 0)

    alone = excess([(at, -1) for at in range(len(nodes))])
    pairs = list(itertools.combinations(np.argsort(-alone, kind="stable")[:MOST_IN_PAIRS].tolist(), 2))
    beyond = excess(pairs) - [alone[list(pair)].sum() for pair in pairs]
    if (alone.sum() + beyond.max(initial=0)) * residuals.dispersion <= CLEAR_GAIN * 2 * residuals.loss:
        return []
    in_pair = pairs[int(beyond.argmax())] if beyond.max(initial=0) > alone.max() else ()
    leaders = dict.fromkeys([*in_pair, *np.argsort(-alone, kind="stable")[: min(3, np.count_nonzero(alone))].tolist()])
    message = (
        f"The errors follow a pattern in {listed([nodes[at].written() for at in leaders])} that straight lines miss. "
        "formula=auto fits curves and pairs, and should predict clearly better."
    )
    return [Notice(code="nonlinear_pattern", message=message)]
