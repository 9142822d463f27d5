"""Compiles the kernels ahead of their first use, or loads them from the disk cache."""

from typing import Any

from gdcore.fit import fit
from gdcore.objective.families import FAMILIES, PROPORTIONS
from gdcore.objective.family import Loss

DEFAULT_FAMILIES = ("auto", "linear", "logistic")

_X = [[float(row % 5), float(row % 3)] for row in range(30)]
_Y = [float(row % 4) for row in range(30)]


def _fit(**options: Any) -> None:
    fit(_X, _Y, family="linear", categorical=[1], **options).predict(_X)


def for_default_fits() -> None:
    _fit()
    fit(_X * 4, _Y * 4, family="linear", categorical=[1]).notices  # noqa: B018 (enough rows to look for a pattern)
    Loss(FAMILIES["logistic"]).compiled()


def for_all_fits() -> None:
    for family in (*FAMILIES.values(), PROPORTIONS):
        Loss(family).compiled(for_descent=True)
    for method in ("stochastic", "batch", "minibatch"):
        _fit(method=method, epochs=1)
    _fit(order="sample", epochs=1)
    _fit(l1=0.1)
    _fit(formula="auto")
