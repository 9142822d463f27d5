"""`held_out` against real refits on the public files."""

import sys
import warnings

import numpy as np
from sklearn import model_selection

import gdcore
from bench import report
from bench.quality import read
from tests.tables import PUBLIC_TARGETS

ONE_BY_ONE = 250  # rows, up to which every row is left out in turn


def refitted(frame, options):
    """The mean held-out loss, and its standard error over the folds."""
    folds = model_selection.KFold(len(frame) if len(frame) <= ONE_BY_ONE else 20, shuffle=True, random_state=0)
    losses = [
        gdcore.fit(frame.iloc[kept], **options).evaluate(frame.iloc[held])["loss"] for kept, held in folds.split(frame)
    ]
    return np.mean(losses), np.std(losses) / len(losses) ** 0.5


def compare(name, options):
    frame = read(name)
    fit = gdcore.fit(frame, **options)
    (real, noise), ours = refitted(frame, options | {"family": fit.options.family}), fit.held_out["metrics"]["loss"]
    holds = abs(ours - real) <= max(0.03 * real, noise) or max(ours, real) < 1e-20 * fit.held_out["baseline"]["loss"]
    figures = f"{fit.metrics['loss']:.5g}", f"{ours:.5g}", f"{real:.5g} ± {noise:.2g}"
    report.line(f"`{name}`", fit.held_out["method"], *figures, report.goal("3%, or the noise", holds))
    return holds


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    report.heading("File", "Method", "Training loss", "`held_out`", "Refitted", "Goal")
    sys.exit(not all([compare(name, options) for name, options in PUBLIC_TARGETS.items()]))  # noqa: C419
