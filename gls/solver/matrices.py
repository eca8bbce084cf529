"""Algebra on stacks of small matrices. A matrix with no answer gives NaN, and never raises."""

import math

import numpy as np

from gls import _kernels
from gls.arrays import Floats

ROUNDING = 1e-15  # a pivot that has lost all but this share is zero


def outer(a: Floats, b: Floats) -> Floats:
    """Return a b'."""
    return a[..., :, None] * b[..., None, :]


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Return A v."""
    return np.einsum("...ij,...j->...i", matrices, vectors)


def weighted_sum(weights: Floats, values: Floats) -> Floats:
    """Return the weighted sum of some vectors or matrices, for each row of `weights`."""
    flat = values.reshape(*weights.shape, -1)
    return (weights[:, None] @ flat).reshape(len(weights), *values.shape[2:])


def trace_of_product(a: Floats, b: Floats) -> Floats:
    """Return the trace of A B."""
    return np.einsum("...ij,...ji->...", a, b)


def diagonal(matrices: Floats) -> Floats:
    """Return a view of the diagonals, which can be written."""
    return np.einsum("...ii->...i", matrices)


def invert(matrices: Floats) -> Floats:
    """Return the inverses of matrices that are definite, or nearly so."""
    return _kernels.kernel.invert(_stacked(matrices)).reshape(matrices.shape)


def free_directions(equalities: Floats) -> Floats:
    """Return, as columns, the directions that rows of (coefficients, value) leave free."""
    return np.linalg.qr(equalities[..., :-1].mT, "complete")[0][..., equalities.shape[-2] :]


def joint_axes(parts: Floats, wholes: Floats) -> tuple[Floats, Floats]:
    """Return the shares, and the axes V as rows: V whole V' = 1 and V part V' = diag(shares)."""
    shares, axes = _kernels.kernel.joint_axes(_stacked(parts), _stacked(wholes))
    return shares.reshape(parts.shape[:-1]), axes.reshape(parts.shape)


def root(matrices: Floats) -> Floats:
    """Return R with R R' = each matrix, by Cholesky's method; they may be singular."""
    factor, rest = np.zeros(matrices.shape), matrices.copy()
    for j in range(matrices.shape[1]):
        pivot = np.where(rest[:, j, j] > ROUNDING * matrices[:, j, j], rest[:, j, j], np.inf)
        factor[:, j:, j] = rest[:, j:, j] / np.sqrt(pivot)[:, None]
        rest[:, j:, j:] -= factor[:, j:, j, None] * factor[:, None, j:, j]
    return factor


def enclose(bread: Floats, meat: Floats) -> Floats:
    """Return B M B'. The plain product would lose twice the digits to correlated parameters."""
    half = bread @ root(meat)
    return half @ half.mT


def _stacked(matrices: Floats) -> Floats:
    *leading, rows, columns = matrices.shape
    return np.ascontiguousarray(matrices).reshape(math.prod(leading), rows, columns)
