"""method="ols": the least sum of squared residuals."""

from typing import Any

import numpy as np

from gls.reference.covariance import Covariance, Result, conclude, degrees_of_freedom, information
from gls.reference.rows import read_rows
from gls.reference.sums import Sum


def fit(x: Any, y: Any, **options: Any) -> Result:
    """Return the fit, for the data arguments of `gls.fit`. Weights count as repeated rows."""
    rows = read_rows(x, y, **options)
    total = Sum(rows, lambda square, beta, _: square)
    beta = total.minimum(rows.least_squares())
    at, squares = total.expand(beta), total.value(beta)
    dof = degrees_of_freedom(at)
    textbook = Covariance(np.linalg.inv(information(at)) * squares / dof, dof)
    sigma = np.sqrt([squares / (rows.weights.sum() - len(beta))])
    return conclude(rows, beta, sigma, squares, at, textbook)
