"""The objective's curvature, measured with no more effort than the data asks for."""

import itertools
from functools import cached_property
from typing import Any

import numpy as np

from gdcore import limits
from gdcore.kernels.passes import sum_entries, sum_moments
from gdcore.kernels.types import Block, Floats, Scaling
from gdcore.matrix.blocks import with_targets
from gdcore.matrix.cholesky import Factor, cholesky
from gdcore.matrix.design import ROW_OVERHEAD, Design
from gdcore.objective.family import Loss
from gdcore.objective.objective import Objective, own_curvatures, row_curvatures, row_weighted
from gdcore.objective.quadratic import Hessian
from gdcore.solvers.bands import Banded, measure_bands
from gdcore.solvers.gram import Basis, Dense, basis_by_gram, basis_by_svd, block_gram
from gdcore.solvers.preconditioner import Preconditioner

DIAGONAL, FROM_SAMPLE, FROM_ALL_ROWS, IN_BASIS = range(-1, 3)

DENSE_LEVELS = 512  # beyond so many levels, the larger categories get only a diagonal
JOINT_CLASSES = 20  # beyond so many classes, each gets a matrix of its own
FEW_CLASSES = 8  # beyond so many, their matrices are made together
DIAGONAL_PASSES = 5
BAND_ROWS = 50_000
SAMPLE_CELLS = 2**24
DEAR_SIDE = 200  # columns, from which a sample's matrix costs several passes
ROUGHLY_SINGULAR = 1e-5  # the reciprocal of a condition number that float32 cannot tell from 0
SVD_WORK = 2e10  # rows × slots², about a second


def _block_grams(
    block: Block,
    scaling: Scaling,
    weights: Floats,
    loss: Loss | None,
    dense: Dense,
    joint: bool,
    vectors: Floats | None,
    precision: type,
) -> Floats:
    """Softmax's curvature is a sum over pairs of classes, each weighted by the product of their chances."""
    lines = row_curvatures(block, scaling, weights, loss) if loss else np.ones((1, len(block.targets)))
    if len(lines) == 1:
        variants = iter(lines)
    elif joint:
        variants = (first * second for first, second in itertools.combinations(lines, 2))
    else:
        variants = (line * (1 - line) for line in lines)
    if vectors is None and (dense.spans or len(lines) <= FEW_CLASSES):
        grams = [dense.gram(block, np.sqrt(row_weighted(block, one)), precision) for one in variants]
        return np.array(grams) if len(grams) > 1 else grams[0][None]
    return dense.grams(block, row_weighted(block, np.array(list(variants))), vectors)


def _block_diagonal(block: Block, scaling: Scaling, weights: Floats, loss: Loss, numbers: bool) -> Floats:
    """Σ h·x and Σ h·x² by output and slot, with the sparse block unscaled."""
    lines, bias = own_curvatures(block, scaling, weights, loss), block.numbers.shape[1]
    sums = np.zeros((*weights.shape, 3))
    for line, own in zip(lines, sums, strict=True) if numbers else ():
        sum_moments(with_targets(block, block.targets, line), scaling.centre[:bias], *(found := np.zeros((3, bias))))
        own[:bias, 1] = found[1] * scaling.scale[:bias] ** 2
    sums[:, bias, 1] = lines.sum(axis=1)
    for line, own in zip(lines, sums, strict=True) if len(block.starts) else ():
        sum_entries(block, _read_only(line), own[bias + 1 :])
    return sums


def _read_only(values: Floats) -> Floats:
    """As row weights are, for which the kernel is compiled."""
    values.flags.writeable = False
    return values


def _affordable_dense(objective: Objective) -> Dense | None:
    """The dense block and the smallest other spans. With more numbers than rows, plain steps are cheaper."""
    design, layout = objective.design, objective.design.layout
    rows = max(design.rows, 200, len(objective.penalty.earlier.hessian.slots) * 2 if objective.penalty.earlier else 0)
    room = min(limits.DECOMPOSED_WEIGHTS, int(4096 / design.outputs**0.5), rows) - layout.bias - 1
    if room < 0:
        return None
    chosen, room_for_levels = [], DENSE_LEVELS
    # Coordinate descent would crawl along a curve, unless its bands are factored out.
    spans = [span for span in layout.sparse_spans if not (objective.penalty.has_l1 and span in layout.priors)]
    for span in sorted(spans, key=lambda span: layout.spans[span].size):
        levels = (layout.spans[span].size - 1) * (span in layout.levels or span in layout.priors)
        if (size := levels or layout.spans[span].size) <= room and levels <= room_for_levels:
            chosen.append(span)
            room, room_for_levels = room - size, room_for_levels - levels
    return Dense(objective, sorted(chosen))


class Curvature:
    def __init__(self, objective: Objective, dense: Dense | None = None) -> None:
        self.objective = objective
        self.dense = dense or _affordable_dense(objective)
        design = objective.design
        self.slots: Any = self.dense.slots if self.dense else np.empty(0, np.intp)
        self.side = len(self.slots)
        self.latest: Hessian | None = None
        self.all_dense = self.dense is not None and self.dense.spans == design.layout.sparse_spans
        self.joint = design.outputs <= JOINT_CLASSES and design.outputs * self.side <= limits.DECOMPOSED_WEIGHTS
        self.complete = self.all_dense and self.joint  # no term of the true matrix is left out
        self.constant = objective.family.quadratic

    @cached_property
    def sample(self) -> Objective | None:
        """The objective on far fewer rows, where those stand for all in the dense slots."""
        objective, design = self.objective, self.objective.design
        if not (self.dense and (size := self._sample_size)):
            return None
        sample = objective.on(design.kept("sample", size, lambda: design.sample(size)))
        slots = self.dense.slots[~design.layout.has_prior[self.dense.slots]]  # a prior holds what a sample misses
        ratios = sample.mean_squares[slots] / objective.mean_squares[slots]
        return sample if ((ratios > 1 / 2) & (ratios < 2)).all() else None

    @cached_property
    def _sample_size(self) -> int:
        design = self.objective.design
        if design.rows < 12_000 or not self.dense or self.objective.penalty.earlier:
            return 0
        wanted = max(30 * self.side * design.outputs, min(design.rows / 16, SAMPLE_CELLS / (1 + design.columns)))
        needed = self._rows_needed(self.dense)
        return int(max(needed, min(wanted, design.rows / 4))) if needed <= design.rows / 4 else 0

    @cached_property
    def few_rows(self) -> Design:
        return self.objective.design.sample(4 * self.side)

    @property
    def _may_be_rough(self) -> bool:
        """Whether float32 will do for a matrix from a sample. For the lasso it is itself the cheaper measurement."""
        objective = self.objective
        is_lasso = self.constant and self.all_dense and objective.penalty.has_l1 and not objective.penalty.earlier
        return (
            objective.design.layout.bias >= DEAR_SIDE
            and objective.design.outputs == 1
            and bool(self.sample or is_lasso)
        )

    @property
    def factor(self) -> Factor | None:
        """Of the latest measurement, where that is all of the curvature and exact steps are dear."""
        is_one = self.all_dense and self.objective.design.outputs == 1 and self.side >= DEAR_SIDE
        return self.latest.factor if self.latest and is_one else None

    def diagonal_suffices(self) -> bool:
        """Whether many columns are no more correlated, in a few rows, than chance makes them."""
        objective, design = self.objective, self.objective.design
        is_plain = design.outputs == 1 and objective.family.newton and not design.layout.sparse_spans
        if self.side < DEAR_SIDE or not is_plain or objective.penalty.has_l1 or not self._sample_size:
            return False
        assert self.dense
        rows, units = self.few_rows, objective.mean_squares[self.slots] ** -0.5
        gram = rows.sum(block_gram, self.dense) * (units / rows.total_weight) * units[:, None]
        # With four rows a column, chance spreads the eigenvalues from 1/4 to 9/4 (Marchenko and Pastur).
        unit = np.eye(self.side)
        return all(cholesky(margin) is not None for margin in (2.5 * unit - gram, gram - unit / 5))

    def _rows_needed(self, dense: Dense) -> float:
        design, moments = self.objective.design, self.objective.moments
        size: float = max(2_000, 7 * self.side * design.outputs)
        for span in design.layout.levels.keys() & set(dense.spans) - design.layout.priors.keys():
            size = max(size, 30 / max(moments.mean[design.layout.levels[span]].min(), 1e-12))
        if design.classes:
            size = max(size, 3 * self.side / max(self.objective.class_shares.min(), 1e-12))
        if (row_weights := design.row_weights) is not None:  # uneven weights count for fewer rows
            size *= design.rows * float(np.square(row_weights / design.total_weight).sum())
        return size

    @cached_property
    def basis(self) -> Basis:
        assert self.dense
        by_svd = self.objective.design.rows * self.side**2 <= SVD_WORK
        return (basis_by_svd if by_svd else basis_by_gram)(self.objective, self.dense)

    def cost(self, effort: int) -> float:
        """Of one measurement, roughly, in passes. Counted and never timed, so that every run decides alike."""
        design = self.objective.design
        rows = (effort <= FROM_SAMPLE and self._sample_size) or design.rows
        outputs, numbers = design.outputs, design.layout.bias if self.dense else 0
        matrices = max(1, outputs * (outputs - 1) // 2) if self.joint else outputs
        a_row = numbers**2 + 25 * (numbers + ROW_OVERHEAD) * (1 + design.columns - design.layout.bias)
        factoring = (outputs * self.side) ** 3 if self.joint else outputs * self.side**3
        a_pass = 25 * design.rows * (design.columns + ROW_OVERHEAD) * (1 + outputs) / 2
        diagonal = 0 if self.all_dense else DIAGONAL_PASSES * min(1, a_pass / 5e6)
        return float((matrices * rows * a_row + factoring) / max(a_pass, 5e6)) + diagonal

    def at(self, weights: Floats, smoothing: float, effort: int) -> tuple[Preconditioner, int]:
        """Spends more effort as long as the matrix comes out nearly singular, and says how much it took."""
        if effort == FROM_SAMPLE and not self.sample:
            if self._may_be_rough:
                return self._measure(weights, smoothing, effort), effort
            effort = FROM_ALL_ROWS
        most = FROM_ALL_ROWS if self.objective.penalty.has_l1 or self.objective.penalty.earlier else IN_BASIS
        measured = self._measure(weights, smoothing, effort)
        while effort < most and not measured.sound:
            measured = self._measure(weights, smoothing, effort := effort + 1)
        return measured, effort

    def _measure(self, weights: Floats, smoothing: float, effort: int) -> Preconditioner:
        objective, hessian = self.objective, self.hessian(weights, smoothing, effort)
        self.latest = hessian
        if earlier := objective.penalty.earlier:
            hessian = hessian.plus(earlier.hessian, objective.penalty.odds)
        vectors = self.basis.vectors if effort == IN_BASIS and self.side else None
        matrices = hessian.matrices
        if objective.penalty.has_l2 and self.side:
            penalty = objective.penalty.curvature(self.slots)
            penalty = penalty if vectors is None else vectors.T @ penalty @ vectors
            copies = matrices.shape[1] // len(penalty)
            matrices = matrices + (penalty if copies == 1 else np.kron(np.eye(copies), penalty))
        diagonal = None if self.all_dense else hessian.diagonal
        return Preconditioner(objective, self.dense, matrices, diagonal, vectors, self.bands(weights, smoothing))

    def bands(self, weights: Floats, smoothing: float) -> list[Banded]:
        """Of the curves and surfaces outside the dense slots."""
        inside = self.dense.spans if self.dense else ()
        spans = [
            span for span, bands in self.objective.penalty.bands.items() if bands.shape[1] > 1 and span not in inside
        ]
        return measure_bands(self.objective.smoothed(smoothing), self._band_rows, weights, spans) if spans else []

    @cached_property
    def _band_rows(self) -> Design:
        design = self.objective.design
        return design if design.rows < 4 * BAND_ROWS else design.sample(max(BAND_ROWS, design.rows // 20))

    def hessian(self, weights: Floats, smoothing: float = 0.0, effort: int = FROM_ALL_ROWS) -> Hessian:
        """Of the mean loss alone. With the most effort, its matrices are in the directions of `basis`."""
        objective, loss = self.objective, self.objective.loss._replace(smoothing=smoothing)
        if effort == IN_BASIS:  # which depends on the penalty
            return self._hessian(weights, loss, effort)
        arrays = self.slots, *objective.scaling, weights[:0] if self.constant else weights
        key = loss, effort, effort == FROM_SAMPLE and self._may_be_rough, *(array.tobytes() for array in arrays)
        return objective.design.kept("hessian", key, lambda: self._hessian(weights, loss, effort))

    def _hessian(self, weights: Floats, loss: Loss, effort: int) -> Hessian:
        diagonal = np.zeros(weights.shape) if self.all_dense else self._diagonal(weights, loss)
        if not self.side:
            return Hessian(self.slots, np.empty((1, 0, 0)), diagonal)
        if effort == FROM_SAMPLE and self._may_be_rough:
            # Twice as fast, and far less noisy than a sample, unless columns are nearly collinear.
            rough = Hessian(self.slots, self._grams(weights, loss, effort, np.float32), diagonal)
            if np.isfinite(rough.matrices).all() and rough.factor.condition > ROUGHLY_SINGULAR:
                return rough
        grams = self._grams(weights, loss, effort)
        return Hessian(self.slots, _joined(grams, len(weights)) if self.joint and len(weights) > 1 else grams, diagonal)

    def _diagonal(self, weights: Floats, loss: Loss) -> Floats:
        objective, design, layout = self.objective, self.objective.design, self.objective.design.layout
        sums = design.sum(_block_diagonal, *objective.for_kernels(weights), loss, not self.dense)
        diagonal, slots, sparse = sums[:, :, 1] / design.total_weight, layout.sparse_block, objective.sparse
        if sparse.is_scaled:
            firsts, total = sums[:, slots, 0] / design.total_weight, diagonal[:, layout.bias, None]
            diagonal[:, slots] += sparse.centre * (sparse.centre * total - 2 * firsts)
            diagonal[:, slots] *= sparse.units**2
        return diagonal

    def _grams(self, weights: Floats, loss: Loss, effort: int, precision: type = float) -> Floats:
        if effort == DIAGONAL:
            rows = self.few_rows
            lines = own_curvatures(rows.whole, *self.objective.for_kernels(weights), loss)
            return np.diag(self.objective.mean_squares[self.slots] * (lines.sum() / rows.total_weight))[None]
        design = self.sample.design if effort == FROM_SAMPLE and self.sample else self.objective.design
        vectors = self.basis.vectors if effort == IN_BASIS else None
        from_rows = vectors if effort == IN_BASIS and self.basis.delicate else None
        at = (*self.objective.for_kernels(weights), None if self.constant else loss)
        grams = design.sum(_block_grams, *at, self.dense, self.joint, from_rows, precision).astype(float, copy=False)
        grams /= design.total_weight
        return grams if vectors is from_rows or vectors is None else vectors.T @ grams @ vectors


def _joined(grams: Floats, classes: int) -> Floats:
    side = grams.shape[1]
    matrix = np.zeros((classes, side, classes, side))
    for gram, (first, second) in zip(grams, itertools.combinations(range(classes), 2), strict=True):
        matrix[first, :, second] = matrix[second, :, first] = -gram
    for own in range(classes):
        matrix[own, :, own] = -matrix[own].sum(axis=1)
    return matrix.reshape(1, classes * side, classes * side)
