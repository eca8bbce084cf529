"""A root of each row's covariance of the errors on x."""

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.models.interface import Slots


def error_root(slots: Slots) -> dict[tuple[int, int], Floats]:
    """Return the Cholesky factor's entries that are not 0, by (predictor, independent source).

    Both count from 1, as in `Slots.terms`. A source that the earlier ones explain is left at 0.
    """
    left = {(max(pair), min(pair)): own for *pair, own in slots.terms if all(pair)}
    root: dict[tuple[int, int], Floats] = {}
    for source in sorted(j for j, partner in left if j == partner):
        size = np.sqrt(np.maximum(left[source, source], 0))
        shared = {j: own * reciprocal(size) for (j, k), own in left.items() if j > k == source}
        root |= {(j, source): own for j, own in ({source: size} | shared).items()}
        for j in shared:
            for k in (k for k in shared if k <= j):
                left[j, k] = left.get((j, k), 0) - shared[j] * shared[k]
    return root
