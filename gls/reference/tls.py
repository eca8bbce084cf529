"""method="tls": the least sum of residual^2 / sigma_mod^2."""

from typing import Any

import numpy as np

from gls.reference.covariance import Result, by_row, conclude
from gls.reference.rows import read_rows
from gls.reference.sums import Sum


def fit(x: Any, y: Any, **options: Any) -> Result:
    """Return the minimum reached from least squares, for the data arguments of `gls.fit`."""
    rows = read_rows(x, y, **options)
    total = Sum(rows, lambda square, beta, _: square / rows.variance(beta))
    beta = total.minimum(rows.least_squares())
    at = total.expand(beta)
    return conclude(rows, beta, np.ones(1), total.value(beta), at, by_row(at))
