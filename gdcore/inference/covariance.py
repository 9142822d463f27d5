"""The covariance of the weights: the inverse of the information, or a sandwich around it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from gdcore.kernels.types import Block, Floats, Scaling
from gdcore.matrix.blocks import with_targets
from gdcore.matrix.cholesky import cholesky
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Indices
from gdcore.objective.family import Likelihood, Loss
from gdcore.objective.objective import Objective, row_curvatures
from gdcore.solvers.curvature import IN_BASIS, Curvature
from gdcore.solvers.gram import Dense


@dataclass(frozen=True)
class Covariance:
    """Arrays are by output, slot and direction. The first of several classes is fixed."""

    dense: Dense
    root: Floats  # times its transpose, the inverse of the information
    unbounded: Floats  # the directions without a finite optimum
    redundancy: Floats

    @property
    def rank(self) -> int:
        return int(self.root.shape[-1] + self.unbounded.shape[-1])

    @classmethod
    def of(cls, objective: Objective, family: Likelihood, weights: Floats, is_limit: bool) -> Covariance:
        dense, outputs = Dense(objective, objective.design.layout.sparse_spans), len(weights)
        expected = objective if family.canonical else _with_expected_targets(objective, weights)
        curvature, redundancy = Curvature(expected, dense), np.zeros(weights.shape[1])
        fixed = len(dense.slots) * (outputs > 1)
        information = curvature.hessian(weights).matrices[0][fixed:, fixed:]
        vectors = np.eye(len(dense.slots))
        units = np.maximum(information.diagonal(), 1e-300) ** -0.5
        if is_limit or not _is_well_conditioned(information * units * units[:, None]):
            vectors, redundancy[dense.slots] = curvature.basis.vectors, curvature.basis.redundancy
            fixed = vectors.shape[1] * (outputs > 1)
            information = curvature.hessian(weights, 0.0, IN_BASIS).matrices[0][fixed:, fixed:]
            units = np.ones(len(information))
        sizes, directions = np.linalg.eigh(information * units * units[:, None])
        by_slot = np.zeros((*weights.shape, len(sizes)))
        by_slot[outputs > 1 :, dense.slots] = vectors @ (directions * units[:, None]).reshape(
            -1, vectors.shape[1], len(sizes)
        )
        kept = sizes > (1e-8 * sizes[-1] if is_limit else -np.inf)
        root = by_slot[:, :, kept] / np.sqrt(np.maximum(sizes[kept], 1e-300) * objective.design.total_weight)
        return cls(dense, root, by_slot[:, :, ~kept], redundancy)

    def standard_errors(self, objective: Objective, root: Floats) -> tuple[Floats, str | None]:
        bias, scaling = objective.design.layout.bias, objective.scaling

        def sizes(directions: Floats) -> Floats:
            directions = directions * scaling.scale[:, None]
            directions[:, bias] -= scaling.centre @ directions
            return np.asarray(np.linalg.norm(directions, axis=2))

        errors, collinear = sizes(root), self.redundancy > 1e-6
        collinear[bias] = collinear.any()
        unbounded = sizes(self.unbounded) > 1e-4 * sizes(self.root) * math.sqrt(objective.design.total_weight)
        errors[unbounded | collinear | ~objective.live] = np.nan
        errors[: len(errors) > 1] = np.nan
        reasons = ["Collinear columns have no weights of their own."] * bool(collinear.any())
        reasons += ["Weights that separate some rows have no finite optimum."] * bool(unbounded.any())
        return errors, " ".join(reasons) or None


def _with_expected_targets(objective: Objective, weights: Floats) -> Objective:
    """Its curvature is the expected information, which R uses."""
    design, means = objective.design, objective.family.link.inverse(objective.scores(weights)[:, 0])
    return replace(objective, design=Design(design.layout, with_targets(design.whole, means, design.row_weights)))


def _is_well_conditioned(matrix: Floats) -> bool:
    upper = cholesky(matrix)
    return upper is not None and bool(lapack.dpocon(upper, abs(matrix).sum(axis=0).max())[0] > 1e-6)


def _block_influences(
    block: Block, scaling: Scaling, weights: Floats, loss: Loss, dense: Dense, root: Floats
) -> Floats:
    slopes = row_curvatures(block, scaling, weights, loss, with_slopes=True)[len(weights) :]
    stretches = (
        sum((matrix * line[rows, None]) @ own for line, own in zip(slopes, root, strict=True))
        for rows, matrix in dense.expanded(block)
    )
    return np.vstack(list(stretches))


def sandwich_root(
    objective: Objective, weights: Floats, covariance: Covariance, groups: Indices | None, repeats: bool
) -> Floats:
    """HC1. A frequency repeats a row's influence, and a precision multiplies it."""
    design, dense, root = objective.design, covariance.dense, covariance.root
    rows = design.total_weight if repeats else design.rows
    factors = np.ones(design.rows) if design.row_weights is None else design.row_weights
    factors = np.sqrt(factors) if groups is None and repeats else factors
    clusters = None if groups is None else np.unique(groups, return_inverse=True)[1]
    sums, done = np.zeros((root.shape[-1] if clusters is None else clusters.max() + 1, root.shape[-1])), 0
    for influences in objective.map(_block_influences, weights, objective.loss, dense, root[:, dense.slots]):
        own = slice(done, done := done + len(influences))
        influences *= factors[own, None]
        if clusters is None:
            sums += influences.T @ influences
        else:
            np.add.at(sums, clusters[own], influences)
    meat = sums * rows if clusters is None else sums.T @ sums * (len(sums) / (len(sums) - 1) * (rows - 1))
    sizes, directions = np.linalg.eigh(meat / (rows - covariance.rank))
    return np.asarray(root @ (directions * np.sqrt(np.maximum(sizes, 0))))
