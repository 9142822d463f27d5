"""The part of a design that is narrow enough to treat as a dense matrix: its Gram matrices and its SVD."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gdcore.kernels.passes import add_entry_products, fill_scaled
from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import cut, entries
from gdcore.matrix.layout import Indices
from gdcore.objective.objective import Objective

EPSILON = float(np.finfo(float).eps)


class Dense:
    """The dense block, the bias and the chosen spans of the sparse block. `slots` are those that are trained."""

    def __init__(self, objective: Objective, spans: Sequence[int]) -> None:
        layout = objective.design.layout
        self.scaling, self.spans, self._numbers = objective.scaling, list(spans), layout.bias + 1
        chosen = [slice(0, self._numbers), *(layout.slots[span] for span in spans)]
        every_slot = np.concatenate([np.arange(slots.start, slots.stop) for slots in chosen])
        self._size, self._trained = len(every_slot), np.flatnonzero(objective.live[every_slot])
        self.slots: Indices = every_slot[self._trained]
        if spans:
            self._positions = np.full(layout.width, -1, np.int32)
            self._positions[every_slot] = np.arange(self._size)
            # What is left to do to each column, since the dense ones are scaled as they are read.
            self._centre, self._scale = (part[every_slot] for part in objective.scaling)
            self._centre[: self._numbers], self._scale[: self._numbers] = 0, 1

    def gram(self, block: Block, factors: Floats, precision: type = float) -> Floats:
        """XᵀX of the rows times `factors`, without expanding the sparse block."""
        scaled: Floats = np.empty((len(factors), self._numbers), float if self.spans else precision)
        fill_scaled(block, self.scaling, factors, scaled)
        gram = scaled.T @ scaled
        if self.spans:
            half, bias = np.zeros((self._size, self._size)), self._numbers - 1
            add_entry_products(block, self._positions[self._numbers :], scaled, factors, half)
            half[: self._numbers, : self._numbers] = gram / 2
            if self._centre.any():
                half -= np.outer(self._centre, half[:, bias] + half[bias] - self._centre * half[bias, bias])
            gram = (half + half.T) * self._scale * self._scale[:, None]
        return gram if len(self._trained) == self._size else gram[self._trained][:, self._trained]

    def grams(self, block: Block, row_weights: Floats, vectors: Floats | None) -> Floats:
        """XᵀX under each line of weights, perhaps in other directions."""
        side = len(self.slots) if vectors is None else vectors.shape[1]
        grams, (firsts, seconds) = np.zeros((len(row_weights), side, side)), np.triu_indices(side)
        step = max(256, 2**20 // side**2)
        for rows, matrix in self.expanded(block):
            matrix, own = matrix if vectors is None else matrix @ vectors, row_weights[:, rows]
            if len(own) < side / 4 or side > 128:
                scaled = matrix * np.sqrt(own[:, :, None])
                grams += scaled.transpose(0, 2, 1) @ scaled
                continue
            for start in range(0, len(matrix), step):  # one large product serves all lines
                some = matrix[start : start + step]
                grams[:, firsts, seconds] += own[:, start : start + step] @ (some[:, firsts] * some[:, seconds])
        return np.triu(grams) + np.triu(grams, 1).transpose(0, 2, 1)

    def expanded(self, block: Block) -> Iterator[tuple[slice, Floats]]:
        """Stretches of rows, with a column for each slot."""
        size = max(2 * self._size, 2**17 // self._size)
        for number, piece in enumerate(cut(block, size)):
            count = len(piece.numbers)
            matrix = np.zeros((count, self._size))
            fill_scaled(piece, self.scaling, np.ones(count), matrix)
            if self.spans:
                rows, slots, values = entries(piece)
                chosen = (positions := self._positions[slots]) >= 0
                np.add.at(matrix, (rows[chosen], positions[chosen]), values[chosen])
                matrix = (matrix - self._centre) * self._scale
            yield slice(number * size, number * size + count), matrix[:, self._trained]


@dataclass(frozen=True)
class Basis:
    """Directions in which the columns, with the l2 penalty, are orthonormal. Collinear directions are left out."""

    vectors: Floats
    redundancy: Floats  # for each slot: how far it takes part in the directions left out, from 0 to 1
    delicate: bool = False  # XᵀX has too few digits for these directions
    solution: Floats | None = None  # of least squares


def root_weights(block: Block) -> Floats:
    return np.sqrt(block.row_weights) if len(block.row_weights) else np.ones(len(block.numbers))


def _stacked(triangle: Floats, rows: Floats) -> Floats:
    return np.asarray(np.linalg.qr(np.vstack([triangle, rows]), mode="r"))


def _block_triangle(block: Block, dense: Dense) -> Floats:
    triangle, roots = np.empty((0, len(dense.slots) + 1)), root_weights(block)
    targets = block.targets - block.offsets if len(block.offsets) else block.targets
    for rows, matrix in dense.expanded(block):
        triangle = _stacked(triangle, np.column_stack([matrix, targets[rows]]) * roots[rows, None])
    return triangle


def basis_by_svd(objective: Objective, dense: Dense) -> Basis:
    """The SVD of the columns, by way of the triangle of their QR decomposition, which is built block by block."""
    design, slots = objective.design, dense.slots
    triangle = np.pad(objective.penalty.root(slots) * np.sqrt(design.total_weight), (0, 1))
    for part in design.map(_block_triangle, dense):
        triangle = _stacked(triangle, part)
    triangle /= np.sqrt(design.total_weight)
    units = _units(objective, slots)
    left, sizes, right = np.linalg.svd(triangle[:, :-1] * units, full_matrices=False)
    # A column that lies far from zero, for its spread, was rounded that much more coarsely.
    offsets = objective.scaling.centre * objective.scaling.scale
    noise = EPSILON * (200 * sizes.max(initial=0) + 4 * np.linalg.norm(right * offsets[slots] * units, axis=1))
    kept = sizes > noise
    vectors = right[kept].T / sizes[kept] * units[:, None]
    return Basis(
        vectors,
        redundancy=np.linalg.norm(right[~kept], axis=0),
        delicate=bool((sizes[kept] < 1e-4).any()),
        solution=vectors @ (left[:, kept].T @ triangle[:, -1]),
    )


def block_gram(block: Block, dense: Dense) -> Floats:
    return dense.gram(block, root_weights(block))


def basis_by_gram(objective: Objective, dense: Dense) -> Basis:
    """Far cheaper on large tables, but columns that agree to six digits count as collinear."""
    design, units = objective.design, _units(objective, dense.slots)
    gram = design.sum(block_gram, dense) / design.total_weight + objective.penalty.curvature(dense.slots)
    squares, directions = np.linalg.eigh(gram * units * units[:, None])
    kept = squares > 1e-13 * squares[-1]
    vectors = directions[:, kept] / np.sqrt(squares[kept]) * units[:, None]
    return Basis(vectors, redundancy=np.linalg.norm(directions[:, ~kept], axis=1))


def _units(objective: Objective, slots: Indices) -> Floats:
    """Columns of equal length, so that what counts as collinear does not depend on their units."""
    squares = (objective.mean_squares + objective.penalty.l2)[slots]
    units: Floats = 1 / np.sqrt(np.where(squares > 0, squares, 1))
    return units
