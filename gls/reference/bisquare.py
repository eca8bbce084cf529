"""method="bisquare": Tukey's regression, by reweighting from least squares."""

from typing import Any

import numpy as np

from gls.reference.covariance import Result, by_row, conclude
from gls.reference.rows import read_rows, weighted_median
from gls.reference.sums import Sum

CUTOFF = 4.685  # in sigmas
NORMAL_MEDIAN = 0.6744897501960817  # of the size of a standard normal variable
TOLERANCE, MOST_STEPS = 1e-11, 1000  # on a step's change of the residuals, in sigmas


def fit(x: Any, y: Any, **options: Any) -> Result:
    """Return the fit, for the data arguments of `gls.fit`."""
    rows = read_rows(x, y, **options)
    beta = Sum(rows, lambda square, beta, _: square).minimum(rows.least_squares())
    for _ in range(MOST_STEPS):
        residuals, design = rows.y - rows.mean(beta), rows.design(beta)
        sigma = weighted_median(np.abs(residuals), rows.weights) / NORMAL_MEDIAN
        roots = np.sqrt(rows.weights) * np.maximum(1 - (residuals / (CUTOFF * sigma)) ** 2, 0)
        step = np.linalg.lstsq(design * roots[:, None], residuals * roots)[0]
        beta = beta + step
        if np.abs(design @ step).max() < TOLERANCE * sigma:
            break

    def tukey(square: Any, beta: Any, _: Any) -> Any:
        left = 1 - square / (CUTOFF * sigma) ** 2
        return CUTOFF**2 / 3 * (1 - np.where(left.real > 0, left, 0) ** 3)

    total = Sum(rows, tukey)
    at = total.expand(beta)
    covariance = by_row(at, tempered=False)
    return conclude(rows, beta, np.array([sigma]), total.value(beta), at, covariance)
