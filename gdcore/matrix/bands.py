"""Symmetric banded matrices. Line `j` holds the entries from the diagonal on: (j, j), (j, j + 1) and so on."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import blas, lapack

from gdcore.kernels.passes import add_band_products
from gdcore.kernels.types import Block, Floats


def products(block: Block, factors: Floats, firsts: Sequence[int], shapes: Sequence[tuple[int, ...]]) -> Floats:
    """Σ factor · x · xᵀ for spans that start at these slots of the sparse block: their bands, flat and in a row."""
    places, reach = np.full((2, firsts[-1] + shapes[-1][0]), -1, np.int32)
    done = 0
    for first, (size, width) in zip(firsts, shapes, strict=True):
        places[first : first + size] = done + width * np.arange(size)
        reach[first : first + size] = np.minimum(width - 1, np.arange(size)[::-1])
        done += size * width
    add_band_products(block, places, reach, factors, out := np.zeros(done))
    return out


def times(bands: Floats, vector: Floats) -> Floats:
    return np.asarray(blas.dsbmv(bands.shape[1] - 1, 1.0, bands.T, vector, lower=1))


def factored(bands: Floats) -> Floats | None:
    """The Cholesky factor, whose first line is its diagonal. None unless the matrix is positive definite."""
    if bands.shape[1] == 1:
        return np.sqrt(bands.T)
    factor, failed = lapack.dpbtrf(bands.T, lower=1)
    return None if failed else factor


def solved(factor: Floats, vectors: Floats) -> Floats:
    """The inverse times one vector, or times each column of a matrix."""
    if len(factor) == 1:
        return np.asarray((vectors.T / factor[0] ** 2).T)
    return np.asarray(lapack.dpbtrs(factor, vectors, lower=1)[0])


def log_determinant(factor: Floats) -> float:
    return 2 * float(np.log(factor[0]).sum())
