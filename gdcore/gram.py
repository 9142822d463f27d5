"""The part of a design that is narrow enough to treat as a dense matrix: its Gram matrices and its SVD."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gdcore.design import Indices, cut
from gdcore.kernels.passes import add_level_products, fill_scaled
from gdcore.kernels.types import Block, Codes, Floats, Scaling
from gdcore.objective import Objective

EPSILON = float(np.finfo(float).eps)


class Dense:
    """The numbers, the bias and the chosen categories. `slots` are those of them that are trained."""

    def __init__(self, objective: Objective, categories: Sequence[int]) -> None:
        layout = objective.design.layout
        self.scaling: Scaling = objective.scaling
        self.categories = list(categories)
        spans = [slice(0, layout.bias + 1), *(layout.categories[category] for category in categories)]
        every_slot = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        self._firsts = np.cumsum([span.stop - span.start for span in spans], dtype=np.int32)[:-1]
        self._numbers, self._size = layout.bias + 1, len(every_slot)
        self._trained = np.flatnonzero(objective.live[every_slot])
        self.slots: Indices = every_slot[self._trained]

    def _positions(self, block: Block) -> Codes:
        return np.ascontiguousarray(block.codes[:, self.categories] + self._firsts)

    def gram(self, block: Block, factors: Floats) -> Floats:
        """XᵀX of the rows times `factors`, without expanding the levels."""
        scaled = np.empty((len(factors), self._numbers))
        fill_scaled(block, self.scaling, factors, scaled)
        gram = scaled.T @ scaled
        if self.categories:
            gram = np.pad(gram, (0, self._size - self._numbers))
            add_level_products(self._positions(block), scaled, factors, gram)
            gram = np.tril(gram) + np.tril(gram, -1).T
        return gram if len(self._trained) == self._size else gram[self._trained][:, self._trained]

    def expanded(self, block: Block) -> Iterator[tuple[slice, Floats]]:
        """Stretches of rows, with a column for each slot."""
        size = max(2 * self._size, 2**17 // self._size)
        for number, piece in enumerate(cut(block, size)):
            rows = len(piece.numbers)
            matrix = np.zeros((rows, self._size))
            fill_scaled(piece, self.scaling, np.ones(rows), matrix)
            matrix[np.arange(rows)[:, None], self._positions(piece)] = 1
            yield slice(number * size, number * size + rows), matrix[:, self._trained]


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
    for rows, matrix in dense.expanded(block):
        triangle = _stacked(triangle, np.column_stack([matrix, block.targets[rows]]) * roots[rows, None])
    return triangle


def basis_by_svd(objective: Objective, dense: Dense) -> Basis:
    """The SVD of the columns, by way of the triangle of their QR decomposition, which is built block by block."""
    design, slots = objective.design, dense.slots
    triangle = np.diag(np.append(np.sqrt(objective.l2_by_slot[slots] * design.total_weight), 0))
    for part in design.map(_block_triangle, dense):
        triangle = _stacked(triangle, part)
    triangle /= np.sqrt(design.total_weight)
    units = _units(objective, slots)
    left, sizes, right = np.linalg.svd(triangle[:, :-1] * units, full_matrices=False)
    # A column that lies far from zero, for its spread, was rounded that much more coarsely.
    offsets = np.zeros(design.layout.width)
    offsets[: design.layout.bias] = objective.scaling.centre * objective.scaling.scale[: design.layout.bias]
    noise = EPSILON * (200 * sizes.max(initial=0) + 4 * np.linalg.norm(right * offsets[slots] * units, axis=1))
    kept = sizes > noise
    vectors = right[kept].T / sizes[kept] * units[:, None]
    return Basis(
        vectors,
        redundancy=np.linalg.norm(right[~kept], axis=0),
        delicate=bool((sizes[kept] < 1e-4).any()),
        solution=vectors @ (left[:, kept].T @ triangle[:, -1]),
    )


def _block_gram(block: Block, dense: Dense) -> Floats:
    return dense.gram(block, root_weights(block))


def basis_by_gram(objective: Objective, dense: Dense) -> Basis:
    """Far cheaper on large tables, but columns that agree to six digits count as collinear."""
    design, units = objective.design, _units(objective, dense.slots)
    gram = design.sum(_block_gram, dense) / design.total_weight + np.diag(objective.l2_by_slot[dense.slots])
    squares, directions = np.linalg.eigh(gram * units * units[:, None])
    kept = squares > 1e-13 * squares[-1]
    vectors = directions[:, kept] / np.sqrt(squares[kept]) * units[:, None]
    return Basis(vectors, redundancy=np.linalg.norm(directions[:, ~kept], axis=1))


def _units(objective: Objective, slots: Indices) -> Floats:
    """Columns of equal length, so that what counts as collinear does not depend on their units."""
    squares = (objective.mean_squares + objective.l2_by_slot)[slots]
    units: Floats = 1 / np.sqrt(np.where(squares > 0, squares, 1))
    return units
