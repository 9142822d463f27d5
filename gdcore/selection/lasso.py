"""The path of `l1=auto`: from the penalty that leaves no weight, down until held-out rows stop gaining."""

import numpy as np

from gdcore.objective.penalty import Penalty
from gdcore.options import Label, Options
from gdcore.selection.cross_validation import Candidate, CrossValidation, Search
from gdcore.selection.fits import Fitter, Split, of_the_objective, plain_objective
from gdcore.selection.judges import InDesign
from gdcore.selection.rows import Rows
from gdcore.terms.source import Source

SHARES = 10 ** -np.arange(0, 4.01, 0.125)  # of the strongest


def lasso_path(search: Search | None, source: Source, options: Options, rows: Rows, split: Split) -> CrossValidation:
    search = search or Search([Candidate({"l1": float(f"{l1:.4g}")}) for l1 in _strongest(split, options) * SHARES])
    shared = of_the_objective(options) | ({} if options.l2 == "auto" else {"l2": options.l2})

    def options_of(penalty: dict[str, Label]) -> Options:
        return Options.model_validate(shared | penalty | {"epochs": 200})

    judge = InDesign(split, rows.splitter, options.folds)
    return CrossValidation(search, Fitter(source), judge, options_of, 1e-6, rise=1.1)


def _strongest(split: Split, options: Options) -> float:
    """At which the pull of the rows on no weight exceeds the penalty's."""
    objective = plain_objective(split.training, options, all_levels=True)
    units = Penalty(objective.design.layout, objective.scaling, l1=1, on_own_units=not options.standardize).l1
    pulls = abs(objective.at(objective.constant_model()).gradient).max(axis=0)
    return float((pulls[units > 0] / units[units > 0]).max(initial=1e-90))
