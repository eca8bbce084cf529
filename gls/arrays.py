"""Array types and small helpers, shared by every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]


def read_only[Array: NDArray[Any]](array: Array) -> Array:
    """Lock an array that an immutable result hands out."""
    array.flags.writeable = False
    return array


def reciprocal(values: Floats) -> Floats:
    """Return 1 / values where they are positive, and 0 elsewhere."""
    return 1 / np.where(values > 0, values, np.inf)
